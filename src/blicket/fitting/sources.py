"""Everything that may stand for a model: a name, a saved model, or a fit."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from blicket.errors import BlicketError, at, checks_arguments, nearest
from blicket.files import FilePath
from blicket.fitting.fitted import FORMAT, Fit, load_fit
from blicket.models.catalogue import build, find_entry
from blicket.models.mixture import OR, mix, split_mixture
from blicket.models.model import Model
from blicket.models.parts import with_parts
from blicket.models.storage import Header, read_json, read_model
from blicket.study import Study
from blicket.study.machine import MACHINE

type ModelSource = Model | Fit | FilePath | None


@checks_arguments
def load_model(
    source: ModelSource, *parts: str, study: Study | None = None, group: str | None = None, **values: float
) -> Model:
    """Make or read a model.

    Parameters
    ----------
    source
        A name such as `"children+lapse"`, a model, a fit, or a file with either. `blicket models` lists the names.
    *parts
        Further parts to add.
    study
        Gives the default model, and the questions of one that has a parameter for each.
    group
        Which group of a fit.
    **values
        Parameters to fix or, for a fit with a trend, the covariate.

    Returns
    -------
    Model

    Examples
    --------
    >>> import blicket
    >>> blicket.load_model("adults", "lapse", temperature=2).name
    'adults+lapse'
    """
    found = open_source(source, study)
    if isinstance(found, Fit):
        found = found.model_for(group, values.pop(found.trend.covariate, None) if found.trend else None)
    elif group is not None:
        raise BlicketError(f'a group picks part of a fit, and "{found.name}" is not one. Leave it out.')
    return with_parts(found, *parts).set(**values)


def mixture(*kinds: ModelSource, study: Study | None = None) -> Model:
    """The model under which each person follows one of several. Its name, `"children or adults"`, gives it too.

    Parameters
    ----------
    *kinds
        Two to six models. Their parameters become `kind1_gain_mean` and so on, beside `kind1_share`. A preset
        keeps its published values.
    study
        As for `load_model`.

    Returns
    -------
    Model

    Examples
    --------
    >>> import blicket
    >>> blicket.mixture("children", "adults").values["kind1_share"]
    0.5
    """
    model = mix([load_model(kind, study=study) for kind in kinds])
    # A file rebuilds a mixture from its name, which cannot say that one kind was given a lapse of its own.
    is_named = model.recipe and build(model.recipe, study).learner.parameters
    if is_named and [p.name for p in is_named] != [p.name for p in model.learner.parameters]:
        return replace(model, recipe=None)
    return model


def open_source(source: ModelSource, study: Study | None) -> Model | Fit:
    """The model or fit that a name or path stands for."""
    if isinstance(source, Model | Fit):
        return source
    if source is None:
        return build((study.task if study else MACHINE).presets[0], study)
    if not isinstance(source, str | os.PathLike):
        raise BlicketError(
            f"a {type(source).__name__} is not a model. Give one name, file, fit or Model, as Model.of makes."
        )
    if isinstance(source, str) and OR in source and not os.path.isfile(source):
        kinds, parts = split_mixture(source)
        return with_parts(mixture(*kinds, study=study), *(part.strip() for part in parts))
    if find_entry(source) or not os.path.isfile(source):
        return build(os.fspath(source), study)
    with at(os.fspath(source)):
        if read_json(source, Header).format != FORMAT:
            return read_model(source, study)
    return load_fit(source)


def model_to_fit(source: ModelSource, study: Study | None) -> Model:
    """The model that a fit starts from. A fit of one group starts from its estimates, and keeps its trend."""
    found = open_source(source, study)
    if isinstance(found, Model):
        return found
    return found.model if len(found.groups) > 1 else replace(found.model_for(), trend=found.model.trend)


def list_sources(sources: Iterable[ModelSource] | ModelSource) -> list[ModelSource]:
    """One source or several, as a list. None at all stands for the default."""
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        return [sources]
    return [*sources] or [None]


def load_models(sources: Iterable[ModelSource], study: Study, values: Mapping[str, float]) -> list[Model]:
    """Models to fit, under distinct names, with these values fixed in those that have them."""
    models: list[Model] = []
    for source in sources:
        model = model_to_fit(source, study)
        if model.trend:
            model = model.named(f"{model.name} with {', '.join('='.join(pair) for pair in model.trend)}")
        if model.name in [earlier.name for earlier in models]:
            model = model.named(f"{model.name} ({len(models) + 1})")
        models.append(model)
    for name in values:
        if not any(model.can_set(name) for model in models):
            known = [name for model in models for name in model.names]
            raise BlicketError(f'no model has a parameter "{name}". {nearest(name, known)}')
    return [model.set(**{name: values[name] for name in values if model.can_set(name)}) for model in models]
