"""Fitting a model to people's answers, with intervals and a check of what the answers determine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from blicket.analysis.fitted import Fit, Trend
from blicket.analysis.problem import Cells, Method, Problem
from blicket.analysis.sample import sample_of
from blicket.analysis.sources import ModelSource, to_fit
from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.responses.table import Responses
from blicket.results import Record
from blicket.study import StudySource, load_study

MAX_RESAMPLES = 20_000
_CRITICAL = 1.92  # half the 95th percentile of chi-squared with one degree of freedom
_MEANINGS = {  # of each status, the worst first
    "undetermined": "the answers fit about as well at a far end of the range, so do not interpret the estimate",
    "at a bound": "the answers fit best at an end of the range, so the interval has only one side",
    "unchecked": "",
    "estimated": "",
}
_LEVEL = 0.05  # a drop in the log likelihood that is within the error of profiling


def fit(
    study: StudySource,
    responses: ResponsesSource = None,
    model: ModelSource = None,
    *,
    method: Method = "penalized",
    free: Iterable[str] = (),
    shared: Iterable[str] = (),
    trend: Mapping[str, str] | None = None,
    reference: str | None = None,
    resamples: int = 200,
    seed: int = 0,
    **values: float,
) -> Fit:
    """Fit a model, by default to each group separately.

    `method` is `penalized` (likelihood with a weak penalty), `ml` or `least_squares` (on cell means).
    Keyword values fix parameters, `free` adds to those fitted, `shared` ones have one value for all groups,
    and `trend={"bias_mean": "age"}` lets one vary smoothly with a covariate. Intervals are 95%, from
    `resamples` of the people; with none, there are no intervals or profiles.
    """
    problem = posed(study, responses, model, method, free, shared, trend, reference, seed, values)
    if not 0 <= resamples <= MAX_RESAMPLES or 0 < resamples < 20:
        raise BlicketError(f"resamples must be 0, or from 20 to {MAX_RESAMPLES}.")
    layout, sample, weights = problem.layout, problem.sample, problem.weights()
    with at(sample.study.source):
        x, _ = problem.best(weights)
        cells = Cells(problem)
        predicted = cells.predicted(problem.expected(x, None))
        log_likelihood = float(problem.log_probability(x, None)[0] @ problem.entries.total())
        status, unbounded = statuses(problem, weights, x, profile=resamples > 0)
        if resamples:
            again = resampled(problem, x, resamples)
            predicted = np.vstack([predicted, cells.predicted(problem.expected(again, problem.search))])
            x = np.concatenate([x, again])
    estimates = layout.estimates(x)
    parameters = _parameters(problem, estimates, status, unbounded)
    summary = criteria(problem, log_likelihood) | {"sse": float(((cells.observed - predicted[0]) ** 2).sum())}
    tables = {
        "parameters": parameters,
        "predictions": [
            r | _interval(draws) for r, draws in zip(cells.records(predicted[0]), predicted.T, strict=True)
        ],
        "differences": _differences(problem, estimates, parameters, cells, predicted),
        "summary": [{"model": problem.model.name, "method": method, **summary}],
    }
    spans = {
        g: (float(low), float(mean), float(high))
        for g, (low, high), mean in zip(sample.groups, layout.ranges, layout.means, strict=True)
    }
    fitted = Fit(
        tables,
        (*sample.notes, *_notes(parameters)),
        study=sample.study,
        model=problem.model,
        estimates=estimates,
        settings={
            "method": method,
            "trend": dict(problem.model.trend),
            "reference": problem.model.reference,
            "resamples": resamples,
            "seed": seed,
        },
        trend=Trend(layout.covariate, spans) if layout.covariate else None,
    )
    if problem.model.learner.simulated:
        tables["summary"][0]["monte_carlo_error"] = _monte_carlo_error(fitted, problem)
    return fitted


def posed(
    study: StudySource,
    responses: ResponsesSource,
    model: ModelSource,
    method: Method,
    free: Iterable[str],
    shared: Iterable[str],
    trend: Mapping[str, str] | None,
    reference: str | None,
    seed: int,
    values: Mapping[str, float],
) -> Problem:
    """The problem that a call of `fit` describes."""
    study = load_study(study)
    free, shared = ([names] if isinstance(names, str) else list(names) for names in (free, shared))
    named = [*free, *shared, *(trend or ())]
    if both := set(named) & set(values):
        raise BlicketError(f"{min(both)} is both fixed and to be fitted. Choose one.")
    chosen = to_fit(model, study).as_start().set(**values).free(*named).share(*shared)
    chosen = replace(chosen, trend=tuple((dict(chosen.trend) | dict(trend or {})).items()))
    data = read_for([chosen], responses, study)
    with at(study.source):
        problem = Problem(with_reference(chosen, data, reference), sample_of(data), method, seed)
    if idle := set(named) - {parameter.name for parameter in problem.layout.free}:
        raise BlicketError(
            f"{min(idle)} has no effect on these answers, so it cannot be fitted. Leave it out."
        )
    return problem


def read_for(models: Sequence[Model], responses: ResponsesSource, study: StudySource) -> Responses:
    """The responses, with the covariates that these models' trends follow."""
    covariates = [column for model in models for _, column in model.trend]
    return read_responses(responses, study, covariates=() if isinstance(responses, Responses) else covariates)


