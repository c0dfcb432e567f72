"""A mixture of Student's t distributions that is fitted to a posterior, to propose draws from it.

The fitting is adaptive multiple importance sampling (Cornuet, Marin, Mira & Robert 2012): each round draws from
the latest mixture, weighs all the draws so far, and fits the next mixture to them by EM (Cappé et al. 2008).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, log_sum_exp, normalise
from blicket.progress import track

_DEGREES = 6  # of freedom; the tails must be heavier than the posterior's
_INFLATION = 1.05  # of each fitted scale, for the same reason
_ROUNDS, _DRAWS = 8, 1000  # at most, and in each
_GOOD_ENOUGH = 0.5  # an efficiency past which a further round would cost more than it saves
_MAX_COMPONENTS, _DRAWS_PER_DIMENSION = 12, 8  # a component needs so many effective draws
_EM_STEPS = 15
_SHRINKAGE = 3  # imagined draws with the overall covariance, which keep a small component from collapsing
_NEGLIGIBLE = 1e-4  # of the greatest weight


class Proposal(NamedTuple):
    shares: Array  # (components,)
    means: Array  # (components, dimensions)
    scales: Array  # (components, dimensions, dimensions): Cholesky factors

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.shares), count, p=self.shares)
        normal = np.matvec(self.scales[chosen], rng.normal(size=(count, self.means.shape[1])))
        return self.means[chosen] + normal / np.sqrt(rng.chisquare(_DEGREES, (count, 1)) / _DEGREES)

    def log_density(self, x: Array) -> Array:
        """Up to a constant that depends only on the dimensions."""
        return log_sum_exp(self.by_component(x)[0])

    def by_component(self, x: Array) -> tuple[Array, Array]:
        """The log of each share times its density, and the squared Mahalanobis distances: (points, components)."""
        squares = ((np.linalg.inv(self.scales) @ (x - self.means[:, None]).mT) ** 2).sum(1).T
        log_peaks = np.log(self.shares) - np.log(np.linalg.diagonal(self.scales)).sum(1)
        return log_peaks - (_DEGREES + x.shape[1]) / 2 * np.log1p(squares / _DEGREES), squares


def covariance(x: Array, weights: Array | None = None) -> Array:
    """Of some points (points, dimensions), kept positive definite."""
    return np.atleast_2d(np.cov(x.T, aweights=weights, ddof=0)) + 1e-10 * np.eye(x.shape[1])


def _effective_size(weights: Array) -> float:
    return weights.sum() ** 2 / (weights**2).sum()


def _fit_mixture(x: Array, weights: Array, rng: np.random.Generator) -> Proposal:
    size, overall, dimensions = _effective_size(weights), covariance(x, weights), x.shape[1]
    count = int(np.clip(size / (_DRAWS_PER_DIMENSION * dimensions), 1, _MAX_COMPONENTS))
    weights = weights / weights.sum()
    means = x[rng.choice(len(x), count, replace=False, p=weights)]
    mixture = Proposal(np.full(count, 1 / count), means, np.tile(np.linalg.cholesky(overall), (count, 1, 1)))
    for _ in range(_EM_STEPS):
        logs, squares = mixture.by_component(x)
        owned = (normalise(logs)[1] + 1e-12) * size * weights[:, None]
        pull = (owned * (_DEGREES + dimensions) / (_DEGREES + squares)).T  # outliers count for less
        means = pull @ x / pull.sum(1, keepdims=True)
        offsets = x - means[:, None]
        scatter = (offsets * pull[:, :, None]).mT @ offsets + _SHRINKAGE * overall
        scales = np.linalg.cholesky(scatter / (owned.sum(0) + _SHRINKAGE)[:, None, None])
        mixture = Proposal(owned.sum(0) / owned.sum(), means, scales)
    return mixture._replace(scales=_INFLATION * mixture.scales)


def adapt_proposal(
    log_density: Callable[[Array], Array], guesses: Array, rng: np.random.Generator
) -> tuple[Proposal, float]:
    """A proposal for a density, from points that are spread about as it is; and its efficiency.

    That is the effective share of the last round's draws, which is 1 for a perfect proposal.
    """
    proposals = [_fit_mixture(guesses, np.ones(len(guesses)), rng)]
    x, logs = np.empty((0, guesses.shape[1])), np.empty(0)
    for _ in track(range(_ROUNDS), "Adapting"):
        new = proposals[-1].draw(_DRAWS, rng)
        x, logs = np.vstack([x, new]), np.r_[logs, log_density(new)]
        proposed = np.stack([proposal.log_density(x) for proposal in proposals], 1)
        efficiency = _effective_size(normalise((logs - proposed[:, -1])[None, -_DRAWS:])[1]) / _DRAWS
        # The greatest weights are capped (Koblents & Míguez 2015), or one lucky draw could take over the fit.
        ratios = logs - log_sum_exp(proposed)
        weights = np.exp(np.minimum(ratios - np.sort(ratios)[-int(len(x) ** 0.5)], 0))
        proposals.append(_fit_mixture(x[weights > _NEGLIGIBLE], weights[weights > _NEGLIGIBLE], rng))
        if efficiency > _GOOD_ENOUGH:
            break
    return proposals[-1], efficiency
