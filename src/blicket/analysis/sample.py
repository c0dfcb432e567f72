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
    """Answers to `items`. `group`, `person` and each covariate have an entry for each answer."""

    study: Study
    items: list[Item]
    answers: Answers
    groups: list[str]
    group: Array
    person: Array  # -1 in a summary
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

    def people(self) -> tuple[Array, Array]:
        """Each answer's person as a code without gaps, and each person's group and first condition as one code."""
        _, first, person = np.unique(self.person, return_index=True, return_inverse=True)
        return person, distinct(self.group[first], self.condition[first])[0]

    def resamples(self, row: Array, weight: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Bootstrap weights for entries that each give some `weight` to a `row` of the answers.

        People are resampled within their group and condition. Summaries have no people, so each cell's
        answers are resampled by themselves, or, where a cell is only a mean, the group's cells.
        """
        if self.has_people:
            person, stratum = self.people()
            order, sizes, owner = np.argsort(stratum, kind="stable"), np.bincount(stratum), person[row]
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
    # Items go in the study's order, whatever the order of the file.
    names = [condition.name for condition in study.conditions]
    ranks = [
        (names.index(e.name), who, phase, e.phases[phase].questions.index(q))
        for (e, phase, q), who in zip(items, keys[0].tolist(), strict=True)
    ]
    order = sorted(range(len(items)), key=ranks.__getitem__)

    group, groups = table["group"].factorize()
    sitting = person.astype(int) * (int(trial.max()) + 1) + trial if responses.has_people else person
    value, count, sd = (table[name].to_numpy(float) for name in ("value", "count", "sd"))
    return Sample(
        study,
        [items[index] for index in order],
        Answers(np.argsort(order)[item], value, sitting, count, sd),
        [str(name) for name in groups],
        group,
        person,
        {str(name): column.to_numpy(float)[person] for name, column in responses.covariates.items()},
        tuple(notes),
    )
