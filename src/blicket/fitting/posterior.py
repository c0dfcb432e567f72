"""Full posteriors over a model's parameters, by emcee's ensemble sampler (Foreman-Mackey et al. 2013)."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from blicket.errors import BlicketError, checks_arguments, require
from blicket.fitting.checks import Check
from blicket.fitting.fit import set_up
from blicket.fitting.intervals import bootstrap
from blicket.fitting.objective import Objective
from blicket.fitting.patterns import one_hot
from blicket.fitting.search import find_optimum
from blicket.fitting.sources import ModelSource
from blicket.inference.arrays import Array
from blicket.models.response_models.base import factorize
from blicket.progress import track
from blicket.responses.reading import ResponsesSource
from blicket.study import StudySource

if TYPE_CHECKING:
    import xarray

MAX_PEOPLE = 10_000
_ENOUGH = 50  # autocorrelation times, below which emcee's own estimate of them is unreliable
_WARM_UP, _THINNING = 5, 0.25  # in autocorrelation times
_FIRST_STEPS, _MAX_STEPS = 1000, 64_000  # the run doubles from one to the other
_JITTER = 1e-3  # of the starts, since the ensemble's moves need walkers that all differ


@checks_arguments
def posterior(
    study: StudySource,
    responses: ResponsesSource = None,
    model: ModelSource = None,
    *,
    free: Iterable[str] = (),
    shared: Iterable[str] = (),
    vary: Iterable[str] = (),
    trend: Mapping[str, str] | None = None,
    reference: str | None = None,
    seed: int = 0,
    **values: float,
) -> Any:
    """Sample the posterior, under the prior of `fit` cut off at the ranges, until the chains have converged.

    Parameters
    ----------
    study, responses, model, free, shared, vary, trend, reference, seed, **values
        As for `fit`.

    Returns
    -------
    arviz.InferenceData
        Or, from ArviZ 1.0, its successor `xarray.DataTree`. Its `posterior` has the draws by chain, draw and group,
        and its `log_likelihood` has each person's, or for a summary each cell's. `draws["name"]` gives a parameter.

    Examples
    --------
    >>> import blicket
    >>> blicket.posterior("gweon2010", alpha=0.5, slope=1)["intercept"].dims
    ('chain', 'draw', 'group')
    """
    xr, arviz = require("xarray", "posterior"), require("arviz", "posterior")
    objective = set_up(
        study, responses, model, "penalized", free, shared, vary, trend, reference, seed, values
    )
    design = objective.design
    if not design.coefficients:
        raise BlicketError("the model has no free parameters, so there is no posterior. Free one.")
    if objective.dataset.individual.max() >= MAX_PEOPLE:
        raise BlicketError(
            f"a posterior holds each person's log likelihood, so it is limited to {MAX_PEOPLE:,} people. "
            "With more, use the intervals of `fit`."
        )
    walkers = max(32, 4 * len(design.coefficients))
    optimum = find_optimum(objective, objective.weights())
    start = bootstrap(objective, optimum, walkers, Check(objective, optimum))
    chains = [
        _sample_block(objective, block, start[block :: design.blocks]) for block in range(design.blocks)
    ]
    draws = min(map(len, chains))
    # (walkers, draws, blocks, coefficients)
    x = np.stack([chain[-draws:] for chain in chains], 2).swapaxes(0, 1)
    variables: dict[str, Array] = {}
    for number, own in enumerate(design.estimates(x.reshape(-1, x.shape[-1])).values()):
        for name, ends in own.items():
            for end, column in enumerate(ends.T):
                label = f"{name}_at_{('lowest', 'highest')[end]}" if ends.shape[1] > 1 else name
                fixed = np.full((walkers, draws, len(design.groups)), objective.model[name].value, float)
                variables.setdefault(label, fixed)[:, :, number] = column.reshape(walkers, draws)
    axes = {"chain": np.arange(walkers), "draw": np.arange(draws), "group": design.groups}
    groups = {
        "posterior": xr.Dataset({name: (tuple(axes), array) for name, array in variables.items()}, axes)
    }
    groups["log_likelihood"] = _log_likelihood(objective, x).assign_coords(
        chain=axes["chain"], draw=axes["draw"]
    )
    if not arviz.__version__.startswith("0."):
        return xr.DataTree.from_dict({"/": groups["posterior"], **groups})

    class Draws(arviz.InferenceData):  # type: ignore[name-defined]
        def __getitem__(self, key: str) -> Any:
            return self.posterior[key] if key in variables else super().__getitem__(key)

    return Draws(**groups)


def _log_likelihood(objective: Objective, x: Array) -> xarray.Dataset:
    """Each person's or, in a summary, each cell's, at the draws x (chains, draws, blocks, coefficients).

    People are numbered by their place in the file. One who is in several groups counts once.
    """
    dataset, blocks = objective.dataset, objective.design.blocks
    if dataset.answers.is_summary:
        name, unit = "cell", factorize(dataset.group, dataset.answers.item)[0]
        numbers = np.arange(unit.max() + 1)
    else:
        first = np.full(dataset.individual.max() + 1, dataset.person.max())
        np.minimum.at(first, dataset.individual, dataset.person)
        name, (unit, (numbers,)) = "person", factorize(first[dataset.individual])
    weights, draws = objective.weights(one_hot(unit)), x.reshape(-1, *x.shape[2:])
    logs = sum(
        objective.by_pattern(draws[:, block], weights.patterns) @ weights.counts[block::blocks].T
        for block in range(blocks)
    )
    variable = ("chain", "draw", name), np.reshape(logs, (*x.shape[:2], -1))
    return require("xarray", "posterior").Dataset({"answers": variable}, {name: numbers + 1})


def as_netcdf(draws: Any) -> bytes:
    """The result of `posterior` as a file that every version of ArviZ reads."""
    groups = {name: getattr(draws, name) for name in ("posterior", "log_likelihood")}
    return bytes(require("xarray", "posterior").DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def _sample_block(objective: Objective, block: int, start: Array) -> Array:
    """Draws for one block of the design matrix: (draws, walkers, coefficients).

    The walkers `start` at bootstrap estimates, which are already spread about as the posterior is. The run doubles
    in length until it is _ENOUGH autocorrelation times long.
    """
    emcee, design, weights = require("emcee", "posterior"), objective.design, objective.weights()
    counts = weights.counts[[block]]
    patterns = weights.patterns[counts.indices]

    def log_density(x: Array) -> Array:
        inside = np.clip(x, design.low, design.high)
        log_likelihood = objective.by_pattern(inside, patterns) @ counts.data
        log_prior = -(((x - design.centre) / design.spread) ** 2).sum(1) / 2
        return np.where((x == inside).all(1), log_likelihood + log_prior, -np.inf)

    rng = np.random.RandomState([objective.seed, block])
    start = np.clip(start, design.low + _JITTER, design.high - _JITTER)
    start += rng.uniform(-_JITTER, _JITTER, start.shape)
    moves = [(emcee.moves.DEMove(), 0.7), (emcee.moves.StretchMove(), 0.3)]  # the first follows ridges better
    sampler = emcee.EnsembleSampler(*start.shape, log_density, vectorize=True, moves=moves)
    state, steps = emcee.State(start, random_state=rng.get_state()), _FIRST_STEPS
    while sampler.iteration < _MAX_STEPS:
        *_, state = track(sampler.sample(state, iterations=steps), "Sampling", steps)
        time = sampler.get_autocorr_time(tol=0).max()
        if sampler.iteration > _ENOUGH * time:
            return sampler.get_chain(discard=int(_WARM_UP * time), thin=max(1, int(_THINNING * time)))
        steps = sampler.iteration
    raise BlicketError(f"the sampler did not converge in {_MAX_STEPS:,} steps. Fix some parameters.")
