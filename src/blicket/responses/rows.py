"""Working through many rows by their few distinct values, and keeping account of those left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, at
from blicket.results import Record


def joint_codes(*columns: pd.Series | np.ndarray) -> np.ndarray:
    """A code for each combination of values, from 0 up in order of first appearance."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own, distinct = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each of `joint_codes`'s codes first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def name_rows(rows: pd.DataFrame, *positions: int) -> str:
    """Where one row or two are, for a message."""
    places = list(dict.fromkeys((rows["file"].iloc[each], rows.index[each]) for each in positions))
    if len(places) == 2 and places[0][0] == places[1][0]:
        return f"{places[0][0]}, rows {places[0][1]} and {places[1][1]}".removeprefix(", ")
    return " and ".join(f"{file}, row {row}".removeprefix(", ") for file, row in places)


def parse_distinct[T](
    rows: pd.DataFrame, names: Sequence[str], read: Callable[..., T]
) -> tuple[np.ndarray, list[T]]:
    """Call `read` once for each combination in these columns. Gives each row's code, and the results.

    A column that is not there is blank. An error is placed at the first row that has the combination.
    """
    codes = joint_codes(np.zeros(len(rows), np.int8), *(rows[name] for name in names if name in rows))
    first = first_rows(codes)
    columns = [rows[name].iloc[first].tolist() if name in rows else [""] * len(first) for name in names]
    results: list[T] = []
    try:
        for values in zip(*columns, strict=True):
            results.append(read(*values))
    except BlicketError:
        with at(name_rows(rows, first[len(results)])):
            raise
    return codes, results


def parse_rows(
    rows: pd.DataFrame, names: Sequence[str], read: Callable[..., object], dtype: type
) -> np.ndarray:
    """What `read` gives for every row."""
    codes, results = parse_distinct(rows, names, read)
    return np.array(results, dtype)[codes]


def refuse(
    rows: pd.DataFrame, wrong: np.ndarray | pd.Series, message: str, column: str | None = None
) -> None:
    """Stop at the first wrong row, if there is one. Selecting rows by the file's `column` would let it pass."""
    if wrong.any():
        error = BlicketError(message)
        error.column = column
        with at(name_rows(rows, int(np.asarray(wrong).argmax()))):
            raise error


def refuse_repeats(rows: pd.DataFrame, codes: np.ndarray, message: str) -> None:
    """Stop at the first row whose code from `joint_codes` has come before."""
    first = first_rows(codes)
    if len(first) < len(codes):
        again = (first[codes] != np.arange(len(codes))).argmax()
        with at(name_rows(rows, first[codes[again]], int(again))):
            raise BlicketError(message)


@dataclass
class ExclusionLog:
    """The rows left out so far, each with its reason, and the reader's notes."""

    left_out: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def record(self, file: str, row: int, question: str | None, reason: str) -> None:
        self.left_out.append({"file": file, "row": row, "question": question, "reason": reason})

    def drop(self, rows: pd.DataFrame, unwanted: np.ndarray | pd.Series, reason: str) -> pd.DataFrame:
        """The rows without the unwanted ones, which are recorded."""
        if not unwanted.any():
            return rows
        gone = rows[unwanted]
        labels = gone["label"].tolist() if "label" in gone else [None] * len(gone)
        places = zip(gone["file"].tolist(), gone.index.tolist(), labels, strict=True)
        # A row of the file may have become several, which are listed apart only as answers.
        for file, row, label in places if "label" in gone else dict.fromkeys(places):
            self.record(file, row, label, reason)
        return rows[~unwanted]
