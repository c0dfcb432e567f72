"""Forms together with the priors over their parameters: the replaceable part of the causal learner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from blicket.errors import BlicketError
from blicket.inference import forms
from blicket.inference.arrays import Array
from blicket.inference.priors import Prior
from blicket.models.parameters import Parameter, Values, beta_prior, gamma_prior, probability, whole_number

Setting = Mapping[str, float]


class Family:
    """A form and the named parameters of its priors."""

    uncertain: tuple[str, ...]  # the names of the form's own two parameters
    parameters: tuple[Parameter, ...]
    uses_total = False  # whether the form counts all of a phase's blickets

    def build(self, values: Values) -> tuple[forms.Form, Prior, Prior]:
        """The form and its two priors, for a batch in which the `tabulated` parameters are constant."""
        raise NotImplementedError

    def tabulated(self, fixed: Setting) -> tuple[str, ...]:
        """The parameters that the likelihood table depends on: here, those of priors that are point masses."""
        certain = [name for name in self.uncertain if fixed.get(f"{name}_size") == np.inf]
        return tuple(f"{name}_{part}" for name in certain for part in ("mean", "size"))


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


@dataclass(frozen=True)
class Logistic(Family):
    uncertain = ("gain", "bias")
    # A fit looks for a mean bias of up to 5, as Appendix A of Lucas et al. (2014) did.
    parameters = (*gamma_prior("gain", 1.2, 1.3, centre=2), *gamma_prior("bias", 1.2, 1.9, centre=1, high=5))

    def build(self, values: Values) -> tuple[forms.Form, Prior, Prior]:
        return forms.LOGISTIC, gamma("gain", values), gamma("bias", values)


@dataclass(frozen=True)
class NoisyOr(Family):
    uncertain = ("strength", "background")
    parameters = (*beta_prior("strength", 0.5, 2), *beta_prior("background", 0.1, 10))

    def build(self, values: Values) -> tuple[forms.Form, Prior, Prior]:
        return forms.NOISY_OR, beta("strength", values), beta("background", values)


_RULE_WEIGHTS = ("weight_one", "weight_at_least", "weight_all")


@dataclass(frozen=True)
class Threshold(Family):
    uncertain, uses_total = ("noise", "needed"), True
    parameters = (
        replace(probability("noise", 0.01, centre=0.05), high=0.5, allowed="[0, 0.5]"),
        Parameter("at_least", 2, 2, 2, allowed="[1, 100]"),
        *(
            Parameter(name, 1, 0.001, 1000, "log", 1, allowed="[0, inf)", free=name != "weight_one")
            for name in _RULE_WEIGHTS
        ),
    )

    def build(self, values: Values) -> tuple[forms.Form, Prior, Prior]:
        weights = np.stack([values[name] for name in _RULE_WEIGHTS], 1)
        if not weights.sum(1).all():
            raise BlicketError(f"{', '.join(_RULE_WEIGHTS)} are all zero. Give one of them some weight.")
        choices = (1, whole_number(values, "at_least"), 0)
        return forms.THRESHOLD, point_mass(values["noise"]), Prior.choice(choices, weights)

    def tabulated(self, fixed: Setting) -> tuple[str, ...]:
        return "noise", "at_least"
