"""Response models for ratings and counts."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from blicket.inference.arrays import Array
from blicket.models.parameters import SPREAD, Parameter, Values, positive
from blicket.models.response_models.base import (
    Answers,
    Askings,
    Latent,
    ResponseModel,
    Terms,
    WithSlopes,
    factorize,
    normal_hazard,
)
from blicket.models.response_models.links import Link

_BINS = 400  # ratings finer than twice this are binned linearly, which keeps the terms few
_NEAREST = 1e-6  # that a mean rating comes to an end of the scale, so that no rating is impossible
_NEWTON_STEPS = 50  # at most; about six are needed
_MAX_LOG_COUNT = 25  # keeps a mean count finite
_RATING_SD = replace(positive("rating_sd", 0.2, 0.01, 3, 0.25, free=True), dispersion=True)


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


def _persons_share(values: Values) -> Array:
    """The share of the latent variance that lies between people, as it is for yes or no: (batch,)."""
    return values["person_sd"] ** 2 / (1 + values["person_sd"] ** 2)


class CensoredNormal(ResponseModel):
    """Ratings (Tobin 1958): what would fall beyond an end of the scale is rated at that end.

    The mean rating is the belief's place on the scale. `rating_sd` is the normal's, as a share of the scale.
    It is the whole spread: a person's offset takes its share, so no single rating's distribution changes.
    """

    has_tendency = True

    @staticmethod
    def parameters(link: Link) -> tuple[Parameter, ...]:
        return (*ResponseModel.parameters(link), _RATING_SD)

    def _share(self, ratings: Array) -> Array:
        return (ratings - self.answer_type.limits[0]) / np.ptp(self.answer_type.limits)

    def _rating(self, shares: Array) -> Array:
        return self.answer_type.limits[0] + np.ptp(self.answer_type.limits) * shares

    def expected(self, beliefs: Array, values: Values) -> Array:
        return self._rating(super().expected(beliefs, values))

    def variance(self, expected: Array, values: Values, is_mean: Array) -> Array:
        """A mean with no sd says nothing of the spread, so there `rating_sd` measures the misfit."""
        sd = values["rating_sd"][:, None]
        variance = (
            sd**2 if is_mean.all() else np.where(is_mean, sd**2, _latent_normal(self._share(expected), sd)[1])
        )
        return variance * np.ptp(self.answer_type.limits) ** 2

    def terms(self, answers: Answers) -> Terms:
        from scipy.special import log_ndtr

        if answers.is_summary:
            return super().terms(answers)
        rows, shares, weights = np.arange(len(answers.item)), self._share(answers.value), answers.people
        side = np.select([shares == 0, shares == 1], [-1, 1])
        if len(np.unique(shares)) > 2 * _BINS:
            below, part = np.divmod(shares * _BINS, 1)
            rows, shares, weights = np.tile(rows, 2), np.r_[below, below + 1] / _BINS, np.r_[1 - part, part]
        term, (item, share, side) = factorize(answers.item[rows], shares, side[rows])
        censored, sign = side != 0, side[side != 0, None, None]

        def arguments(beliefs: Array, values: Values) -> list[Array]:
            """The latent value is how far the person's centre is above the rating, in their own sds."""
            centre, between, within = self._normal(beliefs, values)
            unit = np.sqrt(2 * np.pi) * within[:, None] * np.ptp(self.answer_type.limits)
            loading = (between / within)[:, None]
            return [(centre[:, item] - share) / within[:, None], loading, np.log(unit) * ~censored]

        def given_latent(x: Array, log_unit: Array) -> WithSlopes:
            logs = -0.5 * x**2 - log_unit
            logs[:, censored] = log_ndtr(sign * x[:, censored])

            def slopes() -> list[Array]:
                by_latent = -x
                by_latent[:, censored] = sign * normal_hazard(x[:, censored], logs[:, censored])
                return [by_latent, np.array(-1.0)]

            return logs, slopes

        def log_probability(beliefs: Array, values: Values) -> Array:
            location, _, log_unit = arguments(beliefs, {**values, "person_sd": np.zeros(len(beliefs))})
            return given_latent(location[..., None, None], log_unit[..., None, None])[0][..., 0, 0]

        return Terms(rows, term, weights, log_probability, Latent(arguments, given_latent))

    def _normal(self, beliefs: Array, values: Values) -> tuple[Array, Array, Array]:
        """The normal's centre (batch, items), and its standard deviations between and within people (batch,)."""
        sd, between = values["rating_sd"], _persons_share(values)
        centre, _ = _latent_normal(self._share(self.expected(beliefs, values)), sd[:, None])
        return centre, sd * np.sqrt(between), sd * np.sqrt(1 - between)

    def simulate(self, beliefs: Array, values: Values, askings: Askings, rng: np.random.Generator) -> Array:
        (centre, between, within), row = self._normal(beliefs, values), askings.row
        latent = rng.normal(centre[row, askings.item] + between[row] * askings.tendency, within[row])
        # As on a slider of a hundred steps, on which only the censored reach the ends.
        inside = self._rating(latent.round(2).clip(0.01, 0.99)).round(10)
        return np.select([latent <= 0, latent >= 1], list(self.answer_type.limits), inside)


