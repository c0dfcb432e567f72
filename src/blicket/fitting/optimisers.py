"""Maximising many small problems at once, within bounds.

Starts, resamples, folds and simulated replicates all go through the model in one batch, which is where the
speed of a fit comes from. SciPy's optimisers take one problem at a time. Positions are (problems, coefficients),
and an objective is called with some positions and the indexes of their problems.
"""

from collections.abc import Callable

import numpy as np

from blicket.inference.arrays import TINY, Array
from blicket.progress import track

_MAX_NEWTON_STEPS, _MAX_COMPASS_STEPS = 300, 200
_LONGEST_STEP = 2.0  # on the parameters' scales, since a quadratic says little about what lies further
_FIRST_DAMPING, _MIN_DAMPING, _MAX_DAMPING = 0.1, 1e-7, 1e9  # at the greatest, a problem is given up
_LIGHT_DAMPING = 1e-2  # more shortens the step so much that a small expected rise proves nothing
_FAST_RISE = 0.1  # while a step gains more, the objective's own curvature serves better than BFGS's
_ROUNDING = 1e-7  # relative, of a value that was computed in single precision
_CLOSE = 0.25  # two starts this near each other are on their way to the same optimum
_MET = 1.5  # so are two that are this many standard errors apart
_SAFE_LEAD, _OPTIMISM = 0.3, 30  # a start is hopeless once behind by this, plus so many of its expected rises
_FIRST_REACH, _MIN_REACH = 1 / 8, 5e-4  # the length of a compass step, as a share of the range
_MIN_RISE = 1e-4  # a compass step that gains less has failed


class _Progress:
    """A bar for a search of unknown length. What is left is the digits that its problems have still to converge by."""

    def __init__(self) -> None:
        self._percents, self._shown, self._most = track(range(100), "Fitting"), 0, TINY

    def show(self, left: float) -> None:
        self._most = max(self._most, left)
        while self._shown <= 100 * (1 - left / self._most):
            self._shown = next(self._percents, 100) + 1


def damped_newton(
    objective: Callable[[Array, Array], tuple[Array, Array, Array]],
    start: Array,
    low: Array,
    high: Array,
    tolerance: float,
    starts: int,
) -> tuple[Array, Array]:
    """Projected Newton ascent with Levenberg-Marquardt damping (Nocedal & Wright 2006, chapters 10 and 16).

    The objective gives values, gradients and a positive estimate of the curvature, which BFGS updates correct
    near the optimum. A problem ends when a step is expected to gain less than the tolerance. Returns the
    positions and their values.

    The rows of `start`, `low` and `high` are (starts × problems): every problem's first start, then every
    problem's second, and so on. A start that cannot beat its problem's best is abandoned early.
    """
    x, active = np.clip(start, low, high), np.arange(len(start))
    value, gradient, curvature = objective(x, active)
    damping, progress = np.full(len(x), _FIRST_DAMPING), _Progress()
    for _ in range(_MAX_NEWTON_STEPS):
        slope, here = gradient[active], x[active]
        pinned = ((here <= low[active]) & (slope <= 0)) | ((here >= high[active]) & (slope >= 0))
        step = _newton_step(slope, curvature[active], damping[active], ~pinned)
        rise = (slope * step).sum(1)  # twice what the step is expected to gain
        going = rise * np.maximum(1, damping[active] / _LIGHT_DAMPING) > 2 * tolerance
        last = ~going & (np.abs(step).max(1) < _CLOSE)  # so short and slight a step is taken on trust
        x[active[last]] = np.clip(here + step, low[active], high[active])[last]
        going &= damping[active] < _MAX_DAMPING
        going &= _worth_continuing(x, value, curvature, active, rise * (1 + damping[active]), starts)
        active, step, slope, here = active[going], step[going], slope[going], here[going]
        progress.show(np.log1p(rise[going] / tolerance).sum())
        if not len(active):
            break
        step *= _LONGEST_STEP / np.maximum(np.abs(step).max(1, keepdims=True), _LONGEST_STEP)
        trial = np.clip(here + step, low[active], high[active])
        new_value, new_gradient, new_curvature = objective(trial, active)
        # A gain that is lost in the values' rounding shows in the gradients (Hager & Zhang 2005).
        gained, by_trapezoid = new_value - value[active], np.vecdot(slope + new_gradient, trial - here) / 2
        gained = np.where(np.abs(gained) < _ROUNDING * np.abs(new_value), by_trapezoid, gained)
        updated = _bfgs_update(curvature[active], trial - here, slope - new_gradient)
        curvature[active] = np.where((gained > _FAST_RISE)[:, None, None], new_curvature, updated)
        better = gained > 0
        # Marquardt's rule: less damping after a success, and more after a failure.
        lighter, heavier = np.maximum(damping[active] / 5, _MIN_DAMPING), damping[active] * 6 + 1e-3
        damping[active] = np.where(better, lighter, heavier)
        moved = active[better]
        x[moved], value[moved], gradient[moved] = trial[better], new_value[better], new_gradient[better]
    return x, value


