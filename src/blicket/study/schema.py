"""Checking a table of keys from a study file."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from blicket.errors import BlicketError, legible, nearest
from blicket.study.questions import QuestionType


def validate[S: msgspec.Struct](
    keys: Mapping[str, Any], schema: type[S], question_types: tuple[QuestionType, ...] = ()
) -> S:
    """Check keys, in any letter case, against a schema to which each question type adds its own."""
    extended = _with_question_keys(schema, question_types) if question_types else schema
    known = extended.__struct_fields__
    folded = {str(key).strip().casefold(): value for key, value in keys.items()}
    if len(folded) < len(keys):
        raise BlicketError("a key is given twice (letter case does not count). Keep one.")
    for key in folded:
        if key not in known:
            raise BlicketError(f'unknown key "{key}". {nearest(key, known)}')
    try:
        with legible():
            return msgspec.convert(folded, extended, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        if not key:
            raise BlicketError(f'the key "{problem.split("`")[-2]}" is missing. Add it.') from None
        problem = problem.replace("`", "").replace("str", "text in quotes").replace("object", "table")
        raise BlicketError(f'"{key.rstrip("`")}" has a value that cannot be used. {problem}.') from None


@cache
def _with_question_keys(schema: Any, question_types: tuple[QuestionType, ...]) -> Any:
    fields = [(each.key, each.written_as, False) for each in question_types if each.key]
    return msgspec.defstruct(schema.__name__, fields, bases=(schema,))


def given(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that are worth writing: those that are not empty, zero or false."""
    return {key: value for key, value in keys.items() if value}
