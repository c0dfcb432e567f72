"""The contingency task: does this cause that, and how strongly?

Its one phase's events are the trials, each with the cause or with nothing. Its setup is the direction.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from blicket import text
from blicket.errors import BlicketError, at, nearest
from blicket.study.notation import MAX_EVENTS, Event
from blicket.study.parts import Condition, Phase, Step, Task
from blicket.study.questions import LINK, STRENGTH, Question

DIRECTIONS = ("generative", "preventive", "either")
# The four kinds of trial, in the order of a table's cells.
_TRIALS = tuple(Event(objects, effect) for objects in (("cause",), ()) for effect in (True, False))
_FRACTION = re.compile(r"(\S+?) ?(?:[/⁄∕]|out of|of|in) ?(\S+)")


class Table(NamedTuple):
    """Counts of trials: with the cause, the effect came on `a` and not on `b`; without it, on `c` and not on `d`."""

    a: int
    b: int
    c: int
    d: int

    @staticmethod
    def of(trials: Iterable[Event]) -> Table:
        cells = [0, 0, 0, 0]
        for trial in trials:
            cells[(0 if trial.objects else 2) + (0 if trial.outcome else 1)] += 1
        return Table(*cells)

    def trials(self) -> tuple[Event, ...]:
        """In an order that spreads each kind evenly, so that any stretch is much like the whole."""
        places = sorted(
            ((turn + 0.5) / count, cell) for cell, count in enumerate(self) for turn in range(count)
        )
        return tuple(_TRIALS[cell] for _, cell in places)


class _Keys(Struct):
    with_cause: Any
    without_cause: Any
    direction: str = "either"


class ContingencyTask(Task):
    name, marks = "contingency", ("with_cause", "without_cause")
    question_types = (LINK, STRENGTH)
    outcomes = ("no effect", "effect")
    presets = ("causal_support",)
    rivals = (
        "causal_support",
        "sparse_strong",
        "weighted_support",
        "delta_p",
        "causal_power",
        "rescorla_wagner",
    )
    cited = "Griffiths and Tenenbaum (2005)"
    references = (
        "Griffiths, T. L., & Tenenbaum, J. B. (2005). Structure and strength in causal induction. "
        "Cognitive Psychology, 51, 334–384.",
        "Meder, Osman, Stephan, & Waldmann (2026). Causal strength under structure uncertainty. PsyArXiv vuf57.",
    )
    script = {  # noqa: RUF012
        "generative": "The treatment may cause the effect, or may make no difference.",
        "preventive": "The treatment may prevent the effect, or may make no difference.",
        "either": "The treatment may cause the effect, may prevent it, or may make no difference.",
        "cause_effect": "Treatment given. The effect occurs.",
        "cause_no_effect": "Treatment given. The effect does not occur.",
        "no_cause_effect": "No treatment. The effect occurs.",
        "no_cause_no_effect": "No treatment. The effect does not occur.",
    }

    def read(self, name: str, keys: Mapping[str, Any]) -> Condition:
        checked = self.validate(keys, _Keys)
        cells: list[int] = []
        for key in self.marks:
            with at(f'"{key}"'):
                cells += _parse_counts(getattr(checked, key))
        if sum(cells) > MAX_EVENTS:
            raise BlicketError(f"{sum(cells)} trials is past the limit of {MAX_EVENTS}. Give fewer.")
        if (direction := text.fold(checked.direction)) not in DIRECTIONS:
            raise BlicketError(
                f'"direction" cannot be {text.quoted(direction)}. {nearest(direction, DIRECTIONS)}'
            )
        condition = Condition(name, (Phase("1", Table(*cells).trials()),), self, direction)
        asked = [each for each in self.question_types if getattr(checked, each.key, None)]
        if asked:
            return self.with_questions(condition, checked)
        declined = set(map(text.fold, keys))
        if not (asked := [each for each in (LINK, STRENGTH) if each.key not in declined]):
            raise BlicketError("nothing is asked. Write ask_link = true or ask_strength = true.")
        return condition.asking(*map(Question, asked))

    def write(self, condition: Condition) -> dict[str, Any]:
        (phase,) = condition.phases
        a, b, c, d = Table.of(phase.events)
        counts = {"with_cause": f"{a}/{a + b}", "without_cause": f"{c}/{c + d}"}
        return counts | {"direction": condition.setup} | self.question_keys(phase)

    def steps(self, condition: Condition, phase: Phase) -> Iterator[Step]:
        a, b, c, d = Table.of(condition.phases[0].events)
        yield Step(
            "note", f"The effect comes on {a} of {a + b} trials with the cause, and {c} of {c + d} without."
        )
        yield Step("direction", self.script[condition.setup], data={"line": condition.setup})
        for trial in phase.events:
            cause = "cause" if trial.objects else "no cause"
            line = f"{cause} {self.outcomes[trial.outcome]}".replace(" ", "_")
            yield Step("event", self.script[line], (), trial.outcome, {"line": line, "label": cause})


def _parse_counts(value: Any) -> tuple[int, int]:
    """The trials with the effect and those without it, from "6/8" or "6 of 8"."""
    example = 'Write the trials with the effect, then all the trials, as in "6/8".'
    if isinstance(value, list | tuple):  # [6, 8] might be 6 of 8, or 6 with the effect and 8 without
        raise BlicketError(f"a list does not say what its numbers count. {example}")
    typed = text.quoted(str(value))
    if not (match := _FRACTION.fullmatch(text.fold(str(value)[:200]))):
        raise BlicketError(f"{typed} is not a count out of a number of trials. {example}")
    effects, trials = map(text.whole_number, match.groups())
    if effects is None or trials is None:
        raise BlicketError(f"{typed} is not two whole numbers, from 0 up and with no separators. {example}")
    if effects > trials:
        raise BlicketError(
            f"{typed} has the effect on more trials than there were. Write the trials with the effect, then all "
            f'the trials: "{trials}/{effects}", or "{effects}/{effects + trials}" if {trials} were without it.'
        )
    return effects, trials - effects


CONTINGENCY = ContingencyTask()
