"""Interventions, expected information, `suggest` and `score`."""

import json
import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special, stats

import blicket
from blicket import BlicketError
from blicket.cli import main

# A machine that goes for one blicket or more, without fail; each object is a blicket with chance 1/2.
OR = blicket.load_model("threshold", noise=0, weight_at_least=0, weight_all=0, rate=0.5)


def study(*phases):
    return blicket.load_study({"conditions": {"c": {"phases": list(phases)}}})


def entropy(p):
    return (special.entr(p) + special.entr(1 - p)) / math.log(2)


@pytest.mark.parametrize(
    ("key", "success"),
    [("ask_make_go", [2 / 3, 2 / 3, 1]), ("ask_stop", [1 / 3, 1 / 3, 1])],  # for A, B and AB
)
def test_interventions_by_hand(key, success):
    design = study({"events": "AB+", key: True})
    found = blicket.predict(design, OR, choice_sharpness=3, object_cost=0.2, lapse=0.3)
    chances = special.softmax(3 * (np.array(success) - [0.2, 0.2, 0.4]))
    assert [label.split(":")[1] for label in found.question] == ["A", "B", "AB"]
    assert found.prediction.tolist() == pytest.approx(0.7 * chances + 0.1)


def test_to_stop_the_machine_take_off_the_blicket():
    found = blicket.predict(
        study({"events": "A+ B-", "ask_stop": True}), OR, choice_sharpness=2, object_cost=0.5
    )
    assert found.prediction.tolist() == pytest.approx(special.softmax([1, -1, 0]))


