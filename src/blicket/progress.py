"""Progress bars for long work."""

import time
from collections.abc import Collection, Iterable, Iterator

_PATIENCE = 1.5  # seconds; quicker work neither shows a bar nor pays for importing one
_showing: list[str] = []  # one bar at a time, since nested ones litter a log


def track[T](steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps, with a bar on standard error once they have taken a while."""
    if isinstance(steps, Collection):
        total = len(steps)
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
