"""Under damaged files, full disks and interruptions, nothing is lost, half-written or silently wrong."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import blicket
from blicket import BlicketError, files
from blicket.errors import require
from blicket.study.notation import parse_events

STORED = Path(__file__).parent.parent / "stored"
STUDY = {"conditions": {"c": {"phases": [{"events": "A- AB+"}]}}}
BLICKET = [sys.executable, "-m", "blicket"]
NO_CHARACTER = "\udcff"  # how Python reads a stray byte in an argument
PLAIN = [0, 1, 2, "ja", "yes", "no"]
CODES = st.sampled_from(PLAIN) | st.sampled_from(["NA", "?", "01", "1.0", "JA", " "]) | st.text(max_size=3)

fuzz = settings(max_examples=150, deadline=None, derandomize=True, database=None)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and permissions")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("strain") / "file"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@settings(fuzz, max_examples=400)
@given(
    st.lists(st.sampled_from(["A", "b", "Cd", "_", "+", "-", "−", "A+", "bC-", " ", ",", "1"]), max_size=8)
)
def test_the_notation_accepts_its_grammar_and_nothing_else(pieces):
    text = "".join(pieces)
    plain = text.upper().replace("−", "-")
    pairs = re.findall(event := r"([A-Z]+|_)([+-])", plain)
    if re.fullmatch(rf"([ ,]|{event})*", plain) and all(len(set(on)) == len(on) for on, _ in pairs):
        expected = [(tuple(sorted(on.strip("_"))), sign == "+") for on, sign in pairs]
        assert [(event.objects, event.outcome) for event in parse_events(text)] == expected
    else:
        with pytest.raises(BlicketError):
            parse_events(text)


@settings(fuzz, max_examples=30)
@given(st.permutations(["q1", "q2"]), CODES, CODES)
def test_a_mapping_is_followed_or_refused(columns, yes, no):
    assume(yes != no)
    table = pd.DataFrame({"who": [1, 2, 3], columns[0]: [yes, yes, no], columns[1]: [no, no, yes]})
    mapping = {
        "columns": {"participant": "who"},
        "questions": dict(zip(columns, "AB", strict=True)),
        "responses": {yes: "yes", no: "no"},
    }
    try:
        found = blicket.summarize(STUDY, blicket.read_responses(table, STUDY, mapping=mapping)).responses
    except BlicketError:
        assert not {yes, no} <= {*PLAIN}
    else:
        assert found[["n", "yes"]].to_numpy().tolist() == [[3, 2], [3, 1]]


@pytest.mark.parametrize("name", ["model_v1.json", "fit_v1.json"])
@settings(fuzz, max_examples=40)
@given(place=st.integers(0, 10**6))
def test_a_saved_file_that_was_cut_short_is_refused(scratch, name, place):
    content = (STORED / name).read_bytes().strip()
    scratch.write_bytes(content[: place % len(content)])
    with pytest.raises(BlicketError, match="file"):
        blicket.load_model(scratch)


@pytest.mark.parametrize("name", ["model_v1.json", "fit_v1.json"])
@pytest.mark.parametrize("word", ["self", "", "rate"])
def test_a_damaged_word_changes_nothing_or_is_refused(scratch, name, word):
    text, sound = (STORED / name).read_text(), blicket.load_model(STORED / name).values
    for found in re.finditer(r'"[^"\n]*"', text):
        scratch.write_text(text[: found.start()] + json.dumps(word) + text[found.end() :])
        with suppress(BlicketError):
            assert blicket.load_model(scratch).values == sound, found


@pytest.mark.parametrize(
    "save",
    [
        lambda path: blicket.save_study(blicket.load_study(STUDY | {"title": NO_CHARACTER}), path),
        lambda path: blicket.load_study({"conditions": {"c": {"phases": [NO_CHARACTER]}}}),
        lambda path: blicket.save_model(blicket.load_model("adults").named(NO_CHARACTER), path),
    ],
)
def test_text_that_cannot_be_saved_is_refused(tmp_path, save):
    with pytest.raises(BlicketError, match="no character"):
        save(tmp_path / "file")
    assert not contents(tmp_path)


@posix
@pytest.mark.parametrize(
    "name", ["loop", "kept", "kept/inside", ".", "pipe", "a\0b", "a" * 300], ids=range(7)
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "kept").touch(0o444)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BlicketError):
        files.protect([tmp_path / name])
    with pytest.raises(BlicketError):
        files.write(tmp_path / name, "new")
    assert sorted(os.listdir(tmp_path)) == ["kept", "loop", "pipe"]


@posix
def test_a_replaced_file_keeps_its_privacy_and_its_links(tmp_path):
    (private := tmp_path / ("a" * 250)).touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    files.write(link, "new")
    assert (private.read_text(), private.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_files_that_belong_together_are_all_written_or_none(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(BlicketError):
        files.write_all({tmp_path / "a": "new", tmp_path / "b": "new", tmp_path: "a folder"})
    assert contents(tmp_path) == {"a": "old"}


def run(command, folder, before=""):
    """The status and standard error of a command line that follows some shell."""
    words = ["sh", "-c", f'{before}\nexec "$@" {command}', "sh", *BLICKET]
    # A limit on size would cut Python's own cached files short too.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stderr


@posix
@pytest.mark.parametrize(
    "command",
    [
        "simulate gweon2010 --out kept",
        "export gweon2010 --out .",
        "predict lucas2014 >../out",
        "--help >../out",
    ],
)
def test_a_full_disk_gets_one_message_and_costs_nothing(tmp_path, command):
    (folder := tmp_path / "work").mkdir()
    (folder / "kept").write_text("old")
    status, message = run(command, folder, "ulimit -f 1; export PYTHONUNBUFFERED=1")
    assert (status, message.count("\n")) == (2, 1), message
    assert "File too large" in message
    assert contents(folder) == {"kept": "old"}


@posix
def test_a_closed_output_is_no_success(tmp_path):
    status, message = run("predict --events A+ >&-", tmp_path)
    assert (status, message.count("\n")) == (2, 1)


@posix
def test_output_is_utf8_whatever_the_locale(tmp_path):
    assert run("predict --events Ж+ >out", tmp_path, "export PYTHONIOENCODING=cp1252") == (0, "")
    assert "Ж" in (tmp_path / "out").read_text("utf-8")


def test_a_closed_pipe_does_not_cost_the_fit(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*BLICKET, "fit", "gweon2010", "--resamples", "0", "--out", tmp_path / "fit.json"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "Traceback" not in done.stderr
    assert blicket.load_fit(tmp_path / "fit.json").groups


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_whole_checkpoints(tmp_path, number):
    words = "power gweon2010 --model joint --model random_only --replicates 100000 --workers 1 --checkpoint ."
    with subprocess.Popen(
        [*BLICKET, *words.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while not any(tmp_path.glob("*.json")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        message = process.communicate()[1]
    assert (process.returncode, message.split()[-1]) == (1, "Aborted!")
    assert "Traceback" not in message
    assert [json.loads(text) for text in contents(tmp_path).values()]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(BlicketError, match=re.escape('-m pip install "blicket[samplers]"')):
        require("numba", "samplers")
