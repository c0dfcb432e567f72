"""What to try next: sets of objects, ranked by the information that they are expected to give."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from blicket.analysis.sources import ModelSource, load_model
from blicket.errors import BlicketError, at, nearest
from blicket.inference.arrays import Array
from blicket.models.learner import INFORMATION, Query
from blicket.models.model import Model
from blicket.models.prepared import check_fits
from blicket.results import Result
from blicket.study import Condition, StudySource, load_study
from blicket.study.notation import parse_objects
from blicket.study.parts import members, spell

MAX_SUGGESTED = 12  # objects to choose a set from

About = Literal["blickets", "form", "both"]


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
) -> Result:
    """The `tests` that could follow each condition's last phase, the most informative first.

    `information` is in bits, `about` the `blickets`, the `form` (the machine's rule) or `both`. A test is a
    set of `at_most` so many of the `objects`, which are the phase's own by default and may include new
    ones. Only the `top` few of each condition are kept, if that is given.
    """
    study = load_study(study)
    if study.kind != "causal":
        raise BlicketError(f"{study.source}: has a box, and no machine to test. Give a study with phases.")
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
    return Result({"tests": records})


def expected_information(model: Model, queries: Sequence[Query]) -> list[Array]:
    """For each query, the bits expected from each set of its objects, by bit mask."""
    if other := next((query.kind for query in queries if query.kind not in INFORMATION), None):
        raise BlicketError(f'information cannot be about "{other}". {nearest(other, INFORMATION)}')
    return beliefs(model, queries)


def beliefs(model: Model, queries: Sequence[Query]) -> list[Array]:
    """Each query's belief, at the model's own values."""
    if not queries:
        return []
    check_fits(model, "causal", queries)
    batch = model.batch()
    values = {parameter.name: batch[parameter.name] for parameter in model.learner.parameters}
    found = model.learner.prepare(queries, 0)(values, None)[0]
    return np.split(found, np.cumsum([query.width for query in queries])[:-1])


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
