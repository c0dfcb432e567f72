"""The conditions that a budget allows, and the small changes by which a search moves among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from string import ascii_uppercase
from typing import TypeVar

import numpy as np

from blicket.errors import BlicketError
from blicket.study import Box, Condition, Event, Phase, Question, Study

T = TypeVar("T")
MAX_OBJECTS = 8  # in a phase
MAX_EVENTS = 100


def one(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


def _without(items: tuple[T, ...], rng: np.random.Generator) -> tuple[T, ...]:
    index = rng.integers(len(items))
    return items[:index] + items[index + 1 :]


def _with(items: tuple[T, ...], new: T, rng: np.random.Generator) -> tuple[T, ...]:
    index = rng.integers(len(items) + 1)
    return (*items[:index], new, *items[index:])


@dataclass(frozen=True)
class Budget:
    """The most that a condition may use. What is None is copied from the study it is to be like."""

    objects: int | None = None  # in a phase; or in the box
    events: int | None = None  # in a phase; or draws
    at_once: int | None = None
    questions: int | None = None
    phases: int | None = None

    def __post_init__(self) -> None:
        if any(limit is not None and limit < 1 for limit in vars(self).values()):
            raise BlicketError("objects, events, at_once, questions and phases must each be 1 or more.")


class Machines:
    """Causal conditions with the phases of a template. A question's `step` puts it in mid-sequence."""

    def __init__(
        self, like: Condition | None, budget: Budget, deterministic: bool, mid_sequence: bool
    ) -> None:
        self.deterministic, self.mid_sequence = deterministic, mid_sequence
        if like is None or budget.phases:
            shown = Phase("", (Event((), False),) * 6)
            self.phases = [replace(shown, name=str(number + 1)) for number in range(budget.phases or 2)]
            sizes = [3] * len(self.phases)
        else:
            self.phases, sizes = [], []
            for index, phase in enumerate(like.phases):
                tested = {name for i in like.run(index) for e in like.phases[i].events for name in e.objects}
                if (
                    phase.same_objects
                ):  # one run of events; where it pauses for questions is the search's to say
                    phase = replace(
                        self.phases.pop(),
                        events=tuple(e for i in like.run(index) for e in like.phases[i].events),
                    )
                    sizes.pop()
                self.phases.append(replace(phase, questions=(), names=(), told=()))
                sizes.append(len(tested))
        widest = (
            max((len(e.objects) for phase in like.phases for e in phase.events), default=3) if like else 3
        )
        self.at_once = budget.at_once or widest
        self.questions = budget.questions or (
            sum(len(phase.questions) for phase in like.phases) if like else 3
        )
        self.events = [(budget.events or len(phase.events)) if phase.events else 0 for phase in self.phases]
        sizes = [
            (budget.objects or size) if events else 0 for size, events in zip(sizes, self.events, strict=True)
        ]
        if (
            not 0 < max(sizes) <= MAX_OBJECTS
            or sum(sizes) >= len(ascii_uppercase)
            or max(self.events) > MAX_EVENTS
        ):
            raise BlicketError(
                f"a design has 1 to {MAX_OBJECTS} objects and at most {MAX_EVENTS} events in a phase, "
                "and 25 objects in all. Lower the budget."
            )
        ends = np.cumsum(sizes)
        self.pools = [tuple(ascii_uppercase[end - size : end]) for size, end in zip(sizes, ends, strict=True)]
        self.novel = ascii_uppercase[ends[-1]]

    def random(self, rng: np.random.Generator) -> Condition:
        phases = [
            replace(phase, events=tuple(self._event(i, rng) for _ in range(self.events[i])))
            for i, phase in enumerate(self.phases)
        ]
        self._relabel(phases, rng)
        for _ in range(4 * self.questions):
            self._ask(phases, rng)
        return Condition("", tuple(phases))

    def changed(self, condition: Condition, rng: np.random.Generator) -> Condition:
        extra = 0.0
        while True:
            phases, extra = list(condition.phases), extra + 0.1  # reaches further if nothing near is allowed
            for _ in range(one([1, 1, 2, 3], rng) + int(extra)):
                self._change(phases, rng)
            if self._allowed(phases):
                return Condition("", tuple(phases))

    def _event(self, index: int, rng: np.random.Generator) -> Event:
        pool = self.pools[index]
        objects = rng.choice(pool, rng.integers(min(self.at_once, len(pool))) + 1, replace=False)
        return Event(tuple(sorted(objects.tolist())), bool(rng.integers(2)))

    def _relabel(self, phases: list[Phase], rng: np.random.Generator) -> None:
        """Take all outcomes from one real machine."""
        needed = one([1, 1, 2, 2, 3][: 2 * self.at_once], rng)
        for index, phase in enumerate(phases):
            blickets = {name for name in self.pools[index] if rng.random() < 0.6}
            phases[index] = replace(
                phase,
                events=tuple(
                    Event(e.objects, len(blickets & set(e.objects)) >= needed) for e in phase.events
                ),
            )

    def _ask(self, phases: list[Phase], rng: np.random.Generator) -> None:
        """Add a question, if the budget has room."""
        index, name = one(
            [(i, name) for i, pool in enumerate(self.pools) for name in (*pool, self.novel)], rng
        )
        phase = phases[index]
        pauses = range(1, len(phase.events)) if self.mid_sequence and phase.repeat == 1 else ()
        questions = {*phase.questions, Question("judgment", (name,), one([None, None, *pauses], rng))}
        if sum(len(p.questions) for p in phases) < self.questions:
            phases[index] = replace(
                phase, questions=tuple(sorted(questions, key=lambda q: (q.step or MAX_EVENTS, q.objects)))
            )

    def _change(self, phases: list[Phase], rng: np.random.Generator) -> None:
        move = one(
            ["replace"] * 4
            + ["copy", "copy", "flip", "move", "drop", "ask", "ask", "ask", "sort", "relabel"],
            rng,
        )
        index = one([i for i, most in enumerate(self.events) if most], rng)
        events = phases[index].events
        if move == "relabel":
            self._relabel(phases, rng)
        elif move == "ask":
            asked = one([i for i, phase in enumerate(phases) for _ in phase.questions], rng)
            if sum(len(phase.questions) for phase in phases) == self.questions:
                phases[asked] = replace(phases[asked], questions=_without(phases[asked].questions, rng))
            self._ask(phases, rng)
        elif move == "sort":
            for i, phase in enumerate(phases):
                total = phase.blickets + phase.non_blickets
                phases[i] = replace(
                    phase, blickets=(blickets := int(rng.integers(total + 1))), non_blickets=total - blickets
                )
        elif move == "drop":
            phases[index] = replace(phases[index], events=_without(events, rng) or events)
        else:
            place = int(rng.integers(len(events)))
            old, rest = events[place], events[:place] + events[place + 1 :]
            new = {
                "replace": self._event(index, rng),
                "copy": one(events, rng),
                "flip": Event(old.objects, not old.outcome),
            }
            if move == "move":
                events = _with(rest, old, rng)
            elif move != "flip" and len(events) < self.events[index]:
                events = _with(events, new[move], rng)
            else:
                events = (*rest[:place], new[move], *rest[place:])
            phases[index] = replace(phases[index], events=events)

    def _allowed(self, phases: list[Phase]) -> bool:
        asked = [(phase, question) for phase in phases for question in phase.questions]
        if any(question.step and question.step >= len(phase.events) for phase, question in asked):
            return False
        # A second untested object would be the same question again, and no one answers that independently.
        untested = [
            q for phase, q in asked if not any(q.objects[0] in e.objects for e in phase.events[: q.step])
        ]
        return len(untested) <= 1 and (not self.deterministic or real_machine(phases))


