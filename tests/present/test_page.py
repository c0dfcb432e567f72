"""The live page and its report, driven in headless Chromium as a user would, and checked against the library."""

import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import zipfile

import pytest
from browsers import check_printed, chromium
from click.testing import CliRunner
from page_helpers import HOSTILE, JARGON, free_port, judged, lab_workbook, serving

import blicket
from blicket.cli import main
from blicket.present.page.work import from_link

pytest.importorskip("uvicorn", reason="the page needs the explore extra")
playwright = pytest.importorskip("playwright.sync_api", reason="the page is driven through Playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)

TEXT_WHEN_DRAWN = """async () => {
  for (const end = Date.now() + 30_000; Date.now() < end; await new Promise((go) => setTimeout(go, 10))) {
    if (document.querySelector("main").ariaBusy === "false") return document.body.innerText;
  }
  throw new Error("the page stayed busy");
}"""
TRAINING, TEST = "A- B- C- AB- AC+ BC-", "D- D- D- E- DF+ DF+"


@pytest.fixture(scope="module")
def context():
    """One window serves every test, since a new one takes longer than most of them."""
    with chromium() as browser:
        yield browser.new_page().context


class User:
    """Finds controls by their roles and names, and waits for each reply."""

    def __init__(self, page, address):
        self.page = page
        page.goto(address)
        self.wait()

    @classmethod
    def new(cls, page, address):
        """Someone of whom the browser remembers nothing."""
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(f"{address}page.css")
        page.evaluate("localStorage.clear(), sessionStorage.clear()")
        return cls(page, address)

    def wait(self):
        assert not JARGON.search(self.page.evaluate(TEXT_WHEN_DRAWN))

    def find(self, role, name):
        return self.page.get_by_role(role, name=name, exact=isinstance(name, str))

    def press(self, *names):
        """By keyboard, which also spares the wait for a button to stand still."""
        for name in names:
            self.find("button", name).first.press("Enter")
            self.wait()

    def start(self, name):
        self.press(re.compile(f"^{name}"))

    def type(self, name, text):
        self.find("textbox", name).last.fill(text)
        self.page.keyboard.press("Tab")
        self.wait()

    def choose(self, name, option):
        self.find("combobox", name).select_option(option)
        self.wait()

    def give(self, label, path):
        self.page.get_by_label(label).set_input_files(path)

    def download(self, role, name, path):
        with self.page.expect_download() as pending:
            self.find(role, name).click()
        pending.value.save_as(path)
        return path

    def belief(self, title):
        return self.find("figure", title).locator(".now")

    def events(self):
        return [box.input_value() for box in self.find("textbox", "Events").all()]

    def enter_experiment_1(self):
        self.type("Events", TRAINING)
        self.press("New phase")
        self.type("Events", TEST)


@pytest.fixture
def user(context, address):
    """Whatever a test does, the page may ask no other host for anything, and run no one's text."""
    page, requested, errors = context.pages[0], [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield User.new(page, address)
    assert [url for url in requested if not url.startswith((address, "data:", "blob:"))] == []
    assert errors == []
    assert not page.evaluate("window.ran")


def test_work_survives_reload_and_back_and_a_link_reproduces_it(user, address):
    user.start("Blicket machine")
    user.enter_experiment_1()
    for _ in range(4):
        user.page.get_by_role("slider", name="Temperature").first.press("ArrowRight")
    right = judged("D", TRAINING, TEST, temperature=2.5)
    assert right != judged("D", TRAINING, TEST)
    expect(user.belief("D")).to_have_text(right)
    user.page.reload()
    expect(user.belief("D")).to_have_text(right)
    user.press("Materials")
    user.type("Participants in all", "12")
    user.page.evaluate("history.back()")
    expect(user.belief("D")).to_have_text(right)
    user.page.goto(f"{address}page.css")
    user.page.evaluate("history.back()")
    expect(user.belief("D")).to_have_text(right)
    user.press("Materials")
    expect(user.find("textbox", "Participants in all")).to_have_value("12")
    user.press("Study")
    before = user.page.url
    user.type("Title", "Edited last")
    expect(user.page).not_to_have_url(before)

    link, other = user.page.url, User.new(user.page, address)
    other.start("Box of balls")
    other.page.goto(link)
    expect(other.belief("D")).to_have_text(right)
    expect(other.find("textbox", "Title")).to_have_value("Edited last")
    other.press("Undo")  # their own work was not lost to the link
    expect(other.belief("yellow")).to_have_count(2)


@pytest.mark.skipif(sys.platform == "win32", reason="a signal cannot be sent to one process")
def test_a_stopped_server_says_so_leaves_nothing_and_can_be_started_again(context, tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    (answers := tmp_path / "a.csv").write_text("participant,D\n1,7")
    with serving(folder, port := free_port()) as (server, address):
        user = User.new(context.pages[0], address)
        user.start("Blicket machine")
        user.enter_experiment_1()
        user.press("Answers")
        user.give("Choose files of answers", answers)
        user.choose("Answer 7 means", "yes")
        user.press("Study")
        assert list(folder.rglob("a.csv"))
        server.terminate()
        expect(user.page.get_by_role("alert")).to_contain_text("connection to blicket is lost")
        expect(user.page.locator(".now").first).to_be_hidden()
        assert server.wait(20) == 0
    assert list(folder.iterdir()) == []
    with serving(folder, port):
        expect(user.page.locator(".now").first).to_be_visible()
        user.press("Answers")
        expect(user.page.locator("#people")).to_have_text("1 person.")
        user.page.goto(f"{address}page.css")
        user.page.evaluate("sessionStorage.clear()")
        fresh = User(user.page, address)  # as in the tab that a restarted server opens
        fresh.press("Study")
        expect(fresh.belief("D")).to_have_text(judged("D", TRAINING, TEST))


def test_all_that_counts_is_in_view_and_clear_clears_it(user):
    user.start(r"Lucas et al. \(2014\): children")
    user.press("exp2_conjunctive")
    expect(user.find("textbox", "Non-blickets sorted in view")).to_have_value("4")
    assert user.page.locator("details, [hidden]").count() == 0
    user.page.get_by_role("slider", name="Temperature").first.press("End")
    user.press("Clear")
    user.enter_experiment_1()
    expect(user.belief("D").first).to_have_text("Child 0.64")


def test_undo_takes_back_the_last_action_whatever_it_was(user):
    user.start("Blicket machine")
    assert user.events() == [""]
    user.press("A", "Nothing happens", "A", "C", "Undo")
    expect(user.find("button", "C")).to_have_attribute("aria-pressed", "false")
    expect(user.page.locator(".caption")).to_have_text("A on the machine. What happens?")
    user.press("B")
    user.find("button", "It activates").dblclick()
    user.wait()
    assert user.events() == ["A- AB+"]
    expect(user.page.locator(".machine.lit")).to_be_visible()
    best = blicket.suggest({"conditions": {"c": {"phases": [{"events": "A- AB+"}]}}}, "children").tables[
        "tests"
    ][0]
    expect(user.page.locator("#tests td").first).to_have_text(
        f"{best['test']} {best['information']:.3f} bits"
    )

    user.press("New phase")
    assert user.page.locator("figure h3").all_inner_texts() == ["One", "Two", "Three or more"]
    user.press("Undo", "Clear", "Undo", "Add a condition", "condition 1", "Undo")
    assert user.events() == [""]
    user.press("Undo", "New or open", "Undo")
    expect(user.belief("B")).to_have_text(judged("B", "A- AB+"))

    user.find("textbox", "Events").press("End")
    user.page.keyboard.type(" B- C+")  # faster than the replies, none of which may disturb it
    expect(user.belief("C")).to_have_text(judged("C", "A- AB+ B- C+"))
    user.page.reload()
    user.wait()
    user.page.keyboard.press("Control+z")
    expect(user.find("textbox", "Events")).to_have_value("A- AB+")
    user.press("Redo")
    assert user.events() == ["A- AB+ B- C+"]


def test_the_box_follows_the_papers_formula_and_knows_when_it_is_sure(user):
    user.start("Box of balls")
    user.press("blue squeaks", "blue squeaks", "blue squeaks")
    ratio = 0.25**3 / (0.5 + 0.5 * 0.25**3)
    expect(user.belief("yellow")).to_have_text(
        [f"Infant {ratio / (1 + ratio):.2f}", "Assuming random sampling 0.50"]
    )
    expect(user.page.locator("#doubt")).to_have_text("Infant: least sure about yellow.")
    user.press("yellow is silent")
    expect(user.page.locator("#doubt")).to_have_text("Infant: sure about every kind.")
    user.press("yellow squeaks")
    expect(user.page.locator(".problem")).to_contain_text("raise the chance that a ball misbehaves")
    expect(user.page.locator(".now")).to_have_count(0)


def test_a_saved_study_keeps_its_sliders_and_opens_again(user, tmp_path):
    user.start("Blicket machine")
    user.type("Title", HOSTILE)
    user.type("Name of the condition", HOSTILE)
    user.type("Events", "A- AB+")
    user.page.get_by_role("slider", name="Temperature").first.press("ArrowRight")
    saved = user.download("button", "Save study", tmp_path / "saved.toml")
    expect(user.page.locator("#notice")).to_contain_text("keeps your sliders")
    study = blicket.load_study(saved)
    assert (study.title, study.conditions[0].name) == (HOSTILE, HOSTILE)
    user.press("New or open")
    user.give("Open a study file", saved)
    expect(user.belief("B")).to_have_text(judged("B", "A- AB+", temperature=1.2))
    expect(user.find("button", HOSTILE)).to_be_visible()


def test_from_an_empty_start_and_a_labs_workbook_to_a_report(user, server_folder, tmp_path):
    page, result = user.page, user.page.locator("#result")

    def check_fits_a_phone():
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        unnamed = "all => all.filter(c => !c.labels.length && !c.ariaLabel).map(c => c.outerHTML)"
        assert page.locator("input, select, textarea").evaluate_all(unnamed) == []

    page.set_viewport_size({"width": 360, "height": 700})
    user.start("Box of balls")
    user.type("Name of the condition", "single")
    user.type("Ask: does it have it?", "yellow")
    user.press("blue squeaks", "Copy this one", "blue squeaks", "blue squeaks")
    user.type("Name of the condition", "triple")
    check_fits_a_phone()

    user.press("Sample size", "Add a comparison")
    user.type("yellow in single", "0.8")
    user.type("yellow in triple", "0.3")
    user.press("Find the sample size")
    study = user.download("button", "Save study", tmp_path / "study.toml")
    (needed,) = blicket.power(study, expected=[0.8, 0.3], workers=1).tables["needed"]
    expect(result).to_contain_text(f"{needed['participants']} people in each")
    check_fits_a_phone()

    user.press("Materials", "Make the materials")
    with zipfile.ZipFile(user.download("link", "Download all the materials", tmp_path / "m.zip")) as archive:
        assert {"script.html", "experiment.html", "coding_sheet.xlsx"} <= set(archive.namelist())
    check_fits_a_phone()

    user.press("Answers")
    answers = [1, 2, 1, 1, 1, 2, 1, 2, 2, 1, 1, 2]
    user.give(
        "Choose files of answers", lab_workbook(tmp_path / "lab.xlsx", ("SIN", "TRI"), "T_yellow", answers)
    )
    user.choose("Exclusion fussy means", "yes")
    user.find("checkbox", "yes (1)").press("Space")
    user.choose("Answer 2 means", "no")
    user.choose("Answer 1 means", "yes")
    user.press("These guesses are right")
    page.reload()
    expect(page.locator("#counts tbody tr")).to_have_text(["singleyellow540", "tripleyellow510"])
    check_fits_a_phone()
    mapping = user.download("button", "Download the mapping", tmp_path / "mapping.toml")
    assert (
        len(blicket.read_responses(tmp_path / "lab.xlsx", study, mapping=mapping, sheet="Main").answers) == 10
    )
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state, document.cookie])")
    works = [from_link(link) for link in re.findall(r"eJ[\w-]{20,}", stored + page.url)]
    assert len(works) > 2
    assert not re.search("kid-|Secret|fussy|lab.xlsx|T_yellow", f"{stored} {works}")

    user.press("Go on to the report", "Make the report")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("lab.xlsx", timeout=60_000)
    text = user.download("link", "Download the report", tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"kid-\d+-x|Secret|uploads", text)
    assert zipfile.is_zipfile(user.download("link", "Download its tables for Word", tmp_path / "tables.docx"))
    check_fits_a_phone()

    user.press("Answers")
    user.choose("Answer 2 means", "unsure")
    user.press("Report")
    expect(page.locator("#outcome")).to_contain_text("Something has changed")
    expect(result).to_have_count(0)
    user.press("Undo", "Report")
    expect(result).to_be_visible()
    user.press("Answers", "Remove lab.xlsx")
    assert [*server_folder.rglob("lab.xlsx"), *server_folder.rglob("report.html")] == []
    user.press("Report")
    expect(result).to_have_count(0)


def test_a_removed_upload_and_mapping_no_longer_block_a_published_study(user, tmp_path):
    (answers := tmp_path / "a.csv").write_text("Kid,COND,yellow\n1,2,3")
    user.start("Gweon")
    user.press("Answers")
    user.give("Choose files of answers", answers)
    user.choose("Condition 2 means", "exp2_one_draw")
    user.press("Report")
    expect(user.find("button", "Make the report")).to_be_disabled()
    user.press("Answers", "Remove a.csv", "Undo")
    expect(user.find("combobox", "Condition 2 means")).to_have_value("exp2_one_draw")
    user.press("Remove a.csv", "Forget the mapping", "Report")
    expect(user.page.locator("#making")).to_contain_text("From this study’s published results.")
    expect(user.find("button", "Make the report")).to_be_enabled()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("pgrep"), reason="needs Linux's pgrep")
