"""Independent Markov chains for a density on unbounded coordinates, run until they agree.

A call of the model costs about as much as twenty rows of its batch, so a library's sampler, which asks for one
point at a time, would be many times slower. Both kernels here move all the chains in each call.

- The independence sampler (Tierney 1994) has all its proposals evaluated at once. It needs a close proposal,
  which can be had in up to a dozen dimensions or so.
- Hamiltonian Monte Carlo (Neal 2011) takes over where there is none.

Each kernel is tuned first and then left as it is, so the chains are independent.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from blicket.errors import BlicketError, require
from blicket.fitting.proposal import Proposal, adapt_proposal, covariance
from blicket.inference.arrays import Array
from blicket.progress import track

CHAINS, DRAWS = 8, 500  # the draws that are kept of each chain; a longer run is thinned
MAX_STEPS = 32_000  # of each chain
_MAX_R_HAT, _MIN_EFFECTIVE = 1.01, 400  # as advised by Vehtari et al. (2021)
_MIN_EFFICIENCY = 0.1  # of a proposal; with less, chains stick for long at points that it seldom visits
_WARM_UP = 50, 100, 150  # steps; the covariance is estimated anew after each
_ACCEPTANCE = 0.8  # that the length of a leapfrog step is tuned to
_DURATION, _MAX_LEAPS = (
    3.0,
    64,
)  # a trajectory's greatest length: in standard deviations, and in leapfrog steps


class Density(Protocol):
    def __call__(self, x: Array, /) -> Array:
        """The log density at some points (points, dimensions), up to a constant."""

    def with_gradient(self, x: Array, /) -> tuple[Array, Array]: ...


def sample(density: Density, guesses: Array, rng: np.random.Generator) -> Array:
    """Draws (chains, draws, dimensions), given points that are spread about as the density is.

    The run doubles in length until the draws that are kept pass the usual tests.
    """
    proposal, efficiency = adapt_proposal(density, guesses, rng)
    if efficiency > _MIN_EFFICIENCY:
        steps = _independence(density, proposal, rng)
    else:
        steps = _hamiltonian(density, guesses, rng)
    for _ in zip(track(range(_WARM_UP[0]), "Warming up"), steps, strict=False):
        pass
    run: list[Array] = []
    while len(run) < MAX_STEPS:
        run += [next(steps) for _ in track(range(len(run) or DRAWS), "Sampling")]
        if _has_converged(kept := np.stack(run[:: len(run) // DRAWS], 1)):
            return kept
    raise BlicketError(f"the sampler did not converge in {MAX_STEPS:,} steps. Fix some parameters.")


def _has_converged(draws: Array) -> bool:
    """By the rank-normalised split R-hat, and the effective sample size in the bulk and in the tails."""
    stats, chains = require("arviz_stats.base", "posterior").array_stats, draws.transpose(2, 0, 1)
    effective = stats.ess(chains, method="bulk"), stats.ess(chains, method="tail", prob=(0.05, 0.95))
    return bool(np.max(stats.rhat(chains)) < _MAX_R_HAT and np.min(effective) > _MIN_EFFECTIVE)


def _independence(
    density: Callable[[Array], Array], proposal: Proposal, rng: np.random.Generator
) -> Iterator[Array]:
    """The chains' positions (chains, dimensions) after each step."""
    x, ratio = np.zeros((CHAINS, proposal.means.shape[1])), np.full(CHAINS, -np.inf)
    while True:
        new = proposal.draw(_WARM_UP[0] * CHAINS, rng)
        ratios = (density(new) - proposal.log_density(new)).reshape(-1, CHAINS)
        for trial, trial_ratio in zip(new.reshape(len(ratios), CHAINS, -1), ratios, strict=True):
            moves = trial_ratio + rng.exponential(size=CHAINS) > ratio
            x, ratio = np.where(moves[:, None], trial, x), np.where(moves, trial_ratio, ratio)
            yield x


def _hamiltonian(density: Density, guesses: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The same. Momenta are whitened by the covariance, and a trajectory's length is random, to avoid resonance."""
    x, scale, step = guesses[:CHAINS], np.linalg.cholesky(covariance(guesses)), 0.1
    state = (x, *density.with_gradient(x))
    for length in _WARM_UP:
        visited = []
        for count in track(range(length), "Warming up"):
            state, accepted = _trajectory(density, state, scale, step, rng)
            step *= np.exp(2 * (accepted - _ACCEPTANCE) / np.sqrt(1 + count))  # Robbins-Monro
            visited.append(state[0])
        if length != _WARM_UP[-1]:
            scale = np.linalg.cholesky(0.95 * covariance(np.vstack(visited)) + 0.05 * scale @ scale.T)
    while True:
        state, _ = _trajectory(density, state, scale, step, rng)
        yield state[0]


State = tuple[Array, Array, Array]  # the chains' positions, log densities and gradients


def _trajectory(
    density: Density, state: State, scale: Array, step: float, rng: np.random.Generator
) -> tuple[State, float]:
    """One step of every chain by the leapfrog integrator, and the mean chance of its being accepted."""
    x, value, gradient = state
    momentum = rng.normal(size=x.shape)
    energy = (momentum**2).sum(1) / 2 - value
    steps = step * rng.uniform(0.5, 1.2, (len(x), 1))  # shorter ones let a chain out of a narrow place
    for _ in range(rng.integers(min(int(_DURATION / step), _MAX_LEAPS - 1) + 1) + 1):
        momentum += steps / 2 * gradient @ scale
        x = x + steps * momentum @ scale.T
        value, gradient = density.with_gradient(x)
        momentum += steps / 2 * gradient @ scale
    chance = np.nan_to_num(np.exp(np.minimum(energy + value - (momentum**2).sum(1) / 2, 0)))
    stays = rng.random(len(x)) >= chance
    x[stays], value[stays], gradient[stays] = (old[stays] for old in state)
    return (x, value, gradient), float(chance.mean())
