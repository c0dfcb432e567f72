"""Design utilities: quick estimates of what a design is worth, for a search that must score thousands.

Predictions are compared after a variance-stabilising transform, under which twice the squared distance between
two is about the Kullback-Leibler divergence between them for one participant. They are then whitened, since a
person's tendency hides a shift in all their answers, and sharpens a contrast between them.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from blicket.errors import BlicketError
from blicket.fitting.differences import Stencil
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.learner import Search
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values
from blicket.models.response_models.base import PERSON_SD
from blicket.planning.nuisances import NUISANCES
from blicket.planning.simulate import GeneratingModel, draw_plausible
from blicket.study import Condition, Study

TARGET = 0.9  # the chance of choosing the true model
_SIZES = np.geomspace(1, 1e7, 113)  # participants, sixteen to a factor of ten
_TRUE_DRAWS = 48  # of a generating model's uncertain parameters
_SETTINGS_EACH, _MOST_SETTINGS = 40, 200  # of a rival's parameters, for each free one and in all
_SAFE_SAVING = (
    5  # AIC picks a true model with this many fewer parameters nine times in ten, whatever the design
)
_HOPELESS = 1e-12  # a chance; where the models agree, AIC may never pick the true one
_RIDGE = 0.003  # keeps a projection near the settings that span it
_INFORMATION_DRAWS = 12  # settings at which Fisher information is averaged
_STEP = 0.02  # for derivatives; large, since the search's predictions are rough


class Predicted(NamedTuple):
    """What the models say of one phase's questions."""

    batches: list[Array]  # each one's stabilised predictions: (settings, cells)
    correlations: Array  # (cells,): between two of one person's answers


class Utility:
    """Scores a design whose arms get equal numbers of participants. Lower is better."""

    batches: list[tuple[Model, Values]]  # the settings at which each model predicts

    def __init__(self, truths: Sequence[GeneratingModel], example: Study, seed: int) -> None:
        self.example, self.seed = example, seed
        self.person_sd = float(np.mean([truth.model[PERSON_SD.name].value for truth in truths]))

    def predict(self, condition: Condition, refinement: int) -> Predicted:
        """For the questions of its last phase."""
        study, found = Study((condition,), scale=self.example.scale), []
        items = [item for item in study.items if item.phase == len(condition.phases) - 1]
        for model, values in self.batches:
            bound = BoundModel(model, study, items, self.seed)
            found.append(bound.stabilised(bound.batch(values), Search(frozenset(values), refinement)))
        return Predicted(found, bound.correlations(self.person_sd))

    def __call__(self, arms: Sequence[Sequence[Predicted]]) -> float:
        """From what `predict` gave for each phase of each arm."""
        whitened = []
        for arm in arms:
            whitening = _whitening(np.concatenate([own.correlations for own in arm])) / np.sqrt(len(arms))
            whitened.append(
                [np.hstack(own) @ whitening for own in zip(*(c.batches for c in arm), strict=True)]
            )
        return self._score([np.hstack(parts) for parts in zip(*whitened, strict=True)])

    def _score(self, predictions: list[Array]) -> float:
        raise NotImplementedError


def _whitening(correlations: Array) -> Array:
    """The matrix that makes one person's answers uncorrelated, where a single factor links them."""
    covariance = np.sqrt(np.outer(correlations, correlations)) + np.diag(1 - correlations)
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _free(model: Model, study: Study) -> list[Parameter]:
    """The free parameters, but for `person_sd`, which every model has and which moves no prediction."""
    return [parameter for parameter in BoundModel(model, study).free if parameter.name != PERSON_SD.name]


