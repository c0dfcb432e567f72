"""`exact` for a search over priors: the likelihood is tabulated once, on one grid, and has exact derivatives.

Each *slice* of the table (one integrand, proposition and total) is a matrix L over the grid, and its integral
under a prior is w1ᵀ L w2, where w1 and w2 are the prior's `weights`. The table does not depend on the prior, so
L w2 and w1ᵀ L give the derivatives for every parameter as well.

There is no error estimate here, so a search must check its optimum with `exact`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import CACHE_ELEMENTS, TINY, Array, chunks
from blicket.inference.exact import Integrator, node_spacing, transforms
from blicket.inference.integrand import Integrand
from blicket.inference.likelihood import Tabulator
from blicket.inference.priors import Prior, Priors
from blicket.inference.quadrature import Grid, continuous_axis, discrete_axis
from blicket.inference.weights import CUTOFF, Weights, weigh
from blicket.progress import track

_FULL_EVENTS, _LATER_SHARE = 30, 1 / 4  # the spacing allows for at most so many events plus this share of all
_STRETCH = (
    0.5  # of the nodes at the logistic form's steps, since few priors have much mass at a very high gain
)
_CUTOFF = 60  # nats below the likelihood's bound at which assignments are pruned
_MIN_LOG = -250  # a floor under the table, so that no product is subnormal
_DEEP_CUTOFF = 90  # nats; the first guess of `exact` for a prior under which the evidence is very unlikely
_ROWS, _MIN_SLICES = 256, 8  # priors at once, and the fewest slices for efficient matrix products
MAX_BYTES = 2**31
_LARGE_BYTES = 2**27  # a larger table is one level coarser, since time goes on reading it
_BETA_REACH = 25  # logits, beyond which the likelihood has levelled off
_EXTREME_BETAS = Prior.beta(np.array([0.02, 0.98]), np.array([50, 50]))


class _Level(NamedTuple):
    """How fine the table is."""

    spacing: float  # in units of `exact`'s
    reach: tuple[
        float, float
    ]  # the logs of a gamma's parameter beyond which the likelihood is taken as level
    largest: tuple[float, float]  # the mean and variance of the gamma prior that reaches furthest
    tolerance: float  # on the error of interpolation, past which `exact` takes over


_LEVELS = {
    -1: _Level(1.1, (-13, 5.5), (5, 10), 1e-2),
    0: _Level(1, (-18, 7.5), (20, 100), 3e-3),
    1: _Level(1 / 2, (-25, 8), (20, 400), 1e-4),
    2: _Level(1 / 4, (-25, 8), (20, 400), 3e-6),
}


class _Urn(NamedTuple):
    """The slices of the integrands that have one prior over totals, as an array (outputs, totals)."""

    counts: tuple[int, float, float]  # the objects, and the blickets and non-blickets that were sorted
    slices: slice
    outputs: slice


def _counts(integrand: Integrand) -> tuple[int, float, float]:
    return integrand.objects, *integrand.sorted_counts


class Surrogate:
    """What an `Integrator` gives for several integrands, as a fast function of priors of the same kinds as `like`.

    An integrand's *outputs* are its log evidence and then its probabilities. They begin at its entry in `starts`.
    """

    def __init__(
        self, integrator: Integrator, integrands: Sequence[Integrand], like: Priors, refinement: int
    ) -> None:
        order = sorted(range(len(integrands)), key=lambda index: _counts(integrands[index]))
        self._integrands = [integrands[index] for index in order]
        widths = np.array([1 + len(integrand.propositions) for integrand in self._integrands])
        sizes = widths * [integrand.objects + 1 for integrand in self._integrands]
        self._firsts, self._owner = widths.cumsum() - widths, np.repeat(np.arange(len(widths)), widths)
        self.starts = self._firsts[np.argsort(order)]
        is_large = (
            8 * sizes.sum() * math.prod(map(len, _grid(integrator, integrands, like, _LEVELS[0])))
            > _LARGE_BYTES
        )
        level = _LEVELS[max(refinement - is_large, -1)]
        self._grid = grid = _grid(integrator, integrands, like, level)
        self._tolerance = level.tolerance
        self._integrator = Integrator(integrator.form, integrator.exponent, level.tolerance)
        self.nbytes = 8 * int(sizes.sum()) * len(grid[0]) * len(grid[1])
        if self.nbytes > MAX_BYTES:
            raise BlicketError(
                f"a search over priors would need a table of {self.nbytes / 2**30:.0f} GB for these questions, and "
                f"the limit is {MAX_BYTES / 2**30:.0f}. Take fewer conditions or people at once, or fix the prior."
            )
        table, self._scales = np.empty((sizes.sum(), len(grid[0]) * len(grid[1]))), np.empty(sizes.sum())
        tables = integrator.tabulator(grid, range(len(grid[0])), _CUTOFF, False)
        self._log_scales = np.empty(len(sizes))
        for index, end in enumerate(track(sizes.cumsum().tolist(), "Tabulating")):
            own = slice(end - sizes[index], end)
            self._log_scales[index] = _tabulate(
                tables, self._integrands[index], table[own], self._scales[own]
            )
        self._table = table.reshape(len(table), len(grid[0]), len(grid[1]))
        self._urns, start, first = [], 0, 0
        for counts, members in groupby(self._integrands, _counts):
            outputs = sum(1 + len(integrand.propositions) for integrand in members)
            end = start + outputs * (counts[0] + 1)
            self._urns.append(_Urn(counts, slice(start, end), slice(first, first + outputs)))
            start, first = end, first + outputs

    def __call__(self, priors: Priors, points: int = 1) -> Array:
        """The outputs (batch, outputs). After the first of a stencil's `points`, they are first-order expansions."""
        rows = np.arange(len(priors)).reshape(points, -1)
        parts = [self._outputs(priors, rows[:, part]) for part in chunks(rows.shape[1], _ROWS)]
        return np.hstack(parts).reshape(len(priors), -1)

    def _outputs(self, priors: Priors, rows: Array) -> Array:
        """For some rows (points, batch) of the priors: (points, batch, outputs)."""
        (points, size), exponent, stencil = rows.shape, self._integrator.exponent, priors[rows.ravel()]
        first, second = (
            weigh(axis, prior, points)
            for axis, prior in zip(self._grid, stencil.tempered(exponent), strict=True)
        )
        integrals = _bilinear(self._table, first, second) * self._scales
        steps = np.concatenate([first.steps, second.steps], 2)
        sums, errors = np.empty((size, points, len(self._owner))), np.empty((size, len(self._owner)))
        log_scales, peaks = np.empty((2, size, len(self._owner)))
        for counts, slices, outputs in self._urns:
            logs = (exponent * stencil.log_assignment(*counts)).reshape(points, size, -1).swapaxes(0, 1)
            log_scales[:, outputs] = top = logs[:, 0].max(1, keepdims=True)
            z_prior = np.exp(logs - top[:, None])
            own = integrals[:, :, slices].reshape(*integrals.shape[:2], -1, counts[0] + 1)
            others = (own[:, 1:] @ z_prior[:, :1, :, None])[..., 0]
            sums[:, :, outputs], errors[:, outputs] = z_prior @ own[:, 0].mT, np.abs(others[:, -2:]).sum(1)
            if points > 1:
                sums[:, 1:, outputs] += steps @ others[:, :-2]
            peaks[:, outputs] = z_prior[:, 0] @ self._scales[slices].reshape(own.shape[2:]).T
        evidence = np.maximum(sums[:, :, self._firsts], TINY)
        found = (sums / evidence[:, :, self._owner]).clip(0, 1)
        found[:, :, self._firsts] = (
            np.log(evidence) + (log_scales[:, self._firsts] + self._log_scales)[:, None]
        )
        is_narrow = first.errors.any(1) | second.errors.any(1)
        floor = np.exp(np.where(is_narrow, 7 - CUTOFF, _MIN_LOG / 2))[:, None] * peaks[:, self._firsts]
        error = np.maximum.reduceat(errors, self._firsts, 1)
        self.rough = rough = (evidence[:, 0] < np.maximum(floor, error / self._tolerance)) | (
            self._log_scales < -1e15
        )
        for row, index in np.argwhere(rough):
            exact = self._integrator.solve(self._integrands[index], priors[rows[:, row]], _DEEP_CUTOFF)
            found[row][:, self._owner == index] = np.roll(exact.estimates, 1, 1)
        return found.swapaxes(0, 1)


