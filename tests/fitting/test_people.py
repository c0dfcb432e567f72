"""People who differ, against naive twins. All responses here are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from naive import person_log_likelihoods
from scipy import integrate, optimize, special, stats

import blicket

STUDY = blicket.load_study("lucas2014").only("exp1_conjunctive", "exp1_disjunctive")
WITHIN = replace(STUDY, within=(("exp1_conjunctive", "exp1_disjunctive"),))
# A learner who says yes to each of twelve objects with the same chance.
TWELVE = {"conditions": {"only": {"phases": [{"ask": "A B C D E F G H I J K L"}]}}}


class Coin(blicket.Learner):
    parameters = (blicket.Parameter("p", 0.5, 1e-4, 0.9999, "logit", 0.5, free=True),)

    def infer(self, queries, values):
        return np.repeat(values["p"][:, None], len(queries), 1)


COIN = blicket.Model.of("coin", Coin())
GRID = np.linspace(-8, 8, 801)


def with_predictions(answers, model, study=STUDY, **values):
    return answers.merge(blicket.predict(study, model, **values))


def estimates(fitted):
    return fitted.parameters.set_index("parameter").estimate


def integrated(log_likelihoods):
    """The log of the mean over a standard normal, from values on the grid."""
    return np.log(integrate.simpson(np.exp(log_likelihoods) * stats.norm.pdf(GRID), x=GRID))


@pytest.mark.parametrize(("trials", "person_sd"), [(1, 0), (1, 1.4), (8, 0.5), (8, 4)])
def test_the_likelihood_is_each_persons_with_their_tendency_integrated_out(trials, person_sd):
    tables = [
        blicket.simulate(WITHIN, "children", 15, seed=seed).assign(trial=seed) for seed in range(trials)
    ]
    answers = pd.concat(tables).sample(frac=0.9, random_state=0)
    found = blicket.fit(WITHIN, answers, "adults+fixed", person_sd=person_sd, resamples=0)
    naive = person_log_likelihoods(with_predictions(answers, "adults"), person_sd)
    assert found.summary.log_likelihood[0] == pytest.approx(sum(naive.values()), abs=1e-5)


def test_the_estimates_are_the_naive_likelihoods_maximum():
    answers = blicket.simulate(TWELVE, COIN, 60, p=0.3, person_sd=2)
    best = optimize.minimize(
        lambda x: -sum(person_log_likelihoods(answers.assign(prediction=x[0]), x[1]).values()),
        [0.3, 2],
        bounds=[(0.1, 0.9), (0.5, 4)],
    )
    found = estimates(blicket.fit(TWELVE, answers, COIN, method="ml", resamples=0))
    assert [found["p"], found["person_sd"]] == pytest.approx(best.x, rel=5e-3)


@pytest.mark.parametrize("key", ["ask", "scale", "ask_count"])
def test_the_spread_moves_no_mean_and_is_recovered(key):
    phase = {"ask_count" if key == "ask_count" else "ask": "A B C D"}
    study = {"conditions": {"only": {"phases": [phase]}}} | ({"scale": [0, 10]} if key == "scale" else {})
    alike, unlike = (blicket.simulate(study, COIN, 4000, p=0.8, person_sd=sd) for sd in (0, 1.5))
    expected = blicket.predict(study, COIN, p=0.8).prediction[0]
    assert [alike.response.mean(), unlike.response.mean()] == pytest.approx([expected] * 2, rel=0.03)
    assert unlike.response.std() == pytest.approx(alike.response.std(), rel=0.06)
    found = [estimates(blicket.fit(study, a[:2400], COIN, resamples=0))["person_sd"] for a in (alike, unlike)]
    assert found[0] < 0.3
    assert found[1] == pytest.approx(1.5, abs=0.25)


def test_ratings_have_a_random_intercept_likelihood():
    study = TWELVE | {"scale": [-50, 50]}
    answers = blicket.simulate(study, COIN, 20, p=0.5, rating_sd=0.05, person_sd=2)
    found = blicket.fit(study, answers, COIN, p=0.5, rating_sd=0.05, person_sd=2, resamples=0)
    normal = stats.multivariate_normal(np.zeros(12), 25 * (0.8 + 0.2 * np.eye(12)))
    naive = normal.logpdf(answers.response.to_numpy().reshape(20, 12)).sum()
    assert found.summary.log_likelihood[0] == pytest.approx(naive, abs=1e-5)


def test_counts_have_a_lognormal_mixture_likelihood():
    study = {"conditions": {"only": {"phases": [{"ask_count": "A B C"}]}}}
    values = {"p": 0.5, "count_intercept": 1, "count_slope": 0, "count_shape": 2, "person_sd": 1}
    answers = blicket.simulate(study, COIN, 20, **values)
    variance, shape = np.log(1.5) / 2, 1 / (np.sqrt(1.5) - 1)
    mean = np.exp(1 + np.sqrt(variance) * GRID - variance / 2)[:, None]
    people = answers.response.to_numpy().reshape(20, 3)
    naive = sum(integrated(stats.nbinom.logpmf(own, shape, shape / (shape + mean)).sum(1)) for own in people)
    assert blicket.fit(study, answers, COIN, resamples=0, **values).summary.log_likelihood[
        0
    ] == pytest.approx(naive)


def test_the_spread_is_not_fitted_where_it_cannot_show():
    one_each = blicket.simulate(STUDY, "children", 10).query("question == 'D'")
    for found in (blicket.fit("lucas2014", resamples=0), blicket.fit(STUDY, one_each, resamples=0)):
        assert "person_sd" not in estimates(found)


def test_within_subjects_the_same_people_keep_their_tendency():
    answers = blicket.simulate(WITHIN, "children", 500, person_sd=2)
    totals = answers.pivot_table("response", "participant", "condition", "sum")
    assert totals.shape == (500, 2)
    assert totals.corr().iloc[0, 1] > 0.6
    assert not blicket.read_responses(answers, WITHIN).notes


def test_a_parameter_that_varies_is_a_random_effect(tmp_path):
    truth = {"p": 0.3, "p_sd": 1.2, "person_sd": 0}
    answers = blicket.simulate(TWELVE, COIN.vary("p"), 400, **truth)
    found = blicket.fit(TWELVE, answers, COIN, vary=["p"], person_sd=0, resamples=0)
    own = estimates(found)
    assert own[["p", "p_sd"]].tolist() == pytest.approx([0.3, 1.2], rel=0.15)
    log_odds = special.logit(own["p"]) + own["p_sd"] * GRID
    chances, yeses = special.expit(log_odds), answers.response.to_numpy().reshape(400, 12).sum(1)[:, None]
    logs = yeses * np.log(chances) + (12 - yeses) * np.log1p(-chances)
    assert found.summary.log_likelihood[0] == pytest.approx(integrated(logs).sum(), abs=1e-3)
    assert found.predictions.prediction[0] == pytest.approx(np.exp(integrated(np.log(chances))), abs=1e-5)
    posterior = np.exp(logs) * stats.norm.pdf(GRID)
    assert found.people.p.tolist() == pytest.approx(
        special.expit(posterior @ log_odds / posterior.sum(1)), abs=1e-3
    )


def test_a_mixture_is_a_sum_over_kinds_and_says_who_is_which():
    tables = [blicket.simulate(WITHIN, name, n, seed=n) for name, n in (("children", 150), ("adults", 350))]
    answers = pd.concat(tables).assign(participant=lambda t: t.group + t.participant, group="all")
    found = blicket.fit(WITHIN, answers, "children or adults", resamples=0)
    share, person_sd = estimates(found)[["kind1_share", "person_sd"]]
    assert (share, person_sd) == pytest.approx((0.3, 1), abs=0.1)
    first, second = (
        pd.Series(person_log_likelihoods(with_predictions(answers, name), person_sd))[
            answers.participant.unique()
        ]
        for name in ("children", "adults")
    )
    total = np.logaddexp(np.log(share) + first, np.log1p(-share) + second)
    assert found.summary.log_likelihood[0] == pytest.approx(total.sum(), abs=1e-4)
    assert found.people.p_kind1.tolist() == pytest.approx((share * np.exp(first - total)).tolist(), abs=2e-3)
    assert (found.people.model == ["children"] * 150 + ["adults"] * 350).mean() > 0.75
    ranked = blicket.compare(WITHIN, answers, ["children", "adults", "children or adults"]).models
    assert ranked.model[0] == "(children or adults)"


def test_a_mixture_predicts_the_mean_of_its_kinds_each_with_its_own_responses():
    kinds = ["children", "adults", blicket.load_model("rescorla_wagner", yes_bias=1)]
    each = np.array([blicket.predict(STUDY, kind).prediction for kind in kinds])
    mixed = blicket.predict(STUDY, blicket.mixture(*kinds), kind1_share=0.2, kind2_share=0.25)
    assert mixed.prediction.tolist() == pytest.approx([0.2, 0.2, 0.6] @ each)


@pytest.mark.parametrize(
    "name",
    ["(children or rescorla_wagner)+varying:kind2_yes_bias", "tempered_adult+varying:temperature+lapse"],
)
def test_such_a_fit_is_saved_whole(name, tmp_path):
    found = blicket.fit(STUDY, blicket.simulate(STUDY, name, 20), name, resamples=0)
    found.save(tmp_path / "fit.json")
    loaded = blicket.load_fit(tmp_path / "fit.json")
    assert (loaded.model, loaded.model.name) == (found.model, name)
    assert loaded.people.equals(found.people)
    assert blicket.predict(STUDY, loaded).prediction.tolist() == pytest.approx(
        found.predictions.prediction.tolist()
    )


def test_counts_can_be_fitted_by_a_mixture():
    found = blicket.fit("lucas2014", model="children or adults", resamples=0)
    cells = found.predictions
    naive = (
        cells.n
        * (cells.observed * np.log(cells.prediction) + (1 - cells.observed) * np.log1p(-cells.prediction))
    ).sum()
    assert found.summary.log_likelihood[0] == pytest.approx(naive)


@pytest.mark.parametrize(
    ("study", "model", "message"),
    [
        ("lucas_griffiths2010", "children or adults", "needs each person's answers"),
        ("lucas2014", "children or infants", "cannot be mixed"),
        ("lucas2014", "children or population", "cannot be one kind"),
        ("lucas2014", "children+varying:person_sd", "cannot vary"),
        ("lucas2014", "children+varying:bias_maen", 'Did you mean "bias_mean"'),
        ("lucas2014", "children+varying:lapse+varying:yes_bias+varying:gain_mean", "at most 2"),
    ],
)
def test_what_cannot_differ_so_is_refused(study, model, message):
    with pytest.raises(blicket.BlicketError, match=message):
        blicket.fit(study, model=model)


def test_a_posterior_has_each_persons_log_likelihood_for_loo(tmp_path):
    import arviz

    from blicket.fitting.posterior import as_netcdf

    answers = blicket.simulate(TWELVE, COIN, 25, p=0.4)
    draws = blicket.posterior(TWELVE, answers, COIN)
    p, person_sd = (draws[name][3, 7].item() for name in ("p", "person_sd"))
    naive = pd.Series(person_log_likelihoods(answers.assign(prediction=p), person_sd))[
        answers.participant.unique()
    ]
    assert draws.log_likelihood["answers"][3, 7].values == pytest.approx(naive.to_numpy(), abs=0.01)
    pytest.importorskip("h5py")
    (tmp_path / "draws.nc").write_bytes(as_netcdf(draws))
    held_out = blicket.compare(TWELVE, answers, [COIN], folds=25).models.log_score[0] * len(answers)
    for own in (draws, arviz.from_netcdf(tmp_path / "draws.nc")):
        loo = arviz.loo(own)
        assert loo.elpd == pytest.approx(held_out, abs=0.5)
