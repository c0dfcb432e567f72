"""Many priors on the same scenes, fast: one table that a search can visit thousands of times.

A prior too narrow for the table's lattice is weighed on a finer one, through which the table is interpolated.
Ordinary priors see the table so blurred that a few singular vectors on each axis carry it. Unlike
`exact`, this has no error estimate of its own, so whoever searches on it checks the optimum exactly.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from blicket.inference.arrays import Array, distinct_rows, interpolation
from blicket.inference.exact import Integrator, spacing, warps
from blicket.inference.lattice import Axis, atoms, reach, span
from blicket.inference.priors import Prior, Priors
from blicket.inference.scenes import Scene
from blicket.inference.tables import Tabulator

# An ordinary prior has a spread of at least a quarter of its mean, and a centre that a fit might reach.
_SHARPEST = 16
_FURTHEST = {"gamma": 3.2, "beta": 4.8}
_PRECISION = 1e-8  # singular values below this share of the largest are dropped
# Evidence this far below the table's peak may be lost in that, or in interpolation, which loses more the more
# halvings a prior needs. Below the first it is integrated afresh; below the others, if interpolation is unsure.
_FLOORS = np.array([1e-7, 1e-6, 1e-5, 1e-4])
_UNSURE = 3e-3  # the relative change in the evidence from interpolating at a lower order
_ORDER = 12
_TAILS, _DEEP_TAILS = 20, 60  # nats below its peak to which a prior is followed
_SKETCH = 280  # columns, each a mixture of lines under one prior, from which an axis's vectors are found
_MAX_LATTICES = 200
_MAX_SIZE = 3 * 10**7  # table elements

# The priors that the lattice is laid out for; others are right as far as the table levels off.
_BROAD = {
    "gamma": Prior.gamma(np.array([0.05, 20, 1]), np.array([0.01, 100, 10])),
    "beta": Prior.beta(np.array([0.02, 0.98]), np.array([50, 50])),
}


@lru_cache(maxsize=_MAX_LATTICES)
def _finer(axis: Axis, level: int, first: int, last: int, order: int) -> tuple[Axis, slice, Array]:
    """A stretch of lattice with the spacing halved `level` times, the nodes near it, and how they interpolate it."""
    assert axis.warp
    step = axis.spacing / 2**level
    fine = span(axis.warp, step, math.floor(2 * first / step), math.ceil(2 * last / step))
    nodes, weights = interpolation(fine.index / 2**level - axis.index[0], len(axis), order)
    near = slice(nodes[0, 0], nodes[-1, -1] + 1)
    matrix = np.zeros((len(fine), near.stop - near.start))
    np.put_along_axis(matrix, nodes - near.start, weights, 1)
    return fine, near, matrix


def _weighed(axis: Axis, prior: Prior, values: Array) -> Array:
    """Each prior's mean of some values (nodes, columns)."""
    # Single precision would be faster, but too rough for gradients by differences.
    ones = np.ones(len(axis))
    terms = np.column_stack([prior.natural, -prior.log_peak, np.ones(len(prior.natural))])
    logs = terms @ np.vstack([axis.statistics, ones, axis.log_widths])
    sums = np.exp(np.maximum(logs, -_DEEP_TAILS, out=logs), out=logs) @ np.column_stack([values, ones])
    return sums[:, :-1] / sums[:, -1:]


def _levels(axis: Axis, prior: Prior) -> Array:
    """How many times each prior needs the spacing halved."""
    return (
        np.ceil(np.log2(np.maximum(axis.spacing * np.sqrt(prior.sharpness + 3.5), 1))).clip(0, 10).astype(int)
    )


def _coordinates(
    axis: Axis, prior: Prior, basis: Array | None = None, order: int = _ORDER, tails: int = _TAILS
) -> Array:
    """Each prior's weights on the axis's nodes or, if it is given, in a basis (nodes, rank)."""
    if axis.warp is None:
        return _weighed(axis, prior, np.eye(len(axis)) if basis is None else basis)
    levels = _levels(axis, prior)
    found = np.zeros((len(levels), len(axis) if basis is None else basis.shape[1]))
    for level in np.flatnonzero(np.bincount(levels)).tolist():
        some = prior[rows := levels == level]
        # Ends are rounded outward, so that few lattices are ever built.
        fine, near, matrix = _finer(axis, level, *reach(axis.warp, 2, some.window(tails)), order)
        if basis is None:
            found[rows, near] = _weighed(fine, some, matrix)
        else:
            found[rows] = _weighed(fine, some, matrix @ basis[near])
    return found


