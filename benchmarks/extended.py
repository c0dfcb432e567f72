"""The extended model on data that played no part in choosing it, and the error to expect were it true.

Run: python benchmarks/extended.py [FOLDER]

The folder holds the 104 adults, as for `exploration.py`. Without it, they are left out.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from exploration import OBJECTS, reshaped

import blicket

MODELS = ("extended_adults", "adults", "adults2010")
CELL = ["condition", "phase", "question"]


def ratings():
    observed = blicket.summarize("lucas_griffiths2010").responses
    for name in MODELS:
        cells = observed.merge(blicket.predict("lucas_griffiths2010", name), on=CELL)
        error, r = ((cells["mean"] - cells.prediction) ** 2).mean(), cells["mean"].corr(cells.prediction)
        print(f"{len(cells)} mean ratings, {name}: mean squared error {error:.2f}, r {r:.3f}")


def judgments(folder):
    answers, events = reshaped(folder)
    study = {"conditions": {"task": {"phases": [{"ask": list(OBJECTS)}]}}}
    responses = blicket.read_responses(answers, study, events=events.assign(chosen_by="experimenter"))
    models = [model.fix(*model.values) for model in map(blicket.load_model, MODELS)]
    print(blicket.compare(study, responses, models).models.round(3).to_string())


def floor(runs=30):
    """The held-out error on simulated counts, of the published sizes, for which `extended` is the truth."""
    cells, rng = blicket.fit("lucas2014", model="extended", resamples=0).predictions, np.random.default_rng(0)
    errors = pd.Series(
        blicket.compare(
            "lucas2014",
            cells[["group", *CELL, "n"]].assign(yes=rng.binomial(cells.n, cells.prediction)),
            "hierarchical+discounting+lapse",
        ).models.sse[0]
        for _ in range(runs)
    )
    print(
        f"Were it true: median {errors.median():.2f}, at most .45 in {(errors <= 0.45).sum()} of {runs} runs"
    )


if __name__ == "__main__":
    ratings()
    if sys.argv[1:]:
        judgments(Path(sys.argv[1]))
    floor()
