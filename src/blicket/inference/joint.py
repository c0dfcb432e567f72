"""The posterior over a component's whole assignments, and the expected information gain of each test.

`exact` needs a sum for each proposition, which is too slow for a question about every subset of the objects.
Here the form's parameters are integrated out once for each class of assignments, and the answers are read from
that joint distribution. Integrands that differ only in their last component's events, as people's own tests do,
share one grid and the work on everything that came before.

The expected information gain of a test is the mutual information between its outcome and the unknown
(Lindley 1956, "On a measure of the information provided by an experiment"): H(outcome) - E H(outcome | unknown).
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import CACHE_ELEMENTS, TINY, Array, chunks, safe_log
from blicket.inference.enumeration import partition
from blicket.inference.exact import Integrator, Solution
from blicket.inference.integrand import Integrand, Proposition
from blicket.inference.priors import Priors
from blicket.progress import track

_MIN_LOG_MASS = -200  # negligible, and high enough that its products are not subnormal
_NEGLIGIBLE_MASS = 1e-18  # of an assignment; a million of these add up to 1e-12
_CHUNK = 2**18  # pairs of a set and an assignment handled at once
_CLASSES = 64  # handled at once, for matrix products to be efficient
_FEWEST_SHARING = 3  # integrands; fewer are quicker alone
_BAND = 16  # those that share differ by less than this many events in length,
_MOST_OWN = 32  # and have at most this many that the others lack
_SURPRISE = 3.5  # nats allowed for each of those
_NEGLIGIBLE_NODES = 1e-8  # of the posterior, over all the nodes that are dropped


class Joint(NamedTuple):
    """Indexed by an assignment's bit mask, and by the machine's rule if the integrand asks for it.

    The functions that take several sets take a stack of these, with an integrand for each row of sets.
    """

    mass: Array  # (assignments, rules): P(assignment, rule)
    activation: Array  # (assignments, rules, n): P(assignment, rule, activates with n blickets on)
    log_evidence: Array

    def probability(self, proposition: Proposition) -> float:
        assignments = np.arange(len(self.mass))
        if proposition.kind == "activates":
            found = self.activation[assignments, :, np.bitwise_count(assignments & proposition.mask)]
        elif proposition.kind == "pattern":
            found = self.mass[assignments & proposition.mask == proposition.value]
        else:
            found = self.mass[:, proposition.value]
        return min(found.sum(), 1)


def _joint(sums: Array, log_unit: float) -> Joint:
    """From the plain sums (assignments, rules, factors) of `_sums`."""
    total = sums[:, :, 0].sum()
    return Joint(sums[:, :, 0] / total, sums[:, :, 1:] / total, np.log(total) + log_unit)


def joint_posterior(integrator: Integrator, integrand: Integrand, prior: Priors, widest: int = 0) -> Joint:
    """Over the last component, under one prior, with n up to the integrand's widest set or to `widest`."""
    solution = integrator.solve(integrand, prior)
    sums = _sums(integrator, [integrand], prior, solution, max(integrand.widest, widest), 0)
    return _joint(sums[0, :, :, 0], solution.estimates[0, -1])


def family(integrand: Integrand) -> tuple[object, ...]:
    """What integrands must have in common for `shared_posteriors`."""
    *earlier, last = integrand.components
    band = len(last.events) // _BAND
    return *earlier, last._replace(events=()), integrand.sorted_counts, integrand.asks_rule, band


