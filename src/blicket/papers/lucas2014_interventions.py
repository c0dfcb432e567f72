"""Lucas et al. (2014), Figure 4: which objects people chose to make the machine go."""

from collections.abc import Iterator

import pandas as pd

from blicket.fitting.fit import fit
from blicket.papers.lucas2014 import GROUPS
from blicket.papers.published import Reproduction, beside, correlation, results, retest, sse
from blicket.present.plots import answers
from blicket.results import Record
from blicket.study import load_study
from blicket.study.questions import MAKE_GO
from blicket.study.tasks import split_label

_ORDER = ("DF", "DEF", "F", "D", "E", "DE", "EF")  # as in the figure: conjunctive, disjunctive, neither


def reproduce() -> Reproduction:
    study = load_study("lucas2014_interventions")
    cells = _choices(fit(study, resamples=0).predictions)
    figures = [*_tests(_choices(results(study)))]
    for name, measure in (("r", correlation), ("SSE", sse)):
        value = measure(cells["observed"], cells["prediction"])
        remark = "Our fit; the paper has no model."
        figures.append(beside(f"Figure 4, {len(cells)} shares: {name}", None, value, remark))
    for group in GROUPS:
        own = cells.query("group == @group and condition == 'exp2_conjunctive' and objects.str.contains('D')")
        name, observed = f"Figure 4, {group}: conjunctive choices with D", float(own["observed"].sum())
        figures.append(beside(name, observed, own["prediction"].sum(), "People beside our fit."))
    drawn = cells.to_dict("records")
    drawn.sort(key=lambda cell: (GROUPS.index(cell["group"]), _ORDER.index(cell["objects"])))
    return Reproduction(figures, {"lucas2014_interventions": lambda: answers.bars(drawn)})


def _choices(table: pd.DataFrame) -> pd.DataFrame:
    """The rows for what people put on the machine, with each one's `objects`."""
    types, options = zip(*map(split_label, table["question"]), strict=True)
    return table.assign(objects=options)[[each == MAKE_GO for each in types]]


def _tests(counts: pd.DataFrame) -> Iterator[Record]:
    with_d, several = counts["objects"].str.contains("D"), counts["objects"].str.len() > 1

    def count(sets: pd.Series, group: str, condition: str = "exp2_conjunctive") -> tuple[int, int]:
        own = counts[sets & (counts["group"] == group) & (counts["condition"] == condition)]
        return int(own["yes"].sum()), int(own["n"].iloc[0])

    children = count(with_d, "children")
    yield retest("children's conjunctive choices with D > chance", ".002", children)
    yield retest("children's conjunctive choices of several > chance", "<.001", count(several, "children"))
    other = count(with_d, "children", "exp2_disjunctive")
    yield retest("children's choices with D, conjunctive > disjunctive", "<.001", children, other)
    name = "choices with D, children vs adults"
    yield retest(f"{name}, the text's count", "<.001", children, (9, 28))
    yield retest(f"{name}, Figure 4's count", "<.001", children, count(with_d, "adults"))
    pair = count(several, "children"), count(several, "adults")
    yield retest("choices of several, children vs adults", "<.001", *pair)
