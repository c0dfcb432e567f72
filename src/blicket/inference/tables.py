"""Likelihood tables: a scene's likelihood by row, number of blickets and node. No prior enters them."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, log_sigmoids
from blicket.inference.assignments import Classes, classes
from blicket.inference.forms import Form
from blicket.inference.scenes import Block, Row, Scene
from blicket.progress import track

_RUN = 512  # classes handled together
_COUNTS = 2**22  # or fewer, to keep their counts within this
_SHARED = 10_000  # nodes
_CACHE = 2**17  # array elements that stay in the processor's cache


class Table(NamedTuple):
    """The likelihood is `values * exp(log_scale)`. Row 0 sums all assignments; the others, those that fit."""

    values: Array  # (1 + rows, blickets + 1, nodes)
    log_scale: Array  # (nodes,)


def classes_for(form: Form, block: Block) -> Classes:
    """The fewest classes from which a block's table can be made."""
    return classes(block, form.logistic, form.uses_total, shortfalls=True)


@lru_cache(maxsize=16)
def _shared_logs(form: Form, first: bytes, second: bytes) -> dict[tuple[int, int], Array]:
    """A store of outcomes' log probabilities, for all the designs that meet on one small grid."""
    return {}


class Tabulator:
    """Makes tables on one grid, with the likelihood raised to a power. It remembers what scenes share.

    Classes of assignments that together bound less than exp(-slack) of the likelihood are skipped.
    `mild` promises that the rate's prior cannot revive an assignment exp(45) times less likely than another.
    """

    def __init__(
        self, form: Form, first: Array, second: Array, power: float, slack: float, mild: bool = False
    ) -> None:
        self.form, self.power, self.slack, self.mild = form, power, slack, mild
        self.first, self.second, self.width, self.size = first, second, len(second), len(first) * len(second)
        shared = self.size <= _SHARED and not form.uses_total
        self._logs = _shared_logs(form, first.tobytes(), second.tobytes()) if shared else {}
        self._blocks: dict[Block, Table] = {}
        self._unit = Table(np.ones((1, 1, self.size)), np.zeros(self.size))
        self._last: tuple[tuple[Block, ...], Table] = (), self._unit

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        return np.repeat(self.first, self.width), np.tile(self.second, len(self.first))

    def log_outcomes(self, widest: int, total: int) -> Array:
        """log P(failure) and then log P(activation), with 0 … widest blickets on: (2 × (widest + 1), nodes)."""
        total *= self.form.uses_total
        if (widest, total) not in self._logs:
            if self.form.uses_total:
                self._logs.clear()  # there are many totals, and they are visited in turn
            logs = np.empty((2, widest + 1, self.size))
            for n in range(widest + 1):
                # No assignment has more blickets on the machine than it has in all.
                on = min(n, total) if self.form.uses_total else n
                with np.errstate(divide="ignore"):
                    logs[0, n], logs[1, n] = log_sigmoids(self.form.log_odds(on, total, *self.nodes))
            self._logs[widest, total] = logs.reshape(-1, self.size)
        return self._logs[widest, total]

    def scene(self, scene: Scene, rate: Array | None = None) -> Table:
        """The scene's table or, with a `rate` prior over the number of blickets, its sum over that."""
        earlier, last = self.product(scene.blocks[:-1]), scene.blocks[-1]
        if len(scene.blocks) == 1:
            table = self._block(last, scene.rows, rate)
        elif rate is None:
            table = _convolved(earlier, self._block(last, scene.rows))
        else:
            values, log_scale = self._block(last, scene.rows)
            rest = rate[np.add.outer(range(last.size + 1), range(len(earlier.values[0])))] @ earlier.values[0]
            table = Table(np.einsum("rtn,tn->rn", values, rest)[:, None], log_scale + earlier.log_scale)
        for line, row in enumerate(scene.rows, 1):
            if row.kind == "rule" and self.form.rule:
                table.values[line] = table.values[0] * (self.form.rule(*self.nodes) == row.value)
        return table

    def product(self, blocks: tuple[Block, ...]) -> Table:
        """Blocks are independent given the node, so their tables convolve over the number of blickets."""
        done, table = self._last if blocks[: len(self._last[0])] == self._last[0] else ((), self._unit)
        for block in blocks[len(done) :]:
            if block not in self._blocks:
                self._blocks[block] = self._block(block, ())
            table = self._blocks[block] if table is self._unit else _convolved(table, self._blocks[block])
        self._last = blocks, table
        return table

    def likelihoods(
        self, found: Classes, precision: type, run: int = _RUN
    ) -> Iterator[tuple[int, Array, Iterator[tuple[slice, Array]]]]:
        """Runs of classes with one entry in `totals`, and their log likelihoods, a few nodes at a time."""
        kept = found.plausible(self.power, self.slack)
        alike = (
            np.split(kept, np.flatnonzero(np.diff(found.totals[kept])) + 1) if found.totals[-1] else [kept]
        )
        runs = [which[start : start + run] for which in alike for start in range(0, len(which), run)]
        for which in track(runs, "Integrating"):
            total, histograms = int(found.totals[which[0]]), self.power * found.histograms(which)
            logs: Array = self.log_outcomes(histograms.shape[1] // 2 - 1, total).astype(precision, copy=False)
            histograms, step = histograms.astype(precision), _CACHE // len(which)
            if found.depth > 1:  # each part has whole gains
                step = self.width * max(1, step // self.width)
            parts = [slice(start, start + step) for start in range(0, logs.shape[1], step)]
            yield total, which, ((part, histograms @ logs[:, part]) for part in parts)

    def _block(self, block: Block, rows: tuple[Row, ...], rate: Array | None = None) -> Table:
        found, nodes = classes_for(self.form, block), self.size
        widest = max((row.mask.bit_count() for row in rows if row.kind == "activates"), default=0)
        # Single precision is three times as fast. Its rounding grows with the log likelihood, which the slack
        # and the events bound, and averages away over many classes and nodes.
        single = self.mild and self.form.smooth and self.slack + len(block.events) <= 100
        single = single and len(found.totals) > 128 and nodes > 1000
        precision, floor = (np.float32, -80) if single else (np.float64, -700)
        shape = (1 + len(rows), block.size + 1 if rate is None else 1, nodes)
        lines = shape[1] * (1 + sum(widest + 1 if row.kind == "activates" else 1 for row in rows))
        run = max(16, min(_RUN, _COUNTS // (lines * found.depth)))
        if found.depth > 1:
            falls = np.outer(-self.power * found.weights[-1] * self.first, np.arange(found.depth))
            discounts: Array = np.where(falls > floor, np.exp(falls), 0).astype(precision)
        table = None
        for total, which, parts in self.likelihoods(found, precision, run):
            counts = found.counts(which, rows, widest, block.size, rate)
            present = np.flatnonzero(counts[0].any((1, 2)))
            place = slice(present[0], present[-1] + 1) if len(present) else slice(1)
            counts = counts[:, place]
            # This keeps products clear of slow, tiny numbers.
            unit = counts[0][counts[0] > 0].min(initial=1) if single else 1
            flat: Array = (counts / unit).astype(precision).reshape(-1, found.depth, len(which))
            if found.depth > 1:
                flat = flat.transpose(1, 0, 2).reshape(found.depth, -1)
            sums, top = np.empty((counts.shape[0] * counts.shape[1], nodes)), np.empty(nodes)
            for part, logs in parts:
                top[part] = peak = logs.max(0)
                logs -= peak
                np.exp(np.maximum(logs, floor, out=logs), out=logs)
                if found.depth == 1:
                    np.matmul(flat[:, 0], logs, out=sums[:, part])
                    continue
                by_gain = discounts[part.start // self.width : part.stop // self.width] @ flat
                by_gain = by_gain.reshape(-1, len(sums), len(which))
                products = by_gain @ logs.reshape(len(which), -1, self.width).transpose(1, 0, 2)
                sums[:, part] = products.transpose(1, 0, 2).reshape(len(sums), -1)
            sums = self._by_row(sums.reshape(len(counts), -1, nodes), rows, widest, total)
            table = _added(table, Table(sums, top + np.log(unit)), place, shape)
        assert table
        return table

    def _by_row(self, sums: Array, rows: tuple[Row, ...], widest: int, total: int) -> Array:
        """From the lines of `Classes.counts` to one line for each row."""
        if all(row.kind == "pattern" for row in rows):
            return sums
        chances = np.exp(self.log_outcomes(widest, total)[widest + 1 :, None])
        found, line = np.zeros((1 + len(rows), *sums.shape[1:])), 1
        found[0] = sums[0]
        for place, row in enumerate(rows, 1):
            if row.kind == "pattern":
                found[place], line = sums[line], line + 1
            elif row.kind == "activates":
                found[place], line = (sums[line : line + widest + 1] * chances).sum(0), line + widest + 1
        return found


def _added(table: Table | None, part: Table, place: slice, shape: tuple[int, ...]) -> Table:
    """The table so far with a part, which has some of its totals, added. Both are used up."""
    if table is None and part.values.shape == shape:
        return part
    values, scale = table or (np.zeros(shape), part.log_scale)
    highest = np.maximum(scale, part.log_scale)
    values *= np.exp(scale - highest)
    values[:, place] += np.multiply(part.values, np.exp(part.log_scale - highest), out=part.values)
    return Table(values, highest)


def _convolved(earlier: Table, block: Table) -> Table:
    (lines, width, nodes), length = block.values.shape, earlier.values.shape[1]
    values = np.zeros((lines, length + width - 1, nodes))
    for total in range(width):
        values[:, total : total + length] += block.values[:, total, None] * earlier.values
    return Table(values, earlier.log_scale + block.log_scale)
