"""The samplers' compiled inner loops. Only `hypotheses.compiled` imports this, since Numba is an extra.

They take their random numbers as arrays, and allocate nothing. Numba's cache watches only this file, so
touch it after changing a formula in `forms`.
"""

import math
from typing import Any

from numba import njit

from blicket.inference.arrays import Array
from blicket.inference.hypotheses import BETA, CHOICE, FORMS, GAMMA, Graph, Groups, Scratch, Target

# Counting references to the arrays would cost more than a step does.
_inner: Any = njit(error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]
_outer: Any = njit(error_model="numpy", cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
_logistic, _noisy_or, _threshold = (_inner(form.log_odds) for form in FORMS)
_SURE = 1e4  # log odds; rounding can make them infinite


@_inner
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x)))


@_inner
def _place(target: Target, axis: int, position: float) -> tuple[float, float]:
    """A parameter's value, and its log prior density on its own scale."""
    family, natural = target.families[axis], target.natural
    if family == GAMMA:
        value = math.exp(position)
        return value, natural[axis, 0] * position - natural[axis, 1] * value
    if family == BETA:
        failure = -_softplus(position)
        success = position + failure
        return math.exp(success), natural[axis, 0] * success + natural[axis, 1] * failure
    return target.atoms[axis, int(position)], natural[axis, int(position)]


@_inner
def _tabulate(target: Target, own: Scratch, first: float, second: float, side: int) -> None:
    """The log chance of each outcome for each number of blickets on the machine."""
    for run in range(own.table.shape[1]):
        for n in range(own.table.shape[2]):
            if target.form == 0:
                odds = _logistic(n, 0, first, second)
            elif target.form == 1:
                odds = _noisy_or(n, 0, first, second)
            else:
                odds = _threshold(n, own.totals[run], first, second)
            odds = min(max(odds, -_SURE), _SURE)
            own.table[side, run, n, 0] = -_softplus(odds)
            own.table[side, run, n, 1] = odds + own.table[side, run, n, 0]


@_inner
def _log_likelihood(graph: Graph, own: Scratch, side: int) -> float:
    total = 0.0
    for event in range(len(graph.weights)):
        run, n = graph.event_runs[event], own.counts[event]
        total += graph.weights[event, 0] * own.table[side, run, n, 0]
        total += graph.weights[event, 1] * own.table[side, run, n, 1]
    return total


@_inner
def _keep_trial(own: Scratch) -> None:
    for run in range(own.table.shape[1]):
        for n in range(own.table.shape[2]):
            own.table[0, run, n, 0], own.table[0, run, n, 1] = (
                own.table[1, run, n, 0],
                own.table[1, run, n, 1],
            )


@_inner
def _count(graph: Graph, own: Scratch, item: int, change: int) -> None:
    own.totals[graph.object_runs[item]] += change
    own.totals[-1] += change
    for link in range(graph.starts[item], graph.starts[item + 1]):
        own.counts[graph.events[link]] += change


@_inner
def _load(graph: Graph, target: Target, own: Scratch, labels: Array, positions: Array) -> None:
    """Work out the counts and the table of one hypothesis."""
    own.counts[:] = 0
    own.totals[:] = 0
    for item in range(len(labels)):
        if labels[item]:
            _count(graph, own, item, 1)
    for axis in range(2):
        own.values[axis], own.log_priors[axis] = _place(target, axis, positions[axis])
    _tabulate(target, own, own.values[0], own.values[1], 0)


@_inner
def _flip_evidence(graph: Graph, target: Target, own: Scratch, item: int, change: int) -> float:
    """How much the log likelihood would rise if an object's label changed by +1 or -1."""
    gain = 0.0
    if target.uses_total:
        gain -= _log_likelihood(graph, own, 0)
        _count(graph, own, item, change)
        _tabulate(target, own, own.values[0], own.values[1], 1)
        gain += _log_likelihood(graph, own, 1)
        _count(graph, own, item, -change)
    else:
        for link in range(graph.starts[item], graph.starts[item + 1]):
            event = graph.events[link]
            n = own.counts[event]
            gain += graph.weights[event, 0] * (own.table[0, 0, n + change, 0] - own.table[0, 0, n, 0])
            gain += graph.weights[event, 1] * (own.table[0, 0, n + change, 1] - own.table[0, 0, n, 1])
    return gain


