"""Markov transition kernels, compiled by Numba. Since that is an extra, `samplers` imports this only on use.

- `walk` is random-scan Metropolis (Metropolis et al. 1953): a step flips one label or moves one parameter.
- `run_chain` is Metropolis-within-Gibbs: a sweep draws each label from its full conditional (Geman & Geman 1984)
  and takes a Metropolis step for each parameter. Some sweeps add a collapsed Metropolis-Hastings move, which
  proposes both parameters with the labels summed out.

The kernels take their uniform random numbers as arrays, and allocate nothing. Numba's cache watches only this
file, so touch it after changing a formula in `forms`.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from blicket.inference.arrays import Array
from blicket.inference.hypotheses import FORMS, MAX_COLLAPSED, Collapsible, Density, Hypotheses, State

# Counting references to the arrays (Numba's runtime, or NRT) would cost more than a step does.
_inlined: Any = njit(error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]
_compiled: Any = njit(error_model="numpy", cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
_logistic, _noisy_or, _threshold = (_inlined(form.log_odds) for form in FORMS)

_LOGISTIC, _NOISY_OR = 0, 1  # values of Density.form
_GAMMA, _BETA, _CHOICE = 0, 1, 2  # values of Density.kinds
_CURRENT, _PROPOSED = 0, 1  # indexes into State.log_outcomes
_MAX_LOG_ODDS = 1e4  # rounding can make them infinite
_WIDEN, _NARROW = 1.03, 0.985  # a proposal, on acceptance and on rejection: they balance at a third accepted
_MAX_WIDTH = 3  # in prior standard deviations; where the likelihood is flat, widening would not stop
_BIAS_REACH = 1.5  # of a collapsed move: a bias counts blickets, so the next rule is about 1 away
# The bit that each step of the binary reflected Gray code flips: the lowest set bit of the step's number.
_GRAY_FLIPS = np.array([(step & -step).bit_length() - 1 for step in range(1, 2**MAX_COLLAPSED + 1)])


@_inlined
def _softplus(x: float) -> float:
    """log(1 + exp(x)), without overflow."""
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x)))


@_inlined
def _copy(source: Array, destination: Array) -> None:
    """`destination[:] = source`, which in Numba may allocate."""
    for index in range(len(source)):
        destination[index] = source[index]


@_inlined
def _value_and_log_prior(density: Density, axis: int, position: float) -> tuple[float, float]:
    """A parameter's value at a position, and the position's unnormalised log prior density."""
    kind, natural = density.kinds[axis], density.natural
    if kind == _GAMMA:
        value = math.exp(position)
        return value, natural[axis, 0] * position - natural[axis, 1] * value
    if kind == _BETA:
        failure = -_softplus(position)
        success = position + failure
        return math.exp(success), natural[axis, 0] * success + natural[axis, 1] * failure
    return density.atoms[axis, int(position)], natural[axis, int(position)]


@_inlined
def _tabulate(density: Density, state: State, first: float, second: float, side: int) -> None:
    """Fill the current or proposed side of `state.log_outcomes` for these parameters."""
    table = state.log_outcomes
    for run in range(table.shape[1]):
        for n in range(table.shape[2]):
            if density.form == _LOGISTIC:
                odds = _logistic(n, 0, first, second)
            elif density.form == _NOISY_OR:
                odds = _noisy_or(n, 0, first, second)
            else:
                odds = _threshold(n, state.totals[run], first, second)
            odds = min(max(odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
            table[side, run, n, 0] = -_softplus(odds)
            table[side, run, n, 1] = odds + table[side, run, n, 0]


@_inlined
def _accept_table(state: State) -> None:
    """Make the proposed side of `state.log_outcomes` the current one."""
    table = state.log_outcomes
    for run in range(table.shape[1]):
        for n in range(table.shape[2]):
            for outcome in range(2):
                table[_CURRENT, run, n, outcome] = table[_PROPOSED, run, n, outcome]


@_inlined
def _log_likelihood(density: Density, state: State, side: int) -> float:
    """The untempered log likelihood of all the events, from the current or proposed side of the table."""
    graph, total = density.graph, 0.0
    for event in range(len(graph.weights)):
        run, n = graph.event_runs[event], state.counts[event]
        total += graph.weights[event, 0] * state.log_outcomes[side, run, n, 0]
        total += graph.weights[event, 1] * state.log_outcomes[side, run, n, 1]
    return total


@_inlined
def _count(density: Density, state: State, item: int, change: int) -> None:
    """Update the counts of blickets as an object's label changes by +1 or -1."""
    graph = density.graph
    state.totals[graph.object_runs[item]] += change
    state.totals[-1] += change
    for link in range(graph.starts[item], graph.starts[item + 1]):
        state.counts[graph.events[link]] += change


