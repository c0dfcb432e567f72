"""From phases with named objects to the inputs of inference, and from queries to the jobs that answer them.

`Evidence` is what has been seen up to one moment. Exact inference takes it as an `Integrand`, and the samplers
as a `FactorGraph`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference.enumeration import FEW_OBJECTS, MAX_LINKED, exceeds_memory
from blicket.inference.hypotheses import FactorGraph
from blicket.inference.integrand import Component, Integrand, connected_components
from blicket.models.learner import Query
from blicket.study import Event, Phase

_MAX_BITS = 62  # objects, told or not, whose mask fits a signed 64-bit integer
_TOO_LARGE = 'Use fewer, or sample with the part "+mcmc", as in --model children+mcmc.'

ObjectId = tuple[int, str]  # the index of an object's run, and its name there


@dataclass
class Run:
    """The evidence about one set of objects: its events, each with a weight, and the labels that were told."""

    events: list[tuple[Event, float]] = field(default_factory=list)
    told: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def objects(self) -> list[str]:
        """Those that have been tested or told, in order of appearance. Read it only once the run is complete."""
        tested = [name for event, _ in self.events for name in event.objects]
        return list(dict.fromkeys([*tested, *self.told]))


def runs(phases: Sequence[Phase], memory: float = 1) -> list[Run]:
    """The evidence for each fresh set of objects.

    `memory` weighs a phase once more for each later phase that has events.
    """
    found: list[Run] = []
    for index, phase in enumerate(phases):
        later = {other.name for other in phases[index + 1 :] if other.events} if memory != 1 else set()
        weight = phase.weight * memory ** len(later - {phase.name})
        for _ in range(phase.repeat):
            if not phase.same_objects:
                found.append(Run())
            found[-1].events += [(event, weight) for event in phase.events]
            found[-1].told.update(phase.told)
    return found


class NamedGraph(NamedTuple):
    """A factor graph, with the identity of the object in each column of a hypothesis's labels."""

    graph: FactorGraph
    ids: tuple[ObjectId, ...]
    run: int  # the latest, which queries are about

    def columns(self, objects: Iterable[str]) -> list[int]:
        return [self.ids.index((self.run, name)) for name in objects]


class Evidence:
    """What has been seen up to one moment. Methods take the names of objects in the latest run.

    With `uses_total`, the form counts all of a run's blickets, so that all of its objects are linked.
    """

    def __init__(self, phases: tuple[Phase, ...], memory: float, uses_total: bool) -> None:
        self.phases, self.memory, self.uses_total = phases, memory, uses_total
        blickets = sum(phase.weight * phase.blickets for phase in phases)
        non_blickets = sum(phase.weight * phase.non_blickets for phase in phases)
        self.sorted_counts = float(blickets), float(non_blickets)

    @cached_property
    def runs(self) -> list[Run]:
        return runs(self.phases, self.memory)

    def untested(self, objects: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in objects if name not in self.runs[-1].objects)

    def linked(self, objects: Collection[str]) -> tuple[str, ...]:
        """These objects and all that are linked to them, in the order of their bits in `integrand(objects)`."""
        return tuple(dict.fromkeys([*(name for names in self._touched(objects) for name in names), *objects]))

    def integrand(self, objects: Collection[str]) -> Integrand:
        """The evidence factorised for exact inference, with the `linked` objects as its last component."""
        *earlier, latest = self._components
        names, touched = self.linked(objects), self._touched(objects)
        others = sorted(component for own, component in latest.items() if own not in touched)
        last = latest.get(names) or _component(self.runs[-1], names, next(iter(latest), None) in touched)
        past = [component for run in earlier for component in run.values()]
        return Integrand((*past, *others, last), self.sorted_counts)

    def graph(self, order: Sequence[ObjectId] = (), asked: Sequence[str] = ()) -> NamedGraph:
        """The evidence for the samplers. Objects in `order` come first, and those only `asked` about last."""
        ids = [*order, *((number, name) for number, run in enumerate(self.runs) for name in run.objects)]
        ids += [(len(self.runs) - 1, name) for name in asked]
        columns = {own: column for column, own in enumerate(dict.fromkeys(ids))}
        weights: dict[tuple[int, tuple[int, ...]], list[float]] = defaultdict(lambda: [0, 0])
        for number, run in enumerate(self.runs):
            for event, weight in run.events:
                items = tuple(columns[number, name] for name in event.objects)
                weights[number if self.uses_total else 0, items][event.outcome] += weight
        links: list[list[int]] = [[] for _ in columns]
        for index, (_, items) in enumerate(weights):
            for item in items:
                links[item].append(index)
        told = np.array([self.runs[number].told.get(name, -1) for number, name in columns], np.int8)
        graph = FactorGraph(
            weights=np.array(list(weights.values()), float).reshape(-1, 2),
            events=np.array([index for own in links for index in own], np.uint32),
            starts=np.cumsum([0, *map(len, links)]).astype(np.uint32),
            event_runs=np.array([number for number, _ in weights], np.uint32),
            object_runs=np.array([number if self.uses_total else 0 for number, _ in columns], np.uint32),
            told=told,
            free=np.flatnonzero(told < 0),
            widest=max((len(items) for _, items in weights), default=0),
            sorted_counts=self.sorted_counts,
        )
        return NamedGraph(graph, tuple(columns), len(self.runs) - 1)

    @cached_property
    def _components(self) -> list[dict[tuple[str, ...], Component]]:
        """Each run's components, under the names of their objects."""
        return [
            {names: _component(run, names, index == 0) for index, names in enumerate(self._split(run))}
            for run in self.runs
        ]

    def _split(self, run: Run) -> list[tuple[str, ...]]:
        """The objects of each connected component of a run, all in order of appearance."""
        objects = run.objects
        if len(objects) <= FEW_OBJECTS or self.uses_total:
            return [tuple(objects)] if objects or run.events else []
        sets = {event.objects for event, _ in run.events}
        found = connected_components({i: {s for s in sets if name in s} for i, name in enumerate(objects)})
        return [tuple(objects[i] for i in own) for own in sorted(map(sorted, found))]

    def _touched(self, objects: Collection[str]) -> list[tuple[str, ...]]:
        """The latest run's components that hold any of these objects or, given none, its last component."""
        latest, asked = list(self._components[-1]), set(objects)
        if not asked:
            return latest[-1:]
        return [names for names in latest if self.uses_total or not asked.isdisjoint(names)]


