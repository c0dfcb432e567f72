"""The public names, as an editor, a type checker and a user's process meet them."""

import inspect
import subprocess
import sys
from annotationlib import Format

import numpy as np
import pytest
from click.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli import main
from blicket.models.catalogue import CATALOGUE
from blicket.results import Table

FUNCTIONS = [name for name in blicket.__all__ if inspect.isfunction(getattr(blicket, name))]


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_and_result(name):
    function = getattr(blicket, name)
    text, signature = inspect.getdoc(function), inspect.signature(function, annotation_format=Format.STRING)
    listed = text.split("Parameters\n----------\n")[1].split("\n\n")[0].splitlines()
    documented = {word.strip("*") for line in listed if not line.startswith(" ") for word in line.split(", ")}
    assert documented == set(signature.parameters)
    assert ("Returns\n-------" in text) == (signature.return_annotation != "None")
    assert ">>> " in text


def test_the_docstrings_examples_run(tmp_path):
    code = """
import doctest, blicket
runner = doctest.DocTestRunner()
for name in blicket.__all__:
    for example in doctest.DocTestFinder().find(getattr(blicket, name), name, globs={}):
        runner.run(example)
raise SystemExit(runner.failures or runner.tries < 60)
"""
    done = python(code, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_type_checker_sees_names_arguments_and_tables(tmp_path):
    api = pytest.importorskip("mypy.api")
    lines = ["import blicket", 'found = blicket.fit("lucas2014")', "found.parameters", "blicket.__version__"]
    wrong = ["blicket.fitt()", "found.parameter", 'blicket.fit("lucas2014", resamples="many")']
    (path := tmp_path / "user.py").write_text("\n".join(lines + wrong))
    options = [
        "--config-file=",
        "--cache-dir",
        str(tmp_path),
        "--follow-imports=silent",
        "--ignore-missing-imports",
    ]
    errors = [line for line in api.run([*options, str(path)])[0].splitlines() if ": error:" in line]
    assert [int(line.split(": error")[0].rpartition(":")[2]) for line in errors] == [5, 6, 7]


def test_results_declare_their_tables_and_cannot_be_changed():
    fitted = blicket.fit("gweon2010", resamples=20)
    for result in (
        fitted,
        blicket.compare("gweon2010"),
        blicket.summarize("gweon2010"),
        blicket.infer("gweon2010"),
    ):
        assert all(isinstance(inspect.getattr_static(result, name), Table) for name in result.tables)
    before = fitted.parameters
    for change in (
        lambda: fitted.tables["parameters"][0].update(estimate=9),
        lambda: fitted.tables["parameters"].clear(),
        lambda: fitted.tables.pop("summary"),
        lambda: fitted.estimates["infants"]["alpha"].fill(9),
        lambda: fitted.settings.update(seed=1),
        lambda: setattr(fitted, "notes", ()),
    ):
        with pytest.raises((TypeError, ValueError, AttributeError)):
            change()
    copy = fitted.parameters
    copy["estimate"] = 9
    assert fitted.parameters.equals(before)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: blicket.compare("lucas2014", model="adults"), "models"),
        (lambda: blicket.fit("lucas2014", models=["adults"]), "model"),
        (lambda: blicket.power("lucas2014", ["adults", "children"], replicate=10), "replicates"),
    ],
)
def test_a_mistyped_argument_is_not_taken_for_a_parameter(call, meant):
    with pytest.raises(BlicketError, match=f'has no argument .* Did you mean "{meant}"'):
        call()


def test_infer_takes_values_as_predict_does():
    hot = blicket.infer("lucas2014", "adults", temperature=3).predictions
    assert hot.equals(blicket.predict("lucas2014", blicket.load_model("adults").set(temperature=3)))
    assert not hot.equals(blicket.predict("lucas2014", "adults"))


def test_a_model_carries_only_the_response_parameters_in_use():
    assert not {"rating_sd", "count_shape", "object_cost"} & blicket.load_model("adults").values.keys()
    values = blicket.fit("lucas_griffiths2010", resamples=0).model_for().values
    assert "rating_sd" in values
    assert "count_shape" not in values


def test_importing_and_working_leave_the_process_as_it_was(tmp_path):
    code = """
import csv, os, warnings, numpy, pandas, scipy.stats
os.environ.pop("OPENBLAS_NUM_THREADS", None)
def state():
    return dict(os.environ), csv.field_size_limit(), numpy.geterr(), numpy.random.get_state()[1].tolist()
before = state()
import blicket, blicket.cli
blicket.simulate("gweon2010").to_csv("simulated.csv")
blicket.fit("gweon2010", "simulated.csv", resamples=0), blicket.predict("lucas2014")
assert state() == before
"""
    done = python(code, tmp_path)
    assert done.returncode == 0, done.stderr


def test_an_unknown_model_gets_the_short_list_for_its_task():
    with pytest.raises(BlicketError) as error:
        blicket.predict("gweon2010", "zzz")
    assert "infants, random_only, selective_only, fresh_choice" in str(error.value)
    assert "children" not in str(error.value)
    short, full = (CliRunner().invoke(main, ["models", *more]).stdout for more in ([], ["--all"]))
    assert [name in short for name in ("hierarchical", "infants", "same_mean", "diffuse_prior")] == [
        1,
        1,
        0,
        0,
    ]
    assert all(name in full for name in (*CATALOGUE, "diffuse_prior", "+one_sample"))


def test_whole_numbers_may_be_floats_but_not_fractions_or_negative():
    assert blicket.simulate("gweon2010", None, 10.0, seed=np.float64(3)).equals(
        blicket.simulate("gweon2010", None, 10, seed=3)
    )
    sizes = blicket.power(
        "gweon2010", ["joint", "random_only"], np.linspace(4, 8, 2), replicates=4, workers=1
    )
    assert sizes.power.participants.tolist() == [4, 8, 4, 8]
    for wrong in ({"seed": -1}, {"resamples": 20.5}, {"seed": "1"}, {"seed": None}):
        with pytest.raises(BlicketError, match="whole number"):
            blicket.fit("gweon2010", **wrong)


@pytest.mark.parametrize("name", ["children+noisy_or", "tempered_adult", "infants"])
def test_a_changed_model_is_still_a_value(name):
    assert len({blicket.load_model(name, lapse=0.1), blicket.load_model(name, lapse=0.1)}) == 1
