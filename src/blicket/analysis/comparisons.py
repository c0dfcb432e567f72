"""Classical tests of one cell against chance or against another: the default family, or every pair."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from blicket.analysis.gee import Sample, gee_test
from blicket.analysis.scores import REPEATED, GroupScores, group_pairs, pairs, score_answers
from blicket.analysis.significance import Outcome, Tail, moments, run_test
from blicket.errors import BlicketError, as_list, check_known
from blicket.progress import track
from blicket.responses.questions import Questions
from blicket.responses.table import Responses
from blicket.results import Record, Result
from blicket.study import Study

# For each design: the test of single yes/no answers, the t test, and the permutation test.
_TESTS = {
    "chance": ("binomial", "t"),
    "paired": ("mcnemar", "paired_t", "paired_permutation"),
    "independent": ("fisher", "welch", "permutation"),
}
BETWEEN = ("chance", "questions", "conditions", "groups")
MAX_COMPARISONS = 5000


class _Comparison(NamedTuple):
    """Scores against chance, or two sets of them. `remark` says who was left out."""

    between: str
    design: str
    sides: tuple[GroupScores, ...]
    remark: str = ""

    def label(self, tail: Tail) -> str:
        sign = {"two-sided": "vs", "greater": ">", "less": "<"}[tail]
        first, second = self.sides[0], self.sides[-1]
        if self.between == "chance":
            return f"{first.group}, {first.cell.condition}: {first.name} {sign} {first.chance:g}"
        if self.between == "questions":
            return f"{first.group}, {first.cell.condition}: {first.name} {sign} {second.name}"
        if self.between == "conditions":
            name = max(first.name, second.name, key=len)
            return f"{first.group}, {name}: {first.cell.condition} {sign} {second.cell.condition}"
        return f"{first.cell.condition}, {first.name}: {first.group} {sign} {second.group}"


class Options(NamedTuple):
    """Which comparisons are wanted, as `stats` takes them."""

    tests: Sequence[str]
    between: Sequence[str]
    questions: Sequence[str]
    conditions: Sequence[str]
    groups: Sequence[str]
    chance: float | None

    @property
    def names_any(self) -> bool:
        *names, chance = self
        return any(names) or chance is not None


def compare_cells(
    responses: Responses, answers: pd.DataFrame, options: Options, tail: Tail, seed: int
) -> Result:
    """The uncorrected `tests` of these answers, and those `skipped`."""
    tests, between, questions, conditions, groups, chance = options
    tests = check_known("test", tests, [name for names in _TESTS.values() for name in names])
    between = check_known("kind of comparison", between, BETWEEN)
    if set(tests) & set(_TESTS["paired"]) or "questions" in between:
        responses.need_people("a paired test")
    if "permutation" in tests:
        responses.need_people("a permutation test")
    filters = _filters(responses, questions, conditions, groups)

    def select(answers: pd.DataFrame) -> list[GroupScores]:
        chosen = list(score_answers(responses, answers))
        for named in filter(None, filters):  # in the order given, which is a one-tailed test's direction
            chosen = list(dict.fromkeys(own for means in named.values() for own in chosen if means(own)))
        return chosen

    chosen = select(answers)
    notes = [REPEATED] if any(scores.repeated for scores in chosen) else []
    kinds = [kind for kind in between or BETWEEN if kind != "questions" or responses.has_people]
    sets = {own.cell.question.label for own in chosen if own.cell.question.type.is_set}
    empty = answers["question"].isin(sets) & (answers["value"] == 0)
    if chance is not None:
        guessed = _with_chance(chosen, chance, bool(questions))
    else:
        guessed = select(answers[~empty]) if empty.any() else chosen
    if options.names_any:
        found = _every_comparison(chosen, guessed, kinds)
    else:
        found = _default_family(chosen, guessed, responses)
        notes.append(
            "The study plans no contrast, so each answer is compared with the same answer in the next condition "
            "and in other groups. One that has no such counterpart is tested against chance and against the next "
            "question. --between gives every pair, or every test against chance."
        )
    comparisons = list(islice(found, MAX_COMPARISONS + 1))
    if len(comparisons) > MAX_COMPARISONS:
        raise BlicketError(f"that is past the limit of {MAX_COMPARISONS} comparisons. Name fewer questions.")
    plan = [(name, c) for c in comparisons for name in tests or [""] if name in ("", *_TESTS[c.design])]

    planned = {comparison.between for _, comparison in plan}
    tested = {scores for _, comparison in plan for scores in comparison.sides}
    unused = [f'the test "{name}"' for name in tests if all(name != own for own, _ in plan)]
    unused += [f'the kind of comparison "{kind}"' for kind in between if kind not in planned]
    unused += [name for named in filters for name, means in named.items() if not any(map(means, tested))]
    if chance is not None and "chance" not in planned:
        unused.append("the level of chance")
    if unused:
        raise BlicketError(
            f"{responses.source}: no comparison here can use {unused[0]}. Leave it out, or change the other options."
        )
    if tail != "two-sided" and "groups" in planned and not groups:
        raise BlicketError(
            "a one-tailed test between groups needs their order. Give --group for each, first to last "
            "(in Python, groups=), or leave that comparison out with --between."
        )
    if chance is None and "chance" in planned and empty.any():
        notes.append(
            f"Tests against chance leave out {answers['count'][empty].sum()} choice(s) of no object."
        )

    records, skipped = _run_plan(plan, tail, seed, responses.study, is_default=not options.names_any)
    notes += [f"{c.label(tail)}: {c.remark}" for _, c in plan if c.remark]
    for skip in skipped:
        if not records or (tests and all(record["test"] != skip["test"] for record in records)):
            raise BlicketError(
                f'{responses.source}: the test "{skip["test"]}" cannot be run: {skip["reason"]}.'
            )
    if not records:
        raise BlicketError(f"{responses.source}: no test can be run: there is nothing to compare.")
    if any(record["low"] is None for record in records):
        notes.append(
            "Where scores do not vary there is no t interval, and the test is an exact or permutation one."
        )
    if any(record["test"] == "gee" for record in records):
        notes.append(
            "Where few people differ from a sample's commonest score, `gee` replaces the t test, as for a contrast."
        )
    if not responses.has_people:
        notes.insert(0, "Summaries have no people in them, so questions are not compared with each other.")
    return Result({"tests": records, "skipped": skipped}, tuple(notes))


def _against_chance(samples: list[GroupScores]) -> Iterator[_Comparison]:
    return (_Comparison("chance", "chance", (scores,)) for scores in samples if scores.chance is not None)


def _every_comparison(
    chosen: list[GroupScores], guessed: list[GroupScores], kinds: list[str]
) -> Iterator[_Comparison]:
    for kind in kinds:
        if kind == "chance":
            yield from _against_chance(guessed)
        else:
            yield from (_compare(kind, *pair) for pair in pairs(chosen, kind))


def _default_family(
    chosen: list[GroupScores], guessed: list[GroupScores], responses: Responses
) -> Iterator[_Comparison]:
    """At most two tests for each measure: along the factors that the design varies, or else against chance."""
    across = [("conditions", pair) for pair in pairs(chosen, "conditions", next_only=True)]
    across += [("groups", pair) for pair in group_pairs(chosen, responses.study.reference)]
    arms = responses.study.arm_numbers
    compared = {
        (own.group, own.cell, own.measure)
        for _, pair in across
        if not _is_unpairable(pair, arms)
        for own in pair
    }

    def alone(samples: list[GroupScores]) -> list[GroupScores]:
        return [own for own in samples if (own.group, own.cell, own.measure) not in compared]

    yield from _against_chance(alone(guessed))
    if responses.has_people:
        yield from (
            _compare("questions", *pair) for pair in pairs(alone(chosen), "questions", next_only=True)
        )
    yield from (_compare(kind, *pair) for kind, pair in across)


def _filters(
    responses: Responses, questions: Sequence[str], conditions: Sequence[str], groups: Sequence[str]
) -> list[dict[str, Callable[..., bool]]]:
    """For the questions, the conditions and the groups that were named, whether each name means some scores."""
    asked = Questions(responses.study)
    cells = {name: asked.named(name) for name in as_list(questions)}
    check_known("question", [name for name in cells if not cells[name]], asked.labels)
    conditions = check_known("condition", conditions, [c.name for c in responses.study.conditions])
    groups = check_known("group", groups, responses.groups)
    return [
        {f'the question "{name}"': lambda own, name=name: own.cell in cells[name] for name in cells},
        {f'the condition "{name}"': lambda own, name=name: own.cell.condition == name for name in conditions},
        {f'the group "{name}"': lambda own, name=name: own.group == name for name in groups},
    ]


def _with_chance(chosen: list[GroupScores], chance: float, named: bool) -> list[GroupScores]:
    """The scores that a given level of chance is for: those that have one, and any questions that were `named`."""
    chosen = [
        replace(own, chance=chance)
        for own in chosen
        if own.chance is not None or (named and len(own.cell.question.objects) <= 1)
    ]
    limits = {own.limits for own in chosen}
    if len(limits) > 1:
        raise BlicketError("one level of chance cannot suit answers on different scales. Name the questions.")
    for low, high in limits:
        if not low < chance < high:
            raise BlicketError(f"chance must lie between {low:g} and {high:g}.")
    return chosen


def _compare(between: str, first: GroupScores, second: GroupScores) -> _Comparison:
    """Two sets of scores, paired if they have the same people, and cut down to suit."""
    if first.by_person is None or second.by_person is None:
        return _Comparison(between, "independent", (first, second))
    both = first.by_person.index.intersection(second.by_person.index)
    if both.empty:
        return _Comparison(between, "independent", (first, second))
    own = [scores.index.difference(both) for scores in (first.by_person, second.by_person)]
    if between == "questions" or len(both) >= min(map(len, own)):
        remark = ""
        if between != "questions" and (others := sum(map(len, own))):
            remark = f"{others} participant(s) who answered in only one of the {between} are left out."
        return _Comparison(between, "paired", (first.among(both), second.among(both)), remark)
    remark = f"{len(both)} participant(s) who answered in both {between} are left out."
    return _Comparison(between, "independent", (first.among(own[0]), second.among(own[1])), remark)


def _is_unpairable(sides: tuple[GroupScores, ...], arms: dict[str, int]) -> bool:
    """Whether these are summaries of two conditions that the same people did."""
    first, second = sides[0].cell.condition, sides[-1].cell.condition
    return sides[0].by_person is None and first != second and arms[first] == arms[second]


def _run_plan(
    plan: list[tuple[str, _Comparison]], tail: Tail, seed: int, study: Study, is_default: bool
) -> tuple[list[Record], list[Record]]:
    """The tests that ran and those that could not. A test with no name is the one that suits its comparison."""
    records, skipped = [], []
    arms = study.arm_numbers
    for name, comparison in track(plan, "Testing"):
        test, label = name or _default_test(comparison), comparison.label(tail)
        try:
            if _is_unpairable(comparison.sides, arms):
                raise BlicketError("the same people did both conditions, and a summary cannot pair them")
            if is_default and (outcome := _test_near_unanimous(comparison, tail)):
                test = "gee"
            else:
                outcome = _run(test, comparison, tail, seed, len(plan), requested=bool(name))
            records.append(_record(test, label, comparison, outcome))
        except BlicketError as reason:
            skipped.append({"test": test, "comparison": label, "reason": str(reason)})
    return records, skipped


def _default_test(comparison: _Comparison) -> str:
    """The exact test for single yes/no answers, and otherwise t, unless there is no spread for it to use."""
    _, design, sides, _ = comparison
    spreads = [side.summary.sd for side in sides]
    if design == "paired":
        spreads = [moments(np.subtract(sides[0].values, sides[1].values)).sd]
    if all(side.binary for side in sides) or all(sd == 0 for sd in spreads):
        return _TESTS[design][0]
    # Welch's t would take the mean of a few people who happen to agree as known exactly.
    return "permutation" if 0 in spreads and sides[0].by_person is not None else _TESTS[design][1]


def _run(test: str, comparison: _Comparison, tail: Tail, seed: int, family: int, requested: bool) -> Outcome:
    """A test's outcome, or an error that says why it does not suit the comparison."""
    sides = comparison.sides
    if test == _TESTS[comparison.design][0] and not all(side.binary for side in sides):
        if requested:
            raise BlicketError(
                "it needs a single yes or no from each person; choose a trial, or another test"
            )
        return _test_unanimous(test, sides, tail)
    values, chance = [side.values for side in sides], sides[0].chance or 0.0
    outcome = run_test(test, *values, chance=chance, tail=tail, seed=seed, family=family)
    if test == "permutation" and any(side.summary.sd == 0 for side in sides):
        outcome = outcome._replace(low=math.nan, high=math.nan)
    if not math.isnan(outcome.p_value):
        return outcome
    if any(side.summary.n < 2 for side in sides):
        raise BlicketError("it needs at least two people")
    lacks_sd = any(math.isnan(side.summary.sd) for side in sides)
    raise BlicketError("the summary gives no sd" if lacks_sd else "the answers do not vary")


