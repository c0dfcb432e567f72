"""How often the 95% intervals of `fit` cover the truth, on simulated runs of Lucas et al. (2014).

python benchmarks/intervals.py [RUNS] [SEED]
"""

import sys

import pandas as pd
from tqdm import tqdm

import blicket

PEOPLE = 25  # in each condition
GROUPS = ("children", "adults")
PLACE = ["condition", "phase", "question"]
STUDY = blicket.load_study("lucas2014").only(
    "exp1_conjunctive", "exp1_disjunctive", "exp2_conjunctive", "exp2_disjunctive", "exp2_baseline"
)


def intervals(seed):
    answers = [blicket.simulate(STUDY, name, PEOPLE, seed=2 * seed + i) for i, name in enumerate(GROUPS)]
    fit = blicket.fit(STUDY, pd.concat(answers), seed=seed)
    on_d = fit.differences.query("quantity == 'prediction' and question == 'D'").assign(group="difference")
    return pd.concat([fit.predictions, on_d])[["group", *PLACE, "low", "high"]]


def main(runs=200, seed=0):
    truth = {name: blicket.predict(STUDY, name).set_index(PLACE).prediction for name in GROUPS}
    truth["difference"] = truth["children"] - truth["adults"]
    found = pd.concat(map(intervals, tqdm(range(seed, seed + runs), disable=None)))
    found = found.merge(pd.concat(truth, names=["group"]).rename("truth").reset_index())
    found = found.assign(covered=found.truth.between(found.low, found.high), width=found.high - found.low)
    table = found.groupby(["group", *PLACE])[["truth", "width", "covered"]].mean()
    print(table.round(3).to_string(), table.groupby("group").covered.agg(["min", "mean", "max"]), sep="\n\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
