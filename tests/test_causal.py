"""The exact causal learner against its naive twin and against closed forms."""

import math
from functools import lru_cache

import naive
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import special

import blicket
from blicket import BlicketError
from blicket.inference import assignments
from blicket.models.learner import INFORMATION, Query, Search
from blicket.models.prepared import Prepared, items_of
from blicket.study import RULES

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


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(6))
def test_every_table_matches_the_twin(form, seed):
    rng = np.random.default_rng([seed, FORMS.index(form)])
    (model, twin), phases = random_model(rng, form), random_phases(rng)
    phases[-1] |= {"ask": "A B G", "ask_activates": "AB CG _"}
    study = study_of(*phases)
    shown = ["joint", "overhypothesis", "evidence"] + ["rule"] * (form != "own")
    tables = blicket.infer(study, model, show=shown).tables

    def belief(untested="", **changed):
        return naive.Belief(phases, model.values | changed, twin, untested)

    expected = [belief(name).pattern(name, name) for name in "ABG"]
    expected += [belief(names).activates(names) for names in ("AB", "CG", "")]
    assert [row["prediction"] for row in tables["predictions"]] == approx(expected, **CLOSE)
    assert tables["evidence"][0]["log_evidence"] == approx(belief(temperature=1).log_evidence, **CLOSE)
    plain = belief()
    if form != "own":
        assert [tables["rule"][0][rule] for rule in RULES] == approx(plain.rules(), **CLOSE)
    for row, axis in zip(tables["overhypothesis"], (0, 1, "rate"), strict=True):
        if (form, axis) != ("threshold", 1) and (axis != "rate" or model["rate_size"].value < math.inf):
            assert (row["mean"], row["sd"]) == approx(plain.moments(axis), abs=1e-6, rel=1e-6)
    among = {name for row in tables["joint"] for name in row["blickets"]} - {"_"}
    whole = belief(among)
    for row in tables["joint"]:
        assert row["probability"] == approx(whole.pattern(row["blickets"].strip("_"), among), **CLOSE)
    assert sum(row["probability"] for row in tables["joint"]) == approx(1)


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize("seed", range(2))
def test_expected_information_matches_the_twin(form, seed):
    rng = np.random.default_rng([seed, 10 + FORMS.index(form)])
    (model, twin), phases = random_model(rng, form), random_phases(rng)
    belief, study = (
        naive.Belief(phases, model.values, twin, "AG"),
        study_of(*phases, {"same_objects": True, "ask": "A"}),
    )
    for about in INFORMATION:
        expected = [belief.information(names, about) for names in ("", "A", "G", "AG")]
        assert beliefs(model, study, about, "AG") == approx(expected, **CLOSE)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(2))
def test_merged_and_split_assignments_match_the_twin(form, seed):
    """From six objects up, assignments are merged into classes and unlinked objects are split apart."""
    rng = np.random.default_rng([seed, 20 + FORMS.index(form)])
    model, twin = random_model(rng, form)
    linked = random_events(rng, "ABCDEF", 5) + " ABC+ CDE- EF+"
    phases = [
        {"events": linked + " _-", "told": {"H": True}, "weight": 0.7},
        {
            "events": "G+ GH-" if seed else "AG+ AH-",
            "same_objects": True,
            "ask": "A G",
            "ask_activates": "FG",
        },
    ]
    belief = naive.Belief(phases, model.values, twin)
    expected = [belief.pattern("A", "A"), belief.pattern("G", "G"), belief.activates("FG")]
    assert list(blicket.predict(study_of(*phases), model).prediction) == approx(expected, **CLOSE)


@pytest.mark.parametrize("form", ["logistic", "threshold"])
def test_a_curve_is_the_belief_after_each_event(form):
    model, twin = random_model(np.random.default_rng(1), form)
    model = model.set(memory=0.5)
    first = {"events": "A+", "blickets": 1}
    curve = blicket.infer(study_of(first, {"events": "A- AB+", "repeat": 2, "ask": "B"}), model, curve=True)
    found = curve.predictions.query("phase == '2' and question == 'B'").prediction
    after = [[{}], [{"events": "A-"}], [{"events": "A- AB+"}]]
    expected = [naive.Belief([first, *seen], model.values, twin, "B").pattern("B", "B") for seen in after]
    expected.append(
        naive.Belief(
            [
                first | {"events": ""},
                first | {"weight": 0.5, "blickets": 0},
                {"events": "A- AB+"},
                {"events": "A-"},
            ],
            model.values | {"memory": 1},
            twin,
            "B",
        ).pattern("B", "B")
    )
    final = blicket.predict(study_of(first, {"events": "A- AB+", "repeat": 2, "ask": "B"}), model).prediction[
        0
    ]
    assert list(found) == approx([*expected, final], **CLOSE)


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


