"""The integrals of `noisy_or` by the trapezoid rule, with their exact derivatives.

An axis's factor is the exp of a linear combination of the grid's `basis`, and q^a is exp(a log q). So a derivative
by any coefficient is the same integral times that coefficient's statistic. Arrays of coefficients have a leading axis
for the points of a stencil (see `models.learner.Search`), of which only the first is integrated.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, log_sigmoids

_FINER = 1.5  # times as many nodes in each grid as in the last
_MAX_NODES = 2500  # along one axis
_TAIL_NODES, _TAIL_START = 3.5, 4  # nodes for each factor of e in the log odds, once those are past the start
_NEGLIGIBLE = -230  # the log of 1e-100; a product of three such is not subnormal, which would be slow
_LEAST_SUM = 1e-60  # of products of factors that peak at 1, for that floor not to matter


class Grid(NamedTuple):
    """The trapezoid rule in the log odds of a strength w, and the same nodes on both axes."""

    basis: Array  # log w, log(1 - w), w and the log of the node's weight: (4, nodes)
    log_q: Array  # (nodes, nodes)
    corner: Array  # q - (1 - q)xy/q, as `link` needs: (nodes, nodes)


@lru_cache(8)
def make_grid(size: float, reach: float, level: int) -> Grid:
    """Nodes for integrands as sharp as `size` trials can make them, out to log odds of ± `reach`.

    They are evenly spaced in the sum of two maps. One is the arcsine, on which a binomial likelihood has the same
    width everywhere. The other is an inverse sinh, which follows the long tails of a Beta with a small shape.
    """
    density = _FINER**level

    def position(u: Array) -> Array:
        angle = 2 * np.arctan(np.tanh(u / 4))
        return density * (math.sqrt(size) * angle + _TAIL_NODES * np.arcsinh(u / _TAIL_START))

    def slope(u: Array) -> Array:
        angle = np.exp(sum(log_sigmoids(u)) / 2)
        return density * (math.sqrt(size) * angle + _TAIL_NODES / np.hypot(u, _TAIL_START))

    half = math.ceil(position(np.array(reach)))
    if 2 * half > _MAX_NODES:
        raise BlicketError(
            "the counts and priors are too sharp to integrate reliably. Use a lower evidence_weight, or "
            "priors of a smaller size."
        )
    u = np.zeros(half + 1)
    # The map is concave above 0, so Newton's method climbs to each node from below.
    while np.abs(short := np.arange(half + 1) - position(u)).max() > 1e-11:
        u += short / slope(u)
    u = np.r_[-u[:0:-1], u]
    log_not, log_w = log_sigmoids(u)
    log_q = np.logaddexp(log_w[:, None], log_not[:, None] + log_w)
    corner = np.exp(log_q) - np.exp(np.add.outer(log_w + log_not, log_w + log_not) - log_q)
    return Grid(np.stack([log_w, log_not, np.exp(log_w), -np.log(slope(u))]), log_q, corner)


def _scaled(logs: Array) -> tuple[Array, Array]:
    """exp(logs) over its greatest value along the last axis, in place; and the log of that value."""
    top = logs.max(-1)
    logs -= top[..., None]
    return _exp(logs), top


def _exp(logs: Array) -> Array:
    """In place, and no less than what is negligible."""
    return np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs)


def no_link(x: Array, grid: Grid) -> Array:
    """The log integral of the background's factor: from (points, batch, tables, 4) to (points, batch, tables)."""
    weights, top = _scaled(x[0] @ grid.basis)
    total = weights.sum(2)
    return np.log(total) + top + np.vecdot(x - x[0], weights @ grid.basis.T) / total


def link(a: Array, x: Array, y: Array, grid: Grid) -> Array:
    """The log evidence for a link, and the mean strength, for tables that share `a`: (2, points, batch, tables).

    Under small shapes, much of the mass lies along a crease where x and y both tend to 0, which no product grid
    follows. Integrating by parts along that crease gives ∫ f = ∫ f·g / (a + the two first shapes), where
    g = g_x(x) + g_y(y) + a·corner(x, y) vanishes there.
    """
    w, own_a = grid.basis[2], a[0, :, None, None]
    # g_x and g_y have the first three coefficients of x and y on this.
    g_basis = np.stack([w, w, w * (w - 1)])
    (f_x, top_x), (f_y, top_y) = _scaled(x[0] @ grid.basis), _scaled(y[0] @ grid.basis)
    g_x, g_y, power = x[0, ..., :3] @ g_basis, y[0, ..., :3] @ g_basis, _exp(own_a * grid.log_q)
    cornered = power * grid.corner
    # The marginals of f and of f·g along y. Since q is symmetric, the same products give those along x.
    along_y, corner_y = f_y * (f_x @ power), f_y * (f_x @ cornered)
    g_along_y = along_y * g_y + f_y * ((f_x * g_x) @ power) + own_a * corner_y
    total, moment, top = g_along_y.sum(2), along_y @ w, top_x + top_y
    if (is_lost := moment < _LEAST_SUM).any() and len(a) > 1:  # rare, so each point is simply integrated
        return np.hstack([link(a[[point]], x[[point]], y[[point]], grid) for point in range(len(a))])
    # Where the three factors peak far apart, their product must be taken in logs.
    for row, table in np.argwhere(is_lost):
        logs = own_a[row] * grid.log_q + np.add.outer(
            x[0, row, table] @ grid.basis, y[0, row, table] @ grid.basis
        )
        top[row, table] = logs.max()
        f, g = _exp(logs - top[row, table]), np.add.outer(g_x[row, table], g_y[row, table])
        total[row, table], moment[row, table] = (f * (g + own_a[row] * grid.corner)).sum(), f.sum(0) @ w
    sums = np.array([total, moment])[:, None]
    if len(a) > 1:
        along_x, logged = f_x * (f_y @ power), power * grid.log_q
        g_along_x = along_x * g_x + f_x * ((f_y * g_y) @ power + own_a * (f_y @ cornered))
        log_along_y = f_y * (f_x @ logged)
        g_logged = log_along_y * g_y + f_y * ((f_x * g_x) @ logged + own_a * (f_x @ (logged * grid.corner)))
        basis = grid.basis[:3].T
        by_x = [g_along_x @ basis + along_x @ g_basis.T, (f_x * ((f_y * w) @ power)) @ basis]
        by_y = [g_along_y @ basis + along_y @ g_basis.T, (along_y * w) @ basis]
        by_a = [(g_logged + corner_y).sum(2), log_along_y @ w]
        sums = sums + (a - a[0])[:, :, None] * np.array(by_a)[:, None]
        for own, slopes in (x, by_x), (y, by_y):
            sums += np.vecdot((own - own[0])[..., :3], np.array(slopes)[:, None])
    total = sums[0] / (a[:, :, None] + x[..., 0] + y[..., 0])
    return np.stack([np.log(total) + top, sums[1] / total])
