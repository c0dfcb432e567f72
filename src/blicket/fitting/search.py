"""Finding the optimum: a multistart search, on the learner's fast approximation and then checked exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from blicket.errors import BlicketError
from blicket.fitting.objective import LeastSquares, Objective
from blicket.fitting.optimisers import compass_search, damped_newton
from blicket.fitting.patterns import Weights, row_of_entries
from blicket.inference.arrays import Array, log_sum_exp
from blicket.models.learner import ROUGHEST
from blicket.models.variation import MAX_LEVEL
from blicket.progress import track

_SCREENED = 200  # random points, the best of which are starts
_SCREEN_WITH_PRIOR = 0.6, 3  # their standard deviation as a share of the prior's, and how many become starts
_SCREEN_WITHOUT_PRIOR = 0.9, 14  # optima then lie further out, and there are more of them
_MAX_ERROR = 5e-4  # of the approximation, in any prediction at the optimum
_MAX_REFINEMENT = 2  # each one halves the spacing of the approximation's grid
_MAX_QUADRATURE_ERROR = 2e-3  # in the average person's log likelihood, during a search


def find_optimum(objective: Objective, weights: Weights, tolerance: float = 1e-6) -> Array:
    """Each problem's best coefficients: (problems, coefficients).

    The learner's approximation is checked against its exact answers at the optimum of the first set of weights. If
    they disagree, `objective.search` is refined in place and the search is run again. Likewise for the quadrature
    over people and `objective.level`.
    """
    while True:
        with np.errstate(invalid="ignore"):  # an impossible answer gives NaNs, which are refused below
            x, value = maximise(objective, weights, _starts(objective, weights), tolerance=tolerance)
        if not np.isfinite(value).all():
            raise BlicketError(
                f'model "{objective.model.name}" gives some answer a log probability that is not finite. '
                "Check that its response model allows every answer in the data."
            )
        while _is_too_coarse(objective, x, weights):
            objective.level += 1
            x, _ = maximise(objective, weights, x[None], tolerance=tolerance)
        if objective.model.learner.simulated or not objective.search.free:
            return x
        first = x[: objective.design.blocks]
        rough, exact = objective.expected(first, objective.search), objective.expected(first, None)
        if (np.abs(rough - exact) / np.maximum(1, np.abs(exact))).max() < _MAX_ERROR:
            return x
        if objective.search.refinement == _MAX_REFINEMENT:
            raise BlicketError(
                "the best fit has a prior too extreme to search reliably. Fix some parameters."
            )
        objective.search = objective.search._replace(refinement=objective.search.refinement + 1)


def _is_too_coarse(objective: Objective, x: Array, weights: Weights) -> bool:
    """Whether the next level of quadrature changes the log likelihoods of the first set's people."""
    if not objective.is_by_person or objective.level == MAX_LEVEL:
        return False
    blocks = objective.design.blocks
    counts = weights.counts[:blocks]
    own = x[:blocks], row_of_entries(counts), weights.patterns[counts.indices], objective.search
    coarse, fine = (log_sum_exp(objective.joint(*own, objective.level + step)) for step in (0, 1))
    return bool(np.average(np.abs(fine - coarse), weights=counts.data) > _MAX_QUADRATURE_ERROR)


def _starts(objective: Objective, weights: Weights) -> Array:
    """The model's own values, the prior's centre, and the best few random points: (starts, problems, coefficients)."""
    design = objective.design
    shape = len(weights), len(design.coefficients)
    given = np.broadcast_to(np.stack([design.start, design.centre])[:, None], (2, *shape))
    if objective.model.learner.simulated or not design.coefficients:
        return given
    width, count = _SCREEN_WITH_PRIOR if objective.prior_weight else _SCREEN_WITHOUT_PRIOR
    offsets = np.random.default_rng(objective.seed).normal(0, width, (_SCREENED, shape[1]))
    if len(design.free) > 1:  # each value of a costly parameter would need its own table
        costly = objective.bound.beliefs.costly(objective.search)
        offsets[:, [coefficient.parameter.name in costly for coefficient in design.coefficients]] = 0
    points = np.clip(design.centre + design.spread * offsets, design.low, design.high)
    if isinstance(objective, LeastSquares):  # not linear in the weights, so no product can screen the points
        return np.concatenate([given, np.broadcast_to(points[:count, None], (count, *shape))])
    log_prior = -objective.prior_weight * (offsets**2).sum(1) / 2
    # Rough values are enough to rank points that are so far apart.
    rough, level = objective.search._replace(refinement=ROUGHEST), max(objective.level - 1, -1)
    scores = weights.counts @ objective.by_pattern(points, weights.patterns, rough, level).T + log_prior
    return np.concatenate([given, points[np.argsort(-scores)[:, :count].T]])


def maximise(
    objective: Objective,
    weights: Weights,
    starts: Array,
    *,
    tolerance: float,
    prior_centre: Array | None = None,
    prior_weight: float | None = None,
    bounds: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """Each problem's best coefficients from starts (starts, problems, coefficients), and their value.

    That is the objective plus the log of a normal prior. A problem ends once a step is expected to gain less than
    `tolerance`. The other keywords replace the objective's own prior and ranges; `prior_centre` and `bounds` may
    differ by problem.
    """
    design, problems = objective.design, len(weights)
    centre = design.centre if prior_centre is None else prior_centre
    low, high = bounds or (design.low, design.high)
    start, centre, low, high = (
        np.broadcast_to(a, starts.shape).reshape(len(starts) * problems, -1)
        for a in (starts, centre, low, high)
    )
    precision = (objective.prior_weight if prior_weight is None else prior_weight) / design.spread**2

    most = int((weights.counts.astype(bool) @ np.diff(weights.patterns.indptr)).max())

    def in_chunks(method: Callable[[Array, Weights], Any], x: Array, rows: Array) -> list[Any]:
        parts = objective.chunks(len(x), most, derivatives=max(x.shape[1], len(design.free)))
        return [method(x[part], weights[rows[part] % problems]) for part in track(parts, "Evaluating")]

    def log_posterior(x: Array, rows: Array) -> Array:
        return np.concatenate(in_chunks(objective.value, x, rows)) - (x - centre[rows]) ** 2 @ precision / 2

    def with_derivatives(x: Array, rows: Array) -> tuple[Array, Array, Array]:
        parts = in_chunks(objective.derivatives, x, rows)
        value, gradient, curvature = map(np.concatenate, zip(*parts, strict=True))
        offset = x - centre[rows]
        value -= offset**2 @ precision / 2
        return value, gradient - offset * precision, curvature + np.diag(precision)

    if not design.coefficients:
        x, value = start, log_posterior(start, np.arange(len(start)))
    elif objective.model.learner.simulated:
        x, value = compass_search(log_posterior, start, low, high)
    else:
        x, value = damped_newton(with_derivatives, start, low, high, tolerance, len(starts))
    best = value.reshape(len(starts), problems).argmax(0) * problems + np.arange(problems)
    return x[best], value[best]
