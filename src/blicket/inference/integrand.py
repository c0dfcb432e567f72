"""The input of exact inference: events as bit masks, and the propositions whose probabilities are wanted.

Objects that share no event, directly or through others, have independent likelihoods given the form's
parameters. So the likelihood is factorised into connected components, which are enumerated one at a time.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple


class Component(NamedTuple):
    """Objects that must be enumerated together, and their events. Bit i of a mask is object i."""

    size: int
    events: tuple[tuple[int, bool, float], ...] = ()  # the mask of objects on the machine, outcome, weight
    told: int = 0  # the mask of objects whose labels are known
    told_blickets: int = 0  # the mask of those that are blickets


class Proposition(NamedTuple):
    """Something whose posterior probability is wanted.

    - `pattern`: among the objects in `mask`, the blickets are just those in `value`.
    - `activates`: the objects in `mask` would activate the machine.
    - `rule`: the machine's rule is number `value`.
    """

    kind: Literal["pattern", "activates", "rule"]
    mask: int = 0
    value: int = 0

    @property
    def terms(self) -> int:
        """How many sums over assignments it needs: for `activates`, one for each count of blickets on."""
        return {"pattern": 1, "activates": self.mask.bit_count() + 1, "rule": 0}[self.kind]


@dataclass(frozen=True)
class Integrand:
    """All that has been seen at one moment. The propositions are about the last component."""

    components: tuple[Component, ...]
    sorted_counts: tuple[float, float] = (0, 0)  # the blickets and non-blickets that were sorted in view
    propositions: tuple[Proposition, ...] = ()
    # `events` and `widest`, where its grid must serve longer evidence too.
    at_least: tuple[float, int] = (0, 0)

    @cached_property
    def objects(self) -> int:
        return sum(component.size for component in self.components)

    @cached_property
    def events(self) -> float:
        """The number of events, each counted by its weight."""
        return max(sum(weight for own in self.components for _, _, weight in own.events), self.at_least[0])

    @cached_property
    def widest(self) -> int:
        """The most objects that are on the machine at once, in an event or a proposition."""
        masks = [mask for component in self.components for mask, _, _ in component.events]
        masks += [mask for kind, mask, _ in self.propositions if kind == "activates"]
        return max([self.at_least[1], *(mask.bit_count() for mask in masks)])

    @property
    def asks_rule(self) -> bool:
        return any(proposition.kind == "rule" for proposition in self.propositions)


def connected_components[T](factors: Mapping[T, set[Any]]) -> list[list[T]]:
    """The connected components of a bipartite graph, given each item's factors (such as an object's events).

    SciPy has this, but importing it would double our start-up time.
    """
    found: list[tuple[list[T], set[Any]]] = []
    for item, own in factors.items():
        joined = [(items, shared) for items, shared in found if shared & own]
        found = [(items, shared) for items, shared in found if not shared & own]
        members = [other for items, _ in joined for other in items]
        found.append(([*members, item], own.union(*(shared for _, shared in joined))))
    return [items for items, _ in found]
