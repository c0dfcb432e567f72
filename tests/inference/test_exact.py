"""The exact causal learner where integration is hard: extreme priors, many events and many objects."""

from functools import cache

import naive
import numpy as np
import pytest
from causal_cases import CLOSE, FORMS, random_events, study_of
from pytest import approx  # noqa: PT013

import blicket
from blicket import BlicketError
from blicket.inference import enumeration, likelihood
from blicket.study import RULES

CORNERS = [(mean, (mean * spread) ** 2) for mean in (0.05, 20) for spread in (0.05, 4)]
EVIDENCE = {
    "few": "A- B- AB+ A- AB+",
    "conjunctive": "A- B- AB+ AB+ " * 250,
    "noisy": "A+ A+ A- B- B- B+ AB+ AB+ AB+ AB- " * 100,
}


@pytest.mark.parametrize(("index", "gain"), list(enumerate(CORNERS)))
@pytest.mark.parametrize(("shift", "bias"), list(enumerate(CORNERS)))
def test_accuracy_at_the_corners_of_the_stated_range(index, gain, shift, bias):
    values = dict(zip(("gain_mean", "gain_var", "bias_mean", "bias_var"), gain + bias, strict=True))
    model = blicket.load_model("children", **values, temperature=10 if (index + shift) % 4 == 1 else 1)
    phases = [{"events": list(EVIDENCE.values())[(index + shift) % 3], "ask": "A B", "ask_activates": "A"}]
    belief = naive.Belief(phases, model.values, lambda values: naive.logistic(values, widest=2))
    tables = blicket.infer(study_of(*phases), model, show=["rule", "evidence"]).tables
    expected = [belief.pattern("A", "A"), belief.pattern("B", "B"), belief.activates("A")]
    assert [row["prediction"] for row in tables["predictions"]] == approx(expected, **CLOSE)
    assert [tables["rule"][0][rule] for rule in RULES] == approx(belief.rules(), **CLOSE)
    if model["temperature"].value == 1:
        assert tables["evidence"][0]["log_evidence"] == approx(belief.log_evidence, **CLOSE)


def test_sixteen_objects():
    """The values come from a separate implementation, which enumerated all 65,536 assignments."""
    events = (
        "ACO+ O- EHM- CFGH+ JP+ A- CP- BHO+ AHNO+ DHJN+ E- AILO+ HIKP- H- D- BNOP+ M- CHJ+ BD+ AGM+ AENO+ "
        "KN+ BDMP+ J+ DEGN+ GM- FHKP- AGKP+ BDN+ DIP+"
    )
    expected = [
        *(0.7912220, 0.8753526, 0.6397527, 0.8035354, 0.3003135, 0.3946622, 0.7205053, 0.1323354),
        *(0.4812495, 0.9314493, 0.2771298, 0.5789114, 0.1838062, 0.9032811, 0.7073532, 0.2315964),
    ]
    assert list(blicket.predict(study_of({"events": events})).prediction) == approx(expected, **CLOSE)


@pytest.mark.parametrize("form", FORMS[:3])
def test_large_components_equal_a_plain_enumeration(form, monkeypatch):
    """Merging, skipping and single precision change nothing, with weights, labels and an earlier phase."""
    rng = np.random.default_rng(FORMS.index(form))
    study = study_of(
        {"events": "A- B- AB+"},
        {"events": random_events(rng, "ABCDEFGHIJK", 25, widest=6), "told": {"K": True}, "weight": 0.5},
        {
            "events": random_events(rng, "ABCDEFGHIJK", 15),
            "same_objects": True,
            "ask": "A E",
            "ask_activates": "BZ",
        },
    )
    model = blicket.load_model("children" if form == "logistic" else form)
    paths = set()  # for each large component: the type that was computed in, and whether it was merged
    log_likelihoods = likelihood.Tabulator.log_likelihoods

    def recorded(self, classes, which, precision):
        for part, logs in log_likelihoods(self, classes, which, precision):
            if classes.objects > 10:
                paths.add((logs.dtype.name, len(classes) < len(classes.members)))
            yield part, logs

    monkeypatch.setattr(likelihood.Tabulator, "log_likelihoods", recorded)
    fast = blicket.predict(study, model).prediction
    if form != "threshold":  # its grid has three nodes, too few for single precision
        assert ("float32", True) in paths
    paths.clear()
    likelihood.shared_tabulator.cache_clear()
    monkeypatch.setattr(enumeration, "FEW_OBJECTS", 12)
    monkeypatch.setattr(enumeration, "_small_cache", cache(enumeration._partition))
    monkeypatch.setattr(likelihood.Tabulator, "_precision", lambda *_: np.float64)
    plain = blicket.predict(study, model).prediction
    assert paths == {("float64", False)}
    assert list(fast) == approx(list(plain), **CLOSE)


