"""The chance of picking the true model, or of a significant test, against sample size."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from blicket.errors import BlicketError, as_list, at, check_count, check_known, checks_arguments, nearest
from blicket.files import FilePath
from blicket.fitting.sources import ModelSource
from blicket.models.bound import BoundModel
from blicket.models.parameters import Values
from blicket.planning.parallel import Workers
from blicket.planning.replicates import hit_rate, job_sizes, refuse_twins, simulate_and_refit
from blicket.planning.simulate import GeneratingModel, load_generating_models, simulate_replicates
from blicket.responses.questions import Questions
from blicket.results import Record, Result, Table
from blicket.study import Item, Study, StudySource, load_study

TESTS = ("fisher", "binomial", "mcnemar", "t")
TAILS = ("two-sided", "greater", "less")
_PARAMETER_STREAM = 2**16  # of random numbers; the lower ones are the generating models' answers


class Power(Result):
    """The result of `power`."""

    power, needed = Table(), Table()


class _PlannedTest(NamedTuple):
    name: str  # as `run_test` knows it
    samples: list[tuple[int, Item]]  # each one's generating model and question
    tail: Any
    level: float


@checks_arguments
def power(
    study: StudySource,
    models: Sequence[ModelSource] | ModelSource,
    participants: Sequence[int] = (10, 20, 40, 80, 160),
    *,
    target: float = 0.9,
    replicates: int = 500,
    criterion: str = "aic",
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
        Without a `test`, each in turn generates the data, and all are refitted to every replicate. A preset
        keeps its published values, and a fit's parameters are drawn from its resamples.
    participants
        The sizes to try, in each condition.
    target
        The power that is wanted.
    replicates
        Simulated studies for each generating model and size.
    criterion
        `aic` or `bic`; the model with the lowest is chosen.
    test, tail, level
        `fisher`, `binomial`, `mcnemar` or `t`. Power is then the chance that its p is at most the level.
    conditions, questions
        Keep only these. For a test, they and the models must pick out one sample or two.
    group
        Which group of a fit.
    seed
        The same seed gives the same result, wherever the work is done.
    workers, scheduler
        How many local processes to use, by default all cores; or the address of a Dask cluster.
    checkpoint
        A folder that holds finished work until the end, so that the same call resumes.
    **values
        Parameters to fix, in the models that have them.

    Returns
    -------
    Power
        The `power` at each size, and the size `needed` for the target.

    Examples
    --------
    >>> import blicket
    >>> found = blicket.power("lucas2014", ["children", "adults"], [80], conditions=["exp1_conjunctive"], workers=1)
    >>> found.needed["participants"].tolist()
    [80, 80]
    """
    study = load_study(study)
    study = study.only(*as_list(conditions)) if conditions else study
    found = load_generating_models(models, study, group, values)
    sizes = sorted({check_count("participants", size) for size in np.atleast_1d(participants).tolist()})
    if not (0 < target < 1 and 0 < level < 1 and sizes):
        raise BlicketError("the target and the level must be between 0 and 1, with at least one sample size.")
    if test is None and (len(found) < 2 or questions):
        raise BlicketError("give two or more models to choose among, or name a test of some questions.")
    if test is None and (tail, level) != ("two-sided", 0.05):
        raise BlicketError("a tail and a level belong to a test. Name one, or leave them out.")
    if test is not None and criterion != "aic":
        raise BlicketError("a criterion chooses among models, and a test does not. Leave one out.")
    if test is None:
        refuse_twins([truth.model for truth in found], study)
    named = None if test is None else _plan_test(test, study, len(found), questions, tail, level)
    plan = [
        (size, count, [seed, size, number])
        for size in sizes
        for number, count in enumerate(job_sizes(replicates, size, study))
    ]
    jobs = [partial(_successes, study, found, named, criterion, *arguments) for arguments in plan]
    identity = ["power", study, [truth.identity(study) for truth in found], named, criterion, plan]
    results = Workers(workers, scheduler, checkpoint).run(jobs, identity, "Simulating")

    names = [truth.model.name for truth in found]
    labels = [" and ".join(names)] if named else names
    cells = (
        len({(truth, item.episode.name) for truth, item in named.samples}) if named else len(study.conditions)
    )
    curves: dict[str, list[Record]] = {label: [] for label in labels}
    for size in sizes:
        hits = np.hstack([result for result, (own, _, _) in zip(results, plan, strict=True) if own == size])
        for label, (rate, error) in zip(labels, map(hit_rate, hits), strict=True):
            curves[label].append(
                {
                    "truth": label,
                    "participants": size,
                    "total": size * cells,
                    "power": rate,
                    "monte_carlo_error": error,
                }
            )
    needed = [_needed(label, curve, target, cells) for label, curve in curves.items()]
    notes = [
        "Power comes from simulated data. `participants` is per condition, and `total` over all of them."
    ]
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


