"""Many priors or many questions at once give what each would give alone."""

import numpy as np
import pytest
from causal_cases import CLOSE, FORMS, beliefs, random_model, study_of
from pytest import approx  # noqa: PT013

import blicket
from blicket.inference import joint, surrogate
from blicket.models.bound import BoundModel
from blicket.models.cache import beliefs_of
from blicket.models.learner import Query, Search


def bound_and_batch(name, size):
    study, model = blicket.load_study("lucas2014").only("exp2_conjunctive"), blicket.load_model(name)
    rng, free = np.random.default_rng(0), [p for p in model.learner.parameters if p.free]
    values = model.batch({p.name: p.from_scale(rng.uniform(*p.bounds, size)) for p in free})
    return BoundModel(model, study), values, frozenset(p.name for p in free)


@pytest.mark.parametrize("name", ["children", "children+tempered", "noisy_or", "threshold"])
def test_a_batch_equals_its_rows(name):
    bound, values, _ = bound_and_batch(name, 12)
    singles = [bound.expected({n: v[row : row + 1] for n, v in values.items()})[0] for row in range(12)]
    assert bound.expected(values) == approx(np.array(singles), **CLOSE)


@pytest.mark.parametrize("name", ["children", "noisy_or", "threshold"])
def test_a_search_is_close_to_the_exact_answer(name):
    """Over the whole range that a fit searches, where the narrowest priors are the hardest."""
    bound, values, free = bound_and_batch(name, 40)
    exact = bound.expected(values)
    plain, refined = (np.abs(bound.expected(values, Search(free, r)) - exact).max(1) for r in (0, 1))
    assert np.median(plain) < 1e-6
    assert plain.max() < 1e-2
    assert refined.max() < 2e-5


def test_a_search_follows_long_evidence_into_a_priors_tails():
    """Broad and narrow priors that such evidence contradicts, each with neighbours as in a gradient."""
    phases = [{"events": "A- B- AB+ " * 25}, {"events": "C- D- CD+ CE+ " * 10, "ask": "C E F"}]
    bound = BoundModel(blicket.load_model("adults"), study_of(*phases))
    means, variances = np.meshgrid([0.05, 0.2, 4.5], [0.001, 0.003, 0.05, 0.3])
    steps = 1 + 1e-5 * np.arange(4)
    values = {"bias_mean": np.outer(means, steps).ravel(), "bias_var": np.repeat(variances, len(steps))}
    batch = bound.model.batch(values)
    assert bound.expected(batch, Search(frozenset(values))) == approx(bound.expected(batch), abs=1e-3)


def test_many_sets_at_once_equal_each_by_itself():
    """Past 128 sets the answers come from the joint belief."""
    model, objects = blicket.load_model("children", temperature=2), "ABCDEFGH"
    study = study_of({"events": "A+ B-"}, {"events": "AB+ BCD- EF+ FG+ G- I+ AI+", "told": {"C": False}})
    sets, patterns = (beliefs(model, study, kind, objects) for kind in ("sets", "joint"))
    for names in ("H", "ABH", "DEFGH", objects):
        code = sum(1 << objects.index(name) for name in names)
        assert sets[code] == approx(beliefs(model, study, "activates", names)[0], **CLOSE)
    assert patterns.reshape(2, 32, 4).sum(1).ravel() == approx(beliefs(model, study, "joint", "ABH"), **CLOSE)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shared", ["A- B- AB+ C-", "A- B- AB+ AC+ " * 20], ids=["short", "long"])
def test_episodes_that_share_a_grid_equal_each_by_itself(form, shared, monkeypatch):
    """The last one contradicts all that came before, so what the shared grid leaves out matters to it."""
    model, _ = random_model(np.random.default_rng(len(shared)), form)
    endings = ["", "A+", "BC+ C-", "ABC- B+ AC+", "A+ B+ AB- A+ B+ AB- A+ B+"]
    studies = [study_of({"events": "A+ B-"}, {"events": f"{shared} {ending}"}) for ending in endings]
    kinds = {"judgment": "B", "activates": "AC", "rule": "", "evidence": "", "joint": "AB", "both": "ABC"}
    kinds = {kind: own for kind, own in kinds.items() if form != "own" or kind not in ("rule", "both")}
    counts, shared_posteriors = [], joint.shared_posteriors
    monkeypatch.setattr(
        joint, "shared_posteriors", lambda *a: counts.append(len(f := shared_posteriors(*a))) or f
    )
    for kind, objects in kinds.items():
        queries = [Query(study.conditions[0], 1, kind, tuple(objects)) for study in studies]
        alone = [beliefs_of(model, [query])[0] for query in queries]
        assert np.array(beliefs_of(model, queries)) == approx(np.array(alone), **CLOSE)
    assert max(counts) > 1


def test_a_search_keeps_the_digits_of_a_probability_near_one():
    bound = BoundModel(blicket.load_model("adults"), study_of({"events": "A+ _- " * 20, "ask": "A"}))
    batch = bound.model.batch({"rate_mean": [0.4, 0.6]})
    doubt = 1 - bound.expected(batch)
    assert doubt.max() < 1e-6
    assert 1 - bound.expected(batch, Search(frozenset(["rate_mean"]))) == approx(doubt, rel=1e-2)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(surrogate, "MAX_BYTES", 10**6)
    with pytest.raises(blicket.BlicketError, match=r"would need a table of .* Take fewer conditions"):
        blicket.fit("lucas2014")
