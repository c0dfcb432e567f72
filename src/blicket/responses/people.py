"""Individual people's rows: who is who, and what they answered."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, at
from blicket.responses.choices import translate_set
from blicket.responses.mapping import Codebook, code_key, plain_codes, template
from blicket.responses.placing import is_blank, number_trials
from blicket.responses.platforms import SESSION
from blicket.responses.questions import Questions
from blicket.responses.rows import (
    ExclusionLog,
    first_rows,
    joint_codes,
    parse_distinct,
    parse_rows,
    refuse_repeats,
)
from blicket.responses.surveys import survey_answers
from blicket.study import Question, Study
from blicket.study.questions import UnknownCode
from blicket.text import MISSING, UNSURE, fold, id_key, number, yes_or_no

UNSURE_VALUE = math.inf  # no answer is infinite; a missing one is NaN


def identify(rows: pd.DataFrame, same_people: bool | None, log: ExclusionLog) -> pd.DataFrame:
    """The rows with a code for each `person`, who is an ID within a group, and for each `individual`."""
    codes, texts = parse_distinct(rows, ["participant"], fold)
    spelled = joint_codes(np.array(texts, object))[codes]
    keys = joint_codes(np.array([id_key(text) for text in texts], object))[codes]
    person = joint_codes(rows["group"], spelled)
    individual = joint_codes(spelled) if same_people else person
    first = first_rows(individual)
    refuse_repeats(
        rows.iloc[first],
        joint_codes(keys[first]) if same_people else joint_codes(rows["group"].iloc[first], keys[first]),
        "the participant IDs differ only in zeros, so they may be one person or two. "
        "Write one person's ID the same way throughout, and give two people clearly different IDs.",
    )
    recurring = int((np.bincount(keys[first_rows(person)]) > 1).sum())
    if same_people and not recurring:
        raise BlicketError("the groups are said to have the same people, but no ID is in two. Check the IDs.")
    if recurring and same_people is None:
        log.notes.append(
            f"{recurring} ID(s) appear in more than one group, and are taken to be different people. Say which "
            "is right with --same-people or --different-people (in Python, same_people=True or False)."
        )
    return rows.assign(person=person, individual=individual)


def drop_empty_visits(rows: pd.DataFrame, questions: Questions, log: ExclusionLog) -> pd.DataFrame:
    """The rows without the false starts of a child who came back. Answers from two visits are refused."""
    if "session" not in rows:
        return rows
    known = "child" in rows and (rows["child"] != "").all()  # even if a mapping takes each visit for a person
    person = joint_codes(rows["child"], rows["group"]) if known else rows["person"].to_numpy()
    rows = rows.assign(child=person)
    visit = joint_codes(person, rows["session"])
    answered = np.bincount(visit, ~is_blank(rows, ["response"]))[visit] > 0
    first = visit == pd.Series(visit).groupby(person).transform("first").to_numpy()
    rows = log.drop(
        rows, ~answered & ((np.bincount(person, answered)[person] > 0) | ~first), "a visit with no answers"
    )
    visits = rows.iloc[first_rows(joint_codes(rows["child"], rows["session"]))]
    # A study of several visits says so, by numbering the trials or with conditions that share people.
    shared = {condition.name for arm in questions.study.arms if len(arm) > 1 for condition in arm}
    planned = [
        visits["condition"].astype(str).where(visits["condition"].isin(shared), ""),
        *([visits["trial"]] if "trial" in rows else []),
    ]
    refuse_repeats(
        visits,
        joint_codes(visits["child"], *planned),
        "one child took part twice, and would give a second answer to the same questions. Mark one visit in an "
        f'exclude column, or list it in a mapping, as in [drop] {SESSION} = ["…"].',
    )
    return rows


def read_answers(rows: pd.DataFrame, book: Codebook, questions: Questions, log: ExclusionLog) -> pd.DataFrame:
    """The rows with `trial`, `value`, `count` and `sd`. Missing and unsure answers are still among them."""
    study = questions.study
    asked = list(dict.fromkeys(cell.question for cell in questions.cells))
    which = np.array([asked.index(cell.question) for cell in questions.cells])[rows["cell"]]

    def read(index: int, text: str, plugin: str) -> float:
        try:
            with at(f"question {asked[index].label}"):
                return parse_answer(asked[index], text, plugin, book, study)
        except UnknownCode as error:
            table = asked[index].type.mapping_table
            alike = rows[np.array([other.type.mapping_table == table for other in asked])[which]]
            answers = alike["response"].map(lambda text: next(iter(survey_answers(text).values()), text))
            codes = map(code_key, plain_codes(answers, alike)[:12])
            entries = {code: book.codes.get(table, {}).get(code, "") for code in codes}
            frames = (
                "event" in rows and not book.keep
            )  # frame data have a row for everything that a frame saves
            error.args = (f"{error} {template({'keep': {'key': ''}} if frames else {table: entries})}",)
            raise

    value = parse_rows(rows.assign(which=which), ["which", "response", "trial_type"], read, float)
    if "buttons" in rows:
        _refuse_moved_buttons(rows)
    refuse_repeats(
        rows,
        joint_codes(rows["person"], rows["cell"], rows["asking"]),
        "one participant answers the same question twice. If it was asked again, number the askings in a "
        "trial column; if these are two people, give them different IDs; otherwise remove one, or select "
        "rows under [keep] or [drop] in a mapping.",
    )
    judged = value[np.array([question.type.is_binary for question in asked])[which]]
    log.notes += _doubts(judged, study)
    return rows.assign(value=value, trial=number_trials(rows, rows["person"].to_numpy()), count=1, sd=np.nan)


def _refuse_moved_buttons(rows: pd.DataFrame) -> None:
    """One mapping cannot translate positions where the buttons' order was counterbalanced."""

    def is_position(plugin: str, text: str, buttons: str) -> bool:
        return "button" in fold(plugin) and number(text) is not None and fold(buttons) not in MISSING

    rows = rows[parse_rows(rows, ["trial_type", "response", "buttons"], is_position, bool)]
    orders = rows.iloc[first_rows(joint_codes(rows["cell"], rows["buttons"]))]
    refuse_repeats(
        orders,
        joint_codes(orders["cell"]),
        "the buttons differ, so one position may stand for two answers. Give a column with the chosen button's "
        'label as the response. If the positions do agree, put the buttons\' column = "*" under [keep].',
    )


