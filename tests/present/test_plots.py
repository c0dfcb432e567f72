"""Figures show the numbers that their results hold, and users' text as it was typed."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_hex

import blicket
from blicket.present.colours import group_colours
from blicket.present.plots import curves
from blicket.present.plots.canvas import render

ODD = ("$x_{$", "<script>", "=1+1", "_hidden")


def texts(figure):
    return {"".join(node.itertext()) for node in ElementTree.fromstring(render(figure, "svg")).iter()}


def heights(figure):
    return [bar.get_height() for axes in figure.axes for bar in axes.patches]


def test_predictions_are_the_bars():
    table = blicket.predict(blicket.load_study("lucas2014").only("exp1_conjunctive", "exp2_baseline"))
    figure = blicket.plot(table)
    assert heights(figure) == list(table["prediction"])
    assert [tick.get_text() for tick in figure.axes[1].get_xticklabels()] == list("GDEF")


def test_each_group_keeps_its_colour_and_its_values():
    figure = blicket.summarize("lucas2014").plot()
    (legend,) = figure.legends
    groups = {
        handle.get_facecolor(): text.get_text()
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    }
    shown = {
        (axes.get_title(), groups[bar.get_facecolor()], ticks[round(bar.get_center()[0])]): bar.get_height()
        for axes in figure.axes
        for ticks in [[tick.get_text() for tick in axes.get_xticklabels()]]
        for bar in axes.patches
    }
    assert len(shown) == 40
    assert shown["exp2_conjunctive", "children", "D"] == 23 / 25
    assert shown["exp3_conjunctive", "adults", "G"] == 6 / 27


def test_a_group_has_one_colour_whatever_else_is_shown():
    usual = group_colours(["children", "adults"])
    assert list(group_colours(["Child", "adult"]).values()) == list(usual.values())
    others = ["teens", "4-year-olds", "all", "Children"]
    crowded = group_colours([*others, "adults"])
    assert (crowded["Children"], crowded["adults"]) == (usual["children"], usual["adults"])
    assert len(set(group_colours([*others, "adults", "z"]).values())) == 6
    assert group_colours(["adults", *reversed(others)]) == crowded
    children = blicket.read_responses(None, "lucas2014").only("children")
    bar = blicket.summarize("lucas2014", children).plot().axes[0].patches[0]
    line = curves.priors({"children": blicket.load_model("children")}).axes[0].lines[0]
    assert to_hex(bar.get_facecolor()) == to_hex(line.get_color()) == usual["children"].lower()


def test_a_fit_has_people_as_bars_and_the_model_as_points():
    fit = blicket.fit("gweon2010", resamples=0)
    figure = fit.plot()
    assert heights(figure) == pytest.approx([12 / 15, 5 / 15])
    assert list(figure.axes[0].lines[0].get_ydata()) == list(fit.predictions["prediction"])


def test_ratings_are_not_cut_off():
    figure = blicket.summarize("lucas_griffiths2010").plot()
    assert {axes.get_ylabel() for axes in figure.axes} == {"Mean rating"}
    assert all(axes.get_ylim()[1] > 9.8 for axes in figure.axes)


def test_a_learning_curve_ends_at_the_prediction():
    study = blicket.load_study("lucas2014").only("exp1_conjunctive")
    lines = [
        line for line in blicket.infer(study, curve=True).plot().axes[0].lines if len(line.get_xdata()) == 7
    ]
    assert [line.get_ydata()[-1] for line in lines[3:]] == pytest.approx(
        list(blicket.predict(study)["prediction"])
    )


def test_prior_curves_are_the_densities():
    gain, _, rate = curves.priors({"2010": blicket.load_model("adults2010")}).axes
    x, density = gain.lines[0].get_data()
    assert density == pytest.approx(np.exp(-x / 3.34) / 3.34, rel=1e-4)
    assert list(rate.lines[0].get_xdata()) == [0.5, 0.5]


def results():
    study = blicket.load_study(
        {"conditions": {name: {"phases": [{"name": name, "events": "A+ B-"}]} for name in ODD}}
    )
    place = {"condition": "c", "phase": "1", "question": "A", "n": 4, "proportion": 0.5}
    tables = [
        {"responses": [place | {"group": name} for name in ODD]},
        {"models": [{"model": name, "log_score": -1 - i, "se": None} for i, name in enumerate(ODD)]},
        {"power": [{"truth": n, "participants": 9, "power": 0.5, "monte_carlo_error": 0.1} for n in ODD]},
        {"confusion": [{"truth": a, "chosen": b, "share": 0.25} for a in ODD for b in ODD]},
    ]
    return [study, blicket.infer(study), blicket.infer(study, curve=True), *map(blicket.Result, tables)]


def test_users_text_stays_text():
    for result in results():
        drawn = "\n".join(texts(blicket.plot(result)))
        assert all(name in drawn for name in ODD), result


def test_what_has_no_figure_is_refused():
    with pytest.raises(blicket.BlicketError, match="no figure for the tables tests"):
        blicket.plot(blicket.Result({"tests": [{"p_value": 1}]}))
    many = [
        {"condition": str(i), "phase": "1", "question": q, "prediction": 0} for i in range(61) for q in "AB"
    ]
    with pytest.raises(blicket.BlicketError, match="61 panels"):
        blicket.plot(blicket.Result({"predictions": many}))


def test_no_global_state():
    script = """
import sys, matplotlib, blicket
before = matplotlib.rcParams.copy()
assert blicket.plot(blicket.predict("gweon2010"))._repr_png_().startswith(b"\\x89PNG")
assert dict.__eq__(before, matplotlib.rcParams) and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_recovery_plots_each_estimate_against_its_truth():
    result = blicket.recover("gweon2010", ["random_only", "selective_only"], replicates=10, workers=1)
    *panels, matrix = result.plot().axes
    points = np.vstack([axes.lines[1].get_xydata() for axes in panels])
    assert points.tolist() == result.estimates[["true", "estimate"]].to_numpy().tolist()
    assert list(matrix.images[0].get_array().ravel()) == list(result.confusion["share"])


def test_a_question_that_nobody_answered_does_not_look_like_zero():
    place = {"group": "all", "condition": "c", "phase": "1"}
    table = [place | {"question": "A", "n": 5, "proportion": 0.0}, place | {"question": "B", "n": 0}]
    (mark,) = blicket.plot(blicket.Result({"responses": table})).axes[0].texts
    assert (mark.get_text(), mark.get_position()[0]) == ("no answers", 1)
