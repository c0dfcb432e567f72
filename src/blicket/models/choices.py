"""Response rules for choosing among options: sets of objects to try or take away, and the machine's rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from blicket.inference.arrays import Array
from blicket.models.learner import Belief, Query
from blicket.models.parameters import Parameter, Values, positive
from blicket.models.rules import TINY, Answers, Item, Link, Rule, Tally, distinct, lapsing

PARAMETERS = (
    replace(positive("choice_sharpness", 10, 0.1, 200, 8, free=True), answers=("make_go", "stop")),
    Parameter("object_cost", 0.1, -1, 1, centre=0.05, spread=0.3, free=True, answers=("make_go", "stop")),
    Parameter("test_sharpness", 0, -50, 100, spread=20, answers=("test",)),
    Parameter("test_cost", 0, -10, 10, answers=("test",)),
)


def pick(chances: Array, rng: np.random.Generator) -> Array:
    """One column of each row, with these chances."""
    cumulative = chances.cumsum(1)
    return (cumulative < rng.random((len(chances), 1)) * cumulative[:, -1:]).sum(1)


class _Choice(Rule):
    """Each item has options, coded from `first` up."""

    first = 0
    belief: Belief | None = None

    def queries(self) -> list[Query]:
        if self.belief is None:
            return []
        return [
            Query(i.episode, i.phase, self.belief, i.question.objects, i.question.step) for i in self.items
        ]

    @cached_property
    def sizes(self) -> Array:
        return (
            np.array(
                [
                    Query(i.episode, i.phase, self.belief or "sets", i.question.objects).width
                    for i in self.items
                ]
            )
            - self.first
        )

    @cached_property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def codes(self) -> Array:
        return np.arange(self.sizes.sum()) - np.repeat(self.starts, self.sizes) + self.first

    def cells(self) -> list[tuple[int, int | None]]:
        items = np.repeat(np.arange(len(self.items)), self.sizes)
        return list(zip(items.tolist(), self.codes.tolist(), strict=True))

    def softmax(self, scores: Array, values: Values) -> Array:
        scores = np.exp(
            scores - np.repeat(np.maximum.reduceat(scores, self.starts, axis=1), self.sizes, axis=1)
        )
        chances = scores / np.repeat(np.add.reduceat(scores, self.starts, axis=1), self.sizes, axis=1)
        return lapsing(chances, values, np.repeat(self.sizes, self.sizes))

    def tally(self, answers: Answers) -> Tally:
        units, (cell,) = distinct(self.starts[answers.item] + answers.value.astype(int) - self.first)

        def log_probability(beliefs: Array, values: Values) -> Array:
            return np.log(np.maximum(self.expected(beliefs, values)[:, cell], TINY))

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
        chances, answers = self.expected(beliefs, values), np.empty(len(row))
        for index, (start, size) in enumerate(zip(self.starts, self.sizes, strict=True)):
            answers[item == index] = self.first + pick(chances[row[item == index], start : start + size], rng)
        return answers


class Intervention(_Choice):
    """A softmax over the sets of at least one object: the chance of success, less a cost for each object.

    To make the machine go, the set is put on. To stop it, the set is taken from all the objects on it.
    """

    first = 1
    belief = "sets"

    def expected(self, beliefs: Array, values: Values) -> Array:
        offsets = np.repeat(self.starts + np.arange(len(self.items)), self.sizes)
        if self.items[0].question.kind == "stop":
            success = 1 - beliefs[:, offsets + np.repeat(self.sizes, self.sizes) - self.codes]
        else:
            success = beliefs[:, offsets + self.codes]
        utility = success - values["object_cost"][:, None] * np.bitwise_count(self.codes)
        return self.softmax(values["choice_sharpness"][:, None] * utility, values)


class Test(_Choice):
    """A softmax over the sets that could be tried next, by their worth under `belief` and their size."""

    def __init__(
        self, belief: Belief | None, items: Sequence[Item], link: Link, scale: tuple[float, float] | None
    ) -> None:
        super().__init__(items, link, scale)
        self.belief = belief

    def expected(self, beliefs: Array, values: Values) -> Array:
        worth = values["test_sharpness"][:, None] * beliefs if self.belief else 0
        return self.softmax(worth - values["test_cost"][:, None] * np.bitwise_count(self.codes), values)


class WhichRule(_Choice):
    """Each rule is named as often as it is believed."""

    belief = "rule"

    def expected(self, beliefs: Array, values: Values) -> Array:
        return lapsing(beliefs, values, self.sizes[0])