def _needed(label: str, curve: list[Record], target: float, cells: int) -> Record:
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
    return record | {"participants": size, "total": size * cells, "remark": remark}


def _plan_test(
    test: str, study: Study, models: int, questions: Sequence[str], tail: str, level: float
) -> _PlannedTest:
    """The test, with the samples that the models and questions pick out, if they suit it."""
    check_known("test", test, TESTS)
    check_known("tail", tail, TAILS)
    items = [item for item in study.items if not item.question.type.is_choice]
    chosen, known = [] if questions else items, Questions(study)
    for name in as_list(questions):
        cells = {(cell.condition, cell.phase, cell.question) for cell in known.named(name)}
        if not (
            matches := [i for i in items if (i.place["condition"], i.place["phase"], i.question) in cells]
        ):
            raise BlicketError(
                f'{study.source} does not ask "{name}". {nearest(name, [i.question.label for i in items])}'
            )
        chosen += matches
    samples = [(truth, item) for truth in range(models) for item in chosen]
    one, two = len(samples) == 1, len(samples) == 2
    paired = two and models == 1 and chosen[0].episode is chosen[1].episode
    yes_no = all(study.answer_type(item.question).is_binary for item in chosen)
    suits, needs = {
        "fisher": (yes_no and two and not paired, "one yes/no question, and two conditions or two models"),
        "binomial": (yes_no and one, "one yes/no question, one condition and one model"),
        "mcnemar": (yes_no and paired, "two yes/no questions, one condition and one model"),
        "t": (two or (one and _chance(study, chosen[0]) is not None), "one sample or two"),
    }[test]
    if not suits:
        raise BlicketError(
            f"the {test} test needs {needs}, and these make {len(samples)} samples. "
            "Narrow them with --condition and --question."
        )
    if test == "t" and two:
        test = "paired_t" if paired else "welch"
    return _PlannedTest(test, samples, tail, level)


def _chance(study: Study, item: Item) -> Any:
    return study.answer_type(item.question).chance(item.question)


def _successes(
    study: Study,
    found: list[GeneratingModel],
    test: _PlannedTest | None,
    criterion: str,
    size: int,
    count: int,
    seed: list[int],
) -> list[list[bool]]:
    """For each generating model, or for the test, whether each replicate was a success."""
    rng = np.random.default_rng([*seed, _PARAMETER_STREAM])
    drawn = [truth.draw(count, rng) for truth in found]
    if test:
        return [_significant(study, found, drawn, test, size, count, rng)]
    results = simulate_and_refit(study, [truth.model for truth in found], drawn, size, count, criterion, seed)
    return [[chosen == truth for chosen in result["chosen"]] for truth, result in enumerate(results)]


def _significant(
    study: Study,
    found: list[GeneratingModel],
    drawn: list[Values],
    test: _PlannedTest,
    size: int,
    count: int,
    rng: np.random.Generator,
) -> list[bool]:
    from blicket.analysis.significance import (
        run_test,  # here, so that choosing a model does not wait for scipy.stats
    )

    columns = []
    for index, truth in enumerate(found):
        with at(study.source):
            bound = BoundModel(truth.model, study, [item for own, item in test.samples if own == index])
            dataset, _ = simulate_replicates(bound, drawn[index], size, count, rng)
        columns += list(np.moveaxis(dataset.answers.value.reshape(count, size, -1), 2, 0))
    run = partial(run_test, test.name, chance=_chance(study, test.samples[0][1]), tail=test.tail)
    return [bool(run(*samples).p_value <= test.level) for samples in zip(*columns, strict=True)]
