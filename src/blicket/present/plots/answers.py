"""People's answers beside a model's predictions.

A cell is a record with `condition`, `phase` and `question`, and any of `group`, `observed` (bounded by
`observed_low` and `observed_high`) and `prediction` (bounded by `low` and `high`).
"""

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from blicket.present.plots import canvas
from blicket.results import Record
from blicket.study.notation import NOTHING
from blicket.study.questions import QuestionType
from blicket.study.tasks import split_label

Scale = tuple[float, float] | None
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++")
_MODEL: dict = {"marker": "D", "markersize": 3.8, "color": "black", "mec": "white", "mew": 0.5, "ls": ""}
_MAX_BARS = 128  # questions in one panel
_PLACE = ("group", "condition", "phase", "question")


def cells(summary: Sequence[Record], predictions: Sequence[Record] = ()) -> list[Record]:
    """The table of `summarize` as cells, joined to predictions for the same groups and questions."""
    predicted = {tuple(record[key] for key in _PLACE): record for record in predictions}
    found = []
    for record in summary:
        place = {key: record[key] for key in _PLACE}
        observed = record.get("mean") if record.get("proportion") is None else record["proportion"]
        own = predicted.get(tuple(place.values()), {})
        found.append(
            place
            | {"n": record["n"], "observed": observed}
            | {"observed_low": record.get("low"), "observed_high": record.get("high")}
            | {key: own[key] for key in ("prediction", "low", "high") if key in own}
            | ({} if record.get("mean") is None else {"is_mean": True})
        )
    return found


def number(cell: Record, key: str) -> float:
    """A cell's value, or NaN, which Matplotlib leaves undrawn."""
    return math.nan if cell.get(key) is None else float(cell[key])


def type_of(cell: Record) -> QuestionType:
    """The question type whose panel a cell goes in."""
    return split_label(cell["question"])[0]


def question_name(cell: Record) -> str:
    return "none" if (name := split_label(cell["question"])[1]) == NOTHING else name


def panel_title(condition: str, question_type: QuestionType) -> str:
    return ": ".join(filter(None, (condition, question_type.heading)))


def measure(axes: Axes, own: Sequence[Record], scale: Scale) -> str:
    """Set the vertical range that suits these cells, and give its name."""

    def finite(*keys: str) -> list[float]:
        return [value for cell in own for key in keys if math.isfinite(value := number(cell, key))]

    answer_type, values = type_of(own[0]).on_scale(scale), finite("observed", "prediction")
    if answer_type.is_binary and (
        any("is_mean" in cell for cell in own) or not all(-1e-9 <= v <= 1.000001 for v in values)
    ):
        answer_type = answer_type.on_scale(
            (-math.inf, math.inf)
        )  # ratings, whose scale the table does not give
    if not answer_type.is_numeric:
        axes.set(ylim=(0, 1.03), yticks=(0, 0.5, 1))
        return answer_type.axis if any("observed" in cell for cell in own) else "Prediction"
    low, high = answer_type.limits
    if not math.isfinite(high - low):
        ends = [0, 0.1, *values, *finite("observed_low", "observed_high", "high")]
        low, high = max(low, 1.05 * min(ends)), max(ends)
    axes.set_ylim(low, high + 0.03 * (high - low))
    return answer_type.axis


def bars(table: Sequence[Record], scale: Scale = None) -> Figure:
    """A panel for each condition: bars for people, in a colour for each group, and diamonds for the model."""
    groups = canvas.distinct(cell.get("group", "") for cell in table)
    apart = len(groups) > len(canvas.COLOURS)
    # Where conditions ask one and the same question, as with boxes, they are what is compared.
    kinds = canvas.distinct(map(type_of, table))
    asked = {k: {(c["phase"], c["question"]) for c in table if type_of(c) == k} for k in kinds}
    together = all(len(questions) == 1 for questions in asked.values())
    parts: dict[tuple[str, QuestionType], list[Record]] = {}
    for cell in sorted(table, key=lambda cell: kinds.index(type_of(cell))):
        names = [cell["group"]] if apart else []
        names.append(question_name(cell) if together else cell["condition"])
        parts.setdefault((", ".join(names), type_of(cell)), []).append(cell)
    widest = max(len(own) for own in parts.values())
    across = 3 if widest <= 16 else 1
    size = (3.4, 2.4) if together else (3.0, 2.4) if len(parts) < 3 else (2.35, 2.0)
    figure, axes = canvas.panels(
        len(parts), across, size if across > 1 else (min(max(7, widest / 7), 20), 2.8)
    )
    has_people = any("observed" in cell for cell in table)
    for panel, ((name, kind), own) in zip(axes, parts.items(), strict=True):
        ticks = [cell["condition"] for cell in own] if together else _question_names(own)
        places = _places(ticks, own)
        present = [group for group in groups if any(cell.get("group", "") == group for cell in own)]
        width = 0.8 / max(len(present), 2) if len(groups) > 1 and not apart else 0.6
        for slot, group in enumerate(present):
            offset = (slot - (len(present) - 1) / 2) * width
            chosen = [
                (places[tick] + offset, cell)
                for tick, cell in zip(ticks, own, strict=True)
                if cell.get("group", "") == group and tick in places
            ]
            _draw(
                panel, chosen, width, _fill(1 if apart or len(groups) == 1 else groups.index(group), groups)
            )
        canvas.categories(panel, list(places), round(size[0] * 12) if across > 1 else 85)
        cut = f"The {_MAX_BARS} highest of {len(set(ticks))}" if len(places) < len(set(ticks)) else ""
        alike = [cell for cell in table if type_of(cell) == kind]
        canvas.name_axes(panel, panel_title(name, kind), cut, measure(panel, alike, scale))
    key: dict[str, Artist] = {}
    if has_people and (apart or len(groups) == 1):
        key["people" if apart or groups[0] in ("", "all") else groups[0]] = Patch(**_fill(1, [""]))
    elif len(groups) > 1 and not apart:
        key = {group: Patch(**_fill(index, groups)) for index, group in enumerate(groups)}
    if has_people and any("prediction" in cell for cell in table):
        key["model "] = Line2D([], [], **_MODEL)  # the space keeps it apart from a group of that name
    return canvas.finish(figure, key)


