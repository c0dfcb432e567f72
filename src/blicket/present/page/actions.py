"""What an action works on, the table of actions by name, and the one that most controls use."""

import base64
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import count
from typing import Any

from msgspec import Struct

from blicket.present.page.visits import Visit
from blicket.present.page.work import Data, Work


@dataclass
class Page:
    """One request's state. An action changes it, and may leave a `notice` to show or a file to `download`."""

    work: Work
    data: Data
    visit: Visit
    step: str
    notice: str = ""
    download: tuple[str, str] | None = None  # its name and its text
    has_acted: bool = False  # then someone is waiting, and what is slow to draw is left for the next request
    is_unfinished: bool = False  # something was left


ACTIONS: dict[str, Callable[..., None]] = {}


def action[**P](function: Callable[P, None]) -> Callable[P, None]:
    """Let a control call this by name, with the page, the control's arguments and then any value that it has."""
    ACTIONS[function.__name__] = function
    return function


@action
def assign(page: Page, *path_and_value: Any) -> None:
    """Set the part of the work or the data that some names and positions lead to."""
    root, *path, last, value = path_and_value
    part: Any = {"work": page.work, "data": page.data}[root]
    for step in path:
        part = getattr(part, step) if isinstance(part, Struct) else part[step]
    if isinstance(part, Struct):
        setattr(part, last, value)
    else:
        part[last] = value


def unused_name(stem: str, taken: Container[str]) -> str:
    return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)


def content_of(file: dict[str, str]) -> bytes:
    """A small file, which the browser sends with the action."""
    return base64.b64decode(file["content"])
