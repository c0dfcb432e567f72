"""Whether a planned contrast is significant, in studies simulated from expected means, a pilot or models."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from blicket.analysis.contrasts import (
    CellScores,
    Hypothesis,
    WeightedCell,
    hypotheses,
    named_contrasts,
    read_for_contrasts,
)
from blicket.analysis.gee import Sample, gee_test
from blicket.errors import BlicketError, at
from blicket.fitting.fitted import Fit
from blicket.fitting.sources import ModelSource, list_sources, open_source
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.planning.expected import POSITION, expected_model
from blicket.planning.simulate import GeneratingModel, load_generating_models, simulate_replicates
from blicket.responses.reading import ResponsesSource
from blicket.study import Contrast, Study
from blicket.text import fold

_PERSON_SD = 1.0  # about what children's answers show


class Assumptions(NamedTuple):
    """What `power` was told about the truth."""

    models: Sequence[ModelSource] | ModelSource
    expected: Sequence[float] | float | None
    sd: float | None
    pilot: ResponsesSource
    group: str | None
    values: Mapping[str, float]


class _Simulated(NamedTuple):
    """People whom a model simulates, in one arm. For a slope they are spread evenly along the covariate."""

    study: Study
    cells: list[WeightedCell]
    truth: GeneratingModel
    has_slope: bool = False

    def identity(self) -> object:
        bound, resamples = self.bound(), {name: own.tolist() for name, own in self.truth.resamples.items()}
        ends = bound.batch({POSITION.name: [0, 1]} if self.has_slope else {})
        return self.cells, bound.parameters, resamples, bound.expected(ends).round(6).tolist()

    def bound(self) -> BoundModel:
        return BoundModel(self.truth.model, self.study, [cell.item for cell in self.cells])

    def draw(self, size: int, count: int, rng: np.random.Generator, parameter_seed: int) -> Sample:
        covariate = rng.random((count, size, 1)) if self.has_slope else None
        with at(self.study.source):
            if covariate is None:
                drawn = self.truth.draw(count, np.random.default_rng(parameter_seed))
                dataset, _ = simulate_replicates(self.bound(), drawn, size, count, rng)
            else:  # each person has their own means, and so is a replicate
                dataset, _ = simulate_replicates(
                    self.bound(), {POSITION.name: covariate.ravel()}, 1, count * size, rng
                )
        weights = np.array([cell.weight for cell in self.cells])
        return Sample(dataset.answers.value.reshape(count, size, -1), weights, covariate)


class _Resampled(NamedTuple):
    """A pilot's people, drawn with replacement along with their trials, missing answers and covariate."""

    pilot: Sample

    def identity(self) -> object:
        return [hashlib.sha256(part.tobytes()).hexdigest() for part in self.pilot if part is not None]

    def draw(self, size: int, count: int, rng: np.random.Generator, parameter_seed: int) -> Sample:
        scores, weights, covariate = self.pilot
        # People are ordered by their answers, so that a seed's draws do not depend on IDs or rows.
        order = np.lexsort((scores if covariate is None else np.dstack([scores, covariate]))[0].T)
        people = order[rng.integers(len(order), size=(count, size))]
        return Sample(scores[0, people], weights, None if covariate is None else covariate[0, people])


class ContrastTest(NamedTuple):
    """A hypothesis, with the source of each separate set of people."""

    study: Study
    hypothesis: Hypothesis
    sources: Sequence[_Simulated | _Resampled]
    level: float

    @property
    def label(self) -> str:
        return self.hypothesis.label

    @property
    def arms(self) -> int:
        return len(self.sources)

    def identity(self) -> object:
        """What a checkpoint must match."""
        return self.hypothesis.contrast, [source.identity() for source in self.sources], self.level

    def significant(self, size: int, count: int, rng: np.random.Generator) -> list[bool]:
        """Of each of `count` studies with `size` people in each arm. One that cannot be tested is not."""
        parameter_seed = int(rng.integers(2**32))  # so that a replicate's arms share one resample of a fit
        samples = [source.draw(size, count, rng, parameter_seed) for source in self.sources]
        contrast = self.hypothesis.contrast
        found = gee_test(
            samples, self.hypothesis.limits(self.study), contrast.null_value(self.study), contrast.tail
        )
        return (found.p_value <= self.level).tolist()


