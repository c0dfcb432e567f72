"""What unknown columns probably are. A guess is only ever shown, in a note or a mapping to fill in."""

import re
from collections.abc import Iterator
from typing import NoReturn

from blicket.errors import BlicketError
from blicket.responses.layout import NAMES, TableColumns
from blicket.responses.mapping import IGNORE, Codebook, code_key, condition_tables, plain_codes, template
from blicket.responses.questions import Questions
from blicket.responses.rows import ExclusionLog
from blicket.responses.sheets import FILE, Sheet, read_columns
from blicket.text import UNSURE, YES_NO, bare, fold, number, quoted, squash, yes_or_no

_LIKE = {
    "group": r"group|grp|cohort|population|age.?(band|bin|cat|range)",
    "condition": r"cond",
    "exclude": r"exclu[ds]|(?<![a-z])(drop(ped|out)?|omit(ted)?|discard(ed)?|fuss(ed|y|out)?)(?![a-z])",
    "question": r"item|^frame.?id$",
    "response": r"resp|\.keys$|^value$",
}
# Words that make a column about something, and not the thing itself.
_ABOUT = re.compile(
    r"order|first|second|list|seq|counterbal|version|time|uuid|index|(?<![a-z])rt\b|response__"
)
# What is recorded beside an answer, as in D_rt.
BESIDE = re.compile(
    r"(?<![a-z])(rt|acc|corr)(?![a-z])|correct|accura|confid|latenc|click|submit|expla|why|note"
)
_AGES = re.compile(r"(child|kid|adult|toddler|infant|preschool|teen|adolescent|[0-9]+.?(yo|y|year)s?\b).*")


def likely_question(name: str, questions: Questions) -> str | None:
    """The one question that is a word of a column's name, as D is of `TEST_1_D`."""
    words = set(re.findall(r"[^\W\d_]+", fold(name)))
    found = [label for label in questions.labels if set(squash(label).split()) <= words]
    return max(found, key=len, default=None)


def is_answer(text: str, questions: Questions) -> bool:
    """Whether a judgment could be read as it is."""
    if scale := questions.study.scale:
        return fold(text) in UNSURE or ((value := number(text)) is not None and scale[0] <= value <= scale[1])
    return fold(text) in UNSURE or yes_or_no(text) is not None


def _holds_ages(sheet: Sheet, index: int) -> bool:
    values = set(map(fold, sheet.sample(index)))
    return 1 < len(values) <= 12 and all(map(_AGES.fullmatch, values))


def age_column(sheet: Sheet, columns: TableColumns) -> int | None:
    """A column without a role that holds words such as child and adult, unless the group's does."""
    if "group" in columns.roles and _holds_ages(sheet, columns.roles["group"]):
        return None
    free = (index for index in range(len(sheet.names)) if index not in columns.roles.values())
    return next((index for index in free if _holds_ages(sheet, index)), None)


def holds_questions(sheet: Sheet, columns: TableColumns, questions: Questions) -> bool:
    """Whether a column without a role holds only the study's questions."""
    samples = (sheet.sample(i) for i in range(len(sheet.names)) if i not in columns.roles.values())
    return any(values and all(map(questions.knows, values)) for values in samples)


def assumptions(
    sheet: Sheet, columns: TableColumns, used: set[int], book: Codebook, questions: Questions
) -> Iterator[str]:
    """Say what was assumed, and name ignored columns that look as if they were meant to be read."""
    header, roles = sheet.header, columns.roles
    for role, index in roles.items():
        if role not in book.columns and header[index] == FILE:
            yield "A file with no participant column was read as one participant."
        elif role not in book.columns and bare(header[index]) != NAMES[role][0]:
            yield f"The column {quoted(header[index])} was read as {role}."
    if (ages := age_column(sheet, columns)) is not None and "group" not in book.columns:
        yield f"Age groups are pooled. To keep them apart, map [columns] group = {quoted(header[ages])}."
    near = []
    for index, name in enumerate(sheet.names):
        if index in used or book.question_for(name).question == IGNORE:
            continue
        if (
            ("question" not in roles and likely_question(name, questions))
            or ("exclude" not in roles and re.search(f"clu|{_LIKE['exclude']}", fold(name)))
            or ("group" not in roles and re.search(_LIKE["group"], fold(name)))
        ):
            near.append(quoted(name))
    if near:
        yield f"Columns not read: {', '.join(near[:10])}. If they should be, use a mapping."


