"""Exhaustive enumeration of a component's assignments, in classes with equal sufficient statistics.

An assignment matters to the likelihood only through its total and its *histogram*: how many activations and
failures had 0, 1, 2… blickets on the machine. Far fewer histograms exist than assignments, so the likelihood is
evaluated once for each class of assignments that share one.

Under the logistic form, log P(activation) = log P(failure) + gain (n - bias). So assignments that put the same
numbers of blickets on the machine, whatever the outcomes, differ only by a factor exp(-gain · shortfall), and
they too can share a class. It is represented by the member with the most blickets summed over activations, and
a member's *shortfall* is how many fewer it has.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from blicket.inference.arrays import TINY, Array, chunks, log_sum_exp
from blicket.inference.integrand import Component, Proposition
from blicket.progress import track

MAX_LINKED = 24  # objects of unknown label in a component; each one more doubles time and memory
FEW_OBJECTS = 5  # objects; up to here, merging, pruning and factorising cost more than they save
_MANY = 14  # objects; beyond this, classes are too large to keep many in a cache
_MAX_BYTES = 2**30  # of histograms
_MAX_SHORTFALL = 127  # so that shortfalls fit in a byte
_LOOKUP_BITS = 12  # objects whose contribution to a shortfall is read from one lookup table
_CHUNK = 2**18  # assignments handled at once, which bounds temporary arrays
_HISTOGRAM_CHUNK = 2**16  # the same, where each needs a histogram


@dataclass(frozen=True, eq=False)
class Classes:
    """A partition of a component's assignments. Methods take `which`, the indexes of some classes."""

    objects: int
    members: Array  # bit masks; class c has members[starts[c] : starts[c + 1]]
    starts: Array
    totals: Array  # each class's number of blickets, or 0 where its members' differ
    tallies: Array  # unweighted histograms: (classes, distinct weights, 2 outcomes × (widest + 1))
    weights: Array  # the distinct weights of events, rising
    shortfalls: Array | None = None  # each member's, over the events of the greatest weight

    def __len__(self) -> int:
        return len(self.totals)

    @cached_property
    def depth(self) -> int:
        """The number of shortfalls from 0 to the largest."""
        return 1 if self.shortfalls is None else int(self.shortfalls.max()) + 1

    def histograms(self, which: Array | slice) -> Array:
        """Weighted counts of failures and then of activations: (classes, 2 × (widest + 1))."""
        return np.einsum("cwk,w->ck", self.tallies[which], self.weights)

    @cached_property
    def saturated(self) -> Array:
        """Each class's log likelihood under the saturated model, which no form can exceed: (classes,).

        That model gives each number of blickets on the machine its observed rate of activation.
        """
        logs = np.empty(len(self))
        for part in chunks(len(self), _HISTOGRAM_CHUNK):
            counts = self.histograms(part).reshape(len(logs[part]), 2, -1) + TINY
            logs[part] = (counts * np.log(counts / counts.sum(1, keepdims=True))).sum((1, 2))
        return logs

    @cached_property
    def log_bound(self) -> Callable[[float], float]:
        """From an exponent to the log of an upper bound on the tempered likelihood, summed over assignments."""
        sizes, logs = np.log(np.diff(self.starts), dtype=np.float32), self.saturated.astype(np.float32)
        return cache(lambda exponent: float(log_sum_exp(sizes + np.float32(exponent) * logs)))

    def prune(self, exponent: float, cutoff: float) -> Array:
        """The classes that remain once those worth at most exp(-cutoff) of that bound in all are dropped."""
        if len(self) <= 2**FEW_OBJECTS:
            return np.arange(len(self))
        floor = self.log_bound(exponent) - cutoff - np.log(len(self.members))
        return np.flatnonzero(self.saturated > floor / exponent)

    def counts(self, which: Array, propositions: Sequence[Proposition], z_prior: Array | None) -> Array:
        """How many members these classes have: (terms, totals, shortfalls, classes).

        Term 0 counts all members, and the propositions' terms follow in turn. Totals run from 0 to `objects`,
        unless `z_prior` is given: then there is just one, in which a member with t blickets counts as `z_prior[t]`.
        """
        shape = (self.objects + 1 if z_prior is None else 1, self.depth, len(which))
        counts = np.zeros((1 + sum(proposition.terms for proposition in propositions), math.prod(shape)))
        for members, bins in self._members(which):
            totals = np.bitwise_count(members).astype(int)
            if z_prior is None:
                bins += totals * (self.depth * len(which))
            _add_counts(counts, propositions, members, bins, None if z_prior is None else z_prior[totals])
        return counts.reshape(-1, *shape)

    def _members(self, which: Array) -> Iterator[tuple[Array, Array]]:
        """These classes' members, in chunks, each with its flat index in an array (shortfalls, classes)."""
        sizes = self.starts[which + 1] - self.starts[which]
        owners = np.repeat(np.arange(len(which), dtype=np.int16), sizes)
        offsets = self.starts[which] - (sizes.cumsum() - sizes)
        for part in chunks(len(owners), _CHUNK):
            bins = owners[part].astype(int)
            places = offsets[bins] + np.arange(part.start, part.start + len(bins))
            if self.shortfalls is not None:
                bins += self.shortfalls[places].astype(int) * len(which)
            yield self.members[places], bins


