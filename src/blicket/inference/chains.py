"""Independent Markov chains over whole hypotheses, and whether they agree."""

from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.inference.forms import Form
from blicket.inference.hypotheses import Graph, Groups, Hypotheses, Scratch, Target, compiled
from blicket.inference.priors import Priors
from blicket.progress import track

_WARM_UP = 0.1  # of each chain, which is thrown away
_LEAST_SWEEPS = 20
_SWEEPS_A_LEAP = 4  # a leap costs about two sweeps
_NEGLIGIBLE = 1e-4  # a variance too small to move an answer


class Chains(NamedTuple):
    held: Hypotheses  # one a sweep, chain after chain
    chances: Array  # (chains, objects): each is a blicket, averaged with less noise than the labels have
    r_hat: float  # the largest, over the objects and the form's parameters


def sample(
    graph: Graph, form: Form, prior: Priors, power: float, steps: int, chains: int, seed: int
) -> Chains:
    """Share `steps` updates of one object or parameter among chains that start from the prior.

    In the first half of its warm-up a chain is annealed: the likelihood's exponent rises to `power`.
    """
    rng = np.random.default_rng([seed, 2])
    starts = Hypotheses.drawn(form, prior, power, chains, seed).extended(graph, prior, power, rng)
    target, scratch = Target.of(form, prior, power, graph), Scratch.of(graph)
    groups, updates = Groups.of(graph, target), len(graph.free) + len(target.moving)
    sweeps = max(steps // (chains * max(updates, 1)), _LEAST_SWEEPS)
    warm_up = int(_WARM_UP * sweeps)
    powers = np.full(sweeps, power, float)
    powers[: warm_up // 2] *= np.geomspace(1 / (1 + graph.weights.sum()), 1, warm_up // 2)
    labels, positions = np.empty((chains, sweeps, len(graph.told)), np.int8), np.empty((chains, sweeps, 2))
    chances = np.tile(graph.told.astype(float), (sweeps, 1))
    halves = []
    for chain in track(range(chains), "Chains"):
        leaps = rng.random((sweeps // _SWEEPS_A_LEAP, 3 + len(groups.sizes)))
        draws = rng.random((sweeps, updates + len(target.moving)))
        start = starts.labels[chain], starts.positions[chain], target.widths.copy()
        kept = labels[chain], positions[chain], chances
        compiled().sweep(graph, target, scratch, groups, *start, powers, warm_up, leaps, draws, *kept)
        halves.append(np.concatenate([_halves(chances[warm_up:]), _halves(positions[chain, warm_up:])], -1))
    means, variances = np.concatenate(halves, 1)
    rows = chains * (sweeps - warm_up)
    return Chains(
        Hypotheses(labels[:, warm_up:].reshape(rows, -1), positions[:, warm_up:].reshape(rows, 2)),
        means[:, :-2].reshape(chains, 2, -1).mean(1),
        float(r_hat(means, variances).max()),
    )


def _halves(draws: Array) -> Array:
    """The mean and variance of each column in each half of a chain: (2, halves, columns)."""
    size = len(draws) // 2
    split = draws[-2 * size :].reshape(2, size, draws.shape[1])
    means = np.full(size, 1 / size) @ split
    return np.array([means, np.maximum(np.einsum("hsc,hsc->hc", split, split) / size - means**2, 0)])


def r_hat(means: Array, variances: Array) -> Array:
    """Gelman and Rubin's ratio of the whole spread to that within a chain, from moments (chains, columns)."""
    return np.sqrt(1 + means.var(0, ddof=1) / (variances.mean(0) + _NEGLIGIBLE))
