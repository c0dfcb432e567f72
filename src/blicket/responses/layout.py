"""Which column is which, and so whether a table is tidy, wide or a summary."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn

from blicket.errors import BlicketError, did_you_mean
from blicket.responses.mapping import IGNORE, ROLES, Codebook, code_key, plain_codes, template
from blicket.responses.questions import Questions
from blicket.responses.rows import ExclusionLog
from blicket.responses.sheets import Sheet
from blicket.text import fold, quoted, squash

# Other usual names for a role, the most telling first.
_ALSO = {
    "participant": (
        *("participantid", "subject", "subjectid", "subj", "childid", "pid", "id"),
        *("responseid", "prolificpid", "runid"),
    ),
    "response": ("answer", "rating", "buttonpressed", "responses"),
    "trial": ("repetition",),
    "exclude": ("excluded",),
    "outcome": ("activated",),
}
_NAMES = {role: (role.replace("_", ""), *_ALSO.get(role, ())) for role in ROLES}
_PLATFORM = {
    "qualtrics": ("responseid",),
    "status": ("status", "responsetype"),
    "channel": ("distributionchannel",),
    "finished": ("finished",),
    "trial_type": ("trialtype",),
}
_JSPSYCH = {"buttonpressed": "a-button", "timeelapsed": "a-plugin", "internalnodeid": "a-plugin"}
_SHAPING = ("participant", "condition", "question", "response")
_EVERY_SHAPE = ("group", "condition", "phase", "trial", "exclude")


@dataclass(frozen=True)
class TableColumns:
    """Positions in the header: of the columns with a role, of covariates, and of a wide table's questions."""

    shape: Literal["tidy", "wide", "summary"]
    roles: dict[str, int]
    covariates: dict[str, int]
    questions: list[int]
    plugin: str  # stands in for the trial_type of a jsPsych file that has lost it


def _bare(name: str) -> str:
    return squash(name[:200]).replace(" ", "").lstrip("#")


def header_score(names: Sequence[str], book: Codebook, questions: Questions) -> tuple[int, int]:
    """How many of a row's cells name a column that shapes a table, and how many name any known one."""
    bare = {_bare(name) for name in names}
    mapped = len(bare & {_bare(name) for name in (*book.columns.values(), *book.questions)} - {""})
    roles = {role for role in ROLES if bare.intersection(_NAMES[role])}
    asked = sum(questions.knows(name[:200]) for name in set(names))
    own = len(bare & {_bare(name) for name in book.columns.values()})
    return len(roles.intersection(_SHAPING)) + own, len(roles) + mapped + asked


def find_column(header: Sequence[str], name: str) -> int | None:
    """Where the one column of this name is."""
    for simplify in (fold, _bare):
        found = [index for index, column in enumerate(header) if simplify(column) == simplify(name)]
        if len(found) > 1:
            raise BlicketError(f"two columns are named {quoted(header[found[0]])}. Rename or remove one.")
        if found:
            return found[0]
    return None


def find_roles(header: Sequence[str], book: Codebook, wanted: Sequence[str]) -> dict[str, int]:
    """The positions of the wanted roles that the header has. The mapping's names come first."""
    roles = {role: find_column(header, name) for role, name in book.columns.items() if role in wanted}
    taken = roles.values()
    free = ["" if i in taken or fold(name) in book.questions else name for i, name in enumerate(header)]
    present = {_bare(name) for name in free}
    for role in wanted:
        if roles.get(role) is None:
            roles[role] = next((find_column(free, name) for name in _NAMES[role] if name in present), None)
    return {role: index for role, index in roles.items() if index is not None}


def find_columns(
    sheet: Sheet, book: Codebook, questions: Questions, covariates: Sequence[str], log: ExclusionLog
) -> TableColumns:
    """The shape of a table of answers, and which column is which."""
    header = sheet.header
    for role, name in book.columns.items():
        if role in (*_SHAPING, *_EVERY_SHAPE, "n", "yes", "mean", "sd") and find_column(header, name) is None:
            raise BlicketError(
                f"has no column {quoted(name)}, which the mapping gives for {role}. Correct the mapping."
            )
    roles = find_roles(header, book, ("participant", "question", *_EVERY_SHAPE))
    shape: Literal["tidy", "wide", "summary"] = "wide"
    asked: list[int] = []
    bare = [_bare(name) for name in header]
    plugin = next((plugin for name, plugin in _JSPSYCH.items() if name in bare), "")
    jspsych = bool(plugin) or "trialtype" in bare
    if "question" in roles:
        roles |= find_roles(header, book, ["response"])
        figures = find_roles(header, book, ("n", "yes", "mean", "sd")) if "response" not in roles else {}
        # Beside n, a column that is only called "id" numbers the rows.
        if figures and "participant" in roles and _bare(header[roles["participant"]]) == "id":
            del roles["participant"]
        shape = "tidy" if "response" in roles or "participant" in roles else "summary"
    elif not (asked := _question_columns(header, book, questions, set(roles.values()))) and jspsych:
        roles |= find_roles(header, book, ["response"])  # survey trials name their own questions
        shape = "tidy" if "response" in roles else "wide"
    if shape == "summary":
        roles |= figures
        complete = "n" in roles and ("yes" in roles or "mean" in roles)
    elif shape == "tidy":
        complete = "participant" in roles and "response" in roles
    else:
        _check_mapped(header, book)
        complete = "participant" in roles and bool(asked)
    if not complete or ("condition" not in roles and len(questions.study.conditions) > 1):
        _ask_for_mapping(sheet, book, questions, shape, roles, asked)
    named = {name: _find_covariate(header, name) for name in covariates}
    log.notes += _assumptions(header, book, questions, roles, {*roles.values(), *asked, *named.values()})
    roles |= {role: bare.index(name) for role, names in _PLATFORM.items() for name in names if name in bare}
    return TableColumns(shape, roles, named, asked, "" if "trial_type" in roles else plugin)


