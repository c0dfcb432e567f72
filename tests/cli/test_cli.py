"""`blicket predict` as a user meets it: its output, its refusals, and outputs that fail."""

import io
import json
import os
import subprocess
import sys
from importlib import import_module

import pandas as pd
import pytest
from click.testing import CliRunner

import blicket
from blicket.cli import main

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
COMMAND = [sys.executable, "-m", "blicket", "predict", "lucas2014"]


def run(*arguments):
    return CliRunner().invoke(main, ["predict", *arguments], catch_exceptions=False)


def test_every_format_gives_the_functions_numbers():
    expected = blicket.predict("lucas2014", "adults", temperature=2)
    arguments = ("lucas2014", "--model", "adults", "--set", "temperature=2", "--format")
    assert json.loads(run(*arguments, "json").stdout)["predictions"] == expected.to_dict("records")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(run(*arguments, "csv").stdout)), expected, atol=1e-6
    )
    assert f"{expected.prediction[0]:.3f}" in run(*arguments, "table").stdout


def test_events_without_a_file():
    found = run("--events", "A- B- C- AB- AC+ BC-", "--events", "D- D- D- E- DF+ DF+", "--format", "json")
    predictions = [row["prediction"] for row in json.loads(found.stdout)["predictions"]]
    assert predictions == pytest.approx([0.639518284, 0.462232708, 0.809460534], abs=1e-6)


def test_an_infinite_ratio_is_null(tmp_path):
    (path := tmp_path / "box.toml").write_text(
        '[conditions.c]\nbox = { blue = 1, red = 1 }\nsample = "blue+"'
    )
    blue, _ = json.loads(run(str(path), "--format", "json").stdout)["predictions"]
    assert (blue["prediction"], blue["likelihood_ratio"]) == (1, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.toml"], "missing.toml: no such file"),
        (["--events", "A- AC"], 'phase 1: event "AC" has no outcome'),
        (["lucas2014", "--model", "childen"], 'Did you mean "children"?'),
        (["lucas2014", "--model", "infants"], "not for a causal study"),
        (["lucas2014", "--set", "gain_men=1"], 'Did you mean "gain_mean"?'),
        (["lucas2014", "--set", "gain_var=-1"], "gain_var cannot be -1. Give a finite number above 0"),
        (["lucas2014", "--set", "gain_mean=nan"], "gain_mean cannot be nan"),
        (["lucas2014", "--set", "temperature=0.5"], "at least 1"),
        (["lucas2014", "--set", "rate_mean=1"], "below 1"),
        (["lucas2014", "--set", "gain_var=1e-300"], "too narrow or too extreme"),
        (["lucas2014", "--set", "gain_mean=1e200"], "too narrow or too extreme"),
        (["lucas2014", "--set", "bias_mean=1e-200"], "too narrow or too extreme"),
        (["lucas2014", "--set", "rate_size=1e-320"], "too extreme"),
        (
            ["--events", "A+ A-", "--model", "threshold", "--set", "noise=0"],
            "phase 1: the model gives this evi",
        ),
        (["--events", "_+ A+", "--model", "noisy_or", "--set", "background=0"], "probability zero"),
        (
            [
                "--events",
                "ABCDEFGHIJ- A+",
                "--model",
                "noisy_or",
                "--set",
                "strength=1",
                "--set",
                "background=0",
            ],
            "probability zero",
        ),
        (["--events", f"{LETTERS}+"], "26 objects are linked"),
        (["--events", f"{LETTERS[:24]}+ " * 300], "more than 1 GB"),
        (["--events", f"{LETTERS[:11]}+ {LETTERS[11:22]}-", "--show", "joint"], "the limit is 20"),
    ],
)
def test_bad_input_gets_one_message(arguments, message):
    found = run(*arguments)
    assert (found.exit_code, found.stdout, found.stderr.count("\n")) == (2, "", 1)
    assert message in found.stderr


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    found = subprocess.run(COMMAND, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (found.returncode, found.stderr) == (1, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_gets_one_message():
    with open("/dev/full", "w") as full:
        found = subprocess.run(COMMAND, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (found.returncode, found.stderr) == (2, "Error: the output: No space left on device.\n")


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    (path := tmp_path / "study.toml").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((blicket.BlicketError, KeyboardInterrupt)):
        blicket.save_study(blicket.load_study("lucas2014"), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("study.toml", "old")]


def test_predict_imports_no_heavy_library():
    found = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:]], capture_output=True, text=True, check=True
    )
    imported = {line.split("|")[-1].strip() for line in found.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"pandas", "scipy", "matplotlib", "numba"}


def test_a_posterior_that_cannot_be_saved_is_refused_before_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("blicket.fitting.posterior"), "find_spec", lambda name: None)
    outputs = ["--out", str(tmp_path / "fit.json"), "--posterior", str(tmp_path / "draws.nc")]
    result = CliRunner().invoke(main, ["fit", "gweon2010", *outputs])
    assert result.exit_code == 2
    assert "needs h5py" in result.output
    assert not list(tmp_path.iterdir())
