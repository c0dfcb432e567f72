"""One score per person for each question, and the pairs of them that are worth comparing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from blicket.analysis.significance import Moments, moments
from blicket.responses.questions import Cell, Questions
from blicket.responses.table import PLACE, Responses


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

    def among(self, people: pd.Index) -> "GroupScores":
        assert self.by_person is not None
        scores = self.by_person.loc[people]
        return replace(self, by_person=scores, summary=moments(scores))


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


def pairs(samples: list[GroupScores], between: str) -> Iterator[tuple[GroupScores, GroupScores]]:
    """The scores that differ only in their question, condition or group."""
    shared: dict[str, Callable[[GroupScores], tuple[object, ...]]] = {
        "questions": lambda sample: (sample.group, sample.cell.condition, sample.cell.question.type),
        "conditions": lambda sample: (sample.group, sample.measure),
        "groups": lambda sample: (sample.cell.condition, sample.name),
    }
    alike = defaultdict(list)
    for sample in samples:
        alike[shared[between](sample)].append(sample)
    for family in alike.values():
        for first, second in combinations(family, 2):
            is_choice = first.cell.question.type.is_choice
            if between == "questions" and is_choice and first.measure != second.measure:
                continue  # features of one choice are not separate answers
            # A question asked in several phases is matched by phase; otherwise phases' names may differ.
            matched = first.cell.phase == second.cell.phase or first.name == second.name == first.measure
            if between != "conditions" or (first.cell.condition != second.cell.condition and matched):
                yield first, second
