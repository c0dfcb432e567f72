"""Two uses of the `kernels`: long independent chains that estimate the posterior, and short random walks.

Chains are checked by the split R-hat of Gelman et al. (2013, Bayesian Data Analysis, 3rd edition, section 11.4).
Their estimates of the labels are Rao-Blackwellised: they average full conditional probabilities, which vary less
than the labels drawn from them.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from blicket.errors import require
from blicket.inference.arrays import CACHE_ELEMENTS, Array
from blicket.inference.hypotheses import Collapsible, Density, Hypotheses, State
from blicket.progress import track

_WARM_UP = 0.1  # the share of each chain that is discarded
_MIN_SWEEPS = 20  # so that the warm-up and both halves of a chain have some
_SWEEPS_PER_MOVE = 4  # a collapsed move costs about two sweeps
_MIN_VARIANCE = 1e-4  # too small to move an answer, so R-hat ignores disagreement on this scale


class Chains(NamedTuple):
    """The output of `run_chains`, without the warm-up."""

    draws: Hypotheses  # one a sweep, chain after chain
    marginals: Array  # (chains, objects): the probability that each is a blicket
    r_hat: float  # the largest, over the objects and the form's parameters


def _kernels() -> ModuleType:
    require("numba", "samplers")
    from blicket.inference import kernels

    return kernels


def run_chains(density: Density, starts: Hypotheses, steps: int, rng: np.random.Generator) -> Chains:
    """Share `steps` updates, each of one label or parameter, among a chain from each of the `starts`.

    The first half of the warm-up is annealed: the likelihood's exponent rises geometrically to the density's.
    """
    graph, chains, small = density.graph, len(starts.labels), Collapsible.of(density)
    sites = len(graph.free) + len(density.uncertain)
    sweeps = max(steps // (chains * max(sites, 1)), _MIN_SWEEPS)
    warm_up = int(_WARM_UP * sweeps)
    exponents = np.full(sweeps, density.exponent)
    exponents[: warm_up // 2] *= np.geomspace(1 / (1 + graph.weights.sum()), 1, warm_up // 2)
    labels, positions = np.empty((chains, sweeps, len(graph.told)), np.int8), np.empty((chains, sweeps, 2))
    labels[:, 0], positions[:, 0] = starts
    conditionals, state, moments = np.tile(graph.told.astype(float), (sweeps, 1)), State.empty(graph), []
    for chain in track(range(chains), "Chains"):
        move_uniforms = rng.random((sweeps // _SWEEPS_PER_MOVE, 3 + len(small.sizes)))
        uniforms = rng.random((sweeps, sites + len(density.uncertain)))
        trace, widths = Hypotheses(labels[chain], positions[chain]), density.widths.copy()
        _kernels().run_chain(
            density, state, small, widths, exponents, warm_up, move_uniforms, uniforms, trace, conditionals
        )
        moments.append(np.dstack([_split_moments(own[warm_up:]) for own in (conditionals, trace.positions)]))
    means, variances = np.concatenate(moments, 1)  # each (half-chains, objects + 2 parameters)
    draws = Hypotheses(np.concatenate(labels[:, warm_up:]), np.concatenate(positions[:, warm_up:]))
    return Chains(draws, means[:, :-2].reshape(chains, 2, -1).mean(1), float(r_hat(means, variances).max()))


def _split_moments(draws: Array) -> Array:
    """The means and the variances of the columns in each half of a chain: (2, halves, columns)."""
    size = len(draws) // 2
    split = draws[-2 * size :].reshape(2, size, draws.shape[1])
    means = np.full(size, 1 / size) @ split
    return np.array([means, np.maximum(np.einsum("hsc,hsc->hc", split, split) / size - means**2, 0)])


def r_hat(means: Array, variances: Array) -> Array:
    """sqrt(1 + variance between chains / variance within them), from their moments (chains, columns)."""
    return np.sqrt(1 + means.var(0, ddof=1) / (variances.mean(0) + _MIN_VARIANCE))


def random_walk(density: Density, hypotheses: Hypotheses, steps: Array, rng: np.random.Generator) -> None:
    """Update each hypothesis in place, by its own number of Metropolis `steps` (rows,).

    It uses common random numbers: those of a row's nth step do not depend on how many steps any row takes.
    """
    most = steps.max() if len(density.graph.free) + len(density.uncertain) else 0
    state, chunk = State.empty(density.graph), max(1, CACHE_ELEMENTS // len(steps))
    for done in range(0, most, chunk):
        uniforms = rng.random((min(chunk, most - done), len(steps), 2))
        _kernels().walk(density, state, hypotheses, steps - done, uniforms)
