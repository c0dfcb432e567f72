"""A model bound to the questions of some episodes: expected and simulated answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.models.cache import BeliefCache
from blicket.models.learner import MonteCarloBeliefs, Query, Search
from blicket.models.mixture import Mixture
from blicket.models.model import Model
from blicket.models.parameters import Values
from blicket.models.response_models.base import PERSON_SD, Askings, ResponseModel, draw_options
from blicket.models.variation import MEAN_LEVEL, has_variants, variants
from blicket.results import Record
from blicket.study import Item, Study


class _Part(NamedTuple):
    """The items of one question type."""

    responses: ResponseModel
    items: Array  # their places among all items
    columns: slice  # their beliefs' place among all beliefs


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
        self.parts: list[_Part] = []
        queries: list[Query] = []
        start = 0
        for name, indexes in by_type.items():
            own = [self.items[index] for index in indexes]
            responses = model.response_model(name)(own, study.answer_type(own[0].question), model.link)
            queries += (needed := responses.queries())
            end = start + sum(query.width for query in needed)
            self.parts.append(_Part(responses, np.array(indexes), slice(start, end)))
            start = end
        self.beliefs = BeliefCache(model, queries, seed)
        used = [
            *model.learner.parameters,
            *(p for part in self.parts for p in part.responses.parameters(model.link)),
        ]
        names = dict.fromkeys(p.name for p in used)
        if isinstance(model.learner, Mixture):  # each kind has its own in their place
            names = {name: None for name in names if name not in model.learner.own_responses}
        spreads = [f"{name}_sd" for name in model.varying if name in names]
        if any(part.responses.has_tendency for part in self.parts):
            spreads.append(PERSON_SD.name)
        self.parameters = tuple(model[name] for name in (*names, *spreads))  # those that affect these items
        self.free = [parameter for parameter in self.parameters if parameter.free]

    def batch(self, values: Mapping[str, object] | None = None, size: int = 1) -> Values:
        """As `Model.batch`, with the parameters of these items' response models too."""
        return self.model.batch({p.name: p.value for p in self.parameters} | dict(values or {}), size)

    @cached_property
    def _cells_and_order(self) -> tuple[list[tuple[int, int | None]], Array]:
        cells = [
            (int(part.items[item]), option) for part in self.parts for item, option in part.responses.cells()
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

    def variants_beliefs(self, values: Values, search: Search | None) -> Array:
        """For a batch of variants, in which a parameter that varies takes many values even if it is not free."""
        return self.beliefs(values, search and search._replace(free=search.free.union(self.model.varying)))

    def expected(self, values: Values, search: Search | None = None) -> Array:
        """The expected answers, over all people: (batch, cells)."""
        people = variants(self.model, values, MEAN_LEVEL)
        return people.mean(self._expected(self.variants_beliefs(people.values, search), people.values))

    def _expected(self, beliefs: Array, values: Values) -> Array:
        parts = [part.responses.expected(beliefs[:, part.columns], values) for part in self.parts]
        return np.hstack(parts)[:, self._cells_and_order[1]]

    def stabilised(self, values: Values, search: Search | None = None) -> Array:
        """The expected answers after each response model's variance-stabilising transform: (batch, cells)."""
        expected = self.expected(values, search)
        for responses, cells in self._cells_by_part():
            expected[:, cells] = responses.stabilised(expected[:, cells], values)
        return expected

    def correlations(self, person_sd: float) -> Array:
        """For each cell, about how far two such answers from one person go together through their tendency."""
        found, latent = np.zeros(len(self.cells)), person_sd**2 / (1 + person_sd**2)
        for responses, cells in self._cells_by_part():
            if responses.has_tendency:  # Sheppard's formula gives that of two even chances of yes
                found[cells] = 2 / np.pi * np.arcsin(latent) if responses.answer_type.is_binary else latent
        return found

    def _cells_by_part(self) -> list[tuple[ResponseModel, Array]]:
        places = np.argsort(self._cells_and_order[1])
        ends = np.cumsum([len(part.responses.cells()) for part in self.parts])[:-1]
        return [(part.responses, own) for part, own in zip(self.parts, np.split(places, ends), strict=True)]

    def predictions(self, values: Values) -> tuple[list[Record], tuple[str, ...]]:
        """For a batch of one: each cell's prediction, with the link's columns and any Monte Carlo error; and notes."""
        if has_variants(self.model):  # no one belief stands behind a prediction
            return [{"prediction": expected} for expected in self.expected(values)[0].tolist()], ()
        beliefs, extra = self.beliefs(values), []
        for responses, _, columns in self.parts:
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

    def simulate(
        self,
        values: Values,
        row: Array,
        item: Array,
        person: Array,
        sitting: Array,
        rng: np.random.Generator,
        search: Search | None = None,
    ) -> Array:
        """Simulated answers, given each one's row of the batch, item, person (from 0 up) and sitting."""
        people, tendency = variants(self.model, values, MEAN_LEVEL), rng.normal(size=person.max() + 1)
        if (count := len(people.kind)) > 1:
            persons_row = np.zeros(len(tendency), int)
            persons_row[person] = row
            row = row * count + draw_options(np.exp(people.log_weights), persons_row, rng)[person]
        beliefs, answers = self.variants_beliefs(people.values, search), np.empty(len(item))
        for responses, items, columns in self.parts:
            place = np.full(len(self.items), -1)
            place[items] = np.arange(len(items))
            own = place[item] >= 0 if len(self.parts) > 1 else slice(None)
            askings = Askings(row[own], place[item[own]], sitting[own], tendency[person[own]])
            answers[own] = responses.simulate(beliefs[:, columns], people.values, askings, rng)
        return answers
