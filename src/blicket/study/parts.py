"""The immutable parts of a study, and the task that gives them their meaning."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, ClassVar, NamedTuple

import msgspec

from blicket.errors import BlicketError, nearest
from blicket.study.contrasts import Contrast
from blicket.study.notation import Event
from blicket.study.questions import JUDGMENT, Question, QuestionType, Scale
from blicket.study.schema import validate


@dataclass(frozen=True)
class Phase:
    """One stretch of evidence and the questions that follow it. `names` are its declared long names."""

    name: str
    events: tuple[Event, ...] = ()
    questions: tuple[Question, ...] = ()
    names: tuple[str, ...] = ()
    repeat: int = 1
    told: tuple[tuple[str, bool], ...] = ()
    blickets: int = 0
    non_blickets: int = 0
    same_objects: bool = False
    context: str | None = None
    weight: float = 1.0


@dataclass(frozen=True)
class Condition:
    """The phases that a person sees, also called an episode. `setup` is whatever else its task needs.

    `source` names the paper or experiment that it comes from. It is a label, which no learner sees.
    """

    name: str
    phases: tuple[Phase, ...]
    task: Task
    setup: Any = None  # hashable, like a tuple or a frozen dataclass
    source: str | None = field(default=None, repr=False)  # saved runs are known by the repr

    @property
    def box(self) -> Any:
        """The setup, under the name that it has in the sampling task."""
        return self.setup

    def run(self, phase: int) -> range:
        """The phases up to this one that share its objects."""
        first = phase
        while self.phases[first].same_objects:
            first -= 1
        return range(first, phase + 1)

    def objects(self, phase: int) -> tuple[str, ...]:
        """Every object in play by the end of a phase: declared, tested, told or asked about."""
        phases = [self.phases[index] for index in self.run(phase)]
        used = {name for p in phases for event in p.events for name in event.objects}
        used |= {name for p in phases for question in p.questions for name in question.objects}
        used |= {name for p in phases for name, _ in p.told}
        declared = dict.fromkeys(name for p in phases for name in p.names)
        return (*declared, *sorted(used - declared.keys()))

    def asking(self, *questions: Question) -> Condition:
        """The condition with these questions added to its last phase."""
        *earlier, last = self.phases
        return replace(self, phases=(*earlier, replace(last, questions=last.questions + questions)))

    @property
    def evidence(self) -> Condition:
        """What is seen, without the questions, the source or the names of the condition and its phases."""
        phases = tuple(replace(phase, name="", questions=()) for phase in self.phases)
        return replace(self, name="", phases=phases, source=None)

    def setting(self, phase: Phase) -> str:
        """A phase in words, apart from its events and questions."""
        return " ".join(step.sentence for step in self.task.steps(self, phase) if step.kind != "event")

    def describe(self, phase: Phase) -> dict[str, str]:
        """A phase as a row of a table."""
        events = " ".join(map(str, phase.events)) + (f" (× {phase.repeat})" if phase.repeat > 1 else "")
        place, asked = {"condition": self.name, "phase": phase.name}, (q.label for q in phase.questions)
        return place | {"setting": self.setting(phase), "events": events, "ask": " ".join(asked)}


class Item(NamedTuple):
    """One question at one place in an episode."""

    episode: Condition
    phase: int
    question: Question

    @property
    def place(self) -> dict[str, str]:
        """As tables name it."""
        phase = self.episode.phases[self.phase].name
        return {"condition": self.episode.name, "phase": phase, "question": self.question.label}


@dataclass(frozen=True)
class Study:
    """Conditions of one task, under a title. `load_study` makes one.

    Attributes
    ----------
    conditions
        `study["name"]` gives one of them.
    title
        For reports.
    scale
        The lowest and highest rating, if judgments are ratings.
    reference
        The group that the others are compared with.
    within
        Sets of conditions, by name, that the same people do.
    contrasts
        The planned contrasts, which `stats` tests.

    Examples
    --------
    >>> import blicket
    >>> blicket.load_study("lucas2014").only("exp1_conjunctive")["exp1_conjunctive"].objects(1)
    ('D', 'E', 'F')
    """

    conditions: tuple[Condition, ...]
    title: str = ""
    scale: Scale | None = None
    source: str = field(default="study", compare=False)
    reference: str | None = field(default=None, compare=False)
    within: tuple[tuple[str, ...], ...] = ()
    contrasts: tuple[Contrast, ...] = ()

    @property
    def task(self) -> Task:
        return self.conditions[0].task

    @property
    def items(self) -> list[Item]:
        """Every question, in order."""
        return [
            Item(condition, index, question)
            for condition in self.conditions
            for index, phase in enumerate(condition.phases)
            for question in phase.questions
        ]

    @property
    def arms(self) -> list[tuple[Condition, ...]]:
        """The sets of conditions that one person does, in order. Between subjects, each has one condition."""
        shared = {name: names for names in self.within for name in names}
        arms: dict[tuple[str, ...], list[Condition]] = {}
        for condition in self.conditions:
            arms.setdefault(shared.get(condition.name, (condition.name,)), []).append(condition)
        return list(map(tuple, arms.values()))

    @property
    def arm_numbers(self) -> dict[str, int]:
        """For each condition's name, its arm's place in `arms`."""
        return {condition.name: place for place, arm in enumerate(self.arms) for condition in arm}

    @property
    def covariates(self) -> list[str]:
        """The columns of the responses that the contrasts' slopes follow."""
        return list(dict.fromkeys(contrast.slope for contrast in self.contrasts if contrast.slope))

    def answer_type(self, question: Question) -> QuestionType:
        """The type of the answers to a question here, which with a scale may be ratings."""
        return question.type.on_scale(self.scale)

    def __getitem__(self, name: str) -> Condition:
        for condition in self.conditions:
            if condition.name == name:
                return condition
        known = [condition.name for condition in self.conditions]
        raise BlicketError(f'{self.source} has no condition "{name}". {nearest(name, known)}')

    def only(self, *names: str) -> Study:
        """The study with just these conditions, and the contrasts that name nothing outside them."""
        kept = (tuple(name for name in shared if name in names) for shared in self.within)
        within = tuple(shared for shared in kept if len(shared) > 1)
        study = replace(self, conditions=tuple(self[name] for name in names), within=within)
        return replace(study, contrasts=tuple(own for own in self.contrasts if own.suits(study)))

    def _repr_html_(self) -> str:
        rows = [condition.describe(phase) for condition in self.conditions for phase in condition.phases]
        lines = ("".join(f"<td>{escape(c)}</td>" for c in row) for row in [rows[0], *map(dict.values, rows)])
        return f"<table><caption>{escape(self.title)}</caption><tr>{'</tr><tr>'.join(lines)}</tr></table>"


