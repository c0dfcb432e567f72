"""The page's replies without a browser, checked against the library."""

import ast
import asyncio
import base64
import errno
import html
import json
import os
import re
import secrets
import time
import tomllib
import zipfile
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest
from page_helpers import JARGON, lab_workbook

import blicket
from blicket.present.page import drafts, jobs, orders, visits, worker
from blicket.present.page.actions import Page
from blicket.present.page.messages import NO_ROOM
from blicket.present.page.screens import Request, respond
from blicket.present.page.tasks import EXAMPLES, TASKS
from blicket.present.page.work import MAX_MEGABYTES, Data, from_link
from blicket.progress import track
from blicket.study import BUNDLED

EVERY_KEY = [
    {
        "title": "Every key",
        "reference": "grown-ups",
        "within": [["b", "a"]],
        "conditions": {
            "a": {
                "source": "Experiment 1",
                "phases": [
                    {
                        "blickets": 1,
                        "non_blickets": 4,
                        "weight": 0,
                        "context": "old",
                        "told": {"B": False, "A": True},
                    },
                    {"events": "A- AB+ _-", "repeat": 2, "ask": "A B", "ask_rule": True},
                    {"name": "x", "objects": "red blue", "events": "red&blue+", "ask_activates": "red&blue"},
                    {"same_objects": True, "ask_make_go": True, "ask_stop": "red", "ask_count": "blue"},
                ],
            },
            "b": {"phases": [{"events": "AB+ C+"}]},
            "c": {"phases": [{"events": "AB+ A+"}]},
        },
        "contrasts": {
            "plain": {
                "question": "B",
                "first": {"condition": "b"},
                "second": {"condition": "c"},
                "tail": "less",
            },
            "pooled": {"condition": "b", "first": "A B", "second": "C"},
            "level": {"condition": "b", "first": "A", "second": 0.25},
            "chance": {"condition": "b", "first": "A", "second": "chance"},
            "crossed": {"first": "A", "second": "B", "by": {"condition": ["b", "c"]}},
            "groups": {"condition": "b", "first": "A", "second": "B", "by": "group"},
            "age": {"condition": "b", "first": "A", "slope": "age"},
        },
    },
    {
        "scale": [-0.5, 7],
        "conditions": {
            "a": {
                "box": {"small": 4, "big": 8, "huge": 1},
                "places": [0.125, 1.25, 1000],
                "replacement": False,
                "sampling": "random",
                "extensions": ["_", "small", "small big"],
                "priors": [0.001, 1, 2],
                "phases": [
                    {"name": "early", "sample": "small+", "ask": "big"},
                    {"sample": "big-", "ask_count": "big"},
                ],
            }
        },
    },
    {
        "conditions": {
            "a": {"with_cause": "6/8", "without_cause": "0/0", "direction": "preventive", "ask_link": True}
        }
    },
]


class Client:
    """Does what the browser's script does, and checks every reply for words that users must not meet."""

    def __init__(self, folder):
        self.visit, self.request = visits.Visit(folder), Request(data=Data())

    def __call__(self, *action, step=None):
        self.request.action, self.request.step = list(action), step or self.request.step
        self.reply = reply = respond(self.request, self.visit)
        self.request = Request(reply.link, reply.data, reply.step)
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", f"{reply.html} {reply.notice}")).split())
        assert not JARGON.search(self.text), self.text
        return self

    @property
    def page(self):
        return Page(from_link(self.request.link), self.request.data, self.visit, self.request.step)

    @property
    def study(self):
        return blicket.load_study(drafts.study_keys(self.page.work))

    def open(self, action, text):
        return self(action, {"name": "mine", "content": base64.b64encode(text.encode()).decode()})

    def upload(self, name, content):
        self("add_files", "answers", [{"id": secrets.token_hex(16), "name": name, "size": len(content)}])
        self.visit.store(self.request.data.files[-1], content)
        return self(step="answers")

    def run(self, kind, folder):
        """Carry out a job in this process, and show its step. Returns how it ended."""
        (folder := folder / kind).mkdir()
        (folder / jobs.ORDER).write_text(json.dumps(order := orders.ORDERS[kind](self.page)))
        assert worker.carry_out(kind, folder) == 0
        status = msgspec.json.decode((folder / jobs.STATUS).read_bytes(), type=jobs.Status)
        self.visit.jobs[kind] = Mock(order=order, folder=folder, status=lambda: status)
        self(step=kind)
        return status

    def curve(self, title):
        found = re.search(
            rf'<figure[^>]*aria-label="{title}".*?<svg[^>]*aria-label="(.*?)"', self.reply.html, re.S
        )
        return [learner.split(": ")[1].split() for learner in found[1].split("; ")]


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path)


