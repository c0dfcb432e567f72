"""What a model predicts for a study, and what its learner believes along the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from blicket.analysis.sources import ModelSource, load_model
from blicket.errors import BlicketError, at, nearest
from blicket.models.learner import Belief, Query
from blicket.models.model import Model
from blicket.models.prepared import Prepared, check_fits, items_of
from blicket.models.rules import Item
from blicket.progress import track
from blicket.results import Record, Result
from blicket.study import RULES, Question, Study, StudySource, load_study

if TYPE_CHECKING:
    from pandas import DataFrame

TABLES = ("joint", "rule", "overhypothesis", "distribution", "process", "evidence", "changes")


def predict(
    study: StudySource, model: ModelSource = None, *, group: str | None = None, seed: int = 0, **values: float
) -> "DataFrame":
    """The expected answer to every question: condition, phase, question, prediction.

    Keyword values override the model's parameters, as in `temperature=2`.
    """
    study = load_study(study)
    return infer(study, load_model(model, study=study, group=group, **values), seed=seed).predictions


def infer(
    study: StudySource,
    model: ModelSource = None,
    *,
    show: Iterable[str] = (),
    curve: bool = False,
    group: str | None = None,
    seed: int = 0,
) -> Result:
    """The `predictions`, and any further tables named in `show`, at the end of each phase that asks something.

    They are `joint` (which objects are blickets; or extension and process), `rule`, `overhypothesis`
    (means and sds), `distribution` (the same in full), `process`, `evidence` and `changes` (of mind).
    With `curve`, every table has a row after each event instead, and `step` counts the phase's events.
    """
    study = load_study(study)
    model = load_model(model, study=study, group=group)
    names = [show] if isinstance(show, str) else list(show)
    for name in names:
        if name not in TABLES:
            raise BlicketError(f'there is no table "{name}" to show. {nearest(name, TABLES)}')
    moments = list(_moments(study, curve))
    items = [item for moment in moments for item in _asked(moment)] if curve else items_of(study)
    with at(study.source):
        prepared = Prepared(model, items, study.scale, seed)
        predictions, notes = _predictions(prepared)
        tables = {name: _table(name, model, study, moments, seed) for name in names}
    return Result({"predictions": predictions, **tables}, (*notes, *_fresh_object_notes(study)))


def _moments(study: Study, curve: bool) -> Iterator[Query]:
    for condition in study.conditions:
        for index, phase in enumerate(condition.phases):
            steps = range(len(phase.events) * phase.repeat + 1) if curve else [None] * bool(phase.questions)
            objects = condition.objects(index)
            yield from (Query(condition, index, "joint", objects, step) for step in steps)


def _asked(moment: Query) -> list[Item]:
    """For a learning curve: the phase's own questions, and a judgment of each of its objects."""
    own = moment.episode.phases[moment.phase].questions
    judgments = [] if moment.episode.box else [Question("judgment", (name,)) for name in moment.objects]
    questions = dict.fromkeys([*judgments, *own])
    return [Item(moment.episode, moment.phase, replace(question, step=moment.step)) for question in questions]


def _label(moment: Query) -> Record:
    phase = moment.episode.phases[moment.phase]
    label: Record = {"condition": moment.episode.name, "phase": phase.name}
    if moment.step is None:
        return label
    event = str(phase.events[(moment.step - 1) % len(phase.events)]) if moment.step else ""
    return label | {"step": moment.step, "event": event}


def _predictions(prepared: Prepared) -> tuple[list[Record], tuple[str, ...]]:
    values = prepared.model.batch()
    beliefs = prepared.beliefs(values)
    extras, notes = prepared.extras(beliefs, values)
    records = []
    for cell, expected in enumerate(prepared.answering(beliefs, values)[0].tolist()):
        episode, phase, question = prepared.items[prepared.cells[cell][0]]
        place = _label(Query(episode, phase, "joint", step=question.step))
        records.append(place | prepared.labels[cell] | {"prediction": expected} | extras[cell])
    return records, notes


def _table(name: str, model: Model, study: Study, moments: list[Query], seed: int) -> list[Record]:
    if name not in ("rule", "evidence"):
        records = []
        for moment in track(moments, name):
            with at(moment.place):
                records += [
                    _label(moment) | r for r in model.learner.describe(moment, model.batch(), name, seed)
                ]
        return records
    kind: Belief = "rule" if name == "rule" else "evidence"
    queries = [moment._replace(kind=kind, objects=()) for moment in moments]
    check_fits(model, study.kind, queries)
    # The evidence is a probability only at temperature 1.
    values = model.batch({"temperature": 1} if name == "evidence" and "temperature" in model.values else {})
    beliefs = np.reshape(model.learner.prepare(queries, seed)(values, None), (len(moments), -1)).tolist()
    columns = RULES if name == "rule" else ("log_evidence",)
    return [_label(m) | dict(zip(columns, row, strict=True)) for m, row in zip(moments, beliefs, strict=True)]


def _fresh_object_notes(study: Study) -> Iterator[str]:
    """Warn of a letter that looks like an earlier phase's object but, by the rules, is a new one."""
    for condition in study.conditions:
        earlier: set[str] = set()
        for index, phase in enumerate(condition.phases):
            run = [condition.phases[i] for i in condition.run(index)]
            tested = {name for p in run for event in p.events for name in event.objects}
            tested |= {name for p in run for name, _ in p.told}
            if reused := sorted({name for q in phase.questions for name in q.objects} & earlier - tested):
                yield (
                    f'In condition "{condition.name}", phase {index + 1} asks about {", ".join(reused)} as new and '
                    "untested. If the earlier objects are meant, add same_objects = true."
                )
            earlier |= tested
