"""Telling when two names stand for one model, as far as a study can show."""

from collections import defaultdict

import numpy as np

from blicket.analysis.problem import Problem
from blicket.inference.arrays import Array

_SETTINGS = 3
_SPREAD = 0.3  # of the prior's, which keeps the settings ordinary and so quick to evaluate
_TOLERANCE = 1e-4  # above a search's error, and far below what any study could detect


class Equivalence:
    """Finds the models that give every answer the same probability whenever their parameters agree.

    Each is evaluated at a few random settings, in which parameters of the same name take the same values.
    """

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._offsets: dict[object, Array] = defaultdict(lambda: rng.normal(size=_SETTINGS))
        self._seen: dict[str, Array] = {}

    def twin(self, problem: Problem) -> str | None:
        """The name of an earlier model that this one cannot differ from on these answers, if there is one."""
        layout, entries, trend = problem.layout, problem.entries, dict(problem.model.trend)
        offsets = np.zeros((_SETTINGS, layout.copies, len(layout.coordinates)))
        for copy in range(layout.copies):
            for index, (parameter, groups, end) in enumerate(layout.coordinates):
                key = parameter.name, tuple(copy + group for group in groups), trend.get(parameter.name), end
                offsets[:, copy, index] = self._offsets[key]
        x = np.clip(layout.centre + _SPREAD * layout.spread * offsets, layout.low, layout.high)
        logs = [
            np.bincount(entries.row, entries.weight * own[entries.slot])
            for own in problem.log_probability(x, problem.search)
        ]
        chances = np.exp(logs / np.bincount(entries.row, entries.weight))
        for name, other in self._seen.items():
            if np.allclose(chances, other, _TOLERANCE, _TOLERANCE):
                return name
        self._seen[problem.model.name] = chances
        return None
