"""Batches of priors over a form's parameters and over the rate of blickets."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, log_sum_exp, safe_log

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True, eq=False)
class Prior:
    """Priors of one exponential family, a row of `natural` parameters each.

    A gamma has (shape, rate) and lives on the log scale, a Beta has (a, b) and lives on the logit
    scale, and a choice has the log probabilities of its `atoms`.
    """

    family: Literal["gamma", "beta", "choice"]
    natural: Array
    atoms: tuple[float, ...] = ()

    @staticmethod
    def gamma(mean: Array, variance: Array) -> "Prior":
        with np.errstate(over="ignore"):  # `extreme` then says so
            return Prior("gamma", np.stack([mean**2 / variance, mean / variance], 1))

    @staticmethod
    def beta(mean: Array, size: Array) -> "Prior":
        return Prior("beta", np.stack([mean * size, (1 - mean) * size], 1))

    @staticmethod
    def choice(atoms: tuple[float, ...], weights: Array) -> "Prior":
        return Prior("choice", safe_log(weights), atoms)

    def __getitem__(self, rows: Array | slice) -> "Prior":
        return Prior(self.family, self.natural[rows], self.atoms)

    def tempered(self, power: float) -> "Prior":
        """The density on the natural scale raised to a power, which stays in its family."""
        shapes = np.array({"gamma": [1, 0], "beta": [1, 1], "choice": [0]}[self.family])
        return self if power == 1 else replace(self, natural=power * self.natural + (1 - power) * shapes)

    def log_normaliser(self) -> Array:
        if self.family == "choice":
            return log_sum_exp(self.natural)
        a, b = self.natural.T
        if self.family == "gamma":
            return _log_gamma(a) - a * np.log(b)
        return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)

    @property
    def extreme(self) -> bool:
        """Whether any row is too narrow, too broad or too far out for double precision."""
        if self.family == "choice":
            return False
        shapes = self.natural[:, : 1 if self.family == "gamma" else 2]
        with np.errstate(all="ignore"):
            return not (shapes.min() >= 1e-8 and shapes.max() <= 1e8 and abs(self.centre).max() <= 20)

    @property
    def sharpness(self) -> Array:
        """The curvature of the log density at its mode, on its own scale."""
        if self.family == "choice":
            return np.zeros(len(self.natural))
        a, b = self.natural.T
        return a if self.family == "gamma" else a * b / (a + b)

    @property
    def centre(self) -> Array:
        """The mode on its own scale."""
        return np.log(self.natural[:, 0] / self.natural[:, 1])

    @property
    def log_peak(self) -> Array:
        """The unnormalised log density at the mode, on its own scale."""
        if self.family == "choice":
            return self.natural.max(1)
        a, b = self.natural.T
        if self.family == "gamma":
            return a * (self.centre - 1)
        return -a * np.log1p(b / a) - b * np.log1p(a / b)

    def window(self, slack: float) -> tuple[float, float]:
        """A range on its own scale with about exp(-slack) of any row's mass outside, by Chernoff's bound."""
        ratio = slack / self.natural
        below = ratio + np.sqrt(2 * ratio)
        above = np.log1p(below)
        low, high = self.centre - below[:, 0], self.centre + above[:, 0]
        if self.family == "beta":  # the logit of a Beta is a difference of log gammas
            low, high = low - above[:, 1], high + below[:, 1]
        return float(low.min()), float(high.max())


@dataclass(frozen=True, eq=False)
class Priors:
    """A batch of whole priors. `sorted_weight` is how much each object sorted in view counts."""

    first: Prior
    second: Prior
    rate_mean: Array
    rate_size: Array
    sorted_weight: Array

    def __len__(self) -> int:
        return len(self.rate_mean)

    def __getitem__(self, rows: Array | slice) -> "Priors":
        rate = self.rate_mean[rows], self.rate_size[rows], self.sorted_weight[rows]
        return Priors(self.first[rows], self.second[rows], *rate)

    def near(self, row: int) -> Array:
        """Which priors differ from that one by no more than a step of a gradient."""
        rate = self.rate_mean, 1 / self.rate_size, self.sorted_weight
        numbers = np.column_stack([self.first.natural, self.second.natural, *rate])
        return (np.abs(numbers - numbers[row]) <= 3e-4 * np.abs(numbers[row])).all(1)

    def tempered(self, power: float) -> tuple[Prior, Prior]:
        return self.first.tempered(power), self.second.tempered(power)

    def log_assignment(self, objects: int, blickets: float, non_blickets: float) -> Array:
        """log P(one assignment with 0 … `objects` blickets), the rate integrated out: (batch, objects + 1).

        This is the Beta-binomial as a Pólya urn, which stays exact as the size goes to infinity.
        """
        if self.rate_size.min() < 1e-100:
            raise BlicketError("rate_size is too extreme to work with. Use at least 1e-100.")
        mean, step, weight = self.rate_mean[:, None], 1 / self.rate_size[:, None], self.sorted_weight[:, None]
        drawn = np.arange(objects)
        yes, no = mean + (weight * blickets + drawn) * step, 1 - mean + (weight * non_blickets + drawn) * step
        total = yes[:, :1] + no
        logs = np.zeros((len(mean), objects + 1))
        logs[:, 1:] = np.log(yes / total).cumsum(1)
        logs[:, :-1] += np.log(no / total[:, ::-1]).cumsum(1)[:, ::-1]
        return logs
