"""What the learners believe, event by event, in the condition and phase in view."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import blicket
from blicket.errors import BlicketError
from blicket.present.colours import group_colours
from blicket.present.page import drafts
from blicket.present.page.messages import plain
from blicket.present.page.tasks import TASKS, learner
from blicket.present.page.work import Work
from blicket.study import Condition, Event, Question

# Past these, a redraw would keep the page waiting.
MAX_EVENTS = 200
MAX_OBJECTS = 10  # in a phase, on the machine
MAX_KINDS = 12
MAX_SUGGESTED = 8  # objects; every subset of them is a test to value

LETTERS = "ABCDEFGH"  # always on the shelf
BALL_COLOURS = ("blue", "yellow", "green", "red", "orange", "purple", "pink", "brown", "black", "white")
_TITLES = {
    "rule:disjunctive": "One",
    "rule:conjunctive": "Two",
    "rule:three_or_more": "Three or more",
    "process: selective": "Draws picked",
    "link": "Is there a link?",
    "strength": "How strong is it?",
}
_SURE = 0.005  # a chance this near 0 or 1 is shown as that
_ROUND = [
    float(f"{digits}e{power}") for power in range(-3, 4) for digits in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
]

type Ranking = Sequence[dict[str, Any]]
type _Moved = tuple[tuple[str, float], ...]


class Line(NamedTuple):
    """One learner's belief before the events, and after each."""

    label: str
    colour: str
    is_second: bool
    values: Sequence[float]


