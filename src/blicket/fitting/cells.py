"""Observed and predicted means, pooled as tables show them: by group, condition, phase and question."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array

from blicket.fitting.dataset import Dataset
from blicket.fitting.design_matrix import DesignMatrix
from blicket.fitting.patterns import one_hot
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.results import Record


def _sum_by(matrix: coo_array, label: Array | None = None, labels: int = 1) -> Array:
    """The sum of all of a matrix's rows or, given a label for each, of those with each: (labels, columns)."""
    rows = np.zeros_like(matrix.row) if label is None else label[matrix.row]
    return coo_array((matrix.data, (rows, matrix.col)), (labels, matrix.shape[1])).toarray()


class Cells:
    """The table of observed means, and the pooling of a model's expected answers into its rows.

    A bound model has a *cell* for each item, or for each option of a choice. A *row* of the table pools a group's
    cells of one name: those of its subgroups, and those of people who each had an episode of their own.

    Attributes
    ----------
    item, option
        Each cell's item and, for a choice, its option's code or else -1: (cells,).
    answered, sums
        What each answer adds to the count of its item (answers, items), and to the sum in its cell (answers, cells).
        For a choice, that sum counts the people who chose the option.
    row
        The row that each group's cells go into, or -1 where the group gave no such answer: (groups, cells).
    labels, n, observed
        Each row's names, number of answers and mean answer. Rows with no answers are left out.
    """

    def __init__(self, bound: BoundModel, dataset: Dataset, design: DesignMatrix) -> None:
        self._dataset, self._design = dataset, design
        answers, rows = dataset.answers, np.arange(len(dataset.group))
        self.item = np.array([item for item, _ in bound.cells])
        self.option = np.array([-1 if code is None else code for _, code in bound.cells])
        cell, amounts = self.locate(answers.item, answers.value)
        self.answered = coo_array((answers.people, (rows, answers.item)), (len(rows), len(bound.items)))
        self.sums = coo_array((answers.people * amounts, (rows, cell)), (len(rows), len(self.item)))

        # `pooling` is an indicator matrix from (groups × knots × cells) to rows.
        names = [tuple(label.items()) for label in bound.labels]
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        group = np.repeat(np.arange(len(dataset.groups)), len(design.knots))
        target = np.add.outer(group * len(codes), [codes[name] for name in names]).ravel()
        pooling = coo_array((np.ones(len(target)), (np.arange(len(target)), target))).tocsc()
        self._counts = self.counts()
        n = self._counts.ravel() @ pooling
        seen = np.flatnonzero(n > 1e-9)
        self._pooling, self.n = pooling[:, seen], n[seen]
        self.observed = _sum_by(design.by_subgroup(self.sums))[0] @ self._pooling / self.n
        labels = [{"group": group} | dict(name) for group in dataset.groups for name in codes]
        self.labels = [labels[row] for row in seen]
        row = np.where(n > 1e-9, np.cumsum(n > 1e-9) - 1, -1)
        self.row = row[target].reshape(len(dataset.groups), len(design.knots), -1)[:, 0]

    def locate(self, item: Array, value: Array) -> tuple[Array, Array]:
        """The cell of each of some answers, and what it adds to that cell's sum."""
        first = np.searchsorted(self.item, item)  # a choice has consecutive cells, one for each option's code
        is_choice = self.option[first] >= 0
        if not is_choice.any():
            return first, value
        cell = first + np.where(is_choice, value - self.option[first], 0).astype(int)
        return cell, np.where(is_choice, 1, value)

    def by_row(self) -> Iterator[tuple[Array, Array]]:
        """For each row, the answers that it is the mean of, and what each adds: for an option, 1 or 0."""
        answers, group, items = self._dataset.answers, self._dataset.group, self.answered.shape[1]
        groups, cells = np.nonzero(self.row >= 0)
        shape = len(self.n), len(self.row) * items
        in_row = coo_array(
            (np.ones(len(cells)), (self.row[groups, cells], groups * items + self.item[cells])), shape
        )
        asked = (in_row @ one_hot(group * items + answers.item, shape[1])).tocsr().sorted_indices()
        cell, amount = self.locate(answers.item, answers.value)
        for row, own in enumerate(np.split(asked.indices, asked.indptr[1:-1])):
            yield own, amount[own] * (self.row[group[own], cell[own]] == row)

    def counts(self, label: Array | None = None, labels: int = 1) -> Array:
        """How many answered in each cell, in all or with each label: (labels, blocks × subgroups, cells)."""
        by_item = _sum_by(self._design.by_subgroup(self.answered), label, labels)
        return by_item.reshape(labels, -1, self.answered.shape[1])[:, :, self.item]

    def predicted(self, expected: Array, counts: Array | None = None) -> Array:
        """From `expected` (sets, blocks × subgroups, cells) to each row's mean prediction: (sets, rows).

        Given the `counts` of each fold, a set is that fold's part of the mean, so the sets add up to the whole.
        """
        sums = expected * (self._counts if counts is None else counts)
        return sums.reshape(len(sums), -1) @ self._pooling / self.n

    def squared_error(self, predictions: Array) -> float:
        return float(((predictions - self.observed) ** 2).sum())

    def records(self, predictions: Array) -> list[Record]:
        """The table, with these predictions (rows,) beside the observed means."""
        rows = zip(self.labels, self.n.tolist(), self.observed.tolist(), predictions.tolist(), strict=True)
        return [
            label | {"n": round(n), "observed": observed, "prediction": p} for label, n, observed, p in rows
        ]
