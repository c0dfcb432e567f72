"""Gweon, Tenenbaum & Schulz (2010): the model of the supporting information."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from blicket.analysis.predict import predict
from blicket.fitting.fit import fit
from blicket.papers.published import Reproduction, beside, printed, results
from blicket.present.plots import answers
from blicket.results import Record
from blicket.study import Condition, Study, load_study

_ACCOUNTS = {"random (alpha 0)": 0.0, "joint (alpha 0.5)": 0.5, "selective (alpha 1)": 1.0}


def reproduce() -> Reproduction:
    study = load_study("gweon2010")
    ratios, figures = [], []
    for account, alpha in _ACCOUNTS.items():
        for record in predict(study, "infants", alpha=alpha).to_dict("records"):
            ratios.append(record | {"account": account})
            name, published = record["condition"], _formula(study[record["condition"]], alpha)
            figures.append(printed(f"L, {account}, {name}", f"{published:.6f}", record["likelihood_ratio"]))
    squeezing = results(study).merge(predict(study, fit(study, resamples=0)), on=["condition", "question"])
    for cell in squeezing.to_dict("records"):
        use = "without this row" if pd.isna(cell["n"]) else "to this row"
        name, remark = f"share squeezing, {cell['condition']}", f"Infants beside our fit {use}."
        figures.append(beside(name, cell["published_proportion"], cell["prediction"], remark))
    drawn = squeezing.rename(columns={"published_proportion": "observed"}).to_dict("records")
    return Reproduction(
        [*figures, *_without_replacement(study)],
        {
            "gweon2010_ratios": lambda: answers.ratios(ratios),
            "gweon2010_squeezing": lambda: answers.bars(drawn),
        },
        (
            "gweon2010: a published L is the value of the supporting information's formula for the "
            "likelihood ratio. The conditions and infants' results come from a secondary summary that was "
            "not checked against the paper, and n = 15 is inferred. Check them before you cite them.",
        ),
    )


def _formula(condition: Condition, alpha: float) -> float:
    """The published likelihood ratio, for blue squeakers from a box of two kinds."""
    counts = dict(condition.setup.counts)
    chance = (counts["blue"] / sum(counts.values())) ** len(condition.phases[0].events)
    return chance / (alpha + chance * (1 - alpha))


def _without_replacement(study: Study) -> Iterator[Record]:
    """The footnote says that drawing without replacement changes little."""
    conditions = (replace(c, setup=replace(c.setup, replacement=False)) for c in study.conditions)
    before, after = (predict(s, "infants") for s in (study, replace(study, conditions=tuple(conditions))))
    for old, new in zip(before.itertuples(), after.itertuples(), strict=True):
        remark = f"{new.likelihood_ratio / old.likelihood_ratio:.0%} of L with replacement."
        yield beside(f"L, joint, without replacement, {new.condition}", None, new.likelihood_ratio, remark)
    change = (after["prediction"] - before["prediction"]).abs().max()
    name = "largest change in P(yellow squeaks) without replacement"
    yield beside(name, None, change, 'The footnote calls the difference "minor".')
