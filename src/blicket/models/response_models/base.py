"""What every response model provides, and the one for answers of yes or no."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import TINY, Array
from blicket.models.learner import Query
from blicket.models.parameters import Parameter, Values, probability
from blicket.models.response_models.links import Link
from blicket.study import Item
from blicket.study.questions import QuestionType

LEAST_PROBABILITY = 1e-12  # of any answer, so that one slip cannot make a likelihood zero
LAPSE = probability("lapse", 0, centre=0.1)
# The spread of people's tendencies, in units of the noise in one answer. Two studies of children gave 1.0 and 1.4.
# The range stops short of 0, where the likelihood's slope vanishes and a search would stick.
PERSON_SD = Parameter(
    "person_sd", 1, 0.05, 5, centre=1, spread=1.5, allowed="[0, inf)", free=True, dispersion=True
)


class Answers(NamedTuple):
    """Answers as parallel arrays. Those with the same `sitting` were given by one person on one trial.

    In a summary the sitting is -1, and a row stands for so many `people` or, if `is_mean`, for their mean.
    """

    item: Array
    value: Array
    sitting: Array
    people: Array
    is_mean: Array

    @property
    def is_summary(self) -> bool:
        return bool(self.sitting[0] < 0)

    def where(self, rows: Array) -> Answers:
        return Answers(*(column[rows] for column in self))


class Askings(NamedTuple):
    """Answers to be simulated: each one's row in the batch of values, item, sitting and person's tendency."""

    row: Array
    item: Array
    sitting: Array
    tendency: Array


# Log probabilities, and a function that gives their derivatives by the latent value and by any further argument.
WithSlopes = tuple[Array, Callable[[], Sequence[Array]]]


class Latent(NamedTuple):
    """How terms follow a person's tendency u: through a latent value, location + loading · u.

    `arguments` goes from beliefs and values to the location, the loading and any others, each (batch, terms).
    `log_probability` takes the latent value and those others, each (batch, terms, variants, tendencies).
    """

    arguments: Callable[[Array, Values], Sequence[Array]]
    log_probability: Callable[..., WithSlopes]


class Terms(NamedTuple):
    """A log likelihood as a weighted sum of a few distinct terms, so that its cost does not grow with the people.

    The first three are a sparse matrix of answers by terms, in coordinate format. Answers that follow a person's
    tendency have a `latent` form too.
    """

    row: Array
    term: Array
    weight: Array
    log_probability: Callable[[Array, Values], Array]  # from beliefs and values, to (batch, terms)
    latent: Latent | None = None


def factorize(*columns: Array) -> tuple[Array, list[Array]]:
    """A code for each distinct row of the columns, in sorted order, and the columns' values for each code."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        which, levels = _ranks(column)
        codes = codes * levels + which
    codes, count = _ranks(codes)
    example = np.empty(count, int)
    example[codes] = np.arange(len(codes))
    return codes, [column[example] for column in columns]


def _ranks(column: Array) -> tuple[Array, int]:
    """Each value's place among the distinct ones, and how many those are. Small whole numbers need no sort."""
    is_small = len(column) and column.min() >= 0 and column.max() < 4 * len(column)
    if is_small and ((whole := column.astype(int, copy=False)) == column).all():
        ranks = (np.bincount(whole) > 0).cumsum()
        return ranks[whole] - 1, int(ranks[-1])
    levels, which = np.unique(column, return_inverse=True)
    return which, len(levels)


def draw_options(chances: Array, rows: Array, rng: np.random.Generator) -> Array:
    """A column for each of `rows`, drawn with that row's chances."""
    # Each row adds up to 1, so one running total over all the rows serves every draw.
    running, width = (chances / chances.sum(1, keepdims=True)).cumsum(), chances.shape[1]
    return (np.searchsorted(running, rows + rng.random(len(rows))) - rows * width).clip(0, width - 1)


def with_lapses(chances: Array, values: Values, options: Array | int = 2) -> Array:
    """On a lapse, every answer is equally likely."""
    lapse = values[LAPSE.name][:, None]
    return chances * (1 - lapse) + lapse / options if lapse.any() else chances


