"""The time that `+mcmc` and a plain single-site loop take to reach the same error on the paper's task.

Run: python benchmarks/samplers.py [SEEDS]

Error is the root mean square difference from the exact model over D, E and F and over seeds. It falls as
the root of the time, which gives the processor time to an error of 0.01. Neither time counts compiling.
Then come the chains' real errors against their stated ones, and the population's order effect, its distance
from the exact model, and the recovery of its parameters from simulated data.
"""

import math
import sys
import time
import timeit
from functools import partial
from itertools import product

import numpy as np
from numba import njit

import blicket
from blicket.models.bound import BoundModel
from blicket.models.machine.evidence import runs

STEPS = 500_000
WIDTHS = (0.5, 1.0, 2.0, 3.0)  # the plain loop is credited with the best of these


@njit
def log_density(labels, gain, bias, on, outcomes, prior, log_rate):
    total = log_rate[labels.sum()]
    total += prior[0] * math.log(gain) - prior[1] * gain + prior[2] * math.log(bias) - prior[3] * bias
    surprise = 1.0
    for event in range(len(on)):
        n = 0
        for slot in range(3):
            n += labels[on[event, slot]]
        odds = gain * (n - bias)
        surprise *= 1 + math.exp(-odds if outcomes[event] else odds)
    return total - math.log(surprise)


@njit
def plain(on, outcomes, prior, log_rate, width, seed):
    """Flip one label, or walk the log of the gain or the bias, and weigh the whole hypothesis afresh."""
    np.random.seed(seed)
    objects = len(log_rate) - 1
    labels, sums, gain, bias = np.zeros(objects + 1, np.int64), np.zeros(objects), 1.0, 1.0
    now = log_density(labels, gain, bias, on, outcomes, prior, log_rate)
    for step in range(STEPS):
        part, new_gain, new_bias = int(np.random.random() * (objects + 2)), gain, bias
        if part < objects:
            labels[part] ^= 1
        elif part == objects:
            new_gain *= math.exp(width * np.random.standard_normal())
        else:
            new_bias *= math.exp(width * np.random.standard_normal())
        new = log_density(labels, new_gain, new_bias, on, outcomes, prior, log_rate)
        if np.random.random() < math.exp(new - now):
            now, gain, bias = new, new_gain, new_bias
        elif part < objects:
            labels[part] ^= 1
        if step >= STEPS // 100:
            for item in range(objects):
                sums[item] += labels[item]
    return sums[-3:] / (STEPS - STEPS // 100)


def plain_inputs(condition, model):
    found = runs(condition.phases)
    keys = [(number, name) for number, run in enumerate(found) for name in run.objects]
    events = [(number, event) for number, run in enumerate(found) for event, _ in run.events]
    # An empty slot on the machine points at a last label, which stays 0.
    on = np.array([([keys.index((n, name)) for name in e.objects] + [len(keys)] * 2)[:3] for n, e in events])
    prior = model.learner.priors(model.batch())[1]
    counts = [sum(getattr(p, name) for p in condition.phases) for name in ("blickets", "non_blickets")]
    natural = np.concatenate([prior.first.natural[0], prior.second.natural[0]])
    return on, np.array([e.outcome for _, e in events]), natural, prior.log_assignment(len(keys), *counts)[0]


def ours(model, study, seed):
    return BoundModel(model, study, study.items[-3:], seed).expected(model.batch())[0]


def measure(run, exact, seeds):
    """The time to an error of 0.01, the time of one run, and its error."""
    run(seeds)
    start = time.process_time()
    found = np.array([run(seed) for seed in range(seeds)])
    seconds, error = (time.process_time() - start) / seeds, rms(found - exact)
    return seconds * (error / 0.01) ** 2, seconds, error


def stated_errors(seeds=20):
    study = blicket.load_study("lucas2014")
    print("prior, temperature: real error, real / stated (root mean square), the largest")
    for prior, temperature in product(("children", "adults"), (1, 2.5)):
        exact = blicket.predict(study, prior, temperature=temperature).prediction
        found = [
            blicket.predict(study, f"{prior}+mcmc", temperature=temperature, seed=s) for s in range(seeds)
        ]
        gaps = np.array([table.prediction - exact for table in found])
        stated = np.array([table.monte_carlo_error for table in found])
        sampled = np.maximum(stated, abs(gaps)) > 1e-12  # with no events, the chains give the prior exactly
        gaps, ratios = gaps[sampled], gaps[sampled] / stated[sampled]
        print(f"{prior}, {temperature}: {rms(gaps):.4f}, {rms(ratios):.2f}, {abs(ratios).max():.1f}")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def order_effect():
    orders = {"late": "B+ A- A- A- A+ A+ A+", "early": "B+ A+ A+ A+ A- A- A-"}
    study = {"conditions": {name: {"phases": [{"events": e, "ask": "A"}]} for name, e in orders.items()}}
    paper = blicket.load_study("lucas2014")
    exact = blicket.predict(paper, "adults").prediction
    print("steps: A with its successes late, and early; the largest distance from the exact model")
    for steps in (1, 5, 20, 100, 1000):
        model = blicket.load_model("population", steps=steps, learners=10_000)
        distance = (blicket.predict(paper, model).prediction - exact).abs().max()
        print(f"{steps}: {blicket.predict(study, model).prediction.round(3).tolist()}; {distance:.3f}")
    print("exact:", blicket.predict(study, "adults").prediction.round(3).tolist())


def population():
    study = blicket.load_study("lucas2014")
    model = blicket.load_model("population")
    bound = BoundModel(model, study.only("exp2_conjunctive"))
    for steps in (1, 5, 20, 100):
        once = partial(bound.expected, model.batch({"steps": steps}))
        seconds = min(timeit.repeat(once, timer=time.process_time, number=1, repeat=10))
        print(f"population, {steps} steps: {1000 * seconds:.0f} ms")
    study = study.only("exp1_conjunctive", "exp1_disjunctive")
    for truth in ({"steps": 1.5, "temperature": 1.3}, {"steps": 6, "temperature": 2.5}):
        data = blicket.predict(study, model, seed=99, learners=100_000, **truth).assign(n=2000)
        chances, found = data.pop("prediction"), []
        for seed in range(8):
            data["yes"] = np.random.default_rng(seed).binomial(2000, chances)
            values = blicket.fit(study, data, model, resamples=0, seed=seed).model_for("all").values
            found.append([values[name] for name in truth])
        print(truth, "least, median, most:", np.quantile(found, [0, 0.5, 1], axis=0).T.round(2).tolist())


def chains(seeds=60):
    print("condition, prior | ms to 0.01, ms a run, error: plain | the same: +mcmc | times as fast")
    for name in ("exp1_conjunctive", "exp2_conjunctive", "exp2_disjunctive"):
        study = blicket.load_study("lucas2014").only(name)
        for prior in ("children", "adults"):
            exact = blicket.predict(study, prior).prediction.to_numpy()[-3:]
            inputs = plain_inputs(study[name], blicket.load_model(prior))
            theirs = min(measure(partial(plain, *inputs, width), exact, seeds) for width in WIDTHS)
            own = measure(partial(ours, blicket.load_model(prior, "mcmc"), study), exact, seeds)
            cells = [
                f"{1000 * reach:.1f}, {1000 * run:.0f}, {error:.4f}" for reach, run, error in (theirs, own)
            ]
            print(f"{name}, {prior}", *cells, f"{theirs[0] / own[0]:.1f}", sep=" | ", flush=True)


if __name__ == "__main__":
    chains(*map(int, sys.argv[1:]))
    stated_errors()
    order_effect()
    population()
