"""A population of learners, each of whom holds one hypothesis and revises it a little after each event.

This is the proposal of Appendix B in Lucas et al. (2014), made into a model of answers.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.inference.hypotheses import WALK_STREAM, Density, FactorGraph, Hypotheses
from blicket.inference.samplers import random_walk
from blicket.models.learner import Beliefs, MonteCarloBeliefs, Query
from blicket.models.machine.evidence import Evidence, NamedGraph, Request, planner
from blicket.models.machine.monte_carlo import Sampler, estimate, rules
from blicket.models.parameters import Parameter, Values, whole_number
from blicket.progress import track
from blicket.results import Record

_PARTS = 40  # groups of learners, whose spread gives the Monte Carlo error

STEPS = Parameter("steps", 5, 0.2, 100, "log", 5, allowed="[0, 100000]", free=True)
LEARNERS = Parameter("learners", 2000, 2000, 2000, allowed=f"[{_PARTS}, 1000000]")
COOLING = Parameter("cooling", 20, 1, 200, "log", 20, allowed="(0, inf)")


@dataclass(frozen=True)
class Population(Sampler):
    """Each learner takes `steps` Metropolis steps after each event, with the exponent 1 / `temperature`.

    With `annealing`, that exponent rises in a straight line to 1 over the first `cooling` events.
    """

    annealing: bool = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        own = (STEPS, COOLING, LEARNERS) if self.annealing else (STEPS, LEARNERS)
        return (*self.exact.parameters, *own)

    def exponent(self, values: Values, events: int) -> float:
        """The inverse temperature after that many events."""
        start = 1 / values["temperature"][0]
        return start + (1 - start) * min(events / values["cooling"][0], 1) if self.annealing else start

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return _Beliefs(self, queries, seed)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        """`changes`: how often, in the phase so far, a learner ends an event with another opinion."""
        if table != "changes":
            return super().describe(moment, values, table, seed)
        learners = _Learners(self, values, seed)
        (stages,) = _planner(self, [moment])(values["memory"][0])
        last = stages[-1].named
        counts = np.zeros((learners.size, 1 + len(last.ids)), int)
        for stage, before, after in learners.history(stages):
            if stage.phase == moment.phase and stage.informative:
                known = before.labels.shape[1]
                counts[:, :known] += before.labels != after.labels[:, :known]
                counts[:, -1] += rules(before, *learners.priors) != rules(after, *learners.priors)
        places = [(name, place) for place, (run, name) in enumerate(last.ids) if run == last.run]
        return [
            {
                "about": name,
                "ever_changed": float((counts[:, place] > 0).mean()),
                "changes": float(counts[:, place].mean()),
                "monte_carlo_error": float(counts[:, place].std(ddof=1) / math.sqrt(len(counts))),
            }
            for name, place in [*places, ("rule", -1)]
        ]


class _Stage(NamedTuple):
    """A moment in an episode: the start of a phase, or the end of one of its events."""

    phase: int
    events: int  # so far
    revisions: int  # so far: the learners revise their hypotheses once for each informative stage
    informative: bool  # whether it brings an event, told labels or sorted objects
    named: NamedGraph
    asked: list[tuple[Query, slice, NamedGraph]]  # with its columns, and the graph with its untested objects


def _planner(model: Population, queries: Sequence[Query]) -> Callable[[float], list[list[_Stage]]]:
    """Queries share a simulation if their episodes show the same things in the same phases."""
    episodes = {id(query.episode): query.episode for query in queries}  # too slow to hash for every query
    designs: dict[object, int] = {}
    keys = {i: designs.setdefault((e.evidence, *(p.name for p in e.phases)), i) for i, e in episodes.items()}
    return planner(queries, model.exact.family.uses_total, lambda query, _: keys[id(query.episode)], _stages)


def _stages(key: int, requests: list[Request]) -> list[_Stage]:
    """The stages of the requests' episode, up to the last of them."""
    episode, like = requests[0].query.episode, requests[0].evidence
    lengths = [len(phase.events) * phase.repeat for phase in episode.phases]
    wanted = defaultdict(list)
    for query, _, columns in requests:
        step = lengths[query.phase] if query.step is None else query.step
        wanted[query.phase, step].append((query, columns))
    moments = [(number, step) for number, length in enumerate(lengths) for step in range(length + 1)]
    stages: list[_Stage] = []
    revisions = 0
    for number, step in moments[: moments.index(max(wanted)) + 1]:
        phase = episode.phases[number]
        seen = Query(episode, number, "joint", step=step if phase.events else None).seen()
        evidence = Evidence(seen, like.memory, like.uses_total)
        named, asked = evidence.graph(stages[-1].named.ids if stages else ()), []
        for query, columns in wanted[number, step]:
            untested = evidence.untested(query.objects)
            asked.append((query, columns, evidence.graph(named.ids, untested) if untested else named))
        if informative := bool(step or phase.told or phase.blickets or phase.non_blickets):
            revisions += 1
        stages.append(_Stage(number, sum(lengths[:number]) + step, revisions, informative, named, asked))
    return stages


