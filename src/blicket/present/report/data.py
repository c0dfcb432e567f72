"""The sections on what was read, what was shown, and what people answered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from blicket.errors import BlicketError
from blicket.fitting.fitted import Fit
from blicket.present.model_names import describe
from blicket.present.plots import answers, design
from blicket.present.report.analysis import Analysis
from blicket.present.report.elements import Column, Element, Listing, Picture, Shown, Text, Timeline
from blicket.present.report.names import Names, phase_name, quantity
from blicket.present.report.notes import notes, plain, sentence
from blicket.present.report.numbers import estimate, is_known, number, with_interval
from blicket.present.report.tests import INTERVAL
from blicket.results import Record
from blicket.study import Condition, Phase, Study
from blicket.study.contingency import CONTINGENCY
from blicket.study.questions import RULE

_FEW_FILES = 5  # more start folded
_MAX_TIMELINES = 24  # more conditions go in a table
_MAX_RUNS = 60  # of events in one phase
_RULES = {
    "disjunctive": "the answer that one blicket is enough",
    "conjunctive": "the answer that two are needed",
}
_REASONS = {"no n": "no number of people given", "n is 0": "no people"}


def left_out_counts(left_out: Sequence[Record]) -> str:
    counts = Counter(map(_reason, left_out))
    return "; ".join(f"{reason} ({count:,})" for reason, count in counts.most_common())


def _reason(record: Record) -> str:
    return _REASONS.get(record["reason"]) or plain(record["reason"])


def reading_section(analysis: Analysis) -> Iterator[Element]:
    responses, names, tables = analysis.responses, analysis.names, analysis.summary.tables
    if responses.files:
        columns = [
            Column.of_words("File", "file"),
            Column.of_words("Sheet", "sheets", "where in the workbook the answers were"),
            Column.of_words("Checksum", "sha256", "the file's SHA-256 fingerprint, which any edit changes"),
        ]
        yield Listing(
            "files", "Data read", responses.files, columns, folded=len(responses.files) > _FEW_FILES
        )
    else:
        yield Text("The data were given as a table and not as a file, so there is no checksum.")
    if responses.has_people:
        people = responses.answers.groupby(["group", "condition"], observed=True)["person"].nunique()
        columns = [
            names.group_column(),
            Column.of_words("Condition", "condition"),
            Column.of_counts("n", "n", "the number of people with at least one usable answer"),
        ]
        records = people.reset_index(name="n").to_dict("records")
        is_long = len(records) > _MAX_TIMELINES
        yield Listing("participants", "Participants", records, columns, folded=is_long, for_manuscript=True)
    if tables.get("covariates"):
        yield _covariates(names, tables["covariates"])
    cells, columns = tables["responses"], _answer_columns(names, tables["responses"])
    yield Listing("responses", "Answers to each question", cells, columns, folded=True, for_manuscript=True)
    if responses.left_out:
        yield Text(f"Rows or answers left out: {left_out_counts(responses.left_out)}.")
        columns = [
            Column.of_words("File", "file"),
            Column.of_counts("Row", "row", "as a spreadsheet numbers it"),
            Column.of_words("Question", "question"),
            Column("Why", _reason, is_number=False),
        ]
        yield Listing("left_out", "Rows and answers left out", responses.left_out, columns, folded=True)
    else:
        yield Text("No row or answer was left out.")
    yield from notes(analysis.summary.notes)


def _covariates(names: Names, records: Sequence[Record]) -> Listing:
    columns = [
        names.group_column(),
        Column.of_words("Measure", "covariate"),
        Column.of_counts("n", "n", "the number of people for whom it is known"),
        Column("M", lambda record: number(record["mean"]), "the mean"),
        Column("SD", lambda record: number(record["sd"]), "the standard deviation"),
    ]
    return Listing("covariates", "Measures of the participants", records, columns, for_manuscript=True)


def _answer_columns(names: Names, cells: Sequence[Record]) -> list[Column]:
    def value(cell: Record, key: str) -> tuple[str, str]:
        return estimate(cell, key, is_proportion=names.is_proportion(cell))

    def interval(cell: Record) -> str:
        return value(cell, "proportion" if names.is_proportion(cell) else "mean")[1]

    lacking = {"unsure": "answers such as “don't know”", "missing": "answers that were blank"}
    return [
        *names.place_columns(),
        Column.of_counts("n", "n", "the number of usable answers"),
        Column.of_counts("People", "people", "how many people gave them"),
        Column.of_counts("Yes", "yes", "how many were yes or, for a choice, were this option"),
        Column("Proportion", lambda cell: value(cell, "proportion")[0]),
        Column("M", lambda cell: value(cell, "mean")[0], "the mean"),
        Column("SD", lambda cell: number(cell.get("sd")), "the standard deviation of the answers"),
        Column("95% CI", interval, INTERVAL),
        *(
            Column.of_counts(key.capitalize(), key, f"{meaning}, which n does not count")
            for key, meaning in lacking.items()
            if any(cell[key] for cell in cells)
        ),
    ]


def design_section(analysis: Analysis) -> Iterator[Element]:
    study, names = analysis.responses.study, analysis.names
    timelines = {condition.name: list(_timeline(condition, names)) for condition in study.conditions}
    without, with_it = study.task.outcomes
    signs = f"− is “{without}”, + is “{with_it}”, and × says how many times."
    if study.task == CONTINGENCY:
        signs = ""
    if len(timelines) <= _MAX_TIMELINES:
        yield Timeline(
            "design", f"What each condition showed. {signs}".strip(), lambda: design.strips(study), timelines
        )
    else:
        rows = [
            {"condition": name, "phase": phase, "shown": " ".join(map(_as_text, steps))}
            for name, phases in timelines.items()
            for phase, steps in phases
        ]
        columns = [
            Column.of_words(key.capitalize(), key, signs[:-1] if key == "shown" else "") for key in rows[0]
        ]
        yield Listing("design", f"The {len(timelines)} conditions", rows, columns, folded=True)
    questions = {item.question.label: item.question for item in study.items}
    records = [
        {
            "question": names.question(label),
            "label": label,
            "asks": study.answer_type(question).wording(question),
        }
        for label, question in questions.items()
    ]
    columns = [
        Column.of_words("Question", "question", "its name in this report"),
        Column(
            "In data files", lambda row: "" if row["label"] == row["question"] else row["label"], "", False
        ),
        Column.of_words("Asks", "asks", "what it means, which need not be the words that people heard"),
    ]
    rules = _RULES if any(question.type == RULE for question in questions.values()) else {}
    yield Listing("questions", "The questions", records, columns, rules, folded=len(records) > _MAX_TIMELINES)
    if analysis.responses.episodes:
        yield Text("Participants also saw events of their own, which are not shown here.", "note")


def _as_text(step: Shown) -> str:
    if step.outcome is None:
        return step.text
    return f"{step.text} {'+' if step.outcome else '−'}{f' × {step.times}' if step.times > 1 else ''};"


def _timeline(condition: Condition, names: Names) -> Iterator[tuple[str, list[Shown]]]:
    for phase in condition.phases:
        steps = list(_runs(condition, phase))
        if len(steps) > _MAX_RUNS:
            steps[_MAX_RUNS:] = [Shown(f"And {sum(step.times for step in steps[_MAX_RUNS:])} more.")]
        if phase.repeat > 1:
            steps.append(Shown(f"This was shown {phase.repeat} times, with fresh objects."))
        if phase.questions:
            steps.append(
                Shown(f"Asked: {', '.join(names.question(each.label) for each in phase.questions)}.")
            )
        yield phase_name(phase.name) if len(condition.phases) > 1 else "", steps


def _runs(condition: Condition, phase: Phase) -> Iterator[Shown]:
    for step, run in groupby(condition.task.steps(condition, phase)):
        if step.kind != "event":
            yield Shown(step.sentence)
        elif condition.task != CONTINGENCY:  # whose study gives the trials' counts, and not their order
            text = step.data.get("label") or " ".join(step.objects) or "nothing"
            yield Shown(text, bool(step.outcome), len(list(run)))


def answers_section(analysis: Analysis) -> Iterator[Element]:
    fit, study, names = analysis.fit, analysis.responses.study, analysis.names
    predictions = fit.tables["predictions"] if isinstance(fit, Fit) else ()
    cells = answers.cells(analysis.summary.tables["responses"], predictions)
    title = describe(fit.model).title if isinstance(fit, Fit) else ""
    try:
        yield (
            _scatter(cells, study, title)
            if title and answers.suits_scatter(cells, study)
            else _bars(cells, study, title)
        )
    except BlicketError as error:
        yield Text(f"Not drawn. {sentence(error)}", "absent")
    if title:
        # The fit's own observed values, since it is their intervals that say whether a prediction missed.
        listing = predictions_listing("answers", "Answers beside the model's predictions", predictions, names)
        saved = {"low": "prediction_low", "high": "prediction_high"}
        records = [{saved.get(key, key): value for key, value in cell.items()} for cell in predictions]
        yield replace(listing, records=records, folded=True)
    if isinstance(fit, Fit):  # it says why bars and diamonds may not be shares of the same answers
        yield from notes(note for note in fit.notes if note.startswith("Choices of no object"))


def predictions_listing(name: str, title: str, cells: Sequence[Record], names: Names) -> Listing:
    def shown(cell: Record, key: str) -> str:
        return with_interval(cell, key, f"{key}_", names.is_proportion(cell))

    kinds = " or ".join(dict.fromkeys(quantity(names.answer_type(cell["question"])) for cell in cells))
    predicted = "the same from the model"
    if any(is_known(cell["low"]) for cell in cells):
        predicted += ", with a 95% interval that holds only if the model is true"
    columns = [
        *names.place_columns(),
        Column.of_counts("n", "n", "the number of answers"),
        Column(
            "Observed", lambda cell: shown(cell, "observed"), f"the {kinds}, with its 95% confidence interval"
        ),
        Column("Predicted", lambda cell: shown(cell, "prediction"), predicted),
        missed_column(),
    ]
    return Listing(name, title, cells, columns)


def missed_column() -> Column:
    meaning = "the model's value is outside the observed interval"
    return Column("Missed", lambda row: "missed" if row["missed"] else "", meaning, is_number=False)


def _scatter(cells: Sequence[Record], study: Study, title: str) -> Picture:
    caption = (
        f"People's answers against the predictions of the model “{title}”. Each point is a question in one "
        "condition. On the dashed line, people and the model agree."
    )
    figure = answers.scatter(cells, study.scale)
    alternative = "A scatter plot of the answers against the predictions. The next table has the values."
    return Picture("answers", caption + _rings(cells), lambda: figure, alternative, [figure])


def _bars(cells: Sequence[Record], study: Study, title: str) -> Picture:
    caption = "Bars are people's answers"
    caption += (
        ", with grey 95% confidence intervals."
        if any(cell["observed_low"] is not None for cell in cells)
        else "."
    )
    if title:
        caption += f" Diamonds are the predictions of the model “{title}”, with any 95% intervals in black."
    alternative = "A bar chart of the answers by question and group. The report's tables have the values."
    panels = answers.bar_panels(cells, study.scale)
    return Picture(
        "answers", caption + _rings(cells), lambda: answers.bars(cells, study.scale), alternative, panels
    )


def _rings(cells: Sequence[Record]) -> str:
    missed = [cell for cell in cells if cell.get("missed")]
    text = (
        " A red ring marks a prediction outside the 95% confidence interval of the answers." if missed else ""
    )
    if any(cell["observed_low"] is None for cell in missed):
        text += " Where a summary gives no spread, that interval is the widest that the scale allows."
    return text