class Separation(Utility):
    """About how many participants, in all, it takes for AIC to pick each true model nine times in ten.

    As in T-optimal design (Atkinson & Fedorov 1975), the rival moves to its nearest setting for each true one.
    A model's batch has its true settings, and then others that span its range of predictions.
    """

    def __init__(self, truths: Sequence[GeneratingModel], example: Study, seed: int) -> None:
        super().__init__(truths, example, seed)
        rng = np.random.default_rng(seed)
        # A spread moves no mean, and spanning it would put each model's predictions in different units.
        free = [[p for p in _free(truth.model, example) if not p.dispersion] for truth in truths]
        self.free = list(map(len, free))
        pairs = permutations(range(len(truths)), 2)
        self.pairs = [
            (true, rival) for true, rival in pairs if self.free[rival] - self.free[true] < _SAFE_SAVING
        ]
        self.batches, self.true_rows = [], []
        for index, truth in enumerate(truths):
            is_true, is_rival = (index in side for side in zip(*self.pairs, strict=True))
            drawn = truth.draw(_TRUE_DRAWS, rng)
            rows = (_TRUE_DRAWS if drawn else 1) if is_true else 0
            count = min(_SETTINGS_EACH * self.free[index], _MOST_SETTINGS if is_rival else _TRUE_DRAWS)
            values = {
                p.name: np.r_[
                    drawn.get(p.name, np.full(rows, p.value if p.name in NUISANCES else p.start))[:rows],
                    _spanning(p, count, self.free[index], rng),
                ]
                for p in free[index]
            }
            self.batches.append((truth.model, values))
            self.true_rows.append(rows)

    def _score(self, predictions: list[Array]) -> float:
        worst = np.maximum.accumulate(
            np.min([self._chance(predictions, *pair) for pair in self.pairs], axis=0)
        )
        if worst[-1] < TARGET:
            return float(_SIZES[-1] / max(worst[-1], _HOPELESS))
        return float(np.exp(np.interp(TARGET, worst, np.log(_SIZES))))

    def _chance(self, predictions: list[Array], true: int, rival: int) -> Array:
        """At each size, that AIC prefers the true model. The log likelihood ratio is about normal (Vuong 1989)."""
        points = predictions[true][: self.true_rows[true]]
        divergence = _SIZES[:, None] * 2 * _squared_distances(points, predictions[rival], self.free[rival])
        # AIC charges 1 for each parameter, and each effective one gains 1/2 by fitting noise.
        own, other = (
            _effective_parameters(predictions[i][self.true_rows[i] :], self.free[i]) for i in (true, rival)
        )
        overfit = (own - other)[:, None] / 2
        lead = divergence + overfit - self.free[true] + self.free[rival]
        return ndtr(lead / np.sqrt(2 * divergence + np.abs(overfit) + 1e-12)).mean(1)


def _spanning(parameter: Parameter, count: int, free: int, rng: np.random.Generator) -> Array:
    """A grid over a lone parameter's range, or plausible values for one of several.

    A rival will take a nuisance as far as a fit's prior lets it, so those are spread that widely.
    """
    if free == 1:
        low, high = parameter.bounds
        return parameter.from_scale(np.linspace(low, high, count))
    return draw_plausible(parameter, count, rng, 1 if parameter.name in NUISANCES else 0.5)


def _effective_parameters(settings: Array, free: int) -> Array:
    """At each size, in how many directions a model's plausible settings can follow the noise in the answers."""
    if not free:
        return np.zeros(len(_SIZES))
    variances = np.linalg.svd(settings - settings.mean(0), compute_uv=False)[:free] ** 2 / len(settings)
    return (1 - 1 / (1 + 4 * np.outer(_SIZES, variances)) ** 2).sum(1)


def _squared_distances(points: Array, settings: Array, free: int) -> Array:
    """From points to the surface on which a rival's settings lie, which is taken as flat between the nearest."""
    offsets = settings - points[:, None]
    nearest = np.argsort((offsets**2).sum(2), axis=1)[:, : 2 if free == 1 else 2 * free + 1]
    offsets = np.take_along_axis(offsets, nearest[:, :, None], 1)
    gap, edges = offsets[:, 0], offsets[:, 1:] - offsets[:, :1]
    if edges.size:
        gram = edges @ edges.mT
        ridge = _RIDGE * np.einsum("bii->b", gram) / gram.shape[1] + 1e-12
        moves = np.linalg.solve(gram + ridge[:, None, None] * np.eye(gram.shape[1]), -edges @ gap[:, :, None])
        gap = gap + (moves.clip(0 if free == 1 else -1, 1) * edges).sum(1)
    return np.minimum((gap**2).sum(1), (offsets[:, 0] ** 2).sum(1))


class Precision(Utility):
    """A parameter's standard error on its scale, from Fisher information averaged over plausible settings.

    This is Bayesian c-optimal design (Chaloner & Verdinelli 1995).
    """

    def __init__(
        self, truth: GeneratingModel, name: str, participants: int, example: Study, seed: int
    ) -> None:
        super().__init__([truth], example, seed)
        model, rng = truth.model.free(name), np.random.default_rng(seed)
        free, drawn = _free(model, example), truth.draw(_INFORMATION_DRAWS, rng)
        if model[name] not in free:
            raise BlicketError(f"{name} has no effect on the mean answers here. Choose another parameter.")
        self.index, self.participants = free.index(model[name]), participants
        self.prior_precision = np.diag([p.spread**-2 for p in free])
        x = [
            p.to_scale(drawn[p.name] if p.name in drawn else draw_plausible(p, _INFORMATION_DRAWS, rng))
            for p in free
        ]
        self.stencil = Stencil.at(np.stack(x, 1), _STEP, np.array([p.bounds[1] for p in free]))
        self.batches = [
            (model, {p.name: p.from_scale(self.stencil.points[..., i]).ravel() for i, p in enumerate(free)})
        ]

    def _score(self, predictions: list[Array]) -> float:
        slopes = self.stencil.jacobian(predictions[0].reshape(*self.stencil.points.shape[:2], -1))
        information = 4 * self.participants * slopes @ slopes.mT + self.prior_precision
        return float(np.sqrt(np.linalg.inv(information)[:, self.index, self.index].mean()))
