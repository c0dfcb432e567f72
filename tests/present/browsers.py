"""Starting a browser, and reading what it printed."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("BLICKET_REQUIRE_BROWSER") else pytest.skip
    return stop(f"no {names[0]} on PATH; install it to test in a browser")


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="Chromium is driven through Playwright")
    # The headless shell has no toolbars to draw, which saves a quarter of the time.
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def check_printed(pdf):
    """In the sample report, folded tables are printed, figures stay by captions, and no heading ends a sheet."""
    printed = subprocess.run([program("pdftotext"), "-layout", pdf, "-"], capture_output=True, check=True)
    sheets = [" ".join(sheet.split()) for sheet in printed.stdout.decode().split("\f")]
    for title in ("Answers to each question", "Rows and answers left out", "Each fold Model Fold"):
        assert any(title in sheet for sheet in sheets), title
    assert any("@1+1 B 5 0 .00 [.00, .52] 1" in sheet for sheet in sheets)  # counts from a folded table
    for sheet in sheets:
        assert ("Held-out log score per answer" in sheet) == ("How far each model" in sheet)
        assert ("Prior density" in sheet) == ("A curve is higher" in sheet)
        assert not re.search(r"(Models, best first|Tests|Methods|Design|predictions|Fitted model)$", sheet)
