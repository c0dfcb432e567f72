"""From phases with named objects to the engine's scenes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from blicket.errors import BlicketError
from blicket.inference.assignments import MAX_LINKED, too_varied
from blicket.inference.scenes import Block, Scene
from blicket.study import Event, Phase

_SMALL = 5  # objects; splitting so few saves nothing
_MAX_BITS = 62
_TOO_LARGE = 'Use fewer, or sample with the part "+mcmc", as in --model children+mcmc.'


@dataclass
class Run:
    """The evidence about one set of objects. Each event has a weight."""

    events: list[tuple[Event, float]] = field(default_factory=list)
    told: dict[str, bool] = field(default_factory=dict)

    @property
    def objects(self) -> list[str]:
        """Those that have been tested or told, in order of appearance."""
        return list(
            dict.fromkeys([*(name for event, _ in self.events for name in event.objects), *self.told])
        )


def runs(phases: Sequence[Phase], memory: float = 1) -> list[Run]:
    """The evidence for each fresh set of objects.

    `memory` weighs a phase once more for each later phase that has events.
    """
    found: list[Run] = []
    for index, phase in enumerate(phases):
        later = {other.name for other in phases[index + 1 :] if other.events} - {phase.name}
        for _ in range(phase.repeat):
            if not phase.same_objects:
                found.append(Run())
            found[-1].events += [(event, phase.weight * memory ** len(later)) for event in phase.events]
            found[-1].told.update(phase.told)
    return found


class Evidence:
    """What has been seen up to one moment, split into blocks of objects that share events.

    With `whole`, the objects of a run stay together, as a form that counts all its blickets needs.
    """

    def __init__(self, phases: Sequence[Phase], memory: float, whole: bool) -> None:
        self.whole = whole
        *earlier, self.run = runs(phases, memory)
        self.earlier = tuple(block for run in earlier for _, block in self._split(run))
        self.current = self._split(self.run)
        self.blickets = sum(phase.weight * phase.blickets for phase in phases)
        self.non_blickets = sum(phase.weight * phase.non_blickets for phase in phases)
        self._scenes: dict[tuple[str, ...], Scene] = {}

    def about(self, objects: Iterable[str]) -> tuple[Scene, tuple[str, ...]]:
        """The scene whose last block has these objects, untested ones added, and that block's objects."""
        asked = dict.fromkeys(objects)
        touched = [self.whole or not asked.keys().isdisjoint(names) for names, _ in self.current]
        if not asked and touched:
            touched[-1] = True
        linked = [
            name for (names, _), used in zip(self.current, touched, strict=True) if used for name in names
        ]
        names = tuple(dict.fromkeys([*linked, *asked]))
        if names not in self._scenes:
            others = sorted(block for (_, block), used in zip(self.current, touched, strict=True) if not used)
            # An event with nothing on the machine goes with the first block.
            focus = dict(self.current).get(names) or _block(self.run, names, bool(touched) and touched[0])
            self._scenes[names] = Scene((*self.earlier, *others, focus), self.blickets, self.non_blickets)
        return self._scenes[names], names

    def _split(self, run: Run) -> list[tuple[tuple[str, ...], Block]]:
        objects = run.objects
        parts = [tuple(objects)] if objects or run.events else []
        if len(objects) > _SMALL and not self.whole:
            group = {name: frozenset([name]) for name in objects}
            for event in {event for event, _ in run.events}:
                linked = frozenset().union(*(group[name] for name in event.objects))
                group.update(dict.fromkeys(linked, linked))
            parts = [tuple(sorted(linked, key=objects.index)) for linked in dict.fromkeys(group.values())]
        return [(names, _block(run, names, empty=not index)) for index, names in enumerate(parts)]


def mask(objects: Iterable[str], names: Sequence[str]) -> int:
    return sum(1 << names.index(name) for name in objects)


def _block(run: Run, names: tuple[str, ...], empty: bool) -> Block:
    told = [name for name in names if name in run.told]
    if len(names) - len(told) > MAX_LINKED or len(names) > _MAX_BITS:
        raise BlicketError(
            f"{len(names)} objects are linked by events or questions, and the exact model's limit is "
            f"{MAX_LINKED}. {_TOO_LARGE}"
        )
    bits = {name: 1 << bit for bit, name in enumerate(names)}
    events = [
        (sum(map(bits.__getitem__, event.objects)), event.outcome, weight)
        for event, weight in run.events
        if weight and (event.objects[0] in bits if event.objects else empty)
    ]
    block = Block(len(names), tuple(events), mask(told, names), mask((n for n in told if run.told[n]), names))
    if len(names) > _SMALL and too_varied(block):
        raise BlicketError(
            f"{len(names)} linked objects, with so many on the machine at once or with events of so many "
            f"weights, would need more than 1 GB of tables. {_TOO_LARGE}"
        )
    return block