@pytest.mark.parametrize("source", [*BUNDLED, *EVERY_KEY], ids=[*BUNDLED, "machine", "ordered", "table"])
def test_a_study_is_opened_shown_and_saved_without_loss(client, source, tmp_path):
    study = blicket.load_study(source)
    blicket.save_study(study, tmp_path / "in.toml")
    client.open("open_study", (tmp_path / "in.toml").read_text(encoding="utf-8"))
    assert 'class="chart' in client.reply.html
    for step in ("predictions", "sample_size", "materials", "answers", "report"):
        assert "cannot be shown" not in client(step=step).text
    saved = blicket.load_study(tomllib.loads(client("save_study").reply.download[1]))
    for part in ("conditions", "title", "scale", "within", "reference"):
        assert getattr(saved, part) == getattr(study, part)
    for found, given in zip(saved.contrasts, study.contrasts, strict=True):
        assert (found.terms, found.by, found.slope, found.tail) == (
            given.terms,
            given.by,
            given.slope,
            given.tail,
        )
        assert found.null_value(saved) == given.null_value(study)
    assert set(EXAMPLES) == set(BUNDLED)


def test_a_renamed_condition_stays_in_its_comparisons_and_its_arm(client, tmp_path):
    blicket.save_study(blicket.load_study(EVERY_KEY[0]), tmp_path / "in.toml")
    client.open("open_study", (tmp_path / "in.toml").read_text())("rename_condition", 1, "new")
    assert client.study.within == (("new", "a"),)
    assert all(
        "new" in {item.episode.name for item in each.items(client.study)} for each in client.study.contrasts
    )
    assert client("rename_condition", 1, " C ").reply.refused
    assert [each.name for each in client.study.conditions] == ["a", "new", "c"]


@pytest.mark.parametrize(
    ("example", "condition", "phase", "question", "title"),
    [
        ("lucas2014", 2, 1, "A", "A"),  # repeated with fresh objects
        ("lucas2014", 2, 3, "D", "D"),
        ("gweon2010", 1, 0, "yellow", "yellow"),
        ("hayes2019", 0, 0, "owl", "owl"),
        ("contingency", 0, 0, "strength", r"How strong is it\?"),
    ],
)
def test_curves_are_the_librarys(client, example, condition, phase, question, title):
    client("open_example", example)("show", condition, phase)
    own = blicket.load_study(example).conditions[condition]
    for name, shown in zip(TASKS[own.task.name].learners, client.curve(title), strict=True):
        rows = blicket.infer(blicket.Study((own,)), name, curve=True).predictions
        rows = rows[(rows.question == question) & (rows.phase == own.phases[phase].name)]
        assert shown == [f"{value:z.2f}" for value in rows.prediction]


def test_a_curve_that_grows_event_by_event_is_the_same_as_one_drawn_whole(client):
    client("start_study", "causal")("slide", "children", "gain_mean", "3")("add_event", "AB-")("add_phase")
    client("add_field", 0, 1, "same_objects")
    for event in ("A-", "B-", "AB+", "C+"):
        client("add_event", event)
    gain = client.page.work.settings.sliders["children"]["gain_mean"]
    rows = blicket.infer(client.study, "children", curve=True, gain_mean=gain).predictions
    assert client.curve("A")[0] == [
        f"{p:.2f}" for p in rows.query("phase == '2' and question == 'A'").prediction
    ]
    client("set_field", 0, 0, "events", "AB+")("show", 0, 1)  # the same last phase after another first
    rows = blicket.infer(client.study, "adults", curve=True).predictions
    assert client.curve("A")[1] == [
        f"{p:.2f}" for p in rows.query("phase == '2' and question == 'A'").prediction
    ]


