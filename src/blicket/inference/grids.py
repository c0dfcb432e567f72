"""First guesses at a grid: where a prior and a form need nodes, and how closely."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.inference.forms import Form
from blicket.inference.priors import Prior
from blicket.inference.quadrature import Grid, Transform, continuous_axis, discrete_axis

TOLERANCE = 3e-4  # on the alternating sum, for an error of about 1e-7
_SPACING = 0.8  # in standard deviations of the posterior's peak; this usually meets the tolerance at once
_BASE_CURVATURE = 3.5  # what the transformation and the form add to that peak's curvature
_CURVATURE_PER_EVENT = 0.04  # what an event adds
_MANY_EVENTS, _EXTRA_PER_EVENT = 40, 0.16  # each event beyond that many adds this much more
_MAX_FIRST_AXIS = 100_000  # nodes, which leaves room to refine

_MARGIN, _MIN_REACH = 2, 3  # a transformation is linear this far past the priors' modes, and past zero
_BIAS_CUTOFF, _GAIN_CUTOFF = 5, 8  # nats into their priors' tails lie the largest values that shape the grid
_STEP_WIDTH = 3  # divided by the gain, the range of bias over which the logistic form goes from off to on
_RULE_WIDTH = 1e-9  # a rule jumps, so the error is about the prior mass within this width


def node_spacing(curvature: Array | float, events: float) -> Array:
    """A spacing fine enough for a prior's curvature and that many events.

    It is _SPACING / sqrt(the posterior's curvature), by an empirical estimate of that curvature, which is only a
    first guess. It is rounded down to a geometric grid of eight steps a doubling, so that cached axes are reused.
    """
    extra = _EXTRA_PER_EVENT * max(events - _MANY_EVENTS, 0)
    wanted = _SPACING / np.sqrt(curvature + _BASE_CURVATURE + _CURVATURE_PER_EVENT * events + extra)
    return 2 ** (np.floor(8 * np.log2(wanted)) / 8)


def transforms(
    form: Form, first: Prior, second: Prior, widest: int, asks_rule: bool, blur: float = 1
) -> list[Transform | None]:
    """For each parameter, a scale on which the integrand is smooth under all these priors; None for a choice."""
    if first.extreme or second.extreme:
        raise BlicketError("a prior is too narrow or too extreme to integrate. Use a more moderate one.")
    found: list[Transform | None] = []
    for axis, prior in enumerate((first, second)):
        if prior.kind == "choice":
            found.append(None)
            continue
        low = min(prior.mode.min() - _MARGIN, -_MIN_REACH)
        high = max(prior.mode.max() + _MARGIN, _MIN_REACH) if prior.kind == "beta" else 0
        steps: tuple[tuple[int, float], ...] = ()
        if form.logistic and axis == 0:
            low = min(low, -second.tail_bounds(_BIAS_CUTOFF)[1])  # a gain matters once it reaches 1 / bias
        elif form.logistic:
            width, steps = _bias_steps(first, widest, asks_rule, blur)
            low = min(low, math.log(width) - 1)
        found.append(Transform(prior.kind, math.floor(low), math.ceil(high), steps))
    return found


def _bias_steps(
    gain: Prior, widest: int, asks_rule: bool, blur: float
) -> tuple[float, tuple[tuple[int, float], ...]]:
    """The width of the logistic form's steps, and the (place, width) of each along the bias.

    At a high gain the likelihood steps wherever the bias passes a number of blickets on the machine. The
    machine's rule jumps at a bias of 1 and of 2, which needs nodes far closer still. A rough answer can take the
    steps as `blur` times wider than they are.
    """
    log_gain = gain.tail_bounds(_GAIN_CUTOFF)[1]
    width = 2.0 ** min(-1, math.floor(math.log2(blur * _STEP_WIDTH) - log_gain / math.log(2)))
    jumps = 2 if asks_rule else 0
    places = range(1, max(widest, jumps) + 1)
    return width, tuple((n, _RULE_WIDTH if n <= jumps else width) for n in places)


@lru_cache(maxsize=256)
def covering_grid(
    form: Form,
    pair: tuple[Prior, Prior],
    shape: tuple[int, bool],
    events: int,
    cutoff: float,
    coarsening: int,
    looseness: float,
) -> Grid | None:
    """A grid that covers these priors out to the cutoff, or None if it would be too large.

    `shape` is an integrand's `widest` and `asks_rule`, and `looseness` its tolerance in units of the usual one.
    Episodes of about one size get the same grid, and so can share their tables.
    """
    # For a normal peak, the log of the error goes as one over the square of the spacing.
    axes, widening = [], coarsening / math.sqrt(1 + math.log(looseness) / math.log(TOLERANCE))
    for prior, transform in zip(pair, transforms(form, *pair, *shape, looseness**0.5), strict=True):
        if transform is None:
            axes.append(discrete_axis(prior.atoms))
            continue
        spacing = float(node_spacing(prior.curvature.max(), events))
        if transform.steps:  # a narrow prior's fine spacing would be wasted on them
            transform = replace(
                transform, stretch=2 ** math.ceil(math.log2(spacing / node_spacing(0, events)))
            )
        first, last = transform.index_range(widening * spacing, prior.tail_bounds(cutoff))
        if last - first > _MAX_FIRST_AXIS:
            return None
        axes.append(continuous_axis(transform, widening * spacing, first, last))
    return axes[0], axes[1]
