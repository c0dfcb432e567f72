"""Scoring logs of tests and answers, whether an agent's or a person's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from blicket.analysis.suggest import About, expected_information, load_testable, ranked
from blicket.errors import BlicketError, at, checks_arguments
from blicket.files import FilePath
from blicket.fitting.dataset import Dataset, make_dataset
from blicket.fitting.objective import Objective
from blicket.fitting.patterns import one_hot
from blicket.fitting.search import maximise
from blicket.fitting.sources import ModelSource, list_sources, load_model
from blicket.inference.arrays import Array
from blicket.models.bound import BoundModel
from blicket.models.learner import Query
from blicket.models.model import Model
from blicket.models.response_models.choices import TEST_SHARPNESS
from blicket.responses.formats import open_sheets
from blicket.responses.layout import header_scorer
from blicket.responses.mapping import MappingSource, load_mapping
from blicket.responses.questions import Questions
from blicket.responses.reading import ResponsesSource, read_responses
from blicket.responses.sources import Files, source_name
from blicket.responses.table import Responses
from blicket.results import Record, Result, Table
from blicket.study import Study, StudySource
from blicket.study.machine import MACHINE
from blicket.study.notation import members, spell
from blicket.study.questions import JUDGMENT, RULE, TEST
from blicket.text import fold

NEEDED = "true_needed"  # the column with how many blickets the machine needs


class Scores(Result):
    """The result of `score`."""

    scores, priors, people, tests = Table(), Table(), Table(), Table()


@checks_arguments
def score(
    study: StudySource,
    responses: ResponsesSource,
    events: FilePath | pd.DataFrame | None = None,
    *,
    model: ModelSource = "threshold",
    about: About = "both",
    priors: Iterable[ModelSource] = MACHINE.presets,
    mapping: MappingSource | None = None,
    **values: float,
) -> Scores:
    """Accuracy, information against the best possible test, and which prior explains the log better.

    Parameters
    ----------
    study
        The task that was set.
    responses, events, mapping
        The final answers and the tests, as `read_responses` takes them. Accuracy needs the truth beside the
        answers: a column of 1 or 0 for each object (`true_A`), and `true_needed` for the rule.
    model, about, **values
        The observer whose expected information, as in `suggest`, values each test before its outcome.
    priors
        The models to weigh as explanations of the log.

    Returns
    -------
    Scores
        The tables `scores` (by group), `priors`, `people` and `tests`.

    Examples
    --------
    >>> import blicket, pandas as pd
    >>> study = {"conditions": {"task": {"phases": [{"events": "A+ B-"}]}}}
    >>> log = pd.DataFrame({"participant": [1], "A": [1], "B": [1], "true_A": [1], "true_B": [0]})
    >>> blicket.score(study, log).scores["accuracy"].tolist()
    [0.5]
    """
    study = load_testable(study)
    observer = load_model(model, study=study).set(**values)
    data = read_responses(
        responses, study, events=events, mapping=mapping, covariates=_truth_columns(responses, study, mapping)
    )
    data.need_people("scoring")
    dataset = make_dataset(data)
    rows = pd.DataFrame({"group": np.array(dataset.groups)[dataset.group], "person": dataset.person + 1})
    with at(data.source):
        rows["judged"], rows["ruled"] = _mark_answers(dataset)
    with at(study.source):
        tests = _tests(dataset, observer, about)
        rivals = [load_model(p, study=study) for p in list_sources(priors)]
        explained = [_log_probabilities(dataset, rival) for rival in rivals]
    rows = rows.join(tests)
    logs = pd.DataFrame(dict(enumerate(explained)), rows.index)
    names = [rival.name for rival in rivals]
    listed = rows.loc[tests.index, ["group", "person", *tests.columns]].astype({"step": int, "outcome": int})
    tables = {
        "scores": list(_summaries(rows, ["group"], logs, names)),
        "priors": list(_priors(rows, logs, names)),
        "people": list(_summaries(rows, ["group", "person"], logs, names)),
        "tests": listed.sort_values("person", kind="stable").to_dict("records"),
    }
    notes = list(dataset.notes)
    if rows["judged"].isna().all():
        notes.append("There is no accuracy without the truth. Add a column for each object, such as true_A.")
    elif silent := int((rows.groupby("person")["judged"].count() == 0).sum()):
        notes.append(f"Accuracy leaves out those who judged no object: {silent}.")
    if tests.empty:
        notes.append("No tests were chosen by those scored. Give them in a table of events.")
    return Scores(tables, tuple(notes))


def _truth_columns(source: ResponsesSource, study: Study, mapping: MappingSource | None) -> list[str]:
    if source is None or isinstance(source, Responses):
        return []
    questions = Questions(study)
    finder = header_scorer(load_mapping(mapping, questions), questions)
    with at(source_name(source, "responses")):
        header = {fold(name): name for sheet in open_sheets(source, finder, Files()) for name in sheet.names}
    wanted = {fold(f"true_{name}") for c in study.conditions for name in c.objects(len(c.phases) - 1)}
    return [name for key, name in header.items() if key in {*wanted, NEEDED}]


def _mark_answers(dataset: Dataset) -> tuple[Array, Array]:
    """For each answer, whether it judges an object rightly and whether it names the rule; else NaN."""
    truth = {fold(name): column for name, column in dataset.covariates.items()}
    judged, ruled = np.full((2, len(dataset.group)), np.nan)
    middle = np.mean(dataset.study.scale or (0, 1))
    for row, (index, value) in enumerate(zip(dataset.answers.item, dataset.answers.value, strict=True)):
        episode, phase, question = dataset.items[index]
        name = NEEDED if question.type == RULE else fold(f"true_{question.label}")
        # The truth is about the last phase's objects; an earlier phase's A is another object.
        if name not in truth or np.isnan(true := truth[name][row]):
            continue
        if question.type == RULE:
            if true < 1 or true % 1:
                raise BlicketError(f"{NEEDED} cannot be {true:g}. Give the blickets needed, such as 1 or 2.")
            ruled[row] = value == min(true, 3) - 1
        elif question.type == JUDGMENT and phase in episode.run(len(episode.phases) - 1):
            if true not in (0, 1):
                raise BlicketError(f"true_{question.label} cannot be {true:g}. Give 1 for a blicket, else 0.")
            judged[row] = value > middle if true else value < middle
    return judged, ruled


def _tests(dataset: Dataset, observer: Model, about: About) -> pd.DataFrame:
    """A row for each answer that is a test, under that answer's index."""
    asked = dataset.answers.item
    rows = [
        row for row in np.argsort(asked, kind="stable") if dataset.items[asked[row]].question.type == TEST
    ]
    items = [dataset.items[asked[row]] for row in rows]
    queries = [Query(i.episode, i.phase, about, i.question.objects, i.question.step) for i in items]
    records = []
    for row, query, worth in zip(rows, queries, expected_information(observer, queries), strict=True):
        phase, step, best = query.episode.phases[query.phase], query.step or 0, ranked(worth)[0]
        event, chosen = phase.events[step], int(dataset.answers.value[row])
        tried = phase.name, step + 1, spell(event.objects), int(event.outcome), worth[chosen]
        records.append((*tried, spell(members(best, query.objects)), worth.max()))
    columns = ["phase", "step", "test", "outcome", "information", "best_test", "best"]
    return pd.DataFrame(records, pd.Index(rows, int), columns).astype({"information": float, "best": float})