def with_reference(model: Model, data: Responses, reference: str | None) -> Model:
    """The model with its reference group: the one given, a saved fit's or, among several groups, the study's."""
    if reference is not None:
        data.only(reference)  # refuses a group that is not there
    elif len(data.groups) > 1:
        reference = next(
            (name for name in (model.reference, data.study.reference) if name in data.groups), None
        )
    return replace(model, reference=reference)


def resampled(problem: Problem, x: Array, count: int) -> Array:
    """The optimum for each bootstrap resample.

    The penalty's centre is redrawn too. Otherwise a parameter that the answers leave open would sit at
    the centre every time, and its interval would look narrow.
    """
    rng, layout = np.random.default_rng([problem.seed, 1]), problem.layout
    centres = rng.normal(layout.centre, layout.spread, (count, *x.shape[1:]))
    return problem.maximise(problem.resampled(count, rng), x[None], tolerance=1e-3, centres=centres)[0]


def criteria(problem: Problem, log_likelihood: float) -> Record:
    """AIC and BIC at the fitted values. BIC counts answers."""
    count = problem.layout.copies * len(problem.layout.coordinates)
    answers = float(problem.sample.answers.count.sum())
    penalties = {"aic": 2 * count, "bic": float(np.log(answers)) * count}
    return {"log_likelihood": log_likelihood, "parameters": count} | {
        k: p - 2 * log_likelihood for k, p in penalties.items()
    }


def statuses(problem: Problem, weights: Array, x: Array, profile: bool) -> tuple[Array, Array]:
    """Each coordinate's status (copies, coordinates), and the sides (2, …) on which nothing limits it.

    A side is unlimited if the profile likelihood at that end of the range is not significantly below the best.
    """
    layout, count = problem.layout, x.shape[-1]
    at_end = np.concatenate([x <= layout.low + 1e-6, x >= layout.high - 1e-6])
    if not profile or not count:
        return np.where(at_end.any(0), "at a bound", "unchecked"), np.zeros_like(at_end)
    slight = 0.002  # of the penalty, which keeps the other coordinates from wandering
    top = problem.maximise(weights, x[None], tolerance=1e-3, penalty=slight)[1]
    pinned = np.tile(np.eye(count, dtype=bool), (2, 1))[:, None, None]
    ends = np.repeat([layout.low, layout.high], count, axis=0)[:, None, None]
    position = np.tile(x, (2 * count, 1, 1))
    value, origin = np.tile(top, (2 * count, 1)), np.tile(weights, (2 * count, 1))
    for share in (
        0.2,
        0.45,
        0.7,
        1,
    ):  # in stages, to follow the ridge out and to drop what has plainly fallen off
        held = x + share * (ends - x)
        low, high = (
            np.where(pinned, held, bound).reshape(position.shape) for bound in (layout.low, layout.high)
        )
        alive = value > np.tile(top, (2 * count, 1)) - 2 * _CRITICAL
        position, value = problem.maximise(
            origin, position[None], tolerance=0.01, penalty=slight, bounds=(low, high), only=alive
        )
    value = value.reshape(2 * count, *top.shape)
    drop = (np.maximum(top, value.max(0)) - value).reshape(2, count, layout.copies).mT
    unbounded = at_end | (drop < _CRITICAL)
    far = np.abs(np.stack([layout.low, layout.high])[:, None] - x) > (layout.high - layout.low) / 5
    cases = [(unbounded & far).any(0), (at_end | (drop < _LEVEL)).any(0)]
    return np.select(cases, ["undetermined", "at a bound"], "estimated"), unbounded


def _interval(draws: Array) -> Record:
    low, high = (
        np.quantile(draws[1:], [0.025, 0.975], method="weibull") if len(draws) > 1 else (np.nan, np.nan)
    )
    return {"low": float(np.minimum(low, draws[0])), "high": float(np.maximum(high, draws[0]))}


def _estimate(draws: Array) -> Record:
    return {"estimate": float(draws[0])} | _interval(draws)


