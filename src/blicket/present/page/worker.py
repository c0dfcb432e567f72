"""The process that carries out one order, and writes its progress and its results in the order's folder."""

import json
import os
import re
import sys
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import blicket
from blicket.present.page.jobs import FULL_DISK, ORDER, Order, Status, is_full_disk, stop_group
from blicket.present.page.messages import plain
from blicket.present.page.tasks import learner
from blicket.present.tables import as_csv
from blicket.progress import Stage, listening, track

_INTERVAL = 0.2  # seconds between reports of progress


def predictions(order: Order, folder: Path) -> Status:
    study, rows, notes = blicket.load_study(order["study"]), dict[tuple[str, ...], dict[str, Any]](), []
    for name in track(order["accounts"], "Predicting"):
        try:
            result = blicket.infer(study, learner(name, order["sliders"]))
        except blicket.BlicketError as error:
            # One account that rules out the events need not hide the others.
            notes.append(f"{order['accounts'][name]} cannot predict this. {plain(error)}")
            continue
        notes += result.notes
        for found in result.tables["predictions"]:
            place = {key: found[key] for key in ("condition", "phase", "question")}
            value = None if found.get("undefined") else found["prediction"]
            rows.setdefault(tuple(place.values()), place)[order["accounts"][name]] = value
    table = list(rows.values())
    (folder / "predictions.csv").write_text(as_csv(table), encoding="utf-8-sig")
    return Status("done", tables={"predictions": table}, notes=notes, files=["predictions.csv"])


def sample_size(order: Order, folder: Path) -> Status:
    result = blicket.power(order["study"], **order["options"])
    (folder / "power.csv").write_text(as_csv(result.tables["power"]), encoding="utf-8-sig")
    tables = {name: list(records) for name, records in result.tables.items()}
    labels = order["accounts"]
    notes = [re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), note) for note in result.notes]
    return Status("done", tables=tables, notes=notes, files=["power.csv"])


def materials(order: Order, folder: Path) -> Status:
    study = blicket.load_study(order["study"])
    models = [learner(name, order["sliders"]) for name in study.task.presets]
    result = blicket.export(study, folder, models=models, **order["options"])
    # The wording file is for the command line. Here the words are kept with the study.
    names = [
        name for record in result.tables["files"] if (name := Path(record["file"]).name) != "wording.toml"
    ]
    with zipfile.ZipFile(folder / "materials.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.write(folder / name, name)
    tables = {"conditions": list(result.tables["conditions"])}
    return Status("done", tables=tables, notes=list(result.notes), files=["materials.zip", *names])


def report(order: Order, folder: Path) -> Status:
    study = blicket.load_study(order["study"])
    if "published" in order:  # its results are found by its name
        study = replace(study, source=order["published"])
    responses = blicket.read_responses(study=study, **order["reading"])
    files = ["report.html", "tables.docx"]
    blicket.report(study, responses, folder / files[0], word=folder / files[1], reference=order["reference"])
    return Status("done", files=files)


KINDS: dict[str, Callable[[Order, Path], Status]] = {
    work.__name__: work for work in (predictions, sample_size, materials, report)
}


@contextmanager
def saving_progress(folder: Path) -> Iterator[None]:
    """Keep the folder's status up to date. A thread does so, since a stage's last step may be followed by long work."""
    status, has_ended = Status(), threading.Event()

    def note(stages: list[Stage]) -> None:
        status.stages = [(stage.description, stage.done, stage.total) for stage in stages]

    def keep_saving() -> None:
        while not has_ended.wait(_INTERVAL):
            with suppress(OSError):  # saving the result will tell of a full disk
                status.save(folder)

    (saver := threading.Thread(target=keep_saving)).start()
    try:
        with listening(note):
            yield
    finally:
        has_ended.set()
        saver.join()


def carry_out(kind: str, folder: Path) -> int:
    """Returns the exit status, which is how a full disk is told."""
    try:
        try:
            with saving_progress(folder):
                status = KINDS[kind](json.loads((folder / ORDER).read_text()), folder)
        except blicket.BlicketError as error:
            status = Status("refused", problem=plain(error))
        status.notes = list(dict.fromkeys(map(plain, status.notes)))
        status.save(folder)
    except OSError as error:
        if not is_full_disk(error):
            raise
        return FULL_DISK
    return 0


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    stop_group(os.getpid())


if __name__ == "__main__":
    if sys.platform != "win32":  # where a waiting read of the input would hold up imports
        threading.Thread(target=_end_with_server, daemon=True).start()
    sys.exit(carry_out(sys.argv[1], Path(sys.argv[2])))
