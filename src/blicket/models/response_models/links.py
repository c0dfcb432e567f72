"""Links: from a belief to the chance of "yes", or to the strength that a count follows."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from blicket.inference.arrays import Array, logit, sigmoid
from blicket.models.learner import Query
from blicket.models.parameters import SPREAD, Parameter, Values, positive, weight
from blicket.results import Record

_CERTAIN = 30  # log odds that stand for certainty


@dataclass(frozen=True)
class Link:
    """logistic(decisiveness × logit(belief) + yes_bias), which by default is probability matching."""

    parameters: ClassVar[tuple[Parameter, ...]] = (
        replace(positive("decisiveness", 1, 0.05, 20, 1), spread=1, allowed="[0, inf)"),
        Parameter("yes_bias", 0, -5, 5, spread=SPREAD),
    )
    log_odds_parameters: ClassVar[tuple[Parameter, ...]] = ()

    def queries(self, query: Query) -> list[Query]:
        """What it needs to know for the answer to one query."""
        return [query]

    def log_odds(self, beliefs: Array, values: Values) -> Array:
        return np.clip(logit(beliefs), -_CERTAIN, _CERTAIN)

    def extra_columns(self, beliefs: Array) -> list[Record]:
        """What predictions also show for each item, from one row of beliefs."""
        return []

    def __call__(self, beliefs: Array, values: Values) -> Array:
        slope, shift = values["decisiveness"][:, None], values["yes_bias"][:, None]
        if (slope == 1).all() and not shift.any():
            return beliefs
        return sigmoid(slope * self.log_odds(beliefs, values) + shift)


class RatioLink(Link):
    """logistic(intercept + prior log odds + slope × log L), where L is the likelihood ratio (Gweon et al. 2010).

    By default that is the belief itself. The two weights say how much the prior log odds count.
    """

    parameters = (
        Parameter("intercept", 0, -10, 10, spread=3, free=True),
        Parameter("slope", 1, 0, 10, centre=1, spread=SPREAD, allowed="[0, inf)", free=True),
        weight("prior_weight"),
    )
    log_odds_parameters = (weight("count_prior_weight"),)

    def queries(self, query: Query) -> list[Query]:
        return [query, query._replace(belief="log_ratio"), query._replace(belief="prior_log_odds")]

    def _prior_and_ratio(self, beliefs: Array) -> tuple[Array, Array]:
        """The prior log odds and log L. A kind that is certain, either way, has only an extreme ratio."""
        belief, ratio, prior = beliefs[:, ::3], beliefs[:, 1::3], beliefs[:, 2::3]
        uncertain, extreme = np.isfinite(ratio), np.where(belief > 0.5, _CERTAIN, -_CERTAIN)
        return np.where(uncertain, prior, 0), np.where(uncertain, ratio, extreme)

    def log_odds(self, beliefs: Array, values: Values) -> Array:
        prior, ratio = self._prior_and_ratio(beliefs)
        return values["count_prior_weight"][:, None] * prior + ratio

    def extra_columns(self, beliefs: Array) -> list[Record]:
        with np.errstate(over="ignore"):
            pairs = zip(np.exp(beliefs[1::3]).tolist(), beliefs[::3].tolist(), strict=True)
        return [{"likelihood_ratio": ratio, "belief": belief} for ratio, belief in pairs]

    def __call__(self, beliefs: Array, values: Values) -> Array:
        intercept, slope, prior_weight = (values[p.name][:, None] for p in self.parameters)
        if not intercept.any() and (slope == 1).all() and (prior_weight == 1).all():
            return beliefs[:, ::3]
        prior, ratio = self._prior_and_ratio(beliefs)
        return sigmoid(intercept + prior_weight * prior + slope * ratio)
