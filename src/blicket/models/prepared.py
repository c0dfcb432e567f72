"""A model bound to the questions of some episodes: expected answers, likelihoods and simulated answers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, distinct_rows, interpolation
from blicket.models.learner import Query, Search, Simulation
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values
from blicket.models.rules import Answers, Item, Rule
from blicket.results import Record
from blicket.study import Study

_KNOTS = 24  # values of a costly parameter at which a search evaluates the learner
_MAX_COSTLY = 3


def items_of(study: Study) -> list[Item]:
    """Every question of a study."""
    return [
        Item(condition, index, question)
        for condition in study.conditions
        for index, phase in enumerate(condition.phases)
        for question in phase.questions
    ]


def check_fits(model: Model, kind: str, queries: Sequence[Query]) -> None:
    """Refuse a model that cannot say anything about these questions."""
    if kind not in model.learner.studies:
        example = "infants" if kind == "sampling" else "children"
        raise BlicketError(
            f'model "{model.name}" is not for a {kind} study. Use one that is, such as "{example}".'
        )
    if other := next((query for query in queries if query.kind not in model.learner.kinds), None):
        raise BlicketError(
            f'{other.place}: model "{model.name}" has no belief of the kind "{other.kind}", which this needs. '
            "Use another model."
        )


class _Part(NamedTuple):
    rule: Rule
    items: Array  # its items' places among all items
    columns: slice  # its beliefs' place among all beliefs


class Likelihood(NamedTuple):
    """Answers as weights on distinct units: entry i gives `weight[i]` of answer `row[i]` to `unit[i]`."""

    row: Array
    unit: Array
    weight: Array
    log_probability: Callable[[Values, Search | None], Array]  # (batch, units)

    def total(self, values: Values, search: Search | None = None) -> Array:
        """The log probability of all the answers: (batch,)."""
        return self.log_probability(values, search) @ np.bincount(self.unit, self.weight)


class Prepared:
    """Every method takes a batch of values, as `Model.batch` makes. With a `search`, speed is put first."""

    def __init__(
        self, model: Model, items: Sequence[Item], scale: tuple[float, float] | None = None, seed: int = 0
    ) -> None:
        self.model, self.items = model, items
        self.kinds = [
            "rating" if scale and i.question.kind in ("judgment", "activates") else i.question.kind
            for i in items
        ]
        self._parts: list[_Part] = []
        self.queries: list[Query] = []
        start = 0
        for kind in dict.fromkeys(self.kinds):
            chosen = np.flatnonzero(np.array(self.kinds) == kind)
            rule = model.rules[kind]([items[index] for index in chosen.tolist()], model.link, scale)
            queries = rule.queries()
            self.queries += queries
            self._parts.append(
                _Part(rule, chosen, slice(start, start := start + sum(q.width for q in queries)))
            )
        check_fits(model, "sampling" if items[0].episode.box else "causal", self.queries)
        self._believe = model.learner.prepare(self.queries, seed)
        self._names = [parameter.name for parameter in model.learner.parameters]
        self._remembered: dict[bytes, Array] = {}
        self._latest: tuple[bytes | None, Array] = None, np.empty(0)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The model's parameters that affect these items."""
        return tuple(p for p in self.model.parameters if not p.answers or set(p.answers) & set(self.kinds))

    @cached_property
    def _cells(self) -> tuple[list[tuple[int, int | None]], Array]:
        cells = [
            (int(part.items[item]), option) for part in self._parts for item, option in part.rule.cells()
        ]
        order = np.argsort([item for item, _ in cells], kind="stable")
        return [cells[index] for index in order], order

    @property
    def cells(self) -> list[tuple[int, int | None]]:
        """For each column of `expected`, its item's index and, for a choice, its option's code."""
        return self._cells[0]

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        """Each cell's condition, phase and question, as tables name them."""
        options = [item.question.options for item in self.items]
        return [
            {
                "condition": episode.name,
                "phase": episode.phases[phase].name,
                "question": question.label + ("" if option is None else f":{options[index][option]}"),
            }
            for index, option in self.cells
            for episode, phase, question in [self.items[index]]
        ]

    def expected(self, values: Values, search: Search | None = None) -> Array:
        """The expected answers: (batch, cells)."""
        return self.answering(self.beliefs(values, search), values)

    def answering(self, beliefs: Array, values: Values) -> Array:
        """The expected answers of someone with these beliefs."""
        return np.hstack([p.rule.expected(beliefs[:, p.columns], values) for p in self._parts])[
            :, self._cells[1]
        ]

    def extras(self, beliefs: Array, values: Values) -> tuple[list[Record], tuple[str, ...]]:
        """For one setting, further columns for each cell, and notes: ratios, and Monte Carlo error."""
        records = [record for part in self._parts for record in part.rule.extras(beliefs[0, part.columns])]
        records = [records[index] for index in self._cells[1]]
        if not isinstance(self._believe, Simulation):
            return records, ()
        parts, notes = self._believe.parts({name: values[name] for name in self._names})
        spread = self.answering(
            parts, {name: np.repeat(column, len(parts)) for name, column in values.items()}
        )
        errors = spread.std(0, ddof=1) / np.sqrt(len(parts))
        return [
            record | {"monte_carlo_error": error}
            for record, error in zip(records, errors.tolist(), strict=True)
        ], notes

    def gradient(
        self, of: Callable[[Values, Search | None], Array], values: Values, names: Sequence[str]
    ) -> Array:
        """Derivatives of `expected` or of a likelihood by the named parameters, as a last axis.

        They are central differences, taken in one batch on one table, and good to about 1e-6.
        """
        size, moves = len(values[names[0]]), np.kron(np.eye(len(names)), [[1], [-1]])
        steps = np.array([1e-5 * np.abs(values[name]) + 1e-9 for name in names])
        moved = {name: np.tile(column, len(moves)) for name, column in values.items()}
        for index, name in enumerate(names):
            moved[name] = moved[name] + np.outer(moves[:, index], steps[index]).ravel()
        found = of(moved, None)
        found = found.reshape(len(names), 2, size, *found.shape[1:])
        return np.moveaxis(((found[:, 0] - found[:, 1]).T / (2 * steps.T)).T, 0, -1)

    def likelihood(self, answers: Answers) -> Likelihood:
        """The log probability of these answers, whose `item` indexes this model's items."""
        rows, units, weights, scorers, count = [], [], [], [], 0
        for part in self._parts:
            if len(chosen := np.flatnonzero(np.isin(answers.item, part.items))):
                own = answers.where(chosen)
                tally = part.rule.tally(own._replace(item=np.searchsorted(part.items, own.item)))
                rows.append(chosen[tally.row])
                units.append(count + tally.unit)
                weights.append(tally.weight)
                scorers.append((tally.log_probability, part.columns))
                count += tally.unit.max() + 1

        def log_probability(values: Values, search: Search | None) -> Array:
            beliefs = self.beliefs(values, search)
            return np.hstack([score(beliefs[:, columns], values) for score, columns in scorers])

        return Likelihood(
            np.concatenate(rows), np.concatenate(units), np.concatenate(weights), log_probability
        )

    def simulate(
        self,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
        search: Search | None = None,
    ) -> Array:
        """A simulated answer to each `item`, under that `row` of the batch."""
        beliefs, answers = self.beliefs(values, search), np.empty(len(item))
        for rule, items, columns in self._parts:
            own = np.isin(item, items)
            local = np.searchsorted(items, item[own])
            answers[own] = rule.simulate(beliefs[:, columns], values, row[own], local, sitting[own], rng)
        return answers

    def costly(self, search: Search) -> list[str]:
        """The free parameters for which each new value means starting over."""
        fixed = {name: value for name, value in self.model.values.items() if name not in search.free}
        return sorted(search.free.intersection(self._names, self.model.learner.costly(self.queries, fixed)))

    def beliefs(self, values: Values, search: Search | None = None) -> Array:
        """The beliefs for `queries`, side by side: (batch, total width)."""
        size = len(values["lapse"])
        if not self.queries:
            return np.empty((size, 0))
        rows = np.array([values[name] for name in self._names]).reshape(-1, size).T
        if search is None:
            # An optimum's exact beliefs are wanted several times running: to check it, predict and score.
            if self._latest[0] != (key := rows.tobytes()):
                self._latest = key, self._at(rows, None, remember=False)
            return self._latest[1].copy()
        moving, costly = search.free.intersection(self._names), self.costly(search)
        if len(costly) > _MAX_COSTLY:
            raise BlicketError(
                f'model "{self.model.name}" must start afresh for each value of {", ".join(costly)}. '
                f"At most {_MAX_COSTLY} such parameters can be fitted; fix the others."
            )
        # Each row becomes the knots around it, whose beliefs are worked out once and then interpolated.
        weights, knots = np.ones((size, 1)), round(_KNOTS * 3.0**search.refinement)
        spread = rows[:, None]
        for name in costly:
            parameter = self.model[name]
            low, high = parameter.bounds
            index, weight = interpolation(
                (parameter.to_scale(values[name]) - low) / (high - low) * (knots - 1), knots, 4
            )
            spread = np.repeat(spread, 4, axis=1)
            at_knots = parameter.from_scale(np.linspace(low, high, knots)).clip(parameter.low, parameter.high)
            spread[:, :, self._names.index(name)] = np.tile(at_knots[index], weights.shape[1])
            weights = (weights[:, :, None] * weight[:, None]).reshape(size, -1)
        beliefs = self._at(spread.reshape(weights.size, -1), search, remember=len(moving) == len(costly))
        if not costly:
            return beliefs
        beliefs = np.einsum("bk,bkf->bf", weights, beliefs.reshape(*weights.shape, -1))
        return np.where(self._are_chances, beliefs.clip(0, 1), beliefs)

    @cached_property
    def _are_chances(self) -> Array:
        return np.repeat(
            [q.kind not in ("log_ratio", "prior_log_odds", "evidence") for q in self.queries],
            [q.width for q in self.queries],
        )

    def _at(self, rows: Array, search: Search | None, remember: bool) -> Array:
        first, which = distinct_rows(rows)
        rows = rows[first]
        if not remember:
            return self._believe(dict(zip(self._names, rows.T, strict=True)), search)[which]
        keys = [row.tobytes() + bytes([search is not None and search.refinement < 0]) for row in rows]
        if new := [index for index, key in enumerate(keys) if key not in self._remembered]:
            found = self._believe(dict(zip(self._names, rows[new].T, strict=True)), search)
            self._remembered.update(zip((keys[index] for index in new), found, strict=True))
        return np.array([self._remembered[key] for key in keys])[which]
