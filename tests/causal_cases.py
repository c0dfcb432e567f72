"""Random models and studies for the tests of the exact causal learner."""

import math

import naive

import blicket
from blicket.models.learner import Query

CLOSE = {"abs": 1e-6, "rel": 0}
FORMS = ("logistic", "noisy_or", "threshold", "own")


def study_of(*phases):
    return blicket.load_study({"conditions": {"c": {"phases": list(phases)}}})


def shares(n, m, power, floor):
    return floor + (1 - floor) * 0.9 * (n / (m + 1)) ** (power / (1 + power))


def own(values):
    def outcomes(*arguments):
        return naive.logs(shares(*arguments))

    return outcomes, naive.gamma(values, "power"), naive.beta(values, "floor"), lambda a, b: 0 * a * b


def random_model(rng, form):
    """A model with random values, and its twin's form."""

    def gamma(name):
        mean = math.exp(rng.uniform(-1.5, 1.5))
        return {f"{name}_mean": mean, f"{name}_var": (mean * math.exp(rng.uniform(-1.5, 0.7))) ** 2}

    def beta(name):
        return {f"{name}_mean": rng.uniform(0.1, 0.9), f"{name}_size": rng.choice([1, 3, 20, math.inf])}

    model, twin = {
        "logistic": lambda: (
            blicket.load_model("children", **gamma("gain"), **gamma("bias")),
            naive.logistic,
        ),
        "noisy_or": lambda: (
            blicket.load_model("noisy_or", **beta("strength"), **beta("background")),
            naive.noisy_or,
        ),
        "threshold": lambda: (
            blicket.load_model(
                "threshold",
                noise=rng.uniform(0, 0.3),
                at_least=rng.integers(1, 4),
                weight_all=rng.uniform(0, 3),
            ),
            naive.threshold,
        ),
        "own": lambda: (
            blicket.own_form(shares, power=("gamma", 1, 1), floor=("beta", 0.5, 2)).set(
                **gamma("power"), **beta("floor")
            ),
            own,
        ),
    }[form]()
    rest = {"temperature": [1, 1, 2.5, 10], "memory": [1, 1, 0.6, 0], "sorted_weight": [1, 0.4]}
    return model.set(**beta("rate"), **{name: rng.choice(among) for name, among in rest.items()}), twin


def random_events(rng, letters, count, widest=3):
    sizes = rng.choice([0, *[1, 2, widest] * 4], count).clip(0, len(letters))
    sets = ["".join(sorted(rng.choice(list(letters), size, replace=False))) or "_" for size in sizes]
    return " ".join(names + rng.choice(["+", "-"]) for names in sets)


def random_phases(rng):
    """Up to three phases that use every key, on at most five tested objects."""
    phases = [{"events": random_events(rng, "A", 2), "repeat": int(rng.integers(1, 3))}][: rng.integers(2)]
    phases.append({"events": random_events(rng, "ABC", rng.integers(0, 6)), "context": "box"})
    if rng.random() < 0.5:
        phases.append({"events": random_events(rng, "ABC", rng.integers(0, 3)), "same_objects": True})
    for phase, name in zip(phases[::-1], "CBA", strict=False):
        extras = {"told": {name: bool(rng.integers(2))}, "blickets": 2, "non_blickets": 3, "weight": 0.5}
        phase |= {key: value for key, value in extras.items() if rng.random() < 0.3}
    return phases


def beliefs(model, study, kind, objects=""):
    condition = study.conditions[0]
    query = Query(condition, len(condition.phases) - 1, kind, tuple(objects))
    return model.learner.prepare([query], 0)(model.batch(), None)[0]