class _Learners:
    """The simulated learners under one setting of the parameters.

    All settings use common random numbers: those of a learner's nth step in its mth revision depend only on the
    seed. So nearby settings give nearby beliefs, which a fit needs.
    """

    def __init__(self, model: Population, values: Values, seed: int) -> None:
        self.model, self.values, self.seed, self.priors = model, values, seed, model.exact.priors(values)
        self.size = _PARTS * math.ceil(whole_number(values, "learners") / _PARTS)
        self.start = Hypotheses.from_prior(*self.priors, model.exponent(values, 0), self.size, seed)

    def history(self, stages: Sequence[_Stage]) -> Iterator[tuple[_Stage, Hypotheses, Hypotheses]]:
        """Each stage, with the hypotheses before and after the latest revision."""
        before = after = self.start
        for stage in track(stages, "Learning"):
            if stage.informative:
                before, after = after, self.revise(after, stage.named.graph, stage)
            yield stage, before, after

    def revise(self, hypotheses: Hypotheses, graph: FactorGraph, stage: _Stage) -> Hypotheses:
        """New hypotheses: these with any new objects, after the stage's Metropolis steps."""
        (form, prior), exponent = self.priors, self.model.exponent(self.values, stage.events)
        rng = np.random.default_rng([self.seed, WALK_STREAM, stage.revisions])
        steps = (self.values["steps"][0] + rng.random(self.size)).astype(int)  # 2.3 is 3 for 30% of learners
        density = Density.of(graph, form, prior, exponent)
        revised = hypotheses.extend(density, prior, rng)
        random_walk(density, revised, steps, rng)
        return revised


class _Beliefs(MonteCarloBeliefs):
    """The beliefs of `Population`: the share of learners who hold each opinion.

    An untested object joins a rerun of the latest revision, so that asking about it changes no other answer.
    One more learner, who guesses, keeps an answer that none gave from being impossible.
    """

    def __init__(self, model: Population, queries: Sequence[Query], seed: int) -> None:
        self.model, self.width, self.seed = model, sum(query.width for query in queries), seed
        self.plan = _planner(model, queries)

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        learners, beliefs = _Learners(self.model, values, self.seed), np.empty((_PARTS, self.width))
        for stages in track(self.plan(values["memory"][0]), "Conditions"):
            for stage, before, after in learners.history(stages):
                for query, columns, named in stage.asked:
                    held = after if named is stage.named else learners.revise(before, named.graph, stage)
                    shares = estimate(query, named, held, *learners.priors, _PARTS)
                    guess = 1 / query.width if query.belief in ("joint", "rule") else 0.5
                    beliefs[:, columns] = (learners.size * shares + guess) / (learners.size + 1)
        return beliefs, ()
