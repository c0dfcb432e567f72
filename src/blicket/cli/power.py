"""blicket power"""

from typing import Any

import click

import blicket
from blicket.cli.runs import criterion_option, replicates_help, simulates
from blicket.errors import BlicketError
from blicket.results import Result
from blicket.study.notation import words


@click.command("power")
@click.argument("study")
@click.option(
    "--participants",
    "-n",
    multiple=True,
    default=["10,20,40,80,160"],
    show_default=True,
    help="Sizes to try, in each condition.",
)
@click.option("--target", default=0.9, show_default=True)
@click.option("--replicates", default=500, show_default=True, help=replicates_help)
@criterion_option
@click.option("--test", help="The power of this test instead: fisher, binomial, mcnemar or t.")
@click.option("--condition", "conditions", multiple=True, help="Keep only these conditions.")
@click.option(
    "--question", "questions", multiple=True, help="What the test is of: D, or test:D with its phase."
)
@click.option("--tail", type=click.Choice(["two-sided", "greater", "less"], False), default="two-sided")
@click.option("--level", default=0.05, show_default=True, help="The test's significance level.")
@simulates
def command(
    models: tuple[str, ...], participants: tuple[str, ...], values: dict[str, float], **options: Any
) -> Result:
    """The chance of picking the true model, or of a significant test, by sample size."""
    sizes = words(" ".join(participants))
    if not all(size.isdecimal() for size in sizes):
        raise BlicketError("--participants takes whole numbers, as in 10,20,40.")
    return blicket.power(models=models, participants=list(map(int, sizes)), **options, **values)