def one_contrast(study: Study, name: str | None) -> Contrast:
    """The study's contrast of this name, or its only one."""
    found = named_contrasts(study, [] if name is None else [name])
    if not found:
        raise BlicketError(f"{study.source}: plans no contrast. Add one, under [contrasts.NAME].")
    if len(found) > 1:
        raise BlicketError(
            f"{study.source}: plans several contrasts. Name one with --contrast: {', '.join(c.name for c in found)}."
        )
    return found[0]


def plan_contrast(
    study: Study, name: str | None, given: Assumptions, level: float
) -> tuple[list[ContrastTest], list[GeneratingModel], list[str]]:
    """The contrast's tests, any cognitive models behind them, and notes on what is assumed."""
    contrast, has_models = one_contrast(study, name), list_sources(given.models) != [None]
    if has_models + (given.expected is not None) + (given.pilot is not None) != 1:
        raise BlicketError(
            "a contrast's power needs one source of answers. Give --expect, --pilot or --model."
        )
    if given.sd is not None and given.expected is None:
        raise BlicketError("an sd goes with expected means. Leave it out.")
    models: list[GeneratingModel] = []
    with at(f'contrast "{contrast.name}"'):
        if has_models:
            tests, models, notes = _from_models(study, contrast, given, level)
        elif given.pilot is not None:
            tests, notes = _from_pilot(study, contrast, given, level)
        else:
            tests, notes = _from_expected(study, contrast, given, level)
    if len(study.contrasts) > 1 or len(tests) > 1:
        notes.append(
            f"The level, {level:g}, is for one test alone, whereas `stats` corrects over all that it runs. "
            "To allow for that, divide --level by their number."
        )
    return tests, models, notes


def _named_groups(contrast: Contrast) -> list[str]:
    return list({fold(name): name for term in contrast.terms for name in term.cells.group}.values())


def _hypotheses(contrast: Contrast, study: Study, groups: Sequence[str]) -> list[Hypothesis]:
    try:
        return hypotheses(contrast, study, groups)
    except BlicketError as reason:
        raise BlicketError(f"{reason}. Give answers for each of its groups.") from None


def _person_sd(values: Mapping[str, float], notes: list[str]) -> float:
    if others := set(values) - {"person_sd"}:
        raise BlicketError(
            f'without a model there is no parameter "{min(others)}". Only person_sd can be set.'
        )
    if "person_sd" not in values:
        notes.append(
            f"Means do not show how much people differ, so person_sd is assumed to be {_PERSON_SD:g}. "
            "Change it with --set person_sd=."
        )
    return values.get("person_sd", _PERSON_SD)


def _with_means(
    study: Study, cells: list[WeightedCell], ends: Array, sd: float | None, person_sd: float, has_slope: bool
) -> _Simulated:
    model = expected_model(study, [cell.item for cell in cells], ends, sd, person_sd)
    return _Simulated(study, cells, GeneratingModel(model, {}), has_slope)


def _from_expected(
    study: Study, contrast: Contrast, given: Assumptions, level: float
) -> tuple[list[ContrastTest], list[str]]:
    if given.group is not None:
        raise BlicketError("a group picks part of a fit or a pilot, and neither was given. Leave it out.")
    groups = _named_groups(contrast) or (["one group", "another"] if contrast.by == "group" else ["all"])
    (hypothesis,) = hypotheses(contrast, study, groups)
    terms = [str(term.cells) or "all" for term in contrast.terms]
    if contrast.by == "group":
        terms = [f"{term} in {group}" for group in groups for term in terms]
    places = [f" at the {end} {contrast.slope}" for end in ("lowest", "highest")] if contrast.slope else [""]
    meanings = [term + place for place in places for term in terms]
    try:
        expected = np.array(given.expected, float, ndmin=1)
    except TypeError, ValueError:
        expected = np.empty(0)
    if expected.shape != (len(meanings),):
        raise BlicketError(f"give {len(meanings)} expected number(s), in this order: {'; '.join(meanings)}.")
    is_binary = study.answer_type(hypothesis.cells[0].item.question).is_binary
    if is_binary and given.sd is not None:
        raise BlicketError("a proportion sets its own sd. Leave the sd out.")
    if not is_binary and given.sd is None:
        raise BlicketError("expected ratings or counts need the sd of one answer. Give it with --sd.")

    notes = [
        f"Expected: {'; '.join(f'{mean:g} for {own}' for mean, own in zip(expected, meanings, strict=True))}."
    ]
    if contrast.slope:
        notes.append(
            f"People are spread evenly in {contrast.slope}, and means run in a straight line between its ends."
        )
    ends, person_sd = expected.reshape(len(places), -1)[[0, -1]].T, _person_sd(given.values, notes)
    sources = [
        _with_means(
            study, cells, ends[[cell.term for cell in cells]], given.sd, person_sd, bool(contrast.slope)
        )
        for cells in hypothesis.samples(study)
    ]
    return [ContrastTest(study, hypothesis, sources, level)], notes