def real_machine(phases: Sequence[Phase]) -> bool:
    """Whether one machine that needs some fixed number of blickets could produce every phase's events."""

    def possible(events: Sequence[Event], needed: int) -> bool:
        objects = sorted({name for event in events for name in event.objects})
        labels = (dict(zip(objects, bits, strict=True)) for bits in product((0, 1), repeat=len(objects)))
        return any(
            all((sum(z[name] for name in e.objects) >= needed) == e.outcome for e in events) for z in labels
        )

    widest = max(len(event.objects) for phase in phases for event in phase.events)
    return any(all(possible(phase.events, needed) for phase in phases) for needed in range(1, widest + 1))


class Boxes:
    """Sampling conditions with the kinds of a template. A kind always shows the same outcome."""

    def __init__(self, like: Condition | None, budget: Budget) -> None:
        self.box = like.box if like and like.box else Box((("blue", 8), ("yellow", 8)))
        self.kinds = tuple(kind for kind, _ in self.box.counts)
        total = sum(count for _, count in self.box.counts)
        self.objects = budget.objects or (round(total) if total >= len(self.kinds) else 100)
        self.draws = budget.events or (len(like.phases[0].events) if like else 3)
        self.questions = budget.questions or (len(like.phases[0].questions) if like else 1)
        self.asked = like.phases[0].questions[0].kind if like else "judgment"
        if self.objects < len(self.kinds) or not 0 < self.draws <= MAX_EVENTS:
            raise BlicketError(
                f"the box needs an object of each kind, and 1 to {MAX_EVENTS} draws. Change the budget."
            )

    def random(self, rng: np.random.Generator) -> Condition:
        counts = 1 + rng.multinomial(self.objects - len(self.kinds), rng.dirichlet([0.5] * len(self.kinds)))
        has = rng.random(len(self.kinds)) < 0.8
        drawn = rng.choice(
            len(self.kinds), rng.integers(self.draws) + 1, p=rng.dirichlet([0.3] * len(self.kinds))
        )
        if not self.box.replacement:
            drawn = np.repeat(
                np.arange(len(counts)), np.minimum(np.bincount(drawn, minlength=len(counts)), counts)
            )
        sample = tuple(Event((self.kinds[kind],), bool(has[kind])) for kind in drawn)
        asked = sorted(rng.permutation(len(self.kinds))[: self.questions])
        phase = Phase(
            "1", sample, tuple(Question(self.asked, (self.kinds[kind],)) for kind in asked), self.kinds
        )
        return Condition(
            "", (phase,), replace(self.box, counts=tuple(zip(self.kinds, map(float, counts), strict=True)))
        )

    def changed(self, condition: Condition, rng: np.random.Generator) -> Condition:
        new, (phase,) = self.random(rng), condition.phases
        if not self.box.replacement:  # the box and the sample must stay in step
            return new
        samples = (
            replace(phase, events=new.phases[0].events),
            replace(phase, questions=new.phases[0].questions),
        )
        return one(
            [new, replace(condition, box=new.box), *(replace(condition, phases=(p,)) for p in samples)], rng
        )