def mask(objects: Iterable[str], names: Sequence[str]) -> int:
    """The bit mask of some objects, in which bit i stands for `names[i]`."""
    return sum(1 << names.index(name) for name in objects)


def _component(run: Run, names: tuple[str, ...], first: bool) -> Component:
    """The part of a run about these objects. Its `first` component also has the events on an empty machine."""
    told = [name for name in names if name in run.told]
    if len(names) - len(told) > MAX_LINKED or len(names) > _MAX_BITS:
        raise BlicketError(
            f"{len(names)} objects are linked by events or questions, and the exact model's limit is "
            f"{MAX_LINKED}. {_TOO_LARGE}"
        )
    bits = {name: 1 << bit for bit, name in enumerate(names)}
    events = tuple(
        (sum(map(bits.__getitem__, event.objects)), event.outcome, weight)
        for event, weight in run.events
        if weight and (event.objects[0] in bits if event.objects else first)
    )
    component = Component(
        len(names), tuple(sorted(events)), mask(told, names), mask(filter(run.told.get, told), names)
    )
    if len(names) > FEW_OBJECTS and exceeds_memory(component):
        raise BlicketError(
            f"{len(names)} linked objects, with so many on the machine at once or with events of so many "
            f"weights, would need more than 1 GB of tables. {_TOO_LARGE}"
        )
    return component


class Request(NamedTuple):
    """A query, the evidence at its moment, and its columns among the beliefs."""

    query: Query
    evidence: Evidence
    columns: slice


def planner[Key, Job](
    queries: Sequence[Query],
    uses_total: bool,
    key: Callable[[Query, Evidence], Key],
    job: Callable[[Key, list[Request]], Job],
    cache_size: int = 4,
) -> Callable[[float], list[Job]]:
    """A cached function from the parameter `memory` to the jobs that answer the queries.

    Queries with the same `key` can share one computation, and `job` prepares it. The first plan is made at
    once, so that evidence that is too large is refused before any work.
    """

    @lru_cache(maxsize=cache_size)
    def plan(memory: float) -> list[Job]:
        groups: dict[Key, list[Request]] = defaultdict(list)
        start, moment = 0, None
        for query in queries:
            if moment != (moment := (id(query.episode), query.phase, query.step)):
                evidence = Evidence(query.seen(), memory, uses_total)
            columns = slice(start, start + query.width)
            with at(query.place):
                groups[key(query, evidence)].append(Request(query, evidence, columns))
            start = columns.stop
        return [job(shared, requests) for shared, requests in groups.items()]

    plan(1.0)
    return plan