def test_the_rules_curve_and_the_best_tests_are_the_librarys(client):
    study = blicket.load_study("lucas2014").only("exp1_conjunctive")
    client("open_example", "lucas2014")("assign", "work", "settings", "about", "form")
    assert client.reply.unfinished
    assert "bits" not in client.text  # no earlier ranking stands in for it
    assert not client().reply.unfinished
    for name, shown in zip(("children", "adults"), client.curve("Two"), strict=True):
        rule = blicket.infer(study, name, curve=True, show="rule").rule.query("phase == 'test'")
        assert shown == [f"{value:.2f}" for value in rule.conjunctive]
        best = blicket.suggest(study, name, about="form", top=3).tables["tests"]
        ranked = " ".join(f"{row['test']} {row['information']:.3f} bits" for row in best)
        assert ranked.replace("_", "nothing") in client.text


EDITS = {
    "causal": ([["add_event", "A- AB+"]], [["add_event", "A+"]], "B", None),
    "sampling": ([["add_event", "blue+"]], [["add_event", "blue+ blue+"]], "yellow", None),
    "ordered": ([["add_event", "tiny+"]], [["add_event", "huge+"]], "large", 2),
    "contingency": ([["add_trial", 0]], [["add_trial", 1]], "strength", 10),
}


@pytest.mark.parametrize("task", TASKS)
def test_each_task_goes_from_nothing_to_its_results(client, task, tmp_path):
    first, second, question, sd = EDITS[task]
    for action in (["start_study", task], ["rename_condition", 0, "weak"], *first):
        client(*action)
    for action in (["add_condition", True], ["rename_condition", 1, "strong"], *second):
        client(*action)
    study, name = client.study, next(iter(TASKS[task].learners))
    assert study["weak"].evidence != study["strong"].evidence

    table = client.run("predictions", tmp_path).tables["predictions"]
    assert [row[TASKS[task].accounts[name]] for row in table] == blicket.predict(
        study, name
    ).prediction.tolist()

    client("add_comparison", step="sample_size")
    for side in ("first", "second"):
        client("assign", "work", "comparisons", 0, side, "question", question)
    means = (4, 6) if sd else (0.3, 0.7)
    plan = ["assign", "work", "settings", "plan"]
    for condition, mean in zip(("weak", "strong"), means, strict=True):
        client(*plan, "expected", f"{question} in {condition}", str(mean))
    client(*plan, "sd", str(sd))(*plan, "replicates", "100")(*plan, "sizes", "10, 60")
    found = client.run("sample_size", tmp_path)
    direct = blicket.power(
        client.study, participants=[10, 60], expected=means, sd=sd, replicates=100, workers=1
    )
    assert found.tables["needed"] == direct.tables["needed"]
    assert f"Expected: {means[0]} for weak {question}; {means[1]} for strong {question}." in found.notes

    for words in orders.wordings(study):
        client(
            "assign", "work", "settings", "materials", "words", words.key, f"my {words.key}", step="materials"
        )
    client("assign", "work", "settings", "materials", "participants", "4")
    assert [row["participants"] for row in client.run("materials", tmp_path).tables["conditions"]] == [2, 2]
    with zipfile.ZipFile(tmp_path / "materials" / "materials.zip") as archive:
        assert "my pages.consent" in archive.read("experiment.html").decode()

    answers = [1, 0, 1, 1, 1, 0, 1, 0, 0, 1, 1, 0]
    book = lab_workbook(tmp_path / "lab.xlsx", ("WEA", "STR"), f"Q_{question}", answers)
    client.upload("lab.xlsx", book.read_bytes())("set_code", "exclude", "fussy", "yes")
    client("set_kept", "(hidden)", "yes", False)
    with pytest.raises(blicket.BlicketError, match="still our guesses"):
        orders.report(client.page)
    order = orders.report(client("accept_guesses").page)
    read = blicket.read_responses(study=order["study"], **order["reading"]).answers
    assert read.groupby("condition", observed=True).value.agg(list).to_dict() == {
        "weak": [1, 1, 1, 0, 1],
        "strong": [0, 0, 0, 1, 0],
    }


