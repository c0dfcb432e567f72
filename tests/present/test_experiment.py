"""The exported experiment, taken in headless Chromium. All answers are made up, and all services are stand-ins."""

import json
import os
import random
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest
from browsers import chromium
from stand_ins import DataPipe, Device, Jatos
from test_extending import KEYS, registered  # noqa: F401 (a fixture, which registers the toy task)

import blicket
from blicket.present.experiment import JSPSYCH_VERSION
from blicket.study.questions import RULES

TABLET = {"viewport": {"width": 768, "height": 1024}, "has_touch": True}
HOSTILE = "</script><img/src=x/onerror=window.ran=1>{0}$'\"\\"

TEST = {"name": "test", "events": "D- E+ DE+", "ask": "D E"}
WITHIN = {
    "within": True,
    "conditions": {
        "=first": {"phases": [TEST | {"ask_make_go": True, "ask_rule": True}]},
        "second": {
            "phases": [TEST | {"events": "D+ E-", "ask": "E", "ask_activates": "DE", "ask_count": "D"}]
        },
    },
}
SHORT = {"conditions": {name: {"phases": [{"ask_rule": True}]} for name in ("one", "two")}}
BRIEF = {"pages": {"consent": "", "instructions": []}, "attention": {"question": ""}}

WIDTHS = "nodes => nodes.map((node) => node.getBoundingClientRect().width)"
WATCH_MOVES = """() => {
  const animate = Element.prototype.animate;
  window.moves = [];
  Element.prototype.animate = function (...given) {
    const litOrPressable = Boolean(document.querySelector(".lit, button:enabled"));
    moves.push({ onMachine: this.matches(".plate .object"), litOrPressable });
    return animate.apply(this, given);
  };
}"""


