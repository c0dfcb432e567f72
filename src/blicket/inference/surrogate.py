"""`exact` for a search over priors: the likelihood is tabulated once, on one grid, and has exact derivatives.

Each *slice* of the table (one integrand, proposition and total) is a matrix L over the grid, and its integral
under a prior is w1ᵀ L w2, where w1 and w2 are the prior's `weights`. The table does not depend on the prior, so
L w2 and w1ᵀ L give the derivatives for every parameter as well.

Where a prior makes the evidence so unlikely that interpolation or rounding could swamp it, `exact` takes over.
The grid's own error is not estimated, so a search must check its optimum with `exact`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import CACHE_ELEMENTS, TINY, Array, chunks
from blicket.inference.exact import LOG_ZERO, Integrator
from blicket.inference.grids import node_spacing, transforms
from blicket.inference.integrand import Integrand
from blicket.inference.likelihood import LikelihoodTable
from blicket.inference.priors import Prior, Priors
from blicket.inference.quadrature import Axis, Grid, continuous_axis, discrete_axis
from blicket.inference.weights import CUTOFF, Weights, weigh
from blicket.progress import track

MAX_BYTES = 2**31
_LARGE_TABLE = 2**24  # elements; a larger table is one level coarser, since most of a fit goes on reading it
_FULL_EVENTS, _LATER_SHARE = 30, 1 / 4  # the spacing allows for at most so many events plus this share of all
_SINGLE_MAX_EVENTS = 50  # with more, ordinary priors take the evidence out of single precision's range
_STRETCH = 0.5  # of the nodes at the logistic form's steps: few priors have much mass at a very high gain
_BETA_REACH = 25  # logits, beyond which the likelihood has levelled off
_EXTREME_BETAS = Prior.beta(np.array([0.02, 0.98]), np.array([50, 50]))
_PRUNING_CUTOFF = 60  # nats below the likelihood's bound
_SAFE = 1e4  # times what flooring or truncation can have changed; a smaller evidence is not trusted
_ROWS, _MIN_SLICES = 256, 8  # priors at once, and the fewest slices for efficient matrix products


class _Level(NamedTuple):
    """How fine the table is, at one `refinement`."""

    spacing: float  # in units of `exact`'s
    reach: tuple[float, float]  # logs of a gamma's parameter; beyond them the likelihood is taken as level
    largest: tuple[float, float]  # the mean and variance of the gamma prior that reaches furthest
    tolerance: float  # on the error of interpolation, and for `exact` where it takes over
    precision: type


LEVELS = {
    -2: _Level(1.5, (-10, 5), (5, 10), 5e-2, np.float32),
    -1: _Level(1.1, (-13, 5.5), (5, 10), 1e-2, np.float32),
    0: _Level(1, (-18, 8), (20, 100), 3e-3, np.float32),
    1: _Level(0.56, (-25, 8), (20, 400), 1e-4, np.float32),
    2: _Level(0.28, (-25, 8), (20, 400), 3e-6, np.float64),
}


class _Urn(NamedTuple):
    """The slices of the integrands that have one prior over totals, which form an array (outputs, totals)."""

    counts: tuple[int, float, float]  # the objects, and the blickets and non-blickets that were sorted
    slices: slice
    outputs: slice


def _counts(integrand: Integrand) -> tuple[int, float, float]:
    return integrand.objects, *integrand.sorted_counts


def _urns(integrands: Sequence[Integrand]) -> list[_Urn]:
    urns, start, first = [], 0, 0
    for counts, members in groupby(integrands, _counts):
        outputs = sum(1 + len(integrand.propositions) for integrand in members)
        end = start + outputs * (counts[0] + 1)
        urns.append(_Urn(counts, slice(start, end), slice(first, first + outputs)))
        start, first = end, first + outputs
    return urns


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
        self._firsts, self._owner = widths.cumsum() - widths, np.repeat(np.arange(len(widths)), widths)
        sizes = widths * [integrand.objects + 1 for integrand in self._integrands]
        self._first_slices = sizes.cumsum() - sizes
        self.starts, self._urns = self._firsts[np.argsort(order)], _urns(self._integrands)

        slices, events = (
            self._urns[-1].slices.stop,
            integrator.exponent * max(own.events for own in integrands),
        )
        usual = _grid(integrator, integrands, like, events, LEVELS[0])
        is_large = refinement >= 0 and slices * len(usual[0]) * len(usual[1]) > _LARGE_TABLE
        level = LEVELS[refinement - is_large]
        self._grid = _grid(integrator, integrands, like, events, level)
        self._fallback = Integrator(integrator.form, integrator.exponent, level.tolerance)
        precision = np.dtype(level.precision if events <= _SINGLE_MAX_EVENTS else np.float64)
        self._floor = math.sqrt(np.finfo(precision).tiny) * 100  # so that no product of two is subnormal
        self.nbytes = precision.itemsize * slices * len(self._grid[0]) * len(self._grid[1])
        if self.nbytes > MAX_BYTES:
            raise BlicketError(
                f"a search over priors would need a table of {self.nbytes / 2**30:.1f} GB for these questions, and "
                f"the limit is {MAX_BYTES / 2**30:.0f}. Take fewer conditions or people at once, or fix the prior."
            )
        self._tabulate(integrator, np.empty((slices, *map(len, self._grid)), precision))

    def _tabulate(self, integrator: Integrator, table: Array) -> None:
        """Fill in the table. Equal slices, as with no blickets or with interchangeable objects, are stored once."""
        tabulator = integrator.tabulator(self._grid, range(len(self._grid[0])), _PRUNING_CUTOFF, False)
        stored: dict[int, int] = {}
        sources, found = [], []
        for integrand in track(self._integrands, "Tabulating"):
            slices, *rest = _scaled(tabulator.table(integrand), self._floor)
            found.append(rest)
            for own in slices.astype(table.dtype).reshape(-1, *table.shape[1:]):
                sources.append(stored.setdefault(hash(own.tobytes()), len(stored)))
                table[sources[-1]] = own
        self._table, self._sources = table[: len(stored)], np.array(sources)
        self._scales, self._is_negated, self._log_units = map(np.hstack, zip(*found, strict=True))

    def __call__(self, priors: Priors, points: int = 1) -> Array:
        """The outputs (batch, outputs). After the first of a stencil's `points`, they are first-order expansions."""
        rows = np.arange(len(priors)).reshape(points, -1)
        parts = [
            self._outputs(priors[rows[:, part].ravel()], points) for part in chunks(rows.shape[1], _ROWS)
        ]
        return np.hstack(parts).reshape(len(priors), -1)

    def _outputs(self, priors: Priors, points: int) -> Array:
        """(points, batch, outputs)"""
        pair = priors.tempered(self._fallback.exponent)
        first, second = (
            weigh(axis, own, points, self._floor) for axis, own in zip(self._grid, pair, strict=True)
        )
        sums, errors, log_scales, peaks = self._sums(priors, points, first, second)
        evidence = np.maximum(sums[:, :, self._firsts], TINY)
        found = (sums / evidence[:, :, self._owner]).clip(0, 1)
        np.subtract(1, found, out=found, where=self._is_negated)
        found[:, :, self._firsts] = np.log(evidence) + (log_scales + self._log_units)[:, None]

        is_narrow = first.errors.any(1) | second.errors.any(1)
        lost = np.maximum(is_narrow * math.exp(-CUTOFF), self._floor)[:, None] * peaks
        least = np.maximum(
            _SAFE * lost, np.maximum.reduceat(errors, self._firsts, 1) / self._fallback.tolerance
        )
        for row, index in np.argwhere((evidence[:, 0] < least) | (self._log_units < LOG_ZERO)):
            found[row][:, self._owner == index] = self._exact(index, priors[row :: len(found)])
        return found.swapaxes(0, 1)

    def _exact(self, index: int, priors: Priors) -> Array:
        """One integrand's outputs under one prior's stencil. The table shows where `exact` must look."""
        integrand, start = self._integrands[index], self._first_slices[index]
        slices = slice(start, start + integrand.objects + 1)
        log_z_prior = self._fallback.exponent * priors[:1].log_assignment(*_counts(integrand))[0]
        weights = np.exp(log_z_prior - log_z_prior.max()) * self._scales[slices]
        likelihood = np.tensordot(weights / weights.sum(), self._table[self._sources[slices]], 1)
        logs = np.log(likelihood + self._floor)

        def guide(grid: Grid) -> tuple[Array, Array]:
            first, second = map(_linear_interpolation, self._grid, grid, strict=True)
            return first @ logs @ second.T, first @ (likelihood < self._floor) @ second.T == 0

        solution = self._fallback.solve(integrand, priors, CUTOFF - round(math.log(self._floor)), guide)
        return np.roll(solution.estimates, 1, 1)

    def _sums(self, priors: Priors, points: int, first: Weights, second: Weights) -> tuple[Array, ...]:
        """Over nodes and totals: the sums (batch, points, outputs) and their errors of interpolation (batch, outputs).

        Then for each integrand the sums' log scale, and the most that its evidence could be: (batch, integrands).
        """
        integrals = _bilinear(self._table, first, second).take(self._sources, 2) * self._scales
        size, steps = len(integrals), np.concatenate([first.steps, second.steps], 2)
        sums = np.empty((size, points, len(self._owner)))
        errors, log_scales, peaks = np.empty((3, size, len(self._owner)))
        for counts, slices, outputs in self._urns:
            logs = self._fallback.exponent * priors.log_assignment(*counts)
            logs = logs.reshape(points, size, -1).swapaxes(0, 1)
            log_scales[:, outputs] = top = logs[:, 0].max(1, keepdims=True)
            z_prior = np.exp(logs - top[:, None])
            own = integrals[:, :, slices].reshape(*integrals.shape[:2], -1, counts[0] + 1)
            changes = (own[:, 1:] @ z_prior[:, :1, :, None])[..., 0]
            sums[:, :, outputs] = z_prior @ own[:, 0].mT
            if points > 1:
                sums[:, 1:, outputs] += steps @ changes[:, :-2]
            errors[:, outputs] = np.abs(changes[:, -2:]).sum(1)
            peaks[:, outputs] = z_prior[:, 0] @ self._scales[slices].reshape(own.shape[2:]).T
        return sums, errors, log_scales[:, self._firsts], peaks[:, self._firsts]


