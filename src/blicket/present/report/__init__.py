"""The usual analysis of a study's responses, as one HTML file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blicket.errors import BlicketError, checks_arguments
from blicket.files import FilePath, check_folder, protect, with_manifest, write_all
from blicket.fitting.fit import read_with_covariates
from blicket.fitting.sources import ModelSource, model_to_fit
from blicket.present.report.analysis import Analysis, analyse
from blicket.present.report.comparison import comparison_section
from blicket.present.report.data import answers_section, design_section, reading_section
from blicket.present.report.elements import Element, Listing, Text, italic_runs
from blicket.present.report.findings import findings_section
from blicket.present.report.fitted import fitted_section
from blicket.present.report.methods import methods_section
from blicket.present.report.notes import DATA, STUDY, sentence
from blicket.present.report.tests import tests_section
from blicket.present.report.word import manuscript_tables
from blicket.present.templates import TEMPLATES
from blicket.responses.reading import ResponsesSource
from blicket.results import Result, Table
from blicket.study import BUNDLED, StudySource, load_study

_GENERATOR = b'<meta name="generator" content="blicket">'
_SECTIONS: dict[str, Callable[[Analysis], Iterator[Element]]] = {
    "What was found": findings_section,
    "What was read": reading_section,
    "Design": design_section,
    "Answers and predictions": answers_section,
    "Tests": tests_section,
    "Fitted model": fitted_section,
    "Model comparison": comparison_section,
    "Methods": methods_section,
}


class Report(Result):
    """The result of `report`."""

    files, omitted = Table(), Table()


@checks_arguments
def report(
    study: StudySource,
    responses: ResponsesSource = None,
    out: FilePath | None = None,
    *,
    model: ModelSource = None,
    assets: FilePath | None = None,
    word: FilePath | None = None,
    reference: str | None = None,
    seed: int = 0,
) -> Report:
    """Write what was found, with the answers, tests, a fit, a comparison and methods, as one HTML file.

    Parameters
    ----------
    study, responses, model, reference, seed
        As for `fit`.
    out
        The HTML file; by default `report.html`, which is replaced only if blicket wrote it.
    assets
        A folder in which to save the figures as PDF and SVG, the tables as CSV, and `tables.docx`.
    word
        A Word file in which to save the tables for a manuscript, in APA style.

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
    protect([path, word], (*inputs, getattr(responses, "source", None), getattr(study, "source", None)))
    if out is None and path.exists() and _GENERATOR not in path.read_bytes():
        raise BlicketError(
            f"{path}: is not known to be blicket's own. Move it, or name the report with --out."
        )
    if assets is not None:
        check_folder(assets)
    study = load_study(study)
    chosen = None if model is None else model_to_fit(model, study)
    data = read_with_covariates([chosen] if chosen else [], responses, study, study.covariates)
    if reference is not None:
        data.only(reference)  # refuses a group that is not there
    if chosen:
        chosen.check_task(study.task)
    protect([path, word], [data])  # a folder's files are known only now
    # Errors begin with the name of their source, and a report must not show anyone's folders.
    unnamed = replace(data, source=DATA, study=replace(study, source=STUDY, scale=data.study.scale))
    sections = write_sections(analyse(unnamed, data.source in BUNDLED, chosen, reference, seed))
    title, elements = study.title or "Report", [element for own in sections.values() for element in own]
    contents = {path: as_html(title, sections).encode()}
    if word is not None or assets is not None:
        tables = manuscript_tables(
            title, [e for e in elements if isinstance(e, Listing) and e.for_manuscript]
        )
    if word is not None:
        contents[Path(word)] = tables
    if assets is not None:
        saved = dict(file for element in elements for file in element.files()) | {"tables.docx": tables}
        protect([path, word, *(Path(assets, name) for name in saved)], (*inputs, data, study.source))
        contents |= with_manifest(assets, saved)
    write_all(contents)
    omitted = [
        {"section": heading, "reason": element.text}
        for heading, elements in sections.items()
        for element in elements
        if isinstance(element, Text) and element.kind == "absent"
    ]
    return Report({"files": [{"file": str(path)} for path in contents], "omitted": omitted}, data.notes)


def as_html(title: str, sections: Mapping[str, Sequence[Element]]) -> str:
    template = TEMPLATES.get_template("report/template.html")
    return template.render(title=title, sections=sections, italic_runs=italic_runs).lstrip()


def write_sections(analysis: Analysis) -> dict[str, list[Element]]:
    """Each heading's elements, as far as the data support them."""
    sections: dict[str, list[Element]] = {}
    said: set[Text] = set()  # every analysis repeats the reader's notes
    for heading, write in _SECTIONS.items():
        elements = sections[heading] = []
        try:
            for element in write(analysis):
                if not (isinstance(element, Text) and element in said):
                    elements.append(element)
                if isinstance(element, Text) and element.kind == "note":
                    said.add(element)
        except BlicketError as error:
            elements.append(Text(f"Not shown. {sentence(error)}", "absent"))
    return sections
