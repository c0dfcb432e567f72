"""Searching for the study that best separates models, or best pins down a parameter."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from blicket.analysis.merit import Merit, Precision, Separation
from blicket.analysis.parallel import Workers
from blicket.analysis.predict import infer
from blicket.analysis.replicates import refuse_twins
from blicket.analysis.simulate import truths
from blicket.analysis.sources import ModelSource, listed, to_fit
from blicket.analysis.spaces import Boxes, Budget, Machines, space, written_out
from blicket.errors import BlicketError
from blicket.files import FilePath
from blicket.inference.exact import ZeroProbability
from blicket.results import Record, Result
from blicket.study import Condition, Study, StudySource, load_study
from blicket.study.files import study_keys

MAX_CONDITIONS = 12
_CHAINS = 2  # fixed, so that the result does not depend on the number of workers
_PROBED = 12  # random designs, on one of which two models must differ
_PLANNED = 24  # participants per condition, where a standard error is the aim


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Result):
    """The tables `designs`, `phases` and `predictions`, and the `study` that was found."""

    study: Study


def design(
    models: Sequence[ModelSource] | ModelSource,
    like: StudySource | None = None,
    *,
    parameter: str | None = None,
    conditions: int = 1,
    objects: int | None = None,
    events: int | None = None,
    at_once: int | None = None,
    questions: int | None = None,
    phases: int | None = None,
    deterministic: bool = False,
    mid_sequence: bool = False,
    tries: int = 2400,
    group: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
    **values: float,
) -> Design:
    """The study of that many `conditions` that best separates the models or, for one, pins down a `parameter`.

    The budget is that of the longest condition of `like`, unless `objects` and `events` (in each phase; or
    balls and draws), `at_once`, `questions` or `phases` say otherwise. With `deterministic`, a real machine
    must be able to produce the events. With `mid_sequence`, questions may come between events.
    """
    template = None if like is None else load_study(like)
    kind = template.kind if template else to_fit(listed(models)[0], None).learner.studies[0]
    if not 1 <= conditions <= MAX_CONDITIONS or not 10 <= tries <= 10**6:
        raise BlicketError(f"conditions must be from 1 to {MAX_CONDITIONS}, and tries from 10 to a million.")
    budget = Budget(objects, events, at_once, questions, phases)
    allowed = space(template, kind, budget, deterministic, mid_sequence)
    example = Study(
        (written_out(allowed.random(np.random.default_rng(seed)), "1"),),
        scale=template.scale if template else None,
    )
    found = truths(models, template or example, group, values)
    if (len(found) == 1) != (parameter is not None):
        raise BlicketError("give two or more models to separate, or one model and a parameter to pin down.")
    if len(found) > 1:
        rng = np.random.default_rng(0)
        varied = (written_out(allowed.changed(allowed.random(rng), rng), str(n)) for n in range(_PROBED))
        with suppress(ZeroProbability):  # the search passes over such designs
            refuse_twins(
                [truth.model for truth in found], replace(example, conditions=tuple(varied), source="design")
            )
    merit = (
        Precision(found[0], parameter, _PLANNED * conditions, example, seed)
        if parameter
        else Separation(found, example, seed)
    )

    tasks = [
        partial(_search, allowed, merit, conditions, tries // _CHAINS, [seed, chain])
        for chain in range(_CHAINS)
    ]
    identity = [
        "design",
        vars(allowed),
        [truth.identity(template or example) for truth in found],
        parameter,
        conditions,
        tries,
        seed,
    ]
    score, keys = min(
        Workers(workers, scheduler, checkpoint).run(tasks, identity, "Searching"),
        key=lambda result: result[0],
    )
    if score == math.inf:
        raise BlicketError("every design tried is impossible under one of the models. Allow them some noise.")
    names = " and ".join(truth.model.name for truth in found)
    study = replace(load_study(keys), title=f"A design for {f'{parameter} in ' if parameter else ''}{names}")

    measure = "standard_error" if parameter else "participants"
    designs = [{"design": "found", "conditions": conditions, measure: score}]
    if template:
        given = _scorer(merit)(template.conditions)
        designs.append({"design": template.source, "conditions": len(template.conditions), measure: given})
    predictions = [
        {"model": truth.model.name, **record}
        for truth in found
        for record in infer(study, truth.model, seed=seed).tables["predictions"]
    ]
    note = (
        f"`standard_error` is approximate, on the parameter's {found[0].model[parameter].scale} scale, "
        f"with {_PLANNED * conditions} participants in all."
        if parameter
        else "`participants` is the search's rough estimate of the total for 90% correct selection by AIC. "
        "Confirm it with `power`."
    )
    return Design(
        {"designs": designs, "phases": _phases(study), "predictions": predictions}, (note,), study=study
    )


def _scorer(merit: Merit) -> Callable[[Sequence[Condition]], float]:
    placed = cache(merit.placed)

    def score(conditions: Sequence[Condition]) -> float:
        try:
            return merit([placed(written_out(condition, "candidate")) for condition in conditions])
        except ZeroProbability:
            return math.inf

    return score


def _search(
    allowed: Machines | Boxes, merit: Merit, count: int, tries: int, seed: list[int]
) -> tuple[float, dict[str, Any]]:
    """Simulated annealing on the log of the score, from the best of some random designs."""
    rng, score = np.random.default_rng(seed), _scorer(merit)
    pool = [allowed.changed(allowed.random(rng), rng) for _ in range(max(count, tries // 6))]
    current: list[Condition] = []
    for _ in range(count):
        current.append(min(pool, key=lambda condition: score([*current, condition])))
    best, value = (score(current), current), score(current)
    # A change is to one condition, so it moves the score less when there are more.
    for heat in np.geomspace(0.045, 0.003, max(tries - len(pool), 1)) / count:
        index, trial = rng.integers(count), list(current)
        # Now and then a condition starts afresh, or from a copy of another.
        source = (
            allowed.random(rng)
            if rng.random() < 0.05
            else current[rng.integers(count) if rng.random() < 0.1 else index]
        )
        trial[index] = allowed.changed(source, rng)
        if (new := score(trial)) <= value * math.exp(heat * rng.exponential()):
            current, value = trial, new
            best = min(best, (value, current), key=lambda pair: pair[0])
    conditions = tuple(
        written_out(condition, f"condition_{number}") for number, condition in enumerate(best[1], 1)
    )
    return best[0], study_keys(Study(conditions, scale=merit.example.scale))


def _phases(study: Study) -> list[Record]:
    return [
        {
            "condition": condition.name,
            "phase": phase.name,
            "setting": ", ".join(f"{n:g} {kind}" for kind, n in condition.box.counts)
            if condition.box
            else f"{phase.blickets} blickets and {phase.non_blickets} others sorted"
            * bool(phase.blickets + phase.non_blickets),
            "events": " ".join(map(str, phase.events)) + f" (× {phase.repeat})" * (phase.repeat > 1),
            "ask": " ".join(question.label for question in phase.questions),
        }
        for condition in study.conditions
        for phase in condition.phases
    ]
