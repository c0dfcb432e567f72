"""The report and its Word file, read back as a browser, a printer or a spreadsheet would."""

import base64
import csv
import hashlib
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest
from report_sample import ANSWERS

import blicket

CODE = re.compile(r"(?<!\w)--[a-z]|TOML|Python|`|\b(sse|cohen|n first)\b|\b[a-z]{2,}_[a-z]{2,}\b")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(re.sub("(?s)<style>.*</style>", "", path.read_text("utf-8")))
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]
        self.drawn = "".join(
            "".join(ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2])).itertext())
            for image in self.images
        )

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def word_text(path):
    return " ".join(node.text or "" for node in docx.Document(path).element.iter("{*}t"))


@pytest.fixture(scope="module")
def page(report_folder):
    return Page(report_folder / "report.html")


def test_it_opens_with_what_was_found(page):
    opening = page.text.partition("Who took part.")[2].partition("Data read")[0]
    assert opening.startswith(" 12 participants (<u>kids) gave 23 usable answers in 2 conditions.")
    assert "Of 2 planned contrasts tested, 1 was significant" in opening
    assert "was .92 for “A” and .17 for “B”: a difference of .75" in opening
    slope = sum(own.B.cov(own.age) / own.age.var() for _, own in ANSWERS.dropna().groupby("condition")) / 2
    assert f"change per unit of age in the proportion of yes answers among <u>kids was {slope:.2f}" in opening
    assert re.search("(?s)Which model.*best predicted.*Where it misses", opening)


def test_it_has_every_part_and_no_code(report_folder, page):
    assert "Not shown" not in page.text
    assert all(len(image["alt"]) > 10 for image in page.images)
    assert f"blicket {blicket.__version__} (random seed 7)" in page.text
    assert "Adults' published prior, with a fixed learner and guessing" in page.text
    for term in ("gain", "bias", "rate size", "Fitted error", "Held-out error", "Adjusted p", "AIC"):
        assert re.search(rf"\.{term} \w+ \w+|\s{term} (the|misfit) ", page.text), term
    for text in (page.text, page.drawn, word_text(report_folder / "tables.docx")):
        assert not CODE.search(text)


def test_it_names_the_data(report_folder, page):
    checksum = hashlib.sha256((report_folder / "data.xlsx").read_bytes()).hexdigest()
    assert f"data.xlsx (sheet “Coded”; SHA-256 {checksum})" in page.text


def test_it_describes_the_peoples_ages(report_folder):
    head, row = (
        [cell.text for cell in row.cells]
        for row in docx.Document(report_folder / "tables.docx").tables[1].rows
    )
    assert (head[-4:], row[-4:]) == (["Measure", "n", "M", "SD"], ["age", "12", "5.50", f"{13**0.5:.2f}"])


def test_it_is_self_contained(page):
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)


def test_users_text_stays_text(report_folder, page):
    assert not {"script", "b", "u"} & {tag for tag, _ in page.tags}
    assert "<script>alert(1)</script>" in page.text
    for text in (page.text, page.drawn, word_text(report_folder / "tables.docx")):
        assert all(name in text for name in ("$x_{$", "@1+1", "<u>kids"))
    cells = {
        cell
        for path in (report_folder / "assets").glob("*.csv")
        for row in csv.reader(path.read_text("utf-8").splitlines())
        for cell in row
    }
    assert "'@1+1" in cells
    assert not any(cell.startswith("@") for cell in cells)


def test_nothing_identifies_a_participant_or_a_folder(report_folder, page):
    saved = [
        path.read_text("utf-8")
        for path in (report_folder / "assets").iterdir()
        if path.suffix in (".csv", ".svg")
    ]
    for text in (page.text, str(page.tags), page.drawn, word_text(report_folder / "tables.docx"), *saved):
        assert not re.search(r"Secret\d|192\.0\.2", text, re.IGNORECASE)


