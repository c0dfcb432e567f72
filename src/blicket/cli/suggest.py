import click

from blicket.analysis.sources import load_model
from blicket.analysis.suggest import About, suggest
from blicket.cli.options import prints, set_option
from blicket.cli.predict import events_option, study_or_events
from blicket.models.learner import INFORMATION
from blicket.results import Result

about_option = click.option(
    "--about",
    type=click.Choice(INFORMATION, False),
    default="both",
    show_default=True,
    help="What the information is about; the form is the machine's rule.",
)


@click.command()
@click.argument("study", required=False)
@click.option("--model", help="A name, or a saved model or fit.  [default: children]")
@click.option("--group", help="Which group of a fit.")
@set_option
@events_option
@about_option
@click.option("--objects", help='The objects to choose from, such as "A B C".  [default: the last phase\'s]')
@click.option("--at-most", type=click.IntRange(1), help="The most objects that fit on the machine.")
@click.option("--top", type=click.IntRange(1), help="Keep only so many tests for each condition.")
@prints
def command(
    study: str | None,
    model: str | None,
    group: str | None,
    values: dict[str, float],
    events: tuple[str, ...],
    about: About,
    objects: str | None,
    at_most: int | None,
    top: int | None,
) -> Result:
    """Rank the next tests by expected information.

    \b
    blicket suggest --events "A- B- AB+" --objects "A B C" --top 3
    blicket suggest lucas2014 --model adults --about form
    """
    untouched = objects and not study and not events
    loaded = study_or_events(None, ("",), ask=objects) if untouched else study_or_events(study, events)
    chosen = load_model(model, study=loaded, group=group, **values)
    return suggest(loaded, chosen, about=about, objects=objects, at_most=at_most, top=top)
