"""A study's planned contrasts, tested on people's answers or on summaries of them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from blicket.analysis.gee import Estimate, Sample, combine, gee_test, scale_ends, summary_contribution
from blicket.analysis.scores import REPEATED, GroupScores, score_answers
from blicket.errors import BlicketError, check_known, nearest
from blicket.inference.arrays import Array
from blicket.responses.questions import Cell
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.responses.table import Responses
from blicket.results import Record, Result
from blicket.study import Contrast, Item, Study
from blicket.study.questions import Scale
from blicket.text import fold

MAX_SCORES = 2_000_000  # people times cells, in one set of people who are linked by shared cells


class WeightedCell(NamedTuple):
    """A group's answers to an item, in the `term` of this number. A term's cells have equal weights."""

    group: str
    item: Item
    term: int
    weight: float

    @property
    def cell(self) -> Cell:
        return Cell(self.item.episode.name, self.item.place["phase"], self.item.question)

    def __str__(self) -> str:
        return f'{self.cell.name} in condition "{self.cell.condition}", group "{self.group}"'


class Hypothesis(NamedTuple):
    """A contrast in particular groups: one row of the table of tests. `subject` names those groups."""

    contrast: Contrast
    subject: str
    cells: list[WeightedCell]

    @property
    def label(self) -> str:
        name = f"{self.contrast.name}, {self.subject}" if self.subject else self.contrast.name
        return f"{name}: {_describe(self.contrast)}"

    def limits(self, study: Study) -> Scale:
        return study.answer_type(self.cells[0].item.question).limits

    def samples(self, study: Study) -> list[list[WeightedCell]]:
        """The cells that the same people answer, if the study is run as planned with different people in each group."""
        arms = study.arm_numbers
        samples = defaultdict(list)
        for own in self.cells:
            samples[own.group, arms[own.item.episode.name]].append(own)
        return list(samples.values())


def _describe(contrast: Contrast) -> str:
    sign = {"two-sided": "vs", "greater": ">", "less": "<"}[contrast.tail]
    first, second = str(contrast.first) or str(contrast.common) or "all", contrast.second
    if not (contrast.by or contrast.slope):
        return f"{first} {sign} {f'{second:g}' if isinstance(second, float) else second}"
    text = first if second is None else f"{first} - {second}"
    if contrast.slope:
        text = f"slope of {text} on {contrast.slope}"
    if isinstance(contrast.by, tuple):
        return f"{text}, {contrast.by[0]} {sign} {contrast.by[1]}"
    return text if contrast.by else f"{text} {sign} 0"


def named_contrasts(study: Study, names: Sequence[str]) -> list[Contrast]:
    """The study's contrasts of these names, or all of them."""
    known = {contrast.name: contrast for contrast in study.contrasts}
    if names and not known:
        raise BlicketError(f"{study.source}: plans no contrast. Add one, under [contrasts.NAME].")
    return [known[name] for name in check_known("contrast", names or known, known)]


def read_for_contrasts(source: ResponsesSource, study: Study, contrasts: Sequence[Contrast]) -> Responses:
    """The responses, with the covariates that these contrasts follow."""
    covariates = (
        () if isinstance(source, Responses) else replace(study, contrasts=tuple(contrasts)).covariates
    )
    responses = read_responses(source, study, covariates=covariates)
    # Those that were already read may predate the study's contrasts, or its `within`.
    return replace(responses, study=replace(study, scale=responses.study.scale))


def hypotheses(contrast: Contrast, study: Study, groups: Sequence[str]) -> list[Hypothesis]:
    """The contrast in the groups that it names; or between these groups; or else in each of them."""
    terms = [(term.sign, term.cells.group, term.cells.items(study)) for term in contrast.terms]

    def weighted(terms: Sequence[tuple[int, Sequence[str], list[Item]]]) -> list[WeightedCell]:
        return [
            WeightedCell(group, item, index, sign / (len(named) * len(items)))
            for index, (sign, named, items) in enumerate(terms)
            for group in named
            for item in items
        ]

    if terms[0][1]:
        terms = [(sign, _find_groups(named, groups), items) for sign, named, items in terms]
        return [Hypothesis(contrast, "+".join(contrast.common.group), weighted(terms))]
    subjects: list[tuple[str, ...]] = [(group,) for group in groups]
    if contrast.by == "group":
        if len(groups) < 2:
            raise BlicketError("it compares groups, and there is only one")
        subjects = list(combinations(groups, 2))
        if study.reference and study.reference in groups:
            subjects = [(group, study.reference) for group in groups if group != study.reference]
    return [
        Hypothesis(
            contrast,
            " vs ".join(subject) if subject != ("all",) else "",
            weighted(
                [
                    ((-1) ** i * sign, [group], items)
                    for i, group in enumerate(subject)
                    for sign, _, items in terms
                ]
            ),
        )
        for subject in subjects
    ]


