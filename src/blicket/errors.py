"""The one kind of error that users see: what is wrong, where, and how to mend it."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from inspect import signature
from types import ModuleType
from typing import ParamSpec, SupportsFloat, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class BlicketError(ValueError):
    """Bad input, or work past a stated limit. The message names the place and the mend."""


class Unconverged(UserWarning):
    """A sampler's chains disagree, so their answers and errors cannot be trusted."""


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


def check_known(what: str, names: str | Iterable[str], known: Collection[str]) -> list[str]:
    """One name or several as a list, without repeats, if all are known."""
    names = as_list(names)
    for name in names:
        if name not in known:
            raise BlicketError(f'there is no {what} "{name}". {nearest(name, known)}')
    return names


def as_list(names: str | Iterable[str]) -> list[str]:
    """One name or several as a list, without repeats."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def takes_parameter_values(function: Callable[P, T]) -> Callable[P, T]:
    """For a function whose other keywords are a model's parameters: do not take a mistyped argument for one."""
    arguments = [name for name, p in signature(function).parameters.items() if p.kind != p.VAR_KEYWORD]

    @wraps(function)
    def checked(*positional: P.args, **keywords: P.kwargs) -> T:
        for name in keywords.keys() - arguments:
            if {f"{name}s", name.removesuffix("s")} & {*arguments} or not isinstance(
                keywords[name], SupportsFloat
            ):
                raise BlicketError(
                    f'{function.__name__} has no argument "{name}". {nearest(name, arguments)}'
                )
        return function(*positional, **keywords)

    return checked


def require(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        # This Python's own pip sees that blicket is installed, from wherever, and adds only the extra.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise BlicketError(f'this needs {module}. Run: {python} -m pip install "blicket[{extra}]"') from None
