"""Posterior probabilities and the log evidence, by adaptive quadrature over the form's two parameters.

    evidence = Σ_nodes Σ_totals p(node) p(an assignment with that total) likelihood(total, node)

A proposition's probability is the same sum, taken jointly with the proposition, over the evidence. The rule is a
product of two trapezoid rules (see `quadrature`), and each of its two errors is controlled:

- Discretisation. An axis's spacing is halved until its alternating sum is small. That sum is the error at twice
  the spacing, and exponential convergence makes ours roughly its square.
- Truncation. The priors' tails, and classes of assignments, are dropped beyond a *cutoff* in nats. It is raised
  until all that was dropped would be negligible even at the greatest possible likelihood.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import CACHE_ELEMENTS, IMPOSSIBLE, TINY, Array, chunks, distinct_rows, safe_log
from blicket.inference.enumeration import FEW_OBJECTS
from blicket.inference.forms import Form
from blicket.inference.grids import TOLERANCE, covering_grid, node_spacing
from blicket.inference.integrand import Integrand
from blicket.inference.likelihood import MAX_SHARED_NODES, Tabulator, classes_for, shared_tabulator
from blicket.inference.priors import Prior, Priors
from blicket.inference.quadrature import Axis, Grid
from blicket.progress import track

_NONSMOOTH_TOLERANCE = 3e-8  # with a kink or a jump in the form, the error is as large as that sum

_NARROW_EVENTS = 50  # several times as many make a peak so narrow that a coarse grid should find it first

_NEGLIGIBLE = 18  # nats below the evidence: exp(-18) is 1.5e-8
_NEGLIGIBLE_NODE = _NEGLIGIBLE + 6  # lower, since hundreds of nodes may be dropped together
_ROOM = 10  # times less than the tolerance, which a grid for several integrands aims at
_GUIDE_ERROR = 12  # nats below the peak, within which a guide must know the likelihood
_MIN_CUTOFF = 32  # enough for most small designs
_CUTOFF_PER_OBJECT = 1.4  # about how far each object takes the evidence below its upper bound
_MAX_CUTOFF = 1e4  # prunes nothing that is possible
LOG_ZERO = IMPOSSIBLE * 1e-15  # an impossible event falls below this, even with a tiny weight
_UNDERFLOW = 1e-200  # a scaled evidence below this may have lost terms
_SINGLE_MAX_RATE = 45  # nats; a rate prior that varies more could revive what single precision rounds to zero

_MAX_NODES, _MAX_AXIS = 3_000_000, 300_000  # on a grid and on one axis; beyond these, refuse rather than hang
_SHARED_NODES_PER_PRIOR = 5000  # a shared grid larger than this is slower than a grid for each prior
_SLAB = 2**23  # table elements held at once: 64 MB at most


# From a grid to a rough log likelihood at its nodes, and where that is more than an upper bound.
type Guide = Callable[[Grid], tuple[Array, Array]]


class ZeroProbability(BlicketError):
    """The model cannot produce what was seen."""


class Solution(NamedTuple):
    """An integrand summed on one grid under a batch of priors, with the diagnostics of that sum."""

    estimates: Array  # (batch, propositions + 1): the probabilities, and last the log evidence
    grid: Grid
    cutoff: float
    too_coarse: Array  # (batch, 2): whether each axis's alternating sum exceeds the tolerance
    needed_cutoff: Array  # (batch,): the least at which what is dropped is negligible
    underflow: Array  # (batch,): whether the evidence is too small to trust
    mass: Array  # under the batch's first prior, the posterior mass at each node: (first axis, second axis)
    totals: Array  # likewise the posterior over the total, if there are no propositions

    @property
    def marginals(self) -> tuple[Array, Array]:
        return self.mass.sum(1), self.mass.sum(0)

    @property
    def failed(self) -> Array:
        """Which priors need another grid: (batch,)."""
        return self.too_coarse.any(1) | self.underflow | (self.needed_cutoff > self.cutoff)


@lru_cache(maxsize=32)
def _enveloped(axis: Axis, prior: Prior) -> tuple[Array, Array]:
    """The priors' greatest log weight at each node, and in that unit the weights of both sums (batch, 2, nodes)."""
    logs = axis.log_weights(prior)
    return logs.max(0), np.exp(logs - logs.max(0))[:, None] * axis.signs


