"""The one kind of error that users see: what is wrong, where, and how to mend it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class BlicketError(ValueError):
    """Bad input, or work past a stated limit. The message names the place and the mend."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place before the message of any error raised inside. Nested places join with commas."""
    try:
        yield
    except BlicketError as error:
        located = type(error)(f"{place}{', ' if hasattr(error, 'place') else ': '}{error}")
        located.place = place  # type: ignore[attr-defined]
        raise located from None


@contextmanager
def legible() -> Iterator[None]:
    """Refuse text that holds bytes of an unknown encoding, as a command's arguments can."""
    try:
        yield
    except UnicodeEncodeError as error:
        around = error.object[max(error.start - 10, 0) : error.start + 10]
        raise BlicketError(f"the text {around!r} has a byte that is no character. Type it again.") from None


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a mistyped one, or else lists them."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[close[0]]}"?'
    names = list(by_folded.values())
    return f"Use one of: {', '.join(names[:30])}{', …' if len(names) > 30 else '.'}"


def require(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        # This Python's own pip sees that blicket is installed, from wherever, and adds only the extra.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise BlicketError(f'this needs {module}. Run: {python} -m pip install "blicket[{extra}]"') from None
