"""The exact hierarchical learner of Lucas, Bridgers, Griffiths & Gopnik (2014)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference import joint
from blicket.inference.arrays import Array, chunks, distinct_rows
from blicket.inference.enumeration import FEW_OBJECTS, subsets
from blicket.inference.exact import Integrator
from blicket.inference.forms import Form
from blicket.inference.grids import TOLERANCE
from blicket.inference.integrand import Integrand, Proposition
from blicket.inference.priors import Priors
from blicket.inference.surrogate import LEVELS, MAX_BYTES, Surrogate
from blicket.models.learner import INFORMATION, Beliefs, Learner, Query, Search
from blicket.models.machine.evidence import Evidence, Request, mask, planner
from blicket.models.machine.families import Family
from blicket.models.parameters import Parameter, Values, beta_prior, weight
from blicket.progress import track
from blicket.results import Record
from blicket.study import RULES
from blicket.study.notation import members, spell

PROBABILITIES = ("judgment", "activates", "rule", "joint", "sets")  # the beliefs that are posterior means
MAX_JOINT = 20  # objects whose every assignment is held at once
_MAX_PROPOSITIONS = 128  # a wider query is quicker from the joint posterior
_MAX_LISTED, _MIN_LISTED_MASS = 1024, 1e-12  # keep the tables of assignments and of nodes short
_JOINT_ASSIGNMENTS = 2**13  # over all the joint posteriors that are found together
_RATE_BINS = 100
_CACHED_PLANS = 64  # a search over `memory` comes back to a few dozen values
_RULES = tuple(Proposition("rule", value=rule) for rule in range(len(RULES)))

TEMPERATURE = Parameter("temperature", 1, 1, 30, "log", 2, allowed="[1, 1000]")


@dataclass(frozen=True)
class Hierarchical(Learner):
    """Infers which objects are blickets, the machine's form, and how common blickets are."""

    family: Family

    tasks, untempered = ("causal",), {TEMPERATURE.name: 1}
    beliefs: ClassVar[tuple[str, ...]] = (*PROBABILITIES, "evidence", *INFORMATION)
    extra_tables: ClassVar[tuple[str, ...]] = ("joint", "overhypothesis", "distribution")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        rate = beta_prior("rate", 0.5, 2, allowed="(0, 1)")  # uniform, so that the base rate is learnt
        return (*self.family.parameters, *rate, TEMPERATURE, weight("memory"), weight("sorted_weight"))

    def priors(self, values: Values) -> tuple[Form, Priors]:
        """The form and the batch of priors, for values that agree in the `tabulated` parameters."""
        form, first, second = self.family.build(values)
        rate = values["rate_mean"], values["rate_size"], values["sorted_weight"]
        return form, Priors(first, second, *rate, tilt=np.zeros(len(first.natural)))

    def tabulated(self, fixed: Mapping[str, float]) -> tuple[str, ...]:
        """The parameters that the likelihood table depends on."""
        return ("temperature", "memory", *self.family.tabulated(fixed))

    def costly(self, queries: Sequence[Query], fixed: Mapping[str, float]) -> Collection[str]:
        if any(query.belief in INFORMATION for query in queries):
            return [parameter.name for parameter in self.parameters]
        return self.tabulated(fixed)

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        return _Beliefs(self, queries)

    def describe(self, moment: Query, values: Values, table: str, seed: int) -> list[Record]:
        if table not in self.extra_tables:
            return super().describe(moment, values, table, seed)
        form, prior = self.priors(values)
        integrator = Integrator(form, 1 / values["temperature"][0])
        evidence = Evidence(moment.seen(), values["memory"][0], self.family.uses_total)
        if table == "joint":
            names = _all_objects(evidence, evidence.runs[-1].objects or moment.objects)
            mass = joint.joint_posterior(integrator, evidence.integrand(names), prior).mass[:, 0]
            likeliest = np.argsort(-mass, kind="stable")[:_MAX_LISTED]
            return [{"blickets": spell(sorted(members(z, names))), "probability": mass[z]} for z in likeliest]
        solution = integrator.solve(evidence.integrand(()), prior)
        axes = zip(self.family.uncertain, solution.grid, solution.marginals, strict=False)
        marginals = {name: _Marginal(a.values, p, p.dot(a.values), p.dot(a.values**2)) for name, a, p in axes}
        marginals["rate"] = _rate_marginal(prior, evidence.sorted_counts, solution.totals)
        if table == "overhypothesis":
            return [
                {"parameter": name, "mean": own.mean, "sd": max(own.mean_square - own.mean**2, 0) ** 0.5}
                for name, own in marginals.items()
            ]
        return [
            {"parameter": name, "value": value, "probability": mass}
            for name, own in marginals.items()
            for value, mass in zip(own.values, own.mass, strict=True)
            if mass > _MIN_LISTED_MASS
        ]


class _Marginal(NamedTuple):
    """One parameter's posterior: its mass at some values, and its exact moments."""

    values: Array
    mass: Array
    mean: float
    mean_square: float