def probit(chances: Array, person_sd: Array) -> Array:
    """The threshold t at which Φ(t + person_sd · u) averages to these chances over a standard normal u."""
    from scipy.special import ndtri

    return np.sqrt(1 + person_sd**2) * ndtri(chances.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def normal_hazard(x: Array, log_chances: Array) -> Array:
    """The derivative of log Φ(x), given that log."""
    return np.exp(-0.5 * x**2 - log_chances - np.log(2 * np.pi) / 2)


def normal_log_density(value: Array, mean: Array, variance: Array) -> Array:
    return -0.5 * ((value - mean) ** 2 / variance + np.log(2 * np.pi * variance))


class ResponseModel:
    """From beliefs to a distribution over the answers to one type of question.

    As it stands, each answer is a yes or no, which a person's tendency tilts. For another distribution, subclass
    it, override `parameters`, `expected`, `log_probability` and `simulate`, and give it to
    `register_question_type`. Its answers are then independent, given the learner.
    Throughout, `beliefs` are those of its `queries` side by side, and `values` is a batch.

    Parameters
    ----------
    items, answer_type, link
        The questions that it answers, their type, and the model's link from a belief to the chance of "yes".

    Examples
    --------
    >>> import blicket
    >>> [parameter.name for parameter in blicket.ResponseModel.parameters(blicket.load_model("adults").link)]
    ['decisiveness', 'yes_bias', 'lapse']
    """

    def __init__(self, items: Sequence[Item], answer_type: QuestionType, link: Link) -> None:
        self.items, self.answer_type, self.link = items, answer_type, link

    @staticmethod
    def parameters(link: Link) -> tuple[Parameter, ...]:
        """Those that it uses, at their default values."""
        return (*link.parameters, LAPSE)

    @property
    def has_tendency(self) -> bool:
        """Whether answers follow a person's tendency, as they do unless a subclass brings its own distribution."""
        methods = "log_probability", "terms", "simulate"
        return all(getattr(type(self), name) is getattr(ResponseModel, name) for name in methods)

    def queries(self) -> list[Query]:
        """What it needs to know of the learner."""
        own = (Query(e, phase, q.type.belief, q.objects, q.step) for e, phase, q in self.items)
        return [needed for query in own for needed in self.link.queries(query)]

    def cells(self) -> list[tuple[int, int | None]]:
        """What each column of `expected` is: an item's mean answer, or the chance of one of its options."""
        return [(index, None) for index in range(len(self.items))]

    def expected(self, beliefs: Array, values: Values) -> Array:
        """The expected answers: (batch, cells)."""
        return with_lapses(self.link(beliefs, values), values)

    def log_probability(self, answers: Array, expected: Array, values: Values) -> Array:
        """Of each of some answers, given what was `expected` of it: (batch, answers)."""
        return np.log(np.maximum(1 - answers + (2 * answers - 1) * expected, LEAST_PROBABILITY))

    def latent(self, item: Array, answers: Array) -> Latent:
        """For these answers to these items. Here the chance of "yes" is Φ of the latent value."""
        from scipy.special import ndtr

        _, first, which = np.unique(item, return_index=True, return_inverse=True)
        sign = 2 * answers[:, None, None] - 1

        def arguments(beliefs: Array, values: Values) -> list[Array]:
            person_sd = values["person_sd"][:, None]
            return [probit(self.expected(beliefs, values), person_sd)[:, item], person_sd]

        def log_probability(x: Array) -> WithSlopes:
            # Φ is slow, so an item's two answers share its smaller tail.
            tail = np.maximum(ndtr(-np.abs(x[:, first])), TINY)[:, which]
            logs = np.log(np.abs((sign * x > 0) - tail))
            return logs, lambda: [sign * normal_hazard(x, logs)]

        return Latent(arguments, log_probability)

    def simulate(self, beliefs: Array, values: Values, askings: Askings, rng: np.random.Generator) -> Array:
        """An answer to each of `askings.item`, under the batch's `askings.row`."""
        person_sd = values["person_sd"] if self.has_tendency else np.zeros(len(beliefs))
        threshold = probit(self.expected(beliefs, values), person_sd[:, None])[askings.row, askings.item]
        return rng.normal(size=len(askings.row)) < threshold + person_sd[askings.row] * askings.tendency

    def variance(self, expected: Array, values: Values, is_mean: Array) -> Array:
        """Of one numeric answer. Published means and standard deviations are fitted with this alone."""
        raise BlicketError(
            f"{self.answer_type.name} can only be fitted to each person's answers. Give those."
        )

    def stabilised(self, expected: Array, values: Values) -> Array:
        """A variance-stabilising transform, under which one answer has a standard deviation of 1/2.

        Twice the squared distance between two rows is then about their Kullback-Leibler divergence.
        """
        if self.answer_type.is_numeric:
            return expected / np.sqrt(4 * self.variance(expected, values, np.array(True)).mean())
        return np.arcsin(np.sqrt(expected.clip(0, 1))) if self.answer_type.is_binary else np.sqrt(expected)

    def terms(self, answers: Answers) -> Terms:
        """The likelihood of these answers, whose `item` indexes this model's items."""
        from_moments = answers.is_summary and self.answer_type.is_numeric
        averaged = np.where(answers.is_mean, answers.people, 1)
        term, (item, value, size, is_mean) = factorize(answers.item, answers.value, averaged, answers.is_mean)

        def log_probability(beliefs: Array, values: Values) -> Array:
            expected = self.expected(beliefs, values)[:, item]
            if from_moments:
                return normal_log_density(value, expected, self.variance(expected, values, is_mean) / size)
            return self.log_probability(value, expected, values)

        rows, weights = np.arange(len(term)), answers.people / averaged
        return Terms(
            rows, term, weights, log_probability, self.latent(item, value) if self.has_tendency else None
        )
