"""Derivatives by forward differences, with all the points of a batch evaluated in one call."""

from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array


class Stencil(NamedTuple):
    """`points` (1 + dimensions, …, dimensions) are some positions, and then those moved along each dimension."""

    points: Array
    steps: Array

    @staticmethod
    def at(x: Array, step: float, high: Array) -> "Stencil":
        """A step that would cross an upper bound is taken backward."""
        steps = np.where(x + step > high, -step, step)
        directions = np.eye(x.shape[-1]).reshape(x.shape[-1], *[1] * (x.ndim - 1), x.shape[-1])
        return Stencil(np.concatenate([x[None], x + steps * directions]), steps)

    def jacobian(self, found: Array) -> Array:
        """From a function's values at the points (1 + dimensions, …, outputs) to (…, dimensions, outputs)."""
        return np.moveaxis(found[1:] - found[0], 0, -2) / self.steps[..., None]
