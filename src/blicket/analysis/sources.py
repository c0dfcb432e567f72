"""Everything that may stand for a model: a name, a saved model, or a fit."""

import os
from typing import TYPE_CHECKING, TypeAlias, Union

from blicket.errors import BlicketError, at
from blicket.files import FilePath
from blicket.models.catalogue import BASES, DEFAULTS, build, with_parts
from blicket.models.model import Model
from blicket.models.storage import Header, read_json, read_model
from blicket.study import Study

if TYPE_CHECKING:
    from blicket.analysis.fitted import Fit

ModelSource: TypeAlias = Union[Model, "Fit", FilePath, None]


def load_model(
    source: ModelSource, *parts: str, study: Study | None = None, group: str | None = None, **values: float
) -> Model:
    """A model from its name (`"children+lapse"`), a saved model, or one `group` of a fit.

    Further `parts` are added to it, and keyword values fix parameters.
    """
    found = opened(source, study)
    if not isinstance(found, Model):
        found = found.model_for(group)
    elif group is not None:
        raise BlicketError(
            f'a group picks part of a fit, and "{found.name}" is not a fit. Leave the group out.'
        )
    return with_parts(found, *parts).set(**values)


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
