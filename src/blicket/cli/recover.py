"""blicket recover"""

from typing import Any

import click

import blicket
from blicket.cli.runs import criterion_option, replicates_help, simulates
from blicket.results import Result


@click.command("recover")
@click.argument("study")
@click.option("--participants", "-n", default=24, show_default=True, help="In each condition.")
@click.option("--replicates", default=200, show_default=True, help=replicates_help)
@click.option("--estimates", is_flag=True, help="Also give every true and recovered value.")
@criterion_option
@simulates
def command(models: tuple[str, ...], estimates: bool, values: dict[str, float], **options: Any) -> Result:
    """Check that parameters, and the true model, can be recovered."""
    result = blicket.recover(models=models or None, **options, **values)
    return Result(
        {name: table for name, table in result.tables.items() if estimates or name != "estimates"},
        result.notes,
    )
