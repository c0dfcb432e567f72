"""Counterbalanced sessions: who gets which conditions, with which props, and in what order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blicket.study import Condition, Phase, Question, Study
from blicket.study.parts import Step


@dataclass(frozen=True)
class Block:
    """One run through a phase. `props` has the number of the physical object that plays each letter.

    `position` is its condition's place among the participant's conditions, from 1.
    """

    condition: Condition
    position: int
    phase: Phase
    repetition: int
    props: dict[str, int]
    steps: tuple[Step, ...]
    questions: tuple[Question, ...]

    @property
    def starts_condition(self) -> bool:
        return self.phase is self.condition.phases[0] and self.repetition == 1


@dataclass(frozen=True)
class Session:
    """What one participant meets, in order. Those with the same conditions and `list` meet the same."""

    participant: str
    conditions: tuple[Condition, ...]
    list: int
    blocks: tuple[Block, ...]


def sessions(study: Study, participants: int, seed: int) -> list[Session]:
    """Sessions in running order. The study's arms are shuffled in rounds, so stopping early leaves them even."""
    rng, arms = np.random.default_rng(seed), study.arms
    periods = [period(arm) for arm in arms]
    planned: list[Session] = []
    for turn in range(math.ceil(participants / len(arms))):
        for index in rng.permutation(len(arms))[: participants - len(planned)]:
            name = f"P{len(planned) + 1:0{max(3, len(str(participants)))}}"
            conditions, orders = tuple(_williams(arms[index], turn)), count_orders(len(arms[index]))
            blocks = tuple(_blocks(conditions, _cross(turn, orders, periods[index] // orders)))
            planned.append(Session(name, conditions, turn % periods[index] + 1, blocks))
    return planned


def period(arm: Sequence[Condition]) -> int:
    """How many participants it takes for the lists of these conditions, done by one person, to recur."""
    cycles = [_cycles(condition, index) for condition in arm for index in range(len(condition.phases))]
    return count_orders(len(arm)) * math.lcm(*(orders * rotations for orders, rotations in cycles))


def count_orders(size: int) -> int:
    """The rows of a balanced Latin square. An odd size needs each row's mirror image too."""
    return 2 * size if size % 2 and size > 1 else size


def _cross(turn: int, first: int, second: int) -> int:
    """The turn of the second of two cycles, of these lengths, that both advance with every participant.

    It slips by one whenever a pairing would recur, so that `first * second` turns have every pairing once.
    """
    return turn + turn // math.lcm(first, second) % math.gcd(first, second)


def _by_type(phase: Phase) -> list[list[Question]]:
    """Questions are reordered only among their own type, so that a choice still follows the judgments."""
    types = dict.fromkeys(question.type for question in phase.questions)
    return [[question for question in phase.questions if question.type == each] for each in types]


def _run(condition: Condition, index: int) -> range:
    """All the phases, earlier and later, that share this one's objects."""
    while index + 1 < len(condition.phases) and condition.phases[index + 1].same_objects:
        index += 1
    return condition.run(index)


def _letters(condition: Condition, index: int) -> tuple[str, ...]:
    """The roles that any prop can play. A long name such as `red` already says which prop it is."""
    names = condition.objects(_run(condition, index)[-1])
    return names if condition.task.has_phases and all(len(name) == 1 for name in names) else ()


def _cycles(condition: Condition, index: int) -> tuple[int, int]:
    """The numbers of question orders and of prop rotations for the phases that share these objects."""
    sizes = [len(alike) for phase in _run(condition, index) for alike in _by_type(condition.phases[phase])]
    orders = math.lcm(*map(count_orders, sizes))
    return orders, len(_letters(condition, index)) or 1


def _williams[T](items: Sequence[T], row: int) -> list[T]:
    """A row of a Latin square in which each item follows each other equally often."""
    size = len(items)
    steps = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(size)]
    order = [items[(row + step) % size] for step in steps]
    return order[::-1] if size % 2 and row // size % 2 else order


def _blocks(conditions: Sequence[Condition], turn: int) -> Iterator[Block]:
    used = 0  # over all the conditions, since a person must not meet a prop again in another role
    props: dict[str, int] = {}
    for position, condition in enumerate(conditions, 1):
        for index, phase in enumerate(condition.phases):
            orders, rotations = _cycles(condition, index)
            shift, letters = _cross(turn, orders, rotations), _letters(condition, index)
            questions = tuple(question for alike in _by_type(phase) for question in _williams(alike, turn))
            for repetition in range(1, phase.repeat + 1):
                if not phase.same_objects:
                    props = {name: used + (i + shift) % rotations + 1 for i, name in enumerate(letters)}
                    used += len(letters)
                # Objects are sorted in view only once.
                shown = phase if repetition == 1 else replace(phase, blickets=0, non_blickets=0)
                steps = tuple(condition.task.steps(condition, shown))
                asked = questions if repetition == phase.repeat else ()
                yield Block(condition, position, phase, repetition, props, steps, asked)
