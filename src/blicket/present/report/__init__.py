"""The usual analysis of a study's responses, as one HTML file."""

from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from blicket.analysis.sources import ModelSource, to_fit
from blicket.errors import BlicketError
from blicket.files import FilePath, protect, write_all
from blicket.models.prepared import check_fits
from blicket.present.report.blocks import Block, Text
from blicket.present.report.methods import methods
from blicket.present.report.sections import Analysis
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.results import Record, Result
from blicket.study import StudySource


def report(
    study: StudySource,
    responses: ResponsesSource = None,
    out: FilePath = "report.html",
    *,
    model: ModelSource = None,
    assets: FilePath | None = None,
    seed: int = 0,
) -> Result:
    """Write the design, the answers, tests, a fit, a comparison and methods in one self-contained file.

    A section that the data cannot support says why. With `assets`, figures are also saved in that folder as
    PDF and SVG, and tables as CSV. The result lists the `files` written and any sections `omitted`.
    """
    inputs = (study, responses, model)
    protect(out, inputs)
    if assets is not None and Path(assets).exists() and not Path(assets).is_dir():
        raise BlicketError(f"{assets}: is a file. Give the name of a folder.")
    data = read_responses(responses, study)
    chosen = None if model is None else to_fit(model, data.study)
    if chosen:
        check_fits(chosen, data.study.kind, ())
    analysis = Analysis(data, chosen, seed)
    sections, omitted = _sections(
        {
            "Design": analysis.design,
            "What was read": analysis.reading,
            "Answers and predictions": analysis.answers,
            "Tests": analysis.tests,
            "Fitted model": analysis.fitted,
            "Model comparison": analysis.comparison,
            "Methods": lambda: methods(analysis),
        }
    )
    contents = {Path(out): _page(data.study.title or "Report", sections).encode()}
    if assets is not None:
        for block in (block for blocks in sections.values() for block in blocks):
            contents |= {Path(assets, name): content for name, content in block.files()}
    for path in contents:
        protect(path, (*inputs, data.source, data.study.source))
    write_all(contents)
    return Result({"files": [{"file": str(path)} for path in contents], "omitted": omitted}, data.notes)


def _sections(
    makers: dict[str, Callable[[], Iterator[Block]]],
) -> tuple[dict[str, list[Block]], list[Record]]:
    sections: dict[str, list[Block]] = {}
    said: set[Text] = set()  # every analysis repeats the reader's notes
    for heading, make in makers.items():
        blocks = sections[heading] = []
        try:
            for block in make():
                if not (isinstance(block, Text) and block in said):
                    blocks.append(block)
                if isinstance(block, Text) and block.kind == "note":
                    said.add(block)
        except BlicketError as error:
            blocks.append(Text(f"Not shown: {error}", "absent"))
    omitted = [
        {"section": heading, "reason": block.text}
        for heading, blocks in sections.items()
        for block in blocks
        if isinstance(block, Text) and block.kind == "absent"
    ]
    return sections, omitted


def _page(title: str, sections: dict[str, list[Block]]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__name__).joinpath("template.html").read_text("utf-8"))
    return template.render(title=title, sections=sections)