def test_without_events_the_belief_is_the_prior():
    study = study_of({"blickets": 1, "non_blickets": 4, "told": {"A": True}, "ask": "A G"})
    tables = blicket.infer(study, "children", show=["rule", "overhypothesis", "evidence"]).tables
    assert [row["prediction"] for row in tables["predictions"]] == approx([1, 6.5 / 15])
    assert tables["evidence"][0]["log_evidence"] == approx(math.log(5.5 / 14), **CLOSE)
    below = special.gammainc(1.2**2 / 1.9, np.array([0, 1, 2, np.inf]) * 1.2 / 1.9)
    assert [tables["rule"][0][rule] for rule in RULES[:3]] == approx(np.diff(below), **CLOSE)
    assert [row["sd"] ** 2 for row in tables["overhypothesis"][:2]] == approx([1.3, 1.9], **CLOSE)


def test_backward_blocking_on_a_deterministic_machine():
    model = blicket.load_model("noisy_or", strength=1, background=0, rate=0.2)
    study = study_of({"events": "AB+", "ask": "A B"}, {"same_objects": True, "events": "A+", "ask": "A B"})
    assert list(blicket.predict(study, model).prediction) == approx([1 / 1.8, 1 / 1.8, 1, 0.2])


def test_asking_changes_no_other_answer_and_later_phases_are_unseen():
    alone = blicket.predict(study_of({"events": "A- AB+", "ask": "B"}), temperature=3)
    more = study_of({"events": "A- AB+", "ask": "B G H"}, {"events": "A+ B+", "ask": "A"})
    assert blicket.predict(more, temperature=3).prediction[0] == approx(alone.prediction[0], abs=1e-9)


def prepared_and_batch(name, size):
    study, model = blicket.load_study("lucas2014").only("exp2_conjunctive"), blicket.load_model(name)
    rng, free = np.random.default_rng(0), [p for p in model.learner.parameters if p.free]
    values = model.batch({p.name: p.from_scale(rng.uniform(*p.bounds, size)) for p in free})
    return Prepared(model, items_of(study)), values, frozenset(p.name for p in free)


@pytest.mark.parametrize("name", ["children", "children+tempered", "noisy_or", "threshold"])
def test_a_batch_equals_its_rows(name):
    prepared, values, _ = prepared_and_batch(name, 12)
    singles = [prepared.expected({n: v[row : row + 1] for n, v in values.items()})[0] for row in range(12)]
    assert prepared.expected(values) == approx(np.array(singles), **CLOSE)


@pytest.mark.parametrize("name", ["children", "noisy_or", "threshold"])
def test_a_search_is_close_to_the_exact_answer(name):
    """Over the whole range that a fit searches, where the narrowest priors are the hardest."""
    prepared, values, free = prepared_and_batch(name, 40)
    exact = prepared.expected(values)
    plain, refined = (np.abs(prepared.expected(values, Search(free, r)) - exact).max(1) for r in (0, 1))
    assert np.median(plain) < 1e-6
    assert plain.max() < 1e-2
    assert refined.max() < 2e-5


def test_gradients_match_the_twin():
    phases, model = [{"events": "A- B- AB+", "ask": "A"}], blicket.load_model("adults", temperature=1.5)
    names = ["gain_mean", "bias_var", "rate_mean", "temperature"]
    prepared = Prepared(model, items_of(study_of(*phases)))

    def moved(name, step):
        values = model.values | {name: model[name].value + step}
        return naive.Belief(phases, values, naive.logistic).pattern("A", "A")

    expected = [(moved(name, 1e-5) - moved(name, -1e-5)) / 2e-5 for name in names]
    assert prepared.gradient(prepared.expected, model.batch(), names)[0, 0] == approx(expected, abs=1e-5)


def test_many_sets_at_once_equal_each_by_itself():
    """Past 128 sets the answers come from the joint belief."""
    model, objects = blicket.load_model("children", temperature=2), "ABCDEFGH"
    study = study_of({"events": "A+ B-"}, {"events": "AB+ BCD- EF+ FG+ G- I+ AI+", "told": {"C": False}})
    sets, patterns = (beliefs(model, study, kind, objects) for kind in ("sets", "joint"))
    for names in ("H", "ABH", "DEFGH", objects):
        code = sum(1 << objects.index(name) for name in names)
        assert sets[code] == approx(beliefs(model, study, "activates", names)[0], **CLOSE)
    assert patterns.reshape(2, 32, 4).sum(1).ravel() == approx(beliefs(model, study, "joint", "ABH"), **CLOSE)


@pytest.mark.parametrize("form", FORMS[:3])
def test_large_blocks_equal_a_plain_enumeration(form, monkeypatch):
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
    merged = blicket.predict(study, model).prediction
    monkeypatch.setattr(assignments, "_FEW", 12)
    monkeypatch.setattr(assignments, "_many_cached", lru_cache(assignments._classes))
    assert list(merged) == approx(list(blicket.predict(study, model).prediction), **CLOSE)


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
