"""Quick estimates of what a design is worth, for a search that must score thousands.

Answers are placed so that twice the squared distance between two predictions is about the Kullback-Leibler
divergence between them for one participant.
"""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from blicket.analysis.recover import around
from blicket.analysis.simulate import Truth
from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.prepared import Prepared, items_of
from blicket.study import Condition, Study

_DRAWS = 48
_SIZES = np.geomspace(1, 1e7, 113)
_normal = np.vectorize(lambda z: (1 + math.erf(z / math.sqrt(2))) / 2)
_Z = np.linspace(-6, 6, 241)
_CDF = _normal(_Z)


def _placed(
    model: Model, values: dict[str, Array], condition: Condition, scale: tuple[float, float] | None, seed: int
) -> Array:
    prepared, batch = Prepared(model, items_of(Study((condition,))), scale, seed), model.batch(values)
    expected = prepared.expected(batch, Search(frozenset(values), -1))
    columns = []
    for column, (item, option) in zip(expected.T, prepared.cells, strict=True):
        if prepared.kinds[item] == "rating" and scale:
            columns.append(column / (2 * batch["rating_sd"].mean() * (scale[1] - scale[0])))
        elif prepared.kinds[item] == "count":
            root = np.sqrt(batch["count_shape"].mean())
            columns.append(root * np.arcsinh(np.sqrt(column) / root))
        else:
            columns += [np.sqrt(column)] + [np.sqrt(1 - column)] * (option is None)
    return np.stack(columns, 1)


class Merit:
    """Scores conditions that get equal numbers of participants. Lower is better."""

    def __init__(self, example: Study, seed: int) -> None:
        self.example, self.seed = example, seed
        self.batches: list[tuple[Model, dict[str, Array]]] = []

    def _free(self, model: Model) -> list[str]:
        return [
            p.name for p in Prepared(model, items_of(self.example), self.example.scale).parameters if p.free
        ]

    def placed(self, condition: Condition) -> list[Array]:
        return [
            _placed(model, values, condition, self.example.scale, self.seed) for model, values in self.batches
        ]

    def __call__(self, conditions: Sequence[list[Array]]) -> float:
        return self._score(
            [np.hstack(parts) / np.sqrt(len(conditions)) for parts in zip(*conditions, strict=True)]
        )

    def _score(self, places: list[Array]) -> float:
        raise NotImplementedError


class Separation(Merit):
    """About how many participants, in all, it takes for AIC to pick each truth nine times in ten.

    True parameters are drawn from their uncertainty, and the rival moves to its nearest setting for each.
    """

    def __init__(self, truths: Sequence[Truth], example: Study, seed: int) -> None:
        super().__init__(example, seed)
        rng, free = np.random.default_rng(seed), [self._free(truth.model) for truth in truths]
        # AIC picks a truth that has five fewer parameters over nine times in ten, whatever the design.
        pairs = [(a, b) for a, b in permutations(range(len(truths)), 2) if len(free[a]) - len(free[b]) > -5]
        self.pairs, self.rows = [], []
        used = {
            index: place for place, index in enumerate(sorted({index for pair in pairs for index in pair}))
        }
        for index in used:
            model, drawn = truths[index].model, truths[index].drawn(_DRAWS, rng)
            own = (_DRAWS if drawn else 1) * any(a == index for a, _ in pairs)
            others = min(40 * len(free[index]), 200 if any(b == index for _, b in pairs) else 48)
            values = {}
            for name in free[index]:
                p = model[name]
                wide = (
                    p.from_scale(np.linspace(p.bounds[0], p.bounds[1], others))
                    if len(free[index]) == 1
                    else around(p, others, rng)
                )
                start = p.centre if math.isnan(p.value) or not p.low <= p.value <= p.high else p.value
                values[name] = np.concatenate([drawn.get(name, np.full(_DRAWS, start))[:own], wide])
            self.batches.append((model, values))
            self.rows.append(own)
        self.pairs = [(used[a], used[b], len(free[a]), len(free[b])) for a, b in pairs]

    def _score(self, places: list[Array]) -> float:
        chances = []
        for truth, rival, truth_free, rival_free in self.pairs:
            evidence = (
                _SIZES[:, None] * 2 * _distances(places[truth][: self.rows[truth]], places[rival], rival_free)
            )
            # The log likelihood ratio is about normal. Each parameter is charged 1, and gains up to 1/2 by chance.
            luck = (
                _freedom(places[truth][self.rows[truth] :], truth_free)
                - _freedom(places[rival][self.rows[rival] :], rival_free)
            )[:, None] / 2
            z = (evidence + luck - truth_free + rival_free) / np.sqrt(2 * evidence + np.abs(luck) + 1e-12)
            chances.append(np.interp(z, _Z, _CDF).mean(1))
        worst = np.maximum.accumulate(np.min(chances, axis=0))
        if worst[-1] < 0.9:
            return float(_SIZES[-1] / worst[-1])
        return float(np.exp(np.interp(0.9, worst, np.log(_SIZES))))


