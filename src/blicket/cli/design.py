"""blicket design"""

from typing import Any

import click

import blicket
from blicket.cli.runs import simulates
from blicket.files import protect
from blicket.results import Result


@click.command("design")
@click.option("--like", metavar="STUDY", help="Copy the budget of this study's longest condition.")
@click.option("--out", metavar="FILE", help="Write the study file.")
@click.option("--parameter", help="Pin down this parameter of one model.")
@click.option("--conditions", default=1, show_default=True)
@click.option("--objects", type=int, help="In each phase, or in the box.")
@click.option("--events", type=int, help="In each phase, or draws from the box.")
@click.option("--at-once", type=int, help="Objects on the machine together.")
@click.option("--questions", type=int, help="For each participant.")
@click.option("--phases", type=int)
@click.option("--deterministic", is_flag=True, help="A real machine must be able to produce the events.")
@click.option("--mid-sequence", is_flag=True, help="Questions may come between events.")
@click.option("--tries", default=2400, show_default=True, help="Designs to score.")
@simulates
def command(out: str | None, values: dict[str, float], **options: Any) -> Result:
    """Search for the study that best separates models, or pins down a parameter."""
    protect([out], (options["like"], *options["models"]))
    found = blicket.design(**options, **values)
    if out:
        blicket.save_study(found.study, out)
    return found
