"""A fit as a value: what was estimated, how to predict from it, and its file."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from msgspec import Struct

from blicket import __version__
from blicket.errors import BlicketError, at, nearest
from blicket.files import FilePath
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.storage import VERSION, Header, StoredModel, read_json, restored, stored, write_json
from blicket.results import Result
from blicket.study import Study
from blicket.study.files import study_keys
from blicket.study.parsing import parse_study

FORMAT = "blicket fit"


class Trend(Struct, frozen=True):
    """The covariate that trends follow, with each group's lowest, mean and highest value of it."""

    covariate: str
    spans: dict[str, tuple[float, float, float]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """The tables `parameters`, `predictions`, `differences` and `summary`, and the fitted models.

    `estimates[group][parameter]` has the estimate in its first row and resamples in the rest, with a column
    for each end of a trend.
    """

    study: Study
    model: Model
    estimates: Mapping[str, Mapping[str, Array]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    trend: Trend | None = None

    @property
    def groups(self) -> list[str]:
        return list(self.estimates)

    def draws(self, group: str | None = None, at: float | None = None) -> dict[str, Array]:
        """A group's free parameters: the estimate, then each resample's. A trend is read `at` that value."""
        if group is None and len(self.groups) > 1:
            raise BlicketError(
                f"the fit has the groups {', '.join(self.groups)}. Choose one with --group, or group=."
            )
        group = self.groups[0] if group is None else group
        if group not in self.estimates:
            raise BlicketError(f'the fit has no group "{group}". {nearest(group, self.groups)}')
        share = 0.0
        if self.trend:
            low, mean, high = self.trend.spans[group]
            if not low <= (at := mean if at is None else at) <= high:
                raise BlicketError(
                    f"{self.trend.covariate} was fitted from {low:g} to {high:g}. Choose a value in that range."
                )
            share = (at - low) / (high - low)
        return {
            name: p.from_scale(p.to_scale(ends) @ [1 - share, share]) if ends.shape[1] > 1 else ends[:, 0]
            for name, ends in self.estimates[group].items()
            for p in [self.model[name]]
        }

    def model_for(self, group: str | None = None, at: float | None = None) -> Model:
        """The model at one group's estimates; with a trend, `at` that value of the covariate or at its mean."""
        draws = self.draws(group, at)
        estimated = (replace(self.model[name], value=float(draws[name][0])) for name in draws)
        return replace(self.model, trend=()).having(*estimated)

    def save(self, path: FilePath) -> None:
        """Write the fit, with its study, settings and seed. It holds no one's answers."""
        content = _File(
            format=FORMAT,
            version=VERSION,
            blicket=__version__,
            study=study_keys(self.study),
            model=stored(self.model),
            settings=dict(self.settings),
            trend=self.trend,
            tables={
                name: [{k: _stored(v) for k, v in r.items()} for r in records]
                for name, records in self.tables.items()
            },
            notes=list(self.notes),
            estimates={
                group: {name: ends.T.tolist() for name, ends in own.items()}
                for group, own in self.estimates.items()
            },
        )
        write_json(path, content)


class _File(Header):
    blicket: str
    study: dict[str, Any]
    model: StoredModel
    settings: dict[str, Any]
    trend: Trend | None
    tables: dict[str, list[dict[str, Any]]]
    notes: list[str]
    estimates: dict[str, dict[str, list[list[float]]]]


def _stored(value: Any) -> Any:
    """JSON has no infinity or NaN, so they are written as a list with their name."""
    return [str(value)] if isinstance(value, float) and not math.isfinite(value) else value


def load_fit(path: FilePath, model: Model | None = None) -> Fit:
    """A saved fit. One of a model made from your own function needs that `model` again."""
    with at(os.fspath(path)):
        content = read_json(path, _File)
        study = parse_study(content.study, "its study")
        fitted = {name for own in content.estimates.values() for name in own}
        found = restored(content.model, content.version, study, model, fitted)
        try:
            estimates = {
                group: {name: np.array(ends, float).T for name, ends in own.items()}
                for group, own in content.estimates.items()
            }
            tables = {
                name: [{k: float(v[0]) if isinstance(v, list) else v for k, v in r.items()} for r in records]
                for name, records in content.tables.items()
            }
            arrays = [(found[name], ends) for own in estimates.values() for name, ends in own.items()]
            whole = bool(estimates) and len({len(ends) for _, ends in arrays}) <= 1
            whole &= all(
                0 < e.shape[1] <= 1 + bool(content.trend) and p.low <= e.min() <= e.max() <= p.high
                for p, e in arrays
            )
            whole &= not content.trend or all(
                content.trend.spans[g][0] < content.trend.spans[g][2] for g in estimates
            )
            trend = tuple(
                (found[name].name, str(column)) for name, column in content.settings["trend"].items()
            )
            # Version 1 does not name the reference group: it is the one in which nothing departs.
            neutral = [
                g for g, own in estimates.items() if found.departures.isdisjoint(own) and found.inherited
            ]
            reference = content.settings.get("reference", neutral[0] if neutral else None)
            found = replace(found, trend=trend, reference=reference and str(reference))
        except (AttributeError, ValueError, TypeError, LookupError):
            whole = False
        if not whole:
            raise BlicketError("its estimates are damaged. Run the fit again.")
    return Fit(
        tables,
        tuple(content.notes),
        study=study,
        model=found,
        estimates=estimates,
        settings=content.settings,
        trend=content.trend,
    )
