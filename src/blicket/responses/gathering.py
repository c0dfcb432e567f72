"""From all of a source's tables to one set of rows, with a column for each role."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import pandas as pd

from blicket.errors import BlicketError, did_you_mean
from blicket.responses.choosing import choose_sheets, describe, find_answers, holds_events, refuse_set_aside
from blicket.responses.formats import open_sheets
from blicket.responses.layout import ANSWER_ROLES, TableColumns, find_column, find_columns, header_scorer
from blicket.responses.mapping import IGNORE, Codebook, value_key
from blicket.responses.platforms import is_psychopy, platform_columns
from blicket.responses.questions import Questions
from blicket.responses.rosters import lend_columns
from blicket.responses.rows import ExclusionLog
from blicket.responses.screening import selecting_columns
from blicket.responses.sheets import FILE, Sheet, read_columns
from blicket.responses.sources import Files, TableSource, source_name
from blicket.responses.suggestions import age_column, ask_for_mapping, assumptions, holds_questions
from blicket.results import Record
from blicket.text import MISSING, UNSURE, bare, fold, quoted

_SHAPES = {"tidy": "an answer", "wide": "a participant", "summary": "a summary"}
_CODED = {role: f"{role}s" for role in ("group", "condition", "phase", "response")}
_CODED |= {"answer": "responses", "exclude": "exclude", "question": "questions"}
_MANY_PEOPLE = 3  # a file with this many participants is not named for one of them


@dataclass(frozen=True)
class Gathered:
    """`header` has the files' own name for each column of `rows`. `files` is as in `Responses`."""

    rows: pd.DataFrame
    shape: str
    header: dict[str, str]
    files: list[Record]


def gather(
    source: TableSource,
    files: Files,
    sheet_names: Sequence[str],
    book: Codebook,
    questions: Questions,
    covariates: Sequence[str],
    log: ExclusionLog,
) -> Gathered:
    """The rows of every table of answers in a source, whose files are added to `files`."""
    sheets = open_sheets(source, header_scorer(book, questions), files)
    likely = likely_tables(sheets, book, questions)
    chosen = choose_sheets(sheets, likely, sheet_names)
    refuse_set_aside(chosen, book)
    log.notes += complete_from(
        rosters_among(sheets, {*likely, *chosen}, book), chosen, book, questions, covariates
    )
    layouts = _check_layouts(chosen, book, questions)
    tables = {}
    header: dict[str, str] = {}
    for sheet, columns in layouts.items():
        with sheet.located():
            tables[sheet] = positions = columns_to_read(sheet, columns, book, questions, covariates)
        log.notes += [*sheet.notes, *assumptions(sheet, columns, set(positions.values()), book, questions)]
        names = sheet.header
        header = {name: names[index] for name, index in positions.items()} | header
    if questions.study.scale and "responses" not in book.codes and any(sheet.qualtrics for sheet in chosen):
        log.notes.append(
            "Check that these are the ratings that people saw, and not Qualtrics's choice codes."
        )
    _check_named(chosen, header, book, covariates)
    _refuse_copies(tables)
    rows = read_columns(tables, log)
    private = len(files.found) > 0 and "participant" in rows
    private = private and rows.groupby("file", observed=False)["participant"].nunique().min() < _MANY_PEOPLE
    log.notes[:0] = describe(sheets, tables, files, source_name(source, "responses"), private)
    named = [sheet for sheet in chosen if sheet.name]
    read = [file.record([s.name for s in named if s.file is file], private) for file in files.found]
    return Gathered(rows, layouts[chosen[0]].shape, header, read)


def likely_tables(sheets: Sequence[Sheet], book: Codebook, questions: Questions) -> list[Sheet]:
    """The tables that seem to hold answers. Where none does, the likeliest gives the most helpful error."""
    likely = find_answers(sheets, book, questions) if len(sheets) > 1 else []
    score = header_scorer(book, questions)
    return likely or [max(sheets, key=lambda sheet: (not sheet.hidden, score(sheet.names), len(sheet.top)))]


def rosters_among(sheets: Sequence[Sheet], answering: Container[Sheet], book: Codebook) -> list[Sheet]:
    return [s for s in sheets if s not in answering and not s.hidden and not holds_events(s, book)]


def complete_from(
    rosters: Sequence[Sheet],
    chosen: Sequence[Sheet],
    book: Codebook,
    questions: Questions,
    named: Sequence[str],
) -> list[str]:
    """Give the chosen tables what they lack and the rosters have, the `named` columns too. Returns notes."""
    if not rosters:
        return []
    wanted = [*named, *book.keep, *book.drop, *chain(*book.columns.values())]
    if any("condition" in _layout(sheet, book, questions).lacking for sheet in chosen):
        wanted.append("condition")
    return list(lend_columns(rosters, chosen, wanted, book))


def _layout(sheet: Sheet, book: Codebook, questions: Questions) -> TableColumns:
    with sheet.located():
        return find_columns(sheet, book, questions)


