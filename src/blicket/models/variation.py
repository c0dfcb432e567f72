"""How people differ, as quadrature rules: points that stand for people, and the share of people at each.

A person has a *tendency* u ~ Normal(0, 1), which tilts all their answers and needs no new beliefs. On request they
also have a *variant* of the model: their kind in a mixture, and their own values of any parameters that vary.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array, safe_log
from blicket.models.mixture import Mixture
from blicket.models.model import Model
from blicket.models.parameters import Values, batch_size

MAX_LEVEL = 10  # each level doubles the order of the rules
MEAN_LEVEL = 3  # serves for a mean over people, and for simulating them
_TENDENCY_ORDER, _VARYING_ORDER = 16, 12  # at level 0
_MOST_VARYING_ORDER = {1: 384, 2: 96}  # by the number of parameters that vary, since the rules multiply
# Points with less weight are dropped. An outlier's likelihood can lie far out in the tendency's tail.
_LEAST_TENDENCY_WEIGHT, _LEAST_VARYING_WEIGHT = 1e-16, 1e-7


@cache
def gauss_hermite(order: int, dimensions: int, least: float) -> tuple[Array, Array]:
    """The product rule for a standard normal: points (points, dimensions), and the logs of their weights."""
    from scipy.special import roots_hermitenorm

    points, weights = roots_hermitenorm(order)
    index = np.indices([order] * dimensions).reshape(dimensions, -1).T
    weights = (weights / weights.sum())[index].prod(1)
    kept = weights > least
    return points[index[kept]], np.log(weights[kept] / weights[kept].sum())


def tendencies(level: int) -> tuple[Array, Array]:
    """The rule for the tendency: its points, and the logs of their weights."""
    points, log_weights = gauss_hermite(int(_TENDENCY_ORDER * 2**level), 1, _LEAST_TENDENCY_WEIGHT)
    return points[:, 0], log_weights


class Variants(NamedTuple):
    """Each row of a batch, spread out into the variants that people can have."""

    values: Values  # (batch × variants,): the variants of one row are next to each other
    log_weights: Array  # (batch, variants)
    kind: Array  # (variants,)

    def mean(self, outputs: Array) -> Array:
        """Over people, of some (batch × variants, columns): (batch, columns)."""
        return np.einsum("bv,bvc->bc", np.exp(self.log_weights), outputs.reshape(*self.log_weights.shape, -1))


def has_variants(model: Model) -> bool:
    return bool(model.varying) or isinstance(model.learner, Mixture)


def count_nodes(model: Model, has_tendency: bool, level: int) -> tuple[int, int]:
    """The number of variants, and of pairs of a variant and a tendency."""
    count = len(variants(model, model.batch(), max(level, MEAN_LEVEL)).kind) if has_variants(model) else 1
    return count, count * (len(tendencies(level)[0]) if has_tendency else 1)


def variants(model: Model, values: Values, level: int) -> Variants:
    """A model whose people differ only in their tendency has one variant, which is the batch itself."""
    size, varying = batch_size(values), [name for name in model.varying if name in values]
    points, log_weights = np.zeros((1, 0)), np.zeros(1)
    if varying:
        order = min(int(_VARYING_ORDER * 2**level), _MOST_VARYING_ORDER[len(varying)])
        points, log_weights = gauss_hermite(order, len(varying), _LEAST_VARYING_WEIGHT)
    mixture = model.learner if isinstance(model.learner, Mixture) else None
    log_shares = safe_log(mixture.shares(values)) if mixture else np.zeros((size, 1))
    kind, point = np.indices((log_shares.shape[1], len(points))).reshape(2, -1)
    own = {name: np.repeat(column, len(kind)) for name, column in values.items()}
    for name, z in zip(varying, points[point].T, strict=True):
        parameter, median = model[name], own[name]
        drawn = parameter.from_scale(parameter.to_scale(median) + own[f"{name}_sd"] * np.tile(z, size))
        # People beyond the parameter's range are put at its end, where the learner is known to be accurate.
        own[name] = drawn.clip(np.minimum(parameter.low, median), np.maximum(parameter.high, median))
    if mixture:
        own = mixture.as_kind(own, np.tile(kind, size))
    return Variants(own, log_shares[:, kind] + log_weights[point], kind)
