"""Enumerating which objects are blickets, in classes that share a likelihood.

An assignment matters only through its number of blickets and its histogram: how many activations and
failures had 0, 1, 2… blickets on the machine. Far fewer histograms exist than assignments.

Under the logistic form, assignments that put the same numbers of blickets on the machine, whatever the
outcomes, differ only by a factor exp(-gain × shortfall). So they too can share a class, which stands for
the member with the most blickets summed over activations; the others fall short of that sum.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from blicket.inference.arrays import Array, log_sum_exp
from blicket.inference.scenes import Block, Row
from blicket.progress import track

MAX_LINKED = 24  # objects with unknown labels in a block
_FEW = 5  # objects; up to here merging costs more than it saves
_MAX_BYTES = 2**30
_MAX_SHORTFALL = 127
_CHUNK = 2**18  # array elements handled at once


@dataclass(frozen=True, eq=False)
class Classes:
    """A block's assignments, sorted into classes."""

    members: Array  # bit masks; class c has members[starts[c] : starts[c + 1]]
    starts: Array
    totals: Array  # each class's number of blickets, or 0 where its members' differ
    tallies: Array  # (classes, distinct weights, 2 outcomes × (widest + 1))
    weights: Array
    shortfalls: Array | None = None  # each member's, in events of the greatest weight

    def histograms(self, which: Array | slice) -> Array:
        """Weighted counts of failures and then activations by blickets on the machine."""
        return np.einsum("cwk,w->ck", self.tallies[which], self.weights)

    @cached_property
    def ceilings(self) -> Array:
        """Each class's greatest log likelihood under any form: that of the observed frequencies."""
        ceilings = np.empty(len(self.totals))
        for start in range(0, len(ceilings), 2**16):
            counts = self.histograms(slice(start, start + 2**16))
            counts = counts.reshape(len(counts), 2, -1) + 1e-300
            ceilings[start : start + 2**16] = (counts * np.log(counts / counts.sum(1, keepdims=True))).sum(
                (1, 2)
            )
        return ceilings

    def log_ceiling(self, power: float) -> float:
        """The log of a bound on the likelihood summed over assignments."""
        sizes = np.log(np.diff(self.starts), dtype=np.float32)
        return float(log_sum_exp(sizes + np.float32(power) * self.ceilings.astype(np.float32)))

    def plausible(self, power: float, slack: float) -> Array:
        """Classes that together miss at most exp(-slack) of that bound."""
        if len(self.totals) <= 2**_FEW:
            return np.arange(len(self.totals))
        floor = self.log_ceiling(power) - slack - np.log(len(self.members))
        return np.flatnonzero(self.ceilings > floor / power)

    def counts(
        self, which: Array, rows: tuple[Row, ...], widest: int, size: int, rate: Array | None
    ) -> Array:
        """How many members these classes have, and how many fit each row: (lines, totals, shortfalls, classes).

        An `activates` row takes widest + 1 lines: the members that put 0, 1, 2… blickets on the machine.
        With a `rate`, there is one total, in which a member with t blickets counts as `rate[t]`.
        """
        sizes = self.starts[which + 1] - self.starts[which]
        owners = np.repeat(np.arange(len(which), dtype=np.int16), sizes)
        shifts, depth = self.starts[which] - (sizes.cumsum() - sizes), self.depth
        shape = (size + 1 if rate is None else 1, depth, len(which))
        heights = [{"pattern": 1, "activates": widest + 1, "rule": 0}[row.kind] for row in rows]
        counts, cells = np.zeros((1 + sum(heights), math.prod(shape))), math.prod(shape)
        for start in range(0, len(owners), _CHUNK):
            cell = owners[start : start + _CHUNK].astype(int)
            places = shifts[cell] + np.arange(start, start + len(cell))
            members = self.members[places]
            totals = np.bitwise_count(members).astype(int)
            if self.shortfalls is not None:
                cell += self.shortfalls[places].astype(int) * len(which)
            if rate is None:
                cell += totals * (depth * len(which))
            weights, line = None if rate is None else rate[totals], 1
            counts[0] += np.bincount(cell, weights, cells)
            for row, height in zip(rows, heights, strict=True):
                if row.kind == "pattern":
                    fits = members & row.mask == row.value
                    counts[line] += np.bincount(cell, fits if weights is None else fits * weights, cells)
                elif row.kind == "activates":
                    on = np.bitwise_count(members & row.mask).astype(int) * cells + cell
                    counts[line : line + height] += np.bincount(on, weights, height * cells).reshape(
                        -1, cells
                    )
                line += height
        return counts.reshape(-1, *shape)

    @cached_property
    def depth(self) -> int:
        """How many shortfalls there are."""
        return 1 if self.shortfalls is None else int(self.shortfalls.max()) + 1