def _test_near_unanimous(comparison: _Comparison, tail: Tail) -> Outcome | None:
    """A contrast's test, where people agree so nearly that a t test would be too sure of their mean."""
    _, design, sides, _ = comparison
    if (
        all(side.binary for side in sides)
        or sides[0].by_person is None
        or min(side.summary.n for side in sides) < 2
    ):
        return None
    scores, signs = [np.reshape(side.values, (1, -1, 1)) for side in sides], np.array([1.0, -1.0])
    samples = list(map(Sample, scores, signs[:, None], strict=False))
    if design == "paired":
        samples = [Sample(np.dstack(scores), signs)]
    found = gee_test(samples, sides[0].limits, (sides[0].chance or 0) if design == "chance" else 0, tail)
    if not found.is_widened[0]:
        return None
    return Outcome(*(float(getattr(found, key, [math.nan])[0]) for key in Outcome._fields))


def _test_unanimous(test: str, sides: tuple[GroupScores, ...], tail: Tail) -> Outcome:
    """An exact test of scores, or paired differences, that do not vary: how unlikely is it that all fall one way?"""
    first, second = sides[0].summary, sides[-1].summary
    effect = round(first.mean - (second.mean if len(sides) > 1 else sides[0].chance or 0), 12)
    above, below = np.full(first.n, effect > 0), np.full(second.n, effect < 0)
    # By Markov's inequality, if the mean is at chance, at most this share of people can score so far from it.
    end = sides[0].limits[0 if effect > 0 else 1]
    share = 1 - effect / (first.mean - end) if effect and len(sides) == 1 else 1
    outcome = run_test(test, above, below, chance=share if effect > 0 else 1 - share, tail=tail)
    return Outcome(outcome.p_value, effect, math.nan, math.nan, math.nan)


def _record(test: str, label: str, comparison: _Comparison, outcome: Outcome) -> Record:
    record: Record = {"test": test, "comparison": label, "p_value": outcome.p_value, "p_adjusted": None}
    record |= {key: None if math.isnan(value) else float(value) for key, value in outcome._asdict().items()}
    record |= dict.fromkeys(("n_first", "yes_first", "mean_first", "n_second", "yes_second", "mean_second"))
    for side, scores in zip(("first", "second"), comparison.sides, strict=False):
        mean, _, n = scores.summary
        record[f"n_{side}"] = n
        record |= {f"yes_{side}": round(mean * n)} if scores.binary else {f"mean_{side}": mean}
    return record | {"between": comparison.between}
