"""What a fit maximises: the log likelihood, or least squares on the cell means.

The answers enter only as weights on a few distinct terms (see the package's guide). A *problem* is one
optimisation: one block of the design matrix under one set of weights. Throughout, `x` is (problems, coefficients)
and `weights` is (problems, subgroups × terms), with the blocks of each set next to each other.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from blicket.errors import BlicketError
from blicket.fitting.cells import Cells, sum_by
from blicket.fitting.dataset import Dataset
from blicket.fitting.design_matrix import DesignMatrix
from blicket.fitting.differences import Stencil
from blicket.inference.arrays import Array, chunks
from blicket.models.bound import BoundModel
from blicket.models.learner import Search
from blicket.models.parameters import Parameter, Values

_STEP = 1e-5  # of forward differences: near the root of the rounding error, where it equals the truncation's
_CHUNK = 2**21  # numbers held at once
_MIN_WIDTH = 100  # numbers reckoned for each row of a batch at least, since the learner needs memory too


class Objective:
    """The log likelihood of a dataset, as a function of the coefficients and the weights. It includes no prior.

    Attributes
    ----------
    prior_weight
        What `search.maximise` multiplies the log prior by: 1 for the MAP estimate, and 0 for maximum likelihood.
    search
        Passed to the learner, it allows a fast approximation. Passing None in its place gives exact values.
    likelihood_weights
        What each answer adds to the log likelihood's weights: (answers, blocks × subgroups × terms).
    """

    def __init__(self, bound: BoundModel, dataset: Dataset, prior_weight: float = 1, seed: int = 0) -> None:
        self.bound, self.model, self.dataset = bound, bound.model, dataset
        self.prior_weight, self.seed = prior_weight, seed
        self.likelihood = bound.likelihood(dataset.answers)
        self.design = DesignMatrix(bound, self._estimable(), dataset)
        self.search = Search(frozenset(p.name for p in self.design.free))
        self.likelihood_weights = self.design.by_subgroup(self.likelihood.weights)

    def _estimable(self) -> tuple[Parameter, ...]:
        return self.bound.parameters

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.bound, self.dataset, self.design)

    @property
    def answer_weights(self) -> sparse.coo_array:
        """What each answer adds to the weights of this objective. Only `LeastSquares` has weights of its own."""
        return self.likelihood_weights

    def weights(self, label: Array | None = None, labels: int = 1) -> Array:
        """One set of weights for all the answers or, given each one's `label` (such as its fold), a set for each.

        The result is (labels × blocks, subgroups × terms).
        """
        return sum_by(self.answer_weights, label, labels).reshape(labels * self.design.blocks, -1)

    def log_probability(self, x: Array, search: Search | None) -> Array:
        """The log probability of each term, for each set of weights: (sets, blocks × subgroups × terms)."""
        logs = self.likelihood.log_probability(self.design.values(self.design.linear_predictor(x)), search)
        return logs.reshape(-1, self.likelihood_weights.shape[1])

    def expected(self, x: Array, search: Search | None) -> Array:
        """The expected answers, for each set of weights: (sets, blocks × subgroups, cells)."""
        expected = self.bound.expected(self.design.values(self.design.linear_predictor(x)), search)
        return expected.reshape(len(x) // self.design.blocks, -1, expected.shape[1])

    def chunks(self, problems: int) -> list[slice]:
        """Slices of the problems, each small enough for its derivatives to fit in memory."""
        width = max(self.likelihood.weights.shape[1], len(self.bound.cells), _MIN_WIDTH)
        return chunks(problems, _CHUNK // (width * self.design.subgroups * (1 + len(self.design.free))))

    def terms(self, predictor: Array) -> Array:
        """From the linear predictor (…, subgroups, free) to what the weights multiply (…, subgroups, terms)."""
        return self._terms(self.design.values(predictor)).reshape(*predictor.shape[:-1], -1)

    def _terms(self, values: Values) -> Array:
        return self.likelihood.log_probability(values, self.search)

    def combine(self, terms: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The objective's value (problems,), its derivative by each term, and each term's weight in the curvature.

        The last two have the shape of `terms`. A log likelihood is linear in them, so both are just the weights.
        """
        weights = weights.reshape(terms.shape)
        return (weights * terms).sum((1, 2)), weights, weights

    def value(self, x: Array, weights: Array) -> Array:
        """The objective for each problem: (problems,)."""
        return self.combine(self.terms(self.design.linear_predictor(x)), weights)[0]

    def derivatives(self, x: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The value, the gradient, and a positive estimate of minus the Hessian.

        That is the outer product of the scores (Berndt, Hall, Hall & Hausman 1974) or, for least squares, the
        Gauss-Newton matrix. Differences are taken by parameter, and the chain rule carries them to coefficients.
        """
        design = self.design
        stencil = Stencil.at(design.linear_predictor(x), _STEP, np.array([p.bounds[1] for p in design.free]))
        terms = self.terms(stencil.points)
        value, slopes, term_weights = self.combine(terms[0], weights)
        scores = stencil.jacobian(terms)  # (problems, subgroups, free, terms)
        gradient = np.einsum("bsf,sfc->bc", (scores @ slopes[..., None])[..., 0], design.matrix)
        curvature = design.matrix.mT @ ((scores * term_weights[:, :, None]) @ scores.mT) @ design.matrix
        return value, gradient, curvature.sum(1)


class LeastSquares(Objective):
    """The squared error of the cell means, as in Lucas et al. (2014). The terms are the expected answers.

    The value is -cells / 2 · log(squared error): a normal log likelihood with its variance profiled out, so that
    the optimisers' tolerances and the profile likelihood's thresholds apply to it too.
    The weights are how many answered each item, and then the sum of the answers in each cell.
    """

    def _estimable(self) -> tuple[Parameter, ...]:
        if self.model.trend:
            raise BlicketError(
                "least squares sees only cell means, so it cannot fit a trend. Use another method."
            )
        return tuple(parameter for parameter in self.bound.parameters if not parameter.dispersion)

    @cached_property
    def answer_weights(self) -> sparse.coo_array:
        return self.design.by_subgroup(sparse.hstack([self.cells.answered, self.cells.sums], "coo"))

    def _terms(self, values: Values) -> Array:
        return self.bound.expected(values, self.search)

    def combine(self, terms: Array, weights: Array) -> tuple[Array, Array, Array]:
        answered, sums = np.split(weights.reshape(*terms.shape[:2], -1), [len(self.bound.items)], axis=2)
        counts = answered[:, :, self.cells.item]
        seen = counts > 0
        residuals = seen * (sums / np.where(seen, counts, 1) - terms)
        cells, error = seen.sum((1, 2)), (residuals**2).sum((1, 2)) + 1e-9  # a perfect fit stays finite
        precision = (cells / error)[:, None, None]
        return -cells / 2 * np.log(error), residuals * precision, seen * precision


def information_criteria(
    objective: Objective, log_likelihood: Array | float, answers: float
) -> dict[str, Any]:
    """The number of parameters, AIC (Akaike 1974) and BIC (Schwarz 1978), which here counts answers."""
    count, deviance = objective.design.size, -2 * log_likelihood
    return {
        "parameters": count,
        "aic": deviance + 2 * count,
        "bic": deviance + float(np.log(answers)) * count,
    }
