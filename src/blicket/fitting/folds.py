"""Splitting a dataset for cross-validation: by stratified folds of people, or by design."""

from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.fitting.dataset import Dataset
from blicket.inference.arrays import Array

MAX_FOLDS = 50
_USUAL_FOLDS = 10
_ENOUGH_DESIGNS = 10  # for a standard error over them


class Folds(NamedTuple):
    fold: Array  # each answer's
    names: list[str]
    unit: Array | None  # each answer's independent unit, if there are enough for a standard error


def by_participant(dataset: Dataset, folds: int | None, seed: int) -> Folds:
    stratum, folds = dataset.strata(), _USUAL_FOLDS if folds is None else folds
    if not 2 <= folds <= MAX_FOLDS or len(stratum) < 2:
        raise BlicketError(f"holding out participants needs two or more people, and 2 to {MAX_FOLDS} folds.")
    # Dealing people out in turn spreads each stratum over the folds.
    turn = np.argsort(np.lexsort([np.random.default_rng(seed).random(len(stratum)), stratum]))
    names = [str(number + 1) for number in range(min(folds, len(stratum)))]
    return Folds((turn % folds)[dataset.individual], names, dataset.individual)


def by_design(dataset: Dataset, folds: int | None) -> Folds:
    """Conditions with the same evidence go together, or one would give the other away."""
    if folds is not None:
        raise BlicketError("each design is its own fold when conditions are held out. Leave out folds.")
    condition, conditions = dataset.condition, dataset.study.conditions
    answered, fold = np.unique(condition), np.zeros(len(conditions), int)
    designs: dict[object, int] = {}
    for index in answered:
        fold[index] = (
            designs.setdefault(dataset.study.task.design(conditions[index]), len(designs)) % MAX_FOLDS
        )
    if len(designs) < 2:
        raise BlicketError(
            "holding out a condition needs answers from two different designs. Hold out participants."
        )
    names = [" + ".join(conditions[i].name for i in answered if fold[i] == n) for n in range(fold.max() + 1)]
    return Folds(fold[condition], names, fold[condition] if len(names) >= _ENOUGH_DESIGNS else None)
