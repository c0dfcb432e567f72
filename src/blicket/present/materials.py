"""Sessions as a script, a coding sheet and jsPsych timeline variables."""

import io
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from blicket.errors import BlicketError
from blicket.present.sessions import Block, Session
from blicket.responses.questions import is_rated
from blicket.results import Record
from blicket.study import RULES, Question, Study


def wording(question: Question, study: Study) -> str:
    """A plain way to put a question, for a lab to replace with its own cover story."""
    names = ", ".join(question.objects) or "nothing"
    sampling = study.kind == "sampling"
    text = {
        "judgment": f"Does {names} have the property?" if sampling else f"Is {names} a blicket?",
        "activates": f"Will the machine go with {names} on it?",
        "make_go": f"Which of {names} would you use to make the machine go?",
        "stop": f"Which of {names} would you take off to make the machine stop?",
        "rule": "How many blickets does the machine need?",
        "count": f"Offer {names}, and count the tries.",
    }[question.kind]
    if study.scale and is_rated(question, study):
        return f"{text} Rate from {study.scale[0]:g} (surely not) to {study.scale[1]:g} (surely)."
    return text


def answers(question: Question, study: Study) -> list[str]:
    """The answers to pick one of; none where a number or a set is written down."""
    if question.kind == "rule":
        return list(RULES)
    yes_no = question.kind in ("judgment", "activates") and not is_rated(question, study)
    return ["yes", "no", "unsure"] if yes_no else []


def script(study: Study, sessions: Sequence[Session]) -> str:
    """A page for each participant, in one HTML file."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files("blicket.present").joinpath("script.html").read_text("utf-8"))
    return template.render(study=study, sessions=sessions, wording=wording, answers=answers)


def coding_rows(sessions: Sequence[Session]) -> list[Record]:
    """A tidy table without its answers, in the order of asking."""
    return [
        {"participant": session.participant, "group": None, "list": session.list}
        | {"condition": session.condition.name, "phase": block.phase.name, "question": question.label}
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
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def timeline(study: Study, session: Session) -> list[Record]:
    """A session's jsPsych timeline variables. `prompt` and `options` are HTML; `data` tags each trial."""
    return [
        {"plugin": "html-button-response", "objects": [], "props": [], "outcome": None, "options": []}
        | step
        | {"props": [block.props[name] for name in step.get("objects", ()) if name in block.props]}
        | {"prompt": escape(step["prompt"]), "data": _tags(session, block, step.get("question", ""))}
        for block in session.blocks
        for step in _steps(study, session, block)
    ]


def _tags(session: Session, block: Block, question: str) -> Record:
    tags = {"participant": session.participant, "list": session.list, "condition": session.condition.name}
    return tags | {"phase": block.phase.name, "question": question}


def _steps(study: Study, session: Session, block: Block) -> Iterator[Record]:
    phase, box = block.phase, session.condition.box
    if box:
        prompt = "The box holds " + ", ".join(f"{count:g} {kind}" for kind, count in box.counts) + "."
        yield {"kind": "box", "prompt": prompt, "box": dict(box.counts), "sampling": box.sampling}
    if (phase.blickets or phase.non_blickets) and block.repetition == 1:
        prompt = f"Blickets: {phase.blickets}. Not blickets: {phase.non_blickets}."
        yield {"kind": "sorting", "prompt": prompt, "sorted": [phase.blickets, phase.non_blickets]}
    for name, label in phase.told:
        prompt = f"{name} is {'a' if label else 'not a'} blicket."
        yield {"kind": "told", "prompt": prompt, "objects": [name], "outcome": label}
    effects = ("it lacks the property", "it has the property") if box else ("nothing happens", "it goes")
    for event in phase.events:
        names = ", ".join(event.objects) or "Nothing"
        prompt = f"{names} {'is drawn' if box else 'on the machine'}: {effects[event.outcome]}."
        yield {"kind": "event", "prompt": prompt, "objects": list(event.objects), "outcome": event.outcome}
    for question in block.questions:
        # These plugins store the answer's own text, so the data need no mapping of button positions.
        options = answers(question, study)
        plugin = "survey-multi-choice" if options else "survey-text"
        if question.kind in ("make_go", "stop"):
            options, plugin = list(question.objects), "survey-multi-select"
        yield {
            "kind": "question",
            "plugin": plugin,
            "question": question.label,
            "prompt": wording(question, study),
            "objects": list(question.objects),
            "options": [escape(option) for option in options],
        }
