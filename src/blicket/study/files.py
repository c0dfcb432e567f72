"""Loading and saving study files."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blicket.errors import BlicketError, at
from blicket.files import FilePath, decode, read_bytes, write
from blicket.study.parsing import parse_study
from blicket.study.parts import Condition, Phase, Study, spell

BUNDLED = ("lucas2014", "lucas2014_interventions", "lucas_griffiths2010", "gweon2010")
_PAPERS = Path(__file__).parent.parent / "papers" / "data"

StudySource = Study | FilePath | Mapping[str, Any]


def load_study(source: StudySource) -> Study:
    """A study from a file, a bundled study's name, or a dictionary with a study file's keys."""
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return parse_study(source, "study")
    name = os.fspath(source)
    with at(name):
        if name not in BUNDLED and not os.path.exists(name):
            raise BlicketError(f"no such file. Give a study file, or a bundled study: {', '.join(BUNDLED)}.")
        keys = read_toml(_PAPERS / f"{name}.toml" if name in BUNDLED else name, "a study file")
    return parse_study(keys, name)


def read_toml(path: FilePath, expected: str) -> dict[str, Any]:
    """The keys of a TOML file."""
    text = decode(read_bytes(path, megabytes=5)).replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\u00a0", " ")  # word processors' no-break spaces look like any other
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BlicketError(
            f'cannot be read as {expected}: {error}. It must be TOML, with straight "quotes" around text, '
            "true and false in small letters, and commas between items."
        ) from None


def bundled_data(study: Study) -> Path | None:
    """The published results that come with a bundled study."""
    return _PAPERS / f"{study.source}.csv" if study.source in BUNDLED else None


def save_study(study: Study, path: FilePath) -> None:
    """Write a study file that loads as the same study."""
    write(path, study_text(study))


def study_text(study: Study) -> str:
    """A study as the text of a study file."""
    import tomli_w

    return tomli_w.dumps(study_keys(study))


def study_keys(study: Study) -> dict[str, Any]:
    """A study as the keys of a study file."""
    conditions = {condition.name: _condition_keys(condition) for condition in study.conditions}
    keys = {"title": study.title, "scale": list(study.scale or ()), "reference": study.reference}
    return _given(keys | {"conditions": conditions})


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _question_keys(phase: Phase) -> dict[str, Any]:
    def asked(kind: str) -> list[tuple[str, ...]]:
        return [question.objects for question in phase.questions if question.kind == kind]

    keys = {"ask": "judgment", "ask_count": "count", "ask_make_go": "make_go", "ask_stop": "stop"}
    listed = {key: " ".join(name for names in asked(kind) for name in names) for key, kind in keys.items()}
    sets = " ".join(_spelled(objects, phase) for objects in asked("activates"))
    return _given({**listed, "ask_activates": sets, "ask_rule": bool(asked("rule"))})


def _spelled(objects: tuple[str, ...], phase: Phase) -> str:
    return "&".join(objects) if phase.names and objects else spell(objects)


def _events(phase: Phase) -> str:
    return " ".join(_spelled(event.objects, phase) + "-+"[event.outcome] for event in phase.events)


def _condition_keys(condition: Condition) -> dict[str, Any]:
    if not (box := condition.box):
        return {
            "phases": [_phase_keys(phase, position) for position, phase in enumerate(condition.phases, 1)]
        }
    keys = {
        "box": {kind: int(count) if count == int(count) else count for kind, count in box.counts},
        "sample": _events(condition.phases[0]),
        "sampling": box.sampling,
        "extensions": [" ".join(kinds) for kinds, _ in box.extensions or ()],
        "priors": [prior for _, prior in box.extensions or ()],
    }
    return (
        _given(keys)
        | ({} if box.replacement else {"replacement": False})
        | _question_keys(condition.phases[0])
    )


def _phase_keys(phase: Phase, position: int) -> dict[str, Any]:
    keys = {
        "name": phase.name != str(position) and phase.name,
        "objects": list(phase.names),
        "same_objects": phase.same_objects,
        "context": phase.context,
        "blickets": phase.blickets,
        "non_blickets": phase.non_blickets,
        "told": dict(phase.told),
        "events": _events(phase),
        "repeat": phase.repeat > 1 and phase.repeat,
    }
    return _given(keys) | ({} if phase.weight == 1 else {"weight": phase.weight}) | _question_keys(phase)
