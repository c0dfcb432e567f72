"""blicket simulate"""

from typing import Any

import click

import blicket
from blicket.cli.options import prints, seed_option, set_option
from blicket.files import protect, write
from blicket.present.tables import as_csv
from blicket.results import Result


@click.command("simulate")
@click.argument("study")
@click.option("--model", help="A name, or a saved model or fit.")
@click.option("--participants", "-n", default=24, show_default=True, help="In each condition.")
@click.option("--group", help="Which group of a fit, or what to call the group.")
@set_option
@click.option("--out", metavar="FILE", help="Write a CSV file that `fit` reads.")
@seed_option
@prints
def command(out: str | None, values: dict[str, float], **options: Any) -> Result:
    """Simulate participants from a model."""
    protect([out], (options["study"], options["model"]))
    frame = blicket.simulate(**options, **values)
    records = frame.to_dict("records")
    if not out:
        return Result({"responses": records})
    write(out, as_csv(records))
    return Result(
        {
            "files": [
                {"file": out, "simulated_participants": frame["participant"].nunique(), "rows": len(frame)}
            ]
        }
    )
