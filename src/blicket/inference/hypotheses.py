"""What the samplers work on, as named tuples of plain arrays that Numba can compile against.

A *hypothesis* is a label for each object and a *position* for each of the form's two parameters: its log under a
gamma prior, its logit under a Beta prior, and the index of its atom under a choice. A *run* is one set of
objects, with all the events that they took part in.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import MIN_LOG, Array, logit, safe_log, sigmoid
from blicket.inference.forms import LOGISTIC, NOISY_OR, THRESHOLD, Form
from blicket.inference.integrand import connected_components
from blicket.inference.priors import Prior, Priors

FORMS = (LOGISTIC, NOISY_OR, THRESHOLD)
PRIOR_STREAM, WALK_STREAM, CHAIN_STREAM = range(3)  # keep the uses of one seed independent
MAX_COLLAPSED = 6  # objects whose every assignment a chain can afford to visit
_MAX_LOGIT = 36  # the probability of anything higher rounds to 1


class FactorGraph(NamedTuple):
    """What was seen, as a bipartite graph of objects and events. Events with the same objects are merged."""

    weights: Array  # (events, 2): the weighted counts of failures and of activations
    events: Array  # adjacency in compressed sparse rows: object i is in events[starts[i] : starts[i + 1]]
    starts: Array
    event_runs: Array  # the run whose total is the form's m; 0 throughout if the form ignores m
    object_runs: Array
    told: Array  # each object's known label, or -1
    free: Array  # the objects with no known label
    widest: int  # the most objects in an event
    sorted_counts: tuple[float, float]  # the blickets and non-blickets that were sorted in view


class Density(NamedTuple):
    """The tempered posterior that a sampler targets, under one prior."""

    graph: FactorGraph
    form: int  # an index into FORMS
    uses_total: bool
    exponent: float  # of the likelihood; the priors below are already tempered
    kinds: Array  # (2,): 0 for a gamma prior, 1 for a Beta, 2 for a choice
    natural: Array  # (2, …): as in Prior, padded with zeros
    atoms: Array  # likewise
    atom_counts: Array
    uncertain: Array  # the parameters that can take more than one value
    widths: Array  # about the priors' standard deviations of position, which scale the proposals
    log_z_prior: Array  # log p(z) for one assignment with 0, 1, … blickets

    @staticmethod
    def of(graph: FactorGraph, form: Form, prior: Priors, exponent: float) -> Density:
        pair = prior.tempered(exponent)
        natural, atoms = np.zeros((2, 2, max(p.natural.shape[1] for p in pair)))
        for axis, p in enumerate(pair):
            natural[axis, : p.natural.shape[1]], atoms[axis, : len(p.atoms)] = p.natural[0], p.atoms
        return Density(
            graph=graph,
            form=FORMS.index(form),
            uses_total=form.uses_total,
            exponent=float(exponent),
            kinds=np.array([("gamma", "beta", "choice").index(p.kind) for p in pair]),
            natural=natural,
            atoms=atoms,
            atom_counts=np.array([len(p.atoms) for p in pair]),
            uncertain=np.flatnonzero([len(p.atoms) != 1 for p in pair]),
            widths=np.array([1.0 if p.atoms else p.curvature[0] ** -0.5 for p in pair]),
            log_z_prior=exponent * prior.log_assignment(len(graph.told), *graph.sorted_counts)[0],
        )


class State(NamedTuple):
    """The hypothesis that a kernel is updating, and what follows from it, kept up to date in place."""

    labels: Array
    positions: Array
    values: Array  # (2,): the parameters at those positions
    log_priors: Array  # (2,): their log prior densities
    counts: Array  # blickets on the machine in each event
    totals: Array  # blickets in each run, and last in all
    log_outcomes: Array  # (current or proposed, runs, blickets on, outcome)

    @staticmethod
    def empty(graph: FactorGraph) -> State:
        runs = 1 + int(max(graph.event_runs.max(initial=0), graph.object_runs.max(initial=0)))
        labels, (positions, values, log_priors) = np.zeros(len(graph.told), np.int8), np.zeros((3, 2))
        counts, totals = np.zeros(len(graph.weights), np.uint32), np.zeros(runs + 1, np.uint32)
        log_outcomes = np.zeros((2, runs, graph.widest + 1, 2))
        return State(labels, positions, values, log_priors, counts, totals, log_outcomes)


class Collapsible(NamedTuple):
    """The connected components of free objects that are small enough to sum out, and room to do so."""

    members: Array  # (components, MAX_COLLAPSED), padded
    sizes: Array  # (components,)
    masses: Array  # room for a weight for each assignment of one component
    saved_labels: Array  # room to undo a rejected proposal

    @staticmethod
    def of(density: Density) -> Collapsible:
        graph = density.graph
        events = np.split(graph.events, graph.starts[1:-1])
        factors = graph.object_runs[:, None] if density.uses_total else events
        components = connected_components({item: set(factors[item].tolist()) for item in graph.free})
        small = [items for items in components if len(items) <= MAX_COLLAPSED]
        members = np.zeros((len(small), MAX_COLLAPSED), np.uint32)
        for row, items in zip(members, small, strict=True):
            row[: len(items)] = items
        sizes = np.array([len(items) for items in small], int)
        return Collapsible(members, sizes, np.zeros(2**MAX_COLLAPSED), np.zeros_like(graph.told))


class Hypotheses(NamedTuple):
    """One hypothesis a row."""

    labels: Array  # (rows, objects): 1 for a blicket
    positions: Array  # (rows, 2)

    @staticmethod
    def from_prior(form: Form, prior: Priors, exponent: float, rows: int, seed: int) -> Hypotheses:
        """Draws from the tempered prior, about no objects yet.

        They are made by inverse transform sampling, so for one seed they move smoothly with the prior.
        """
        _check_can_sample(form, prior)
        pair = enumerate(prior.tempered(exponent))
        columns = [_draw_positions(p.kind, tuple(p.natural[0]), rows, seed, axis) for axis, p in pair]
        return Hypotheses(np.zeros((rows, 0), np.int8), np.stack(columns, 1))

    def extend(self, density: Density, prior: Priors, rng: np.random.Generator) -> Hypotheses:
        """A copy with the told labels, in which each new object's label is drawn from the Pólya urn."""
        graph, exponent, known = density.graph, density.exponent, self.labels.shape[1]
        labels = np.empty((len(self.labels), len(graph.told)), np.int8)
        labels[:, :known] = self.labels
        labels[:, graph.told >= 0] = graph.told[graph.told >= 0]
        for item in graph.free[graph.free >= known]:
            chances = sigmoid(exponent * np.diff(prior.log_assignment(item + 1, *graph.sorted_counts)[0]))
            labels[:, item] = rng.random(len(labels)) < chances[labels[:, :item].sum(1)]
        return Hypotheses(labels, self.positions.copy())

    def values(self, prior: Priors) -> tuple[Array, Array]:
        """The form's two parameters at these positions: (rows,) each."""
        return _values(prior.first, self.positions[:, 0]), _values(prior.second, self.positions[:, 1])


