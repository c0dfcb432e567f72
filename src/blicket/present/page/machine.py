"""The machine tab: what a child and an adult believe, event by event."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

from shiny import Inputs, Outputs, reactive, ui

import blicket
from blicket.present.page import parts
from blicket.study import Condition, Question
from blicket.study.questions import JUDGMENT

MAX_EVENTS = 200  # each is a row to compute and to draw
_MAX_SUGGESTED = 8  # objects; every subset of them is a test to value
_LEARNERS = {"children": "Child", "adults": "Adult"}
_SLIDERS = {
    "gain_mean": "Gain (how reliable): mean",
    "gain_var": "Gain: variance",
    "bias_mean": "Bias (blickets needed): mean",
    "bias_var": "Bias: variance",
    "rate_mean": "Rate of blickets: mean",
    "rate_size": "Rate: confidence",
    "temperature": "Temperature",
}
_ABOUT = {"both": "the blickets and the rule", "blickets": "the blickets", "form": "the rule"}
_RULES = {"disjunctive": "One blicket", "conjunctive": "Two", "three_or_more": "Three or more"}


class Evidence(NamedTuple):
    """What the learner has seen, as typed, and the objects that it is asked about."""

    blickets: int
    non_blickets: int
    phases: tuple[str, ...]
    ask: str

    def study(self, title: str = "") -> blicket.Study:
        phases: list[dict[str, Any]] = [{"events": events} for events in self.phases]
        phases[0] |= {"blickets": self.blickets, "non_blickets": self.non_blickets}
        phases[-1] |= {"ask": self.ask}
        return blicket.load_study({"title": title, "conditions": {"machine": {"phases": phases}}})


def _examples() -> dict[str, str]:
    """The paper's conditions, each as the values of the controls. A repeat is a line written again."""
    examples = {}
    for condition in blicket.load_study("lucas2014").conditions:
        shown = [phase for phase in condition.phases if phase.events for _ in range(phase.repeat)]
        controls = {
            "events": "\n".join(" ".join(map(str, phase.events)) for phase in shown),
            "blickets": sum(phase.blickets for phase in condition.phases),
            "non_blickets": sum(phase.non_blickets for phase in condition.phases),
            "untested": "",
        }
        examples[condition.name] = json.dumps(controls)
    return examples


def panel() -> ui.Tag:
    examples = _examples()
    first = json.loads(next(iter(examples.values())))
    controls: list[ui.TagChild] = [
        parts.view("examples", examples=examples),
        parts.view("machine", letters=ascii_uppercase[:8]),
        ui.div(
            parts.button("It activates", edit="test", outcome="+", into="events"),
            parts.button("Nothing happens", edit="test", outcome="-", into="events"),
            class_="buttons",
        ),
        ui.input_text_area(
            "events",
            "Events, as in A- AB+ (a line for each phase)",
            first["events"],
            rows=3,
            width="100%",
            spellcheck="false",
        ),
        ui.div(
            parts.button("Undo", edit="undo", into="events"),
            parts.button("New phase", edit="phase", into="events"),
            parts.button("Clear", edit="clear", into="events"),
            class_="buttons",
        ),
    ]
    settings: list[ui.TagChild] = [
        ui.tags.details(
            ui.tags.summary("Sorted and untested objects"),
            ui.input_numeric("blickets", "Blickets sorted in view beforehand", first["blickets"], min=0),
            ui.input_numeric("non_blickets", "Non-blickets sorted in view", first["non_blickets"], min=0),
            ui.input_text("untested", "Untested objects to judge too, such as G"),
        ),
        *(
            ui.tags.details(
                ui.tags.summary(f"{label}'s prior and temperature"), parts.sliders(name, _SLIDERS)
            )
            for name, label in _LEARNERS.items()
        ),
        ui.input_select("about", "A test should teach about", _ABOUT, width="100%"),
    ]
    return parts.layout("machine", controls, settings)


