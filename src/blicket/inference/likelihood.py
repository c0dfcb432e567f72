"""The likelihood at every node of a grid, summed over the assignments that have each total.

This is variable elimination. Within a component, the log likelihoods of all classes at all nodes are one matrix
product, histograms × log P(outcome | n, node). Components are independent given the node, so their tables
combine by convolution over the total. The tables do not depend on the prior, so many priors can share one.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import CACHE_ELEMENTS, MIN_LOG, Array, chunks, log_sigmoids
from blicket.inference.enumeration import Classes, partition
from blicket.inference.forms import Form
from blicket.inference.integrand import Component, Integrand, Proposition
from blicket.inference.quadrature import Grid
from blicket.progress import track

_MIN_CLASSES, _MAX_CLASSES = 16, 512  # handled together: enough for matrix products to be efficient
_MAX_COUNTS = 2**22  # elements in their `Classes.counts`, which bounds memory
MAX_SHARED_NODES = 10_000  # on larger grids, tables take too much memory to keep between calls
_KEPT_OUTCOMES, _KEPT_PRODUCTS = 6, 3  # tables on each grid
_SINGLE_MAX_NATS = 100  # single precision's rounding grows with the log likelihood, and nears 1e-6 here
_SINGLE_MIN_CLASSES, _SINGLE_MIN_NODES = 128, 1000  # with fewer, that rounding does not average away
_SINGLE_MIN_LOG = -80  # exp of anything much lower is subnormal in single precision, and so very slow


class LikelihoodTable(NamedTuple):
    """The likelihood `values * exp(log_scale)`, summed over all assignments and then jointly with each proposition."""

    values: Array  # (1 + propositions, totals, nodes)
    log_scale: Array  # (nodes,)


def classes_for(form: Form, component: Component) -> Classes:
    """The fewest classes from which a component's table can be made."""
    return partition(component, form.logistic, form.uses_total, use_shortfalls=True)