def test_saved_tables_have_the_analyses_numbers(report_folder):
    table = pd.read_csv(report_folder / "assets" / "answers.csv")
    fit = blicket.fit(report_folder / "study.toml", report_folder / "data.xlsx", "adults+fixed+lapse", seed=7)
    assert list(table["observed"]) == pytest.approx([1, 2 / 6, 5 / 6, 0])
    assert list(table["prediction"]) == pytest.approx(list(fit.predictions["prediction"]))
    assert list(table["prediction_low"]) == pytest.approx(list(fit.predictions["low"]))
    assert (report_folder / "assets" / "priors.pdf").read_bytes().startswith(b"%PDF")


def test_word_tables_are_in_apa_style(report_folder):
    assert (report_folder / "tables.docx").read_bytes() == (
        report_folder / "assets" / "tables.docx"
    ).read_bytes()
    document = docx.Document(report_folder / "tables.docx")
    number, title, note = (paragraph.runs[0] for paragraph in document.paragraphs[:3])
    assert [(run.text, run.bold, run.italic) for run in (number, title, note)] == [
        ("Table 1", True, None),
        ("Participants", None, True),
        ("Note.", None, True),
    ]
    head, gap, older = ([cell.text for cell in row.cells] for row in document.tables[3].rows)
    assert (gap[head.index("Effect")], gap[-1][-1], older[-1][-1].isdigit()) == (".75", "*", True)
    rules = {node.tag.partition("}")[2] for node in document.element.iterfind(".//{*}tcBorders/*")}
    assert rules == {"top", "bottom"}


def test_counts_give_the_same_files_each_time(tmp_path):
    study = {"conditions": {"many": {"box": {"blue": 12, "red": 4}, "sample": "blue+", "ask_count": "red"}}}
    data = blicket.read_responses(pd.DataFrame({"participant": [1], "count:red": 4}), study)
    study["contrasts"] = {"late": {"first": "count:red", "second": 2}}  # after the responses were read
    for name in ("first", "second"):
        blicket.report(study, data, tmp_path / name, word=tmp_path / f"{name}.docx")
    for ending in ("", ".docx"):
        assert (tmp_path / f"first{ending}").read_bytes() == (tmp_path / f"second{ending}").read_bytes()
    page = Page(tmp_path / "first")
    assert "Mean count" in page.drawn
    assert "only one participant" in page.text
    assert "Planned effects. There is no test." in page.text


def test_sections_that_the_data_cannot_support_say_why(tmp_path):
    study = {"scale": [1, 7], "conditions": {"only": {"phases": [{"events": "A+ B-"}]}}}
    (tmp_path / "means.csv").write_text("question,n,mean\nA,10,6.1\nB,10,2.2\n")
    result = blicket.report(study, tmp_path / "means.csv", tmp_path / "report.html", model="adults+fixed")
    assert list(result.omitted["section"]) == ["Tests", "Model comparison"]
    page = Page(tmp_path / "report.html")
    assert "gives no standard deviation" in page.text
    assert "only one design" in page.text
    assert "These priors were set beforehand" in page.text
    assert "Mean rating" in page.drawn
    assert tmp_path.name not in page.text
    assert not re.search("Holm|Clopper|Gaffke|held-out|We left out", page.text)  # none of that was done


def test_bad_requests_are_refused_before_anything_is_written(report_folder, tmp_path):
    study, data = report_folder / "study.toml", report_folder / "data.xlsx"
    for options, message in (
        ({"out": data}, "is an input"),
        ({"word": data}, "is an input"),
        ({"word": tmp_path / "report.html"}, "written twice"),
        ({"model": "infants"}, "not for a causal study"),
        ({"model": "childern"}, 'Did you mean "children"'),
        ({"assets": data}, "name of a folder"),
    ):
        with pytest.raises(blicket.BlicketError, match=message):
            blicket.report(study, data, **{"out": tmp_path / "report.html"} | options)
    assert not list(tmp_path.iterdir())


def test_outputs_never_replace_a_folders_data(tmp_path):
    data = tmp_path / "responses.csv"
    data.write_text(text := "condition,question,n,yes\nexp1_mostly_blue,yellow,15,12\n")
    for options in ({"assets": tmp_path}, {"word": data}):
        with pytest.raises(blicket.BlicketError, match="is an input"):
            blicket.report("gweon2010", tmp_path, tmp_path / "report.html", **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
