"""What the learners that sample share: their base class, and Monte Carlo estimates of beliefs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from blicket.inference.arrays import Array, sigmoid
from blicket.inference.forms import Form
from blicket.inference.hypotheses import Hypotheses
from blicket.inference.priors import Priors
from blicket.models.learner import Learner, Query
from blicket.models.machine.evidence import NamedGraph
from blicket.models.machine.hierarchical import PROBABILITIES, Hierarchical


@dataclass(frozen=True)
class Sampler(Learner):
    """Draws hypotheses from the belief that the `exact` learner integrates."""

    exact: Hierarchical

    tasks, beliefs, simulated = ("causal",), PROBABILITIES, True

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        return [parameter.name for parameter in self.parameters]


def estimate(
    query: Query, named: NamedGraph, draws: Hypotheses, form: Form, prior: Priors, parts: int
) -> Array:
    """A query's belief, averaged within each of some equal, consecutive parts of the draws: (parts, width)."""
    asked = draws.labels[:, named.columns(query.objects)].astype(int)
    if query.belief == "judgment":
        return asked.reshape(parts, -1).mean(1, keepdims=True)
    part, size = np.arange(len(asked)) * parts // len(asked), len(asked) // parts

    def frequencies(codes: Array, weights: Array | None = None) -> Array:
        return np.bincount(part * query.width + codes, weights, parts * query.width).reshape(parts, -1) / size

    if query.belief == "rule":
        return frequencies(rules(draws, form, prior))
    masks = asked @ 2 ** np.arange(asked.shape[1])
    if query.belief == "joint":
        return frequencies(masks)
    total = draws.labels[:, [run == named.run for run, _ in named.ids]].sum(1)
    first, second = draws.values(prior)

    def activation(n: Array | int) -> Array:
        with np.errstate(divide="ignore"):
            return sigmoid(form.log_odds(n, total, first, second))

    if query.belief == "activates":
        return activation(asked.sum(1)).reshape(parts, -1).mean(1, keepdims=True)
    sets = np.arange(query.width)
    overlap = np.bitwise_count(sets[:, None] & sets)
    return np.sum([frequencies(masks, activation(n)) @ (overlap == n) for n in range(asked.shape[1] + 1)], 0)


def rules(draws: Hypotheses, form: Form, prior: Priors) -> Array:
    """Each hypothesis's index in RULES."""
    assert form.rule  # every form that can be compiled has one
    return form.rule(*draws.values(prior)).astype(int)
