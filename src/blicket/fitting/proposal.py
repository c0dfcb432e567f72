"""A mixture of Student's t distributions that is fitted to a posterior, to propose draws from it.

The fitting is adaptive multiple importance sampling (Cornuet, Marin, Mira & Robert 2012): each round draws from
the latest mixture, weighs all the draws so far, and refits the mixture to them by EM (Cappé et al. 2008). It then
adds components where the weights were greatest, which is where the mixture was too thin (Raftery & Bao 2010).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, log_sum_exp, normalise
from blicket.progress import track

_DEGREES = 3  # of freedom; the tails must be heavier than the posterior's
_INFLATION = 1.05  # of each fitted scale, for the same reason
_ROUNDS, _DRAWS = 8, 1000  # at most, for each proposal that is given out; and the draws in each
_GOOD_ENOUGH = 0.55  # an efficiency past which a further round would cost more than it saves
_NEW, _NEW_SHARE = 5, 0.03  # components that a round adds, and the share of each
_NEIGHBOURS = 4  # for each dimension; their spread is a new component's
_MAX_COMPONENTS = 40
_EM_STEPS, _EM_POINTS = 4, 2500  # in each round; the points are at most about so many
_SHRINKAGE = 3  # imagined draws with the overall covariance, which keep a small component from collapsing


class Proposal(NamedTuple):
    shares: Array  # (components,)
    means: Array  # (components, dimensions)
    scales: Array  # (components, dimensions, dimensions): Cholesky factors

    @property
    def scatter(self) -> Array:
        """The covariance that it would have with normal components."""
        return _covariance(self.means, self.shares) + np.tensordot(
            self.shares, self.scales @ self.scales.mT, 1
        )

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


def _covariance(x: Array, weights: Array) -> Array:
    """Of some points (points, dimensions), kept positive definite."""
    return np.atleast_2d(np.cov(x.T, aweights=weights, ddof=0)) + 1e-10 * np.eye(x.shape[1])


def _effective_size(weights: Array) -> float:
    return weights.sum() ** 2 / (weights**2).sum()


def _refitted(mixture: Proposal, x: Array, weights: Array) -> Proposal:
    """After a few steps of EM, and with only its largest components."""
    overall, dimensions = _covariance(x, weights), x.shape[1]
    counts = weights * _effective_size(weights) / weights.sum()
    for _ in range(_EM_STEPS):
        logs, squares = mixture.by_component(x)
        owned = (normalise(logs)[1] + 1e-12) * counts[:, None]
        pull = (owned * (_DEGREES + dimensions) / (_DEGREES + squares)).T  # outliers count for less
        means = pull @ x / pull.sum(1, keepdims=True)
        offsets = x - means[:, None]
        scatter = (offsets * pull[:, :, None]).mT @ offsets + _SHRINKAGE * overall
        scales = np.linalg.cholesky(scatter / (owned.sum(0) + _SHRINKAGE)[:, None, None])
        mixture = Proposal(owned.sum(0), means, scales)
    shares, means, scales = (own[np.argsort(-mixture.shares)[:_MAX_COMPONENTS]] for own in mixture)
    return Proposal(shares / shares.sum(), means, _INFLATION * scales)


def _enlarged(mixture: Proposal, centres: Array, x: Array) -> Proposal:
    """With further components at these centres, each as wide as the nearest of the points x."""
    whitening = np.linalg.inv(np.linalg.cholesky(mixture.scatter))
    distances = (((x - centres[:, None]) @ whitening.T) ** 2).sum(2)
    offsets = x[np.argsort(distances)[:, : _NEIGHBOURS * x.shape[1]]] - centres[:, None]
    scales = np.linalg.cholesky(offsets.mT @ offsets / offsets.shape[1] + 1e-4 * mixture.scatter)
    shares = np.r_[(1 - _NEW_SHARE * len(centres)) * mixture.shares, np.full(len(centres), _NEW_SHARE)]
    return Proposal(shares, np.vstack([mixture.means, centres]), np.vstack([mixture.scales, scales]))


def proposals(
    log_density: Callable[[Array], Array], guesses: Array, rng: np.random.Generator
) -> Iterator[tuple[Proposal, float]]:
    """Ever better proposals for a density, from points that are spread about as it is; and their efficiency.

    That is the effective share of the last round's draws, which is 1 for a perfect proposal.
    """
    scale = np.linalg.cholesky(_covariance(guesses, np.ones(len(guesses))))
    mixture = _enlarged(Proposal(np.ones(1), guesses.mean(0)[None], scale[None]), guesses[:_NEW], guesses)
    x, logs, proposed, tried, enough = guesses[:0], np.empty(0), np.empty(0), [], _GOOD_ENOUGH
    at_guesses = log_density(guesses)
    while True:
        for _ in track(range(_ROUNDS), "Adapting"):
            tried.append(mixture)
            new = mixture.draw(_DRAWS, rng)
            values, densities = log_density(new), np.stack([own.log_density(new) for own in tried], 1)
            efficiency = _effective_size(normalise((values - densities[:, -1])[None])[1]) / _DRAWS
            proposed = np.r_[np.logaddexp(proposed, mixture.log_density(x)), log_sum_exp(densities)]
            x, logs = np.vstack([x, new]), np.r_[logs, values]
            # The greatest weights are capped (Koblents & Míguez 2015), or one lucky draw could take over the fit.
            ratios = logs - proposed
            heaviest = np.argsort(-ratios)
            weights = np.exp(np.minimum(ratios - ratios[heaviest[int(len(x) ** 0.5)]], 0))
            # Light draws are thinned, for speed.
            chances = np.minimum(weights * _EM_POINTS / weights.sum(), 1)
            used = rng.random(len(x)) < chances
            mixture = _refitted(mixture, x[used], weights[used] / chances[used])
            # A guess that the mixture seldom visits may lie in a mode of its own.
            neglected = guesses[np.argmax(at_guesses - mixture.log_density(guesses))]
            mixture = _enlarged(
                mixture, np.vstack([x[heaviest[: _NEW - 1]], neglected]), np.vstack([x[used], guesses])
            )
            if efficiency > enough:
                break
        yield mixture, efficiency
        enough = 1  # the last one was not good enough after all
