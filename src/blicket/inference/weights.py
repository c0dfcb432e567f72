"""Any prior's quadrature weights on an axis that was fixed beforehand, and their exact derivatives.

In an exponential family, the derivative of a node's weight is that weight times a centred sufficient statistic.

A prior that is too narrow for the nodes is integrated on a finer lattice, to which the likelihood is carried by
Lagrange interpolation. Some weights are then negative, and the result is poor where the likelihood falls steeply.
The difference from interpolation of a lower order estimates that error.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import MIN_LOG, Array, interpolation
from blicket.inference.priors import Prior
from blicket.inference.quadrature import Axis, continuous_axis

CUTOFF = 30  # nats into its tails that a prior is followed, off the nodes
_RESOLVED = 0.85  # the least standard deviation, in spacings, that the nodes integrate to about 1e-7
_SUBDIVISIONS = 64  # of each spacing, in the lattice
_POINTS = 48  # of the lattice, evenly spread over one prior
_ORDER = 12  # nodes in each interpolation
_REACH = {"gamma": (-1e10, 45), "beta": (-1e10, 1e10)}  # logs or logits; only an `extreme` prior goes further


class Weights(NamedTuple):
    """For a batch of priors, and for small steps away from each."""

    values: Array  # (batch, 1 + directions, nodes): the weights, and then their derivative in each direction
    steps: Array  # (batch, steps, directions)
    errors: Array  # (batch, nodes): weights that give the error of interpolation, and are 0 without it


def weigh(axis: Axis, prior: Prior, points: int, floor: float) -> Weights:
    """The weights of a batch that is a stencil of so many `points` (see `models.learner.Search`).

    Any that is smaller than the `floor` is 0.
    """
    values, steps, errors = _weights(axis, prior, points)
    return Weights(values * (np.abs(values) > floor), steps, errors * (np.abs(errors) > floor))


def _weights(axis: Axis, prior: Prior, points: int) -> Weights:
    natural = prior.natural.reshape(points, -1, prior.natural.shape[1])
    size, errors = natural.shape[1], np.zeros((natural.shape[1], len(axis)))
    if axis.transform is None:
        scores = np.eye(len(axis))[: len(axis) if points > 1 else 0]
        return Weights(_normalised(natural[0], scores), (natural[1:] - natural[0]).swapaxes(0, 1), errors)
    narrowness = prior.curvature.reshape(points, size) * (_RESOLVED * axis.spacing) ** 2
    # A prior that not even the lattice resolves is all but a point, and is widened until it does.
    natural = natural * np.minimum(1, _SUBDIVISIONS**2 / narrowness)[:, :, None]
    values, is_narrow = np.empty((size, 3 if points > 1 else 1, len(axis))), narrowness[0] > 1
    if len(rows := np.flatnonzero(~is_narrow)):
        values[rows] = _on_nodes(axis, Prior(prior.kind, natural[0, rows]), points > 1)
    if len(rows := np.flatnonzero(is_narrow)):
        values[rows], errors[rows] = _interpolated(axis, Prior(prior.kind, natural[0, rows]), points > 1)
    first, second = np.log(natural[1:] / natural[0]).T
    return Weights(values, np.stack([first, second - first], 2), errors)


def _continuous(prior: Prior, statistics: Array, log_widths: Array, derivatives: bool) -> Array:
    """`Weights.values` at nodes with these statistics, (2, nodes) or (2, batch, nodes).

    The two directions scale both natural parameters, and the second alone. Scaling the first alone would nearly
    undo the second in a narrow prior, and lose digits.
    """
    first, second = prior.natural[:, :1] * statistics[0], prior.natural[:, 1:] * statistics[1]
    first += second
    scores = np.stack([first, second], 1) if derivatives else np.empty((0, first.shape[1]))
    return _normalised(first + log_widths, scores)


def _normalised(logs: Array, scores: Array) -> Array:
    """Weights from their unnormalised logs (batch, nodes), and then their derivatives from those of the logs."""
    weights = np.exp(np.maximum(logs - logs.max(1, keepdims=True), MIN_LOG))[:, None]
    weights /= weights.sum(2, keepdims=True)
    slopes = weights * scores
    return np.hstack([weights, slopes - weights * slopes.sum(2, keepdims=True)])


def _on_nodes(axis: Axis, prior: Prior, derivatives: bool) -> Array:
    """The trapezoid rule. Mass beyond the axis goes to the node at its end, where the likelihood has levelled off."""
    wide = _extended(axis)
    first, last = axis.index[[0, -1]] - wide.index[0]
    low, high = np.searchsorted(wide.positions, prior.tail_bounds(CUTOFF))
    used = slice(min(low, first), max(high, last + 1))
    values = _continuous(prior, wide.statistics[:, used], wide.log_widths[used], derivatives)
    first, last = first - used.start, last - used.start
    values[..., first] += values[..., :first].sum(2)
    values[..., last] += values[..., last + 1 :].sum(2)
    return values[..., first : last + 1]


def _interpolated(axis: Axis, prior: Prior, derivatives: bool) -> tuple[Array, Array]:
    """The trapezoid rule on every so many points of the lattice, as many as just cover the prior; and its errors."""
    lattice, nodes, shares = _lattice(axis)
    low, high = np.searchsorted(lattice.positions, prior.tails(CUTOFF))
    stride = ((high - low) // _POINTS + 1)[:, None]
    index = (low + high)[:, None] // 2 + stride * (np.arange(_POINTS) - _POINTS // 2)
    index = index.clip(0, len(lattice) - 1)
    values = _continuous(prior, lattice.statistics[:, index], lattice.log_widths[index], derivatives)
    size, count = values.shape[:2]
    # Each point's weight goes to the nodes around it: first at the full order, and then the error.
    nodes, shares = nodes[index], shares[:, index]
    bins = (nodes + len(axis) * np.arange(size)[:, None, None]).ravel()
    spread = [*(values[:, k, :, None] * shares[0] for k in range(count)), values[:, 0, :, None] * shares[1]]
    *found, errors = (np.bincount(bins, own.ravel(), size * len(axis)).reshape(size, -1) for own in spread)
    return np.stack(found, 1), errors


@lru_cache(maxsize=64)
def _extended(axis: Axis) -> Axis:
    assert axis.transform
    reach = axis.transform.index_range(axis.spacing, _REACH[axis.transform.kind])
    return continuous_axis(axis.transform, axis.spacing, *reach)


@lru_cache(maxsize=16)
def _lattice(axis: Axis) -> tuple[Axis, Array, Array]:
    """The axis subdivided, the nodes around each point (points, order), and their weights and errors (2, …)."""
    assert axis.transform
    first, last = (_SUBDIVISIONS * axis.index[[0, -1]]).tolist()
    lattice = continuous_axis(axis.transform, axis.spacing / _SUBDIVISIONS, first, last)
    places = np.arange(len(lattice)) / _SUBDIVISIONS
    (nodes, weights), (fewer, rougher) = (interpolation(places, len(axis), n) for n in (_ORDER, _ORDER - 2))
    errors = weights.copy()
    errors[np.arange(len(nodes))[:, None], fewer - nodes[:, :1]] -= rougher
    return lattice, nodes, np.stack([weights, errors])
