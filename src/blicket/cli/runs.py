"""Options of the commands that simulate many replicates."""

from collections.abc import Callable
from typing import Any

import click

from blicket.cli.options import prints, seed_option, set_option
from blicket.results import Result


def simulates(run: Callable[..., Result]) -> Callable[..., None]:
    """Give a command its models, its seed, and the options of where the work runs."""
    options: list[Any] = [
        click.option("--model", "models", multiple=True, help="A name, or a saved model or fit. Repeatable."),
        click.option("--group", help="Which group of a fit."),
        set_option,
        seed_option,
        click.option("--workers", type=int, help="Local processes.  [default: all cores]"),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option(
            "--checkpoint",
            default=".blicket-run",
            show_default=True,
            metavar="DIR",
            help="Holds finished work until the end, so that the same command resumes.",
        ),
    ]
    command = prints(run)
    for option in reversed(options):
        command = option(command)
    return command


replicates_help = "Simulated studies for each truth and size."
criterion_option = click.option(
    "--criterion", type=click.Choice(["aic", "bic"], False), default="aic", show_default=True
)
