"""A model and a sample as something to maximise.

The answers enter only as weights on a few distinct units. A resample, a training fold and a simulated
replicate are each just another row of weights, so they are all fitted in one batch.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from blicket.analysis.layout import Layout
from blicket.analysis.optimise import compass, newton
from blicket.analysis.sample import Sample
from blicket.errors import BlicketError, nearest
from blicket.inference.arrays import Array
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.prepared import Prepared

Method = Literal["penalized", "ml", "least_squares"]
METHODS = ("penalized", "ml", "least_squares")
_SCREENED = 200  # possible starts
_STEP = 1e-5  # for derivatives by differences
_BATCH = 2**21  # numbers held at once


class Entries(NamedTuple):
    """Entry i gives `weight[i]` of the answer `row[i]` to `slot[i]`, of `slots` in all."""

    row: Array
    slot: Array
    weight: Array
    slots: int

    def total(self, weight: Array | None = None) -> Array:
        return np.bincount(self.slot, self.weight if weight is None else weight, self.slots)

    def by(self, label: Array, labels: int) -> Array:
        """The totals for the answers with each label: (labels, slots)."""
        return np.bincount(
            label[self.row] * self.slots + self.slot, self.weight, labels * self.slots
        ).reshape(labels, -1)


class Problem:
    """Positions are (batch, copies, coordinates), and weights (batch, slots)."""

    def __init__(
        self,
        model: Model,
        sample: Sample,
        method: Method = "penalized",
        seed: int = 0,
        prepared: Prepared | None = None,
    ) -> None:
        if method not in METHODS:
            raise BlicketError(f'there is no method "{method}". {nearest(method, METHODS)}')
        self.model, self.sample, self.method, self.seed = model, sample, method, seed
        self.prepared = prepared or Prepared(model, sample.items, sample.study.scale, seed)
        self.likelihood = self.prepared.likelihood(sample.answers)
        relevant = self.prepared.parameters
        if method == "least_squares":
            if model.trend:
                raise BlicketError(
                    "least squares sees only cell means, so it cannot fit a trend. Use another method."
                )
            relevant = tuple(
                p for p in relevant if p.name not in ("rating_sd", "count_shape")
            )  # means cannot show them
        self.layout = Layout(model, relevant, sample)
        self.search = Search(frozenset(p.name for p in self.layout.free))
        self.units = int(self.likelihood.unit.max()) + 1
        self.entries = self.spread(*self.likelihood[:3], self.units)

    def spread(self, row: Array, unit: Array, weight: Array, units: int) -> Entries:
        """Entries for units, repeated for each stratum."""
        shares = self.layout.shares(self.sample.group)
        return Entries(
            np.tile(row, len(shares)),
            np.concatenate([stratum[row] * units + unit for stratum, _ in shares]),
            np.concatenate(
                [weight * np.broadcast_to(share, stratum.shape)[row] for stratum, share in shares]
            ),
            self.layout.copies * self.layout.strata * units,
        )

    @cached_property
    def cell_item(self) -> Array:
        return np.array([item for item, _ in self.prepared.cells])

    @cached_property
    def observed(self) -> tuple[Entries, Entries]:
        """How many answered each item, and the sum of the answers in each cell."""
        answers, rows = self.sample.answers, np.arange(len(self.sample.group))
        first = np.searchsorted(self.cell_item, np.arange(len(self.sample.items)))
        option = np.array([-1 if code is None else code for _, code in self.prepared.cells])[first][
            answers.item
        ]
        cell = first[answers.item] + np.where(option < 0, 0, answers.value - option).astype(int)
        sums = answers.count * np.where(option < 0, answers.value, 1)
        return self.spread(rows, answers.item, answers.count, len(first)), self.spread(
            rows, cell, sums, len(self.cell_item)
        )

    def weights(self) -> Array:
        """The weights of the sample itself: (1, slots)."""
        entries = self.observed if self.method == "least_squares" else [self.entries]
        return self._joined([part.total()[None] for part in entries])

    def resampled(self, count: int, rng: np.random.Generator) -> Array:
        if self.method != "least_squares":
            draws = self.sample.resamples(self.entries.row, self.entries.weight, count, rng)
            return np.array([self.entries.total(weight) for weight in draws])
        answers, rows = self.sample.answers, np.arange(len(self.sample.group))
        means = np.isin(self.prepared.kinds, ["rating", "count"])[answers.item]
        # A published mean is resampled as a whole cell.
        sample = replace(self.sample, answers=answers._replace(sd=np.full(len(rows), np.nan)))
        base = np.where(means, 1, answers.count)
        factors = [weight / base for weight in sample.resamples(rows, base, count, rng)]
        return self._joined(
            [np.array([part.total(part.weight * f) for f in factors]) for part in self.observed]
        )

    def _joined(self, parts: list[Array]) -> Array:
        by_stratum = [part.reshape(len(part), self.layout.copies * self.layout.strata, -1) for part in parts]
        return np.concatenate(by_stratum, 2).reshape(len(parts[0]), -1)

    def log_probability(self, x: Array, search: Search | None) -> Array:
        """Each slot's log probability: (batch, slots)."""
        scaled = self.layout.scaled(x.reshape(len(x) * self.layout.copies, -1))
        return self.likelihood.log_probability(self.layout.values(scaled), search).reshape(len(x), -1)

    def expected(self, x: Array, search: Search | None) -> Array:
        """Expected answers: (batch, copies × strata, cells)."""
        scaled = self.layout.scaled(x.reshape(len(x) * self.layout.copies, -1))
        return self.prepared.expected(self.layout.values(scaled), search).reshape(
            len(x), -1, len(self.cell_item)
        )

    def starts(self, weights: Array) -> Array:
        """The model's own values, the penalty's centre, and the best few of many draws around that.

        One product scores the draws for every row of weights: (starts, batch, copies, coordinates).
        """
        layout, penalized = self.layout, self.method == "penalized"
        shape = (len(weights), layout.copies, len(layout.coordinates))
        given = np.broadcast_to(np.stack([layout.start, layout.centre])[:, None, None], (2, *shape))
        if self.model.learner.simulated or not layout.coordinates:
            return given
        offsets = np.random.default_rng(self.seed).normal(0, 0.6 if penalized else 0.9, (_SCREENED, shape[2]))
        if len(layout.free) > 1:  # each value of a costly parameter would need its own table
            offsets[
                :, [c.parameter.name in self.prepared.costly(self.search) for c in layout.coordinates]
            ] = 0
        draws = np.clip(layout.centre + layout.spread * offsets, layout.low, layout.high)
        if self.method == "least_squares":
            return np.concatenate([given, np.broadcast_to(draws[:14, None, None], (14, *shape))])
        logs = [
            self.likelihood.log_probability(layout.values(layout.scaled(draws[part])), self.search)
            for part in self._batches(_SCREENED)
        ]
        scores = weights.reshape(*shape[:2], -1) @ np.vstack(logs).reshape(_SCREENED, -1).T
        order = np.argsort(penalized * (offsets**2).sum(1) / 2 - scores, axis=2)[
            :, :, : 3 if penalized else 14
        ]
        return np.concatenate([given, draws[np.moveaxis(order, 2, 0)]])

    def best(self, weights: Array) -> tuple[Array, Array]:
        """The optimum for each row of weights, on a table that is fine enough, as checked at the first."""
        while True:
            x, value = self.maximise(weights, self.starts(weights), tolerance=1e-6)
            if self.model.learner.simulated or not self.search.free:
                return x, value
            rough, exact = self.expected(x[:1], self.search), self.expected(x[:1], None)
            if (np.abs(rough - exact) / np.maximum(1, np.abs(exact))).max() < 5e-4:
                return x, value
            if self.search.refinement == 2:
                raise BlicketError(
                    "the best fit has a prior too extreme to search reliably. Fix some parameters."
                )
            self.search = self.search._replace(refinement=self.search.refinement + 1)

    def maximise(
        self,
        weights: Array,
        starts: Array,
        *,
        tolerance: float = 1e-4,
        centres: Array | None = None,
        penalty: float | None = None,
        bounds: tuple[Array, Array] | None = None,
        only: Array | None = None,
    ) -> tuple[Array, Array]:
        """The best position from starts (starts, batch, copies, coordinates), and its value (batch, copies).

        Problems outside the mask `only` (for a single start) keep it, with the value -inf.
        """
        layout = self.layout
        shape = (len(starts), len(weights), layout.copies, len(layout.coordinates))
        problems = len(weights) * layout.copies
        start, centre, low, high = (
            np.broadcast_to(array, shape).reshape(len(starts) * problems, -1)
            for array in (
                starts,
                layout.centre if centres is None else centres,
                *(bounds or (layout.low, layout.high)),
            )
        )
        weights = weights.reshape(problems, layout.strata, -1)
        precision = ((self.method == "penalized") if penalty is None else penalty) / layout.spread**2
        chosen = np.flatnonzero(np.broadcast_to(True if only is None else only, shape[:-1]))

        def objective(x: Array, rows: Array, slopes: bool = True) -> tuple[Array, Array, Array]:
            rows = chosen[rows]
            parts = [
                self._score(x[part], weights[rows[part] % problems], slopes) for part in self._batches(len(x))
            ]
            value, gradient, curvature = (np.concatenate(column) for column in zip(*parts, strict=True))
            offset = x - centre[rows]
            return (
                value - offset**2 @ precision / 2,
                gradient - offset * precision,
                curvature + np.diag(precision),
            )

        x, value = start.copy(), np.full(len(start), -np.inf)
        box = start[chosen], low[chosen], high[chosen]
        if not layout.coordinates:
            value[chosen] = objective(start[chosen], np.arange(len(chosen)), False)[0]
        elif len(chosen) and self.model.learner.simulated:
            x[chosen], value[chosen] = compass(lambda x, rows: objective(x, rows, False)[0], *box)
        elif len(chosen):
            x[chosen], value[chosen] = newton(objective, *box, tolerance, len(starts))
        value = value.reshape(shape[:-1])
        return np.take_along_axis(x.reshape(shape), value.argmax(0)[None, ..., None], 0)[0], value.max(0)

    def _batches(self, size: int) -> Iterator[slice]:
        width = max(self.units, len(self.cell_item), 100) * self.layout.strata * (1 + len(self.layout.free))
        step = max(1, _BATCH // width)
        return (slice(start, start + step) for start in range(0, size, step))

    def _score(self, x: Array, weights: Array, slopes: bool) -> tuple[Array, Array, Array]:
        """The unpenalized value, its gradient, and the outer product of the scores as its curvature."""
        layout, free = self.layout, len(self.layout.free) * slopes
        scaled = layout.scaled(x)
        steps = np.where(scaled + _STEP > [p.bounds[1] for p in layout.free], -_STEP, _STEP)
        moved = np.concatenate([scaled[None], scaled + steps * np.eye(len(layout.free))[:free, None, None]])
        evaluate = (
            self.prepared.expected if self.method == "least_squares" else self.likelihood.log_probability
        )
        found = evaluate(layout.values(moved), self.search).reshape(1 + free, len(x), layout.strata, -1)
        if self.method == "least_squares":
            # The normal log likelihood with its variance at its best, so that profiles mean the same.
            counts = weights[:, :, self.cell_item]
            seen = counts > 0
            residuals = seen * (weights[:, :, len(self.sample.items) :] / np.maximum(counts, 1e-9) - found[0])
            cells, error = seen.sum((1, 2)), (residuals**2).sum((1, 2)) + 1e-9
            value = -cells / 2 * np.log(error)
            pull, stiffness = (term * (cells / error)[:, None, None] for term in (residuals, seen))
        else:
            value, pull, stiffness = (weights * found[0]).sum((1, 2)), weights, weights
        if not slopes:
            return value, np.zeros_like(x), np.zeros((*x.shape, x.shape[1]))
        scores = np.moveaxis(found[1:] - found[0], 0, 2) / steps[..., None]  # (batch, strata, free, units)
        gradient = np.einsum("bsf,sfc->bc", (scores @ pull[..., None])[..., 0], layout.design)
        curvature = layout.design.mT @ ((scores * stiffness[:, :, None]) @ scores.mT) @ layout.design
        return value, gradient, curvature.sum(1)


class Cells:
    """Predictions and observations pooled as tables show them: by group, condition, phase and question."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        keys = [tuple(label.values()) for label in problem.prepared.labels]
        codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        groups, knots = problem.sample.groups, len(problem.layout.knots)
        self._target = (
            np.repeat(np.arange(len(groups)), knots)[:, None] * len(codes) + [codes[k] for k in keys]
        ).ravel()
        self._size = len(groups) * len(codes)
        self.counts = self.by_cell(problem.observed[0].total()[None])
        n = self._pooled(self.counts)[0]
        self._seen = n > 1e-9
        self.n, self.observed = (
            n[self._seen],
            self._pooled(problem.observed[1].total()[None])[0, self._seen] / n[self._seen],
        )
        labels = [(group, *key) for group in groups for key in codes]
        self.labels = [
            dict(zip(("group", "condition", "phase", "question"), labels[i], strict=True))
            for i in np.flatnonzero(self._seen)
        ]

    def by_cell(self, counts: Array) -> Array:
        """From counts by item to counts by cell: (batch, strata, cells)."""
        return counts.reshape(len(counts), -1, len(self.problem.sample.items))[:, :, self.problem.cell_item]

    def _pooled(self, amounts: Array) -> Array:
        return np.array([np.bincount(self._target, row.ravel(), self._size) for row in amounts])

    def predicted(self, expected: Array, counts: Array | None = None) -> Array:
        """The mean prediction over those who answered, or the part of it from `counts`: (batch, cells)."""
        return self._pooled(expected * (self.counts if counts is None else counts))[:, self._seen] / self.n

    def records(self, predictions: Array) -> list[dict[str, object]]:
        rows = zip(self.labels, self.n.tolist(), self.observed.tolist(), predictions.tolist(), strict=True)
        return [
            label | {"n": round(n), "observed": observed, "prediction": p} for label, n, observed, p in rows
        ]
