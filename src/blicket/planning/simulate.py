"""Simulated participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blicket.errors import BlicketError, at, checks_arguments
from blicket.fitting.dataset import Dataset
from blicket.fitting.fitted import Fit
from blicket.fitting.sources import ModelSource, list_sources, load_model, load_models, open_source
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values, batch_size
from blicket.models.response_models.base import Answers
from blicket.models.storage import to_record
from blicket.study import Study, StudySource, load_study

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ANSWERS = 5_000_000  # simulated at once


@dataclass(frozen=True, eq=False)
class GeneratingModel:
    """A model to simulate from, with a fit's resamples of whichever of its parameters are uncertain."""

    model: Model
    resamples: Values

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        rows = rng.integers(batch_size(self.resamples), size=count)
        return {name: column[rows] for name, column in self.resamples.items()}

    def identity(self, study: Study) -> object:
        """What a checkpoint must match. Predictions stand in for the code of a user's own model."""
        bound, resamples = BoundModel(self.model, study), {n: v.tolist() for n, v in self.resamples.items()}
        return (
            to_record(self.model),
            self.model.parameters,
            resamples,
            bound.expected(bound.batch()).round(6).tolist(),
        )


def load_generating_models(
    sources: Sequence[ModelSource] | ModelSource, study: Study, group: str | None, values: Mapping[str, float]
) -> list[GeneratingModel]:
    """Models under distinct names. A fit brings its resamples, and values fix parameters in those that have them.

    A preset keeps its published values beside a rival; alone, it is treated as `fit` treats it.
    """
    found = [open_source(source, study) for source in list_sources(sources)]
    fits = [source for source in found if isinstance(source, Fit)]
    if group is not None and not fits:
        raise BlicketError("a group picks part of a fit, and no fit was given. Leave it out.")
    covariates = {fit.trend.covariate for fit in fits if fit.trend}
    fixed = {name: value for name, value in values.items() if name not in covariates}
    models: list[Model] = []
    resamples: list[Values] = []
    for source in found:
        if isinstance(source, Model):
            models.append(source.as_published() if len(found) > 1 else source)
            resamples.append({})
            continue
        at = values.get(source.trend.covariate) if source.trend else None
        models.append(source.model_for(group, at))
        resamples.append(
            {n: v[1:] for n, v in source.draws(group, at).items() if len(v) > 1 and n not in fixed}
        )
    return list(map(GeneratingModel, load_models(models, study, fixed), resamples, strict=True))


def draw_plausible(parameter: Parameter, count: int, rng: np.random.Generator, width: float = 0.5) -> Array:
    """Normal around its value, on its scale, this many times as wide as a fit's prior, and reflected into its range."""
    low, high = parameter.bounds
    draws = rng.normal(parameter.to_scale(parameter.start), parameter.spread * width, count)
    reflected = high - np.abs(high - low - np.abs(draws - low))
    return parameter.from_scale(reflected).clip(parameter.low, parameter.high)


def simulate_replicates(
    bound: BoundModel, drawn: Values, participants: int, replicates: int, rng: np.random.Generator
) -> tuple[Dataset, Array]:
    """Replicates of a study, each with its own row of `drawn` values, and each answer's replicate."""
    items, arms = list(bound.items), bound.study.arms
    if not 1 <= participants <= (most := MAX_ANSWERS // (replicates * len(items))):
        raise BlicketError(f"participants must be from 1 to {most:,} for this study.")
    arm_of = {condition.name: place for place, arm in enumerate(arms) for condition in arm}
    arm = np.array([arm_of[item.episode.name] for item in items])
    replicate, turn, item = np.indices((replicates, participants, len(items))).reshape(3, -1)
    person = (replicate * participants + turn) * len(arms) + arm[item]
    row, search = (replicate, Search(frozenset(drawn))) if drawn else (np.zeros_like(replicate), None)
    value = bound.simulate(bound.batch(drawn), row, item, person, person, rng, search)
    answers = Answers(item, value, person, np.ones(len(item)), np.zeros(len(item), bool))
    zeros = np.zeros_like(item)
    return Dataset(bound.study, items, answers, ["all"], zeros, person, person, zeros), replicate


def load_groups(
    model: ModelSource, study: Study, group: str | None, values: dict[str, float]
) -> dict[str, Model]:
    """The model of each group to be simulated: a fit's groups, or one that is called after its model."""
    source = open_source(model, study)
    if isinstance(source, Model):
        return {group or source.name: load_model(source, study=study, group=None, **values)}
    names = [group] if group else source.groups
    return {name: load_model(source, study=study, group=name, **values) for name in names}


@checks_arguments
def simulate(
    study: StudySource,
    model: ModelSource = None,
    participants: int = 24,
    *,
    group: str | None = None,
    seed: int = 0,
    **values: float,
) -> DataFrame:
    """Simulate people's answers.

    Parameters
    ----------
    study, model, **values
        As for `predict`.
    participants
        In each condition. Conditions that the study puts `within` subjects have the same ones.
    group
        Which group of a fit, where each is otherwise simulated at its estimates; or what to call the group.
    seed
        The same seed gives the same answers.

    Returns
    -------
    DataFrame
        A row for each answer, in the tidy form that `fit` reads.

    Examples
    --------
    >>> import blicket
    >>> len(blicket.simulate("gweon2010", participants=10))
    30
    """
    import pandas as pd

    study, rng = load_study(study), np.random.default_rng(seed)
    frames, people = [], 0
    for name, chosen in load_groups(model, study, group, values).items():
        with at(study.source):
            dataset, _ = simulate_replicates(BoundModel(chosen, study, seed=seed), {}, participants, 1, rng)
        item, value = dataset.answers.item, dataset.answers.value
        response = (value if (value % 1).any() else value.astype(int)).astype(object)
        for index, (_, _, question) in enumerate(dataset.items):
            if question.options:
                response[item == index] = np.array(question.options, object)[value[item == index].astype(int)]
        frame = pd.DataFrame([own.place for own in dataset.items]).iloc[item].reset_index(drop=True)
        frame.insert(0, "group", name)
        frame.insert(0, "participant", "simulated_" + pd.Series(people + dataset.person + 1).astype(str))
        frames.append(frame.assign(response=response).infer_objects())
        people += participants * len(study.arms)
    return pd.concat(frames, ignore_index=True)