def lacking(reason):
    (pytest.fail if os.environ.get("BLICKET_REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def jspsych(tmp_path_factory):
    """The npm package that the CDN serves, so the page's integrity hashes are checked too."""
    folder = tmp_path_factory.mktemp("npm")
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--prefer-offline", "--fetch-retries=0"]
    command = [
        shutil.which("npm") or "npm",
        "install",
        *options,
        "--prefix",
        folder,
        f"jspsych@{JSPSYCH_VERSION}",
    ]
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        lacking(f"npm could not fetch jsPsych: {error}")
    return folder / "node_modules" / "jspsych"


@pytest.fixture
def device(browser, jspsych, tmp_path):
    """Opens browsers on `tmp_path / "out"`. None may meet an error, run anyone's text or ask another host."""
    opened = []

    def open_device(service=None, **options):
        opened.append(Device(browser, jspsych, tmp_path / "out", service, **options))
        return opened[-1]

    yield open_device
    for each in opened:
        assert (each.errors, each.strays, each.page.evaluate("window.ran")) == ([], [], None)
        each.context.close()


def tally(source, study, **options):
    """What the reader finds: each person's answers."""
    answers = blicket.read_responses(source, study, **options).answers
    return Counter(
        frozenset(own[["condition", "question", "value"]].itertuples(index=False, name=None))
        for _, own in answers.groupby("person")
    )


def next_step(device):
    """The next screen that shows an event or asks something."""
    while (seen := device.look())["buttons"] == ["Next"] and not seen["outcome"]:
        device.press("Next")
    return seen


def answer(device, seen, step, names, rng):
    """Answer a question by what is on the screen, and give the value that this should be read as."""
    if seen["toggles"]:
        assert "Next" not in seen["buttons"]
        chosen = rng.sample(step["objects"], rng.randint(1, 2))
        for name in chosen:
            device.press(names[name])
        device.press("Next")
        return sum(2 ** step["objects"].index(name) for name in chosen)
    assert set(seen["placed"]) == {names[name] for name in step["objects"]}
    assert "Next" not in seen["buttons"]
    if seen["input"]:
        device.page.locator("input").fill(str(count := rng.randrange(12)))
        device.press("Next")
        return count
    device.press(text := rng.choice(seen["buttons"]))
    rules = dict(zip(["One is enough", "Two", "Three or more", "All that there are"], range(4), strict=True))
    return ({"No": 0, "Yes": 1} | rules)[text]


def take(device, steps, rng, reload_at=None):
    """Go through a machine study, checking it against the steps that `timeline.json` plans. Gives the answers."""
    given, looks = set(), {}
    for index, step in enumerate(steps):
        names = looks.setdefault(step["data"]["condition"], {})
        if index == reload_at:
            device.page.reload()
            device.press("Go on where I left off")
        seen = next_step(device)
        if step["kind"] == "question":
            given.add((step["data"]["condition"], step["question"], answer(device, seen, step, names, rng)))
            continue
        names.setdefault(step["objects"][0], seen["placed"][0])
        assert set(seen["placed"]) == {names[name] for name in step["objects"]}
        assert seen["lit"] == (seen["outcome"] == "The machine goes!") == step["outcome"]
        device.press("Next")
    shapes = [name.split()[-1] for names in looks.values() for name in names.values()]
    assert len(set(shapes)) == len(shapes)
    return frozenset(given)


def test_a_within_subject_study_reads_back_with_exactly_the_answers_given(device, tmp_path):
    blicket.export(WITHIN, tmp_path / "out", participants=4)
    timelines = json.loads((tmp_path / "out" / "timeline.json").read_text())
    assert [steps[0]["data"]["condition"] for steps in timelines.values()] == ["=first", "second"] * 2
    rng, expected, shared = random.Random(0), Counter(), device(**TABLET)
    for participant, steps in timelines.items():
        address = (tmp_path / "out" / "experiment.html").as_uri()  # as when it is double-clicked
        shared.page.goto(f"{address}?participant={participant.lower()}&group=adults&name=Ada+Lovelace")
        shared.press("I agree")
        given = take(shared, steps, rng, reload_at=4 if participant == "P002" else None)
        attends = participant != "P003"
        shared.press("Rabbit" if attends else "Spoon")
        expected[given] += attends
        assert "Lovelace" not in shared.save_download(tmp_path / "data").read_text()
    assert tally(tmp_path / "data", WITHIN) == +expected
    summary = blicket.summarize(WITHIN, tmp_path / "data")
    assert (set(summary.responses.n), set(summary.responses.group)) == ({3}, {"adults"})
    assert summary.left_out.reason.tolist() == ["excluded"] * 7
    assert tally(tmp_path / "data", WITHIN, mapping={"exclude": {"yes": "no"}}).total() == 4


def test_ordered_kinds_grow_in_size_and_are_asked_about_after_each_part(device, tmp_path):
    parts = [{"sample": "small+", "ask": "large"}, {"sample": "large-", "ask": "medium"}]
    box = {"places": [1, 2, 5], "box": {"small": 3, "medium": 3, "large": 3}, "phases": parts}
    study = {"conditions": {"rocks": box}}
    blicket.export(study, tmp_path / "out", participants=1, wording=BRIEF)
    tablet, widths = device(**TABLET, reduced_motion="reduce"), {}
    tablet.visit()
    for button in ("Next", "Yes", "Next", "No"):
        (name,) = next_step(tablet)["placed"]
        (widths[name],) = tablet.page.locator(".stand .shape").evaluate_all(WIDTHS)
        largest_in_box = max(tablet.page.locator(".box .shape").evaluate_all(WIDTHS))
        tablet.press(button)
    shares = [widths[f"the blue circle {number}"] / largest_in_box for number in (1, 2, 3)]
    assert shares == pytest.approx([0.35, 0.51, 1], abs=0.02)
    found = blicket.summarize(study, tablet.save_download(tmp_path / "data")).responses
    assert found[["phase", "question", "yes"]].values.tolist() == [["1", "large", 1], ["2", "medium", 0]]


def test_a_box_with_ratings_and_hostile_names(device, tmp_path):
    kind = HOSTILE
    box = {
        "box": {"blue": 3, kind: 1},
        "sample": f"blue+ {kind}-",
        "ask": ["blue", kind],
        "replacement": False,
    }
    study = {"title": HOSTILE, "scale": [-1, 1.5], "conditions": {HOSTILE: box}}
    wording = {
        "names": {"property": "<b>squeak</b>"},
        "pages": {
            "title": "</title><script>window.ran=1</script>",
            "consent": "",
            "instructions": ["<!--<script>"],
        },
        "objects": {kind: {"name": "<img src=x onerror=window.ran=1>"}},
        "attention": {"question": ""},
    }
    model = blicket.load_model("infants").set(noise=0.05)
    blicket.export(study, tmp_path / "out", participants=1, wording=wording, models=[model])
    tablet = device(**TABLET)
    tablet.visit()
    assert (tablet.look()["text"], tablet.page.title()) == ("<!--<script>", wording["pages"]["title"])
    for left, outcome in ((3, "It does <b>squeak</b>!"), (2, "It does not <b>squeak</b>.")):
        seen = next_step(tablet)
        assert (len(seen["boxed"]), seen["outcome"]) == (left, outcome)
        tablet.press("Next")
    assert seen["placed"] == ["<img src=x onerror=window.ran=1>"]
    slider = tablet.page.locator("input")
    for touch in (slider.tap, lambda: slider.press("End")):  # a tap in the middle does not move the handle
        assert tablet.look()["buttons"] == []
        touch()
        tablet.press("Next")
    saved = tablet.save_download(tmp_path / "data")
    assert tally(saved, study) == {frozenset({(HOSTILE, "blue", 0.25), (HOSTILE, kind, 1.5)}): 1}


def test_objects_travel_and_nobody_can_hurry_past_an_event(device, tmp_path):
    blicket.export({"conditions": {"c": {"phases": [{"events": "A+"}]}}}, tmp_path / "out", wording=BRIEF)
    laptop = device(hurry=False, reduced_motion="no-preference")
    laptop.visit()
    laptop.page.evaluate(WATCH_MOVES)
    laptop.page.get_by_role("button").dblclick()
    assert laptop.look()["lit"]
    assert laptop.page.evaluate("moves") == [{"onMachine": True, "litOrPressable": False}]


def write_files(service, folder):
    for name, text in service.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def rule(condition, name):
    return frozenset({(condition, "rule", RULES.index(name))})


def test_datapipe_assigns_lists_in_turn_and_nobody_takes_part_twice(device, tmp_path):
    wording = BRIEF | {"pages": {"instructions": []}}
    blicket.export(
        SHORT, tmp_path / "out", participants=2, wording=wording, save="datapipe", datapipe_id="abc123"
    )
    pipe = DataPipe()
    for _ in range(2):
        own = device(pipe)
        own.visit()
        own.press("I do not want to take part")
        assert "Nothing was saved" in own.look()["text"]
        own.visit()
        own.press("I agree")
        own.press("Two")
        assert "are saved" in own.look()["text"]
    own.new_tab()
    own.visit()
    assert own.look()["buttons"] == []
    assert (pipe.assigned, pipe.requests) == (2, 2)
    assert "conjunctive" not in own.page.evaluate("JSON.stringify(localStorage)")
    expected = {rule("one", "conjunctive"): 1, rule("two", "conjunctive"): 1}
    assert tally(write_files(pipe, tmp_path / "data"), SHORT) == expected


@pytest.mark.parametrize(("assigns", "last"), [("refuses", "hangs"), ("hangs", "hangs after storing")])
def test_no_answer_is_lost_or_doubled_when_datapipe_fails(device, tmp_path, assigns, last):
    blicket.export(SHORT, tmp_path / "out", wording=BRIEF, save="datapipe", datapipe_id="abc123")
    own = device(pipe := DataPipe("refuses", "unreachable", "breaks", last, assigns=assigns))
    own.visit()
    if assigns == "hangs":
        own.give_up_waiting()
    own.press("Two")
    for _ in range(3):
        own.press("Try again")
    own.give_up_waiting()
    own.press("Download the answers")
    downloaded = own.save_download(tmp_path / "mailed")
    assert "could not be sent" in own.look()["text"]
    own.new_tab()  # the participant gives up, and comes back another day
    own.visit()
    assert "are saved" in own.look()["text"]
    assert pipe.files == {downloaded.name: downloaded.read_text()}
    (trial,) = json.loads(downloaded.read_text())
    assert trial["assigned_by"] == "chance"
    assert tally(downloaded, SHORT) == {rule(trial["condition"], "conjunctive"): 1}


def test_jatos_gets_every_answer_before_a_run_ends_and_its_exports_read_back(device, tmp_path):
    blicket.export(SHORT, tmp_path / "out", participants=2, wording=BRIEF, save="jatos")
    own = device(jatos := Jatos("refuses", "hangs after storing"))
    jatos.parameters = {"participant": "P002"}
    own.visit()
    own.press("Two")
    own.press("Try again")
    own.give_up_waiting()
    assert (own.look()["buttons"], jatos.ended) == (["Try again", "Download the answers"], [])
    own.press("Try again")
    own.wait_until(lambda: jatos.ended)
    for jatos.run in (2, 3):  # JATOS lets two more people start in this browser
        jatos.parameters = {}
        own.visit()
        own.press("One is enough")
        own.wait_until(lambda: len(jatos.ended) == jatos.run)
    assert jatos.ended == [(run, run, [True, "", False]) for run in (1, 2, 3)]
    trials = [json.loads(text)[0] for text in jatos.files.values()]
    assert (trials[0]["participant"], trials[0]["assigned_by"]) == ("P002", "link")
    answers = ("conjunctive", "disjunctive", "disjunctive")
    expected = Counter(rule(trial["condition"], name) for trial, name in zip(trials, answers, strict=True))
    (tmp_path / "results.txt").write_text("\n".join(jatos.files.values()))
    with zipfile.ZipFile(tmp_path / "results.zip", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"data": [{"studyId": 1, "studyResults": [{"id": 1}]}]}))
        for name, text in jatos.files.items():
            archive.writestr(name, text)
    assert tally(tmp_path / "results.txt", SHORT) == tally(tmp_path / "results.zip", SHORT) == expected


