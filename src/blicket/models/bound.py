"""A model bound to the questions of some episodes: expected answers, likelihoods and simulated answers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.models.cache import BeliefCache
from blicket.models.learner import MonteCarloBeliefs, Query, Search
from blicket.models.model import Model
from blicket.models.parameters import Values
from blicket.models.response_models.base import Answers, Askings, ResponseModel
from blicket.results import Record
from blicket.study import Item, Study

if TYPE_CHECKING:
    from scipy.sparse import coo_array


class _Part(NamedTuple):
    """The items of one question type."""

    responses: ResponseModel
    items: Array  # their places among all items
    columns: slice  # their beliefs' place among all beliefs


class Likelihood(NamedTuple):
    """Each answer's log probability is its row of `weights` times the terms' log probabilities."""

    weights: "coo_array"  # (answers, terms)
    log_probability: Callable[[Values, Search | None], Array]  # (batch, terms)


class BoundModel:
    """A model for a study's items, or for others of the same study, such as a person's own.

    Every method takes a batch of values, as `batch` makes. With a `search`, speed is put before accuracy.
    """

    def __init__(
        self, model: Model, study: Study, items: Sequence[Item] | None = None, seed: int = 0
    ) -> None:
        model.check_task(study.task)
        self.model, self.study, self.items = model, study, study.items if items is None else items
        by_type = defaultdict(list)
        for index, item in enumerate(self.items):
            by_type[study.answer_type(item.question).name].append(index)
        self._parts: list[_Part] = []
        queries: list[Query] = []
        start = 0
        for name, indexes in by_type.items():
            own = [self.items[index] for index in indexes]
            responses = model.response_model(name)(own, study.answer_type(own[0].question), model.link)
            queries += (needed := responses.queries())
            end = start + sum(query.width for query in needed)
            self._parts.append(_Part(responses, np.array(indexes), slice(start, end)))
            start = end
        self.beliefs = BeliefCache(model, queries, seed)
        used = [
            *model.learner.parameters,
            *(p for part in self._parts for p in part.responses.parameters(model.link)),
        ]
        self.parameters = tuple(
            {p.name: model[p.name] for p in used}.values()
        )  # those that affect these items
        self.free = [parameter for parameter in self.parameters if parameter.free]

    def batch(self, values: Mapping[str, object] | None = None, size: int = 1) -> Values:
        """As `Model.batch`, with the parameters of these items' response models too."""
        return self.model.batch({p.name: p.value for p in self.parameters} | dict(values or {}), size)

    @cached_property
    def _cells_and_order(self) -> tuple[list[tuple[int, int | None]], Array]:
        cells = [
            (int(part.items[item]), option) for part in self._parts for item, option in part.responses.cells()
        ]
        order = np.argsort([item for item, _ in cells], kind="stable")
        return [cells[index] for index in order], order

    @property
    def cells(self) -> list[tuple[int, int | None]]:
        """For each column of `expected`, its item's index and, for a choice, its option's code."""
        return self._cells_and_order[0]

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        """Each cell's condition, phase and question, as tables name them."""
        options, labels = [item.question.options for item in self.items], []
        for index, option in self.cells:
            labels.append(place := self.items[index].place)
            if option is not None:
                place["question"] += f":{options[index][option]}"
        return labels

    def expected(self, values: Values, search: Search | None = None) -> Array:
        """The expected answers: (batch, cells)."""
        return self._expected(self.beliefs(values, search), values)

    def _expected(self, beliefs: Array, values: Values) -> Array:
        parts = [part.responses.expected(beliefs[:, part.columns], values) for part in self._parts]
        return np.hstack(parts)[:, self._cells_and_order[1]]

    def stabilised(self, values: Values, search: Search | None = None) -> Array:
        """The expected answers after each response model's variance-stabilising transform."""
        beliefs = self.beliefs(values, search)
        return np.hstack(
            [
                own.stabilised(own.expected(beliefs[:, columns], values), values)
                for own, _, columns in self._parts
            ]
        )

    def predictions(self, values: Values) -> tuple[list[Record], tuple[str, ...]]:
        """For a batch of one: each cell's prediction, with the link's columns and any Monte Carlo error; and notes."""
        beliefs, extra = self.beliefs(values), []
        for responses, _, columns in self._parts:
            extra += responses.link.extra_columns(beliefs[0, columns]) or [{}] * len(responses.cells())
        pairs = zip(self._expected(beliefs, values)[0].tolist(), self._cells_and_order[1], strict=True)
        records = [{"prediction": expected} | extra[index] for expected, index in pairs]
        if not isinstance(self.beliefs.learner, MonteCarloBeliefs):
            return records, ()
        parts, notes = self.beliefs.learner.parts({name: values[name] for name in self.beliefs.names})
        errors = self._expected(parts, self.batch(values, len(parts))).std(0, ddof=1) / np.sqrt(len(parts))
        return [
            r | {"monte_carlo_error": error} for r, error in zip(records, errors.tolist(), strict=True)
        ], notes

    def likelihood(self, answers: Answers) -> Likelihood:
        """Of these answers, whose `item` indexes this model's items."""
        from scipy import sparse  # here, so that a prediction does not wait for SciPy

        blocks, scorers = [], []
        for responses, items, columns in self._parts:
            if len(rows := np.flatnonzero(np.isin(answers.item, items))):
                own = answers.where(rows)
                terms = responses.terms(own._replace(item=np.searchsorted(items, own.item)))
                shape = len(answers.item), terms.term.max() + 1
                blocks.append(sparse.coo_array((terms.weight, (rows[terms.row], terms.term)), shape))
                scorers.append((terms.log_probability, columns))

        def log_probability(values: Values, search: Search | None) -> Array:
            beliefs = self.beliefs(values, search)
            return np.hstack([score(beliefs[:, columns], values) for score, columns in scorers])

        return Likelihood(sparse.hstack(blocks, "coo"), log_probability)

    def simulate(
        self, values: Values, askings: Askings, rng: np.random.Generator, search: Search | None = None
    ) -> Array:
        """A simulated answer for each asking."""
        beliefs, answers = self.beliefs(values, search), np.empty(len(askings.item))
        for responses, items, columns in self._parts:
            own = np.isin(askings.item, items)
            local = Askings(askings.row[own], np.searchsorted(items, askings.item[own]), askings.sitting[own])
            answers[own] = responses.simulate(beliefs[:, columns], values, local, rng)
        return answers
