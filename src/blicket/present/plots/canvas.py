"""What all figures share: their colours, panels, legend and files."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from blicket.errors import BlicketError
from blicket.present.tables import shown

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#999999")
MARKERS = "os^Dv<>PX"
MAX_PANELS = 60
SMALL = 8  # points


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would show only the figure's name."""
        return render(self, "png", dpi=120)


def check_panels(count: int) -> None:
    if count > MAX_PANELS:
        raise BlicketError(
            f"this figure would have {count} panels; the limit is {MAX_PANELS}. "
            "Plot fewer conditions or groups, as with study.only(...)."
        )


def panels(count: int, across: int = 3, size: tuple[float, float] = (2.35, 2.0)) -> tuple[Figure, list[Axes]]:
    """A figure with this many panels, each of this size in inches."""
    check_panels(count)
    columns = 2 if count == 4 and across == 3 else min(count, across)
    rows = math.ceil(count / columns)
    figure = _Figure((max(columns * size[0], 3.4), rows * size[1] + 0.4), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=SMALL, length=2.5)
    return figure, axes


def label(text: object, width: int = 30) -> str:
    """A user's name for something, on at most three lines."""
    return textwrap.fill(shown(text), width, max_lines=3, placeholder="…") or " "


def name_axes(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    axes.set_title(label(title), fontsize=SMALL + 1)
    axes.set_xlabel(x, fontsize=SMALL)
    axes.set_ylabel(y, fontsize=SMALL)


def categories(axes: Axes, names: Sequence[str], room: int = 26) -> None:
    """Name the places 0, 1, 2… along the bottom, aslant if they need more than `room` letters."""
    texts = [label(name, 32) for name in names]
    slots = max(len(texts), 3)  # or a lone bar would fill the panel
    if (max(map(len, texts)) + 0.5) * slots > room:
        axes.set_xticks(range(len(texts)), texts, rotation=45, ha="right", rotation_mode="anchor")
        figure, grid = axes.get_figure(), axes.get_gridspec()
        assert isinstance(figure, Figure)
        assert grid
        # Long names would squash the panels, so each in a row adds its share of the height they need.
        figure.set_figheight(figure.get_figheight() + 0.04 * max(map(len, texts)) / grid.ncols)
    else:
        axes.set_xticks(range(len(texts)), texts)
    margin = 0.6 + (slots - len(texts)) / 2
    axes.set_xlim(-margin, len(texts) - 1 + margin)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_style(index: int) -> dict:
    """A colour, and a marker that tells lines apart in grey too."""
    return {"color": colour(index), "marker": MARKERS[index % len(MARKERS)], "markersize": 3.5, "lw": 1.3}


def distinct[T](values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))


def group_by[T, K](values: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The values that share each key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return groups


def finish(figure: Figure, legend: Mapping[str, Artist] | None = None) -> Figure:
    """Add the legend, and keep every label as it was typed: `$x_{` is not mathematics."""
    if legend:
        texts = [label(name, 40) for name in legend]
        across = max(1, int(figure.get_figwidth() * 15 / (max(map(len, texts)) + 6)))
        drawn = figure.legend(
            list(legend.values()),
            ["-"] * len(legend),  # Matplotlib would drop a label that starts with an underscore
            loc="outside upper center",
            ncols=min(across, len(legend)),
            frameon=False,
            fontsize=SMALL,
        )
        for text, name in zip(drawn.get_texts(), texts, strict=True):
            text.set_text(name)
        figure.set_figheight(figure.get_figheight() + 0.18 * (math.ceil(len(legend) / across) - 1))
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """A figure as `png`, `pdf` or `svg`, with text that can be edited and the same bytes each time."""
    content = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}}.get(kind)
    editable = rc_context({"svg.fonttype": "none", "svg.hashsalt": "blicket", "pdf.fonttype": 42})
    with editable, warnings.catch_warnings():
        if kind == "svg":  # the viewer's own fonts draw its text
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=kind, dpi=dpi, metadata=undated)
    return content.getvalue()
