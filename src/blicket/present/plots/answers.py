"""People's answers beside a model's predictions.

A cell is a record with `condition`, `phase` and `question`, and any of `group`, `observed` (bounded by
`observed_low` and `observed_high`), `prediction` (bounded by `low` and `high`) and `missed`.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from blicket.errors import BlicketError
from blicket.present.colours import GROUP_COLOURS, TURQUOISE, group_colours
from blicket.present.plots import canvas
from blicket.responses.table import PLACE
from blicket.results import Record
from blicket.study import Study
from blicket.study.notation import NOTHING
from blicket.study.questions import QuestionType, Scale
from blicket.study.tasks import split_label

_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----")
_MODEL: dict = {"marker": "D", "markersize": 3.8, "color": "black", "mec": "white", "mew": 0.5, "ls": ""}
_MISSED: dict = {"marker": "o", "markersize": 9, "mec": "#C00000", "mfc": "none", "mew": 1.1, "ls": ""}
_HALO = [withStroke(linewidth=2, foreground="white")]  # so that a line shows on a dark bar
_WIDE_HALO = [withStroke(linewidth=3, foreground="white")]
_MAX_BARS = 128  # questions in one panel
_MAX_ROWS = 40  # of differences


def cells(summary: Sequence[Record], predictions: Sequence[Record] = ()) -> list[Record]:
    """The table of `summarize` as cells, joined to predictions for the same groups and questions."""
    predicted = {tuple(record[key] for key in PLACE): record for record in predictions}
    found = []
    for record in summary:
        place = {key: record[key] for key in PLACE}
        observed = record.get("mean") if record.get("proportion") is None else record["proportion"]
        own = predicted.get(tuple(place.values()), {})
        found.append(
            place
            | {"n": record["n"], "observed": observed}
            | {"observed_low": record.get("low"), "observed_high": record.get("high")}
            | {key: own[key] for key in ("prediction", "low", "high", "missed") if key in own}
            | ({} if record.get("mean") is None else {"is_mean": True})
        )
    return found


def column(table: Sequence[Record], key: str) -> np.ndarray:
    """Each cell's value, or NaN, which Matplotlib leaves undrawn."""
    return np.array([cell.get(key) for cell in table], float)


def type_of(cell: Record) -> QuestionType:
    """The question type whose panel a cell goes in."""
    return split_label(cell["question"])[0]


def question_name(cell: Record) -> str:
    question_type, name = split_label(cell["question"])
    if name in getattr(question_type, "choices", ()):
        return name.replace("_", " ")
    return "none" if name == NOTHING else name


def panel_title(condition: str, question_type: QuestionType) -> str:
    return ": ".join(filter(None, (condition, question_type.heading)))


def set_range(axes: Axes, own: Sequence[Record], scale: Scale | None) -> str:
    """Set the vertical range that suits these cells, and give its name."""

    def finite(*keys: str) -> list[float]:
        return [value for key in keys for value in column(own, key) if math.isfinite(value)]

    answer_type, values = type_of(own[0]).on_scale(scale), finite("observed", "prediction")
    rated = any("is_mean" in cell for cell in own) or not all(-1e-9 <= v <= 1.000001 for v in values)
    is_beyond = answer_type.is_rating and not scale and any(abs(v) > 1.000001 for v in values)
    if (answer_type.is_binary and rated) or is_beyond:  # on a scale that the table does not give
        answer_type = answer_type.on_scale((-math.inf, math.inf))
    if not answer_type.is_numeric:
        axes.set(ylim=(0, 1.03), yticks=(0, 0.5, 1))
        return answer_type.axis if any("observed" in cell for cell in own) else "Prediction"
    low, high = answer_type.limits
    if not math.isfinite(high - low):
        ends = [0, 0.1, *values, *finite("observed_low", "observed_high", "low", "high")]
        low, high = max(low, 1.05 * min(ends)), max(ends)
    axes.set_ylim(low, high + 0.03 * (high - low))
    return answer_type.axis


