"""A fit's tables: parameters, cells and differences, with 95% intervals."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from blicket.fitting.design_matrix import DesignMatrix
from blicket.fitting.objective import Objective
from blicket.fitting.observed import Observed
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.parameters import Parameter
from blicket.results import Record

MAX_COMPARED = 12  # groups or conditions; their pairs grow as the square
_SAME = 1e-6  # within a prediction's own error
_WORST_FIRST = ("undetermined", "at a bound", "unchecked", "estimated")
_MEANINGS = {
    "undetermined": "the answers fit about as well at a far end of the range, so do not interpret the estimate",
    "at a bound": "the answers fit best at an end of the range, so the interval has only one side",
}


class Estimate(NamedTuple):
    """A number with its bootstrap distribution. `draws` holds the estimate, and then each resample's.

    Where the profile likelihood leaves the interval open on a side, `lowest` or `highest` is the last value that the
    number can take there, and stands in for the percentile.
    """

    draws: Array
    status: str = "estimated"
    lowest: float | None = None
    highest: float | None = None

    @property
    def interval(self) -> Record:
        """The 95% percentile interval, widened if need be to hold the estimate.

        `weibull` puts the kth of n resamples at k / (n + 1), as is usual for the bootstrap.
        """
        estimate, resampled = self.draws[0], self.draws[1:]
        low = high = np.nan
        if len(resampled):
            low, high = np.quantile(resampled, [0.025, 0.975], method="weibull")
        return {
            "low": float(np.minimum(low, estimate) if self.lowest is None else self.lowest),
            "high": float(np.maximum(high, estimate) if self.highest is None else self.highest),
        }

    @property
    def record(self) -> Record:
        return {"estimate": float(self.draws[0])} | self.interval

    def __sub__(self, other: Estimate) -> Estimate:
        """The difference, resample by resample. It is open on a side that either's open side can push it to."""
        lowest = highest = None
        if self.lowest is not None or other.highest is not None:
            lowest = self.interval["low"] - other.interval["high"]
        if self.highest is not None or other.lowest is not None:
            highest = self.interval["high"] - other.interval["low"]
        status = min(self.status, other.status, key=_WORST_FIRST.index)
        return Estimate(self.draws - other.draws, status, lowest, highest)

    def on_scale(self, parameter: Parameter, per: float) -> Estimate:
        """The estimate on the parameter's scale (log, logit or linear), divided by `per`."""
        ends = (
            None if v is None else float(parameter.to_scale(v)) / per for v in (self.lowest, self.highest)
        )
        return Estimate(parameter.to_scale(self.draws) / per, self.status, *ends)


Estimates = dict[str, dict[str, list[Estimate]]]  # by group and parameter: one, or a trend's two ends


def collect(objective: Objective, x: Array, status: Array, is_open: Array) -> Estimates:
    """Each group's estimates, from `x` (sets × blocks, coefficients): the fit's, and then its resamples'.

    `status` and `is_open` are the results of `intervals.statuses`.
    """
    draws = objective.design.estimates(x)
    found: Estimates = {}
    for group, own in objective.design.places().items():
        found[group] = {name: [] for name in own}
        for name, places in own.items():
            for column, (block, index) in zip(draws[group][name].T, places, strict=True):
                sides = zip(objective.model[name].limits, is_open[:, block, index], strict=True)
                limits = (limit if side_is_open else None for limit, side_is_open in sides)
                found[group][name].append(Estimate(column, str(status[block, index]), *limits))
    return found


def parameter_table(objective: Objective, estimates: Estimates) -> Iterator[Record]:
    """A row for each estimate, and three for a trend: its two ends and its slope.

    A fixed parameter gets a row only if that is news: it is usually fitted, or its value is not the usual one.
    """
    model = objective.model
    usual = Model.of("", model.learner, model.link).vary(*model.varying)
    for group, own in estimates.items():
        for parameter in objective.likelihood.parameters:
            name, value = parameter.name, float(parameter.value)
            ends, rows = own.get(name, ()), {}
            if len(ends) == 2:
                rows = _trend_rows(objective.design, group, parameter, *ends)
            elif ends:
                rows = {name: ends[0]}
            elif parameter.free or usual[name].free or usual[name].value != value:
                rows = {name: Estimate(np.array([value]), "fixed", value, value)}
            for label, estimate in rows.items():
                yield {"group": group, "parameter": label} | estimate.record | {"status": estimate.status}


def _trend_rows(
    design: DesignMatrix, group: str, parameter: Parameter, first: Estimate, last: Estimate
) -> dict[str, Estimate]:
    """A trend's values at the two ends of the covariate, and its slope on the parameter's scale, by label."""
    name, (low, _, high) = parameter.name, design.spans[group]
    scale = "" if parameter.scale == "linear" else f"{parameter.scale} "
    slope = last.on_scale(parameter, high - low) - first.on_scale(parameter, high - low)
    rows = {f"{name} at {design.covariate} {at:g}": end for at, end in ((low, first), (high, last))}
    return rows | {f"{scale}{name} per {design.covariate}": slope}


