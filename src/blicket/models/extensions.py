"""Departures from the ideal hierarchical learner, each with a psychological meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from blicket.inference.arrays import Array, logit, safe_log, sigmoid
from blicket.inference.forms import Form
from blicket.inference.priors import Priors
from blicket.models.causal import Causal
from blicket.models.evidence import runs
from blicket.models.learner import Beliefs, Learner, Query, Search
from blicket.models.parameters import Parameter, Values, probability
from blicket.results import Record
from blicket.study import Condition, Phase


@dataclass(frozen=True)
class Interference(Causal):
    """Forgets the objects that were sorted once a whole other set of objects has come and gone."""

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return super().prepare([_interfered(query) for query in queries], seed)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        return super().describe(_interfered(moment), values, table, seed)


def _interfered(query: Query) -> Query:
    seen = query.seen()
    present = replace(query.episode, phases=seen).run(len(seen) - 1)[0]
    gone = [i for i, phase in enumerate(seen) if phase.events and (i < present or phase.repeat > 1)]
    kept = max(gone, default=-1) + 1
    if not any(phase.blickets or phase.non_blickets for phase in seen[:kept]):
        return query
    phases = (*(replace(phase, blickets=0, non_blickets=0) for phase in seen[:kept]), *seen[kept:])
    return Query(replace(query.episode, phases=phases), len(phases) - 1, query.kind, query.objects)


@dataclass(frozen=True, eq=False)
class _Tilted(Priors):
    """Priors under which each blicket multiplies an assignment's probability by exp(tilt)."""

    tilt: Array

    def __getitem__(self, rows: Array | slice) -> "_Tilted":
        return _Tilted(**vars(super().__getitem__(rows)), tilt=self.tilt[rows])

    def log_assignment(self, objects: int, blickets: float, non_blickets: float) -> Array:
        return super().log_assignment(objects, blickets, non_blickets) + np.outer(
            self.tilt, np.arange(objects + 1)
        )


@dataclass(frozen=True)
class Selective(Causal):
    """Suspects that the demonstrator picked which objects to test.

    A blicket is exp(`selection`) times as likely to be picked, so tested objects say less about untested
    ones. Below zero, this is a preference for explaining the events with few causes.
    """

    kinds: ClassVar[tuple[str, ...]] = ("judgment",)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*super().parameters, Parameter("selection", 0, -4, 4, spread=1, free=True))

    def priors(self, values: Values) -> tuple[Form, Priors]:
        form, priors = super().priors(values)
        return form, _Tilted(**vars(priors), tilt=values["selection"])

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        tilted = super().prepare(queries, seed)
        untested = np.array([query.objects[0] not in runs(query.seen())[-1].objects for query in queries])

        def beliefs(values: Values, search: Search | None) -> Array:
            found = tilted(values, search)
            # The engine tilts every object, but one that is only asked about was not picked.
            undo = (values["selection"] / values["temperature"])[:, None]
            return np.where(untested, sigmoid(logit(found) - undo), found)

        return beliefs

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        return Learner.describe(self, moment, values, table, seed)


@dataclass(frozen=True)
class Transfer(Causal):
    """Doubts that what earlier objects taught holds for the present ones.

    It does with the prior probability `transfer`, or `far_transfer` where the `context` has changed.
    Otherwise the present objects have a machine and a rate of their own.
    """

    kinds: ClassVar[tuple[str, ...]] = ("judgment", "activates", "rule", "joint", "sets")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        # Evidence, which weighs the two possibilities, is a probability only at temperature 1.
        cold = [
            replace(p, low=1, high=1, allowed="[1, 1]") if p.name == "temperature" else p
            for p in super().parameters
        ]
        return (*cold, probability("transfer", 0.9, centre=0.8, free=True), probability("far_transfer", 0.5))

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        linked, apart, evidence, far = [], [], [], []
        for query in queries:
            seen = query.seen()
            whole = Condition(query.episode.name, seen)
            first = whole.run(len(seen) - 1)[0]
            sorted_only = Phase(
                "",
                blickets=sum(p.blickets for p in seen[:first]),
                non_blickets=sum(p.non_blickets for p in seen[:first]),
            )
            later = replace(whole, phases=(sorted_only, *seen[first:]))
            earlier = replace(whole, phases=(*seen[:first], replace(sorted_only, blickets=0, non_blickets=0)))
            last = [
                Query(episode, len(episode.phases) - 1, "evidence") for episode in (whole, later, earlier)
            ]
            linked.append(query)
            apart.append(last[1]._replace(kind=query.kind, objects=query.objects))
            evidence += last
            taught = [phase.context for phase in seen[:first] if phase.events]
            far.append(bool(taught) and taught[-1] != seen[first].context)
        inner, widths = (
            super().prepare([*linked, *apart, *evidence], seed),
            [query.width for query in queries],
        )

        def beliefs(values: Values, search: Search | None) -> Array:
            same, fresh, logs = np.split(inner(values, search), [sum(widths), 2 * sum(widths)], axis=1)
            prior = np.where(far, values["far_transfer"][:, None], values["transfer"][:, None])
            odds = safe_log(prior) - safe_log(1 - prior) + logs[:, ::3] - logs[:, 1::3] - logs[:, 2::3]
            return fresh + np.repeat(sigmoid(odds), widths, axis=1) * (same - fresh)

        return beliefs

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        return Learner.describe(self, moment, values, table, seed)
