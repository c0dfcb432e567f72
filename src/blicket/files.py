"""Reading users' files, and writing ours whole or not at all."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from blicket.errors import BlicketError, legible

FilePath = str | os.PathLike[str]
_MANIFEST = ".blicket-files"  # in the format of sha256sum


def read_bytes(path: FilePath, megabytes: int) -> bytes:
    """The content of a file no larger than the limit."""
    try:
        with open(path, "rb") as file:
            content = file.read(megabytes * 2**20 + 1)
    except (OSError, ValueError) as error:
        raise BlicketError(f"cannot be read ({_reason(error)}). Check the path.") from None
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


def protect(outputs: Iterable[FilePath | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, an output that is an input or another output, or that cannot be written.

    An input is a path, a list of them, or something that was read from its `paths`.
    """
    lists = [each if isinstance(each, list | tuple) else getattr(each, "paths", [each]) for each in inputs]
    sources = [path for path in chain(*lists) if isinstance(path, str | os.PathLike) and os.path.exists(path)]
    taken = set()
    for output in filter(None, outputs):
        with _writing(output):
            target = _target(output)
        if target.exists() and any(map(target.samefile, sources)):
            raise BlicketError(f"{output}: is an input, and would be overwritten. Choose another name.")
        if (name := str(target).casefold()) in taken:  # many drives ignore letter case
            raise BlicketError(f"{output}: would be written twice. Give each output its own name.")
        taken.add(name)


def check_folder(folder: FilePath) -> None:
    """Refuse a file where a folder is wanted."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BlicketError(f"{folder}: is a file. Give the name of a folder.")


def with_manifest(folder: FilePath, contents: Mapping[str, bytes]) -> dict[Path, bytes]:
    """What to write into a folder under names that we chose, together with a list of their checksums.

    The list tells a later run which files are ours and unedited. Any other file in the way is refused.
    """
    from hashlib import sha256

    manifest = Path(folder, _MANIFEST)
    with _writing(manifest):
        listed = manifest.read_bytes() if manifest.is_file() else b""
        if not re.fullmatch(rb"([0-9a-f]{64}  .+\n)*", listed):
            raise BlicketError(f"{manifest}: is not a list that blicket wrote. Choose another folder.")
    checksums = {line[66:]: line[:64] for line in listed.decode(errors="replace").splitlines()}
    for name, content in contents.items():
        path, checksum = Path(folder, name), sha256(content).hexdigest()
        ours = (checksum, checksums.get(name))
        with _writing(path):
            if path.is_file() and sha256(path.read_bytes()).hexdigest() not in ours:
                raise BlicketError(
                    f"{path}: is not blicket's own file, or was edited since, and would be overwritten. "
                    "Move it, or choose another folder."
                )
        checksums[name] = checksum
    lines = "".join(f"{checksum}  {name}\n" for name, checksum in sorted(checksums.items()))
    return {Path(folder, name): content for name, content in contents.items()} | {manifest: lines.encode()}


def write(path: FilePath, content: str | bytes) -> None:
    """Write a file whole. If that fails, what was there before stays."""
    write_all({path: content})


def write_all[P: FilePath](contents: Mapping[P, str | bytes]) -> None:
    """Write files that belong together. None takes its place until all are on the disk."""
    drafts: list[tuple[P, Path, Path]] = []
    try:
        for path, content in contents.items():
            with _writing(path):
                data, target = content.encode() if isinstance(content, str) else content, _target(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                draft = target.with_name(f".blicket-{os.urandom(8).hex()}.part")
                drafts.append((path, draft, target))
                with open(draft, "xb") as file:
                    with suppress(OSError):  # the file may be new, and some drives have no permissions
                        draft.chmod(stat.S_IMODE(target.stat().st_mode))
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft, target in drafts:
            with _writing(path):
                draft.replace(target)
    finally:
        for _, draft, _ in drafts:
            with suppress(OSError):
                draft.unlink()


def _target(path: FilePath) -> Path:
    """The file that a path leads to, if it may be written."""
    target = Path(os.path.realpath(path))
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        pass
    else:
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "not an ordinary file"
            raise BlicketError(f"{path}: is {kind}. Give the name of a file.")
        if not mode & 0o222 or not os.access(target, os.W_OK):
            raise BlicketError(f"{path}: is read-only. Choose another name.")
    if not os.access(next((folder for folder in target.parents if folder.exists()), target), os.W_OK):
        raise BlicketError(f"{path}: is in a folder that cannot be written. Choose another place.")
    return target


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        with legible():
            yield
    except BlicketError:
        raise
    except (OSError, ValueError) as error:
        raise BlicketError(f"{path}: cannot be written ({_reason(error)}). Choose another place.") from None


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