def _add_counts(
    counts: Array, propositions: Sequence[Proposition], members: Array, bins: Array, weights: Array | None
) -> None:
    """Add each member's weight to its bin of `counts` (terms, bins), in every term that it satisfies."""
    term, width = 1, counts.shape[1]
    counts[0] += np.bincount(bins, weights, width)
    for proposition in propositions:
        own = counts[term : term + proposition.terms].reshape(-1)
        if proposition.kind == "pattern":
            matches = members & proposition.mask == proposition.value
            own += np.bincount(bins, matches if weights is None else matches * weights, width)
        elif proposition.kind == "activates":
            blickets_on = np.bitwise_count(members & proposition.mask).astype(int)
            own += np.bincount(blickets_on * width + bins, weights, len(own))
        term += proposition.terms


def exceeds_memory(component: Component) -> bool:
    """Whether the component's histograms might take more than _MAX_BYTES."""
    weights = {weight for _, _, weight in component.events}
    widest = max((mask.bit_count() for mask, _, _ in component.events), default=0)
    each = len(weights) * 2 * (widest + 1) * np.min_scalar_type(len(component.events)).itemsize
    return each * 2 ** (component.size - component.told.bit_count()) > _MAX_BYTES


def subsets(bits: Sequence[int]) -> Array:
    """The union of each subset of some bit masks, in binary counting order: (2 ** len(bits),)."""
    unions = np.zeros(1, np.int64)
    for bit in bits:
        unions = np.concatenate([unions, unions | bit])
    return unions


def partition(component: Component, logistic: bool, by_total: bool, use_shortfalls: bool = False) -> Classes:
    """A component's classes. The logistic form needs fewer, and fewer still with `use_shortfalls`.

    With `by_total`, the members of a class also have the same total, and classes are sorted by it.
    """
    cached = _large_cache if component.size - component.told.bit_count() > _MANY else _small_cache
    return cached(component, logistic, by_total, use_shortfalls and logistic)


def _partition(component: Component, logistic: bool, by_total: bool, use_shortfalls: bool) -> Classes:
    """`partition`, uncached. Objects of unknown label are split into a `high` and a `low` half (meet in the middle).

    With FEW_OBJECTS of them, each assignment is a class of its own.
    """
    unknown = [1 << bit for bit in range(component.size) if not component.told >> bit & 1]
    weights = sorted({weight for _, _, weight in component.events})
    events = np.array([(mask, outcome, weights.index(w)) for mask, outcome, w in component.events], int)
    events, shortfalls = events.reshape(-1, 3), None
    if len(unknown) <= FEW_OBJECTS:
        members = subsets(unknown) | component.told_blickets
        representatives = members = members[np.argsort(np.bitwise_count(members), kind="stable")]
        starts = np.arange(len(members) + 1)
    else:
        activations = events[(events[:, 1] == 1) & (events[:, 2] == len(weights) - 1), 0]
        use_shortfalls = use_shortfalls and 0 < np.bitwise_count(activations).sum() <= _MAX_SHORTFALL
        statistics = list(_statistics(events, logistic))[: -1 if use_shortfalls else None]
        half = len(unknown) // 2
        high, low = subsets(unknown[half:]), subsets(unknown[:half]) | component.told_blickets
        members, starts = _sort_into_classes(high, low, events[:, 0], statistics, by_total, component.size)
        representatives = members[starts[:-1]]
        if use_shortfalls:
            shortfalls, representatives = _shortfalls(members, starts, activations)
    totals = np.bitwise_count(representatives) if by_total else np.zeros(len(representatives), np.uint8)
    tallies = _tallies(representatives, events)
    return Classes(component.size, members, starts, totals, tallies, np.array(weights), shortfalls)


_large_cache, _small_cache = lru_cache(maxsize=2)(_partition), lru_cache(maxsize=256)(_partition)


def _shortfalls(members: Array, starts: Array, activations: Array) -> tuple[Array, Array]:
    """Each member's shortfall, and for each class a member that has none. `activations` are those events' masks.

    A member's blickets summed over the activations are read from lookup tables, _LOOKUP_BITS objects at a time.
    """
    sums, patterns = np.zeros(len(members), np.uint8), np.arange(2**_LOOKUP_BITS)
    for shift in range(0, int(activations.max()).bit_length(), _LOOKUP_BITS):
        lookup = np.bitwise_count(patterns[:, None] & activations >> shift).sum(1, np.uint8)
        for part in chunks(len(members), _CHUNK):
            sums[part] += lookup[members[part] >> shift & patterns[-1]]
    shortfalls = np.repeat(np.maximum.reduceat(sums, starts[:-1]), np.diff(starts)) - sums
    best = np.flatnonzero(shortfalls == 0)
    return shortfalls, members[best[np.searchsorted(best, starts[:-1])]]


