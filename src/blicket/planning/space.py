"""Design spaces: the conditions that a budget allows, and the small changes by which a search moves among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blicket.errors import BlicketError
from blicket.study import Condition

MAX_EVENTS = 100


def choose[T](options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


@dataclass(frozen=True)
class Budget:
    """The most that a condition may use, as `design` was given it. What is None is copied from the template."""

    objects: int | None = None  # in a phase; or in the box
    events: int | None = None  # in a phase; or draws
    at_once: int | None = None
    questions: int | None = None
    phases: int | None = None
    deterministic: bool | None = None
    mid_sequence: bool = False

    def __post_init__(self) -> None:
        limits = self.objects, self.events, self.at_once, self.questions, self.phases
        if any(limit is not None and limit < 1 for limit in limits):
            raise BlicketError("objects, events, at_once, questions and phases must each be 1 or more.")


class Space:
    """A task's conditions that are like a template, within a budget. A question's `step` puts it in mid-sequence."""

    def __init__(self, like: Condition | None, budget: Budget) -> None:
        raise NotImplementedError

    def random(self, rng: np.random.Generator) -> Condition:
        raise NotImplementedError

    def neighbour(self, condition: Condition, rng: np.random.Generator) -> Condition:
        raise NotImplementedError


def split_at_questions(condition: Condition, name: str) -> Condition:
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
    return replace(condition, name=name, phases=tuple(phases))
