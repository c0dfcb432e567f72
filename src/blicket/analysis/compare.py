"""Ranking models by how well they predict people or conditions that they were not fitted to."""

from collections.abc import Iterable
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from blicket.analysis.equivalence import Equivalence
from blicket.analysis.fit import criteria, read_for, with_reference
from blicket.analysis.problem import Cells, Problem
from blicket.analysis.sample import Sample, sample_of
from blicket.analysis.sources import ModelSource, listed, load_models
from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array
from blicket.models.catalogue import CANDIDATES, rivals
from blicket.progress import track
from blicket.responses.reading import ResponsesSource
from blicket.results import Record, Result
from blicket.study import StudySource, load_study

MAX_FOLDS = 50
MAX_NESTED = 12


class _Scored(NamedTuple):
    name: str
    scores: Array  # the held-out log probability of each row of the answers
    parts: Array  # (folds, cells): each fold's part of the held-out predictions
    inner: Array  # (folds,): the log score of cross-validation within each fold's training data
    criteria: Record


def compare(
    study: StudySource,
    responses: ResponsesSource = None,
    models: Iterable[ModelSource] = (),
    *,
    holdout: Literal["participant", "condition"] | None = None,
    folds: int | None = None,
    nested: bool = False,
    reference: str | None = None,
    seed: int = 0,
    **values: float,
) -> Result:
    """Cross-validate models, refitting each in every fold; without `models`, all the usual rivals.

    The name `candidates` stands for every account that was tried for `extended`.
    `holdout` is `participant` (in `folds` folds; the default where there are people) or `condition` (each
    design in turn). With `nested`, a further row scores choosing the model within each fold's training
    data, which is the honest figure for the best of many. Keyword values fix parameters in the models
    that have them.
    """
    study, models = load_study(study), listed(models)
    given = [
        model
        for source in listed(models)
        for model in (CANDIDATES if isinstance(source, str) and source == "candidates" else [source])
        if model not in (None, "rivals")
    ]
    usual = [] if given and "rivals" not in listed(models) else rivals(study.kind)
    chosen = [model.as_published() for model in load_models([*given, *usual], study, values)]
    if reference is not None and not any(model.needs_reference for model in chosen):
        raise BlicketError("none of these models has a reference group. Leave it out.")
    data = read_for(chosen, responses, study)
    if len(data.groups) == 1:  # those that share parameters are about how groups differ
        chosen[len(given) :] = [model for model in chosen[len(given) :] if not model.shared]
    holdout = holdout or ("participant" if data.has_people else "condition")
    if holdout == "participant":
        data.need_people("holding out participants")
    sample = sample_of(data)
    fold, names = _folds(sample, holdout, folds, seed)
    if nested and not 3 <= len(names) <= MAX_NESTED:
        raise BlicketError(
            f"choosing within folds needs 3 to {MAX_NESTED} folds, and there are {len(names)}."
        )
    chosen = [with_reference(model, data, reference) for model in chosen]
    found: dict[str, _Scored] = {}  # by the name of the first of the models that cannot differ
    alike: dict[str, list[str]] = {}
    equivalence, notes = Equivalence(), list(sample.notes)
    for model in track(chosen, "Comparing"):
        try:
            with at(sample.study.source):
                problem = Problem(model, sample, seed=seed)
                cells, first = Cells(problem), equivalence.twin(problem) or model.name
                if (
                    first not in found
                    or criteria(problem, 0)["parameters"] < found[first].criteria["parameters"]
                ):
                    found[first] = _cross_validate(problem, cells, fold, len(names), nested)
                alike.setdefault(first, []).append(model.name)
        except BlicketError as error:
            if model in chosen[: len(given)] or (model is chosen[-1] and not found):
                raise
            notes.append(f'"{model.name}" is left out. {error}')
    notes += [
        f'{", ".join(same)} cannot differ on these answers, so they are ranked once, as "{found[first].name}".'
        for first, same in alike.items()
        if len(same) > 1
    ]
    scored = list(found.values())
    if nested:
        picks = [scored[index] for index in np.argmax([s.inner for s in scored], axis=0)]
        scores = np.array([pick.scores for pick in picks])[fold, np.arange(len(fold))]
        parts = np.array([pick.parts[index] for index, pick in enumerate(picks)])
        scored.append(_Scored("(chosen within each fold)", scores, parts, picks[0].inner, {}))
        notes.append(
            "Chosen within each fold: "
            + "; ".join(f"{p.name} for {n}" for p, n in zip(picks, names, strict=True))
            + "."
        )
    scored.sort(key=lambda s: -s.scores.sum())
    if holdout == "condition" and len(names) < 10:
        notes.append(
            f"{len(names)} folds are too few for a standard error. The table `folds` has each one's difference."
        )
    return Result(_tables(scored, problem, cells, fold, names, holdout), tuple(notes))


