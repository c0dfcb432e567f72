"""Forms together with the priors over their parameters: the replaceable part of the causal learner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from blicket.errors import BlicketError
from blicket.inference import forms
from blicket.inference.arrays import Array
from blicket.inference.priors import Prior
from blicket.models.parameters import Parameter, Values, beta_prior, gamma_prior, probability

Setting = Mapping[str, float]


@dataclass(frozen=True)
class Family:
    """A form and the named parameters of its priors.

    `tabulated` names those that the likelihood table depends on, given the values that are fixed.
    `build` gives the form and its two priors, for a batch in which those are constant.
    """

    uncertain: tuple[str, ...]  # the names of the form's own two parameters
    parameters: tuple[Parameter, ...]
    build: Callable[[Values], tuple[forms.Form, Prior, Prior]]
    tabulated: Callable[[Setting], tuple[str, ...]]
    uses_total: bool = False  # whether the form counts all of a phase's blickets


def point_mass(values: Array) -> Prior:
    """A prior that is certain of one value, which must be the same throughout the batch."""
    return Prior.choice((float(values[0]),), np.ones((len(values), 1)))


def gamma(name: str, values: Values) -> Prior:
    """A gamma prior, from the parameters for its mean and variance."""
    return Prior.gamma(values[f"{name}_mean"], values[f"{name}_var"])


def beta(name: str, values: Values) -> Prior:
    """A Beta prior, which an infinite size fixes at its mean."""
    mean, size = values[f"{name}_mean"], values[f"{name}_size"]
    if size[0] == np.inf:
        return point_mass(mean)
    if not ((mean > 0) & (mean < 1)).all():
        raise BlicketError(
            f"{name}_mean cannot be 0 or 1 while it is uncertain. To fix it, set {name} itself."
        )
    return Prior.beta(mean, size)


def point_mass_parameters(names: tuple[str, ...], fixed: Setting) -> tuple[str, ...]:
    """The parameters of those Beta priors that an infinite size has made certain."""
    return tuple(
        f"{n}_{part}" for n in names if fixed.get(f"{n}_size") == np.inf for part in ("mean", "size")
    )


def _threshold(values: Values) -> tuple[forms.Form, Prior, Prior]:
    weights = np.stack([values[name] for name in _RULE_WEIGHTS], 1)
    if not weights.sum(1).all():
        raise BlicketError(f"{', '.join(_RULE_WEIGHTS)} are all zero. Give one of them some weight.")
    if (needed := float(values["at_least"][0])) % 1:
        raise BlicketError(f"at_least cannot be {needed:g}. Give a whole number.")
    return forms.THRESHOLD, point_mass(values["noise"]), Prior.choice((1, needed, 0), weights)


_RULE_WEIGHTS = ("weight_one", "weight_at_least", "weight_all")

LOGISTIC = Family(
    ("gain", "bias"),
    # A fit looks for a mean bias of up to 5, as Appendix A did.
    (*gamma_prior("gain", 1.2, 1.3, centre=2), *gamma_prior("bias", 1.2, 1.9, centre=1, high=5)),
    lambda values: (forms.LOGISTIC, gamma("gain", values), gamma("bias", values)),
    lambda fixed: (),
)
NOISY_OR = Family(
    ("strength", "background"),
    (*beta_prior("strength", 0.5, 2), *beta_prior("background", 0.1, 10)),
    lambda values: (forms.NOISY_OR, beta("strength", values), beta("background", values)),
    lambda fixed: point_mass_parameters(("strength", "background"), fixed),
)
THRESHOLD = Family(
    ("noise", "needed"),
    (
        replace(probability("noise", 0.01, centre=0.05), high=0.5, allowed="[0, 0.5]"),
        Parameter("at_least", 2, 2, 2, allowed="[1, 100]"),
        *(
            Parameter(name, 1, 0.001, 1000, "log", 1, allowed="[0, inf)", free=name != "weight_one")
            for name in _RULE_WEIGHTS
        ),
    ),
    _threshold,
    lambda fixed: ("noise", "at_least"),
    uses_total=True,
)
