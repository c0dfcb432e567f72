"""The classical tests, against printed values and sums done the long way. People here are made up."""

import json
import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from click.testing import CliRunner

from blicket import BlicketError, read_responses, stats
from blicket.analysis import significance
from blicket.analysis.significance import moments
from blicket.cli import main

STUDY = {"conditions": {name: {"phases": [{"ask": "D E", "ask_count": "D"}]} for name in ("and", "or")}}


def people(condition, first=0, **answers):
    table = pd.DataFrame(answers).assign(condition=condition)
    return table.assign(participant=table.index + first)


def only(*arguments, **options):
    (record,) = stats(*arguments, **options).tables["tests"]
    return record


def test_the_values_printed_by_lucas_2014():
    assert round(significance.fisher(10, 16, 18, 83).p_value, 4) == 0.0019
    records = (
        stats("lucas2014").tables["tests"] + stats("lucas2014_interventions", tail="greater").tables["tests"]
    )
    p = {record["comparison"]: record["p_value"] for record in records}
    assert round(p["exp2_conjunctive, F: adults vs children"], 2) == 0.18
    assert round(p["adults, D: exp2_conjunctive vs exp2_baseline"], 2) == 0.14
    assert round(p["children, exp2_conjunctive: make_go includes D > 0.5"], 3) == 0.002


def test_mcnemar_pairs_by_person_and_counts_only_those_who_changed():
    table = people("and", D=[1] * 7 + [0] + [1] * 4 + [None], E=[0] * 7 + [1] + [1] * 4 + [1])
    record = only(STUDY, table, between=["questions"], tail="greater")
    assert (record["test"], record["n_first"], record["effect"]) == ("mcnemar", 12, 0.5)
    assert record["p_value"] == pytest.approx(9 / 256)
    assert only(STUDY, table, tests=["mcnemar"], questions=["E", "D"], tail="greater")["p_value"] > 0.99


def test_permutations_match_enumeration_despite_rounding():
    first, second = [0.1, 0.2, 0.3, 0.7], [0.0, 0.3, 0.1, 0.2]
    sums = [sum(part) for part in combinations([1, 2, 3, 7, 0, 3, 1, 2], 4)]
    assert significance.permutation(first, second, "greater").p_value == pytest.approx(
        np.mean(np.array(sums) >= 13)
    )
    flips = [np.dot(signs, [1, -1, 2, 5]) for signs in product((1, -1), repeat=4)]
    paired = significance.paired_permutation(first, second, "greater")
    assert paired.p_value == pytest.approx(np.mean(np.array(flips) >= 7))


def test_a_sampled_permutation_test_follows_its_seed_and_not_the_order_of_people():
    first, second = np.random.default_rng(0).normal(size=(2, 20))
    p = significance.permutation(first, second, seed=1).p_value
    assert p == significance.permutation(first[::-1], second, seed=1).p_value
    assert p != significance.permutation(first, second, seed=2).p_value


@pytest.mark.parametrize("tail", ["two-sided", "greater", "less"])
def test_t_tests_match_scipy(tail):
    rng = np.random.default_rng(1)
    first, second = rng.normal(1, 1, 9), rng.normal(0, 3, 14)
    for ours, theirs in [
        (
            significance.welch(moments(first), moments(second), tail),
            scipy.stats.ttest_ind(first, second, equal_var=False, alternative=tail),
        ),
        (
            significance.one_sample_t(moments(first), 0.5, tail),
            scipy.stats.ttest_1samp(first, 0.5, alternative=tail),
        ),
    ]:
        assert (ours.p_value, ours.t, ours.df) == pytest.approx((theirs.pvalue, theirs.statistic, theirs.df))
    interval = scipy.stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert significance.welch(moments(first), moments(second), tail)[2:4] == pytest.approx(interval)


def test_intervals_for_differences_of_proportions_cover_the_truth():
    rng = np.random.default_rng(2)
    draws = rng.random((200, 2, 25)) < [[0.7], [0.3]]
    apart = [significance.fisher(int(a.sum()), 25, int(b.sum()), 25) for a, b in draws]
    for outcomes in (apart, [significance.mcnemar(a, b) for a, b in draws]):
        assert 0.91 <= np.mean([outcome.low < 0.4 < outcome.high for outcome in outcomes]) <= 0.99


def test_answers_that_do_not_vary_get_no_t():
    assert math.isnan(significance.one_sample_t(moments([0.1] * 7)).p_value)
    with pytest.raises(BlicketError, match="do not vary"):
        stats(STUDY, people("and", D=[1, 1, 1]), tests=["t"])


def test_corrections():
    p = [0.04, 0.01, 0.03, 0.6]
    assert significance.adjust(p, "holm") == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert significance.adjust(p, "bonferroni") == pytest.approx([0.16, 0.04, 0.12, 1])
    assert significance.adjust(p, "fdr") == pytest.approx([0.16 / 3, 0.04, 0.16 / 3, 0.6])


def test_repeating_trials_adds_no_people():
    once = pd.concat([people("and", D=[1, 1, 1, 0]), people("or", 10, D=[0, 0, 0, 1])])
    often = pd.concat(once.assign(trial=trial) for trial in range(10))
    record = only(STUDY, often, between=["conditions"])
    assert (record["test"], record["n_first"]) == ("permutation", 4)
    assert record["p_value"] == pytest.approx(only(STUDY, once, tests=["fisher"])["p_value"])
    with pytest.raises(BlicketError, match="single yes or no"):
        stats(STUDY, often, tests=["fisher"])
    assert only(STUDY, often, tests=["fisher"], trial=1)["yes_first"] == 3


def test_the_same_people_in_two_conditions_are_paired():
    table = pd.concat([people("and", D=[1] * 6), people("or", D=[0] * 6)])
    record = only(STUDY, table, between=["conditions"])
    assert (record["test"], record["p_value"]) == ("mcnemar", pytest.approx(2 / 64))


def test_ratings_and_counts():
    ratings = [5, 6, 7, 3, 6]
    record = only(STUDY, read_responses(people("and", D=ratings), STUDY, scale=(1, 7)))
    assert record["p_value"] == pytest.approx(scipy.stats.ttest_1samp(ratings, 4).pvalue)
    summary = pd.DataFrame([{"condition": "and", "question": "D", **moments(ratings)._asdict()}])
    assert only(STUDY, read_responses(summary, STUDY, scale=(1, 7)))["p_value"] == pytest.approx(
        record["p_value"]
    )
    table = pd.concat([people("and", **{"count:D": [4, 5, 9]}), people("or", 10, **{"count:D": [0, 1, 2]})])
    assert only(STUDY, table)["p_value"] == pytest.approx(2 / 20)


def test_the_command_refuses_a_paired_test_on_summaries():
    result = CliRunner().invoke(main, ["stats", "lucas2014", "--test", "mcnemar"])
    assert result.exit_code == 2
    assert "needs each person's answers" in result.stderr


def test_the_order_of_groups_is_the_direction_of_the_test():
    options = "--between groups --question D --condition exp2_conjunctive --group children --group adults"
    result = CliRunner().invoke(main, f"stats lucas2014 {options} --tail greater --format json")
    (record,) = json.loads(result.stdout)["tests"]
    assert (record["yes_first"], record["yes_second"]) == (23, 7)
    assert record["p_value"] < 0.001
