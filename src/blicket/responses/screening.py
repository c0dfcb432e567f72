"""Leaving out rows that do not count, and refusing to guess where a file does not say."""

import re
from collections.abc import Mapping
from itertools import chain

import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.footers import drop_footers, refuse_odd_rows
from blicket.responses.layout import find_column
from blicket.responses.mapping import Codebook, code_key, value_key
from blicket.responses.platforms import refuse_unknown_status, screen_platforms
from blicket.responses.rows import ExclusionLog, joint_codes, parse_rows, refuse
from blicket.responses.sheets import HIDDEN, LISTED, Sheet, constant
from blicket.text import MISSING, bare, fold, quoted, yes_or_no

_COUNTS = ("include", "included", "keep", "selected")  # the last is SPSS's label for 1
_INCLUDE = r"(included?|inclusion|use?able|keep)\??"
# Columns that set rows aside without saying that they are excluded: the name, the usual value, the doubt.
_DOUBTS = {
    re.escape(HIDDEN): ("no", "is hidden"),
    r"filter\$|filter[0-9]*|f[0-9]+\([0-9]+\)": ("1", "is filtered out in SPSS or jamovi"),
    re.escape(LISTED): ("no", "is of someone whom another sheet or file lists as excluded"),
    _INCLUDE: ("yes", "is not marked as included"),
    r"responsewithdrawn": ("false", "is of a family that withdrew its video"),
    r"responseeligibility0?": ("eligible", "is of a child who was not eligible"),
}
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/]*[!?]")  # as #REF! and #DIV/0!, in any language


def doubt_in(name: str) -> tuple[str, str] | None:
    """The usual value and the doubt, if a column of this name sets rows aside."""
    return next((rest for pattern, rest in _DOUBTS.items() if re.fullmatch(pattern, bare(name))), None)


def selecting_columns(sheet: Sheet, book: Codebook) -> dict[str, int]:
    """The positions of the columns that the mapping selects rows by, and of those that it may have to."""
    for name in book.keep:
        if (doubt := doubt_in(name)) and find_column(sheet.header, name) is None:
            # Only another table sets rows aside in this way, so all of these are kept.
            sheet.derived[name] = constant(doubt[0] if name == HIDDEN else book.keep[name][0])
    header, kept = sheet.header, set(map(bare, chain(book.keep, *book.columns.values())))
    found = {f"select {name}": find_column(header, name) for name in (*book.keep, *book.drop)}
    found |= {
        f"doubt {bare(name)}": i for i, name in enumerate(header) if doubt_in(name) and bare(name) not in kept
    }
    return {name: index for name, index in found.items() if index is not None}


def screen(rows: pd.DataFrame, header: Mapping[str, str], book: Codebook, log: ExclusionLog) -> pd.DataFrame:
    """The rows that may hold answers. `header` has the file's name for each of the columns."""
    rows = drop_excluded(select_rows(rows, header, book, log), header, book, log)
    _refuse_doubts(rows, header)
    refuse_unknown_status(rows, header)
    _refuse_errors(rows, header, book)
    refuse_odd_rows(rows, header, book)
    return rows


def select_rows(
    rows: pd.DataFrame, header: Mapping[str, str], book: Codebook, log: ExclusionLog
) -> pd.DataFrame:
    """The rows without previews, footers and those that the mapping does not keep."""
    rows = screen_platforms(rows, log)
    rows = drop_footers(rows, log)
    _refuse_errors(rows, {name: header[name] for name in header if name.startswith("select ")}, book)
    for table, wanted in ((book.keep, True), (book.drop, False)):
        for name, values in table.items():
            if (column := f"select {name}") in rows and not (wanted and "*" in values):
                listed = parse_rows(rows, [column], value_key, object)
                unused = len(set(values) - {"*", "", *map(value_key, rows[column].cat.categories)})
                if unused and "objects" not in rows:  # an events table need not have everyone
                    where = f"{quoted(name)} under [{'keep' if wanted else 'drop'}]"
                    log.notes.append(
                        f"{unused} value(s) given for {where} are in no row. Check the spelling."
                    )
                reason = f"{'not kept' if wanted else 'dropped'} by the mapping, for {quoted(name)}"
                rows = log.drop(rows, pd.Series(listed).isin(values).to_numpy() != wanted, reason)
    return rows


def drop_excluded(
    rows: pd.DataFrame, header: Mapping[str, str], book: Codebook, log: ExclusionLog
) -> pd.DataFrame:
    if "exclude" not in rows:
        return rows
    _refuse_errors(rows, {"exclude": header["exclude"]}, book)
    excluded = parse_rows(rows, ["exclude"], lambda text: is_excluded(book.translate("exclude", text)), bool)
    if "participant" in rows:
        person = joint_codes(*(rows[name] for name in ("participant", "group") if name in rows))
        people = pd.Series(excluded).groupby(person)
        if partly := int((people.any() & ~people.all()).sum()):
            log.notes.append(
                f"{partly} participant(s) are excluded on some rows only, and their other rows were kept. "
                "To exclude a person, mark every row of theirs."
            )
    return log.drop(rows, excluded, "excluded")


def is_excluded(text: str) -> bool:
    if fold(text) in (*MISSING, "include", "included", "keep", "none"):
        return False
    if fold(text) in ("x", "exclude", "excluded"):
        return True
    if (answer := yes_or_no(text)) is None:
        raise BlicketError(
            'the exclude column has neither yes nor no. Write "yes" to exclude and leave it blank to keep, '
            'or translate your reasons in a mapping, as in [exclude] fussy = "yes".'
        )
    return bool(answer)


def _refuse_doubts(rows: pd.DataFrame, header: Mapping[str, str]) -> None:
    for column, name in header.items():
        if column.startswith("doubt ") and (doubt := doubt_in(name)):
            keys = pd.Series(parse_rows(rows, [column], value_key, object))
            ticks = [*_COUNTS, *(["x"] if doubt[0] == "yes" else [])]
            usual = next((word for word in ticks if (keys == word).any()), doubt[0])
            # SPSS filters out a blank as it does a 0, and a list of those included leaves the others blank.
            blank_counts = "$" not in name and not (re.fullmatch(_INCLUDE, bare(name)) and keys.any())
            aside = ((keys != value_key(usual)) & ~((keys == "") & blank_counts)).to_numpy()
            kept = f'["{usual}", ""]' if blank_counts and (keys == "").any() else f'"{usual}"'
            refuse(
                rows,
                aside,
                f"{doubt[1]} ({aside.sum()} row(s) in all), so the file does not say whether it counts. "
                f"To leave such rows out, put {quoted(name)} = {kept} under [keep] in a mapping (--mapping). "
                f'To count them, put {quoted(name)} = "*" there.',
                name,
            )


def _refuse_errors(rows: pd.DataFrame, header: Mapping[str, str], book: Codebook) -> None:
    mapped = {code for codes in book.codes.values() for code in codes}
    for column, name in header.items():
        errors = [text for text in rows[column].cat.categories if text[:1] == "#" and _ERROR.fullmatch(text)]
        errors += ["#N/A"] * (column == "participant")  # elsewhere it is a missing value
        if errors := [text for text in errors if code_key(text) not in mapped]:
            message = f"the {quoted(name)} column has a formula's error, such as #REF!. Mend or empty it."
            refuse(rows, rows[column].isin(errors), message)
