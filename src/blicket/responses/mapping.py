"""A lab's own column names and codes."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from blicket.errors import BlicketError, at, nearest
from blicket.files import FilePath
from blicket.study.files import read_toml
from blicket.text import MISSING, UNSURE, YES_NO, fold, id_key, number, quoted, squash, text_of

ROLES = (
    *("participant", "group", "condition", "phase", "question", "response", "trial", "exclude", "list"),
    *("n", "yes", "mean", "sd", "step", "objects", "outcome", "chosen_by"),
)
_CODES = ("groups", "conditions", "phases", "responses", "counts", "choices", "exclude", "outcomes")
IGNORE = "ignore"
_SEVERAL = 3  # text from this many participants is a code, and not something about one of them
_CODE_DIGITS = 4  # a longer number may be a date of birth or a telephone number
_HINTS = {
    "columns": "your file's name for each column",
    "questions": f'your name on the left; on the right the study\'s question, or "{IGNORE}"',
    "responses": '"yes", "no", "unsure", "missing", or a rating',
    "counts": 'a count, or "missing"',
    "choices": 'an option, or "missing"',
}

MappingSource = FilePath | Mapping[str, Any]


@dataclass(frozen=True)
class MappedQuestion:
    """The study's question that a column or a code stands for."""

    question: str
    phase: str = ""
    trial: str = ""


@dataclass(frozen=True)
class Codebook:
    """A checked mapping. `columns` has the file's name for each role; the rest is keyed by `code_key`."""

    columns: dict[str, str] = field(default_factory=dict)
    questions: dict[str, MappedQuestion] = field(default_factory=dict)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)

    def translate(self, table: str, text: str) -> str:
        """What a code stands for, or the text itself if it is not listed."""
        return self.codes.get(table, {}).get(code_key(text), text)

    def question_for(self, text: str) -> MappedQuestion:
        return self.questions.get(fold(text), MappedQuestion(text))


def code_key(text: str) -> str:
    """A code, however a spreadsheet has written it: `1`, `1.0` and `01` are one."""
    value = number(text)
    return fold(text) if value is None else text_of(value)


def load_mapping(source: MappingSource | None) -> Codebook:
    """A mapping from a TOML file or a dictionary with the same keys."""
    if source is None:
        return Codebook()
    with at("mapping" if isinstance(source, Mapping) else os.fspath(source)):
        book = Codebook()
        tables = source if isinstance(source, Mapping) else read_toml(source, "a mapping")
        for name, entries in tables.items():
            table, known = fold(str(name)), ("columns", "questions", *_CODES)
            if table not in known:
                raise BlicketError(f"unknown table {quoted(table)}. {nearest(table, known)}")
            if not isinstance(entries, Mapping):
                raise BlicketError(f'"{table}" must be a table. Write [{table}], and its entries below.')
            for key, value in entries.items():
                with at(f"[{table}], {quoted(text_of(key))}"):
                    _add_entry(book, table, text_of(key), value)
        if len({fold(column) for column in book.columns.values()}) < len(book.columns):
            raise BlicketError("[columns] gives one column two roles. Keep one.")
        return book


def _add_entry(book: Codebook, table: str, key: str, value: Any) -> None:
    entries: dict[str, Any]
    if table == "columns":
        entries, key, value = book.columns, squash(key).replace(" ", "_"), _entry_text(value)
        if key not in ROLES:
            hint = 'Write the role first, as in participant = "ID"; questions go under [questions].'
            raise BlicketError(f"is not a column's role. {nearest(key, ROLES)} {hint}")
    elif table == "questions":
        parts = value if isinstance(value, Mapping) else {"question": value}
        parts = {fold(str(name)): _entry_text(part) for name, part in parts.items()}
        if not {"question"} <= parts.keys() <= {"question", "phase", "trial"}:
            raise BlicketError('write "D", or { question = "D", phase = "test", trial = 1 }.')
        entries, key, value = book.questions, fold(key), MappedQuestion(**parts)
    else:
        entries, key, value = book.codes.setdefault(table, {}), code_key(key), _entry_text(value)
    if key in entries:
        raise BlicketError("is given twice (letter case and leading zeros do not count). Keep one.")
    entries[key] = value


def _entry_text(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple | set):
        raise BlicketError('needs one value. Put "quotes" around a name or code that has a dot in it.')
    if not text_of(value):
        raise BlicketError('is not filled in. Write its meaning between the "quotes", or remove the line.')
    return text_of(value)


def plain_codes(texts: pd.Series, rows: pd.DataFrame) -> list[str]:
    """Those `texts`, one for each of the `rows`, that a message may show because they name no one."""
    ids = rows["participant"].array if "participant" in rows else ""
    given = pd.DataFrame({"text": texts.array, "id": ids}).drop_duplicates().astype(str)
    by_code = given.assign(id=given["id"].map(id_key)).groupby(given["text"].map(code_key))
    people = by_code["id"].nunique()
    return [
        text
        for code, text in by_code["text"].first().items()
        if code not in MISSING
        and (
            (people[code] >= _SEVERAL and len(code) <= 60)
            or (number(code) is not None and len(code) <= _CODE_DIGITS)
            or (len(code) == 1 and code.isascii())
            or code in (*YES_NO, *UNSURE)
        )
    ]


def template(tables: Mapping[str, Mapping[str, str]], **hints: str) -> str:
    """The end of an error: a mapping to fill in, with a comment on each table, usual or from `hints`."""
    lines = ["Save this as mapping.toml, fill it in, and give it with --mapping (in Python, mapping=):"]
    for table, entries in tables.items():
        lines += ["", f"[{table}]  # {(_HINTS | hints)[table]}"]
        for key, value in list(entries.items())[:60]:
            name = key if table == "columns" else json.dumps(key[:80], ensure_ascii=False)
            lines.append(f"{name} = {json.dumps(value[:80], ensure_ascii=False)}")
    lines += ["", "# Text that could identify someone is not listed. Add any that is a code."]
    return "\n".join(lines)
