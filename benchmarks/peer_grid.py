"""The logistic model as a tuned NumPy grid. It shares no code with the package.

A design is a list of phases, each a string of events, and the counts of objects sorted in view. The questions
are the last phase's objects; a phase with no events is one untested object. A prior is a row of six numbers:
the gain's mean and variance, the bias's, and the rate's mean and size.
"""

import numpy as np

WIDEST = 4  # objects on the machine at once

np.empty(30 * 2**20, np.uint8)  # so that glibc reuses big blocks, which favours this peer


def axis(count, low, high, breadth, focus, width, share):
    """Log nodes and log widths of the trapezoid rule, between two logs of the parameter.

    The spacing grows beyond `breadth` of the `focus`, which handles a gamma's singularity at zero. A further
    `share` of nodes lies within `width` of it, where a high gain makes steps.
    """

    def warp(u):
        t = np.arcsinh((u - centre) / breadth) + share * np.arcsinh((u - centre) / width)
        return t, 1 / np.hypot(u - centre, breadth) + share / np.hypot(u - centre, width)

    centre = np.log(focus)
    guesses = centre + np.sinh(np.linspace(*np.arcsinh([low - centre, high - centre]), 200))
    reached = warp(guesses)[0]
    even = np.linspace(reached[0], reached[-1], count)
    u = np.interp(even, reached, guesses)
    for _ in range(3):
        t, slope = warp(u)
        u -= (t - even) / slope
    return u, -np.log(slope)


class Grid:
    """Nodes over gain and bias, with each outcome's log probability at each."""

    def __init__(self, gain, bias, precision="float64"):
        axes, self.shape, self.precision = (axis(*gain), axis(*bias)), (gain[0], bias[0]), precision
        odds = np.exp(axes[0][0])[:, None] * (np.arange(WIDEST + 1)[:, None, None] - np.exp(axes[1][0]))
        self.logs = -np.logaddexp(0, np.vstack([odds, -odds])).reshape(2 * WIDEST + 2, -1).astype(precision)
        self.statistics = [np.stack([u, -np.exp(u), widths]) for u, widths in axes]

    def weights(self, priors, xp=np):
        """Each prior's weights on the gain's nodes and on the bias's, up to a factor."""
        found = []
        for statistics, mean, variance in zip(self.statistics, priors.T[0:4:2], priors.T[1:4:2], strict=True):
            logs = xp.stack([mean**2 / variance, mean / variance, xp.ones_like(mean)], 1) @ statistics
            # The floor keeps single precision clear of slow, tiny numbers.
            found.append(xp.exp(xp.maximum(logs - logs.max(1, keepdims=True), -30).astype(self.precision)))
        return found


def rates(priors, objects, counts, xp=np):
    """P(one assignment with 0 … `objects` blickets) up to a factor: the Beta-binomial, by its ratios."""
    yes, no = priors[:, 4:5] * priors[:, 5:] + counts[0], (1 - priors[:, 4:5]) * priors[:, 5:] + counts[1]
    drawn = np.arange(objects)
    return xp.cumprod(xp.hstack([xp.ones_like(yes), (yes + drawn) / (no + drawn[::-1])]), 1)


def masks(events):
    """A phase's number of objects, and its events' bit masks and outcomes."""
    names = sorted(set(events) - set("+- "))
    sets = [sum(1 << names.index(name) for name in event[:-1]) for event in events.split()]
    return len(names) or 1, np.array(sets, int), np.array([e[-1] == "+" for e in events.split()], int)


def histograms(events):
    """For each assignment, its labels, and how many events had each outcome with each number of blickets."""
    size, sets, outcomes = masks(events)
    z, width = np.arange(2**size)[:, None], 2 * WIDEST + 2
    cells = np.bitwise_count(z & sets) + (WIDEST + 1) * outcomes + width * z
    return z >> np.arange(size) & 1, np.bincount(cells.ravel(), minlength=width << size).reshape(-1, width)


def phase_table(grid, events, asked):
    """The likelihood summed by row, number of blickets and node. Row i > 0 has object i as a blicket."""
    labels, counts = histograms(events)
    rows = np.vstack([np.ones(len(labels)), *labels.T[: asked * labels.shape[1]]])
    by_total = rows[:, None] * (labels.sum(1) == np.arange(labels.shape[1] + 1)[:, None])
    return by_total.astype(grid.precision) @ np.exp(counts.astype(grid.precision) @ grid.logs)


def convolved(earlier, table):
    found = np.zeros((len(table), earlier.shape[1] + table.shape[1] - 1, table.shape[2]), table.dtype)
    for total in range(table.shape[1]):
        found[:, total : total + earlier.shape[1]] += table[:, total, None] * earlier
    return found


def product(grid, phases):
    tables = {events: phase_table(grid, events, False) for events in set(phases)}
    found = tables[phases[0]] if phases else np.ones((1, 1, 1), grid.precision)
    for events in phases[1:]:
        found = convolved(found, tables[events])
    return found


def table(grid, design):
    """A design's whole table, which no prior affects: (rows, blickets, gain, bias)."""
    *earlier, last = design[0]
    found = convolved(product(grid, earlier), phase_table(grid, last, True))
    return found.reshape(*found.shape[:2], *grid.shape)


def many(grid, design):
    """A function from many priors to their predictions, with the table kept."""
    kept = table(grid, design)
    rows, totals, gains, biases = kept.shape
    flat = np.maximum(kept / kept.max(), 1e-12).reshape(-1, biases).T.copy()

    def predict(priors):
        (gain, bias), rate = grid.weights(priors), rates(priors, totals - 1, design[1])
        parts = [slice(start, start + 100) for start in range(0, len(priors), 100)]  # these stay in cache
        sums = [(bias[part] @ flat).reshape(-1, rows * totals, gains) @ gain[part, :, None] for part in parts]
        sums = (np.vstack(sums).reshape(-1, rows, totals) @ rate[:, :, None])[:, :, 0]
        return sums[:, 1:] / sums[:, :1]

    return predict


def one(grid, design, prior):
    """One prior's predictions. Assignments with the same likelihood are worked out once."""
    *earlier, last = design[0]
    labels, counts = histograms(last)
    before, totals, size = product(grid, earlier)[0], labels.sum(1), labels.shape[1]
    rate = rates(prior[None], len(before) - 1 + size, design[1])[0]
    gain, bias = grid.weights(prior[None])
    rest = rate[np.add.outer(range(size + 1), range(len(before)))] @ before * np.outer(gain, bias).ravel()
    if not earlier:  # the rate's prior then factors out
        rest = np.outer(gain, bias).reshape(1, -1)
    which = np.arange(len(counts))
    if size > 6:
        failures, activations = np.split(counts, 2, axis=1)
        keys = np.c_[failures + activations, activations @ np.arange(WIDEST + 1)]
        keys = keys @ (keys.max() + 1) ** np.arange(WIDEST + 2)
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        counts = counts[firsts]
    counts, rest = counts.astype(grid.precision), rest.T.astype(grid.precision)
    sums = np.vstack(
        [np.exp(np.maximum(counts[i : i + 64] @ grid.logs, -60)) @ rest for i in range(0, len(counts), 64)]
    )
    belief = sums[which, totals] if earlier else sums[which, 0] * rate[totals]
    return belief @ labels / belief.sum()
