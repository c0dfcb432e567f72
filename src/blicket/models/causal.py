"""The exact hierarchical learner of Lucas, Bridgers, Griffiths & Gopnik (2014)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array, distinct_rows
from blicket.inference.exact import Integrator
from blicket.inference.forms import Form
from blicket.inference.joint import Joint, activations, information, joint, patterns
from blicket.inference.priors import Priors
from blicket.inference.scenes import Row, Scene
from blicket.inference.surface import Surface
from blicket.models.evidence import Evidence, mask
from blicket.models.forms import Family
from blicket.models.learner import INFORMATION, Beliefs, Learner, Query, Search
from blicket.models.parameters import Parameter, Values, beta_prior, weight
from blicket.progress import track
from blicket.results import Record
from blicket.study import RULES
from blicket.study.parts import members, spell

MAX_JOINT = 20  # objects whose every assignment is held at once
_MAX_ROWS = 128  # a wider query is quicker from the joint belief than row by row
_MAX_LISTED = 1024
_RULE_ROWS = tuple(Row("rule", value=rule) for rule in range(len(RULES)))

TEMPERATURE = Parameter("temperature", 1, 1, 30, "log", 2, allowed="[1, 1000]")


@dataclass(frozen=True)
class Causal(Learner):
    """Infers which objects are blickets, the machine's form, and how common blickets are."""

    family: Family

    kinds: ClassVar[tuple[str, ...]] = (
        "judgment",
        "activates",
        "rule",
        "evidence",
        "joint",
        "sets",
        *INFORMATION,
    )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        rate = beta_prior("rate", 0.5, 2, allowed="(0, 1)")  # uniform, so that the base rate is learnt
        return (*self.family.parameters, *rate, TEMPERATURE, weight("memory"), weight("sorted_weight"))

    def priors(self, values: Values) -> tuple[Form, Priors]:
        form, first, second = self.family.build(values)
        return form, Priors(first, second, values["rate_mean"], values["rate_size"], values["sorted_weight"])

    def tabulated(self, fixed: Mapping[str, float]) -> tuple[str, ...]:
        """The parameters that the likelihood table depends on."""
        return ("temperature", "memory", *self.family.tabulated(fixed))

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        if any(query.kind in INFORMATION for query in queries):
            return [parameter.name for parameter in self.parameters]
        return self.tabulated(fixed)

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return _Beliefs(self, queries)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        if table not in ("joint", "overhypothesis", "distribution"):
            return super().describe(moment, values, table, seed)
        form, prior = self.priors(values)
        integrator = Integrator(form, 1 / values["temperature"][0])
        evidence = Evidence(moment.seen(), values["memory"][0], self.family.whole)
        if table == "joint":
            scene, names = _whole_scene(evidence, evidence.run.objects or moment.objects)
            belief = joint(integrator, scene, prior).belief[:, 0]
            likeliest = np.argsort(-belief, kind="stable")[:_MAX_LISTED]
            return [
                {"blickets": spell(sorted(members(z, names))), "probability": belief[z]} for z in likeliest
            ]
        scene = evidence.about(())[0]
        solution = integrator.solve(scene, prior)
        spreads = {
            name: (axis.values, mass)
            for name, axis, mass in zip(
                self.family.uncertain, solution.grid, solution.marginals, strict=False
            )
        }
        moments: dict[str, tuple[Any, Any]] = {
            name: (x @ mass, x**2 @ mass) for name, (x, mass) in spreads.items()
        }
        moments["rate"], spreads["rate"] = _rate(scene, prior, solution.totals)
        if table == "overhypothesis":
            return [
                {"parameter": name, "mean": mean, "sd": max(square - mean**2, 0) ** 0.5}
                for name, (mean, square) in moments.items()
            ]
        return [
            {"parameter": name, "value": x, "probability": p}
            for name, (nodes, mass) in spreads.items()
            for x, p in zip(nodes, mass, strict=True)
            if p > 1e-12
        ]


def _rate(scene: Scene, prior: Priors, totals: Array) -> tuple[tuple[float, float], tuple[Array, Array]]:
    """The rate's first two moments and its mass in 100 bins. Given the number of blickets it is a Beta."""
    from scipy.special import betainc

    mean, size, counts = prior.rate_mean[0], prior.rate_size[0], prior.sorted_weight[0]
    if size == np.inf:
        return (mean, mean**2), (np.array([mean]), np.ones(1))
    a = mean * size + counts * scene.blickets + np.arange(len(totals))
    b = (1 - mean) * size + counts * scene.non_blickets + np.arange(len(totals))[::-1]
    edges = np.linspace(0, 1, 101)
    moments = totals @ (a / (a + b)), totals @ (a * (a + 1) / (a + b) / (a + b + 1))
    return moments, (edges[1:] - 0.005, np.diff(betainc(a, b, edges[:, None]) @ totals))


def _whole_scene(evidence: Evidence, objects: Sequence[str]) -> tuple[Scene, tuple[str, ...]]:
    scene, names = evidence.about([*evidence.run.objects, *objects])
    if len(names) > MAX_JOINT:
        raise BlicketError(f"this needs a joint belief over {len(names)} objects; the limit is {MAX_JOINT}.")
    return scene, names


def subset_masks(objects: Sequence[str], names: Sequence[str]) -> list[int]:
    """Every subset of the objects, in the order of its own code, as a mask over `names`."""
    masks = [0]
    for name in objects:
        masks += [subset | mask([name], names) for subset in masks]
    return masks


