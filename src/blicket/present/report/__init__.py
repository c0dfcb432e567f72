"""The usual analysis of a study's responses, as one HTML file."""

from collections.abc import Callable, Iterator
from pathlib import Path

from blicket.errors import BlicketError
from blicket.files import FilePath, check_folder, protect, with_manifest, write_all
from blicket.fitting.fit import read_for
from blicket.fitting.sources import ModelSource, model_to_fit
from blicket.present.report.blocks import Block, Text
from blicket.present.report.methods import methods
from blicket.present.report.sections import Analysis
from blicket.present.templates import TEMPLATES
from blicket.responses.reading import ResponsesSource
from blicket.results import Result, Table
from blicket.study import StudySource, load_study

_GENERATOR = b'<meta name="generator" content="blicket">'
_SECTIONS: dict[str, Callable[[Analysis], Iterator[Block]]] = {
    "Design": Analysis.design,
    "What was read": Analysis.reading,
    "Answers and predictions": Analysis.answers,
    "Tests": Analysis.tests,
    "Fitted model": Analysis.fitted,
    "Model comparison": Analysis.comparison,
    "Methods": methods,
}


class Report(Result):
    """The result of `report`."""

    files, omitted = Table(), Table()


def report(
    study: StudySource,
    responses: ResponsesSource = None,
    out: FilePath | None = None,
    *,
    model: ModelSource = None,
    assets: FilePath | None = None,
    reference: str | None = None,
    seed: int = 0,
) -> Report:
    """Write the design, the answers, tests, a fit, a comparison and methods in one self-contained file.

    Parameters
    ----------
    study, responses, model, reference, seed
        As for `fit`.
    out
        The HTML file; by default `report.html`, which is replaced only if blicket wrote it.
    assets
        A folder in which to save the figures as PDF and SVG, and the tables as CSV.

    Returns
    -------
    Report
        The `files` written, and any sections `omitted` because the data cannot support them.

    Examples
    --------
    >>> import blicket
    >>> blicket.report("gweon2010").files["file"].tolist()
    ['report.html']
    """
    inputs, path = (study, responses, model), Path("report.html" if out is None else out)
    protect([path], (*inputs, getattr(responses, "source", None), getattr(study, "source", None)))
    if out is None and path.exists() and _GENERATOR not in path.read_bytes():
        raise BlicketError(
            f"{path}: is not known to be blicket's own. Move it, or name the report with --out."
        )
    if assets is not None:
        check_folder(assets)
    study = load_study(study)
    chosen = None if model is None else model_to_fit(model, study)
    data = read_for([chosen] if chosen else [], responses, study)
    if reference is not None:
        data.only(reference)  # refuses a group that is not there
    if chosen:
        chosen.check_task(study.task)
    sections = _write_sections(Analysis(data, chosen, reference, seed))
    contents = {}
    if assets is not None:
        saved = dict(file for blocks in sections.values() for block in blocks for file in block.files())
        protect([path, *(Path(assets, name) for name in saved)], (*inputs, data.source, study.source))
        contents = with_manifest(assets, saved)
    page = TEMPLATES.get_template("report/template.html").render(
        title=study.title or "Report", sections=sections
    )
    contents = {path: page.encode()} | contents
    write_all(contents)
    omitted = [
        {"section": heading, "reason": block.text}
        for heading, blocks in sections.items()
        for block in blocks
        if isinstance(block, Text) and block.kind == "absent"
    ]
    return Report({"files": [{"file": str(path)} for path in contents], "omitted": omitted}, data.notes)


def _write_sections(analysis: Analysis) -> dict[str, list[Block]]:
    """Each heading's blocks, as far as the data support them."""
    sections: dict[str, list[Block]] = {}
    said: set[Text] = set()  # every analysis repeats the reader's notes
    for heading, write in _SECTIONS.items():
        blocks = sections[heading] = []
        try:
            for block in write(analysis):
                if not (isinstance(block, Text) and block in said):
                    blocks.append(block)
                if isinstance(block, Text) and block.kind == "note":
                    said.add(block)
        except BlicketError as error:
            blocks.append(Text(f"Not shown: {error}", "absent"))
    return sections
