"""The classical tests of a results section."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import get_args

from blicket.analysis import significance
from blicket.analysis.contrasts import Sample, pairs, samples
from blicket.analysis.significance import Correction, Outcome, Tail
from blicket.errors import BlicketError, nearest
from blicket.progress import track
from blicket.responses.questions import Questions
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.responses.table import Responses
from blicket.results import Record, Result
from blicket.study import StudySource

# For each design: the test of single yes/no answers, the t test, and the permutation test.
_TESTS = {
    "chance": ("binomial", "t"),
    "paired": ("mcnemar", "paired_t", "paired_permutation"),
    "independent": ("fisher", "welch", "permutation"),
}
BETWEEN = ("chance", "questions", "conditions", "groups")
MAX_COMPARISONS = 5000
MAX_PERMUTED = 2000  # people in one comparison


class _NotRun(Exception):
    """Why a test does not suit a comparison."""


def stats(
    study: StudySource,
    responses: ResponsesSource = None,
    *,
    tests: Sequence[str] = (),
    between: Sequence[str] = (),
    questions: Sequence[str] = (),
    conditions: Sequence[str] = (),
    groups: Sequence[str] = (),
    tail: Tail = "two-sided",
    correction: Correction = "holm",
    chance: float | None = None,
    trial: int | None = None,
    seed: int = 0,
) -> Result:
    """Tests against chance and between questions, conditions and groups, with effects and 95% intervals.

    By default each comparison gets the one test that suits it. `tests` names others, and `between`,
    `questions`, `conditions` and `groups` narrow the comparisons, which are corrected as one family. With
    `tail="greater"` the first of a pair, in the order given, is expected to be higher. A person counts once,
    by their mean over trials, unless `trial` (from 1) picks one asking. `chance` replaces 0.5, or the middle
    of the scale.
    """
    responses = read_responses(responses, study)
    tests = _known("test", tests, [name for names in _TESTS.values() for name in names])
    asked_between = _known("kind of comparison", between, BETWEEN)
    _known("tail", tail, get_args(Tail))
    _known("correction", correction, get_args(Correction))
    if set(tests) & set(_TESTS["paired"]) or "questions" in asked_between:
        responses.need_people("a paired test")
    if "permutation" in tests:
        responses.need_people("a permutation test")
    low, high = responses.study.scale or (0, 1)
    if chance is not None and not low < chance < high:
        raise BlicketError(f"chance must lie between {low:g} and {high:g}.")
    notes = list(responses.notes)
    chosen = _samples(responses, questions, conditions, groups, trial, notes)
    kinds = [kind for kind in asked_between or BETWEEN if kind != "questions" or responses.has_people]
    found = ((kind, *pair) for kind in kinds for pair in pairs(chosen, kind))
    comparisons = list(islice(found, MAX_COMPARISONS + 1))
    if len(comparisons) > MAX_COMPARISONS:
        raise BlicketError(f"that is past the limit of {MAX_COMPARISONS} comparisons. Name fewer questions.")
    records, skipped = [], []
    for kind, first, second in track(comparisons, "Testing"):
        design, first, second, remark = _design(first, second, kind)
        level = first.chance
        if chance is not None and (first.question.kind in ("judgment", "activates") or (low, high) == (0, 1)):
            level = chance
        names = (
            [name for name in tests if name in _TESTS[design]] if tests else [_usual(design, first, second)]
        )
        comparison = _comparison(kind, first, second, level, tail)
        notes += [f"{comparison}: {remark}"] * bool(remark and names)
        for name in names:
            try:
                outcome = _run(name, first, second, level or 0.0, tail, seed)
                records.append(_record(name, comparison, kind, outcome, first, second))
            except _NotRun as reason:
                skipped.append({"test": name, "comparison": comparison, "reason": str(reason)})
    for name in tests:
        if not any(record["test"] == name for record in records):
            reasons = [record["reason"] for record in skipped if record["test"] == name]
            design = next(design for design, names in _TESTS.items() if name in names)
            why = reasons[0] if reasons else f"these responses have no {design} comparison"
            raise BlicketError(f'{responses.source}: the test "{name}" cannot be run: {why}.')
    if not records:
        why = skipped[0]["reason"] if skipped else "there is nothing to compare"
        raise BlicketError(f"{responses.source}: no test can be run: {why}.")
    adjusted = significance.adjust([record["p_value"] for record in records], correction)
    for record, p_value in zip(records, adjusted.tolist(), strict=True):
        record["p_adjusted"] = p_value
    unused = {key for key in records[0] if all(record[key] is None for record in records)}
    records = [{key: value for key, value in record.items() if key not in unused} for record in records]
    notes.append(f"Tail: {tail}. Correction in p_adjusted: {correction}, over these {len(records)} tests.")
    return Result({"tests": records, "skipped": skipped}, tuple(notes))


def _known(what: str, names: str | Sequence[str], known: Iterable[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in names:
        if name not in known:
            raise BlicketError(f'there is no {what} "{name}". {nearest(name, known)}')
    return names


def _samples(
    responses: Responses,
    labels: Sequence[str],
    conditions: Sequence[str],
    groups: Sequence[str],
    trial: int | None,
    notes: list[str],
) -> list[Sample]:
    answers = responses.answers
    labels = _known("question", labels, Questions(responses.study).labels)
    conditions = _known("condition", conditions, [condition.name for condition in responses.study.conditions])
    groups = _known("group", groups, responses.groups)
    if not responses.has_people:
        notes.append(
            "Summaries have no people in them, so questions are not compared with each other, and "
            "conditions are taken to have different people."
        )
        if trial is None and answers["trial"].max() > 0:
            trial = 1
            notes.append("A summary's trials cannot be pooled by person, so only the first is tested.")
    if responses.episodes:
        notes.append("People's own choices of what to try are not tested.")
    if trial is not None:
        answers = answers[answers["trial"] == trial - 1]
        if answers.empty:
            raise BlicketError(f"{responses.source}: has no trial {trial}. The first asking is trial 1.")
    chosen = samples(responses, answers)
    for part, names in (("question.label", labels), ("condition", conditions), ("group", groups)):
        if names:  # in the order given, which is the direction of a one-tailed test
            chosen = [sample for name in names for sample in chosen if attrgetter(part)(sample) == name]
    if any(sample.repeated for sample in chosen):
        notes.append("Where a question was asked more than once, each person counts once, by their mean.")
    return chosen


def _design(first: Sample, second: Sample | None, kind: str) -> tuple[str, Sample, Sample | None, str]:
    """Whether two samples have the same people, the samples cut down to suit, and who was left out."""
    if second is None:
        return "chance", first, None, ""
    if first.scores is None or second.scores is None:
        return "independent", first, second, ""
    both = first.scores.index.intersection(second.scores.index)
    if both.empty:
        return "independent", first, second, ""
    own = [scores.index.difference(both) for scores in (first.scores, second.scores)]
    if kind == "questions":
        return "paired", first.among(both), second.among(both), ""
    if len(both) >= min(map(len, own)):
        others = sum(map(len, own))
        remark = f"{others} participant(s) who answered in only one condition are left out." if others else ""
        return "paired", first.among(both), second.among(both), remark
    remark = f"{len(both)} participant(s) who answered in both conditions are left out."
    return "independent", first.among(own[0]), second.among(own[1]), remark


def _usual(design: str, first: Sample, second: Sample | None) -> str:
    if first.binary and (second is None or second.binary):
        return _TESTS[design][0]
    if second is None or first.scores is None or first.summary.n + second.summary.n > MAX_PERMUTED:
        return _TESTS[design][1]
    return _TESTS[design][2]


def _run(name: str, first: Sample, second: Sample | None, chance: float, tail: Tail, seed: int) -> Outcome:
    sides = [first] if second is None else [first, second]
    if name in ("binomial", "mcnemar", "fisher") and not all(side.binary for side in sides):
        raise _NotRun(
            "it needs a single yes or no from each person"
            + ("; choose a trial, or a permutation test" if any(side.repeated for side in sides) else "")
        )
    if name.endswith("permutation") and sum(side.summary.n for side in sides) > MAX_PERMUTED:
        raise _NotRun(f"it is limited to {MAX_PERMUTED} people, beyond which a t test serves")
    a, b = first.summary, sides[-1].summary
    if name == "binomial":
        outcome = significance.binomial(first.yes, a.n, chance, tail)
    elif name == "t":
        outcome = significance.one_sample_t(a, chance, tail)
    elif name == "fisher":
        outcome = significance.fisher(first.yes, a.n, sides[-1].yes, b.n, tail)
    elif name == "welch":
        outcome = significance.welch(a, b, tail)
    else:
        x, y = (side.scores.to_numpy() for side in sides if side.scores is not None)
        if name == "mcnemar":
            outcome = significance.mcnemar(x, y, tail)
        elif name == "paired_t":
            outcome = significance.one_sample_t(significance.moments(x - y), 0, tail)
        else:
            permute = significance.permutation if name == "permutation" else significance.paired_permutation
            outcome = permute(x, y, tail, seed)
    if not math.isnan(outcome.p_value):
        return outcome
    if min(a.n, b.n) < 2:
        raise _NotRun("it needs at least two people")
    raise _NotRun("the summary gives no sd" if math.isnan(a.sd + b.sd) else "the answers do not vary")


def _comparison(kind: str, first: Sample, second: Sample | None, chance: float | None, tail: Tail) -> str:
    sign = {"two-sided": "vs", "greater": ">", "less": "<"}[tail]
    if second is None:
        return f"{first.group}, {first.condition}: {first.name} {sign} {chance:g}"
    if kind == "questions":
        return f"{first.group}, {first.condition}: {first.name} {sign} {second.name}"
    if kind == "conditions":
        name = max(first.name, second.name, key=len)
        return f"{first.group}, {name}: {first.condition} {sign} {second.condition}"
    return f"{first.condition}, {first.name}: {first.group} {sign} {second.group}"


def _record(
    test: str, comparison: str, kind: str, outcome: Outcome, first: Sample, second: Sample | None
) -> Record:
    record: Record = {"test": test, "comparison": comparison, "p_value": outcome.p_value, "p_adjusted": None}
    record |= {key: None if math.isnan(value) else float(value) for key, value in outcome._asdict().items()}
    for side, sample in (("first", first), ("second", second)):
        record[f"n_{side}"] = sample and sample.summary.n
        record[f"yes_{side}"] = sample.yes if sample and sample.binary else None
        record[f"mean_{side}"] = sample.summary.mean if sample and not sample.binary else None
    return record | {"between": kind}
