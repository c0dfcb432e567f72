"""Which of a source's tables hold answers, and saying which were read."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from blicket.errors import BlicketError, nearest
from blicket.responses.layout import TableColumns, find_columns, find_roles
from blicket.responses.mapping import Codebook
from blicket.responses.platforms import is_overview
from blicket.responses.questions import Questions
from blicket.responses.sheets import FILE, FOLDER, SHEET, Sheet
from blicket.responses.sources import Files
from blicket.responses.suggestions import is_answer, likely_question
from blicket.text import fold

_LISTED = 20  # tables named in a note
_ASIDE = re.compile(
    r"pilot|exclu[ds]|preview|backup|debug|discard|(?<=/)(?:old|raw|archived?|test)(?=[0-9]*[/.])"
)
_ROSTER = re.compile(r"roster|demog|consent|\b(info|people)\b")
# What a roster records in small numbers, or as yes and no.
_PERSONAL = re.compile(
    r"(?<![a-z])(age|sex|id|list|order)(?![a-z])|gender|consent|assent|month|year|grade|sibling|lang|lingual|educ"
    r"|race|ethnic|hispanic|income|video|paid|complete|clude|handed|school|session|birth"
)


def holds_events(sheet: Sheet, book: Codebook) -> bool:
    return len(find_roles(sheet.header, book, ("objects", "outcome"))) == 2


def find_answers(sheets: Sequence[Sheet], book: Codebook, questions: Questions) -> list[Sheet]:
    """The tables that hold answers, or whose columns are too muddled to tell."""
    layouts = {}
    for sheet in sheets:
        with suppress(BlicketError):  # it is raised again if this table is chosen
            layouts[sheet] = find_columns(sheet, book, questions)
    usual = {name for sheet, columns in layouts.items() if columns.complete for name in sheet.names}

    def has_none(sheet: Sheet, columns: TableColumns) -> bool:
        no_column = not (columns.complete or columns.questions or "response" in columns.roles)
        ended_early = no_column and usual.issuperset(sheet.names)
        return ended_early or not _holds_answers(sheet, columns, book, questions)

    return [sheet for sheet in sheets if sheet not in layouts or not has_none(sheet, layouts[sheet])]


def _holds_answers(sheet: Sheet, columns: TableColumns, book: Codebook, questions: Questions) -> bool:
    """Whether a table has answers, even under names that are not known. A roster has none."""
    if columns.complete or columns.questions or ("question" in columns.roles and len(columns.roles) > 1):
        return any(map(any, sheet.top))
    if holds_events(sheet, book):
        return False
    samples = {index: sheet.sample(index) for index in range(len(sheet.names))}
    free = {i: name for i, name in enumerate(sheet.names) if i not in columns.roles.values() and samples[i]}
    held = {index: set(samples[index]) for index in free if not _PERSONAL.search(fold(free[index]))}
    # Answers in a lab's own words are few, and recur from column to column.
    words = Counter(text for texts in held.values() if len(texts) <= 4 for text in texts)

    def is_coded(text: str) -> bool:
        return (
            words[text] > 1
            or text in ("0", "1", "2")
            or is_answer(book.translate("responses", text), questions)
        )

    coded = [index for index in held if fmean(map(is_coded, samples[index])) >= 0.5]
    two, three = (min(len(questions.labels), count) for count in (2, 3))
    # Two names can be chance, as in D.O.B. and M/F, so they count only above answers.
    named = {index: label for index in free if (label := likely_question(free[index], questions))}
    if len(set(named.values())) >= max(three, 2) or len({named[i] for i in coded if i in named}) >= two:
        return True
    for texts in held.values() if coded else ():
        if sum(questions.knows(book.question_for(text).question) for text in texts) >= min(two, len(texts)):
            return True
    if is_overview(sheet) or _ROSTER.search(fold(sheet.name)):  # its many flags are no answers
        return False
    cells = {*sheet.names, *(text for texts in samples.values() for text in texts)}
    placed = len(questions.study.conditions) == 1 or any(
        "cond" in fold(text) or questions.condition(book.translate("conditions", text)) for text in cells
    )
    return placed and max(len(coded), sum(map(is_coded, sheet.names))) >= three  # it may have no header


def refuse_set_aside(sheets: Sequence[Sheet], book: Codebook) -> None:
    """Stop at a file that its name or its folder's sets apart from the others, as in pilot/07.csv."""
    marks = {sheet: _ASIDE.findall(fold(str(sheet.file and sheet.file.path))) for sheet in sheets}
    marked = max(sheets, key=lambda sheet: len(marks[sheet]))
    if len(marks[marked]) > min(map(len, marks.values())) and {FILE, FOLDER}.isdisjoint(
        (*book.keep, *book.drop)
    ):
        error = BlicketError(
            f'{marked.place} has "{marks[marked][-1]}" in its name or its folder\'s, so it may not count. Move such '
            f'files away, or to read them all put "{FILE}" = "*" under [keep] in a mapping (--mapping).'
        )
        error.column = FILE
        raise error


