"""The colour of each group or learner, which the page, the report and the plots share."""

from collections.abc import Iterable
from zlib import crc32

# These stay apart under the three kinds of colour blindness, and none is a colour that a ball can have.
WINE, TURQUOISE, LAVENDER, OLIVE, INDIGO, PEACH = GROUP_COLOURS = (
    "#9C1F5B",
    "#35B5C4",
    "#A99BF5",
    "#8C9A2B",
    "#332288",
    "#F2A48A",
)
_USUAL = {"children": WINE, "adults": TURQUOISE, "infants": LAVENDER, "all": TURQUOISE}
_PLURALS = {"child": "children", "adult": "adults", "infant": "infants"}
_SPARE = (OLIVE, INDIGO, PEACH, LAVENDER)


def group_colours(names: Iterable[str]) -> dict[str, str]:
    """Each name's colour, as `#RRGGBB`, whatever the order of the names.

    Children and adults always have theirs. Any other name has one that follows from its spelling, and gives way
    only if another of these names has it. Colours repeat only when there are more than six names.
    """
    names = list(dict.fromkeys(names))
    colours: dict[str, str] = {}
    for name in sorted(names, key=_precedence):
        start = crc32(_folded(name).encode(errors="replace")) % len(_SPARE)
        wishes = [_USUAL.get(_folded(name), _SPARE[start]), *_SPARE[start:], *_SPARE, TURQUOISE, WINE]
        colours[name] = min(wishes, key=list(colours.values()).count)
    return {name: colours[name] for name in names}


def _folded(name: str) -> str:
    folded = name.strip().casefold()
    return _PLURALS.get(folded, folded)


def _precedence(name: str) -> tuple[int, str]:
    return [*_USUAL, _folded(name)].index(_folded(name)), name