@_inlined
def _load(density: Density, state: State, labels: Array, positions: Array) -> None:
    """Set the state to a hypothesis."""
    _copy(labels, state.labels)
    _copy(positions, state.positions)
    state.counts[:] = 0
    state.totals[:] = 0
    for item in range(len(labels)):
        if labels[item]:
            _count(density, state, item, 1)
    for axis in range(2):
        state.values[axis], state.log_priors[axis] = _value_and_log_prior(density, axis, positions[axis])
    _tabulate(density, state, state.values[0], state.values[1], _CURRENT)


@_inlined
def _store(state: State, hypotheses: Hypotheses, row: int) -> None:
    _copy(state.labels, hypotheses.labels[row])
    _copy(state.positions, hypotheses.positions[row])


@_inlined
def _flip_log_likelihood(density: Density, state: State, item: int) -> float:
    """The log likelihood ratio of flipping an object's label. Unless m matters, only its own events change."""
    graph, table, change, log_ratio = density.graph, state.log_outcomes, 1 - 2 * state.labels[item], 0.0
    if density.uses_total:
        log_ratio -= _log_likelihood(density, state, _CURRENT)
        _count(density, state, item, change)
        _tabulate(density, state, state.values[0], state.values[1], _PROPOSED)
        log_ratio += _log_likelihood(density, state, _PROPOSED)
        _count(density, state, item, -change)
    else:
        for link in range(graph.starts[item], graph.starts[item + 1]):
            event = graph.events[link]
            n = state.counts[event]
            for outcome in range(2):
                difference = table[_CURRENT, 0, n + change, outcome] - table[_CURRENT, 0, n, outcome]
                log_ratio += graph.weights[event, outcome] * difference
    return log_ratio


@_inlined
def _flip_log_ratio(density: Density, state: State, exponent: float, item: int) -> float:
    """The log ratio of the tempered posterior after flipping an object's label to that before."""
    log_ratio = exponent * _flip_log_likelihood(density, state, item)
    total = state.totals[-1]
    return log_ratio + density.log_z_prior[total + 1 - 2 * state.labels[item]] - density.log_z_prior[total]


@_inlined
def _flip(density: Density, state: State, item: int) -> None:
    """Flip a label. This must follow `_flip_log_likelihood`, whose proposed table it accepts."""
    _count(density, state, item, 1 - 2 * state.labels[item])
    state.labels[item] = 1 - state.labels[item]
    if density.uses_total:
        _accept_table(state)


@_inlined
def _propose(density: Density, axis: int, position: float, width: float, uniform: float) -> float:
    """A symmetric proposal: any atom of a choice, or else a random-walk step with a logistic distribution."""
    if density.kinds[axis] == _CHOICE:
        return float(int(uniform * density.atom_counts[axis]))
    return position + width * math.log(uniform / (1 - uniform))


@_inlined
def _metropolis(
    density: Density, state: State, exponent: float, axis: int, position: float, uniform: float
) -> bool:
    """Accept or reject a symmetric proposal of a new position for one parameter."""
    value, log_prior = _value_and_log_prior(density, axis, position)
    first, second = (value, state.values[1]) if axis == 0 else (state.values[0], value)
    _tabulate(density, state, first, second, _PROPOSED)
    log_ratio = _log_likelihood(density, state, _PROPOSED) - _log_likelihood(density, state, _CURRENT)
    log_ratio = exponent * log_ratio + (log_prior - state.log_priors[axis])
    accepted = log_ratio >= 0 or uniform < math.exp(log_ratio)
    if accepted:
        state.positions[axis], state.values[axis], state.log_priors[axis] = position, value, log_prior
        _accept_table(state)
    return accepted


@_compiled
def walk(density: Density, state: State, hypotheses: Hypotheses, steps: Array, uniforms: Array) -> None:
    """Update each hypothesis in place, by its own number of random-scan Metropolis `steps` (rows,).

    `uniforms` is (most steps, rows, 2). The first of a pair picks what to update, and its remainder makes a
    parameter's proposal. The second decides acceptance.
    """
    free, sites = density.graph.free, len(density.graph.free) + len(density.uncertain)
    for row in range(len(steps)):
        if steps[row] <= 0:
            continue
        _load(density, state, hypotheses.labels[row], hypotheses.positions[row])
        for step in range(min(steps[row], len(uniforms))):
            pick, uniform = uniforms[step, row, 0] * sites, uniforms[step, row, 1]
            site = int(pick)
            if site < len(free):
                log_ratio = _flip_log_ratio(density, state, density.exponent, free[site])
                if log_ratio >= 0 or uniform < math.exp(log_ratio):
                    _flip(density, state, free[site])
            else:
                axis = density.uncertain[site - len(free)]
                position = _propose(density, axis, state.positions[axis], density.widths[axis], pick - site)
                _metropolis(density, state, density.exponent, axis, position, uniform)
        _store(state, hypotheses, row)


