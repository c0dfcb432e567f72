"""The evidence that a contingency table gives for a generative cause (Griffiths & Tenenbaum 2005).

A *table* is (a, b, c, d): the trials with the cause, with and without the effect, and then the same without it.
A background cause has the strength x and the candidate y, so the effect's chance with both is q = x + y - xy, and

    evidence for a link = ∫∫ q^a (1 - q)^b x^c (1 - x)^d p(x) p(y) dx dy

With no link, y is 0. A preventive cause is the same with the effect's presence and absence swapped.
Whole counts under Beta priors have a closed form. Anything else is found by quadrature.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import CACHE_ELEMENTS, MIN_LOG, Array, chunks, distinct_rows, log_sigmoids

SWAP_EFFECT = [1, 0, 3, 2]  # the cells of a table, with the effect's presence and absence exchanged
_TOLERANCE = 1e-7  # between two grids, in any result; the finer one is then far closer than that
_FINER = 1.5  # times as many nodes in each grid as in the last
_MAX_NODES = 2500  # along one axis
_TAIL = 24  # the grid leaves out about exp(-24) of the mass
_TAIL_NODES, _TAIL_START = 3.5, 4  # nodes for each factor of e in the log odds, once those are past the start
_NEGLIGIBLE = -230  # the log of 1e-100; a product of three such is not subnormal, which would be slow
_LEAST_SUM = 1e-60  # of products of factors that peak at 1, for that floor not to matter


class Priors(NamedTuple):
    """A batch of independent priors on x and y. Each is a Beta density, times exp(tilt × strength)."""

    background: Array  # the two shapes: (batch, 2)
    cause: Array  # (batch, 2)
    tilts: Array  # of the background and the cause: (batch, 2)

    def where(self, rows: Array | slice) -> Priors:
        return Priors(*(own[rows] for own in self))


def evidence(tables: Array, allowed: Array, priors: Priors, refinement: int | None = None) -> Array:
    """The log evidence for no link, that for a link, and the mean of y given a link: (3, batch, 2, tables).

    `tables` is (batch, tables, 4). Its counts need not be whole: a likelihood's exponent multiplies them.
    `allowed` is (2, tables), for a generative link and a preventive one. One that is not has no evidence.
    With a `refinement`, the grid of that level is taken on trust; otherwise it is refined until it converges.
    """
    if len(tables) > 1:  # many of a fit's rows differ only in parameters that play no part here
        first, which = distinct_rows(np.hstack([tables.reshape(len(tables), -1), *priors]))
        if len(first) < len(tables):
            return evidence(tables[first], allowed, priors.where(first), refinement)[:, which]
    if not priors.tilts.any() and (tables == (whole := tables[0].astype(int))).all():
        links, terms = _expand(whole.tobytes(), allowed.tobytes())
        parts = chunks(len(tables), CACHE_ELEMENTS // len(terms.pair))
        return links.spread(np.concatenate([_binomial_sum(terms, priors.where(part)) for part in parts], 1))
    links = _Links.of(tables, allowed)
    found = _quadrature(links, priors, level := refinement or 0)
    while refinement is None:
        coarse, found = found, _quadrature(links, priors, level := level + 1)
        if np.abs(found - coarse).max() < _TOLERANCE:
            break
    return links.spread(found)


class _Links(NamedTuple):
    """The distinct integrals that are wanted. Where a link `prevents`, its table's effect is swapped."""

    tables: Array  # (batch, links, 4)
    prevents: Array  # (links,)
    which: Array  # link each direction of each given table is, or one past the last: (2, tables)

    @staticmethod
    def of(tables: Array, allowed: Array) -> _Links:
        own = np.stack([tables, tables[..., SWAP_EFFECT]], 1)[:, allowed]
        prevents = allowed.nonzero()[0]
        first, link = distinct_rows(np.column_stack([prevents, *own]))
        which = np.full(allowed.shape, len(first))
        which[allowed] = link
        return _Links(own[:, first], prevents[first], which)

    def spread(self, found: Array) -> Array:
        """From (3, batch, links) to (3, batch, 2, tables)."""
        ruled_out = np.full((*found.shape[:2], 1), -np.inf)
        ruled_out[2] = 0
        return np.concatenate([found, ruled_out], 2).take(self.which, 2)


