"""What a model predicts for a study, and what its learner believes along the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from blicket.errors import at, check_known, checks_arguments
from blicket.fitting.sources import ModelSource, load_model
from blicket.models.bound import BoundModel
from blicket.models.cache import beliefs_of
from blicket.models.learner import Query
from blicket.models.model import Model
from blicket.progress import track
from blicket.results import Record, Result, Table
from blicket.study import RULES, Item, Question, Study, StudySource, load_study

if TYPE_CHECKING:
    from pandas import DataFrame

TABLES = ("joint", "rule", "overhypothesis", "distribution", "process", "evidence", "changes")


class Inference(Result):
    """The result of `infer`: the `predictions`, and whichever other tables were asked for."""

    predictions, joint, rule, overhypothesis = Table(), Table(), Table(), Table()
    distribution, process, evidence, changes = Table(), Table(), Table(), Table()


@checks_arguments
def predict(
    study: StudySource, model: ModelSource = None, *, group: str | None = None, seed: int = 0, **values: float
) -> DataFrame:
    """The expected answer to every question.

    Parameters
    ----------
    study
        What is shown and asked.
    model
        A name, a model or a fit; by default the task's own.
    group
        Which group of a fit.
    seed
        For a model that samples.
    **values
        Parameters to set, as in `temperature=2`.

    Returns
    -------
    DataFrame
        With the columns `condition`, `phase`, `question` and `prediction`.

    Examples
    --------
    >>> import blicket
    >>> blicket.predict("lucas2014", "children")["prediction"].round(2)[0].item()
    0.64
    """
    return infer(study, model, show=(), curve=False, group=group, seed=seed, **values).predictions


@checks_arguments
def infer(
    study: StudySource,
    model: ModelSource = None,
    *,
    show: Iterable[str] = (),
    curve: bool = False,
    group: str | None = None,
    seed: int = 0,
    **values: float,
) -> Inference:
    """The predictions, and what the learner believes at the end of each phase that asks something.

    Parameters
    ----------
    study, model, group, seed, **values
        As for `predict`.
    show
        Further tables: `joint` (which objects are blickets; or extension and process), `rule`, `overhypothesis`
        (means and sds), `distribution` (the same in full), `process`, `evidence` and `changes` (of mind).
    curve
        Give every table a row after each event instead, in which `step` counts the phase's events.

    Returns
    -------
    Inference

    Examples
    --------
    >>> import blicket
    >>> list(blicket.infer("lucas2014", "adults", show="rule", temperature=2).rule.columns[2:4])
    ['disjunctive', 'conjunctive']
    """
    study, names = load_study(study), check_known("table", show, TABLES)
    model = load_model(model, study=study, group=group, **values)
    moments = list(_moments(study, curve)) if curve or names else []
    with at(study.source):
        bound = BoundModel(
            model, study, [item for m in moments for item in _asked(m)] if curve else None, seed
        )
        found, notes = bound.predictions(bound.batch())
        tables = {name: _table(name, model, moments, seed) for name in names}
    items = (bound.items[index] for index, _ in bound.cells)
    places = (
        _label(Query(episode, phase, "joint", step=question.step)) for episode, phase, question in items
    )
    predictions = [
        place | label | record for place, label, record in zip(places, bound.labels, found, strict=True)
    ]
    return Inference({"predictions": predictions, **tables}, (*notes, *_fresh_object_notes(study)))


def _moments(study: Study, curve: bool) -> Iterator[Query]:
    for condition in study.conditions:
        for index, phase in enumerate(condition.phases):
            steps = range(len(phase.events) * phase.repeat + 1) if curve else [None] * bool(phase.questions)
            objects = condition.objects(index)
            yield from (Query(condition, index, "joint", objects, step) for step in steps)


def _asked(moment: Query) -> list[Item]:
    """For a learning curve: the phase's own questions, and a judgment of each of its objects."""
    own = moment.episode.phases[moment.phase].questions
    task = moment.episode.task
    judgments = [Question(task.question_types[0], (name,)) for name in moment.objects if task.has_phases]
    questions = dict.fromkeys([*judgments, *own])
    return [Item(moment.episode, moment.phase, replace(question, step=moment.step)) for question in questions]


def _label(moment: Query) -> Record:
    phase = moment.episode.phases[moment.phase]
    label: Record = {"condition": moment.episode.name, "phase": phase.name}
    if moment.step is None:
        return label
    event = str(phase.events[(moment.step - 1) % len(phase.events)]) if moment.step else ""
    return label | {"step": moment.step, "event": event}


def _table(name: str, model: Model, moments: list[Query], seed: int) -> list[Record]:
    if name not in ("rule", "evidence"):
        records = []
        for moment in track(moments, name):
            with at(moment.place):
                records += [
                    _label(moment) | r for r in model.learner.describe(moment, model.batch(), name, seed)
                ]
        return records
    model, columns = (
        (model, RULES) if name == "rule" else (model.set(**model.learner.untempered), ("log_evidence",))
    )
    beliefs = beliefs_of(model, [moment._replace(belief=name, objects=()) for moment in moments], seed)
    return [
        _label(m) | dict(zip(columns, b.tolist(), strict=True)) for m, b in zip(moments, beliefs, strict=True)
    ]


def _fresh_object_notes(study: Study) -> Iterator[str]:
    """Warn of a letter that looks like an earlier phase's object but, by the rules, is a new one."""
    for condition in study.conditions if study.task.has_phases else ():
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
