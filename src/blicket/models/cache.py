"""A learner's beliefs for fixed queries, memoised and, in a search, interpolated over its costly parameters."""

from collections.abc import Sequence

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array, distinct_rows, interpolation
from blicket.models.learner import SIGNED_BELIEFS, Query, Search
from blicket.models.model import Model
from blicket.models.parameters import Values, batch_size

# For each refinement, how many values of a costly parameter a search evaluates the learner at.
_KNOTS = {-2: 8, -1: 24, 0: 24, 1: 72, 2: 216}
_ORDER = 4  # knots around each value: cubic Lagrange interpolation
MAX_COSTLY = 3  # each multiplies the knots that a value needs by the order


class BeliefCache:
    """Called with a batch of values, it gives the queries' beliefs side by side: (batch, total width)."""

    def __init__(self, model: Model, queries: Sequence[Query], seed: int) -> None:
        if other := next((query for query in queries if query.belief not in model.learner.beliefs), None):
            raise BlicketError(
                f'{other.place}: model "{model.name}" has no belief of the kind "{other.belief}", which this needs. '
                "Use another model."
            )
        self.model, self.queries = model, queries
        self.learner = model.learner.prepare(queries, seed)
        self.names = [parameter.name for parameter in model.learner.parameters]
        self._is_signed = np.repeat(
            [q.belief in SIGNED_BELIEFS for q in queries], [q.width for q in queries] or 0
        )
        self._memo: dict[tuple[bytes, int], Array] = {}
        self._latest: tuple[bytes | None, Array] = None, np.empty(0)

    def costly(self, search: Search) -> list[str]:
        """The free parameters for which each new value means starting over."""
        fixed = {name: value for name, value in self.model.values.items() if name not in search.free}
        return sorted(search.free.intersection(self.names, self.model.learner.costly(self.queries, fixed)))

    def __call__(self, values: Values, search: Search | None = None) -> Array:
        if not self.queries:
            return np.empty((batch_size(values), 0))
        rows = np.array([values[name] for name in self.names]).reshape(-1, batch_size(values)).T
        if search is None:
            # An optimum's exact beliefs are wanted several times running: to check it, predict and score.
            if self._latest[0] != (key := rows.tobytes() + str(rows.shape).encode()):
                self._latest = key, self._evaluate(rows, None)
            return self._latest[1].copy()
        costly = self.costly(search)
        # If no other parameter is free, only the knots are ever evaluated.
        evaluate = self._memoised if search.free.intersection(self.names) == set(costly) else self._evaluate
        if not costly:
            return evaluate(rows, search)
        knots, weights = self._knots(rows, costly, search)
        at_knots = evaluate(knots.reshape(weights.size, -1), search)
        beliefs = np.einsum("bk,bkf->bf", weights, at_knots.reshape(*weights.shape, -1))
        return np.where(self._is_signed, beliefs, beliefs.clip(0, 1))

    def _knots(self, rows: Array, costly: list[str], search: Search) -> tuple[Array, Array]:
        """The grid points around each row (batch, knots, parameters), and their weights (batch, knots)."""
        if len(costly) > MAX_COSTLY:
            raise BlicketError(
                f'model "{self.model.name}" must start afresh for each value of {", ".join(costly)}. '
                f"At most {MAX_COSTLY} such parameters can be fitted; fix the others."
            )
        knots, weights, count = rows[:, None], np.ones((len(rows), 1)), _KNOTS[search.refinement]
        for name in costly:
            parameter, column = self.model[name], self.names.index(name)
            low, high = parameter.bounds
            grid = parameter.from_scale(np.linspace(low, high, count)).clip(parameter.low, parameter.high)
            position = (parameter.to_scale(rows[:, column]) - low) / (high - low) * (count - 1)
            # A stencil shares its knots.
            near = np.tile(position[: len(rows) // search.points], search.points)
            index, weight = interpolation(position, count, _ORDER, near)
            knots = np.repeat(knots, _ORDER, axis=1)
            knots[:, :, column] = np.tile(grid[index], weights.shape[1])
            weights = (weights[:, :, None] * weight[:, None]).reshape(len(rows), -1)
        return knots, weights

    def _evaluate(self, rows: Array, search: Search | None) -> Array:
        """The learner is spared repeated rows, and the points of a stencil that move none of its parameters."""
        stencil = rows.reshape(search.points if search else 1, -1, rows.shape[1]) if rows.size else rows[None]
        moves = (stencil != stencil[0]).any((1, 2))
        stencil = stencil[np.r_[0, np.flatnonzero(moves)]]
        first, which = distinct_rows(np.hstack([*stencil]))
        values = dict(zip(self.names, np.vstack([*stencil[:, first]]).T, strict=True))
        found = self.learner(values, search and search._replace(points=len(stencil)))
        return found[np.add.outer(moves.cumsum() * moves * len(first), which).ravel()]

    def _memoised(self, rows: Array, search: Search) -> Array:
        first, which = distinct_rows(rows)
        keys = [(row.tobytes(), min(search.refinement, 0)) for row in rows[first]]
        if new := [index for index, key in enumerate(keys) if key not in self._memo]:
            found = self._evaluate(rows[first[new]], search._replace(points=1))
            self._memo.update(zip((keys[index] for index in new), found, strict=True))
        return np.array([self._memo[key] for key in keys])[which]


def beliefs_of(model: Model, queries: Sequence[Query], seed: int = 0) -> list[Array]:
    """Each query's belief, at the model's own values."""
    if not queries:
        return []
    model.check_task(queries[0].episode.task)
    found = BeliefCache(model, queries, seed)(model.batch())[0]
    return np.split(found, np.cumsum([query.width for query in queries])[:-1])
