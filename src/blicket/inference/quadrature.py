"""Quadrature along one parameter: the trapezoid rule after a variable transformation.

On a scale t where the integrand is smooth and decays at both ends, the trapezoid rule converges exponentially
(Trefethen & Weideman 2014, "The exponentially convergent trapezoidal rule", SIAM Review 56):

    ∫ f(u) du ≈ h Σ_k f(u_k) / t'(u_k),    t(u_k) = k h

The same sum with alternating signs is the difference from the rule with spacing 2h, and so measures the error.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from blicket.inference.arrays import Array, log_sigmoids, sigmoid
from blicket.inference.priors import Prior

_TAIL_SCALE = 3  # how far outside its linear range the transformation turns logarithmic
_NEWTON_STEPS = 6  # enough to reach rounding error from an interpolated start


@dataclass(frozen=True)
class Transform:
    """An increasing map t(u) from a parameter's log or logit to the scale on which nodes are evenly spaced.

    It is linear from `low` to `high` and logarithmic outside, which shortens the long tail that a shape below
    1 has toward zero. A gamma's upper tail is already short, so it ignores `high`. Each (place, width) in
    `steps` is a value of the parameter where the integrand changes abruptly. A sinh transformation
    concentrates nodes there, in proportion to `stretch`.
    """

    kind: Literal["gamma", "beta"]
    low: float
    high: float
    steps: tuple[tuple[int, float], ...] = ()
    stretch: float = 1

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """t(u) and t'(u)."""
        below = u - self.low
        t = np.logaddexp(0, below) + np.arcsinh(below / _TAIL_SCALE)
        slope = sigmoid(below) + 1 / np.hypot(below, _TAIL_SCALE)
        if self.kind == "beta":
            above = u - self.high
            t += np.arcsinh(above / _TAIL_SCALE) - np.logaddexp(0, above)
            slope += 1 / np.hypot(above, _TAIL_SCALE) - sigmoid(above)
        if self.steps:
            x = np.exp(u)
            places, widths = np.array(self.steps).T
            gaps = x[:, None] - places
            t += self.stretch * (np.arcsinh(gaps / widths).sum(1) - np.arcsinh(gaps[:, :-1]).sum(1))
            rises = (1 / np.hypot(gaps, widths)).sum(1) - (1 / np.hypot(gaps[:, :-1], 1)).sum(1)
            slope += self.stretch * x * rises
        return t, slope

    def inverse(self, t: Array) -> tuple[Array, Array]:
        """u(t) by Newton's method, and t'(u) there."""
        u = np.interp(t, *_starting_points(self))
        for _ in range(_NEWTON_STEPS):
            reached, slope = self(u)
            u = u - (reached - t) / slope
        return u, self(u)[1]

    def index_range(self, spacing: float, bounds: tuple[float, float]) -> tuple[int, int]:
        """The indexes of the first and last node needed to cover a range of u."""
        low, high = self(np.array(bounds))[0] / spacing
        return math.floor(low), math.ceil(high)


@lru_cache(maxsize=256)
def _starting_points(transform: Transform) -> tuple[Array, Array]:
    """Pairs (t, u) a few tenths apart in t: in the tails, in the linear range and around each step.

    They reach further than any prior that is not `extreme`, and their exact places do not affect the nodes.
    """
    tail = np.sinh(np.arange(0, 30, 0.1))
    parts = [transform.low - tail, np.arange(transform.low, 60, 0.1)]
    if transform.kind == "beta":
        parts.append(transform.high + tail)
    for place, width in transform.steps:
        reach = np.arcsinh(0.9 / width)
        parts.append(np.log(place + width * np.sinh(np.arange(-reach, reach, 0.2))))
    u = np.sort(np.concatenate(parts))
    return transform(u)[0], u


@dataclass(frozen=True, eq=False)
class Axis:
    """One parameter's nodes: at t = index · spacing or, with no transformation, at the atoms of a choice."""

    transform: Transform | None
    spacing: float
    index: Array
    positions: Array  # u, the parameter's log or logit
    values: Array  # of the parameter itself
    statistics: Array  # the prior family's sufficient statistics, (2 or atoms, nodes)
    log_widths: Array  # log(h / t'(u))

    def __len__(self) -> int:
        return len(self.index)

    def log_weights(self, prior: Prior) -> Array:
        """The log prior mass at each node: (batch, nodes)."""
        return prior.natural @ self.statistics + self.log_widths - prior.log_normaliser()[:, None]

    @property
    def signs(self) -> Array:
        """The factors of the plain and of the alternating sum: (2, nodes). A sum over atoms has no error."""
        alternating = 1 - 2 * (self.index % 2) if self.transform else np.zeros(len(self))
        return np.stack([np.ones(len(self)), alternating])

    def refine(self, keep: Array, halve: bool) -> Axis:
        """An axis of the nodes marked in `keep` and their neighbours, at half the spacing if asked."""
        if self.transform is None:
            return self
        factor = 2 if halve else 1
        index = np.unique(factor * self.index[keep, None] + np.arange(-factor, factor + 1))
        return _axis(self.transform, self.spacing / factor, index)


Grid = tuple[Axis, Axis]  # the product rule over both parameters; flattened, the second varies fastest


def _axis(transform: Transform, spacing: float, index: Array) -> Axis:
    u, slope = transform.inverse(index * spacing)
    if transform.kind == "gamma":
        values = np.exp(u)
        statistics = np.stack([u, -values])
    else:
        statistics = np.stack(log_sigmoids(u)[::-1])
        values = np.exp(statistics[0])
    return Axis(transform, spacing, index, u, values, statistics, np.log(spacing / slope))


@lru_cache(maxsize=256)
def continuous_axis(transform: Transform, spacing: float, first: int, last: int) -> Axis:
    """Every node from one index to another, both included."""
    return _axis(transform, spacing, np.arange(first, last + 1))


@lru_cache(maxsize=256)
def discrete_axis(atoms: tuple[float, ...]) -> Axis:
    """A node at each atom of a choice."""
    values = np.array(atoms)
    return Axis(None, 0, np.arange(len(atoms)), values, values, np.eye(len(atoms)), np.zeros(len(atoms)))
