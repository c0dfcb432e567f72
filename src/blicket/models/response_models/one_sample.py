"""The response model under which a person's judgments in a phase all come from one sampled hypothesis."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, sigmoid
from blicket.models.learner import Query
from blicket.models.parameters import Values
from blicket.models.response_models.base import (
    LEAST_PROBABILITY,
    Answers,
    Askings,
    ResponseModel,
    Terms,
    draw_options,
    factorize,
)

MAX_ASKED = 10


class OneSample(ResponseModel):
    """Each answer reads off the sampled hypothesis. On a lapse it is a guess, which a yes bias tilts.

    A phase's answers are a pattern: a bit mask over its items.
    """

    @cached_property
    def _phases(self) -> list[list[int]]:
        """The items that are answered together."""
        together = defaultdict(list)
        for index, item in enumerate(self.items):
            together[id(item.episode), item.phase, item.question.step].append(index)
        if max(map(len, together.values())) > MAX_ASKED:
            raise BlicketError(
                f"answering from one sample is limited to {MAX_ASKED} objects asked in a phase."
            )
        return list(together.values())

    def queries(self) -> list[Query]:
        queries = []
        for indexes in self._phases:
            episode, phase, question = self.items[indexes[0]]
            objects = tuple(self.items[index].question.objects[0] for index in indexes)
            queries.append(Query(episode, phase, "joint", objects, question.step))
        return queries

    def _patterns(self, beliefs: Array, values: Values) -> list[Array]:
        """For each phase, the chance of each pattern: (batch, patterns)."""
        lapse, guess = values["lapse"][:, None, None, None], sigmoid(values["yes_bias"])[:, None, None, None]
        guesses = lapse * np.concatenate([1 - guess, guess], 2)
        found = np.split(beliefs, np.cumsum([2 ** len(indexes) for indexes in self._phases])[:-1], axis=1)
        for phase, indexes in enumerate(self._phases if lapse.any() else ()):
            for bit in range(len(indexes)):
                by_answer = found[phase].reshape(len(beliefs), -1, 2, 2**bit)
                by_answer = (1 - lapse) * by_answer + guesses * by_answer.sum(2, keepdims=True)
                found[phase] = by_answer.reshape(len(beliefs), -1)
        return found

    def expected(self, beliefs: Array, values: Values) -> Array:
        chances = np.empty((len(beliefs), len(self.items)))
        for indexes, patterns in zip(self._phases, self._patterns(beliefs, values), strict=True):
            says_yes = np.arange(patterns.shape[1])[:, None] >> np.arange(len(indexes)) & 1
            chances[:, indexes] = patterns @ says_yes
        return chances

    def terms(self, answers: Answers) -> Terms:
        """One term for each form that a person filled in, which sums the patterns that agree with it."""
        if answers.is_summary:
            raise BlicketError(
                "answers from one sampled hypothesis depend on each other, which summaries cannot show. "
                "Give each person's answers, or use another response model."
            )
        phase, bit = np.empty((2, len(self.items)), int)
        for number, indexes in enumerate(self._phases):
            phase[indexes], bit[indexes] = number, 2 ** np.arange(len(indexes))
        form, (_, form_phase) = factorize(answers.sitting, phase[answers.item])
        answered = np.bincount(form, bit[answers.item]).astype(int)
        said_yes = np.bincount(form, bit[answers.item] * answers.value).astype(int)
        term, (term_phase, mask, yes) = factorize(form_phase, answered, said_yes)
        agree = [
            np.arange(2 ** len(indexes))[:, None] & mask[term_phase == number] == yes[term_phase == number]
            for number, indexes in enumerate(self._phases)
        ]

        def log_probability(beliefs: Array, values: Values) -> Array:
            chances = list(map(np.matmul, self._patterns(beliefs, values), agree, strict=True))
            return np.log(np.maximum(np.hstack(chances), LEAST_PROBABILITY))

        return Terms(np.arange(len(form)), term[form], 1 / np.bincount(form)[form], log_probability)

    def simulate(self, beliefs: Array, values: Values, askings: Askings, rng: np.random.Generator) -> Array:
        answers = np.empty(len(askings.row))
        for indexes, patterns in zip(self._phases, self._patterns(beliefs, values), strict=True):
            own = np.isin(askings.item, indexes)
            _, first, form = np.unique(askings.sitting[own], return_index=True, return_inverse=True)
            drawn = draw_options(patterns, askings.row[own][first], rng)
            answers[own] = drawn[form] >> np.searchsorted(indexes, askings.item[own]) & 1
        return answers
