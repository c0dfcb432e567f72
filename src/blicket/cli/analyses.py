"""The commands that describe and test people's responses."""

from typing import TYPE_CHECKING, Any

import click

import blicket
from blicket.cli.data import reads_data
from blicket.cli.options import one_of, prints, seed_option
from blicket.errors import BlicketError
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


@click.command()
@prints
@reads_data
def summarize(responses: Responses) -> Result:
    """Show what was read, and every row left out."""
    return blicket.summarize(responses.study, responses)


@click.command()
@prints
@reads_data
@click.option(
    "--contrast", "contrasts", multiple=True, metavar="NAME", help="Test only these of the study's contrasts."
)
@click.option(
    "--test",
    "tests",
    multiple=True,
    metavar="NAME",
    help="binomial, t, mcnemar, paired_t, paired_permutation, fisher, welch or permutation. "
    "By default, the one that suits each comparison.",
)
@click.option("--between", multiple=True, metavar="KIND", help="chance, questions, conditions or groups.")
@click.option(
    "--question", "questions", multiple=True, metavar="NAME", help="Test only these, in this order."
)
@click.option("--condition", "conditions", multiple=True, metavar="NAME", help="Likewise.")
@click.option(
    "--tail",
    type=one_of("two-sided", "greater", "less"),
    default="two-sided",
    help="greater: the first of each pair is expected to be higher.",
)
@click.option("--correction", type=one_of("holm", "bonferroni", "fdr", "none"), default="holm")
@click.option("--chance", type=float, help="In place of what guessing gives.")
@click.option("--trial", type=click.IntRange(1), help="Use only this asking of each question, from 1.")
@seed_option
def stats(responses: Responses, **options: Any) -> Result:
    """Test the planned contrasts, or compare conditions, groups and questions.

    A study that plans no contrast gets a short family of tests. With --test, --between, --question, --condition
    or --chance, every comparison that they allow is tested instead.
    """
    given = click.get_current_context().params
    if given["events"]:
        raise BlicketError("these tests do not use events. Leave out --events.")
    # The order of the groups sets a one-tailed test's direction.
    return blicket.stats(responses.study, responses, groups=given["groups"], **options)
