"""Named parameters with their ranges."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from blicket.errors import BlicketError, check_known
from blicket.inference.arrays import Array, logit, sigmoid

Values = Mapping[str, Array]  # a batch: for each parameter, a vector of the same length

SPREAD = 2.0  # of a weak prior on a log or logit scale: a factor of fifty either way holds 95%
_DOMAINS = {"linear": (-math.inf, math.inf), "log": (0, math.inf), "logit": (0, 1)}


def batch_size(values: Values) -> int:
    return len(next(iter(values.values()), [0]))


def whole_number(values: Values, name: str) -> int:
    """A parameter that counts something, and is the same throughout the batch."""
    if values[name][0] % 1:
        raise BlicketError(f"{name} cannot be {values[name][0]:g}. Give a whole number.")
    return int(values[name][0])


@dataclass(frozen=True)
class Parameter:
    """A parameter, its value, and how a fit treats it.

    Parameters
    ----------
    name, value
        What it is called, and what `predict` uses.
    low, high, scale
        A fit searches this range, on this scale.
    centre, spread
        A fit's prior is normal on that scale, around `centre` with the standard deviation `spread`. By default
        it is nearly flat: centred in the range, and as wide. Given a centre on a log or logit scale, its spread is 2.
    allowed
        The interval of values that mean anything, as in `"[0, 1]"` or `"(0, inf)"`.
    free
        Whether a fit estimates it.
    dispersion
        Whether it sets only the spread of answers, and not their mean.

    Examples
    --------
    >>> import blicket
    >>> blicket.Parameter("decay", 0.5, low=0.01, high=0.99, scale="logit", centre=0.5, free=True).spread
    2.0
    """

    name: str
    value: float
    low: float
    high: float
    scale: Literal["log", "logit", "linear"] = "linear"
    centre: float = math.nan
    spread: float = math.nan
    allowed: str = "(-inf, inf)"
    free: bool = False
    dispersion: bool = False

    def __post_init__(self) -> None:
        check_known("scale", self.scale, _DOMAINS)
        least, most = _DOMAINS[self.scale]
        if (
            not least < self.low <= self.high < most
            or self.centre <= least
            or self.centre >= most
            or self.spread < 0
        ):
            raise BlicketError(
                f"{self.name} needs low, high and any centre to lie between {least:g} and {most:g}, with low first, "
                "and a spread above 0."
            )
        if math.isnan(self.spread):
            is_guided = self.scale != "linear" and not math.isnan(self.centre)
            object.__setattr__(self, "spread", SPREAD if is_guided else float(np.ptp(self.bounds)))
        if math.isnan(self.centre):
            object.__setattr__(self, "centre", float(self.from_scale(np.array(self.bounds.mean()))))

    def fixed_at(self, value: float) -> Parameter:
        low, high = self.limits
        try:
            value = float(value)
        except TypeError, ValueError:
            value = math.nan
        above = value > low or (value == low and self.allowed[0] == "[")
        below = value < high or (value == high and self.allowed[-1] == "]")
        if not (above and below):
            limits = []
            if low > -math.inf:
                limits.append(f"{'at least' if self.allowed[0] == '[' else 'above'} {low:g}")
            if high < math.inf:
                limits.append(f"{'at most' if self.allowed[-1] == ']' else 'below'} {high:g}")
            wanted = f"{'a finite' if self.allowed.endswith('inf)') else 'a'} number {' and '.join(limits)}"
            raise BlicketError(f"{self.name} cannot be {value:g}. Give {wanted.strip()}.")
        return replace(self, value=value, free=False)

    def to_scale(self, values: Array | float) -> Array:
        values = np.asarray(values, float)
        if self.scale == "linear":
            return values
        with np.errstate(divide="ignore"):  # a limit of 0
            return np.log(values) if self.scale == "log" else logit(values)

    def from_scale(self, positions: Array) -> Array:
        if self.scale == "linear":
            return positions
        return np.exp(positions) if self.scale == "log" else sigmoid(positions)

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the `allowed` interval."""
        low, high = map(float, self.allowed[1:-1].split(","))
        return low, high

    @property
    def start(self) -> float:
        """Its value or, if that is outside the search range, the prior's centre."""
        return self.value if self.low <= self.value <= self.high else self.centre

    @property
    def bounds(self) -> Array:
        """The search range, on the scale."""
        return self.to_scale(np.array([self.low, self.high]))


def positive(
    name: str, value: float, low: float, high: float, centre: float, free: bool = False
) -> Parameter:
    return Parameter(name, value, low, high, "log", centre, allowed="(0, inf)", free=free)


def probability(name: str, value: float, centre: float = 0.5, free: bool = False) -> Parameter:
    return Parameter(name, value, 0.001, 0.999, "logit", centre, allowed="[0, 1]", free=free)


def weight(name: str) -> Parameter:
    """How much some evidence counts, from nothing to all that it should."""
    return Parameter(name, 1, 0, 1, centre=0.7, spread=0.5, allowed="[0, 1]")


def spread_between_people(parameter: Parameter) -> Parameter:
    """The standard deviation of people's values of a parameter, on its scale."""
    unit = parameter.spread / 4  # 0.5 on a log or logit scale
    return Parameter(
        f"{parameter.name}_sd", unit, unit / 10, 6 * unit, "linear", unit, 3 * unit, "[0, inf)", free=True
    )


def gamma_prior(
    name: str, mean: float, variance: float, centre: float, high: float = 20
) -> tuple[Parameter, ...]:
    return (
        positive(f"{name}_mean", mean, 0.05, high, centre, free=True),
        positive(f"{name}_var", variance, 0.001, 400, centre**2, free=True),
    )


def beta_prior(name: str, mean: float, size: float, allowed: str = "[0, 1]") -> tuple[Parameter, ...]:
    return (
        Parameter(f"{name}_mean", mean, 0.01, 0.99, "logit", 0.5, allowed=allowed, free=True),
        Parameter(f"{name}_size", size, 0.1, 1000, "log", 4, allowed="(0, inf]", free=True),
    )


class LearnersPrior(NamedTuple):
    """A learner's prior over one quantity: a gamma with a `variance`, or a Beta with a `size`."""

    mean: float
    variance: float | None
    size: float | None


def learners_priors(values: Mapping[str, float]) -> dict[str, LearnersPrior]:
    """The priors that `gamma_prior` and `beta_prior` declared, by quantity."""
    names = [name.removesuffix("_mean") for name in values if name.endswith("_mean")]
    found = {
        n: LearnersPrior(values[f"{n}_mean"], values.get(f"{n}_var"), values.get(f"{n}_size")) for n in names
    }
    return {name: prior for name, prior in found.items() if prior.variance or prior.size}
