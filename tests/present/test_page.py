"""The live page, driven in headless Chromium as a user would, and checked against the library."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

import blicket
from blicket.cli import main

pytest.importorskip("shiny", reason="the page needs the explore extra")
playwright = pytest.importorskip("playwright.sync_api", reason="the page is driven through Playwright")
expect = playwright.expect
expect.set_options(timeout=30_000)

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
HOSTILE = "<script>window.ran=1</script> $x_{ =1+1"


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "blicket", "explore", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server, re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as (_, found):
        yield found


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium on PATH; install it to test the page in a browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, address):
    """Whatever a test does, the page may ask no other host for anything, and run no one's text."""
    page, requested, errors = browser.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    expect(page.locator("#machine_beliefs .now")).to_be_visible()
    yield page
    assert [url for url in requested if not url.startswith((address, "data:", "blob:"))] == []
    assert errors == []
    assert not any(frame.evaluate("window.ran") for frame in page.frames)
    page.close()


def typed(*phases, **last):
    keys = [{"events": events} for events in phases]
    return blicket.load_study({"conditions": {"c": {"phases": [*keys[:-1], keys[-1] | last]}}})


def side_by_side(*columns):
    return [f"{chance:.2f}" for row in zip(*columns, strict=True) for chance in row]


def judgments(study, **child):
    learners = blicket.predict(study, "children", **child), blicket.predict(study, "adults")
    return side_by_side(*(learner.query("question != 'G'").prediction for learner in learners))


def download(page, name, path):
    with page.expect_download() as pending:
        page.get_by_role("link", name=name).click()
    pending.value.save_as(path)
    return path


def test_the_papers_designs_show_the_librarys_numbers(page):
    for name in ("exp2_conjunctive", "exp2_baseline", "exp1_disjunctive"):
        study = blicket.load_study("lucas2014").only(name)
        page.select_option("#example", label=name)
        expect(page.locator("#machine_beliefs .now .bar")).to_have_text(judgments(study))
    results = [blicket.infer(study, model, curve=True, show="rule") for model in ("children", "adults")]
    curves = side_by_side(*(result.predictions.prediction for result in results))
    expect(page.locator("#machine_beliefs .steps .bar")).to_have_text(curves)
    rules = side_by_side(*(r.rule.iloc[-1][["disjunctive", "conjunctive", "three_or_more"]] for r in results))
    expect(page.locator(".rule .bar")).to_have_text(rules)
    expect(page.get_by_role("img", name=f"Adult {rules[1]}").first).to_be_visible()
    page.select_option("#about", "form")
    best = [
        blicket.suggest(study, model, about="form").tables["tests"][:3] for model in ("children", "adults")
    ]
    shown = [f"{row['test']} {row['information']:.3f} bits" for rows in best for row in rows]
    shown = [text.replace("_", "empty machine") for text in shown]
    expect(page.locator("#machine_beliefs .tests td div")).to_have_text(shown)


def test_the_keyboard_builds_a_study_that_downloads(page, tmp_path):
    def press(*names):
        for name in names:
            page.get_by_role("button", name=name, exact=True).press("Enter")

    press("Clear", "A", "Nothing happens", "A", "B", "It activates", "New phase")
    press("C", "D", "It activates", "C", "It activates", "Undo")
    expect(page.locator("#events")).to_have_value("A- AB+\nCD+")
    study, now = typed("A- AB+", "CD+"), page.locator("#machine_beliefs .now .bar")
    expect(now).to_have_text(judgments(study))

    page.get_by_text("Child's prior").press("Enter")
    for _ in range(4):
        page.get_by_role("slider", name="Temperature").press("ArrowRight")
    expect(page.locator("#children_temperature")).to_have_attribute("aria-valuetext", "2.5")
    assert judgments(study, temperature=2.5) != judgments(study)
    expect(now).to_have_text(judgments(study, temperature=2.5))
    press("Reset")
    expect(now).to_have_text(judgments(study))

    page.fill("#machine_title", HOSTILE)
    page.fill("#events", "A- AB+\nCD-")
    expect(now).to_have_text(judgments(typed("A- AB+", "CD-")))
    saved = blicket.load_study(download(page, "Download study file", tmp_path / "saved.toml"))
    assert (saved.title, saved.conditions[0].phases) == (HOSTILE, typed("A- AB+", "CD-").conditions[0].phases)


def test_a_mistake_shows_the_message_and_no_old_numbers(page):
    problem = page.locator("#machine_problem")
    page.fill("#events", "A- AC")
    expect(problem).to_contain_text('event "AC" has no outcome. Write "AC+" or "AC-".')
    expect(page.locator("#machine_beliefs .bar")).to_have_count(0)
    expect(page.locator("#machine_file")).to_be_hidden()
    page.fill("#events", "<script>window.ran=1</script>")
    expect(problem).to_contain_text("<script>window.ran=1</script>")
    page.fill("#events", "A+ " * 201)
    expect(problem).to_contain_text("at most 200 events")
    page.fill("#events", "A- AC+")
    expect(page.locator("#machine_beliefs .now .bar")).to_have_text(judgments(typed("A- AC+")))
    expect(problem).to_be_empty()


