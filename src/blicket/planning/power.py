"""The chance of picking the true model, or of a significant test, against sample size."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from blicket.errors import BlicketError, as_list, check_count, checks_arguments
from blicket.files import FilePath
from blicket.fitting.sources import ModelSource
from blicket.planning.classical_power import plan_classical_test
from blicket.planning.nuisances import spread_notes, with_nuisances
from blicket.planning.parallel import Workers
from blicket.planning.replicates import hit_rate, job_sizes, simulate_and_refit
from blicket.planning.simulate import GeneratingModel, load_generating_models
from blicket.results import Record, Result, Table
from blicket.study import Study, StudySource, load_study

if TYPE_CHECKING:
    from blicket.responses.reading import ResponsesSource

_PARAMETER_STREAM = 2**16  # of random numbers; the lower ones are the generating models' answers


class Power(Result):
    """The result of `power`."""

    power, needed = Table(), Table()


class PlannedTest(Protocol):
    """A test whose power is wanted. It needs so many `arms`, or separate sets of people."""

    @property
    def label(self) -> str: ...

    @property
    def arms(self) -> int: ...

    def identity(self) -> object: ...

    def significant(self, size: int, count: int, rng: np.random.Generator) -> list[bool]: ...


@checks_arguments
def power(
    study: StudySource,
    models: Sequence[ModelSource] | ModelSource = None,
    participants: Sequence[int] = (10, 20, 40, 80, 160),
    *,
    target: float = 0.9,
    replicates: int = 500,
    criterion: str = "aic",
    contrast: str | None = None,
    expected: Sequence[float] | float | None = None,
    sd: float | None = None,
    pilot: ResponsesSource = None,
    test: str | None = None,
    conditions: Sequence[str] = (),
    questions: Sequence[str] = (),
    tail: str = "two-sided",
    level: float = 0.05,
    group: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
    **values: float,
) -> Power:
    """The chance, by simulation, of choosing the true model or of a significant test.

    Parameters
    ----------
    study
        The planned study.
    models
        Without a `test` or `contrast`, each in turn generates the data, and all are refitted to every
        replicate, each with its own yes bias and lapses unless those are fixed. A preset keeps its published
        values, and a fit's parameters are drawn from its resamples.
    participants
        The sizes to try, in each condition.
    target
        The power that is wanted.
    replicates
        Simulated studies for each generating model and size.
    criterion
        `aic` or `bic`; the model with the lowest is chosen.
    contrast
        One of the study's contrasts, tested as `stats` tests it. Its answers come from `expected`, a `pilot`,
        or the `models`, one for each group. With the first two, a study's only contrast need not be named.
    expected
        The proportion or mean on each side of the contrast. For an interaction, give these at each of its two
        levels in turn; for a slope, all at the covariate's lowest value and then at its highest.
    sd
        Of one answer, where ratings or counts are `expected`.
    pilot
        People's answers, from which people are resampled, or summaries of them.
    test, tail, level
        `fisher`, `binomial`, `mcnemar` or `t`. Power is then the chance that its p is at most the level.
    conditions, questions
        Keep only these. For a test, they and the models must pick out one sample or two.
    group
        Which group of a fit or a pilot.
    seed
        The same seed gives the same result, wherever the work is done.
    workers, scheduler
        How many local processes to use, by default all cores; or the address of a Dask cluster.
    checkpoint
        A folder that holds finished work until the end, so that the same call resumes.
    **values
        Parameters to fix, in the models that have them. Expected values and summaries take `person_sd`.

    Returns
    -------
    Power
        The `power` at each size, and the size `needed` for the target.

    Examples
    --------
    >>> import blicket
    >>> found = blicket.power("lucas2014", ["children", "adults"], [120], conditions=["exp1_conjunctive"], workers=1)
    >>> found.needed["participants"].tolist()
    [120, 120]
    """
    study = load_study(study)
    sizes = sorted({check_count("participants", size) for size in np.atleast_1d(participants).tolist()})
    if not (0 < target < 1 and 0 < level < 1 and sizes):
        raise BlicketError("the target and the level must be between 0 and 1, with at least one sample size.")
    is_contrast = any(given is not None for given in (contrast, expected, sd, pilot))
    if (is_contrast or test is not None) and criterion != "aic":
        raise BlicketError("a criterion chooses among models, and a test does not. Leave one out.")
    notes = [
        "Power comes from simulated data. `participants` is per condition, and `total` counts each person once."
    ]
    tests: Sequence[PlannedTest] = ()
    if is_contrast:
        from blicket.planning import contrast_power  # here, so that choosing a model does not wait for SciPy

        if test is not None or conditions or questions or tail != "two-sided":
            raise BlicketError(
                "a contrast has its own test, conditions, questions and tail, in the study file. Leave them out here."
            )
        assumptions = contrast_power.Assumptions(models, expected, sd, pilot, group, values)
        tests, found, assumed = contrast_power.plan_contrast(study, contrast, assumptions, level)
        notes += assumed
    else:
        study = study.only(*as_list(conditions)) if conditions else study
        found = load_generating_models(models, study, group, values)
        if test is not None:
            tests = [plan_classical_test(test, study, found, questions, tail, level)]
        elif len(found) < 2 or questions:
            raise BlicketError(
                "give two or more models to choose among, or name a contrast or a test of some questions."
            )
        elif (tail, level) != ("two-sided", 0.05):
            raise BlicketError("a tail and a level belong to a test. Name one, or leave them out.")

    if tests:
        job, basis = partial(_significant, tests), [own.identity() for own in tests]
        arms = {own.label: own.arms for own in tests}
    else:
        found, granted = with_nuisances(found, study, values)
        notes += granted
        job, basis = (
            partial(_chosen_rightly, study, found, criterion),
            [truth.identity(study) for truth in found],
        )
        arms = {truth.model.name: len(study.arms) for truth in found}
    plan = [
        (size, count, [seed, size, number])
        for size in sizes
        for number, count in enumerate(job_sizes(replicates, size, study))
    ]
    jobs = [partial(job, *arguments) for arguments in plan]
    results = Workers(workers, scheduler, checkpoint).run(
        jobs, ["power", study, basis, criterion, plan], "Simulating"
    )

    curves: dict[str, list[Record]] = {label: [] for label in arms}
    for size in sizes:
        hits = np.hstack([result for result, (own, _, _) in zip(results, plan, strict=True) if own == size])
        for label, (rate, error) in zip(arms, map(hit_rate, hits), strict=True):
            curves[label].append(
                {
                    "truth": label,
                    "participants": size,
                    "total": size * arms[label],
                    "power": rate,
                    "monte_carlo_error": error,
                }
            )
    needed = [_needed(label, curve, target, arms[label]) for label, curve in curves.items()]
    notes += spread_notes([truth.model for truth in found], study)
    if certain := [truth.model.name for truth in found if not truth.resamples]:
        notes.append(
            f"The true parameters of {', '.join(certain)} are taken as known. "
            "Give a fit to allow for their uncertainty."
        )
    if any(record["participants"] is None for record in needed):
        notes.append("The target is not reached at these sizes. Try larger ones.")
    return Power(
        {"power": [record for curve in curves.values() for record in curve], "needed": needed}, tuple(notes)
    )


def _needed(label: str, curve: list[Record], target: float, arms: int) -> Record:
    """Where the curve last rises through the target, interpolating on the log of the size."""
    record: Record = {"truth": label, "target": target, "participants": None, "total": None}
    short = [index for index, point in enumerate(curve) if point["power"] < target]
    if not short:
        size, remark = curve[0]["participants"], "the smallest size tried"
    elif short[-1] == len(curve) - 1:
        return record | {"remark": f"more than {curve[-1]['participants']}"}
    else:
        pair = curve[short[-1] : short[-1] + 2]
        logs = np.log([point["participants"] for point in pair])
        size = int(np.ceil(np.exp(np.interp(target, [point["power"] for point in pair], logs)) - 1e-9))
        remark = f"interpolated between {pair[0]['participants']} and {pair[1]['participants']}"
    return record | {"participants": size, "total": size * arms, "remark": remark}


def _significant(tests: Sequence[PlannedTest], size: int, count: int, seed: list[int]) -> list[list[bool]]:
    """For each test, whether each replicate was significant."""
    rng = np.random.default_rng([*seed, _PARAMETER_STREAM])
    return [test.significant(size, count, rng) for test in tests]


def _chosen_rightly(
    study: Study, found: list[GeneratingModel], criterion: str, size: int, count: int, seed: list[int]
) -> list[list[bool]]:
    """For each generating model, whether it was chosen in each replicate."""
    rng = np.random.default_rng([*seed, _PARAMETER_STREAM])
    drawn = [truth.draw(count, rng) for truth in found]
    results = simulate_and_refit(study, [truth.model for truth in found], drawn, size, count, criterion, seed)
    return [[chosen == truth for chosen in result["chosen"]] for truth, result in enumerate(results)]