def _freedom(settings: Array, free: int) -> Array:
    """At each size, in how many directions a model's plausible settings can follow the noise in the answers."""
    if not free:
        return np.zeros(len(_SIZES))
    variances = np.linalg.svd(settings - settings.mean(0), compute_uv=False)[:free] ** 2 / len(settings)
    return (1 - 1 / (1 + 4 * np.outer(_SIZES, variances)) ** 2).sum(1)


def _distances(points: Array, settings: Array, free: int) -> Array:
    """Squared distances from points to the surface on which a rival's settings lie."""
    offsets = settings - points[:, None]
    nearest = np.argsort((offsets**2).sum(2), axis=1)[:, : 2 if free == 1 else 2 * free + 1]
    offsets = np.take_along_axis(offsets, nearest[:, :, None], 1)
    gap, edges = offsets[:, 0], offsets[:, 1:] - offsets[:, :1]
    if edges.size:
        # Between its nearest settings the surface is taken as flat. The ridge keeps us near them.
        gram = edges @ edges.mT
        ridge = 0.003 * np.einsum("bii->b", gram) / gram.shape[1] + 1e-12
        moves = np.linalg.solve(gram + ridge[:, None, None] * np.eye(gram.shape[1]), -edges @ gap[:, :, None])
        gap = gap + (moves.clip(0 if free == 1 else -1, 1) * edges).sum(1)
    return np.minimum((gap**2).sum(1), (offsets[:, 0] ** 2).sum(1))


class Precision(Merit):
    """The standard error of a parameter on its scale, with the others fitted too, from Fisher information."""

    _STEP = 0.02

    def __init__(self, truth: Truth, name: str, participants: int, example: Study, seed: int) -> None:
        super().__init__(example, seed)
        model, rng = truth.model.free(name), np.random.default_rng(seed)
        self.free, self.participants = [model[own] for own in self._free(model)], participants
        if model[name] not in self.free:
            raise BlicketError(f"{name} has no effect on these questions. Choose another parameter.")
        self.index, drawn = self.free.index(model[name]), truth.drawn(12, rng)
        values = {}
        for index, p in enumerate(self.free):
            at = p.to_scale(drawn[p.name] if p.name in drawn else around(p, 12, rng)).clip(
                max=p.bounds[1] - self._STEP
            )
            values[p.name] = p.from_scale(
                np.add.outer(self._STEP * (np.arange(len(self.free) + 1) == index + 1), at)
            ).ravel()
        self.batches.append((model, values))

    def _score(self, places: list[Array]) -> float:
        found = places[0].reshape(len(self.free) + 1, 12, -1)
        slopes = (found[1:] - found[0]).swapaxes(0, 1) / self._STEP
        information = 4 * self.participants * slopes @ slopes.mT + np.diag([p.spread**-2 for p in self.free])
        return float(np.sqrt(np.linalg.inv(information)[:, self.index, self.index].mean()))
