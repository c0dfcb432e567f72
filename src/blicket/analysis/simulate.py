"""Simulated participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blicket.analysis.sample import Sample
from blicket.analysis.sources import ModelSource, listed, load_model, load_models, opened
from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.prepared import Prepared, items_of
from blicket.models.rules import Answers
from blicket.models.storage import stored
from blicket.study import Study, StudySource, load_study

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ANSWERS = 5_000_000  # simulated at once


@dataclass(frozen=True, eq=False)
class Truth:
    """A model to simulate from, with draws of whichever of its parameters are uncertain."""

    model: Model
    draws: Mapping[str, Array]

    def drawn(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        rows = rng.integers(len(next(iter(self.draws.values()), [0])), size=count)
        return {name: column[rows] for name, column in self.draws.items()}

    def identity(self, study: Study) -> object:
        """What a checkpoint must match. Predictions stand in for the code of a user's own model."""
        predictions = Prepared(self.model, items_of(study), study.scale).expected(self.model.batch())
        draws = {name: column.tolist() for name, column in self.draws.items()}
        return stored(self.model), self.model.parameters, draws, predictions.round(6).tolist()


def truths(
    sources: Sequence[ModelSource] | ModelSource, study: Study, group: str | None, values: Mapping[str, float]
) -> list[Truth]:
    """Models under distinct names. A fit brings its resamples, and values fix parameters in those that have them.

    A preset keeps its published values beside a rival; alone, it is treated as `fit` treats it.
    """
    found = [opened(source, study) for source in listed(sources)]
    fits = [source for source in found if not isinstance(source, Model)]
    if group is not None and not fits:
        raise BlicketError("a group picks part of a fit, and no fit was given. Leave it out.")
    covariates = {fit.trend.covariate for fit in fits if fit.trend}
    fixed = {name: value for name, value in values.items() if name not in covariates}
    models: list[Model] = []
    draws: list[dict[str, Array]] = []
    for source in found:
        if isinstance(source, Model):
            models.append(source.as_published() if len(found) > 1 else source)
            draws.append({})
            continue
        at = values.get(source.trend.covariate) if source.trend else None
        models.append(source.model_for(group, at))
        draws.append({n: v[1:] for n, v in source.draws(group, at).items() if len(v) > 1 and n not in fixed})
    return list(map(Truth, load_models(models, study, fixed), draws))


def simulated(
    prepared: Prepared,
    study: Study,
    drawn: Mapping[str, Array],
    participants: int,
    replicates: int,
    rng: np.random.Generator,
) -> tuple[Sample, Array]:
    """Replicates of a study, each with its own row of `drawn` values, and each answer's replicate."""
    items = list(prepared.items)
    if participants < 1 or participants * replicates * len(items) > MAX_ANSWERS:
        raise BlicketError(
            f"participants must be from 1 to {MAX_ANSWERS // (replicates * len(items)):,} for this study."
        )
    names = [condition.name for condition in study.conditions]
    condition = np.array([names.index(item.episode.name) for item in items])
    replicate, turn, item = np.indices((replicates, participants, len(items))).reshape(3, -1)
    person = (replicate * participants + turn) * len(names) + condition[item]
    search = Search(frozenset(drawn)) if drawn else None
    value = prepared.simulate(prepared.model.batch(drawn), replicate * bool(drawn), item, person, rng, search)
    answers = Answers(item, value, person, np.ones(len(item)), np.full(len(item), np.nan))
    return Sample(study, items, answers, ["all"], np.zeros(len(item), int), person, person), replicate


def simulate(
    study: StudySource,
    model: ModelSource = None,
    participants: int = 24,
    *,
    group: str | None = None,
    seed: int = 0,
    **values: float,
) -> "DataFrame":
    """Simulated answers from `participants` people in each condition, in the tidy form that `fit` reads.

    A fit gives each of its groups, or just `group`, at the estimates.
    """
    import pandas as pd

    study, rng = load_study(study), np.random.default_rng(seed)
    source, frames, people = opened(model, study), [], 0
    groups = [group or source.name] if isinstance(source, Model) else [group] if group else source.groups
    for name in groups:
        chosen = load_model(source, study=study, group=None if isinstance(source, Model) else name, **values)
        with at(study.source):
            prepared = Prepared(chosen, items_of(study), study.scale, seed)
            sample, _ = simulated(prepared, study, {}, participants, 1, rng)
        item, value = sample.answers.item, sample.answers.value
        response = (value if study.scale else value.astype(int)).astype(object)
        for index, (_, _, question) in enumerate(sample.items):
            if question.options:
                response[item == index] = np.array(question.options, object)[value[item == index].astype(int)]
        labels = [(e.name, e.phases[phase].name, question.label) for e, phase, question in sample.items]
        frame = pd.DataFrame(np.array(labels, object)[item], columns=["condition", "phase", "question"])
        frame.insert(0, "group", name)
        frame.insert(0, "participant", "simulated_" + pd.Series(people + sample.person + 1).astype(str))
        frames.append(frame.assign(response=response).infer_objects())
        people += participants * len(study.conditions)
    return pd.concat(frames, ignore_index=True)
