"""Rows that are no participants: means and deviations, headings, and the lab's own trial runs."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from blicket.responses.mapping import Codebook
from blicket.responses.placing import is_blank
from blicket.responses.rows import ExclusionLog, parse_rows, refuse
from blicket.text import MISSING, bare, fold, number, quoted

_TOTAL = re.compile(
    r"((grand|overall|group|sub) ?)?(totals?|sum|means?|average|avg|median|proportion|percent(age)?|variance"
    r"|st(d|andard)?\.? ?(dev\w*|err\w*)|mittelwert|summe|gesamt|moyenne|promedio)(?![\w'-])(.*\D|.*=.*)?|%.*"
)
_SPREAD = re.compile(r"m|s\.?d\.?|std\.?|s\.?e\.?m?|n|count|min(imum)?|max(imum)?|range|mode|var|(95% )?ci")
_TRIAL_RUN = re.compile(
    r"(test(ing)?|pilot|debug|demo|example|preview|(correct|answer) \w+)(?![a-z]).*|.*\{\{.*"
)
_SUBTOTAL = re.compile(r"[ _](mean|average|avg|total)\W*$")
_ASIDE = re.compile(r"pilot(?!.?[0-9])|exclu[ds]|dropped|discard|unus|not us")
_AGES = re.compile(r"(.* )?(children|kids|adults|toddlers|preschoolers)\W*|.*year.olds\W*")


def drop_footers(rows: pd.DataFrame, log: ExclusionLog) -> pd.DataFrame:
    if "participant" not in rows:
        return rows
    ids = rows["participant"]
    words = {
        text: fold(text).rstrip(":") for text in ids.cat.categories if not text[-1:].isdigit() or "=" in text
    }
    total, spread = (
        ids.isin([t for t in words if kind.fullmatch(words[t])]).to_numpy() for kind in (_TOTAL, _SPREAD)
    )
    if "condition" in rows:  # the label may be in the next column
        labels = [
            text for text in rows["condition"].cat.categories if _TOTAL.fullmatch(fold(text).rstrip(":"))
        ]
        total = total | ((ids == "") & rows["condition"].isin(labels)).to_numpy()
    if not (total.any() or spread.any()):
        return rows
    # Alone, "SD" may be a child's initials and "Max" a name. They are labels after a total, or after "M".
    mean = ids.isin([text for text in words if words[text] == "m"]).to_numpy()
    total = total | (mean & np.append((spread & ~mean)[1:], False))
    run = np.cumsum(~(total | spread) | (rows["file"] != rows["file"].shift()).to_numpy())
    return log.drop(
        rows, pd.Series(total).groupby(run).cummax().to_numpy(), "a total or mean, not a participant"
    )


def refuse_odd_rows(rows: pd.DataFrame, header: Mapping[str, str], book: Codebook) -> None:
    """Stop at rows whose label may be an ID, but that are unlike the participants' rows."""
    answers = [name for name in header if name.startswith("answer ") or name == "response"]
    if not answers or rows.empty or bare(header["participant"]) in map(bare, book.keep):
        return
    ids = header["participant"]
    otherwise = f'If not, put {quoted(ids)} = "*" under [keep] in a mapping (--mapping).'
    remove = f"If it is, remove it or list its ID under [drop]. {otherwise}"
    answered = ~is_blank(rows, answers)
    trial_runs = _labelled(rows, _TRIAL_RUN.fullmatch)
    if (answered & ~trial_runs).any():
        refuse(
            rows,
            answered & trial_runs,
            f"looks by its ID like a test run, a pilot or an example. {remove}",
            ids,
        )
    refuse(
        rows,
        _headings(rows, answered),
        "looks like a heading that sets the rows below it apart. If it is, remove it, and mark those rows in "
        f"a group or exclude column. {otherwise}",
        ids,
    )
    refuse(
        rows,
        _figures(rows, answers) | _labelled(rows, _SUBTOTAL.search),
        f"looks like a row of means or deviations. {remove}",
        ids,
    )


def _labelled(rows: pd.DataFrame, test: Callable[[str], object], column: str = "participant") -> np.ndarray:
    return parse_rows(rows, [column], lambda text: bool(test(fold(text[:100]))), bool)


def _headings(rows: pd.DataFrame, answered: np.ndarray) -> np.ndarray:
    """Rows with only a label that have answers below them, as "Excluded" or "Adults" may."""
    columns = ["participant", "question", "condition", "group"]
    alone = ~answered & (sum(~is_blank(rows, [name]) for name in columns) <= 1)
    if "trial_type" in rows or not alone.any():  # nobody types into jsPsych's files
        return np.zeros(len(rows), bool)
    forms = pd.Series(parse_rows(rows, ["participant"], _form, object))
    unlike = (np.diff(rows.index, prepend=0) > 1) & ~forms.isin(forms[answered]).to_numpy()
    by_table = pd.Series(answered).groupby(rows["file"].cat.codes.to_numpy())
    above, in_all = by_table.cumsum().to_numpy(), by_table.transform("sum").to_numpy()
    aside = np.any([_labelled(rows, _ASIDE.search, name) for name in columns], axis=0)
    return alone & (above < in_all) & (aside | ((above > 0) & (unlike | _labelled(rows, _AGES.fullmatch))))


def _form(text: str) -> str:
    """An ID with only the pattern of its letters and digits, so that P7 is like P12."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", text))


def _figures(rows: pd.DataFrame, answers: list[str]) -> np.ndarray:
    """Rows of numbers that are last or among numbered IDs, and have a word for an ID or the only fractions."""
    worded = _labelled(rows, re.compile(r"\D+").fullmatch)
    if not worded.any():
        return worded
    values = np.array([parse_rows(rows, [name], _figure, float) for name in answers])
    answered = ~np.isnan(values).all(axis=0)
    possible = (worded & ~np.isinf(values).any(axis=0))[answered]
    fractions = (np.nan_to_num(values, posinf=0) % 1 != 0).any(axis=0) & ("response" not in answers)
    labels = _labelled(rows, _SPREAD.fullmatch) | (fractions & (not fractions[~worded].any()))
    doubtful = possible & labels[answered] & (worded == labels)[answered].all() & (not worded.all())
    table = rows["file"].cat.codes.to_numpy()[answered]
    for unlike in (worded, fractions):
        tail = pd.Series(unlike[answered]).groupby(table).cummax()
        several_above = (~tail).groupby(table).transform("sum") > 1
        doubtful |= (tail & several_above & (possible | ~tail).groupby(table).transform("all")).to_numpy()
    answered[answered] = doubtful
    return answered


def _figure(text: str) -> float:
    """A cell's number; NaN if it is missing, and infinite if it is a word."""
    value = number(text)
    return np.nan if fold(text) in MISSING else np.inf if value is None else value
