"""A model whose mean answers are simply given, for planning a study without a theory of the learner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.learner import Learner, Query
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values
from blicket.planning.simulate import simulate_replicates
from blicket.study import Item, Study
from blicket.study.questions import Scale

POSITION = Parameter("position", 0.5, low=0, high=1)  # on a covariate, from its lowest value to its highest
_CALIBRATION_ANSWERS = 40_000  # which give an sd to about 1%
_BISECTIONS = 14
_SD_TOLERANCE = 0.03


@dataclass(frozen=True)
class Expected(Learner):
    """Has the beliefs that give each query's mean answer, which runs in a straight line between its two `ends`."""

    queries: tuple[Query, ...]
    ends: tuple[tuple[float, float], ...]
    limits: Scale

    beliefs = ("judgment", "activates", "strength")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (POSITION,)

    def infer(self, queries: Sequence[Query], values: Values) -> Array:
        ends = dict(zip(self.queries, self.ends, strict=True))
        start, end = np.array([ends[query] for query in queries]).T
        mean, (low, high) = start + values[POSITION.name][:, None] * (end - start), self.limits
        # A count's mean is the odds of the belief, and other answers lie as far along their scale as it does.
        if math.isinf(high):
            return mean / (1 + mean)
        along = ((mean - low) / (high - low)).clip(0, 1)
        # A strength has a sign: the mean's on a scale that has one, or else that of the direction asked about.
        is_strength = np.array([query.belief == "strength" for query in queries])
        if low < 0:
            return np.where(is_strength, mean / np.where(mean < 0, -low, high), along)
        prevents = np.array([query.episode.setup == "preventive" for query in queries])
        return np.where(is_strength & prevents, -along, along)


def expected_model(
    study: Study, items: Sequence[Item], ends: Array, sd: float | None, person_sd: float
) -> Model:
    """A model of people who differ, with these mean answers to the items.

    Parameters
    ----------
    ends
        Each item's mean at the lowest and highest value of a covariate: (items, 2).
    sd
        Of a rating or count among all people, at the middle of the covariate's range.
    """
    answers = study.answer_type(items[0].question)
    low, high = answers.limits
    if not (np.isfinite(ends) & (ends >= low) & (ends <= high)).all():
        what = "proportions" if answers.is_binary else "means"
        raise BlicketError(f"the expected {what} must be from {low:g} to {high:g}.")
    queries = tuple(Query(episode, phase, q.type.belief, q.objects, q.step) for episode, phase, q in items)
    model = Model.of("expected", Expected(queries, tuple(map(tuple, ends.tolist())), answers.limits))
    model = model.set(person_sd=person_sd, count_intercept=0, count_slope=1)
    bound = BoundModel(model, study, items)
    if not np.allclose(bound.expected(bound.batch())[0], ends.mean(1), atol=1e-6):
        raise BlicketError(
            f"a {answers.name} cannot be simulated from its mean. Give a model, or a pilot's answers."
        )
    return model if sd is None else _with_sd(bound, sd)


def _with_sd(bound: BoundModel, sd: float) -> Model:
    """The model with the dispersion at which its items' answers have this sd, found by bisection."""
    parameter = next((p for p in bound.parameters if p.dispersion and p.name != "person_sd"), None)
    if parameter is None:
        raise BlicketError(
            "these answers have no spread that can be set. Give a model, or a pilot's answers."
        )
    people = max(_CALIBRATION_ANSWERS // len(bound.items), 100)

    def simulated_sd(x: float) -> float:
        drawn = {parameter.name: parameter.from_scale(np.array([x]))}
        dataset, _ = simulate_replicates(bound, drawn, people, 1, np.random.default_rng(0))
        return float(np.sqrt(dataset.answers.value.reshape(people, -1).var(0, ddof=1).mean()))

    (least, narrow), (most, wide) = sorted((simulated_sd(x), x) for x in parameter.bounds)
    if not least * (1 - _SD_TOLERANCE) <= sd <= most * (1 + _SD_TOLERANCE):
        raise BlicketError(
            f"an sd of {sd:.3g} cannot be simulated with these means. Give one from {least:.3g} to {most:.3g}."
        )
    for _ in range(_BISECTIONS):
        middle = (narrow + wide) / 2
        narrow, wide = (middle, wide) if simulated_sd(middle) < sd else (narrow, middle)
    return bound.model.set(**{parameter.name: float(parameter.from_scale(np.array(middle)))})
