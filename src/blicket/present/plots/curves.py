"""Beliefs event by event, and the priors that they start from."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from blicket.inference.arrays import sigmoid
from blicket.inference.forms import LOGISTIC
from blicket.models.model import Model
from blicket.models.parameters import LearnersPrior, learners_priors
from blicket.present.colours import group_colours
from blicket.present.plots import canvas
from blicket.present.plots.answers import panel_title, question_name, set_range, type_of
from blicket.results import Record

_NAMED_EVENTS = 40  # with more, the axis counts them
_DASHES = ("-", "--", "-.", ":")


def learning(table: Sequence[Record]) -> Figure:
    """A panel for each condition, with a line for each question through each phase's events."""
    parts = canvas.group_by(table, lambda record: (record["condition"], type_of(record)))
    names = canvas.distinct(map(question_name, table))
    figure, axes = canvas.panels(len(parts), across=1 if len(parts) < 4 else 2, size=(5.5, 2.2))
    legend = {}
    for panel, ((condition, question_type), own) in zip(axes, parts.items(), strict=True):
        events = {(record["phase"], record["step"]): record["event"] for record in own}
        places = {moment: place for place, moment in enumerate(events)}
        for (_, name), line in canvas.group_by(own, lambda r: (r["phase"], question_name(r))).items():
            x, y = [places[r["phase"], r["step"]] for r in line], [r["prediction"] for r in line]
            style, every = canvas.line_style(names.index(name)), 1 + len(events) // _NAMED_EVENTS
            (legend[name],) = panel.plot(x, y, clip_on=False, markevery=every, **style)
        for place in [place for (_, step), place in places.items() if place and not step]:
            panel.axvline(place - 0.5, color="#bbbbbb", lw=0.6)
        if named := len(events) <= _NAMED_EVENTS:
            canvas.categories(panel, [event or f"({phase})" for (phase, _), event in events.items()], 70)
        unit = set_range(panel, [record for record in table if type_of(record) == question_type], None)
        canvas.name_axes(
            panel, panel_title(condition, question_type), "After event" if named else "Step", unit
        )
    return canvas.finish(figure, legend)


def priors(models: Mapping[str, Model], names: Sequence[str] = ()) -> Figure:
    """Each group's priors as densities: those of these names, or all."""
    found = [learners_priors(model.values) for model in models.values()]
    names = names or list(found[0])
    figure, axes = canvas.panels(len(names))
    styles: list[dict] = [
        {"color": colour, "ls": _DASHES[i % 4], "lw": 1.6}
        for i, colour in enumerate(group_colours(models).values())
    ]
    for panel, name in zip(axes, names, strict=True):
        _densities(panel, [own[name] for own in found], styles)
        canvas.name_axes(panel, x=canvas.label(name.replace("_", " ")), y="Prior density")
    legend = {group: Line2D([], [], **style) for group, style in zip(models, styles, strict=True)}
    return canvas.finish(figure, None if list(models) == ["all"] else legend)


def _distribution(prior: LearnersPrior) -> stats.rv_continuous:
    if prior.variance:
        return stats.gamma(prior.mean**2 / prior.variance, scale=prior.variance / prior.mean)
    return stats.beta(*np.multiply([prior.mean, 1 - prior.mean], prior.size or 0))


def _densities(axes: Axes, priors: Sequence[LearnersPrior], styles: list[dict]) -> None:
    end = max(_distribution(prior).ppf(0.97) for prior in priors) if priors[0].variance else 1
    edges, tops = np.linspace(0, end, 401), [0.0]
    for prior, style in zip(priors, styles, strict=True):
        if prior.size == math.inf:
            axes.axvline(prior.mean, **style)
            continue
        # Averaged over each step, so that neither a narrow peak nor a pole at an end is missed.
        density = np.diff(_distribution(prior).cdf(edges)) / edges[1]
        axes.plot(edges[1:] - edges[1] / 2, density, **style)
        tops.append(density[8:-8].max())
    axes.set(xlim=(0, end), ylim=(0, 1.15 * max(tops) or 1))


def prior_samples(models: Mapping[str, Model], count: int = 600, seed: int = 0) -> Figure:
    """Logistic forms drawn from each group's prior, as in Figure 6 of Lucas et al. (2014)."""
    figure, axes = canvas.panels(len(models), size=(3.0, 2.2))
    rng, blickets = np.random.default_rng(seed), np.linspace(0, 3, 46)
    colours = group_colours(models)
    for panel, (group, model) in zip(axes, models.items(), strict=True):
        gain, bias = (
            _distribution(learners_priors(model.values)[name]).rvs(size=(count, 1), random_state=rng)
            for name in ("gain", "bias")
        )
        chances = sigmoid(LOGISTIC.log_odds(blickets, None, gain, bias))
        lines = [np.column_stack([blickets, row]) for row in chances]
        panel.add_collection(LineCollection(lines, color=colours[group], alpha=0.15, lw=0.6))
        panel.set(xlim=(0, 3), ylim=(0, 1.01), xticks=range(4), yticks=(0, 0.5, 1))
        canvas.name_axes(panel, group, "Blickets on the machine", "P(activates)")
    return canvas.finish(figure)
