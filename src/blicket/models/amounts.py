"""Response rules for ratings and counts."""

from dataclasses import replace

import numpy as np

from blicket.inference.arrays import Array
from blicket.models.parameters import Parameter, Values, positive
from blicket.models.rules import Answers, Rule, Tally, distinct

PARAMETERS = (
    replace(positive("rating_sd", 0.2, 0.01, 3, 0.25, free=True), answers=("rating",)),
    Parameter("count_intercept", 1, -5, 10, centre=1, spread=3, free=True, answers=("count",)),
    Parameter("count_slope", 0.5, 0, 5, centre=0.5, allowed="[0, inf)", free=True, answers=("count",)),
    replace(positive("count_shape", 3, 0.05, 1000, 3, free=True), answers=("count",)),
)
_STEPS = 400  # more distinct ratings than this are shared out between the steps on either side


def _points(answers: Answers) -> tuple[Array, Array, Array, Array]:
    """Rows as points under a normal curve: row, value, weight, and how many people each is the mean of.

    A mean with its sd has the same likelihood as two points, one on either side. A mean without one is a
    single, more precise, observation.
    """
    spread = ~np.isnan(answers.sd)
    rows = np.concatenate([np.arange(len(spread)), np.flatnonzero(spread)])
    offset = np.where(spread, answers.sd * np.sqrt(1 - 1 / answers.count), 0)
    points = np.concatenate([answers.value - offset, (answers.value + offset)[spread]])
    return (
        rows,
        points,
        np.where(spread, answers.count / 2, 1)[rows],
        np.where(spread, 1, answers.count)[rows],
    )


def _log_normal(value: Array, mean: Array, variance: Array) -> Array:
    return -0.5 * ((value - mean) ** 2 / variance + np.log(2 * np.pi * variance))


class Rating(Rule):
    """A rating is normal around the belief's place on the scale. `rating_sd` is a share of the scale."""

    def expected(self, beliefs: Array, values: Values) -> Array:
        assert self.scale
        return self.scale[0] + (self.scale[1] - self.scale[0]) * super().expected(beliefs, values)

    def tally(self, answers: Answers) -> Tally:
        assert self.scale
        width = self.scale[1] - self.scale[0]
        rows, points, weights, people = _points(answers)
        if len(np.unique(points)) > 2 * _STEPS:
            below, part = np.divmod(points * _STEPS / width, 1)
            rows, people = np.tile(rows, 2), np.tile(people, 2)
            points = np.concatenate([below, below + 1]) * width / _STEPS
            weights = np.concatenate([weights * (1 - part), weights * part])
        units, (item, value, size) = distinct(answers.item[rows], points, people)

        def log_probability(beliefs: Array, values: Values) -> Array:
            variance = (width * values["rating_sd"][:, None]) ** 2 / size
            return _log_normal(value, self.expected(beliefs, values)[:, item], variance)

        return Tally(rows, units, weights, log_probability)

    def simulate(
        self,
        beliefs: Array,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Draws from a Beta with the same mean and, where the scale leaves room, the same spread."""
        assert self.scale
        mean = np.clip(super().expected(beliefs, values)[row, item], 1e-6, 1 - 1e-6)
        size = np.maximum(mean * (1 - mean) / values["rating_sd"][row] ** 2 - 1, 0.05)
        shares = rng.beta(mean * size, (1 - mean) * size).round(2)
        return (self.scale[0] + (self.scale[1] - self.scale[0]) * shares).round(10)


class Count(Rule):
    """A negative binomial whose log mean rises with the log likelihood ratio."""

    def expected(self, beliefs: Array, values: Values) -> Array:
        log_mean = values["count_intercept"][:, None] + values["count_slope"][:, None] * self.link.log_ratio(
            beliefs
        )
        return np.exp(np.clip(log_mean, -25, 25))

    def tally(self, answers: Answers) -> Tally:
        from scipy.special import gammaln

        summary = bool((answers.count != 1).any())
        rows, points, weights, people = _points(answers)
        units, (item, value, size) = distinct(answers.item[rows], points, people)

        def log_probability(beliefs: Array, values: Values) -> Array:
            mean, shape = self.expected(beliefs, values)[:, item], values["count_shape"][:, None]
            if summary:  # only two moments are known
                return _log_normal(value, mean, (mean + mean**2 / shape) / size)
            ways = gammaln(value + shape) - gammaln(shape) - gammaln(value + 1)
            return ways - shape * np.log1p(mean / shape) - value * np.log1p(shape / mean)

        return Tally(rows, units, weights, log_probability)

    def simulate(
        self,
        beliefs: Array,
        values: Values,
        row: Array,
        item: Array,
        sitting: Array,
        rng: np.random.Generator,
    ) -> Array:
        mean, shape = self.expected(beliefs, values)[row, item], values["count_shape"][row]
        return rng.negative_binomial(shape, shape / (shape + mean))