def _grid(integrator: Integrator, integrands: Sequence[Integrand], like: Priors, level: _Level) -> Grid:
    """Many events seldom sharpen the likelihood as much as they could, so it is coarser than `exact`'s."""
    mean, variance = level.largest
    extremes = {
        "gamma": Prior.gamma(np.array([0.05, mean]), np.array([0.01, variance])),
        "beta": _EXTREME_BETAS,
    }
    first, second = (extremes.get(prior.kind, prior) for prior in (like.first, like.second))
    events = integrator.exponent * max(integrand.events for integrand in integrands)
    spacing = float(node_spacing(0, min(events, _FULL_EVENTS + _LATER_SHARE * events))) * level.spacing
    shape = max(each.widest for each in integrands), any(each.asks_rule for each in integrands)
    axes = []
    for prior, scale in zip((first, second), transforms(integrator.form, first, second, *shape), strict=True):
        if scale is None:
            axes.append(discrete_axis(prior.atoms))
        else:
            scale = replace(scale, stretch=_STRETCH)
            reach = level.reach if scale.kind == "gamma" else (-_BETA_REACH, _BETA_REACH)
            axes.append(continuous_axis(scale, spacing, *scale.index_range(spacing, reach)))
    return axes[0], axes[1]


def _tabulate(tables: Tabulator, integrand: Integrand, slices: Array, scales: Array) -> float:
    """Write an integrand's slices, each total's scaled to a peak of 1, and those scales. Returns their log unit."""
    values, log_scale = tables.table(integrand)
    slices, unit = slices.reshape(values.shape), log_scale.max()
    np.multiply(values, np.exp(np.maximum(log_scale - unit, _MIN_LOG)), out=slices)
    scales.reshape(values.shape[:2])[:] = peaks = slices[0].max(1) + TINY
    slices *= 1 / peaks[:, None]
    np.maximum(slices, math.exp(_MIN_LOG - 50), out=slices)
    return unit


def _bilinear(table: Array, first: Weights, second: Weights) -> Array:
    """w1ᵀ L w2 for each slice L, then its derivatives along each axis, then each axis's error: (batch, …, slices)."""
    left = np.hstack([first.values, first.errors[:, None]])
    right = np.hstack([second.values[:, 1:], second.errors[:, None]])
    size, (count, height, width) = len(left), table.shape
    rows = np.flatnonzero(right.any((1, 2)))
    by_first, by_second = np.empty((*left.shape[:2], count)), np.zeros((*right.shape[:2], count))
    w1, w2 = left[rows, 0], np.ascontiguousarray(second.values[:, 0])
    for part in chunks(count, max(_MIN_SLICES, CACHE_ELEMENTS // (height * width))):
        own = table[part]
        by_first[:, :, part] = left @ (w2 @ own.reshape(-1, width).T).reshape(size, -1, height).mT
        by_second[rows, :, part] = right[rows] @ (w1 @ own).transpose(1, 2, 0)
    return np.hstack([by_first[:, :-1], by_second[:, :-1], by_first[:, -1:], by_second[:, -1:]])
