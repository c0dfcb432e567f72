"""Finding the optimum: a multistart search, on the learner's fast approximation and then checked exactly."""

import numpy as np

from blicket.errors import BlicketError
from blicket.fitting.objective import LeastSquares, Objective
from blicket.fitting.optimisers import compass_search, damped_newton
from blicket.inference.arrays import Array

_SCREENED = 200  # random points, the best of which are starts
# With no prior, optima lie further out and there are more of them, so the points are wider and the starts more.
_WIDTH_AND_STARTS = {True: (0.6, 3), False: (0.9, 14)}  # the width is a share of the prior's spread
_MAX_ERROR = 5e-4  # of the approximation, in any prediction at the optimum
_MAX_REFINEMENT = 2


def find_optimum(objective: Objective, weights: Array) -> Array:
    """Each problem's best coefficients. The approximation is refined until it is right at the first optimum."""
    while True:
        x, _ = maximise(objective, weights, _starts(objective, weights), tolerance=1e-6)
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


def _starts(objective: Objective, weights: Array) -> Array:
    """The model's own values, the prior's centre, and the best few random points: (starts, problems, coefficients)."""
    design = objective.design
    shape = len(weights), len(design.coefficients)
    given = np.broadcast_to(np.stack([design.start, design.centre])[:, None], (2, *shape))
    if objective.model.learner.simulated or not design.coefficients:
        return given
    width, count = _WIDTH_AND_STARTS[objective.prior_weight > 0]
    offsets = np.random.default_rng(objective.seed).normal(0, width, (_SCREENED, shape[1]))
    if len(design.free) > 1:  # each value of a costly parameter would need its own table
        costly = objective.bound.beliefs.costly(objective.search)
        offsets[:, [coefficient.parameter.name in costly for coefficient in design.coefficients]] = 0
    points = np.clip(design.centre + design.spread * offsets, design.low, design.high)
    if isinstance(
        objective, LeastSquares
    ):  # it is not linear in the weights, so one product cannot screen them
        return np.concatenate([given, np.broadcast_to(points[:count, None], (count, *shape))])
    terms = [objective.terms(design.linear_predictor(points[part])) for part in objective.chunks(_SCREENED)]
    scores = (
        weights @ np.vstack(terms).reshape(_SCREENED, -1).T - objective.prior_weight * (offsets**2).sum(1) / 2
    )
    return np.concatenate([given, points[np.argsort(-scores)[:, :count].T]])


def maximise(
    objective: Objective,
    weights: Array,
    starts: Array,
    *,
    tolerance: float,
    prior_centre: Array | None = None,
    prior_weight: float | None = None,
    bounds: tuple[Array, Array] | None = None,
) -> tuple[Array, Array]:
    """Each problem's best coefficients from starts (starts, problems, coefficients), and their value.

    That is the objective plus the log of a normal prior. The keywords replace the objective's own prior and
    ranges, and may differ by problem.
    """
    design, problems = objective.design, len(weights)
    given = (
        starts,
        design.centre if prior_centre is None else prior_centre,
        *(bounds or (design.low, design.high)),
    )
    start, centre, low, high = (
        np.broadcast_to(a, starts.shape).reshape(len(starts) * problems, -1) for a in given
    )
    precision = (objective.prior_weight if prior_weight is None else prior_weight) / design.spread**2

    def log_posterior(x: Array, rows: Array) -> Array:
        parts = [
            objective.value(x[part], weights[rows[part] % problems]) for part in objective.chunks(len(x))
        ]
        return np.concatenate(parts) - (x - centre[rows]) ** 2 @ precision / 2

    def with_derivatives(x: Array, rows: Array) -> tuple[Array, Array, Array]:
        parts = [
            objective.derivatives(x[part], weights[rows[part] % problems])
            for part in objective.chunks(len(x))
        ]
        value, gradient, curvature = map(np.concatenate, zip(*parts, strict=True))
        offset = x - centre[rows]
        return (
            value - offset**2 @ precision / 2,
            gradient - offset * precision,
            curvature + np.diag(precision),
        )

    if not design.coefficients:
        x, value = start, log_posterior(start, np.arange(len(start)))
    elif objective.model.learner.simulated:
        x, value = compass_search(log_posterior, start, low, high)
    else:
        x, value = damped_newton(with_derivatives, start, low, high, tolerance, len(starts))
    best = value.reshape(len(starts), problems).argmax(0) * problems + np.arange(problems)
    return x[best], value[best]
