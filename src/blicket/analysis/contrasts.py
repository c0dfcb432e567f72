"""One score per person for each question, and the pairs of them that are worth comparing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from blicket.analysis.significance import Moments, moments
from blicket.responses.questions import CHOICES, Questions, is_rated
from blicket.responses.table import Responses
from blicket.study import RULES, Question


@dataclass(frozen=True, eq=False)
class Sample:
    """A group's answers to one question, or one feature of its choices.

    `scores` has each person's mean over trials, by person code, or is None for a summary. `chance` is what
    guessing gives. `binary` says that each person gave a single yes or no.
    """

    group: str
    condition: str
    phase: str
    question: Question
    measure: str
    name: str
    chance: float | None
    binary: bool
    repeated: bool
    summary: Moments
    scores: pd.Series | None

    @property
    def yes(self) -> int:
        return round(self.summary.mean * self.summary.n)

    def among(self, people: pd.Index) -> "Sample":
        assert self.scores is not None
        scores = self.scores.loc[people]
        return replace(self, scores=scores, summary=moments(scores))


def samples(responses: Responses, answers: pd.DataFrame) -> list[Sample]:
    """Every sample in these answers: groups by name, then in the study's order."""
    study = responses.study
    found = answers.groupby(["group", "condition", "phase", "question"], observed=True).indices
    cells = Questions(study).cells
    askings = Counter((cell.condition, cell.question.label) for cell in cells)
    result = []
    for group in sorted(responses.groups):
        for cell in cells:
            question = cell.question
            if (place := (group, cell.condition, cell.phase, question.label)) not in found:
                continue
            rows, rated = answers.iloc[found[place]], is_rated(question, study)
            yes_no = not rated and question.kind != "count"
            for measure, values, chance in _measures(question, rows["value"].to_numpy()):
                if rated and study.scale:
                    chance = sum(study.scale) / 2
                if responses.has_people:
                    scores = pd.Series(values).groupby(rows["person"].to_numpy()).mean()
                    summary, repeated = moments(scores), len(scores) < len(rows)
                else:
                    scores, repeated, n = None, False, int(rows["count"].sum())
                    mean = float(values @ rows["count"].to_numpy() / n)
                    sd = (mean * (1 - mean) * n / max(n - 1, 1)) ** 0.5 if yes_no else rows["sd"].iloc[0]
                    summary = Moments(mean, float(sd), n)
                name = f"{cell.phase}:{measure}" if askings[cell.condition, question.label] > 1 else measure
                where = (group, cell.condition, cell.phase, question)
                binary = yes_no and not repeated
                result.append(Sample(*where, measure, name, chance, binary, repeated, summary, scores))
    return result


def _measures(question: Question, values: np.ndarray) -> Iterator[tuple[str, np.ndarray, float | None]]:
    """What is tested of a question, its value for each answer, and its value under guessing."""
    if question.kind not in CHOICES:
        yield question.label, values, None if question.kind == "count" else 0.5
    elif question.kind == "rule":
        for code, rule in enumerate(RULES):
            yield f"rule:{rule}", (values == code).astype(float), None
    else:
        masks = values.astype(int)
        for bit, name in enumerate(question.objects):
            yield f"{question.label} includes {name}", (masks >> bit & 1).astype(float), 0.5
        if len(question.objects) > 1:
            yield f"{question.label} has several objects", (np.bitwise_count(masks) > 1).astype(float), None


def pairs(all_samples: list[Sample], between: str) -> Iterator[tuple[Sample, Sample | None]]:
    """The samples that differ only in their question, condition or group; or each one against chance."""
    if between == "chance":
        yield from ((sample, None) for sample in all_samples if sample.chance is not None)
        return
    shared: dict[str, Callable[[Sample], tuple[object, ...]]] = {
        "questions": lambda sample: (sample.group, sample.condition, sample.question.kind),
        "conditions": lambda sample: (sample.group, sample.measure),
        "groups": lambda sample: (sample.condition, sample.name),
    }
    alike = defaultdict(list)
    for sample in all_samples:
        alike[shared[between](sample)].append(sample)
    for family in alike.values():
        for first, second in combinations(family, 2):
            if between == "questions" and first.question.kind in CHOICES and first.measure != second.measure:
                continue  # features of one choice are not separate answers
            # A question asked in several phases is matched by phase; otherwise phases' names may differ.
            matched = first.phase == second.phase or first.name == second.name == first.measure
            if between != "conditions" or (first.condition != second.condition and matched):
                yield first, second
