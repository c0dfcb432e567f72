"""Full posteriors over a model's parameters, from emcee."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from blicket.analysis.fit import posed, resampled
from blicket.analysis.problem import Problem
from blicket.analysis.sources import ModelSource
from blicket.errors import BlicketError, require
from blicket.inference.arrays import Array
from blicket.progress import track
from blicket.responses.reading import ResponsesSource
from blicket.study import StudySource

_ENOUGH = 50  # autocorrelation times, below which emcee's own estimate of them is unreliable
_MAX_STEPS = 64_000


def posterior(
    study: StudySource,
    responses: ResponsesSource = None,
    model: ModelSource = None,
    *,
    free: Iterable[str] = (),
    shared: Iterable[str] = (),
    trend: Mapping[str, str] | None = None,
    reference: str | None = None,
    seed: int = 0,
    **values: float,
) -> Any:
    """Posterior draws as an xarray Dataset (chain, draw, group) that ArviZ reads. Arguments are as for `fit`.

    The prior is the fit's penalty, cut off at the ranges. Sampling goes on until it has converged.
    """
    xarray = require("xarray", "posterior")
    problem = posed(study, responses, model, "penalized", free, shared, trend, reference, seed, values)
    layout = problem.layout
    if not layout.coordinates:
        raise BlicketError("the model has no free parameters, so there is no posterior. Free one.")
    walkers = max(32, 4 * len(layout.coordinates))
    start = resampled(problem, problem.best(problem.weights())[0], walkers)
    chains = [_sampled(problem, copy, start[:, copy]) for copy in range(layout.copies)]
    draws = min(map(len, chains))
    x = np.stack([chain[-draws:] for chain in chains], 2).swapaxes(0, 1)
    variables: dict[str, Array] = {}
    for number, own in enumerate(layout.estimates(x.reshape(-1, *x.shape[2:])).values()):
        for name, ends in own.items():
            for end, column in enumerate(ends.T):
                label = f"{name}_at_{('lowest', 'highest')[end]}" if ends.shape[1] > 1 else name
                fixed = np.full((walkers, draws, len(layout.groups)), problem.model[name].value, float)
                variables.setdefault(label, fixed)[:, :, number] = column.reshape(walkers, draws)
    coordinates = {"chain": np.arange(walkers), "draw": np.arange(draws), "group": layout.groups}
    return xarray.Dataset(
        {name: (tuple(coordinates), array) for name, array in variables.items()}, coordinates
    )


def _sampled(problem: Problem, copy: int, start: Array) -> Array:
    """Draws for one copy of the problem: (draws, walkers, coordinates)."""
    emcee, layout = require("emcee", "posterior"), problem.layout
    weights = problem.weights().reshape(layout.copies, -1)[copy]

    def log_density(x: Array) -> Array:
        inside = np.clip(x, layout.low, layout.high)
        logs = problem.likelihood.log_probability(layout.values(layout.scaled(inside)), problem.search)
        prior = -(((x - layout.centre) / layout.spread) ** 2).sum(1) / 2
        return np.where((x == inside).all(1), logs.reshape(len(x), -1) @ weights + prior, -np.inf)

    rng = np.random.RandomState([problem.seed, copy])
    start = np.clip(start, layout.low + 1e-3, layout.high - 1e-3) + rng.uniform(-1e-3, 1e-3, start.shape)
    moves = [(emcee.moves.DEMove(), 0.7), (emcee.moves.StretchMove(), 0.3)]
    sampler = emcee.EnsembleSampler(*start.shape, log_density, vectorize=True, moves=moves)
    state, steps = emcee.State(start, random_state=rng.get_state()), 1000
    while sampler.iteration < _MAX_STEPS:
        *_, state = track(sampler.sample(state, iterations=steps), "Sampling", steps)
        time = sampler.get_autocorr_time(tol=0).max()
        if sampler.iteration > _ENOUGH * time:
            return sampler.get_chain(discard=int(5 * time), thin=max(1, int(time / 4)))
        steps = sampler.iteration
    raise BlicketError(f"the sampler did not converge in {_MAX_STEPS:,} steps. Fix some parameters.")