def prediction_table(objective: Objective, observed: Observed, predicted: Array) -> Iterator[Record]:
    """Each cell as it was observed, and as it is `predicted` (the fit and then its resamples, rows)."""
    cells = objective.cells
    for label, n, seen, draws in zip(
        cells.labels, cells.n.tolist(), observed.records(), predicted.T, strict=True
    ):
        own = Estimate(draws)
        yield (
            label
            | {"n": round(n)}
            | seen
            | {"prediction": float(draws[0])}
            | own.interval
            | _missed(seen, own)
        )


def _missed(observed: Record, model: Estimate) -> Record:
    """The model misses what it puts outside the observed interval."""
    estimate = model.draws[0]
    return {
        "missed": bool(
            estimate < observed["observed_low"] - _SAME or estimate > observed["observed_high"] + _SAME
        )
    }


def _cell_differences(
    observed: Observed, predicted: Array, pairs: list[tuple[Record, int, int]]
) -> Iterator[Record]:
    """For each label and its two rows of the table of cells: the observed difference, and then the model's."""
    if not pairs:
        return
    labels, first, second = zip(*pairs, strict=True)
    seen = observed.differences(np.array(first), np.array(second))
    for label, own, draws in zip(labels, seen, (predicted[:, first] - predicted[:, second]).T, strict=True):
        yield label | own | Estimate(draws).record | _missed(own, Estimate(draws))


def group_differences(
    objective: Objective, estimates: Estimates, observed: Observed, predicted: Array
) -> Iterator[Record]:
    """One group less another, for each cell and parameter that both have. The reference comes second."""
    rows: dict[str, dict[tuple[str, ...], int]] = {
        group: {} for group in sorted(estimates, key=lambda group: group == objective.model.reference)
    }
    for row, label in enumerate(objective.cells.labels):
        group, *place = label.values()
        rows[group][tuple(place)] = row
    pairs = list(combinations(rows, 2)) if len(rows) <= MAX_COMPARED else []

    def labelled(first: str, second: str, quantity: str, place: tuple[str, ...] = ("", "", "")) -> Record:
        names = dict(zip(("condition", "phase", "question"), place, strict=True))
        return {"groups": f"{first} - {second}", "quantity": quantity} | names

    cells = [
        (labelled(a, b, "prediction", place), row, rows[b][place])
        for a, b in pairs
        for place, row in rows[a].items()
        if place in rows[b]
    ]
    yield from _cell_differences(observed, predicted, cells)
    unobserved = dict.fromkeys(("observed", "observed_low", "observed_high"))
    for a, b in pairs:
        for name, ends in estimates[a].items():
            # A trend has no one value, and a shared parameter does not differ.
            if (
                len(ends) == 1
                and name in estimates[b]
                and (own := ends[0] - estimates[b][name][0]).draws.any()
            ):
                yield labelled(a, b, name) | unobserved | own.record | {"missed": False}


def condition_differences(objective: Objective, observed: Observed, predicted: Array) -> Iterator[Record]:
    """One condition less a later one, for each question that a group answered in a phase of that name in both."""
    alike = defaultdict(list)
    for row, label in enumerate(objective.cells.labels):
        alike[label["group"], label["phase"], label["question"]].append((label["condition"], row))
    pairs = [
        ({"conditions": f"{a} - {b}", "group": group, "phase": phase, "question": question}, first, second)
        for (group, phase, question), own in alike.items()
        if len(own) <= MAX_COMPARED
        for (a, first), (b, second) in combinations(own, 2)
    ]
    return _cell_differences(observed, predicted, pairs)


def misfit_notes(tables: dict[str, list[Record]]) -> Iterator[str]:
    """Notes that say how far the model can be believed."""
    (summary,) = tables["summary"]
    cells = [record for record in tables["predictions"] if record["missed"]]
    effects = sum(
        record["missed"] for name in ("differences", "condition_differences") for record in tables[name]
    )
    if summary["misfit_p"] < 0.05:
        yield (
            f"The model does not fit (misfit_p = {summary['misfit_p']:.3f}). It misses {len(cells)} of "
            f"{len(tables['predictions'])} cells and {effects} differences, which are marked `missed`. Its own "
            "intervals assume that it is true, so report the `observed` ones."
        )
    if summary["design_effect"] > 1:
        yield (
            f"People's answers go together more than the model allows (design effect {summary['design_effect']:.2f})."
            " AIC, BIC and the statuses are corrected for that."
        )


def status_notes(parameters: list[Record]) -> Iterator[str]:
    """A note for each doubtful status in the table of parameters, saying which have it and what it means."""
    for status, meaning in _MEANINGS.items():
        by_group = defaultdict(list)
        for record in parameters:
            if record["status"] == status:
                by_group[record["group"]].append(record["parameter"])
        if listed := "; ".join(f"{', '.join(names)} ({group})" for group, names in by_group.items()):
            yield f"These are {status}: {listed}. That is, {meaning}."
