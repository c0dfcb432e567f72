"""Small array helpers. SciPy has some of these, but importing it would double our start-up time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Stands for log(0). Unlike -inf it gives 0, not NaN, for an outcome that was seen zero times.
IMPOSSIBLE = -1e30
TINY = 1e-300  # keeps a divisor or the argument of a log above zero
MIN_LOG = -700  # exp of anything much lower is subnormal, and of its negative overflows
CACHE_ELEMENTS = 2**17  # a megabyte of doubles: temporaries of this size stay in the processor's cache


def safe_log(x: Array | float) -> Array:
    """log(x), with IMPOSSIBLE for log(0)."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(x), IMPOSSIBLE)


def log_sigmoids(x: Array) -> tuple[Array, Array]:
    """log(1 - p) and log(p), from log odds."""
    shared = np.log1p(np.exp(-np.abs(x)))
    return np.clip(-x, IMPOSSIBLE, 0) - shared, np.clip(x, IMPOSSIBLE, 0) - shared


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(x, MIN_LOG)))


def logit(p: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(p) - np.log1p(-p)


def log_sum_exp(x: Array, axis: int = -1) -> Array:
    """log Σ exp(x) along an axis, without overflow."""
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def normalise(logs: Array) -> tuple[Array, Array]:
    """For each row of unnormalised log probabilities, the log of their total, and the probabilities."""
    top = logs.max(1, keepdims=True)
    shares = np.exp(logs - top)
    total = shares.sum(1, keepdims=True)
    return (np.log(total) + top)[:, 0], np.divide(shares, total, out=shares)


def chunks(length: int, size: int) -> list[slice]:
    """Consecutive slices that cover `length` items, `size` at a time but at least one."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, length, size)]


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of one copy of each distinct row, and for each row which of those it is."""
    if len(rows) == 1 or (rows == rows[0]).all():
        return np.zeros(1, int), np.zeros(len(rows), int)
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, which


def interpolation(positions: Array, size: int, order: int, near: Array | None = None) -> tuple[Array, Array]:
    """Piecewise Lagrange interpolation on the points 0 … size - 1, through the `order` nearest of them.

    Returns indexes and weights, both (positions, order), such that f(position) ≈ Σ weight · f(index).
    Given `near`, the points are those nearest to it in place of each position.
    """
    positions = np.clip(positions, 0, size - 1)
    first = np.clip(
        np.floor(positions if near is None else near).astype(int) - (order - 1) // 2, 0, size - order
    )
    points = np.arange(order)
    offsets = (positions - first)[:, None] - points
    weights = np.empty((len(positions), order))
    for point in points:
        rest = points != point
        weights[:, point] = (offsets[:, rest] / (point - points[rest])).prod(1)
    return first[:, None] + points, weights
