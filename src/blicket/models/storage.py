"""Models as versioned JSON. A file names its model and holds numbers; it never holds code."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from blicket.errors import BlicketError, legible
from blicket.files import FilePath, decode, read_bytes, write
from blicket.models.catalogue import build
from blicket.models.machine.rivals import RescorlaWagner
from blicket.models.model import Model
from blicket.models.response_models.links import RatioLink
from blicket.study import Study

VERSION = 2


class Header(Struct, kw_only=True):
    format: str
    version: int


class StoredModel(Struct, forbid_unknown_fields=True):
    name: str
    recipe: str | None  # what `build` takes; none for a user's own function
    values: dict[str, float | str]  # "inf" is text, since JSON lacks it
    free: list[str]
    shared: list[str]
    inherited: list[str]
    published: list[str] = []


class _File(Header, forbid_unknown_fields=True):  # or a damaged fit would pass for the model it started from
    model: StoredModel


def to_record(model: Model) -> StoredModel:
    return StoredModel(
        model.name,
        model.recipe,
        {name: float(value) if math.isfinite(value) else str(value) for name, value in model.values.items()},
        [parameter.name for parameter in model.parameters if parameter.free],
        sorted(model.shared),
        sorted(model.inherited),
        sorted(model.published),
    )


def from_record(
    record: StoredModel,
    version: int,
    study: Study | None,
    own: Model | None = None,
    fitted: Collection[str] = (),
) -> Model:
    """The stored model, of which a fit may have `fitted` some parameters.

    One made from a user's function needs that model again, as `own`.
    """
    if own is None and record.recipe is None:
        raise BlicketError(
            f'"{record.name}" is made from a function of your own, which a file cannot hold. '
            "Open it in Python with blicket.load_fit(path, model=your_model)."
        )
    model = own or build(record.recipe or "", study)
    if version == 1:
        record = _from_version_1(record, model, fitted)
    values: dict[str, Any] = {model[name].name: value for name, value in record.values.items()}
    model = model.fix(*model.values).set(**values).free(*record.free)
    shared, inherited, published = (
        frozenset(model[name].name for name in names)
        for names in (record.shared, record.inherited, record.published)
    )
    return replace(model, name=record.name, shared=shared, inherited=inherited, published=published)


def _from_version_1(record: StoredModel, model: Model, fitted: Collection[str]) -> StoredModel:
    """Give the parameters that version 1 lacked the values at which its predictions stay the same."""
    values = dict(record.values)
    if isinstance(model.learner, RescorlaWagner):
        values["context_salience"] = 0
    if isinstance(model.link, RatioLink):
        # An intercept, once it was set or fitted, took the place of the prior log odds. Counts never had them.
        if values.get("intercept") == "nan":
            values["intercept"], values["prior_weight"] = 0, float("intercept" not in fitted)
        else:
            values["prior_weight"] = 0
        values["count_prior_weight"] = 0
    published = [name for name in model.published if name in record.free and not fitted]
    return msgspec.structs.replace(record, values=values, published=published)


def save_model(model: Model, path: FilePath) -> None:
    """Write a model, with its parameters' values, to a file that any command takes as a MODEL.

    Parameters
    ----------
    model
        One from the catalogue, however it was changed since.
    path
        Where to write it, as JSON.

    Examples
    --------
    >>> import blicket
    >>> blicket.save_model(blicket.load_model("adults", temperature=2), "hot.json")
    """
    if model.recipe is None:
        raise BlicketError(
            "a model made from your own function cannot be saved. Keep the script that makes it."
        )
    write_json(path, _File(format="blicket model", version=VERSION, model=to_record(model)))


def read_model(path: FilePath, study: Study | None) -> Model:
    content = read_json(path, _File)
    return from_record(content.model, content.version, study)


def write_json(path: FilePath, content: Header) -> None:
    def plain(value: Any) -> Any:
        return value.tolist()  # NumPy's numbers and arrays

    with legible():
        text = msgspec.json.encode(content, enc_hook=plain)
    write(path, msgspec.json.format(text, indent=1) + b"\n")


def read_json[S: Struct](path: FilePath, schema: type[S]) -> S:
    text = decode(read_bytes(path, megabytes=200))
    try:
        header = msgspec.json.decode(text, type=Header)
        if header.version > VERSION:
            raise BlicketError(f"has format version {header.version}, from a later blicket. Upgrade blicket.")
        return msgspec.json.decode(text, type=schema)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BlicketError(f"is not a model or fit as blicket saves them ({error}). Save it again.") from None