def rows(query: Query, names: Sequence[str]) -> Sequence[Row]:
    """The probabilities that make up a belief."""
    asked = mask(query.objects, names)
    match query.kind:
        case "judgment":
            return [Row("pattern", asked, asked)]
        case "activates":
            return [Row("activates", asked)]
        case "joint":
            return [Row("pattern", asked, subset) for subset in subset_masks(query.objects, names)]
        case "sets":
            return [Row("activates", subset) for subset in subset_masks(query.objects, names)]
    return _RULE_ROWS if query.kind == "rule" else ()


def _by_set(belief: Joint, sets: Array, kind: str) -> Array:
    if kind in INFORMATION:
        return information(belief, sets, kind)
    return patterns(belief, sets) if kind == "joint" else activations(belief, sets)


class _Plan(NamedTuple):
    """The distinct scenes behind some queries, and where each query's columns come from."""

    scenes: list[Scene]
    places: list[str]
    columns: Array  # which of the result's columns the scenes fill
    sources: Array  # and from where, among each scene's rows followed by its log evidence
    tests: list[tuple[Query, Scene, Array, slice]]  # queries that are answered from the joint belief


class _Beliefs:
    def __init__(self, learner: Causal, queries: Sequence[Query]) -> None:
        self.learner, self.queries = learner, queries
        self.width = sum(query.width for query in queries)
        self.needs_rule = any(query.kind in ("rule", "form", "both") for query in queries)
        self.plan = lru_cache(maxsize=64)(self._plan)
        self.surfaces: dict[tuple[float, ...], Surface] = {}
        self.plan(1.0)  # refuses at once what is too large

    def _plan(self, memory: float) -> _Plan:
        wanted: dict[Scene, dict[Row, int]] = {}
        places: dict[Scene, str] = {}
        picks: list[tuple[int, Scene, int]] = []
        tests, start, moment = [], 0, None
        for query in self.queries:
            with at(query.place):
                if moment != (moment := (id(query.episode), query.phase, query.step)):
                    evidence = Evidence(query.seen(), memory, self.learner.family.whole)
                if query.kind in INFORMATION:
                    scene, names = _whole_scene(evidence, query.objects)
                else:
                    scene, names = evidence.about(query.objects)
                if query.kind in INFORMATION or (query.width > _MAX_ROWS and len(names) <= MAX_JOINT):
                    asked = (
                        Row("pattern" if query.kind == "joint" else "activates", mask(query.objects, names)),
                        *_RULE_ROWS * (query.kind in ("form", "both")),
                    )
                    sets = np.array(subset_masks(query.objects, names))
                    tests.append((query, replace(scene, rows=asked), sets, slice(start, start + query.width)))
                else:
                    known = wanted.setdefault(scene, {})
                    places.setdefault(scene, query.place)
                    lines = [known.setdefault(row, len(known)) for row in rows(query, names)] or [-1]
                    picks += [(start + offset, scene, line) for offset, line in enumerate(lines)]
            start += query.width
        offsets = dict(
            zip(wanted, np.cumsum([0, *(len(known) + 1 for known in wanted.values())]), strict=False)
        )
        return _Plan(
            [replace(scene, rows=tuple(known)) for scene, known in wanted.items()],
            list(places.values()),
            np.array([column for column, _, _ in picks], int),
            np.array([offsets[scene] + line % (len(wanted[scene]) + 1) for _, scene, line in picks], int),
            tests,
        )

    def __call__(self, values: Values, search: Search | None) -> Array:
        names = self.learner.tabulated({name: column.max() for name, column in values.items()})
        keys = np.stack([values[name] for name in names], 1)
        firsts, which = distinct_rows(keys)
        beliefs = np.empty((len(keys), self.width))
        for group, first in enumerate(firsts):
            chosen = which == group if len(firsts) > 1 else slice(None)
            part = {name: column[chosen] for name, column in values.items()}
            prior_moves = search and any(name in search.free for name in values.keys() - set(names))
            beliefs[chosen] = self._one_table(
                part, (search.refinement, *keys[first]) if search and prior_moves else None
            )
        return beliefs

    def _one_table(self, values: Values, surface: tuple[float, ...] | None) -> Array:
        form, priors = self.learner.priors(values)
        if self.needs_rule and form.rule is None:
            raise BlicketError("a form of your own has no rules to ask about. Ask about activation instead.")
        plan, integrator = self.plan(values["memory"][0]), Integrator(form, 1 / values["temperature"][0])
        found = []
        if surface and plan.scenes:
            if surface not in self.surfaces:
                self.surfaces[surface] = Surface(integrator, plan.scenes, priors, int(surface[0]))
            found = self.surfaces[surface](priors)
        for scene, place in track(
            list(zip(plan.scenes, plan.places, strict=True))[len(found) :], "Predicting"
        ):
            with at(place):
                found.append(integrator(scene, priors))
        beliefs = np.empty((len(priors), self.width))
        if found:
            columns = [part for chances, log_evidence in found for part in (chances, log_evidence[:, None])]
            beliefs[:, plan.columns] = np.hstack(columns)[:, plan.sources]
        for row in range(len(priors) if plan.tests else 0):
            believe = lru_cache(maxsize=256)(
                lambda scene, row=row: joint(integrator, scene, priors[row : row + 1])
            )
            for query, scene, sets, span in track(plan.tests, "Valuing tests"):
                with at(query.place):
                    beliefs[row, span] = _by_set(believe(scene), sets, query.kind)
        return beliefs
