"""jsPsych's survey trials, which keep a page of answers in one cell: {"D": "Yes", "E": "No"}."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.mapping import Codebook, template
from blicket.responses.questions import Questions
from blicket.responses.rows import joint_codes, parse_distinct, parse_rows, refuse
from blicket.responses.sheets import categorical, check_length
from blicket.text import MISSING, bare, fold, number, text_of


def survey_answers(cell: str) -> dict[str, str]:
    """The answers by their questions' names, or nothing if the cell is not a survey's."""
    try:
        page = json.loads(cell) if cell.startswith("{") else {}
    except ValueError, RecursionError:
        return {}
    return {
        name: json.dumps(answer, ensure_ascii=False) if isinstance(answer, list) else text_of(answer)
        for name, answer in page.items()
    }


def spread_covariates(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """jsPsych's rows, each with the covariates that any trial or survey of that participant gave."""
    person = joint_codes(*(rows[role] for role in ("participant", "group") if role in rows))
    for name in names:

        def read(own: str, cell: str, key: str = bare(name)) -> str:
            answers = (answer for field, answer in survey_answers(cell).items() if bare(field) == key)
            return next(answers, "") if fold(own) in MISSING else own

        column = f"covariate {name}"
        codes, texts = parse_distinct(rows, [column, "survey"], read)
        if column not in rows and not any(texts):
            raise BlicketError(f'has no column "{name}", and no survey asks it. Check the name.')
        given = pd.Series(categorical(codes, texts))
        given = given.where(given != "")
        first = given.groupby(person).transform("first")
        message = f'"{name}" differs from an earlier row of the same participant. Give each person one value.'
        refuse(rows, given.notna() & (given.astype(object) != first.astype(object)), message)
        rows = rows.assign(**{column: categorical(first.cat.codes.to_numpy(), [*first.cat.categories, ""])})
    return rows


def mark_own_answers(rows: pd.DataFrame, mapped_ratings: bool) -> pd.DataFrame:
    """jsPsych's rows, with no plugin where the answers are in a column of the lab's and are not positions."""

    def differs(question: str, answer: str, position: str) -> bool:
        own, stored = number(answer), number(position)
        if fold(question) in MISSING or own is None:
            return False
        return mapped_ratings if stored is None else own != stored

    plugins, names = rows["trial_type"].cat.codes.to_numpy(), rows["trial_type"].cat.categories
    own = np.isin(plugins, plugins[parse_rows(rows, ["question", "response", "position"], differs, bool)])
    return rows.assign(trial_type=categorical(np.where(own, -1, plugins), [*names, ""]))


def expand_surveys(rows: pd.DataFrame, book: Codebook, questions: Questions) -> pd.DataFrame:
    """The rows of a jsPsych file, with one for each answer of a survey that names the study's questions."""

    def known(name: str) -> bool:
        return fold(name) in book.questions or questions.knows(book.question_for(name[:200]).question)

    def read(question: str, cell: str) -> list[tuple[str, str]]:
        page = survey_answers(cell)
        if (len(page) == 1 and fold(question) not in MISSING) or not any(map(known, page)):
            return [(question, cell)]
        # The page's other answers may identify someone, so only the fact that they were there is kept.
        return [(name, answer) if known(name) else ("", "") for name, answer in page.items()]

    codes, pages = parse_distinct(rows, ["question", "response"], read)
    pairs = [pair for page in pages for pair in page]
    if "question" not in rows and not any(name for name, _ in pairs):
        tables = {"columns": {"question": ""}, "questions": dict.fromkeys(["Q0", "Q1"], "")}
        raise BlicketError(
            'has no column for "question", and no survey trial names a question of the study. '
            f"Map the column or the survey's names, and remove the other table. {template(tables)}"
        )
    sizes = np.array([len(page) for page in pages], int)
    counts = sizes[codes]
    check_length(counts.sum(), "answers")
    row = np.repeat(np.arange(len(rows)), counts)
    pair = np.arange(len(row)) + (sizes.cumsum()[codes] - counts.cumsum())[row]
    return rows.iloc[row].assign(
        question=categorical(pair, (name for name, _ in pairs)),
        response=categorical(pair, (answer for _, answer in pairs)),
    )