@_compiled
def _collapse(density: Density, state: State, small: Collapsible, exponent: float, uniforms: Array) -> float:
    """The log posterior with the small components' labels summed out. Given `uniforms`, it also redraws them.

    The sums factorise only if labels are independent a priori. So they use a log prior that is linear in the
    total, and the result is corrected by the ratio of the true prior to that one at the labels it ends with.
    A Gray code visits a component's assignments by single flips, and returns to where it began.
    """
    slope = (density.log_z_prior[-1] - density.log_z_prior[0]) / max(len(state.labels), 1)
    result = exponent * _log_likelihood(density, state, _CURRENT) + slope * state.totals[-1]
    for component in range(len(small.sizes)):
        size, log_weight, peak, mass = small.sizes[component], 0.0, 0.0, 0.0
        for visit in range(1 << size):
            small.masses[visit], peak = log_weight, max(peak, log_weight)
            item = small.members[component, min(_GRAY_FLIPS[visit], size - 1)]
            change = 1 - 2 * state.labels[item]
            log_weight += exponent * _flip_log_likelihood(density, state, item) + slope * change
            _flip(density, state, item)
        for visit in range(1 << size):
            mass += math.exp(small.masses[visit] - peak)
            small.masses[visit] = mass
        result += peak + math.log(mass)
        if len(uniforms):  # draw a visit by its mass, and flip the bits of its Gray code
            visit = 0
            while small.masses[visit] < uniforms[component] * mass:
                visit += 1
            for bit in range(size):
                if (visit ^ visit >> 1) >> bit & 1:
                    _flip_log_likelihood(density, state, small.members[component, bit])
                    _flip(density, state, small.members[component, bit])
    result += density.log_z_prior[state.totals[-1]] - slope * state.totals[-1]
    return result + state.log_priors[0] + state.log_priors[1]


@_inlined
def _collapsed_move(
    density: Density, state: State, small: Collapsible, exponent: float, uniforms: Array
) -> None:
    """A Metropolis-Hastings move of both parameters, together with labels drawn to suit them.

    Another rule needs other blickets, so single-site steps cross between rules only rarely. `uniforms` has one
    number for each parameter's proposal, one for acceptance, and then one for each small component.
    """
    first, second = state.positions[0], state.positions[1]
    _copy(state.labels, small.saved_labels)
    log_ratio = -_collapse(density, state, small, exponent, uniforms[:0])
    state.positions[0] = _propose(density, 0, first, density.widths[0] / 2, uniforms[0])
    if density.form == _LOGISTIC:  # a uniform step in the bias itself, reflected at 0, so with a Jacobian
        state.positions[1] = math.log(abs(state.values[1] + 2 * _BIAS_REACH * uniforms[1] - _BIAS_REACH))
        log_ratio += second - state.positions[1]
    else:
        state.positions[1] = _propose(density, 1, second, density.widths[1] / 2, uniforms[1])
    _load(density, state, state.labels, state.positions)
    log_ratio += _collapse(density, state, small, exponent, uniforms[3:])
    if not uniforms[2] < math.exp(log_ratio):
        state.positions[0], state.positions[1] = first, second
        _load(density, state, small.saved_labels, state.positions)


@_compiled
def run_chain(
    density: Density,
    state: State,
    small: Collapsible,
    widths: Array,
    exponents: Array,
    warm_up: int,
    move_uniforms: Array,
    uniforms: Array,
    trace: Hypotheses,
    conditionals: Array,
) -> None:
    """Run one chain from the first row of `trace`, and write there the hypothesis after each sweep.

    A sweep has its own exponent of the likelihood and its row of `uniforms` (sweeps, free + 2 × uncertain): a
    number for each free label, for each parameter's proposal and, from the end, for each one's acceptance.
    The collapsed moves, a row of `move_uniforms` each, are spread evenly among the sweeps. The proposals'
    `widths` adapt during the first `warm_up` sweeps. `conditionals` (sweeps, objects) gets each free object's
    probability of being a blicket, given all the rest.
    """
    free, sweeps, moves = density.graph.free, len(uniforms), len(move_uniforms)
    _load(density, state, trace.labels[0], trace.positions[0])
    for sweep in range(sweeps):
        exponent = exponents[sweep]
        if sweep * moves % sweeps < moves:  # true for `moves` evenly spaced sweeps
            _collapsed_move(density, state, small, exponent, move_uniforms[sweep * moves // sweeps])
        for site in range(len(free)):
            item = free[site]
            log_odds = (1 - 2 * state.labels[item]) * _flip_log_ratio(density, state, exponent, item)
            conditionals[sweep, item] = chance = 1 / (1 + math.exp(-log_odds))
            if (uniforms[sweep, site] < chance) != state.labels[item]:
                _flip(density, state, item)
        for site in range(len(density.uncertain)):
            axis, uniform = density.uncertain[site], uniforms[sweep, len(free) + site]
            position = _propose(density, axis, state.positions[axis], widths[axis], uniform)
            accepted = _metropolis(density, state, exponent, axis, position, uniforms[sweep, -1 - site])
            if sweep < warm_up:
                widths[axis] *= _WIDEN if accepted else _NARROW
                widths[axis] = min(widths[axis], _MAX_WIDTH * density.widths[axis])
        _store(state, trace, sweep)
