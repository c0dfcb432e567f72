"""Checking a fit against replicates of the study that are simulated from it, as in a parametric bootstrap."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from blicket.fitting.dataset import Dataset
from blicket.fitting.differences import STEP, Stencil
from blicket.fitting.objective import LeastSquares, Objective
from blicket.fitting.patterns import one_hot
from blicket.inference.arrays import Array, chunks
from blicket.models.response_models.base import factorize

_REPLICATES = 499
_CHUNK = 2**19  # answers simulated at once
_ANSWERS = 10_000  # in a replicate; a larger study has some of its people stand for the rest
_FEWEST, _MOST = 10, 60  # people in each group and condition of a replicate, if the study has that many
_PEOPLE_FOR_INFORMATION = 1500  # enough to know the Fisher information to within a few percent
_SLIGHT_PRIOR = 0.01  # its weight in that information, which may have none in some directions
_NEGLIGIBLE = 1  # a discrepancy that only the prior may have left, as in a model that can match every cell
_WIDE_STEP = 0.01  # of a simulated learner's differences


def information_criteria(
    count: int, log_likelihood: Array | float, answers: float, design_effect: float = 1
) -> dict[str, Any]:
    """The `count` of parameters, AIC (Akaike 1974) and BIC (Schwarz 1978), which here counts answers.

    Each parameter is charged the design effect, as in Lumley and Scott (2015).
    """
    deviance, charged = -2 * log_likelihood, count * design_effect
    return {
        "parameters": count,
        "aic": deviance + 2 * charged,
        "bic": deviance + float(np.log(answers)) * charged,
    }


class Check:
    """A fit at the coefficients `x` (blocks, coefficients), beside what its own model would give."""

    def __init__(self, objective: Objective, x: Array) -> None:
        self._objective, self._x, dataset = objective, x, objective.dataset
        self._rng = np.random.default_rng([objective.seed, 2])
        choose = _imagined_people if dataset.answers.is_summary else _some_people
        # The answers of a replicate: whose place each takes, who gives it, and how many that person stands for.
        self._rows, self._person, self._stands_for = choose(dataset)

    def simulate(self, rows: Array, person: Array, sitting: Array) -> Array:
        """New answers in the place of these rows of the dataset."""
        objective, design = self._objective, self._objective.design
        values, item = design.values(design.linear_predictor(self._x)), objective.dataset.answers.item[rows]
        subgroup = design.subgroup[rows]
        return objective.bound.simulate(values, subgroup, item, person, sitting, self._rng, objective.search)

    def _simulated(self, count: int) -> tuple[Array, Array, Array]:
        """The person, sitting and value of each answer in so many replicates, each with people of its own."""
        sitting, _ = factorize(self._person, self._objective.dataset.trial[self._rows])
        replicate = np.arange(count)[:, None]
        person, sitting = ((replicate * (code.max() + 1) + code).ravel() for code in (self._person, sitting))
        return person, sitting, self.simulate(np.tile(self._rows, count), person, sitting)

    def _replicates(self, count: int) -> Dataset:
        """The same as a dataset."""
        person, sitting, value = self._simulated(count)
        stacked = self._objective.dataset.where(np.tile(self._rows, count))
        answers = stacked.answers._replace(value=value, sitting=sitting, people=np.ones(len(value)))
        return replace(stacked, answers=answers, person=person, individual=person)

    @cached_property
    def _residuals(self) -> Array:
        """Each replicate's cell means less their expectations, at the real study's size: (replicates, rows)."""
        cells, dataset = self._objective.cells, self._objective.dataset
        item, group = dataset.answers.item[self._rows], dataset.group[self._rows]
        sums = np.empty((_REPLICATES, len(cells.n)))
        for part in chunks(_REPLICATES, _CHUNK // len(item)):
            count = len(sums[part])
            cell, amount = cells.locate(item, self._simulated(count)[2].reshape(count, -1))
            place = np.arange(count)[:, None] * len(cells.n) + cells.row[group, cell]
            sums[part] = np.bincount(place.ravel(), amount.ravel(), sums[part].size).reshape(count, -1)
        in_replicate = np.bincount(self._rows, minlength=len(dataset.group))
        n = np.array([in_replicate[own].sum() for own, _ in cells.by_row()])
        return (sums - sums.mean(0)) / np.sqrt(np.maximum(n, 1) * cells.n)

    @cached_property
    def _error(self) -> Array:
        """Each cell mean's standard error. Half an answer is added, or one slip in a certain cell would be all."""
        cells, dataset = self._objective.cells, self._objective.dataset
        items = (dataset.items[dataset.answers.item[own[0]]] for own, _ in cells.by_row())
        is_discrete = np.array([not dataset.study.answer_type(item.question).is_numeric for item in items])
        return np.sqrt(self._residuals.var(0) + np.where(is_discrete, 0.5 / cells.n, 1e-9) ** 2)

    @cached_property
    def _linearised(self) -> tuple[Array, Array]:
        """The predictions (rows,), and a matrix Q for which Q Qᵀ is the hat matrix of the standardised cells."""
        objective, design, cells = self._objective, self._objective.design, self._objective.cells
        stencil = Stencil.at(self._x, _WIDE_STEP if objective.model.learner.simulated else STEP, design.high)
        points = stencil.points.reshape(len(stencil.points) * design.blocks, -1)
        predicted = cells.predicted(
            objective.expected(points, objective.search._replace(points=len(stencil.points)))
        )
        groups, own = np.nonzero(cells.row >= 0)
        block = np.empty(len(cells.n), int)
        block[cells.row[groups, own]] = groups % design.blocks
        slopes = np.zeros((len(block), *self._x.shape))
        slopes[np.arange(len(block)), block] = (predicted[1:] - predicted[0]).T / stencil.steps[block]
        # With each coefficient in units of its prior's spread, that prior is a ridge of 1.
        scaled = (slopes * design.spread).reshape(len(block), -1) / self._error[:, None]
        directions, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        return predicted[0], directions * lengths / np.sqrt(1 + lengths**2)

    @property
    def leverage(self) -> Array:
        """How far each cell's prediction follows its own answers, from 0 to 1: (rows,)."""
        return (self._linearised[1] ** 2).sum(1)

    @property
    def misfit_p(self) -> float:
        """The chance of a discrepancy from the cells this large, if the fitted model were true.

        Each replicate is refitted to first order, by the hat matrix. The discrepancy is Pearson's chi-squared, less
        what one more such step would take up, so that the real fit gains nothing by being another kind of fit.
        """
        predicted, hat = self._linearised
        z = self._residuals / self._error
        z = np.vstack([(self._objective.cells.observed - predicted) / self._error, z - z @ hat @ hat.T])
        discrepancy = (z**2).sum(1) - ((z @ hat) ** 2).sum(1)
        return 1.0 if discrepancy[0] < _NEGLIGIBLE else float((discrepancy >= discrepancy[0]).mean())

    @cached_property
    def design_effect(self) -> float:
        """How many times more the people's scores vary than the model says (Rao & Scott 1984), and at least 1.

        It exceeds 1 where a person's answers go together in ways that the model lacks, as when they repeat
        themselves. An excess within two standard errors is taken as none, and a larger one is shrunk by the
        non-negative garrote (Breiman 1995), so that noise alone leaves AIC as it is.
        """
        objective, design, dataset = self._objective, self._objective.design, self._objective.dataset
        spread = objective.model["person_sd"]
        if (
            dataset.answers.is_summary
            or np.bincount(dataset.person).max() == 1
            or not (spread.free or spread.value)  # the answers are then said to be independent
            or objective.model.learner.simulated  # it has no scores
            or isinstance(objective, LeastSquares)
            or not design.coefficients
        ):
            return 1.0
        count = math.ceil(_PEOPLE_FOR_INFORMATION / (self._person.max() + 1))
        simulated = objective.on(self._replicates(count))
        share = np.tile(self._stands_for[np.unique(self._person, return_index=True)[1]] / count, count)
        (real, real_block), (imagined, block) = (_scores(each, self._x) for each in (objective, simulated))
        # Squared Mahalanobis distances. Those that the model expects add up to the number of parameters.
        observed, expected = np.empty(len(real)), np.empty(len(imagined))
        for own in range(design.blocks):
            scores, weights, seen = imagined[block == own], share[block == own], real[real_block == own]
            inverse = np.linalg.inv((scores.T * weights) @ scores + np.diag(_SLIGHT_PRIOR / design.spread**2))
            observed[real_block == own] = (seen @ inverse * seen).sum(1)
            expected[block == own] = (scores @ inverse * scores).sum(1) * weights
        people, dimensions = len(observed), max(expected.sum(), 1)
        ratio = observed.sum() / dimensions
        margin = 2 * np.sqrt(people * observed.var() + len(expected) * expected.var()) / dimensions
        if ratio - 1 <= margin:
            return 1.0
        # Scores at the estimate vary less than at the truth, by the degrees of freedom that the fit used up.
        unbiased = ratio * people / max(people - dimensions, people / 2)
        return float(1 + (unbiased - 1) * (1 - (margin / (ratio - 1)) ** 2))


