"""Each test in words: what was compared with what, and what came of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from blicket.analysis.contrasts import Hypothesis, hypotheses
from blicket.errors import BlicketError
from blicket.present.prose import listed
from blicket.present.report.names import Names, group_name, phase_name, quantity
from blicket.present.report.numbers import LEVEL, decimals_for, estimate, number, p_is
from blicket.responses.table import Responses
from blicket.results import Record
from blicket.study.contrasts import Selection
from blicket.study.questions import QuestionType


class Effect(NamedTuple):
    """What a test is about. It reads: the `subject` was so much `first`, and so much `second`.

    With a `level`, the second side is that number. A slope that is tested against 0 has no second side.
    """

    label: str
    subject: str
    first: str
    second: str
    answer_type: QuestionType
    level: float | None = None

    @property
    def is_proportion(self) -> bool:
        return not self.answer_type.is_numeric and not self.subject.startswith("change")


def is_significant(test: Record) -> bool:
    return test["p_adjusted"] < LEVEL


class Effects:
    """Reads the labels that `stats` gives the tests of these responses."""

    def __init__(self, responses: Responses, names: Names) -> None:
        self._study, self._names = responses.study, names
        self._planned: dict[str, Hypothesis] = {}
        for contrast in self._study.contrasts:
            with suppress(BlicketError):  # `stats` lists it as skipped
                self._planned |= {
                    own.label: own for own in hypotheses(contrast, self._study, responses.groups)
                }
        group = _any_of([*responses.groups, "the other groups"])
        condition, measure = _any_of(each.name for each in self._study.conditions), _any_of(names.measures)
        self._patterns = {
            "chance": re.compile(rf"{group}, {condition}: {measure} vs ([-+.e\d]+)"),
            "questions": re.compile(rf"{group}, {condition}: {measure} vs {measure}"),
            "conditions": re.compile(rf"{group}, {measure}: {condition} vs {condition}"),
            "groups": re.compile(rf"{condition}, {measure}: {group} vs {group}"),
        }

    def label(self, test: Record) -> str:
        """Also of a test that was skipped, which may be known by its contrast's name alone."""
        effect = next(self._readings(test), None)
        return effect.label if effect else test["comparison"]

    def __getitem__(self, test: Record) -> Effect:
        return next(self._readings(test))

    def _readings(self, test: Record) -> Iterator[Effect]:
        if test["comparison"] in self._planned:
            yield self._contrast(self._planned[test["comparison"]])
        for between, pattern in self._patterns.items():
            if test.get("between", between) == between and (found := pattern.fullmatch(test["comparison"])):
                yield self._comparison(between, *found.groups())

    def _comparison(self, between: str, outer: str, inner: str, first: str, second: str) -> Effect:
        names = self._names
        words, answer_type = names.measures[first if between in ("chance", "questions") else inner]
        mean = quantity(answer_type)
        if between == "groups":
            subject, label = f"{mean} for “{words}” in {outer}", f"{outer}, {words}: {first} vs {second}"
            return Effect(
                label, subject, f"among {group_name(first)}", f"among {group_name(second)}", answer_type
            )
        among, group = (f" among {group_name(outer)}", f"{outer}, ") if names.has_groups else ("", "")
        if between == "conditions":
            subject, label = f"{mean} for “{words}”{among}", f"{group}{words}: {first} vs {second}"
            return Effect(label, subject, f"in {first}", f"in {second}", answer_type)
        subject, label = f"{mean} in {inner}{among}", f"{group}{inner}: {words} vs "
        if between == "chance":
            return Effect(f"{label}chance", subject, f"for “{words}”", "chance", answer_type, float(second))
        other, _ = names.measures[second]
        return Effect(label + other, subject, f"for “{words}”", f"for “{other}”", answer_type)

    def _contrast(self, hypothesis: Hypothesis) -> Effect:
        contrast, cells = hypothesis.contrast, hypothesis.cells
        answer_type = self._study.answer_type(cells[0].item.question)
        common = contrast.common
        if hypothesis.subject and not common.group and contrast.by != "group":
            common = common._replace(group=(hypothesis.subject,))
        subject, first, level = quantity(answer_type), self._selection(contrast.first), None
        second = self._selection(contrast.second) if isinstance(contrast.second, Selection) else ""
        if contrast.by:
            subject = (
                f"difference in the {subject} ({first} less that {second})"
                if second
                else f"{subject} {first}"
            )
            levels = [Selection(group=(cell.group,)) for cell in (cells[0], cells[-1])]
            first, second = map(self._selection, levels if contrast.by == "group" else contrast.by)
        elif isinstance(contrast.second, str | float):
            second = "chance" if contrast.second == "chance" else "the planned level"
            level = contrast.null_value(self._study)
        subject = f"{subject.strip()} {self._selection(common)}".strip()
        if contrast.slope:
            subject = f"change per unit of {contrast.slope} in the {subject}"
        label = ", ".join(filter(None, [contrast.name, hypothesis.subject]))
        return Effect(label, subject, first, second, answer_type, level)

    def _selection(self, cells: Selection) -> str:
        questions = (f"“{self._names.measures.get(name, [name])[0]}”" for name in cells.question)
        parts = {
            "for {}": listed(questions),
            "in {}": ", ".join(filter(None, [listed(map(phase_name, cells.phase)), listed(cells.condition)])),
            "among {}": listed(map(group_name, cells.group)),
        }
        return " ".join(form.format(names) for form, names in parts.items() if names)


def _any_of(names: Iterable[str]) -> str:
    return f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})"


def side_values(test: Record, effect: Effect) -> tuple[str, str]:
    """The two proportions, means or slopes whose difference is the effect."""

    def value(side: str) -> float | None:
        if test.get(f"yes_{side}") is not None:
            return test[f"yes_{side}"] / test[f"n_{side}"]
        return test.get(side, test.get(f"mean_{side}"))

    values = value("first"), value("second") if effect.level is None else effect.level
    decimals = 2 if effect.is_proportion else decimals_for(test["effect"], test.get("low"), test.get("high"))
    first, second = (number(each, decimals, effect.is_proportion) for each in values)
    return first, second


def in_words(test: Record, effect: Effect, family: int) -> str:
    """A sentence with the effect's size, its interval and its p, which is adjusted for a `family` of tests."""
    first, second = side_values(test, effect)
    size, interval = estimate(test, "effect", is_proportion=effect.is_proportion)
    text = f"The {effect.subject} was {first} {effect.first}".strip()
    if effect.level is not None:
        text += f", where {effect.second} is {second}: a difference of {size}"
    elif second:
        text += f" and {second} {effect.second}".rstrip() + f": a difference of {size}"
    tail = test.get("tail", "two-sided")
    p = f"{'adjusted ' if family > 1 else ''}{'' if tail == 'two-sided' else 'one-tailed '}{p_is(test['p_adjusted'])}"
    text = ", ".join(filter(None, [text, interval and f"95% CI {interval}", p]))
    if is_significant(test):
        return f"{text}. This is significant."
    if size.strip("0.") and tail == ("less" if test["effect"] > 0 else "greater"):
        return f"{text}. This is not significant, and goes against the planned direction."
    return f"{text}. This is not significant."
