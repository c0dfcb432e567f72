"""Departures from the ideal hierarchical learner, each with a psychological meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blicket.inference.arrays import Array, logit, safe_log, sigmoid
from blicket.inference.forms import Form
from blicket.inference.priors import Priors
from blicket.models.learner import Beliefs, Query, Search
from blicket.models.machine.evidence import runs
from blicket.models.machine.hierarchical import PROBABILITIES, Hierarchical
from blicket.models.parameters import Parameter, Values, probability
from blicket.results import Record
from blicket.study import Condition, Phase


@dataclass(frozen=True)
class Interference(Hierarchical):
    """Forgets the objects that were sorted once a whole other set of objects has come and gone."""

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return super().prepare([_interfered(query) for query in queries], seed)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        return super().describe(_interfered(moment), values, table, seed)


def _interfered(query: Query) -> Query:
    """The same query, about an episode without the sorted objects that have been forgotten by then."""
    seen = query.seen()
    present = replace(query.episode, phases=seen).run(len(seen) - 1)[0]
    gone = [i for i, phase in enumerate(seen) if phase.events and (i < present or phase.repeat > 1)]
    kept = max(gone, default=-1) + 1
    if not any(phase.blickets or phase.non_blickets for phase in seen[:kept]):
        return query
    phases = (*(replace(phase, blickets=0, non_blickets=0) for phase in seen[:kept]), *seen[kept:])
    return Query(replace(query.episode, phases=phases), len(phases) - 1, query.belief, query.objects)


@dataclass(frozen=True)
class Selective(Hierarchical):
    """Suspects that the demonstrator picked which objects to test.

    A blicket is exp(`selection`) times as likely to be picked, so tested objects say less about untested
    ones. Below zero, this is a preference for explaining the events with few causes.
    """

    beliefs = ("judgment",)
    extra_tables = ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*super().parameters, Parameter("selection", 0, -4, 4, spread=1, free=True))

    def priors(self, values: Values) -> tuple[Form, Priors]:
        form, priors = super().priors(values)
        return form, replace(priors, tilt=values["selection"])

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        tilted = super().prepare(queries, seed)
        untested = np.array([query.objects[0] not in runs(query.seen())[-1].objects for query in queries])

        def beliefs(values: Values, search: Search | None) -> Array:
            found = tilted(values, search)
            # The engine tilts every object, but one that is only asked about was not picked.
            undo = (values["selection"] / values["temperature"])[:, None]
            return np.where(untested, sigmoid(logit(found) - undo), found)

        return beliefs


@dataclass(frozen=True)
class Transfer(Hierarchical):
    """Doubts that what earlier objects taught holds for the present ones.

    It does with the prior probability `transfer`, or `far_transfer` where the `context` has changed.
    Otherwise the present objects have a machine and a rate of their own. Beliefs are the Bayesian model average
    of the two, whose Bayes factor is p(all the evidence) / (p(earlier evidence) p(present evidence)).
    """

    beliefs = PROBABILITIES
    extra_tables = ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        # Evidence, which weighs the two possibilities, is a probability only at temperature 1.
        untempered = [
            replace(p, low=1, high=1, allowed="[1, 1]") if p.name == "temperature" else p
            for p in super().parameters
        ]
        near = probability("transfer", 0.9, centre=0.8, free=True)
        return (*untempered, near, probability("far_transfer", 0.5))

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        apart, marginals, far = [], [], []
        for query in queries:
            whole, present, earlier, context_changed = _split_episode(query)
            apart.append(Query(present, len(present.phases) - 1, query.belief, query.objects))
            marginals += [Query(own, len(own.phases) - 1, "evidence") for own in (whole, present, earlier)]
            far.append(context_changed)
        inner = super().prepare([*queries, *apart, *marginals], seed)
        widths = [query.width for query in queries]

        def beliefs(values: Values, search: Search | None) -> Array:
            same, fresh, logs = np.split(inner(values, search), [sum(widths), 2 * sum(widths)], axis=1)
            prior = np.where(far, values["far_transfer"][:, None], values["transfer"][:, None])
            odds = safe_log(prior) - safe_log(1 - prior) + logs[:, ::3] - logs[:, 1::3] - logs[:, 2::3]
            return fresh + np.repeat(sigmoid(odds), widths, axis=1) * (same - fresh)

        return beliefs


def _split_episode(query: Query) -> tuple[Condition, Condition, Condition, bool]:
    """All that was seen, its parts about the present and the earlier objects, and whether their contexts differ.

    Objects that were sorted in view inform both parts.
    """
    seen = query.seen()
    whole = replace(query.episode, phases=seen)
    first = whole.run(len(seen) - 1)[0]
    before, since = seen[:first], seen[first:]
    blickets, non_blickets = sum(p.blickets for p in before), sum(p.non_blickets for p in before)
    present = replace(whole, phases=(Phase("", blickets=blickets, non_blickets=non_blickets), *since))
    contexts = [phase.context for phase in before if phase.events]
    changed = bool(contexts) and contexts[-1] != since[0].context
    return whole, present, replace(whole, phases=(*before, Phase(""))), changed
