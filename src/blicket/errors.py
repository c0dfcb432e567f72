"""The one kind of error that users see: what is wrong, where, and how to mend it."""

import sys
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from inspect import signature
from types import ModuleType
from typing import Any, SupportsFloat


class BlicketError(ValueError):
    """Bad input, or work past a stated limit. The message names the place and the mend.

    Attributes
    ----------
    column
        Where a response file does not say which rows count, the column whose values would settle it.
    """

    column: str | None = None


class Unconverged(UserWarning):
    """A sampler's chains disagree, so their answers and errors cannot be trusted."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place before the message of any error raised inside. Nested places join with commas."""
    try:
        yield
    except BlicketError as error:
        located = type(error)(f"{place}{', ' if hasattr(error, 'place') else ': '}{error}")
        vars(located).update(vars(error), place=place)
        raise located from None


@contextmanager
def legible() -> Iterator[None]:
    """Refuse text that holds bytes of an unknown encoding, as a command's arguments can."""
    try:
        yield
    except UnicodeEncodeError as error:
        around = error.object[max(error.start - 10, 0) : error.start + 10]
        raise BlicketError(f"the text {around!r} has a byte that is no character. Type it again.") from None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A sentence that offers the known word nearest to a mistyped one, if any is near."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f'Did you mean "{by_folded[close[0]]}"?' if close else None


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a mistyped one, or else lists them."""
    names = list({name.casefold(): name for name in known}.values())
    return (
        did_you_mean(word, names) or f"Use one of: {', '.join(names[:30])}{', …' if len(names) > 30 else '.'}"
    )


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


def check_instance(value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise BlicketError(
            f"this needs a {kind.__name__}. Give an instance, as in My{kind.__name__}(), and not a class."
        )


def check_count(name: str, value: Any) -> int:
    """A whole number of at least 0, which arithmetic may have made a float."""
    if not hasattr(value, "__int__") or value < 0 or value % 1:
        raise BlicketError(f"{name} cannot be {value!r}. Give a whole number of 0 or more.")
    return int(value)


def checks_arguments[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """For a public function: check its whole numbers, and take no mistyped argument for a model's parameter."""
    known = signature(function, annotation_format=Format.FORWARDREF)
    arguments = [name for name, p in known.parameters.items() if p.kind != p.VAR_KEYWORD]
    counts = {name for name, p in known.parameters.items() if p.annotation in (int, int | None)}

    @wraps(function)
    def checked(*positional: P.args, **keywords: P.kwargs) -> T:
        for name in keywords.keys() - arguments:
            is_near = not {f"{name}s", name.removesuffix("s")}.isdisjoint(arguments)
            if is_near or not isinstance(keywords[name], SupportsFloat):
                raise BlicketError(
                    f'{function.__name__} has no argument "{name}". {nearest(name, arguments)}'
                )
        call = known.bind(*positional, **keywords)
        for name in counts.intersection(call.arguments):
            if call.arguments[name] is not None or known.parameters[name].annotation is int:
                call.arguments[name] = check_count(name, call.arguments[name])
        return function(*call.args, **call.kwargs)

    return checked


def require(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        # This Python's own pip sees that blicket is installed, from wherever, and adds only the extra.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise BlicketError(f'this needs {module}. Run: {python} -m pip install "blicket[{extra}]"') from None