def _grid(
    integrator: Integrator, integrands: Sequence[Integrand], like: Priors, events: float, level: _Level
) -> Grid:
    """Many events seldom sharpen the likelihood as much as they could, so it is coarser than `exact`'s."""
    mean, variance = level.largest
    extremes = {
        "gamma": Prior.gamma(np.array([0.05, mean]), np.array([0.01, variance])),
        "beta": _EXTREME_BETAS,
    }
    first, second = (extremes.get(prior.kind, prior) for prior in (like.first, like.second))
    spacing = level.spacing * float(node_spacing(0, min(events, _FULL_EVENTS + _LATER_SHARE * events)))
    shape = max(own.widest for own in integrands), any(own.asks_rule for own in integrands)
    axes = []
    for prior, scale in zip((first, second), transforms(integrator.form, first, second, *shape), strict=True):
        if scale is None:
            axes.append(discrete_axis(prior.atoms))
        else:
            scale = replace(scale, stretch=_STRETCH)
            reach = level.reach if scale.kind == "gamma" else (-_BETA_REACH, _BETA_REACH)
            axes.append(continuous_axis(scale, spacing, *scale.index_range(spacing, reach)))
    return axes[0], axes[1]


def _linear_interpolation(axis: Axis, other: Axis) -> Array:
    """The matrix that takes values on one axis to the nodes of another: (its nodes, the first's)."""
    if axis.transform is None:
        return np.eye(len(axis))
    places = np.interp(other.positions, axis.positions, np.arange(len(axis)))
    return np.maximum(1 - np.abs(places[:, None] - np.arange(len(axis))), 0)


