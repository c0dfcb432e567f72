"""Refitting models to many simulated replicates of a study at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blicket.analysis.equivalence import Equivalence
from blicket.analysis.problem import Problem
from blicket.analysis.sample import Sample
from blicket.analysis.simulate import MAX_ANSWERS, simulated
from blicket.errors import BlicketError, at, nearest
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.prepared import Prepared, items_of
from blicket.study import Study

MAX_REPLICATES = 100_000
CRITERIA = ("aic", "bic")
_PROBED = 8  # simulated people in each condition, on whose answers two models are told apart
_CHUNK = 125  # replicates in one task; fixed, so that results do not depend on the number of workers


def chunks(replicates: int, participants: int, study: Study) -> list[int]:
    """How many replicates each task takes."""
    if not 2 <= replicates <= MAX_REPLICATES:
        raise BlicketError(f"replicates must be from 2 to {MAX_REPLICATES:,}.")
    if not 1 <= participants <= (most := MAX_ANSWERS // len(items_of(study))):
        raise BlicketError(f"participants must be from 1 to {most:,} for this study.")
    size = max(1, min(_CHUNK, most // participants // 4))
    return [min(size, replicates - start) for start in range(0, replicates, size)]


def refuse_twins(models: Sequence[Model], study: Study) -> None:
    """Refuse to choose between two models that cannot differ on a study."""
    with at(study.source):
        prepared = [Prepared(model, items_of(study), study.scale) for model in models]
        sample, _ = simulated(prepared[0], study, {}, _PROBED, 1, np.random.default_rng(0))
        equivalence = Equivalence()
        for own in prepared:
            if twin := equivalence.twin(Problem(own.model, sample, prepared=own)):
                raise BlicketError(
                    f'"{twin}" and "{own.model.name}" cannot differ here once each is fitted, so no study of this '
                    "kind can choose between them. Drop one, or fix the parameters in which they should differ."
                )


def refit(problem: Problem, replicate: Array, count: int) -> tuple[Array, Array]:
    """Each replicate's optimum and log likelihood, by the same search as `fit` makes."""
    weights = problem.entries.by(replicate, count)
    x, _ = problem.best(weights)
    return x, (problem.log_probability(x, problem.search) * weights).sum(1)


def refitted(
    study: Study,
    models: Sequence[Model],
    drawn: Mapping[int, Mapping[str, Array]],
    participants: int,
    count: int,
    criterion: str,
    seed: Sequence[int],
) -> list[dict[str, Any]]:
    """Simulate `count` replicates from each model in `drawn`, and refit every model to them.

    For each truth this gives the model `chosen` in each replicate, and the truth's own `estimates`.
    """
    if criterion not in CRITERIA:
        raise BlicketError(f'there is no criterion "{criterion}". {nearest(criterion, CRITERIA)}')
    with at(study.source):
        prepared = [Prepared(model, items_of(study), study.scale, seed[0]) for model in models]
        results = []
        for truth, values in drawn.items():
            rng = np.random.default_rng([*seed, truth])
            sample, replicate = simulated(prepared[truth], study, values, participants, count, rng)
            fits = [_scored(each, sample, replicate, count, criterion, seed[0]) for each in prepared]
            # Ties, as between two names for one model, are broken by chance.
            scores = np.array([score for score, _ in fits]) + rng.uniform(0, 1e-6, (len(fits), count))
            results.append({"chosen": scores.argmin(0).tolist(), "estimates": fits[truth][1]})
    return results


def _scored(
    prepared: Prepared, sample: Sample, replicate: Array, count: int, criterion: str, seed: int
) -> tuple[Array, dict[str, list[float]]]:
    problem = Problem(prepared.model, sample, seed=seed, prepared=prepared)
    x, log_likelihood = refit(problem, replicate, count)
    price = 2 if criterion == "aic" else np.log(len(replicate) / count)
    estimates = {name: ends[:, 0].tolist() for name, ends in problem.layout.estimates(x)["all"].items()}
    return price * x.shape[-1] - 2 * log_likelihood, estimates


def share(hits: Array) -> tuple[float, float]:
    """A simulated proportion and its Monte Carlo standard error, which is not zero even at 0 or 1."""
    smoothed = (hits.sum() + 1) / (len(hits) + 2)
    return float(hits.mean()), float(np.sqrt(smoothed * (1 - smoothed) / len(hits)))
