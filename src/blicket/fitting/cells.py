"""Observed and predicted means, pooled as tables show them: by group, condition, phase and question."""

import numpy as np
from scipy.sparse import coo_array

from blicket.fitting.dataset import Dataset
from blicket.fitting.design_matrix import DesignMatrix
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.results import Record


def sum_by(matrix: coo_array, label: Array | None = None, labels: int = 1) -> Array:
    """The sum of all of a matrix's rows or, given a label for each, of those with each: (labels, columns)."""
    rows = np.zeros_like(matrix.row) if label is None else label[matrix.row]
    return coo_array((matrix.data, (rows, matrix.col)), (labels, matrix.shape[1])).toarray()


class Cells:
    """A model has a cell for each item, or each option of one. A table's row pools those of the same name.

    That is a group's subgroups, and the items of people who each had an episode of their own.
    """

    def __init__(self, bound: BoundModel, dataset: Dataset, design: DesignMatrix) -> None:
        answers, rows, self._design = dataset.answers, np.arange(len(dataset.group)), design
        self.item = np.array([item for item, _ in bound.cells])
        first_cell = np.searchsorted(self.item, answers.item)
        first_code = np.array([-1 if code is None else code for _, code in bound.cells])[first_cell]
        is_choice = first_code >= 0
        cell = first_cell + np.where(is_choice, answers.value - first_code, 0).astype(int)
        amounts = answers.people * np.where(is_choice, 1, answers.value)
        self.answered = coo_array((answers.people, (rows, answers.item)), (len(rows), len(bound.items)))
        self.sums = coo_array((amounts, (rows, cell)), (len(rows), len(self.item)))

        names = [tuple(label.items()) for label in bound.labels]
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        group = np.repeat(np.arange(len(dataset.groups)), len(design.knots))
        target = np.add.outer(group * len(codes), [codes[name] for name in names]).ravel()
        pooling = coo_array((np.ones(len(target)), (np.arange(len(target)), target))).tocsc()
        self._counts = self.counts()
        seen = np.flatnonzero(self._counts.ravel() @ pooling > 1e-9)
        self._pooling, self.n = pooling[:, seen], self._counts.ravel() @ pooling[:, seen]
        self.observed = sum_by(design.by_subgroup(self.sums))[0] @ self._pooling / self.n
        labels = [{"group": group} | dict(name) for group in dataset.groups for name in codes]
        self.labels = [labels[row] for row in seen]

    def counts(self, label: Array | None = None, labels: int = 1) -> Array:
        """How many answered in each cell, in all or with each label: (labels, blocks × subgroups, cells)."""
        by_item = sum_by(self._design.by_subgroup(self.answered), label, labels)
        return by_item.reshape(labels, -1, self.answered.shape[1])[:, :, self.item]

    def predicted(self, expected: Array, counts: Array | None = None) -> Array:
        """The mean prediction over those who answered, or the part of it that is due to `counts`: (sets, rows)."""
        sums = expected * (self._counts if counts is None else counts)
        return sums.reshape(len(sums), -1) @ self._pooling / self.n

    def squared_error(self, predictions: Array) -> float:
        return float(((predictions - self.observed) ** 2).sum())

    def records(self, predictions: Array) -> list[Record]:
        rows = zip(self.labels, self.n.tolist(), self.observed.tolist(), predictions.tolist(), strict=True)
        return [
            label | {"n": round(n), "observed": observed, "prediction": p} for label, n, observed, p in rows
        ]
