"""Three rules that hold for every command. All answers here are simulated.

Shuffling rows and renaming labels change no result. Every model recovers the predictions of its own simulated
data. No command changes a file that it was not told to write.
"""

import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from small_studies import STUDIES, WITH_PARTS

import blicket
from blicket.cli import main
from blicket.models.catalogue import CATALOGUE

quick = settings(max_examples=6, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
WORDS = ["adults", "children", "a", "zebra", "Undergraduates", "4"]


def study_with(conditions, objects):
    a, b, c = objects
    events = (f"{a}- {b}- {a}{b}+", f"{a}+ {b}- {b}{c}+", f"{a}{c}+ {c}-")
    phases = ([{"events": text, "ask": [a, b]}] for text in events)
    return {"conditions": {name: {"phases": own} for name, own in zip(conditions, phases, strict=True)}}


def analysed(study, table, reference):
    """Every number of a fit and of both kinds of comparison."""
    model, rivals = "adult_noise+fixed+yes_bias", ["adult_noise+fixed", "activation_rate", "non_hierarchical"]
    results = [blicket.fit(study, table, model, reference=reference, resamples=20)]
    if "participant" in table:
        results.append(blicket.compare(study, table, rivals, reference=reference, folds=3))
    results.append(blicket.compare(study, table, rivals, reference=reference, holdout="condition"))
    frames = [pd.DataFrame(records) for result in results for records in result.tables.values()]
    return np.concatenate([frame.select_dtypes("number").to_numpy(float).ravel() for frame in frames])


@pytest.mark.parametrize("design", ["between", "within", "summary"])
@settings(quick, max_examples=3)
@given(st.integers(0, 99), st.permutations(WORDS), st.permutations("ABCXYZ"))
def test_shuffling_rows_and_renaming_labels_change_no_result(design, seed, words, letters):
    study, rng = study_with(["c1", "c2", "c3"], "ABC"), np.random.default_rng(seed)
    table = pd.concat(
        blicket.simulate(study, model, 7, group=group, seed=seed + len(model))
        for group, model in (("g1", "children"), ("g2", "adults"))
    )
    person = table.groupby(["group", "condition", "question"]).cumcount().astype(str)
    table["participant"] = table.group + (person if design == "within" else table.participant)
    if design == "summary":
        table = (
            table.groupby(["group", "condition", "question"]).response.agg(n="size", yes="sum").reset_index()
        )
    names = dict(zip(["g1", "g2", "c1", "c2", "c3", *"ABC"], [*words[:5], *letters], strict=False))
    other = table.sample(frac=1, random_state=rng).replace(names)
    if design != "summary":
        other["participant"] = other.participant.factorize()[0]
    renamed = analysed(study_with(words[2:5], letters[:3]), other, words[1])
    np.testing.assert_allclose(renamed, analysed(study, table, "g2"), atol=1e-5)


@pytest.mark.parametrize("rated", ["", "rated "])
@pytest.mark.parametrize("name", [*CATALOGUE, *WITH_PARTS])
@settings(quick, max_examples=1)
@given(st.integers(0, 99))
def test_every_model_recovers_the_predictions_of_its_own_simulated_data(name, rated, seed):
    """On every kind of question that it answers, and at values other than those that a fit starts from."""
    rng = np.random.default_rng([seed, len(name)])
    task = next(iter(blicket.load_model(name).learner.tasks), "causal")
    studies = [blicket.load_study(keys) for keys in STUDIES[rated + task]]
    study = studies[-1 if name.endswith(("rate", "wagner", "non_hierarchical", "selection")) else 0]
    if name == "deterministic_or":  # which finds the other machine impossible
        study = study.only("c1")
    model = blicket.load_model(name, study=study)
    if model.learner.simulated:
        model = model.set(learners=1000, temperature=2)
    # The fit says which parameters are free here, on answers that only serve to ask it.
    free = blicket.fit(study, blicket.simulate(study, model, 2), model, resamples=0).estimates[name]
    truth = {}
    for parameter in map(model.__getitem__, free):
        low, high = parameter.bounds
        start = parameter.value if parameter.low < parameter.value < parameter.high else parameter.centre
        moved = np.clip(parameter.to_scale(start) + rng.normal(0, parameter.spread / 8), low, high)
        truth[parameter.name] = float(parameter.from_scale(moved))
    answers = blicket.simulate(study, model, 4000, seed=seed, **truth)
    found = blicket.fit(study, answers, model, resamples=0).predictions
    expected = blicket.predict(study, model, **truth)
    # About three standard errors of 4,000 answers, and of a simulated learner's own predictions.
    allowed = np.maximum(0.025 * np.ptp(study.scale or (0, 1)), 0.05 * expected.prediction)
    allowed += 3 * expected.get("monte_carlo_error", 0)
    assert (abs(found.prediction - expected.prediction) < allowed).all()


COMMANDS = [
    "report gweon2010",
    "report gweon2010 --out new --assets .",
    "reproduce gweon2010 --out .",
    "export gweon2010 --out .",
    "fit gweon2010 --resamples 0 --out new",
    "simulate gweon2010 --out new",
    "design --model joint --model random_only --tries 20 --workers 1 --out new",
    "power gweon2010 --model joint --model random_only -n 3 --replicates 4 --workers 1",
    "recover gweon2010 --replicates 4 --workers 1",
    "compare gweon2010",
    "stats gweon2010",
]


def run(folder, command):
    with chdir(folder):
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "new"}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_changes_a_file_that_it_was_not_told_to_write(command, tmp_path_factory):
    first = tmp_path_factory.mktemp("first")
    assert run(first, command).exit_code == 0
    ours = contents(first)

    @settings(quick, max_examples=3)
    @given(st.sets(st.sampled_from([*sorted(ours), "notes.txt"]), min_size=1), st.booleans())
    def check(names, edited):
        """The user's own files have some of our names, or are ours of an earlier run, edited."""
        folder = tmp_path_factory.mktemp("again")
        for name, content in (
            dict(ours if edited else {}) | dict.fromkeys(names, b"a lab's only copy")
        ).items():
            (folder / name).write_bytes(content)
        before = contents(folder)
        if run(folder, command).exit_code:
            assert contents(folder) == before
        assert {name: contents(folder)[name] for name in names} == dict.fromkeys(names, b"a lab's only copy")

    check()


