"""Independent Markov chains for a density on unbounded coordinates, run until they agree.

A call of the model costs about as much as fifty rows of its batch, so a library's sampler, which asks for one
point at a time, would be many times slower. Both kinds of move here take all the chains in each call.

- A *jump* is a step of the independence sampler (Tierney 1994), whose proposals are all evaluated at once. Jumps
  are cheap and cross between modes, but a chain sticks wherever the proposal is much thinner than the density.
- A *trajectory* of Hamiltonian Monte Carlo (Neal 2011) follows the gradient, and so gets out of such places.

Each is tuned first and then left as it is, so the chains are independent.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from blicket.errors import BlicketError, require
from blicket.fitting.proposal import Proposal, proposals
from blicket.inference.arrays import Array
from blicket.progress import track

CHAINS, DRAWS = 4, 1000  # the draws that are kept of each chain; a longer run is thinned
MAX_STEPS = 32_000  # of each chain
_PROPOSALS, _JUMPING_STEPS = 3, 8000  # the most that are tried with jumps alone
_MAX_R_HAT, _MIN_EFFECTIVE = 1.01, 400  # as advised by Vehtari et al. (2021)
_MIN_EFFICIENCY = 0.1  # of a proposal, for jumps alone to be worth trying
_WARM_UP = 50  # steps that are dropped, and trajectories that are tuned on
_STEPS_PER_TRAJECTORY, _JUMPS_PER_STEP = 5, 2  # at which the two kinds of move cost about the same
_ACCEPTANCE = 0.8  # that the length of a leapfrog step is tuned to
_DURATION, _MAX_LEAPS = 2, 32  # a trajectory's greatest length: in standard deviations, and in leapfrog steps


class Density(Protocol):
    def __call__(self, x: Array, /) -> Array:
        """The log density at some points (points, dimensions), up to a constant."""

    def with_gradient(self, x: Array, /) -> tuple[Array, Array]: ...


class _State(NamedTuple):
    x: Array  # (chains, dimensions)
    log_density: Array


def sample(density: Density, guesses: Array, rng: np.random.Generator) -> Array:
    """Draws (chains, draws, dimensions), given points that are spread about as the density is."""
    for proposal, efficiency in islice(proposals(density, guesses, rng), _PROPOSALS):
        start = _State(x := proposal.draw(CHAINS, rng), density(x))
        steps = _jumps_alone(density, proposal, start, rng)
        if efficiency > _MIN_EFFICIENCY and (found := _run(steps, _JUMPING_STEPS)) is not None:
            return found
    if (found := _run(_jumps_and_trajectories(density, proposal, start, rng), MAX_STEPS)) is None:
        raise BlicketError(f"the sampler did not converge in {MAX_STEPS:,} steps. Fix some parameters.")
    return found


def _run(steps: Iterator[_State], most: int) -> Array | None:
    """Double the run's length until the draws that are kept pass the usual tests, if they ever do."""
    steps, run = islice(steps, _WARM_UP, None), list[Array]()
    while len(run) < most:
        run += [next(steps).x for _ in track(range(len(run) or DRAWS), "Sampling")]
        if _has_converged(kept := np.stack(run[:: len(run) // DRAWS], 1)):
            return kept
    return None


def _has_converged(draws: Array) -> bool:
    """By the rank-normalised split R-hat, and the effective sample size in the bulk and in the tails."""
    stats, chains = require("arviz_stats.base", "posterior").array_stats, draws.transpose(2, 0, 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # chains that never moved have no variance
        effective = stats.ess(chains, method="bulk"), stats.ess(chains, method="tail", prob=(0.05, 0.95))
        return bool(np.max(stats.rhat(chains)) < _MAX_R_HAT and np.min(effective) > _MIN_EFFECTIVE)


def _jumps(
    density: Density, proposal: Proposal, state: _State, count: int, rng: np.random.Generator
) -> list[_State]:
    """The state after each of so many jumps."""
    trials = proposal.draw(count * CHAINS, rng)
    values, found = density(trials), []
    ratios, ratio = values - proposal.log_density(trials), state.log_density - proposal.log_density(state.x)
    for rows in np.arange(len(trials)).reshape(count, CHAINS):
        moves = ratios[rows] + rng.exponential(size=CHAINS) > ratio
        ratio = np.where(moves, ratios[rows], ratio)
        found.append(state := _either(moves, _State(trials[rows], values[rows]), state))
    return found


def _either(moves: Array, new: _State, old: _State) -> _State:
    return _State(np.where(moves[:, None], new.x, old.x), np.where(moves, new.log_density, old.log_density))


def _jumps_alone(
    density: Density, proposal: Proposal, state: _State, rng: np.random.Generator
) -> Iterator[_State]:
    while True:
        yield from (states := _jumps(density, proposal, state, _WARM_UP, rng))
        state = states[-1]


def _jumps_and_trajectories(
    density: Density, proposal: Proposal, state: _State, rng: np.random.Generator
) -> Iterator[_State]:
    scale, step, jumps = np.linalg.cholesky(proposal.scatter), 0.2, _STEPS_PER_TRAJECTORY * _JUMPS_PER_STEP
    for count in track(range(_WARM_UP), "Warming up"):
        state, accepted = _trajectory(
            density, _jumps(density, proposal, state, jumps, rng)[-1], scale, step, rng
        )
        step *= np.exp(2 * (accepted - _ACCEPTANCE) / np.sqrt(1 + count))  # Robbins-Monro
    while True:
        states = _jumps(density, proposal, state, jumps, rng)
        yield from states[::_JUMPS_PER_STEP]
        state, _ = _trajectory(density, states[-1], scale, step, rng)


def _trajectory(
    density: Density, state: _State, scale: Array, step: float, rng: np.random.Generator
) -> tuple[_State, float]:
    """One move of every chain by the leapfrog integrator, and the mean chance of its being accepted.

    Momenta are whitened by the `scale`. The number of leaps is random, to avoid resonance, and so is their length,
    since a short one lets a chain out of a narrow place.
    """
    x, (value, gradient), momentum = state.x, density.with_gradient(state.x), rng.normal(size=state.x.shape)
    energy, steps = (momentum**2).sum(1) / 2 - value, step * rng.uniform(0.3, 1.3, (CHAINS, 1))
    for _ in range(rng.integers(min(int(_DURATION / step), _MAX_LEAPS - 1) + 1) + 1):
        momentum += steps / 2 * gradient @ scale
        x = x + steps * momentum @ scale.T
        value, gradient = density.with_gradient(x)
        momentum += steps / 2 * gradient @ scale
    chance = np.nan_to_num(np.exp(np.minimum(energy + value - (momentum**2).sum(1) / 2, 0)))
    return _either(rng.random(CHAINS) < chance, _State(x, value), state), float(chance.mean())
