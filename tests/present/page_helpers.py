"""What the page's two test modules share: a lab's workbook, and words that a user must never meet."""

import re

import openpyxl

JARGON = re.compile(r"(?<![\w+-])--[a-z]|TOML|Python|`|\[[a-z]+\]|\w = |Traceback|blicket itself|/uploads/")
HOSTILE = "<script>window.ran=1</script> $x_{ =1+1"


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
