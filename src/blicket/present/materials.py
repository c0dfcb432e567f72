"""Sessions as a script, a coding sheet and jsPsych timeline variables."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from blicket.errors import BlicketError
from blicket.present.experiment.wording import Wording
from blicket.present.sessions import Block, Session
from blicket.present.templates import TEMPLATES
from blicket.results import Record
from blicket.study import Study


def script(study: Study, sessions: Sequence[Session], wording: Wording) -> str:
    """Pages for each participant, in one HTML file."""
    return TEMPLATES.get_template("script.html").render(study=study, sessions=sessions, wording=wording)


def coding_rows(sessions: Sequence[Session]) -> list[Record]:
    """A tidy table without its answers, in the order of asking."""
    return [
        {"participant": session.participant, "group": None, "list": session.list}
        | {"condition": block.condition.name, "phase": block.phase.name, "question": question.label}
        | dict.fromkeys(("response", "exclude", "notes"))
        for session in sessions
        for block in session.blocks
        for question in block.questions
    ]


def workbook(rows: Sequence[Record]) -> bytes:
    """The coding sheet for Excel."""
    from openpyxl import Workbook
    from openpyxl.styles import Font
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "responses", "A2"
    for column, name in enumerate(rows[0], 1):
        header = sheet.cell(1, column, name)
        header.font = Font(bold=True)
        widest = max(len(str(row[name] or name)) for row in rows)
        sheet.column_dimensions[header.column_letter].width = min(max(widest, 10) + 3, 40)
        for number, row in enumerate(rows, 2):
            try:
                cell = sheet.cell(number, column, row[name])
            except IllegalCharacterError:
                raise BlicketError(f"a {name}'s name has a control character. Remove it.") from None
            if isinstance(row[name], str):
                cell.data_type, cell.number_format = "s", "@"  # or a name like =1+1 would be a formula
    return _saved(book)


def _saved(book: Any) -> bytes:
    """A plain workbook's file. `book.save` would pass each sheet through a temporary file, and so need the disk."""
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

    class InMemoryWriter(ExcelWriter):
        def write_worksheet(self, sheet: Any) -> None:
            writer = WorksheetWriter(sheet, io.BytesIO())
            writer.write()
            archive.writestr(sheet.path.removeprefix("/"), writer.read())
            self.manifest.append(sheet)

    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        InMemoryWriter(book, archive).write_data()
    return content.getvalue()


def timeline(study: Study, session: Session) -> list[Record]:
    """A session's jsPsych timeline variables. `prompt` and `options` are HTML; `data` tags each trial."""
    return [
        {"plugin": "html-button-response", "objects": [], "props": [], "outcome": None, "options": []}
        | step
        | {"props": [block.props[name] for name in step.get("objects", ()) if name in block.props]}
        | {"prompt": escape(step["prompt"]), "data": _tags(session, block, step.get("question", ""))}
        for block in session.blocks
        for step in _steps(study, block)
    ]


def _tags(session: Session, block: Block, question: str) -> Record:
    tags = {"participant": session.participant, "list": session.list, "condition": block.condition.name}
    return tags | {"phase": block.phase.name, "question": question}


def _steps(study: Study, block: Block) -> Iterator[Record]:
    for step in block.steps:
        if step.kind != "note":
            shown = {"prompt": step.sentence, "objects": list(step.objects), "outcome": step.outcome}
            yield {"kind": step.kind, **shown, **step.data}
    for question in block.questions:
        # These plugins store the answer's own text, so the data need no mapping of button positions.
        answer_type = study.answer_type(question)
        options = answer_type.tick_boxes(question)
        plugin = "survey-multi-choice" if options else "survey-text"
        yield {
            "kind": "question",
            "plugin": "survey-multi-select" if answer_type.is_set else plugin,
            "question": question.label,
            "prompt": answer_type.wording(question),
            "objects": list(question.objects),
            "options": [escape(option) for option in options],
        }
