"""The section that ranks the models, and the sentences on which is best."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from blicket.fitting.fitted import Fit
from blicket.present.model_names import PRIOR, describe
from blicket.present.plots import models
from blicket.present.prose import listed
from blicket.present.report.analysis import Analysis, needed
from blicket.present.report.data import predictions_listing
from blicket.present.report.elements import Column, Element, Listing, Picture, Text
from blicket.present.report.fitted import CRITERIA, PARAMETERS, misses
from blicket.present.report.notes import notes, plain
from blicket.present.report.numbers import counted, is_known, number
from blicket.results import Record

_ALIKE = re.compile(r'(.+) (cannot differ on these answers, .*) "(.+)"\.')  # a note of `compare`
_TIE = 1e-6  # in log score per answer, which is within the error of a fit
_NAMED_RIVALS = 3
_FEW_PEOPLE = 10  # with fewer, a standard error over people is itself unsure
_SCORE = (
    "the mean log probability that the model gave to an answer that it was not fitted to; higher is better"
)


def verdict(tables: Mapping[str, Sequence[Record]], titles: Mapping[str, str], people: int | None) -> str:
    """How surely the first of the ranked models is the best. `people` is None for summaries."""
    _, *others = tables["models"]

    def named(rows: Sequence[Record]) -> str:
        return listed((f"“{titles[row['model']]}”" for row in rows), _NAMED_RIVALS)

    if not others:
        return "No other model was ranked against it, so that is no evidence for it."
    if tied := [row for row in others if row["difference"] > -_TIE]:
        return f"It ties with {named(tied)}, so these answers cannot choose between them."
    if not is_known(others[0]["se"]):
        folds = [row["difference"] for row in tables["folds"] if row["model"] == others[0]["model"]]
        return (
            f"There are too few different conditions to say whether its lead is reliable: it beat the next best, "
            f"{named(others[:1])}, in {sum(each < -_TIE for each in folds)} of the {len(folds)} that were held out."
        )
    if close := [row for row in others if -row["difference"] <= 2 * row["se"]]:
        return (
            f"Its lead is not reliable: {named(close)} came within the margin of error (two standard errors)."
        )
    lead = "more than the margin of error (two standard errors) ahead of " + (
        "every other model" if others[1:] else named(others)
    )
    if people is not None and people < _FEW_PEOPLE:
        return f"It is {lead}, but with only {people} participants that margin is rough."
    return f"Its lead is clear: it is {lead}."


def best_model(analysis: Analysis) -> str:
    """Which model predicts best, what it claims, and how sure that is."""
    result, responses, titles = needed(analysis.comparison), analysis.responses, _titles(analysis)
    ranking = result.tables["models"]
    title, claim = describe(analysis.models[ranking[0]["model"]])
    people = responses.answers["individual"].nunique() if responses.has_people else None
    opening = f"The one model that could be scored was “{title}”."
    if len(ranking) > 1:
        held_out = "people" if people else "conditions"
        opening = (
            f"Of {len(ranking)} models of how people learn, “{title}” best predicted the answers of {held_out} that "
            "it had not been fitted to."
        )
    claim = claim and f"Its claim: {claim}"
    sentences = [opening, claim, verdict(result.tables, titles, people)]
    for found in filter(None, map(_ALIKE.fullmatch, result.notes)):
        if found[3] == ranking[0]["model"]:
            twins = (f"“{titles.get(name, name)}”" for name in found[1].split(", ") if name != found[3])
            sentences.append(
                f"This study cannot tell it from {listed(twins)}, whose predictions are the same."
            )
    return " ".join(filter(None, sentences))


def _titles(analysis: Analysis) -> dict[str, str]:
    return {name: describe(model).title for name, model in analysis.models.items()}


def comparison_section(analysis: Analysis) -> Iterator[Element]:
    result, titles = needed(analysis.comparison), _titles(analysis)
    ranking, folds = result.tables["models"], result.tables["folds"]
    parts = counted(len({row["fold"] for row in folds}), "part")
    split = f"The participants were split into {parts}, called folds."
    if not analysis.responses.has_people:
        split = f"The conditions were split into {parts}, called folds, keeping those with the same evidence together."
    yield Text(
        f"{split} Each fold in turn was held out: every model was fitted to the rest, and then scored on how well "
        "it predicted that fold. So a model gains nothing by merely being flexible, though the best of many is "
        "still a little flattered by luck."
    )
    figure = models.comparison([row | {"model": titles[row["model"]]} for row in ranking])
    caption = "How far each model's score is behind the best. Further right is better."
    if any(row["se"] > 0 for row in ranking):
        caption += " A line reaches one standard error (SE) of that difference to either side."
    alternative = f"The models from best to worst: {'; '.join(titles[row['model']] for row in ranking)}."
    yield Picture("comparison", caption, lambda: figure, alternative, [figure])
    model = Column("Model", lambda row: titles[row["model"]], is_number=False)
    score = Column("Log score", lambda row: number(row["log_score"], 3), _SCORE)
    columns = [
        model,
        score,
        _against_best("Difference", "difference", ranking[0], "its log score less the best model's"),
        _against_best(
            "SE", "se", ranking[0], "that difference's standard error; a gap within two is not reliable"
        ),
        Column(
            "Held-out error",
            lambda row: number(row["sse"], 3),
            "the summed squared distance between the observed means or proportions and their held-out "
            "predictions; lower is better",
        ),
        PARAMETERS,
        *CRITERIA,
    ]
    yield Listing("models", "Models, best first", ranking, columns, for_manuscript=True)
    claims = [
        {"model": name, "title": titles[name], "meaning": describe(analysis.models[name]).claim}
        for name in (row["model"] for row in ranking)
    ]
    if claims := [row for row in claims if row["meaning"]]:
        has_prior = any("prior" in row["title"] + row["meaning"] for row in claims)
        columns, terms = [model, Column.of_words("Claim", "meaning")], {"prior": PRIOR} if has_prior else {}
        yield Listing("meanings", "What each model claims", claims, columns, terms, for_manuscript=True)
    best = analysis.best_fit
    if isinstance(best, Fit) and best is not analysis.fit and (missed := misses(best)):
        title = "Where the best model misses, when fitted to all the answers"
        yield replace(predictions_listing("best_misses", title, missed, analysis.names), folded=True)
    columns = [
        model,
        Column("Fold", _fold_name, "the part of the data that was held out", is_number=False),
        score,
    ]
    columns.append(
        _against_best("Difference", "difference", ranking[0], "its log score less the best model's there")
    )
    yield Listing("folds", "Each fold", folds, columns, folded=True)
    yield from _notes(result.notes, titles)


def _fold_name(row: Record) -> str:
    return listed(row["fold"].split(" + "), most=1)


def _against_best(heading: str, key: str, best: Record, meaning: str) -> Column:
    def text(row: Record) -> str:
        return "" if row["model"] == best["model"] else number(row[key], 4)

    return Column(heading, text, meaning)


def _notes(messages: Sequence[str], titles: Mapping[str, str]) -> Iterator[Text]:
    """The comparison's notes under the models' titles, with one for all that are left out for one reason."""
    left_out: dict[str, list[str]] = {}
    for message in messages:
        if found := re.fullmatch(r'"(.+?)" is left out\. (.*)', message):
            reason = plain(found[2]).replace(f'model "{found[1]}"', "the model")
            left_out.setdefault(reason, []).append(f"“{titles[found[1]]}”")
        elif found := _ALIKE.fullmatch(message):
            alike = listed(f"“{titles.get(name, name)}”" for name in found[1].split(", "))
            yield Text(f"{alike} {found[2]} “{titles[found[3]]}”.", "note")
        else:
            yield from notes([message])
    for reason, own in left_out.items():
        yield Text(f"{listed(own)} could not be ranked: {reason}", "note")
