"""Searching for the study that best separates models, or best pins down a parameter."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import itemgetter
from typing import Any

import numpy as np

from blicket.analysis.predict import infer
from blicket.errors import BlicketError, checks_arguments
from blicket.files import FilePath
from blicket.fitting.sources import ModelSource, list_sources, model_to_fit
from blicket.inference.exact import ZeroProbability
from blicket.models.bound import BoundModel
from blicket.models.learner import ROUGHEST
from blicket.planning.box_space import BoxSpace, OrderedSpace
from blicket.planning.contingency_space import ContingencySpace
from blicket.planning.machine_space import MachineSpace
from blicket.planning.nuisances import spread_notes, with_nuisances
from blicket.planning.parallel import Workers
from blicket.planning.simulate import GeneratingModel, load_generating_models
from blicket.planning.space import Budget, Space, split_at_questions
from blicket.planning.utility import Precision, Predicted, Separation, Utility
from blicket.progress import track
from blicket.results import Result, Table
from blicket.study import Condition, Study, StudySource, load_study
from blicket.study.box import BOX
from blicket.study.contingency import CONTINGENCY
from blicket.study.files import study_keys
from blicket.study.machine import MACHINE
from blicket.study.ordered import ORDERED

SPACES: dict[str, type[Space]] = {
    MACHINE.name: MachineSpace,
    BOX.name: BoxSpace,
    ORDERED.name: OrderedSpace,
    CONTINGENCY.name: ContingencySpace,
}
MAX_CONDITIONS = 12
_CHAINS = 2  # fixed, so that the result does not depend on the number of workers
_PROBED = 12  # random designs, on one of which two models must differ
_PLANNED = 24  # participants per condition, where a standard error is the aim
_RANDOM_EVERY = 6  # one try in so many goes on random designs to start from
_HEAT = 0.045, 0.003  # at first and at last: the typical worsening of the log score that is accepted
_RESTART = 0.02  # the chance that a condition starts afresh
_UNAFFORDABLE = 2000  # participants; beyond this the utility's estimate is also far too low
_IMPOSSIBLE = "every design tried is impossible under one of the models. Allow them some noise."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Result):
    """The result of `design`: its tables, and the `study` that was found."""

    study: Study

    designs, phases, predictions = Table(), Table(), Table()


@checks_arguments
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
    within: bool | None = None,
    deterministic: bool | None = None,
    mid_sequence: bool = False,
    tries: int = 2400,
    group: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
    **values: float,
) -> Design:
    """Search for the study that best separates models or, for one model, pins down a parameter.

    Parameters
    ----------
    models
        Two or more to separate, or one with a `parameter`. Each may fit its own yes bias and lapses, and its people
        differ, unless those are fixed.
    like
        A study whose longest condition sets the budget.
    parameter
        The one whose standard error is to be least.
    conditions
        How many the study has.
    objects, events, at_once, questions, phases
        Limits in place of those of `like`: objects and events in each phase (or balls and draws), objects on the
        machine together, questions for each person, and phases.
    within
        Whether each person does every condition; by default, if they do in `like`.
    deterministic
        With `False`, the events need not be ones that a real machine can produce.
    mid_sequence
        Whether questions may come between events.
    tries
        How many designs to score.
    group, seed, workers, scheduler, checkpoint, **values
        As for `power`.

    Returns
    -------
    Design
        The `study`, and the tables `designs`, `phases` and `predictions`.

    Examples
    --------
    >>> import blicket
    >>> blicket.design(["random_only", "selective_only"], conditions=3, tries=40, workers=1).study.title
    'A design for random_only and selective_only'
    """
    if not 1 <= conditions <= MAX_CONDITIONS or not 10 <= tries <= 10**6:
        raise BlicketError(f"conditions must be from 1 to {MAX_CONDITIONS}, and tries from 10 to a million.")
    template = None if like is None else load_study(like)
    space = _space(
        template, models, Budget(objects, events, at_once, questions, phases, deterministic, mid_sequence)
    )
    first = split_at_questions(space.random(np.random.default_rng(seed)), "1")
    example = Study((first,), scale=template.scale if template else None, source="design")
    found = load_generating_models(models, template or example, group, values)
    if (len(found) == 1) != (parameter is not None):
        raise BlicketError("give two or more models to separate, or one model and a parameter to pin down.")
    if within and conditions == 1:
        raise BlicketError(
            "a within-subject design needs two or more conditions. Ask for more, or leave it out."
        )
    is_within = bool(template and template.within and len(template.arms) == 1) if within is None else within
    found, notes = with_nuisances(found, _probe(space, found, example), values)
    people = _PLANNED * (1 if is_within else conditions)
    utility = (
        Precision(found[0], parameter, people, example, seed)
        if parameter
        else Separation(found, example, seed)
    )

    jobs = [
        partial(_anneal, space, utility, conditions, is_within, tries // _CHAINS, [seed, chain])
        for chain in range(_CHAINS)
    ]
    truths = [truth.identity(template or example) for truth in found]
    identity = "design", vars(space), truths, parameter, conditions, is_within, tries, seed
    score, keys = min(
        Workers(workers, scheduler, checkpoint).run(jobs, identity, "Searching"), key=itemgetter(0)
    )
    if score == math.inf:
        raise BlicketError(_IMPOSSIBLE)
    names = " and ".join(truth.model.name for truth in found)
    study = replace(load_study(keys), title=f"A design for {f'{parameter} in ' if parameter else ''}{names}")

    measure = "standard_error" if parameter else "participants"
    designs = [{"design": "found", "conditions": conditions, measure: score}]
    if template:
        given = _scorer(utility)(template.arms)
        designs.append({"design": template.source, "conditions": len(template.conditions), measure: given})
    predictions = [
        {"model": truth.model.name, **record}
        for truth in found
        for record in infer(study, truth.model, seed=seed).tables["predictions"]
    ]
    note = (
        f"`standard_error` is approximate, on the parameter's {found[0].model[parameter].scale} scale, "
        f"with {people} participants in all."
        if parameter
        else "`participants` is the search's rough estimate of the total for 90% correct selection by AIC. "
        "Confirm it with `power`."
    )
    rows = [condition.describe(phase) for condition in study.conditions for phase in condition.phases]
    notes = [note, *notes, *spread_notes([truth.model for truth in found], study)]
    if not parameter and score > _UNAFFORDABLE:
        notes.insert(0, "No design that was tried separates the models. Allow more questions or conditions.")
    return Design({"designs": designs, "phases": rows, "predictions": predictions}, tuple(notes), study=study)


def _probe(space: Space, truths: Sequence[GeneratingModel], example: Study) -> Study:
    """A study of varied conditions, which no model finds impossible, on which to see whether the models differ."""
    rng, possible = np.random.default_rng(0), []
    for number in range(_PROBED):
        condition = split_at_questions(space.neighbour(space.random(rng), rng), str(number))
        with suppress(ZeroProbability):  # the search passes over such designs too
            for truth in truths:
                bound = BoundModel(truth.model, replace(example, conditions=(condition,)))
                bound.expected(bound.batch())
            possible.append(condition)
    if not possible:
        raise BlicketError(_IMPOSSIBLE)
    return replace(example, conditions=tuple(possible))


def _space(like: Study | None, models: Sequence[ModelSource] | ModelSource, budget: Budget) -> Space:
    """That of the template's longest condition or, with no template, of the first model's task."""
    tasks = (like.task.name,) if like else model_to_fit(list_sources(models)[0], None).learner.tasks
    if (task := next(iter(tasks), MACHINE.name)) not in SPACES:
        raise BlicketError(f"{task} studies cannot be searched. Compare designs of your own with `power`.")
    conditions = like.conditions if like else ()
    longest = max(conditions, key=lambda c: sum(len(p.events) * p.repeat for p in c.phases), default=None)
    return SPACES[task](longest, budget)


def _scorer(utility: Utility, refinement: int = 0) -> Callable[[Sequence[Sequence[Condition]]], float]:
    """A change to one phase leaves the predictions for those before it, so each phase's are kept."""
    predict = cache(partial(utility.predict, refinement=refinement))

    @cache
    def by_phase(condition: Condition) -> list[Predicted]:
        whole = split_at_questions(condition, "candidate")
        ends = [end for end, phase in enumerate(whole.phases, 1) if phase.questions]
        return [predict(replace(whole, phases=whole.phases[:end])) for end in ends]

    def score(arms: Sequence[Sequence[Condition]]) -> float:
        try:
            return utility([[found for own in arm for found in by_phase(own)] for arm in arms])
        except ZeroProbability:
            return math.inf

    return score


