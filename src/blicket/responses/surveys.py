"""jsPsych's survey trials, which keep a page of answers in one cell: {"D": "Yes", "E": "No"}."""

import json

import numpy as np
import pandas as pd

from blicket.errors import BlicketError
from blicket.responses.mapping import Codebook, template
from blicket.responses.questions import Questions
from blicket.responses.rows import parse_distinct
from blicket.responses.sheets import categorical, check_length
from blicket.text import MISSING, fold, text_of


def survey_answers(cell: str) -> dict[str, str]:
    """The answers by their questions' names, or nothing if the cell is not a survey's."""
    try:
        page = json.loads(cell) if cell.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    return {
        name: json.dumps(answer, ensure_ascii=False) if isinstance(answer, list) else text_of(answer)
        for name, answer in page.items()
    }


def expand_surveys(rows: pd.DataFrame, book: Codebook, questions: Questions) -> pd.DataFrame:
    """The rows of a jsPsych file, with one for each answer of a survey that names the study's questions."""

    def known(name: str) -> bool:
        return fold(name) in book.questions or questions.knows(name[:200])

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
