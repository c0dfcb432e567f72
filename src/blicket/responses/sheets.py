"""From a CSV, Excel or JSON file, or a DataFrame, to columns of text."""

import csv
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, nearest
from blicket.files import FilePath, decode, read_bytes
from blicket.text import fold, text_of

MAX_MEGABYTES = 200
MAX_ROWS = 5_000_000
_TOP = 100  # rows in which the header is looked for
_CHUNK = 500  # rows held as Python lists at once; more only keeps the garbage collector busy

# How much a row looks like the header: the columns that give a table its shape, then all known ones.
Score = Callable[[Sequence[str]], tuple[int, int]]
Rows = Iterator[Sequence[Any]]


@dataclass(frozen=True)
class Sheet:
    """A table's header, and a function to call once for the columns that are wanted.

    `read_columns` takes positions by name. It gives categorical columns of trimmed text, indexed by the row
    numbers that a spreadsheet shows, without the empty rows. Other columns are never kept.
    """

    header: list[str]
    read_columns: Callable[[Mapping[str, int]], pd.DataFrame]


def open_sheet(source: FilePath | pd.DataFrame, score: Score, sheet: str | None = None) -> Sheet:
    """The table in a source, whatever its file name's ending says."""
    content = b"" if isinstance(source, pd.DataFrame) else read_bytes(source, MAX_MEGABYTES)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(content, score, sheet)
    if sheet is not None:
        raise BlicketError("is not an Excel workbook, so it has no sheets. Leave out the sheet's name.")
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    text = decode(content) if content else ""
    del content
    if "".join(text[:200].split()).startswith(("[{", '{"', "[[", "[]")):
        return _from_json(text)
    return _from_delimited(text.encode(errors="replace"), score)


def categorical(codes: np.ndarray, values: Iterable[Any]) -> pd.Categorical:
    """A column of text from codes and the values they stand for, which may repeat."""
    merged, texts = pd.factorize(np.array([text_of(value) for value in values], dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=object), validate=False)


def check_length(count: int, unit: str = "rows") -> None:
    """Refuse a table with too many rows, or one that would unfold into too many answers."""
    if count > MAX_ROWS:
        raise BlicketError(f"is past the limit of {MAX_ROWS:,} {unit}. Split it, or give summary counts.")


