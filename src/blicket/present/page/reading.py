"""The uploads as they are read now: what is in them, what we guess, and the counts that result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

import blicket
from blicket.errors import BlicketError
from blicket.present.page import comparisons, drafts
from blicket.present.page.actions import Page
from blicket.present.page.messages import plain
from blicket.present.page.work import Data
from blicket.text import fold, text_of

SCALE = ("scale", "")  # among the guesses
_ROUNDS = 4  # of guesses, since the sheet shows the columns, and those the codes
_LISTED_HERE = "`summarize` lists them"  # a note on what was left out
_MAX_OPTIONS = 256  # in a list of meanings
_MAX_COUNT = 30  # offered as a code's meaning
_HEADINGS = {key: key.title() for key in ("group", "condition", "phase", "question")}
_HEADINGS |= {
    "n": "Answers",
    "yes": "Yes",
    "mean": "Mean",
    "sd": "SD",
    "unsure": "Unsure",
    "missing": "Missing",
}

type Records = Sequence[dict[str, Any]]


@dataclass
class Reading:
    """The `outline` of the answers, and their `summary` or else the `problem`, which a `column` may settle."""

    outline: dict[str, Records] = field(default_factory=lambda: defaultdict(list))
    summary: dict[str, Records] = field(default_factory=dict)
    people: dict[str, int | None] = field(default_factory=dict)  # in each group; None in summaries
    ratings: tuple[float, float] | None = None  # the lowest and the highest given
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    column: str | None = None

    def column_for(self, role: str) -> str:
        return next((row["column"] for row in self.outline["columns"] if role in row["roles"]), "")

    def headings(self) -> dict[str, str]:
        """Those of the counts' columns that tell something."""
        seen = {key: {row.get(key) for row in self.summary["responses"]} - {None} for key in _HEADINGS}
        seen["unsure"] -= {0}
        return {
            key: text
            for key, text in _HEADINGS.items()
            if len(seen[key]) > (1 if key in ("group", "phase") else 0)
        }

    def left_out(self) -> list[tuple[str, int, list[str]]]:
        """Each reason, how often it applies, and where."""
        places = defaultdict(list)
        for row in self.summary["left_out"]:
            places[row["reason"]].append(f"{row.get('file', '')} row {row['row']}".strip())
        return [(reason, len(rows), list(Counter(rows))) for reason, rows in places.items()]


def reading_options(page: Page, study: blicket.Study) -> dict[str, Any]:
    """The arguments of `read_responses`, apart from the study."""
    data = page.data
    paths = {
        holds: [str(page.visit.path(upload)) for upload in data.files if upload.holds == holds]
        for holds in ("answers", "events")
    }
    return {
        "source": paths["answers"],
        "events": paths["events"] or None,
        "mapping": {table: entries for table, entries in data.mapping.items() if entries},
        "sheet": data.sheets or None,
        "covariates": list(
            {fold(name): name for name in (data.covariate, *study.covariates) if name}.values()
        ),
        "same_people": {"": None, "same": True, "different": False}[data.same_people],
    }


def read(page: Page) -> Reading | None:
    """The reading, after taking up any guesses; None until there are answers to read."""
    if page.visit.missing() or not any(upload.holds == "answers" for upload in page.data.files):
        return None
    keys = drafts.study_keys(page.work)
    _mark_scale(page)
    if (key := msgspec.json.encode([keys, page.data])) not in page.visit.readings:
        reading = _read(page, blicket.load_study(keys))
        key = msgspec.json.encode([keys, page.data])
        page.visit.readings = {key: reading}
    return page.visit.readings[key]


def _mark_scale(page: Page) -> None:
    """Ratings from 1 to 7 can be read on a scale of 0 to 10 without any error, so ours counts as a guess."""
    page.data.guessed = [guess for guess in page.data.guessed if guess != SCALE]
    if drafts.has_starting_scale(page.work) and not page.data.is_scale_confirmed:
        page.data.guessed.insert(0, SCALE)


def _read(page: Page, study: blicket.Study) -> Reading:
    reading = Reading()
    try:
        for _ in range(_ROUNDS):
            reading.outline = _outline(page, study)
            if not _take_guesses(page.data, reading.outline["guesses"]):
                break
        # On their own screen, people need their files' names. The report has only their numbers.
        responses = blicket.read_responses(study=study, name_files=True, **reading_options(page, study))
    except BlicketError as error:
        reading.problem, reading.column = plain(error), error.column
        if error.column:
            with suppress(BlicketError):
                reading.outline = _outline(page, study, error.column)
        return reading
    summary = blicket.summarize(study, responses)
    reading.summary, reading.ratings = dict(summary.tables), _range_of_ratings(responses)
    reading.notes = [plain(note) for note in summary.notes if _LISTED_HERE not in note]
    people = responses.answers.groupby("group", observed=True)["person"].nunique()
    reading.people = {
        group: int(people[group]) if responses.has_people else None for group in responses.groups
    }
    return reading


def _range_of_ratings(responses: blicket.Responses) -> tuple[float, float] | None:
    study, answers = responses.study, responses.answers
    rated = {
        item.question.label for item in study.items if study.answer_type(item.question).limits == study.scale
    }
    values = answers["value"][answers["question"].isin(rated)]
    return (values.min(), values.max()) if len(values) and responses.has_people else None


def _outline(page: Page, study: blicket.Study, *listed: str) -> dict[str, Records]:
    options = reading_options(page, study)
    wanted = {name: options[name] for name in ("source", "mapping", "sheet", "covariates")}
    return dict(blicket.outline_responses(study=study, values=[*page.data.filters, *listed], **wanted).tables)


def _take_guesses(data: Data, guesses: Records) -> bool:
    """Fill in those for which there is no entry. Returns whether there were any."""
    before = len(data.guessed)
    for guess in guesses:
        table, key = guess["table"], guess["key"]
        if table == "sheet":
            data.sheets = [key]
        elif fold(key) in map(fold, data.mapping.get(table, ())):
            continue
        else:
            data.mapping.setdefault(table, {})[key] = msgspec.to_builtins(guess["value"])
        data.guessed.append((table, key))
    return len(data.guessed) > before


def question_options(study: blicket.Study) -> dict[str, str]:
    """What a column can hold, by its value in a list. A set may have a column for each of its objects."""
    options = {name: name for name in comparisons.question_names(study)}
    for question in [item.question for item in study.items if item.question.type.is_set]:
        options |= {
            f"{question.label}\t{name}": f"{question.label}: {name} was chosen" for name in question.objects
        }
    return options


def meanings(study: blicket.Study) -> dict[str, dict[str, str]]:
    """For each table of a mapping, what a code can mean."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    found["conditions"] = {each.name: each.name for each in study.conditions}
    found["phases"] = {item.place["phase"]: item.place["phase"] for item in study.items}
    found["covariates"] = {"missing": "missing"}
    found["exclude"] = {"yes": "excluded", "no": "kept"}
    for question in dict.fromkeys(item.question for item in study.items):
        answers = study.answer_type(question)
        low, high = answers.limits
        if answers.is_binary:
            options = ["yes", "no"]
        elif answers.is_choice:
            options = list(question.options)
        else:
            whole = range(int(low), int(_MAX_COUNT if answers.is_count else high) + 1)
            options = [text_of(value) for value in whole[:_MAX_OPTIONS] if low <= value <= high]
        found[answers.mapping_table] |= {option: "nothing" if option == "_" else option for option in options}
    for table in ("responses", "counts", "choices"):
        found[table] |= {"unsure": "unsure", "missing": "missing"}
    return found