def _find_groups(names: Sequence[str], groups: Sequence[str]) -> tuple[str, ...]:
    spelled = {fold(group): group for group in groups}
    for name in names:
        if fold(name) not in spelled:
            raise BlicketError(f'there is no group "{name}". {nearest(name, groups).removesuffix(".")}')
    return tuple(dict.fromkeys(spelled[fold(name)] for name in names))


class CellScores:
    """The answers to the cells of contrasts, with each person's mean over trials as their score."""

    def __init__(self, responses: Responses, answers: pd.DataFrame) -> None:
        self.responses = responses
        self._scores = {(own.group, own.cell): own for own in score_answers(responses, answers)}
        self._people = answers.groupby(["group", "individual"], observed=True)["person"].first()

    def __getitem__(self, cell: WeightedCell) -> GroupScores:
        if (cell.group, cell.cell) not in self._scores:
            raise BlicketError(f"nobody answered {cell}")
        return self._scores[cell.group, cell.cell]

    def by_person(self, cell: WeightedCell, slope: str | None) -> pd.DataFrame:
        """Each individual's `score` and, for a slope, `covariate`. Those who lack the covariate are left out."""
        table = pd.DataFrame({"score": self[cell].by_person})
        if slope is None:
            return table
        if not self.responses.has_people:
            raise BlicketError("a slope needs each person's answers, and these are summaries")
        if slope not in self.responses.covariates:
            raise BlicketError(f'"{slope}" was not read. Read the responses with covariates=["{slope}"]')
        people = self._people[cell.group].loc[table.index]
        return table.assign(covariate=self.responses.covariates[slope].loc[people].to_numpy()).dropna()

    def samples(self, cells: list[WeightedCell], slope: str | None) -> list[Sample]:
        """The cells' scores as batches of one, split into sets that have no person in common."""
        tables = [self.by_person(cell, slope) for cell in cells]
        for cell, table in zip(cells, tables, strict=True):
            _check_size(cell, len(table))
            if slope and _rests_on_one(table["covariate"]):
                raise BlicketError(f'too few of those who answered {cell} differ in "{slope}"')
        samples = []
        for linked in _linked([table.index.to_numpy() for table in tables]):
            people = np.unique(np.concatenate([tables[index].index for index in linked]))
            if len(people) * len(linked) > MAX_SCORES:
                raise BlicketError(f"its people times its cells are past the limit of {MAX_SCORES:,}")
            scores, *covariate = np.stack([tables[index].reindex(people).T for index in linked], axis=2)[
                :, None
            ]
            samples.append(Sample(scores, np.array([cells[index].weight for index in linked]), *covariate))
        return samples


def _check_size(cell: WeightedCell, people: int) -> None:
    if people < 2:
        raise BlicketError(f"it needs at least two people for {cell}")


def _rests_on_one(covariate: pd.Series) -> bool:
    """Whether there is no slope without some one person, who then leaves no residual to show its error."""
    counts = covariate.value_counts()
    return len(counts) < 2 or (len(counts) == 2 and counts.min() == 1)


def _linked(people: list[Array]) -> Iterator[Array]:
    """The indexes of each set of cells that people link, given each cell's people."""
    from scipy.sparse import coo_array, csgraph

    cell = np.repeat(np.arange(len(people)), list(map(len, people)))
    answered = coo_array((np.ones(len(cell)), (cell, np.concatenate(people)))).tocsr()
    count, component = csgraph.connected_components(answered @ answered.T, directed=False)
    return (np.flatnonzero(component == index) for index in range(count))


