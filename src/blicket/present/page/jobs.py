"""Long work, in a process of its own so that Cancel surely stops it."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from blicket.present.page.messages import NO_ROOM

type Order = dict[str, Any]  # all that a job's result depends on, as plain values

ORDER, STATUS = "order.json", "status.json"
FULL_DISK = 3  # the worker's exit status


def is_full_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Status(msgspec.Struct):
    """What the worker last wrote: its `stages` as (description, done, total), or how it ended."""

    state: Literal["running", "done", "refused", "crashed"] = "running"
    stages: list[tuple[str, int, int | None]] = []
    problem: str = ""
    tables: dict[str, list[dict[str, Any]]] = {}
    notes: list[str] = []
    files: list[str] = []

    def save(self, folder: Path) -> None:
        (partial := folder / f"{STATUS}.part").write_bytes(msgspec.json.encode(self))
        while True:
            with suppress(PermissionError):  # Windows cannot replace a file while the server reads it
                partial.replace(folder / STATUS)
                return


class Job:
    """A running or finished `order`. Its result holds only while the work still gives that order."""

    def __init__(self, kind: str, order: Order, folder: Path) -> None:
        self.order, self.folder, self._started = order, folder, time.monotonic()
        folder.mkdir()
        (folder / ORDER).write_text(json.dumps(order))
        Status().save(folder)
        command = [sys.executable, "-P", "-m", "blicket.present.page.worker", kind, str(folder)]
        # After Cancel, joblib tidies up, and would warn in the user's terminal that it had to.
        environment = os.environ | {"PYTHONWARNINGS": "ignore:resource_tracker"}
        # Its own group holds the processes that it starts. It ends when its input closes, as when we are killed.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, start_new_session=True, env=environment
        )

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self._started)

    def status(self) -> Status:
        if (exit_status := self._process.poll()) == FULL_DISK:
            return Status("refused", problem=NO_ROOM)
        status = msgspec.json.decode((self.folder / STATUS).read_bytes(), type=Status)
        return Status("crashed") if exit_status is not None and status.state == "running" else status

    def discard(self) -> None:
        """Stop it, and remove what it wrote."""
        with self._process:
            if self._process.poll() is None:
                stop_group(self._process.pid)
        shutil.rmtree(self.folder, ignore_errors=True)


def stop_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # it has just ended
        (os.kill if sys.platform == "win32" else os.killpg)(leader, signal.SIGTERM)