class _Terms(NamedTuple):
    """The expansion of q^a = (x + y(1 - x))^a, in which k of the a effects are owed to y alone.

    A term is ways × x^yes (1 - x)^no × y^k (1 - y)^b. Each link has a run of terms.
    """

    starts: Array  # of the runs
    lengths: Array
    effects: Array  # each link's trials with the effect, those without it, and all: (3, links)
    log_ways: Array
    yes: Array
    no: Array
    k: Array  # with `b`, the distinct powers of y, which many terms share
    b: Array
    pair: Array  # which of those each term has


@lru_cache(4)
def _expand(table_bytes: bytes, allowed_bytes: bytes) -> tuple[_Links, _Terms]:
    """No prior affects this, so a fit does it once."""
    tables = np.frombuffer(table_bytes, int).reshape(1, -1, 4)
    links = _Links.of(tables, np.frombuffer(allowed_bytes, bool).reshape(2, -1))
    (tables,), lengths = links.tables, links.tables[0, :, 0] + 1
    starts, (a, b, c, d) = lengths.cumsum() - lengths, tables.repeat(lengths, 0).T
    k = np.arange(len(a)) - starts.repeat(lengths)
    factorial = _log_rising(np.ones(1), a.max())[0]
    log_ways = factorial[a] - factorial[k] - factorial[a - k]
    # The powers of x are those of the background's own strength, so a preventive link's are swapped back.
    powers, effects = np.array([c + a - k, d + b + k]), (tables[:, :2] + tables[:, 2:]).T
    yes, no = np.where(links.prevents.repeat(lengths), powers[::-1], powers)
    effects = np.vstack([np.where(links.prevents, effects[::-1], effects), effects.sum(0)])
    first, pair = distinct_rows(np.column_stack([k, b]))
    return links, _Terms(starts, lengths, effects, log_ways, yes, no, k[first], b[first], pair)


def _binomial_sum(terms: _Terms, priors: Priors) -> Array:
    """Under a Beta prior, E[w^m (1 - w)^n] is a ratio of rising factorials. So each term's integral is known."""
    (present, absent, trials), k, b, starts = terms.effects, terms.k, terms.b, terms.starts
    size = priors.cause.sum(1)
    firsts = np.array([*priors.background.T, priors.background.sum(1), *priors.cause.T, size])
    x_yes, x_no, x_all, y_yes, y_no, y_all = _log_rising(firsts, trials.max())
    over_y = y_yes.take(k, 1) + y_no.take(b, 1) - y_all.take(k + b, 1)
    logs = x_yes.take(terms.yes, 1) + x_no.take(terms.no, 1) + over_y.take(terms.pair, 1) + terms.log_ways
    top = np.maximum.reduceat(logs, starts, 1)
    shares = np.exp(np.maximum(logs - top.repeat(terms.lengths, 1), MIN_LOG))
    total = np.add.reduceat(shares, starts, 1)
    means = (priors.cause[:, :1] + k) / (size[:, None] + (k + b))
    strength = np.add.reduceat(shares * means.take(terms.pair, 1), starts, 1) / total
    found = np.array([x_yes.take(present, 1) + x_no.take(absent, 1), np.log(total) + top, strength])
    found[:2] -= x_all.take(trials, 1)
    return found


def _log_rising(first: Array, most: int) -> Array:
    """The log of first · (first + 1) ⋯ to each number of factors from 0 to `most`, along a new last axis."""
    logs = np.zeros((*first.shape, most + 1))
    np.cumsum(np.log(first[..., None] + np.arange(most)), -1, out=logs[..., 1:])
    return logs


class _Grid(NamedTuple):
    """The trapezoid rule in the log odds of a strength w, and the same nodes on both axes."""

    basis: Array  # log w, log(1 - w), w and the log of the node's weight: (4, nodes)
    log_q: Array  # (nodes, nodes)
    corner: Array  # q - (1 - q)xy/q, as `_link` needs: (nodes, nodes)


@lru_cache(8)
def _grid(size: float, reach: float, level: int) -> _Grid:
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
    return _Grid(np.stack([log_w, log_not, np.exp(log_w), -np.log(slope(u))]), log_q, corner)


