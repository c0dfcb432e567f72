"""The commands about what models believe."""

import os
import re
from typing import Any

import click

import blicket
from blicket.analysis.predict import TABLES
from blicket.cli.options import group_option, one_of, prints, seed_option, set_option
from blicket.errors import BlicketError
from blicket.models.catalogue import ALIASES, list_models
from blicket.models.learner import INFORMATION
from blicket.models.parts import PARTS
from blicket.results import Result
from blicket.study import Study, load_study
from blicket.study.files import parse_study
from blicket.study.machine import MACHINE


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
@click.option("--model", help="A name, or a saved model or fit.  [default: the task's own]")
@group_option
@set_option
@events_option
@click.option("--ask", help='With --events: the objects to judge, such as "A B".')
@click.option("--ask-activates", help='With --events: sets that might activate the machine, such as "AB B".')
@click.option("--show", multiple=True, type=one_of(*TABLES), help="A further table. Repeatable.")
@click.option("--curve", is_flag=True, help="Give the beliefs after each event.")
@seed_option
@prints
def predict(
    study: str | None,
    events: tuple[str, ...],
    ask: str | None,
    ask_activates: str | None,
    values: dict[str, Any],
    **options: Any,
) -> Result:
    """A model's predictions for a study.

    \b
    blicket predict lucas2014 --model adults
    blicket predict --events "A- B- C- AB- AC+ BC-" --events "D- D- D- E- DF+ DF+"
    """
    loaded = study_or_events(study, events, ask=ask, ask_activates=ask_activates)
    return blicket.infer(loaded, **options, **values)


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also the aliases, and what is seldom used.")
@prints
def models(everything: bool) -> Result:
    """List the models, and the parts that can follow a name, as in children+lapse."""
    listed = {name: part for name, part in PARTS.items() if everything or not part.seldom_used}
    parts = [{"part": f"+{name}", "claim": part.summary} for name, part in listed.items()]
    tables = {"models": list_models(everything), "parts": parts}
    if not everything:
        return Result(tables, ("--all gives the rest.",))
    return Result(tables | {"aliases": [{"alias": alias, "model": name} for alias, name in ALIASES.items()]})


about_option = click.option(
    "--about",
    type=one_of(*INFORMATION),
    default="both",
    show_default=True,
    help="What the information is about; the form is the machine's rule.",
)


@click.command()
@click.argument("study", required=False)
@click.option("--model", help="A name, or a saved model or fit.  [default: children]")
@group_option
@set_option
@events_option
@about_option
@click.option("--objects", help='The objects to choose from, such as "A B C".  [default: the last phase\'s]')
@click.option("--at-most", type=click.IntRange(1), help="The most objects that fit on the machine.")
@click.option("--top", type=click.IntRange(1), help="Keep only so many tests for each condition.")
@prints
def suggest(
    study: str | None, events: tuple[str, ...], objects: str | None, values: dict[str, Any], **options: Any
) -> Result:
    """Rank the next tests by expected information.

    \b
    blicket suggest --events "A- B- AB+" --objects "A B C" --top 3
    blicket suggest lucas2014 --model adults --about form
    """
    untouched = objects and not study and not events
    loaded = study_or_events(None, ("",), ask=objects) if untouched else study_or_events(study, events)
    return blicket.suggest(loaded, objects=objects, **options, **values)


@click.command()
@click.argument("study")
@click.argument("data")
@click.option("--events", metavar="FILE", help="A table of each one's tests.")
@click.option("--mapping", metavar="FILE", help="A TOML file of your own column names and codes.")
@click.option("--model", default="threshold", show_default=True, help="The observer who values the tests.")
@set_option
@about_option
@click.option(
    "--prior", "priors", multiple=True, default=MACHINE.presets, show_default=True, help="A model to weigh."
)
@prints
def score(data: str, values: dict[str, Any], **options: Any) -> Result:
    """Score an agent's or a person's tests and answers.

    \b
    blicket score study.toml answers.csv --events tests.csv --table scores
    """
    return blicket.score(responses=data, **options, **values)


@click.command()
@prints
@click.argument("name", required=False)
@click.option("--out", metavar="FOLDER", help="Draw the papers' figures there, as PNG and PDF.")
def reproduce(name: str | None, out: str | None) -> Result:
    """Set the bundled papers' published figures beside ours.

    NAME is a bundled study, such as lucas2014. By default, all of them.
    """
    return blicket.reproduce(name, out)


@click.command()
@click.option("--port", type=int, default=0, help="[default: 8642, or any free port]")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page in your browser.")
def explore(port: int, browser: bool) -> None:
    """Open a live page: build a study, plan it, and make its report.

    The page is served to this computer only. Ctrl+C stops it.
    """
    blicket.explore(port=port, browser=browser)
