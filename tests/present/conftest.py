"""What is slow to make, and so is made once for all the tests of the page and the report."""

import pytest
from click.testing import CliRunner
from page_helpers import free_port, serving
from report_sample import ANSWERS, STUDY

from blicket.cli import main


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def address(server_folder):
    pytest.importorskip("uvicorn", reason="the page needs the explore extra")
    with serving(server_folder, free_port()) as (_, found):
        yield found


@pytest.fixture(scope="session")
def report_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Secret0")
    (folder / "study.toml").write_text(STUDY)
    ANSWERS.to_excel(folder / "data.xlsx", sheet_name="Coded", index=False)
    words = [
        "report",
        folder / "study.toml",
        folder / "data.xlsx",
        "--model",
        "adults+fixed+lapse",
        "--seed",
        7,
    ]
    words += [
        "--out",
        folder / "report.html",
        "--assets",
        folder / "assets",
        "--word",
        folder / "tables.docx",
    ]
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return folder