def test_long_work_shows_its_progress_after_a_reload_and_cancel_stops_it(user, server_folder):
    def workers():
        return subprocess.run(
            ["pgrep", "-f", f"sample_size {server_folder}"], capture_output=True
        ).stdout.split()

    user.start(r"Lucas et al. \(2014\): children")
    user.press("Sample size")
    user.choose("Enough to", "accounts")
    user.choose("Simulated studies", "2000")
    user.type("Sizes to try", " ".join(map(str, range(100, 140))))
    user.press("Find the sample size")
    user.page.reload()
    expect(user.page.locator("#running")).to_contain_text(re.compile(r"Simulating: \d+ of \d+"))
    (leader,) = workers()
    user.press("Cancel")
    expect(user.page.get_by_role("progressbar")).to_have_count(0)
    deadline = time.monotonic() + 10
    while subprocess.run(["pgrep", "-g", leader, "-r", "R,S,D"], capture_output=True).stdout:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_report_fits_a_phone_and_prints_whole(context, report_folder, tmp_path):
    (tab := context.pages[0]).set_viewport_size({"width": 360, "height": 700})
    tab.goto((report_folder / "report.html").as_uri())
    tab.pdf(path=tmp_path / "report.pdf")
    assert tab.locator("#table-responses").is_hidden()
    tab.locator("summary", has_text="Answers to each question").press("Enter")
    assert tab.locator("#table-responses").is_visible()
    tab.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    edges = "all => all.map(each => each.getBoundingClientRect().right)"
    assert max(tab.eval_on_selector_all("tbody td, img, p", edges)) <= 360
    check_printed(tmp_path / "report.pdf")


@pytest.mark.parametrize("headers", [{"Host": "example.org"}, {"Origin": "http://example.org"}])
def test_other_sites_are_refused(address, headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(address) as response:
        assert response.headers["content-security-policy"].startswith("default-src 'self'")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(address, headers=headers))


def test_other_sites_cannot_open_the_socket(address):
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    own = f"{address.replace('http', 'ws')}socket"
    with connect(own, origin=address.rstrip("/"), proxy=None) as connection:
        connection.send("{}")
        assert "Start an empty study" in connection.recv()
    with pytest.raises(InvalidStatus, match="403"), connect(own, origin="http://example.org", proxy=None):
        pass


def test_a_taken_port_is_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(main, ["explore", "--no-browser", "--port", str(port)])
    assert result.exit_code == 2
    assert f"port {port} cannot be used" in result.stderr
