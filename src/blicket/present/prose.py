"""Sentences for readers who have no command line, which the page and the report share."""

import re
from collections.abc import Callable, Iterable, Mapping

_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`-])")
_PLURAL = re.compile(r"\b(\d[\d,]*)((?: \w+){1,3})\(s\)")
_SINGULAR_VERBS = {"have": "has", "were": "was", "are": "is", "appear": "appears", "list": "lists"}


def listed(items: Iterable[str], most: int | None = None) -> str:
    """`a, b and c`, or with `most` of 1, `a and 2 others`."""
    items = list(items)
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def reworded(message: object, rewordings: Mapping[str, str], is_jargon: Callable[[str], object]) -> str:
    """One of the library's messages, with each pattern replaced in turn and without the mends that are jargon.

    The first sentence says what happened, so it is never dropped.
    """
    text = str(message)
    for pattern, words in rewordings.items():
        text = re.sub(pattern, words, text)
    first, *mends = _SENTENCE_END.split(text)
    return _with_plurals(" ".join([first, *(mend for mend in mends if not is_jargon(mend))]))


def _with_plurals(text: str) -> str:
    if re.match(r"1(?: \w+){1,3}\(s\)", text):
        verbs = "|".join(_SINGULAR_VERBS)
        text = re.sub(rf"(?:(?<=\(s\) )|(?<=, and ))({verbs})\b", lambda verb: _SINGULAR_VERBS[verb[0]], text)
    return _PLURAL.sub(lambda found: f"{found[1]}{found[2]}{'' if found[1] == '1' else 's'}", text)
