"""The immutable parts of a study."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Literal

from blicket.errors import BlicketError, nearest

Kind = Literal["judgment", "activates", "make_go", "stop", "rule", "count", "test"]

# How many blickets the machine needs: one, two, more than two, or all that there are.
RULES = ("disjunctive", "conjunctive", "three_or_more", "all_blickets")
NOTHING = "_"  # the empty set of objects
MAX_EVENTS = 5000  # in a condition, repeats included
MAX_OBJECTS = 500  # likewise


def spell(objects: Iterable[str]) -> str:
    """A set of objects in the event notation: `DF`, or `red&blue`."""
    names = list(objects)
    return ("" if all(len(name) == 1 and name.isupper() for name in names) else "&").join(names) or NOTHING


def members(mask: int, objects: Sequence[str]) -> tuple[str, ...]:
    """The objects whose bits are set; bit 0 is the first object."""
    return tuple(name for bit, name in enumerate(objects) if mask >> bit & 1)


@dataclass(frozen=True)
class Event:
    """Objects on the machine and whether it activated, or a drawn kind and whether it had the property."""

    objects: tuple[str, ...]
    outcome: bool

    def __str__(self) -> str:
        return spell(self.objects) + "-+"[self.outcome]


@dataclass(frozen=True)
class Question:
    """Something that people are asked. `objects` are those it is about, or those to choose among.

    A `test` is a person's own choice of what to try, made after `step` of the phase's events.
    """

    kind: Kind
    objects: tuple[str, ...] = ()
    step: int | None = None

    @property
    def label(self) -> str:
        """Its name in tables and response files."""
        if self.kind == "judgment":
            return self.objects[0]
        return f"{self.kind}:{spell(self.objects)}" if self.kind in ("activates", "count") else self.kind

    @property
    def options(self) -> tuple[str, ...]:
        """The answers to a choice, in the order of their codes. A set's code is its bit mask."""
        if self.kind in ("make_go", "stop", "test"):
            return tuple(spell(members(mask, self.objects)) for mask in range(2 ** len(self.objects)))
        return RULES if self.kind == "rule" else ()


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
class Box:
    """A box of kinds in known numbers, and what is known of how the sample was drawn from it."""

    counts: tuple[tuple[str, float], ...]
    sampling: Literal["random", "selective"] | None = None
    replacement: bool = True
    extensions: tuple[tuple[tuple[str, ...], float], ...] | None = None


@dataclass(frozen=True)
class Condition:
    """The phases that a person sees: an episode. With a box, the one phase's events are the sample."""

    name: str
    phases: tuple[Phase, ...]
    box: Box | None = None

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

    @property
    def evidence(self) -> "Condition":
        """What is seen, without names or questions: equal for conditions of the same design."""
        return Condition("", tuple(replace(phase, name="", questions=()) for phase in self.phases), self.box)

    @property
    def design(self) -> Hashable:
        """What is seen, whatever its objects, phases and contexts are called."""
        roles: dict[tuple[int, str], list[str]] = defaultdict(list)  # where each object appears
        contexts = list(dict.fromkeys(phase.context for phase in self.phases))
        outline = []
        for index, phase in enumerate(self.phases):
            first = self.run(index)[0]
            for step, event in enumerate(phase.events):
                for name in event.objects:
                    roles[first, name].append(f"event {index}.{step}")
            for name, label in phase.told:
                roles[first, name].append(f"told {index} {label}")
            events = tuple(Event((), event.outcome) for event in phase.events)
            context = str(contexts.index(phase.context))
            outline.append(
                replace(phase, name="", events=events, questions=(), names=(), told=(), context=context)
            )
        box = self.box
        extensions = (box and box.extensions) or ()
        for kind, count in box.counts if box else ():
            roles[0, kind].append(f"{count} {[prior * (kind in kinds) for kinds, prior in extensions]}")
        return (
            tuple(outline),
            tuple(sorted(map(tuple, roles.values()))),
            box and (box.sampling, box.replacement),
        )


@dataclass(frozen=True)
class Study:
    """Conditions under a title. With a `scale`, judgments are ratings from its first to its second end."""

    conditions: tuple[Condition, ...]
    title: str = ""
    scale: tuple[float, float] | None = None
    source: str = field(default="study", compare=False)
    reference: str | None = field(default=None, compare=False)  # the group that others are compared with

    @property
    def kind(self) -> Literal["causal", "sampling"]:
        return "sampling" if self.conditions[0].box else "causal"

    def __getitem__(self, name: str) -> Condition:
        for condition in self.conditions:
            if condition.name == name:
                return condition
        known = [condition.name for condition in self.conditions]
        raise BlicketError(f'{self.source} has no condition "{name}". {nearest(name, known)}')

    def only(self, *names: str) -> "Study":
        """The study with just these conditions."""
        return replace(self, conditions=tuple(self[name] for name in names))

    def _repr_html_(self) -> str:
        rows = [("condition", "phase", "shown", "asked")]
        for condition in self.conditions:
            for phase in condition.phases:
                shown = (
                    [f"{count:g} {kind}," for kind, count in condition.box.counts] if condition.box else []
                )
                if phase.blickets or phase.non_blickets:
                    shown.append(f"sorted: {phase.blickets} blickets, {phase.non_blickets} others;")
                shown += [f"{name} is {'a' if label else 'no'} blicket;" for name, label in phase.told]
                shown += [*map(str, phase.events), f"× {phase.repeat}" if phase.repeat > 1 else ""]
                asked = " ".join(question.label for question in phase.questions)
                rows.append((condition.name, phase.name, " ".join(shown), asked))
        cells = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows)
        return f"<table><caption>{escape(self.title)}</caption>{cells}</table>"
