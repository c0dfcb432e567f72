"""The one kind of error that users see: what is wrong, where, and how to mend it."""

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
        raise BlicketError(
            f'this needs {module}. In the folder you installed blicket from, run: pip install ".[{extra}]"'
        ) from None
