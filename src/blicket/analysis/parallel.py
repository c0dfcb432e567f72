"""Running independent tasks on local cores or a Dask cluster, and resuming them after an interruption."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blicket import __version__
from blicket.errors import BlicketError, require
from blicket.files import FilePath, write
from blicket.progress import track


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on `count` local processes (all cores if None), or through a Dask `scheduler`.

    Finished tasks are kept in the folder `checkpoint` until all are done, so the same call goes on from there.
    """

    count: int | None = None
    scheduler: str | None = None
    checkpoint: FilePath | None = None

    def run(self, tasks: Sequence[Callable[[], Any]], identity: object, description: str) -> list[Any]:
        """Each task's result, which must be plain JSON. `identity` is everything that the results depend on."""
        import joblib

        if self.count is not None and self.count < 1:
            raise BlicketError("workers must be 1 or more.")
        if self.count is not None and self.scheduler:
            raise BlicketError("a scheduler has its own workers. Give one or the other.")
        key = hashlib.sha256(json.dumps([__version__, identity], default=repr).encode()).hexdigest()[:20]
        paths = [Path(self.checkpoint or "") / f"{key}-{index}.json" for index in range(len(tasks))]
        results = {}
        for index, path in enumerate(paths if self.checkpoint else ()):
            with suppress(FileNotFoundError, ValueError):
                results[index] = json.loads(path.read_bytes())
        left = [index for index in range(len(tasks)) if index not in results]
        with ExitStack() as stack:
            jobs = max(1, min(self.count or joblib.cpu_count(), len(left)))
            if self.scheduler:
                stack.enter_context(_client(self.scheduler))
                stack.enter_context(joblib.parallel_config(backend="dask"))
                jobs = -1
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            finished = parallel(joblib.delayed(_numbered)(index, tasks[index]) for index in left)
            for index, text in track(finished, description, len(left)):
                results[index] = json.loads(text)
                if self.checkpoint:
                    write(paths[index], text)
        if self.checkpoint:
            for path in paths:
                path.unlink(missing_ok=True)
            with suppress(OSError):  # another run may be using it
                Path(self.checkpoint).rmdir()
        return [results[index] for index in range(len(tasks))]


def _client(scheduler: str) -> Any:
    try:
        return require("distributed", "cluster").Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        if isinstance(error, BlicketError):
            raise
        raise BlicketError(f'no Dask scheduler answers at "{scheduler}". Check its address.') from None


def _numbered(index: int, task: Callable[[], Any]) -> tuple[int, str]:
    from threadpoolctl import threadpool_limits

    # Threaded linear algebra rounds differently, which would make results depend on where they ran.
    with threadpool_limits(1):
        return index, json.dumps(task())