def _anneal(
    space: Space, utility: Utility, count: int, is_within: bool, tries: int, seed: list[int]
) -> tuple[float, dict[str, Any]]:
    """Simulated annealing (Kirkpatrick et al. 1983) on the log of the score, from the best of some random designs."""
    rng, of_arms = np.random.default_rng(seed), _scorer(utility, refinement=ROUGHEST)

    def score(conditions: Sequence[Condition]) -> float:
        return of_arms([conditions] if is_within else [[condition] for condition in conditions])

    pool = [space.neighbour(space.random(rng), rng) for _ in range(max(count, tries // _RANDOM_EVERY))]
    current: list[Condition] = []
    for _ in range(count):
        current.append(
            min(track(pool, "Trying random designs"), key=lambda condition: score([*current, condition]))
        )
    best, value = (score(current), current), score(current)
    # A change is to one condition, so it moves the score less when there are more.
    for heat in track(np.geomspace(*_HEAT, max(tries - len(pool), 1)) / count, "Annealing"):
        source = space.random(rng) if rng.random() < _RESTART else current[rng.integers(count)]
        # Predicting a condition costs far more than scoring a design, so it is tried in every place.
        changed = space.neighbour(source, rng)
        trials = [[*current[:index], changed, *current[index + 1 :]] for index in range(count)]
        new, trial = min(((score(trial), trial) for trial in trials), key=itemgetter(0))
        if new <= value * math.exp(heat * rng.exponential()):
            current, value = trial, new
            best = min(best, (value, current), key=itemgetter(0))
    names = tuple(f"condition_{number + 1}" for number in range(count))
    study = Study(tuple(map(split_at_questions, best[1], names, strict=False)), scale=utility.example.scale)
    study = replace(study, within=(names,)) if is_within and count > 1 else study
    return _scorer(utility)(study.arms), study_keys(study)  # without the search's rough predictions
