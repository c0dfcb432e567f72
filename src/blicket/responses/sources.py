"""From paths, folders and zips to the files in them. Nothing is unpacked onto the disk."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

import pandas as pd

from blicket.errors import BlicketError, at
from blicket.files import FilePath, read_bytes
from blicket.results import Record

MAX_MEGABYTES = 200
MAX_FILES = 20_000
_MAX_DEPTH = 2  # a zip of zips, as a download of several exports is
_ZIPS = (".zip", ".jrzip")
_TABLES: tuple[str, ...] = (
    "",
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".json",
    ".jsonl",
    ".ndjson",
    ".sav",
    ".zsav",
)
_TABLES += (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)

type TableSource = FilePath | Sequence[FilePath] | pd.DataFrame
_Entries = dict[PurePosixPath, Callable[[], bytes]]


@dataclass(frozen=True)
class File:
    """`place` is what messages call one of several files, whose `path` may be a child's name."""

    path: PurePosixPath
    content: bytes
    place: str

    def record(self, sheets: Sequence[str] = (), private: bool = True) -> Record:
        """Its row of `Responses.files`. One of several files that are `private` goes by its `place`."""
        name = self.place if self.place and private else self.path.name
        return {"file": name, "sheets": ", ".join(sheets), "sha256": sha256(self.content).hexdigest()}


@dataclass
class Files:
    """The files that may hold tables, the `paths` opened on the disk, and a count of all `others`."""

    show_names: bool = False
    found: list[File] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    others: int = 0
    _entries: int = 0
    _bytes: int = 0

    def add(self, source: FilePath | Sequence[FilePath]) -> None:
        if isinstance(source, str | os.PathLike):
            self._add_path(source, alone=True)
        else:
            self._count(entries=len(source))
            for path in source:
                self._add_path(path, alone=False)

    def _add_path(self, path: FilePath, alone: bool) -> None:
        name = PurePosixPath(os.path.basename(os.path.abspath(path)))
        if os.path.isdir(path):
            self._add_entries(dict(self._walk(path, name)), 0)
        else:
            self._add_file(name, partial(self._read, path), 0, alone)

    def _walk(self, top: FilePath, name: PurePosixPath) -> Iterator[tuple[PurePosixPath, Callable]]:
        def fail(error: OSError) -> NoReturn:
            raise BlicketError(f"has a folder that cannot be read ({error.strerror}). Check its permissions.")

        for folder, folders, files in os.walk(top, onerror=fail, followlinks=True):
            folders[:] = [each for each in folders if not each.startswith(".")]
            self._count(entries=len(files) or 1)
            for path in (Path(folder, file) for file in files):
                if path.is_file() or not path.exists():  # a pipe would never end; a broken link is an error
                    yield name / path.relative_to(top).as_posix(), partial(self._read, path)

    def _read(self, path: FilePath) -> bytes:
        content = read_bytes(path, MAX_MEGABYTES)
        self.paths.append(os.path.abspath(path))
        return content

    def _add_entries(self, entries: _Entries, depth: int) -> None:
        datasets = {path.parent for path in entries if path.name == "dataset_description.json"}
        datasets &= {folder.parent for path in entries for folder in path.parents if folder.name == "data"}
        for path in sorted(entries, key=lambda path: natural_order(str(path))):
            if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts[1:]):
                continue  # what operating systems and Excel leave behind
            # Psych-DS keeps its tables under data, and the originals of the same answers under data/raw.
            inside = [path.relative_to(folder).parts for folder in path.parents if folder in datasets]
            aside = any(parts[0] != "data" or parts[1:2] in (("raw",), ("primary_data",)) for parts in inside)
            if aside or path.suffix.lower() not in (*_TABLES, *_ZIPS):
                self.others += 1
            else:
                self._add_file(path, entries[path], depth, alone=False)

    def _add_file(self, path: PurePosixPath, read: Callable[[], bytes], depth: int, alone: bool) -> None:
        place = "" if alone else str(path) if self.show_names else f"file {len(self.found) + 1}"
        with at(place) if place else nullcontext():
            content = read()
            archive = self._open_zip(content) if content.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None
            if archive is None and not depth:  # a zip's files are counted before they are unpacked
                self._count(size=len(content))
        if archive is None or _WORKBOOK_PARTS.intersection(archive.namelist()):
            self.found.append(File(path, content, place))
            return
        members = [member for member in archive.infolist() if not member.is_dir()]
        self._count(entries=len(members))
        if depth == _MAX_DEPTH:
            raise BlicketError(f"has zips more than {_MAX_DEPTH} deep. Unzip it, and give the folder.")
        entries: _Entries = {
            path / member.filename.replace("\\", "/").lstrip("/"): partial(_unpack, archive, member)
            for member in members
        }
        if len(entries) < len(members):
            raise BlicketError(
                "has a zip with two files of one name. Unzip it, keep both, and give the folder."
            )
        self._add_entries(entries, depth + 1)

    def _open_zip(self, content: bytes) -> zipfile.ZipFile:
        if content.count(b"PK\x01\x02") > MAX_FILES:  # each entry's mark; listing millions would take long
            self._count(entries=MAX_FILES + 1)
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
        except _DAMAGED:
            raise BlicketError("is not a workbook or zip that can be read. Save it again.") from None
        self._count(size=sum(member.file_size for member in archive.infolist()))
        if "xdata.json" in archive.namelist():
            raise BlicketError("is a jamovi or JASP file. Export its data as CSV.")
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            for member in archive.infolist():  # the workbook library takes no limit, so try the sizes here
                _unpack(archive, member)
        return archive

    def _count(self, entries: int = 0, size: int = 0) -> None:
        self._entries, self._bytes = self._entries + entries, self._bytes + size
        if self._entries > MAX_FILES:
            raise BlicketError(
                f"has more than the limit of {MAX_FILES:,} files. Give only those with answers."
            )
        if self._bytes > MAX_MEGABYTES * 2**20:
            raise BlicketError(
                f"unpacked, the data come to more than the limit of {MAX_MEGABYTES} MB. "
                "Give only the files with answers, as CSV."
            )


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A member's content. No more than its declared size is unpacked, and a false size fails the checksum."""
    try:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError  # zipfile puts no bound on what other methods unpack at once
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except _DAMAGED:
        raise BlicketError(
            "cannot be unpacked: it is damaged, has a password or is compressed in an unusual way. "
            "Unzip it and give the folder, or save it again."
        ) from None


def natural_order(name: str) -> list[str]:
    """A key that sorts names as a file manager does, with P2 before P10."""
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name]


def source_name(source: TableSource, otherwise: str) -> str:
    """What messages call a source: its path, if it has just one."""
    if isinstance(source, pd.DataFrame):
        return otherwise
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise BlicketError(f"the {otherwise} must be a file's path or a DataFrame, or a list of paths.")
    return os.fspath(paths[0]) if len(paths) == 1 else f"the {len(paths)} paths given"
