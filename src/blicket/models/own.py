"""Adapters for a user's own form or model, written as a plain function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from blicket.errors import BlicketError, at
from blicket.inference.arrays import Array, logit
from blicket.inference.forms import Form
from blicket.inference.priors import Prior
from blicket.models import forms
from blicket.models.causal import Causal
from blicket.models.learner import Beliefs, Learner, Query, Search
from blicket.models.model import Model
from blicket.models.parameters import Parameter, Values, beta_prior, gamma_prior
from blicket.study import Condition, Question


def own_form(activation: Callable[..., Any], **priors: float | tuple[str, float, float]) -> Model:
    """The hierarchical model with your own form, `activation(n, m, **parameters)`.

    It gives P(the machine activates) with `n` blickets on it and `m` among the phase's objects, and must
    accept NumPy arrays for its parameters. Each is a number, which fixes it, or its prior:
    `("gamma", mean, variance)` or `("beta", mean, size)`. At most two may have priors.
    """
    uncertain = {name: prior for name, prior in priors.items() if isinstance(prior, tuple | list)}
    if len(uncertain) > 2 or any(len(p) != 3 or p[0] not in ("gamma", "beta") for p in uncertain.values()):
        raise BlicketError('give at most two priors, each ("gamma", mean, variance) or ("beta", mean, size).')
    constants = {name: value for name, value in priors.items() if not isinstance(value, tuple | list)}
    parameters = [Parameter(name, value, value, value) for name, value in constants.items()]
    for name, (kind, mean, spread) in uncertain.items():
        pair = gamma_prior(name, mean, spread, mean) if kind == "gamma" else beta_prior(name, mean, spread)
        parameters += [replace(parameter.fixed_at(parameter.value), free=True) for parameter in pair]

    def log_odds(settings: dict[str, float], n: int, m: int, *nodes: Array) -> Array:
        chance = np.asarray(activation(n, m, **settings, **dict(zip(uncertain, nodes, strict=False))), float)
        if not ((chance >= 0) & (chance <= 1)).all():
            raise BlicketError(f"your form gave a value outside 0 to 1 for n = {n}. Return a probability.")
        return logit(chance)

    def build(values: Values) -> tuple[Form, Prior, Prior]:
        axes = [getattr(forms, prior[0])(name, values) for name, prior in uncertain.items()]
        first, second = axes + [forms.point_mass(values["temperature"])] * (2 - len(axes))
        return Form(partial(log_odds, {n: values[n][0] for n in constants}), uses_total=True), first, second

    def tabulated(fixed: forms.Setting) -> tuple[str, ...]:
        return (*constants, *forms.point_mass_parameters(tuple(uncertain), fixed))

    family = forms.Family(tuple(uncertain), tuple(parameters), build, tabulated, uses_total=True)
    return Model.of(getattr(activation, "__name__", "own"), Causal(family))


def own_model(belief: Callable[..., float], **parameters: float | tuple[float, float]) -> Model:
    """A model from your own function `belief(episode, question, **parameters)`.

    The episode is a condition cut off at the question, and the function gives the probability of "yes".
    A number fixes a parameter, and a range `(low, high)` leaves it to be fitted.
    """
    declared = []
    for name, given in parameters.items():
        low, high = given if isinstance(given, tuple | list) else (given, given)
        if not -np.inf < low <= high < np.inf:
            raise BlicketError(f"{name} needs a finite number, or a range with its lower end first.")
        middle = (low + high) / 2
        declared.append(Parameter(name, middle, low, high, centre=middle, spread=high - low, free=low < high))
    return Model.of(getattr(belief, "__name__", "own"), _Function(belief, tuple(declared)))


@dataclass(frozen=True)
class _Function(Learner):
    belief: Callable[..., float]
    declared: tuple[Parameter, ...]

    studies = ("causal", "sampling")
    kinds = ("judgment", "activates")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.declared

    def prepare(self, queries: Sequence[Query], seed: int) -> Beliefs:
        calls = [
            partial(
                self.belief,
                Condition(query.episode.name, query.seen(), query.episode.box),
                Question("judgment" if query.kind == "judgment" else "activates", query.objects),
            )
            for query in queries
        ]

        def beliefs(values: Values, search: Search | None) -> Array:
            rows = zip(*(column.tolist() for column in values.values()), strict=True) if values else [()]
            settings = [dict(zip(values, row, strict=True)) for row in rows]
            found = np.array([[call(**setting) for call in calls] for setting in settings], float)
            for row, column in np.argwhere(~((found >= 0) & (found <= 1)))[:1]:
                with at(queries[column].place):
                    raise BlicketError(
                        f"your model gave {found[row, column]} with {settings[row]}. Return a probability."
                    )
            return found

        return beliefs
