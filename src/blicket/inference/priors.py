"""Batches of priors over a form's parameters and over the rate of blickets.

A parameter's *unconstrained scale* u is its log under a gamma prior, and its logit under a Beta prior. On that
scale both are exponential families: log p(u) = natural · statistics(u) - log normaliser.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, log_sum_exp, safe_log

_MIN_SHAPE, _MAX_SHAPE = 1e-8, 1e8  # outside these, a log density loses too many digits in double precision
_MAX_MODE = 20  # on the unconstrained scale, for the same reason

_FLAT = {"gamma": np.array([1, 0]), "beta": np.ones(2), "choice": np.zeros(1)}  # as natural parameters

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True, eq=False)
class Prior:
    """Priors of one exponential family, with `natural` parameters (batch, 2 or atoms).

    A gamma has (shape, rate), a Beta has (a, b), and a choice, which is a categorical distribution, has the
    log weights of its `atoms`.
    """

    kind: Literal["gamma", "beta", "choice"]
    natural: Array
    atoms: tuple[float, ...] = ()

    @staticmethod
    def gamma(mean: Array, variance: Array) -> Prior:
        with np.errstate(over="ignore"):  # `extreme` then says so
            return Prior("gamma", np.stack([mean**2 / variance, mean / variance], 1))

    @staticmethod
    def beta(mean: Array, size: Array) -> Prior:
        """`size` is a + b, the number of observations that the prior is worth."""
        return Prior("beta", np.stack([mean * size, (1 - mean) * size], 1))

    @staticmethod
    def choice(atoms: tuple[float, ...], weights: Array) -> Prior:
        return Prior("choice", safe_log(weights), atoms)

    @cached_property
    def _key(self) -> tuple[object, ...]:
        return self.kind, self.natural.tobytes(), self.atoms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __getitem__(self, rows: Array | slice) -> Prior:
        return Prior(self.kind, self.natural[rows], self.atoms)

    def tempered(self, exponent: float) -> Prior:
        """The density of the parameter itself (not of u) raised to the exponent, which stays in its family."""
        return Prior(self.kind, exponent * self.natural + (1 - exponent) * _FLAT[self.kind], self.atoms)

    def log_normaliser(self) -> Array:
        """The log of the unnormalised density's integral: (batch,)."""
        if self.kind == "choice":
            return log_sum_exp(self.natural)
        a, b = self.natural.T
        if self.kind == "gamma":
            return _log_gamma(a) - a * np.log(b)
        return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)

    @property
    def extreme(self) -> bool:
        """Whether any row is too narrow, too broad or too far out for double precision."""
        if self.kind == "choice":
            return False
        shapes = self.natural[:, : 1 if self.kind == "gamma" else 2]
        with np.errstate(all="ignore"):
            furthest = abs(self.mode).max()
        return not (shapes.min() >= _MIN_SHAPE and shapes.max() <= _MAX_SHAPE and furthest <= _MAX_MODE)

    @property
    def curvature(self) -> Array:
        """The curvature of the log density at its mode, on the unconstrained scale."""
        if self.kind == "choice":
            return np.zeros(len(self.natural))
        a, b = self.natural.T
        return a if self.kind == "gamma" else a * b / (a + b)

    @property
    def mode(self) -> Array:
        """The mode on the unconstrained scale."""
        return np.log(self.natural[:, 0] / self.natural[:, 1])

    @property
    def log_peak(self) -> Array:
        """The unnormalised log density at the mode: (batch,)."""
        if self.kind == "choice":
            return self.natural.max(1)
        a, b = self.natural.T
        if self.kind == "gamma":
            return a * (self.mode - 1)
        return -a * np.log1p(b / a) - b * np.log1p(a / b)

    def tails(self, cutoff: float) -> tuple[Array, Array]:
        """Each row's range of u that leaves out about exp(-cutoff) of its mass, by Chernoff's bound."""
        ratio = cutoff / self.natural
        below = ratio + np.sqrt(2 * ratio)
        above, mode = np.log1p(below), self.mode
        low, high = mode - below[:, 0], mode + above[:, 0]
        if self.kind == "beta":  # the logit of a Beta is a difference of log gammas
            low, high = low - above[:, 1], high + below[:, 1]
        return low, high

    def tail_bounds(self, cutoff: float) -> tuple[float, float]:
        """A range that holds the `tails` of all the rows."""
        low, high = self.tails(cutoff)
        return float(low.min()), float(high.max())


@dataclass(frozen=True, eq=False)
class Priors:
    """A batch of priors over the form's two parameters and over assignments. The arrays are (batch,).

    The rate of blickets is Beta(mean · size, (1 - mean) · size). Each object sorted in view counts as
    `sorted_weight` observations of it, and each blicket multiplies an assignment's weight by exp(`tilt`).
    """

    first: Prior
    second: Prior
    rate_mean: Array
    rate_size: Array
    sorted_weight: Array
    tilt: Array

    def __len__(self) -> int:
        return len(self.rate_mean)

    def __getitem__(self, rows: Array | slice) -> Priors:
        rate = self.rate_mean[rows], self.rate_size[rows], self.sorted_weight[rows], self.tilt[rows]
        return Priors(self.first[rows], self.second[rows], *rate)

    def tempered(self, exponent: float) -> tuple[Prior, Prior]:
        """The priors over the form's two parameters, raised to the exponent."""
        if exponent == 1:
            return self.first, self.second
        return self.first.tempered(exponent), self.second.tempered(exponent)

    def log_assignment(self, objects: int, blickets: float, non_blickets: float) -> Array:
        """log P(one assignment with 0 … `objects` blickets), the rate integrated out: (batch, objects + 1).

        `blickets` and `non_blickets` are the objects that were sorted in view. This is the Beta-binomial as a Pólya
        urn, which stays exact as the size goes to infinity. Every order of draws is equally likely, and its
        probability is a ratio of rising factorials of the urn's two weights, `yes` and `no`, and of their sum.
        """
        if self.rate_size.min() < 1e-100:
            raise BlicketError("rate_size is too extreme to work with. Use at least 1e-100.")
        step, weight = 1 / self.rate_size, self.sorted_weight
        yes, no = self.rate_mean + weight * blickets * step, 1 - self.rate_mean + weight * non_blickets * step
        rising = np.zeros((3, len(step), objects + 1))
        weights = np.array([yes, no, yes + no])[:, :, None] + step[:, None] * np.arange(objects)
        np.log(weights).cumsum(2, out=rising[:, :, 1:])
        return (
            rising[0] + rising[1, :, ::-1] - rising[2, :, -1:] + self.tilt[:, None] * np.arange(objects + 1)
        )
