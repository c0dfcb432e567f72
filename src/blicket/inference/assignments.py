"""Enumerating which objects are blickets, in classes that share a likelihood.

An assignment matters only through its number of blickets and its histogram: how many activations and
failures had 0, 1, 2… blickets on the machine. Far fewer histograms exist than assignments.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from blicket.inference.arrays import Array, log_sum_exp
from blicket.inference.scenes import Block, Row
from blicket.progress import track

MAX_LINKED = 24  # objects with unknown labels in a block
_FEW = 5  # objects; up to here merging costs more than it saves
_CHUNK = 2**21  # array elements handled at once


@dataclass(frozen=True, eq=False)
class Classes:
    """A block's assignments, sorted into classes."""

    members: Array  # bit masks; class c has members[starts[c] : starts[c + 1]]
    starts: Array
    totals: Array  # each class's number of blickets, or 0 where its members' differ
    tallies: Array  # (classes, distinct weights, 2 outcomes × (widest + 1))
    weights: Array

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

    def counts(self, which: Array, rows: tuple[Row, ...], widest: int, totals: int) -> Array:
        """How many members these classes have, and how many fit each row: (lines, totals, classes).

        An `activates` row takes widest + 1 lines: the members that put 0, 1, 2… blickets on the machine.
        """
        sizes = self.starts[which + 1] - self.starts[which]
        owners = np.repeat(np.arange(len(which), dtype=np.int16), sizes)
        shifts, cells, counts = self.starts[which] - (sizes.cumsum() - sizes), totals * len(which), 0
        for start in range(0, len(owners), _CHUNK):
            owner = owners[start : start + _CHUNK]
            members = self.members[shifts[owner] + np.arange(start, start + len(owner))]
            cell = np.bitwise_count(members).astype(int) * len(which) + owner
            lines = [np.bincount(cell, minlength=cells)]
            for row in rows:
                if row.kind == "pattern":
                    lines.append(np.bincount(cell, members & row.mask == row.value, cells))
                elif row.kind == "activates":
                    on = np.bitwise_count(members & row.mask).astype(int)
                    lines += list(
                        np.bincount(on * cells + cell, None, (widest + 1) * cells).reshape(-1, cells)
                    )
            counts += np.array(lines, float)  # type: ignore[assignment]
        return np.reshape(counts, (-1, totals, len(which)))


def classes(block: Block, logistic: bool, by_total: bool) -> Classes:
    """The classes of a block. The logistic form tells fewer assignments apart.

    With `by_total`, the members of a class also have the same number of blickets, and classes rise in it.
    """
    large = block.size - block.told.bit_count() > 14
    return (_few_cached if large else _many_cached)(block, logistic, by_total)


def _classes(block: Block, logistic: bool, by_total: bool) -> Classes:
    unknown = [1 << bit for bit in range(block.size) if not block.told >> bit & 1]
    weights = sorted({weight for _, _, weight in block.events})
    events = np.array([(mask, outcome, weights.index(w)) for mask, outcome, w in block.events], int)
    events = events.reshape(-1, 3)
    if len(unknown) <= _FEW:
        members = _subsets(unknown) | block.told_blickets
        members = members[np.argsort(np.bitwise_count(members), kind="stable")]
        starts = np.arange(len(members) + 1)
    else:
        half = len(unknown) // 2
        high, low = _subsets(unknown[half:]), _subsets(unknown[:half]) | block.told_blickets
        members, starts = _merged(high, low, events, logistic, by_total, block.size)
    firsts = members if len(starts) > len(members) else members[starts[:-1]]
    return Classes(
        members, starts, np.bitwise_count(firsts) * by_total, _tallies(firsts, events), np.array(weights)
    )


_few_cached, _many_cached = lru_cache(maxsize=2)(_classes), lru_cache(maxsize=256)(_classes)


def _subsets(bits: list[int]) -> Array:
    subsets = np.zeros(1, np.int64)
    for bit in bits:
        subsets = np.concatenate([subsets, subsets | bit])
    return subsets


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
    """The statistics that fix the likelihood, as what each event adds given its blickets: (events, n)."""
    masks, outcomes, weights = events.T
    n = np.arange(np.bitwise_count(masks).max(initial=0) + 1)
    possible = n <= np.bitwise_count(masks)[:, None]
    for weight in np.unique(weights):
        chosen = possible & (weights == weight)[:, None]
        activated = chosen & (outcomes == 1)[:, None]
        if logistic:
            yield activated * n
        for part in [chosen] if logistic else [activated, chosen & ~activated]:
            yield from (part * (n == level) for level in n[1:])


def _merged(
    high: Array, low: Array, events: Array, logistic: bool, by_total: bool, size: int
) -> tuple[Array, Array]:
    """Sort the assignments `high | low` by their statistics, and mark where each class starts.

    The statistics are the digits of a key that sits above the assignment's number in one integer, so that
    a plain sort in place does the work. Where they overflow it, ranks stand in for the digits so far.
    """
    bits, masks = (len(high) * len(low)).bit_length() - 1, events[:, 0]
    on_high, on_low = np.bitwise_count(high[:, None] & masks), np.bitwise_count(low[:, None] & masks)
    keys = ((np.bitwise_count(high)[:, None] + np.bitwise_count(low)) * by_total).ravel().astype(np.int64)
    digits, ranks = list(_digits(events, logistic)), 1 + size * by_total
    event, level = np.nonzero(np.arange(size + 1) <= on_high.max(0, initial=0)[:, None])
    while True:
        code, radix = np.zeros((len(events), size + 1)), 1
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
