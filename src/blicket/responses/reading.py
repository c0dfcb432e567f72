"""Reading a lab's file, or published results, against a study."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from blicket.errors import BlicketError, as_list, at
from blicket.responses.choices import join_options
from blicket.responses.covariates import read_covariates
from blicket.responses.events import read_events
from blicket.responses.gathering import Gathered, gather
from blicket.responses.mapping import Codebook, MappingSource, load_mapping
from blicket.responses.people import UNSURE_VALUE, drop_empty_visits, identify, read_answers
from blicket.responses.placing import place_people, place_questions, wide_to_long
from blicket.responses.questions import Questions
from blicket.responses.rows import ExclusionLog, first_rows, joint_codes
from blicket.responses.screening import screen
from blicket.responses.sources import Files, TableSource, natural_order, source_name
from blicket.responses.summaries import read_summaries
from blicket.responses.surveys import expand_surveys, mark_own_answers, spread_covariates
from blicket.responses.table import PLACE, Responses
from blicket.results import Record
from blicket.study import Condition, StudySource, load_study
from blicket.study.files import bundled_data
from blicket.study.questions import TEST

type ResponsesSource = Responses | TableSource | None


def read_responses(
    source: ResponsesSource,
    study: StudySource,
    *,
    mapping: MappingSource | None = None,
    events: TableSource | None = None,
    covariates: Sequence[str] = (),
    scale: tuple[float, float] | None = None,
    sheet: str | Sequence[str] | None = None,
    same_people: bool | None = None,
    name_files: bool = False,
) -> Responses:
    """Read people's answers, or summaries of them, and check them against a study.

    Parameters
    ----------
    source
        A CSV, TSV, Excel, SPSS or jsPsych JSON file, a folder or zip of them, a list of paths, or a DataFrame;
        in tidy, wide or summary form. None means a bundled study's own results.
    study
        What was shown and asked.
    mapping
        A file or dictionary that translates a lab's column names and codes.
    events
        A table of what each person saw.
    covariates
        Numeric columns to keep, such as age.
    scale
        The lowest and highest rating, in place of the study's.
    sheet
        The name of a sheet of a workbook, or a list of them.
    same_people
        Whether an ID in several groups is one individual, as in a longitudinal study. Left unsaid, such IDs
        are different people, with a note.
    name_files
        Call several files by their names, which may identify people, and not by their numbers.

    Returns
    -------
    Responses
        What every analysis takes as `responses`.

    Examples
    --------
    >>> import blicket
    >>> blicket.read_responses(None, "lucas2014").groups
    ['adults', 'children']
    """
    study = load_study(study)
    covariates = as_list(covariates)
    if isinstance(source, Responses):
        if (
            covariates
            or name_files
            or any(option is not None for option in (mapping, events, scale, sheet, same_people))
        ):
            raise BlicketError(f"{source.source}: is already read. Give the options when reading the file.")
        if source.study.conditions != study.conditions or (study.scale and not source.study.scale):
            raise BlicketError(f"{source.source}: was read for another study. Read it again with this one.")
        return source
    if scale is not None:
        if len(scale) != 2 or not -math.inf < scale[0] < scale[1] < math.inf:
            raise BlicketError("the scale must give the lowest rating, then the highest, as in 0 10.")
        study = replace(study, scale=(float(scale[0]), float(scale[1])))
        if all(study.answer_type(item.question) == item.question.type for item in study.items):
            raise BlicketError(f"{study.source}: asks nothing that can be rated. Leave out the scale.")
    if same_people not in (None, True, False):
        raise BlicketError("same_people must be True, False or None.")
    bundled = source is None
    name = study.source if source is None else source_name(source, "responses")
    if source is None and (source := bundled_data(study)) is None:
        raise BlicketError(f"{study.source}: brings no responses of its own. Give a file of them too.")
    questions, log, files, event_files = (
        Questions(study),
        ExclusionLog(),
        Files(name_files),
        Files(name_files),
    )
    book = load_mapping(mapping, questions)
    with _within(name, files):
        table = gather(source, files, sheet_names(sheet), book, questions, covariates, log)
        several = len(table.rows["file"].cat.categories) > 1 or len(files.found) > 1
        if bundled:
            log.notes.pop(0)  # the name of our own file tells nothing
        rows, people = _read(table, book, questions, covariates, same_people, log)
        values = read_covariates(rows, covariates, book, log)
        if "exclude" in book.codes and "exclude" not in rows and events is None:
            raise BlicketError(
                'has no exclude column for [exclude]. Map it, as in [columns] exclude = "yours".'
            )
    ordered_trials = bool(rows["ordered"].all() or not rows["trial"].any())
    answers = _answers(rows, questions)
    unanswered = _count_unanswered(answers)
    if people is not None:
        rows = log.drop(rows[["file", "label", "value"]], rows["value"].isna(), "missing")
        log.drop(rows, rows["value"] == UNSURE_VALUE, "unsure")
    answers = answers[np.isfinite(answers["value"])]
    episodes: dict[int, Condition] = {}
    if events is not None:
        with _within(source_name(events, "events"), event_files):
            if people is None:
                raise BlicketError(f"needs each person's answers, and {name} has only summaries.")
            episodes, choices = read_events(events, event_files, people, book, questions, log)
        if choices:
            answers = pd.concat([answers, pd.DataFrame(choices).astype(answers.dtypes)[answers.columns]])
    if answers.empty:
        raise BlicketError(f"{name}: {_explain_emptiness(log)}")
    answers = answers.reset_index(drop=True)
    for column in PLACE:
        answers[column] = answers[column].cat.remove_unused_categories()
    answers.insert(1, "individual", -1)
    if people is not None:  # those with no usable answer leave no gap in the codes
        answers["person"], kept = pd.factorize(answers["person"], sort=True)
        individuals = people.groupby("person")["individual"].first()[kept]
        answers["individual"] = pd.factorize(individuals)[0][answers["person"]]
        values = values.reindex(kept).reset_index(drop=True)
        episodes = {new: episodes[old] for new, old in enumerate(kept.tolist()) if old in episodes}
    left_out = _in_order(log.left_out, several or len(event_files.found) > 1)
    if left_out:
        log.notes.append(f"{len(left_out)} row(s) or answer(s) were left out. `summarize` lists them.")
    notes, paths = tuple(as_list(log.notes)), (*files.paths, *event_files.paths)
    read = (*table.files, *(file.record() for file in event_files.found))
    return Responses(
        study, answers, values, episodes, left_out, unanswered, notes, name, ordered_trials, paths, read
    )


def sheet_names(sheet: str | Sequence[str] | None) -> list[str]:
    return [] if sheet is None else list(map(str, sheet if isinstance(sheet, list | tuple) else [sheet]))


@contextmanager
def _within(name: str, files: Files) -> Iterator[None]:
    """Put the source before an error, and say how to find a file that it gives by number."""
    try:
        yield
    except BlicketError as error:
        numbered = not files.show_names and re.search(r"\bfile [0-9]", str(error))
        with at(f"{name} (--name-files shows which file is which)" if numbered else name):
            raise


def _in_order(left_out: list[Record], with_files: bool) -> tuple[Record, ...]:
    order = {file: natural_order(file) for file in {record["file"] for record in left_out}}
    left_out.sort(key=lambda item: (item["reason"].startswith("events"), order[item["file"]], item["row"]))
    if not with_files:
        for record in left_out:
            del record["file"]
    return tuple(left_out)


def _explain_emptiness(log: ExclusionLog) -> str:
    reasons = ", ".join(as_list(record["reason"] for record in log.left_out)[:5])
    return f"has no usable answers{f' (left out: {reasons})' if reasons else ''}. Check that it is filled in."


def _read(
    table: Gathered,
    book: Codebook,
    questions: Questions,
    covariates: Sequence[str],
    same_people: bool | None,
    log: ExclusionLog,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A row for each answer, usable or not, and one for each person in each condition (None in summaries)."""
    rows = screen(table.rows, table.header, book, log)
    if "trial_type" in rows and table.shape != "summary":
        rows = spread_covariates(rows, covariates)
    rows = one_answer_each(rows, table, book, questions)
    if "group" not in rows and book.codes.get("groups", {}).keys() - {"all"}:
        raise BlicketError('has no group column for [groups]. Map it, as in [columns] group = "yours".')
    rows = place_people(rows, table.header, book, questions, log)
    if rows.empty:
        raise BlicketError(_explain_emptiness(log))
    if table.shape == "summary":
        if covariates or same_people:
            raise BlicketError(
                "covariates and same_people need each person's answers, and this has only summaries."
            )
        rows = place_questions(rows, table.shape, book, questions, log)
        return read_summaries(rows, questions, log), None
    rows = drop_empty_visits(identify(rows, same_people, log), questions, log)
    people = rows.iloc[first_rows(joint_codes(rows["person"], rows["condition"]))]
    people = people[["file", "person", "individual", "participant", "group", "condition"]]
    arms = {c.name: place for place, arm in enumerate(questions.study.arms) for c in arm}
    if several := int((people["condition"].map(arms).groupby(people["person"]).nunique() > 1).sum()):
        log.notes.append(
            f"{several} ID(s) appear in more than one condition, and each counts as one person. "
            "If they are different people, give them different IDs; if not, say so with `within` in the study."
        )
    rows = place_questions(rows, table.shape, book, questions, log)
    present, found = set(people["condition"].unique()), set(rows["cell"].unique())
    absent = [c for i, c in enumerate(questions.cells) if c.condition in present and i not in found]
    if names := as_list(cell.name for cell in absent):
        log.notes.append(f"The study asks {', '.join(names[:10])}, but no row or column was found for it.")
    return read_answers(rows, book, questions, log), people