def _find_covariate(header: Sequence[str], name: str) -> int:
    if (found := find_column(header, name)) is None:
        hint = did_you_mean(name, header) or "Check the name."
        raise BlicketError(f'has no column "{name}". {hint}')
    return found


def _check_mapped(header: Sequence[str], book: Codebook) -> None:
    for name, mapped in book.questions.items():
        if mapped.question != IGNORE and name not in map(fold, header):
            raise BlicketError(f"has no column {quoted(name)}, which the mapping lists. Correct the mapping.")


def _question_columns(
    header: Sequence[str], book: Codebook, questions: Questions, taken: set[int]
) -> list[int]:
    columns = []
    for index, name in enumerate(header):
        question = book.question_for(name).question
        if index not in taken and question != IGNORE and (question != name or questions.knows(name)):
            if fold(name) in map(fold, header[:index]):
                raise BlicketError(
                    f"two columns are named {quoted(name)}. Remove one, or name each with its phase, "
                    'as in "test:D", or rename them and give each a trial in a mapping.'
                )
            columns.append(index)
    return columns


def _likely_question(name: str, questions: Questions) -> str | None:
    """The one question that is a word of a column's name, as D is of `TEST_1_D`."""
    words = set(re.findall(r"[^\W\d_]+", fold(name)))
    found = [label for label in questions.labels if set(squash(label).split()) <= words]
    return max(found, key=len, default=None)


def _assumptions(
    header: Sequence[str], book: Codebook, questions: Questions, roles: dict[str, int], used: set[int]
) -> Iterator[str]:
    """Say what was assumed, and name ignored columns that look as if they were meant to be read."""
    for role, index in roles.items():
        if role not in book.columns and _bare(header[index]) != _NAMES[role][0]:
            yield f"The column {quoted(header[index])} was read as {role}."
    parts = [part for role, part in (("group", "group"), ("exclude", "clu")) if role not in roles]
    near = []
    for index, name in enumerate(header):
        if index in used or book.question_for(name).question == IGNORE:
            continue
        like_a_question = "question" not in roles and _likely_question(name, questions)
        if like_a_question or any(part in fold(name) for part in parts):
            near.append(quoted(name))
    if near:
        yield f"Columns not read: {', '.join(near[:10])}. If they should be, use a mapping."


def _ask_for_mapping(
    sheet: Sheet, book: Codebook, questions: Questions, shape: str, roles: dict[str, int], asked: list[int]
) -> NoReturn:
    """Refuse a table whose columns are unknown, with a mapping filled in as far as names suggest."""
    header, conditions = sheet.header, [condition.name for condition in questions.study.conditions]
    needed = {
        "tidy": ["participant", "question", "response"],
        "wide": ["participant"],
        "summary": ["question", "n", "mean" if "mean" in roles else "yes"],
    }[shape]
    if len(conditions) > 1:
        needed.append("condition")
    lacking = [f'"{role}"' for role in needed if role not in roles]
    found = dict(roles)
    # With no column recognised the "header" may be someone's answers, and none of it is shown.
    free = {index: name for index, name in enumerate(header) if roles and index not in roles.values()}
    for role, part in (("group", "group"), ("condition", "cond"), ("question", "item"), ("response", "resp")):
        alike = [index for index, name in free.items() if part in fold(name)]
        if alike and role in (*needed, "group"):
            found.setdefault(role, alike[0])
    columns = dict.fromkeys(needed, "") | {role: header[index] for role, index in found.items()}
    tables = {"columns": columns}
    if shape == "wide" and not asked:
        lacking.append(f"any of the questions ({', '.join(questions.labels[:10])})")
        likely = {index: _likely_question(name, questions) for index, name in free.items()}
        asked = [index for index, label in likely.items() if label and index not in found.values()]
        guessed = {header[index]: likely[index] or "" for index in asked}
        tables["questions"] = guessed or {f"your column for {label}": label for label in questions.labels}
    coded = {str(index): index for index in (*asked, found.get("response")) if index is not None}
    values = sheet.read_columns(coded | found)
    for table, names in (("conditions", ["condition"]), ("responses", list(coded))):
        texts = [text for name in names if name in values for text in plain_codes(values[name], values)]
        codes = sorted(set(map(code_key, texts)))
        if 0 < len(codes) <= 12 and not all(map(questions.condition, codes)):
            tables[table] = dict.fromkeys(codes, "")
    to_fill_in = template(tables, conditions=", ".join(conditions[:30]))
    raise BlicketError(
        f"has no column for {', nor for '.join(lacking)}. A table needs participant, condition and either "
        "question and response or a column for each question; a summary needs condition, question, n and "
        f"yes or mean. Rename the columns, or map them. {to_fill_in}"
    )
