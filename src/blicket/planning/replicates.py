"""Refitting models to many simulated replicates of a study at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blicket.errors import BlicketError, at, check_known
from blicket.fitting.checks import information_criteria
from blicket.fitting.dataset import Dataset
from blicket.fitting.equivalence import Equivalence
from blicket.fitting.objective import Objective
from blicket.fitting.patterns import one_hot
from blicket.fitting.search import find_optimum
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.model import Model
from blicket.models.parameters import Values
from blicket.planning.simulate import MAX_ANSWERS, simulate_replicates
from blicket.study import Study

MAX_REPLICATES = 100_000
CRITERIA = ("aic", "bic")
_PROBED = 8  # simulated people in each condition, on whose answers two models are told apart
_JOB_SIZE = 250  # replicates in one job; fixed, so that results do not depend on the number of workers
_TOLERANCE = 1e-3  # of a replicate's log likelihood, far below what a choice between models turns on
# Criteria this close are a tie, and chance breaks it. Two models that both fit exactly differ by less, through the
# fit's prior alone, and the true one would otherwise win every time on no evidence.
_TIE = 0.5


def job_sizes(replicates: int, participants: int, study: Study) -> list[int]:
    """How many replicates each job takes."""
    if not 2 <= replicates <= MAX_REPLICATES:
        raise BlicketError(f"replicates must be from 2 to {MAX_REPLICATES:,}.")
    if not 1 <= participants <= (most := MAX_ANSWERS // len(study.items)):
        raise BlicketError(f"participants must be from 1 to {most:,} for this study.")
    size = max(1, min(_JOB_SIZE, most // participants // 4))
    return [min(size, replicates - start) for start in range(0, replicates, size)]


def find_twins(models: Sequence[Model], study: Study) -> tuple[str, str] | None:
    """The names of two models that cannot differ on a study, if there are any."""
    if len(models) < 2:
        return None
    with at(study.source):
        bound, equivalence = [BoundModel(model, study) for model in models], Equivalence()
        dataset, _ = simulate_replicates(bound[0], {}, _PROBED, 1, np.random.default_rng(0))
        pairs = ((equivalence.twin(Objective(own, dataset)), own.model.name) for own in bound)
        return next(((twin, name) for twin, name in pairs if twin), None)


def refuse_twins(models: Sequence[Model], study: Study) -> None:
    """Refuse to choose between two models that cannot differ on a study."""
    if twins := find_twins(models, study):
        with at(study.source):
            raise BlicketError(
                f'"{twins[0]}" and "{twins[1]}" cannot differ here once each is fitted, so no study of this '
                "kind can choose between them. Drop one, or fix the parameters in which they should differ."
            )


def simulate_and_refit(
    study: Study,
    models: Sequence[Model],
    drawn: Sequence[Values],
    participants: int,
    count: int,
    criterion: str,
    seed: Sequence[int],
) -> list[dict[str, Any]]:
    """Simulate `count` replicates from each model at its `drawn` values, and refit every model to them.

    For each generating model this gives the model `chosen` in each replicate, and its own `estimates`.
    """
    check_known("criterion", criterion, CRITERIA)
    with at(study.source):
        bound, results = [BoundModel(model, study, seed=seed[0]) for model in models], []
        for truth, values in enumerate(drawn):
            rng = np.random.default_rng([*seed, truth])
            dataset, replicate = simulate_replicates(bound[truth], values, participants, count, rng)
            fits = [refit(each, dataset, replicate, count, seed[0]) for each in bound]
            scores = np.array([criteria[criterion] for criteria, _ in fits])
            lots = np.where(scores <= scores.min(0) + _TIE, rng.random(scores.shape), -1)
            results.append({"chosen": lots.argmax(0).tolist(), "estimates": fits[truth][1]})
    return results


def refit(
    bound: BoundModel, dataset: Dataset, replicate: Array, count: int, seed: int
) -> tuple[dict[str, Array], dict[str, list[float]]]:
    """Each replicate's information criteria and estimates, by the same search as `fit` makes."""
    objective = Objective(bound, dataset, seed=seed)
    # Noise in the answers far outweighs these errors, and the search refines either if its check fails.
    objective.search, objective.level = objective.search._replace(refinement=-1), objective.level - 1
    weights = objective.weights(one_hot(replicate))
    x = find_optimum(objective, weights, _TOLERANCE)
    log_likelihood = objective.log_likelihoods(x, weights, objective.search, level=objective.level + 1)
    estimates = {name: ends[:, 0].tolist() for name, ends in objective.design.estimates(x)["all"].items()}
    return information_criteria(objective.design.size, log_likelihood, len(replicate) / count), estimates


def hit_rate(hits: Array) -> tuple[float, float]:
    """A simulated proportion and its Monte Carlo standard error, which is not zero even at 0 or 1."""
    smoothed = (hits.sum() + 1) / (len(hits) + 2)
    return float(hits.mean()), float(np.sqrt(smoothed * (1 - smoothed) / len(hits)))
