"""The gradient that fits use, against central differences of the exact log likelihood. All answers are simulated."""

import numpy as np
import pandas as pd
import pytest
from small_studies import STUDIES, WITH_PARTS, machine

import blicket
from blicket.fitting.fit import set_up
from blicket.fitting.posterior import _Density
from blicket.inference import surrogate
from blicket.models.catalogue import CATALOGUE

WITH_GRADIENTS = [
    name for name in (*CATALOGUE, *WITH_PARTS) if not blicket.load_model(name).learner.simulated
]
JUDGED = machine(ask="C D G")


def objective_of(study, model, method="penalized", trend=None, truth=None, summary=False):
    answers = pd.concat(
        blicket.simulate(study, truth or model, 6, group=group, seed=seed).assign(age=lambda t: t.index // 9)
        for seed, group in enumerate(["old", "young"])
    )
    answers["participant"] += answers.group
    if summary:
        cells = answers.groupby(["group", "condition", "question"])
        answers = cells.response.agg(n="size", yes="sum").reset_index()
    elif trend:
        answers["age"] = answers.groupby("participant").age.transform("first")
    return set_up(study, answers, model, method, (), (), (), trend, "old", 0, {})


def check(objective, x=None, tolerance=1e-3):
    design, weights, rng = objective.design, objective.weights(), np.random.default_rng(0)
    if x is None:
        x = design.centre + design.spread / 5 * rng.normal(size=(design.blocks, len(design.centre)))
    margin = (design.high - design.low) / 50
    x = np.clip(x, design.low + margin, design.high - margin)
    _, gradient, _ = objective.derivatives(x, weights)
    objective.search = None  # from here on every value is exact
    steps = 1e-3 * np.eye(x.shape[1])[:, None]
    points = np.concatenate([x + steps, x - steps]).reshape(-1, x.shape[1])
    above, below = objective.value(points, weights[np.arange(len(points)) % len(x)]).reshape(2, -1, len(x))
    differences = (above - below).T / 2e-3
    assert np.abs(differences).max() > 0.01
    assert gradient == pytest.approx(differences, abs=tolerance * np.abs(differences).max())


@pytest.mark.parametrize("rated", ["", "rated "])
@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_every_built_in_model(name, rated):
    studies = STUDIES[rated + next(iter(blicket.load_model(name).learner.tasks), "causal")]
    study = blicket.load_study(
        studies[-1 if name.endswith(("rate", "wagner", "_hierarchical", "selection")) else 0]
    )
    study = study.only("c1") if name == "deterministic_or" else study  # it finds the other machine impossible
    # A parameter that needs a table for each of its values is interpolated between those.
    check(objective_of(study, name), tolerance=5e-3 if name in ("tempered_adult", "threshold") else 1e-3)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("hierarchical+lapse+yes_bias+softmax+discounting", {}),
        ("hierarchical+tempered+forgetting", {}),
        ("hierarchical+varying:rate_mean", {}),
        ("hierarchical+varying:rate_mean", {"summary": True}),
        ("hierarchical or noisy_or", {}),
        ("hierarchical", {"trend": {"bias_mean": "age"}}),
        ("hierarchical", {"summary": True}),
    ],
)
def test_parts_people_and_trends(model, options):
    check(objective_of(JUDGED, model, truth="children", **options), tolerance=2e-3)


def test_least_squares():
    objective = objective_of(JUDGED, "hierarchical", "least_squares")
    x, weights = np.tile(objective.design.centre, (2, 1)), objective.weights()
    steps = 0.01 * np.eye(x.shape[1])
    differences = [
        (objective.value(x + step, weights) - objective.value(x - step, weights)) / 0.02 for step in steps
    ]
    assert objective.derivatives(x, weights)[1] == pytest.approx(np.transpose(differences), abs=2e-3)


@pytest.mark.parametrize(
    "prior",
    [(2, 0.01, 1, 0.002), (0.3, 30, 1.5, 0.01), (15, 0.1, 4, 0.002)],
    ids=["narrow", "broad and narrow", "contradicted"],
)
def test_priors_that_are_interpolated_or_integrated_afresh(prior):
    objective = objective_of(JUDGED, "hierarchical+lapse")
    x = np.tile(objective.design.centre, (2, 1))
    x[:, :4] = np.log(prior)
    check(objective, x, 3e-3)


def test_a_gradient_integrates_each_prior_once(monkeypatch):
    objective, rows, bilinear = objective_of(JUDGED, "hierarchical"), [], surrogate._bilinear

    def counted(table, first, second):
        rows.append(len(first.values))
        return bilinear(table, first, second)

    monkeypatch.setattr(surrogate, "_bilinear", counted)
    objective.derivatives(objective.design.centre + np.array([[0], [0.1]]), objective.weights())
    assert rows == [2]


@pytest.mark.parametrize(
    ("name", "free"),
    [("sparse_strong", ("alpha", "evidence_weight")), ("causal_support", ("strength_size",))],
)
def test_the_priors_of_contingency_models(name, free):
    check(objective_of(STUDIES["contingency"][0], blicket.load_model(name).free(*free)))


def test_the_density_that_a_posterior_samples():
    density = _Density(objective_of(JUDGED, "hierarchical"), block=1)
    logits, steps = np.random.default_rng(0).normal(0, 0.3, (1, 7)), 0.002 * np.eye(7)
    value, gradient = density.with_gradient(logits)
    assert value == pytest.approx(density(logits), abs=1e-4)
    assert gradient[0] == pytest.approx((density(logits + steps) - density(logits - steps)) / 0.004, abs=5e-3)
