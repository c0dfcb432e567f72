"""The chains and the population, against the exact engine."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import blicket
from blicket import BlicketError
from blicket.errors import Unconverged
from blicket.inference.samplers import r_hat

PAPER = blicket.load_study("lucas2014").only("exp2_conjunctive")


def study(*phases):
    return blicket.load_study({"conditions": {"c": {"phases": list(phases)}}})


# Every kind of evidence and question, with an untested object and a label told late.
MIXED = study(
    {"blickets": 1, "non_blickets": 2, "events": "A- AB+ _-", "told": {"B": True}, "weight": 0.7},
    {"events": "D- DE+ F-", "ask": "D G"},
    {"same_objects": True, "events": "EF+", "told": {"F": False}, "ask": "D E F"}
    | {"ask_activates": "DE EG", "ask_rule": True, "ask_make_go": "D E"},
)


def misses(design, exact, sampled, seed=0):
    """How many of its own standard errors each sampled answer is from the exact one."""
    found = blicket.predict(design, sampled, seed=seed)
    gaps = found.prediction - blicket.predict(design, exact).prediction
    return (gaps / np.hypot(found.monte_carlo_error, 3e-4)).to_numpy()  # a rule that none held has no spread


def agrees(errors):
    return np.abs(errors).max() < 4.5


@pytest.mark.parametrize("temperature", [1, 2.5])
@pytest.mark.parametrize("name", ["children", "adults", "noisy_or", "threshold"])
def test_chains_agree_with_the_exact_engine(name, temperature):
    exact = blicket.load_model(name, temperature=temperature)
    assert agrees(misses(PAPER, exact, blicket.load_model(exact, "mcmc")))
    forgetful = exact.set(memory=0.8, sorted_weight=0.5)
    assert agrees(misses(MIXED, forgetful, blicket.load_model(forgetful, "mcmc")))


@pytest.mark.parametrize("wrong", [{"temperature": 1.1}, {"bias_mean": 0.25}, {"sorted_weight": 0.8}])
def test_a_wrong_target_fails_that_test(wrong):
    assert not agrees(misses(PAPER, "adults", blicket.load_model("adults+mcmc", **wrong)))


def test_the_stated_error_is_the_real_one():
    errors = np.array([misses(PAPER, "adults", "adults+mcmc", seed)[1:] for seed in range(12)])
    assert 0.6 < np.sqrt(np.mean(errors**2)) < 1.5
    assert abs(errors.mean(0)).max() < 1


def test_chains_agree_where_objects_are_too_linked_to_collapse():
    design = study({"events": "AB- BC+ CD- DE+ EF- FG+ GH- ACH+ BE+"})
    assert agrees(misses(design, "children", "children+mcmc"))


def linked(objects, events):
    rng, names = np.random.default_rng(0), np.array([f"o{index}" for index in range(objects)])
    truth = rng.random(objects) < 0.3
    sets = [rng.choice(objects, 5, replace=False) for _ in range(events)]
    shown = ["&".join(names[on]) + "-+"[int(truth[on].sum() >= 2)] for on in sets]
    return study({"objects": names.tolist(), "events": shown}), truth


def test_a_hundred_linked_objects():
    design, truth = linked(100, 400)
    result = blicket.infer(design, "children+mcmc")
    assert result.notes[0].startswith("The largest R-hat is 1.00")
    assert ((result.predictions.prediction > 0.5) == truth).all()
    with pytest.raises(BlicketError, match="limit of 100"):
        blicket.predict(linked(101, 400)[0], "children+mcmc")


def test_an_unconverged_run_says_so():
    with pytest.warns(Unconverged, match="exp2_conjunctive"):
        result = blicket.infer(PAPER, blicket.load_model("adults+mcmc", steps=5000, retries=0))
    assert "have not converged" in result.notes[0]


def test_r_hat_by_hand():
    assert r_hat(np.array([[0.0], [2.0]]), np.array([[1.0], [3.0]])) == pytest.approx(2**0.5, abs=1e-4)


@pytest.mark.parametrize("temperature", [1, 2.5])
@pytest.mark.parametrize("name", ["children", "noisy_or", "threshold"])
def test_the_population_tends_to_the_exact_model(name, temperature):
    exact = blicket.load_model(name, temperature=temperature)
    assert agrees(misses(MIXED, exact, blicket.load_model(exact, "population", steps=300)))
    assert not agrees(misses(MIXED, exact, blicket.load_model(exact, "population", steps=0.5)))


def test_order_matters_with_few_steps_and_not_with_many():
    orders = [
        study({"events": events, "ask": "A"}) for events in ("B+ A+ A+ A+ A- A- A-", "B+ A- A- A- A+ A+ A+")
    ]

    def effect(model, **values):
        first, second = (blicket.predict(order, model, **values).prediction[0] for order in orders)
        return second - first

    assert effect("adults") == pytest.approx(0, abs=1e-9)
    assert abs(effect("population", steps=1, learners=20_000)) > 0.05
    assert abs(effect("population", steps=150)) < 0.035


def test_annealing_ends_at_the_exact_model_and_is_hot_before():
    cooled = blicket.load_model("children+annealing", temperature=5, steps=200, cooling=4)
    design = study({"events": "A+ A+ B- B-"})
    assert agrees(misses(design, "children", cooled))
    # Halfway, the exponent has risen from 0.2 to 0.6.
    assert agrees(misses(design, blicket.load_model("children", temperature=1 / 0.6), cooled.set(cooling=8)))
    assert not agrees(misses(design, "children", cooled.set(cooling=8)))


def test_common_random_numbers_make_nearby_settings_close():
    def at(seed=0, **values):
        return blicket.predict(PAPER, "population", seed=seed, **values).prediction

    assert at().equals(at())
    noise = abs(at() - at(seed=1)).mean()
    assert 0 < abs(at() - at(steps=5.02, temperature=1.002)).mean() < noise / 3


def test_asking_changes_no_other_answer_and_none_is_certain():
    plain = study({"events": "A+ B-", "told": {"C": True}, "ask": "A C"})
    curious = study(
        {"events": "A+", "told": {"C": True}, "ask": "A G"},
        {"same_objects": True, "events": "B-", "ask": "A C H"},
    )
    answers = blicket.predict(plain, "population").prediction.tolist()
    assert answers == blicket.predict(curious, "population").prediction.tolist()[2:4]
    assert answers[1] == pytest.approx(2000.5 / 2001)


def test_one_sample_has_the_same_margins():
    margins = blicket.predict(PAPER, "population").prediction
    assert np.allclose(blicket.predict(PAPER, "population+one_sample").prediction, margins)


def test_changes_of_mind():
    def changes(design, **values):
        table = blicket.infer(design, blicket.load_model("population", **values), show="changes").changes
        return table.set_index("about")

    design = study({"events": "A+ B- " * 6})
    assert not changes(design, steps=0).changes.any()
    assert changes(design, temperature=5).changes["A"] > changes(design).changes["A"] + 0.1
    # With no evidence and many steps, each of 3 later events brings a new toss of a fair coin.
    tosses = changes(study({"events": "A+ A+ A+ A+", "weight": 0}), steps=40, rate=0.5).loc["A"]
    assert tosses.changes == pytest.approx(1.5, abs=4 * tosses.monte_carlo_error)
    assert tosses.ever_changed == pytest.approx(7 / 8, abs=0.03)


def test_steps_and_temperature_are_recovered_from_simulated_data():
    # With 2,000 people a condition, this design pins the steps to about 10% and the temperature to 3%.
    design = blicket.load_study("lucas2014").only("exp1_conjunctive", "exp1_disjunctive")
    truths = {"slow": {"steps": 1.5, "temperature": 1.3}, "hot": {"steps": 6, "temperature": 2.5}}
    data = pd.concat(
        blicket.predict(design, "population", seed=1, learners=10_000, **truth).assign(group=group, n=2000)
        for group, truth in truths.items()
    )
    data["yes"] = np.random.default_rng(0).binomial(2000, data.pop("prediction"))
    fit = blicket.fit(design, data, "population", resamples=0)
    for group, truth in truths.items():
        estimates = fit.model_for(group).values
        assert estimates["steps"] == pytest.approx(truth["steps"], rel=0.3)
        assert estimates["temperature"] == pytest.approx(truth["temperature"], rel=0.2)
    assert 0.005 < fit.summary.monte_carlo_error[0] < 0.02


def test_saved_samplers_come_back(tmp_path):
    model = blicket.load_model("annealing", temperature=1, steps=2.5)
    blicket.save_model(model, tmp_path / "model.json")
    pd.testing.assert_frame_equal(
        blicket.predict(PAPER, tmp_path / "model.json"), blicket.predict(PAPER, model)
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: blicket.load_model("threshold+mcmc", noise=0), "probability zero"),
        (lambda: blicket.load_model("noisy_or+population", background=0), "probability zero"),
        (lambda: blicket.load_model("children+mcmc", chains=4.5), "whole number"),
        (lambda: blicket.load_model("population+mcmc"), "straight after"),
        (lambda: blicket.load_model(blicket.own_form(lambda n, m: 0.5), "mcmc"), "form of your own"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(BlicketError, match=message):
        blicket.predict(PAPER, model())


def test_numba_is_imported_only_when_used():
    code = "import blicket, sys; blicket.infer('lucas2014'); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
