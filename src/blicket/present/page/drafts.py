"""Between what is typed and a study file's keys, in both directions."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import blicket
from blicket.errors import BlicketError, at
from blicket.present.page import comparisons
from blicket.present.page.tasks import TASKS, Field, PageTask
from blicket.present.page.work import Draft, Kind, Typed, Work
from blicket.text import may_be_thousands, number, text_of, whole_number


def read_number(label: str, typed: str) -> float:
    value = number(typed)
    if value is None or ("," in typed and may_be_thousands(typed.strip())):
        raise BlicketError(f"“{label}” needs a number, such as 0.5 or 12.")
    return value


def read_whole(label: str, typed: str) -> int:
    if (value := whole_number(typed)) is None:
        raise BlicketError(f"“{label}” needs a whole number, such as 12.")
    return value


def listed(typed: str) -> list[str]:
    return re.findall(r"[^\s,;]+", typed)


def _read_labels(label: str, typed: str) -> dict[str, bool]:
    told = {word[:-1]: word[-1] == "+" for word in listed(typed) if len(word) > 1 and word[-1] in "+-"}
    if len(told) < len(listed(typed)):
        raise BlicketError(f"“{label}” needs each object once, with its sign, as in A+ B-.")
    return told


def _read(field: Field, typed: str) -> Any:
    match field.kind:
        case "whole":
            return read_whole(field.label, typed)
        case "number":
            return read_number(field.label, typed)
        case "numbers":
            return [read_number(field.label, word) for word in typed.split()]
        case "labels":
            return _read_labels(field.label, typed)
        case "sets":
            return [part.strip() for part in typed.split(";") if part.strip()]
    return typed


def _keys(fields: Iterable[Field], typed: Typed) -> dict[str, Any]:
    """The keys that some controls give. A blank gives none."""
    keys = {}
    for field in [field for field in fields if field.always or field.key in typed]:
        value = typed.get(field.key, field.default)
        if isinstance(value, bool):
            keys[field.key] = value
        elif value.strip() or field.key in ("with_cause", "without_cause"):
            keys[field.key] = _read(field, value)
        elif field.kind == "pool":
            keys[field.key] = True
    return keys


def _typed(fields: Iterable[Field], keys: Mapping[str, Any]) -> Typed:
    typed: Typed = {}
    for field in [field for field in fields if field.key in keys]:
        match value := keys[field.key]:
            case bool():
                typed[field.key] = value
            case dict():
                typed[field.key] = " ".join(name + "-+"[label] for name, label in value.items())
            case list() if field.kind == "sets":
                typed[field.key] = "; ".join(part or "_" for part in value)
            case list():
                typed[field.key] = " ".join(map(text_of, value))
            case _:
                typed[field.key] = text_of(value)
    return typed


_NAME = Field("name", "Name")


def condition_keys(work: Work, draft: Draft) -> dict[str, Any]:
    task = TASKS[work.task]
    with at(f'condition "{draft.name}"'):
        keys, phases = _keys(task.fields, draft.fields), []
        for position, phase in enumerate(draft.phases if task.events else (), 1):
            with at(f"phase {position}"):
                phases.append(_keys((_NAME, *task.phase_fields), phase))
        if task.kinds:
            keys["box"] = {
                kind.name: read_number(f"How many {kind.name}", kind.count) for kind in draft.kinds
            }
        if work.task == "ordered":
            keys["ordered"] = True
            if any(kind.place.strip() for kind in draft.kinds):
                keys["places"] = [read_number(f"Place of {kind.name}", kind.place) for kind in draft.kinds]
    return keys | ({"phases": phases} if phases else {})


def study_keys(work: Work, *, planned: bool = True) -> dict[str, Any]:
    """The whole study, or the study without its `planned` comparisons."""
    keys: dict[str, Any] = {
        "title": work.title,
        "within": work.within,
        "conditions": {draft.name: condition_keys(work, draft) for draft in work.conditions},
    }
    if work.rated:
        keys["scale"] = [read_number("Lowest rating", work.low), read_number("Highest rating", work.high)]
    if work.reference:
        keys["reference"] = work.reference
    if planned:
        keys["contrasts"] = {each.name: comparisons.keys_of(each) for each in work.comparisons}
    return keys


def asks_nothing(work: Work) -> bool:
    """Whether the condition in view leaves its questions to the default, which is each of its last objects."""
    asking = [field for field in TASKS[work.task].phase_fields if field.key.startswith("ask")]
    return not any(any(_keys(asking, phase).values()) for phase in work.draft.phases)


def has_starting_scale(work: Work) -> bool:
    """Whether answers are rated on the scale that the page filled in, which may not be the one that people saw."""
    low, high = TASKS[work.task].scale or (Work().low, Work().high)
    return work.rated and not work.example and (work.low, work.high) == (str(low), str(high))


def empty_draft(task: PageTask, name: str) -> Draft:
    return Draft(name, kinds=[Kind(kind, str(count)) for kind, count in task.kinds.items()])


def _draft(task: PageTask, name: str, keys: Mapping[str, Any]) -> Draft:
    # An opened condition asks only what it says, whatever a new one would.
    unasked = {field.key: False for field in task.fields if field.key.startswith("ask_")}
    box = keys.get("box", {})
    places = map(text_of, keys.get("places", [""] * len(box)))
    return Draft(
        name,
        _typed(task.fields, unasked | dict(keys)),
        [Kind(kind, text_of(count), place) for (kind, count), place in zip(box.items(), places, strict=True)],
        [_typed((_NAME, *task.phase_fields), phase) for phase in keys.get("phases", [keys])],
    )


def work_from(study: blicket.Study) -> Work:
    """The study as it would be typed. It is refused if that would change it in any way."""
    refusal = BlicketError("this study has parts that the page cannot show, so it was not opened.")
    if study.task.name not in TASKS:
        raise refusal
    keys, task = blicket.study_keys(study), TASKS[study.task.name]
    work = Work(
        task=study.task.name,  # type: ignore[arg-type]
        title=study.title,
        within=study.within == (tuple(keys["conditions"]),) or keys.get("within", False),
        reference=study.reference,
        conditions=[_draft(task, name, own) for name, own in keys["conditions"].items()],
        comparisons=[comparisons.from_keys(name, own) for name, own in keys.get("contrasts", {}).items()],
    )
    if study.scale:
        work.rated, work.low, work.high = True, *map(text_of, study.scale)
    if _essence(blicket.load_study(study_keys(work))) != _essence(study):
        raise refusal
    work.show(0)
    return work


def _essence(study: blicket.Study) -> object:
    """A study, whether a contrast's names narrow both its sides at once or each in turn."""
    contrasts = [
        (each.name, each.terms, each.null_value(study), each.by, each.slope, each.tail)
        for each in study.contrasts
    ]
    return study.conditions, study.title, study.scale, study.within, contrasts


def is_as_published(work: Work) -> bool:
    """Whether the study is still a bundled one, in all that its published results depend on."""
    if not work.example:
        return False
    study, published = blicket.load_study(study_keys(work)), blicket.load_study(work.example)
    return (study.conditions, study.scale, study.within) == (
        published.conditions,
        published.scale,
        published.within,
    )
