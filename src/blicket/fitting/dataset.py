"""Responses as the arrays that models read, in a canonical order.

Rows, groups and individuals are ordered by the answers alone, and not by the file's order or by any name, so
that a seed always gives the same resamples and folds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.response_models.base import Answers, factorize
from blicket.study import Item, Study
from blicket.study.questions import TEST, Choice

if TYPE_CHECKING:
    from pandas import DataFrame

    from blicket.responses.table import Responses


@dataclass(frozen=True, eq=False)
class Dataset:
    """Answers to `items`. `group`, `person`, `individual`, `trial` and each covariate have an entry for each answer.

    A *person* is one ID in one group. An *individual* is the unit that is resampled or held out: the same for a
    person who is in several groups, as in a longitudinal study.
    """

    study: Study
    items: list[Item]
    answers: Answers
    groups: list[str]
    group: Array
    person: Array  # the code in `Responses`; -1 in a summary
    individual: Array  # from 0 up
    trial: Array
    covariates: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def condition(self) -> Array:
        """Each answer's condition, by its place in the study."""
        places = {condition.name: place for place, condition in enumerate(self.study.conditions)}
        return np.array([places[item.episode.name] for item in self.items])[self.answers.item]

    def where(self, rows: Array) -> Dataset:
        """These rows, which may repeat."""
        columns = {name: getattr(self, name)[rows] for name in ("group", "person", "individual", "trial")}
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        return replace(self, answers=self.answers.where(rows), covariates=covariates, **columns)

    def answer_types(self) -> tuple[list[str], Array]:
        """The names of the question types that were answered, and each answer's index among them."""
        by_item = [self.study.answer_type(item.question).name for item in self.items]
        names, codes = np.unique(by_item, return_inverse=True)
        return names.tolist(), codes[self.answers.item]

    def strata(self) -> Array:
        """Each individual's stratum, within which folds are balanced: (individuals,).

        A stratum is one group in one condition. Where individuals are in several, it is a connected component of those.
        A group's individuals who are alone in theirs are pooled.
        """
        from scipy.sparse import coo_array, csgraph

        arm, (arm_group, _) = factorize(self.group, self.condition)
        took_part = coo_array((np.ones(len(arm)), (self.individual, arm))).tocsr()
        _, component = csgraph.connected_components(took_part.T @ took_part, directed=False)
        first_arm = took_part.indices[took_part.indptr[:-1]]
        stratum = component[first_arm]
        return factorize(np.where(np.bincount(stratum)[stratum] > 1, stratum, -1 - arm_group[first_arm]))[0]


def make_dataset(responses: Responses) -> Dataset:
    """The answers that models can score, with notes on any that they cannot."""
    table, notes = _scorable(responses)
    items, item, owner = _items(table, responses)
    places = {condition.name: place for place, condition in enumerate(responses.study.conditions)}
    # (items, 3): the places of an item's condition in the study, its phase, and its question in that phase
    ranks = np.array([(places[e.name], phase, e.phases[phase].questions.index(q)) for e, phase, q in items])
    person, trial = table["person"].to_numpy(), table["trial"].to_numpy()
    value, people = table["value"].to_numpy(float), table["count"].to_numpy(float)
    covariates, on_covariates = _covariates(table, responses)

    # Groups go by their mean answer, and individuals by a checksum of all that they gave.
    content = _checksums(*ranks[item].T, trial, value, people, table["sd"].to_numpy(float))
    group, names = table["group"].factorize()
    means = (np.bincount(group, people * value) / np.bincount(group, people)).round(9)
    group, group_order = _renumbered(group, -means, _summed(group, content))
    individual = table["individual"].factorize()[0]
    keys = [_checksums(content, group), *map(_checksums, covariates.values())]
    individual, _ = _renumbered(individual, *(_summed(individual, key) for key in keys))
    # Items go in the study's order. Those of a person's own episode follow that person's place.
    owners = np.full(len(items), -1)
    owners[item[owner >= 0]] = (individual * len(names) + group)[owner >= 0]
    item, item_order = _renumbered(item, ranks[:, 0], owners, ranks[:, 1], ranks[:, 2])

    rows = np.lexsort([value, trial, item, individual, group])
    sitting = factorize(group, individual, trial)[0] if responses.has_people else person
    items = [items[index] for index in item_order]
    numeric = np.array([responses.study.answer_type(own.question).is_numeric for own in items])
    is_mean = numeric[item] & table["sd"].isna().to_numpy() & (not responses.has_people)
    return Dataset(
        responses.study,
        items,
        Answers(item, value, sitting, people, is_mean).where(rows),
        [str(names[index]) for index in group_order],
        group[rows],
        person[rows],
        individual[rows],
        trial[rows],
        {name: column[rows] for name, column in covariates.items()},
        (*notes, *on_covariates),
    )


