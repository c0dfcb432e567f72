"""Working through many rows by their few distinct values, and keeping account of those left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, at
from blicket.results import Record

T = TypeVar("T")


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


def parse_distinct(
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
        with at(f"row {rows.index[first[len(results)]]}"):
            raise
    return codes, results


def parse_rows(
    rows: pd.DataFrame, names: Sequence[str], read: Callable[..., object], dtype: type
) -> np.ndarray:
    """What `read` gives for every row."""
    codes, results = parse_distinct(rows, names, read)
    return np.array(results, dtype)[codes]


def refuse(rows: pd.DataFrame, wrong: np.ndarray | pd.Series, message: str) -> None:
    """Stop at the first wrong row, if there is one."""
    if wrong.any():
        with at(f"row {rows.index[np.asarray(wrong).argmax()]}"):
            raise BlicketError(message)


def refuse_repeats(rows: pd.DataFrame, codes: np.ndarray, message: str) -> None:
    """Stop at the first row whose code from `joint_codes` has come before."""
    first = first_rows(codes)
    if len(first) < len(codes):
        again = (first[codes] != np.arange(len(codes))).argmax()
        numbers = dict.fromkeys(str(rows.index[place]) for place in (first[codes[again]], again))
        with at(f"{'rows' if len(numbers) > 1 else 'row'} {' and '.join(numbers)}"):
            raise BlicketError(message)


@dataclass
class ExclusionLog:
    """The rows left out so far, each with its reason, and the reader's notes."""

    left_out: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, rows: pd.DataFrame, unwanted: np.ndarray | pd.Series, reason: str) -> pd.DataFrame:
        """The rows without the unwanted ones, which are recorded."""
        if not unwanted.any():
            return rows
        gone = rows[unwanted]
        labels = gone["label"].tolist() if "label" in gone else [None] * len(gone)
        self.left_out += [
            {"row": row, "question": label, "reason": reason}
            for row, label in zip(gone.index.tolist(), labels, strict=True)
        ]
        return rows[~unwanted]
