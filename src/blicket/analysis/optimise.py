"""Maximising many small problems at once, within bounds.

Starts, resamples, folds and simulated replicates all go through the model in one batch, which is where the
speed of a fit comes from. SciPy's optimisers take one problem at a time.
"""

from collections.abc import Callable

import numpy as np

from blicket.inference.arrays import Array
from blicket.progress import track

_LONGEST = 2.0  # step, on the parameters' scales


def newton(
    objective: Callable[[Array, Array], tuple[Array, Array, Array]],
    start: Array,
    low: Array,
    high: Array,
    tolerance: float,
    starts: int,
) -> tuple[Array, Array]:
    """Damped quasi-Newton ascent. Positions are (problems, coordinates); returns them and their values.

    `objective(positions, problems)` gives values, gradients and a positive estimate of the curvature. That
    estimate serves while progress is fast, and is then corrected by BFGS updates. The problems come
    `starts` times over, and a start stops early if it falls hopelessly behind, or merges with, a better one.
    """
    x, active = np.clip(start, low, high), np.arange(len(start))
    value, gradient, curvature = objective(x, active)
    damping, identity = np.full(len(x), 0.1), np.eye(x.shape[1])
    for _ in track(iter(range(300)), "Fitting"):
        g, here = gradient[active], x[active]
        moves = ~(((here <= low[active]) & (g <= 0)) | ((here >= high[active]) & (g >= 0)))
        matrix = curvature[active] * moves[:, None] * moves[:, :, None]
        ridge = damping[active] + 1e-13 * np.einsum("bii->b", matrix)
        step = np.linalg.solve(matrix + ridge[:, None, None] * identity, (g * moves)[:, :, None])[:, :, 0]
        # Heavy damping shortens the step, so a small expected gain then proves nothing.
        going = ((g * step).sum(1) * np.maximum(1, damping[active] / 1e-2) > 2 * tolerance) & (
            damping[active] < 1e9
        )
        if starts > 1:
            leader = value.reshape(starts, -1).argmax(0)[active % (len(x) // starts)] * (len(x) // starts)
            leader += active % (len(x) // starts)
            hopeless = value[leader] - value[active] > 0.3 + 30 * (g * step).sum(1) * (1 + damping[active])
            merged = np.abs(x[leader] - here).max(1) < 0.25
            going &= (leader == active) | ~(hopeless | merged)
        active, step, g, here = active[going], step[going], g[going], here[going]
        if not len(active):
            break
        step *= _LONGEST / np.maximum(np.abs(step).max(1, keepdims=True), _LONGEST)
        trial = np.clip(here + step, low[active], high[active])
        new_value, new_gradient, new_curvature = objective(trial, active)
        gain = new_value - value[active]
        updated = _bfgs(curvature[active], trial - here, g - new_gradient)
        curvature[active] = np.where((gain > 0.1)[:, None, None], new_curvature, updated)
        better = gain > 0
        damping[active] = np.where(better, np.maximum(damping[active] / 5, 1e-7), damping[active] * 6 + 1e-3)
        moved = active[better]
        x[moved], value[moved], gradient[moved] = trial[better], new_value[better], new_gradient[better]
    return x, value


def _bfgs(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update, with Powell's damping to keep the curvature positive."""
    expected = (curvature @ step[:, :, None])[:, :, 0]
    along, seen = np.maximum((step * expected).sum(1), 1e-30), (step * change).sum(1)
    mix = np.where(seen < 0.2 * along, 0.8 * along / np.maximum(along - seen, 1e-30), 1)[:, None]
    change = mix * change + (1 - mix) * expected
    seen = (step * change).sum(1)
    update = change[:, None] * change[:, :, None] / np.maximum(seen, 1e-30)[:, None, None]
    update -= expected[:, None] * expected[:, :, None] / along[:, None, None]
    return curvature + update * (along > 1e-14)[:, None, None]


def compass(
    objective: Callable[[Array, Array], Array], start: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Pattern search, for objectives that come from simulation and so have no gradients."""
    x, active = np.clip(start, low, high), np.arange(len(start))
    value, reach = objective(x, active), np.full(len(x), 1 / 8)
    axes = np.eye(x.shape[1])
    pairs = [axes[i] + sign * axes[j] for i in range(len(axes)) for j in range(i) for sign in (1, -1)]
    directions = np.vstack([axes, *pairs * (len(axes) <= 4)])  # diagonals follow ridges
    directions = np.vstack([directions, -directions])
    for _ in track(iter(range(200)), "Fitting"):
        bounds = low[active, None], high[active, None]
        trials = np.clip(
            x[active, None] + (reach[:, None] * (high - low))[active, None] * directions, *bounds
        )
        values = objective(trials.reshape(-1, x.shape[1]), np.repeat(active, len(directions)))
        values = values.reshape(len(active), -1)
        better = values.max(1) > value[active] + 1e-4
        x[active[better]], value[active[better]] = (
            trials[better, values.argmax(1)[better]],
            values.max(1)[better],
        )
        reach[active[~better]] /= 2
        if not len(active := active[reach[active] > 5e-4]):
            break
    return x, value