def _covariates(table: DataFrame, responses: Responses) -> tuple[dict[str, Array], list[str]]:
    """Each answer's covariates, with its group's mean for a person who lacks one, and notes on those.

    Leaving such people out would lower the AIC of a trend, whether or not it was real.
    """
    groups, filled, notes = table.groupby("person")["group"].first(), {}, []
    for name, column in responses.covariates.items():
        own = column.loc[groups.index]
        if lacking := int(own.isna().sum()):
            notes.append(
                f'In a trend, the {lacking} person(s) with no "{name}" stand at their group\'s mean.'
            )
        own = own.fillna(own.groupby(groups, observed=True).transform("mean"))
        filled[str(name)] = own.loc[table["person"]].to_numpy(float)
    return filled, notes


def _scorable(responses: Responses) -> tuple[DataFrame, tuple[str, ...]]:
    """The table of answers as models can score them, and notes on what was done to it.

    Choices of no object are dropped, and a summary's mean and standard deviation become two weighted points.
    """
    from pandas import concat

    table, notes = responses.answers, list(responses.notes)
    types = [
        each for each in responses.study.task.question_types if isinstance(each, Choice) and each.first_code
    ]
    if (empty := table["question"].isin([each.name for each in types]) & (table["value"] == 0)).any():
        count, table = table["count"][empty].sum(), table[~empty]
        notes.append(f"Choices of no object are left out, since models choose at least one: {count:g}.")
    if table.empty:
        raise BlicketError(f"{responses.source}: has no answers that a model can score. See `summarize`.")
    if not responses.has_people:
        notes.append("These are summaries without people in them, so cells are treated as independent.")
        # Half the people on either side of the mean have the same two moments, and so the same normal likelihood.
        spread = table[table["sd"].notna()]
        offset, half = spread["sd"] * np.sqrt(1 - 1 / spread["count"]), spread["count"] / 2
        points = [spread.assign(value=spread["value"] + side * offset, count=half) for side in (-1, 1)]
        table = concat([table[table["sd"].isna()], *points])
    return table, tuple(notes)


def _items(table: DataFrame, responses: Responses) -> tuple[list[Item], Array, Array]:
    """The distinct items, each answer's index among them, and each answer's owner.

    The owner is the person whose own episode the item is in, or -1 where it is in a condition that people share.
    """
    person = table["person"].to_numpy()
    owner = np.where(np.isin(person, list(responses.episodes)), person, -1)
    steps = np.where(table["question"] == TEST.name, table["trial"], -1)
    columns = [table[name].astype("category").cat for name in ("condition", "phase", "question")]
    item, (owners, *codes, steps) = factorize(owner, *(column.codes.to_numpy() for column in columns), steps)
    names = (column.categories[own] for column, own in zip(columns, codes, strict=True))
    conditions, items = {condition.name: condition for condition in responses.study.conditions}, []
    for who, step, condition, phase, label in zip(owners, steps, *names, strict=True):
        episode = responses.episodes[who] if who >= 0 else conditions[condition]
        index, asked = [p.name for p in episode.phases].index(phase), (label, step if step >= 0 else None)
        question = next(q for q in episode.phases[index].questions if (q.label, q.step) == asked)
        items.append(Item(episode, index, question))
    return items, item, owner


def _checksums(*columns: Array) -> Array:
    """A hash of each row of the columns."""
    from pandas import DataFrame, util

    return util.hash_pandas_object(DataFrame(dict(enumerate(columns))), index=False).to_numpy()


def _summed(codes: Array, checksums: Array) -> Array:
    """For each code, the sum of its rows' checksums, which does not depend on their order."""
    sums = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(sums, codes, checksums)
    return sums


def _renumbered(codes: Array, *keys: Array) -> tuple[Array, Array]:
    """Renumber codes so that they sort by the keys (an entry for each code). Also gives each new code's old one."""
    order = np.lexsort(keys[::-1])
    return np.argsort(order)[codes], order
