"""blicket compare"""

from typing import TYPE_CHECKING, Any

import click

import blicket
from blicket.cli.data import reads_data, reference_option
from blicket.cli.options import prints, seed_option, set_option
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


@click.command("compare")
@click.option(
    "--model",
    "models",
    multiple=True,
    help='A model to compare, or "candidates" for all that were tried for "extended". Repeatable.  '
    "[default: the usual rivals]",
)
@set_option
@click.option(
    "--holdout", type=click.Choice(["participant", "condition"], False), help="What to leave out in turn."
)
@click.option("--folds", type=int, help="For participants.  [default: 10]")
@click.option("--nested", is_flag=True, help="Also score choosing the model within each fold.")
@reference_option
@seed_option
@prints
@reads_data
def command(
    responses: "Responses", inputs: tuple[str, ...], values: dict[str, float], **options: Any
) -> Result:
    """Rank models by how well they predict held-out answers."""
    return blicket.compare(responses.study, responses, **options, **values)