def one_answer_each(
    rows: pd.DataFrame, table: Gathered, book: Codebook, questions: Questions
) -> pd.DataFrame:
    """Some of a table's rows, with a row for each answer where one held several."""
    if table.shape == "wide":
        wide = {column: name for column, name in table.header.items() if column.startswith("answer ")}
        rows = join_options(rows, wide, book, questions)
        return wide_to_long(rows, {column: name for column, name in wide.items() if column in rows})
    if table.shape == "tidy" and "trial_type" in rows:
        rows = mark_own_answers(rows, bool(questions.study.scale) and "response" in book.columns)
        return expand_surveys(rows, book, questions)
    return rows


def _answers(rows: pd.DataFrame, questions: Questions) -> pd.DataFrame:
    """The rows in the columns of `Responses.answers`, with room for people's own tests."""
    phases = as_list(phase.name for condition in questions.study.conditions for phase in condition.phases)
    return rows.assign(
        phase=pd.Categorical([cell.phase for cell in questions.cells], phases)[rows["cell"].to_numpy()],
        question=rows["label"].cat.set_categories(as_list([*questions.labels, TEST.name])),
    )[["person", *PLACE, "trial", "value", "count", "sd"]]


def _count_unanswered(answers: pd.DataFrame) -> tuple[Record, ...]:
    lacking = answers[~np.isfinite(answers["value"])]
    missing, count = lacking["value"].isna(), lacking["count"]
    counts = lacking.assign(unsure=count.mask(missing, 0), missing=count.where(missing, 0))
    totals = counts.groupby(PLACE, observed=True)[["unsure", "missing"]].sum()
    return tuple(totals.reset_index().to_dict("records"))
