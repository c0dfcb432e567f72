"""Ranking models by k-fold cross-validation of the log score (Gelman, Hwang & Vehtari 2014).

Nested cross-validation (Varma & Simon 2006) also scores the act of choosing the best.
"""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from blicket.errors import BlicketError, at, checks_arguments
from blicket.fitting.cells import Cells
from blicket.fitting.dataset import Dataset, make_dataset
from blicket.fitting.equivalence import Equivalence
from blicket.fitting.fit import read_with_covariates, with_reference
from blicket.fitting.folds import Folds, by_design, by_participant
from blicket.fitting.objective import Objective, information_criteria
from blicket.fitting.search import find_optimum
from blicket.fitting.sources import ModelSource, list_sources, load_models
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.catalogue import CANDIDATES
from blicket.models.model import Model
from blicket.progress import track
from blicket.responses.reading import ResponsesSource
from blicket.results import Record, Result, Table
from blicket.study import Study, StudySource, load_study

MAX_NESTED = 12  # folds; a fit is needed for every pair of them


class Comparison(Result):
    """The result of `compare`."""

    models, folds, questions, predictions = Table(), Table(), Table(), Table()


class _HeldOut(NamedTuple):
    """One model's cross-validation."""

    name: str
    scores: Array  # each answer's log probability, when its fold was held out
    predictions: Array  # (folds, rows of the table of cells): each fold's part of the held-out predictions
    inner: Array  # (folds,): the log score of cross-validation within each fold's training data
    criteria: Record  # of the fit to all the answers


@checks_arguments
def compare(
    study: StudySource,
    responses: ResponsesSource = None,
    models: Iterable[ModelSource] | ModelSource = (),
    *,
    holdout: Literal["participant", "condition"] | None = None,
    folds: int | None = None,
    nested: bool = False,
    reference: str | None = None,
    seed: int = 0,
    **values: float,
) -> Comparison:
    """Rank models by how well they predict answers that they were not fitted to.

    Parameters
    ----------
    study
        What was shown and asked.
    responses
        The answers; by default a bundled study's own.
    models
        Each is refitted in every fold, but a preset keeps its published values. The name `rivals`, which is
        the default, stands for the task's usual ones. Models that cannot differ here are ranked once.
    holdout
        `participant`, the default where there are people, or `condition`, which takes each design in turn.
    folds
        How many, for participants; 10 by default.
    nested
        Also score choosing the model within each fold's training data: the honest figure for the best of many.
    reference
        The group that a model such as `tempered_adult` takes as the adults.
    seed
        For the folds and the starts.
    **values
        Parameters to fix, in the models that have them.

    Returns
    -------
    Comparison
        The tables `models`, `folds`, `questions` and `predictions`.

    Examples
    --------
    >>> import blicket
    >>> blicket.compare("lucas2014", models=["children", "adults"]).models["parameters"].tolist()
    [0, 0]
    """
    study = load_study(study)
    given, usual = _load(list_sources(models), study, values)
    if reference is not None and not any(model.needs_reference for model in given + usual):
        raise BlicketError("none of these models has a reference group. Leave it out.")
    data = read_with_covariates(given, responses, study)
    if len(data.groups) == 1:  # those that share parameters are about how groups differ
        usual = [model for model in usual if not model.shared]
    if holdout not in (None, "participant", "condition"):
        raise BlicketError(f'holdout cannot be "{holdout}". Use "participant" or "condition".')
    if by_people := holdout == "participant" or (holdout is None and data.has_people):
        data.need_people("holding out participants")
    dataset = make_dataset(data)
    split = by_participant(dataset, folds, seed) if by_people else by_design(dataset, folds)
    if nested and not 3 <= len(split.names) <= MAX_NESTED:
        raise BlicketError(
            f"choosing within folds needs 3 to {MAX_NESTED} folds, and there are {len(split.names)}."
        )

    chosen = [with_reference(model, data, reference) for model in given + usual]
    results, cells, notes = _score_each(chosen, len(given), dataset, split, nested, seed)
    if nested:
        picks = [results[index] for index in np.argmax([result.inner for result in results], axis=0)]
        results.append(_nested_choice(picks, split))
        listed = "; ".join(f"{pick.name} for {name}" for pick, name in zip(picks, split.names, strict=True))
        notes.append(f"Chosen within each fold: {listed}.")
    if split.unit is None:
        notes.append(
            f"{len(split.names)} folds are too few for a standard error. The table `folds` has each one's difference."
        )
    results.sort(key=lambda result: -result.scores.sum())
    return Comparison(_tables(results, dataset, cells, split), (*dataset.notes, *notes))


def _load(
    sources: list[ModelSource], study: Study, values: Mapping[str, float]
) -> tuple[list[Model], list[Model]]:
    """The models that were asked for, and the usual rivals if they were."""
    usual = study.task.rivals if None in sources or "rivals" in sources else ()
    given = [source for source in sources if source not in (None, "rivals", "candidates")]
    given += CANDIDATES if "candidates" in sources else ()
    models = [model.as_published() for model in load_models([*given, *usual], study, values)]
    return models[: len(given)], models[len(given) :]


