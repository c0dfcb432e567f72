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
_NEAREST = 1e-6  # that a mean rating comes to an end of the scale, so that no rating is impossible
_NEWTON_STEPS = 50  # at most; about six are needed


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


def _clipped_moments(centre: Array, sd: Array) -> tuple[Array, Array, Array]:
    """Of a normal variable clipped to [0, 1]: the mean, the variance, and the chance of not being clipped."""
    from scipy.special import ndtr

    z = np.stack([centre, centre - 1]) / sd
    above, density = ndtr(z), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    excess = sd * (z * above + density)  # E[max(x - end, 0)] at each end
    square = sd * (z * excess + sd * above)
    mean = excess[0] - excess[1]
    return mean, square[0] - square[1] - 2 * excess[1] - mean**2, above[0] - above[1]


def _latent_normal(mean: Array, sd: Array) -> tuple[Array, Array]:
    """The centre of the normal whose clipped values have this mean, and those values' variance.

    The log of the clipped mean is concave in the centre, so Newton's method converges from any start.
    """
    near = np.maximum(np.minimum(mean, 1 - mean), _NEAREST)  # by symmetry, from the nearer end
    centre = near
    for _ in range(_NEWTON_STEPS):
        reached, variance, slope = _clipped_moments(centre, sd)
        error = np.log(reached / near)
        centre = centre - error * reached / slope
        if np.abs(error).max() < 1e-9:
            break
    return np.where(mean > 0.5, 1 - centre, centre), variance


class Rating(Rule):
    """A censored normal (Tobin 1958): what would fall beyond an end of the scale is rated at that end.

    The mean rating is the belief's place on the scale. `rating_sd` is the normal's, as a share of the scale.
    """

    def expected(self, beliefs: Array, values: Values) -> Array:
        assert self.scale
        return self.scale[0] + (self.scale[1] - self.scale[0]) * super().expected(beliefs, values)

    def tally(self, answers: Answers) -> Tally:
        from scipy.special import log_ndtr

        assert self.scale
        low, width = self.scale[0], self.scale[1] - self.scale[0]
        summary, without_sd = answers.sitting[0] < 0, np.isnan(answers.sd)
        rows, points, weights, people = _points(answers)
        points = (points - low) / width
        end = (points == 1) * 1 - (points == 0)
        if len(np.unique(points)) > 2 * _STEPS:
            below, part = np.divmod(points * _STEPS, 1)
            rows, people, end = np.tile(rows, 2), np.tile(people, 2), np.tile(end, 2)
            points = np.concatenate([below, below + 1]) / _STEPS
            weights = np.concatenate([weights * (1 - part), weights * part])
        units, (item, value, size, end, bare) = distinct(
            answers.item[rows], points, people, end, without_sd[rows]
        )

        def log_probability(beliefs: Array, values: Values) -> Array:
            mean, sd = Rule.expected(self, beliefs, values), values["rating_sd"][:, None]
            centre, variance = _latent_normal(mean, sd)
            if summary:  # a bare mean says nothing of the spread, so `rating_sd` then measures the misfit
                variance = np.where(bare, sd**2, variance[:, item])
                return _log_normal(value, mean[:, item], variance / size) - np.log(width)
            logs, censored = _log_normal(value, centre[:, item], sd**2) - np.log(width), end != 0
            logs[:, censored] = log_ndtr(end[censored] * (centre[:, item[censored]] - value[censored]) / sd)
            return logs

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
        assert self.scale
        centre, _ = _latent_normal(super().expected(beliefs, values), values["rating_sd"][:, None])
        latent = rng.normal(centre[row, item], values["rating_sd"][row])
        # As on a slider of a hundred steps, on which only the censored reach the ends.
        shares = np.select([latent <= 0, latent >= 1], [0, 1], latent.round(2).clip(0.01, 0.99))
        return np.interp(shares, (0, 1), self.scale).round(10)


class Count(Rule):
    """A negative binomial whose log mean rises with the log likelihood ratio."""

    def expected(self, beliefs: Array, values: Values) -> Array:
        log_mean = values["count_intercept"][:, None] + values["count_slope"][:, None] * self.link.log_odds(
            beliefs, values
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
