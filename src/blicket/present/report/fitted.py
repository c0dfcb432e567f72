"""The section on the fitted model, and the sentences on how well a model fits."""

from collections.abc import Iterator, Sequence

from blicket.fitting.fitted import Fit
from blicket.models.parameters import learners_priors
from blicket.present.model_names import PRIOR, describe
from blicket.present.plots import answers, curves
from blicket.present.prose import listed
from blicket.present.report.analysis import Analysis, needed
from blicket.present.report.data import missed_column
from blicket.present.report.elements import Column, Element, Listing, Picture, Text
from blicket.present.report.names import Names
from blicket.present.report.notes import notes
from blicket.present.report.numbers import (
    LEVEL,
    capitalised,
    counted,
    decimals_for,
    is_known,
    number,
    p_is,
    p_value,
    with_interval,
)
from blicket.present.report.parameters import (
    definitions,
    parameter_name,
    parameter_of,
    row_name,
    unknown_meaning,
    without_kind,
)
from blicket.results import Record

PARAMETERS = Column.of_counts("Parameters", "parameters", "how many numbers were fitted")
CRITERIA = (
    Column(
        "AIC", lambda row: number(row["aic"], 1), "misfit plus a charge for each parameter; lower is better"
    ),
    Column(
        "BIC",
        lambda row: number(row["bic"], 1),
        "like AIC, with a charge that grows with the number of answers",
    ),
)
_STATUSES = {
    "undetermined": "a very different value fits about as well, so do not interpret the estimate",
    "at a bound": "the best value is at an end of the range that was searched, so the interval has only one side",
    "fixed": "set beforehand, and not fitted",
    "estimated": "fitted, and narrowed down by the answers",
}
_NAMED_MISSES = 2


def misses(fit: Fit) -> list[Record]:
    """The cells that a model misses, first those furthest outside their interval for its width."""

    def distance(cell: Record) -> float:
        low, high = cell["observed_low"], cell["observed_high"]
        return max(low - cell["prediction"], cell["prediction"] - high) / (high - low or 1)

    return sorted((cell for cell in fit.tables["predictions"] if cell["missed"]), key=distance, reverse=True)


def adequacy(fit: Fit, names: Names) -> str:
    """Whether a model fits, and where it misses. The sentences call it "it"."""
    (summary,), cells, missed = fit.tables["summary"], fit.tables["predictions"], misses(fit)
    p, checked = summary["misfit_p"], sum(is_known(cell["observed_low"]) for cell in cells)
    if p < LEVEL:
        sentences = [f"It does not fit: its errors are larger than chance would explain (misfit {p_is(p)})."]
    else:
        sentences = [
            f"Its errors are no larger than chance would explain (misfit {p_is(p)}), though that does not "
            "prove it true."
        ]
    kind = "proportion" if all(map(names.is_proportion, cells)) else "mean"
    if missed:
        worst = [
            f"{names.cell(cell)} (observed {number(cell['observed'], 2, names.is_proportion(cell))}, "
            f"predicted {number(cell['prediction'], 2, names.is_proportion(cell))})"
            for cell in missed[:_NAMED_MISSES]
        ]
        observed = counted(checked, f"observed {kind}")
        sentences.append(
            f"It falls outside the 95% confidence interval of {len(missed)} of the {observed}"
            f"{', most clearly' if len(missed) > _NAMED_MISSES else ':'} {listed(worst)}."
        )
    elif checked:
        which = f"every observed {kind}{' that has one' if checked < len(cells) else ''}"
        sentences.append(
            f"{'Yet it' if p < LEVEL else 'It'} lies within the 95% confidence interval of {which}."
        )
    if p >= LEVEL and summary["parameters"] >= len(cells):
        sentences.append(
            f"With {counted(summary['parameters'], 'fitted parameter')} for {counted(len(cells), kind)}, "
            "a close fit says little."
        )
    return " ".join(sentences)