def test_the_box_follows_the_papers_formula(page, tmp_path):
    def yellow(share, draws, alpha=0.5):
        ratio = share**draws / (alpha + share**draws * (1 - alpha))
        return ["1.00", "1.00", f"{ratio / (1 + ratio):.2f}", "0.50"]

    page.get_by_role("tab", name="Machine").press("ArrowRight")
    now = page.locator("#box_beliefs .now .bar")
    expect(now).to_have_text(yellow(4 / 16, 3))
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Blue squeaks").click()
    expect(now).to_have_text(yellow(4 / 16, 1))
    page.get_by_role("slider", name="Blue balls").press("End")
    page.get_by_role("slider", name="Alpha").press("End")
    expect(now).to_have_text(yellow(24 / 36, 1, alpha=1))
    expect(page.get_by_role("img", name="A box of 24 blue, 12 yellow balls")).to_be_visible()
    saved = blicket.load_study(download(page, "Download study file", tmp_path / "saved.toml"))
    assert saved.conditions[0].box.counts == (("blue", 24), ("yellow", 12))
    page.get_by_role("button", name="Green squeaks").click()
    expect(page.locator("#box_problem")).to_contain_text('the sample has 1 "green", but the box has 0')


def test_a_wrong_file_and_then_the_right_one_give_a_report(page, tmp_path):
    def upload(key, name, text):
        (tmp_path / name).write_text(text)
        page.set_input_files(f"#{key}", tmp_path / name)
        expect(page.locator(f"#{key}_progress")).to_have_text("Upload complete")

    def make():
        page.get_by_role("button", name="Make the report").click()
        return expect(page.locator("#report"))

    page.get_by_role("tab", name="Report").click()
    make().to_contain_text("no study is chosen")
    rows = [f"id-{i}-x,person{i}@example.org,{'ab'[i % 2]},yellow,{int(i % 3 > 0)}" for i in range(12)]
    answers = "\n".join(["participant,email,condition,question,response", *rows])
    upload("responses_file", "answers.csv", answers)
    upload("study_file", "answers.csv", answers)
    make().to_have_text(re.compile(r"^\s*answers\.csv: cannot be read as a study file"))
    box = '[conditions.{}]\nbox = {{ blue = {}, yellow = 8 }}\nsample = "blue+ blue+"\nask = "yellow"\n'
    upload("study_file", "study.toml", f"title = '{HOSTILE}'\n{box.format('a', 2)}{box.format('b', 14)}")
    make().to_contain_text("Download the report")
    preview = page.frame_locator("iframe")
    preview.get_by_role("link", name="Methods").click()
    expect(preview.locator("h1")).to_contain_text(HOSTILE)
    text = download(page, "Download the report", tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in text
    assert not re.search(r"example\.org|id-\d+-x|responses_file|study_file", text)


def test_every_tab_fits_a_phone_and_names_its_controls(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.fill("#events", "ABCDEFGH+")
    expect(page.locator("#machine_beliefs .now .bar")).to_have_count(16)
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    unnamed = "all => all.filter(c => !c.labels.length && !c.ariaLabel).map(c => c.outerHTML)"
    assert page.locator("input:not([readonly]), select, textarea").evaluate_all(unnamed) == []


@pytest.mark.parametrize("headers", [{"Host": "example.org"}, {"Origin": "http://example.org"}])
def test_other_sites_are_refused(address, headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(address) as response:
        assert response.headers["content-security-policy"].startswith("default-src 'self'")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urllib.request.Request(address, headers=headers))


def test_a_taken_port_is_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(main, ["explore", "--no-browser", "--port", str(port)])
    assert result.exit_code == 2
    assert f"port {port} cannot be used" in result.stderr


@pytest.mark.skipif(signal.getsignal(signal.SIGINT) == signal.SIG_IGN, reason="this run ignores Ctrl+C")
@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C cannot be sent to one process")
def test_ctrl_c_stops_it_and_leaves_no_upload_behind(browser, tmp_path):
    with serving(tmp_path) as (server, address), browser.new_page() as page:
        page.goto(address)
        expect(page.locator("#machine_beliefs .now")).to_be_visible()
        page.set_input_files("#responses_file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a"})
        expect(page.locator("#responses_file_progress")).to_have_text("Upload complete")
        assert list(tmp_path.iterdir())
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0
    assert list(tmp_path.iterdir()) == []
