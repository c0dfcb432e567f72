import click

from blicket.analysis.sources import load_model
from blicket.analysis.suggest import About
from blicket.cli.options import prints, set_option
from blicket.cli.suggest import about_option
from blicket.results import Result


@click.command()
@click.argument("study")
@click.argument("data")
@click.option("--events", metavar="FILE", help="A table of each one's tests.")
@click.option("--mapping", metavar="FILE", help="A TOML file of your own column names and codes.")
@click.option("--model", default="threshold", show_default=True, help="The observer who values the tests.")
@set_option
@about_option
@click.option("--prior", "priors", multiple=True, help="A model to weigh.  [default: children, adults]")
@prints
def command(
    study: str,
    data: str,
    events: str | None,
    mapping: str | None,
    model: str,
    values: dict[str, float],
    about: About,
    priors: tuple[str, ...],
) -> Result:
    """Score an agent's or a person's tests and answers.

    \b
    blicket score study.toml answers.csv --events tests.csv --table scores
    """
    from blicket.analysis.score import PRIORS, score  # here, so that --help does not wait for pandas

    observer = load_model(model).set(**values)
    return score(study, data, events, model=observer, about=about, priors=priors or PRIORS, mapping=mapping)