def test_our_own_files_are_replaced_by_a_later_run(tmp_path):
    saved = []
    for seed in (0, 1):
        assert run(tmp_path, f"report gweon2010 --assets . --seed {seed}").exit_code == 0
        saved.append(contents(tmp_path))
    assert all(saved[0][name] != saved[1][name] for name in ("report.html", "parameters.csv"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit gweon2010 --out f --posterior ./f", "written twice"),
        ("report gweon2010 --out design.svg --assets .", "written twice"),
        ("report gweon2010 --covariate age", 'nothing here uses the covariate "age"'),
        ("compare gweon2010 --covariate age", "nothing here uses"),
        ("stats gweon2010 --covariate age", "nothing here uses"),
        ("fit gweon2010 --covariate age", "nothing here uses"),
        ("compare gweon2010 --folds 3", "Leave out folds"),
        ("compare lucas2014 --model adults --reference adults", "Leave it out"),
        ("power gweon2010 --model joint --model random_only --level 0.01", "belong to a test"),
        ("power gweon2010 --test binomial --criterion bic", "Leave one out"),
        ("design --model joint --model random_only --deterministic", "for a machine"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(tmp_path, command, message):
    done = run(tmp_path, command)
    assert (done.exit_code, contents(tmp_path)) == (2, {})
    assert message in done.stderr


def test_a_trend_reads_its_covariate_and_reaches_the_report(tmp_path):
    table = blicket.simulate("gweon2010", "infants", 10)
    table.assign(age=np.arange(30) % 7).to_csv(tmp_path / "data.csv", index=False)
    assert (
        run(tmp_path, "fit gweon2010 data.csv --trend intercept=age --resamples 0 --out t.json").exit_code
        == 0
    )
    done = run(tmp_path, "report gweon2010 data.csv --model t.json --covariate age --format json")
    assert json.loads(done.stdout)["omitted"] == []
    assert "intercept per age" in (tmp_path / "report.html").read_text("utf-8")