def _read(input: Inputs) -> Evidence:
    """The controls, checked by the library and put in its standard spelling."""
    lines = tuple(input.events().split("\n"))
    typed = Evidence(input.blickets() or 0, input.non_blickets() or 0, lines, input.untested().strip() or "A")
    phases = typed.study().conditions[0].phases
    if sum(len(phase.events) for phase in phases) > MAX_EVENTS:
        raise blicket.BlicketError(
            f"the page shows at most {MAX_EVENTS} events. For more, use blicket predict with --curve."
        )
    asked = {name for event in phases[-1].events for name in event.objects}
    if input.untested().strip():
        asked |= {question.label for question in phases[-1].questions}
    used = {name for phase in phases for event in phase.events for name in event.objects}
    fresh = [letter for letter in ascii_uppercase if letter not in used][:1] or ["A"]
    spelled = tuple(" ".join(map(str, phase.events)) for phase in phases)
    kept = (*filter(None, spelled[:-1]), spelled[-1])
    return typed._replace(phases=kept, ask=" ".join(sorted(asked or fresh)))


@lru_cache(maxsize=16)
def _judgment_cache(setting: parts.Setting) -> dict[Condition, list[float]]:
    return {}


def _judgments(setting: parts.Setting, prefixes: list[Condition]) -> list[list[float]]:
    """Each prefix's judgments. They are kept, so that a new event costs one row and a slider one learner."""
    known = _judgment_cache(setting)
    if new := [prefix for prefix in prefixes if prefix not in known]:
        study = blicket.Study(tuple(new), source="the machine")
        rows = iter(blicket.infer(study, setting.load_model()).tables["predictions"])
        known |= {p: [next(rows)["prediction"] for _ in p.phases[-1].questions] for p in new}
    return [known[prefix] for prefix in prefixes]


@lru_cache(maxsize=64)
def _rule(setting: parts.Setting, evidence: Evidence) -> dict[str, float]:
    return blicket.infer(evidence.study(), setting.load_model(), show="rule").tables["rule"][-1]


@lru_cache(maxsize=64)
def _best_tests(setting: parts.Setting, evidence: Evidence, about: Any) -> Sequence[dict[str, Any]]:
    return blicket.suggest(evidence.study(), setting.load_model(), about=about, top=3).tables["tests"]


def _prefixes(condition: Condition, index: int) -> list[Condition]:
    """The condition stopped before a phase and after each of its events, asking about its objects."""
    phase, earlier = condition.phases[index], condition.phases[:index]
    asked = tuple(Question(JUDGMENT, (name,)) for name in condition.objects(index))
    return [
        replace(
            condition,
            name=f"after {step} events",
            phases=(*earlier, replace(phase, events=phase.events[:step], questions=asked)),
        )
        for step in range(len(phase.events) + 1)
    ]


def _history(evidence: Evidence, settings: list[parts.Setting]) -> list[dict[str, Any]]:
    """For each phase, its objects and each learner's judgments before it and after each event."""
    tables, condition = [], evidence.study().conditions[0]
    prefixes = [prefix for index in range(len(condition.phases)) for prefix in _prefixes(condition, index)]
    judged = zip(*(_judgments(setting, prefixes) for setting in settings), strict=True)
    for index, phase in enumerate(condition.phases):
        rows = [(str(event), [*zip(*next(judged), strict=True)]) for event in ["before", *phase.events]]
        tables.append({"caption": f"Phase {index + 1}", "columns": condition.objects(index), "rows": rows})
    return tables


def server(input: Inputs, output: Outputs) -> Callable[[], blicket.Study]:
    """Draw the tab, and return the study that is built on it."""

    @reactive.calc
    def evidence() -> Evidence:
        return _read(input)

    def study() -> blicket.Study:
        return evidence().study(input.machine_title())

    def draw() -> ui.HTML:
        settings = [parts.setting(input, name, _SLIDERS) for name in _LEARNERS]
        history = _history(evidence(), settings)
        rules = [_rule(setting, evidence()) for setting in settings]
        few = len(history[-1]["columns"]) <= _MAX_SUGGESTED
        return parts.view(
            "machine_beliefs",
            learners=list(_LEARNERS.values()),
            history=history,
            rules=[(label, [rule[key] for rule in rules]) for key, label in _RULES.items()],
            tests=[_best_tests(setting, evidence(), input.about()) for setting in settings] if few else [],
            limit=_MAX_SUGGESTED,
        )

    parts.serve("machine", study, draw, output)
    return study
