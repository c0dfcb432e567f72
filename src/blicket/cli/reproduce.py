"""blicket reproduce"""

import click

import blicket
from blicket.cli.options import prints
from blicket.results import Result


@click.command("reproduce")
@prints
@click.argument("name", required=False)
@click.option("--out", metavar="FOLDER", help="Draw the papers' figures there, as PNG and PDF.")
def command(name: str | None, out: str | None) -> Result:
    """Set the bundled papers' published figures beside ours.

    NAME is lucas2014, lucas_griffiths2010 or gweon2010. By default, all three.
    """
    return blicket.reproduce(name, out)
