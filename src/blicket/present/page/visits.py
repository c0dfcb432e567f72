"""What the server keeps for a browser's tab: its uploads and its jobs, until soon after it is closed."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from blicket.present.page.jobs import Job, Order
from blicket.present.page.work import Data, Upload

GRACE = 30.0  # seconds for which a visit outlives its connection, so that a reload finds it
_HANDOVER = 1.0  # seconds in which a reloaded tab's old connection closes


class Visit:
    """One tab's folder, its latest `data` for after a reload, and its `jobs` by kind."""

    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_hex(16)
        self.folder = folder / self.token
        self.uploads = self.folder / "uploads"
        self.uploads.mkdir(parents=True)
        self.data = Data()
        self.jobs: dict[str, Job] = {}
        self.readings: dict[bytes, Any] = {}

    def path(self, upload: Upload) -> Path:
        """Under its own name, which messages and the report use."""
        return self.uploads / upload.id / upload.name

    def store(self, upload: Upload, content: bytes) -> None:
        (partial := self.folder / f"{upload.id}.part").write_bytes(content)
        self.path(upload).parent.mkdir(exist_ok=True)
        partial.replace(self.path(upload))

    def missing(self) -> list[str]:
        """The uploads that have still to arrive."""
        return [upload.id for upload in self.data.files if not self.path(upload).exists()]

    def keep_only(self, data: Data) -> None:
        """Remove the uploads that `data` does not list, and all that was made from them."""
        self.data, wanted = data, {upload.id for upload in data.files}
        for folder in [folder for folder in self.uploads.iterdir() if folder.name not in wanted]:
            self.readings.clear()
            for kind in [
                kind for kind, job in self.jobs.items() if folder.name in job.order.get("uploads", ())
            ]:
                self.discard(kind)
            shutil.rmtree(folder)

    def start(self, kind: str, order: Order) -> None:
        self.discard(kind)
        self.jobs[kind] = Job(kind, order, self.folder / secrets.token_hex(8))

    def discard(self, kind: str) -> None:
        if job := self.jobs.pop(kind, None):
            job.discard()

    def discard_jobs(self) -> None:
        for kind in list(self.jobs):
            self.discard(kind)

    def close(self) -> None:
        self.discard_jobs()
        shutil.rmtree(self.folder, ignore_errors=True)


class Visits:
    """The visits by their tokens."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._visits: dict[str, Visit] = {}
        self._expiries: dict[str, asyncio.TimerHandle] = {}  # of those with no connection

    def find(self, token: str) -> Visit | None:
        return self._visits.get(token)

    @asynccontextmanager
    async def attend(self, token: str) -> AsyncIterator[Visit]:
        """The visit with this token, or a new one if it is over or another tab has it, as a duplicated tab does."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER):
                while token in self._visits and token not in self._expiries:
                    await asyncio.sleep(0.02)
        if expiry := self._expiries.pop(token, None):
            expiry.cancel()
        visit = self._visits[token] if expiry else Visit(self._folder)
        self._visits[visit.token] = visit
        try:
            yield visit
        finally:
            self._expiries[visit.token] = asyncio.get_running_loop().call_later(GRACE, self._end, visit.token)

    def _end(self, token: str) -> None:
        self._expiries.pop(token, None)
        if visit := self._visits.pop(token, None):
            visit.close()

    def close(self) -> None:
        for token in list(self._visits):
            self._end(token)
