"""Many priors on the same scenes, fast: one compressed table that a search can visit thousands of times.

The table is smooth in both parameters, so a few singular vectors on each axis carry it. A prior too
narrow for the lattice is weighed on a finer one, through which those vectors are interpolated. Unlike
`exact`, this has no error estimate of its own, so whoever searches on it checks the optimum exactly.
"""

import math
from collections.abc import Sequence

import numpy as np

from blicket.inference.arrays import Array, interpolation
from blicket.inference.exact import Integrator, spacing, warps
from blicket.inference.lattice import Axis, atoms, reach, span
from blicket.inference.priors import Prior, Priors
from blicket.inference.scenes import Scene
from blicket.inference.tables import Tabulator

_RANK = 1e-15  # squared singular values below this share of the largest are dropped
# Evidence this far below the table's peak is lost in that, and is integrated exactly. Interpolation loses
# more, so the floor rises with the number of halvings that a prior needs.
_FLOORS = np.array([1e-7, 1e-6, 1e-5, 1e-4])
_MAX_LATTICES = 200
_MAX_SIZE = 3 * 10**7  # table elements

# The priors that the lattice is laid out for; others are right as far as the table levels off.
_BROAD = {
    "gamma": Prior.gamma(np.array([0.05, 20, 1]), np.array([0.01, 100, 10])),
    "beta": Prior.beta(np.array([0.02, 0.98]), np.array([50, 50])),
}


class _Projection:
    """From a batch of priors on one axis to their coordinates in a basis."""

    def __init__(self, axis: Axis, basis: Array) -> None:
        self.axis, self.basis = axis, basis
        self._finer: dict[tuple[int, int, int], tuple[Axis, Array]] = {}

    def __call__(self, prior: Prior) -> tuple[Array, Array]:
        """The coordinates, and how many times each prior needed the spacing halved."""
        axis = self.axis
        if axis.warp is None:
            return _weights(axis, prior) @ self.basis, np.zeros(len(prior.natural), int)
        levels = np.ceil(np.log2(axis.spacing * np.sqrt(prior.sharpness + 3.5))).clip(0, 10).astype(int)
        coordinates = np.empty((len(levels), self.basis.shape[1]))
        for level in np.unique(levels):
            # Ends are rounded outward, so that few lattices are ever built.
            first, last = reach(axis.warp, 2, (some := prior[levels == level]).window(20))
            if (key := (level, first, last)) not in self._finer:
                if len(self._finer) >= _MAX_LATTICES:
                    del self._finer[next(iter(self._finer))]
                step = axis.spacing / 2**level
                fine = span(axis.warp, step, math.floor(2 * first / step), math.ceil(2 * last / step))
                nodes, weights = interpolation(fine.index / 2**level - axis.index[0], len(axis), 12)
                self._finer[key] = fine, np.einsum("fo,for->fr", weights, self.basis[nodes])
            fine, basis = self._finer[key]
            coordinates[levels == level] = _weights(fine, some) @ basis
        return coordinates, levels


def _weights(axis: Axis, prior: Prior) -> Array:
    logs = axis.log_weights(prior)
    logs -= logs.max(1, keepdims=True)
    # Single precision would be faster, but too rough for gradients by differences.
    weights = np.exp(np.maximum(logs, -60, out=logs), out=logs)
    return weights / weights.sum(1, keepdims=True)


def _basis(gram: Array) -> Array:
    strengths, vectors = np.linalg.eigh(gram)
    return vectors[:, strengths > _RANK * strengths[-1]]


class Surface:
    """Scenes' probabilities and log evidence as a quick function of the prior.

    Each `refinement` halves the lattice's spacing.
    """

    def __init__(
        self, integrator: Integrator, scenes: Sequence[Scene], like: Priors, refinement: int
    ) -> None:
        self.integrator, self.scenes = integrator, scenes
        broad = [_BROAD.get(prior.family, prior) for prior in (like.first, like.second)]
        step = float(spacing(0, integrator.power * max(scene.events for scene in scenes))) / 2**refinement
        blocks = tuple(block for scene in scenes for block in scene.blocks)
        whole = Scene(blocks, rows=tuple(row for scene in scenes for row in scene.rows))
        axes = [
            span(warp, step, *reach(warp, step, (-25, 8 if warp.family == "gamma" else 25)))
            if warp
            else atoms(prior.atoms)
            for prior, warp in zip(broad, warps(integrator.form, broad[0], broad[1], whole), strict=True)
        ]
        shape = len(axes[0]), len(axes[1])
        self._depths = [(1 + len(scene.rows), scene.objects + 1) for scene in scenes]
        self._too_large = sum(map(math.prod, self._depths)) * math.prod(shape) > _MAX_SIZE
        if self._too_large:
            return
        tabulator = Tabulator(integrator.form, axes[0].values, axes[1].values, integrator.power, 60)
        tables, self._peaks = [], []
        for scene in scenes:
            values, log_scale = tabulator.scene(scene)
            values = values * np.exp(np.maximum(log_scale - log_scale.max(), -100))
            # Each number of blickets gets its own scale, since the rate's prior may favour any of them.
            peaks = values[0].max(1) + 1e-300
            tables.append((values / peaks[:, None]).reshape(-1, *shape))
            self._peaks.append(np.log(peaks) + log_scale.max())
        table = np.concatenate(tables)
        flat = table.reshape(-1, shape[1])
        second = _basis(flat.T @ flat)
        flat = (flat @ second).reshape(len(table), shape[0], -1).transpose(0, 2, 1).reshape(-1, shape[0])
        first = _basis(flat.T @ flat)
        self._core = (flat @ first).reshape(len(table), -1, first.shape[1]).transpose(1, 0, 2).copy()
        self._projections = _Projection(axes[0], first), _Projection(axes[1], second)

    def __call__(self, priors: Priors) -> list[tuple[Array, Array]]:
        """For each scene, the rows' probabilities (batch, rows) and the log evidence (batch,)."""
        if self._too_large:
            return [self.integrator(scene, priors) for scene in self.scenes]
        power = self.integrator.power
        (first, first_levels), (second, second_levels) = (
            project(prior) for project, prior in zip(self._projections, priors.tempered(power), strict=True)
        )
        floor = _FLOORS.take(first_levels + second_levels, mode="clip")
        rank, depth, _ = self._core.shape
        sums, step = np.empty((len(priors), depth)), max(16, 2**18 * rank // self._core.size)
        for rows in (slice(start, start + step) for start in range(0, len(priors), step)):
            inner = (second[rows] @ self._core.reshape(rank, -1)).reshape(-1, depth, first.shape[1])
            sums[rows] = (inner @ first[rows, :, None])[:, :, 0]

        found, start, urns = [], 0, {}
        for scene, (lines, counts), peaks in zip(self.scenes, self._depths, self._peaks, strict=True):
            if (urn := (scene.objects, scene.blickets, scene.non_blickets)) not in urns:
                urns[urn] = power * priors.log_assignment(*urn)
            log_rate = urns[urn] + peaks
            top = log_rate.max(1)
            table = sums[:, start : start + lines * counts].reshape(-1, lines, counts)
            totals = np.einsum("blm,bm->bl", table, np.exp(log_rate - top[:, None]))
            evidence = np.maximum(totals[:, 0], floor)
            probabilities, log_evidence = (
                np.clip(totals[:, 1:] / evidence[:, None], 0, 1),
                np.log(evidence) + top,
            )
            if (lost := evidence <= floor).any():
                probabilities[lost], log_evidence[lost] = self.integrator(scene, priors[lost])
            found.append((probabilities, log_evidence))
            start += lines * counts
        return found
