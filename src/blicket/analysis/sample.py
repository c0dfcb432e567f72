"""Responses as the arrays that models read, and their resampling."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from blicket.errors import BlicketError
from blicket.inference.arrays import Array
from blicket.models.rules import Answers, Item, distinct
from blicket.study import Study

if TYPE_CHECKING:
    from blicket.responses.table import Responses


@dataclass(frozen=True, eq=False)
class Sample:
    """Answers to `items`. `group`, `person` and each covariate have an entry for each answer.

    Rows, groups and individuals are in an order that depends on the answers alone, and not on the file's order
    or on any name, so that a seed always gives the same resamples and folds.
    """

    study: Study
    items: list[Item]
    answers: Answers
    groups: list[str]
    group: Array
    person: Array  # the code in `Responses`; -1 in a summary
    individual: Array  # from 0 up, and the same for one person in several groups
    covariates: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def has_people(self) -> bool:
        return bool(self.person[0] >= 0)

    @property
    def condition(self) -> Array:
        """Each answer's condition, by its place in the study."""
        places = {condition.name: place for place, condition in enumerate(self.study.conditions)}
        return np.array([places[item.episode.name] for item in self.items])[self.answers.item]

    def strata(self) -> Array:
        """A code for each individual, the same for those whom the design makes exchangeable.

        Cells of groups by conditions that share someone, as within subjects, are one stratum. Those who would be
        alone in theirs, and so never be resampled, are put together.
        """
        cell, _ = distinct(self.group, self.condition)
        count = self.individual.max() + 1
        component = np.arange(cell.max() + 1)
        while True:  # the lowest code spreads through each connected component
            stratum = np.full(count, len(component))
            np.minimum.at(stratum, self.individual, component[cell])
            if (stratum[self.individual] == component[cell]).all():
                break
            np.minimum.at(component, cell, stratum[self.individual])
        group = np.zeros(count, int)
        np.maximum.at(group, self.individual, self.group)
        return distinct(np.where(np.bincount(stratum)[stratum] > 1, stratum, -1 - group))[0]

    def resamples(self, row: Array, weight: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Bootstrap weights for entries that each give some `weight` to a `row` of the answers.

        People are resampled within their strata. Summaries have no people, so each cell's
        answers are resampled by themselves, or, where a cell is only a mean, the group's cells.
        """
        if self.has_people:
            stratum = self.strata()
            order, sizes, owner = (
                np.argsort(stratum, kind="stable"),
                np.bincount(stratum),
                self.individual[row],
            )
            start, size = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
            for _ in range(count):
                yield weight * np.bincount(order[start + rng.integers(size)], minlength=len(order))[owner]
            return
        only_mean = weight != self.answers.count[row]
        only_mean &= np.isnan(self.answers.sd[row])
        cell, _ = distinct(self.group[row], np.where(only_mean, -1, self.answers.item[row]))
        drawn = np.empty((count, len(row)))
        for entries in (np.flatnonzero(cell == code) for code in range(cell.max() + 1)):
            total = weight[entries].sum()
            drawn[:, entries] = rng.multinomial(round(total), weight[entries] / total, count)
        yield from drawn


def sample_of(responses: "Responses") -> Sample:
    """The answers that models can score, with notes on any that they cannot."""
    table, study, notes = responses.answers, responses.study, list(responses.notes)
    empty = table["question"].isin(["make_go", "stop"]) & (table["value"] == 0)
    if empty.any():
        notes.append(
            f"Choices of no object are left out, since models choose at least one: {table['count'][empty].sum():g}."
        )
        table = table[~empty]
    if table.empty:
        raise BlicketError(f"{responses.source}: has no answers that a model can score. See `summarize`.")
    if not responses.has_people:
        notes.append("These are summaries without people in them, so cells are treated as independent.")

    person, trial = table["person"].to_numpy(), table["trial"].to_numpy()
    owner = np.where(np.isin(person, list(responses.episodes)), person, -1)
    step = np.where(table["question"] == "test", trial, -1)
    places = [table[name].astype("category").cat for name in ("condition", "phase", "question")]
    item, keys = distinct(owner, *(place.codes.to_numpy() for place in places), step)
    items = []
    for who, condition, phase, label, when in zip(*(key.tolist() for key in keys), strict=True):
        episode = responses.episodes[who] if who >= 0 else study[places[0].categories[condition]]
        index = [p.name for p in episode.phases].index(places[1].categories[phase])
        asked = (places[2].categories[label], when if when >= 0 else None)
        items.append(
            Item(
                episode, index, next(q for q in episode.phases[index].questions if (q.label, q.step) == asked)
            )
        )
    places_in_study = {condition.name: place for place, condition in enumerate(study.conditions)}
    ranks = np.array(
        [(places_in_study[e.name], phase, e.phases[phase].questions.index(q)) for e, phase, q in items]
    )
    value, count, sd = (table[name].to_numpy(float) for name in ("value", "count", "sd"))
    covariates = {str(name): column.to_numpy(float)[person] for name, column in responses.covariates.items()}

    content = _checksums(*ranks[item].T, trial, value, count, sd)
    group, names = table["group"].factorize()
    sizes = np.bincount(group, count)
    means = (np.bincount(group, count * value) / sizes).round(9)
    group, by_mean = _ranked(group, -means, _summed(group, content))
    individual = table.get("individual", table["person"]).factorize()[0]
    content = _checksums(content, group)
    ties = [_summed(individual, _checksums(column)) for column in covariates.values()]
    individual, _ = _ranked(individual, _summed(individual, content), *ties)

    # Items go in the study's order. Those of a person's own episode follow that person's place.
    owners = np.full(len(items), -1)
    owners[item[owner >= 0]] = (individual * len(names) + group)[owner >= 0]
    item, order = _ranked(item, ranks[:, 0], owners, ranks[:, 1], ranks[:, 2])
    rows = np.lexsort([value, trial, item, individual, group])
    sitting = distinct(group, individual, trial)[0] if responses.has_people else person
    return Sample(
        study,
        [items[index] for index in order],
        Answers(item, value, sitting, count, sd).where(rows),
        [str(names[index]) for index in by_mean],
        group[rows],
        person[rows],
        individual[rows],
        {name: column[rows] for name, column in covariates.items()},
        tuple(notes),
    )


def _checksums(*columns: Array) -> Array:
    from pandas import DataFrame
    from pandas.util import hash_pandas_object

    return hash_pandas_object(DataFrame(dict(enumerate(columns))), index=False).to_numpy()


def _summed(codes: Array, checksums: Array) -> Array:
    """A checksum for each code that does not depend on the order of its rows."""
    sums = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(sums, codes, checksums)
    return sums


def _ranked(codes: Array, *keys: Array) -> tuple[Array, Array]:
    """The codes renumbered in the order of their keys, and the old code of each new one."""
    order = np.lexsort(keys[::-1])
    return np.argsort(order)[codes], order
