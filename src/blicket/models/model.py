"""A model: a learner, its response models, and named parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from blicket.errors import BlicketError, at, check_instance, nearest
from blicket.models.learner import Learner
from blicket.models.parameters import Parameter, Values, spread_between_people
from blicket.models.response_models import RESPONSE_MODELS
from blicket.models.response_models.base import PERSON_SD, ResponseModel
from blicket.models.response_models.links import Link
from blicket.study.parts import Task

MAX_VARYING = 2  # each multiplies the points at which the learner is evaluated by 12 or more


@cache
def _defaults(link: Link, *response_models: Any) -> dict[str, Parameter]:
    return {p.name: p for p in (*(p for each in response_models for p in each.parameters(link)), PERSON_SD)}


@dataclass(frozen=True, repr=False)
class Model:
    """An immutable model, whose methods return changed copies. `load_model` and `Model.of` make one.

    It carries the parameters of its learner and of yes-or-no answers. `person_sd`, and those of another type of
    question, join it once they are set or fitted, and otherwise have their defaults wherever they apply.

    Attributes
    ----------
    values
        Each parameter's value, by name. `model["name"]` gives the whole `Parameter`.
    shared
        The free parameters that have one value for all groups. Each group has its own value of the others.
    reference, inherited, departures
        Given a reference group, the inherited parameters are fitted for all groups at once, and the
        departures keep their present values in that group.
    trend
        Pairs of a parameter and the covariate that it follows.
    varying
        The parameters of which each person has a value of their own.
    published
        A preset's parameters: `fit` starts from their values, and a comparison keeps them.

    Examples
    --------
    >>> import blicket
    >>> blicket.load_model("adults").set(temperature=2).free("lapse").values["temperature"]
    2.0
    """

    name: str
    learner: Learner
    parameters: tuple[Parameter, ...]
    link: Link
    own_responses: tuple[tuple[str, type[ResponseModel]], ...] = ()  # by question type, in place of the usual
    shared: frozenset[str] = frozenset()
    reference: str | None = None
    inherited: frozenset[str] = frozenset()
    departures: frozenset[str] = frozenset()
    trend: tuple[tuple[str, str], ...] = ()
    varying: tuple[str, ...] = ()
    published: frozenset[str] = frozenset()
    recipe: str | None = None  # the name that rebuilds it; a user's own function has none

    @staticmethod
    def of(name: str, learner: Learner, link: Link | None = None) -> Model:
        """A learner with the usual response models."""
        check_instance(learner, Learner)
        model = Model(name, learner, (), link or Link())
        names = [parameter.name for parameter in learner.parameters] + list(model._response_defaults())
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise BlicketError(f'the name "{taken}" is taken by another parameter. Choose another.')
        return model.having()

    def check_task(self, task: Task) -> None:
        """Refuse a task that the learner is not for."""
        if self.learner.tasks and task.name not in self.learner.tasks:
            raise BlicketError(
                f'model "{self.name}" is not for a {task.name} study. Use one that is, such as "{task.presets[0]}".'
            )

    def response_model(self, question_type: str) -> type[ResponseModel]:
        if question_type not in RESPONSE_MODELS:
            raise BlicketError(
                f'"{question_type}" has no response model. Give one to register_question_type.'
            )
        return dict(self.own_responses).get(question_type, RESPONSE_MODELS[question_type])

    def _response_defaults(self) -> dict[str, Parameter]:
        return _defaults(self.link, *RESPONSE_MODELS.values())

    @cached_property
    def _carried(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @property
    def names(self) -> list[str]:
        """Of every parameter that can be set."""
        return list(self._carried | self._response_defaults())

    @property
    def values(self) -> dict[str, float]:
        return {parameter.name: parameter.value for parameter in self.parameters}

    def __getitem__(self, name: str) -> Parameter:
        if parameter := self._carried.get(name) or self._response_defaults().get(name):
            return parameter
        raise BlicketError(f'model "{self.name}" has no parameter "{name}". {nearest(name, self.names)}')

    def can_set(self, name: str) -> bool:
        return name in self.names or f"{name}_size" in self.values

    def set(self, **values: float) -> Model:
        """Fix parameters at values. `rate=0.3` is short for `rate_mean=0.3, rate_size=inf`, and so on."""
        for name in [name for name in values if f"{name}_size" in self.values]:
            values |= {f"{name}_mean": values.pop(name), f"{name}_size": math.inf}
        found = [self[name] for name in values]
        with at(f'model "{self.name}"'):
            changed = self.having(*(parameter.fixed_at(values[parameter.name]) for parameter in found))
        return replace(changed, inherited=self.inherited.difference(values))

    def free(self, *names: str) -> Model:
        """Let a fit estimate these parameters too."""
        if stuck := next((name for name in names if self[name].low == self[name].high), None):
            raise BlicketError(f"{stuck} cannot be fitted. Compare models with different values of it.")
        return self.having(*(replace(self[name], free=True) for name in names))

    def fix(self, *names: str) -> Model:
        """Keep these parameters at their present values."""
        return self.having(*(replace(self[name], free=False) for name in names))

    def share(self, *names: str) -> Model:
        """Let a fit estimate one value of these parameters for all groups."""
        return replace(self.free(*names), shared=self.shared | set(names))

    def vary(self, *names: str) -> Model:
        """Let each person have their own value of these parameters, normally distributed on each one's scale.

        A fit then estimates the median person's value, and the standard deviation under the name `<name>_sd`.
        """
        new = [name for name in dict.fromkeys(names) if name not in self.varying]
        if not new:
            return self
        if len(self.varying) + len(new) > MAX_VARYING:
            raise BlicketError(
                f"at most {MAX_VARYING} parameters can vary between people. Choose among them."
            )
        for name in new:
            if self.learner.simulated:
                raise BlicketError(
                    f'model "{self.name}" is simulated, so {name} cannot vary. Use an exact one.'
                )
            if name == PERSON_SD.name or name.endswith("_share") or f"{name}_sd" in self.names:
                raise BlicketError(
                    f"{name} already says how people differ, so it cannot vary. Choose another."
                )
        parts = "".join(f"+varying:{name}" for name in new)
        varied = replace(self.free(*new), varying=(*self.varying, *new))
        varied = varied.having(*(spread_between_people(self[name]) for name in new))
        return replace(varied, name=self.name + parts, recipe=self.recipe and self.recipe + parts)

    def named(self, name: str) -> Model:
        """The same model under a label of your own, for comparisons."""
        return replace(self, name=name)

    def having(self, *parameters: Parameter) -> Model:
        """The model with these in place of the parameters of the same names."""
        if self.parameters and not parameters:
            return self
        new = {parameter.name: parameter for parameter in parameters}
        always = {p.name: p for p in (*self.learner.parameters, *ResponseModel.parameters(self.link))}
        always |= {p.name: p for p in (spread_between_people(self[name]) for name in self.varying)}
        defaults = always | self._response_defaults()
        latest = (new.get(name) or self._carried.get(name, default) for name, default in defaults.items())
        return replace(
            self,
            parameters=tuple(p for p in latest if p.name in always or p != defaults[p.name]),
            trend=tuple(pair for pair in self.trend if pair[0] not in new or new[pair[0]].free),
            published=self.published.difference(new),
        )

    def as_published(self) -> Model:
        """The model as a rival to others: a preset keeps its published values."""
        return self.fix(*self.published)

    def as_start(self) -> Model:
        """The model as the start of a fit. A preset is then the hierarchical model, and is named so."""
        if not self.published:
            return self
        name = (
            "+".join(["hierarchical", *self.name.split("+")[1:]]) if self.name == self.recipe else self.name
        )
        return replace(self, name=name, published=frozenset())

    @property
    def needs_reference(self) -> bool:
        """Whether a fit to several groups must know which one the others depart from."""
        return bool(self.inherited) or any(self[name].free for name in self.departures)

    def batch(self, values: Mapping[str, object] | None = None, size: int = 1) -> Values:
        """A batch of at least this size, with these numbers or vectors and the model's own values for the rest."""
        given = {self[name].name: np.asarray(column, float) for name, column in (values or {}).items()}
        size = max([size, *(column.size for column in given.values())])
        return {name: np.full(size, value, float) for name, value in (self.values | given).items()}

    def __repr__(self) -> str:
        shown = ", ".join(f"{p.name}={self[p.name].value:g}" for p in self.learner.parameters)
        return f"<Model {self.name}: {shown}>"
