"""The chance of picking the true model, or of a significant test, against sample size."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from blicket.analysis.parallel import Workers
from blicket.analysis.replicates import chunks, refitted, refuse_twins, share
from blicket.analysis.simulate import Truth, simulated, truths
from blicket.analysis.sources import ModelSource
from blicket.errors import BlicketError, at, nearest
from blicket.files import FilePath
from blicket.inference.arrays import Array
from blicket.models.prepared import Prepared, items_of
from blicket.models.rules import Item
from blicket.responses.questions import Questions
from blicket.results import Record, Result
from blicket.study import Study, StudySource, load_study

TESTS = ("fisher", "binomial", "mcnemar", "t")
TAILS = ("two-sided", "greater", "less")


class _Test(NamedTuple):
    name: str
    samples: list[tuple[int, Item]]  # each one's truth and question
    tail: Any
    level: float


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
) -> Result:
    """Power at each number of `participants` per condition, and the number `needed` for the `target`.

    Without a `test`, each model in turn is the truth, all are refitted to every replicate, and the lowest
    `criterion` is chosen. With one, the models, `conditions` and `questions` must pick out one sample or
    two, and power is the chance that p is at most `level`. A fit's parameters are drawn from its resamples.
    """
    study = load_study(study)
    study = (
        study.only(*([conditions] if isinstance(conditions, str) else conditions)) if conditions else study
    )
    found = truths(models, study, group, values)
    sizes = sorted(set(np.atleast_1d(participants).tolist()))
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
    named = (
        None if test is None else _Test(test, _samples(test, study, len(found), questions, tail), tail, level)
    )
    plan = [
        (size, count, [seed, size, number])
        for size in sizes
        for number, count in enumerate(chunks(replicates, size, study))
    ]
    tasks = [partial(_task, study, found, named, criterion, *arguments) for arguments in plan]
    identity = ["power", study, [truth.identity(study) for truth in found], named, criterion, plan]
    results = Workers(workers, scheduler, checkpoint).run(tasks, identity, "Simulating")

    names = [truth.model.name for truth in found]
    labels = [" and ".join(names)] if named else names
    cells = (
        len({(truth, item.episode.name) for truth, item in named.samples}) if named else len(study.conditions)
    )
    curves: dict[str, list[Record]] = {label: [] for label in labels}
    for size in sizes:
        hits = np.hstack([result for result, (own, _, _) in zip(results, plan, strict=True) if own == size])
        for label, (rate, error) in zip(labels, map(share, hits), strict=True):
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
    if certain := [truth.model.name for truth in found if not truth.draws]:
        notes.append(
            f"The true parameters of {', '.join(certain)} are taken as known. "
            "Give a fit to allow for their uncertainty."
        )
    if any(record["participants"] is None for record in needed):
        notes.append("The target is not reached at these sizes. Try larger ones.")
    return Result(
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


def _samples(
    test: str, study: Study, models: int, questions: Sequence[str], tail: str
) -> list[tuple[int, Item]]:
    for word, known in ((test, TESTS), (tail, TAILS)):
        if word not in known:
            raise BlicketError(f'"{word}" is not a test or tail here. {nearest(word, known)}')
    items = [item for item in items_of(study) if not item.question.options]
    chosen, known_questions = [] if questions else items, Questions(study)
    for name in [questions] if isinstance(questions, str) else questions:
        cells = {(cell.condition, cell.phase, cell.question) for cell in known_questions.named(name)}
        if not (
            matches := [
                i for i in items if (i.episode.name, i.episode.phases[i.phase].name, i.question) in cells
            ]
        ):
            raise BlicketError(
                f'{study.source} does not ask "{name}". {nearest(name, [i.question.label for i in items])}'
            )
        chosen += matches
    samples = [(truth, item) for truth in range(models) for item in chosen]
    paired = len(samples) == 2 and models == 1 and samples[0][1].episode is samples[1][1].episode
    yes_no = not study.scale and all(item.question.kind != "count" for item in chosen)
    needs = {
        "fisher": (
            yes_no and len(samples) == 2 and not paired,
            "one yes/no question, and two conditions or two models",
        ),
        "binomial": (yes_no and len(samples) == 1, "one yes/no question, one condition and one model"),
        "mcnemar": (yes_no and paired, "two yes/no questions, one condition and one model"),
        "t": (
            len(samples) == 2 or (len(samples) == 1 and chosen[0].question.kind != "count"),
            "one sample or two",
        ),
    }
    if not needs[test][0]:
        raise BlicketError(
            f"the {test} test needs {needs[test][1]}, and these make {len(samples)} samples. "
            "Narrow them with --condition and --question."
        )
    return samples


def _task(
    study: Study,
    found: list[Truth],
    test: _Test | None,
    criterion: str,
    size: int,
    count: int,
    seed: list[int],
) -> list[list[bool]]:
    """For each truth, whether each replicate was a success."""
    rng = np.random.default_rng([*seed, 2**16])
    drawn = {index: truth.drawn(count, rng) for index, truth in enumerate(found)}
    if test:
        return [_significant(study, found, drawn, test, size, count, rng)]
    results = refitted(study, [truth.model for truth in found], drawn, size, count, criterion, seed)
    return [[chosen == truth for chosen in result["chosen"]] for truth, result in enumerate(results)]


def _significant(
    study: Study,
    found: list[Truth],
    drawn: Mapping[int, Mapping[str, Array]],
    test: _Test,
    size: int,
    count: int,
    rng: np.random.Generator,
) -> list[bool]:
    from blicket.analysis import significance as tests

    columns = []
    for truth in dict.fromkeys(truth for truth, _ in test.samples):
        items = [item for own, item in test.samples if own == truth]
        with at(study.source):
            prepared = Prepared(found[truth].model, items, study.scale)
            sample, _ = simulated(prepared, study, drawn[truth], size, count, rng)
        columns += list(np.moveaxis(sample.answers.value.reshape(count, size, -1), 2, 0))
    paired = len(found) == 1 and len({item.episode.name for _, item in test.samples}) == 1
    fisher, binomial = cache(tests.fisher), cache(tests.binomial)

    def outcome(first: Array, second: Array | None = None) -> tests.Outcome:
        if second is None:
            if test.name == "binomial":
                return binomial(int(first.sum()), size, 0.5, test.tail)
            return tests.one_sample_t(tests.moments(first), float(np.mean(study.scale or 0.5)), test.tail)
        if test.name == "fisher":
            return fisher(int(first.sum()), size, int(second.sum()), size, test.tail)
        if test.name == "mcnemar":
            return tests.mcnemar(first, second, test.tail)
        if paired:
            return tests.one_sample_t(tests.moments(first - second), 0, test.tail)
        return tests.welch(tests.moments(first), tests.moments(second), test.tail)

    return [bool(outcome(*pair).p_value <= test.level) for pair in zip(*columns, strict=True)]
