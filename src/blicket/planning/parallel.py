"""Running independent jobs on local cores or a Dask cluster, and resuming them after an interruption."""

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
from blicket.models.response_models import RESPONSE_MODELS
from blicket.progress import track


@dataclass(frozen=True)
class Workers:
    """Where jobs run: on `count` local processes (all cores if None), or through a Dask `scheduler`.

    Finished jobs are kept in the folder `checkpoint` until all are done, so the same call goes on from there.
    """

    count: int | None = None
    scheduler: str | None = None
    checkpoint: FilePath | None = None

    def run(self, jobs: Sequence[Callable[[], Any]], identity: object, description: str) -> list[Any]:
        """Each job's result, which must be plain JSON. `identity` is everything that the results depend on."""
        import joblib

        if self.count is not None and self.count < 1:
            raise BlicketError("workers must be 1 or more.")
        if self.count is not None and self.scheduler:
            raise BlicketError("a scheduler has its own workers. Give one or the other.")
        key = hashlib.sha256(json.dumps([__version__, identity], default=repr).encode()).hexdigest()[:20]
        paths = [Path(self.checkpoint or "") / f"{key}-{index}.json" for index in range(len(jobs))]
        results = {}
        for index, path in enumerate(paths if self.checkpoint else ()):
            with suppress(FileNotFoundError, ValueError):
                results[index] = json.loads(path.read_bytes())
        left = [index for index in range(len(jobs)) if index not in results]
        with ExitStack() as stack:
            processes = max(1, min(self.count or joblib.cpu_count(), len(left)))
            if self.scheduler:
                stack.enter_context(_client(self.scheduler))
                stack.enter_context(joblib.parallel_config(backend="dask"))
                processes = -1
            parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
            finished = parallel(
                joblib.delayed(_numbered)(index, jobs[index], RESPONSE_MODELS) for index in left
            )
            for index, text in track(finished, description, len(left)):
                results[index] = json.loads(text)
                if self.checkpoint:
                    write(paths[index], text)
        if self.checkpoint:
            for path in paths:
                path.unlink(missing_ok=True)
            with suppress(OSError):  # another run may be using it
                Path(self.checkpoint).rmdir()
        return [results[index] for index in range(len(jobs))]


def _client(scheduler: str) -> Any:
    try:
        return require("distributed", "cluster").Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        if isinstance(error, BlicketError):
            raise
        raise BlicketError(f'no Dask scheduler answers at "{scheduler}". Check its address.') from None


def _numbered(index: int, job: Callable[[], Any], response_models: dict[str, Any]) -> tuple[int, str]:
    from threadpoolctl import threadpool_limits

    RESPONSE_MODELS.update(response_models)  # another process has not seen those that the user registered
    # Threaded linear algebra rounds differently, which would make results depend on where they ran.
    with threadpool_limits(1):
        return index, json.dumps(job())
