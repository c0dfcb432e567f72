"""Functional forms: how the blickets on a machine set its chance of activating.

Each formula is written once, in plain arithmetic that NumPy can broadcast and Numba can compile.
`n` is the blickets on the machine and `m` the blickets among the phase's objects.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from blicket.inference.arrays import Array


@dataclass(frozen=True)
class Form:
    """P(activation | n, m, θ1, θ2), with the properties that the integrator can exploit."""

    log_odds: Callable[[Any, Any, Any, Any], Any]  # of activating, from n, m and the two parameters
    rule: Callable[[Array, Array], Array] | None = None  # an index into `study.RULES`, from θ1 and θ2
    uses_total: bool = False  # whether m matters
    logistic: bool = False  # log odds are linear in n, and change sign where the second parameter is n
    smooth: bool = False  # known to have no kink or jump in either parameter


def _logistic(n: Any, m: Any, gain: Any, bias: Any) -> Any:
    """P(activation) = 1 / (1 + exp(-gain (n - bias))): Equation 1 of Lucas et al. (2014)."""
    return gain * (n - bias)


def _noisy_or(n: Any, m: Any, strength: Any, background: Any) -> Any:
    """P(failure) = (1 - background) (1 - strength)^n. The factor n > 0 avoids 0 · log(0) at strength 1."""
    log_failure = np.log1p(-background) + n * np.log1p(-strength * (n > 0))
    return np.log(-np.expm1(log_failure)) - log_failure


def _threshold(n: Any, m: Any, noise: Any, needed: Any) -> Any:
    """P(activation) is 1 - noise if n ≥ needed, and otherwise noise. `needed` = 0 stands for all m."""
    holds = ((needed > 0) & (n >= needed)) | ((needed == 0) & (n == m) & (n > 0))
    return (2 * holds - 1) * (np.log1p(-noise) - np.log(noise))


# The rules 0 to 3 are that the machine needs one blicket, two, three or more, or all of them.
LOGISTIC = Form(_logistic, lambda gain, bias: np.minimum(np.floor(bias), 2), logistic=True, smooth=True)
NOISY_OR = Form(_noisy_or, lambda strength, background: np.zeros_like(strength), smooth=True)
THRESHOLD = Form(
    _threshold,
    lambda noise, needed: np.where(needed, np.minimum(needed, 3) - 1, 3),
    uses_total=True,
    smooth=True,
)
