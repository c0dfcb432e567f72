"""Learners that hold no overhypothesis: the accounts that the papers argue against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, sigmoid
from blicket.models.learner import Beliefs, Learner, Query, Search
from blicket.models.machine.evidence import Run, runs
from blicket.models.parameters import Parameter, Values, positive, probability, weight
from blicket.study import Study

_STRONGEST = 10  # with many objects at once, a high learning rate overshoots further each time


@dataclass(frozen=True)
class QuestionMeans(Learner):
    """The paper's best non-hierarchical model: one probability for each question, whatever was seen."""

    labels: tuple[str, ...]

    tasks, beliefs = ("causal",), ("judgment", "activates")

    @classmethod
    def of(cls, study: Study) -> QuestionMeans:
        queries = (Query(episode, phase, q.type.belief, q.objects) for episode, phase, q in study.items)
        return cls(
            tuple(dict.fromkeys(query.question.label for query in queries if query.belief in cls.beliefs))
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(probability(f"mean_{label}", 0.5, free=True) for label in self.labels)

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        labels = [query.question.label for query in queries]
        if missing := set(labels) - set(self.labels):
            raise BlicketError(
                f'this model has no mean for "{min(missing)}". Fit it to a study that asks that.'
            )
        return lambda values, search: np.stack([values[f"mean_{label}"] for label in labels], 1)


@dataclass(frozen=True)
class _Associative(Learner):
    """Judges an object by its own history with the machine, unless its label was told."""

    tasks = ("causal",)

    def strength(self, run: Run, name: str, values: Values) -> Array:
        raise NotImplementedError

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        asked = [(runs(query.seen())[-1], query.objects[0]) for query in queries]

        def beliefs(values: Values, search: Search | None) -> Array:
            columns = np.stack([self.strength(run, name, values) for run, name in asked], 1)
            for column, (run, name) in enumerate(asked):
                if name in run.told:
                    columns[:, column] = run.told[name]
            return columns

        return beliefs


@dataclass(frozen=True)
class ActivationRate(_Associative):
    """The share of an object's events in which the machine activated, smoothed toward a base rate."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return probability("base_rate", 0.5, free=True), positive("smoothing", 1, 0.01, 100, 1, free=True)

    def strength(self, run: Run, name: str, values: Values) -> Array:
        own = [(event.outcome, weight) for event, weight in run.events if name in event.objects]
        activations, trials = (
            sum(outcome * weight for outcome, weight in own),
            sum(weight for _, weight in own),
        )
        return (activations + values["base_rate"] * values["smoothing"]) / (trials + values["smoothing"])


@dataclass(frozen=True)
class RescorlaWagner(_Associative):
    """Objects on the machine share each error in predicting it (Rescorla & Wagner 1972).

    So does the context, a cue that is present in every event and learns `context_salience` times as fast.
    """

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            probability("learning_rate", 0.3, 0.3, free=True),
            probability("initial_strength", 0.3, free=True),
            replace(weight("context_salience"), free=True),
        )

    def strength(self, run: Run, name: str, values: Values) -> Array:
        strengths = dict.fromkeys([*run.objects, name], values["initial_strength"])
        context = np.zeros_like(strengths[name])
        for event, counted in run.events:
            error = event.outcome - context - sum(strengths[o] for o in event.objects)
            change = counted * values["learning_rate"] * error
            strengths |= {o: np.clip(strengths[o] + change, -_STRONGEST, _STRONGEST) for o in event.objects}
            context = np.clip(context + values["context_salience"] * change, -_STRONGEST, _STRONGEST)
        return sigmoid(4 * (strengths[name] - 0.5))  # follows the strength near 1/2, and stays a probability
