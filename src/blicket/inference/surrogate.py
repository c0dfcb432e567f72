"""A fast approximation of `exact` for a search over priors: the likelihood is tabulated once and compressed.

Each *slice* of the table (one integrand, proposition and total) is a matrix L over the grid, and its integral
under a prior is w1ᵀ L w2, where w1 and w2 are the prior's quadrature weights.

- A *broad* prior smooths L so much that a few singular vectors on each axis are enough: a truncated SVD. The
  vectors are found from a few mixtures of the slices, as in the randomised range finder (Halko, Martinsson &
  Tropp 2011, "Finding structure with randomness", SIAM Review 53).
- A prior too narrow for the grid is integrated on a finer one, to which L is carried by Lagrange interpolation.
- Where the evidence is so small that the error of either could swamp it, `exact` takes over.

There is no error estimate here, so a search must check its optimum with `exact`.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from blicket.inference.arrays import CACHE_ELEMENTS, TINY, Array, chunks, distinct_rows, interpolation
from blicket.inference.exact import BASE_CURVATURE, Integrator, node_spacing, transforms
from blicket.inference.integrand import Integrand
from blicket.inference.likelihood import Tabulator
from blicket.inference.priors import Prior, Priors
from blicket.inference.quadrature import Axis, Grid, continuous_axis, discrete_axis

_BROAD_CURVATURE = 16  # a broad prior's standard deviation is at least a quarter of its mean,
_BROAD_MODE = {"gamma": 3.2, "beta": 4.8}  # and the log or logit of its mode is within a fit's bounds
_BOUNDS = {"gamma": (-25, 8), "beta": (-25, 25)}  # logs or logits; the likelihood levels off outside
_FULL_EVENTS, _LATER_SHARE = 30, 1 / 4  # the spacing allows for at most so many events plus this share of all
_SVD_TOLERANCE = 1e-8  # singular values below this share of the largest are dropped
_SPAN_TOLERANCE = 1e-11  # the same for the broad priors' own weights, which must be spanned more closely
_SKETCH_COLUMNS = 280  # comfortably more than the rank that is kept
_ORDER, _MAX_HALVINGS = 12, 10  # the points in each interpolation, and how much finer its grid can be
_FLOORS = np.array([1e-7, 1e-6, 1e-5, 1e-4])  # the least safe evidence after 0, 1, 2 and more halvings
_INTERPOLATION_TOLERANCE = 3e-3  # on the relative change in the evidence at a lower order
_REFINEMENT_FACTOR = 30  # each refinement divides the tolerances by this
_CUTOFF, _DEEP_CUTOFF = 20, 60  # nats into a prior's tails: as a rule, and where the evidence is small
_MIN_LOG_SCALE, _MIN_VALUE = -100, 1e-50  # floors under the table, so that no product is subnormal
_MIN_PAIRS = 32  # priors contracted at once, for matrix products to be efficient
_MAX_ELEMENTS = 3 * 10**7  # in the table: 240 MB
_EXTREMES = {  # the priors that the grid's transformations are chosen for, at the corners of a fit's bounds
    "gamma": Prior.gamma(np.array([0.05, 20, 1]), np.array([0.01, 100, 10])),
    "beta": Prior.beta(np.array([0.02, 0.98]), np.array([50, 50])),
}


def build_surrogate(
    integrator: Integrator, integrands: Sequence[Integrand], like: Priors, refinement: int
) -> Surrogate | None:
    """A surrogate for priors of the same kinds as `like`, or None if its table would be too large.

    Many events seldom sharpen the likelihood as much as they could, so the grid is coarser than `exact`'s. Each
    `refinement` halves its spacing and tightens the tolerances.
    """
    first, second = (_EXTREMES.get(prior.kind, prior) for prior in (like.first, like.second))
    events = integrator.exponent * max(integrand.events for integrand in integrands)
    spacing = float(node_spacing(0, min(events, _FULL_EVENTS + _LATER_SHARE * events))) / 2**refinement
    union = Integrand(
        tuple(component for integrand in integrands for component in integrand.components),
        propositions=tuple(proposition for integrand in integrands for proposition in integrand.propositions),
    )
    axes = []
    for prior, scale in zip((first, second), transforms(integrator.form, first, second, union), strict=True):
        if scale is None:
            axes.append(discrete_axis(prior.atoms))
        else:
            axes.append(continuous_axis(scale, spacing, *scale.index_range(spacing, _BOUNDS[scale.kind])))
    if sum(map(_slice_count, integrands)) * len(axes[0]) * len(axes[1]) > _MAX_ELEMENTS:
        return None
    return Surrogate(integrator, integrands, (axes[0], axes[1]), refinement)


class Surrogate:
    """What an `Integrator` gives for several integrands, as a fast function of the prior."""

    def __init__(
        self, integrator: Integrator, integrands: Sequence[Integrand], grid: Grid, refinement: int
    ) -> None:
        self._integrands, self._grid, self._exponent = integrands, grid, integrator.exponent
        self._tightening = _REFINEMENT_FACTOR**refinement
        self._fallback = Integrator(integrator.form, integrator.exponent, coarse=not refinement)
        ends = np.cumsum([_slice_count(integrand) for integrand in integrands])
        self._slices = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._table = np.empty((ends[-1], len(grid[0]), len(grid[1])))
        tabulator = Tabulator(integrator.form, integrator.exponent, grid, range(len(grid[0])), _DEEP_CUTOFF)
        self._log_peaks = [
            _tabulate(tabulator, integrand, self._table[own])
            for integrand, own in zip(integrands, self._slices, strict=True)
        ]
        self._bases, self._core = _compress(self._table, grid, _SVD_TOLERANCE / self._tightening)

    def __call__(self, priors: Priors) -> list[Array]:
        """For each integrand, the probabilities and last the log evidence: (batch, propositions + 1)."""
        pair = priors.tempered(self._exponent)
        z_priors, log_scales = self._z_priors(priors)
        sums = self._sum_totals(self._integrate(pair), z_priors, slice(None))
        unreliable, found = self._check_small(sums, pair, z_priors), []
        for index, (own, redo) in enumerate(zip(sums, unreliable, strict=True)):
            own[0, redo] = 1  # a placeholder, since it may be zero or negative
            found.append(np.vstack([np.clip(own[1:] / own[0], 0, 1), np.log(own[0]) + log_scales[index]]).T)
            if redo.any():
                found[index][redo] = self._fallback(self._integrands[index], priors[redo])
        return found

    def _z_priors(self, priors: Priors) -> tuple[list[Array], list[Array]]:
        """For each integrand, p(z) times the table's peak at each total (totals, batch), and its log scale."""
        urns = [(integrand.objects, *integrand.sorted_counts) for integrand in self._integrands]
        log_priors = {urn: self._exponent * priors.log_assignment(*urn).T for urn in set(urns)}
        logs = [log_priors[urn] + peaks[:, None] for urn, peaks in zip(urns, self._log_peaks, strict=True)]
        scales = [log.max(0) for log in logs]
        return [np.exp(log - scale) for log, scale in zip(logs, scales, strict=True)], scales

    def _sum_totals(self, integrals: Array, z_priors: list[Array], rows: Array | slice) -> list[Array]:
        """From the slices' integrals under some rows of the batch, each integrand's sums (1 + propositions, rows)."""
        return [
            np.einsum("ptb,tb->pb", integrals[own].reshape(-1, len(p), integrals.shape[1]), p[:, rows])
            for own, p in zip(self._slices, z_priors, strict=True)
        ]

    def _check_small(self, sums: list[Array], pair: tuple[Prior, Prior], z_priors: list[Array]) -> Array:
        """Correct the `sums` in place where that is cheap, and say which remain unreliable: (integrands, batch).

        The errors of compression and interpolation are relative to the table's peak, so they can swamp a small
        evidence. Below the lowest of _FLOORS it is unreliable. Below the floor for its prior's halvings, it is
        unreliable if a lower order of interpolation changes it. A prior that needs no interpolation is
        recomputed on the uncompressed table, where every term is positive and small sums keep their precision.
        """

        def recompute(rows: Array, order: int, cutoff: int) -> list[Array]:
            integrals = self._uncompressed(pair[0][rows], pair[1][rows], order, cutoff)
            return self._sum_totals(integrals, z_priors, rows)

        evidence, halvings = (
            np.array([own[0] for own in sums]),
            sum(map(_halvings, self._grid, pair, strict=True)),
        )
        unreliable, small = evidence <= _FLOORS[0], evidence <= _FLOORS.take(halvings, mode="clip")
        if (rows := (small & ~unreliable).any(0)).any():
            change = np.abs([own[0] for own in recompute(rows, _ORDER - 2, _CUTOFF)] - evidence[:, rows])
            tolerance = _INTERPOLATION_TOLERANCE / self._tightening
            unreliable[:, rows] |= small[:, rows] & (change > tolerance * evidence[:, rows])
        if (rows := unreliable.any(0) & (halvings == 0)).any():
            for own, redo, new in zip(sums, unreliable, recompute(rows, _ORDER, _DEEP_CUTOFF), strict=True):
                own[:, rows], redo[rows] = new, new[0] <= math.exp(_CUTOFF - _DEEP_CUTOFF)
        return unreliable

    def _integrate(self, pair: tuple[Prior, Prior]) -> Array:
        """Every slice's integral under each prior, from the compressed core if it is broad: (slices, batch)."""
        broad = _is_broad(pair[0]) & _is_broad(pair[1])
        integrals = np.empty((len(self._table), len(broad)))
        if len(rows := np.flatnonzero(broad)):
            left, right = (_weights(self._grid[i], pair[i][rows], self._bases[i]) for i in range(2))
            integrals[:, rows] = _bilinear(self._core, left, right)
        if len(rows := np.flatnonzero(~broad)):
            integrals[:, rows] = self._uncompressed(pair[0][rows], pair[1][rows], _ORDER, _CUTOFF)
        return integrals

    def _uncompressed(self, first: Prior, second: Prior, order: int, cutoff: int) -> Array:
        """As `_integrate`, from the whole table. That is slow, so rows with one second prior share the work."""
        distinct, which = distinct_rows(second.natural)
        rows = np.argsort(which)
        left = _weights(self._grid[0], first[rows], np.eye(len(self._grid[0])), order, cutoff)
        right = _weights(self._grid[1], second[distinct], np.eye(len(self._grid[1])), order, cutoff)
        return _bilinear(self._table, left, right, which[rows])[:, np.argsort(rows)]


