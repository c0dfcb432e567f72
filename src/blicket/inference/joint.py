"""The whole joint belief over one block's assignments, for questions too many to ask row by row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, safe_log
from blicket.inference.assignments import classes
from blicket.inference.exact import Integrator
from blicket.inference.priors import Priors
from blicket.inference.scenes import Scene
from blicket.progress import track


class Joint(NamedTuple):
    """Indexed by an assignment's bit mask, and by the machine's rule if the scene asks for it."""

    belief: Array  # (assignments, rules): P(assignment, rule)
    activation: Array  # (assignments, rules, n): P(assignment, rule, activates with n blickets on)


def joint(integrator: Integrator, scene: Scene, prior: Priors) -> Joint:
    """The joint belief over the scene's last block, with n up to the scene's widest set."""
    solution, power, form = integrator.solve(scene, prior), integrator.power, integrator.form
    block, grid, widest = scene.blocks[-1], solution.grid, scene.widest
    found = classes(block, form.logistic, by_total=True)
    rules = sum(row.kind == "rule" for row in scene.rows) or 1
    first, second = (
        axis.log_weights(p)[0] - p.log_normaliser()
        for axis, p in zip(grid, prior.tempered(power), strict=True)
    )
    log_rate = power * prior.log_assignment(scene.objects, scene.blickets, scene.non_blickets)[0]
    rate = np.exp(log_rate - log_rate.max())
    sums = np.zeros((len(found.totals), rules * (widest + 2)))
    for slab, tabulator in integrator.slabs(grid, solution.slack, scene.objects + sums.shape[1]):
        values, log_scale = tabulator.product(scene.blocks[:-1])
        log_scale = log_scale + (first[slab, None] + second).ravel() + log_rate.max() - solution.log_evidence
        which_rule = form.rule(*tabulator.nodes) if form.rule and rules > 1 else np.zeros(len(log_scale))
        in_rule = which_rule == np.arange(rules)[:, None]
        for total, which, parts in tabulator.likelihoods(found, np.float64):
            rest = log_scale + safe_log(rate[total : total + values.shape[1]] @ values[0])
            chances = np.exp(tabulator.log_outcomes(widest, total)[widest + 1 :])
            moments = (in_rule[:, None] * np.vstack([np.ones(len(rest)), chances])).reshape(-1, len(rest))
            for part, logs in parts:
                logs += rest[part]
                sums[which] += np.exp(np.maximum(logs, -200, out=logs), out=logs) @ moments[:, part].T
    table = np.zeros((2**block.size, rules, widest + 2))
    table[found.members] = np.repeat(sums, np.diff(found.starts), axis=0).reshape(-1, rules, widest + 2)
    table /= table[:, :, 0].sum()
    return Joint(table[:, :, 0], table[:, :, 1:])


def information(belief: Joint, sets: Array, about: str) -> Array:
    """The expected information, in bits, from trying each set: about `blickets`, the `form` or `both`.

    It is the mutual information between the outcome and the assignment, the rule, or the pair.
    """
    mass, activation = belief
    if about == "blickets":
        mass, activation = mass.sum(1, keepdims=True), activation.sum(1, keepdims=True)
    assignments = np.flatnonzero(mass.sum(1) > 1e-18)
    mass, activation = mass[assignments], activation[assignments]
    doubt = _weighted_entropy(activation, mass[:, :, None]).sum(1)
    gains = np.empty(len(sets))
    for part, cells in _cells(sets, assignments, activation.shape[2]):
        by_rule = np.array([rule.ravel()[cells].sum(1) for rule in activation.transpose(1, 0, 2)])
        if about == "form":
            left = _weighted_entropy(by_rule, mass.sum(0)[:, None]).sum(0)
        else:
            left = doubt.ravel()[cells].sum(1)
        gains[part] = _weighted_entropy(by_rule.sum(0), np.ones(1)) - left
    return np.maximum(gains, 0)


def activations(belief: Joint, sets: Array) -> Array:
    """The chance that each set activates the machine."""
    table = belief.activation.sum(1)
    parts = _cells(sets, np.arange(len(table)), table.shape[1])
    return np.concatenate([table.ravel()[cells].sum(1) for _, cells in parts]).clip(0, 1)


def patterns(belief: Joint, sets: Array) -> Array:
    """The chance that each set is just the blickets among the objects that are in any of the sets."""
    among = np.arange(len(belief.belief)) & np.bitwise_or.reduce(sets)
    return np.bincount(among, belief.belief.sum(1))[sets].clip(0, 1)


def _cells(sets: Array, assignments: Array, levels: int) -> Iterator[tuple[slice, Array]]:
    """A few sets at a time, the places (sets, assignments) in a flat table by assignment and blickets on."""
    step = max(1, 2**18 // len(assignments))
    for part in track([slice(start, start + step) for start in range(0, len(sets), step)], "Trying sets"):
        yield part, np.bitwise_count(sets[part, None] & assignments) + np.arange(len(assignments)) * levels


def _weighted_entropy(part: Array, whole: Array) -> Array:
    """`whole` times the entropy in bits of a coin whose chance is `part / whole`."""
    p = np.clip(part / np.maximum(whole, 1e-300), 0, 1)
    return -whole * (p * safe_log(p) + (1 - p) * safe_log(1 - p)) / np.log(2)