def _parameters(
    problem: Problem, estimates: Mapping[str, Mapping[str, Array]], status: Array, unbounded: Array
) -> list[Record]:
    layout, model, records = problem.layout, problem.model, []
    usual = Model.of("", model.learner, model.link)
    for number, group in enumerate(layout.groups):
        copy, inner = (number, 0) if layout.copies > 1 else (0, number)
        for parameter in problem.prepared.parameters:
            name, value = parameter.name, float(parameter.value)
            own = [
                i for i, c in enumerate(layout.coordinates) if c.parameter.name == name and inner in c.groups
            ]
            ends: list[Record] = [
                _estimate(estimates[group][name][:, end])
                | {
                    key: limit
                    for key, limit, free in zip(
                        ("low", "high"), parameter.limits, unbounded[:, copy, index], strict=True
                    )
                    if free
                }
                | {"status": str(status[copy, index])}
                for end, index in enumerate(own)
            ]
            rows = {}
            if len(ends) == 2:
                span, covariate = layout.ranges[number], layout.covariate
                rows = {f"{name} at {covariate} {at:g}": end for at, end in zip(span, ends, strict=True)}
                scale = "" if parameter.scale == "linear" else f"{parameter.scale} "
                slope = _estimate(np.diff(parameter.to_scale(estimates[group][name]))[:, 0] / np.ptp(span))
                below, above = unbounded[:, copy, own]
                slope |= {
                    k: v
                    for k, v, free in (
                        ("low", -np.inf, below[1] | above[0]),
                        ("high", np.inf, above[1] | below[0]),
                    )
                    if free
                }
                worst = min((end["status"] for end in ends), key=lambda state: list(_MEANINGS).index(state))
                rows[f"{scale}{name} per {covariate}"] = slope | {"status": worst}
            elif ends:
                rows = {name: ends[0]}
            elif parameter.free or usual[name].free or usual[name].value != value:
                rows = {name: {"estimate": value, "low": value, "high": value, "status": "fixed"}}
            records += [{"group": group, "parameter": label} | row for label, row in rows.items()]
    return records


def _differences(
    problem: Problem,
    estimates: Mapping[str, Mapping[str, Array]],
    parameters: list[Record],
    cells: Cells,
    predicted: Array,
) -> list[Record]:
    """The first group less the second, for each parameter and prediction that both have."""
    draws: dict[str, dict[tuple[str, ...], Array]] = {
        group: {
            (name, "", "", ""): ends[:, 0] for name, ends in estimates[group].items() if ends.shape[1] == 1
        }
        for group in sorted(estimates, key=lambda group: group == problem.model.reference)
    }
    for label, column in zip(cells.labels, predicted.T, strict=True):
        group, *place = label.values()
        draws[group]["prediction", *place] = column
    rows, records = {(row["group"], row["parameter"]): row for row in parameters}, []
    for first, second in combinations(draws, 2) if len(draws) <= 12 else ():
        for key, column in draws[first].items():
            if key not in draws[second] or (key[0] != "prediction" and (column == draws[second][key]).all()):
                continue
            record = _estimate(column - draws[second][key])
            if key[0] != "prediction":  # a side on which either is unlimited leaves their difference so too
                a, b, (lowest, highest) = (
                    rows[first, key[0]],
                    rows[second, key[0]],
                    problem.model[key[0]].limits,
                )
                if a["low"] == lowest or b["high"] == highest:
                    record["low"] = a["low"] - b["high"]
                if a["high"] == highest or b["low"] == lowest:
                    record["high"] = a["high"] - b["low"]
            label = dict(zip(("quantity", "condition", "phase", "question"), key, strict=True))
            records.append({"groups": f"{first} - {second}"} | label | record)
    return records


def _notes(parameters: list[Record]) -> list[str]:
    notes = []
    for status, meaning in _MEANINGS.items():
        by_group: dict[str, list[str]] = {}
        for record in (record for record in parameters if record["status"] == status):
            by_group.setdefault(record["group"], []).append(record["parameter"])
        if by_group and meaning:
            listed = "; ".join(f"{', '.join(names)} ({group})" for group, names in by_group.items())
            notes.append(f"These are {status}: {listed}. That is, {meaning}.")
    return notes


def _monte_carlo_error(fitted: Fit, problem: Problem) -> float:
    """The largest among the fitted predictions."""
    errors = []
    for group in fitted.groups:
        values = fitted.model_for(group).batch()
        extras, _ = problem.prepared.extras(problem.prepared.beliefs(values), values)
        errors += [record["monte_carlo_error"] for record in extras]
    return max(errors)
