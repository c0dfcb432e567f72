"""95% intervals for observed means and their differences, which assume no model and hold in small samples.

People are the units: `Means` describes each person's mean answer. Every field is an array with an entry for each
mean, and an interval that the data cannot give is NaN.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from blicket.inference.arrays import TINY, Array

_TAIL = 0.025
_ENOUGH_FOR_T = 12  # people; fewer may all happen to be of one kind, and then their spread misleads


class Means(NamedTuple):
    """Means over people. `variance` is that of the people's scores, with `people` as its divisor."""

    mean: Array
    variance: Array
    people: Array
    lowest: Array  # the ends of the scale
    highest: Array
    at_ends: (
        Array  # the share of the answers at either end or, in a summary, of the greatest possible variance
    )

    @staticmethod
    def of(values: Array, person: Array, limits: tuple[float, float]) -> tuple[Means, Array]:
        """The mean of some answers, and each person's residual. `person` counts from 0 up, without gaps.

        Where people gave unequal numbers of answers, `people` is their effective number (Kish 1965).
        """
        residuals, answers = np.bincount(person, values - values.mean()), np.bincount(person)
        squares = (answers**2).sum()
        figures = values.mean(), (residuals**2).sum() / squares, len(values) ** 2 / squares
        return Means(*np.array([*figures, *limits, np.isin(values, limits).mean()])), residuals

    @staticmethod
    def of_summary(mean: float, variance: float, people: float, limits: tuple[float, float]) -> Means:
        """A published mean. Where its variance is not known, it gets the most that the scale allows."""
        most = (mean - limits[0]) * (limits[1] - mean) if np.isfinite(np.ptp(limits)) else np.nan
        variance = most if np.isnan(variance) else variance
        return Means(*np.array([mean, variance, people, *limits, variance / most if most else 1]))

    def where(self, index: Array) -> Means:
        return Means(*(column[index] for column in self))

    @property
    def is_coarse(self) -> Array:
        """Whether a t interval cannot be trusted, and the ends of the scale must stand in for unseen people."""
        is_few, is_flat = self.people < _ENOUGH_FOR_T, self.variance < 1e-12
        return np.isfinite(self.highest - self.lowest) & (is_few | is_flat | (self.at_ends >= 0.5))

    def on_unit_scale(self) -> tuple[Array, Array, Array]:
        """The mean and the variance on a scale from 0 to 1, and the length of the real one."""
        length = np.where(np.isfinite(self.highest - self.lowest), self.highest - self.lowest, np.nan)
        return ((self.mean - self.lowest) / length).clip(0, 1), self.variance / length**2, length


def clopper_pearson(mean: Array, variance: Array, people: Array) -> tuple[Array, Array]:
    """For scores from 0 to 1. It is Clopper and Pearson's exact interval where each is 0 or 1.

    Otherwise it is Gaffke's (2005) bound: a quantile of the Bayesian bootstrap with one more person at that end of
    the scale, which is taken from the Beta distribution with the same two moments.
    """

    def lower(mean: Array) -> Array:
        centre = mean * people / (people + 1)
        spread = ((variance + mean**2) * people / (people + 1) - centre**2) / (people + 2)
        size = centre * (1 - centre) / np.maximum(spread, TINY) - 1
        return np.where(mean < 1e-12, 0, betaincinv(centre * size, (1 - centre) * size, _TAIL))

    return lower(mean), 1 - lower(1 - mean)


def _half_width(variance: Array, df: Array) -> Array:
    return stdtrit(df, 1 - _TAIL) * np.sqrt(np.maximum(variance, 0))


def _unbiased(means: Means) -> Array:
    """The sampling variance of each mean."""
    return means.variance / np.where(means.people > 1, means.people - 1, np.nan)


def interval(means: Means) -> tuple[Array, Array]:
    """Student's t interval or, for coarse scores, `clopper_pearson`.

    Counts are skewed, so their upper limit is taken on the log scale. They get at least the exact Poisson interval.
    """
    half = _half_width(_unbiased(means), means.people - 1)
    low, high, total = means.mean - half, means.mean + half, (means.mean - means.lowest) * means.people
    poisson = np.where(total > 0, gammaincinv(total, _TAIL), 0), gammaincinv(total + 1, 1 - _TAIL)
    is_count = np.isinf(means.highest) & (means.lowest == 0)
    low = np.where(is_count, np.minimum(low, poisson[0] / means.people), low)
    skewed = means.mean * np.exp(np.where(is_count, half, 0) / np.maximum(means.mean, TINY))
    high = np.where(is_count, np.maximum(skewed, poisson[1] / means.people), high)
    share, variance, length = means.on_unit_scale()
    exact = (means.lowest + length * end for end in clopper_pearson(share, variance, means.people))
    low, high = (np.where(means.is_coarse, *pair) for pair in zip(exact, (low, high), strict=True))
    return np.maximum(low, means.lowest), np.minimum(high, means.highest)


def difference_interval(
    first: Means, second: Means, correlation: Array, shared: Array
) -> tuple[Array, Array]:
    """For the first mean less the second. `correlation` is between the means, through the `shared` people.

    Other than for coarse scores, each side's own interval is combined by the method of variance estimates recovery
    (Zou & Donner 2008). For the same people, that gives the paired t interval.
    """
    (low_a, high_a), (low_b, high_b) = interval(first), interval(second)

    def reach(a: Array, b: Array) -> Array:
        return np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))

    difference = first.mean - second.mean
    low = difference - reach(first.mean - low_a, high_b - second.mean)
    high = difference + reach(high_a - first.mean, second.mean - low_b)
    is_coarse = first.is_coarse | second.is_coarse | ((low == high) & np.isfinite(first.highest))
    adjusted = _adjusted_wald(first, second, correlation, shared)
    return np.where(is_coarse, adjusted[0], low), np.where(is_coarse, adjusted[1], high)


def _adjusted_wald(first: Means, second: Means, correlation: Array, shared: Array) -> tuple[Array, Array]:
    """A t interval after adding a person at each end of the scale to each side.

    For yes or no from different people, this is the interval of Agresti and Caffo (2000). Where the sides share
    people, the same two are added to both, at opposite ends, as in that of Bonett and Price (2012).
    """
    (a, variance_a, length), (b, variance_b, _) = first.on_unit_scale(), second.on_unit_scale()
    n, m = first.people, second.people
    centre_a, centre_b = (n * a + 1) / (n + 2), (m * b + 1) / (m + 2)
    squares_a = n * (variance_a + (a - centre_a) ** 2) + centre_a**2 + (1 - centre_a) ** 2
    squares_b = m * (variance_b + (b - centre_b) ** 2) + centre_b**2 + (1 - centre_b) ** 2
    products = correlation * np.sqrt(n * variance_a * m * variance_b) + shared * (a - centre_a) * (
        b - centre_b
    )
    products -= np.where(shared > 0, centre_a * (1 - centre_b) + (1 - centre_a) * centre_b, 0)
    variance = squares_a / (n + 2) ** 2 + squares_b / (m + 2) ** 2 - 2 * products / ((n + 2) * (m + 2))
    half, centre = _half_width(variance, n + m + 2 - shared - (shared > 0)), centre_a - centre_b
    return length * (centre - half).clip(-1, a - b), length * (centre + half).clip(a - b, 1)