def too_varied(block: Block) -> bool:
    """Whether the block's histograms might not fit in memory."""
    weights, widths = {weight for _, _, weight in block.events}, [m.bit_count() for m, _, _ in block.events]
    each = len(weights) * 2 * (max(widths, default=0) + 1) * np.min_scalar_type(len(widths)).itemsize
    return each << block.size - block.told.bit_count() > _MAX_BYTES


def classes(block: Block, logistic: bool, by_total: bool, shortfalls: bool = False) -> Classes:
    """The classes of a block. The logistic form tells fewer assignments apart, and fewer yet with `shortfalls`.

    With `by_total`, the members of a class also have the same number of blickets, and classes rise in it.
    """
    large = block.size - block.told.bit_count() > 14
    return (_few_cached if large else _many_cached)(block, logistic, by_total, shortfalls and logistic)


def _classes(block: Block, logistic: bool, by_total: bool, factored: bool) -> Classes:
    unknown = [1 << bit for bit in range(block.size) if not block.told >> bit & 1]
    weights = sorted({weight for _, _, weight in block.events})
    events = np.array([(mask, outcome, weights.index(w)) for mask, outcome, w in block.events], int)
    events = events.reshape(-1, 3)
    if len(unknown) <= _FEW:
        members = _subsets(unknown) | block.told_blickets
        firsts = members = members[np.argsort(np.bitwise_count(members), kind="stable")]
        starts, shortfalls = np.arange(len(members) + 1), None
    else:
        activations = events[(events[:, 1] == 1) & (events[:, 2] == len(weights) - 1), 0]
        factored = factored and 0 < np.bitwise_count(activations).sum() <= _MAX_SHORTFALL
        digits = list(_digits(events, logistic))
        if factored:
            del digits[-1]
        half = len(unknown) // 2
        high, low = _subsets(unknown[half:]), _subsets(unknown[:half]) | block.told_blickets
        members, starts = _merged(high, low, events[:, 0], digits, by_total, block.size)
        shortfalls, firsts = _shortfalls(members, starts, activations) if factored else (None, starts[:-1])
        firsts = members[firsts]
    totals = np.bitwise_count(firsts) * by_total
    return Classes(members, starts, totals, _tallies(firsts, events), np.array(weights), shortfalls)


_few_cached, _many_cached = lru_cache(maxsize=2)(_classes), lru_cache(maxsize=256)(_classes)


def _subsets(bits: list[int]) -> Array:
    subsets = np.zeros(1, np.int64)
    for bit in bits:
        subsets = np.concatenate([subsets, subsets | bit])
    return subsets


def _shortfalls(members: Array, starts: Array, activations: Array) -> tuple[Array, Array]:
    """How far each member falls short of the best in its class, and the place of each class's best."""
    sums = np.zeros(len(members), np.uint8)
    for shift in range(0, int(activations.max()).bit_length(), 12):
        table = np.bitwise_count(np.arange(2**12)[:, None] & activations >> shift).sum(1, np.uint8)
        for start in range(0, len(members), _CHUNK):
            sums[start : start + _CHUNK] += table[members[start : start + _CHUNK] >> shift & 2**12 - 1]
    shortfalls = np.repeat(np.maximum.reduceat(sums, starts[:-1]), np.diff(starts)) - sums
    best = np.flatnonzero(shortfalls == 0)
    return shortfalls, best[np.searchsorted(best, starts[:-1])]


