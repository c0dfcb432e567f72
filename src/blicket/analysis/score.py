"""Scoring logs of tests and answers, whether an agent's or a person's."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from blicket.analysis.sample import Sample, sample_of
from blicket.analysis.sources import ModelSource, load_model
from blicket.analysis.suggest import About, expected_information, ranked
from blicket.errors import BlicketError, at
from blicket.files import FilePath
from blicket.inference.arrays import Array
from blicket.models.learner import Query
from blicket.models.model import Model
from blicket.models.prepared import Prepared
from blicket.responses.cells import fold
from blicket.responses.layout import header_score
from blicket.responses.mapping import MappingSource, load_mapping
from blicket.responses.questions import Questions
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.responses.sheets import open_sheet
from blicket.responses.table import Responses
from blicket.results import Record, Result
from blicket.study import Study, StudySource, load_study
from blicket.study.parts import members, spell

PRIORS = ("children", "adults")
NEEDED = "true_needed"  # the column with how many blickets the machine needs
_SHARPNESS = np.array([0, *np.geomspace(0.25, 100, 60)])


def score(
    study: StudySource,
    responses: ResponsesSource,
    events: FilePath | pd.DataFrame | None = None,
    *,
    model: ModelSource = "threshold",
    about: About = "both",
    priors: Iterable[ModelSource] = PRIORS,
    mapping: MappingSource | None = None,
    **values: float,
) -> Result:
    """Accuracy, information against the best possible test, and which prior explains the log better.

    `responses` has the final answers and `events` the tests, as `read_responses` takes them. Accuracy needs
    the truth beside the answers: a column of 1 or 0 for each object (`true_A`), and `true_needed` for the
    rule. Information is what `model`, with any keyword values, expected of each test before its outcome.
    The tables are `scores` (by group), `priors`, `people` and `tests`.
    """
    study = load_study(study)
    if study.kind != "causal":
        raise BlicketError(f"{study.source}: has a box, and no machine to test. Give a study with phases.")
    observer = load_model(model, study=study).set(**values)
    data = read_responses(
        responses, study, events=events, mapping=mapping, covariates=_truth_columns(responses, study, mapping)
    )
    data.need_people("scoring")
    sample = sample_of(data)
    rows = pd.DataFrame({"group": np.array(sample.groups)[sample.group], "person": sample.person + 1})
    with at(data.source):
        rows["judged"], rows["ruled"] = _correct(sample)
    with at(study.source):
        tests = _tests(sample, observer, about)
        rivals = [load_model(p, study=study) for p in ([priors] if isinstance(priors, str) else priors)]
        explained = [_log_probabilities(sample, rival) for rival in rivals]
    rows = rows.join(tests)
    logs = pd.DataFrame(dict(enumerate(explained)), rows.index)
    names = [rival.name for rival in rivals]
    listed = rows.loc[tests.index, ["group", "person", *tests.columns]].astype({"step": int, "outcome": int})
    tables = {
        "scores": _summaries(rows, ["group"], logs, names),
        "priors": _priors(rows, logs, names),
        "people": _summaries(rows, ["group", "person"], logs, names),
        "tests": listed.sort_values("person", kind="stable").to_dict("records"),
    }
    notes = list(sample.notes)
    if rows["judged"].isna().all():
        notes.append("There is no accuracy without the truth. Add a column for each object, such as true_A.")
    elif silent := int((rows.groupby("person")["judged"].count() == 0).sum()):
        notes.append(f"Accuracy leaves out those who judged no object: {silent}.")
    if tests.empty:
        notes.append("No tests were chosen by those scored. Give them in a table of events.")
    return Result(tables, tuple(notes))


def _truth_columns(source: ResponsesSource, study: Study, mapping: MappingSource | None) -> list[str]:
    if source is None or isinstance(source, Responses):
        return []
    finder = partial(header_score, book=load_mapping(mapping), questions=Questions(study))
    with at("responses" if isinstance(source, pd.DataFrame) else str(source)):
        header = open_sheet(source, finder).header
    wanted = {fold(f"true_{name}") for c in study.conditions for name in c.objects(len(c.phases) - 1)}
    return [name for name in header if fold(name) in {*wanted, NEEDED}]


def _correct(sample: Sample) -> tuple[Array, Array]:
    """For each answer, whether it judges an object rightly and whether it names the rule; else NaN."""
    truth = {fold(name): column for name, column in sample.covariates.items()}
    judged, ruled = np.full((2, len(sample.group)), np.nan)
    middle = np.mean(sample.study.scale or (0, 1))
    for row, (index, value) in enumerate(zip(sample.answers.item, sample.answers.value, strict=True)):
        episode, phase, question = sample.items[index]
        name = NEEDED if question.kind == "rule" else fold(f"true_{question.label}")
        # The truth is about the last phase's objects; an earlier phase's A is another object.
        if name not in truth or np.isnan(true := truth[name][row]):
            continue
        if question.kind == "rule":
            if true < 1 or true % 1:
                raise BlicketError(f"{NEEDED} cannot be {true:g}. Give the blickets needed, such as 1 or 2.")
            ruled[row] = value == min(true, 3) - 1
        elif question.kind == "judgment" and phase in episode.run(len(episode.phases) - 1):
            if true not in (0, 1):
                raise BlicketError(f"true_{question.label} cannot be {true:g}. Give 1 for a blicket, else 0.")
            judged[row] = value > middle if true else value < middle
    return judged, ruled


def _tests(sample: Sample, observer: Model, about: About) -> pd.DataFrame:
    """A row for each answer that is a test, under that answer's index."""
    rows = [
        row for row, index in enumerate(sample.answers.item) if sample.items[index].question.kind == "test"
    ]
    rows.sort(key=lambda row: sample.answers.item[row])
    items = [sample.items[sample.answers.item[row]] for row in rows]
    queries = [Query(i.episode, i.phase, about, i.question.objects, i.question.step) for i in items]
    records = []
    for row, query, worth in zip(rows, queries, expected_information(observer, queries), strict=True):
        phase, step, best = query.episode.phases[query.phase], query.step or 0, ranked(worth)[0]
        event, chosen = phase.events[step], int(sample.answers.value[row])
        tried = phase.name, step + 1, spell(event.objects), int(event.outcome), worth[chosen]
        records.append((*tried, spell(members(best, query.objects)), worth.max()))
    columns = ["phase", "step", "test", "outcome", "information", "best_test", "best"]
    return pd.DataFrame(records, pd.Index(rows, int), columns).astype({"information": float, "best": float})


