"""The design space of the machine task."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from string import ascii_uppercase

import numpy as np

from blicket.errors import BlicketError
from blicket.planning.space import MAX_EVENTS, Budget, Space, choose
from blicket.study import Condition, Event, Phase, Question
from blicket.study.machine import MACHINE
from blicket.study.questions import JUDGMENT

MAX_OBJECTS = 8  # in a phase
_MOVES = ("replace",) * 4 + ("copy", "copy", "flip", "move", "drop", "ask", "ask", "ask", "sort", "relabel")
_BLICKET_RATE = 0.6  # among a random design's objects, so that a conjunctive machine often goes


def _without[T](items: tuple[T, ...], rng: np.random.Generator) -> tuple[T, ...]:
    index = rng.integers(len(items))
    return items[:index] + items[index + 1 :]


def _with[T](items: tuple[T, ...], new: T, rng: np.random.Generator) -> tuple[T, ...]:
    index = rng.integers(len(items) + 1)
    return (*items[:index], new, *items[index:])


def _outline(like: Condition) -> tuple[list[Phase], list[int]]:
    """A phase for each set of objects, without its questions, and how many objects each tests."""
    phases: list[Phase] = []
    for phase in like.phases:
        if phase.same_objects:  # one run of events; where it pauses for questions is the search's to say
            phases[-1] = replace(phases[-1], events=phases[-1].events + phase.events)
        else:
            phases.append(replace(phase, questions=(), names=(), told=()))
    return phases, [len({name for event in phase.events for name in event.objects}) for phase in phases]


class MachineSpace(Space):
    """Conditions with the phases of a template, or else with those of Lucas et al. (2014)."""

    def __init__(self, like: Condition | None, budget: Budget) -> None:
        self.deterministic, self.mid_sequence = budget.deterministic is not False, budget.mid_sequence
        if like is None or budget.phases:
            self.phases = [Phase(str(n + 1), (Event((), False),) * 6) for n in range(budget.phases or 2)]
            sizes = [3] * len(self.phases)
        else:
            self.phases, sizes = _outline(like)
        given = like.phases if like else ()
        self.at_once = budget.at_once or max(
            (len(e.objects) for phase in given for e in phase.events), default=3
        )
        self.questions = budget.questions or sum(len(phase.questions) for phase in given) or 3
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
        return Condition("", tuple(phases), MACHINE)

    def neighbour(self, condition: Condition, rng: np.random.Generator) -> Condition:
        extra = 0.0
        while True:
            phases, extra = list(condition.phases), extra + 0.1  # reaches further if nothing near is allowed
            for _ in range(choose([1, 1, 2, 3], rng) + int(extra)):
                self._change(phases, rng)
            if self._allowed(phases):
                return Condition("", tuple(phases), MACHINE)

    def _event(self, index: int, rng: np.random.Generator) -> Event:
        pool = self.pools[index]
        objects = rng.choice(pool, rng.integers(min(self.at_once, len(pool))) + 1, replace=False)
        return Event(tuple(sorted(objects.tolist())), bool(rng.integers(2)))

    def _relabel(self, phases: list[Phase], rng: np.random.Generator) -> None:
        """Take all outcomes from one real machine."""
        needed = choose([1, 1, 2, 2, 3][: 2 * self.at_once], rng)
        for index, phase in enumerate(phases):
            blickets = {name for name in self.pools[index] if rng.random() < _BLICKET_RATE}
            phases[index] = replace(
                phase,
                events=tuple(
                    Event(e.objects, len(blickets & set(e.objects)) >= needed) for e in phase.events
                ),
            )

    def _ask(self, phases: list[Phase], rng: np.random.Generator) -> None:
        """Add a question, if the budget has room."""
        index, name = choose(
            [(i, name) for i, pool in enumerate(self.pools) for name in (*pool, self.novel)], rng
        )
        phase = phases[index]
        pauses = range(1, len(phase.events)) if self.mid_sequence and phase.repeat == 1 else ()
        questions = {*phase.questions, Question(JUDGMENT, (name,), choose([None, None, *pauses], rng))}
        if sum(len(p.questions) for p in phases) < self.questions:
            phases[index] = replace(
                phase, questions=tuple(sorted(questions, key=lambda q: (q.step or MAX_EVENTS, q.objects)))
            )

    def _change(self, phases: list[Phase], rng: np.random.Generator) -> None:
        move = choose(_MOVES, rng)
        index = choose([i for i, most in enumerate(self.events) if most], rng)
        events = phases[index].events
        if move == "relabel":
            self._relabel(phases, rng)
        elif move == "ask":
            asked = choose([i for i, phase in enumerate(phases) for _ in phase.questions], rng)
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
                "copy": choose(events, rng),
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
        return (
            len(untested) <= 1
            and shows_a_blicket_first(phases)
            and (not self.deterministic or real_machine(phases))
        )


def shows_a_blicket_first(phases: Sequence[Phase]) -> bool:
    """Whether a blicket is sorted in view or named, or the machine goes, before anything is asked.

    Objects that are sorted must include one too, since sorting is how a child learns the word.
    """
    for phase in phases:
        if phase.non_blickets and not phase.blickets:
            return False
        first = min((question.step or len(phase.events) for question in phase.questions), default=None)
        if (
            phase.blickets
            or any(label for _, label in phase.told)
            or any(e.outcome for e in phase.events[:first])
        ):
            return True
        if phase.questions:
            break
    return False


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