@contextmanager
def _large_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell for a while, since jsPsych stores whole images in cells."""
    previous = csv.field_size_limit(MAX_MEGABYTES * 2**20)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _from_frame(frame: pd.DataFrame) -> Sheet:
    check_length(len(frame))
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)

    def column(position: int) -> pd.Categorical:
        values = frame.iloc[:, position]
        codes, distinct = pd.factorize(values.map(text_of, "ignore") if values.dtype == object else values)
        return categorical(codes, [*distinct.tolist(), ""])  # a missing value's code is -1, the last

    def read_columns(positions: Mapping[str, int]) -> pd.DataFrame:
        columns = {name: column(position) for name, position in positions.items()}
        return pd.DataFrame(columns, index=np.arange(1, len(frame) + 1))

    return Sheet([text_of(name) for name in frame.columns], read_columns)


def _best_header(rows: Rows, score: Score) -> tuple[tuple[int, ...], int]:
    """The best score among the top rows, and the first row that has it."""
    best: tuple[int, ...] = (0, 0, 0)
    found = 0
    for index, row in enumerate(islice(rows, _TOP)):
        names = [text_of(cell) for cell in row]
        shape, known = score(names)
        # A row of answers can hold known words ("D", "yes"), so without a shape only width counts.
        rank = (shape, known, 0) if shape else (0, 0, sum(map(bool, names)))
        if rank > best:
            best, found = rank, index
    return best, found


def _from_rows(rows: Rows, skip: int, first_row: int) -> Sheet:
    header = [text_of(cell) for cell in next(islice(rows, skip, None), [])]
    if not any(header):
        raise BlicketError("is empty. Check that it is the right file.")

    @_large_cells()
    def read_columns(positions: Mapping[str, int]) -> pd.DataFrame:
        seen: dict[str, dict[Any, int]] = {name: defaultdict(count().__next__) for name in positions}
        codes: dict[str, list[np.ndarray]] = {name: [np.empty(0, np.int32)] for name in positions}
        numbers, start, width = [np.empty(0, int)], first_row, len(header)
        while chunk := list(islice(rows, _CHUNK)):
            if set(map(len, chunk)) != {width}:
                chunk = [_pad_row(row, width, start + offset) for offset, row in enumerate(chunk)]
            filled = [offset for offset, row in enumerate(chunk) if any(row)]
            numbers.append(start + np.array(filled, int))
            for name, position in positions.items():
                known = seen[name]
                codes[name].append(np.array([known[chunk[offset][position]] for offset in filled], np.int32))
            start += len(chunk)
            check_length(start - first_row)
        columns = {name: categorical(np.concatenate(codes.pop(name)), seen.pop(name)) for name in positions}
        return pd.DataFrame(columns, index=np.concatenate(numbers))

    return Sheet(header, read_columns)


def _pad_row(row: Sequence[str], width: int, number: int) -> Sequence[str]:
    if any(cell.strip() for cell in row[width:]):
        raise BlicketError(
            f"row {number} has more cells than the header, so its columns may have slipped. "
            'Name every column, and put "quotes" around a cell that holds the separator.'
        )
    return [*row[:width], *[""] * (width - len(row))]


@_large_cells()
def _from_delimited(content: bytes, score: Score) -> Sheet:
    check_length(content.count(b"\n") - 1)

    def rows(separator: str, strict: bool) -> Rows:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
        done = 0
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
                done += 1
                yield row
        except csv.Error:
            if strict:  # an open quotation mark would swallow the rows after it
                raise BlicketError(
                    f"row {done + 1} has a quotation mark that does not enclose a whole cell. "
                    "Remove it, or save the file again from a spreadsheet."
                ) from None

    headers = {separator: _best_header(rows(separator, False), score) for separator in ",;\t|"}
    separator = max(headers, key=lambda separator: headers[separator][0])
    skip = headers[separator][1]
    return _from_rows(rows(separator, True), skip, skip + 2)


def _from_workbook(content: bytes, score: Score, wanted: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
            if unpacked > MAX_MEGABYTES * 2**20:
                raise BlicketError(f"unpacks to more than the limit of {MAX_MEGABYTES} MB. Save it as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [name for name in book.sheet_names if wanted is None or fold(name) == fold(str(wanted))]
        if not names:
            raise BlicketError(f'has no sheet "{wanted}". {nearest(str(wanted), book.sheet_names)}')
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, OSError):
        raise BlicketError(
            "is not a workbook that can be read. Save it again as .xlsx or CSV, without a password."
        ) from None
    headers = {name: _best_header(iter(rows), score) for name, rows in sheets.items()}
    best = max(names, key=lambda name: headers[name][0])
    rivals = [name for name in names if headers[name][0][0] and headers[name][0][1] > 1]
    if len(rivals) > 1:
        raise BlicketError(
            f"several sheets could hold the table ({', '.join(rivals)}). "
            "Name one with --sheet, or put all the rows on one sheet."
        )
    skip = headers[best][1]
    return _from_rows(([text_of(cell) for cell in row] for row in sheets[best]), skip, skip + 2)


def _from_json(text: str) -> Sheet:
    """jsPsych's list of trials, or several such lists one after another, as JATOS saves them."""
    trials: list[Any] = []
    position, text, decoder = 0, text.strip(), json.JSONDecoder()
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            value = value.get("trials", [value]) if isinstance(value, dict) else value
            for item in value if isinstance(value, list) else [value]:
                trials += item if isinstance(item, list) else [item]
            while text[position : position + 1].isspace():
                position += 1
    except (ValueError, RecursionError) as error:
        raise BlicketError(f"is not valid JSON ({error}). Export it again.") from None
    if not all(isinstance(trial, dict) for trial in trials):
        raise BlicketError("is JSON, but not a list of trials. Save what jsPsych.data.get().json() gives.")
    header = list(dict.fromkeys(key for trial in trials for key in trial))

    def rows() -> Rows:
        yield header
        for trial in trials:
            cells = map(trial.get, header)
            yield [json.dumps(cell) if isinstance(cell, dict | list) else text_of(cell) for cell in cells]

    return _from_rows(rows(), 0, 1)