def likely_columns(role: str, sheet: Sheet, free: dict[int, str], questions: Questions) -> list[int]:
    """The columns that could have a role: by what they hold, or else by their names."""
    plain = [index for index, name in free.items() if not _ABOUT.search(fold(name).replace("_rt", " rt"))]
    named = [index for index in plain if re.search(_LIKE.get(role, "(?!)"), fold(free[index]))]
    if role == "group":
        held = [index for index in free if _holds_ages(sheet, index)]
        named = [index for index in named if "age" in fold(free[index])] or named
    else:
        known = {"condition": questions.condition, "question": questions.knows}.get(role)
        held = [i for i in plain if known and (values := sheet.sample(i)) and all(map(known, set(values)))]
    return [index for index in held if index in named] or list(dict.fromkeys(held + named))


def ask_for_mapping(sheet: Sheet, columns: TableColumns, book: Codebook, questions: Questions) -> NoReturn:
    """Refuse a table whose columns are unknown, with a mapping filled in as far as is plain."""
    header, asked, needed = sheet.header, columns.questions, list(columns.lacking)
    if not any(sheet.names):
        with sheet.located():
            raise BlicketError("is empty. Check that it is the right file.")
    lacking, found = [f'"{role}"' for role in needed], dict(columns.roles)
    # With no column recognised the "header" may be someone's answers, and none of it is shown.
    is_header = (
        found
        or len(asked) > 1
        or any(re.match("subj|partic|resp|cond|trial|item", fold(name)) for name in sheet.names)
    )
    taken = {*asked, *(index for role, index in found.items() if role != "group")}
    free = {index: name for index, name in enumerate(sheet.names) if is_header and index not in taken}
    likely = {index: label for index, name in free.items() if (label := likely_question(name, questions))}
    unnamed = columns.shape == "wide" and not asked
    if unnamed and not likely and likely_columns("question", sheet, free, questions):
        needed, unnamed = [*needed, "question", "response"], False
    hint = "your file's name for each column"
    for role in (*needed, "group"):
        guesses = [] if role in found else likely_columns(role, sheet, free, questions)
        if len(guesses) == 1:
            found = {other: index for other, index in found.items() if index != guesses[0]} | {
                role: guesses[0]
            }
            del free[guesses[0]]
        elif guesses:
            needed.append(role)
            hint += f"; {role} may be {' or '.join(quoted(header[index]) for index in guesses[:5])}"
    if "group" not in (*found, *needed):
        hint += '; add group = "…" if there are age groups, or they are pooled'
    if "participant" not in found and sheet.file and sheet.file.place:
        hint += f'; participant = "{FILE}" if each file is one'
    tables = {"columns": dict.fromkeys(needed, "") | {role: header[index] for role, index in found.items()}}
    if columns.shape == "wide" and not asked:
        lacking.append(f"any of the questions ({', '.join(questions.labels[:10])})")
    if unnamed:
        asked = [i for i in likely if i not in found.values() and not BESIDE.search(fold(header[i]))]
        guessed = {header[index]: likely[index] for index in asked}
        tables["questions"] = guessed or {f"your column for {label}": label for label in questions.labels}
    coded = {f"answer {index}": index for index in (*asked, found.get("response")) if index is not None}
    values = read_columns({sheet: coded | found}, ExclusionLog())
    if "condition" in found:
        more = condition_tables(values, {role: header[i] for role, i in found.items()}, questions)
        tables["columns"] |= more.pop("columns", {})
        tables |= {name: entries for name, entries in more.items() if entries}
    codes = sorted({code_key(text) for name in coded for text in plain_codes(values[name], values)})
    if "frameid" in map(bare, header):  # frame data have a row for everything that a frame saves
        tables["keep"] = {"key": ""}
    elif len(codes) <= 12 and not all(is_answer(code, questions) for code in codes):
        # Beside an unknown number, even 0 and 1 are in doubt; a rating on the scale is not.
        unknown = [code for code in codes if not (questions.study.scale and is_answer(code, questions))]
        tables["responses"] = {code: "" for code in unknown if code not in (*YES_NO, *UNSURE)}
    conditions = ", ".join(condition.name for condition in questions.study.conditions[:30])
    with sheet.located():
        raise BlicketError(
            f"has no column for {', nor for '.join(lacking)}. A table needs participant, condition and either "
            "question and response or a column for each question; a summary needs condition, question, n and "
            f"yes or mean. Rename the columns, or map them. {template(tables, columns=hint, conditions=conditions)}"
        )
