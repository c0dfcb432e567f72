"""The posterior over a component's whole assignments, and the expected information gain of each test.

`exact` needs a sum for each proposition, which is too slow for a question about every subset of the objects.
Here the form's parameters are integrated out once for each class of assignments, on the grid that `exact` has
found accurate, and the answers are read from that joint distribution.

The expected information gain of a test is the mutual information between its outcome and the unknown
(Lindley 1956, "On a measure of the information provided by an experiment"): H(outcome) - E H(outcome | unknown).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import TINY, Array, chunks, safe_log
from blicket.inference.enumeration import partition
from blicket.inference.exact import Integrator
from blicket.inference.integrand import Integrand
from blicket.inference.priors import Priors
from blicket.progress import track

_MIN_LOG_MASS = -200  # negligible, and high enough that its products are not subnormal
_NEGLIGIBLE_MASS = 1e-18  # of an assignment; a million of these add up to 1e-12
_CHUNK = 2**18  # pairs of a set and an assignment handled at once


class Joint(NamedTuple):
    """Indexed by an assignment's bit mask, and by the machine's rule if the integrand asks for it."""

    mass: Array  # (assignments, rules): P(assignment, rule)
    activation: Array  # (assignments, rules, n): P(assignment, rule, activates with n blickets on)


def joint_posterior(integrator: Integrator, integrand: Integrand, prior: Priors) -> Joint:
    """The joint posterior over the last component, under one prior, with n up to the integrand's widest set.

    For each class it sums, over the nodes, likelihood · weight · factor. The weight is the node's prior mass times
    the other components' likelihood, summed over their totals. For each rule, the factors are the indicator of that
    rule, and then the indicator times P(activation | n) for each n.
    """
    solution, exponent, form = integrator.solve(integrand, prior), integrator.exponent, integrator.form
    component, grid, widest = integrand.components[-1], solution.grid, integrand.widest
    classes = partition(component, form.logistic, by_total=True)
    rules = sum(proposition.kind == "rule" for proposition in integrand.propositions) or 1
    first, second = (axis.log_weights(p)[0] for axis, p in zip(grid, prior.tempered(exponent), strict=True))
    log_z_prior = exponent * prior.log_assignment(integrand.objects, *integrand.sorted_counts)[0]
    z_prior = np.exp(log_z_prior - log_z_prior.max())
    log_constant = log_z_prior.max() - solution.estimates[0, -1]
    sums = np.zeros((len(classes), rules * (widest + 2)))
    for slab, tabulator in integrator.slabs(grid, solution.cutoff, integrand.objects + sums.shape[1]):
        others, log_scale = tabulator.product(integrand.components[:-1])
        log_scale = log_scale + (first[slab, None] + second).ravel() + log_constant
        rule = tabulator.rules if rules > 1 else np.zeros(tabulator.size)
        in_rule = rule == np.arange(rules)[:, None]
        for total, which in tabulator.class_groups(classes):
            log_weights = log_scale + safe_log(z_prior[total : total + others.shape[1]] @ others[0])
            factors = np.vstack([np.ones(tabulator.size), np.exp(tabulator.log_outcomes(widest, total)[1])])
            factors = (in_rule[:, None] * factors).reshape(-1, tabulator.size)
            for part, logs in tabulator.log_likelihoods(classes, which, np.float64):
                logs += log_weights[part]
                masses = np.exp(np.maximum(logs, _MIN_LOG_MASS, out=logs), out=logs)
                sums[which] += masses @ factors[:, part].T
    table = np.zeros((2**component.size, rules, widest + 2))
    table[classes.members] = np.repeat(sums, np.diff(classes.starts), axis=0).reshape(-1, rules, widest + 2)
    table /= table[:, :, 0].sum()
    return Joint(table[:, :, 0], table[:, :, 1:])


def information_gains(joint: Joint, sets: Array, about: str) -> Array:
    """The expected information gain, in bits, from testing each set (a bit mask).

    It is `about` the assignment (`blickets`), the rule (`form`), or the pair (`both`).
    """
    mass, activation = joint
    if about == "blickets":
        mass, activation = mass.sum(1, keepdims=True), activation.sum(1, keepdims=True)
    assignments = np.flatnonzero(mass.sum(1) > _NEGLIGIBLE_MASS)
    mass, activation = mass[assignments], activation[assignments]
    entropies = _weighted_entropy(activation, mass[:, :, None]).sum(1)
    information = np.empty(len(sets))
    for part, indexes in _flat_indexes(sets, assignments, activation.shape[2]):
        by_rule = np.array([rule.ravel()[indexes].sum(1) for rule in activation.transpose(1, 0, 2)])
        if about == "form":
            conditional = _weighted_entropy(by_rule, mass.sum(0)[:, None]).sum(0)
        else:
            conditional = entropies.ravel()[indexes].sum(1)
        information[part] = _weighted_entropy(by_rule.sum(0), np.ones(1)) - conditional
    return np.maximum(information, 0)


def activation_probabilities(joint: Joint, sets: Array) -> Array:
    """The probability that each set activates the machine."""
    table = joint.activation.sum(1)
    parts = _flat_indexes(sets, np.arange(len(table)), table.shape[1])
    return np.concatenate([table.ravel()[indexes].sum(1) for _, indexes in parts]).clip(0, 1)


def pattern_probabilities(joint: Joint, sets: Array) -> Array:
    """The probability that each set is just the blickets among the objects that are in any of the sets."""
    among = np.arange(len(joint.mass)) & np.bitwise_or.reduce(sets)
    return np.bincount(among, joint.mass.sum(1))[sets].clip(0, 1)


def _flat_indexes(sets: Array, assignments: Array, levels: int) -> Iterator[tuple[slice, Array]]:
    """Some sets at a time, flat indexes (sets, assignments) into an array (assignments, blickets on)."""
    for part in track(chunks(len(sets), _CHUNK // len(assignments)), "Trying sets"):
        yield part, np.bitwise_count(sets[part, None] & assignments) + np.arange(len(assignments)) * levels


def _weighted_entropy(part: Array, whole: Array) -> Array:
    """`whole` times the entropy in bits of a Bernoulli variable with probability `part / whole`."""
    p = np.clip(part / np.maximum(whole, TINY), 0, 1)
    return -whole * (p * safe_log(p) + (1 - p) * safe_log(1 - p)) / np.log(2)
