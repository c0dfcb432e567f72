"""A population of learners, each of whom holds one hypothesis and revises it a little after each event.

This is the proposal of Appendix B in Lucas et al. (2014), made into a model of answers.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array
from blicket.inference.hypotheses import Hypotheses, Scratch, Target, compiled
from blicket.models.learner import Beliefs, Query, Simulation
from blicket.models.parameters import Parameter, Values
from blicket.models.sampled import Sampler, Seen, read, rules, whole_number
from blicket.progress import track
from blicket.results import Record
from blicket.study import Condition

_PARTS = 40  # groups of learners, whose spread gives the Monte Carlo error
_DRAWS = 2**17  # steps whose random numbers are held at once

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
        return (*self.exact.parameters, STEPS, *[COOLING] * self.annealing, LEARNERS)

    def power(self, values: Values, events: int) -> float:
        start = 1 / values["temperature"][0]
        return start + (1 - start) * min(events / values["cooling"][0], 1) if self.annealing else start

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return _Beliefs(self, queries, seed)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        """`changes`: how often, in the phase so far, a learner ends an event with another opinion."""
        if table != "changes":
            return super().describe(moment, values, table, seed)
        crowd = _Crowd(self, values, seed)
        stages = _stages(moment.episode, [moment], values["memory"][0], self.exact.family.whole)
        last = stages[-1].seen
        counts = np.zeros((len(crowd.start.labels), 1 + len(last.keys)), int)
        for stage, before, after in crowd.history(stages):
            if stage.phase == moment.phase:
                known = before.labels.shape[1]
                counts[:, :known] += before.labels != after.labels[:, :known]
                counts[:, -1] += rules(before, *crowd.priors) != rules(after, *crowd.priors)
        places = [(name, place) for place, (run, name) in enumerate(last.keys) if run == last.run]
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
    """A moment in an episode. Learners think only if it brings `news`."""

    phase: int
    events: int  # so far
    news: bool
    seen: Seen
    asked: list[tuple[int, Seen]]  # each query's index, and the evidence with any untested objects it adds


def _stages(episode: Condition, queries: Sequence[Query], memory: float, whole: bool) -> list[_Stage]:
    """The start of each phase and each of its events, up to the last query."""
    wanted = defaultdict(list)
    for index, query in enumerate(queries):
        phase = episode.phases[query.phase]
        wanted[query.phase, len(phase.events) * phase.repeat if query.step is None else query.step].append(
            index
        )
    stages: list[_Stage] = []
    events, end = 0, max(wanted)
    for number, phase in enumerate(episode.phases):
        for step in range(len(phase.events) * phase.repeat + 1):
            if (number, step) > end:
                break
            phases = Query(episode, number, "joint", step=step if phase.events else None).seen()
            seen = Seen.of(phases, memory, whole, stages[-1].seen.keys if stages else ())
            asked = [
                (index, Seen.of(phases, memory, whole, seen.keys, new) if new else seen)
                for index in wanted[number, step]
                for new in [seen.untested(queries[index])]
            ]
            events += step > 0
            news = bool(step or phase.told or phase.blickets or phase.non_blickets)
            stages.append(_Stage(number, events, news, seen, asked))
    return stages


class _Crowd:
    """The learners under one setting. A learner's nth step after its mth news always has the same luck."""

    def __init__(self, learner: Population, values: Values, seed: int) -> None:
        self.learner, self.values, self.seed = learner, values, seed
        self.priors = learner.exact.priors(values)
        size = _PARTS * math.ceil(whole_number(values, "learners") / _PARTS)
        self.start = Hypotheses.drawn(*self.priors, learner.power(values, 0), size, seed)

    def history(self, stages: Sequence[_Stage]) -> Iterator[tuple[_Stage, Hypotheses, Hypotheses]]:
        """What is held before and after each stage."""
        held, turn = self.start, 0
        for stage in track(stages, "Learning"):
            turn += stage.news
            before, held = held, self.revised(held, stage.seen, stage.events, turn) if stage.news else held
            yield stage, before, held

    def revised(self, held: Hypotheses, seen: Seen, events: int, turn: int) -> Hypotheses:
        form, prior = self.priors
        graph, power = seen.graph, self.learner.power(self.values, events)
        rng, size = np.random.default_rng([self.seed, 1, turn]), len(held.labels)
        steps = (self.values["steps"][0] + rng.random(size)).astype(int)  # 2.3 is 3 for 30% of learners
        held = held.extended(graph, prior, power, rng)
        target, scratch = Target.of(form, prior, power, graph), Scratch.of(graph)
        most, chunk = steps.max() if len(graph.free) + len(target.moving) else 0, max(1, _DRAWS // size)
        for done in range(0, most, chunk):
            draws = rng.random((min(chunk, most - done), size, 2))
            compiled().walk(graph, target, scratch, *held, steps - done, draws)
        return held


class _Beliefs(Simulation):
    def __init__(self, learner: Population, queries: Sequence[Query], seed: int) -> None:
        self.learner, self.queries, self.seed = learner, queries, seed
        self.plan = lru_cache(maxsize=4)(self._plan)

    def _plan(self, memory: float) -> list[tuple[list[int], list[_Stage]]]:
        by_episode: dict[int, list[int]] = defaultdict(list)
        by_evidence: dict[object, list[int]] = defaultdict(list)
        for index, query in enumerate(self.queries):
            by_episode[id(query.episode)].append(index)
        for indexes in by_episode.values():
            episode = self.queries[indexes[0]].episode
            by_evidence[episode.evidence, tuple(phase.name for phase in episode.phases)] += indexes
        whole = self.learner.exact.family.whole
        return [
            (indexes, _stages(own[0].episode, own, memory, whole))
            for indexes in by_evidence.values()
            for own in [[self.queries[index] for index in indexes]]
        ]

    def parts(self, values: Values) -> tuple[Array, tuple[str, ...]]:
        crowd, found = _Crowd(self.learner, values, self.seed), {}
        size = len(crowd.start.labels)
        for indexes, stages in track(self.plan(values["memory"][0]), "Conditions"):
            earlier, turn = crowd.start, 0
            for stage, before, held in crowd.history(stages):
                if stage.news:
                    earlier, turn = before, turn + 1
                for index, seen in stage.asked:
                    query = self.queries[indexes[index]]
                    # An untested object joins a copy of the last revision, so asking changes no other answer.
                    own = held if seen is stage.seen else crowd.revised(earlier, seen, stage.events, turn)
                    shares = read(query, seen, own, *crowd.priors, _PARTS)
                    # One more learner, who guesses, keeps an answer that none gave from being impossible.
                    guess = 1 / query.width if query.kind in ("joint", "rule") else 0.5
                    found[indexes[index]] = (size * shares + guess) / (size + 1)
        return np.hstack([found[index] for index in range(len(self.queries))]), ()
