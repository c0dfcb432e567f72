"""Telling when two names stand for one model, as far as a study can show."""

from collections import defaultdict

import numpy as np

from blicket.fitting.objective import Objective
from blicket.inference.arrays import Array

_SETTINGS = 3  # at which each model is evaluated
_SPREAD = 0.3  # of the prior's, which keeps the settings ordinary and so quick to evaluate
_TOLERANCE = 1e-4  # above a search's error, and far below what any study could detect


class Equivalence:
    """Finds the models that give every answer the same probability whenever their parameters agree.

    Each is evaluated at a few random settings, in which parameters of the same name take the same values.
    A density depends on the answers' units, so the tolerance is relative to the greatest for each type.
    """

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._offsets: dict[object, Array] = defaultdict(lambda: rng.normal(size=_SETTINGS))
        self._seen: dict[str, Array] = {}

    def twin(self, objective: Objective) -> str | None:
        """The name of an earlier model that this one cannot differ from on these answers, if there is one."""
        design, weights, trend = objective.design, objective.likelihood_weights, dict(objective.model.trend)
        offsets = np.zeros((_SETTINGS, design.blocks, len(design.coefficients)))
        for block in range(design.blocks):
            for index, (parameter, groups, end) in enumerate(design.coefficients):
                key = parameter.name, tuple(block + group for group in groups), trend.get(parameter.name), end
                offsets[:, block, index] = self._offsets[key]
        x = np.clip(
            design.centre + _SPREAD * design.spread * np.concatenate(offsets), design.low, design.high
        )
        chances = np.exp((weights @ objective.log_probability(x, objective.search).T).T / weights.sum(1))
        types, codes = objective.dataset.answer_types()
        peaks = np.array([chances[:, codes == code].max(initial=0) for code in range(len(types))])
        for name, other in self._seen.items():
            if np.allclose(chances, other, _TOLERANCE, _TOLERANCE * peaks[codes]):
                return name
        self._seen[objective.model.name] = chances
        return None
