"""Six jobs done by blicket and by what its users would otherwise write: time, memory and error.

Run: pip install -r benchmarks/requirements.txt && python benchmarks/peers.py [JOB …]

Each contender has a process of its own on one core. Time is processor time, the least of several rounds
after one that warms up and compiles. Memory is the process's peak. Error is the largest in any probability.
"""

import csv
import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import peer_jobs as jobs
from peer_grid import Grid

PRIOR = ("gain_mean", "gain_var", "bias_mean", "bias_var", "rate_mean", "rate_size")
# Each job's contenders, ours first, and how many times as fast as which of them ours is meant to be.
JOBS = {
    "start": ["blicket", "memo", "grid"],
    "design": ["blicket", "sampler", "memo", "grid"],
    "priors": ["blicket", "blicket, exact", "memo", "grid"],
    "sixteen": ["blicket", "memo", "grid"],
    "fit": ["blicket", "memo", "memo, one start"],
    "people": ["blicket", "memo", "memo, one start"],
}


def process(*arguments):
    """Run Python afresh on one core: its output, processor seconds and peak megabytes."""
    child = subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parent,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))}),
    )
    output, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        sys.exit(f"python {' '.join(arguments)} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def study_of(design):
    import blicket

    phases = [{"events": events} for events in design[0]]
    phases[0] |= dict(zip(("blickets", "non_blickets"), design[1], strict=True))
    return blicket.load_study({"conditions": {"design": {"phases": phases}}})


def forget():
    """Empty the package's caches of tables. Like the peers' grids, its axes are kept."""
    from blicket.inference import enumeration, likelihood

    for cached in (likelihood.shared_tabulator, likelihood._shared_table, enumeration._small_cache):
        cached.cache_clear()


def ours(job, exact, rounds):
    """A function that does the job, and the rounds of inputs as it takes them."""
    import blicket
    from blicket.models.bound import BoundModel
    from blicket.models.learner import Search

    model = blicket.load_model("children")
    if job == "priors":
        bound = BoundModel(model, study_of(jobs.PAPER))
        search = None if exact else Search(frozenset(PRIOR), refinement=1)
        return lambda rows: bound.expected(model.batch(dict(zip(PRIOR, rows.T, strict=True))), search), rounds
    if job in ("fit", "people"):
        import pandas as pd

        study, places = blicket.load_study("lucas2014"), jobs.paper()[2]

        shape = jobs.paper()[1][:, 0].shape

        def fit(responses):
            forget()
            found = np.full(shape, np.nan)
            for row in blicket.fit(study, responses, resamples=0).tables["predictions"]:
                found[places[row["group"], row["condition"], row["question"]]] = row["prediction"]
            return found

        table = pd.DataFrame(
            jobs.people()[0], columns=["group", "condition", "participant", "question", "response"]
        )
        return fit, [[blicket.read_responses(table if job == "people" else None, study)] for _ in rounds]
    studies = [[study_of(design) for design in inputs] for inputs in rounds]
    return lambda study: [r["prediction"] for r in blicket.infer(study, model).tables["predictions"]], studies


def theirs(job, name, rounds):
    if name == "sampler":
        import samplers

        import blicket

        def sample(inputs):
            (arrays, order) = inputs
            return samplers.plain(*arrays, 2.0, 0)[order]

        def arranged(design):  # the sampler lists objects as they first appear
            arrays = samplers.plain_inputs(study_of(design).conditions[0], blicket.load_model("children"))
            return arrays, np.argsort([design[0][-1].index(name) for name in "DEF"]).argsort()

        return sample, [[arranged(design) for design in inputs] for inputs in rounds]
    peer, grid = import_module(f"peer_{name.partition(',')[0]}"), Grid(*jobs.GRIDS[job])
    if job == "priors":
        return peer.many(grid, jobs.PAPER), rounds
    if job in ("fit", "people"):
        (designs, answers, _), (_, patterns, counts) = jobs.paper(), jobs.people()
        answers, starts = (
            answers if job == "fit" else [(patterns, own) for own in counts],
            jobs.starts(5, job),
        )
        fit = partial(
            peer.fit, grid, designs, answers, starts[: 1 if "one start" in name else 5], jobs.CENTRE
        )
        return fit, [[jobs.PEOPLE_BOUNDS[: starts.shape[1]]] for _ in rounds]
    return lambda design: peer.one(grid, design, jobs.CHILDREN), rounds


def warm(job, name):
    """In the contender's own process: print its least time for one input, and its answers."""
    inputs = {"design": jobs.new_designs, "priors": jobs.many_priors, "sixteen": jobs.sixteens}
    rounds = inputs[job]() if job in inputs else range(jobs.ROUNDS)
    run, rounds = ours(job, "exact" in name, rounds) if "blicket" in name else theirs(job, name, rounds)
    times, answers = [], []
    for given in rounds:
        start = time.process_time()
        found = [run(one) for one in given]
        times.append((time.process_time() - start) / len(given))
        answers.append(found)
    print(json.dumps([min(times[1:]), np.concatenate(answers[1:]).tolist()]))


def measured(job, name):
    """Seconds, megabytes and answers."""
    if job != "start":
        output, _, memory = process("-c", f"import peers; peers.warm({job!r}, {name!r})")
        seconds, answers = json.loads(output)
        return seconds, memory, answers
    if name == "blicket":  # the whole study, of which the peers do one condition
        output, seconds, memory = process("-m", "blicket", "predict", "lucas2014", "--format", "csv")
        rows = [r for r in csv.DictReader(output.splitlines()) if r["condition"] == "exp2_conjunctive"]
        return seconds, memory, [float(row["prediction"]) for row in rows[1:]]
    output, seconds, memory = process(
        "-c",
        f"import numpy, peer_grid, peer_{name} as peer; grid = peer_grid.Grid(*{jobs.GRIDS[job]});"
        f"print(peer.one(grid, {jobs.PAPER}, numpy.array({jobs.CHILDREN.tolist()})).tolist())",
    )
    return seconds, memory, json.loads(output)


def main(chosen):
    print("| Job | Contender | ms | MB | Error | Time ÷ ours |\n|---|---|--:|--:|--:|--:|")
    for job in chosen:
        names = JOBS[job]
        # Contenders take turns, so that a busy spell on the machine falls on all of them.
        turns = [[measured(job, name) for name in names] for _ in range(5 if job == "start" else 2)]
        best = [min(own, key=lambda found: found[0]) for own in zip(*turns, strict=True)]
        # In a process of its own, since a child's peak memory starts from its parent's.
        truth = json.loads(process("-c", f"import peer_jobs; print(peer_jobs.truth({job!r}).tolist())")[0])
        for name, (seconds, memory, answers) in zip(names, best, strict=True):
            label, error = job if name == "blicket" else "", np.nanmax(np.abs(np.subtract(answers, truth)))
            cells = f"{1000 * seconds:.2f}", f"{memory:.0f}", f"{error:.0e}", f"{seconds / best[0][0]:.1f}"
            print("|", " | ".join([label, name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or JOBS)
