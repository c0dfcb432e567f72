"""Sets of answers, as counts of distinct patterns, so that people who answered alike cost no more than one.

A *pattern* says how much of each term one independent unit gave. That unit is a person, or a single answer where a
model's answers are independent.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from blicket.inference.arrays import Array
from blicket.models.response_models.base import factorize


def one_hot(label: Array, labels: int = 0) -> sparse.csr_array:
    """The sets of answers that have each label: (labels, answers)."""
    shape = labels or label.max() + 1, len(label)
    return sparse.csr_array((np.ones(len(label)), (label, np.arange(len(label)))), shape)


def row_of_entries(matrix: sparse.csr_array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


@dataclass(frozen=True)
class Weights:
    """What each problem is fitted to. A problem is one block of one set of answers; a set's blocks are adjacent."""

    patterns: sparse.csr_array  # (patterns, subgroups × terms)
    counts: sparse.csr_array  # (problems, patterns)

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, problems: Array | slice) -> Weights:
        return Weights(self.patterns, self.counts[problems])

    def by_set(self, blocks: int) -> sparse.csr_array:
        """The counts with each set's blocks side by side: (sets, blocks × patterns)."""
        return self.counts.reshape((len(self) // blocks, -1)).tocsr()

    def recounted(self, by_set: Array | sparse.csr_array) -> Weights:
        """The same patterns with other counts, which are laid out as `by_set` gives them."""
        return Weights(self.patterns, sparse.csr_array(by_set).reshape((-1, self.patterns.shape[0])).tocsr())


def count_answers(members: sparse.csr_array, by_answer: sparse.coo_array, blocks: int) -> Weights:
    """Of independent answers, for which each term is a pattern by itself.

    `members` is (sets, answers), and `by_answer` is (answers, blocks × subgroups × terms).
    """
    width = by_answer.shape[1] // blocks
    return Weights(sparse.eye_array(width, format="csr"), (members @ by_answer).reshape((-1, width)).tocsr())


def count_people(
    members: sparse.csr_array,
    by_answer: sparse.coo_array,
    blocks: int,
    terms: int,
    person: Array,
    block: Array,
) -> Weights:
    """Of people, each with those of their answers that are in the set. `person` and `block` are each answer's."""
    width, answer = by_answer.shape[1] // blocks, members.indices
    unit, (problem, _) = factorize(row_of_entries(members) * blocks + block[answer], person[answer])
    in_block = sparse.csr_array(
        (by_answer.data, (by_answer.row, by_answer.col % width)), (len(person), width)
    )
    rows = sparse.csr_array((np.ones(len(unit)), (unit, answer)), (len(problem), len(person))) @ in_block
    rows.sort_indices()
    # The last term is the node's own weight, which counts once for the person and not for each answer.
    rows.data /= np.where(rows.indices % terms == terms - 1, np.bincount(unit)[row_of_entries(rows)], 1)
    # Equal rows have equal random projections, and others all but surely do not.
    _, first, pattern = np.unique(rows @ np.random.default_rng(0).random(width), True, True)
    shape = members.shape[0] * blocks, len(first)
    return Weights(rows[first], sparse.csr_array((np.ones(len(pattern)), (problem, pattern)), shape))