def bars(table: Sequence[Record], scale: Scale | None = None) -> Figure:
    """A panel for each condition: bars for people, in a colour for each group, and diamonds for the model."""
    chart = _BarChart(table, scale)
    return canvas.finish(chart.draw(list(chart.parts)), chart.legend(table))


def bar_panels(table: Sequence[Record], scale: Scale | None = None) -> list[Figure]:
    """The panels of `bars` as figures of their own, each with the legend that it needs."""
    chart = _BarChart(table, scale)
    canvas.check_panels(len(chart.parts))
    return [canvas.finish(chart.draw([key]), chart.legend(own)) for key, own in chart.parts.items()]


class _BarChart:
    """Which cells go in which panel, and what all the panels share."""

    def __init__(self, table: Sequence[Record], scale: Scale | None) -> None:
        self.scale, self.by_type = scale, canvas.group_by(table, type_of)
        self.groups = groups = canvas.distinct(map(_group_of, table))
        self.apart = len(groups) > len(GROUP_COLOURS)  # each group then has panels of its own
        self.coloured = len(groups) > 1 and not self.apart
        self.fills = {
            group: _fill(colour, _HATCHES[sorted(groups).index(group)] if self.coloured else "")
            for group, colour in _colours(groups).items()
        }
        # Where conditions ask one and the same question, as with boxes, they are what is compared.
        self.together = all(
            len({(c["phase"], c["question"]) for c in own}) == 1 for own in self.by_type.values()
        )
        self.parts = canvas.group_by(chain(*self.by_type.values()), self._panel_of)

    def _panel_of(self, cell: Record) -> tuple[str, QuestionType]:
        name = question_name(cell) if self.together else cell["condition"]
        return f"{cell['group']}, {name}" if self.apart else name, type_of(cell)

    def draw(self, keys: Sequence[tuple[str, QuestionType]]) -> Figure:
        widest = max(len(self.parts[key]) for key in keys)
        if widest > 16:
            across, size, room = 1, (min(max(7, widest / 7), 20), 2.8), 85
        else:
            size = (3.4, 2.4) if self.together else (3.0, 2.4) if len(self.parts) < 3 else (2.35, 2.0)
            across, room = 3, round(size[0] * 12) if len(keys) > 1 else 44
        figure, axes = canvas.panels(len(keys), across, size)
        for panel, key in zip(axes, keys, strict=True):
            self._draw_panel(panel, *key, room)
        return figure

    def _draw_panel(self, panel: Axes, name: str, question_type: QuestionType, room: int) -> None:
        own = self.parts[name, question_type]
        ticks = [cell["condition"] for cell in own] if self.together else _question_names(own)
        places = _places(ticks, own)
        present = sorted(set(map(_group_of, own)), key=self.groups.index)
        width = 0.8 / max(len(present), 2) if self.coloured else 0.6
        for slot, group in enumerate(present):
            offset = (slot - (len(present) - 1) / 2) * width
            drawn = [i for i, cell in enumerate(own) if _group_of(cell) == group and ticks[i] in places]
            x = np.array([places[ticks[i]] for i in drawn]) + offset
            _draw(panel, x, [own[i] for i in drawn], width, self.fills[group])
        canvas.categories(panel, list(places), room)
        cut = f"The {_MAX_BARS} highest of {len(set(ticks))}" if len(places) < len(set(ticks)) else ""
        unit = set_range(panel, self.by_type[question_type], self.scale)
        canvas.name_axes(panel, panel_title(name, question_type), cut, unit)

    def legend(self, table: Sequence[Record]) -> dict[str, Artist]:
        has_people, present = any("observed" in cell for cell in table), set(map(_group_of, table))
        legend: dict[str, Artist] = {}
        if self.coloured or (has_people and not self.apart):
            for group in filter(present.__contains__, self.groups):
                is_everyone = group in ("", "all") and not self.coloured
                legend["people" if is_everyone else group] = Patch(**self.fills[group])
        if has_people and any("prediction" in cell for cell in table):
            legend["model "] = Line2D([], [], **_MODEL)  # the space keeps it apart from a group of that name
        if any(cell.get("missed") for cell in table):
            legend["missed "] = Line2D([], [], **_MISSED)
        return legend