class StrengthRating(CensoredNormal):
    """Ratings of a cause's strength, whose mean is the strength's place on the scale.

    A scale with a negative part keeps the sign. Any other takes the size, or its lowest rating where people were
    asked about one direction and the strength goes in the other.
    """

    @staticmethod
    def parameters(link: Link) -> tuple[Parameter, ...]:
        return (_RATING_SD,)

    @cached_property
    def _signs(self) -> Array:
        return np.array(
            [{"generative": 1, "preventive": -1}.get(item.episode.setup, 0) for item in self.items]
        )

    def expected(self, beliefs: Array, values: Values) -> Array:
        strength = beliefs[:, :: beliefs.shape[1] // len(self.items)]  # a link may ask for further columns
        low, high = self.answer_type.limits
        if low < 0:
            return (strength * np.where(strength < 0, -low, high)).clip(low, high)
        return self._rating(np.where(self._signs, np.maximum(strength * self._signs, 0), np.abs(strength)))


def _negative_binomial(counts: Array, mean: Array, shape: Array) -> Array:
    """The log probability."""
    from scipy.special import gammaln

    ways = gammaln(counts + shape) - gammaln(shape) - gammaln(counts + 1)
    return ways - shape * np.log1p(mean / shape) - counts * np.log1p(shape / mean)


class NegativeBinomial(ResponseModel):
    """Counts, whose log mean rises with the log odds of the belief.

    A person's offset on the log mean takes its share of the overdispersion, so a count's mean and variance stay.
    """

    has_tendency = True

    @staticmethod
    def parameters(link: Link) -> tuple[Parameter, ...]:
        return (
            *link.log_odds_parameters,
            Parameter("count_intercept", 1, -5, 10, centre=1, spread=3, free=True),
            Parameter("count_slope", 0.5, 0, 5, centre=0.5, spread=SPREAD, allowed="[0, inf)", free=True),
            replace(positive("count_shape", 3, 0.05, 1000, 3, free=True), dispersion=True),
        )

    def expected(self, beliefs: Array, values: Values) -> Array:
        intercept, slope = values["count_intercept"][:, None], values["count_slope"][:, None]
        log_mean = intercept + slope * self.link.log_odds(beliefs, values)
        return np.exp(np.clip(log_mean, -_MAX_LOG_COUNT, _MAX_LOG_COUNT))

    def log_probability(self, answers: Array, expected: Array, values: Values) -> Array:
        return _negative_binomial(answers, expected, values["count_shape"][:, None])

    def latent(self, item: Array, answers: Array) -> Latent:
        """The latent value is the log of the person's mean count."""
        from scipy.special import digamma

        counts = answers[:, None, None]

        def arguments(beliefs: Array, values: Values) -> list[Array]:
            sd, shape = (own[:, None] for own in self._between_and_within(values))
            return [np.log(self.expected(beliefs, values))[:, item] - sd**2 / 2, sd, shape]

        def log_probability(x: Array, shape: Array) -> WithSlopes:
            mean = np.exp(x)

            def slopes() -> list[Array]:
                surplus, ways = (counts - mean) / (shape + mean), digamma(counts + shape) - digamma(shape)
                return [shape * surplus, ways - np.log1p(mean / shape) - surplus]

            return _negative_binomial(counts, mean, shape), slopes

        return Latent(arguments, log_probability)

    @staticmethod
    def _between_and_within(values: Values) -> tuple[Array, Array]:
        """The standard deviation of people's log means, and the shape of one person's counts: (batch,)."""
        total, between = np.log1p(1 / values["count_shape"]), _persons_share(values)
        return np.sqrt(between * total), 1 / np.expm1((1 - between) * total)

    def variance(self, expected: Array, values: Values, is_mean: Array) -> Array:
        return expected + expected**2 / values["count_shape"][:, None]

    def stabilised(self, expected: Array, values: Values) -> Array:
        root = np.sqrt(values["count_shape"].mean())
        return root * np.arcsinh(np.sqrt(expected) / root)

    def simulate(self, beliefs: Array, values: Values, askings: Askings, rng: np.random.Generator) -> Array:
        sd, shape = (own[askings.row] for own in self._between_and_within(values))
        mean = self.expected(beliefs, values)[askings.row, askings.item]
        mean = mean * np.exp(sd * askings.tendency - sd**2 / 2)
        return rng.negative_binomial(shape, shape / (shape + mean))