def only_plain_sheet(likely: Sequence[Sheet]) -> str | None:
    """The name of the sheet with answers, if all the others are hidden or named like a pilot."""
    plain = {sheet.name for sheet in likely if not sheet.hidden and not _ASIDE.search(fold(sheet.name))}
    return plain.pop() if len(plain) == 1 else None


def choose_sheets(sheets: Sequence[Sheet], likely: Sequence[Sheet], names: Sequence[str]) -> list[Sheet]:
    """The `likely` tables, or in workbooks those with the given `names`. No sheet is preferred to another."""
    present = [sheet.name for sheet in sheets if sheet.name]
    if names and not present:
        raise BlicketError("is not an Excel workbook, so it has no sheets. Leave out the sheet's name.")
    for name in names:
        if fold(name) not in map(fold, present):
            raise BlicketError(f'has no sheet "{name}". {nearest(name, present)}')
    wanted, chosen = set(map(fold, names)), set(likely)
    named = {id(sheet.file) for sheet in sheets if sheet.name and fold(sheet.name) in wanted}
    workbooks = defaultdict(list)
    for sheet in likely:
        if sheet.name and id(sheet.file) not in named:
            workbooks[id(sheet.file)].append(sheet)
    for rivals in workbooks.values():
        listed = ", ".join(f"{sheet.name}{' (hidden)' if sheet.hidden else ''}" for sheet in rivals[:_LISTED])
        within = f"in {file.place}, " if (file := rivals[0].file) and file.place else ""
        if len(rivals) > 1:
            raise BlicketError(
                f"{within}several sheets could hold the table ({listed}). Name one with --sheet, or repeat "
                f'--sheet to read several. To keep those apart as groups, map [columns] group = "{SHEET}".'
            )
        aside = _ASIDE.search(fold(rivals[0].name)) and sum(s.file is rivals[0].file for s in sheets) > 1
        if rivals[0].hidden or names or aside:
            raise BlicketError(
                f"{within}only the sheet {listed} has answers. To read it, name it with --sheet."
            )
    return [s for s in sheets if (fold(s.name) in wanted if id(s.file) in named else s in chosen)]


def describe(
    sheets: Sequence[Sheet], read: Mapping[Sheet, object], files: Files, source: str, private: bool
) -> Iterator[str]:
    """Notes on what was read and what was not. Files that are `private` may be named for children."""

    def listed(some: Sequence[Sheet], by_name: bool) -> str:
        places = [
            sheet.place.replace(sheet.file.place, sheet.file.path.name, 1)
            if by_name and sheet.file and sheet.file.place
            else sheet.place
            for sheet in some[:_LISTED]
        ]
        return "; ".join(places) + (f"; and {len(some) - _LISTED} more" if len(some) > _LISTED else "")

    if not files.found:
        return
    name = os.path.basename(os.path.abspath(source)) if os.path.exists(source) else source
    by_name = not private and not files.show_names
    if not files.found[0].place:
        yield f"Read {', '.join(filter(None, [name, listed(list(read), False)]))}."
    elif private and not files.show_names:
        yield f"Read {len(read)} table(s) from {name}. Files go by their number in order; --name-files names them."
    else:
        yield f"Read {len(read)} table(s) from {name}: {listed(list(read), by_name)}."
    if unread := [sheet for sheet in sheets if sheet not in read]:
        yield f"No answers were read from {listed(unread, False)}."
    if files.others:
        yield f"{files.others} other file(s) were not opened: they are no tables, or not Psych-DS's data."