def _from_pilot(
    study: Study, contrast: Contrast, given: Assumptions, level: float
) -> tuple[list[ContrastTest], list[str]]:
    pilot = read_for_contrasts(given.pilot, study, [contrast])
    pilot = pilot if given.group is None else pilot.only(given.group)
    if pilot.study.scale != study.scale:
        raise BlicketError(
            f"the pilot was read with another scale than the study's. Write that one in {study.source}."
        )
    answers = pilot.answers
    notes = [
        *pilot.notes,
        "The pilot's effect is taken as true, though a small pilot may be far from the truth.",
    ]
    if pilot.has_people:
        if given.values:
            raise BlicketError(f"a pilot's people carry their own spread. Leave out {min(given.values)}.")
        if answers["individual"].nunique() < answers["person"].nunique():
            notes.append(
                "The planned study is taken to have different people in each group, unlike the pilot."
            )
        notes.append("People are resampled from the pilot, with their trials and missing answers.")
    else:
        if answers["trial"].max() > 0:
            notes.append("A summary's trials cannot be pooled by person, so only the first is used.")
        answers, person_sd = answers[answers["trial"] == 0], _person_sd(given.values, notes)
    scores = CellScores(pilot, answers)

    def source(cells: list[WeightedCell]) -> _Simulated | _Resampled:
        if pilot.has_people or contrast.slope:
            sample, *others = scores.samples(cells, contrast.slope)
            if others:
                raise BlicketError("the study puts its cells to the same people, and the pilot did not")
            return _Resampled(sample)
        means, sds, _ = np.array([scores[cell].summary for cell in cells]).T
        sd = None if scores[cells[0]].binary else float(np.sqrt(np.mean(sds**2)))
        if sd is not None and math.isnan(sd):
            raise BlicketError("the summary gives no sd")
        return _with_means(study, cells, np.c_[means, means], sd, person_sd, False)

    tests = []
    for hypothesis in _hypotheses(contrast, study, pilot.groups):
        try:
            tests.append(ContrastTest(study, hypothesis, list(map(source, hypothesis.samples(study))), level))
        except BlicketError as reason:
            raise BlicketError(
                f"{pilot.source} cannot serve as a pilot: {str(reason).removesuffix('.')}. --expect needs no pilot."
            ) from None
    return tests, notes


def _from_models(
    study: Study, contrast: Contrast, given: Assumptions, level: float
) -> tuple[list[ContrastTest], list[GeneratingModel], list[str]]:
    if contrast.slope:
        raise BlicketError(f"a model does not say how {contrast.slope} is spread. Give --expect or --pilot.")
    sources, named = (
        [open_source(source, study) for source in list_sources(given.models)],
        _named_groups(contrast),
    )
    if (
        len(sources) == 1
        and isinstance(fit := sources[0], Fit)
        and len(fit.groups) > 1
        and given.group is None
    ):
        models = {group: load_generating_models(fit, study, group, given.values)[0] for group in fit.groups}
    else:
        found = load_generating_models(sources, study, given.group, given.values)
        models = {truth.model.name: truth for truth in found}
        if named and len(named) != len(found):
            raise BlicketError(f"give a model for each of its groups, in this order: {', '.join(named)}.")
        if named and set(map(fold, named)) != set(map(fold, models)):
            models = dict(zip(named, found, strict=True))
    tests = [
        ContrastTest(
            study,
            own,
            [_Simulated(study, cells, models[cells[0].group]) for cells in own.samples(study)],
            level,
        )
        for own in _hypotheses(contrast, study, list(models))
    ]
    notes = [
        f'The group "{group}" is simulated by {own.model.name}.'
        for group, own in models.items()
        if group != own.model.name
    ]
    return tests, list(models.values()), notes
