"""The opening of a report: who took part, the effects, the best model and where it misses."""

from collections.abc import Iterator, Sequence

from blicket.errors import BlicketError
from blicket.fitting.fitted import Fit
from blicket.present.model_names import describe
from blicket.present.prose import listed
from blicket.present.report.analysis import Analysis
from blicket.present.report.comparison import best_model
from blicket.present.report.data import left_out_counts
from blicket.present.report.effects import Effects, in_words, is_significant
from blicket.present.report.elements import Element, Text
from blicket.present.report.fitted import adequacy
from blicket.present.report.names import group_name
from blicket.present.report.notes import notes, plain, sentence
from blicket.present.report.numbers import counted
from blicket.results import Record

_MOST_PLANNED, _MOST_UNPLANNED = 8, 3  # effects in words; the tables have them all
_NAMED_GROUPS = 6
_SMALL_CELL = 5  # people


def findings_section(analysis: Analysis) -> Iterator[Element]:
    yield Text(" ".join(_participants(analysis)), lead="Who took part.")
    yield from _effects(analysis)
    fit = analysis.best_fit
    if isinstance(analysis.comparison, BlicketError):
        yield Text(f"The models could not be compared. {sentence(analysis.comparison)}", lead="Which model.")
        fitted = (
            isinstance(fit, Fit)
            and f"The model “{describe(fit.model).title}” was checked against the answers."
        )
    else:
        yield Text(best_model(analysis), lead="Which model.")
        fitted = "That model was then checked against all the answers."
    if isinstance(fit, Fit):
        text = f"{fitted} {adequacy(fit, analysis.names)}"
    else:
        text = f"The model could not be fitted. {sentence(fit)}"
    if isinstance(analysis.fit, Fit) and analysis.fit is not fit:
        title = describe(analysis.fit.model).title
        is_namesake = isinstance(fit, Fit) and describe(fit.model).title == title
        source = "a separate fit of" if is_namesake else "another model,"
        text += f" The figures and parameters below are from {source} “{title}”."
    yield Text(text, lead="Where it misses.")


def _participants(analysis: Analysis) -> Iterator[str]:
    responses, answers = analysis.responses, analysis.responses.answers
    groups, conditions = responses.groups, counted(answers["condition"].nunique(), "condition")
    if responses.has_people:
        sizes = answers.groupby("group", observed=True)["individual"].nunique()
        people, split = answers["individual"].nunique(), ""
        if len(groups) > _NAMED_GROUPS:
            split = f" in {len(groups)} groups"
        elif len(groups) == 1 and analysis.names.has_groups:
            split = f" ({group_name(groups[0])})"
        elif analysis.names.has_groups:
            split = f" ({'; '.join(f'{group_name(group)}: {sizes[group]:,}' for group in groups)})"
        yield f"{counted(people, 'participant')}{split} gave {counted(len(answers), 'usable answer')} in {conditions}."
        if sizes.sum() > people:
            yield "Someone who is in several groups counts in each, and once in the total."
        fewest = answers.groupby(["group", "condition"], observed=True)["person"].nunique().min()
        if fewest < _SMALL_CELL:
            where = "A condition has only" if len(groups) == 1 else "In one condition, a group has only"
            yield f"{where} {counted(fewest, 'participant')}, so its results are very uncertain."
    else:
        counts = [cell["n"] for cell in analysis.summary.tables["responses"] if cell["n"]]
        size = counted(max(counts), "answer")
        size = size if min(counts) == max(counts) else f"{min(counts):,} to {size}"
        whose = f" for {listed(map(group_name, groups), _NAMED_GROUPS)}" if analysis.names.has_groups else ""
        yield (
            f"The data are summaries{whose} in {conditions}, with {size} to each question. They do not say who gave "
            "which answer."
        )
    if analysis.is_bundled:
        yield "They are published results, some read from figures or secondary sources, so check before citing them."
    if responses.left_out:
        yield f"Rows or answers left out: {left_out_counts(responses.left_out)}."
    # A note that begins with "Read" only names the files.
    if count := sum(not note.text.startswith("Read ") for note in notes(responses.notes)):
        yield f"Check the {counted(count, 'note').removeprefix('1 ')} under “What was read”."


def _effects(analysis: Analysis) -> Iterator[Element]:
    is_planned = bool(analysis.responses.study.contrasts)
    lead = "Planned effects." if is_planned else "Effects."
    if isinstance(analysis.tests, BlicketError):
        yield Text(f"There is no test. {sentence(analysis.tests)}", lead=lead)
        return
    tests, skipped = analysis.tests.tables["tests"], analysis.tests.tables["skipped"]
    effects, significant = Effects(analysis.responses, analysis.names), list(filter(is_significant, tests))
    text = _tally(tests, "planned contrast" if is_planned else "comparison")
    if is_planned:
        told = tests[:_MOST_PLANNED]
        if len(told) < len(tests):
            text += f" These are the first {len(told)}; “Tests” has them all."
    else:
        text = f"No effect was planned, so these results are exploratory. {text}"
        told = sorted(significant, key=lambda test: test["p_value"])[:_MOST_UNPLANNED] if tests[1:] else tests
        if skipped:
            text += f" Another {len(skipped):,} could not be tested."
        if len(told) < len(significant):
            text += f" These are the {len(told)} with the smallest p."
    yield Text(text, lead=lead)
    for test in told:
        effect = effects[test]
        yield Text(in_words(test, effect, len(tests)), "point", f"{effect.label}:" if is_planned else "")
    for test in skipped if is_planned else ():
        yield Text(f"This could not be tested: {plain(test['reason'])}.", "point", f"{effects.label(test)}:")
    if told:
        yield Text(
            "A 95% CI (confidence interval) is a range of true values that fit the data. p is the chance of an effect "
            f"at least this large if there were none{', adjusted for the number of tests' if tests[1:] else ''}; "
            "below .05 is significant.",
            "note",
        )


def _tally(tests: Sequence[Record], noun: str) -> str:
    significant = sum(map(is_significant, tests))
    if len(tests) == 1:
        text = f"One {noun} was tested."
    else:
        verb = "were" if significant > 1 else "was"
        text = f"Of {counted(len(tests), noun)} tested, {significant or 'none'} {verb} significant after correction."
    return text if significant or not tests[1:] else f"{text} That does not show that there is no effect."