def test_a_tiny_background_keeps_its_precision():
    model = blicket.load_model("noisy_or", strength=1e-15, background=3e-15, rate=0.5)
    assert blicket.predict(study_of({"events": "A+"}), model).prediction[0] == approx(4 / 7, **CLOSE)


@pytest.mark.parametrize("cap", [0.3, 0.55, 0.9])
def test_an_own_form_with_a_kink_is_right(cap):
    """With a uniform strength, min(strength, cap) has the mean cap - cap² / 2."""
    model = blicket.own_form(
        lambda n, m, strength: 0.05 + n * np.minimum(strength, cap), strength=("beta", 0.5, 2)
    )
    mean = 0.05 + cap - cap**2 / 2
    assert blicket.predict(study_of({"events": "A+"}), model).prediction[0] == approx(
        mean / (mean + 0.05), **CLOSE
    )


def test_an_own_form_with_a_jump_is_refused():
    model = blicket.own_form(lambda n, m, needed: 0.1 + 0.8 * (n > needed), needed=("gamma", 1, 1))
    with pytest.raises(BlicketError, match="smooth in its parameters"):
        blicket.predict(study_of({"events": "A+"}), model)


@pytest.mark.parametrize(
    "values",
    [
        {"gain_mean": 600, "gain_var": 1},
        {"gain_mean": 0.001, "gain_var": 0.01, "temperature": 100},
        {"bias_mean": 1, "bias_var": 1e-6},
        {"bias_mean": 200, "bias_var": 4, "rate_mean": 1e-6},
    ],
)
def test_accuracy_outside_the_stated_range(values):
    model, phases = blicket.load_model("children", **values), [{"events": "A- B- AB+ A+ B-", "ask": "A"}]
    belief = naive.Belief(phases, model.values, lambda values: naive.logistic(values, widest=2))
    assert blicket.predict(study_of(*phases), model).prediction[0] == approx(
        belief.pattern("A", "A"), **CLOSE
    )


def test_assignments_that_hardly_merge_are_left_alone(monkeypatch):
    """So many wide events that their statistics need several sorts, of which the first two already part most."""
    rng, names = np.random.default_rng(0), "ABCDEFGHIJKL"
    first, second, third = ({"events": random_events(rng, names, 25, widest=12)} for _ in range(3))
    later = {"same_objects": True}
    study = study_of(first, second | later | {"weight": 0.5}, third | later | {"weight": 0.25, "ask": "A B"})
    sorts, sort_keys = [], enumeration._sort_keys
    monkeypatch.setattr(enumeration, "_sort_keys", lambda *given: sorts.append(1) or sort_keys(*given))
    fast = blicket.predict(study, "children").prediction
    assert len(sorts) == 2  # of four
    likelihood.shared_tabulator.cache_clear()
    monkeypatch.setattr(enumeration, "FEW_OBJECTS", 12)
    monkeypatch.setattr(enumeration, "_small_cache", cache(enumeration._partition))
    assert list(fast) == approx(list(blicket.predict(study, "children").prediction), **CLOSE)
