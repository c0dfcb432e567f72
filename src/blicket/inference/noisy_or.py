"""The evidence that a contingency table gives for a generative cause (Griffiths & Tenenbaum 2005).

A *table* is (a, b, c, d): the trials with the cause, with and without the effect, and then the same without it.
A background cause has the strength x and the candidate y, so the effect's chance with both is q = x + y - xy, and

    evidence for a link = ∫∫ q^a (1 - q)^b x^c (1 - x)^d p(x) p(y) dx dy

With no link, y is 0. A preventive cause is the same with the effect's presence and absence swapped.
Whole counts under Beta priors have a closed form. Anything else is found by quadrature, in `noisy_or_grid`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import CACHE_ELEMENTS, MIN_LOG, Array, chunks, distinct_rows
from blicket.inference.noisy_or_grid import Grid, link, make_grid, no_link

SWAP_EFFECT = [1, 0, 3, 2]  # the cells of a table, with the effect's presence and absence exchanged
_TOLERANCE = 1e-7  # between two grids, in any result; the finer one is then far closer than that
_TAIL = 24  # a grid leaves out about exp(-24) of the mass


class Priors(NamedTuple):
    """A batch of independent priors on x and y. Each is a Beta density, times exp(tilt × strength)."""

    background: Array  # the two shapes: (batch, 2)
    cause: Array  # (batch, 2)
    tilts: Array  # of the background and the cause: (batch, 2)

    def where(self, rows: Array | slice) -> Priors:
        return Priors(*(own[rows] for own in self))


def evidence(
    tables: Array, allowed: Array, priors: Priors, refinement: int | None = None, points: int = 1
) -> Array:
    """The log evidence for no link, that for a link, and the mean of y given a link: (3, batch, 2, tables).

    `tables` is (batch, tables, 4). Its counts need not be whole: a likelihood's exponent multiplies them.
    `allowed` is (2, tables), for a generative link and a preventive one. One that is not has no evidence.
    With a `refinement`, the grid of that level is taken on trust; otherwise it is refined until it converges.
    The batch may be a stencil of so many `points`.
    """
    if (
        len(tables) > 1 and points == 1
    ):  # many of a fit's rows differ only in parameters that play no part here
        first, which = distinct_rows(np.hstack([tables.reshape(len(tables), -1), *priors]))
        if len(first) < len(tables):
            return evidence(tables[first], allowed, priors.where(first), refinement)[:, which]
    if not priors.tilts.any() and (tables == (whole := tables[0].astype(int))).all():
        links, terms = _expand(whole.tobytes(), allowed.tobytes())
        parts = chunks(len(tables), CACHE_ELEMENTS // len(terms.pair))
        return links.spread(np.concatenate([_binomial_sum(terms, priors.where(part)) for part in parts], 1))
    links = _Links.of(tables, allowed)
    found = _quadrature(links, priors, level := refinement or 0, points)
    while refinement is None:
        coarse, found = found, _quadrature(links, priors, level := level + 1, points)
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
        first, index = distinct_rows(np.column_stack([prevents, *own]))
        which = np.full(allowed.shape, len(first))
        which[allowed] = index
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


def _quadrature(links: _Links, priors: Priors, level: int, points: int) -> Array:
    """Each row of the batch gets a grid that depends on that row alone, and rows with the same share it."""
    # An empty table gives the priors' normalisers.
    tables, prevents = np.pad(links.tables, ((0, 0), (0, 1), (0, 0))), np.r_[links.prevents, 0]
    shapes = np.hstack(priors[:2])
    size = tables.sum(2).max(1) + np.maximum(*(own.sum(1) for own in priors[:2])) + abs(priors.tilts).max(1)
    reach = np.log1p(size) + _TAIL / np.minimum(shapes.min(1), 1)
    needs = 2 ** np.ceil(np.log2(np.column_stack([np.maximum(size, 4), reach])))[: len(tables) // points]
    found = np.empty((3, *tables.shape[:2]))
    first, which = distinct_rows(needs)
    for index, (own_size, own_reach) in enumerate(needs[first].tolist()):
        grid, rows = make_grid(own_size, own_reach, level), np.flatnonzero(which == index)
        for part in chunks(len(rows), CACHE_ELEMENTS // grid.log_q.size):
            own = np.add.outer(np.arange(points) * len(needs), rows[part]).ravel()
            found[:, own] = _on_grid(tables[own], prevents, priors.where(own), grid, points)
    return np.stack([found[0] - found[0, :, -1:], found[1] - found[1, :, -1:], found[2]])[:, :, :-1]


def _on_grid(tables: Array, prevents: Array, priors: Priors, grid: Grid, points: int) -> Array:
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
    _, which = distinct_rows(a.T)
    a, alone, x, y = (own.reshape(points, -1, *own.shape[1:]) for own in (a, alone, x, y))
    found = np.empty((3, *a.shape))
    found[0] = no_link(alone, grid)
    for group in range(which.max() + 1):  # tables with the same a share the costly q^a
        own = np.flatnonzero(which == group)
        found[1:, :, :, own] = link(a[:, :, own[0]], x[:, :, own], y[:, :, own], grid)
    found = found.reshape(3, *tables.shape[:2])
    found[:2] += priors.tilts[:, :1] * prevents
    return found
