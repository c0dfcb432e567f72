"""Classical tests on counts and arrays. `greater` means that the first is above the second, or chance."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

Tail = Literal["two-sided", "greater", "less"]
Correction = Literal["holm", "bonferroni", "fdr", "none"]
RESAMPLES = 9999
_Z = float(special.ndtri(0.975))


class Outcome(NamedTuple):
    """A p-value, and an effect in the answers' own units with its 95% interval, two-sided for any tail.

    `cohen` is Cohen's h for proportions and d for means. What the data do not define is NaN.
    """

    p_value: float
    effect: float
    low: float
    high: float
    cohen: float
    t: float = math.nan
    df: float = math.nan


class Moments(NamedTuple):
    """A sample as papers print it."""

    mean: float
    sd: float
    n: int


def moments(values: ArrayLike) -> Moments:
    array = np.asarray(values, float)
    # Equal values can have a standard deviation of 1e-17, which would make any difference significant.
    sd = (
        math.nan
        if len(array) < 2
        else 0.0
        if np.allclose(array, array[0], 1e-12, 1e-12)
        else array.std(ddof=1)
    )
    return Moments(float(array.mean()), float(sd), len(array))


def binomial(yes: int, n: int, chance: float = 0.5, tail: Tail = "two-sided") -> Outcome:
    """The exact test of a proportion. The effect is its excess over chance (Clopper-Pearson interval)."""
    low, high = stats.binomtest(yes, n).proportion_ci()
    p_value = stats.binomtest(yes, n, chance, tail).pvalue
    return Outcome(float(p_value), yes / n - chance, low - chance, high - chance, _h(yes / n, chance))


def fisher(yes: int, n: int, other_yes: int, other_n: int, tail: Tail = "two-sided") -> Outcome:
    """Fisher's exact test. The effect is the difference of the proportions (Newcombe's interval)."""
    p_value = stats.fisher_exact([[yes, n - yes], [other_yes, other_n - other_yes]], tail).pvalue
    first, second = yes / n, other_yes / other_n
    low, high = stats.binomtest(yes, n).proportion_ci(method="wilson")
    other_low, other_high = stats.binomtest(other_yes, other_n).proportion_ci(method="wilson")
    effect = first - second
    below, above = math.hypot(first - low, other_high - second), math.hypot(high - first, second - other_low)
    return Outcome(float(p_value), effect, effect - below, effect + above, _h(first, second))


def mcnemar(first: ArrayLike, second: ArrayLike, tail: Tail = "two-sided") -> Outcome:
    """McNemar's exact test on the same people's 0/1 answers (Bonett and Price's interval)."""
    change = np.asarray(first, float) - np.asarray(second, float)
    up, down, n = int((change > 0).sum()), int((change < 0).sum()), len(change)
    p_value = stats.binomtest(up, up + down, 0.5, tail).pvalue if up + down else 1.0
    centre = (up - down) / (n + 2)
    half = _Z * math.sqrt(((up + down + 2) / (n + 2) - centre**2) / (n + 2))
    cohen = _h(moments(first).mean, moments(second).mean)
    return Outcome(float(p_value), (up - down) / n, max(centre - half, -1), min(centre + half, 1), cohen)


def one_sample_t(sample: Moments, chance: float = 0.0, tail: Tail = "two-sided") -> Outcome:
    """Student's t against a value. On each person's difference it is the paired t test."""
    return _t(sample.mean - chance, sample.sd / math.sqrt(sample.n), sample.n - 1, sample.sd, tail)


def welch(first: Moments, second: Moments, tail: Tail = "two-sided") -> Outcome:
    """Welch's t for different people. Cohen's d uses the pooled standard deviation."""
    variances = [sample.sd**2 / sample.n for sample in (first, second)]
    if min(first.n, second.n) < 2 or not sum(variances) > 0:
        return _t(first.mean - second.mean, math.nan, math.nan, math.nan, tail)
    df = sum(variances) ** 2 / (variances[0] ** 2 / (first.n - 1) + variances[1] ** 2 / (second.n - 1))
    pooled = ((first.n - 1) * first.sd**2 + (second.n - 1) * second.sd**2) / (first.n + second.n - 2)
    return _t(first.mean - second.mean, math.sqrt(sum(variances)), df, math.sqrt(pooled), tail)


def permutation(
    first: ArrayLike, second: ArrayLike, tail: Tail = "two-sided", seed: int | np.random.Generator = 0
) -> Outcome:
    """A permutation test of two sets of people's means, with Welch's interval."""
    outcome = welch(moments(first), moments(second))
    return _permuted(outcome, [first, second], tail, seed)


def paired_permutation(
    first: ArrayLike, second: ArrayLike, tail: Tail = "two-sided", seed: int | np.random.Generator = 0
) -> Outcome:
    """A test that flips the signs of people's differences, with the paired t interval."""
    change = np.asarray(first, float) - np.asarray(second, float)
    return _permuted(one_sample_t(moments(change)), [change], tail, seed)


def adjust(p_values: Sequence[float], correction: Correction = "holm") -> np.ndarray:
    """P-values corrected as one family. `fdr` is Benjamini and Hochberg's."""
    p = np.asarray(p_values, float)
    if correction == "fdr":
        return stats.false_discovery_control(p)
    if correction == "holm":
        order = np.argsort(p)
        p = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))[np.argsort(order)]
    return np.minimum(p * len(p) if correction == "bonferroni" else p, 1)


def _h(first: float, second: float) -> float:
    return 2 * (math.asin(math.sqrt(first)) - math.asin(math.sqrt(second)))


def _t(effect: float, error: float, df: float, sd: float, tail: Tail) -> Outcome:
    if not (error > 0 and df > 0):
        return Outcome(math.nan, effect, math.nan, math.nan, math.nan)
    t, half = effect / error, float(stats.t.ppf(0.975, df)) * error
    p_value = {
        "two-sided": 2 * stats.t.sf(abs(t), df),
        "greater": stats.t.sf(t, df),
        "less": stats.t.cdf(t, df),
    }
    return Outcome(float(p_value[tail]), effect, effect - half, effect + half, effect / sd, t, float(df))


def _permuted(
    outcome: Outcome, samples: list[ArrayLike], tail: Tail, seed: int | np.random.Generator
) -> Outcome:
    # Sorted, so that the order of a file's rows cannot change a p-value.
    arrays = [np.sort(np.asarray(sample, float)) for sample in samples]
    if min(map(len, arrays)) < 2:
        return outcome._replace(p_value=math.nan)
    # The first sample's sum orders the permutations as the difference does. Rounding keeps ties as ties.
    result = stats.permutation_test(
        arrays,
        lambda first, *_, axis: first.sum(axis).round(9),
        permutation_type="independent" if len(arrays) == 2 else "samples",
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=500,
        alternative=tail,
        rng=np.random.default_rng(seed),
    )
    return outcome._replace(p_value=float(result.pvalue), t=math.nan, df=math.nan)
