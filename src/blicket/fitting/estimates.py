"""A fit's tables: parameters, and differences between groups, with 95% percentile intervals."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from blicket.fitting.design_matrix import DesignMatrix
from blicket.fitting.objective import Objective
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.parameters import Parameter
from blicket.results import Record

MAX_COMPARED = 12  # groups; their pairs grow as the square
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

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference, resample by resample. It is open on a side that either's open side can push it to."""
        lowest = highest = None
        if self.lowest is not None or other.highest is not None:
            lowest = self.interval["low"] - other.interval["high"]
        if self.highest is not None or other.lowest is not None:
            highest = self.interval["high"] - other.interval["low"]
        status = min(self.status, other.status, key=_WORST_FIRST.index)
        return Estimate(self.draws - other.draws, status, lowest, highest)

    def on_scale(self, parameter: Parameter, per: float) -> "Estimate":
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
    usual = Model.of("", objective.model.learner, objective.model.link)
    for group, own in estimates.items():
        for parameter in objective.bound.parameters:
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


def difference_table(objective: Objective, estimates: Estimates, predicted: Array) -> Iterator[Record]:
    """One group less another, for each parameter and prediction that both have. The reference comes second."""
    by_group = {
        group: {(name, "", "", ""): ends[0] for name, ends in estimates[group].items() if len(ends) == 1}
        for group in sorted(estimates, key=lambda group: group == objective.model.reference)
    }
    for label, draws in zip(objective.cells.labels, predicted.T, strict=True):
        group, condition, phase, question = label.values()
        by_group[group]["prediction", condition, phase, question] = Estimate(draws)
    for first, second in combinations(by_group, 2) if len(by_group) <= MAX_COMPARED else ():
        for key in (key for key in by_group[first] if key in by_group[second]):
            difference = by_group[first][key] - by_group[second][key]
            if key[0] == "prediction" or difference.draws.any():  # a shared parameter does not differ
                label = dict(zip(("quantity", "condition", "phase", "question"), key, strict=True))
                yield {"groups": f"{first} - {second}"} | label | difference.record


def status_notes(parameters: list[Record]) -> Iterator[str]:
    """A note for each doubtful status in the table of parameters, saying which have it and what it means."""
    for status, meaning in _MEANINGS.items():
        by_group = defaultdict(list)
        for record in parameters:
            if record["status"] == status:
                by_group[record["group"]].append(record["parameter"])
        if listed := "; ".join(f"{', '.join(names)} ({group})" for group, names in by_group.items()):
            yield f"These are {status}: {listed}. That is, {meaning}."