@dataclass
class Beliefs:
    """Curves about the `objects`, and `others` such as the rule, by title.

    `tests` are each learner's best, or None while they have still to be ranked.
    """

    events: Sequence[Event]
    objects: dict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    others: dict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    tests: dict[str, Ranking | None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [str(event) if event.objects else f"none{'-+'[event.outcome]}" for event in self.events]

    def least_sure(self) -> tuple[str, list[str]]:
        """The first learner, and the objects about which it is least sure: none if it is sure of all."""
        doubt = {name: round(0.5 - abs(lines[0].values[-1] - 0.5), 9) for name, lines in self.objects.items()}
        names = [name for name in doubt if doubt[name] == max(doubt.values()) >= _SURE]
        return next(iter(self.objects.values()))[0].label, names


def learner_colours(work: Work) -> dict[str, str]:
    return group_colours(TASKS[work.task].learners)


def stops(parameter: blicket.Parameter) -> list[float]:
    """The values that a slider steps through, with the parameter's own among them."""
    low, high = (0, 1) if parameter.allowed == "[0, 1]" else (parameter.low, parameter.high)
    values = (
        _ROUND
        if parameter.scale == "log"
        else [round(low + (high - low) * step / 20, 6) for step in range(21)]
    )
    return sorted({parameter.value, *(value for value in values if low <= value <= high)})


def in_view(work: Work) -> Condition:
    """The condition in view, up to the end of the phase in view."""
    keys = drafts.condition_keys(work, work.draft)
    # Beliefs do not depend on what is asked, and an unfinished condition may ask nothing yet.
    if work.task == "causal":
        keys["phases"][work.phase]["ask_rule"] = True
    elif work.task == "contingency":
        keys |= {"ask_link": True, "ask_strength": True}
    (condition,) = blicket.load_study({"conditions": {work.draft.name: keys}}).conditions
    return replace(condition, phases=condition.phases[: work.phase + 1])


def shelf(condition: Condition) -> list[str]:
    """The objects that can be put on the machine in the last phase."""
    in_play = condition.objects(len(condition.phases) - 1)
    return list(in_play) if condition.phases[-1].names else sorted({*LETTERS, *in_play})


def table_of(condition: Condition) -> list[int]:
    """A contingency table's four counts, along its rows."""
    trials = [(bool(trial.objects), trial.outcome) for trial in condition.phases[0].events]
    return [trials.count((cause, effect)) for cause in (True, False) for effect in (True, False)]


def _check_size(condition: Condition) -> None:
    most = MAX_OBJECTS if condition.task.has_phases else MAX_KINDS
    events = sum(len(phase.events) * phase.repeat for phase in condition.phases)
    if events > MAX_EVENTS or any(len(condition.objects(i)) > most for i in range(len(condition.phases))):
        raise BlicketError(
            f"curves are drawn for at most {MAX_EVENTS} events, and {most} objects or kinds at a time. "
            "The step “Predictions” takes larger conditions."
        )


def _asking_about_all(condition: Condition) -> Condition:
    """The condition, asking only in its last phase and about all that is drawn. A box's phases become one."""
    *earlier, last = condition.phases
    types = {each.name: each for each in condition.task.question_types}
    if "judgment" not in types:
        return condition
    asked = tuple(Question(types["judgment"], (name,)) for name in condition.objects(len(earlier)))
    if not condition.task.has_phases:
        events = tuple(event for phase in condition.phases for event in phase.events)
        return replace(condition, phases=(replace(condition.phases[0], events=events, questions=asked),))
    last = replace(last, questions=(*asked, Question(types["rule"])))
    return replace(condition, phases=(*earlier, last))


@lru_cache(maxsize=16)
def _points(name: str, moved: _Moved) -> dict[object, dict[str, float]]:
    """A learner's beliefs by what it had seen, so that a new event costs one point and a slider one learner."""
    return {}


def _machine_curves(condition: Condition, name: str, moved: _Moved) -> dict[str, list[float]]:
    (*earlier, last), known = condition.phases, _points(name, moved)
    seen = [
        (*earlier, last if last.repeat > 1 else replace(last, events=last.events[:step]), step)
        for step in range(len(last.events) * last.repeat + 1)
    ]
    if new := [step for step, key in enumerate(seen) if key not in known]:
        asked = tuple(replace(question, step=step) for step in new for question in last.questions)
        phases = (*(replace(phase, questions=()) for phase in earlier), replace(last, questions=asked))
        study = blicket.Study((replace(condition, phases=phases),))
        for row in blicket.infer(study, learner(name, {name: dict(moved)})).tables["predictions"]:
            known.setdefault(seen[row["step"]], {})[row["question"]] = row["prediction"]
    points = [known[key] for key in seen]
    return {question: [point[question] for point in points] for question in points[0]}


@lru_cache(maxsize=64)
def _other_curves(condition: Condition, name: str, moved: _Moved) -> dict[str, list[float]]:
    show, curves = ["process"] if condition.task.name == "sampling" else [], defaultdict(list)
    result = blicket.infer(
        blicket.Study((condition,)), learner(name, {name: dict(moved)}), show=show, curve=True
    )
    for row in result.tables["predictions"]:
        curves[row["question"]].append(row["belief" if "belief" in row else "prediction"])
    for row in result.tables.get("process", ()):
        curves[f"process: {row['process']}"].append(row["probability"])
    return curves


@lru_cache(maxsize=16)
def _rankings(name: str, moved: _Moved) -> dict[object, Ranking]:
    """A learner's best tests so far, by the condition and what they teach about."""
    return {}


def _best_tests(condition: Condition, name: str, moved: _Moved, about: Any, may_rank: bool) -> Ranking | None:
    known = _rankings(name, moved)
    if may_rank and (condition, about) not in known:
        study, model = blicket.Study((condition,)), learner(name, {name: dict(moved)})
        known[condition, about] = blicket.suggest(study, model, about=about, top=3).tables["tests"]
    return known.get((condition, about))


def beliefs_in_view(work: Work, condition: Condition, *, may_rank: bool) -> Beliefs:
    """Ranking tests takes as long as the curves, so unless it `may_rank`, only known rankings are given."""
    _check_size(condition)
    task, colours, asking = TASKS[work.task], learner_colours(work), _asking_about_all(condition)
    last = asking.phases[-1]
    objects = () if work.task == "contingency" else asking.objects(len(asking.phases) - 1)
    curves_of = _machine_curves if work.task == "causal" else _other_curves
    found = Beliefs(last.events * last.repeat)
    for index, name in enumerate(task.learners):
        label, moved = task.accounts[name], tuple(sorted(work.settings.sliders.get(name, {}).items()))
        try:
            curves = curves_of(asking, name, moved)
            if work.task == "causal" and 0 < len(objects) <= MAX_SUGGESTED:
                found.tests[label] = _best_tests(condition, name, moved, work.settings.about, may_rank)
        except BlicketError as error:
            found.problems.append(f"{label}: {plain(error)}")
            continue
        for question, values in curves.items():
            line = Line(label, colours[name], index > 0, values)
            if question in objects:
                found.objects[question].append(line)
            elif question in _TITLES:
                found.others[_TITLES[question]].append(line)
    return found
