"""How well models predict, and how well a study would tell them apart."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blicket.present.plots import canvas
from blicket.present.plots.answers import column
from blicket.results import Record


def comparison(table: Sequence[Record]) -> Figure:
    """Each model's held-out score less the best one's, with one standard error of that difference."""
    ranked = sorted(table, key=lambda record: -record["log_score"])
    figure, (axes,) = canvas.panels(1, size=(4.4, 0.7 + 0.26 * len(ranked)))
    behind, errors = column(ranked, "log_score") - ranked[0]["log_score"], column(ranked, "se")
    rows = range(len(ranked))
    axes.axvline(0, color="#bbbbbb", lw=0.8)
    axes.hlines(rows, behind - errors, behind + errors, color="#444444", lw=1)
    axes.plot(behind, rows, "o", color=canvas.colour(5), markersize=5)
    axes.set_yticks(rows, [canvas.label(record["model"], 40) for record in ranked])
    axes.set_ylim(len(ranked) - 0.5, -0.5)
    spread = " (± 1 SE)" if (errors > 0).any() else ""
    canvas.name_axes(axes, x=f"Held-out log score per answer,\nless the best{spread}")
    return canvas.finish(figure)


def power(table: Sequence[Record]) -> Figure:
    """Power against the number of participants, with two Monte Carlo errors on either side."""
    figure, (axes,) = canvas.panels(1, size=(4.2, 2.8))
    axes.grid(axis="y", color="#e4e4e4", lw=0.6)
    axes.set_axisbelow(True)
    legend = {}
    for index, (truth, own) in enumerate(canvas.group_by(table, itemgetter("truth")).items()):
        own.sort(key=itemgetter("participants"))
        x, y, error = (column(own, name) for name in ("participants", "power", "monte_carlo_error"))
        axes.vlines(x, y - 2 * error, y + 2 * error, color=canvas.colour(index), lw=1)
        (legend[f"truth: {truth}"],) = axes.plot(x, y, **canvas.line_style(index))
    axes.set(ylim=(0, 1.03), yticks=np.linspace(0, 1, 11))
    axes.locator_params(axis="x", integer=True)
    canvas.name_axes(axes, x="Participants per condition", y="Power (± 2 Monte Carlo errors)")
    return canvas.finish(figure, legend)


def recovery(
    parameters: Sequence[Record], estimates: Sequence[Record], confusion: Sequence[Record]
) -> Figure:
    """Each parameter's estimates against the truth, and which model was chosen when each was true."""
    rivals = len({record["chosen"] for record in confusion})
    has_matrix = rivals > 1 or not parameters
    side = max(2.3, 1.5 + 0.35 * rivals)
    figure, axes = canvas.panels(len(parameters) + (1 if has_matrix else 0), size=(side + 0.3, side))
    for panel, record in zip(axes, parameters, strict=False):
        name = record["model"], record["parameter"]
        own = [r for r in estimates if (r["model"], r["parameter"]) == name]
        points = np.array([column(own, "true"), column(own, "estimate")])
        ends = points.min(), points.max()
        panel.plot(ends, ends, "--", color="#888888", lw=0.8)
        panel.plot(*points, "o", color=canvas.colour(5), markersize=3, mew=0, alpha=0.6)
        if record["scale"] == "log" and ends[1] > 10 * ends[0]:
            panel.loglog()
            panel.minorticks_off()
            panel.xaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_major_formatter("{x:g}")
        title = ": ".join(name) if rivals > 1 else record["parameter"]
        canvas.name_axes(panel, title, f"Truth (r = {record['correlation']:.2f})", "Estimate")
    if has_matrix:
        _confusion(axes[-1], confusion)
    return canvas.finish(figure)


def _confusion(axes: Axes, table: Sequence[Record]) -> None:
    truths = canvas.distinct(record["truth"] for record in table)
    chosen = canvas.distinct([*truths, *(record["chosen"] for record in table)])
    shares = np.zeros((len(truths), len(chosen)))
    for record in table:
        shares[truths.index(record["truth"]), chosen.index(record["chosen"])] = record["share"]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (y, x), share in np.ndenumerate(shares):
        ink = "white" if share > 0.6 else "black"
        axes.text(x, y, f"{share:.2f}", ha="center", va="center", color=ink, fontsize=canvas.SMALL)
    canvas.categories(axes, chosen)
    axes.set_xlim(-0.5, len(chosen) - 0.5)
    axes.set_yticks(range(len(truths)), map(canvas.label, truths))
    canvas.name_axes(axes, "Share of simulated studies", "Chosen", "Truth")
