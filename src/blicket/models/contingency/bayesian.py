"""Learners that weigh causal structures: no link, a generative one and a preventive one."""

from dataclasses import dataclass, replace

import numpy as np

from blicket.inference.arrays import Array, sigmoid
from blicket.inference.noisy_or import Priors, evidence
from blicket.models.contingency.base import Judged, TableLearner, Tables
from blicket.models.learner import Search
from blicket.models.parameters import Parameter, Values, batch_size, beta_prior, positive

# The prior odds of each kind of link that is allowed, against no link; and the exponent on the likelihood.
_LINK_ODDS = positive("link_odds", 1, 0.01, 100, 1)
_EVIDENCE_WEIGHT = Parameter("evidence_weight", 1, 0.01, 3, "log", 0.5, allowed="[0, 100]")


def _fixed_beta(name: str) -> tuple[Parameter, ...]:
    """A uniform prior. Its limits are far past a fit's range, and keep the integrals within double precision."""
    mean, size = beta_prior(name, 0.5, 2, "[0.0001, 0.9999]")
    return replace(mean, free=False), replace(size, free=False, allowed="[0.01, 1000000]")


def _shapes(values: Values, name: str) -> Array:
    mean, size = values[f"{name}_mean"], values[f"{name}_size"]
    return np.array([mean * size, (1 - mean) * size]).T


def _evidence(counts: Array, allowed: Array, priors: Priors, search: Search | None) -> Array:
    """A search starts on a grid one level coarser than an exact answer does, which is good to about 1e-5."""
    if search is None:
        return evidence(counts, allowed, priors)
    return evidence(counts, allowed, priors, max(search.refinement, 0) - 1, search.points)


def _weigh(tables: Tables, found: Array, link_odds: Array) -> Judged:
    """From the `evidence` under each term of a prior (3, batch, 2 × terms, tables), with strength given a link.

    The terms have equal mass. With no link, the background has its marginal prior under the links that are allowed.
    """
    top = found[:2].max(2, keepdims=True)
    weights = np.exp(found[:2] - top)
    totals = weights.sum(2)
    no_link, link = np.log(totals) + top[:, :, 0]
    parts = weights[1] * found[2]
    strength = (parts[:, ::2] - parts[:, 1::2]).sum(1) / totals[1]
    log_ratio = link - no_link
    return Judged(
        sigmoid(log_ratio + np.log(link_odds[:, None] * tables.allowed.sum(0))), strength, log_ratio
    )


@dataclass(frozen=True)
class CausalSupport(TableLearner):
    """Beta priors on the strengths, uniform by default (Griffiths & Tenenbaum 2005).

    Strength is averaged over all structures, and is 0 with no link (Meder et al. 2026).
    """

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return *_fixed_beta("background"), *_fixed_beta("strength"), _LINK_ODDS, _EVIDENCE_WEIGHT

    def counts(self, tables: Tables, values: Values) -> Array:
        """The counts that the learner takes in: (batch, tables, 4)."""
        return tables.counts * values["evidence_weight"][:, None, None]

    def judge(self, tables: Tables, values: Values, search: Search | None) -> Judged:
        untilted = np.zeros((batch_size(values), 2))
        priors = Priors(_shapes(values, "background"), _shapes(values, "strength"), untilted)
        found = _evidence(self.counts(tables, values), tables.allowed, priors, search)
        judged = _weigh(tables, found, values["link_odds"])
        return judged._replace(strength=judged.judgment * judged.strength)


# The terms exp(±α·w0 ± α·w1) of the priors, by their signs, and whether the generative and preventive priors have each.
_TERMS = {(-1, 1): (True, False), (1, -1): (True, True), (1, 1): (False, True)}


@dataclass(frozen=True)
class SparseStrong(TableLearner):
    """Priors that favour few, strong causes (Lu et al. 2008). Strength is the mean given a link."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return Parameter("alpha", 5, 0.1, 50, "log", 5, allowed="[0, 1000]"), _LINK_ODDS, _EVIDENCE_WEIGHT

    def judge(self, tables: Tables, values: Values, search: Search | None) -> Judged:
        counts, alpha = tables.counts * values["evidence_weight"][:, None, None], values["alpha"][:, None]
        uniform, found = np.ones((len(alpha), 2)), []
        for signs, directions in _TERMS.items():
            if (allowed := tables.allowed & np.array(directions)[:, None]).any():
                found.append(_evidence(counts, allowed, Priors(uniform, uniform, alpha * signs), search))
        return _weigh(tables, np.concatenate(found, 2), values["link_odds"])