def _rate_marginal(prior: Priors, sorted_counts: tuple[float, float], totals: Array) -> _Marginal:
    """The rate's posterior: a mixture of Betas, weighted by the posterior over the number of blickets."""
    from scipy.special import betainc

    mean, size, each = prior.rate_mean[0], prior.rate_size[0], prior.sorted_weight[0]
    if size == np.inf:
        return _Marginal(np.array([mean]), np.ones(1), mean, mean**2)
    a = mean * size + each * sorted_counts[0] + np.arange(len(totals))
    b = (1 - mean) * size + each * sorted_counts[1] + np.arange(len(totals))[::-1]
    edges = np.linspace(0, 1, _RATE_BINS + 1)
    moments = totals @ (a / (a + b)), totals @ (a * (a + 1) / (a + b) / (a + b + 1))
    return _Marginal(edges[1:] - 0.5 / _RATE_BINS, np.diff(betainc(a, b, edges[:, None]) @ totals), *moments)


def _all_objects(evidence: Evidence, objects: Sequence[str]) -> tuple[str, ...]:
    """The objects of a joint posterior over these and all that were tested, in the order of their bits."""
    names = evidence.linked([*evidence.runs[-1].objects, *objects])
    if len(names) > MAX_JOINT:
        raise BlicketError(f"this needs a joint belief over {len(names)} objects; the limit is {MAX_JOINT}.")
    return names


def _objects(query: Query, evidence: Evidence) -> tuple[str, ...]:
    """The objects of the component that answers a query. Information is about all that were tested."""
    if query.belief in INFORMATION:
        return _all_objects(evidence, query.objects)
    return evidence.linked(query.objects)


def _subset_masks(query: Query, names: Sequence[str]) -> Array:
    """Every subset of a query's objects, in the order of its columns, as a mask over `names`."""
    return subsets([mask([name], names) for name in query.objects])


def _propositions(query: Query, names: Sequence[str]) -> Sequence[Proposition]:
    """The propositions whose probabilities make up a belief; none for the log evidence."""
    asked = mask(query.objects, names)
    match query.belief:
        case "judgment":
            return [Proposition("pattern", asked, asked)]
        case "activates":
            return [Proposition("activates", asked)]
        case "joint":
            return [Proposition("pattern", asked, subset) for subset in _subset_masks(query, names).tolist()]
        case "sets":
            return [Proposition("activates", subset) for subset in _subset_masks(query, names).tolist()]
    return _RULES if query.belief == "rule" else ()


def _integrand(query: Query, evidence: Evidence) -> Integrand:
    """The integrand that answers a query.

    It has propositions only if the answer comes from the joint posterior: they say what its grid must resolve.
    Other queries about the same evidence pool their propositions in `_job`.
    """
    names = _objects(query, evidence)
    integrand = evidence.integrand(names)
    if query.belief not in INFORMATION and (query.width <= _MAX_PROPOSITIONS or len(names) > MAX_JOINT):
        return integrand
    widest = Proposition("pattern" if query.belief == "joint" else "activates", mask(query.objects, names))
    return replace(
        integrand, propositions=(widest, *_RULES) if query.belief in ("form", "both") else (widest,)
    )


class _DirectJob(NamedTuple):
    """An integrand whose estimates at `sources` are the beliefs at `columns`."""

    integrand: Integrand
    place: str
    sources: list[int]
    columns: list[int]


class _JointJob(NamedTuple):
    """An integrand whose joint posterior answers some queries, each about every subset of its objects."""

    integrand: Integrand
    place: str
    queries: Sequence[tuple[str, Array, slice]]  # the kind, the subsets' masks and the columns of each


def _families[Job: (_DirectJob, _JointJob)](jobs: Iterable[Job]) -> list[list[Job]]:
    """Those that can share their work, as many at a time as fit in memory."""
    found = defaultdict(list)
    for job in jobs:
        found[joint.family(job.integrand)].append(job)
    most = {key: _JOINT_ASSIGNMENTS >> own[0].integrand.components[-1].size for key, own in found.items()}
    return [own[part] for key, own in found.items() for part in chunks(len(own), most[key])]


def _answer_direct(
    beliefs: Array, jobs: Sequence[_DirectJob], integrator: Integrator, priors: Priors
) -> None:
    """Write one family's beliefs. The jobs share a grid under one prior; a batch of priors shares one in each job."""
    can_share = len(priors) == 1 and jobs[0].integrand.components[-1].size <= FEW_OBJECTS
    shared = joint.shared_posteriors(integrator, [job.integrand for job in jobs], priors) if can_share else {}
    for job in track(jobs, "Predicting"):
        if found := shared.get(job.integrand):
            estimates = np.array([[*map(found.probability, job.integrand.propositions), found.log_evidence]])
        else:
            with at(job.place):
                estimates = integrator(job.integrand, priors)
        beliefs[:, job.columns] = estimates[:, job.sources]