def naive_information(events, objects, about):
    """Under the children's prior, on a product rule whose panels end where the machine's rule changes."""

    def axis(mean, variance, edges):
        nodes, weights = np.polynomial.legendre.leggauss(14)
        half = np.diff(edges)[:, None] / 2
        x = (edges[:-1, None] + half * (nodes + 1)).ravel()
        return x, (half * weights).ravel() * stats.gamma.pdf(x, mean**2 / variance, scale=variance / mean)

    small = 4.0 ** np.arange(-16, 0)
    gain, gain_mass = axis(1.2, 1.3, np.array([*small, 1, 2, 4, 8, 16, 32]))
    bias, bias_mass = axis(1.2, 1.9, np.array([*small, 0.5, 1, 1.5, 2, 2.5, 3, 4, 8, 16, 40]))
    rules = np.minimum(bias // 1, 2)[:, None] == np.arange(3)
    worlds = [
        {o for o, z in zip(objects, zs, strict=True) if z} for zs in product([0, 1], repeat=len(objects))
    ]
    goes = [special.expit(gain[:, None] * (n - bias)) for n in range(len(objects) + 1)]
    masses = []
    for world in worlds:
        mass = np.outer(gain_mass, bias_mass) * special.beta(
            4.5 + len(world), 4.5 + len(objects) - len(world)
        )
        for event in events.split():
            chance = goes[len(world & set(event))]
            mass = mass * (chance if "+" in event else 1 - chance)
        masses.append(mass)
    found = {}
    for tried in worlds:
        whole = np.array([mass.sum(0) @ rules for mass in masses])
        went = np.array(
            [(m * goes[len(w & tried)]).sum(0) @ rules for m, w in zip(masses, worlds, strict=True)]
        )
        whole, went = (part.sum({"blickets": 1, "form": 0, "both": ()}[about]) for part in (whole, went))
        left = (whole * entropy(went / whole)).sum() / whole.sum()
        found["".join(sorted(tried)) or "_"] = entropy(went.sum() / whole.sum()) - left
    return found


@pytest.mark.parametrize("about", ["blickets", "form", "both"])
def test_information_matches_a_naive_computation(about):
    tests = blicket.suggest(study({"events": "A- B- AB+ A-"}), about=about, objects="A B C").tests
    assert tests.information.is_monotonic_decreasing
    found = dict(zip(tests.test, tests.information, strict=True))
    assert found == pytest.approx(naive_information("A- B- AB+ A-", "ABC", about), abs=1e-6)


def test_suggest_by_hand_and_its_limits():
    design = study({"objects": ["red", "blue"], "events": "red&blue+"})
    tests = blicket.suggest(design, OR).tests
    assert tests.test.tolist() == ["red", "blue", "_", "red&blue"]
    assert tests.information.tolist() == pytest.approx([entropy(1 / 3)] * 2 + [0, 0], abs=1e-9)
    assert blicket.suggest(design, OR, objects=["red", "green"], at_most=1, top=1).tests.test.tolist() == [
        "green"
    ]
    for arguments, message in [
        ({"about": "forms"}, 'mean "form"'),
        ({"top": 0}, "1 or more"),
        ({"objects": ""}, "1 to 12"),
        ({"model": "population"}, "no belief"),
    ]:
        with pytest.raises(BlicketError, match=message):
            blicket.suggest(design, **arguments)


TWO = study({"ask": "A B", "ask_rule": True})
ANSWERS = pd.DataFrame(
    [["kim", 1, 1, "disjunctive", 0, 1, 1]],
    columns=["participant", "A", "B", "rule", "true_A", "true_B", "true_needed"],
)
EVENTS = pd.DataFrame({"participant": "kim", "step": [1, 2], "objects": ["AB", "A"], "outcome": [1, 0]})


def test_score_by_hand():
    result = blicket.score(TWO, ANSWERS, EVENTS, model=OR)
    # AB goes in 3 of 4 worlds, where A alone would halve them. Then A goes in 2 of the 3 that are left.
    gained, best = [entropy(1 / 4), entropy(1 / 3)], [1, entropy(1 / 3)]
    assert result.tests.information.tolist() == pytest.approx(gained)
    assert result.tests.best.tolist() == pytest.approx(best)
    assert result.tests.best_test.tolist() == ["A", "A"]
    scores = result.scores.iloc[0]
    assert (scores.accuracy, scores.rule_accuracy, scores.tests) == (0.5, 1, 2)
    assert scores.efficiency == pytest.approx(sum(gained) / sum(best))
    assert "kim" not in repr(result)
    seen = study({"events": "AB+ A-", "ask": "A B", "ask_rule": True})
    for prior in result.priors.itertuples():
        assert prior.answers == pytest.approx(np.log(blicket.predict(seen, prior.model).prediction[:3]).sum())


def test_score_finds_the_prior_behind_simulated_answers():
    design, rng, tables = (
        study({"events": "A- B- AB+ A- B- AB+", "ask_rule": True, "ask": "A B"}),
        np.random.default_rng(0),
        [],
    )
    for name in ("children", "adults"):
        chances = blicket.predict(design, name).prediction
        answers = {"A": rng.binomial(1, chances[0], 60), "B": rng.binomial(1, chances[1], 60)}
        answers["rule"] = rng.choice(blicket.study.RULES, 60, p=chances[2:] / chances[2:].sum())
        tables.append(pd.DataFrame({"participant": range(60), "group": name, **answers}))
    result = blicket.score(design, pd.concat(tables))
    assert result.scores.better_prior.tolist() == result.scores.group.tolist() == ["children", "adults"]
    assert result.scores.accuracy.isna().all()
    assert any("without the truth" in note for note in result.notes)


@pytest.mark.parametrize("column", ["true_A", "true_needed"])
def test_score_refuses_an_impossible_truth(column):
    with pytest.raises(BlicketError, match=f"{column} cannot be 0.5"):
        blicket.score(TWO, ANSWERS.assign(**{column: 0.5}), EVENTS)


def test_score_refuses_what_is_not_a_table():
    with pytest.raises(BlicketError, match="must be a file's path or a DataFrame"):
        blicket.score(TWO, ANSWERS.to_dict("records"))


def test_choices_of_tests_by_hand():
    responses = blicket.read_responses(ANSWERS.assign(A="", B="", rule=""), TWO, events=EVENTS)
    h, g = entropy(1 / 4), entropy(1 / 3)
    for part, first, second in [  # the worth of nothing, A, B and AB
        ("blicket_tests", [0, 1, 1, h], [0, g, g, 0]),
        ("positive_tests", [0, 1 / 2, 1 / 2, 3 / 4], [0, 2 / 3, 2 / 3, 1]),
        ("random_tests", [0] * 4, [0] * 4),
    ]:
        logs = special.log_softmax(2 * np.array([first, second]) - [0, 0.5, 0.5, 1], axis=1)
        fit = blicket.fit(
            TWO, responses, blicket.load_model(OR, part), resamples=0, test_sharpness=2, test_cost=0.5
        )
        assert fit.summary.log_likelihood[0] == pytest.approx(logs[0, 3] + logs[1, 1])


def test_commands(tmp_path):
    def run(*words):
        result = CliRunner().invoke(main, [*map(str, words), "--format", "json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    assert len(run("suggest", "--objects", "A B C")["tests"]) == 8
    assert len(run("suggest", "--events", "A- AB+", "--about", "form", "--top", 2)["tests"]) == 2
    blicket.save_study(TWO, tmp_path / "study.toml")
    ANSWERS.to_csv(tmp_path / "answers.csv", index=False)
    EVENTS.to_csv(tmp_path / "events.csv", index=False)
    tables = run(
        "score", tmp_path / "study.toml", tmp_path / "answers.csv", "--events", tmp_path / "events.csv"
    )
    assert tables["scores"][0]["accuracy"] == 0.5
