"""A study drawn as strips of machines and objects, or of boxes and draws. Lengths are in inches."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Patch

from blicket.errors import BlicketError
from blicket.present.plots import canvas
from blicket.present.tables import shown
from blicket.study import Box, Event, Phase, Study

_WIDTH, _MARGIN, _ROW, _LETTER = 7.0, 0.9, 0.46, 0.068
_MAX_EVENTS, _MAX_ROWS = 30, 120
_DARK: dict = {"facecolor": "#444444", "edgecolor": "#222222"}
_LIT: dict = {"facecolor": "#F0E442", "edgecolor": "#222222"}
_PLAIN: dict = {"facecolor": "white", "edgecolor": "#222222"}
_OUTCOMES = _DARK, _LIT
_DRAWS = _DARK, _PLAIN  # kinds are often named for colours


class _Piece(NamedTuple):
    width: float
    draw: Callable[[float, float], object]  # from its left end and the top of its row


def strips(study: Study) -> Figure:
    """Each condition's phases, from top to bottom: what was shown, and then what was asked."""
    figure, (axes,) = canvas.panels(1, size=(_WIDTH, 1))
    y = 0.0
    for condition in study.conditions:
        axes.text(
            0, y + 0.16, _cut(condition.name, 80), weight="bold", fontsize=canvas.SMALL + 1, va="center"
        )
        y += 0.3
        for phase in condition.phases:
            name = "" if condition.box else f"phase {phase.name}" if phase.name.isdigit() else phase.name
            axes.text(0, y + 0.2, canvas.label(name, 12), fontsize=canvas.SMALL, va="center", color="#444444")
            x = _MARGIN
            for piece in _pieces(axes, phase, condition.box):
                if x + piece.width > _WIDTH and x > _MARGIN:
                    x, y = _MARGIN, y + _ROW
                piece.draw(x, y)
                x += piece.width + 0.09
            y += _ROW if phase.events else 0.7 * _ROW
            if y > _MAX_ROWS * _ROW:
                raise BlicketError("this design is too long to draw. Plot part of it, with study.only(...).")
    axes.set(xlim=(0, _WIDTH), ylim=(y, 0))
    axes.set_axis_off()
    figure.set_figheight(y + 0.4)
    if study.kind == "sampling":
        return canvas.finish(figure, {"lacks the property": Patch(**_DARK), "has it": Patch(**_PLAIN)})
    return canvas.finish(figure, {"stays off": Patch(**_DARK), "activates": Patch(**_LIT)})


def _cut(text: str, length: int) -> str:
    text = shown(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def _pieces(axes: Axes, phase: Phase, box: Box | None) -> Iterator[_Piece]:
    words = partial(_words, axes)
    if box:
        yield words("Box: " + ", ".join(f"{count:g} {kind}" for kind, count in box.counts) + ".")
        manner = [box.sampling, "" if box.replacement else "without replacement"]
        yield words(", ".join(filter(None, ["Drawn", *manner])) + ":")
    if phase.context:
        yield words(f"({phase.context})")
    if phase.same_objects:
        yield words("Same objects.")
    if phase.blickets or phase.non_blickets:
        yield words(f"Sorted in view: {phase.blickets} blicket(s), {phase.non_blickets} other(s).")
    for name, label in phase.told:
        yield words(f"{name}: {'' if label else 'no '}blicket.")
    for event in phase.events[:_MAX_EVENTS]:
        yield _draw(axes, event) if box else _machine(axes, event)
    if len(phase.events) > _MAX_EVENTS:
        yield words(f"and {len(phase.events) - _MAX_EVENTS} more")
    if phase.repeat > 1:
        yield words(f"× {phase.repeat}, with fresh objects")
    if phase.questions:
        yield words(f"Asked: {', '.join(question.label for question in phase.questions)}")


def _words(axes: Axes, text: str) -> _Piece:
    text = _cut(text, 88)
    return _Piece(
        _LETTER * 0.92 * len(text),
        lambda x, y: axes.text(x, y + 0.2, text, fontsize=canvas.SMALL, va="center"),
    )


def _block(
    axes: Axes, corner: tuple[float, float], width: float, text: str, fill: dict, round_by: float
) -> None:
    style = f"round,pad=0,rounding_size={round_by}"
    axes.add_artist(FancyBboxPatch(corner, width, 0.17, boxstyle=style, lw=0.6, clip_on=False, **fill))
    ink = "white" if fill is _DARK else "black"
    middle = corner[0] + width / 2, corner[1] + 0.09
    axes.text(*middle, text, ha="center", va="center", fontsize=canvas.SMALL - 0.5, color=ink)


def _widths(names: Sequence[str]) -> list[float]:
    return [0.11 + _LETTER * len(name) for name in names]


def _machine(axes: Axes, event: Event) -> _Piece:
    names = [_cut(name, 16) for name in event.objects]
    widths = _widths(names)
    width = max(sum(widths) + 0.06, 0.42)

    def draw(x: float, y: float) -> None:
        _block(axes, (x, y + 0.2), width, "−+"[event.outcome], _OUTCOMES[event.outcome], 0.02)
        x += (width - sum(widths)) / 2
        for name, own in zip(names, widths, strict=True):
            _block(axes, (x, y + 0.03), own, name, _PLAIN, 0.085)
            x += own

    return _Piece(width, draw)


def _draw(axes: Axes, event: Event) -> _Piece:
    text = f"{_cut(event.objects[0], 16)} {'−+'[event.outcome]}"
    (width,) = _widths([text])
    return _Piece(width, lambda x, y: _block(axes, (x, y + 0.11), width, text, _DRAWS[event.outcome], 0.085))