def _log_probabilities(sample: Sample, model: Model) -> Array:
    """Each answer's. Tests are a softmax over information, as sharp as suits each group best."""
    model = load_model(model, "informative_tests")
    likelihood = Prepared(model, sample.items, sample.study.scale).likelihood(sample.answers)
    logs = likelihood.log_probability(model.batch({"test_sharpness": _SHARPNESS}), None)
    logs = np.array([np.bincount(likelihood.row, own[likelihood.unit] * likelihood.weight) for own in logs])
    best = np.array([np.bincount(sample.group, own) for own in logs]).argmax(0)
    return logs[best[sample.group], np.arange(len(sample.group))]


def _summaries(rows: pd.DataFrame, by: list[str], logs: pd.DataFrame, names: list[str]) -> list[Record]:
    records = []
    for key, own in rows.sort_values("person").groupby(by, sort=False):
        people, possible = own["person"].nunique(), own["best"].sum()
        totals = logs.loc[own.index].sum()
        record = dict(zip(by, key, strict=True)) | ({} if "person" in by else {"people": people})
        records.append(
            record
            | {
                "judgments": int(own["judged"].count()),
                "accuracy": float(own["judged"].mean()),
                "rule_accuracy": float(own["ruled"].mean()),
                "tests": float(own["best"].count() / people),
                "information": float(own["information"].mean()),
                "best": float(own["best"].mean()),
                "efficiency": float(own["information"].sum() / possible) if possible > 1e-9 else np.nan,
                "better_prior": names[totals.argmax()] if (totals > totals.max() - 1e-6).sum() == 1 else None,
            }
        )
    return records


def _priors(rows: pd.DataFrame, logs: pd.DataFrame, names: list[str]) -> list[Record]:
    """Log probabilities summed over each group's logs, and their differences from the best prior's."""
    records = []
    for group, own in rows.sort_values("person").groupby("group", sort=False):
        scores, is_test = logs.loc[own.index], own["best"].notna()
        for index, name in enumerate(names):
            gaps = (scores[index] - scores[scores.sum().argmax()]).groupby(own["person"]).sum()
            records.append(
                {
                    "group": group,
                    "model": name,
                    "answers": float(scores[index][~is_test].sum()),
                    "tests": float(scores[index][is_test].sum()),
                    "log_probability": float(scores[index].sum()),
                    "difference": float(gaps.sum()),
                    "se": float(gaps.std() * np.sqrt(len(gaps))),
                }
            )
    return records
