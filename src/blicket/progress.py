"""Progress bars for long work."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_PATIENCE = 1.5  # seconds; quicker work neither shows a bar nor pays for importing one
_showing: list[str] = []  # one bar at a time, since nested ones litter a log


@dataclass(eq=False)
class Stage:
    """A loop that is under way."""

    description: str
    total: int | None
    done: int = 0


type Listener = Callable[[list[Stage]], None]

_listeners: list[Listener] = []
_stages: list[Stage] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """In place of bars, give the listener the loops under way, the outermost first, whenever they change."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def track[T](steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps, with a bar on standard error once they have taken a while."""
    if isinstance(steps, Collection):
        total = len(steps)
    if _listeners:
        return _reported(steps, Stage(description, total), _listeners[-1])
    return _with_bar(steps, description, total)


def _reported[T](steps: Iterable[T], stage: Stage, listener: Listener) -> Iterator[T]:
    _stages.append(stage)
    try:
        listener(_stages)
        for step in steps:
            yield step
            stage.done += 1
            listener(_stages)
    finally:
        _stages.remove(stage)
        listener(_stages)


def _with_bar[T](steps: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    start, remaining = time.monotonic(), iter(steps)
    for done, step in enumerate(remaining, 1):
        yield step
        if time.monotonic() - start > _PATIENCE and done != total and not _showing:
            from tqdm import tqdm

            _showing.append(description)
            try:
                yield from tqdm(remaining, description, total, leave=False, initial=done, mininterval=0.5)
            finally:
                _showing.pop()
            return