def test_expected_means_are_asked_for_in_the_order_that_power_takes_them(client, tmp_path):
    blicket.save_study(blicket.load_study(EVERY_KEY[0]), tmp_path / "in.toml")
    plan = ["assign", "work", "settings", "plan"]
    client.open("open_study", (tmp_path / "in.toml").read_text())(*plan, "comparison", "groups")
    client(*plan, "sizes", "10")(*plan, "replicates", "100")
    means = {"A in b, in one group": 0.1, "B in b, in one group": 0.2}
    means |= {"A in b, in another group": 0.3, "B in b, in another group": 0.4}
    for label, mean in means.items():
        client(*plan, "expected", label, str(mean))
    said = "Expected: 0.1 for b A in one group; 0.2 for b B in one group; "
    said += "0.3 for b A in another; 0.4 for b B in another."
    assert said in client.run("sample_size", tmp_path).notes


@pytest.mark.parametrize(
    ("task", "phase", "key", "value", "message"),
    [
        ("causal", 0, "events", "A- AC", 'event "AC" has no outcome'),
        ("causal", 0, "events", "A+ " * 201, "at most 200 events"),
        ("causal", 0, "events", "red&blue+", "under “Names of the objects”"),
        ("causal", 0, "repeat", "0", "from 1 to 200 times"),
        ("causal", 0, "blickets", "two", "“Blickets sorted in view” needs a whole number"),
        ("causal", 0, "weight", "2", "must be from 0 to 1"),
        ("causal", 0, "same_objects", True, "no earlier objects"),
        ("causal", 0, "told", "A", "with its sign"),
        ("sampling", 0, "sample", "blue+ blue-", "raise the chance that a ball misbehaves"),
        ("sampling", None, "priors", "1 2", "one weight for each set"),
        ("contingency", None, "with_cause", "8/6", "“Effects with the cause”"),
        ("contingency", None, "with_cause", "", "“Effects with the cause”"),
    ],
)
def test_a_mistake_is_told_in_the_pages_words_with_no_numbers(client, task, phase, key, value, message):
    assert message in client("start_study", task)("set_field", 0, phase, key, value).text
    assert 'class="chart' not in client.reply.html


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "Say which is which under “Columns” and “Questions”."),
        ("participant,condition,b\n1,exp2_one_draw,2", "Say which column holds each under “Questions”."),
        ("participant,b,yellow\n1,2,1", "Say which is which under “Columns”."),
        ("participant,condition,yellow\n1,zzz,1", "say what yours mean"),
        ("participant,condition,yellow\n1,exp2_one_draw,7", "give the scale if it is a rating"),
        (
            "participant,condition,yellow\n1,exp2_one_draw,1\ntest,exp2_one_draw,1",
            "Count all that are ticked",
        ),
        ("participant,condition,yellow\n1,exp2_one_draw,1\n1,exp2_one_draw,1", "leave some out under “Rows”"),
        (
            "participant,group,condition,yellow\n1,a,exp2_one_draw,1\n1,b,exp2_one_draw,1",
            "is right under “Columns”",
        ),
        ("PK\x03\x04", "lab.csv: is not a workbook"),
    ],
)
def test_a_files_fault_points_to_a_control(client, text, message):
    assert message in client("open_example", "gweon2010").upload("lab.csv", text.encode()).text


def test_a_saved_mapping_reads_the_file_again_and_one_of_anothers_is_edited(client):
    text = b"KID,COND,Y1,check\n1,1,2,pass\n2,1,1,pass\n3,1,1,fail\n4,1,1,late"
    mapping = '[columns]\nparticipant="KID"\ncondition="COND"\n[conditions]\n1="exp2_one_draw"\n'
    mapping += '[questions]\ny1="yellow"\n[responses]\n1="yes"\n2="no"\n[keep]\ncheck="pass"'
    assert (
        "2 people"
        in client("open_example", "gweon2010").upload("a.csv", text).open("open_mapping", mapping).text
    )
    assert "exp2_one_draw yellow 3 2" in client("set_kept", "check", "late", True).text
    saved = client("set_question", "Y1", "trial", "1")("save_mapping").reply.download[1]
    assert "3 people" not in client("forget_mapping").text
    assert "exp2_one_draw yellow 3 2" in client.open("open_mapping", saved).text
    assert client.open("open_mapping", text.decode()).reply.refused


def test_a_surveys_own_names_are_listed_to_choose_for(client):
    trial = {"trial_type": "survey-multi-choice", "participant": 1, "condition": "exp1_conjunctive"}
    text = json.dumps([trial | {"response": {"Q0": "Yes", "Q1": "No"}}])
    assert "under “Questions”" in client("open_example", "lucas2014").upload("a.json", text.encode()).text
    assert "Question in Q1" in client("set_question", "Q0", "question", "E").reply.html
    assert (
        "exp1_conjunctive D 1 0 0 exp1_conjunctive E 1 1 0"
        in client("set_question", "Q1", "question", "D").text
    )


