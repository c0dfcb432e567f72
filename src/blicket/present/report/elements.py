"""What a report is made of, and how each part is shown in the page or saved beside it."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from matplotlib.figure import Figure

from blicket.errors import BlicketError
from blicket.present.plots.canvas import render
from blicket.present.tables import as_csv, shown
from blicket.results import Record

_MAX_ROWS = 1000  # in the page and in Word; a table saved as CSV has them all
_SHORT = 20  # rows, which print without a break
_PHONE_LETTERS = 42  # that fit across a phone
_PIXELS = 104  # to the inch, at which a panel fits a phone and its small print can be read
_SYMBOL = re.compile(r"(\b(?:[pnMdht]|SD|SE)\b(?!['’]))")
_STATISTIC = re.compile(r"(\b[pndh](?=\s[=<>]\s)|^t(?=\())")

Files = Iterator[tuple[str, bytes]]


def italic_runs(text: str, is_ours: bool = False) -> list[tuple[str, bool]]:
    """The pieces of a text, and whether each is a symbol such as p.

    Where users' names may stand, a letter is a symbol only if a value follows it.
    """
    pieces = (_SYMBOL if is_ours else _STATISTIC).split(text)
    return [(piece, bool(index % 2)) for index, piece in enumerate(pieces) if piece]


def _unbroken(text: str) -> str:
    """A number and what follows it in brackets, between which alone a line may break."""
    return re.sub(r" (?![(\[])", "\N{NBSP}", text)


@dataclass(frozen=True)
class Text:
    """A paragraph, with any bold words that `lead` it.

    Its `kind` is `text`, `point` for an item of a list, `note`, `reference`, or `absent` for why a part is missing.
    """

    text: str
    kind: str = "text"
    lead: str = ""

    def files(self) -> Files:
        return iter(())


class Column(NamedTuple):
    """How a table shows its records. The `meaning` of the heading is given under the table."""

    heading: str
    text: Callable[[Record], str]
    meaning: str = ""
    is_number: bool = True

    @staticmethod
    def of_words(heading: str, key: str, meaning: str = "") -> Column:
        return Column(heading, lambda record: shown(record.get(key)), meaning, is_number=False)

    @staticmethod
    def of_counts(heading: str, key: str, meaning: str = "") -> Column:
        return Column(heading, lambda record: "" if record.get(key) is None else f"{record[key]:,}", meaning)


@dataclass(frozen=True)
class Listing:
    """A table, whose CSV file has the `records` as the analysis gave them.

    `terms` define words in its cells. It starts `folded` away if it only backs up a figure or a summary.
    Rows that are `marked` stand out.
    """

    name: str
    title: str
    records: Sequence[Record]
    columns: Sequence[Column]
    terms: Mapping[str, str] = field(default_factory=dict)
    folded: bool = False
    for_manuscript: bool = False
    marked: Callable[[Record], bool] = lambda record: False
    footnote: str = ""

    kind = "table"

    @cached_property
    def _filled(self) -> list[tuple[Column, list[str]]]:
        records = self.records[:_MAX_ROWS]
        texts = ((column, [shown(column.text(record)) for record in records]) for column in self.columns)
        return [(column, own) for column, own in texts if any(own)]

    @property
    def filled_columns(self) -> list[Column]:
        return [column for column, _ in self._filled]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        columns = (map(_unbroken, texts) if column.is_number else texts for column, texts in self._filled)
        return list(zip(*columns, strict=True))

    @property
    def is_short(self) -> bool:
        return len(self.records) <= _SHORT

    @property
    def is_wide(self) -> bool:
        """Whether it would not fit a phone even with its words wrapped."""
        letters = 0
        for column, texts in self._filled:
            words = texts if column.is_number else " ".join(texts).split()
            letters += 2 + max(map(len, [*column.heading.split(), *words]))
        return letters > _PHONE_LETTERS

    @property
    def definitions(self) -> dict[str, str]:
        return {each.heading: each.meaning for each in self.filled_columns if each.meaning} | dict(self.terms)

    @property
    def cut_short(self) -> str:
        if len(self.records) <= _MAX_ROWS:
            return ""
        return f"Only the first {_MAX_ROWS:,} of {len(self.records):,} rows are shown."

    def files(self) -> Files:
        yield f"{self.name}.csv", as_csv(self.records).encode()


class Image(NamedTuple):
    address: str
    width: int


@dataclass(frozen=True)
class Drawing:
    """Something that is saved as one `whole` figure, if that can be drawn."""

    name: str
    caption: str
    whole: Callable[[], Figure]

    def files(self) -> Files:
        with suppress(BlicketError):
            figure = self.whole()
            yield from ((f"{self.name}.{kind}", render(figure, kind)) for kind in ("pdf", "svg"))


@dataclass(frozen=True)
class Picture(Drawing):
    """A figure, with the text that stands in for it. Its `panels` are apart, so that pages break between them."""

    alternative: str
    panels: Sequence[Figure]

    kind = "picture"

    @property
    def images(self) -> Iterator[Image]:
        for panel in self.panels:
            content = base64.b64encode(render(panel, "svg")).decode()
            yield Image(f"data:image/svg+xml;base64,{content}", round(panel.get_figwidth() * _PIXELS))


class Shown(NamedTuple):
    """An event that happened so many `times` in a row or, with no `outcome`, something that was said."""

    text: str
    outcome: bool | None = None
    times: int = 1


@dataclass(frozen=True)
class Timeline(Drawing):
    """A design, by condition and then by the name of the phase."""

    conditions: Mapping[str, Sequence[tuple[str, Sequence[Shown]]]]

    kind = "timeline"


Element = Text | Listing | Picture | Timeline
