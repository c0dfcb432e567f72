"""The extended model, and each departure from the ideal learner against a sum done by hand."""

from itertools import product

import numpy as np
import pytest
from scipy import special

import blicket

SORTED = {"blickets": 1, "non_blickets": 4}
TRAINING = {"events": "A- B- C- AB- AC+ BC-"}
TEST = {"events": "D- E- DF+", "ask": "D E F G"}


def study(*phases):
    return {"conditions": {"c": {"phases": list(phases)}}}


def predicted(model, *phases, **values):
    return blicket.predict(study(*phases), model, **values).prediction.to_numpy()


def test_the_extended_presets_are_the_fit_to_the_2014_data():
    fitted = blicket.fit("lucas2014", model="hierarchical+discounting+lapse", resamples=0)
    for group, name in (("children", "extended"), ("adults", "extended_adults")):
        assert list(blicket.predict("lucas2014", name).prediction) == pytest.approx(
            list(blicket.predict("lucas2014", fitted, group=group).prediction), abs=0.002
        )


def test_the_published_presets_are_as_printed():
    names = ["gain_mean", "gain_var", "bias_mean", "bias_var", "rate_mean", "rate_size", "lapse"]
    printed = {"children": [1.2, 1.3, 1.2, 1.9, 0.5, 9, 0], "adults": [3, 5, 0.2, 0.05, 0.5, 2, 0]}
    assert {group: [blicket.load_model(group).values[n] for n in names] for group in printed} == printed


def test_discounted_objects_count_in_part():
    found = predicted("adults", SORTED, {"ask": "G"}, sorted_weight=0.5)
    assert found == pytest.approx([(1 + 0.5 * 1) / (2 + 0.5 * 5)])


@pytest.mark.parametrize(
    ("shown", "remembered"),
    [
        ([SORTED, TEST], [SORTED, TEST]),
        ([SORTED, TRAINING, TEST], [TRAINING, TEST]),
        ([SORTED | TRAINING, TEST], [TRAINING, TEST]),
        ([TRAINING, SORTED, TEST], [TRAINING, SORTED, TEST]),
        ([SORTED, TEST | {"repeat": 2}], [TEST | {"repeat": 2}]),
        (
            [SORTED, TRAINING, TEST | {"same_objects": True}],
            [SORTED, TRAINING, TEST | {"same_objects": True}],
        ),
    ],
)
def test_interference_drops_what_was_sorted_before_the_last_set_but_one(shown, remembered):
    assert predicted("adults+interference", *shown) == pytest.approx(predicted("adults", *remembered))


def test_selection_tilts_tested_objects_and_not_the_untested():
    tilt, weights = 0.8, {}
    for a, b, g in product((0, 1), repeat=3):
        activates = 1 - 0.9 * 0.3 ** np.array([a, a + b])
        prior = special.beta(1 + a + b + g, 4 - a - b - g) * np.exp(tilt * (a + b))
        weights[a, b, g] = prior * (1 - activates[0]) * activates[1]
    naive = np.array(list(weights)).T @ list(weights.values()) / sum(weights.values())
    phase = {"events": "A- AB+", "ask": "A B G"}
    found = predicted("adults+noisy_or+selection", phase, strength=0.7, background=0.1, selection=tilt)
    assert found == pytest.approx(naive)


@pytest.mark.parametrize(("context", "prior"), [("toy", 0.9), ("bear", 0.3)])
def test_transfer_weighs_one_machine_against_two_by_their_evidence(context, prior):
    def evidence(*phases):
        table = blicket.infer(study(*phases), "children", show="evidence").evidence
        return np.exp(table.log_evidence.iloc[-1])

    one, two = prior * evidence(TRAINING, TEST), (1 - prior) * evidence(TRAINING) * evidence(TEST)
    naive = (one * predicted("children", TRAINING, TEST) + two * predicted("children", TEST)) / (one + two)
    phases = TRAINING | {"context": "toy"}, TEST | {"context": context}
    assert predicted("children+transfer", *phases, far_transfer=0.3) == pytest.approx(naive, abs=1e-6)


@pytest.mark.parametrize("name", ["children+selection+transfer", "children+interference+population"])
def test_a_part_that_would_undo_another_is_refused(name):
    with pytest.raises(blicket.BlicketError, match="straight after"):
        blicket.load_model(name)
