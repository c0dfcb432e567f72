"""Reloading the page and printing the report, where browsers differ most, in Firefox too."""

import base64

import pytest
from browsers import check_printed
from firefox import firefox_tab
from page_helpers import judged


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with firefox_tab(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def test_work_survives_reload_and_back(address, tab):
    enter, right_arrow = "\ue007", "\ue014"
    beliefs = (
        """[...document.querySelectorAll("[aria-label=B] .now")].map((each) => each.textContent).join()"""
    )
    is_shown = f"{beliefs} === {','.join(judged('B', 'A- AB+', temperature=1.5))!r}"
    tab.browse("navigate", url=address, wait="complete")
    tab.keys(".task", enter)
    tab.keys("textarea", "A- AB+")
    tab.keys("[data-do*=temperature]", right_arrow * 2)
    tab.until(is_shown)
    tab.browse("reload", wait="complete")
    tab.until(is_shown)
    tab.keys("[data-step=answers]", enter)
    tab.until("location.hash.startsWith('#answers/')")
    tab.browse("traverseHistory", delta=-1)
    tab.until(is_shown)
    tab.browse("navigate", url=f"{address}page.css", wait="complete")
    tab.browse("traverseHistory", delta=-1)
    tab.until(is_shown)
    tab.keys("#undo", enter)
    tab.until(f"{beliefs} === {','.join(judged('B', 'A- AB+'))!r}")


def test_the_report_prints_whole(report_folder, tab, tmp_path):
    tab.browse("navigate", url=(report_folder / "report.html").as_uri(), wait="complete")
    (tmp_path / "report.pdf").write_bytes(base64.b64decode(tab.browse("print")["data"]))
    check_printed(tmp_path / "report.pdf")
