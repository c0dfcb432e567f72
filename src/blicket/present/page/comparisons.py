"""Planned contrasts, which the page calls comparisons: their keys, and their names in words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import blicket
from blicket.present.page.work import Comparison, Side
from blicket.study import Contrast, Question

_FACTORS = ("group", "condition", "phase", "question")


def _side_keys(side: Side) -> dict[str, list[str]]:
    return {factor: [name] for factor in Side.__struct_fields__ if (name := getattr(side, factor))}


def keys_of(comparison: Comparison) -> dict[str, Any]:
    if comparison.kept is not None:
        return comparison.kept
    first, second = {"first": _side_keys(comparison.first)}, {"second": _side_keys(comparison.second)}
    ways: dict[str, dict[str, Any]] = {
        "second": second | {"tail": comparison.tail},
        "chance": {"second": "chance", "tail": comparison.tail},
        "groups": {"by": "group"},
        "second_by_group": second | {"by": "group"},
    }
    return first | ways[comparison.against]


def from_keys(name: str, keys: Mapping[str, Any]) -> Comparison:
    """A contrast as `study_keys` gives it, in the page's controls if they can express it."""
    common, second = {key: keys[key] for key in _FACTORS if key in keys}, keys.get("second")
    sides = [common | side for side in (keys["first"], second) if isinstance(side, dict)]
    is_simple = all(
        factor in Side.__struct_fields__ and len(names) == 1
        for side in sides
        for factor, names in side.items()
    )
    if not is_simple or "slope" in keys or isinstance(keys.get("by"), dict) or isinstance(second, float):
        return Comparison(name, kept=dict(keys))
    comparison = Comparison(name, tail=keys.get("tail", "two-sided"))
    for own, side in zip((comparison.first, comparison.second), sides, strict=False):
        for factor, (value,) in side.items():
            setattr(own, factor, value)
    if "by" in keys:
        comparison.against = "second_by_group" if second is not None else "groups"
    elif second == "chance":
        comparison.against = "chance"
    return comparison


def rename_condition(comparison: Comparison, old: str, new: str) -> None:
    for side in (comparison.first, comparison.second):
        if side.condition == old:
            side.condition = new
    for part in (comparison.kept, *(comparison.kept or {}).values()):
        if isinstance(part, dict) and "condition" in part:
            part["condition"] = [new if name == old else name for name in part["condition"]]


def question_names(study: blicket.Study) -> list[str]:
    """Each question's label, and with its phase too where a condition asks it in several."""
    places = [item.place for item in study.items]
    times = Counter((place["condition"], place["question"]) for place in places)
    phased = [f"{p['phase']}:{p['question']}" for p in places if times[p["condition"], p["question"]] > 1]
    return list(dict.fromkeys([*(place["question"] for place in places), *phased]))


def kinds_asked(study: blicket.Study) -> dict[str, str]:
    """One label of each type of question, with what it asks."""
    firsts: dict[str, Question] = {}
    for item in study.items:
        firsts.setdefault(item.question.kind, item.question)
    return {each.label: each.type.wording(each) for each in firsts.values()}


def _in_words(cells: Any) -> str:
    named = {factor: " and ".join(getattr(cells, factor)) for factor in _FACTORS}
    places = [
        f"{word} {named[factor]}"
        for factor, word in zip(_FACTORS, ("of", "in", "in phase"), strict=False)
        if named[factor]
    ]
    return " ".join([named["question"] or "all answers", *places])


def describe(contrast: Contrast) -> str:
    """A whole contrast, for one that has no controls."""
    words = [
        " against ".join(
            _in_words(term.cells) for term in contrast.terms[: 1 + isinstance(contrast.second, tuple)]
        )
    ]
    if isinstance(contrast.second, str | float):
        words.append(f"against {contrast.second}")
    if isinstance(contrast.by, tuple):
        words.append(f"compared with the same for {contrast.by[1]}")
    elif contrast.by:
        words.append("compared between groups")
    if contrast.slope:
        words.append(f"as it changes with {contrast.slope}")
    if contrast.tail != "two-sided":
        words.append(f"expecting the first to be {contrast.tail}")
    return ", ".join(words)


def expected_means(contrast: Contrast) -> list[str]:
    """What each of the means that `power` expects is the mean of, in its order."""
    groups = [", in one group", ", in another group"] if contrast.by == "group" else [""]
    ends = [f", at the {end} {contrast.slope}" for end in ("lowest", "highest")] if contrast.slope else [""]
    return [
        _in_words(term.cells) + group + end for end in ends for group in groups for term in contrast.terms
    ]