def test_a_column_can_lose_the_role_that_its_name_gives_it(client):
    text = b"participant,group,condition,yellow\n1,a,exp2_one_draw,1\n2,b,exp2_one_draw,0"
    assert "1 person in “a”" in client("open_example", "gweon2010").upload("a.csv", text).text
    assert "2 people ." in client("set_role", "group", "").text


@pytest.mark.parametrize(
    ("task", "question", "ours"), [("ordered", "tiny", "0 to 10"), ("contingency", "strength", "-100 to 100")]
)
def test_the_scale_that_a_study_starts_with_is_a_guess_until_confirmed_or_changed(
    client, task, question, ours
):
    client("start_study", task).upload("a.csv", f"participant,{question}\n1,1\n2,7".encode())
    assert f"run from 1 to 7, on a scale of {ours}. If people saw another" in client.text
    with pytest.raises(blicket.BlicketError, match="still our guesses"):
        orders.report(client.page)
    unconfirmed = client.request
    assert orders.report(client("accept_guesses")().page)["study"]["scale"] == list(TASKS[task].scale)
    client.request = unconfirmed
    client("assign", "work", "low", "1")("assign", "work", "high", "7")
    assert orders.report(client.page)["study"]["scale"] == [1, 7]
    assert "another scale" not in client.text


def test_a_guessed_sheet_is_not_confirmed_by_another_file_or_a_mapping(client, tmp_path):
    book = lab_workbook(tmp_path / "lab.xlsx", ("exp2_one_draw",) * 2, "yellow", [1] * 12).read_bytes()
    client("open_example", "gweon2010").upload("a.xlsx", book).upload("b.xlsx", book)
    assert ("sheet", "Main") in client.request.data.guessed
    client.open("open_mapping", '[columns]\nparticipant = "Kid #"\ncondition = "COND"')
    assert client.request.data.guessed == [("sheet", "Main")]
    client("set_sheet", "Pilot", True)
    assert (client.request.data.sheets, client.request.data.guessed) == (["Pilot", "Main"], [])


def test_codes_keep_their_conditions_when_two_swap_names(client):
    client("start_study", "causal")("add_event", "A+")("add_condition", False)("add_event", "A-")
    client.upload("a.csv", b"participant,condition,A,Q\n1,x,1,\n2,y,,0")
    client("set_code", "conditions", "x", "condition 1")("set_code", "conditions", "y", "condition 2")
    client("set_question", "Q", "question", "A")("set_question", "Q", "condition", "condition 2")
    client("rename_condition", 0, "spare")("rename_condition", 1, "condition 1")(
        "rename_condition", 0, "condition 2"
    )
    assert client.request.data.mapping == {
        "conditions": {"x": "condition 2", "y": "condition 1"},
        "questions": {"Q": {"question": "A", "condition": "condition 1"}},
    }


def test_a_corrected_file_beside_its_namesake_is_pointed_out(client):
    client("open_example", "gweon2010").upload("a.csv", b"participant,condition,yellow\n1,exp2_one_draw,1")
    assert (
        "Several files" not in client.upload("b.csv", b"participant,condition,yellow\n2,exp2_one_draw,1").text
    )
    client.upload("a.csv", b"participant,condition,yellow\n3,exp2_one_draw,1")
    assert "Several files are called “a.csv”, and all are read." in client.text


def test_the_chosen_age_is_summarised_and_no_group_is_the_reference_unasked(client):
    text = b"participant,group,Age (mo),A\n1,kids,48,1\n2,kids,52,0\n3,adults,240,1"
    client("start_study", "causal")("add_event", "A+").upload("a.csv", text)
    assert "kids Age (mo) 2 50.00 2.83" in client("assign", "data", "covariate", "Age (mo)").text
    assert "compared with None adults kids" in client(step="report").text
    assert orders.report(client.page)["reference"] is None


def test_accounts_and_questions_are_explained(client, tmp_path):
    client("open_example", "lucas2014_interventions").run("predictions", tmp_path)
    assert (
        "Counting activations An object is judged by how often the machine activated with it." in client.text
    )
    assert "make_go stands for “Which of D, E, F" in client.text


