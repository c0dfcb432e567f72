"""Entries for a mapping that is lacking them. They are offered, and never used unless they are given back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from blicket.responses.layout import TableColumns
from blicket.responses.mapping import Codebook
from blicket.responses.questions import Questions
from blicket.responses.sheets import Sheet
from blicket.responses.suggestions import BESIDE, likely_columns, likely_question
from blicket.results import Record
from blicket.text import fold, number, squash

_ID = re.compile(r"subj|partic|(?<![a-z])(kid|child|person|id)(?![a-z])")
_ANSWER = re.compile(r"(?<![a-z])(answer|rating|response|judge?ment)(?![a-z]|.?(id|time))")
_MAX_CODES = 12  # a column with more kinds of text than this holds no answers
_STEM = 3  # letters; fewer abbreviate too many names


def guess(table: str, key: str, value: object) -> Record:
    return {"table": table, "key": key, "value": value}


def guess_columns(
    sheet: Sheet, columns: TableColumns, book: Codebook, questions: Questions
) -> Iterator[Record]:
    """The roles and questions that a table seems to have under other names."""
    # A table can be read without its marks of exclusion, and then counts people who should not count.
    needed = ["exclude"] if columns.complete else ["exclude", *columns.lacking, "group"]
    taken = {*columns.questions, *(index for role, index in columns.roles.items() if role != "group")}
    settled = {*book.questions, *map(fold, (*book.keep, *book.drop))}
    free = {
        index: name
        for index, name in enumerate(sheet.names)
        if name and index not in taken and fold(name) not in settled
    }
    asked = {}
    if columns.shape == "wide" and not columns.questions:
        asked = _question_columns(sheet, free, questions)
        if not asked and likely_columns("question", sheet, free, questions):
            needed += ["question", "response"]
        elif not asked and len(questions.labels) == 1:
            asked = _only_answer_column(free, questions.labels[0])
    if asked and all("condition" in parts for parts in asked.values()):
        needed = [role for role in needed if role != "condition"]
    free = {index: name for index, name in free.items() if index not in asked}
    for role in [role for role in needed if role not in columns.roles and role not in book.columns]:
        if len(found := _role_columns(role, sheet, free, questions)) == 1:
            yield guess("columns", role, free.pop(found[0]))
    for index, parts in asked.items():
        yield guess("questions", sheet.names[index], parts)


def _role_columns(role: str, sheet: Sheet, free: dict[int, str], questions: Questions) -> list[int]:
    if role == "participant":
        return _id_columns(sheet, free)[:1]
    if (found := likely_columns(role, sheet, free, questions)) or role != "condition":
        return found
    names = [condition.name for condition in questions.study.conditions]
    codes = {index: set(sheet.sample(index)) for index in free}
    return [
        index for index in free if codes[index] and all(abbreviated(code, names) for code in codes[index])
    ]


def _only_answer_column(free: dict[int, str], label: str) -> dict[int, dict[str, str]]:
    """The one column named like an answer, for a study that has one question."""
    named = [
        index for index, name in free.items() if _ANSWER.search(fold(name)) and not BESIDE.search(fold(name))
    ]
    return {named[0]: {"question": label}} if len(named) == 1 else {}


def _id_columns(sheet: Sheet, free: dict[int, str]) -> list[int]:
    """Columns named like an ID, with the one that has the most values first."""
    named = [index for index, name in free.items() if _ID.search(fold(name))]
    return sorted(named, key=lambda index: -len(set(sheet.sample(index))))


def _question_columns(sheet: Sheet, free: dict[int, str], questions: Questions) -> dict[int, dict[str, str]]:
    """Columns whose names hold a question. The rest of the name tells apart those that hold the same one."""
    found = {}
    for index, name in free.items():
        values = set(sheet.sample(index))
        is_coded = len(values) <= _MAX_CODES or all(number(value) is not None for value in values)
        if is_coded and not BESIDE.search(fold(name)) and (label := likely_question(name, questions)):
            found[index] = {"question": label}
    places = {
        "condition": [condition.name for condition in questions.study.conditions],
        "phase": list({cell.phase for cell in questions.cells}),
    }
    for part in ("condition", "phase", "trial"):
        counts = Counter(tuple(parts.values()) for parts in found.values())
        for index, parts in found.items():
            if counts[tuple(parts.values())] > 1 and (value := _part(free[index], places.get(part))):
                parts[part] = value
    return found


def _part(name: str, known: Sequence[str] | None) -> str | None:
    """The one known name that a word of a column's name abbreviates; with none known, its one number."""
    if known is None:
        found = set(re.findall("[0-9]+", name))
    else:
        found = {full for word in squash(name).split() if (full := abbreviated(word, known))}
    return found.pop() if len(found) == 1 else None


def abbreviated(code: str, names: Sequence[str]) -> str | None:
    """The one name that has a word beginning with this code, as `conjunctive` has with `CONJ`."""
    if len(stem := squash(code)) < _STEM or number(code) is not None:
        return None
    found = [name for name in names if f" {stem}" in f" {squash(name)}"]
    return found[0] if len(found) == 1 else None
