"""What a fit maximises: the log likelihood, or least squares on the cell means.

A *problem* is one optimisation: one block of the design matrix under one set of answers. Throughout, `x` is
(problems, coefficients), and `weights` has the same problems.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from blicket.errors import BlicketError
from blicket.fitting.cells import Cells
from blicket.fitting.dataset import Dataset
from blicket.fitting.design_matrix import DesignMatrix
from blicket.fitting.differences import STEP, Stencil
from blicket.fitting.patterns import Weights, count_answers, count_people, one_hot, row_of_entries
from blicket.inference.arrays import Array, chunks, distinct_rows, log_sum_exp, normalise
from blicket.models.bound import BoundModel
from blicket.models.learner import Search
from blicket.models.likelihood import Likelihood
from blicket.models.parameters import Parameter
from blicket.models.response_models.base import factorize
from blicket.models.variation import MAX_LEVEL, MEAN_LEVEL, count_nodes
from blicket.progress import track

_CHUNK, _LARGEST_CHUNK = 2**20, 2**23  # numbers in the largest array: as a rule, and to reach _MIN_PROBLEMS
_MIN_PROBLEMS = 64  # at once, so that one reading of the learner's table serves many
_MIN_WIDTH = 100  # numbers reckoned for each row of a batch at least, since the learner needs memory too
_ANSWERS_AT_LEVEL_0 = 6  # from one person; twice as many need twice the order of quadrature, as a first guess
_FINER = 3  # levels above the search's, for the log likelihoods that are reported


class Objective:
    """The log likelihood of a dataset, as a function of the coefficients and the weights. It includes no prior.

    Attributes
    ----------
    prior_weight
        What `search.maximise` multiplies the log prior by: 1 for the MAP estimate, and 0 for maximum likelihood.
    search
        Passed to the learner, it allows a fast approximation. Passing None in its place gives exact values.
    level
        Of the quadrature over people's differences, during a search.
    """

    def __init__(self, bound: BoundModel, dataset: Dataset, prior_weight: float = 1, seed: int = 0) -> None:
        self.bound, self.model, self.dataset = bound, bound.model, dataset
        self.prior_weight, self.seed = prior_weight, seed
        self.likelihood = Likelihood(bound, dataset.answers, dataset.person)
        self.design = DesignMatrix(bound, self._estimable(), dataset)
        self.search = Search(frozenset(p.name for p in self.design.free))
        most = self.likelihood.most_tilted if self.likelihood.has_tendency else 1
        self.level = int(np.clip(np.floor(np.log2(most / _ANSWERS_AT_LEVEL_0)), 0, MAX_LEVEL - 1))

    def _estimable(self) -> tuple[Parameter, ...]:
        return self.likelihood.parameters

    def on(self, dataset: Dataset) -> Self:
        """The same objective, as far as its search has refined it, for other answers to the same items."""
        other = type(self)(self.bound, dataset, self.prior_weight, self.seed)
        other.search, other.level = self.search, self.level
        return other

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.bound, self.dataset, self.design)

    @cached_property
    def _by_answer(self) -> sparse.coo_array:
        """What each answer gives of each term: (answers, blocks × subgroups × terms)."""
        return self.design.by_subgroup(self.likelihood.weights)

    def weights(self, members: sparse.csr_array | None = None) -> Weights:
        """For some sets of answers, given as 1s in a matrix (sets, answers); by default one set of them all."""
        dataset, blocks = self.dataset, self.design.blocks
        members = one_hot(np.zeros_like(dataset.group)) if members is None else members
        if not self.is_by_person:
            return count_answers(members, self._by_answer, blocks)
        terms = self.likelihood.weights.shape[1]
        return count_people(members, self._by_answer, blocks, terms, dataset.person, dataset.group % blocks)

    @property
    def is_by_person(self) -> bool:
        return self.likelihood.by_person

    def expected(self, x: Array, search: Search | None) -> Array:
        """The expected answers, for each set: (sets, blocks × subgroups, cells)."""
        expected = self.bound.expected(self.design.values(self.design.linear_predictor(x)), search)
        return expected.reshape(len(x) // self.design.blocks, -1, expected.shape[1])

    def chunks(
        self, problems: int, entries: int, derivatives: int = 0, level: int | None = None
    ) -> list[slice]:
        """Slices of some problems, that fit in memory with so many derivatives, if each one's patterns have at most so
        many entries. Without derivatives a pattern counts as one.
        """
        design, level = self.design, self.level if level is None else level
        variants, nodes = count_nodes(self.model, self.likelihood.has_tendency, level)
        terms = self.likelihood.weights.shape[1] * design.subgroups
        cells = max(self.bound.parts[-1].columns.stop, _MIN_WIDTH) * design.subgroups * variants
        each = max(max(terms, entries) * nodes, max(cells, terms * variants) * (1 + derivatives))
        return chunks(problems, max(_CHUNK // each, min(_MIN_PROBLEMS, _LARGEST_CHUNK // each)))

    def _terms(self, predictor: Array, search: Search | None, level: int) -> Array:
        """From the linear predictor (…, subgroups, free) to log probabilities (…, subgroups, terms, nodes)."""
        logs = self.likelihood(self.design.values(predictor), search, level).logs
        return logs.reshape(*predictor.shape[:-1], *logs.shape[1:])

    def joint(
        self, x: Array, problem: Array, patterns: sparse.csr_array, search: Search | None, level: int
    ) -> Array:
        """The log probability of each pattern and each node, under that pattern's `problem`: (patterns, nodes)."""
        terms = self._terms(self.design.linear_predictor(x), search, level)
        return _block_diagonal(patterns, problem, len(x)) @ terms.reshape(-1, terms.shape[-1])

    def log_likelihoods(
        self,
        x: Array,
        weights: Weights,
        search: Search | None,
        fit: Array | None = None,
        level: int | None = None,
    ) -> Array:
        """Each set's, by a finer quadrature than a search's unless the `level` is given: (sets,).

        `fit` says under which of the sets of coefficients in `x` each is scored. By default it is under its own.
        """
        level, blocks = min(self.level + _FINER, MAX_LEVEL) if level is None else level, self.design.blocks
        own, block = np.divmod(row_of_entries(weights.counts), blocks)
        problem = (own if fit is None else fit[own]) * blocks + block
        pair, (problem, pattern) = factorize(problem, weights.counts.indices)
        logs, starts = np.empty(len(problem)), np.searchsorted(problem, np.arange(len(x) + 1))
        for part in self.chunks(len(x), np.diff(starts).max(), level=level):
            rows = slice(starts[part.start], starts[min(part.stop, len(x))])
            patterns = weights.patterns[pattern[rows]]
            logs[rows] = log_sum_exp(self.joint(x[part], problem[rows] - part.start, patterns, search, level))
        return np.bincount(own, weights.counts.data * logs[pair], len(weights) // blocks)

    def by_pattern(self, x: Array, patterns: sparse.csr_array, search: Search, level: int) -> Array:
        """Every pattern's log likelihood under every row of x: (rows, patterns)."""
        found = []
        for part in track(self.chunks(len(x), patterns.shape[0], level=level), "Scoring"):
            terms = self._terms(self.design.linear_predictor(x[part]), search, level)
            columns = terms.reshape(len(terms), -1, terms.shape[-1]).transpose(1, 2, 0)
            joint = patterns @ columns.reshape(len(columns), -1)
            found.append(log_sum_exp(joint.reshape(len(joint), -1, len(terms)), 1).T)
        return np.vstack(found)

    def value(self, x: Array, weights: Weights) -> Array:
        """The objective for each problem: (problems,)."""
        problem, patterns = row_of_entries(weights.counts), weights.patterns[weights.counts.indices]
        logs = log_sum_exp(self.joint(x, problem, patterns, self.search, self.level))
        return np.bincount(problem, weights.counts.data * logs, len(x))

    def _stencil(self, x: Array) -> Stencil:
        high = np.array([parameter.bounds[1] for parameter in self.design.free])
        return Stencil.at(self.design.linear_predictor(x), STEP, high)

    def scores(self, x: Array, problem: Array, patterns: sparse.csr_array) -> tuple[Array, Array]:
        """Each pattern's log likelihood under its `problem`, and the gradient of that: (patterns, coefficients).

        By Fisher's identity, it is the gradient at each node, averaged over the pattern's posterior on the nodes.
        That average is taken for each term's few arguments, and the chain rule carries it to the coefficients.
        """
        stencil, spread = self._stencil(x), _block_diagonal(patterns, problem, len(x))
        search = self.search._replace(points=len(stencil.points))
        terms, arguments, partials = self.likelihood(self.design.values(stencil.points), search, self.level)
        logs, posterior = normalise(spread @ terms.reshape(-1, terms.shape[-1]))
        shape = -1, arguments.shape[3], terms.shape[-1] // arguments.shape[3]  # by variant and tendency
        by_entry = np.repeat(posterior, np.diff(spread.indptr), 0).reshape(shape)
        means = np.stack(
            [np.vecdot(own.reshape(shape).take(spread.indices, 0), by_entry) for own in partials()], 2
        )
        blocks = means.reshape(len(means), 1, -1) * spread.data[:, None, None]
        at_points = np.moveaxis(arguments.reshape(*stencil.points.shape[:3], -1), 0, -1)
        slopes = (at_points @ (stencil.operator @ self.design.matrix)).reshape(-1, x.shape[1])
        return logs, sparse.bsr_array(
            (blocks, spread.indices, spread.indptr), (len(logs), len(slopes))
        ) @ slopes

    def derivatives(self, x: Array, weights: Weights) -> tuple[Array, Array, Array]:
        """The value, the gradient, and a positive estimate of minus the Hessian.

        That is the outer product of the scores (Berndt, Hall, Hall & Hausman 1974).
        """
        counts, problem = weights.counts, row_of_entries(weights.counts)
        first, which = distinct_rows(x)
        if len(first) > len(x) / 2:
            logs, scores = self.scores(x, problem, weights.patterns[counts.indices])
        else:  # as at the start of a search, where problems that share a point share its patterns' scores
            pair, (point, pattern) = factorize(which[problem], counts.indices)
            logs, scores = (own[pair] for own in self.scores(x[first], point, weights.patterns[pattern]))
        # Each problem's patterns go in a row of their own, padded with zeros, so that one product serves them all.
        place = problem, np.arange(len(problem)) - counts.indptr[problem]
        padded, weighted = np.zeros((2, len(x), place[1].max(initial=0) + 1, x.shape[1]))
        padded[place], weighted[place] = scores, counts.data[:, None] * scores
        return np.bincount(problem, counts.data * logs, len(x)), weighted.sum(1), weighted.mT @ padded


def _block_diagonal(patterns: sparse.csr_array, problem: Array, problems: int) -> sparse.csr_array:
    """The patterns, each moved to its own problem's copy of the columns: (patterns, problems × columns)."""
    rows, width = patterns.shape
    columns = patterns.indices + np.repeat(problem * width, np.diff(patterns.indptr))
    return sparse.csr_array((patterns.data, columns, patterns.indptr), (rows, problems * width))


class LeastSquares(Objective):
    """The squared error of the cell means, as in Lucas et al. (2014).

    The value is -cells / 2 · log(squared error): a normal log likelihood with its variance profiled out, so that
    the optimisers' tolerances and the profile likelihood's thresholds apply to it too.
    The counts are how many answered each item, and then the sum of the answers in each cell.
    """

    is_by_person = False

    def _estimable(self) -> tuple[Parameter, ...]:
        if self.model.trend:
            raise BlicketError(
                "least squares sees only cell means, so it cannot fit a trend. Use another method."
            )
        return tuple(parameter for parameter in self.likelihood.parameters if not parameter.dispersion)

    @cached_property
    def _by_answer(self) -> sparse.coo_array:
        return self.design.by_subgroup(sparse.hstack([self.cells.answered, self.cells.sums], "coo"))

    def _expected(self, predictor: Array, points: int = 1) -> Array:
        return self.bound.expected(
            self.design.values(predictor), self.search._replace(points=points)
        ).reshape(*predictor.shape[:-1], -1)

    def _residuals(self, expected: Array, weights: Weights) -> tuple[Array, Array, Array]:
        """The value, and each cell's residual and precision, which have the shape of `expected`."""
        totals = weights.counts.toarray().reshape(*expected.shape[:2], -1)
        answered, sums = np.split(totals, [len(self.bound.items)], axis=2)
        counts = answered[:, :, self.cells.item]
        seen = counts > 0
        residuals = seen * (sums / np.where(seen, counts, 1) - expected)
        cells, error = seen.sum((1, 2)), (residuals**2).sum((1, 2)) + 1e-9  # a perfect fit stays finite
        return -cells / 2 * np.log(error), residuals, seen * (cells / error)[:, None, None]

    def value(self, x: Array, weights: Weights) -> Array:
        return self._residuals(self._expected(self.design.linear_predictor(x)), weights)[0]

    def derivatives(self, x: Array, weights: Weights) -> tuple[Array, Array, Array]:
        """The value, the gradient, and the Gauss-Newton matrix."""
        stencil = self._stencil(x)
        expected = self._expected(stencil.points, len(stencil.points))
        value, residuals, precision = self._residuals(expected[0], weights)
        slopes = self.design.matrix.mT @ stencil.jacobian(
            expected
        )  # (problems, subgroups, coefficients, cells)
        weighted = slopes * precision[:, :, None]
        return value, (weighted @ residuals[..., None]).sum((1, 3)), (weighted @ slopes.mT).sum(1)

    def independent_log_likelihood(self, x: Array) -> float:
        """Of all the answers, as if each came from a person of its own."""
        answers, design = self.dataset.answers, self.design
        likelihood = Likelihood(self.bound, answers, np.arange(len(answers.item)))
        logs = likelihood(design.values(design.linear_predictor(x)), None, MEAN_LEVEL).logs
        at_nodes = design.by_subgroup(likelihood.weights) @ logs.reshape(-1, logs.shape[-1])
        return float(log_sum_exp(at_nodes).sum())
