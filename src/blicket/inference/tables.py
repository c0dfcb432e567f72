"""Likelihood tables: a scene's likelihood by row, number of blickets and node. No prior enters them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import IMPOSSIBLE, Array, log_sigmoids
from blicket.inference.assignments import classes
from blicket.inference.forms import Form
from blicket.inference.scenes import Block, Row, Scene
from blicket.progress import track

_CACHE = 2**17  # array elements that stay in the processor's cache


class Table(NamedTuple):
    """The likelihood is `values * exp(log_scale)`. Row 0 sums all assignments; the others, those that fit."""

    values: Array  # (1 + rows, blickets + 1, nodes)
    log_scale: Array  # (nodes,)


class Tabulator:
    """Makes tables on one grid, with the likelihood raised to a power. It remembers what scenes share.

    Classes of assignments that together bound less than exp(-slack) of the likelihood are skipped.
    """

    def __init__(self, form: Form, first: Array, second: Array, power: float, slack: float) -> None:
        self.form, self.power, self.slack = form, power, slack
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

    def scene(self, scene: Scene) -> Table:
        table = _convolved(self.product(scene.blocks[:-1]), self._block(scene.blocks[-1], scene.rows))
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
        self, block: Block, most: int
    ) -> Iterator[tuple[int, Array, Iterator[tuple[slice, Array]]]]:
        """Runs of at most `most` classes with one number of blickets, and their log likelihoods by nodes."""
        found = classes(block, self.form.logistic)
        kept = found.plausible(self.power, self.slack)
        edges = np.searchsorted(found.totals[kept], np.arange(block.size + 2))
        runs = [
            (total, kept[start : min(start + most, edges[total + 1])])
            for total in range(block.size + 1)
            for start in range(edges[total], edges[total + 1], most)
        ]
        for total, which in track(runs, "Integrating"):
            histograms = self.power * found.histograms(which)
            logs = self.log_outcomes(histograms.shape[1] // 2 - 1, total)
            step = _CACHE // len(which)
            parts = [slice(start, start + step) for start in range(0, logs.shape[1], step)]
            yield total, which, ((part, histograms @ logs[:, part]) for part in parts)  # noqa: B023

    def _block(self, block: Block, rows: tuple[Row, ...]) -> Table:
        found, nodes = classes(block, self.form.logistic), len(self.nodes[0])
        widest = max((row.mask.bit_count() for row in rows if row.kind == "activates"), default=0)
        values, scales = np.zeros((1 + len(rows), block.size + 1, nodes)), np.empty((block.size + 1, nodes))
        scales[:] = IMPOSSIBLE * 1e10
        for total, which, parts in self.likelihoods(block, 1024):
            counts = found.counts(which, rows, widest)
            # Single precision is four times as fast, and its rounding averages away over so many terms.
            counts = counts.astype(np.float32) if len(which) >= 64 and nodes >= 1000 else counts
            sums, top = np.empty((len(counts), nodes)), np.empty(nodes)
            for part, logs in parts:
                top[part] = np.maximum(logs.max(0), scales[total, part])
                logs -= top[part]
                logs = np.maximum(logs, -60.0, out=logs).astype(np.float32) if counts.itemsize == 4 else logs
                sums[:, part] = counts @ np.exp(logs, out=logs)
            if scales[total, 0] > IMPOSSIBLE * 1e10:
                values[:, total] *= np.exp(scales[total] - top)
            scales[total] = top
            values[0, total] += sums[0]
            line = 1
            for place, row in enumerate(rows, 1):
                if row.kind == "pattern":
                    values[place, total] += sums[line]
                    line += 1
                elif row.kind == "activates":
                    chances = np.exp(self.log_outcomes(widest, total)[widest + 1 :])
                    values[place, total] += (sums[line : line + widest + 1] * chances).sum(0)
                    line += widest + 1
        top = scales.max(0)
        values *= np.exp(scales - top)
        return Table(values, top)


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