def _tallies(assignments: Array, events: Array) -> Array:
    masks, outcomes, weights = events.T
    levels = int(np.bitwise_count(masks).max(initial=0)) + 1
    shape = (int(weights.max(initial=-1)) + 1, 2 * levels)
    tallies = np.empty((len(assignments), *shape), np.min_scalar_type(len(events)))
    columns, width, step = (2 * weights + outcomes) * levels, shape[0] * shape[1], 2**16 // (len(events) + 1)
    for start in track(range(0, len(assignments), step), "Counting"):
        chunk = assignments[start : start + step, None]
        cells = np.bitwise_count(chunk & masks) + columns + width * np.arange(len(chunk))[:, None]
        counted = np.bincount(cells.ravel(), minlength=len(chunk) * width)
        tallies[start : start + step] = counted.reshape(len(chunk), *shape)
    return tallies


def _digits(events: Array, logistic: bool) -> Iterator[Array]:
    """The statistics that fix the likelihood, as what each event adds given its blickets: (events, n).

    For the logistic form, the last is the blickets summed over the activations of the greatest weight.
    """
    masks, outcomes, weights = events.T
    n = np.arange(np.bitwise_count(masks).max(initial=0) + 1)
    possible = n <= np.bitwise_count(masks)[:, None]
    for weight in np.unique(weights):
        chosen = possible & (weights == weight)[:, None]
        activated = chosen & (outcomes == 1)[:, None]
        for part in [chosen] if logistic else [activated, chosen & ~activated]:
            yield from (part * (n == level) for level in n[1:])
        if logistic:
            yield activated * n


def _merged(
    high: Array, low: Array, masks: Array, digits: list[Array], by_total: bool, size: int
) -> tuple[Array, Array]:
    """Sort the assignments `high | low` by their statistics, and mark where each class starts.

    The statistics are the digits of a key that sits above the assignment's number in one integer, so that
    a plain sort in place does the work. Where they overflow it, ranks stand in for the digits so far.
    """
    bits = (len(high) * len(low)).bit_length() - 1
    on_high, on_low = np.bitwise_count(high[:, None] & masks), np.bitwise_count(low[:, None] & masks)
    keys = ((np.bitwise_count(high)[:, None] + np.bitwise_count(low)) * by_total).ravel().astype(np.int64)
    ranks = 1 + size * by_total
    event, level = np.nonzero(np.arange(size + 1) <= on_high.max(0, initial=0)[:, None])
    while True:
        code, radix = np.zeros((len(masks), size + 1)), 1
        while digits and ranks * radix * (base := int(digits[0].max(1).sum()) + 1) < 2 ** min(53, 63 - bits):
            digit = digits.pop(0)
            code[:, : digit.shape[1]] += digit * radix
            radix *= base
        by_low = code[event, level + on_low[:, event]].T
        step = max(1, _CHUNK // len(low))
        for start in track(range(0, len(high), step), "Enumerating"):
            part = keys[start * len(low) : (start + step) * len(low)]
            part *= radix
            part += ((on_high[start : start + step, event] == level) @ by_low).ravel().astype(np.int64)
            part <<= bits
            part |= np.arange(start * len(low), start * len(low) + len(part))
        keys.sort()
        order = (keys & (2**bits - 1)).astype(np.int32)
        keys >>= bits
        first = np.concatenate([[True], keys[1:] != keys[:-1]])
        if not digits:
            break
        ranks = int(first.sum())
        keys[order] = first.cumsum(dtype=np.int32) - 1
    for start in range(0, len(keys), _CHUNK):
        row, column = np.divmod(order[start : start + _CHUNK], len(low))
        keys[start : start + _CHUNK] = high[row] | low[column]
    return keys, np.flatnonzero(np.append(first, True)).astype(np.int32)
