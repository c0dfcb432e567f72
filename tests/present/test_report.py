"""The report, read back as a browser or a spreadsheet would."""

import base64
import csv
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner

import blicket
from blicket.cli import main

STUDY = """
title = "<script>alert(1)</script>"
[conditions."$x_{$"]
phases = [{ name = "<b>", events = "A+ B-", ask = "A B" }]
[conditions."=1+1"]
phases = [{ name = "<b>", events = "A- B- AB+", ask = "A B" }]
"""
BOXES = {
    "conditions": {
        name: {"box": {"blue": blue, "red": 16 - blue}, "sample": "blue+ blue+", "ask_count": "red"}
        for name, blue in (("many", 12), ("few", 4))
    }
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]
        self.drawn = "".join(
            "".join(ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2])).itertext())
            for image in self.images
        )

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "study.toml").write_text(STUDY)
    rows = [
        f"Secret{i},<i>kids,{('$x_{$', '=1+1')[i % 2]},{int(i < 10)},{'' if i == 3 else int(i > 7)},192.0.2.{i}"
        for i in range(12)
    ]
    (folder / "data.csv").write_text("\n".join(["participant,group,condition,A,B,IPAddress", *rows]))
    paths = [str(folder / name) for name in ("study.toml", "data.csv", "report.html", "assets")]
    options = ["--out", paths[2], "--assets", paths[3], "--model", "adults+fixed+lapse", "--seed", "7"]
    done = CliRunner().invoke(main, ["report", *paths[:2], *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return folder


def test_it_has_every_part(folder):
    page = Page(folder / "report.html")
    assert "Not shown" not in page.text
    assert len(page.images) == 5  # the design, answers, priors, differences and comparison
    assert all(len(image["alt"]) > 40 for image in page.images)
    for words in ("23 usable answers from 12 participants", "missing (1)", "Fisher", "rescorla_wagner"):
        assert words in page.text
    assert f"blicket {blicket.__version__} (seed 7)" in page.text
    assert 'model "adults+fixed+lapse"' in page.text


def test_it_is_self_contained(folder):
    tags = Page(folder / "report.html").tags
    links = [attributes[key] for _, attributes in tags for key in ("src", "href") if key in attributes]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)


def test_users_text_stays_text(folder):
    page = Page(folder / "report.html")
    assert not {"script", "b", "i"} & {tag for tag, _ in page.tags}
    assert "<script>alert(1)</script>" in page.text
    assert all(name in page.text and name in page.drawn for name in ("$x_{$", "=1+1", "<i>kids"))
    cells = {
        cell
        for path in (folder / "assets").glob("*.csv")
        for row in csv.reader(path.read_text("utf-8").splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_nothing_identifies_a_participant(folder):
    saved = [
        path.read_text("utf-8")
        for path in (folder / "assets").iterdir()
        if path.suffix not in (".pdf", ".docx")
    ]
    page = Page(folder / "report.html")
    for text in (page.text, str(page.tags), page.drawn, *saved):
        assert not re.search(r"Secret\d|192\.0\.2", text, re.IGNORECASE)


def test_saved_tables_have_the_analyses_numbers(folder):
    table = pd.read_csv(folder / "assets" / "answers.csv")
    fit = blicket.fit(folder / "study.toml", folder / "data.csv", "adults+fixed+lapse", seed=7)
    assert list(table["observed"]) == pytest.approx([5 / 6, 2 / 6, 5 / 6, 2 / 5])
    assert list(table["prediction"]) == pytest.approx(list(fit.predictions["prediction"]))
    assert list(table["prediction_low"]) == pytest.approx(list(fit.predictions["low"]))
    assert (folder / "assets" / "priors.pdf").read_bytes().startswith(b"%PDF")


def test_counts_from_a_box_give_the_same_file_each_time(tmp_path):
    counts = [("many", n) for n in (4, 6, 3, 9, 5)] + [("few", n) for n in (0, 2, 1, 0, 3)]
    data = pd.DataFrame(counts, columns=["condition", "count:red"]).assign(participant=range(10))
    for name in ("first", "second"):
        assert not blicket.report(BOXES, data, tmp_path / name).tables["omitted"]
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    page = Page(tmp_path / "first")
    assert "Mean count" in page.drawn
    assert "Gweon" in page.text


def test_sections_that_the_data_cannot_support_say_why(tmp_path):
    study = {"scale": [1, 7], "conditions": {"only": {"phases": [{"events": "A+ B-"}]}}}
    means = pd.DataFrame({"question": ["A", "B"], "n": 10, "mean": [6.1, 2.2]})
    result = blicket.report(study, means, tmp_path / "report.html", model="adults+fixed")
    assert list(result.omitted["section"]) == ["Tests", "Model comparison"]
    page = Page(tmp_path / "report.html")
    assert "gives no sd" in page.text
    assert "two different designs" in page.text
    assert "Mean rating" in page.drawn
    assert "Holm" not in page.text  # the methods claim only what was done


def test_choices_have_panels_of_their_own(tmp_path):
    study = {"conditions": {"only": {"phases": [{"events": "A+ B-", "ask": "A", "ask_make_go": True}]}}}
    data = pd.DataFrame({"question": ["A", "make_go:A", "make_go:AB"], "n": 10, "yes": [9, 7, 3]})
    blicket.report(study, data, tmp_path / "report.html", model="adults+fixed")
    page = Page(tmp_path / "report.html")
    assert "only: put on" in page.drawn
    assert "object_cost" in page.text


def test_bad_requests_are_refused_before_anything_is_written(folder, tmp_path):
    study, data = folder / "study.toml", folder / "data.csv"
    for options, message in (
        ({"out": data}, "is an input"),
        ({"model": "infants"}, "not for a causal study"),
        ({"model": "childern"}, 'Did you mean "children"'),
        ({"assets": data}, "name of a folder"),
    ):
        with pytest.raises(blicket.BlicketError, match=message):
            blicket.report(study, data, **{"out": tmp_path / "report.html"} | options)
    assert not list(tmp_path.iterdir())


def test_assets_never_replace_the_data(tmp_path):
    data = tmp_path / "responses.csv"
    data.write_text(text := "condition,question,n,yes\nexp1_mostly_blue,yellow,15,12\n")
    with pytest.raises(blicket.BlicketError, match="is an input"):
        blicket.report("gweon2010", data, tmp_path / "report.html", assets=tmp_path)
    assert data.read_text() == text


def test_the_commands_read_a_contrasts_covariate_and_report_its_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planned = {"older": {"condition": "many", "first": "red", "slope": "age", "tail": "greater"}}
    conditions = {"many": {"box": {"blue": 12, "red": 4}, "sample": "blue+ blue+", "ask": "red"}}
    blicket.save_study(blicket.load_study({"conditions": conditions, "contrasts": planned}), "study.toml")
    answers = pd.DataFrame({"participant": range(8), "red": [0, 0, 1, 0, 1, 1, 0, 1], "age": range(8)})
    answers.to_csv("answers.csv", index=False)
    slope = answers.red.cov(answers.age) / answers.age.var()
    for command in ("stats", "report"):
        result = CliRunner().invoke(main, [command, "study.toml", "answers.csv"])
        assert result.exit_code == 0
        assert f"{slope:.3f}" in (
            result.output if command == "stats" else Page(tmp_path / "report.html").text
        )
    assert "Each had its planned tail" in Page(tmp_path / "report.html").text
