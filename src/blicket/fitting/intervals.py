"""How far an estimate can be trusted: the bootstrap, and the profile likelihood.

The bootstrap is the stratified, nonparametric one, with people as its units (Efron & Tibshirani 1993). The
profile likelihood shows which coefficients the answers leave without a limit (Raue et al. 2009).
"""

from collections.abc import Iterator

import numpy as np

from blicket.fitting.dataset import Dataset
from blicket.fitting.objective import Objective
from blicket.fitting.search import maximise
from blicket.inference.arrays import Array
from blicket.models.response_models.base import factorize

_CRITICAL = 1.92  # half the 95th percentile of chi-squared with one degree of freedom
_FLAT = 0.05  # a drop in the log likelihood that is within the error of profiling
_FAR = 0.2  # share of its range by which an end must be away, for a coefficient to be undetermined
_SLIGHT_PRIOR = 0.002  # its weight in a profile, which keeps the other coefficients from wandering
_STAGES = (0.2, 0.45, 0.7, 1)  # shares of the way to an end, so that a profile follows the ridge out


def bootstrap(objective: Objective, x: Array, count: int) -> Array:
    """The optimum for each of `count` resamples, starting from the dataset's own: (count × blocks, coefficients).

    The prior's centre is redrawn too, as in randomised maximum likelihood (Oliver, He & Reynolds 1996). Otherwise
    a coefficient that the answers leave open would sit at the centre every time, and its interval look narrow.
    """
    rng, design = np.random.default_rng([objective.seed, 1]), objective.design
    starts = np.tile(x, (count, 1))
    centres = rng.normal(design.centre, design.spread, starts.shape)
    resample = _resample_cells if objective.dataset.answers.is_summary else _resample_people
    by_answer = objective.answer_weights.T.tocsr()
    weights = np.array([by_answer @ times for times in resample(objective.dataset, count, rng)])
    return maximise(
        objective, weights.reshape(len(starts), -1), starts[None], tolerance=1e-3, prior_centre=centres
    )[0]


def _resample_people(dataset: Dataset, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """For each resample, how many times each answer counts. Individuals are drawn within their strata."""
    stratum = dataset.strata()
    members, sizes = np.argsort(stratum, kind="stable"), np.bincount(stratum)
    first, size = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
    for _ in range(count):
        yield np.bincount(members[first + rng.integers(size)], minlength=len(members))[dataset.individual]


def _resample_cells(dataset: Dataset, count: int, rng: np.random.Generator) -> Iterator[Array]:
    """The same for summaries, which have no individuals: each item's answers are resampled independently.

    A mean that was published without a standard deviation is one unit, drawn from among its group's such means.
    """
    answers = dataset.answers
    units = np.where(answers.is_mean, 1, answers.people)
    stratum, _ = factorize(dataset.group, np.where(answers.is_mean, -1, answers.item))
    drawn = np.empty((count, len(units)))
    for rows in (np.flatnonzero(stratum == code) for code in range(stratum.max() + 1)):
        drawn[:, rows] = rng.multinomial(round(units[rows].sum()), units[rows] / units[rows].sum(), count)
    yield from drawn / units


def statuses(objective: Objective, x: Array, profile: bool) -> tuple[Array, Array]:
    """Each coefficient's status (blocks, coefficients), and whether its interval is open below and above (2, …).

    It is open on a side if the profile likelihood at that end of the range is not significantly below the best.

    - `undetermined`: it is open toward an end that is far from the estimate.
    - `at a bound`: the estimate is at an end, or that end fits as well.
    - `estimated`: neither. Without the `profile` this cannot be told, and the status is `unchecked`.
    """
    design = objective.design
    ends = np.stack([design.low, design.high])[:, None]
    at_end = np.abs(ends - x) <= 1e-6
    if not profile or not design.coefficients:
        return np.where(at_end.any(0), "at a bound", "unchecked"), np.zeros_like(at_end)
    drop = _profile_drop(objective, x)
    is_open, far = at_end | (drop < _CRITICAL), np.abs(ends - x) > _FAR * (design.high - design.low)
    cases = [(is_open & far).any(0), (at_end | (drop < _FLAT)).any(0)]
    return np.select(cases, ["undetermined", "at a bound"], "estimated"), is_open


def _profile_drop(objective: Objective, x: Array) -> Array:
    """How far the profile likelihood falls at each end of each coefficient's range: (2, blocks, coefficients).

    The coefficient is held at points ever nearer to the end, while the others are refitted from where they last
    were. A profile that has fallen by twice the critical value is not followed further, and its drop is infinite.
    """
    design, weights = objective.design, objective.weights()
    best = maximise(objective, weights, x[None], tolerance=1e-3, prior_weight=_SLIGHT_PRIOR)[1]
    side, block, held = np.indices((2, *x.shape)).reshape(3, -1)  # a problem for each
    is_held, end = np.eye(x.shape[1], dtype=bool)[held], np.stack([design.low, design.high])[side]
    position, value = x[block], best[block]
    for share in _STAGES:
        alive = value > best[block] - 2 * _CRITICAL
        value[~alive] = -np.inf
        if not alive.any():
            break
        reached = x[block] + share * (end - x[block])
        low, high = (np.where(is_held, reached, bound)[alive] for bound in (design.low, design.high))
        position[alive], value[alive] = maximise(
            objective,
            weights[block[alive]],
            position[None, alive],
            tolerance=0.01,
            prior_weight=_SLIGHT_PRIOR,
            bounds=(low, high),
        )
    value = value.reshape(2, *x.shape)
    return np.maximum(best, value.max((0, 2)))[:, None] - value
