"""Reading users' files, and writing ours whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from blicket.errors import BlicketError

FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath, megabytes: int) -> bytes:
    """The content of a file no larger than the limit."""
    try:
        with open(path, "rb") as file:
            content = file.read(megabytes * 2**20 + 1)
    except OSError as error:
        raise BlicketError(f"cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > megabytes * 2**20:
        raise BlicketError(f"is larger than the limit of {megabytes} MB. Check that it is the right file.")
    return content


def decode(content: bytes) -> str:
    """Text from the encodings that editors and spreadsheets save."""
    from charset_normalizer import from_bytes

    encodings = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
    match = from_bytes(content, cp_isolation=encodings, threshold=10, language_threshold=10).best()
    if match is None:
        raise BlicketError("is not text that can be read. Save it as UTF-8.")
    return str(match)


def protect(output: FilePath, inputs: Iterable[object]) -> None:
    """Refuse, before any work, an output that is one of the inputs or cannot be a file."""
    path = Path(output)
    if path.is_dir():
        raise BlicketError(f"{output}: is a folder. Give the name of a file.")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and os.path.exists(source) and path.exists():  # noqa: SIM102
            if path.samefile(source):
                raise BlicketError(f"{output}: is an input, and would be overwritten. Choose another name.")


def write(path: FilePath, content: str | bytes) -> None:
    """Write a file whole. If that fails, what was there before stays."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        if target.exists() and not target.is_file():
            raise BlicketError(f"{path}: is not an ordinary file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BlicketError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from None