def _ordinary(prior: Prior) -> Array:
    if prior.family == "choice":
        return np.ones(len(prior.natural), bool)
    return (prior.sharpness <= _SHARPEST) & (np.abs(prior.centre) <= _FURTHEST[prior.family])


@lru_cache(maxsize=16)
def _examples(axis: Axis) -> tuple[Array, Array]:
    """The weights (priors, nodes) of a few ordinary priors, and vectors that span those of all, by importance."""
    if axis.warp is None:
        return np.eye(len(axis)), np.eye(len(axis))
    family, found = axis.warp.family, []
    for step in range(12):
        odds = np.exp(np.linspace(-1, 1, max(12, int(100 / 1.7**step))) * _FURTHEST[family])
        natural = np.stack([odds**0, 1 / odds] if family == "gamma" else [1 + odds, 1 + 1 / odds], 1)
        found.append(_coordinates(axis, Prior(family, _SHARPEST / 3**step * natural)))
    weights = np.vstack(found)
    _, strengths, vectors = np.linalg.svd(weights, full_matrices=False)
    return weights[::12], (strengths[:, None] * vectors)[strengths > 1e-11 * strengths[0]]


def _compression(sketch: Array, axis: Axis, other: Axis, precision: float) -> tuple[Array, Array]:
    """Matrices (nodes, rank) that reduce an ordinary prior, and lines (lines, axis, other), to few numbers."""
    views, vectors = _examples(other)[0], _examples(axis)[1]
    seen = np.hstack([*sketch[: 1 + _SKETCH // len(views)] @ views.T])
    left, strengths, right = np.linalg.svd(vectors @ seen, full_matrices=False)
    kept = strengths > precision * strengths[0]
    return seen @ right[kept].T / strengths[kept], vectors.T @ left[:, kept]


class Surface:
    """Scenes' probabilities and log evidence as a quick function of the prior.

    Each `refinement` halves the lattice's spacing.
    """

    def __init__(
        self, integrator: Integrator, scenes: Sequence[Scene], like: Priors, refinement: int
    ) -> None:
        finer = 30**refinement
        self.integrator, self.scenes, self._unsure = integrator, scenes, _UNSURE / finer
        self._fallback = Integrator(integrator.form, integrator.power, hasty=not refinement)
        broad = [_BROAD.get(prior.family, prior) for prior in (like.first, like.second)]
        # Long runs of events seldom sharpen the table as much as they could, and the optimum's check will tell.
        events = integrator.power * max(scene.events for scene in scenes)
        step = float(spacing(0, min(events, 30 + events / 4))) / 2**refinement
        blocks = tuple(block for scene in scenes for block in scene.blocks)
        whole = Scene(blocks, rows=tuple(row for scene in scenes for row in scene.rows))
        self._axes = axes = [
            span(warp, step, *reach(warp, step, (-25, 8 if warp.family == "gamma" else 25)))
            if warp
            else atoms(prior.atoms)
            for prior, warp in zip(broad, warps(integrator.form, broad[0], broad[1], whole), strict=True)
        ]
        shape = len(axes[0]), len(axes[1])
        ends = np.cumsum([0, *((1 + len(scene.rows)) * (scene.objects + 1) for scene in scenes)])
        self._too_large = ends[-1] * math.prod(shape) > _MAX_SIZE
        if self._too_large:
            return
        self._spans, self._peaks = [slice(*pair) for pair in pairwise(ends)], []
        tabulator = Tabulator(integrator.form, axes[0].values, axes[1].values, integrator.power, 60)
        table = np.empty((ends[-1], *shape))
        for scene, lines in zip(scenes, self._spans, strict=True):
            values, log_scale = tabulator.scene(scene)
            own = table[lines].reshape(values.shape)
            np.multiply(values, np.exp(np.maximum(log_scale - log_scale.max(), -100)), out=own)
            # Each number of blickets gets its own scale, since the rate's prior may favour any of them.
            peaks = own[0].max(1) + 1e-300
            own *= 1 / peaks[:, None]
            np.maximum(own, 1e-50, out=own)  # products stay clear of slow, tiny numbers
            self._peaks.append(np.log(peaks) + log_scale.max())
        # Some arbitrary mixtures of the lines stand for them all.
        mixtures = np.arange(0.5, 1 + _SKETCH // min(len(_examples(axis)[0]) for axis in axes))
        sketch = np.tensordot(np.cos(np.outer(mixtures, np.arange(len(table)) ** 2)), table, 1)
        into_first, onto_first = _compression(sketch, axes[0], axes[1], _PRECISION / finer)
        into_second, onto_second = _compression(sketch.mT, axes[1], axes[0], _PRECISION / finer)
        self._bases, self._table = (into_first, into_second), table
        self._core = onto_first.T @ (table.reshape(-1, shape[1]) @ onto_second).reshape(
            len(table), shape[0], -1
        )

    def __call__(self, priors: Priors) -> list[tuple[Array, Array]]:
        """For each scene, the rows' probabilities (batch, rows) and the log evidence (batch,)."""
        if self._too_large:
            return [self.integrator(scene, priors) for scene in self.scenes]
        pair = priors.tempered(self.integrator.power)
        tops, rates, urns = [], [], {}
        for scene, peaks in zip(self.scenes, self._peaks, strict=True):
            if (urn := (scene.objects, scene.blickets, scene.non_blickets)) not in urns:
                urns[urn] = self.integrator.power * priors.log_assignment(*urn).T
            log_rate = urns[urn] + peaks[:, None]
            tops.append(log_rate.max(0))
            rates.append(np.exp(log_rate - tops[-1]))

        def summed(sums: Array, rows: Array | slice) -> list[Array]:
            return [
                np.einsum("lmb,mb->lb", sums[lines].reshape(-1, len(rate), sums.shape[1]), rate[:, rows])
                for lines, rate in zip(self._spans, rates, strict=True)
            ]

        def afresh(rows: Array, order: int, tails: int) -> list[Array]:
            whole = np.zeros(rows.sum(), bool)
            return summed(self._sums((pair[0][rows], pair[1][rows]), whole, order, tails), rows)

        totals = summed(self._sums(pair, _ordinary(pair[0]) & _ordinary(pair[1])), slice(None))
        evidence, levels = np.array([own[0] for own in totals]), sum(map(_levels, self._axes, pair))
        lost, floor = evidence <= _FLOORS[0], _FLOORS.take(levels, mode="clip")
        if (doubtful := ((evidence <= floor) & ~lost).any(0)).any():
            low, again = evidence[:, doubtful], [own[0] for own in afresh(doubtful, _ORDER - 2, _TAILS)]
            lost[:, doubtful] |= (low <= floor[doubtful]) & (np.abs(again - low) > self._unsure * low)
        # With neither compression nor interpolation, every term is positive and small sums keep their precision.
        if (deep := lost.any(0) & (levels == 0)).any():
            for own, redo, new in zip(totals, lost, afresh(deep, _ORDER, _DEEP_TAILS), strict=True):
                own[:, deep], redo[deep] = new, new[0] <= math.exp(_TAILS - _DEEP_TAILS)
        found = []
        for scene, own, top, redo in zip(self.scenes, totals, tops, lost, strict=True):
            own[0, redo] = 1
            probabilities, log_evidence = np.clip(own[1:] / own[0], 0, 1).T, np.log(own[0]) + top
            if redo.any():
                probabilities[redo], log_evidence[redo] = self._fallback(scene, priors[redo])
            found.append((probabilities, log_evidence))
        return found

    def _sums(
        self, pair: tuple[Prior, Prior], ordinary: Array, order: int = _ORDER, tails: int = _TAILS
    ) -> Array:
        """Every line of the table, averaged over each pair of priors: (lines, batch).

        For the `ordinary` pairs, the compressed core stands in for the table.
        """
        sums, (first, second) = np.empty((len(self._table), len(ordinary))), self._axes
        if len(rows := np.flatnonzero(ordinary)):
            left, right = (
                _coordinates(axis, prior[rows], basis, order)
                for axis, prior, basis in zip(self._axes, pair, self._bases, strict=True)
            )
            sums[:, rows] = _contracted(self._core, left, right, None)
        if len(rows := np.flatnonzero(~ordinary)):
            # The whole table is dear, and a gradient's rows mostly share their second prior.
            firsts, which = distinct_rows(pair[1].natural[rows])
            right = _coordinates(second, pair[1][rows[firsts]], None, order, tails)
            rows, which = rows[np.argsort(which)], np.sort(which)
            left = _coordinates(first, pair[0][rows], None, order, tails)
            sums[:, rows] = _contracted(self._table, left, right, which)
        return sums


def _contracted(table: Array, left: Array, right: Array, which: Array | None) -> Array:
    """A table's lines between pairs of weights: (lines, pairs). `which`, if given, picks rows of `right`."""
    flat, sums = table.reshape(-1, table.shape[2]), np.empty((len(table), len(left)))
    step = max(32 if which is None else 64, 2**17 // len(flat))
    for part in (slice(start, start + step) for start in range(0, len(left), step)):
        if which is None:
            inner = right[part] @ flat.T
        else:
            used, places = np.unique(which[part], return_inverse=True)
            inner = (right[used] @ flat.T)[places]
        sums[:, part] = (inner.reshape(-1, *table.shape[:2]) @ left[part, :, None])[:, :, 0].T
    return sums
