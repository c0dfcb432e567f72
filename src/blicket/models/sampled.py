"""What learners that sample share: from phases to the samplers' evidence, and from hypotheses to beliefs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, sigmoid
from blicket.inference.forms import Form
from blicket.inference.hypotheses import Graph, Hypotheses
from blicket.inference.priors import Priors
from blicket.models.causal import Causal
from blicket.models.evidence import runs
from blicket.models.learner import Learner, Query
from blicket.models.parameters import Values
from blicket.study import RULES, Phase

Key = tuple[int, str]  # an object: its run, and its name there


@dataclass(frozen=True)
class Sampler(Learner):
    """Draws hypotheses from the belief that the `exact` learner integrates."""

    exact: Causal

    kinds = ("judgment", "activates", "rule", "joint", "sets")
    simulated = True

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        return [parameter.name for parameter in self.parameters]


class Seen(NamedTuple):
    """The evidence at one moment, with the objects in the order of a hypothesis's labels."""

    graph: Graph
    keys: tuple[Key, ...]
    run: int  # the latest

    @staticmethod
    def of(
        phases: Sequence[Phase], memory: float, whole: bool, held: Sequence[Key] = (), new: Sequence[str] = ()
    ) -> "Seen":
        """Objects already `held` keep their places, and `new` untested ones come last."""
        found = runs(phases, memory)
        keys = [*held, *((number, name) for number, run in enumerate(found) for name in run.objects)]
        keys += [(len(found) - 1, name) for name in new]
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        outcomes: dict[tuple[int, tuple[int, ...]], list[float]] = defaultdict(lambda: [0, 0])
        for number, run in enumerate(found):
            for event, weight in run.events:
                objects = tuple(places[number, name] for name in event.objects)
                outcomes[number * whole, objects][event.outcome] += weight
        graph = Graph.of(
            outcomes,
            [number * whole for number, _ in places],
            [found[number].told.get(name, -1) for number, name in places],
            sum(phase.weight * phase.blickets for phase in phases),
            sum(phase.weight * phase.non_blickets for phase in phases),
        )
        return Seen(graph, tuple(places), len(found) - 1)

    def untested(self, query: Query) -> tuple[str, ...]:
        return tuple(name for name in query.objects if (self.run, name) not in self.keys)

    def columns(self, query: Query) -> list[int]:
        return [self.keys.index((self.run, name)) for name in query.objects]


def read(query: Query, seen: Seen, held: Hypotheses, form: Form, prior: Priors, parts: int) -> Array:
    """The mean belief in each of some equal, consecutive parts of the hypotheses: (parts, width)."""
    asked = held.labels[:, seen.columns(query)].astype(int)
    if query.kind == "judgment":
        return asked.reshape(parts, -1).mean(1, keepdims=True)
    part, size = np.arange(len(asked)) * parts // len(asked), len(asked) // parts

    def shares(codes: Array, width: int, weights: Array | None = None) -> Array:
        return np.bincount(part * width + codes, weights, parts * width).reshape(parts, width) / size

    if query.kind == "rule":
        return shares(rules(held, form, prior), len(RULES))
    if query.kind == "joint":
        return shares(asked @ 2 ** np.arange(asked.shape[1]), query.width)
    total = held.labels[:, [run == seen.run for run, _ in seen.keys]].sum(1)
    first, second = held.values(prior)

    def chances(n: Array | int) -> Array:
        with np.errstate(divide="ignore"):
            return sigmoid(form.log_odds(n, total, first, second))

    if query.kind == "activates":
        return chances(asked.sum(1)).reshape(parts, -1).mean(1, keepdims=True)
    codes, sets = asked @ 2 ** np.arange(asked.shape[1]), np.arange(query.width)
    overlap = np.bitwise_count(sets[:, None] & sets)
    return np.sum(
        [shares(codes, query.width, chances(n)) @ (overlap == n) for n in range(asked.shape[1] + 1)], 0
    )


def rules(held: Hypotheses, form: Form, prior: Priors) -> Array:
    """Each hypothesis's place in RULES."""
    assert form.rule  # every form that can be compiled has one
    return form.rule(*held.values(prior)).astype(int)


def whole_number(values: Values, name: str) -> int:
    if values[name][0] % 1:
        raise BlicketError(f"{name} cannot be {values[name][0]:g}. Give a whole number.")
    return int(values[name][0])