def _score_each(
    models: list[Model], required: int, dataset: Dataset, split: Folds, nested: bool, seed: int
) -> tuple[list[_HeldOut], Cells, list[str]]:
    """Cross-validate the models. Returns their results, the table of cells, and notes.

    Of models that cannot differ, only the one with the fewest parameters is kept. The first `required` models were
    asked for by name, so an error in one is raised. Any later one that fails is left out, with a note.
    """
    results: dict[str, _HeldOut] = {}  # by the name of the first of each set that cannot differ
    alike: dict[str, list[str]] = {}
    equivalence, notes = Equivalence(), []
    for index, model in enumerate(track(models, "Comparing")):
        try:
            with at(dataset.study.source):
                bound = BoundModel(model, dataset.study, dataset.items, seed)
                objective = Objective(bound, dataset, seed=seed)
                first, size = equivalence.twin(objective) or model.name, objective.design.size
                if first not in results or size < results[first].criteria["parameters"]:
                    results[first], cells = _cross_validate(objective, split, nested), objective.cells
                alike.setdefault(first, []).append(model.name)
        except BlicketError as error:
            if index < required or (model is models[-1] and not results):
                raise
            notes.append(f'"{model.name}" is left out. {error}')
    for first, names in alike.items():
        if len(names) > 1:
            listed, kept = ", ".join(names), results[first].name
            notes.append(f'{listed} cannot differ on these answers, so they are ranked once, as "{kept}".')
    return list(results.values()), cells, notes


def _cross_validate(objective: Objective, split: Folds, nested: bool) -> _HeldOut:
    """Fit one model in a single batch, and score each answer under the fit that did not see it.

    The sets of weights are, in order: all the answers, all but each fold and, if nested, all but each pair of folds.
    """
    count, blocks, by_answer = len(split.names), objective.design.blocks, objective.likelihood_weights
    held = objective.weights(split.fold, count).reshape(count, -1)
    pairs = np.array(list(combinations(range(count), 2)) if nested else [], int).reshape(-1, 2)
    training = np.maximum(held.sum(0) - np.vstack([0 * held[0], held, held[pairs].sum(1)]), 0)
    x = find_optimum(objective, training.reshape(len(training) * blocks, -1))
    outer, without_pairs = np.split(x, [(1 + count) * blocks])
    # A simulated learner is scored on the same interpolation that it was fitted on.
    search = objective.search if objective.model.learner.simulated else None
    logs = objective.log_probability(outer, search)
    scores = np.bincount(by_answer.row, by_answer.data * logs[1 + split.fold[by_answer.row], by_answer.col])
    expected = objective.expected(outer[blocks:], search)
    predictions = objective.cells.predicted(expected, objective.cells.counts(split.fold, count))
    inner: Array = np.zeros(count)
    if nested:  # the fit without folds i and j, scored on j, is an inner fold of outer fold i
        inner_logs = objective.log_probability(without_pairs, objective.search)
        both = np.einsum("pt,pft->pf", inner_logs, held[pairs])
        inner = np.bincount(pairs[:, ::-1].ravel(), both.ravel())
    answers = objective.dataset.answers.people.sum()
    criteria = information_criteria(objective, float(logs[0] @ training[0]), answers)
    return _HeldOut(objective.model.name, scores, predictions, inner, criteria)


def _nested_choice(picks: list[_HeldOut], split: Folds) -> _HeldOut:
    """The results of taking each fold from the model picked for it."""
    scores = np.array([pick.scores for pick in picks])[split.fold, np.arange(len(split.fold))]
    predictions = np.array([pick.predictions[fold] for fold, pick in enumerate(picks)])
    return _HeldOut(
        "(chosen within each fold)", scores, predictions, picks[0].inner, dict.fromkeys(picks[0].criteria)
    )


def _tables(results: list[_HeldOut], dataset: Dataset, cells: Cells, split: Folds) -> dict[str, list[Record]]:
    """The tables of a `Comparison`, from results sorted best first. Scores are per answer."""
    people, best = dataset.answers.people, results[0].scores
    types, codes = dataset.answer_types()
    breakdowns = {"folds": ("fold", split.fold, split.names), "questions": ("kind", codes, types)}
    tables: dict[str, list[Record]] = {"models": [], "folds": [], "questions": [], "predictions": []}
    for name, scores, predictions, _, criteria in results:
        row = {"model": name, "log_score": float(scores.sum() / people.sum())}
        row["sse"] = cells.squared_error(predictions.sum(0))
        tables["models"].append(row | _mean_difference(scores - best, people, split.unit) | criteria)
        for table, (column, code, labels) in breakdowns.items():
            own, top = ((np.bincount(code, s) / np.bincount(code, people)).tolist() for s in (scores, best))
            tables[table] += [
                {"model": name, column: label, "log_score": a, "difference": a - b}
                for label, a, b in zip(labels, own, top, strict=True)
            ]
        tables["predictions"] += [{"model": name} | record for record in cells.records(predictions.sum(0))]
    return tables


def _mean_difference(differences: Array, people: Array, unit: Array | None) -> Record:
    """The mean difference in log score per answer, with its cluster-robust standard error over the units."""
    mean = float(differences.sum() / people.sum())
    if unit is None:
        return {"difference": mean, "se": np.nan}
    residuals = np.bincount(unit, differences - mean * people)
    return {"difference": mean, "se": float(residuals.std(ddof=1) * np.sqrt(len(residuals)) / people.sum())}
