import os
import re
from typing import Any

import click

from blicket.analysis.predict import TABLES, infer
from blicket.analysis.sources import load_model
from blicket.cli.options import prints, seed_option, set_option
from blicket.errors import BlicketError
from blicket.results import Result
from blicket.study import Study, load_study
from blicket.study.parsing import parse_study


def study_or_events(study: str | None, events: tuple[str, ...], **asked: Any) -> Study:
    """A study by name or file, or one condition typed on the command line."""
    if study and not os.path.exists(study) and re.search(r"[-+–—−]\s*$", study):
        events, study = (*study.split("|"), *events), None
    if study is not None:
        if events or any(asked.values()):
            raise BlicketError("give either a STUDY or events and questions of your own, not both.")
        return load_study(study)
    if not events:
        raise BlicketError('give a STUDY, or events such as --events "A- B- AB+".')
    phases = [{"events": text} for text in events]
    phases[-1] |= {key: value for key, value in asked.items() if value}
    return parse_study({"conditions": {"events": {"phases": phases}}}, "the command line")


events_option = click.option(
    "--events", multiple=True, help='A phase, such as "A- B- AB+", in place of a STUDY. Repeat it for more.'
)


@click.command()
@click.argument("study", required=False)
@click.option("--model", help="A name, or a saved model or fit.  [default: children, or infants for a box]")
@click.option("--group", help="Which group of a fit.")
@set_option
@events_option
@click.option("--ask", help='With --events: the objects to judge, such as "A B".')
@click.option("--ask-activates", help='With --events: sets that might activate the machine, such as "AB B".')
@click.option("--show", multiple=True, type=click.Choice(TABLES, False), help="A further table. Repeatable.")
@click.option("--curve", is_flag=True, help="Give the beliefs after each event.")
@seed_option
@prints
def command(
    study: str | None,
    model: str | None,
    group: str | None,
    values: dict[str, float],
    events: tuple[str, ...],
    show: tuple[str, ...],
    curve: bool,
    seed: int,
    **asked: str | None,
) -> Result:
    """A model's predictions for a study.

    \b
    blicket predict lucas2014 --model adults
    blicket predict --events "A- B- C- AB- AC+ BC-" --events "D- D- D- E- DF+ DF+"
    """
    loaded = study_or_events(study, events, **asked)
    chosen = load_model(model, study=loaded, group=group, **values)
    return infer(loaded, chosen, show=show, curve=curve, seed=seed)