def _doubts(judged: np.ndarray, study: Study) -> Iterator[str]:
    """Signs that judgments which could be read were coded another way."""
    given = judged[np.isfinite(judged)]
    if not len(given):
        return
    if not study.scale and given.min() == 1 and np.isnan(judged).any():
        yield 'No answer is "no", and blanks count as missing. If a blank means no, map "" = "no".'
    if study.scale and study.scale[1] > 2 and given.max() <= 1:
        yield "No rating is above 1. Check that the answers are on the stated scale."


def _unwrap(text: str) -> str:
    """The answer inside what a jsPsych survey with one question stores: {"Q0": "Yes"}."""
    answers = list(survey_answers(text).values())
    if len(answers) > 1:
        raise BlicketError(
            "is a survey with several answers, and none is named for a question of the study. "
            'Say which is which in a mapping, as in [questions] Q0 = "D".'
        )
    return answers[0] if answers else text


def parse_answer(question: Question, cell: str, plugin: str, book: Codebook, study: Study) -> float:
    """An answer's value: NaN if it is missing, and `UNSURE_VALUE` if it is unsure."""
    raw, plugin = _unwrap(cell), fold(plugin)
    answers = study.answer_type(question)
    codes = book.codes.get(answers.mapping_table, {})
    text = translate_set(raw, codes) if answers.is_set else codes.get(code_key(raw), raw)
    if (word := fold(text)) in MISSING or word in UNSURE:
        if answers.is_set and word.isalpha() and set(word) <= set(map(fold, question.objects)):
            as_set = "&".join(text)
            raise BlicketError(f'the answer may be a set or no answer. Write "{as_set}" or "missing".')
        return math.nan if word in MISSING else UNSURE_VALUE
    if code_key(raw) not in codes and number(text) is not None:
        if "button" in plugin or "likert" in plugin or (answers.is_binary and plugin):
            raise UnknownCode(
                "the answer is the position of a jsPsych button or key, counted from 0, and the file does not "
                "say what that one meant."
            )
        mapped = (meaning for code, meaning in codes.items() if number(code) is not None)
        if answers.is_binary and any(yes_or_no(meaning) is not None for meaning in mapped):
            text = ""  # once a mapping gives some number for yes or no, 0 and 1 no longer go without saying
    return answers.parse(text, question)