def test_a_sample_size_counts_people_once_if_each_does_every_condition(client, tmp_path):
    client("start_study", "causal")("add_event", "A+")("add_condition", False)("add_event", "A-")
    plan = ["assign", "work", "settings", "plan"]
    client("set_design", "within")("add_comparison")(*plan, "sizes", "60")(*plan, "replicates", "100")
    client(*plan, "expected", "A in condition 1", "0.9")(*plan, "expected", "A in condition 2", "0.1")
    client.run("sample_size", tmp_path)
    assert "60 people in each group, each giving all the answers compared, give 90% power." in client.text


def test_a_new_study_does_not_inherit_the_results_of_the_last(client, tmp_path):
    client("open_example", "gweon2010").run("predictions", tmp_path)
    job = client.visit.jobs["predictions"]
    client("close_study")
    job.discard.assert_not_called()  # Undo may still bring it back
    assert "Something has changed" not in client("start_study", "ordered")(step="predictions").text
    job.discard.assert_called_once()


def test_progress_never_lags_behind_a_quick_stage(tmp_path, monkeypatch):
    def wait_for(stages):
        deadline = time.monotonic() + 10
        while json.loads((tmp_path / jobs.STATUS).read_text())["stages"] != stages:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    monkeypatch.setattr(worker, "_INTERVAL", 0.005)
    jobs.Status().save(tmp_path)
    with worker.saving_progress(tmp_path):
        for step in track([0, 1], "Reading"):
            if step:
                wait_for([["Reading", 1, 2]])
        wait_for([])


def test_a_full_disk_is_told_as_such(client, tmp_path, monkeypatch):
    client("open_example", "gweon2010")
    (tmp_path / jobs.ORDER).write_text(json.dumps(orders.predictions(client.page)))
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(Path, "write_text", Mock(side_effect=full))
    assert worker.carry_out("predictions", tmp_path) == jobs.FULL_DISK
    assert client("start_job", "predictions").reply.notice == NO_ROOM
    monkeypatch.undo()

    monkeypatch.setattr(jobs.subprocess, "Popen", lambda *_, **__: Mock(poll=lambda: jobs.FULL_DISK))
    assert NO_ROOM in client("start_job", "predictions", step="predictions").text
    monkeypatch.setattr(os, "fsync", Mock(side_effect=full))
    assert client.run("materials", tmp_path).problem == NO_ROOM


def test_the_page_computes_only_through_the_public_library():
    modules = {
        node.module
        for path in Path(worker.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("blicket.")
    }
    assert {name.split(".")[1] for name in modules} == {"errors", "present", "progress", "study", "text"}


def test_published_results_are_reported_but_not_for_a_changed_study(client, tmp_path):
    assert client("open_example", "gweon2010").run("report", tmp_path).files == ["report.html", "tables.docx"]
    assert "They are published results" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
    assert "no longer apply" in client("add_event", "blue+", step="answers").text
    with pytest.raises(blicket.BlicketError, match="needs answers"):
        orders.report(client.page)


@pytest.mark.parametrize(("name", "size"), [("a.csv", MAX_MEGABYTES * 2**20 + 1), ("../a.csv", 1), ("..", 1)])
def test_an_upload_past_the_limit_or_out_of_its_folder_is_refused(client, name, size):
    client("start_study", "causal")("add_files", "answers", [{"id": "a" * 32, "name": name, "size": size}])
    assert (client.reply.refused, client.reply.missing) == (True, [])


def test_a_link_that_is_cut_short_says_so(client):
    client.request.link = client("open_example", "lucas2014").reply.link[:-3]
    assert "cut short" in client().reply.notice


def test_a_closed_tabs_folder_goes_unless_it_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(visits, "GRACE", 0.05)
    monkeypatch.setattr(visits, "_HANDOVER", 0.01)

    async def come_and_go():
        known = visits.Visits(tmp_path)
        async with known.attend("") as first:
            pass
        async with known.attend(first.token) as again, known.attend(first.token) as duplicate:
            await asyncio.sleep(0.1)
            assert again is first is not duplicate
            assert first.folder.exists()
        await asyncio.sleep(0.1)

    asyncio.run(come_and_go())
    assert list(tmp_path.iterdir()) == []