def fitted_section(analysis: Analysis) -> Iterator[Element]:
    fit, names = needed(analysis.fit), analysis.names
    tables, (title, claim) = fit.tables, describe(fit.model)
    yield Text(f"The model “{title}” was checked against all the answers. {claim}".strip())
    verdict = adequacy(fit, names)
    if tables["summary"][0]["misfit_p"] < LEVEL:
        verdict += " The model's own intervals assume that it is true, so report the observed ones."
    yield Text(verdict)
    yield from notes(fit.notes)
    if learners_priors(fit.model.values):
        yield _priors(fit)
    if tables["parameters"]:
        yield _parameters(fit, names)
    yield from _differences("differences", "groups", fit, names)
    yield from _differences("condition_differences", "conditions", fit, names)
    if tables["people"]:
        yield _people(fit, names)
    yield Listing("fit", "Fit to the answers", tables["summary"], _goodness_columns(), for_manuscript=True)


def _priors(fit: Fit) -> Picture:
    models = {group: fit.model_for(group) for group in sorted(fit.groups)}
    priors = {group: learners_priors(model.values) for group, model in models.items()}
    unknowns = list(learners_priors(fit.model.values))
    kinds_alike = dict.fromkeys(map(without_kind, unknowns))
    meanings = [
        f"{capitalised(parameter_name(name))} is {unknown_meaning(name, fit.model)}." for name in kinds_alike
    ]
    fitted = {name.rpartition("_")[0] for own in fit.estimates.values() for name in own}
    status = "These priors were set beforehand, and not fitted."
    if fitted.intersection(unknowns):
        status = "The curves do not show how uncertain the estimates are; the next table does."
    caption = (
        f"The model's priors: {PRIOR}. A curve is higher where a value is more expected. {' '.join(meanings)} "
        f"{status}"
    )
    if any(prior.size == float("inf") for own in priors.values() for prior in own.values()):
        caption += " A vertical line is a fixed value."
    means = "; ".join(
        f"{group}: {', '.join(f'{parameter_name(name)} {prior.mean:.2f}' for name, prior in own.items())}"
        for group, own in priors.items()
    )
    panels = [curves.priors(models, [name]) for name in unknowns]
    return Picture(
        "priors", caption, lambda: curves.priors(models), f"The priors' means are, for {means}.", panels
    )


def _terms(labels: Sequence[str], fit: Fit) -> dict[str, str]:
    model = fit.model
    terms = {k: v for label in labels for k, v in definitions(parameter_of(label, model), model).items()}
    for _, covariate in model.trend:
        terms[f"per {covariate}"] = f"the change for each unit of {covariate}, on the scale that is named"
    return terms


def _parameter_value(value: float) -> str:
    return number(value, decimals_for(value))


def _parameter_interval(row: Record) -> str:
    if row.get("status") == "fixed" or not is_known(row["low"]):
        return ""
    return f"[{_parameter_value(row['low'])}, {_parameter_value(row['high'])}]"


def _parameters(fit: Fit, names: Names) -> Listing:
    rows = fit.tables["parameters"]
    columns = [
        names.group_column(),
        Column("Parameter", lambda row: row_name(row["parameter"], fit.model), is_number=False),
        Column("Estimate", lambda row: _parameter_value(row["estimate"])),
        Column(
            "95% CI",
            _parameter_interval,
            "the 95% confidence interval, which holds only if the model is true",
        ),
        Column.of_words("Status", "status"),
    ]
    statuses = {
        key: meaning for key, meaning in _STATUSES.items() if any(row["status"] == key for row in rows)
    }
    terms = _terms([row["parameter"] for row in rows], fit) | statuses
    return Listing("parameters", "Parameters of the model", rows, columns, terms, for_manuscript=True)


