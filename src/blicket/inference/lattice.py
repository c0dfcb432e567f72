"""Quadrature along one parameter: the trapezoid rule on a warped scale.

On a scale where the integrand is smooth and dies away at both ends, the trapezoid rule converges
exponentially, and the alternating sum of its terms measures its error. The warp provides that scale.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from blicket.inference.arrays import Array, log_sigmoids, sigmoid
from blicket.inference.priors import Prior


@dataclass(frozen=True)
class Warp:
    """A rising map from a parameter's log or logit to the lattice's scale.

    It is linear from `low` to `high` and logarithmic outside, which tames the long tail that a shape below
    1 has toward zero. It stretches each (place, width) of `steps`, where a high gain makes a step,
    in proportion to `stretch`.
    """

    family: Literal["gamma", "beta"]
    low: float
    high: float
    steps: tuple[tuple[int, float], ...] = ()
    stretch: float = 1

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """The map and its slope."""
        below = u - self.low
        t = np.logaddexp(0, below) + np.arcsinh(below / 3)
        slope = sigmoid(below) + 1 / np.hypot(below, 3)
        if self.family == "beta":
            above = u - self.high
            t += np.arcsinh(above / 3) - np.logaddexp(0, above)
            slope += 1 / np.hypot(above, 3) - sigmoid(above)
        if self.steps:
            x = np.exp(u)
            places, widths = np.array(self.steps).T
            gaps = x[:, None] - places
            t += self.stretch * (np.arcsinh(gaps / widths).sum(1) - np.arcsinh(gaps[:, :-1]).sum(1))
            rises = (1 / np.hypot(gaps, widths)).sum(1) - (1 / np.hypot(gaps[:, :-1], 1)).sum(1)
            slope += self.stretch * x * rises
        return t, slope

    def inverse(self, t: Array) -> tuple[Array, Array]:
        """Where the map takes these values, and its slope there."""
        u = np.interp(t, *_guesses(self))
        for _ in range(6):
            reached, slope = self(u)
            u = u - (reached - t) / slope
        return u, self(u)[1]


@lru_cache(maxsize=256)
def _guesses(warp: Warp) -> tuple[Array, Array]:
    tail = np.sinh(np.arange(0, 30, 0.1))
    parts = [warp.low - tail, np.arange(warp.low, 60, 0.1), warp.high + tail[: 300 * (warp.family == "beta")]]
    for place, width in warp.steps:
        reach = np.arcsinh(0.9 / width)
        parts.append(np.log(place + width * np.sinh(np.arange(-reach, reach, 0.2))))
    u = np.sort(np.concatenate(parts))
    return warp(u)[0], u


@dataclass(frozen=True, eq=False)
class Axis:
    """Nodes at `index * spacing` on a warp, or the atoms of a choice (which has no warp)."""

    warp: Warp | None
    spacing: float
    index: Array
    values: Array
    statistics: Array  # the prior family's sufficient statistics, (2 or atoms, nodes)
    log_widths: Array

    def __len__(self) -> int:
        return len(self.index)

    def log_weights(self, prior: Prior) -> Array:
        """Unnormalised log prior mass at each node: (batch, nodes)."""
        return prior.natural @ self.statistics + self.log_widths

    @property
    def signs(self) -> Array:
        """The weights of the plain sum and of the alternating sum: (2, nodes)."""
        return np.stack([np.ones(len(self)), (1 - 2 * (self.index % 2)) * (self.warp is not None)])

    def around(self, keep: Array, halve: bool) -> "Axis":
        """The kept nodes and their neighbours, at half the spacing if asked."""
        if self.warp is None:
            return self
        factor = 1 + halve
        index = np.unique(factor * self.index[keep, None] + np.arange(-factor, factor + 1))
        return _axis(self.warp, self.spacing / factor, index)


def _axis(warp: Warp, spacing: float, index: Array) -> Axis:
    u, slope = warp.inverse(index * spacing)
    if warp.family == "gamma":
        values = np.exp(u)
        statistics = np.stack([u, -values])
    else:
        statistics = np.stack(log_sigmoids(u)[::-1])
        values = np.exp(statistics[0])
    return Axis(warp, spacing, index, values, statistics, np.log(spacing / slope))


@lru_cache(maxsize=256)
def span(warp: Warp, spacing: float, first: int, last: int) -> Axis:
    """Every node from one index to another."""
    return _axis(warp, spacing, np.arange(first, last + 1))


@lru_cache(maxsize=256)
def atoms(values: tuple[float, ...]) -> Axis:
    return Axis(None, 0, np.arange(len(values)), np.array(values), np.eye(len(values)), np.zeros(len(values)))


def reach(warp: Warp, spacing: float, window: tuple[float, float]) -> tuple[int, int]:
    """The first and last index needed to cover a window."""
    low, high = warp(np.array(window))[0] / spacing
    return math.floor(low), math.ceil(high)
