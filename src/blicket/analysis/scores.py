"""One score per person for each question, and the pairs of them that are worth comparing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np
import pandas as pd

from blicket.analysis.significance import Moments, moments
from blicket.responses.questions import Cell, Questions
from blicket.responses.table import PLACE, Responses

REPEATED = "Where a question was asked more than once, each person counts once, by their mean."


@dataclass(frozen=True, eq=False)
class GroupScores:
    """A group's answers to one question, or one feature of its choices.

    `by_person` has each individual's mean over trials, or is None for a summary. `chance` is what guessing
    gives, and `limits` are the lowest and highest possible score. `binary` says that each person gave a single
    yes or no.
    """

    group: str
    cell: Cell
    measure: str
    name: str
    chance: float | None
    limits: tuple[float, float]
    binary: bool
    repeated: bool
    summary: Moments
    by_person: pd.Series | None

    @property
    def values(self) -> np.ndarray | Moments:
        """What a test is run on."""
        return self.summary if self.by_person is None else self.by_person.to_numpy()

    def among(self, people: pd.Index) -> GroupScores:
        assert self.by_person is not None
        scores = self.by_person.loc[people]
        return replace(self, by_person=scores, summary=moments(scores))


Pair = tuple[GroupScores, GroupScores]


def score_answers(responses: Responses, answers: pd.DataFrame) -> Iterator[GroupScores]:
    """The scores of every measure in these answers: groups by name, then in the study's order."""
    study = responses.study
    found = answers.groupby(PLACE, observed=True).indices
    cells = Questions(study).cells
    askings = Counter((cell.condition, cell.question.label) for cell in cells)
    for group in responses.groups:
        for cell in cells:
            question = cell.question
            if (place := (group, cell.condition, cell.phase, question.label)) not in found:
                continue
            rows, answer_type = answers.iloc[found[place]], study.answer_type(question)
            yes_no, limits = not answer_type.is_numeric, answer_type.limits
            for measure, values, chance in answer_type.measures(question, rows["value"].to_numpy()):
                if responses.has_people:
                    scores = pd.Series(values, dtype=float).groupby(rows["individual"].to_numpy()).mean()
                    summary, repeated = moments(scores), len(scores) < len(rows)
                else:
                    scores, repeated, n = None, False, int(rows["count"].sum())
                    mean = float(values @ rows["count"].to_numpy() / n)
                    sd = (mean * (1 - mean) * n / max(n - 1, 1)) ** 0.5 if yes_no else rows["sd"].iloc[0]
                    summary = Moments(mean, float(sd), n)
                name = f"{cell.phase}:{measure}" if askings[cell.condition, question.label] > 1 else measure
                binary = yes_no and not repeated
                yield GroupScores(
                    group, cell, measure, name, chance, limits, binary, repeated, summary, scores
                )


def pairs(samples: list[GroupScores], between: str, next_only: bool = False) -> Iterator[Pair]:
    """The scores that differ only in their question, condition or group: every pair, or each with the next."""
    for alike in _alike(samples, between):
        for index, first in enumerate(alike):
            partners = (second for second in islice(alike, index + 1, None) if _match(first, second, between))
            for second in islice(partners, 1 if next_only else None):
                yield first, second


def group_pairs(samples: list[GroupScores], reference: str | None) -> Iterator[Pair]:
    """Each group with the reference group or, since groups have no order, with all the others together."""
    for alike in _alike(samples, "groups"):
        if len(alike) <= 2 or any(own.group == reference for own in alike):
            for first, second in combinations(alike, 2):
                if len(alike) == 2 or reference in (first.group, second.group):
                    yield first, second
        else:
            yield from ((own, _pooled([other for other in alike if other is not own])) for own in alike)


def _alike(samples: list[GroupScores], between: str) -> Iterable[list[GroupScores]]:
    shared: dict[str, Callable[[GroupScores], tuple[object, ...]]] = {
        "questions": lambda sample: (sample.group, sample.cell.condition, sample.cell.question.type),
        "conditions": lambda sample: (sample.group, sample.measure),
        "groups": lambda sample: (sample.cell.condition, sample.name),
    }
    alike = defaultdict(list)
    for sample in samples:
        alike[shared[between](sample)].append(sample)
    return alike.values()


def _match(first: GroupScores, second: GroupScores, between: str) -> bool:
    if between == "questions":  # features of one choice are not separate answers
        return not first.cell.question.type.is_choice or first.measure == second.measure
    # A question asked in several phases is matched by phase; otherwise phases' names may differ.
    matched = first.cell.phase == second.cell.phase or first.name == second.name == first.measure
    return between == "groups" or (first.cell.condition != second.cell.condition and matched)


def _pooled(samples: list[GroupScores]) -> GroupScores:
    """Several groups' scores as one group's. Someone who is in several counts once, by their mean."""
    pooled = replace(samples[0], group="the other groups", binary=all(own.binary for own in samples))
    if pooled.by_person is not None:
        every = pd.concat([own.by_person for own in samples])
        scores = every.groupby(level=0).mean()
        binary = pooled.binary and len(scores) == len(every)
        return replace(pooled, by_person=scores, summary=moments(scores), binary=binary)
    means, sds, sizes = np.array([own.summary for own in samples]).T
    mean, n = float(np.average(means, weights=sizes)), int(sizes.sum())
    squares = np.where(sizes > 1, (sizes - 1) * sds**2, 0) + sizes * (means - mean).round(12) ** 2
    return replace(pooled, summary=Moments(mean, float(np.sqrt(squares.sum() / (n - 1))), n))
