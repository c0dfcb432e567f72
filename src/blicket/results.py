"""What every analysis returns: named tables, and notes on how to read them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Record = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Named tables, the main one first. `result.name` gives a table as a DataFrame.

    Tables are kept as lists of records, so that the command line need not import pandas.
    """

    tables: Mapping[str, Sequence[Record]]
    notes: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> DataFrame:
        if name not in self.__dict__.get("tables", ()):
            raise AttributeError(
                f"no table {name!r}; there are: {', '.join(self.__dict__.get('tables', ()))}"
            )
        from pandas import DataFrame

        return DataFrame(self.tables[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def plot(self) -> Figure:
        """The usual figure for this result."""
        import blicket

        return blicket.plot(self)

    def _frames(self) -> dict[str, DataFrame]:
        return {name: self.__getattr__(name) for name, records in self.tables.items() if records}

    def __repr__(self) -> str:
        tables = [f"{name}\n{frame.round(4)}" for name, frame in self._frames().items()]
        return "\n\n".join([*tables, *self.notes])

    def _repr_html_(self) -> str:
        tables = [
            f"<h4>{escape(name)}</h4>{frame.round(4).to_html(index=False, na_rep='', max_rows=80)}"
            for name, frame in self._frames().items()
        ]
        return "".join([*tables, *(f"<p>{escape(note)}</p>" for note in self.notes)])
