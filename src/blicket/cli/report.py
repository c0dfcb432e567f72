"""blicket report"""

from typing import TYPE_CHECKING

import click

import blicket
from blicket.cli.data import reads_data, reference_option
from blicket.cli.options import prints, seed_option
from blicket.files import protect
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


@click.command("report")
@prints
@reads_data
@click.option("--out", metavar="FILE", help="[default: report.html]")
@click.option("--model", help="The model to fit.  [default: hierarchical, or joint for a box]")
@click.option("--assets", metavar="FOLDER", help="Save figures there as PDF and SVG, and tables as CSV.")
@reference_option
@seed_option
def command(
    responses: "Responses",
    inputs: tuple[str, ...],
    out: str | None,
    reference: str | None,
    model: str | None,
    assets: str | None,
    seed: int,
) -> Result:
    """Do the usual analysis, and write it as one HTML file."""
    protect([out], inputs)
    return blicket.report(
        responses.study, responses, out, model=model, assets=assets, reference=reference, seed=seed
    )