def shared_posteriors(
    integrator: Integrator, integrands: Sequence[Integrand], prior: Priors
) -> dict[Integrand, Joint]:
    """The `joint_posterior` of as many of one `family` as can be found accurately on one grid.

    That is the grid for the events that they all have. Further events can only lower the likelihood, so what that
    grid leaves out is negligible for any integrand whose evidence is not much smaller.
    """
    if len(integrands) < _FEWEST_SHARING:
        return {}
    *earlier, last = integrands[0].components
    common = reduce(and_, (Counter(integrand.components[-1].events) for integrand in integrands))
    own = max(len(integrand.components[-1].events) for integrand in integrands) - common.total()
    if own > _MOST_OWN:
        return {}
    longest, margin = max(integrands, key=lambda integrand: integrand.events), _SURPRISE * own
    widest = max(integrand.widest for integrand in integrands)
    shared = (*earlier, last._replace(events=tuple(common.elements())))
    rules = tuple(proposition for proposition in longest.propositions if proposition.kind == "rule")
    base = Integrand(shared, longest.sorted_counts, rules, at_least=(longest.events, widest))
    try:
        solution = integrator.with_room(margin).solve(base, prior)
    except BlicketError:  # each will be tried alone, and any that is at fault will be named
        return {}
    sums = _sums(integrator, integrands, prior, solution, widest, margin)
    evidence, errors = sums[..., 0, 0].sum((1, 2)), np.abs(sums[..., 1:, :].sum(1)).max((1, 2, 3))
    is_accurate = (errors < integrator.tolerance * evidence) & (evidence > math.exp(-margin - 1))
    log_unit = solution.estimates[0, -1]
    return {integrands[i]: _joint(sums[i, :, :, 0], log_unit) for i in np.flatnonzero(is_accurate).tolist()}


def _sums(
    integrator: Integrator,
    integrands: Sequence[Integrand],
    prior: Priors,
    solution: Solution,
    widest: int,
    margin: float,
) -> Array:
    """Σ likelihood · weight · sign · factor over a solution's nodes, in units of its evidence.

    The result is (integrands, assignments, rules, signs, factors). The weight is the node's prior mass times the
    other components' likelihood, summed over their totals. The signs are those of the plain sum and, for several
    integrands, of each axis's alternating sum. The factors are 1 and then P(activation | n) for each n.
    """
    like, exponent, grid = integrands[0], integrator.exponent, solution.grid
    rules = sum(proposition.kind == "rule" for proposition in like.propositions) or 1
    partitions = [
        partition(own.components[-1], integrator.form.logistic, by_total=True) for own in integrands
    ]
    kept = [classes.prune(exponent, solution.cutoff) for classes in partitions]
    totals = np.concatenate([classes.totals[own] for classes, own in zip(partitions, kept, strict=True)])
    ends, histograms = np.cumsum(list(map(len, kept))), np.zeros((len(totals), 2, widest + 1))
    for classes, own, end in zip(partitions, kept, ends, strict=True):
        counts = classes.histograms(own).reshape(len(own), 2, -1)
        histograms[end - len(own) : end, :, : counts.shape[2]] = counts
    # With a column of ones, one matrix product adds the log weights too.
    histograms = np.column_stack([exponent * histograms.reshape(len(totals), -1), np.ones(len(totals))])

    first, second = (axis.log_weights(p)[0] for axis, p in zip(grid, prior.tempered(exponent), strict=True))
    log_z_prior = exponent * prior.log_assignment(like.objects, *like.sorted_counts)[0]
    z_prior, log_unit = np.exp(log_z_prior - log_z_prior.max()), solution.estimates[0, -1] - log_z_prior.max()
    rising = np.sort(solution.mass, None)
    matters = solution.mass >= rising[np.searchsorted(rising.cumsum(), _NEGLIGIBLE_NODES * math.exp(-margin))]
    pairs = [(0, 0), (1, 0), (0, 1)] if len(integrands) > 1 else [(0, 0)]
    sums = np.zeros((len(totals), rules, len(pairs) * (widest + 2)))
    for slab, tabulator in integrator.slabs(grid, solution.cutoff, like.objects + 2 * (widest + 1)):
        others, log_scale = tabulator.product(like.components[:-1])
        log_scale = log_scale + (first[slab, None] + second).ravel() - log_unit
        signs = np.stack([np.outer(grid[0].signs[i, slab], grid[1].signs[j]).ravel() for i, j in pairs])
        for rule in range(rules):
            nodes = np.flatnonzero(matters[slab].ravel() & (tabulator.rules == rule if rules > 1 else True))
            earlier, outcomes = others[0].take(nodes, 1), None
            for total in track(np.unique(totals).tolist(), "Integrating") if len(nodes) else ():
                if outcomes is None or integrator.form.uses_total:
                    outcomes = tabulator.log_outcomes(widest, total).take(nodes, 2)
                    factors = signs[:, None, nodes] * np.vstack([np.ones(len(nodes)), np.exp(outcomes[1])])
                    factors = factors.reshape(-1, len(nodes))
                log_weights = log_scale[nodes] + safe_log(z_prior[total : total + len(earlier)] @ earlier)
                rows, logs = np.flatnonzero(totals == total), np.vstack([*outcomes, log_weights])
                sums[rows, rule] += _exp_product(histograms[rows], logs, factors)

    found = np.zeros((len(integrands), 2 ** like.components[-1].size, *sums.shape[1:]))
    for table, classes, own, end in zip(found, partitions, kept, ends, strict=True):
        by_class = np.zeros((len(classes), *sums.shape[1:]))
        by_class[own] = sums[end - len(own) : end]
        table[classes.members] = by_class.repeat(classes.starts[1:] - classes.starts[:-1], 0)
    return found.reshape(*found.shape[:3], len(pairs), -1)