def _check_layouts(
    sheets: Sequence[Sheet], book: Codebook, questions: Questions
) -> dict[Sheet, TableColumns]:
    """Each table's columns, if all have those that they need and one shape."""
    layouts = {sheet: _layout(sheet, book, questions) for sheet in sheets}
    first, present = layouts[sheets[0]], {bare(name) for sheet in sheets for name in sheet.header}
    asking = any("question" in columns.roles for columns in layouts.values())
    _check_mapped_questions(sheets, first, book)
    for sheet, columns in layouts.items():
        with sheet.located():
            _check_mapped_columns(sheet, book, present if columns.complete else ())
            if columns.complete and columns.shape != first.shape:
                raise BlicketError(
                    f"a row here is {_SHAPES[columns.shape]}, but in {sheets[0].place} it is "
                    f"{_SHAPES[first.shape]}. Give only tables of one shape."
                )
        if (
            asking
            and "question" not in columns.roles
            and columns.shape == "tidy"
            and holds_questions(sheet, columns, questions)
        ):
            columns = replace(
                columns, lacking=[*columns.lacking, "question"]
            )  # it is no run that ended early
        if not columns.complete:
            ask_for_mapping(sheet, columns, book, questions)
    return layouts


def columns_to_read(
    sheet: Sheet, columns: TableColumns, book: Codebook, questions: Questions, covariates: Sequence[str]
) -> dict[str, int]:
    """The columns to read, by the names that they have in the rows."""
    positions = columns.roles | platform_columns(sheet, columns.roles, book) | selecting_columns(sheet, book)
    header = sheet.header
    for index in columns.questions:
        if positions.setdefault(f"answer {fold(header[index])}", index) != index:
            raise BlicketError(
                f"two columns are named {quoted(header[index])}. Remove one, or name each with its phase, "
                'as in "test:D", or rename them and give each a trial in a mapping.'
            )
    if "group" not in columns.roles and (ages := age_column(sheet, columns)) is not None:
        positions["likely group"] = ages  # only to be suggested
    for name in covariates:
        if (found := find_column(header, name)) is not None:
            positions[f"covariate {name}"] = found
    _choose_labels(sheet, positions, book, questions)
    return positions


def _choose_labels(sheet: Sheet, positions: Mapping[str, int], book: Codebook, questions: Questions) -> None:
    """Keep the labels that say what a code means, unless the mapping does. Ratings stay numbers."""
    labels, sheet.labels = sheet.labels, {}
    # PsychoPy writes "None" where no key was pressed. Typed otherwise, it may be the empty set.
    no_key = (
        ["None"] if any(cell.question.type.is_set for cell in questions.cells) else ["None", "none", "NONE"]
    )
    for name, index in positions.items():
        table = _CODED.get(name.split()[0])
        if table == "responses" and is_psychopy(sheet) and "none" not in book.codes.get(table, {}):
            sheet.labels[index] = dict.fromkeys(no_key, "NA")
        elif name.startswith("select ") and index in labels:
            column = name.removeprefix("select ")
            listed = [*book.keep.get(column, ()), *book.drop.get(column, ())]
            sheet.labels[index] = {
                code: label
                for code, label in labels[index].items()
                if value_key(label) in listed and value_key(code) not in listed
            }
        elif table and index in labels:
            mapped = [*book.codes.get(table, {}), *(book.questions if table == "questions" else ())]
            rated = table == "responses" and questions.study.scale
            sheet.labels[index] = {
                code: label
                for code, label in labels[index].items()
                if code not in mapped and (not rated or fold(label) in MISSING | UNSURE)
            }


def _check_mapped_columns(sheet: Sheet, book: Codebook, elsewhere: Container[str]) -> None:
    """A column that only other tables have is blank here, which the rows' own checks then judge."""
    for role, names in book.columns.items():
        absent = role in ANSWER_ROLES and find_column(sheet.header, *names) is None
        if absent and (role == "exclude" or not any(bare(name) in elsewhere for name in names)):
            raise BlicketError(
                f"has no column {quoted(names[0])}, which the mapping gives for {role}. Correct the mapping. "
                f'Where tables name it differently, list the names, as in {role} = ["one", "other"].'
            )


def _check_mapped_questions(sheets: Sequence[Sheet], columns: TableColumns, book: Codebook) -> None:
    if columns.shape != "wide" or "question" in book.columns:
        return
    names = {fold(name) for sheet in sheets for name in sheet.names}
    for text, pattern in book.patterns.items():
        if not any(map(pattern.fullmatch, names)):
            raise BlicketError(
                f"has no column that fits the pattern {quoted(text)}. Correct it, or give your names for "
                "the questions under [questions]."
            )
    for name, mapped in book.questions.items():
        in_pattern = book.patterns and any(name in each for each in names)
        if mapped.question != IGNORE and name not in names and not in_pattern:
            raise BlicketError(f"has no column {quoted(name)}, which the mapping lists. Correct the mapping.")


def _check_named(
    sheets: Sequence[Sheet], header: Mapping[str, str], book: Codebook, covariates: Sequence[str]
) -> None:
    """Refuse a column that was asked for by name and is in no table. A survey may still hold a covariate."""
    named = {f"select {name}": name for name in (*book.keep, *book.drop)}
    if "survey" not in header:
        named |= {f"covariate {name}": name for name in covariates}
    for column, name in named.items():
        if column not in header:
            hint = did_you_mean(name, sheets[0].names) or "Check the name."
            raise BlicketError(f'has no column "{name}". {hint}')


def _refuse_copies(tables: Mapping[Sheet, Mapping[str, int]]) -> None:
    """A second download has no ID to give it away, but no two runs have the same times."""
    seen: dict[bytes, Sheet] = {}
    for sheet, positions in tables.items():
        by_file = "participant" in positions and sheet.header[positions["participant"]] == FILE
        timed = by_file and find_column(sheet.names, "time_elapsed") is not None
        if (
            timed
            and sheet.file
            and (first := seen.setdefault(sheet.file.content, sheet)).file is not sheet.file
        ):
            raise BlicketError(f"{sheet.place} is a copy of {first.place}. Remove one.")
