"""The sampling learner against its naive twin and against the paper's formula."""

import math

import naive
import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import blicket
from blicket import BlicketError
from blicket.models.bound import BoundModel


def study_of(**keys):
    return blicket.load_study({"conditions": {"c": keys}})


def random_keys(rng):
    kinds = [f"kind{index}" for index in range(rng.integers(2, 9))]
    has = dict(zip(kinds, rng.choice(["+", "+", "+", "-"], len(kinds)), strict=True))
    box = {kind: int(rng.integers(4, 7)) for kind in kinds}
    keys = {
        "box": box,
        "sample": " ".join(kind + has[kind] for kind in rng.choice(kinds[1:], rng.integers(5))),
    }
    if rng.random() < 0.5:
        keys["replacement"] = False
    else:
        box |= {kind: count * rng.random() * 1e-13 for kind, count in box.items() if rng.random() < 0.3}
    if rng.random() < 0.3:
        box["absent"] = 0
    if rng.random() < 0.3:
        keys["sampling"] = str(rng.choice(["random", "selective"]))
    if rng.random() < 0.4:
        sets = [[kind for kind in kinds if rng.random() < 0.6] for _ in range(5)] + [kinds, []]
        keys["extensions"] = list(dict.fromkeys(map(" ".join, sets)))
        keys["priors"] = rng.random(len(keys["extensions"])).tolist()
    return keys


@pytest.mark.parametrize("seed", range(80))
def test_every_table_matches_the_twin(seed):
    rng = np.random.default_rng(seed)
    keys, each_draw = random_keys(rng), seed % 4 == 0
    values = {"alpha": rng.choice([0, 0.3, 0.8, 1]), "noise": rng.choice([0, 0.1])}
    model = blicket.load_model("fresh_choice" if each_draw else "infants", **values)
    joint, priors = naive.sampling(keys, **values, each_draw=each_draw)
    if not (evidence := sum(joint.values())):
        with pytest.raises(
            BlicketError, match=r'condition "c": the model gives this sample probability zero'
        ):
            blicket.predict(study_of(**keys), model)
        return
    tables = blicket.infer(
        study_of(**keys), model, show=["joint", "evidence", "process"][: 3 - each_draw]
    ).tables
    assert tables["evidence"][0]["log_evidence"] == approx(math.log(evidence), abs=1e-9)
    assert [row["question"] for row in tables["predictions"]] == list(keys["box"])
    for row in tables["predictions"]:
        yes, no = (sum(p for (s, _), p in joint.items() if (row["question"] in s) == has) for has in (1, 0))
        prior = sum(p for extension, p in priors.items() if row["question"] in extension)
        assert row["prediction"] == approx(yes / evidence, abs=1e-9)
        if prior:
            assert row["likelihood_ratio"] == approx(yes / no * (1 - prior) / prior if no else math.inf)
    for row in tables["joint"]:
        extension = frozenset(row["extension"].split("&")) - {"_"}
        assert row["probability"] == approx(joint[extension, row["process"]] / evidence, abs=1e-9)
    assert sum(row["probability"] for row in tables["joint"]) == approx(1)
    for row in tables.get("process", ()):
        assert row["probability"] == approx(
            sum(p for (_, s), p in joint.items() if s == row["process"]) / evidence
        )


@pytest.mark.parametrize("alpha", [0, 0.2, 0.5, 1])
@pytest.mark.parametrize(("share", "draws"), [(0.75, 3), (0.25, 3), (0.25, 1), (0.9, 1000)])
def test_the_papers_formula(alpha, share, draws):
    study = study_of(box={"blue": share, "yellow": 1 - share}, sample="blue+ " * draws, ask="yellow")
    (row,) = blicket.predict(study, alpha=alpha).itertuples()
    ratio = share**draws / (alpha + share**draws * (1 - alpha))
    assert (row.likelihood_ratio, row.prediction) == approx((ratio, ratio / (1 + ratio)), rel=1e-9, abs=0)


def test_many_kinds():
    """With k other kinds in the extension, each selective draw has the chance 1 / (k + 1)."""
    study = study_of(
        box={f"k{index}": 1 for index in range(300)}, sample="k0+ k0+", ask="k1", sampling="selective"
    )
    yes, no = (sum(math.comb(298, k) / (k + extra) ** 2 for k in range(299)) for extra in (2, 1))
    assert blicket.predict(study).prediction[0] == approx(yes / (yes + no), rel=1e-9)


def test_a_curve_is_the_belief_after_each_draw():
    keys = {"box": {"blue": 4, "yellow": 12}, "ask": "yellow", "replacement": False}
    curve = blicket.infer(study_of(**keys, sample="blue+ " * 3), curve=True).predictions
    each = [blicket.predict(study_of(**keys, sample="blue+ " * draws)).prediction[0] for draws in range(4)]
    assert list(curve.prediction) == approx(each)


def test_a_batch_equals_its_rows():
    study, model = blicket.load_study("gweon2010"), blicket.load_model("infants")
    settings = [(0, 0), (0.4, 0.1), (1, 0)]
    batch = model.batch(dict(zip(("alpha", "noise"), np.transpose(settings), strict=True)))
    rows = [blicket.predict(study, alpha=alpha, noise=noise).prediction for alpha, noise in settings]
    assert BoundModel(model, study).expected(batch) == approx(np.array(rows))


def test_too_many_extensions_are_refused():
    box = {f"k{index}": math.sqrt(index + 2) for index in range(40)}
    with pytest.raises(BlicketError, match="distinct extensions"):
        blicket.predict(study_of(box=box, sample="k0+", ask="k1"))