@_inner
def _flip_gain(graph: Graph, target: Target, own: Scratch, power: float, item: int, change: int) -> float:
    """The same for the tempered log density."""
    gain = _flip_evidence(graph, target, own, item, change)
    return power * gain + target.log_rate[own.totals[-1] + change] - target.log_rate[own.totals[-1]]


@_inner
def _flip(graph: Graph, target: Target, own: Scratch, labels: Array, item: int) -> None:
    """Make the change that `_flip_evidence` has just weighed."""
    _count(graph, own, item, 1 - 2 * labels[item])
    labels[item] = 1 - labels[item]
    if target.uses_total:
        _keep_trial(own)


@_inner
def _proposed(target: Target, axis: int, position: float, width: float, uniform: float) -> float:
    if target.families[axis] == CHOICE:
        return float(int(uniform * target.sizes[axis]))
    return position + width * math.log(uniform / (1 - uniform))


@_inner
def _shift(
    graph: Graph,
    target: Target,
    own: Scratch,
    power: float,
    positions: Array,
    axis: int,
    width: float,
    proposal: float,
    luck: float,
) -> bool:
    """A Metropolis step for one of the form's parameters, from two uniform numbers."""
    position = _proposed(target, axis, positions[axis], width, proposal)
    value, log_prior = _place(target, axis, position)
    _tabulate(target, own, own.values[0] if axis else value, value if axis else own.values[1], 1)
    gain = power * (_log_likelihood(graph, own, 1) - _log_likelihood(graph, own, 0))
    gain += log_prior - own.log_priors[axis]
    if gain >= 0 or luck < math.exp(gain):
        positions[axis], own.values[axis], own.log_priors[axis] = position, value, log_prior
        _keep_trial(own)
        return True
    return False


@_outer
def walk(
    graph: Graph, target: Target, own: Scratch, labels: Array, positions: Array, steps: Array, draws: Array
) -> None:
    """Each learner takes its number of Metropolis steps, each on one part of its hypothesis picked at random.

    `draws` are uniform: (most steps, learners, 2).
    """
    objects = len(graph.free)
    for learner in range(len(labels)):
        if steps[learner] <= 0:
            continue
        held, place = labels[learner], positions[learner]
        _load(graph, target, own, held, place)
        for step in range(min(steps[learner], len(draws))):
            pick, luck = draws[step, learner, 0] * (objects + len(target.moving)), draws[step, learner, 1]
            part = int(pick)
            if part < objects:
                item = graph.free[part]
                gain = _flip_gain(graph, target, own, target.power, item, 1 - 2 * held[item])
                if gain >= 0 or luck < math.exp(gain):
                    _flip(graph, target, own, held, item)
            else:
                axis = target.moving[part - objects]
                _shift(graph, target, own, target.power, place, axis, target.widths[axis], pick - part, luck)


@_inner
def _sum_groups(
    graph: Graph, target: Target, own: Scratch, groups: Groups, power: float, labels: Array, draws: Array
) -> float:
    """The log likelihood with each group's labels summed out, as if objects were independent a priori.

    A group that has a uniform number in `draws` is then redrawn. What is added for independence is
    `groups.slope` for each blicket.
    """
    total = power * _log_likelihood(graph, own, 0) + groups.slope * own.totals[-1]
    for group in range(len(groups.sizes)):
        # A Gray code visits every assignment by single flips, and ends where it began.
        count, log_weight, top, mass = 1 << groups.sizes[group], 0.0, 0.0, 0.0
        for visit in range(count):
            groups.masses[visit], top = log_weight, max(top, log_weight)
            item = groups.members[group, min(groups.order[visit], groups.sizes[group] - 1)]
            change = 1 - 2 * labels[item]
            log_weight += power * _flip_evidence(graph, target, own, item, change) + groups.slope * change
            _flip(graph, target, own, labels, item)
        for visit in range(count):
            mass += math.exp(groups.masses[visit] - top)
            groups.masses[visit] = mass
        total += top + math.log(mass)
        if group < len(draws):
            visit = 0
            while groups.masses[visit] < draws[group] * mass:
                visit += 1
            for bit in range(groups.sizes[group]):
                if (visit ^ visit >> 1) >> bit & 1:
                    item = groups.members[group, bit]
                    _flip_evidence(graph, target, own, item, 1 - 2 * labels[item])
                    _flip(graph, target, own, labels, item)
    return total