def _newton_step(gradient: Array, curvature: Array, damping: Array, free: Array) -> Array:
    """Solve (curvature + damping · I) step = gradient in the `free` coefficients. The others do not move."""
    matrix = curvature * free[:, None] * free[:, :, None]
    ridge = damping + 1e-13 * np.einsum("bii->b", matrix)  # never lost in the matrix's rounding
    matrix = matrix + ridge[:, None, None] * np.eye(free.shape[1])
    return np.linalg.solve(matrix, (gradient * free)[:, :, None])[:, :, 0]


def _worth_continuing(
    x: Array, value: Array, curvature: Array, active: Array, rise: Array, starts: int
) -> Array:
    """Which active starts lead their problem, or have neither fallen hopelessly behind its leader nor met it."""
    problems = len(x) // starts
    problem = active % problems
    leader = value.reshape(starts, problems).argmax(0)[problem] * problems + problem
    hopeless = value[leader] - value[active] > _SAFE_LEAD + _OPTIMISM * rise
    gap = x[leader] - x[active]
    has_met = np.vecdot(gap, np.matvec(curvature[leader], gap)) < _MET**2
    return (leader == active) | ~(hopeless | has_met | (np.abs(gap).max(1) < _CLOSE))


def _bfgs_update(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update of the curvature B, after a `step` s over which the gradient fell by `change` y.

    Powell's damping mixes y with B s where that is needed to keep B positive definite. Its constants are those of
    Nocedal & Wright (2006, procedure 18.2).
    """
    bs = (curvature @ step[:, :, None])[:, :, 0]
    sbs, sy = np.maximum((step * bs).sum(1), 1e-30), (step * change).sum(1)
    theta = np.where(sy < 0.2 * sbs, 0.8 * sbs / np.maximum(sbs - sy, 1e-30), 1)[:, None]
    change = theta * change + (1 - theta) * bs
    sy = (step * change).sum(1)
    update = change[:, None] * change[:, :, None] / np.maximum(sy, 1e-30)[:, None, None]
    update -= bs[:, None] * bs[:, :, None] / sbs[:, None, None]
    return curvature + np.where((sbs > 1e-14)[:, None, None], update, 0)  # no update after a negligible step


def compass_search(
    objective: Callable[[Array, Array], Array], start: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Compass search (Kolda, Lewis & Torczon 2003), for objectives that are simulated and so have no gradients.

    It tries a step in every direction, takes the best, and halves the step's reach when none is better.
    """
    x, active = np.clip(start, low, high), np.arange(len(start))
    value, reach = objective(x, active), np.full(len(x), _FIRST_REACH)
    directions = axes = np.eye(x.shape[1])
    if len(axes) <= 4:  # diagonals follow ridges, but their number grows as the square
        diagonals = [axes[i] + sign * axes[j] for i in range(len(axes)) for j in range(i) for sign in (1, -1)]
        directions = np.vstack([axes, *diagonals])
    directions = np.vstack([directions, -directions])
    progress = _Progress()
    for _ in range(_MAX_COMPASS_STEPS):
        progress.show(np.log(reach[active] / _MIN_REACH).sum())
        steps = (reach[:, None] * (high - low))[active, None] * directions
        trials = np.clip(x[active, None] + steps, low[active, None], high[active, None])
        values = objective(trials.reshape(-1, x.shape[1]), np.repeat(active, len(directions)))
        values = values.reshape(len(active), -1)
        better = values.max(1) > value[active] + _MIN_RISE
        x[active[better]] = trials[better, values.argmax(1)[better]]
        value[active[better]] = values.max(1)[better]
        reach[active[~better]] /= 2
        if not len(active := active[reach[active] > _MIN_REACH]):
            break
    return x, value