def _group_of(cell: Record) -> str:
    return cell.get("group", "")


def _colours(groups: Sequence[str]) -> dict[str, str]:
    """Predictions belong to no group, and take the colour of everyone together."""
    return group_colours(groups) | ({"": TURQUOISE} if "" in groups else {})


def _question_names(own: Sequence[Record]) -> list[str]:
    """Each cell's question, with its phase if it is asked in several."""
    phases = Counter(question for question, _ in {(c["question"], c["phase"]) for c in own})
    return [
        f"{c['phase']}: {question_name(c)}" if phases[c["question"]] > 1 else question_name(c) for c in own
    ]


def _places(ticks: Sequence[str], own: Sequence[Record]) -> dict[str, int]:
    """Where each question goes. Of the very many sets of many objects, only the commonest are drawn."""
    heights: dict[str, float] = {}
    for tick, cell in zip(ticks, own, strict=True):
        heights[tick] = max(heights.get(tick, 0), cell.get("observed") or cell.get("prediction") or 0)
    kept = set(sorted(heights, key=lambda tick: -heights[tick])[:_MAX_BARS])
    return {tick: place for place, tick in enumerate(tick for tick in heights if tick in kept)}


def _fill(colour: str = TURQUOISE, hatch: str = "") -> dict:
    return {"facecolor": colour, "edgecolor": "#ffffff99", "hatch": hatch, "linewidth": 0}


def _draw(axes: Axes, x: np.ndarray, own: Sequence[Record], width: float, fill: dict) -> None:
    predicted, low, high = (column(own, key) for key in ("prediction", "low", "high"))
    if not any("observed" in cell for cell in own):
        axes.bar(x, predicted, width, **fill)
        axes.vlines(x, low, high, color="#444444", lw=0.8)
        return
    axes.bar(x, column(own, "observed"), width, **fill)
    for place in x[column(own, "n") == 0]:  # or it would look like zero
        bottom = axes.get_xaxis_transform()
        axes.text(place, 0.03, "no answers", transform=bottom, rotation=90, ha="center", size=canvas.SMALL)
    observed_low, observed_high = column(own, "observed_low"), column(own, "observed_high")
    shift = width / 5 if np.isfinite(observed_low).any() and np.isfinite(predicted).any() else 0
    axes.vlines(x - shift, observed_low, observed_high, color="#666666", lw=0.8, path_effects=_HALO)
    axes.vlines(x + shift, low, high, color="black", lw=1, path_effects=_HALO)
    axes.plot(x + shift, predicted, clip_on=False, **_MODEL)
    if (
        missed := column(own, "missed") == 1
    ).any():  # an empty line that is not clipped would upset the layout
        axes.plot(x[missed] + shift, predicted[missed], clip_on=False, path_effects=_WIDE_HALO, **_MISSED)