def _question_names(own: Sequence[Record]) -> list[str]:
    """Each cell's question, with its phase if it is asked in several."""
    phases: dict[str, set[str]] = {}
    for cell in own:
        phases.setdefault(cell["question"], set()).add(cell["phase"])
    return [
        f"{c['phase']}: {question_name(c)}" if len(phases[c["question"]]) > 1 else question_name(c)
        for c in own
    ]


def _places(ticks: Sequence[str], own: Sequence[Record]) -> dict[str, int]:
    """Where each question goes. Of the very many sets of many objects, only the commonest are drawn."""
    heights: dict[str, float] = {}
    for tick, cell in zip(ticks, own, strict=True):
        heights[tick] = max(heights.get(tick, 0), cell.get("observed") or cell.get("prediction") or 0)
    kept = set(sorted(heights, key=lambda tick: -heights[tick])[:_MAX_BARS])
    return {tick: place for place, tick in enumerate(tick for tick in heights if tick in kept)}


def _fill(index: int, groups: Sequence[str]) -> dict:
    hatch = _HATCHES[index] if 1 < len(groups) <= len(_HATCHES) else ""
    return {"facecolor": canvas.colour(index), "edgecolor": "#ffffff99", "hatch": hatch, "linewidth": 0}


def _draw(axes: Axes, chosen: Sequence[tuple[float, Record]], width: float, fill: dict) -> None:
    def column(key: str) -> list[float]:
        return [number(cell, key) for _, cell in chosen]

    x = [place for place, _ in chosen]
    if not any("observed" in cell for _, cell in chosen):
        axes.bar(x, column("prediction"), width, **fill)
        axes.vlines(x, column("low"), column("high"), color="#444444", lw=0.8)
        return
    axes.bar(x, column("observed"), width, **fill)
    for place in (place for place, cell in chosen if cell.get("n") == 0):  # or it would look like zero
        bottom = axes.get_xaxis_transform()
        axes.text(place, 0.03, "no answers", transform=bottom, rotation=90, ha="center", size=canvas.SMALL)
    both = any(map(math.isfinite, column("observed_low"))) and any(map(math.isfinite, column("prediction")))
    left, right = ([place + side * both * width / 5 for place in x] for side in (-1, 1))
    axes.vlines(left, column("observed_low"), column("observed_high"), color="#666666", lw=0.8)
    axes.vlines(right, column("low"), column("high"), color="black", lw=1)
    axes.plot(right, column("prediction"), clip_on=False, **_MODEL)


def scatter(table: Sequence[Record], scale: Scale = None) -> Figure:
    """People against the model, a point for each cell, with the line on which they would agree."""
    figure, (axes,) = canvas.panels(1, size=(3.4, 3.2))
    low, high = scale or (0, 1)
    axes.plot((low, high), (low, high), "--", color="#888888", lw=0.8)
    key: dict[str, Artist] = {}
    for index, group in enumerate(canvas.distinct(cell["group"] for cell in table)):
        own = [cell for cell in table if cell["group"] == group]
        points = ([number(cell, name) for cell in own] for name in ("prediction", "observed"))
        style: dict = canvas.line_style(index) | {"markersize": 5, "mec": "#333333", "mew": 0.4}
        (key[group],) = axes.plot(*points, ls="", clip_on=False, **style)
    axes.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    canvas.name_axes(axes, x="Model", y="People: mean rating" if scale else "People: proportion")
    return canvas.finish(figure, key)


def ratios(table: Sequence[Record]) -> Figure:
    """A panel for each `account` of sampling, with each condition's `likelihood_ratio`."""
    accounts = canvas.distinct(record["account"] for record in table)
    figure, axes = canvas.panels(len(accounts), size=(2.35, 2.0))
    top = 1.12 * max(record["likelihood_ratio"] for record in table)
    for panel, account in zip(axes, accounts, strict=True):
        own = [record for record in table if record["account"] == account]
        drawn = panel.bar(range(len(own)), [r["likelihood_ratio"] for r in own], 0.6, **_fill(1, [""]))
        panel.bar_label(drawn, fmt="%.2g", fontsize=canvas.SMALL)
        panel.set_ylim(0, top)
        canvas.categories(panel, [record["condition"] for record in own])
        canvas.name_axes(panel, account, y="Likelihood ratio")
    return canvas.finish(figure)