def _tallies(assignments: Array, events: Array) -> Array:
    """The `Classes.tallies` of some assignments. `events` has rows of (mask, outcome, index of weight)."""
    masks, outcomes, weights = events.T
    levels = int(np.bitwise_count(masks).max(initial=0)) + 1
    shape = (int(weights.max(initial=-1)) + 1, 2 * levels)
    tallies = np.empty((len(assignments), *shape), np.min_scalar_type(len(events)))
    columns, width = (2 * weights + outcomes) * levels, math.prod(shape)
    for part in track(chunks(len(assignments), _HISTOGRAM_CHUNK // (len(events) + 1)), "Counting"):
        chunk = assignments[part, None]
        bins = np.bitwise_count(chunk & masks) + columns + width * np.arange(len(chunk))[:, None]
        tallies[part] = np.bincount(bins.ravel(), minlength=len(chunk) * width).reshape(len(chunk), *shape)
    return tallies


def _statistics(events: Array, logistic: bool) -> Iterator[Array]:
    """The sufficient statistics, each as what an event adds to it with n blickets on: (events, widest + 1).

    For the logistic form, the last is the blickets summed over the activations of the greatest weight.
    """
    masks, outcomes, weights = events.T
    n = np.arange(np.bitwise_count(masks).max(initial=0) + 1)
    possible = n <= np.bitwise_count(masks)[:, None]
    for weight in np.unique(weights):
        chosen = possible & (weights == weight)[:, None]
        activated = chosen & (outcomes == 1)[:, None]
        for part in [chosen] if logistic else [activated, chosen & ~activated]:
            yield from (part & (n == level) for level in n[1:])
        if logistic:
            yield np.where(activated, n, 0)


def _sort_into_classes(
    high: Array, low: Array, masks: Array, statistics: list[Array], by_total: bool, size: int
) -> tuple[Array, Array]:
    """Sort every assignment `high[i] | low[j]` by its statistics. Returns `Classes.members` and `starts`.

    The statistics are the digits of a mixed-radix key. It is packed above the assignment's index in one
    integer, so that a plain sort in place does the work. If the digits do not all fit, the sort is repeated,
    with each key's rank standing in for the digits so far. A key has at most 53 bits, so doubles hold it.
    """
    bits = (len(high) * len(low)).bit_length() - 1
    keys, distinct = np.zeros(2**bits, np.int64), 1
    if by_total:
        keys += (np.bitwise_count(high)[:, None] + np.bitwise_count(low)).ravel()
        distinct += size
    while True:
        digits, radix = np.zeros((len(masks), size + 1)), 1
        while statistics:
            base = int(statistics[0].max(1).sum()) + 1
            if distinct * radix * base >= 2 ** min(53, 63 - bits):
                break
            statistic = statistics.pop(0)
            digits[:, : statistic.shape[1]] += statistic * radix
            radix *= base
        keys *= radix
        _add_digits(keys.reshape(len(high), len(low)), high, low, masks, digits)
        order, is_first = _sort_keys(keys, bits)
        if not statistics:
            break
        if (distinct := int(is_first.sum())) > len(keys) / 2:  # merging would cost more than it saves
            is_first[:] = True
            break
        keys[order] = is_first.cumsum(dtype=np.int32) - 1
    for part in chunks(len(keys), _CHUNK):  # the members take over the keys' memory
        row, column = np.divmod(order[part], len(low))
        keys[part] = high[row] | low[column]
    return keys, np.flatnonzero(np.append(is_first, True)).astype(np.int32)


def _add_digits(keys: Array, high: Array, low: Array, masks: Array, digits: Array) -> None:
    """Add Σ_event digits[event, blickets on] to each assignment's entry in `keys` (high, low).

    The blickets on are those from the high half plus those from the low half, so the sum is a matrix product.
    """
    on_high, on_low = np.bitwise_count(high[:, None] & masks), np.bitwise_count(low[:, None] & masks)
    event, level = np.nonzero(np.arange(digits.shape[1]) <= on_high.max(0, initial=0)[:, None])
    by_low = digits[event, level + on_low[:, event]].T
    for part in track(chunks(len(high), _CHUNK // len(low)), "Enumerating"):
        keys[part] += ((on_high[part, event] == level) @ by_low).astype(np.int64)


def _sort_keys(keys: Array, bits: int) -> tuple[Array, Array]:
    """Sort 2 ** bits keys in place. Returns the permutation, and which sorted keys differ from the one before."""
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    order = (keys & (2**bits - 1)).astype(np.int32)
    keys >>= bits
    return order, np.concatenate([[True], keys[1:] != keys[:-1]])
