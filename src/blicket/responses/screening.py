"""Leaving out rows that are nobody's answers: previews, repeated headers, totals and exclusions."""

from collections.abc import Mapping

import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.mapping import Codebook
from blicket.responses.rows import ExclusionLog, joint_codes, parse_rows
from blicket.text import MISSING, fold, yes_or_no

# Qualtrics gives a response's type as a word or, in a numeric export, as a sum of flags.
_NOT_REAL = {
    "Qualtrics preview": {"survey preview", "preview", "offline survey preview", "1", "17"},
    "Qualtrics test response": {"survey test", "test", "2"},
    "Qualtrics spam": {"spam", "preview spam", "survey preview spam", "imported spam", "8", "9", "12"},
}
_FOOTERS = (
    {"total", "totals", "grand total", "sum", "mean", "average", "median"},
    {"sd", "std", "stdev", "se", "sem", "n", "count", "min", "max", "%"},
)


def screen(rows: pd.DataFrame, header: Mapping[str, str], book: Codebook, log: ExclusionLog) -> pd.DataFrame:
    """The rows that may hold answers. `header` has the file's name for each of the columns."""
    again = pd.Series(len(header) > 1, rows.index)
    for column, name in header.items():
        again &= rows[column].isin([name, f"\ufeff{name}"])
    rows = log.drop(rows, again, "repeats the header")
    rows = _screen_qualtrics(rows, log)
    if "participant" in rows:
        rows = log.drop(rows, _is_total(rows["participant"]), "a total or mean, not a participant")
    if "exclude" not in rows:
        return rows
    excluded = parse_rows(rows, ["exclude"], lambda text: _is_excluded(book.translate("exclude", text)), bool)
    if "participant" in rows:
        person = joint_codes(*(rows[name] for name in ("participant", "group") if name in rows))
        people = pd.Series(excluded).groupby(person)
        if partly := int((people.any() & ~people.all()).sum()):
            log.notes.append(
                f"{partly} participant(s) are excluded on some rows only, and their other rows were kept. "
                "To exclude a person, mark every row of theirs."
            )
    return log.drop(rows, excluded, "excluded")


def _is_total(ids: pd.Series) -> pd.Series:
    short = {text: text.lower().rstrip(":") for text in ids.cat.categories if not text[-1:].isdigit()}
    totals, spreads = (ids.isin([text for text in short if short[text] in words]) for words in _FOOTERS)
    return totals | (spreads & totals.cummax())  # alone, "SD" may be a child's initials


def _is_excluded(text: str) -> bool:
    if fold(text) in (*MISSING, "include", "included", "keep"):
        return False
    if fold(text) in ("x", "exclude", "excluded"):
        return True
    if (answer := yes_or_no(text)) is None:
        raise BlicketError(
            'the exclude column has neither yes nor no. Write "yes" to exclude and leave it blank to keep, '
            'or translate your reasons in a mapping, as in [exclude] fussy = "yes".'
        )
    return bool(answer)


def _screen_qualtrics(rows: pd.DataFrame, log: ExclusionLog) -> pd.DataFrame:
    # Below the header come the questions' wording and, except in Excel exports, their import IDs.
    top = rows.head(2).to_numpy().tolist()
    headers = [
        index + 1
        for index, cells in enumerate(top)
        if any('"ImportId"' in cell or cell == "Response ID" for cell in cells)
    ]
    if not headers and "qualtrics" not in rows:
        return rows
    rows = rows.iloc[max(headers, default=0) :]
    for column in ("status", "channel"):
        for reason, marks in _NOT_REAL.items():
            marked = parse_rows(rows, [column], lambda text, marks=marks: fold(text) in marks, bool)
            rows = log.drop(rows, marked, reason)
    if unfinished := int(parse_rows(rows, ["finished"], lambda text: yes_or_no(text) == 0, bool).sum()):
        log.notes.append(f"{unfinished} unfinished Qualtrics response(s) were kept, as far as they go.")
    return rows
