"""Counterbalanced sessions: who gets which condition, with which props, and in what order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blicket.study import Condition, Phase, Question, Study
from blicket.study.parts import Step


@dataclass(frozen=True)
class Block:
    """One run through a phase. `props` has the number of the physical object that plays each letter."""

    phase: Phase
    repetition: int
    props: dict[str, int]
    steps: tuple[Step, ...]
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class Session:
    """What one participant meets. Those with the same condition and `list` meet the same."""

    participant: str
    condition: Condition
    list: int
    blocks: tuple[Block, ...]


def sessions(study: Study, participants: int, seed: int) -> list[Session]:
    """Sessions in running order. Conditions are shuffled in rounds, so stopping early leaves them even."""
    rng, size = np.random.default_rng(seed), len(study.conditions)
    planned: list[Session] = []
    for turn in range(math.ceil(participants / size)):
        for index in rng.permutation(size)[: participants - len(planned)]:
            condition = study.conditions[index]
            name = f"P{len(planned) + 1:0{max(3, len(str(participants)))}}"
            blocks = tuple(_blocks(condition, turn))
            planned.append(Session(name, condition, turn % period(condition) + 1, blocks))
    return planned


def period(condition: Condition) -> int:
    """How many participants it takes for a condition's lists to come round again."""
    cycles = [_cycles(condition, index) for index in range(len(condition.phases))]
    return math.lcm(*(orders * rotations for orders, rotations in cycles))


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
    orders = math.lcm(*(2 * size if size % 2 and size > 1 else size for size in sizes))
    return orders, len(_letters(condition, index)) or 1


def _williams(questions: Sequence[Question], row: int) -> list[Question]:
    """A row of a Latin square in which each question follows each other equally often."""
    size = len(questions)
    steps = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(size)]
    order = [questions[(row + step) % size] for step in steps]
    return order[::-1] if size % 2 and row // size % 2 else order


def _blocks(condition: Condition, turn: int) -> Iterator[Block]:
    used = 0
    props: dict[str, int] = {}
    for index, phase in enumerate(condition.phases):
        orders, rotations = _cycles(condition, index)
        # Both advance with every participant, and the props slip by one whenever a pairing would recur.
        shift = turn + turn // math.lcm(orders, rotations) % math.gcd(orders, rotations)
        questions = tuple(question for alike in _by_type(phase) for question in _williams(alike, turn))
        for repetition in range(1, phase.repeat + 1):
            if not phase.same_objects:
                letters = _letters(condition, index)
                props = {name: used + (place + shift) % rotations + 1 for place, name in enumerate(letters)}
                used += len(letters)
            # Objects are sorted in view only once.
            shown = phase if repetition == 1 else replace(phase, blickets=0, non_blickets=0)
            steps = tuple(condition.task.steps(condition, shown))
            yield Block(phase, repetition, props, steps, questions if repetition == phase.repeat else ())