def _values(prior: Prior, positions: Array) -> Array:
    """A parameter's values at some positions."""
    if prior.kind == "choice":
        return np.array(prior.atoms, float)[positions.astype(int)]
    return np.exp(positions) if prior.kind == "gamma" else sigmoid(positions)


def _check_can_sample(form: Form, prior: Priors) -> None:
    if form not in FORMS:
        raise BlicketError("a form of your own cannot be compiled for sampling. Use the exact model.")
    first, second = (_values(p, np.zeros(1)) for p in (prior.first, prior.second))
    with np.errstate(all="ignore"):
        if not np.isfinite(form.log_odds(np.arange(2), 1, first, second)).all():
            raise BlicketError(
                "a sampler cannot cross hypotheses of probability zero. Keep the noise, strength and "
                "background between 0 and 1, as in 0.01, or use the exact model."
            )


@lru_cache(maxsize=64)
def _draw_positions(kind: str, natural: tuple[float, ...], rows: int, seed: int, axis: int) -> Array:
    """Positions from one prior, by the inverse of its distribution function: (rows,)."""
    from scipy.special import betaincinv, gammaincinv

    uniforms = np.random.default_rng([seed, PRIOR_STREAM, axis]).random(rows)
    if kind == "choice":
        bounds = np.exp(np.array(natural) - max(natural)).cumsum()
        return np.searchsorted(bounds, uniforms * bounds[-1], "right").astype(float)
    if kind == "gamma":
        return np.maximum(safe_log(gammaincinv(natural[0], uniforms) / natural[1]), MIN_LOG)
    return logit(betaincinv(*natural, uniforms)).clip(MIN_LOG, _MAX_LOGIT)