def run_contrasts(
    contrasts: Sequence[Contrast], responses: Responses, answers: pd.DataFrame, groups: Sequence[str]
) -> Result:
    """The uncorrected `tests` of these contrasts, those `skipped`, and the `cells` that went into each."""
    groups = check_known("group", groups, responses.groups)
    scores = CellScores(responses, answers)
    tables: dict[str, list[Record]] = {"tests": [], "skipped": [], "cells": []}
    notes = [
        "Contrasts are tested by GEE with people as the unit. The cells on a side count equally, and the effect "
        "is in the answers' own units."
    ]

    def skip(label: str, reason: BlicketError) -> None:
        tables["skipped"].append({"test": "gee", "comparison": label, "reason": str(reason)})
        notes.append(f'"{label}" is planned but not tested: {reason}.')

    for contrast in contrasts:
        try:
            found = hypotheses(contrast, responses.study, groups or responses.groups)
        except BlicketError as reason:
            skip(contrast.name, reason)
            continue
        for hypothesis in found:
            try:
                estimate = _estimate(hypothesis, scores)
            except BlicketError as reason:
                skip(hypothesis.label, reason)
                continue
            cells = [_cell_record(hypothesis, cell, scores) for cell in hypothesis.cells]
            tables["cells"] += cells
            tables["tests"].append(_test_record(hypothesis, estimate, cells, scores))
            if any(scores[cell].repeated for cell in hypothesis.cells):
                notes.append(REPEATED)
            if estimate.is_widened[0]:
                notes.append(
                    f'"{hypothesis.label}": few people in a sample differ from its commonest score, so its variance is '
                    "raised as in Wilson's interval."
                )
    if not tables["tests"]:
        first = tables["skipped"][0]
        raise BlicketError(
            f'{responses.source}: the contrast "{first["comparison"]}" cannot be tested: {first["reason"]}.'
        )
    for group in set(groups) - {record["group"] for record in tables["cells"]}:
        raise BlicketError(f'{responses.source}: no contrast here can use the group "{group}". Leave it out.')
    return Result(tables, tuple(notes))


def _estimate(hypothesis: Hypothesis, scores: CellScores) -> Estimate:
    contrast, study = hypothesis.contrast, scores.responses.study
    limits, null = hypothesis.limits(study), contrast.null_value(study)
    if scores.responses.has_people or contrast.slope:
        estimate = gee_test(scores.samples(hypothesis.cells, contrast.slope), limits, null, contrast.tail)
        if math.isnan(estimate.p_value[0]):
            raise BlicketError(f'too few people differ in "{contrast.slope}"')
        return estimate
    for first, *others in hypothesis.samples(study):
        if others:
            raise BlicketError(
                f"the same people answered {first} and {others[0]}. A summary does not show how their answers "
                "go together, so give each person's answers"
            )
    found = [scores[cell] for cell in hypothesis.cells]
    for cell, own in zip(hypothesis.cells, found, strict=True):
        _check_size(cell, own.summary.n)
        if math.isnan(own.summary.sd):
            raise BlicketError(f"the summary gives no sd for {cell}")
    means = np.array([[own.summary.mean] for own in found])
    ends = scale_ends(limits, means.min(0), means.max(0))
    parts = [
        summary_contribution(own.summary, cell.weight, ends, own.binary)
        for cell, own in zip(hypothesis.cells, found, strict=True)
    ]
    return combine(parts, null, contrast.tail, math.isfinite(sum(limits)))


def _cell_record(hypothesis: Hypothesis, cell: WeightedCell, scores: CellScores) -> Record:
    record = {"comparison": hypothesis.label, "group": cell.group, **cell.item.place, "weight": cell.weight}
    if not hypothesis.contrast.slope:
        return record | {"n": scores[cell].summary.n, "mean": scores[cell].summary.mean}
    table = scores.by_person(cell, hypothesis.contrast.slope)
    slope = table["score"].cov(table["covariate"]) / table["covariate"].var()
    return record | {"n": len(table), "mean": float(table["score"].mean()), "slope": float(slope)}


def _test_record(
    hypothesis: Hypothesis, estimate: Estimate, cells: Sequence[Mapping], scores: CellScores
) -> Record:
    contrast = hypothesis.contrast
    record: Record = {"test": "gee", "comparison": hypothesis.label, "p_value": None, "p_adjusted": None}
    record |= {
        key: float(getattr(estimate, key)[0]) for key in ("p_value", "effect", "low", "high", "t", "df")
    }
    # The effect is the first half of the terms less the second: two sides, or the contrast at two levels.
    parts = [cell["weight"] * cell["slope" if contrast.slope else "mean"] for cell in cells]
    terms = np.bincount([cell.term for cell in hypothesis.cells], parts)
    first, second = np.array_split(terms, 2)
    record |= {"first": float(first.sum()), "second": float(0 - second.sum()) if len(second) else None}
    if scores.responses.has_people:
        people = len(
            set().union(*(scores.by_person(cell, contrast.slope).index for cell in hypothesis.cells))
        )
    else:
        people = sum(cell["n"] for cell in cells)
    return record | {"people": people, "tail": contrast.tail, "between": "contrasts"}
