"""Stencils: a point and a tiny step from it in each direction, all evaluated in one call.

Integrals, which are what costs, are taken at the first point alone and differentiated exactly (see
`models.learner.Search`). The steps carry the chain rule through the closed forms on either side of them, such as
a parameter's scale and the link, and through users' own functions.
"""

from typing import NamedTuple

import numpy as np

from blicket.inference.arrays import Array

STEP = 1e-6  # about the relative error that it leaves in a derivative


class Stencil(NamedTuple):
    """The points at which to evaluate a function, to get its derivatives at positions x (…, dimensions).

    `points` (1 + dimensions, …, dimensions) is x, and then x moved along each dimension in turn by `steps`.
    """

    points: Array
    steps: Array

    @staticmethod
    def at(x: Array, step: float, high: Array) -> Stencil:
        """The stencil at x. A step that would cross the upper bound `high` is taken backward."""
        steps = np.where(x + step > high, -step, step)
        directions = np.eye(x.shape[-1]).reshape(x.shape[-1], *[1] * (x.ndim - 1), x.shape[-1])
        return Stencil(np.concatenate([x[None], x + steps * directions]), steps)

    @property
    def operator(self) -> Array:
        """The matrix that takes values at the points to derivatives: (…, 1 + dimensions, dimensions)."""
        inverse = 1 / self.steps[..., None, :]
        return np.concatenate([-inverse, inverse * np.eye(self.steps.shape[-1])], -2)

    def jacobian(self, outputs: Array) -> Array:
        """From a function's values at the points (1 + dimensions, …, outputs) to (…, dimensions, outputs)."""
        return np.moveaxis(outputs[1:] - outputs[0], 0, -2) / self.steps[..., None]
