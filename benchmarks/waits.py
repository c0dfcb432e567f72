"""The commands that users wait longest for, with their default settings, on simulated data.

Run: python benchmarks/waits.py [--keep FOLDER] [NAME …]

Each is a whole process on all the cores, timed by the clock and divided by the time to import NumPy and
scipy.special just before and after it. Studies are drawn at random from the seed in BREADTH_SEED.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from breadth import SEED, machine, row

import blicket

PAIR = "--model diffuse_prior --model tempered_adult"
COMMANDS = {
    "own": "fit own.toml own.csv --events own_events.csv",
    "conditions": "fit conditions.toml conditions.csv",
    "posterior": "fit lucas2014 --posterior draws.nc",
    "design": f"design {PAIR} --like lucas2014 --conditions 3",
    "power": f"power lucas2014 {PAIR}",
    "rigid": f"power lucas2014 {PAIR} --set yes_bias=0 --set lapse=0",
}


def own_events(folder, people=400, steps=10):
    """After the same training, each person tries sets of four objects on a machine of their own, and judges them."""
    rng, names, training = (
        np.random.default_rng(SEED),
        np.array(list("DEFG")),
        {"events": "A- B- C- AB- AC+ BC-"},
    )
    asking, rows, episodes = {"objects": names.tolist(), "ask": "D E F G"}, [], {}
    for person in range(people):
        labels, needed = rng.random(4) < 0.5, rng.integers(1, 3)
        sets = [np.sort(rng.choice(4, rng.integers(1, 5), False)) for _ in range(steps)]
        tests = [("".join(names[on]), int(labels[on].sum() >= needed)) for on in sets]
        rows += [(person, step, *test) for step, test in enumerate(tests, 1)]
        events = " ".join(objects + "-+"[outcome] for objects, outcome in tests)
        episodes[str(person)] = {"phases": [training, {"events": events, "ask": asking["ask"]}]}
    answers = blicket.simulate({"conditions": episodes}, participants=1, seed=SEED).drop(columns="phase")
    answers.assign(participant=answers.condition, condition="explore").to_csv(folder / "own.csv", index=False)
    table = pd.DataFrame(rows, columns=["participant", "step", "objects", "outcome"])
    table.to_csv(folder / "own_events.csv", index=False)
    study = blicket.load_study({"conditions": {"explore": {"phases": [training, asking]}}})
    blicket.save_study(study, folder / "own.toml")


def many_conditions(folder, conditions=200, people=10):
    study = blicket.load_study(machine(phases=2, conditions=conditions))
    blicket.save_study(study, folder / "conditions.toml")
    blicket.simulate(study, participants=people, seed=SEED).to_csv(folder / "conditions.csv", index=False)


def seconds(folder, *arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def main(folder, chosen):
    own_events(folder)
    many_conditions(folder)
    row("Command", "Seconds", "Imports")
    for name in chosen:
        units = [seconds(folder, "-c", "import numpy, scipy.special") for _ in range(3)]
        taken = seconds(folder, "-m", "blicket", *COMMANDS[name].split())
        units += [seconds(folder, "-c", "import numpy, scipy.special") for _ in range(3)]
        row(f"`{COMMANDS[name]}`", f"{taken:.1f}", f"{taken / np.median(units):.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", choices=COMMANDS)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the inputs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.keep or Path(scratch), given.names or COMMANDS)