def _folds(sample: Sample, holdout: str, folds: int | None, seed: int) -> tuple[Array, list[str]]:
    """Each answer's fold, and the folds' names."""
    if holdout == "participant":
        person, stratum, folds = sample.individual, sample.strata(), 10 if folds is None else folds
        if not 2 <= folds <= MAX_FOLDS or len(stratum) < 2:
            raise BlicketError(
                f"holding out participants needs two or more people, and 2 to {MAX_FOLDS} folds."
            )
        # Dealing people out in turn spreads each group and condition over the folds.
        turn = np.argsort(np.lexsort([np.random.default_rng(seed).random(len(stratum)), stratum]))
        return (turn % folds)[person], [str(number + 1) for number in range(min(folds, len(stratum)))]
    if holdout != "condition":
        raise BlicketError(f'holdout cannot be "{holdout}". Use "participant" or "condition".')
    if folds is not None:
        raise BlicketError("each design is its own fold when conditions are held out. Leave out folds.")
    condition, conditions = sample.condition, sample.study.conditions
    designs: dict[object, list[int]] = {}
    for index in np.unique(condition):
        designs.setdefault(conditions[index].design, []).append(index)
    if len(designs) < 2:
        raise BlicketError(
            "holding out a condition needs answers from two different designs. Hold out participants."
        )
    fold = np.zeros(len(conditions), int)
    for number, indexes in enumerate(designs.values()):
        fold[indexes] = number % MAX_FOLDS
    names = [
        " + ".join(conditions[i].name for i in np.unique(condition) if fold[i] == n)
        for n in range(fold.max() + 1)
    ]
    return fold[condition], names


def _cross_validate(problem: Problem, cells: Cells, fold: Array, count: int, nested: bool) -> _Scored:
    entries = problem.entries
    held = entries.by(fold, count)
    pairs = np.array(list(combinations(range(count), 2)) if nested else [], int).reshape(-1, 2)
    total = held.sum(0)
    x, _ = problem.best(np.maximum(np.vstack([total, total - held, total - held[pairs].sum(1)]), 0))
    # A simulated learner is scored on the same smoothed surface that it was fitted on.
    search = problem.search if problem.model.learner.simulated else None
    logs = problem.log_probability(x[: count + 1], search)
    scores = np.bincount(entries.row, entries.weight * logs[1 + fold[entries.row], entries.slot], len(fold))
    parts = cells.predicted(
        problem.expected(x[1 : count + 1], search), cells.by_cell(problem.observed[0].by(fold, count))
    )
    inner: Array = np.zeros(count)
    if nested:
        both = np.einsum("ps,pes->pe", problem.log_probability(x[count + 1 :], problem.search), held[pairs])
        inner = np.bincount(pairs[:, ::-1].ravel(), both.ravel())
    return _Scored(problem.model.name, scores, parts, inner, criteria(problem, float(logs[0] @ total)))


def _tables(
    scored: list[_Scored], problem: Problem, cells: Cells, fold: Array, names: list[str], holdout: str
) -> dict[str, list[Record]]:
    sample = problem.sample
    counts, best = sample.answers.count, scored[0].scores
    kinds, kind = np.unique(problem.prepared.kinds, return_inverse=True)
    kind = kind[sample.answers.item]
    unit = sample.individual if holdout == "participant" else fold
    sizes = np.bincount(unit, counts)
    tables: dict[str, list[Record]] = {"models": [], "folds": [], "questions": [], "predictions": []}
    for name, scores, parts, _, fitted in scored:
        difference = float((scores - best).sum() / counts.sum())
        residuals = np.bincount(unit, scores - best) - difference * sizes
        enough = holdout == "participant" or len(sizes) >= 10
        tables["models"].append(
            {
                "model": name,
                "log_score": float(scores.sum() / counts.sum()),
                "sse": float(((parts.sum(0) - cells.observed) ** 2).sum()),
                "difference": difference,
                "se": float(residuals.std(ddof=1) * np.sqrt(len(sizes)) / counts.sum()) if enough else np.nan,
                **{key: fitted.get(key) for key in ("parameters", "aic", "bic")},
            }
        )
        for table, column, codes, labels in (
            ("folds", "fold", fold, names),
            ("questions", "kind", kind, kinds.tolist()),
        ):
            own, top = ((np.bincount(codes, s) / np.bincount(codes, counts)).tolist() for s in (scores, best))
            tables[table] += [
                {"model": name, column: label, "log_score": a, "difference": a - b}
                for label, a, b in zip(labels, own, top, strict=True)
            ]
        tables["predictions"] += [{"model": name, **record} for record in cells.records(parts.sum(0))]
    return tables