def _exp_product(histograms: Array, logs: Array, factors: Array) -> Array:
    """exp(histograms · logs) · factorsᵀ, in pieces that stay in the processor's cache."""
    found = np.zeros((len(histograms), len(factors)))
    for rows in chunks(len(histograms), _CLASSES):
        for nodes in chunks(logs.shape[1], CACHE_ELEMENTS // 2 // len(histograms[rows])):
            masses = histograms[rows] @ logs[:, nodes]
            np.exp(np.maximum(masses, _MIN_LOG_MASS, out=masses), out=masses)
            found[rows] += masses @ factors[:, nodes].T
    return found


def information_gains(joint: Joint, sets: Array, about: str) -> Array:
    """The expected information gain, in bits, from testing each set: bit masks, (integrands, sets).

    It is `about` the assignment (`blickets`), the rule (`form`), or the pair (`both`).
    """
    mass, activation, _ = joint
    if about == "blickets":
        mass, activation = mass.sum(2, keepdims=True), activation.sum(2, keepdims=True)
    assignments = np.flatnonzero(mass.max((0, 2)) > _NEGLIGIBLE_MASS)
    mass, activation = mass[:, assignments], activation[:, assignments]
    entropies = _weighted_entropy(activation, mass[..., None]).sum(2)
    information = np.empty(sets.shape)
    for part, indexes in _flat_indexes(sets, assignments, activation.shape[3]):
        by_rule = np.array([rule.ravel()[indexes].sum(2) for rule in np.moveaxis(activation, 2, 0)])
        if about == "form":
            conditional = _weighted_entropy(by_rule, mass.sum(1).T[:, :, None]).sum(0)
        else:
            conditional = entropies.ravel()[indexes].sum(2)
        information[:, part] = _weighted_entropy(by_rule.sum(0), np.ones(1)) - conditional
    return np.maximum(information, 0)


def activation_probabilities(joint: Joint, sets: Array) -> Array:
    """The probability that each set activates the machine."""
    table = joint.activation.sum(2)
    parts = _flat_indexes(sets, np.arange(table.shape[1]), table.shape[2])
    return np.hstack([table.ravel()[indexes].sum(2) for _, indexes in parts]).clip(0, 1)


def pattern_probabilities(joint: Joint, sets: Array) -> Array:
    """The probability that each set is just the blickets among the objects that are in any of its row's sets."""
    among = np.arange(joint.mass.shape[1]) & np.bitwise_or.reduce(sets, 1, keepdims=True)
    rows = zip(among, joint.mass.sum(2), sets, strict=True)
    return np.array([np.bincount(own, mass)[asked] for own, mass, asked in rows]).clip(0, 1)


def _flat_indexes(sets: Array, assignments: Array, levels: int) -> Iterator[tuple[slice, Array]]:
    """Some sets at a time, flat indexes (integrands, sets, assignments) into (integrands, assignments, blickets on)."""
    starts = levels * np.arange(len(sets) * len(assignments)).reshape(len(sets), 1, -1)
    for part in track(chunks(sets.shape[1], _CHUNK // starts.size), "Trying sets"):
        yield part, np.bitwise_count(sets[:, part, None] & assignments) + starts


def _weighted_entropy(part: Array, whole: Array) -> Array:
    """`whole` times the entropy in bits of a Bernoulli variable with probability `part / whole`."""
    p = np.clip(part / np.maximum(whole, TINY), 0, 1)
    return -whole * (p * safe_log(p) + (1 - p) * safe_log(1 - p)) / np.log(2)
