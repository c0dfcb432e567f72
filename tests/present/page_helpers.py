"""What the page's test modules share: a server, a lab's workbook, and words that a user must never meet."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import openpyxl

import blicket

JARGON = re.compile(r"(?<![\w+-])--[a-z]|TOML|Python|`|\[[a-z]+\]|\w = |Traceback|blicket itself|/uploads/")
HOSTILE = "<script>window.ran=1</script> $x_{ =1+1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(folder, port):
    command = [sys.executable, "-m", "blicket", "explore", "--no-browser", "--port", str(port)]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server, re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.kill()


def judged(question, *phases, **child):
    study = {"conditions": {"c": {"phases": [{"events": events} for events in phases]}}}
    found = blicket.predict(study, "children", **child), blicket.predict(study, "adults")
    chances = (table.set_index("question").prediction[question] for table in found)
    return [f"{label} {chance:.2f}" for label, chance in zip(("Child", "Adult"), chances, strict=True)]


def lab_workbook(path, conditions, column, answers):
    """Twelve children under the lab's own names, with a pilot sheet, an exclusion and a hidden row.

    Children alternate between the two conditions. The third is excluded, and the fourth is hidden.
    """
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    for title, count in (("Pilot", 2), ("Main", 12)):
        sheet = book.create_sheet(title)
        sheet.append(["Spring study"])
        sheet.append(["Kid #", "Name", "COND", column, "Excl"])
        for row in range(count):
            excluded = "fussy" if row == 2 else None
            sheet.append([f"kid-{row}-x", f"Secret {row}", conditions[row % 2], answers[row], excluded])
        sheet.row_dimensions[6].hidden = True
    book.save(path)
    return path