class Tabulator:
    """Makes tempered likelihood tables on some `rows` of a grid, and caches the parts that integrands share.

    Classes of assignments worth at most exp(-cutoff) of the likelihood's bound are pruned. Single precision is
    three times as fast, and with `allow_single` it is used where it is accurate enough.
    """

    def __init__(
        self, form: Form, exponent: float, grid: Grid, rows: range, cutoff: float, allow_single: bool
    ) -> None:
        self.form, self.exponent, self.cutoff, self.allow_single = form, exponent, cutoff, allow_single
        self.first, self.second = grid[0].values[rows.start : rows.stop], grid[1].values
        self.size = len(self.first) * len(self.second)
        self._log_outcomes = lru_cache(maxsize=_KEPT_OUTCOMES)(
            partial(_log_outcomes, form, self.first, self.second)
        )
        self._empty_product = LikelihoodTable(np.ones((1, 1, self.size)), np.zeros(self.size))
        self._last_table: tuple[object, LikelihoodTable] = None, self._empty_product
        self._products: deque[tuple[tuple[Component, ...], LikelihoodTable]] = deque(maxlen=_KEPT_PRODUCTS)

    @cached_property
    def rules(self) -> Array:
        """The machine's rule at each node."""
        assert self.form.rule
        return self.form.rule(np.repeat(self.first, len(self.second)), np.tile(self.second, len(self.first)))

    def log_outcomes(self, widest: int, total: int) -> Array:
        """log P(failure) and log P(activation), with 0 … widest blickets on: (2, widest + 1, nodes)."""
        return self._log_outcomes(widest, total if self.form.uses_total else 0)

    def table(self, integrand: Integrand, z_prior: Array | None = None) -> LikelihoodTable:
        """The integrand's table or, given `z_prior` (totals,), its sum over totals."""
        *others, last = integrand.components
        if not others:
            return self._component_table(last, integrand.propositions, z_prior)
        earlier, table = self.product(tuple(others)), self._table(last, integrand.propositions)
        if z_prior is None:
            return _convolve(earlier, table)
        # For each total of the last component, sum the others out first: (its totals, nodes).
        rest = z_prior[np.add.outer(range(last.size + 1), range(earlier.values.shape[1]))] @ earlier.values[0]
        values = np.einsum("ptn,tn->pn", table.values, rest)[:, None]
        return LikelihoodTable(values, table.log_scale + earlier.log_scale)

    def product(self, components: tuple[Component, ...]) -> LikelihoodTable:
        """The table of several components together. It continues from a recent product, if one is a prefix."""
        prefixes = [(done, table) for done, table in list(self._products) if components[: len(done)] == done]
        done, table = max(prefixes, key=lambda pair: len(pair[0]), default=((), self._empty_product))
        for end in range(len(done) + 1, len(components) + 1):
            factor = self._table(components[end - 1], ())
            table = factor if table is self._empty_product else _convolve(table, factor)
            self._products.append((components[:end], table))
        return table

    def _table(self, component: Component, propositions: tuple[Proposition, ...]) -> LikelihoodTable:
        """One component's table, which is kept for other episodes and later calls. It must not be changed."""
        elements = (1 + len(propositions)) * (component.size + 1) * self.size
        if self.size <= MAX_SHARED_NODES and elements <= 2 * CACHE_ELEMENTS:
            return _shared_table(self, component, propositions)
        if self._last_table[0] != (component, propositions):  # it is often repeated
            self._last_table = (component, propositions), self._component_table(component, propositions)
        return self._last_table[1]

    def class_groups(self, classes: Classes, size: int = _MAX_CLASSES) -> Iterator[tuple[int, Array]]:
        """The classes that survive pruning, up to `size` at a time, and the entry in `totals` that they share."""
        kept = classes.prune(self.exponent, self.cutoff)
        same_total = [kept]
        if classes.totals[-1]:
            same_total = np.split(kept, np.flatnonzero(np.diff(classes.totals[kept])) + 1)
        groups = [own[part] for own in same_total for part in chunks(len(own), size)]
        for which in track(groups, "Integrating"):
            yield int(classes.totals[which[0]]), which

    def log_likelihoods(
        self, classes: Classes, which: Array, precision: type
    ) -> Iterator[tuple[slice, Array]]:
        """Some nodes at a time, the tempered log likelihoods of one of the `class_groups`: (classes, nodes)."""
        histograms: Array = (self.exponent * classes.histograms(which)).astype(precision)
        outcomes = self.log_outcomes(histograms.shape[1] // 2 - 1, int(classes.totals[which[0]]))
        logs: Array = outcomes.reshape(-1, self.size).astype(precision, copy=False)
        step, width = CACHE_ELEMENTS // len(which), len(self.second)
        if classes.depth > 1:  # shortfalls are summed out gain by gain, so take whole rows of the grid
            step = width * max(1, step // width)
        for part in chunks(self.size, step):
            yield part, histograms @ logs[:, part]

    def _component_table(
        self, component: Component, propositions: Sequence[Proposition], z_prior: Array | None = None
    ) -> LikelihoodTable:
        """One component's table, accumulated over groups of its classes.

        For each group: count its members by term, weight the counts by the classes' likelihoods, and combine the
        terms into propositions. Only the totals that the group has are computed.
        """
        classes = classes_for(self.form, component)
        precision = self._precision(component, classes)
        shape = (1 + len(propositions), component.size + 1 if z_prior is None else 1, self.size)
        per_class = (1 + sum(proposition.terms for proposition in propositions)) * shape[1] * classes.depth
        size, table = max(_MIN_CLASSES, min(_MAX_CLASSES, _MAX_COUNTS // per_class)), None
        for total, which in self.class_groups(classes, size):
            counts = classes.counts(which, propositions, z_prior)
            present = np.flatnonzero(counts[0].any((1, 2)))
            totals = slice(present[0], present[-1] + 1) if len(present) else slice(1)
            sums, log_scale = self._sum_over_classes(classes, which, counts[:, totals], precision)
            part = LikelihoodTable(self._combine_terms(sums, propositions, total), log_scale)
            table = _accumulate(table, part, totals, shape)
        assert table
        return table

    def _precision(self, component: Component, classes: Classes) -> type:
        """The type to compute in. The cutoff plus the events bounds the size of a log likelihood that matters."""
        bounded = self.form.smooth and self.cutoff + len(component.events) <= _SINGLE_MAX_NATS
        averaged = len(classes) > _SINGLE_MIN_CLASSES and self.size > _SINGLE_MIN_NODES
        return np.float32 if self.allow_single and bounded and averaged else np.float64

    def _sum_over_classes(
        self, classes: Classes, which: Array, counts: Array, precision: type
    ) -> tuple[Array, Array]:
        """Σ count · likelihood · exp(-gain · shortfall) over classes and shortfalls, from `Classes.counts`.

        Returns the sums (terms, totals, nodes) and their log scale (nodes,). In single precision the counts are
        scaled to be at least 1, so that no product is subnormal.
        """
        unit, floor = 1, MIN_LOG
        if precision is np.float32:
            unit, floor = counts[0][counts[0] > 0].min(initial=1), _SINGLE_MIN_LOG
        by_shortfall: Array = (counts / unit).transpose(2, 0, 1, 3).astype(precision, order="C")
        by_shortfall = by_shortfall.reshape(classes.depth, -1, len(which))
        sums, peaks = np.empty((by_shortfall.shape[1], self.size)), np.empty(self.size)
        if classes.depth > 1:
            decays = np.outer(-self.exponent * classes.weights[-1] * self.first, np.arange(classes.depth))
            discounts: Array = np.where(decays > floor, np.exp(decays), 0).astype(precision)
        for part, logs in self.log_likelihoods(classes, which, precision):
            peaks[part] = peak = logs.max(0)
            logs -= peak
            likelihoods = np.exp(np.maximum(logs, floor, out=logs), out=logs)
            if classes.depth == 1:
                np.matmul(by_shortfall[0], likelihoods, out=sums[:, part])
            else:
                gains = slice(part.start // len(self.second), part.stop // len(self.second))
                sums[:, part] = _discounted_sums(by_shortfall, discounts[gains], likelihoods)
        return sums.reshape(len(counts), -1, self.size), peaks + np.log(unit)

    def _combine_terms(self, sums: Array, propositions: Sequence[Proposition], total: int) -> Array:
        """From sums by term (terms, totals, nodes) to the values of a table (1 + propositions, totals, nodes)."""
        if all(proposition.kind == "pattern" for proposition in propositions):
            return sums
        widest = max((mask.bit_count() for kind, mask, _ in propositions if kind == "activates"), default=0)
        activation = np.exp(self.log_outcomes(widest, total)[1, :, None])
        values, term = np.empty((1 + len(propositions), *sums.shape[1:])), 1
        values[0] = sums[0]
        for index, proposition in enumerate(propositions, 1):
            own = sums[term : term + proposition.terms]
            if proposition.kind == "pattern":
                values[index] = own[0]
            elif proposition.kind == "activates":
                values[index] = (own * activation[: len(own)]).sum(0)
            else:
                values[index] = np.where(self.rules == proposition.value, sums[0], 0)
            term += proposition.terms
        return values


# For small grids, which a search over designs and the points of a learning curve come back to.
shared_tabulator = lru_cache(maxsize=32)(Tabulator)
_shared_table = lru_cache(maxsize=128)(Tabulator._component_table)


def _log_outcomes(form: Form, first: Array, second: Array, widest: int, total: int) -> Array:
    logs = np.empty((2, widest + 1, len(first) * len(second)))
    nodes = np.repeat(first, len(second)), np.tile(second, len(first))
    for n in range(widest + 1):
        on = min(n, total) if form.uses_total else n  # a form need not be defined for n > m
        with np.errstate(divide="ignore"):
            logs[0, n], logs[1, n] = log_sigmoids(form.log_odds(on, total, *nodes))
    return logs


def _discounted_sums(counts: Array, discounts: Array, likelihoods: Array) -> Array:
    """Σ counts[shortfall, i, class] · discounts[gain, shortfall] · likelihoods[class, gain × bias]: (i, nodes)."""
    by_gain = (discounts @ counts.reshape(len(counts), -1)).reshape(len(discounts), *counts.shape[1:])
    products = by_gain @ likelihoods.reshape(len(likelihoods), len(discounts), -1).transpose(1, 0, 2)
    return products.transpose(1, 0, 2).reshape(counts.shape[1], -1)


def _accumulate(
    table: LikelihoodTable | None, part: LikelihoodTable, totals: slice, shape: tuple[int, ...]
) -> LikelihoodTable:
    """The table so far plus a part that covers some of its totals. Both are overwritten."""
    if table is None and part.values.shape == shape:
        return part
    values, log_scale = table or (np.zeros(shape), part.log_scale)
    highest = np.maximum(log_scale, part.log_scale)
    values *= np.exp(log_scale - highest)
    values[:, totals] += np.multiply(part.values, np.exp(part.log_scale - highest), out=part.values)
    return LikelihoodTable(values, highest)


def _convolve(earlier: LikelihoodTable, last: LikelihoodTable) -> LikelihoodTable:
    """The table of two independent sets of objects, of which only the last has propositions.

    values[total] = Σ_k last[k] · earlier[total - k], written in place, since temporaries would be as large as it.
    """
    (outputs, count, nodes), length = last.values.shape, earlier.values.shape[1]
    values = np.empty((outputs, length + count - 1, nodes))
    for total in range(length + count - 1):
        low, high = max(0, total - length + 1), min(total + 1, count)
        backward = earlier.values[0, total - high + 1 : total - low + 1][::-1]
        np.einsum("pkn,kn->pn", last.values[:, low:high], backward, out=values[:, total])
    return LikelihoodTable(values, earlier.log_scale + last.log_scale)
