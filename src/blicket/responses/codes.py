"""The codes in a table's columns, with their counts and what the reader makes of them."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.covariates import USUAL_CODE
from blicket.responses.mapping import IGNORE, Codebook, code_key, value_key
from blicket.responses.people import UNSURE_VALUE, parse_answer
from blicket.responses.questions import Questions
from blicket.responses.screening import is_excluded
from blicket.responses.surveys import survey_answers
from blicket.results import Record
from blicket.study import Question
from blicket.text import MISSING, fold, number, text_of


def _counts(texts: pd.Series, key: Callable[[str], str] = code_key) -> Iterator[tuple[str, int]]:
    """Each value in its commonest spelling, with the number of rows that have it in any."""
    found: dict[str, tuple[str, int]] = {}
    for text, count in texts.astype(object).value_counts().items():
        spelling, earlier = found.get(key(text), (text, 0))
        found[key(text)] = spelling, earlier + count
    return iter(found.values())


def _code(table: str, text: str, count: int, meaning: str | None) -> Record:
    return {"table": table, "code": text, "count": count, "meaning": meaning}


def column_values(name: str, texts: pd.Series, book: Codebook) -> Iterator[Record]:
    """A column's values, and whether the mapping keeps the rows that have them."""
    keep, drop = book.keep.get(name, ["*"]), book.drop.get(name, [])
    for text, count in _counts(texts, value_key):
        kept = ("*" in keep or value_key(text) in keep) and value_key(text) not in drop
        yield {"column": name, "value": text, "count": count, "kept": kept}


def exclusion_codes(rows: pd.DataFrame, book: Codebook) -> Iterator[Record]:
    for text, count in _counts(rows["exclude"]) if "exclude" in rows else ():
        meaning = None
        with suppress(BlicketError):
            meaning = "yes" if is_excluded(book.translate("exclude", text)) else "no"
        yield _code("exclude", text, count, meaning)


def place_codes(rows: pd.DataFrame, book: Codebook, questions: Questions) -> Iterator[Record]:
    """The codes of conditions, groups and phases. A blank is none."""
    phases = {fold(cell.phase): cell.phase for cell in questions.cells}
    meanings: dict[str, Callable[[str], str | None]] = {
        "condition": lambda name: found.name if (found := questions.condition(name)) else None,
        "group": str,
        "phase": lambda name: phases.get(fold(name)),
    }
    for role, meaning in meanings.items():
        for text, count in _counts(rows[role]) if role in rows else ():
            if fold(name := book.translate(f"{role}s", text)) not in MISSING or questions.condition(name):
                yield _code(f"{role}s", text, count, IGNORE if name == IGNORE else meaning(name))


def covariate_codes(rows: pd.DataFrame, book: Codebook) -> Iterator[Record]:
    """What is not plainly a covariate's value: words, and numbers that often stand for a missing one."""
    columns = [rows[name].astype(object) for name in rows if name.startswith("covariate ")]
    listed = book.codes.get("covariates", {})
    for text, count in _counts(pd.concat(columns)) if columns else ():
        code = code_key(text)
        if code not in MISSING and (code in listed or number(code) is None or USUAL_CODE.fullmatch(code)):
            yield _code("covariates", text, count, listed.get(code))


def question_names(rows: pd.DataFrame, book: Codebook, questions: Questions) -> Iterator[Record]:
    """The names in a question column."""
    for text, _ in _counts(rows["question"], fold):
        if fold(text) not in MISSING:
            yield describe_question(text, book, questions)


def unknown_survey_names(rows: pd.DataFrame, book: Codebook, questions: Questions) -> Iterator[Record]:
    """The names in jsPsych's surveys, such as Q0, that stand for no question yet."""
    for name in dict.fromkeys(name for cell in rows["response"].unique() for name in survey_answers(cell)):
        if not (record := describe_question(name, book, questions))["question"]:
            yield record


def describe_question(name: str, book: Codebook, questions: Questions) -> Record:
    """What a column's name or a question's code stands for. Its `question` is None if the study asks none such."""
    mapped = book.question_for(name)
    question, labels = mapped.question, {fold(label): label for label in questions.labels}
    is_known = question == IGNORE or questions.knows(questions.split_option(question)[0])
    return {
        "name": name,
        **vars(mapped),
        "question": labels.get(fold(question), question) if is_known else None,
    }


def answer_codes(rows: pd.DataFrame, book: Codebook, questions: Questions) -> Iterator[Record]:
    """The codes among the answers, from a row for each. One that any of its questions refuses has no meaning."""
    names = [name for name in ("question", "response", "trial_type") if name in rows]
    found: dict[tuple[str, str], tuple[str, int, set[str | None]]] = {}
    for (name, cell, *plugin), count in rows[names].astype(object).value_counts().items():
        if asked := {each.question for each in questions.named(book.question_for(name).question)}:
            text = next(iter(survey_answers(cell).values()), cell)
            key = next(iter(asked)).type.mapping_table, code_key(text)
            spelling, earlier, meanings = found.get(key, (text, 0, set()))
            # A name such as make_go is about other objects in other conditions, and need fit only one.
            read = (_meaning(question, cell, "".join(plugin), book, questions) for question in asked)
            found[key] = spelling, earlier + count, meanings | {min(filter(None, read), default=None)}
    for (table, _), (text, count, meanings) in found.items():
        yield _code(table, text, count, None if None in meanings else " or ".join(sorted(map(str, meanings))))


def _meaning(question: Question, cell: str, plugin: str, book: Codebook, questions: Questions) -> str | None:
    try:
        value = parse_answer(question, cell, plugin, book, questions.study)
    except BlicketError:
        return None
    answers = questions.study.answer_type(question)
    if math.isnan(value):
        return "missing"
    if value == UNSURE_VALUE:
        return "unsure"
    if answers.is_binary:
        return "yes" if value else "no"
    return question.options[int(value)] if answers.is_choice else text_of(value)