def _scaled(table: LikelihoodTable, floor: float) -> tuple[Array, Array, Array, float]:
    """An integrand's slices, in which each total's evidence has a peak of 1, and what undoes that.

    Those are each slice's scale, whether each output is negated, and the log of the scales' unit. A proposition
    that is mostly true is stored as its negation, so that a probability near 1 keeps its digits.
    """
    unit = table.log_scale.max()
    slices = table.values * np.exp(table.log_scale - unit)
    peaks, masses = slices[0].max(1) + TINY, slices.sum((1, 2))
    is_negated = np.r_[False, masses[1:] > masses[0] / 2]
    slices[is_negated] = slices[0] - slices[is_negated]
    slices /= peaks[:, None]
    slices *= slices > floor
    return slices, np.tile(peaks, len(slices)), is_negated, unit


def _bilinear(table: Array, first: Weights, second: Weights) -> Array:
    """w1ᵀ L w2 for each slice L, then its derivatives along each axis, then each axis's error: (batch, …, slices)."""
    left = np.concatenate([first.values, first.errors[:, None]], 1, dtype=table.dtype)
    right = np.concatenate([second.values[:, 1:], second.errors[:, None]], 1, dtype=table.dtype)
    size, (count, height, width) = len(left), table.shape
    rows = np.flatnonzero(right.any((1, 2)))
    by_first, by_second = (np.zeros((*own.shape[:2], count), table.dtype) for own in (left, right))
    w1, w2, right = left[rows, 0], second.values[:, 0].astype(table.dtype), right[rows]
    for part in chunks(count, max(_MIN_SLICES, CACHE_ELEMENTS // (height * width))):
        own = table[part]
        by_first[:, :, part] = left @ (w2 @ own.reshape(-1, width).T).reshape(size, -1, height).mT
        by_second[rows, :, part] = right @ (w1 @ own).transpose(1, 2, 0)
    return np.hstack([by_first[:, :-1], by_second[:, :-1], by_first[:, -1:], by_second[:, -1:]])
