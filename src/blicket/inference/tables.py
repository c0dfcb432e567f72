"""Likelihood tables: a scene's likelihood by row, number of blickets and node. No prior enters them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, log_sigmoids
from blicket.inference.assignments import Classes, classes
from blicket.inference.forms import Form
from blicket.inference.scenes import Block, Row, Scene
from blicket.progress import track

_RUN = 512  # classes handled together
_CACHE = 2**17  # array elements that stay in the processor's cache


class Table(NamedTuple):
    """The likelihood is `values * exp(log_scale)`. Row 0 sums all assignments; the others, those that fit."""

    values: Array  # (1 + rows, blickets + 1, nodes)
    log_scale: Array  # (nodes,)


class Tabulator:
    """Makes tables on one grid, with the likelihood raised to a power. It remembers what scenes share.

    Classes of assignments that together bound less than exp(-slack) of the likelihood are skipped.
    `mild` promises that the rate's prior cannot revive an assignment exp(45) times less likely than another.
    """

    def __init__(
        self, form: Form, first: Array, second: Array, power: float, slack: float, mild: bool = False
    ) -> None:
        self.form, self.power, self.slack, self.mild = form, power, slack, mild
        self.nodes = np.repeat(first, len(second)), np.tile(second, len(first))
        self._logs: dict[tuple[int, int], Array] = {}
        self._blocks: dict[Block, Table] = {}
        self._unit = Table(np.ones((1, 1, len(self.nodes[0]))), np.zeros(len(self.nodes[0])))
        self._last: tuple[tuple[Block, ...], Table] = (), self._unit

    def log_outcomes(self, widest: int, total: int) -> Array:
        """log P(failure) and then log P(activation), with 0 … widest blickets on: (2 × (widest + 1), nodes)."""
        total *= self.form.uses_total
        for n in range(widest + 1):
            if (n, total) not in self._logs:
                with np.errstate(divide="ignore"):
                    # No assignment has more blickets on the machine than it has in all.
                    odds = self.form.log_odds(
                        min(n, total) if self.form.uses_total else n, total, *self.nodes
                    )
                self._logs[n, total] = np.array(log_sigmoids(np.broadcast_to(odds, self.nodes[0].shape)))
        return np.array([self._logs[n, total][outcome] for outcome in (0, 1) for n in range(widest + 1)])

    def scene(self, scene: Scene, rate: Array | None = None) -> Table:
        """The scene's table. A scene of one block may have a `rate` prior summed over at once."""
        block = self._block(scene.blocks[-1], scene.rows, rate)
        table = _convolved(self.product(scene.blocks[:-1]), block)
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
            table = _convolved(table, self._blocks[block])
        self._last = blocks, table
        return table

    def likelihoods(
        self, found: Classes, precision: type
    ) -> Iterator[tuple[int, Array, Iterator[tuple[slice, Array]]]]:
        """Runs of classes with one entry in `totals`, and their log likelihoods, a few nodes at a time."""
        kept = found.plausible(self.power, self.slack)
        alike = (
            np.split(kept, np.flatnonzero(np.diff(found.totals[kept])) + 1) if found.totals[-1] else [kept]
        )
        runs = [which[start : start + _RUN] for which in alike for start in range(0, len(which), _RUN)]
        for which in track(runs, "Integrating"):
            total, histograms = int(found.totals[which[0]]), self.power * found.histograms(which)
            logs = self.log_outcomes(histograms.shape[1] // 2 - 1, total).astype(precision, copy=False)
            histograms, step = histograms.astype(precision), _CACHE // len(which)
            parts = [slice(start, start + step) for start in range(0, logs.shape[1], step)]
            yield total, which, ((part, histograms @ logs[:, part]) for part in parts)  # noqa: B023

    def _block(self, block: Block, rows: tuple[Row, ...], rate: Array | None = None) -> Table:
        found, nodes = classes(block, self.form.logistic, self.form.uses_total), len(self.nodes[0])
        widest = max((row.mask.bit_count() for row in rows if row.kind == "activates"), default=0)
        # Single precision is three times as fast, and its rounding averages away over many classes and nodes.
        single = self.mild and len(found.totals) > 128 and nodes > 1000 and len(block.events) <= 100
        precision, floor = (np.float32, -80) if single else (np.float64, -700)
        values = np.zeros((1 + len(rows), block.size + 1 if rate is None else 1, nodes))
        scale = None
        for total, which, parts in self.likelihoods(found, precision):
            counts, place = found.counts(which, rows, widest, block.size + 1), slice(None)
            if rate is not None:
                counts = (rate @ counts)[:, None]
            elif self.form.uses_total:
                counts = counts[:, (place := slice(total, total + 1))]
            unit = counts[counts > 0].min() if single else 1  # keeps products clear of slow, tiny numbers
            flat = (counts / unit).reshape(-1, len(which)).astype(precision)
            sums, top = np.empty((len(flat), nodes)), np.empty(nodes)
            for part, logs in parts:
                top[part] = peak = logs.max(0)
                logs -= peak
                sums[:, part] = flat @ np.exp(np.maximum(logs, floor, out=logs), out=logs)
            sums = self._by_row(sums.reshape(len(counts), -1, nodes), rows, widest, total)
            top += np.log(unit)
            if scale is not None:
                highest = np.maximum(scale, top)
                values *= np.exp(scale - highest)
                sums *= np.exp(top - highest)
                top = highest
            values[:, place] += sums
            scale = top
        assert scale is not None
        return Table(values, scale)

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


def _convolved(earlier: Table, block: Table) -> Table:
    rows, width, nodes = block.values.shape
    length = earlier.values.shape[1]
    if length == 1:
        return Table(block.values * earlier.values, earlier.log_scale + block.log_scale)
    padded = np.zeros((length + 2 * width - 2, nodes))
    padded[width - 1 : width - 1 + length] = earlier.values[0]
    windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=0)
    values = np.einsum("mjw,rwj->rmj", windows, block.values[:, ::-1])
    log_scale = earlier.log_scale + block.log_scale
    return Table(values, log_scale)
