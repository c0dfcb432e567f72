"""blicket summarize"""

from typing import TYPE_CHECKING

import click

import blicket
from blicket.cli.data import reads_data
from blicket.cli.options import prints
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


@click.command("summarize")
@prints
@reads_data
def command(responses: "Responses", inputs: tuple[str, ...]) -> Result:
    """Show what was read, and every row left out."""
    return blicket.summarize(responses.study, responses)
