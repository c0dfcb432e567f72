"""Loading and saving study files."""

import math
import os
import tomllib
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from blicket.errors import BlicketError, at, check_known
from blicket.files import FilePath, decode, read_bytes, write
from blicket.study.contrasts import read_contrast
from blicket.study.parts import Condition, Study
from blicket.study.schema import given, validate
from blicket.study.tasks import TASKS, task_with_keys

BUNDLED = (
    "lucas2014",
    "lucas2014_interventions",
    "lucas_griffiths2010",
    "gweon2010",
    "hayes2019",
    "lewis2018",
    "contingency",
)
MAX_CONDITIONS = 2000
MAX_CONTRASTS = 200
_PAPERS = Path(__file__).parent.parent / "papers" / "data"

StudySource = Study | FilePath | Mapping[str, Any]


class _Keys(Struct):
    conditions: Annotated[dict[str, dict[str, Any]], Meta(min_length=1, max_length=MAX_CONDITIONS)]
    title: str = ""
    scale: tuple[float, float] | None = None
    reference: str | None = None
    within: bool | list[str | list[str]] = False
    contrasts: Annotated[dict[str, Any], Meta(max_length=MAX_CONTRASTS)] = {}


class _Label(Struct):
    source: str | int = ""


def load_study(source: StudySource) -> Study:
    """Read and check a study.

    Parameters
    ----------
    source
        A study file, a bundled study's name, or a dictionary with a study file's keys.

    Returns
    -------
    Study

    Examples
    --------
    >>> import blicket
    >>> study = blicket.load_study({"conditions": {"quick": {"phases": [{"events": "A- B- AB+"}]}}})
    >>> [item.question.label for item in study.items]
    ['A', 'B']
    """
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return parse_study(source, "study")
    if (name := os.fspath(source)) in BUNDLED:
        return _load_bundled(name, tuple(map(id, TASKS.values())))
    with at(name):
        if not os.path.exists(name):
            raise BlicketError(f"no such file. Give a study file, or a bundled study: {', '.join(BUNDLED)}.")
        keys = read_toml(name, "a study file")
    return parse_study(keys, name)


@cache
def _load_bundled(name: str, tasks: tuple[int, ...]) -> Study:
    """Read once for each set of registered `tasks`, since reading a large study takes longer than predicting it."""
    return parse_study(read_toml(_PAPERS / f"{name}.toml", "a study file"), name)


def parse_study(keys: Mapping[str, Any], source: str) -> Study:
    """A study from the keys of a study file."""
    with at(source):
        checked, conditions = validate(keys, _Keys), []
        for name, own in checked.conditions.items():
            with at(f'condition "{name}"'):
                conditions.append(_read_condition(name, own))
        _check_sources(conditions)
        if len({name.strip().casefold() for name in checked.conditions}) < len(conditions):
            raise BlicketError("two conditions' names differ only in letter case. Rename one.")
        if len(marks := sorted({condition.task.marks[0] for condition in conditions})) > 1:
            raise BlicketError(
                f'some conditions have "{marks[0]}" and some "{marks[1]}". Put them in two studies.'
            )
        if checked.scale and not -math.inf < checked.scale[0] < checked.scale[1] < math.inf:
            raise BlicketError('"scale" must give the lowest rating, then the highest, as in [0, 10].')
        with at('"within"'):
            within = _read_within(checked.within, list(checked.conditions))
        study = Study(tuple(conditions), checked.title, checked.scale, source, checked.reference, within)
        contrasts = []
        for name, own in checked.contrasts.items():
            with at(f'contrast "{name}"'):
                if not isinstance(own, Mapping):
                    raise BlicketError("it needs a table of its own. Put its keys under [contrasts.NAME].")
                contrasts.append(read_contrast(name, own, study))
    return replace(study, contrasts=tuple(contrasts))


def _read_condition(name: str, keys: Mapping[str, Any]) -> Condition:
    """A condition of any task. Its `source` is read here, and the other keys by the task."""
    if not name.strip():
        raise BlicketError("a condition needs a name. Give one, as in [conditions.control].")
    label = {key: value for key, value in keys.items() if key.strip().casefold() == "source"}
    source = validate(label, _Label).source
    own = {key: value for key, value in keys.items() if key not in label}
    condition = task_with_keys(own).read(name, own)
    if not isinstance(condition.setup, Hashable):
        raise BlicketError("its task's setup must be hashable. Use a tuple or a frozen dataclass.")
    return replace(condition, source=" ".join(str(source).split()) or None)


def _check_sources(conditions: list[Condition]) -> None:
    """Two spellings of one source would be held out apart, and each would give the other away."""
    spellings: dict[str, str] = {}
    for source in filter(None, (condition.source for condition in conditions)):
        if (first := spellings.setdefault(source.casefold().replace(" ", ""), source)) != source:
            raise BlicketError(
                f'the sources "{first}" and "{source}" differ only in letter case or spaces. Spell them alike.'
            )


def _read_within(value: bool | list[str | list[str]], names: list[str]) -> tuple[tuple[str, ...], ...]:
    """The sets of conditions that share people: all for `true`, one list of names, or several lists."""
    if isinstance(value, bool):
        return (tuple(names),) if value and len(names) > 1 else ()
    sets = [own for own in value if isinstance(own, list)]
    if single := [own for own in value if isinstance(own, str)]:
        if sets:
            raise BlicketError('it mixes names and lists. Give lists only, as in [["a", "b"], ["c", "d"]].')
        sets = [single]
    listed = [name for own in sets for name in own]
    if len(check_known("condition", listed, names)) < len(listed):
        raise BlicketError("a condition is listed twice. List it once, with the others that its people do.")
    if any(len(own) < 2 for own in sets):
        raise BlicketError(
            "a list needs two or more conditions that the same people do. Add one, or remove it."
        )
    return tuple(map(tuple, sets))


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
    """Write a study file that loads as the same study.

    Parameters
    ----------
    study
        The study to write.
    path
        Where to write it, as TOML.

    Examples
    --------
    >>> import blicket
    >>> blicket.save_study(blicket.load_study("gweon2010"), "mine.toml")
    """
    write(path, study_text(study))


def study_text(study: Study) -> str:
    """A study as the text of a study file."""
    import tomli_w

    return tomli_w.dumps(study_keys(study))


def study_keys(study: Study) -> dict[str, Any]:
    """A study as the keys of a study file, to change and give back to `load_study`.

    Parameters
    ----------
    study
        The study to describe.

    Returns
    -------
    dict
        Plain values, without the keys that have their defaults.

    Examples
    --------
    >>> import blicket
    >>> blicket.study_keys(blicket.load_study("gweon2010"))["conditions"]["exp1_mostly_blue"]["box"]
    {'blue': 12, 'yellow': 4}
    """
    conditions = {own.name: given({"source": own.source}) | own.task.write(own) for own in study.conditions}
    keys = {"title": study.title, "scale": list(study.scale or ()), "reference": study.reference}
    within = list(map(list, study.within))
    contrasts = {contrast.name: contrast.keys() for contrast in study.contrasts}
    return given(keys | {"within": within, "conditions": conditions, "contrasts": contrasts})