def _answer_joint(beliefs: Array, jobs: Sequence[_JointJob], integrator: Integrator, prior: Priors) -> None:
    """Write one family's beliefs under one prior into its row."""
    shared = joint.shared_posteriors(integrator, [job.integrand for job in jobs], prior)
    widest, alike = max(job.integrand.widest for job in jobs), defaultdict(list)
    for job in track(jobs, "Predicting"):
        with at(job.place):
            found = shared.get(job.integrand) or joint.joint_posterior(
                integrator, job.integrand, prior, widest
            )
        for kind, sets, columns in job.queries:
            alike[kind, len(sets)].append((*found, sets, range(columns.start, columns.stop)))
    for (kind, _), queries in alike.items():
        *stacked, masks, places = map(np.array, zip(*queries, strict=True))
        if kind in INFORMATION:
            beliefs[places] = joint.information_gains(joint.Joint(*stacked), masks, kind)
        elif kind == "joint":
            beliefs[places] = joint.pattern_probabilities(joint.Joint(*stacked), masks)
        else:
            beliefs[places] = joint.activation_probabilities(joint.Joint(*stacked), masks)


def _job(integrand: Integrand, requests: list[Request]) -> _DirectJob | _JointJob:
    """The one computation that answers all the requests that share an `_integrand`."""
    place = requests[0].query.place
    named = [(query, _objects(query, evidence), columns) for query, evidence, columns in requests]
    if integrand.propositions:
        queries = [(query.belief, _subset_masks(query, names), own) for query, names, own in named]
        return _JointJob(integrand, place, queries)
    pooled: dict[Proposition, int] = {}
    sources, columns = [], []
    for query, names, own in named:
        indexes = [pooled.setdefault(proposition, len(pooled)) for proposition in _propositions(query, names)]
        sources += indexes or [-1]  # the log evidence is the last estimate
        columns += list(range(own.start, own.stop))
    return _DirectJob(replace(integrand, propositions=tuple(pooled)), place, sources, columns)


def _surrogate(
    integrator: Integrator, jobs: Sequence[_DirectJob], like: Priors, refinement: int
) -> tuple[Surrogate, Array, Array]:
    """A surrogate for the jobs, and which of its outputs are the beliefs in which columns."""
    surrogate = Surrogate(integrator, [job.integrand for job in jobs], like, refinement)
    sources = [
        start + 1 + source
        for job, start in zip(jobs, surrogate.starts, strict=True)
        for source in job.sources
    ]
    return surrogate, np.array(sources), np.array([column for job in jobs for column in job.columns])


class _Beliefs:
    """The beliefs of `Hierarchical`. Rows of a batch that share a likelihood table are integrated together."""

    def __init__(self, learner: Hierarchical, queries: Sequence[Query]) -> None:
        self.learner, self.width = learner, sum(query.width for query in queries)
        self.needs_rule = any(query.belief in ("rule", "form", "both") for query in queries)
        self.plan = planner(queries, learner.family.uses_total, _integrand, _job, _CACHED_PLANS)
        self.surrogates: dict[tuple[float, ...], tuple[Surrogate, Array, Array]] = {}

    def __call__(self, values: Values, search: Search | None) -> Array:
        tabulated = self.learner.tabulated({name: column.max() for name, column in values.items()})
        tolerance = LEVELS[search.refinement].tolerance if search and search.refinement < 0 else TOLERANCE
        if search and search.free.isdisjoint(values.keys() - set(tabulated)):
            search = None  # a surrogate pays only if the prior varies
        settings = np.stack([values[name] for name in tabulated], 1)
        firsts, which = distinct_rows(settings)
        beliefs = np.empty((len(settings), self.width))
        for group, first in enumerate(firsts):
            rows = which == group if len(firsts) > 1 else slice(None)
            part = {name: column[rows] for name, column in values.items()}
            beliefs[rows] = self._for_one_table(part, settings[first], search, tolerance)
        return beliefs

    def _for_one_table(
        self, values: Values, setting: Array, search: Search | None, tolerance: float
    ) -> Array:
        """The beliefs for a batch in which the tabulated parameters have one `setting`."""
        form, priors = self.learner.priors(values)
        if self.needs_rule and form.rule is None:
            raise BlicketError("a form of your own has no rules to ask about. Ask about activation instead.")
        jobs, integrator = (
            self.plan(values["memory"][0]),
            Integrator(form, 1 / values["temperature"][0], tolerance),
        )
        beliefs = np.empty((len(priors), self.width))
        direct = [job for job in jobs if isinstance(job, _DirectJob)]
        if search and direct:
            key = search.refinement, *setting
            kept = self.surrogates.pop(key, ()) or _surrogate(integrator, direct, priors, search.refinement)
            surrogate, sources, columns = self.surrogates[key] = kept
            while sum(own.nbytes for own, _, _ in self.surrogates.values()) > MAX_BYTES:
                del self.surrogates[next(iter(self.surrogates))]  # the least recently used
            beliefs[:, columns] = surrogate(priors, search.points)[:, sources]
        else:
            for own in track(_families(direct), "Predicting"):
                _answer_direct(beliefs, own, integrator, priors)
        for family in track(_families(job for job in jobs if isinstance(job, _JointJob)), "Predicting"):
            for row in range(len(priors)):
                _answer_joint(beliefs[row], family, integrator, priors[row : row + 1])
        return beliefs
