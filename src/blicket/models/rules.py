"""Response rules: from beliefs to a distribution over the answers to one kind of question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, logit, sigmoid
from blicket.models.learner import Query
from blicket.models.parameters import Parameter, Values, positive, probability, weight
from blicket.results import Record
from blicket.study import Condition, Question

TINY = 1e-12  # no answer is less likely than this, so that one slip cannot make a likelihood zero
_MAX_LOG_RATIO = 30
_JUDGED = ("judgment", "activates", "rating")


class Item(NamedTuple):
    """One question at one place in an episode."""

    episode: Condition
    phase: int
    question: Question


class Answers(NamedTuple):
    """Answers as parallel arrays. Those with the same `sitting` were given by one person on one trial.

    A row of a summary stands for `count` people; for ratings and counts its value is then their mean.
    """

    item: Array
    value: Array
    sitting: Array
    count: Array  # type: ignore[assignment]
    sd: Array

    def where(self, rows: Array) -> "Answers":
        return Answers(*(column[rows] for column in self))


class Tally(NamedTuple):
    """Answers as weights on a few distinct units, so that a likelihood costs the same for any number of people.

    The log probability of the answers is the sum over entries of `weight` times that of the `unit`.
    """

    row: Array
    unit: Array
    weight: Array
    log_probability: Callable[[Array, Values], Array]  # from beliefs and values, to (batch, units)


def distinct(*columns: Array) -> tuple[Array, list[Array]]:
    """A code for each distinct row of the columns, and the columns' values for each code."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        levels, which = np.unique(column, return_inverse=True)
        codes = codes * len(levels) + which
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return codes, [column[first] for column in columns]


@dataclass(frozen=True)
class Link:
    """From a belief to the chance of "yes": probability matching, unless its parameters bend it."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            replace(positive("decisiveness", 1, 0.05, 20, 1), spread=1, answers=_JUDGED, allowed="[0, inf)"),
            Parameter("yes_bias", 0, -5, 5, answers=_JUDGED),
        )

    def queries(self, item: Item) -> list[Query]:
        kind, objects, step = item.question.kind, item.question.objects, item.question.step
        return [
            Query(item.episode, item.phase, "activates" if kind == "activates" else "judgment", objects, step)
        ]

    def log_odds(self, beliefs: Array, values: Values) -> Array:
        """The strength of the belief, which a count rises with."""
        return np.clip(logit(beliefs), -_MAX_LOG_RATIO, _MAX_LOG_RATIO)

    def extras(self, beliefs: Array) -> list[Record]:
        """Further columns for the items, from one row of beliefs."""
        return []

    def __call__(self, beliefs: Array, values: Values) -> Array:
        slope, shift = values["decisiveness"][:, None], values["yes_bias"][:, None]
        if (slope == 1).all() and not shift.any():
            return beliefs
        return sigmoid(slope * self.log_odds(beliefs, values) + shift)


@dataclass(frozen=True)
class RatioLink(Link):
    """Acting rises with the likelihood ratio L, as logistic(intercept + prior log odds + slope log L).

    By default that is the belief itself. The two weights say how much the prior log odds count.
    """

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            Parameter("intercept", 0, -10, 10, spread=3, free=True, answers=_JUDGED),
            Parameter("slope", 1, 0, 10, centre=1, allowed="[0, inf)", free=True, answers=_JUDGED),
            replace(weight("prior_weight"), answers=_JUDGED),
            replace(weight("count_prior_weight"), answers=("count",)),
        )

    def queries(self, item: Item) -> list[Query]:
        (belief,) = super().queries(item)
        return [belief, belief._replace(kind="log_ratio"), belief._replace(kind="prior_log_odds")]

    def _terms(self, beliefs: Array) -> tuple[Array, Array]:
        """The prior log odds and log L. A kind that is certain, either way, has only an extreme ratio."""
        belief, ratio, prior = beliefs[:, ::3], beliefs[:, 1::3], beliefs[:, 2::3]
        uncertain = np.isfinite(ratio)
        extreme = np.where(belief > 0.5, _MAX_LOG_RATIO, -_MAX_LOG_RATIO)
        return np.where(uncertain, prior, 0), np.where(uncertain, ratio, extreme)

    def log_odds(self, beliefs: Array, values: Values) -> Array:
        prior, ratio = self._terms(beliefs)
        return values["count_prior_weight"][:, None] * prior + ratio

    def extras(self, beliefs: Array) -> list[Record]:
        with np.errstate(over="ignore"):
            pairs = zip(np.exp(beliefs[1::3]).tolist(), beliefs[::3].tolist(), strict=True)
        return [{"likelihood_ratio": ratio, "belief": belief} for ratio, belief in pairs]

    def __call__(self, beliefs: Array, values: Values) -> Array:
        intercept, slope, prior_weight = (values[n][:, None] for n in ("intercept", "slope", "prior_weight"))
        if not intercept.any() and (slope == 1).all() and (prior_weight == 1).all():
            return beliefs[:, ::3]
        prior, ratio = self._terms(beliefs)
        return sigmoid(intercept + prior_weight * prior + slope * ratio)


LAPSE = replace(probability("lapse", 0, centre=0.1), answers=(*_JUDGED, "make_go", "stop", "rule", "test"))


def lapsing(chances: Array, values: Values, options: Array | int = 2) -> Array:
    """On a lapse, every answer is equally likely."""
    lapse = values["lapse"][:, None]
    return chances * (1 - lapse) + lapse / options if lapse.any() else chances


class Rule:
    """A rule, bound to the items that it answers. `beliefs` are those of its `queries`, side by side."""

    def __init__(self, items: Sequence[Item], link: Link, scale: tuple[float, float] | None) -> None:
        self.items, self.link, self.scale = items, link, scale

    def queries(self) -> list[Query]:
        return [query for item in self.items for query in self.link.queries(item)]

    def cells(self) -> list[tuple[int, int | None]]:
        """What `expected` gives: an item's mean answer, or the chance of one of its options."""
        return [(index, None) for index in range(len(self.items))]

    def expected(self, beliefs: Array, values: Values) -> Array:
        return lapsing(self.link(beliefs, values), values)

    def extras(self, beliefs: Array) -> list[Record]:
        return self.link.extras(beliefs) or [{} for _ in self.cells()]

    def tally(self, answers: Answers) -> Tally:
        raise NotImplementedError

    def simulate(
        self,
        beliefs: Array,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
    ) -> Array:
        """An answer to each `item`, from someone with the parameters in that `row` of the batch."""
        raise NotImplementedError


class YesNo(Rule):
    """Each answer is an independent coin."""

    def tally(self, answers: Answers) -> Tally:
        units, (item, value) = distinct(answers.item, answers.value)

        def log_probability(beliefs: Array, values: Values) -> Array:
            return np.log(
                np.maximum(1 - value + (2 * value - 1) * self.expected(beliefs, values)[:, item], TINY)
            )

        return Tally(np.arange(len(units)), units, answers.count, log_probability)

    def simulate(
        self,
        beliefs: Array,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
    ) -> Array:
        return rng.random(len(row)) < self.expected(beliefs, values)[row, item]