def _scores(objective: Objective, x: Array) -> tuple[Array, Array]:
    """The gradient of each person's log likelihood (people, coefficients), and each one's block."""
    dataset, blocks = objective.dataset, objective.design.blocks
    person, _ = factorize(dataset.person)
    weights = objective.weights(one_hot(person))
    entries = weights.counts.tocoo()
    pair, (block, pattern) = factorize(entries.row % blocks, entries.col)
    _, scores = objective.scores(x, block, weights.patterns[pattern])
    by_person = one_hot(entries.row // blocks) @ (entries.data[:, None] * scores[pair])
    return by_person, dataset.group[np.unique(person, return_index=True)[1]] % blocks


def _most_people(answers_from_one_of_each: float) -> int:
    return int(np.clip(_ANSWERS // answers_from_one_of_each, _FEWEST, _MOST))


def _some_people(dataset: Dataset) -> tuple[Array, Array, Array]:
    """The rows of a few individuals in each stratum; each row's person, and how many that one stands for."""
    stratum, individual = dataset.strata(), dataset.individual
    sizes, order = np.bincount(stratum), np.argsort(stratum, kind="stable")
    rank = np.argsort(order) - (sizes.cumsum() - sizes)[stratum]
    kept = (rank < _most_people((1 / sizes[stratum[individual]]).sum()))[individual]
    # Anyone who alone answered some question in their group is kept, so that every cell is simulated.
    _, first = np.unique(factorize(dataset.group, dataset.answers.item)[0], return_index=True)
    rows = np.flatnonzero(kept | np.isin(individual, individual[first]))
    stands_for = sizes / np.bincount(stratum[np.unique(individual[rows])])
    return rows, factorize(dataset.group[rows], individual[rows])[0], stands_for[stratum[individual[rows]]]


def _imagined_people(dataset: Dataset) -> tuple[Array, Array, Array]:
    """The same for a summary, where the kth answer to each of an arm's questions is taken to be one person's."""
    asking, _ = factorize(dataset.group, dataset.answers.item, dataset.trial)
    first, n = np.unique(asking, return_index=True)[1], np.bincount(asking, dataset.answers.people).round()
    kept = np.minimum(n, _most_people(len(n))).astype(int)
    rows, turn = np.repeat(first, kept), np.arange(kept.sum()) - np.repeat(kept.cumsum() - kept, kept)
    arms = {condition.name: place for place, arm in enumerate(dataset.study.arms) for condition in arm}
    arm = np.array([arms[item.episode.name] for item in dataset.items])[dataset.answers.item[rows]]
    return rows, factorize(dataset.group[rows], arm, turn)[0], np.repeat(n / kept, kept)
