"""Simulation, recovery, power and the search for designs."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import blicket
from blicket.models.bound import BoundModel
from blicket.planning.design import _scorer
from blicket.planning.machine_space import real_machine, shows_a_blicket_first
from blicket.planning.nuisances import with_nuisances
from blicket.planning.replicates import refit
from blicket.planning.simulate import load_generating_models, simulate_replicates
from blicket.planning.utility import Separation

STUDY = blicket.load_study("lucas2014").only("exp1_conjunctive", "exp1_disjunctive")
RIVALS = ["adults+fixed+lapse", "children+fixed"]
RIGID = {"yes_bias": 0, "lapse": 0}
SMALL = {"participants": [3, 6], "replicates": 520}


def test_simulated_answers_have_the_predicted_means_and_read_back():
    study = blicket.load_study("lucas2014_interventions").only("exp2_baseline", "exp3_conjunctive")
    counted = blicket.summarize(study, blicket.simulate(study, "children", 4000)).responses
    rows = counted.merge(blicket.predict(study, "children"))
    assert len(rows) >= 20
    assert list(rows.yes / rows.n) == pytest.approx(list(rows.prediction), abs=0.03)


def test_an_exported_sheet_filled_with_simulated_answers_reads_back(tmp_path):
    blicket.export(STUDY, tmp_path, participants=12)
    sheet = pd.read_csv(tmp_path / "coding_sheet.csv")
    answers = blicket.simulate(STUDY, "children", sheet.participant.nunique() // 2)
    for (condition, question), own in answers.groupby(["condition", "question"]):
        sheet.loc[(sheet.condition == condition) & (sheet.question == question), "response"] = (
            own.response.to_numpy()
        )
    sheet.to_csv(tmp_path / "filled.csv", index=False)
    found, wanted = (
        blicket.summarize(STUDY, data).responses[["n", "yes"]] for data in (tmp_path / "filled.csv", answers)
    )
    assert found.equals(wanted)


@pytest.mark.parametrize("second", ["adults", "children"])
def test_power_is_fishers_exact_power_and_size(second):
    study, n = STUDY.only("exp1_conjunctive"), 14
    chances = [
        stats.binom.pmf(range(n + 1), n, blicket.predict(study, name).prediction[0])
        for name in ("children", second)
    ]
    pairs = product(range(n + 1), repeat=2)
    exact = sum(
        chances[0][a] * chances[1][b]
        for a, b in pairs
        if stats.fisher_exact([[a, n - a], [b, n - b]]).pvalue <= 0.05
    )
    row = blicket.power(
        study, ["children", second], [n], test="fisher", questions=["D"], replicates=3000, workers=1
    ).power.iloc[0]
    assert abs(row.power - exact) < 3 * row.monte_carlo_error < 0.03
    assert (row.power < 0.05) == (second == "children")


def test_the_sample_needed_is_where_the_exact_curve_crosses():
    p = blicket.predict(STUDY, "adults").prediction[2]
    result = blicket.power(
        STUDY,
        "adults",
        [20, 40, 80],
        test="binomial",
        tail="greater",
        conditions=["exp1_conjunctive"],
        questions=["F"],
        workers=1,
    )
    needed = int(result.needed.participants[0])
    assert stats.binom.sf(stats.binom.isf(0.05, needed, 0.5), needed, p) == pytest.approx(0.9, abs=0.06)


def test_a_refitted_rival_is_harder_to_beat_than_a_frozen_one():
    def chance(rival):
        return blicket.power(STUDY, [truth, rival], [200], replicates=250, workers=1).power.power[0]

    # Refitted, the rival can become the truth, and AIC then prefers it when chi-squared exceeds 2.
    truth = blicket.load_model("adults+fixed", lapse=0.3)
    assert chance("adults+fixed") == 1
    assert chance("adults+fixed+lapse") == pytest.approx(stats.chi2.cdf(2, 1), abs=0.06)


def test_power_draws_the_truth_from_a_fits_resamples():
    fitted = blicket.fit(STUDY, blicket.simulate(STUDY, "adults", 8, lapse=0.4), RIVALS[0], resamples=100)
    (truth,) = load_generating_models([fitted], STUDY, None, {})
    interval = fitted.parameters.query("parameter == 'lapse'").iloc[0]
    drawn = truth.draw(2000, np.random.default_rng(0))["lapse"]
    assert interval.low == 0  # open on this side, so all that is outside it lies above
    assert np.mean(drawn > interval.high) == pytest.approx(0.025, abs=0.015)


@pytest.mark.parametrize("name", ["diffuse_prior", "tempered_adult"])
def test_batched_refits_match_fit(name):
    bound = BoundModel(blicket.load_model("children"), STUDY)
    sample, replicate = simulate_replicates(bound, {}, 15, 4, np.random.default_rng(0))
    criteria, _ = refit(BoundModel(blicket.load_model(name), STUDY), sample, replicate, 4, 0)
    table = (
        pd.DataFrame(bound.labels)
        .iloc[sample.answers.item]
        .assign(participant=sample.person, response=sample.answers.value)
    )
    alone = [blicket.fit(STUDY, table[replicate == r], name, resamples=0).summary.aic[0] for r in range(4)]
    assert list(criteria["aic"]) == pytest.approx(alone, abs=0.02)


def test_recover_finds_what_can_be_found_and_flags_what_cannot():
    # Nothing is sorted in this study, so the weight of sorted objects can have no effect.
    result = blicket.recover(
        STUDY, ["adults+fixed+lapse+discounting", "children+fixed"], 400, replicates=60, workers=1
    )
    assert result.parameters.set_index("parameter").recovered.to_dict() == {
        "lapse": True,
        "person_sd": True,
        "sorted_weight": False,
    }
    assert list(result.confusion.share) == [1, 0, 0, 1]


@pytest.fixture(scope="module")
def alone():
    return blicket.power(STUDY, RIVALS, **SMALL, workers=1).tables


def test_any_number_of_workers_gives_the_same_result(alone):
    assert blicket.power(STUDY, RIVALS, **SMALL, workers=2).tables == alone
    assert blicket.power(STUDY, RIVALS, **SMALL, workers=1, seed=1).tables != alone


def test_a_dask_cluster_gives_the_same_result(alone):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert blicket.power(STUDY, RIVALS, **SMALL, scheduler=cluster.scheduler_address).tables == alone
        assert cluster.scheduler.n_tasks >= 6


def test_a_killed_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    from blicket.planning import power

    call = "blicket.power('gweon2010', ['joint', 'random_only'], [5, 10], replicates=3000, workers=1, "
    call += f"checkpoint={str(tmp_path)!r})"
    with subprocess.Popen([sys.executable, "-c", f"import blicket; {call}"]) as run:
        while len(list(tmp_path.glob("*.json"))) < 2 and run.poll() is None:
            time.sleep(0.005)
        os.kill(run.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    kept, calls, task = len(list(tmp_path.glob("*.json"))), [], power._chosen_rightly
    monkeypatch.setattr(power, "_chosen_rightly", lambda *arguments: calls.append(1) or task(*arguments))
    arguments = ("gweon2010", ["joint", "random_only"], [5, 10])
    resumed = blicket.power(*arguments, replicates=3000, workers=1, checkpoint=tmp_path)
    assert 0 < len(calls) == 24 - kept < 24
    assert resumed.tables == blicket.power(*arguments, replicates=3000, workers=1).tables


def test_the_search_finds_the_best_of_a_small_space():
    models = ["children+fixed", "adults+fixed"]
    budget = {"phases": 1, "objects": 2, "events": 2, "at_once": 2, "questions": 1}
    found = blicket.design(models, **budget, **RIGID, deterministic=False, tries=400, workers=1)
    events = [objects + outcome for objects in ("A", "B", "AB") for outcome in "+-"]
    sequences = [*events, *map(" ".join, product(events, repeat=2))]
    studies = [
        blicket.load_study({"conditions": {"c": {"phases": [{"events": text, "ask": ask}]}}})
        for text in sequences
        if "+" in text  # the machine must go before anything is asked
        for ask in "ABC"
    ]

    def hellinger(study):
        p, q = (blicket.predict(study, model).prediction[0] for model in models)
        return 1 - np.sqrt(p * q) - np.sqrt((1 - p) * (1 - q))

    assert hellinger(found.study) == pytest.approx(max(map(hellinger, studies)))


def test_the_searchs_estimate_of_the_sample_is_about_right():
    models = ["children+fixed", "adults+fixed+lapse"]
    truths, _ = with_nuisances(load_generating_models(models, STUDY, None, {}), STUDY, ())
    guess = _scorer(Separation(truths, STUDY, 0))(STUDY.arms)
    curve = blicket.power(STUDY, models, [round(guess / 2)], replicates=500, workers=1).power
    assert curve.power.min() == pytest.approx(0.9, abs=0.07)


def test_a_design_keeps_to_its_budget_and_saves(tmp_path):
    found = blicket.design(RIVALS, STUDY, conditions=2, mid_sequence=True, tries=40, workers=1)
    blicket.save_study(found.study, tmp_path / "design.toml")
    assert blicket.load_study(tmp_path / "design.toml") == found.study
    for condition in found.study.conditions:
        events = [event for phase in condition.phases for event in phase.events]
        assert len(events) <= 12
        assert max(len(event.objects) for event in events) <= 2
        assert sum(len(phase.questions) for phase in condition.phases) <= 3
        assert real_machine([condition.phases[0].__class__("all", tuple(events))])
        assert shows_a_blicket_first(condition.phases)


@pytest.mark.parametrize(
    ("texts", "real"), [(["A- B- AB+"], True), (["A+ AB-"], False), (["A- B- AB+", "C+"], False)]
)
def test_what_a_real_machine_can_do(texts, real):
    study = blicket.load_study({"conditions": {"c": {"phases": [{"events": text} for text in texts]}}})
    assert real_machine(study["c"].phases) == real


@pytest.mark.parametrize(
    ("phases", "shown"),
    [
        ([{"events": "A- B+", "ask": "A"}], True),
        ([{"events": "A- B-", "ask": "A"}, {"events": "C+", "ask": "C"}], False),
        ([{"blickets": 1, "non_blickets": 4, "ask": "G"}], True),
        ([{"non_blickets": 5}, {"events": "A+", "ask": "A"}], False),
    ],
)
def test_whether_a_child_sees_a_blicket_before_being_asked(phases, shown):
    study = blicket.load_study({"conditions": {"c": {"phases": phases}}})
    assert shows_a_blicket_first(study["c"].phases) == shown


def test_the_command_designs_for_a_real_machine_within_subjects(tmp_path):
    command = (
        "design --model adults --model children --conditions 2 --within --tries 20 --workers 1 --out a.toml"
    )
    subprocess.run([sys.executable, "-m", "blicket", *command.split()], cwd=tmp_path, check=True)
    study = blicket.load_study(tmp_path / "a.toml")
    assert len(study.arms) == 1
    assert all(real_machine(condition.phases) for condition in study.conditions)


def test_a_rival_may_explain_agreeing_children_by_a_yes_bias():
    # These two differ only in how readily they say yes to one question.
    study = blicket.load_study({"conditions": {"c": {"phases": [{"events": "A- AB+", "ask": "A"}]}}})
    models = [blicket.load_model("adults", rate_mean=rate) for rate in (0.6, 0.1)]
    rigid = blicket.power(study, models, [300], replicates=100, workers=1, **RIGID)
    granted = blicket.power(study, models, [300], replicates=100, workers=1)
    assert rigid.power.power.min() > 0.95
    assert granted.power.power.mean() == pytest.approx(0.5, abs=0.12)
    assert "may fit its own yes_bias" in " ".join(granted.notes)


def test_a_plan_says_when_it_assumes_how_much_people_differ():
    def notes(**values):
        return " ".join(blicket.power(STUDY, RIVALS, [3], replicates=2, workers=1, **values).notes)

    assert "assumed person_sd of 1" in notes()
    assert "assumed person_sd" not in notes(person_sd=0.5)


def test_people_who_do_both_conditions_are_counted_once():
    within = replace(STUDY, within=(("exp1_conjunctive", "exp1_disjunctive"),))
    totals = [
        blicket.power(study, RIVALS, [5], replicates=2, workers=1).power.total[0] for study in (STUDY, within)
    ]
    assert totals == [10, 5]


def test_a_box_is_designed_to_pin_down_alpha():
    found = blicket.design(
        "infants", "gweon2010", parameter="alpha", conditions=3, intercept=0, slope=1, tries=200, workers=1
    )
    assert found.designs.standard_error[0] < 0.9 * found.designs.standard_error[1]
    assert all(sum(count for _, count in condition.box.counts) == 16 for condition in found.study.conditions)


def test_published_presets_are_told_apart_at_their_published_values():
    named, frozen = (
        blicket.power(
            STUDY, [f"children{part}", f"adults{part}"], [20], replicates=100, workers=1, **RIGID
        ).power.power
        for part in ("", "+fixed")
    )
    assert list(named) == list(frozen)
    assert named.min() > 0.95
    found = blicket.design(["adults", "adults2010"], STUDY, tries=120, workers=1).designs
    assert found.participants[0] < found.participants[1]


@pytest.mark.parametrize("plan", [blicket.power, blicket.recover, lambda study, m: blicket.design(m, study)])
def test_no_study_is_planned_to_tell_a_model_from_itself(plan):
    with pytest.raises(blicket.BlicketError, match='"hierarchical" and "one_prior" cannot differ'):
        plan(STUDY, ["hierarchical", "one_prior"])


def test_a_question_is_spelled_as_in_response_files():
    colon, slash = (
        blicket.power(STUDY, "children", [9], test="fisher", questions=[name], replicates=50, workers=1).power
        for name in ("test:D", "test/D")
    )
    assert colon.equals(slash)