class Integrator:
    """Integrates for one form and one exponent (the inverse temperature).

    The error is about the square of the `tolerance`, and so within 1e-6 by default.
    """

    def __init__(self, form: Form, exponent: float, tolerance: float = TOLERANCE) -> None:
        self.form, self.exponent = form, exponent
        self.tolerance = tolerance if form.smooth else _NONSMOOTH_TOLERANCE
        self._looseness = tolerance / TOLERANCE if form.smooth else 1
        self._margin = -2 * math.log(self._looseness)  # nats; truncation may lose as much as spacing does
        self._tabulator = lru_cache(maxsize=3)(Tabulator)

    def with_room(self, margin: float) -> Self:
        """A copy whose grids can serve similar integrands: they are a little finer, and reach `margin` nats further."""
        other = copy(self)
        other._margin += margin
        other._looseness /= _ROOM
        return other

    def __call__(self, integrand: Integrand, priors: Priors) -> Array:
        """The propositions' probabilities, and last the log evidence: (batch, propositions + 1).

        Priors first try grids that they can share. Each that fails there is solved alone.
        """
        estimates = np.empty((len(priors), len(integrand.propositions) + 1))
        pending = np.ones(len(priors), bool)
        for rows, grid in self._shared_grids(integrand, priors):
            shared = self._integrate(integrand, priors[rows], grid, self._first_cutoff(integrand))
            estimates[rows], pending[rows] = shared.estimates, shared.failed
        for row in track(np.flatnonzero(pending).tolist(), "Priors"):
            estimates[row] = self.solve(integrand, priors[row : row + 1]).estimates[0]
        return estimates

    def solve(
        self, integrand: Integrand, prior: Priors, cutoff: float = 0, guide: Guide | None = None
    ) -> Solution:
        """Integrate under one prior, raising the cutoff and refining the grid until both errors are small.

        Further rows of the batch must lie very near the first. The `cutoff` is a first guess; 0 stands for the usual
        one. Many events make a narrow peak, which a `guide` can show. Without one, the first grid is `coarsening`
        times too wide, and each pass halves the spacing only where the posterior is.
        """
        cutoff = cutoff or self._first_cutoff(integrand)
        halvings = 0 if guide else int(math.log2(1 + self.exponent * integrand.events / _NARROW_EVENTS) / 2)
        grid = self._grid(integrand, prior, cutoff, coarsening := 2**halvings)
        if grid and guide:
            grid = self._guided(grid, prior, guide)
        while grid and math.prod(map(len, grid)) <= _MAX_NODES and max(map(len, grid)) <= _MAX_AXIS:
            solution = self._integrate(integrand, prior, grid, cutoff)
            if (higher := self._next_cutoff(integrand, solution)) > cutoff:
                return self.solve(integrand, prior, higher)
            halve = solution.too_coarse[0] | (coarsening > 1)
            if not halve.any():
                return solution
            grid, coarsening = self._refine(integrand, prior, solution, halve), max(1, coarsening // 2)
        raise BlicketError(
            "the belief cannot be integrated to an error of 1e-6. Use a more moderate prior, "
            "or a form that is smooth in its parameters."
        )

    def slabs(
        self, grid: Grid, cutoff: float, per_node: int, allow_single: bool = False
    ) -> Iterator[tuple[slice, Tabulator]]:
        """Slices of the first axis that fit in memory with `per_node` numbers a node, and a tabulator for each."""
        per_node = 2 ** math.ceil(math.log2(per_node))  # so that similar integrands get the same slices
        for slab in track(chunks(len(grid[0]), _SLAB // (per_node * len(grid[1]))), "Integrating"):
            yield slab, self.tabulator(grid, range(len(grid[0]))[slab], cutoff, allow_single)

    def tabulator(self, grid: Grid, rows: range, cutoff: float, allow_single: bool) -> Tabulator:
        kept = shared_tabulator if len(rows) * len(grid[1]) <= MAX_SHARED_NODES else self._tabulator
        return kept(self.form, self.exponent, grid, rows, cutoff, allow_single)

    def _first_cutoff(self, integrand: Integrand) -> float:
        """A first guess at the cutoff, rounded up to a power of √2 so that cached axes are reused."""
        wanted = max(_MIN_CUTOFF, _NEGLIGIBLE + _CUTOFF_PER_OBJECT * integrand.objects) + self._margin
        return 2 ** (math.ceil(2 * math.log2(wanted)) / 2)

    def _next_cutoff(self, integrand: Integrand, solution: Solution) -> float:
        """The cutoff that one prior's solution calls for, or an error if none would help.

        A truncated sum understates the evidence and so overstates the need: hence at most a fourfold rise.
        The result is a multiple of 8 with at least 2 nats to spare, so that one rise is usually enough.
        """
        if solution.estimates[0, -1] < LOG_ZERO:
            pruned = any(len(classes_for(self.form, own)) > 2**FEW_OBJECTS for own in integrand.components)
            if pruned and solution.cutoff < _MAX_CUTOFF:
                return _MAX_CUTOFF
            raise ZeroProbability(
                "the model gives this evidence probability zero. Check the events, or allow for "
                "exceptions with a noise or background above 0."
            )
        if solution.underflow[0]:
            raise BlicketError("the rate's prior is too extreme for this many objects. Use a milder one.")
        needed, cutoff = solution.needed_cutoff[0], solution.cutoff
        return min(4 * cutoff, 8 * math.ceil((needed + 2) / 8)) if needed > cutoff else cutoff

    def _refine(self, integrand: Integrand, prior: Priors, solution: Solution, halve: Array) -> Grid:
        """The part of a solution's grid that holds the posterior, with the spacing halved on the marked axes.

        A peak between nodes can stand above them by up to curvature · spacing² / 8, which is allowed for.
        """
        first, second = solution.grid
        curvature = self.exponent * integrand.events + solution.needed_cutoff[0]
        curvature += sum(own.curvature[0] for own in prior.tempered(self.exponent))
        floor = -_NEGLIGIBLE_NODE - self._margin - curvature * (first.spacing + second.spacing) ** 2 / 8
        keep = [safe_log(mass) > floor for mass in solution.marginals]
        return first.refine(keep[0], halve[0]), second.refine(keep[1], halve[1])

    def _guided(self, grid: Grid, prior: Priors, guide: Guide) -> Grid:
        """The part of a grid that holds the posterior, or all of it if the guide cannot tell."""
        first, second = (
            axis.log_weights(p)[0] for axis, p in zip(grid, prior.tempered(self.exponent), strict=True)
        )
        logs, is_known = guide(grid)
        logs = logs + first[:, None] + second
        keep = logs > logs.max() - _NEGLIGIBLE_NODE - self._margin
        if not is_known[logs > logs.max() - _GUIDE_ERROR].all():
            return grid
        return grid[0].refine(keep.any(1), False), grid[1].refine(keep.any(0), False)

    def _shared_grids(self, integrand: Integrand, priors: Priors) -> Iterator[tuple[Array, Grid]]:
        """Rows of the batch whose spacings are within a factor of two, and a grid for them."""
        pair, events = priors.tempered(self.exponent), self.exponent * integrand.events
        if len(priors) == 1 or any(prior.extreme for prior in pair):
            return
        octaves = np.floor(np.log2(np.stack([node_spacing(prior.curvature, events) for prior in pair], 1)))
        group = distinct_rows(octaves)[1]
        for index in np.flatnonzero(np.bincount(group) > 1):
            rows = np.flatnonzero(group == index)
            grid = self._grid(integrand, priors[rows], self._first_cutoff(integrand))
            if grid and math.prod(map(len, grid)) <= _SHARED_NODES_PER_PRIOR * len(rows):
                yield rows, grid

    def _grid(self, integrand: Integrand, priors: Priors, cutoff: float, coarsening: int = 1) -> Grid | None:
        """A grid that covers all these priors out to the cutoff, or None if it would be too large."""
        pair, events = priors.tempered(self.exponent), self.exponent * integrand.events
        shape = integrand.widest, integrand.asks_rule
        return covering_grid(self.form, pair, shape, math.ceil(events), cutoff, coarsening, self._looseness)

    def _integrate(self, integrand: Integrand, priors: Priors, grid: Grid, cutoff: float) -> Solution:
        """Apply the quadrature rule once, on this grid, and diagnose the result."""
        log_z_prior = self.exponent * priors.log_assignment(integrand.objects, *integrand.sorted_counts)
        slabs = self._sum_slabs(integrand, priors, log_z_prior, grid, cutoff)
        log_scales, slab_sums, slab_masses, slab_totals = zip(*slabs, strict=True)
        scales = np.exp(np.array(log_scales) - max(log_scales))
        sums = np.einsum("k,k...", scales, slab_sums)
        # Indexes 1 and 3 of `sums` are 0 for an axis's plain sum and 1 for its alternating sum: see `_contract`.
        evidence = np.maximum(sums[:, 0, 0, 0], TINY)
        mass = np.vstack([scale / evidence[0] * own for scale, own in zip(scales, slab_masses, strict=True)])
        ratios = sums / evidence[:, None, None, None]
        largest = np.abs(ratios).max(2)
        errors = np.stack([largest[:, :, 1].max(1), largest[:, 1].max(1)], 1)
        log_evidence = np.log(evidence) + max(log_scales) + log_z_prior.max(1)
        # No node's likelihood exceeds `log_bound`, which limits what the truncation can have lost.
        copies = Counter(integrand.components).items()
        log_bound = sum(n * classes_for(self.form, own).log_bound(self.exponent) for own, n in copies)
        return Solution(
            estimates=np.column_stack([np.clip(ratios[:, 0, 1:, 0], 0, 1), log_evidence]),
            grid=grid,
            cutoff=cutoff,
            too_coarse=errors > self.tolerance,
            needed_cutoff=_NEGLIGIBLE + self._margin + log_bound + log_z_prior.max(1) - log_evidence,
            underflow=evidence < _UNDERFLOW,
            mass=mass,
            totals=scales @ slab_totals / evidence[0],
        )

    def _sum_slabs(
        self, integrand: Integrand, priors: Priors, log_z_prior: Array, grid: Grid, cutoff: float
    ) -> Iterator[tuple[float, Array, Array, Array]]:
        """Tabulate the likelihood one slab of the grid at a time, and sum it against the priors.

        Yields a log scale and, in that unit, the sums from `_contract` and the posterior mass under the batch's
        first prior, by node (first axis, second axis) and by total.

        The priors' envelope (their maximum at each node) is moved from the weights into the table's scale, so
        that a posterior deep in their tails does not underflow. With one prior the total can be summed out as
        the table is made, which shrinks it.
        """
        envelopes, (first, second) = zip(
            *map(_enveloped, grid, priors.tempered(self.exponent), strict=True), strict=True
        )
        z_prior, early_z_prior = np.exp(log_z_prior - log_z_prior.max(1, keepdims=True)), None
        if len(priors) == 1 and integrand.propositions:
            z_prior, early_z_prior = np.ones((1, 1)), z_prior[0]
        sizes = [component.size for component in integrand.components]
        outputs = 1 + len(integrand.propositions)
        per_node = max(
            outputs * z_prior.shape[1], integrand.objects + (outputs * sizes[-1] if len(sizes) > 1 else 0)
        )
        is_mild = np.abs(np.diff(log_z_prior)).max(initial=0) * max(sizes) < _SINGLE_MAX_RATE
        allow_single = bool(is_mild and max(sizes) > FEW_OBJECTS)
        for slab, tables in self.slabs(grid, cutoff, per_node, allow_single):
            values, log_scale = tables.table(integrand, early_z_prior)
            log_scale = log_scale.reshape(-1, len(grid[1])) + envelopes[0][slab, None] + envelopes[1]
            values = values * np.exp(log_scale - log_scale.max()).ravel()
            sums = _contract(values, first[:, :, slab], second, z_prior)
            mass = (z_prior[0] @ values[0]).reshape(log_scale.shape)
            yield log_scale.max(), sums, mass, z_prior[0] * values[0].sum(1)


def _contract(values: Array, first: Array, second: Array, z_prior: Array) -> Array:
    """Sum a table's values against each axis's weights (batch, 2, nodes) and the `z_prior` (batch, totals).

    The weights are those of the plain and of the alternating sum, so the result is
    (batch, the second axis's 2, 1 + propositions, the first axis's 2).
    """
    if len(z_prior) == 1:
        values, z_prior = z_prior @ values, np.ones((1, 1))
    flat, sums = values.reshape(-1, second.shape[2]), np.empty((len(z_prior), 2, len(values), 2))
    for rows in chunks(len(z_prior), CACHE_ELEMENTS // len(flat)):
        inner = second[rows].reshape(-1, second.shape[2]) @ flat.T
        outer = inner.reshape(len(inner) // 2, -1, first.shape[2]) @ first[rows].mT
        by_total = outer.reshape(len(outer), 2, len(values), -1, 2)
        sums[rows] = np.einsum("bsptf,bt->bspf", by_total, z_prior[rows])
    return sums
