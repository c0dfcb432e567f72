"""A model: a learner, its response rules, and named parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from blicket.errors import BlicketError, at, nearest
from blicket.models import amounts, choices
from blicket.models.learner import Learner
from blicket.models.parameters import Parameter, Values
from blicket.models.rules import LAPSE, Item, Link, Rule, YesNo

RuleMaker = Callable[[Sequence[Item], Link, tuple[float, float] | None], Rule]

_RULES: Mapping[str, RuleMaker] = {
    "judgment": YesNo,
    "activates": YesNo,
    "rating": amounts.Rating,
    "count": amounts.Count,
    "make_go": choices.Intervention,
    "stop": choices.Intervention,
    "rule": choices.WhichRule,
    "test": partial(choices.Test, None),
}


@dataclass(frozen=True, repr=False)
class Model:
    """An immutable model. Its methods return changed copies.

    A fit gives each group its own value of a free parameter, unless it is `shared`. Given a
    `reference` group, the `inherited` parameters are fitted too, for all groups at once, and the
    `departures` keep their present values in that group. `trend` gives the covariate that a parameter follows.
    `published` parameters are a preset's: `fit` starts from them, and a comparison keeps them.
    """

    name: str
    learner: Learner
    parameters: tuple[Parameter, ...]
    link: Link
    rules: Mapping[str, RuleMaker] = field(default_factory=lambda: _RULES)
    shared: frozenset[str] = frozenset()
    reference: str | None = None
    inherited: frozenset[str] = frozenset()
    departures: frozenset[str] = frozenset()
    trend: tuple[tuple[str, str], ...] = ()
    published: frozenset[str] = frozenset()
    recipe: str | None = None  # the name that rebuilds it; a user's own function has none

    @staticmethod
    def of(name: str, learner: Learner, link: Link | None = None) -> "Model":
        """A learner with the usual rules."""
        link = link or Link()
        answering = (*link.parameters, LAPSE, *amounts.PARAMETERS, *choices.PARAMETERS)
        parameters = (*learner.parameters, *answering)
        names = [parameter.name for parameter in parameters]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise BlicketError(f'the name "{taken}" is taken by another parameter. Choose another.')
        return Model(name, learner, parameters, link)

    def __getitem__(self, name: str) -> Parameter:
        for parameter in self.parameters:
            if parameter.name == name:
                return parameter
        raise BlicketError(f'model "{self.name}" has no parameter "{name}". {nearest(name, self.values)}')

    @property
    def values(self) -> dict[str, float]:
        return {parameter.name: parameter.value for parameter in self.parameters}

    def set(self, **values: float) -> "Model":
        """Fix parameters at values. `rate=0.3` is short for `rate_mean=0.3, rate_size=inf`, and so on."""
        for name in [name for name in values if f"{name}_size" in self.values]:
            values |= {f"{name}_mean": values.pop(name), f"{name}_size": math.inf}
        found = [self[name] for name in values]
        with at(f'model "{self.name}"'):
            changed = self.having(*(parameter.fixed_at(values[parameter.name]) for parameter in found))
        return replace(changed, inherited=self.inherited - values.keys())

    def free(self, *names: str) -> "Model":
        """Let a fit estimate these parameters too."""
        if stuck := next((name for name in names if self[name].low == self[name].high), None):
            raise BlicketError(f"{stuck} cannot be fitted. Compare models with different values of it.")
        return self.having(*(replace(self[name], free=True) for name in names))

    def fix(self, *names: str) -> "Model":
        """Keep these parameters at their present values."""
        return self.having(*(replace(self[name], free=False) for name in names))

    def share(self, *names: str) -> "Model":
        """Let a fit estimate one value of these parameters for all groups."""
        return replace(self.free(*names), shared=self.shared | set(names))

    def named(self, name: str) -> "Model":
        """The same model under a label of your own, for comparisons."""
        return replace(self, name=name)

    def having(self, *parameters: Parameter) -> "Model":
        """The model with these in place of the parameters of the same names."""
        new = {parameter.name: parameter for parameter in parameters}
        return replace(
            self,
            parameters=tuple(new.get(old.name, old) for old in self.parameters),
            trend=tuple(pair for pair in self.trend if pair[0] not in new or new[pair[0]].free),
            published=self.published - new.keys(),
        )

    def as_published(self) -> "Model":
        """The model as a rival to others: a preset keeps its published values."""
        return self.fix(*self.published)

    def as_start(self) -> "Model":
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

    def batch(self, values: Mapping[str, object] | None = None) -> Values:
        """A batch with these numbers or vectors, and the model's own values for the rest."""
        given = {self[name].name: np.asarray(column, float) for name, column in (values or {}).items()}
        size = max((column.size for column in given.values()), default=1)
        return {name: np.full(size, given.get(name, value), float) for name, value in self.values.items()}

    def __repr__(self) -> str:
        names = {parameter.name for parameter in self.learner.parameters}
        shown = ", ".join(f"{name}={value:g}" for name, value in self.values.items() if name in names)
        return f"<Model {self.name}: {shown}>"
