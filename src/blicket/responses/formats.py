"""From a CSV, JSON or SPSS file, a workbook or a DataFrame, to its tables."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, at, require
from blicket.files import decode
from blicket.progress import track
from blicket.responses.headers import Score, best_header, find_table, top_rows
from blicket.responses.sheets import (
    FILE,
    FOLDER,
    Row,
    Sheet,
    categorical,
    check_length,
    constant,
    large_cells,
)
from blicket.responses.sources import File, Files, TableSource
from blicket.responses.workbooks import open_workbook
from blicket.text import text_of

_FRAME_CHUNK = 50_000  # rows of a DataFrame turned into text at once
_MAX_SPSS_CELLS = 50_000_000  # a small compressed file can hold any number


def open_sheets(source: TableSource, score: Score, files: Files) -> list[Sheet]:
    """Every table in a source, whose files are added to `files`."""
    if isinstance(source, pd.DataFrame):
        return [_from_frame(source, score)]
    files.add(source[0] if isinstance(source, list | tuple) and len(source) == 1 else source)
    if not files.found:
        raise BlicketError("has no CSV, Excel, JSON or SPSS file in it. Check that it is the right one.")
    sheets = []
    for file in track(files.found, "Reading files"):
        # JATOS has a folder for each run of a study, with a file for each of its components.
        runs = (folder for folder in file.path.parents if folder.name.startswith("study_result_"))
        path = next(runs, file.path.parent / file.path.stem)
        with at(file.place) if file.place else nullcontext():
            for sheet in _open_file(file, score):
                sheet.file = file
                sheet.derived |= {
                    FILE: constant(str(path).split("/", 1)[-1]),
                    FOLDER: constant(path.parent.name),
                }
                sheets.append(sheet)
    return sheets


def _open_file(file: File, score: Score) -> list[Sheet]:
    """The tables in a file, whatever its name's ending says."""
    if file.content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(file.content, score)
    if file.content.startswith((b"$FL2", b"$FL3")):
        return [_from_spss(file.content, score)]
    text = decode(file.content) if file.content else ""
    if "".join(text[:200].split()).startswith(("[{", '{"', "[[", "[]")):
        return [_from_json(text, score)]
    content = text.encode(errors="replace")
    return [_from_delimited(file.content if content == file.content else content, score)]  # held only once


def _from_records(rows: Iterator[Row], score: Score) -> Sheet:
    top = top_rows(rows)
    return find_table(top, chain(top, rows), score, saved=False)


def _from_frame(frame: pd.DataFrame, score: Score) -> Sheet:
    check_length(len(frame))
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)

    def texts(values: pd.Series) -> list[str]:
        codes, distinct = pd.factorize(values.map(text_of, "ignore") if values.dtype == object else values)
        return np.asarray(categorical(codes, [*distinct.tolist(), ""])).tolist()  # a missing value is -1

    def rows() -> Iterator[Row]:
        yield [text_of(name) for name in frame.columns]
        for start in range(0, len(frame), _FRAME_CHUNK):
            columns = frame.iloc[start : start + _FRAME_CHUNK].items()
            yield from zip(*(texts(values) for _, values in columns), strict=True)

    return _from_records(rows(), score)


def _from_spss(content: bytes, score: Score) -> Sheet:
    pyreadstat = require("pyreadstat", "spss")
    try:
        _, about = pyreadstat.read_sav(io.BytesIO(content), metadataonly=True)
        most = _MAX_SPSS_CELLS // max(about.number_columns, 1)
        frame, about = pyreadstat.read_sav(
            io.BytesIO(content), row_limit=min(most, about.number_rows or most)
        )
    except pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError:
        raise BlicketError("This is an SPSS file, but it cannot be read. Save it as CSV.") from None
    if len(frame) >= most:
        raise BlicketError(f"is past the limit of {_MAX_SPSS_CELLS:,} cells. Save fewer variables.")
    sheet = _from_frame(frame, score)
    for name, labels in about.variable_value_labels.items():
        sheet.labels[frame.columns.get_loc(name)] = {text_of(code): text for code, text in labels.items()}
    return sheet


@large_cells()
def _from_delimited(content: bytes, score: Score) -> Sheet:
    check_length(content.count(b"\n") - 1)

    def rows(separator: str, strict: bool) -> Iterator[Row]:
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

    separators = [each for each in ",;\t|" if each.encode() in content] or [","]
    if re.match(rb'"[^"\n]*" "', content):  # as R's write.table saves by default
        separators = [" "]
    tops = {separator: top_rows(rows(separator, False)) for separator in separators}
    separator = max(tops, key=lambda each: best_header(tops[each], score)[0] if len(tops) > 1 else ())
    sheet = find_table(tops[separator], rows(separator, True), score)
    # A decimal comma also makes a row too long, but R would have put the row's number in quotes.
    named = separator != "," and bool(re.match(rb'".*\n"', content))
    if (separator != "," or re.search(rb'\n"[0-9]+",', content)) and _has_row_names(sheet, named):
        sheet.names.insert(0, "")
        sheet.notes.append("The first column has no name, and was taken for R's row numbers.")
    return sheet


def _has_row_names(sheet: Sheet, any_text: bool) -> bool:
    """R names or numbers the rows in a first column, and gives that column no cell in the header."""
    rows = [row for row in sheet.top if any(row)]
    numbered = all(len(row) == len(sheet.names) + 1 and (any_text or row[0].isdecimal()) for row in rows)
    return numbered and len({row[0] for row in rows}) == len(rows) and any(row[-1] for row in rows)


def _unwrap(record: dict[str, Any]) -> list[Any]:
    """The trials in {"subject": 1, "data": [...]}, each with the values beside them; or else the one trial."""
    inner = record.get("trials", None if "trial_type" in record else record.get("data"))
    if not isinstance(inner, list):
        return [record]
    shared = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
    return [shared | trial if isinstance(trial, dict) else trial for trial in inner]


def _from_json(text: str, score: Score) -> Sheet:
    """jsPsych's list of trials, or several such lists one after another, as JATOS saves them."""
    trials: list[Any] = []
    position, text, decoder = 0, text.strip(), json.JSONDecoder()
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            value = _unwrap(value) if isinstance(value, dict) else value
            for item in value if isinstance(value, list) else [value]:
                trials += item if isinstance(item, list) else [item]
            while text[position : position + 1].isspace():
                position += 1
    except (ValueError, RecursionError) as error:
        raise BlicketError(f"is not valid JSON ({error}). Export it again.") from None
    if not all(isinstance(trial, dict) for trial in trials):
        raise BlicketError("is JSON, but not a list of trials. Save what jsPsych.data.get().json() gives.")
    header = list(dict.fromkeys(key for trial in trials for key in trial))

    def rows() -> Iterator[Row]:
        yield header
        for trial in trials:
            cells = map(trial.get, header)
            yield [json.dumps(cell) if isinstance(cell, dict | list) else text_of(cell) for cell in cells]

    return _from_records(rows(), score)