def test_the_next_person_on_a_device_is_not_taken_for_the_last(device, tmp_path):
    blicket.export(SHORT, tmp_path / "out", wording=BRIEF)
    shared = device()
    shared.visit()
    shared.look()
    shared.page.reload()  # the first child leaves without answering
    for text in ("Two", "Three or more"):
        shared.press("Start again, as someone new")
        shared.press(text)
        shared.save_download(tmp_path / "data")
    trials = [json.loads(path.read_text())[0] for path in (tmp_path / "data").iterdir()]
    assert {(t["response"], t["restarts"]) for t in trials} == {("conjunctive", 1), ("three_or_more", 0)}
    assert tally(tmp_path / "data", SHORT).total() == 2


def test_a_wrong_link_or_a_missing_library_is_explained(device, tmp_path):
    blicket.export(SHORT, tmp_path / "out", participants=2)
    own = device()
    own.visit("?participant=P003")
    assert "link is not right" in own.look()["text"]
    own = device()
    own.jspsych = None
    own.visit()
    assert "could not be loaded" in own.look()["text"]


def test_a_registered_task_runs_in_words(device, tmp_path):
    study = {"conditions": {"short": KEYS["conditions"]["short"] | {"ask": "A", "ask_looking": "B"}}}
    blicket.export(study, tmp_path / "out", wording=BRIEF | {"objects": {"A": {"name": "one"}}})
    own = device()
    own.visit()
    for text in ("Coin one lands heads.", "Coin B lands tails."):
        assert own.look()["text"] == text
        own.press("Next")
    own.press("No")
    assert own.look()["text"] == "Time the look at B."
    own.page.locator("input").fill("-1")
    assert "Next" not in own.look()["buttons"]
    own.page.locator("input").fill("2.5")
    own.press("Next")
    expected = frozenset({("short", "A", 0), ("short", "looking:B", 2.5)})
    assert tally(own.save_download(tmp_path / "data"), study) == {expected: 1}


def test_every_printed_sheet_has_its_participants_id(browser, tmp_path):
    if not shutil.which("pdftotext"):
        lacking("no pdftotext on PATH; install poppler to read a printed script")
    long = {"phases": [{"events": "A+ " * 120, "ask_rule": True}]}
    blicket.export({"conditions": {"long": long}}, tmp_path, participants=2)
    page = browser.new_page()
    page.goto((tmp_path / "script.html").as_uri())
    printed = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=page.pdf(), capture_output=True, check=True
    )
    page.close()
    heads = [sheet.split(":")[0].strip() for sheet in printed.stdout.decode().split("\f")[:-1]]
    assert len(heads) > 4
    assert heads == ["P001"] * (len(heads) // 2) + ["P002"] * (len(heads) // 2)
