"""A methods section that says what a report did, and no more."""

from collections.abc import Iterator, Sequence

from blicket import __version__
from blicket.fitting.fitted import Fit
from blicket.present.model_names import describe
from blicket.present.prose import listed
from blicket.present.report.analysis import Analysis
from blicket.present.report.elements import Element, Text
from blicket.present.report.numbers import counted
from blicket.present.report.parameters import parameter_name
from blicket.present.report.tests import METHODS
from blicket.results import Record, Result


def methods_section(analysis: Analysis) -> Iterator[Element]:
    has_people, task = analysis.responses.has_people, analysis.responses.study.task
    paragraphs = [[*_data(analysis), *_intervals(analysis)]]
    if isinstance(analysis.tests, Result):
        paragraphs.append(list(_testing(analysis.tests.tables["tests"], has_people)))
    modelling: list[str] = []
    used = []
    if isinstance(analysis.fit, Fit):
        modelling += _fitting(analysis.fit, has_people)
        used.append(analysis.fit.model)
    if isinstance(analysis.comparison, Result):
        modelling += _comparing(analysis, analysis.comparison)
        used += [analysis.models[row["model"]] for row in analysis.comparison.tables["models"]]
    is_cited = bool(task.references) and any(model.name in task.rivals for model in used)
    if is_cited:
        modelling.insert(0, f"The software's Bayesian models follow {task.cited}.")
    yield from (Text(" ".join(sentences)) for sentences in [*paragraphs, modelling] if sentences)
    if is_cited:
        yield from (Text(reference, "reference") for reference in task.references)


def _data(analysis: Analysis) -> Iterator[str]:
    responses = analysis.responses
    yield f"Responses were analysed with blicket {__version__} (random seed {analysis.seed})."
    if len(responses.files) == 1:
        (file,) = responses.files
        sheet = f"sheet “{file['sheets']}”; " if file["sheets"] else ""
        yield f"They were read from {file['file']} ({sheet}SHA-256 {file['sha256']})."
    elif responses.files:
        yield f"They were read from {len(responses.files):,} files."
    for kind in ("missing", "unsure"):
        if count := sum(cell[kind] for cell in responses.unanswered):
            yield f"We left out {counted(int(count), f'{kind} answer')}."
    if count := sum(row["reason"] not in ("missing", "unsure") for row in responses.left_out):
        yield f"We left out {counted(count, 'row or answer', 'rows or answers')} for the reasons under “What was read”."


def _intervals(analysis: Analysis) -> Iterator[str]:
    methods = {}
    for cell in analysis.summary.tables["responses"]:
        answer_type = analysis.names.answer_type(cell["question"])
        if cell.get("low") is None:
            continue
        if not answer_type.is_numeric:
            is_single = cell.get("people", cell["n"]) == cell["n"]
            kind = "proportions" if is_single else "repeated answers"
            methods[kind] = "Clopper-Pearson's" if is_single else "Gaffke's bound on each person's mean"
        elif answer_type.limits == (0, float("inf")):
            methods["counts and other amounts"] = "t intervals, with the upper limit on the log scale"
        else:
            methods["ratings"] = "t intervals (or Gaffke's bound, where scores were few or piled at an end)"
    if methods:
        yield f"Observed values have 95% intervals: {'; '.join(f'for {kind}, {how}' for kind, how in methods.items())}."


def _testing(tests: Sequence[Record], has_people: bool) -> Iterator[str]:
    used = list(dict.fromkeys(METHODS[test["test"]] for test in tests))
    kind = "planned contrast" if tests[0]["between"] == "contrasts" else "unplanned comparison"
    yield f"We tested {counted(len(tests), kind)} ({'; '.join(method.full for method in used)})."
    if has_people and METHODS["gee"] in used:
        yield "The estimating equations took participants as clusters."
    if one_tailed := sum(test.get("tail", "two-sided") != "two-sided" for test in tests):
        yield (
            f"Of these, {one_tailed} had a planned direction and one tail."
            if tests[1:]
            else "It was one-tailed."
        )
    else:
        yield "All were two-tailed." if tests[1:] else "It was two-tailed."
    if tests[1:]:
        yield "They were corrected together by Holm's method."
    if intervals := dict.fromkeys(
        METHODS[test["test"]].interval for test in tests if test.get("low") is not None
    ):
        yield f"Effects have uncorrected, two-sided 95% {listed(intervals)} intervals."


def _fitting(fit: Fit, has_people: bool) -> Iterator[str]:
    model, title = fit.model, describe(fit.model).title
    free = [name for name in model.names if any(name in own for own in fit.estimates.values())]
    if not free:
        yield f"The model “{title}” had no free parameters."
    else:
        yield (
            f"We fitted the model “{title}” by its maximum a posteriori estimate under a weak normal prior, from "
            f"several starts, estimating {listed(map(parameter_name, free))}."
        )
        yield from _variation(fit, free)
        units = "participants" if has_people else "the summaries, taken as independent"
        yield (
            f"The model's 95% intervals are percentiles of {fit.settings['resamples']} Bayesian bootstrap resamples of "
            f"{units}. Profile likelihood was used to check whether the answers determine each parameter."
        )
    yield "Its misfit was tested against studies simulated from it."


def _variation(fit: Fit, free: Sequence[str]) -> Iterator[str]:
    model = fit.model
    if len(fit.groups) > 1:
        tied = listed(parameter_name(name) for name in free if name in model.shared | model.inherited)
        yield f"The groups shared {tied}." if tied else "Each group had its own values."
    for name, covariate in model.trend:
        yield f"We let {parameter_name(name)} follow a straight line in {covariate}, on its {model[name].scale} scale."
    if "person_sd" in free:
        yield "Each participant's tendency to answer high or low was a normal random effect, and was integrated out."
    for name in model.varying:
        yield f"We let {parameter_name(name)} vary between participants, normally on its {model[name].scale} scale."


def _comparing(analysis: Analysis, comparison: Result) -> Iterator[str]:
    count, folds = len(comparison.tables["models"]), len({row["fold"] for row in comparison.tables["folds"]})
    held_out = "participants" if analysis.responses.has_people else "conditions with the same evidence"
    yield (
        f"We scored {counted(count, 'model')} by the mean log probability of held-out answers, holding out "
        f"{held_out} in {folds} folds and refitting any free parameters in each."
    )
    if isinstance(analysis.best_fit, Fit) and analysis.best_fit is not analysis.fit:
        yield "The best was then checked against all the answers, and its misfit tested by simulation."
