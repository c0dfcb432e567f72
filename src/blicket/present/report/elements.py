"""What a report is made of, and how each part is shown in the page or saved beside it."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.figure import Figure

from blicket.present.plots.canvas import render
from blicket.present.tables import as_csv, columns, shown
from blicket.results import Record

_MAX_ROWS = 300  # in the page; a saved table has them all
_PIXELS = 112  # to the inch, at which a figure's small print is as large as a table's


@dataclass(frozen=True)
class Text:
    """A paragraph. Its `kind` is `text`, `note`, `reference`, or `absent` for why a part is missing."""

    text: str
    kind: str = "text"

    def files(self) -> Iterator[tuple[str, bytes]]:
        return iter(())


class Column(NamedTuple):
    heading: str
    is_number: bool


def italic_runs(text: str) -> list[tuple[str, bool]]:
    """The pieces of our own text, and whether each is a symbol, which is written between asterisks."""
    return [(piece, bool(index % 2)) for index, piece in enumerate(text.split("*")) if piece]


@dataclass(frozen=True)
class Listing:
    """A table, which starts `folded` away if it only backs up a figure or a summary."""

    name: str
    title: str
    records: Sequence[Record]
    folded: bool = False

    kind = "table"
    note = ()

    @property
    def filled_columns(self) -> list[Column]:
        return [Column(name.replace("_", " "), is_number) for name, is_number in self.columns.items()]

    @property
    def columns(self) -> dict[str, bool]:
        """The columns that hold anything, and whether that is numbers."""
        values = {name: [record.get(name) for record in self.records] for name in columns(self.records)}
        return {
            name: not any(isinstance(value, str) for value in column)
            for name, column in values.items()
            if any(map(shown, column))
        }

    @property
    def rows(self) -> list[list[str]]:
        names = self.columns
        return [[shown(row.get(name)) for name in names] for row in self.records[:_MAX_ROWS]]

    def files(self) -> Iterator[tuple[str, bytes]]:
        yield f"{self.name}.csv", as_csv(self.records).encode()


@dataclass(frozen=True)
class Picture:
    """A figure with its caption, and the text that stands in for it."""

    name: str
    caption: str
    alternative: str
    figure: Figure

    kind = "picture"

    @property
    def width(self) -> int:
        return round(self.figure.get_figwidth() * _PIXELS)

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(render(self.figure, "svg")).decode()

    def files(self) -> Iterator[tuple[str, bytes]]:
        for kind in ("pdf", "svg"):
            yield f"{self.name}.{kind}", render(self.figure, kind)


Element = Text | Listing | Picture