def space(
    like: Study | None, kind: str, budget: Budget, deterministic: bool, mid_sequence: bool
) -> Machines | Boxes:
    """The space within a budget, or that of the study's longest condition."""
    conditions = like.conditions if like else ()
    template = max(conditions, key=lambda c: sum(len(p.events) * p.repeat for p in c.phases), default=None)
    if kind == "sampling" and (budget.at_once or budget.phases or deterministic or mid_sequence):
        raise BlicketError(
            "at_once, phases, deterministic and mid_sequence are for a machine. Leave them out."
        )
    return (
        Boxes(template, budget)
        if kind == "sampling"
        else Machines(template, budget, deterministic, mid_sequence)
    )


def written_out(condition: Condition, name: str) -> Condition:
    """The condition as a study file has it, with a phase ending at each mid-sequence question."""
    phases = []
    for phase in condition.phases:
        pauses = sorted({question.step for question in phase.questions if question.step})
        for start, end in zip([0, *pauses], [*pauses, None], strict=True):
            questions = tuple(replace(q, step=None) for q in phase.questions if q.step == end)
            part = replace(phase, events=phase.events[start:end], questions=questions)
            if start:
                part = replace(part, same_objects=True, blickets=0, non_blickets=0)
            phases.append(replace(part, name=f"{phase.name}_{end}") if end else part)
    return Condition(name, tuple(phases), condition.box)
