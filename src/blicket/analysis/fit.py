"""Fitting a model to people's answers, with intervals and a check of what the answers determine."""

from collections.abc import Iterable, Mapping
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
from blicket.results import Record
from blicket.study import StudySource

MAX_RESAMPLES = 20_000
_CRITICAL = 1.92  # half the 95th percentile of chi-squared with one degree of freedom


def fit(
    study: StudySource,
    responses: ResponsesSource = None,
    model: ModelSource = None,
    *,
    method: Method = "penalized",
    free: Iterable[str] = (),
    shared: Iterable[str] = (),
    trend: Mapping[str, str] | None = None,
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
    problem = posed(study, responses, model, method, free, shared, trend, seed, values)
    if not 0 <= resamples <= MAX_RESAMPLES or 0 < resamples < 20:
        raise BlicketError(f"resamples must be 0, or from 20 to {MAX_RESAMPLES}.")
    layout, sample, weights = problem.layout, problem.sample, problem.weights()
    with at(sample.study.source):
        x, _ = problem.best(weights)
        cells = Cells(problem)
        predicted = cells.predicted(problem.expected(x, None))
        log_likelihood = float(problem.log_probability(x, None)[0] @ problem.entries.total())
        status = statuses(problem, weights, x, profile=resamples > 0)[0]
        if resamples:
            again = resampled(problem, x, resamples)
            predicted = np.vstack([predicted, cells.predicted(problem.expected(again, problem.search))])
            x = np.concatenate([x, again])
    estimates = layout.estimates(x)
    parameters = _parameters(problem, estimates, status)
    summary = criteria(problem, log_likelihood) | {"sse": float(((cells.observed - predicted[0]) ** 2).sum())}
    tables = {
        "parameters": parameters,
        "predictions": [
            r | _interval(draws) for r, draws in zip(cells.records(predicted[0]), predicted.T, strict=True)
        ],
        "differences": _differences(problem, estimates, cells, predicted),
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
        settings={"method": method, "trend": dict(trend or {}), "resamples": resamples, "seed": seed},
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
    seed: int,
    values: Mapping[str, float],
) -> Problem:
    """The problem that a call of `fit` describes."""
    sample = sample_of(read_responses(responses, study))
    free, shared = ([names] if isinstance(names, str) else list(names) for names in (free, shared))
    named = [*free, *shared, *(trend or ())]
    if both := set(named) & set(values):
        raise BlicketError(f"{min(both)} is both fixed and to be fitted. Choose one.")
    chosen = to_fit(model, sample.study).set(**values).free(*named).share(*shared)
    with at(sample.study.source):
        problem = Problem(chosen, sample, method, trend, seed)
    if idle := set(named) - {parameter.name for parameter in problem.layout.free}:
        raise BlicketError(
            f"{min(idle)} has no effect on these answers, so it cannot be fitted. Leave it out."
        )
    return problem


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


def statuses(problem: Problem, weights: Array, x: Array, profile: bool) -> Array:
    """Each coordinate as `estimated`, `at a bound` or `undetermined`, shaped like the positions.

    It is undetermined if its profile likelihood at a far end of its range is not significantly below the best.
    """
    layout, count = problem.layout, x.shape[-1]
    status = np.where((x <= layout.low + 1e-6) | (x >= layout.high - 1e-6), "at a bound", "estimated").astype(
        object
    )
    if not profile or not count:
        return status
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
    close = np.moveaxis(
        (value > np.maximum(top, value.max(0)) - _CRITICAL).reshape(2, count, *top.shape), 1, -1
    )
    far = np.abs(np.stack([layout.low, layout.high])[:, None, None] - x) > (layout.high - layout.low) / 5
    status[(close & far).any(0)] = "undetermined"
    return status


def _interval(draws: Array) -> Record:
    low, high = (
        np.quantile(draws[1:], [0.025, 0.975], method="weibull") if len(draws) > 1 else (np.nan, np.nan)
    )
    return {"low": float(np.minimum(low, draws[0])), "high": float(np.maximum(high, draws[0]))}


def _estimate(draws: Array) -> Record:
    return {"estimate": float(draws[0])} | _interval(draws)


def _parameters(
    problem: Problem, estimates: Mapping[str, Mapping[str, Array]], status: Array
) -> list[Record]:
    layout, model, records = problem.layout, problem.model, []
    usual = Model.of("", model.learner, model.link)
    for number, group in enumerate(layout.groups):
        copy, inner = (number, 0) if layout.copies > 1 else (0, number)
        for parameter in problem.prepared.parameters:
            name, value = parameter.name, float(parameter.value)
            states = [
                s
                for s, c in zip(status[copy], layout.coordinates, strict=True)
                if c.parameter.name == name and inner in c.groups
            ]
            if not states and (parameter.free or usual[name].free or usual[name].value != value):
                records.append(
                    {
                        "group": group,
                        "parameter": name,
                        "estimate": value,
                        "low": value,
                        "high": value,
                        "status": "fixed",
                    }
                )
            for end, state in enumerate(states):
                label = (
                    f"{name} at {layout.covariate} {layout.ranges[number, end]:g}"
                    if len(states) > 1
                    else name
                )
                records.append(
                    {
                        "group": group,
                        "parameter": label,
                        **_estimate(estimates[group][name][:, end]),
                        "status": state,
                    }
                )
            if len(states) > 1:
                slope = np.diff(parameter.to_scale(estimates[group][name]))[:, 0] / np.ptp(
                    layout.ranges[number]
                )
                scale = "" if parameter.scale == "linear" else f"{parameter.scale} "
                state = "undetermined" if "undetermined" in states else "estimated"
                records.append(
                    {
                        "group": group,
                        "parameter": f"{scale}{name} per {layout.covariate}",
                        **_estimate(slope),
                        "status": state,
                    }
                )
    return records


def _differences(
    problem: Problem, estimates: Mapping[str, Mapping[str, Array]], cells: Cells, predicted: Array
) -> list[Record]:
    """The first group less the second, for each parameter and prediction that both have."""
    draws: dict[str, dict[tuple[str, ...], Array]] = {
        group: {(name, "", "", ""): ends[:, 0] for name, ends in own.items() if ends.shape[1] == 1}
        for group, own in estimates.items()
    }
    for label, column in zip(cells.labels, predicted.T, strict=True):
        group, *place = label.values()
        draws[group]["prediction", *place] = column
    return [
        {
            "groups": f"{first} - {second}",
            **dict(zip(("quantity", "condition", "phase", "question"), key, strict=True)),
            **_estimate(column - draws[second][key]),
        }
        for first, second in (combinations(draws, 2) if len(draws) <= 12 else ())
        for key, column in draws[first].items()
        if key in draws[second] and (key[0] == "prediction" or (column != draws[second][key]).any())
    ]


def _notes(parameters: list[Record]) -> list[str]:
    meanings = {
        "undetermined": "the answers fit about as well at a far end of the range, so do not interpret the estimate",
        "at a bound": "the estimate is at an end of the range searched",
    }
    notes = []
    for status, meaning in meanings.items():
        by_group: dict[str, list[str]] = {}
        for record in (record for record in parameters if record["status"] == status):
            by_group.setdefault(record["group"], []).append(record["parameter"])
        if by_group:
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
