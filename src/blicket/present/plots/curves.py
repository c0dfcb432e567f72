"""Beliefs event by event, and the priors that they start from."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from blicket.inference.arrays import sigmoid
from blicket.inference.forms import LOGISTIC
from blicket.models.model import Model
from blicket.present.plots import canvas
from blicket.present.plots.answers import kind_of, measure, panel_title, question_name
from blicket.results import Record

_NAMED_EVENTS = 40  # with more, the axis counts them
_DASHES = ("-", "--", "-.", ":")


def learning(table: Sequence[Record]) -> Figure:
    """A panel for each condition, with a line for each question through each phase's events."""
    parts: dict[tuple[str, str], list[Record]] = {}
    for record in table:
        parts.setdefault((record["condition"], kind_of(record)), []).append(record)
    names = canvas.distinct(map(question_name, table))
    figure, axes = canvas.panels(len(parts), across=1 if len(parts) < 4 else 2, size=(5.5, 2.2))
    key: dict[str, Artist] = {}
    for panel, ((condition, kind), own) in zip(axes, parts.items(), strict=True):
        events = {(record["phase"], record["step"]): record["event"] for record in own}
        places = {moment: place for place, moment in enumerate(events)}
        lines: dict[tuple[str, str], list[tuple[int, float]]] = {}
        for record in own:
            point = places[record["phase"], record["step"]], record["prediction"]
            lines.setdefault((record["phase"], question_name(record)), []).append(point)
        for (_, name), points in lines.items():
            style, every = canvas.line_style(names.index(name)), 1 + len(events) // _NAMED_EVENTS
            (key[name],) = panel.plot(*zip(*points, strict=True), clip_on=False, markevery=every, **style)
        for place in [place for (_, step), place in places.items() if place and not step]:
            panel.axvline(place - 0.5, color="#bbbbbb", lw=0.6)
        if named := len(events) <= _NAMED_EVENTS:
            canvas.categories(panel, [event or f"({phase})" for (phase, _), event in events.items()], 70)
        unit = measure(panel, [record for record in table if kind_of(record) == kind], None)
        canvas.name_axes(panel, panel_title(condition, kind), "After event" if named else "Step", unit)
    return canvas.finish(figure, key)


def with_priors(model: Model) -> list[str]:
    """What has a gamma prior (`x_mean` and `x_var`) or a Beta prior (`x_mean` and `x_size`)."""
    means = [name.removesuffix("_mean") for name in model.values if name.endswith("_mean")]
    return [name for name in means if {f"{name}_var", f"{name}_size"} & model.values.keys()]


def priors(models: Mapping[str, Model]) -> Figure:
    """Each group's priors as densities."""
    names = with_priors(next(iter(models.values())))
    figure, axes = canvas.panels(len(names))
    key: dict[str, Artist] = {}
    styles: list[dict] = [
        {"color": canvas.colour(i), "ls": _DASHES[i % 4], "lw": 1.6} for i in range(len(models))
    ]
    for panel, name in zip(axes, names, strict=True):
        _densities(panel, name, [model.values for model in models.values()], styles)
        canvas.name_axes(panel, x=canvas.label(name), y="Prior density")
    for group, style in zip(models, styles, strict=True):
        key[group] = Line2D([], [], **style)
    return canvas.finish(figure, key)


def _gamma(name: str, values: Mapping[str, float]) -> "stats.rv_continuous":
    mean, variance = values[f"{name}_mean"], values[f"{name}_var"]
    return stats.gamma(mean**2 / variance, scale=variance / mean)


def _densities(axes: Axes, name: str, settings: Sequence[Mapping[str, float]], styles: list[dict]) -> None:
    is_gamma = f"{name}_var" in settings[0]
    end = max(_gamma(name, values).ppf(0.97) for values in settings) if is_gamma else 1
    edges = np.linspace(0, end, 401)
    tops = [0.0]
    for values, style in zip(settings, styles, strict=True):
        mean, size = values[f"{name}_mean"], values.get(f"{name}_size", 0)
        if size == math.inf:
            axes.axvline(mean, **style)
            continue
        prior = _gamma(name, values) if is_gamma else stats.beta(mean * size, (1 - mean) * size)
        # Averaged over each step, so that neither a narrow peak nor a pole at an end is missed.
        density = np.diff(prior.cdf(edges)) / edges[1]
        axes.plot(edges[1:] - edges[1] / 2, density, **style)
        tops.append(density[8:-8].max())
    axes.set(xlim=(0, end), ylim=(0, 1.15 * max(tops) or 1))


def prior_samples(models: Mapping[str, Model], count: int = 600, seed: int = 0) -> Figure:
    """Logistic forms drawn from each group's prior, as in Figure 6 of Lucas et al. (2014)."""
    figure, axes = canvas.panels(len(models), size=(3.0, 2.2))
    rng, blickets = np.random.default_rng(seed), np.linspace(0, 3, 46)
    for index, (panel, (group, model)) in enumerate(zip(axes, models.items(), strict=True)):
        gain, bias = (
            _gamma(name, model.values).rvs(size=(count, 1), random_state=rng) for name in ("gain", "bias")
        )
        chances = sigmoid(LOGISTIC.log_odds(blickets, None, gain, bias))
        lines = [np.column_stack([blickets, row]) for row in chances]
        panel.add_collection(LineCollection(lines, color=canvas.colour(index), alpha=0.15, lw=0.6))
        panel.set(xlim=(0, 3), ylim=(0, 1.01), xticks=range(4), yticks=(0, 0.5, 1))
        canvas.name_axes(panel, group, "Blickets on the machine", "P(activates)")
    return canvas.finish(figure)
