"""The manual's examples run, and its site builds.

A page's `python` and `sh` blocks run in order in an empty folder, the Python ones in one namespace.
A block with a `title="name"` is saved under that name instead. Other blocks do not run.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

import blicket
from blicket.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def script(page):
    """One Python program that does what a reader of the page would do."""
    text, steps = page.read_text(encoding="utf-8"), []
    for block in FENCE.finditer(text):
        language, code, line = block[2], textwrap.dedent(block[4]), text.count("\n", 0, block.start(4))
        if title := re.search(r'title="([^"]+)"', block[3]):
            steps.append(f"__import__('pathlib').Path({title[1]!r}).write_text({code!r}, encoding='utf-8')")
        elif language == "python":
            padded = "\n" * line + code  # so that a traceback points into the page
            steps.append(f"exec(compile({padded!r}, {str(page)!r}, 'exec'))")
        elif language == "sh":
            shell = ["bash", "-e", "-o", "pipefail", "-c", code]
            steps.append(f"__import__('subprocess').run({shell!r}, check=True)")
    return "\n".join(steps)


def run(page, folder):
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable), os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(folders), "MPLBACKEND": "agg"}
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")
    return subprocess.run(
        [sys.executable, "-c", script(page)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="the shell examples need bash")


@needs_bash
@pytest.mark.parametrize("page", [p for p in PAGES if script(p)], ids=lambda p: str(p.relative_to(ROOT)))
def test_examples_run(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stderr


@needs_bash
@pytest.mark.parametrize("broken", ["```python\nassert kept == 2\n```", "```sh\nfalse | cat\ntrue\n```"])
def test_a_broken_example_fails(broken, tmp_path):
    page = tmp_path / "page.md"
    sound = '```csv title="a.csv"\n1\n```\n```python\nkept = int(open("a.csv").read())\n```\n'
    page.write_text(f"{sound}```text\nnot run\n```\n```python\nassert kept == 1\n```\n")
    assert run(page, tmp_path).returncode == 0
    page.write_text(sound + broken)
    assert run(page, tmp_path).returncode != 0


def test_the_reference_lists_every_name_and_command():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in blicket.__all__ if not re.search(rf"^::: blicket\.{name}$", text, re.M)] == []
    assert [name for name in main.list_commands(None) if f"`blicket {name}" not in text] == []


def test_the_site_builds_and_loads_nothing_from_the_network(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    remote = re.compile(r"""<(?:script|link|img|iframe)\b[^>]*(?:src|href)=["'](?:https?:)?//[^>]*""")
    assert [
        found for page in tmp_path.rglob("*.html") for found in remote.findall(page.read_text("utf-8"))
    ] == []
