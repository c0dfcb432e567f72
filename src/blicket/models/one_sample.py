"""The response rule under which a person's judgments in a phase all come from one sampled hypothesis."""

from functools import cached_property

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, sigmoid
from blicket.models.choices import pick
from blicket.models.learner import Query
from blicket.models.parameters import Values
from blicket.models.rules import TINY, Answers, Rule, Tally, distinct

MAX_ASKED = 10


class OneSample(Rule):
    """Each answer reads off the sampled hypothesis. On a lapse it is a guess, which a yes bias tilts."""

    @cached_property
    def _phases(self) -> list[Array]:
        """The items that are answered together."""
        together: dict[object, list[int]] = {}
        for index, item in enumerate(self.items):
            together.setdefault((id(item.episode), item.phase, item.question.step), []).append(index)
        if max(map(len, together.values())) > MAX_ASKED:
            raise BlicketError(
                f"answering from one sample is limited to {MAX_ASKED} objects asked in a phase."
            )
        return [np.array(indexes) for indexes in together.values()]

    def queries(self) -> list[Query]:
        return [
            Query(
                first.episode,
                first.phase,
                "joint",
                tuple(self.items[i].question.objects[0] for i in indexes),
                first.question.step,
            )
            for indexes in self._phases
            for first in [self.items[indexes[0]]]
        ]

    def _patterns(self, beliefs: Array, values: Values) -> list[Array]:
        """For each phase, the chance of each pattern of answers."""
        lapse, guess = values["lapse"][:, None, None, None], sigmoid(values["yes_bias"])[:, None, None, None]
        guesses = lapse * np.concatenate([1 - guess, guess], 2)
        found = np.split(beliefs, np.cumsum([2 ** len(indexes) for indexes in self._phases])[:-1], axis=1)
        for phase, indexes in enumerate(self._phases if lapse.any() else ()):
            for bit in range(len(indexes)):
                split = found[phase].reshape(len(beliefs), -1, 2, 2**bit)
                found[phase] = ((1 - lapse) * split + guesses * split.sum(2, keepdims=True)).reshape(
                    len(beliefs), -1
                )
        return found

    def expected(self, beliefs: Array, values: Values) -> Array:
        chances = np.empty((len(beliefs), len(self.items)))
        for indexes, patterns in zip(self._phases, self._patterns(beliefs, values), strict=True):
            chances[:, indexes] = patterns @ (
                np.arange(patterns.shape[1])[:, None] >> np.arange(len(indexes)) & 1
            )
        return chances

    def tally(self, answers: Answers) -> Tally:
        if (answers.sitting < 0).any():
            raise BlicketError(
                "answers from one sampled hypothesis depend on each other, which summaries cannot show. "
                "Give each person's answers, or use another response rule."
            )
        phase, bit = np.empty(len(self.items), int), np.empty(len(self.items), int)
        for number, indexes in enumerate(self._phases):
            phase[indexes], bit[indexes] = number, 2 ** np.arange(len(indexes))
        sheet, (_, sheet_phase) = distinct(answers.sitting, phase[answers.item])
        answered = np.bincount(sheet, bit[answers.item]).astype(int)
        said_yes = np.bincount(sheet, bit[answers.item] * answers.value).astype(int)
        units, (unit_phase, mask, yes) = distinct(sheet_phase, answered, said_yes)
        fits = [
            (np.arange(2 ** len(indexes))[:, None] & mask[unit_phase == number] == yes[unit_phase == number])
            * 1.0
            for number, indexes in enumerate(self._phases)
        ]

        def log_probability(beliefs: Array, values: Values) -> Array:
            chances = [
                patterns @ fit for patterns, fit in zip(self._patterns(beliefs, values), fits, strict=True)
            ]
            return np.log(np.maximum(np.hstack(chances), TINY))

        return Tally(np.arange(len(sheet)), units[sheet], 1 / np.bincount(sheet)[sheet], log_probability)

    def simulate(
        self,
        beliefs: Array,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
    ) -> Array:
        answers = np.empty(len(row))
        for indexes, patterns in zip(self._phases, self._patterns(beliefs, values), strict=True):
            asked = np.isin(item, indexes)
            _, first, sheet = np.unique(sitting[asked], return_index=True, return_inverse=True)
            answers[asked] = (
                pick(patterns[row[asked][first]], rng)[sheet] >> np.searchsorted(indexes, item[asked]) & 1
            )
        return answers
