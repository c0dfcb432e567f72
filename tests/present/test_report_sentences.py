"""The report's sentences stay true in awkward cases."""

import math

import pandas as pd
import pytest

import blicket
from blicket.models.catalogue import CATALOGUE, build
from blicket.models.parts import PARTS
from blicket.present.model_names import describe
from blicket.present.report.analysis import Analysis
from blicket.present.report.comparison import best_model, verdict
from blicket.present.report.effects import Effects, in_words
from blicket.present.report.fitted import adequacy
from blicket.present.report.names import Names
from blicket.present.report.notes import plain
from blicket.present.report.numbers import p_value, with_interval
from blicket.present.report.parameters import definitions

CONDITIONS = {name: {"phases": [{"events": "A+ B-", "ask": "A B"}]} for name in ("x, y", "z")}
# Yeses of 4, for A and then B. Young: 4 and 1 in "x, y", 2 and 2 in z. Old: 3 and 2, then 1 and 0.
YESES = {("young", "x, y"): (4, 1), ("young", "z"): (2, 2), ("old", "x, y"): (3, 2), ("old", "z"): (1, 0)}
ANSWERS = pd.DataFrame(
    {"participant": f"{group}{condition}{i}", "group": group, "condition": condition, "A": i < a, "B": i < b}
    for (group, condition), (a, b) in YESES.items()
    for i in range(4)
)


def sentences(study, answers=ANSWERS):
    responses = blicket.read_responses(answers, study)
    effects, tests = Effects(responses, Names(responses)), blicket.stats(study, responses).tables["tests"]
    return "\n".join(in_words(test, effects[test], len(tests)) for test in tests)


def test_each_kind_of_contrast_says_what_was_compared():
    contrasts = {
        "level": {"first": "A", "second": 0.25, "group": "young"},
        "interaction": {"first": "A", "second": "B", "group": "young", "by": {"condition": ["x, y", "z"]}},
        "ages": {"first": "B", "condition": "z", "by": "group"},
        "wrong": {"first": "B", "second": "A", "group": "old", "tail": "greater"},
    }
    level, interaction, ages, wrong = sentences(
        {"conditions": CONDITIONS, "contrasts": contrasts}
    ).splitlines()
    assert "among young was .75 for “A”, where the planned level is .25: a difference of .50," in level
    assert (
        "(for “A” less that for “B”) among young was .75 in x, y and .00 in z: a difference of .75"
        in interaction
    )
    assert "for “B” in z was .00 among old and .50 among young: a difference of −.50" in ages
    assert "adjusted one-tailed p" in wrong
    assert wrong.endswith("not significant, and goes against the planned direction.")


def test_unplanned_comparisons_say_what_was_compared():
    text = sentences({"conditions": CONDITIONS})
    assert "for “A” among old was .75 in x, y and .25 in z: a difference of .50" in text
    assert "for “B” in x, y was .50 among old and .25 among young: a difference of .25" in text
    study = {"conditions": {"only": {"phases": [{"events": "A+ B-", "ask": "A", "ask_make_go": True}]}}}
    counts = pd.DataFrame({"question": ["A", "make_go:A", "make_go:AB"], "n": 10, "yes": [9, 7, 3]})
    text = sentences(study, counts)
    assert "of choices in only was .30 for “put on: includes B”, where chance is .67" in text


@pytest.mark.parametrize(
    ("rivals", "people", "expected"),
    [
        ([], 30, "No other model"),
        ([(0, 0), (-1, 0.1)], 30, "It ties with “b”, so"),
        ([(-0.1, 0.01), (-0.2, 0.1)], 30, "not reliable: “c” came within"),
        ([(-0.1, 0.01), (-0.2, 0.09)], 30, "Its lead is clear"),
        ([(-0.1, 0.01)], 4, "ahead of “b”, but with only 4 participants"),
        ([(-0.1, math.nan)], None, "it beat the next best, “b”, in 1 of the 3"),
    ],
)
def test_how_surely_the_best_model_leads(rivals, people, expected):
    rows = zip("abc", [(0, 0), *rivals], strict=False)
    tables = {
        "models": [{"model": name, "difference": gap, "se": se} for name, (gap, se) in rows],
        "folds": [{"model": "b", "difference": gap} for gap in (-0.4, 0.1, 0)],
    }
    assert expected in verdict(tables, {name: name for name in "abc"}, people)


def test_the_best_model_is_not_credited_over_its_twin():
    responses = blicket.read_responses(ANSWERS, {"conditions": CONDITIONS})
    models = {name: blicket.load_model(name) for name in ("adults", "adults+fixed")}
    comparison = blicket.compare(responses.study, responses, models.values(), folds=2)
    unused = dict.fromkeys(("summary", "tests", "fit", "best_fit"))
    text = best_model(Analysis(responses, False, 0, models=models, comparison=comparison, **unused))
    assert "cannot tell it from “Adults' published prior, with a fixed learner”" in text


def test_a_misfit_names_the_cell_that_is_missed():
    counts = pd.DataFrame({"condition": "z", "question": ["A", "B"], "n": 100, "yes": [5, 30]})
    responses = blicket.read_responses(counts, {"conditions": CONDITIONS})
    text = adequacy(blicket.fit(responses.study, responses, "adults+fixed", resamples=0), Names(responses))
    assert text.startswith("It does not fit")
    assert "observed proportions: “A” in z (observed .05, predicted" in text


def test_rounding_never_hides_significance():
    assert list(map(p_value, (0.04996, 0.05, 0.0009, 1))) == [".04996", ".050", "< .001", "> .999"]


def test_every_model_and_parameter_has_words():
    ours = [
        name for name, entry in CATALOGUE.items() if entry.make().recipe is None and entry.make().name == ""
    ]
    for name in [*ours, *(f"children+{part}" for part in PARTS), "children or adults"]:
        model = build(name)
        assert "_" not in "".join(describe(model)), name
        meanings = [meaning for own in model.names for meaning in definitions(own, model).values()]
        assert not any("your own" in meaning for meaning in meanings), name


def test_a_name_is_not_given_another_models_meaning():
    model = blicket.load_model("rescorla_wagner", study=blicket.load_study("contingency"))
    assert "cause and the context" in describe(model).claim
    assert "few and strong" in definitions("alpha", blicket.load_model("sparse_strong"))["alpha"]
    assert describe(blicket.load_model("adults").named("mine")).title == "mine"


def test_notes_do_not_speak_of_flags():
    shared = ANSWERS.assign(participant=range(8, 24), age_group=1)
    shared.loc[8, "participant"] = 8
    (note,) = (
        each for each in blicket.read_responses(shared, {"conditions": CONDITIONS}).notes if "--" in each
    )
    assert plain(note) == (
        "1 ID appears in more than one group, and is taken to be different people. If they are the same people, "
        "have the file read that way."
    )
    assert plain("It is too large. Use fewer, as in --model x.") == "It is too large."


def test_a_prediction_that_no_fitted_number_bears_on_has_no_interval():
    assert with_interval({"model": 72.06, "low": 72.06, "high": 72.06}, "model") == "72.06"
    assert with_interval({"model": 72.06, "low": 72.059, "high": 72.061}, "model") == "72.06 [72.06, 72.06]"
