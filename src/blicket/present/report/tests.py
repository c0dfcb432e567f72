"""The section on the statistical tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blicket.present.report.analysis import Analysis, needed
from blicket.present.report.effects import Effects, is_significant, side_values
from blicket.present.report.elements import Column, Element, Listing, Text
from blicket.present.report.notes import notes, sentence
from blicket.present.report.numbers import (
    capitalised,
    counted,
    decimals_for,
    estimate,
    is_known,
    number,
    p_value,
)
from blicket.results import Record

INTERVAL = "the 95% confidence interval, a range of true values that fit the data"

_BETWEEN = {
    "contrasts": "Planned contrasts",
    "groups": "Tests between groups",
    "conditions": "Tests between conditions",
    "questions": "Tests between questions",
    "chance": "Tests against chance",
}
_OPEN_ROWS = 20  # longer tables start folded


class Method(NamedTuple):
    short: str
    full: str
    interval: str = "t"


METHODS = {
    "binomial": Method("binomial", "exact binomial test", "Clopper-Pearson"),
    "fisher": Method("Fisher", "Fisher's exact test", "Newcombe"),
    "mcnemar": Method("McNemar", "exact McNemar test", "Bonett-Price"),
    "t": Method("one-sample", "one-sample t test"),
    "welch": Method("Welch", "Welch's t test"),
    "paired_t": Method("paired", "paired t test"),
    "gee": Method("GEE", "generalised estimating equations with a bias-reduced sandwich variance"),
    "permutation": Method("permutation", "permutation test"),
    "paired_permutation": Method("paired permutation", "paired permutation test"),
}


def tests_section(analysis: Analysis) -> Iterator[Element]:
    result, effects = needed(analysis.tests), Effects(analysis.responses, analysis.names)
    tests = result.tables["tests"]
    if not analysis.responses.study.contrasts:
        yield Text(
            "The study plans no contrast, so each answer is compared with the same answer in the next condition "
            "and in other groups. One that has no such counterpart is tested against chance and against the next "
            "question, where that can be done. Planning a few contrasts gives more power."
        )
    for between, title in _BETWEEN.items():
        if own := [test for test in tests if test["between"] == between]:
            significant = sum(map(is_significant, own))
            yield Listing(
                f"tests_{between}",
                f"{title} ({significant} of {len(own)} significant)",
                [{key: value for key, value in test.items() if key != "between"} for test in own],
                _columns(effects, between, len(tests)),
                _terms(own),
                folded=len(own) > _OPEN_ROWS and between != "contrasts",
                for_manuscript=True,
                marked=is_significant,
                footnote=f"* {'Adjusted p' if len(tests) > 1 else 'p'} < .05." if significant else "",
            )
    label = Column("Comparison", effects.label, is_number=False)
    if cells := result.tables.get("cells"):
        columns = [
            label,
            *analysis.names.place_columns(),
            Column("Weight", lambda cell: number(cell["weight"]), "what its mean or slope is multiplied by"),
            Column.of_counts("n", "n", "the number of people"),
            Column("M", lambda cell: number(cell["mean"]), "their mean or proportion"),
            Column("Slope", _slope, "its change per unit of the covariate"),
        ]
        yield Listing("tests_cells", "What went into each contrast", cells, columns, folded=True)
    if skipped := result.tables["skipped"]:
        columns = [label, Column("Why not", lambda test: sentence(test["reason"]), is_number=False)]
        yield Listing("tests_skipped", f"Not tested ({len(skipped)})", skipped, columns, folded=True)
    yield from notes(_relabelled(note, tests, effects) for note in result.notes)


def _slope(cell: Record) -> str:
    return number(cell.get("slope"), decimals_for(cell.get("slope")))


def _relabelled(note: str, tests: Sequence[Record], effects: Effects) -> str:
    """A note on one test, under the name that the tables give that test."""
    for test in tests:
        if note.startswith((f'"{test["comparison"]}": ', f"{test['comparison']}: ")):
            return note.replace(test["comparison"], effects.label(test), 1)
    return note


def _columns(effects: Effects, between: str, family: int) -> list[Column]:
    def comparison(test: Record) -> str:
        effect = effects[test]
        if between != "contrasts":
            return effect.label
        sides = " vs ".join(filter(None, [effect.first, effect.second])) if effect.second else effect.first
        return f"{effect.label}: {effect.subject}{',' if effect.second else ''} {sides}".strip()

    def side(test: Record, name: str) -> str:
        value, n = side_values(test, effects[test])[name == "second"], test.get(f"n_{name}")
        if test.get(f"yes_{name}") is not None:
            return f"{value} ({test[f'yes_{name}']}/{n})"
        return f"{value} (n = {n})" if n else value

    def difference(test: Record) -> tuple[str, str]:
        return estimate(test, "effect", is_proportion=effects[test].is_proportion)

    def marked_p(test: Record) -> str:
        return p_value(test["p_adjusted"]) + ("*" if is_significant(test) else "")

    chance_of = "the chance of a difference at least this large if there were none"
    p_columns = [Column("p", marked_p, chance_of)]
    if family > 1:
        corrected = (
            f"p after Holm's correction for making {counted(family, 'test')}, which decides significance"
        )
        p_columns = [Column("Adjusted p", marked_p, corrected)]
        p_columns.insert(0, Column("Unadjusted p", lambda test: p_value(test["p_value"]), chance_of))
    first = "the value for the first of the two that are compared"
    if between != "contrasts":
        first += ", with how many of the people answered so, or for a mean their number (n)"
    return [
        Column("Comparison", comparison, is_number=False),
        Column("First", lambda test: side(test, "first"), first),
        Column(
            "Second",
            lambda test: side(test, "second"),
            "the same for the second, or the level tested against",
        ),
        Column.of_counts("n", "people", "the number of people in the contrast"),
        Column("Effect", lambda test: difference(test)[0], "the first less any second"),
        Column(
            "95% CI", lambda test: difference(test)[1], INTERVAL + (", not corrected" if family > 1 else "")
        ),
        Column("Effect size", _effect_size),
        Column("Test", _statistic, is_number=False),
        *p_columns,
    ]


def _size_symbol(test: Record) -> str:
    return "d" if METHODS[test["test"]].interval == "t" else "h"


def _effect_size(test: Record) -> str:
    return f"{_size_symbol(test)} = {number(test['cohen'])}" if is_known(test.get("cohen")) else ""


def _statistic(test: Record) -> str:
    text = METHODS[test["test"]].short
    if is_known(test.get("t")) and is_known(test.get("df")):
        text = f"t({number(test['df'], 1).removesuffix('.0')})\N{NBSP}=\N{NBSP}{number(test['t'])}, {text}"
    return text if test.get("tail", "two-sided") == "two-sided" else f"{text}, one-tailed"


def _terms(tests: Sequence[Record]) -> dict[str, str]:
    sizes = {
        "d": "Cohen's d, the effect in standard deviations (of people's own differences, if paired)",
        "h": "Cohen's h, the effect size for proportions",
    }
    terms = {
        _size_symbol(test): f"{sizes[_size_symbol(test)]}; 0.2 is small, 0.5 medium and 0.8 large"
        for test in tests
        if _effect_size(test)
    }
    if any(is_known(test.get("t")) for test in tests):
        terms["t"] = "the effect over its standard error, with its degrees of freedom in brackets"
    return terms | {capitalised(METHODS[test["test"]].short): METHODS[test["test"]].full for test in tests}