@_inner
def _leap(
    graph: Graph,
    target: Target,
    own: Scratch,
    groups: Groups,
    power: float,
    labels: Array,
    positions: Array,
    draws: Array,
) -> None:
    """Propose both parameters together with labels that suit them.

    Another rule needs other blickets, so single steps cross between rules only rarely.
    """
    first, second, gain = positions[0], positions[1], 0.0
    for item in range(len(labels)):
        groups.saved[item] = labels[item]
    for side in range(2):
        if side:
            positions[0] = _proposed(target, 0, first, target.widths[0] / 2, draws[0])
            if target.form == 0:  # a bias counts blickets, so it leaps by about one on its natural scale
                positions[1] = math.log(abs(own.values[1] + 3 * draws[1] - 1.5))
                gain += second - positions[1]
            else:
                positions[1] = _proposed(target, 1, second, target.widths[1] / 2, draws[1])
            _load(graph, target, own, labels, positions)
        density = _sum_groups(graph, target, own, groups, power, labels, draws[3 : len(draws) * side])
        density += target.log_rate[own.totals[-1]] - groups.slope * own.totals[-1]
        gain += (2 * side - 1) * (density + own.log_priors[0] + own.log_priors[1])
    if not draws[2] < math.exp(gain):
        positions[0], positions[1] = first, second
        for item in range(len(labels)):
            labels[item] = groups.saved[item]
        _load(graph, target, own, labels, positions)


@_outer
def sweep(
    graph: Graph,
    target: Target,
    own: Scratch,
    groups: Groups,
    labels: Array,
    positions: Array,
    widths: Array,
    powers: Array,
    tuning: int,
    leaps: Array,
    draws: Array,
    kept_labels: Array,
    kept_positions: Array,
    chances: Array,
) -> None:
    """One chain's sweeps, each a Gibbs step for every object and a Metropolis step for each parameter.

    Each has a row of uniform `draws` and its own power of the likelihood; the rows of `leaps` are spread
    evenly among them. The first `tuning` adjust the proposals' `widths`. `chances` get each object's
    chance of being a blicket, given all the rest.
    """
    objects = len(graph.free)
    _load(graph, target, own, labels, positions)
    for turn in range(len(draws)):
        if turn * len(leaps) % len(draws) < len(leaps):
            leap = leaps[turn * len(leaps) // len(draws)]
            _leap(graph, target, own, groups, powers[turn], labels, positions, leap)
        for part in range(objects):
            item = graph.free[part]
            change = 1 - 2 * labels[item]
            chance = 1 / (1 + math.exp(-change * _flip_gain(graph, target, own, powers[turn], item, change)))
            chances[turn, item] = chance
            if (draws[turn, part] < chance) != labels[item]:
                _flip(graph, target, own, labels, item)
        for part in range(len(target.moving)):
            axis, proposal, luck = target.moving[part], draws[turn, objects + part], draws[turn, -1 - part]
            moved = _shift(graph, target, own, powers[turn], positions, axis, widths[axis], proposal, luck)
            if turn < tuning:
                widths[axis] = min(widths[axis] * (1.03 if moved else 0.985), 3 * target.widths[axis])
        for item in range(len(labels)):
            kept_labels[turn, item] = labels[item]
        kept_positions[turn, 0], kept_positions[turn, 1] = positions[0], positions[1]