def _quadrature(links: _Links, priors: Priors, level: int) -> Array:
    """Each row of the batch gets a grid that depends on that row alone, and rows with the same share it."""
    # An empty table gives the priors' normalisers.
    tables, prevents = np.pad(links.tables, ((0, 0), (0, 1), (0, 0))), np.r_[links.prevents, 0]
    shapes = np.hstack(priors[:2])
    size = tables.sum(2).max(1) + np.maximum(*(own.sum(1) for own in priors[:2])) + abs(priors.tilts).max(1)
    reach = np.log1p(size) + _TAIL / np.minimum(shapes.min(1), 1)
    needs = 2 ** np.ceil(np.log2(np.column_stack([np.maximum(size, 4), reach])))
    found = np.empty((3, *tables.shape[:2]))
    first, which = distinct_rows(needs)
    for index, (own_size, own_reach) in enumerate(needs[first].tolist()):
        grid, rows = _grid(own_size, own_reach, level), np.flatnonzero(which == index)
        for part in chunks(len(rows), CACHE_ELEMENTS // grid.log_q.size):
            found[:, rows[part]] = _on_grid(tables[rows[part]], prevents, priors.where(rows[part]), grid)
    return np.stack([found[0] - found[0, :, -1:], found[1] - found[1, :, -1:], found[2]])[:, :, :-1]


def _on_grid(tables: Array, prevents: Array, priors: Priors, grid: _Grid) -> Array:
    """The three results, with priors that are not normalised: (3, batch, links)."""
    a, b, c, d = np.moveaxis(tables, 2, 0)

    def factor(shapes: Array, yes: Array, no: Array, tilt: Array) -> Array:
        """The coefficients of the grid's basis in the log of one axis's factor: (batch, links, 4)."""
        return np.stack(np.broadcast_arrays(shapes[..., 0] + yes, shapes[..., 1] + no, tilt, 1), 2)

    # For a preventive link, x stands for 1 - x, and exp(tilt · (1 - x)) leaves a constant factor.
    background = np.stack([priors.background, priors.background[:, ::-1]], 1)[:, prevents]
    tilt = priors.tilts[:, :1] * (1 - 2 * prevents)
    alone, x = factor(background, a + c, b + d, tilt), factor(background, c, b + d, tilt)
    y = factor(priors.cause[:, None], np.zeros_like(b), b, priors.tilts[:, 1:])
    found = np.empty((3, *a.shape))
    _, which = distinct_rows(a.T)
    for group in range(which.max() + 1):  # tables with the same a share the costly q^a
        own = np.flatnonzero(which == group)
        weights, top = _scaled(alone[:, own] @ grid.basis)
        found[0][:, own] = np.log(weights.sum(2)) + top
        found[1:, :, own] = _link(a[:, own[0]], x[:, own], y[:, own], grid)
    found[:2] += priors.tilts[:, :1] * prevents
    return found


def _scaled(logs: Array) -> tuple[Array, Array]:
    """exp(logs) over its greatest value along the last axis, in place; and the log of that value."""
    top = logs.max(-1)
    logs -= top[..., None]
    return _exp(logs), top


def _exp(logs: Array) -> Array:
    """In place, and no less than what is negligible."""
    return np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs)


def _link(a: Array, x: Array, y: Array, grid: _Grid) -> Array:
    """The log evidence for a link, and the mean strength, for tables that share `a`: (2, batch, tables).

    Under small shapes, much of the mass lies along a crease where x and y both tend to 0, which no product grid
    follows. Integrating by parts along that crease gives ∫ f = ∫ f·g / (a + the two first shapes), where
    g = g_x(x) + g_y(y) + a·corner(x, y) vanishes there.
    """
    w = grid.basis[2]
    g_basis = np.stack(
        [w, w, w * (w - 1)], 1
    )  # g_x and g_y have the first three coefficients of x and y on this
    (f_x, top_x), (f_y, top_y) = _scaled(x @ grid.basis), _scaled(y @ grid.basis)
    power = _exp(np.multiply.outer(a, grid.log_q))
    by_x, by_y = (f_x * (f_y @ power)) @ g_basis, (f_y * (f_x @ power)) @ g_basis  # q is symmetric in x and y
    power *= grid.corner
    total = (
        np.vecdot(by_x, x[..., :3]) + np.vecdot(by_y, y[..., :3]) + a[:, None] * np.vecdot(f_x @ power, f_y)
    )
    moment, top = by_y[..., 0], top_x + top_y
    # Where the three factors peak far apart, their product must be taken in logs.
    for row, link in np.argwhere(moment < _LEAST_SUM):
        own_x, own_y = x[row, link], y[row, link]
        logs = a[row] * grid.log_q + np.add.outer(own_x @ grid.basis, own_y @ grid.basis)
        top[row, link] = logs.max()
        f = _exp(logs - top[row, link])
        total[row, link] = (
            f * (np.add.outer(g_basis @ own_x[:3], g_basis @ own_y[:3]) + a[row] * grid.corner)
        ).sum()
        moment[row, link] = f.sum(0) @ w
    total /= a[:, None] + x[..., 0] + y[..., 0]
    return np.stack([np.log(total) + top, moment / total])