def differences(table: Sequence[Record]) -> Figure:
    """A row for each difference between groups or conditions: as it was observed, and under it as the model has it."""
    if not (rows := list(table)):
        raise BlicketError("the table has no observed differences to draw.")
    if cut := len(rows) > _MAX_ROWS:
        rows = sorted(rows, key=lambda record: not record["missed"])[:_MAX_ROWS]
    names = ("groups", "conditions", "group", "condition", "phase", "question")
    varied = [name for name in names if len({record.get(name) for record in rows}) > 1] or ["question"]
    labels = [canvas.label(", ".join(record[name] for name in varied), 70) for record in rows]
    # Inches, of which the labels take their share.
    width = max(4.8, 3 + 0.065 * min(max(map(len, labels)), 70))
    figure, (axes,) = canvas.panels(1, size=(width, 0.7 + 0.24 * len(rows)))
    y, missed = np.arange(len(rows)), column(rows, "missed") == 1
    axes.axvline(0, color="#bbbbbb", lw=0.8)
    axes.hlines(
        y - 0.15, column(rows, "observed_low"), column(rows, "observed_high"), color=canvas.colour(5), lw=1.6
    )
    (observed,) = axes.plot(column(rows, "observed"), y - 0.15, "o", color=canvas.colour(5), markersize=4.5)
    axes.hlines(y + 0.2, column(rows, "low"), column(rows, "high"), color="black", lw=0.8)
    legend = {"observed": observed, "model": axes.plot(column(rows, "estimate"), y + 0.2, **_MODEL)[0]}
    if missed.any():
        (legend["missed"],) = axes.plot(column(rows, "estimate")[missed], y[missed] + 0.2, **_MISSED)
    axes.set_yticks(y, labels)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    pairs = canvas.distinct(record.get("groups") or record["conditions"] for record in rows)
    name = pairs[0] if len(pairs) == 1 else "Difference"
    first = f"\n(the first {_MAX_ROWS}, missed ones first)" if cut else ""
    canvas.name_axes(axes, x=f"{canvas.label(name, 40)},\nwith 95% intervals{first}")
    return canvas.finish(figure, legend)


def suits_scatter(table: Sequence[Record], study: Study) -> bool:
    """Whether there are too many conditions for bars, and all their cells lie on one bounded scale."""
    limits = {study.answer_type(item.question).limits for item in study.items}
    is_bounded = len(limits) == 1 and all(math.isfinite(end) for ends in limits for end in ends)
    return is_bounded and len({cell["condition"] for cell in table}) > _MAX_BARS


def scatter(table: Sequence[Record], scale: Scale | None = None) -> Figure:
    """People against the model, a point for each cell, with the line on which they would agree."""
    figure, (axes,) = canvas.panels(1, size=(4.4, 4.2))
    if scale is None and type_of(table[0]).is_numeric:
        scale = type_of(table[0]).limits
    low, high = scale or (0, 1)
    axes.plot((low, high), (low, high), "--", color="#888888", lw=0.8)
    legend, groups = {}, canvas.group_by(table, _group_of)
    for index, (group, colour) in enumerate(_colours(list(groups)).items()):
        own = groups[group]
        points = column(own, "prediction"), column(own, "observed")
        style: dict = canvas.line_style(index) | {"color": colour, "mec": "#333333", "mew": 0.3}
        (legend["people" if list(groups) == ["all"] else group],) = axes.plot(
            *points, ls="", clip_on=False, **style
        )
    if missed := [cell for cell in table if cell.get("missed")]:
        points = column(missed, "prediction"), column(missed, "observed")
        style = _MISSED | {"markersize": 6, "mew": 0.7}
        (legend["missed "],) = axes.plot(*points, clip_on=False, **style)
    axes.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    canvas.name_axes(axes, x="Model", y="People: mean rating" if scale else "People: proportion")
    return canvas.finish(figure, legend)


def ratios(table: Sequence[Record]) -> Figure:
    """A panel for each `account` of sampling, with each condition's `likelihood_ratio`."""
    accounts = canvas.group_by(table, itemgetter("account"))
    figure, axes = canvas.panels(len(accounts))
    top = 1.12 * max(record["likelihood_ratio"] for record in table)
    for panel, (account, own) in zip(axes, accounts.items(), strict=True):
        drawn = panel.bar(range(len(own)), column(own, "likelihood_ratio"), 0.6, **_fill())
        panel.bar_label(drawn, fmt="%.2g", fontsize=canvas.SMALL)
        panel.set_ylim(0, top)
        canvas.categories(panel, [record["condition"] for record in own])
        canvas.name_axes(panel, account, y="Likelihood ratio")
    return canvas.finish(figure)
