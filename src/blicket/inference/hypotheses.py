"""What the samplers share: evidence and priors as plain arrays, and hypotheses held many at a time."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError, require
from blicket.inference import forms
from blicket.inference.arrays import Array, logit, safe_log, sigmoid
from blicket.inference.priors import Prior, Priors

FORMS = (forms.LOGISTIC, forms.NOISY_OR, forms.THRESHOLD)
GAMMA, BETA, CHOICE = range(3)
_SMALL = 6  # objects whose every assignment a chain can afford to visit


def compiled() -> ModuleType:
    """The inner loops, which are compiled on first use and then kept on disk."""
    require("numba", "samplers")
    return import_module("blicket.inference.moves")


class Graph(NamedTuple):
    """Evidence about any number of objects. Events with the same objects are merged."""

    weights: Array  # (events, 2): how often the machine stayed off, and went
    events: Array  # object i is in events[starts[i] : starts[i + 1]]
    starts: Array
    event_runs: Array  # which count of blickets is the form's m; 0 throughout if it has none
    object_runs: Array
    told: Array  # each object's known label, or -1
    free: Array  # the objects with no known label
    widest: int
    blickets: float  # sorted in view
    non_blickets: float

    @staticmethod
    def of(
        outcomes: Mapping[tuple[int, tuple[int, ...]], Sequence[float]],
        runs: Sequence[int],
        told: Sequence[int],
        blickets: float,
        non_blickets: float,
    ) -> "Graph":
        """From the two weights of each (run, objects on the machine), and each object's run and label."""
        links: list[list[int]] = [[] for _ in runs]
        for event, (_, objects) in enumerate(outcomes):
            for item in objects:
                links[item].append(event)
        return Graph(
            np.array(list(outcomes.values()), float).reshape(-1, 2),
            np.array([event for own in links for event in own], np.uint32),
            np.cumsum([0, *map(len, links)]).astype(np.uint32),
            np.array([run for run, _ in outcomes], np.uint32),
            np.array(runs, np.uint32),
            np.array(told, np.int8),
            np.flatnonzero(np.array(told) < 0),
            max((len(objects) for _, objects in outcomes), default=0),
            float(blickets),
            float(non_blickets),
        )


class Target(NamedTuple):
    """A form with its tempered priors. The likelihood is raised to `power`."""

    form: int  # in FORMS
    uses_total: bool
    power: float
    families: Array
    natural: Array  # (2, …): as in Prior
    atoms: Array
    sizes: Array  # how many atoms each has
    moving: Array  # the parameters that are uncertain
    widths: Array  # the priors' spreads, on their own scales
    log_rate: Array  # of one assignment with 0, 1, … blickets

    @staticmethod
    def of(form: forms.Form, prior: Priors, power: float, graph: Graph) -> "Target":
        pair = prior.tempered(power)
        natural, atoms = np.zeros((2, 2, max(p.natural.shape[1] for p in pair)))
        for axis, p in enumerate(pair):
            natural[axis, : p.natural.shape[1]], atoms[axis, : len(p.atoms)] = p.natural[0], p.atoms
        return Target(
            FORMS.index(form),
            form.uses_total,
            float(power),
            np.array([("gamma", "beta", "choice").index(p.family) for p in pair]),
            natural,
            atoms,
            np.array([len(p.atoms) for p in pair]),
            np.flatnonzero([len(p.atoms) != 1 for p in pair]),
            np.array([1.0 if p.atoms else p.sharpness[0] ** -0.5 for p in pair]),
            power * prior.log_assignment(len(graph.told), graph.blickets, graph.non_blickets)[0],
        )


class Scratch(NamedTuple):
    """Room for what follows from the one hypothesis being moved."""

    counts: Array  # blickets on the machine in each event
    totals: Array  # blickets in each run, and last in all
    table: Array  # (held or on trial, runs, n, outcome): log chances
    values: Array
    log_priors: Array

    @staticmethod
    def of(graph: Graph) -> "Scratch":
        runs = 1 + int(max(graph.event_runs.max(initial=0), graph.object_runs.max(initial=0)))
        counts, totals = np.zeros(len(graph.weights), np.uint32), np.zeros(runs + 1, np.uint32)
        return Scratch(counts, totals, np.zeros((2, runs, graph.widest + 1, 2)), np.zeros(2), np.zeros(2))


