"""A fit as a value: what was estimated, how to predict from it, and its file."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import Struct

from blicket import __version__
from blicket.errors import BlicketError, at, nearest
from blicket.files import FilePath
from blicket.inference.arrays import Array
from blicket.models.model import Model
from blicket.models.storage import VERSION, Header, StoredModel, from_record, read_json, to_record, write_json
from blicket.results import Result, Table, frozen
from blicket.study import Study
from blicket.study.files import parse_study, study_keys

FORMAT = "blicket fit"


class Trend(Struct, frozen=True):
    """The covariate that trends follow, with each group's lowest, mean and highest value of it."""

    covariate: str
    spans: dict[str, tuple[float, float, float]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """The result of `fit`. It stands for a model in every function.

    Attributes
    ----------
    parameters, predictions, differences, condition_differences, people, summary
        Its tables.
    study, model
        What was fitted.
    estimates
        By group and parameter: the estimate in the first row and resamples in the rest, with a column for each
        end of a trend.

    Examples
    --------
    >>> import blicket
    >>> blicket.fit("gweon2010", resamples=0).model_for("infants").name
    'infants'
    """

    study: Study
    model: Model
    estimates: Mapping[str, Mapping[str, Array]]
    settings: Mapping[str, Any]
    trend: Trend | None = None

    parameters, predictions, differences, summary = Table(), Table(), Table(), Table()
    condition_differences, people = Table(), Table()
    details = ("condition_differences",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("estimates", "settings"):
            object.__setattr__(self, name, frozen(getattr(self, name)))
        if self.trend:
            object.__setattr__(self, "trend", Trend(self.trend.covariate, frozen(self.trend.spans)))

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
        elif at is not None:
            raise BlicketError("the fit has no trend to read at a value. Leave out at=.")
        draws = {}
        for name, ends in self.estimates[group].items():
            p = self.model[name]
            draws[name] = (
                p.from_scale(p.to_scale(ends) @ [1 - share, share]) if ends.shape[1] > 1 else ends[:, 0]
            )
        return draws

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
            model=to_record(self.model),
            settings=dict(self.settings),
            trend=self.trend,
            tables={
                name: [{k: _to_json(v) for k, v in r.items()} for r in records]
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
    """The JSON of a saved fit. Its `estimates` are the transposes of `Fit.estimates`."""

    blicket: str
    study: dict[str, Any]
    model: StoredModel
    settings: dict[str, Any]
    trend: Trend | None
    tables: dict[str, list[dict[str, Any]]]
    notes: list[str]
    estimates: dict[str, dict[str, list[list[float]]]]


def _to_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so they are written as a list with their name."""
    return [str(value)] if isinstance(value, float) and not math.isfinite(value) else value


def load_fit(path: FilePath, model: Model | None = None) -> Fit:
    """Read a saved fit.

    Parameters
    ----------
    path
        A file that `Fit.save` or `blicket fit --out` wrote, in this or any earlier release.
    model
        For a fit of your own function or learner, which a file cannot hold, that model again.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import blicket
    >>> blicket.fit("gweon2010", resamples=0).save("fit.json")
    >>> blicket.load_fit("fit.json").groups
    ['infants']
    """
    with at(os.fspath(path)):
        content = read_json(path, _File)
        study = parse_study(content.study, "its study")
        fitted = {name for own in content.estimates.values() for name in own}
        found = from_record(content.model, content.version, study, model, fitted)
        try:
            return _from_file(content, study, found)
        except AttributeError, ValueError, TypeError, LookupError:
            raise BlicketError("its estimates are damaged. Run the fit again.") from None


def _from_file(content: _File, study: Study, model: Model) -> Fit:
    """The fit in a file. Damaged content raises one of the built-in errors that `load_fit` catches."""
    estimates = {
        group: {name: np.array(ends, float).T for name, ends in own.items()}
        for group, own in content.estimates.items()
    }
    arrays = [(model[name], ends) for own in estimates.values() for name, ends in own.items()]
    most_ends, spans = (2, content.trend.spans) if content.trend else (1, None)
    if (
        not estimates
        or len({len(ends) for _, ends in arrays}) > 1
        or not all(0 < e.shape[1] <= most_ends and p.low <= e.min() <= e.max() <= p.high for p, e in arrays)
        or (spans is not None and not all(spans[group][0] < spans[group][2] for group in estimates))
    ):
        raise ValueError
    tables = {
        name: [
            {key: float(v[0]) if isinstance(v, list) else v for key, v in record.items()}
            for record in records
        ]
        for name, records in content.tables.items()
    }
    # Version 1 does not name the reference group: it is the one in which nothing departs.
    neutral = [
        group for group, own in estimates.items() if model.inherited and model.departures.isdisjoint(own)
    ]
    reference = content.settings.get("reference", neutral[0] if neutral else None)
    trend = tuple((model[name].name, str(column)) for name, column in content.settings["trend"].items())
    model = replace(model, trend=trend, reference=reference and str(reference))
    return Fit(
        tables,
        tuple(content.notes),
        study=study,
        model=model,
        estimates=estimates,
        settings=content.settings,
        trend=content.trend,
    )
