"""Full posteriors over a model's parameters, by Markov chain Monte Carlo."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from blicket.errors import BlicketError, checks_arguments, require
from blicket.fitting.checks import Check
from blicket.fitting.fit import set_up
from blicket.fitting.intervals import bootstrap
from blicket.fitting.mcmc import CHAINS, DRAWS, sample
from blicket.fitting.objective import Objective
from blicket.fitting.patterns import one_hot
from blicket.fitting.search import find_optimum
from blicket.fitting.sources import ModelSource
from blicket.inference.arrays import Array, log_sigmoids, logit, sigmoid
from blicket.models.response_models.base import factorize
from blicket.responses.reading import ResponsesSource
from blicket.study import StudySource

if TYPE_CHECKING:
    import xarray

MAX_PEOPLE = 10_000
_GUESSES = 64  # bootstrap estimates, which are already spread about as the posterior is
_INSIDE = 0.01  # share of its range by which a guess is kept from either end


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
    xarray.DataTree
        As ArviZ takes it. Its `posterior` has the draws by chain, draw and group,
        and its `log_likelihood` has each person's, or for a summary each cell's. `draws["name"]` gives a parameter.

    Examples
    --------
    >>> import blicket
    >>> blicket.posterior("gweon2010", alpha=0.5, slope=1)["intercept"].dims
    ('chain', 'draw', 'group')
    """
    xr = require("xarray", "posterior")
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
    optimum = find_optimum(objective, objective.weights())
    guesses = bootstrap(objective, optimum, _GUESSES + 4 * optimum.shape[1], Check(objective, optimum))
    x = np.empty((CHAINS, DRAWS, *optimum.shape))
    for block in range(design.blocks):
        density, rng = _Density(objective, block), np.random.default_rng([seed, 3, block])
        x[:, :, block] = density.coefficients(
            sample(density, density.logits(guesses[block :: design.blocks]), rng)
        )
    variables: dict[str, Array] = {}
    for number, own in enumerate(design.estimates(x.reshape(-1, x.shape[-1])).values()):
        for name, ends in own.items():
            for end, column in enumerate(ends.T):
                label = f"{name}_at_{('lowest', 'highest')[end]}" if ends.shape[1] > 1 else name
                fixed = np.full((CHAINS, DRAWS, len(design.groups)), objective.model[name].value, float)
                variables.setdefault(label, fixed)[:, :, number] = column.reshape(CHAINS, DRAWS)
    axes = {"chain": np.arange(CHAINS), "draw": np.arange(DRAWS), "group": design.groups}
    groups = {
        "posterior": xr.Dataset({name: (tuple(axes), array) for name, array in variables.items()}, axes)
    }
    groups["log_likelihood"] = _log_likelihood(objective, x).assign_coords(
        chain=axes["chain"], draw=axes["draw"]
    )
    return xr.DataTree.from_dict({"/": groups["posterior"], **groups})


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
        objective.by_pattern(draws[:, block], weights.patterns, objective.search, objective.level)
        @ weights.counts[block::blocks].T
        for block in range(blocks)
    )
    variable = ("chain", "draw", name), np.reshape(logs, (*x.shape[:2], -1))
    return require("xarray", "posterior").Dataset({"answers": variable}, {name: numbers + 1})


def check_netcdf() -> None:
    """Refuse before any sampling if the draws could not be saved."""
    require("h5netcdf", "posterior")
    if not find_spec("h5py"):
        raise BlicketError(
            "saving a posterior needs h5py. Install that or, if it has no build for this Python, use Python 3.14."
        )


def as_netcdf(draws: Any) -> bytes:
    """The result of `posterior` as a file that ArviZ reads."""
    groups = {name: getattr(draws, name) for name in ("posterior", "log_likelihood")}
    return bytes(require("xarray", "posterior").DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


class _Density:
    """One block's log posterior, over the logits of the coefficients' places in their ranges."""

    def __init__(self, objective: Objective, block: int) -> None:
        self._objective, self._design = objective, objective.design
        self._weights, self._range = (
            objective.weights()[np.array([block])],
            self._design.high - self._design.low,
        )

    def coefficients(self, logits: Array) -> Array:
        return self._design.low + self._range * sigmoid(logits)

    def logits(self, coefficients: Array) -> Array:
        return logit(((coefficients - self._design.low) / self._range).clip(_INSIDE, 1 - _INSIDE))

    def _prior(self, logits: Array) -> tuple[Array, Array, Array]:
        """The log prior with the Jacobian of the logits, its gradient, and each coefficient's slope by its logit."""
        design, (below, above) = self._design, log_sigmoids(logits)
        z, slopes = (
            (self.coefficients(logits) - design.centre) / design.spread,
            self._range * np.exp(below + above),
        )
        return (below + above - z**2 / 2).sum(1), 1 - 2 * np.exp(above) - z / design.spread * slopes, slopes

    def __call__(self, logits: Array) -> Array:
        counts, objective = self._weights.counts, self._objective
        patterns = self._weights.patterns[counts.indices]
        logs = objective.by_pattern(self.coefficients(logits), patterns, objective.search, objective.level)
        return logs @ counts.data + self._prior(logits)[0]

    def with_gradient(self, logits: Array) -> tuple[Array, Array]:
        weights = self._weights[np.zeros(len(logits), int)]
        value, gradient, _ = self._objective.derivatives(self.coefficients(logits), weights)
        prior, prior_gradient, slopes = self._prior(logits)
        return value + prior, gradient * slopes + prior_gradient
