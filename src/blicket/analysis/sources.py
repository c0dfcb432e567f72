"""Everything that may stand for a model: a name, a saved model, or a fit."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, Union

from blicket.errors import BlicketError, at, nearest
from blicket.files import FilePath
from blicket.models.catalogue import BASES, DEFAULTS, build, with_parts
from blicket.models.model import Model
from blicket.models.storage import Header, read_json, read_model
from blicket.study import Study

if TYPE_CHECKING:
    from blicket.analysis.fitted import Fit

ModelSource: TypeAlias = Union[Model, "Fit", FilePath, None]


def load_model(
    source: ModelSource,
    *parts: str,
    study: Study | None = None,
    group: str | None = None,
    **values: float,
) -> Model:
    """A model from its name (`"children+lapse"`), a saved model, or one `group` of a fit.

    Further `parts` are added to it, and keyword values fix parameters or, for a fit with a trend, the
    covariate.
    """
    found = opened(source, study)
    if isinstance(found, Model):
        if group is not None:
            raise BlicketError(f'a group picks part of a fit, and "{found.name}" is not one. Leave it out.')
    else:
        found = found.model_for(group, values.pop(found.trend.covariate, None) if found.trend else None)
    return with_parts(found, *parts).set(**values)


def to_fit(source: ModelSource, study: Study | None) -> Model:
    """The model that a fit starts from. A fit of several groups gives the model that was fitted."""
    found = opened(source, study)
    if isinstance(found, Model):
        return found
    return found.model if len(found.groups) > 1 else replace(found.model_for(), trend=found.model.trend)


def listed(sources: Iterable[ModelSource] | ModelSource) -> list[ModelSource]:
    """One source or several, as a list. None at all stands for the default model."""
    return (
        [sources] if isinstance(sources, str) or not isinstance(sources, Iterable) else [*sources] or [None]
    )


def load_models(sources: Iterable[ModelSource], study: Study, values: Mapping[str, float]) -> list[Model]:
    """Models under distinct names, with these values fixed in those that have them."""
    models: list[Model] = []
    for source in sources:
        model = to_fit(source, study)
        if model.trend:
            model = model.named(f"{model.name} with {', '.join('='.join(pair) for pair in model.trend)}")
        if model.name in [earlier.name for earlier in models]:
            model = model.named(f"{model.name} ({len(models) + 1})")
        models.append(model)

    def has(model: Model, name: str) -> bool:
        return name in model.values or f"{name}_size" in model.values

    for name in values:
        if not any(has(model, name) for model in models):
            known = [name for model in models for name in model.values]
            raise BlicketError(f'no model has a parameter "{name}". {nearest(name, known)}')
    return [model.set(**{name: values[name] for name in values if has(model, name)}) for model in models]


def opened(source: ModelSource, study: Study | None) -> Union[Model, "Fit"]:
    """The model or fit that a name or path stands for."""
    if source is None:
        return build(DEFAULTS[study.kind if study else "causal"])
    if not isinstance(source, str | os.PathLike):
        return source
    if source in BASES or not os.path.isfile(source):
        return build(os.fspath(source), study)
    with at(os.fspath(source)):
        if read_json(source, Header).format != "blicket fit":
            return read_model(source, study)
    from blicket.analysis.fitted import load_fit

    return load_fit(source)
