"""Lucas, Bridgers, Griffiths & Gopnik (2014): the judgments, and Appendix A."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from blicket.analysis.predict import predict
from blicket.analysis.summarize import summarize
from blicket.fitting.fit import fit
from blicket.fitting.sources import load_model
from blicket.models.catalogue import PRIOR
from blicket.papers.published import CELL, Reproduction, beside, correlation, printed, results, retest, sse
from blicket.present.plots import answers, curves
from blicket.results import Record
from blicket.study import Study, load_study

GROUPS = ("children", "adults")
_SAMPLED = "The paper's predictions were sampled; ours are exact."
_FIRST = "First repetition only."


def reproduce() -> Reproduction:
    study = load_study("lucas2014")
    predictions = pd.concat([predict(study, group).assign(group=group) for group in GROUPS])
    cells = results(study).merge(predictions, on=["group", *CELL])
    cells["observed"] = cells["yes"] / cells["n"]
    cells["both"] = cells["both_repetitions"].fillna(cells["observed"])
    # The printed sums of squares match only these cells.
    core = cells[(cells["phase"] == "test") & (cells["condition"] != "exp3_conjunctive")]
    drawn = answers.cells(summarize(study).tables["responses"], predictions.to_dict("records"))
    drawn.sort(
        key=lambda cell: (GROUPS.index(cell["group"]), cell["condition"][:4], cell["phase"] == "novel")
    )
    return Reproduction(
        [*_fit(cells, core), *_alternatives(core), *_refit(study, core), *_tests(cells)],
        {
            "lucas2014_judgments": lambda: answers.bars(drawn),
            "lucas2014_priors": lambda: curves.prior_samples({group: load_model(group) for group in GROUPS}),
            "lucas2014_scatter": lambda: answers.scatter(drawn),
        },
        (
            "lucas2014: most counts and the published predictions were read from the paper's figures. SSE is "
            "the sum of squared errors. The 15 cells of a group are D, E and F in Experiments 1 and 2.",
        ),
    )


def _fit(cells: pd.DataFrame, core: pd.DataFrame) -> Iterator[Record]:
    """How well the printed priors predict."""
    yield printed("r, 40 cells", ".93", correlation(cells["observed"], cells["prediction"]))
    bars, ours = (sse(cells["observed"], cells[name]) for name in ("published_prediction", "prediction"))
    yield printed("SSE, 40 cells", f"{bars:.3f}", ours, "The paper's bars were sampled.")
    gap = (cells["prediction"] - cells["published_prediction"]).abs().max()
    yield beside("largest gap from a published bar", None, gap, "The cause is unknown.")
    children, adults = (core[core["group"] == group] for group in GROUPS)
    for name, own, column, error, r, why in (
        ("children, 15 cells", children, "observed", ".17", ".91", _FIRST),
        ("children, both repetitions", children, "both", ".17", ".91", _SAMPLED),
        ("adults, 15 cells", adults, "observed", ".08", ".98", _SAMPLED),
    ):
        yield printed(f"{name}: r", r, correlation(own[column], own["prediction"]), why)
        yield printed(f"{name}: SSE", error, sse(own[column], own["prediction"]), why)


def _alternatives(core: pd.DataFrame) -> Iterator[Record]:
    """The two rivals whose least-squares optimum has a closed form."""
    children, adults = (core[core["group"] == group].set_index(CELL) for group in GROUPS)
    for group, own, error, r in (("children", children, ".44", ".72"), ("adults", adults, ".07", ".98")):
        means = own.groupby("question")[["observed", "both"]].transform("mean")
        for name, measure, published in (("r", correlation, r), ("SSE", sse, error)):
            why = f"Both repetitions give {measure(own['both'], means['both']):.3f}."
            ours = measure(own["observed"], means["observed"])
            yield printed(f"non-hierarchical, {group}: {name}", published, ours, why)
    adult, child = adults["prediction"][children.index] - 0.5, children["both"] - 0.5
    weight = np.clip(adult @ child / (adult @ adult), 0, 1)
    yield printed(
        "adult prior plus noise, children (both repetitions): SSE", ".72", sse(child, weight * adult)
    )


def _refit(study: Study, core: pd.DataFrame) -> Iterator[Record]:
    """Least squares on the 30 cells, searching widely where the paper tried a grid."""
    counts = core[["group", *CELL, "n", "yes"]]
    one, two = (
        fit(study, counts, model, method="least_squares", resamples=0) for model in ("one_prior", "children")
    )
    for name, published, found in (("one prior for both groups", ".99", one), ("a prior each", ".25", two)):
        error = sse(found.predictions["observed"], found.predictions["prediction"])
        yield printed(f"refit, {name}, 30 cells: SSE", published, error, "The paper tried a grid.")
    for group in GROUPS:
        before, after = load_model(group), two.model_for(group)
        for name in PRIOR:
            value, parameter = after.values[name], before[name]
            at_bound = np.isclose(value, [parameter.low, parameter.high], rtol=0.01).any()
            why = "At a bound." if at_bound else "Weakly determined."
            yield printed(f"refit, {group}: {name}", f"{parameter.value:g}", value, why)


def _tests(cells: pd.DataFrame) -> Iterator[Record]:
    """The printed tests that need only counts."""
    count = {(c.group, c.condition, c.question): (int(c.yes), int(c.n)) for c in cells.itertuples()}
    children, adults = (count[group, "exp1_conjunctive", "D"] for group in GROUPS)
    name, why = "Exp. 1 conjunctive D, children vs adults", "Figure 7 shows one child fewer than the text."
    yield retest(f"{name}, the text's count", ".0019", (10, 16), adults)
    yield retest(f"{name}, Figure 7's count", ".0019", children, adults, why)
    for question in "DF":
        children = count["children", "exp2_conjunctive", question]
        yield retest(f"Exp. 2 children's conjunctive {question} > chance", "<.001", children)
    for group, sign, other, published in (
        ("children", ">", "disjunctive", "<.001"),
        ("children", ">", "baseline", "<.001"),
        ("adults", "vs", "disjunctive", ".29"),
        ("adults", "vs", "baseline", ".14"),
    ):
        first, second = count[group, "exp2_conjunctive", "D"], count[group, f"exp2_{other}", "D"]
        yield retest(f"Exp. 2 {group} on D, conjunctive {sign} {other}", published, first, second)
    for condition, question, sign, published in (
        ("conjunctive", "D", ">", "<.001"),
        ("conjunctive", "F", "vs", ".18"),
        ("conjunctive", "G", ">", "<.001"),
        ("disjunctive", "G", "vs", ".088"),
    ):
        children, adults = (count[group, f"exp2_{condition}", question] for group in GROUPS)
        yield retest(f"Exp. 2 {condition} {question}, children {sign} adults", published, children, adults)