class Step(NamedTuple):
    """Something that is shown or said. Scripts, timelines, figures and tables are all made from these.

    `text` is a format string, with `{}` for the objects. `kind` is `event`, `note` (to the experimenter alone)
    or the task's own. `data` is what software needs to show it.
    """

    kind: str
    text: str
    objects: tuple[str, ...] = ()
    outcome: bool | None = None
    data: Mapping[str, Any] = {}

    @property
    def sentence(self) -> str:
        return self.text.format(", ".join(self.objects) or "Nothing")


class Task:
    """A kind of study, such as a machine or a box. Subclass it, and give an instance to `register_task`.

    A subclass has `read`, `write` and `steps`, which use `Condition`, `Phase`, `Step` and `parse_events` from
    `blicket.study`. The manual's page "Extending" has a whole example.

    Attributes
    ----------
    name
        What learners list under `tasks`.
    marks
        Keys by which a study file's condition is known to be this task's.
    question_types
        What can be asked. The first is asked about every object, if nothing else is.
    presets
        The models whose predictions `export` freezes. The first is the default.
    rivals
        The models that `compare` ranks by default. A report fits the first.
    cited, references
        The source of the task's model, as a sentence cites it and in full.
    script
        Sentences that a lab may reword, by their keys in a wording file. A step names one as its `data["line"]`.

    Examples
    --------
    >>> import blicket
    >>> blicket.load_study("gweon2010").task.presets
    ('infants',)
    """

    name: ClassVar[str]
    marks: ClassVar[tuple[str, ...]]
    presets: ClassVar[tuple[str, ...]]
    rivals: ClassVar[tuple[str, ...]]
    cited: ClassVar[str] = "its author"
    references: ClassVar[tuple[str, ...]] = ()
    script: ClassVar[Mapping[str, str]] = {}
    question_types: tuple[QuestionType, ...] = (JUDGMENT,)
    outcomes: ClassVar[tuple[str, str]] = ("no", "yes")  # of an event, for a figure's legend
    has_phases: ClassVar[bool] = False  # of its own objects, which any props can play

    def read(self, name: str, keys: Mapping[str, Any]) -> Condition:
        """A condition from its keys in a study file. See `validate`, `with_questions` and `ask_by_default`."""
        raise NotImplementedError

    def write(self, condition: Condition) -> dict[str, Any]:
        """The keys from which `read` gives this condition. See `question_keys`."""
        raise NotImplementedError

    def steps(self, condition: Condition, phase: Phase) -> Iterator[Step]:
        """What is shown in one run through a phase, before its questions."""
        raise NotImplementedError

    def evidence_key(self, condition: Condition) -> Hashable:
        """A value that is equal for conditions with the same evidence, which are held out together."""
        return condition.evidence

    def validate[S: msgspec.Struct](self, keys: Mapping[str, Any], schema: type[S]) -> S:
        """The keys, checked against a msgspec Struct of those that are not questions."""
        return validate(keys, schema, self.question_types)

    def with_questions(self, condition: Condition, checked: object) -> Condition:
        """The condition with the questions that the checked keys ask in its last phase."""
        last = len(condition.phases) - 1
        for each in self.question_types:
            if value := getattr(checked, each.key, None):
                asked = each.read(value, condition.phases[last].names, condition.objects(last))
                condition = condition.asking(*asked)
        return condition

    def ask_by_default(self, condition: Condition) -> Condition:
        """If nothing is asked, each of the last phase's objects is judged."""
        if any(phase.questions for phase in condition.phases):
            return condition
        if not (objects := condition.objects(len(condition.phases) - 1)):
            raise BlicketError(
                'nothing is asked, and the last phase has no objects. Add ask = "A" to a phase.'
            )
        return condition.asking(*(Question(self.question_types[0], (name,)) for name in objects))

    def question_keys(self, phase: Phase) -> dict[str, Any]:
        """The keys that ask a phase's questions."""
        asked = {each: [q for q in phase.questions if q.type == each] for each in self.question_types}
        return {each.key: each.write(own, phase.names) for each, own in asked.items() if own and each.key}

    # A task is known by its name, so that a copy in another process is equal to it.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<Task {self.name}>"
