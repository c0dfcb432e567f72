"""What every learner is asked, and what it must provide."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.parameters import Parameter, Values
from blicket.progress import track
from blicket.results import Record
from blicket.study import RULES, Condition, Phase

Belief = Literal[
    "judgment",  # that the object is a blicket, or that the kind has the property
    "log_ratio",  # log P(sample | the kind has it) - log P(sample | it has not)
    "prior_log_odds",  # that the kind has it, before the sample
    "activates",  # that the set activates the machine
    "rule",  # in each of RULES
    "evidence",  # the log evidence
    "joint",  # that each subset, by bit mask, is just the blickets among the objects
    "sets",  # that each subset activates the machine
    "blickets",  # the expected information from trying each subset, about the blickets,
    "form",  # about the rule,
    "both",  # or about both
]
INFORMATION = ("blickets", "form", "both")


class Query(NamedTuple):
    """A belief at the end of a phase or, with a `step`, after that many of its events (repeats count)."""

    episode: Condition
    phase: int
    kind: Belief
    objects: tuple[str, ...] = ()
    step: int | None = None

    @property
    def width(self) -> int:
        if self.kind in ("joint", "sets", *INFORMATION):
            return 2 ** len(self.objects)
        return len(RULES) if self.kind == "rule" else 1

    @property
    def place(self) -> str:
        return f'condition "{self.episode.name}"' + ("" if self.episode.box else f", phase {self.phase + 1}")

    def seen(self) -> tuple[Phase, ...]:
        """The phases so far, with the last cut at the step."""
        *earlier, last = self.episode.phases[: self.phase + 1]
        if self.step is None:
            return (*earlier, last)
        whole, part = divmod(self.step - 1, len(last.events)) if self.step else (0, -1)
        cut = replace(last, events=last.events[: part + 1], repeat=1)
        if not whole:
            return (*earlier, cut)
        return (*earlier, replace(last, repeat=whole), replace(cut, blickets=0, non_blickets=0))


class Search(NamedTuple):
    """Tells a learner that these parameters will take many values, and that a small error will do.

    Each `refinement` should make that error several times smaller.
    """

    free: frozenset[str]
    refinement: int = 0


# From a batch of values to the queries' beliefs side by side: (batch, total width).
Beliefs = Callable[[Values, Search | None], Array]


class Simulation:
    """Beliefs that are averages over independent parts, such as chains, whose spread gives their error."""

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        """For one setting, each part's beliefs (parts, total width), and any warnings."""
        raise NotImplementedError

    def __call__(self, values: Values, search: Search | None) -> Array:
        rows = track(range(len(next(iter(values.values())))), "Simulating")
        return np.array(
            [self.parts({n: v[row : row + 1] for n, v in values.items()})[0].mean(0) for row in rows]
        )


@dataclass(frozen=True)
class Learner:
    """Turns episodes and a batch of parameter values into beliefs."""

    studies: ClassVar[tuple[str, ...]] = ("causal",)
    kinds: ClassVar[tuple[str, ...]] = ("judgment",)
    simulated: ClassVar[bool] = False  # beliefs come from random draws, so they have no gradients

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        raise NotImplementedError

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        """Do once the work that no parameter affects."""
        raise NotImplementedError

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        """The parameters for which each new value means starting over. A search interpolates over these."""
        return ()

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        """A further table about the belief at one moment, for one setting of the parameters."""
        raise BlicketError(f'this model has no "{table}" table. Leave it out, or choose another model.')