def _differences(name: str, between: str, fit: Fit, names: Names) -> Iterator[Element]:
    rows = fit.tables[name]
    cells = [row for row in rows if row["observed"] is not None]
    if cells and (between == "groups" or len(fit.groups) == 1):
        figure = answers.differences([row | {"question": names.question(row["question"])} for row in cells])
        caption = (
            f"Differences between {between}: the first less the second. Circles are what was observed, with 95% "
            "intervals that assume no model. Diamonds are the model's, whose intervals hold only if it is true."
        )
        if any(row["missed"] for row in cells):
            caption += " A red ring marks where the model is outside the observed interval."
        alternative = f"Observed and fitted differences between {between}. The next table has the values."
        yield Picture(name, caption, lambda: figure, alternative, [figure])

    def what(row: Record) -> str:
        return parameter_name(row["quantity"]) if row["observed"] is None else names.asked(row)

    def difference(row: Record, key: str, ends: str) -> str:
        return with_interval(row, key, ends, row["observed"] is not None and names.is_proportion(row))

    parameters = [row["quantity"] for row in rows if row["observed"] is None]
    columns = [
        Column.of_words(between.capitalize(), between, "the first less the second"),
        names.group_column(),
        Column.of_words("Condition", "condition"),
        Column("Question or parameter" if parameters else "Question", what, is_number=False),
        Column(
            "Observed",
            lambda row: difference(row, "observed", "observed_"),
            "the difference in the answers, with a 95% confidence interval that assumes no model (its method is "
            "not that of the tests, so the two can differ a little)",
        ),
        Column(
            "Model",
            lambda row: difference(row, "estimate", ""),
            "the model's difference, with a 95% interval that holds only if it is true",
        ),
        missed_column(),
    ]
    if rows:
        yield Listing(
            name, f"Differences between {between}", rows, columns, _terms(parameters, fit), folded=True
        )


def _people(fit: Fit, names: Names) -> Listing:
    def column(heading: str, key: str, meaning: str) -> Column:
        return Column(heading, lambda row: number(row.get(key)), meaning)

    rows = fit.tables["people"]
    columns = [
        names.group_column(),
        Column.of_counts("Person", "person", "their place in the file, among those with a usable answer"),
        Column.of_counts("Kind", "kind", "the model of the mixture that they most likely follow"),
    ]
    for key in rows[0]:
        if kind := key.removeprefix("p_kind") if key.startswith("p_kind") else "":
            columns.append(column(f"Chance of kind {kind}", key, f"the chance that they follow model {kind}"))
        elif key in fit.model.varying:
            name, error = parameter_name(key), f"its standard error, on the {fit.model[key].scale} scale"
            columns.append(
                column(capitalised(name), key, f"their own estimate of {definitions(key, fit.model)[name]}")
            )
            columns.append(column(f"SE of {name}", f"{key}_se", error))
    columns.append(column("Tendency", "tendency", "their leaning to answer high, in standard deviations"))
    return Listing("people", "Each person", rows, columns, folded=True)


def _goodness_columns() -> list[Column]:
    return [
        Column(
            "Misfit p",
            lambda row: p_value(row["misfit_p"]),
            "the chance of errors this large if the model were true; below .05 it does not fit, and .002 is the "
            "least that the simulation can give",
        ),
        Column(
            "Fitted error",
            lambda row: number(row["sse"], 3),
            "the summed squared distance between the observed means or proportions and the model that was fitted "
            "to them",
        ),
        Column(
            "Log likelihood",
            lambda row: number(row["log_likelihood"], 1),
            "the log of the probability of all the answers under the model; higher is better",
        ),
        PARAMETERS,
        *CRITERIA,
        Column(
            "Design effect",
            lambda row: number(row["design_effect"]) if row["design_effect"] > 1 else "",
            "how many times more people differ than the model allows",
        ),
        Column(
            "Simulation error",
            lambda row: number(row.get("monte_carlo_error"), 3),
            "the largest standard error that simulating the learner adds to a prediction",
        ),
    ]
