"""The papers' notation for events and sets of objects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blicket.errors import BlicketError, did_you_mean, nearest

NOTHING = "_"  # the empty set of objects
MAX_EVENTS = 5000  # in a condition, repeats included
MAX_OBJECTS = 500  # likewise
_SIGNS = str.maketrans(dict.fromkeys("‐‑‒–—―−﹣－", "-") | {"＋": "+", "\u200b": " "})


@dataclass(frozen=True)
class Event:
    """Objects on the machine and whether it activated, or a drawn kind and whether it had the property."""

    objects: tuple[str, ...]
    outcome: bool

    def __str__(self) -> str:
        return spell(self.objects) + "-+"[self.outcome]


def spell(objects: Iterable[str], long_names: bool = False) -> str:
    """A set of objects in the event notation: `DF`, or `red&blue`."""
    names = list(objects)
    letters = not long_names and all(len(name) == 1 and name.isupper() for name in names)
    return ("" if letters else "&").join(names) or NOTHING


def spell_events(events: Iterable[Event], names: Sequence[str]) -> str:
    """Events as `parse_events` reads them, given the same long names."""
    return " ".join(spell(event.objects, bool(names)) + "-+"[event.outcome] for event in events)


def members(mask: int, objects: Sequence[str]) -> tuple[str, ...]:
    """The objects whose bits are set; bit 0 is the first object."""
    return tuple(name for bit, name in enumerate(objects) if mask >> bit & 1)


def words(text: str | Sequence[str]) -> list[str]:
    """The items of a list typed with spaces, commas or semicolons."""
    text = text if isinstance(text, str) else " ".join(text)
    spaced = " ".join(text.translate(_SIGNS).split())
    return re.findall(r"[^ ,;]+", re.sub(" ?& ?", "&", spaced))


def check_names(names: Sequence[str]) -> tuple[str, ...]:
    """Long names for objects or kinds, which must survive being written into an event."""
    if len(names) > MAX_OBJECTS:
        raise BlicketError(f"{len(names)} names is past the limit of {MAX_OBJECTS}. List fewer.")
    for name in names:
        if not re.fullmatch(r"[^\s,;&+]+(?<!-)", name) or name == NOTHING or name != name.translate(_SIGNS):
            raise BlicketError(
                f'"{name}" cannot be a name. Use no spaces, commas, "&" or "+", and no "-" at the end, '
                'as in "dark_red".'
            )
    if len({name.casefold() for name in names}) < len(names):
        raise BlicketError("a name is listed twice (letter case does not count). List each once.")
    return tuple(names)


def parse_set(text: str, names: Sequence[str] = ()) -> tuple[str, ...]:
    """The objects in `DF` or, given long names, in `red&blue`, in a standard order."""
    if text == NOTHING:
        return ()
    if names:
        by_folded = {name.casefold(): name for name in names}
        for part in text.split("&"):
            if part.casefold() not in by_folded:
                raise BlicketError(f'"{part}" is not a declared name. {nearest(part, names)}')
        objects = sorted((by_folded[part.casefold()] for part in text.split("&")), key=names.index)
    else:
        objects = sorted(letter.upper() for letter in text if letter != "&")
        if not objects or not all(len(name) == 1 and name.isupper() for name in objects):
            raise BlicketError(
                f'"{text}" is not a set of letters. Write one letter for each object, as in "AC", '
                'or list longer names under "objects".'
            )
    if len(set(objects)) < len(objects) or (not names and "&" in text and max(map(len, text.split("&"))) > 1):
        raise BlicketError(
            f'"{text}" does not name each object once. Each letter is an object, '
            'unless longer names are listed under "objects".'
        )
    return tuple(objects)


def parse_events(text: str | Sequence[str], names: Sequence[str] = ()) -> tuple[Event, ...]:
    """Events such as `A- AC+` or, given long names, `red- red&blue+`. `_-` is the empty machine."""
    tokens = words(text)
    if not names:
        tokens = re.findall(r"[^ +-]*[+-]|[^ +-]+", " ".join(tokens))
    if len(tokens) > MAX_EVENTS:
        raise BlicketError(f"{len(tokens)} events is past the limit of {MAX_EVENTS} events. Shorten it.")
    events = []
    for token in tokens:
        if token[-1] not in "+-":
            raise BlicketError(f'event "{token}" has no outcome. Write "{token}+" or "{token}-".')
        if len(token) == 1:
            raise BlicketError(
                f'a "{token}" stands without objects. Write the objects just before it, as in "AC{token}", '
                f'or "{NOTHING}{token}" for the empty machine.'
            )
        events.append(Event(parse_set(token[:-1], names), token[-1] == "+"))
    return tuple(events)


def parse_objects(text: str | Sequence[str], names: Sequence[str] = ()) -> tuple[str, ...]:
    """Single objects separated by spaces. One that is not among the long names is a new object."""
    from_folded = {name.casefold(): name for name in names}
    objects = []
    for word in words(text):
        if word.casefold() in from_folded:
            objects.append(from_folded[word.casefold()])
        elif names:
            if hint := did_you_mean(word, names):
                raise BlicketError(f'"{word}" is not a declared name. {hint} If it is new, declare it too.')
            objects += check_names([word])
        elif len(word) == 1 and word != NOTHING:
            objects += parse_set(word)
        else:
            raise BlicketError(
                f'"{word}" is not one letter. Separate objects with spaces, as in "D E F", '
                'or list longer names under "objects".'
            )
    if len({name.casefold() for name in objects}) < len(objects):
        raise BlicketError(f'"{" ".join(words(text))}" names an object twice. Name each once.')
    return tuple(objects)
