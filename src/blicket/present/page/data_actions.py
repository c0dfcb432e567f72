"""The actions that add uploads and say how to read them. Most change one entry of the mapping."""

import tomllib
from typing import Any

import msgspec
import tomli_w

from blicket.errors import BlicketError
from blicket.present.page.actions import Page, action, content_of
from blicket.present.page.messages import NO_ROOM
from blicket.present.page.reading import SCALE, Reading, read
from blicket.present.page.work import MAX_FILES, MAX_MEGABYTES, Data, Upload
from blicket.text import fold

_IGNORE = "ignore"
_CODES = {"condition": "conditions", "group": "groups", "phase": "phases", "exclude": "exclude"}


def _reading(page: Page) -> Reading:
    return read(page) or Reading()


def _enter(data: Data, table: str, key: str, value: Any) -> None:
    """Set an entry, which is then no guess, or with nothing remove it."""
    entries = {own: old for own, old in data.mapping.pop(table, {}).items() if fold(own) != fold(key)}
    if entries := entries | ({key: value} if value else {}):
        data.mapping[table] = entries
    data.guessed = [(own, name) for own, name in data.guessed if (own, fold(name)) != (table, fold(key))]


def _drop_guesses(data: Data) -> None:
    """They were made for other tables."""
    for table, key in data.guessed:
        if table == "sheet":
            data.sheets = []
        _enter(data, table, key, None)


@action
def add_files(page: Page, holds: str, files: list[dict[str, Any]]) -> None:
    try:
        added = msgspec.convert([file | {"holds": holds} for file in files], list[Upload])
    except msgspec.ValidationError:
        raise BlicketError("a file's name is too long, or has a colon or a slash. Rename it.") from None
    uploads = [*page.data.files, *added]
    if len(uploads) > MAX_FILES or sum(upload.size for upload in uploads) > MAX_MEGABYTES * 2**20:
        raise BlicketError(
            f"the page takes at most {MAX_FILES:,} files and {MAX_MEGABYTES} MB in all, so nothing was added. "
            "Save only the answers, as CSV, or put them in a zip."
        )
    page.data.files = uploads
    _drop_guesses(page.data)


@action
def remove_files(page: Page, ids: list[str]) -> None:
    page.data.files = [upload for upload in page.data.files if upload.id not in ids]
    _drop_guesses(page.data)
    if not any(upload.holds == "answers" for upload in page.data.files):
        page.data.sheets, page.data.filters = [], []


@action
def lose_files(page: Page, ids: list[str], is_disk_full: bool) -> None:
    remove_files(page, ids)
    page.notice = NO_ROOM if is_disk_full else "A file could not be read from your computer. Choose it again."


@action
def set_sheet(page: Page, name: str, is_read: bool) -> None:
    sheets = _reading(page).outline["sheets"]
    _drop_guesses(page.data)
    page.data.sheets = [row["sheet"] for row in sheets if (is_read if row["sheet"] == name else row["read"])]


@action
def set_role(page: Page, role: str, column: str) -> None:
    data, reading = page.data, _reading(page)
    _enter(data, "columns", role, column)
    data.mapping.pop(_CODES.get(role, ""), None)  # they were another column's codes
    data.guessed = [(table, key) for table, key in data.guessed if table != _CODES.get(role)]
    for row in () if column else reading.outline["columns"]:
        # Otherwise its name alone would give it the role again.
        if row["roles"] == (role,) and row["column"] not in data.mapping.get("questions", ()):
            _enter(data, "questions", row["column"], _IGNORE)


@action
def set_question(page: Page, name: str, part: str, value: str) -> None:
    """One part of what a column or a question's code stands for."""
    row = next((row for row in _reading(page).outline["questions"] if row["name"] == name), {})
    parts = {key: row.get(key) for key in ("question", "option", "phase", "condition", "trial")} | {
        part: value
    }
    if part == "question":
        parts["question"], _, parts["option"] = value.partition("\t")
        parts["phase"] = ""
    entry = {key: text for key, own in parts.items() if (text := (own or "").strip())}
    _enter(
        page.data, "questions", name, _IGNORE if parts["question"] == _IGNORE else parts["question"] and entry
    )


@action
def ignore_other_questions(page: Page) -> None:
    for row in _reading(page).outline["questions"]:
        if not row["question"]:
            _enter(page.data, "questions", row["name"], _IGNORE)


@action
def set_code(page: Page, table: str, code: str, meaning: str) -> None:
    _enter(page.data, table, code, meaning.strip())


@action
def add_filter(page: Page, column: str) -> None:
    if column and column not in page.data.filters:
        page.data.filters.append(column)


@action
def remove_filter(page: Page, column: str) -> None:
    page.data.filters = [name for name in page.data.filters if name != column]
    for table in ("keep", "drop"):
        _enter(page.data, table, column, None)


@action
def set_kept(page: Page, column: str, value: str, is_kept: bool) -> None:
    """Rows are dropped by value, so that the reader still asks about any other that it doubts."""
    rows = [row for row in _reading(page).outline["values"] if row["column"] == column]
    dropped = [row["value"] for row in rows if not (is_kept if row["value"] == value else row["kept"])]
    add_filter(page, column)
    _enter(page.data, "drop", column, dropped)
    if column in page.data.mapping.get("keep", ()):
        count_the_rest(page, column)


@action
def count_the_rest(page: Page, column: str) -> None:
    _enter(page.data, "keep", column, "*")


@action
def accept_guesses(page: Page) -> None:
    page.data.is_scale_confirmed |= SCALE in page.data.guessed
    page.data.guessed = []


@action
def forget_mapping(page: Page) -> None:
    page.data = Data(page.data.files)


@action
def open_mapping(page: Page, file: dict[str, str]) -> None:
    try:
        tables = msgspec.convert(
            tomllib.loads(content_of(file).decode("utf-8-sig")), dict[str, dict[str, Any]]
        )
    except ValueError, RecursionError, msgspec.ValidationError:
        raise BlicketError(
            f"{file['name']} is not a saved mapping. Choose one that this page saved."
        ) from None
    page.data.mapping = {fold(name): entries for name, entries in msgspec.to_builtins(tables).items()}
    page.data.guessed = [guess for guess in page.data.guessed if guess[0] == "sheet"]  # no mapping has sheets


@action
def save_mapping(page: Page) -> None:
    if any(table in page.data.mapping for table, _ in page.data.guessed):
        raise BlicketError(
            "some choices are still our guesses. Check them, and press “These guesses are right”."
        )
    page.download = "mapping.toml", tomli_w.dumps(page.data.mapping)
    page.notice = (
        "The mapping is in your downloads. It has the columns, codes and rows, but no sheets or scale."
    )
