"""Cross-validation against refitting by hand, and the rivals against their formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import blicket

STUDY = blicket.load_study("lucas2014").only("exp1_conjunctive", "exp1_disjunctive", "exp2_baseline")
FIXED = ["children+fixed", "adults+fixed"]


@pytest.fixture(scope="module")
def answers():
    return blicket.simulate(STUDY, "children", 40, seed=2)


def scores(answers, predictions):
    rows = answers.merge(predictions, on=["condition", "phase", "question"])
    return rows.assign(score=stats.bernoulli.logpmf(rows.response, rows.prediction))


def test_holding_out_a_condition_equals_refitting_without_it(answers):
    model = "adults+fixed+lapse+yes_bias"
    held = pd.concat(
        scores(
            own,
            blicket.predict(
                STUDY, blicket.fit(STUDY, answers[answers.condition != name], model, resamples=0)
            ),
        )
        for name, own in answers.groupby("condition")
    )
    cells = held.groupby(["condition", "question"])[["response", "prediction"]].mean()
    row = blicket.compare(STUDY, answers, [model], holdout="condition").models.iloc[0]
    assert row.log_score == pytest.approx(held.score.mean(), abs=1e-4)
    assert row.sse == pytest.approx(((cells.response - cells.prediction) ** 2).sum(), abs=1e-3)


def test_the_standard_error_is_over_people(answers):
    answers = answers[answers.condition != "exp2_baseline"]
    table = blicket.compare(STUDY, answers, FIXED).models
    first, second = (
        scores(answers, blicket.predict(STUDY, name)).groupby("participant").score.mean() for name in FIXED
    )
    assert list(table.model) == FIXED
    assert (table.difference[1], table.se[1]) == pytest.approx(
        ((second - first).mean(), stats.sem(second - first))
    )
    assert table.aic[0] == pytest.approx(-2 * 3 * first.sum())


def test_a_held_out_person_does_not_inform_their_own_prediction():
    study = {"conditions": {"only": {"phases": [{"events": "A+"}]}}}
    table = pd.DataFrame({"participant": range(10), "condition": "only", "A": [1] * 4 + [0] * 6})
    coin = blicket.own_model(lambda episode, question, p: p, p=(0.001, 0.999))
    score = blicket.compare(study, table, [coin]).models.log_score[0]
    assert score == pytest.approx((4 * np.log(3 / 9) + 6 * np.log(5 / 9)) / 10, abs=0.01)


def test_conditions_of_one_design_go_together_and_the_choice_is_made_inside_folds():
    result = blicket.compare("lucas2014", models=FIXED, nested=True)
    folds = result.folds.pivot(index="fold", columns="model", values="log_score")
    assert "exp2_conjunctive + exp3_conjunctive" in folds.index
    cells = result.predictions.query("model in @FIXED")
    cells = cells.assign(
        score=cells.n
        * (cells.observed * np.log(cells.prediction) + (1 - cells.observed) * np.log1p(-cells.prediction))
    )
    for fold, row in folds.iterrows():
        winner = cells[~cells.condition.isin(fold.split(" + "))].groupby("model").score.sum().idxmax()
        assert row["(chosen within each fold)"] == row[winner]


def test_summaries_have_no_people_to_hold_out():
    with pytest.raises(blicket.BlicketError, match="each person's answers"):
        blicket.compare("lucas2014", holdout="participant")


def test_sampling_rivals_and_one_that_cannot_apply():
    samples = {"sure": "blue+ blue+ blue+", "mixed": "blue+ red-"}
    study = {
        "conditions": {
            name: {"box": {"blue": 4, "red": 2, "yellow": 10}, "sample": text, "ask": "yellow"}
            for name, text in samples.items()
        }
    }
    result = blicket.compare(study, blicket.simulate(study, "infants", 200))
    assert list(result.models.model)[-1] == "random_only"
    assert any('"selective_only" is left out' in note for note in result.notes)


def test_the_associative_rivals_follow_their_formulas():
    study = {"conditions": {"c": {"phases": [{"events": "A+ AB-", "told": {"C": True}, "ask": "A B C"}]}}}
    assert list(blicket.predict(study, "activation_rate").prediction) == pytest.approx([1.5 / 3, 0.5 / 2, 1])
    strengths = np.array([0.5 - 0.25, -0.25])
    found = blicket.predict(study, "rescorla_wagner", learning_rate=0.5, initial_strength=0).prediction
    assert list(found[:2]) == pytest.approx(1 / (1 + np.exp(-4 * (strengths - 0.5))))
