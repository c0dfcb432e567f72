"""The speed of `suggest`, the agents' baselines, and held-out scores of interventions and exploration.

Run: python benchmarks/exploration.py [FOLDER]

The folder holds the 104 adults of github.com/mandanasmi/blicket-text-game (BSD-3-Clause, Anthony Chen) as
`tests.csv` (participant, step, objects, activated) and `participants.csv` (participant, rule, blickets,
judged_rule, judged_blickets). Without it, the exploration models are left out.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import blicket
from blicket.agents import BlicketEnv, ideal_explorer, play, random_explorer
from blicket.study import RULES

OBJECTS = "ABCD"
STUDY = {"conditions": {"task": {"phases": [{"ask": list(OBJECTS), "ask_rule": True}]}}}
TESTS = ("positive_tests", "blicket_tests", "form_tests", "informative_tests")
TEN = "AB- CD+ EF- GH+ IJ- ACE+ BDG- FHJ+ AI- BCJ+"


def reshaped(folder):
    """The answers with the truth beside them, and the events."""
    people = pd.read_csv(folder / "participants.csv", keep_default_na=False)
    answers = pd.DataFrame({"participant": people["participant"], "rule": people["judged_rule"]})
    for name in OBJECTS:
        answers[name] = people["judged_blickets"].str.contains(name).astype(int)
        answers[f"true_{name}"] = people["blickets"].str.contains(name).astype(int)
    answers["true_needed"] = people["rule"].map(RULES.index) + 1
    return answers, pd.read_csv(folder / "tests.csv", keep_default_na=False)


def exploration(folder):
    answers, events = reshaped(folder)
    # With the final answers blank, only the choices of tests are fitted and scored.
    blank = answers[["participant"]].assign(**dict.fromkeys([*OBJECTS, "rule"], ""))
    responses = blicket.read_responses(blank, STUDY, events=events)
    names = [f"{prior}+{tests}" for prior in ("children", "adults", "threshold") for tests in TESTS]
    models = [name + cost for name in ["adults+random_tests", *names] for cost in ("", "+test_cost")]
    print(blicket.compare(STUDY, responses, models).models.round(3).to_string(), end="\n\n")
    scores = blicket.score(STUDY, answers, events)
    print(scores.scores.round(3).to_string(), scores.priors.round(1).to_string(), sep="\n\n")


def interventions():
    study = blicket.load_study("lucas2014_interventions")
    models = ["diffuse_prior", "one_prior", "children+fixed", "adults+fixed"]
    scores = blicket.compare(study, models=models, holdout="condition").questions
    print(scores.pivot(index="model", columns="kind", values="log_score").round(3))
    print(f"A random choice among the 7 sets scores {-np.log(7):.3f}.", end="\n\n")


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def speed(rounds=9):
    """The least processor time for ten linked objects, with the jobs taken in turn."""

    def command(*words):
        subprocess.run([sys.executable, "-m", "blicket", *words], capture_output=True, check=True)

    jobs = {
        "blicket predict": lambda: command("predict", "--events", TEN),
        "blicket suggest": lambda: command("suggest", "--events", TEN),
        "blicket suggest --top 10": lambda: command("suggest", "--events", TEN, "--top", "10"),
        "blicket suggest --format csv": lambda: command("suggest", "--events", TEN, "--format", "csv"),
        "suggest()": lambda: blicket.suggest({"conditions": {"ten": {"phases": [{"events": TEN}]}}}),
    }
    best = dict.fromkeys(jobs, np.inf)
    for name, job in [*jobs.items()] * rounds:
        start = processor_time()
        job()
        best[name] = min(best[name], processor_time() - start)
    for name, seconds in best.items():
        print(f"{name}: {seconds:.3f} s, {seconds / best['blicket predict']:.2f} of predict")


def baselines():
    for tests in (4, 8, 16):
        env = BlicketEnv(tests=tests)
        log = play(env, {"ideal": ideal_explorer(env), "random": random_explorer(env)}, episodes=200)
        print(f"\n{tests} tests", blicket.score(*log, priors=()).scores.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    speed()
    baselines()
    interventions()
    if sys.argv[1:]:
        exploration(Path(sys.argv[1]))