def _log_probabilities(dataset: Dataset, model: Model) -> Array:
    """Each answer's by itself. Tests are a softmax over information, with each group's maximum likelihood sharpness."""
    model = load_model(model, "informative_tests")
    sharpness = replace(TEST_SHARPNESS, low=0, free=True)
    model = replace(model.fix(*model.names), shared=frozenset()).having(sharpness).set(person_sd=0)
    objective = Objective(BoundModel(model, dataset.study, dataset.items), dataset, prior_weight=0)
    start = np.tile(objective.design.start, (1, objective.design.blocks, 1))
    x, _ = maximise(objective, objective.weights(), start, tolerance=1e-8)
    rows = np.arange(len(dataset.group))
    return objective.log_likelihoods(
        x, objective.weights(one_hot(rows)), objective.search, np.zeros_like(rows)
    )


def _summaries(rows: pd.DataFrame, by: list[str], logs: pd.DataFrame, names: list[str]) -> Iterator[Record]:
    for key, own in rows.sort_values("person").groupby(by, sort=False):
        people, possible = own["person"].nunique(), own["best"].sum()
        totals = logs.to_numpy()[own.index].sum(0)
        record = dict(zip(by, key, strict=True)) | ({} if "person" in by else {"people": people})
        record |= {
            "judgments": int(own["judged"].count()),
            "accuracy": float(own["judged"].mean()),
            "rule_accuracy": float(own["ruled"].mean()),
            "tests": float(own["best"].count() / people),
            "information": float(own["information"].mean()),
            "best": float(own["best"].mean()),
            "efficiency": float(own["information"].sum() / possible) if possible > 1e-9 else np.nan,
            "better_prior": names[totals.argmax()] if (totals > totals.max() - 1e-6).sum() == 1 else None,
        }
        yield record


def _priors(rows: pd.DataFrame, logs: pd.DataFrame, names: list[str]) -> Iterator[Record]:
    """Log probabilities summed over each group's logs, and their differences from the best prior's."""
    for group, own in rows.sort_values("person").groupby("group", sort=False):
        scores, is_test = logs.loc[own.index], own["best"].notna()
        for index, name in enumerate(names):
            gaps = (scores[index] - scores[scores.sum().argmax()]).groupby(own["person"]).sum()
            yield {
                "group": group,
                "model": name,
                "answers": float(scores[index][~is_test].sum()),
                "tests": float(scores[index][is_test].sum()),
                "log_probability": float(scores[index].sum()),
                "difference": float(gaps.sum()),
                "se": float(gaps.std() * np.sqrt(len(gaps))),
            }
