"""Which numbers a fit estimates, and how they give each group its parameter values."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from blicket.analysis.sample import Sample
from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values

_KNOTS = 21  # values of a covariate at which the model is evaluated; people in between are shared out


class Coordinate(NamedTuple):
    """One estimated number: a parameter, for some groups, at one end of the covariate if it has a trend."""

    parameter: Parameter
    groups: tuple[int, ...]
    end: int | None


class Layout:
    """A stratum is a group at one value of the covariate, and has one value of each parameter.

    Groups that share nothing are fitted as separate `copies` of a one-group problem.
    """

    def __init__(self, model: Model, relevant: Sequence[Parameter], sample: Sample) -> None:
        self.model, self.groups, trend = model, sample.groups, dict(model.trend)
        reference = None
        if model.needs_reference and model.reference in self.groups:
            reference = self.groups.index(model.reference)
        elif model.needs_reference and len(self.groups) > 1:
            raise BlicketError(
                f'model "{model.name}" says how other groups depart from the adults, and no group is named as '
                f"those. Name one of {', '.join(sorted(self.groups))} with --reference, or reference=."
            )
        inherited = model.inherited if reference is not None else frozenset()
        self.free = [p for p in relevant if p.free or p.name in inherited]
        shared = {p.name for p in self.free} & (model.shared | inherited)
        self.copies = 1 if shared or reference is not None else len(self.groups)
        inner = range(len(self.groups) // self.copies)

        self.coordinates = []
        for parameter in self.free:
            # What sets the other groups apart stays neutral in the reference group; how answers are given does not.
            own = [(g,) for g in inner if g != reference or parameter.name not in model.departures]
            for groups in [tuple(inner)] if parameter.name in shared else own:
                self.coordinates += [
                    Coordinate(parameter, groups, end)
                    for end in ((0, 1) if parameter.name in trend else (None,))
                ]

        self.covariate = next(iter(trend.values()), None)
        self.ranges, self.means = np.zeros((len(self.groups), 2)), np.zeros(len(self.groups))
        self.position, self.knots = np.zeros(len(sample.group)), np.zeros(1)
        if self.covariate:
            self._place(sample, self.covariate, trend, bool(shared & trend.keys()))
        self.strata = len(inner) * len(self.knots)

        design = np.zeros((len(inner), len(self.knots), len(self.free), len(self.coordinates)))
        for index, (parameter, groups, end) in enumerate(self.coordinates):
            share = 1 if end is None else self.knots if end else 1 - self.knots
            design[list(groups), :, self.free.index(parameter), index] = share
        self.design = design.reshape(self.strata, len(self.free), len(self.coordinates))

        parameters = [coordinate.parameter for coordinate in self.coordinates]
        self.low, self.high = np.array([p.bounds for p in parameters]).reshape(-1, 2).T
        self.centre = np.array([p.to_scale(p.centre) for p in parameters])
        self.spread = np.array([p.spread for p in parameters])
        self.start = np.array(
            [p.to_scale(p.value if p.low <= p.value <= p.high else p.centre) for p in parameters]
        )

    def _place(self, sample: Sample, covariate: str, trend: Mapping[str, str], common: bool) -> None:
        """Put each answer on a scale from 0 to 1, over its group's range of the covariate or everyone's."""
        if len(set(trend.values())) > 1:
            raise BlicketError("trends can follow only one covariate at a time. Choose one.")
        if covariate not in sample.covariates:
            raise BlicketError(
                f'the covariate "{covariate}" was not read. Name it with --covariate, or covariates=.'
            )
        values = sample.covariates[covariate]
        if np.isnan(values).any():
            people = len(np.unique(sample.person[np.isnan(values)]))
            raise BlicketError(
                f'{people} people have no "{covariate}". Fill it in, or mark them under "exclude".'
            )
        for group, name in enumerate(self.groups):
            own = values[sample.group == group]
            self.ranges[group], self.means[group] = (
                ((values if common else own).min(), (values if common else own).max()),
                own.mean(),
            )
            if not np.ptp(self.ranges[group]):
                raise BlicketError(
                    f'"{covariate}" does not vary in group "{name}". Share the parameter, or fit other groups.'
                )
        self.position = (values - self.ranges[sample.group, 0]) / np.ptp(self.ranges, axis=1)[sample.group]
        self.knots = np.unique(self.position)
        if len(self.knots) > _KNOTS:
            self.knots = np.linspace(0, 1, _KNOTS)

    def shares(self, group: Array) -> list[tuple[Array, Array | float]]:
        """Each answer's stratum among all copies and its share of it; with a trend, the two on either side."""
        if len(self.knots) == 1:
            return [(group, 1.0)]
        place = np.interp(self.position, self.knots, np.arange(len(self.knots)))
        below = np.minimum(place.astype(int), len(self.knots) - 2)
        first = group * len(self.knots) + below
        return [(first, below + 1 - place), (first + 1, place - below)]

    def scaled(self, x: Array) -> Array:
        """Coordinates (batch, coordinates) as free parameters on their scales: (batch, strata, free)."""
        return np.einsum("sfc,bc->bsf", self.design, x)

    def values(self, scaled: Array) -> Values:
        """A batch with a row for each of (…, strata)."""
        estimated: Array = np.asarray(self.design.any(2))
        given: dict[str, object] = {
            p.name: np.where(
                estimated[:, index], p.from_scale(scaled[..., index]).clip(p.low, p.high), p.value
            ).ravel()
            for index, p in enumerate(self.free)
        }
        lapse = np.full(
            np.prod(scaled.shape[:-1]), self.model["lapse"].value
        )  # sets the size if nothing is free
        return self.model.batch({"lapse": lapse} | given)

    def estimates(self, x: Array) -> dict[str, dict[str, Array]]:
        """From (batch, copies, coordinates), each group's parameters as (batch, 1 or 2 ends of a trend)."""
        found: dict[str, dict[str, list[Array]]] = {name: {} for name in self.groups}
        for copy in range(self.copies):
            for index, (parameter, groups, _) in enumerate(self.coordinates):
                for group in groups:
                    column = parameter.from_scale(x[:, copy, index]).clip(parameter.low, parameter.high)
                    found[self.groups[copy + group]].setdefault(parameter.name, []).append(column)
        return {
            group: {name: np.stack(ends, 1) for name, ends in own.items()} for group, own in found.items()
        }