def _slice_count(integrand: Integrand) -> int:
    return (1 + len(integrand.propositions)) * (integrand.objects + 1)


def _tabulate(tabulator: Tabulator, integrand: Integrand, out: Array) -> Array:
    """Write an integrand's slices to `out`, scaled to a peak of 1, and return the log peaks (totals,).

    Each total gets its own scale, since the rate's prior may favour any of them.
    """
    values, log_scale = tabulator.table(integrand)
    out = out.reshape(values.shape)
    np.multiply(values, np.exp(np.maximum(log_scale - log_scale.max(), _MIN_LOG_SCALE)), out=out)
    peaks = out[0].max(1) + TINY
    out *= 1 / peaks[:, None]
    np.maximum(out, _MIN_VALUE, out=out)
    return np.log(peaks) + log_scale.max()


def _compress(table: Array, grid: Grid, tolerance: float) -> tuple[tuple[Array, Array], Array]:
    """Bases B1, B2 (nodes, rank) and a core C (slices, rank, rank): w1ᵀ L w2 ≈ (w1ᵀ B1) C (B2ᵀ w2) if broad.

    The sketch mixes the slices with chirps, cos(f k²), which serve as random numbers and need no seed.
    """
    frequencies = np.arange(0.5, 1 + _SKETCH_COLUMNS // min(len(_broad_weights(axis)[0]) for axis in grid))
    sketch = np.tensordot(np.cos(np.outer(frequencies, np.arange(len(table)) ** 2)), table, 1)
    first_basis, first_projection = _truncated_svd(sketch, grid[0], grid[1], tolerance)
    second_basis, second_projection = _truncated_svd(sketch.mT, grid[1], grid[0], tolerance)
    halfway = (table.reshape(-1, len(grid[1])) @ second_projection).reshape(len(table), len(grid[0]), -1)
    return (first_basis, second_basis), first_projection.T @ halfway


def _truncated_svd(sketch: Array, axis: Axis, other: Axis, tolerance: float) -> tuple[Array, Array]:
    """One axis's basis and the table's projection onto it, both (nodes, rank), from a sketch (k, axis, other).

    The SVD is of the sketch as broad priors weight it, so no rank goes on detail that they would smooth away.
    """
    examples, span = _broad_weights(other)[0], _broad_weights(axis)[1]
    columns = np.hstack([*sketch[: 1 + _SKETCH_COLUMNS // len(examples)] @ examples.T])
    left, singular, right = np.linalg.svd(span @ columns, full_matrices=False)
    kept = singular > tolerance * singular[0]
    return columns @ right[kept].T / singular[kept], span.T @ left[:, kept]


@lru_cache(maxsize=16)
def _broad_weights(axis: Axis) -> tuple[Array, Array]:
    """The weights of a few broad priors (priors, nodes), and scaled singular vectors that span those of all.

    The priors come from a design of twelve curvatures, each a third of the last. Their modes are spread evenly,
    and more thinly as the priors widen, by about √3 a step. Every twelfth serves as an example.
    """
    if axis.transform is None:
        return np.eye(len(axis)), np.eye(len(axis))
    kind, found = axis.transform.kind, []
    for step in range(12):
        odds = np.exp(np.linspace(-1, 1, max(12, int(100 / 1.7**step))) * _BROAD_MODE[kind])
        natural = np.stack([np.ones_like(odds), 1 / odds] if kind == "gamma" else [1 + odds, 1 + 1 / odds], 1)
        found.append(_weights(axis, Prior(kind, _BROAD_CURVATURE / 3**step * natural), np.eye(len(axis))))
    weights = np.vstack(found)
    _, singular, vectors = np.linalg.svd(weights, full_matrices=False)
    return weights[::12], (singular[:, None] * vectors)[singular > _SPAN_TOLERANCE * singular[0]]


def _is_broad(prior: Prior) -> Array:
    """Which priors the compressed table is accurate for: (batch,)."""
    if prior.kind == "choice":
        return np.ones(len(prior.natural), bool)
    return (prior.curvature <= _BROAD_CURVATURE) & (np.abs(prior.mode) <= _BROAD_MODE[prior.kind])


def _halvings(axis: Axis, prior: Prior) -> Array:
    """How often the spacing must be halved to come within each prior's standard deviation: (batch,)."""
    ratio = axis.spacing * np.sqrt(prior.curvature + BASE_CURVATURE)
    return np.ceil(np.log2(np.maximum(ratio, 1))).clip(0, _MAX_HALVINGS).astype(int)


def _weights(axis: Axis, prior: Prior, basis: Array, order: int = _ORDER, cutoff: int = _CUTOFF) -> Array:
    """Each prior's quadrature weights on the axis's nodes, times a basis (nodes, rank): (batch, rank)."""
    if axis.transform is None:
        return _expectations(axis, prior, basis)
    halvings = _halvings(axis, prior)
    weights = np.empty((len(halvings), basis.shape[1]))
    for count in np.flatnonzero(np.bincount(halvings)).tolist():
        some = prior[rows := halvings == count]
        low, high = axis.transform.index_range(2, some.tail_bounds(cutoff))
        fine, near, matrix = _finer_axis(axis, count, 2 * low, 2 * high, order)
        weights[rows] = _expectations(fine, some, matrix @ basis[near])
    return weights


@lru_cache(maxsize=200)
def _finer_axis(axis: Axis, halvings: int, low: int, high: int, order: int) -> tuple[Axis, slice, Array]:
    """A finer axis from t = low to high, the original nodes near it, and the interpolation matrix (fine, near).

    Callers round the ends outward to even numbers, so that few of these are ever built.
    """
    assert axis.transform
    spacing = axis.spacing / 2**halvings
    fine = continuous_axis(axis.transform, spacing, math.floor(low / spacing), math.ceil(high / spacing))
    nodes, weights = interpolation(fine.index / 2**halvings - axis.index[0], len(axis), order)
    near = slice(nodes[0, 0], nodes[-1, -1] + 1)
    matrix = np.zeros((len(fine), near.stop - near.start))
    np.put_along_axis(matrix, nodes - near.start, weights, 1)
    return fine, near, matrix


def _expectations(axis: Axis, prior: Prior, values: Array) -> Array:
    """Each prior's expectation of some values (nodes, columns): (batch, columns).

    Single precision would be faster, but too rough for finite-difference gradients.
    """
    ones = np.ones(len(axis))
    terms = np.column_stack([prior.natural, -prior.log_peak, np.ones(len(prior.natural))])
    logs = terms @ np.vstack([axis.statistics, ones, axis.log_widths])
    sums = np.exp(np.maximum(logs, -_DEEP_CUTOFF, out=logs), out=logs) @ np.column_stack([values, ones])
    return sums[:, :-1] / sums[:, -1:]


def _bilinear(table: Array, left: Array, right: Array, which: Array | None = None) -> Array:
    """left[b] · table[s] · right[b], or with `right[which[b]]` if that is given: (slices, batch)."""
    flat, sums = table.reshape(-1, table.shape[2]), np.empty((len(table), len(left)))
    least = _MIN_PAIRS if which is None else 2 * _MIN_PAIRS  # about half then share a row of `right`
    for part in chunks(len(left), max(least, CACHE_ELEMENTS // len(flat))):
        if which is None:
            inner = right[part] @ flat.T
        else:
            used, places = np.unique(which[part], return_inverse=True)
            inner = (right[used] @ flat.T)[places]
        sums[:, part] = (inner.reshape(-1, *table.shape[:2]) @ left[part, :, None])[:, :, 0].T
    return sums