class Groups(NamedTuple):
    """Small sets of objects whose labels bear on no other set's events, and room to sum over them."""

    members: Array  # (groups, most)
    sizes: Array
    slope: float  # about what one more blicket adds to the log prior
    order: Array  # the bit that each step of a Gray code flips
    masses: Array
    saved: Array

    @staticmethod
    def of(graph: Graph, target: Target) -> "Groups":
        linked: list[tuple[list[int], set[int]]] = []
        for item in graph.free.tolist():
            shared = graph.events[graph.starts[item] : graph.starts[item + 1]]
            ties = {int(graph.object_runs[item])} if target.uses_total else set(shared.tolist())
            touched = [group for group in linked if group[1] & ties]
            linked = [group for group in linked if group not in touched]
            items = [other for group in touched for other in group[0]]
            linked.append(([*items, item], ties.union(*(group[1] for group in touched))))
        small = [items for items, _ in linked if len(items) <= _SMALL]
        return Groups(
            np.array([items + [0] * (_SMALL - len(items)) for items in small], np.uint32).reshape(-1, _SMALL),
            np.array([len(items) for items in small], int),
            (target.log_rate[-1] - target.log_rate[0]) / max(len(graph.told), 1),
            np.array([(step & -step).bit_length() - 1 for step in range(1, 2**_SMALL + 1)]),
            np.zeros(2**_SMALL),
            np.zeros(len(graph.told), np.int8),
        )


class Hypotheses(NamedTuple):
    """One hypothesis a row."""

    labels: Array  # (rows, objects): 1 for a blicket
    positions: Array  # (rows, 2): the form's parameters on their priors' own scales; for a choice, its index

    @staticmethod
    def drawn(form: forms.Form, prior: Priors, power: float, rows: int, seed: int) -> "Hypotheses":
        """Draws from the tempered prior, about no objects yet. They move smoothly with the prior."""
        _check(form, prior)
        columns = [
            _quantiles(p.family, tuple(p.natural[0]), rows, seed, axis)
            for axis, p in enumerate(prior.tempered(power))
        ]
        return Hypotheses(np.zeros((rows, 0), np.int8), np.stack(columns, 1))

    def extended(self, graph: Graph, prior: Priors, power: float, rng: np.random.Generator) -> "Hypotheses":
        """A copy with the told labels, in which each new object is guessed from the other objects' labels."""
        known = self.labels.shape[1]
        labels = np.empty((len(self.labels), len(graph.told)), np.int8)
        labels[:, :known] = self.labels
        labels[:, graph.told >= 0] = graph.told[graph.told >= 0]
        for item in graph.free[graph.free >= known]:
            log_rate = prior.log_assignment(item + 1, graph.blickets, graph.non_blickets)[0]
            chances = sigmoid(power * np.diff(log_rate))
            labels[:, item] = rng.random(len(labels)) < chances[labels[:, :item].sum(1)]
        return Hypotheses(labels, self.positions.copy())

    def values(self, prior: Priors) -> tuple[Array, Array]:
        """The form's two parameters on their natural scales."""
        return _values(prior.first, self.positions[:, 0]), _values(prior.second, self.positions[:, 1])


def _values(prior: Prior, positions: Array) -> Array:
    if prior.family == "choice":
        return np.array(prior.atoms, float)[positions.astype(int)]
    return np.exp(positions) if prior.family == "gamma" else sigmoid(positions)


def _check(form: forms.Form, prior: Priors) -> None:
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
def _quantiles(family: str, natural: tuple[float, ...], rows: int, seed: int, axis: int) -> Array:
    from scipy.special import betaincinv, gammaincinv

    shares = np.random.default_rng([seed, 0, axis]).random(rows)
    if family == "choice":
        bounds = np.exp(np.array(natural) - max(natural)).cumsum()
        return np.searchsorted(bounds, shares * bounds[-1], "right").astype(float)
    if family == "gamma":
        return np.maximum(safe_log(gammaincinv(natural[0], shares) / natural[1]), -700)
    return logit(betaincinv(*natural, shares)).clip(-700, 36)
