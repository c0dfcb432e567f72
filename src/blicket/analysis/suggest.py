"""What to try next: sets of objects, ranked by the information that they are expected to give."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from blicket.errors import BlicketError, at, checks_arguments, nearest
from blicket.fitting.sources import ModelSource, load_model
from blicket.inference.arrays import Array
from blicket.models.cache import beliefs_of
from blicket.models.learner import INFORMATION, Query
from blicket.models.model import Model
from blicket.results import Result, Table
from blicket.study import Condition, Study, StudySource, load_study
from blicket.study.notation import members, parse_objects, spell
from blicket.study.questions import TEST

MAX_SUGGESTED = 12  # objects to choose a set from

About = Literal["blickets", "form", "both"]


class Suggestions(Result):
    """The result of `suggest`."""

    tests = Table()


@checks_arguments
def suggest(
    study: StudySource,
    model: ModelSource = None,
    *,
    about: About = "both",
    objects: str | Sequence[str] | None = None,
    at_most: int | None = None,
    top: int | None = None,
    group: str | None = None,
    **values: float,
) -> Suggestions:
    """Rank the tests that could follow each condition's last phase, by their expected information gain.

    Parameters
    ----------
    study, model, group, **values
        As for `predict`.
    about
        What the information is about: the `blickets`, the `form` (the machine's rule) or `both`.
    objects
        Those to choose a set from. They are the phase's own by default, and may include new ones.
    at_most
        The most objects in a test.
    top
        How many tests to keep for each condition.

    Returns
    -------
    Suggestions
        The table `tests`, with each one's `information` in bits.

    Examples
    --------
    >>> import blicket
    >>> study = {"conditions": {"quick": {"phases": [{"events": "A- AB+"}]}}}
    >>> blicket.suggest(study, "threshold", top=1).tests["test"].tolist()
    ['B']
    """
    study = load_testable(study)
    if any(limit is not None and limit < 1 for limit in (at_most, top)):
        raise BlicketError("at_most and top must be 1 or more.")
    model = load_model(model, study=study, group=group, **values)
    with at(study.source):
        queries = [Query(c, len(c.phases) - 1, about, _pool(c, objects)) for c in study.conditions]
        worths = expected_information(model, queries)
    records = []
    for query, worth in zip(queries, worths, strict=True):
        sets = [code for code in ranked(worth) if at_most is None or code.bit_count() <= at_most]
        records += [
            {
                "condition": query.episode.name,
                "test": spell(members(code, query.objects)),
                "information": float(worth[code]),
            }
            for code in sets[:top]
        ]
    return Suggestions({"tests": records})


def expected_information(model: Model, queries: Sequence[Query]) -> list[Array]:
    """For each query, the bits expected from each set of its objects, by bit mask."""
    if other := next((query.belief for query in queries if query.belief not in INFORMATION), None):
        raise BlicketError(f'information cannot be about "{other}". {nearest(other, INFORMATION)}')
    return beliefs_of(model, queries)


def load_testable(source: StudySource) -> Study:
    """A study in which objects can be tried."""
    study = load_study(source)
    if TEST not in study.task.question_types:
        raise BlicketError(f"{study.source}: has no machine to test. Give a study with phases.")
    return study


def ranked(worth: Array) -> list[int]:
    """The sets' codes from best to worst. Among those that differ only by rounding, smaller sets come first."""
    return np.lexsort([np.bitwise_count(np.arange(len(worth))), -worth.round(9)]).tolist()


def _pool(condition: Condition, objects: str | Sequence[str] | None) -> tuple[str, ...]:
    pool = condition.objects(len(condition.phases) - 1)
    with at(f'condition "{condition.name}"'):
        if objects is not None:
            text = objects if isinstance(objects, str) else " ".join(objects)
            pool = parse_objects(text, pool if condition.phases[-1].names else ())
        if not 0 < len(pool) <= MAX_SUGGESTED:
            raise BlicketError(
                f"tests are sets from 1 to {MAX_SUGGESTED} objects, and there are {len(pool)}. "
                'Name the objects to choose from, as in "A B C".'
            )
    return pool
