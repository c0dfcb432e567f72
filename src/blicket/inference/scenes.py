"""What the engine integrates: evidence as bit masks, and the probabilities wanted from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple


class Block(NamedTuple):
    """Objects that must be enumerated together. Bit i of a mask is object i."""

    size: int
    events: tuple[tuple[int, bool, float], ...] = ()  # mask, outcome, weight
    told: int = 0  # the mask of objects whose labels are known
    told_blickets: int = 0


class Row(NamedTuple):
    """A probability wanted: that the masked objects have the labels in `value` (`pattern`), that they
    activate the machine (`activates`), or that the machine's rule is number `value` (`rule`)."""

    kind: Literal["pattern", "activates", "rule"]
    mask: int = 0
    value: int = 0


@dataclass(frozen=True)
class Scene:
    """All the evidence at one moment. The rows are about the last block."""

    blocks: tuple[Block, ...]
    blickets: float = 0  # sorted in view
    non_blickets: float = 0
    rows: tuple[Row, ...] = ()

    @cached_property
    def objects(self) -> int:
        return sum(block.size for block in self.blocks)

    @cached_property
    def events(self) -> float:
        """The number of events, each counted by its weight."""
        return sum(weight for block in self.blocks for _, _, weight in block.events)

    @cached_property
    def widest(self) -> int:
        """The most objects that are on the machine at once, in an event or a question."""
        masks = [mask for block in self.blocks for mask, _, _ in block.events]
        masks += [row.mask for row in self.rows if row.kind == "activates"]
        return max((mask.bit_count() for mask in masks), default=0)

    @cached_property
    def asks_rule(self) -> bool:
        return any(row.kind == "rule" for row in self.rows)
