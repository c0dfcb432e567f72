"""The commands that plan a study."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import blicket
from blicket.cli.options import group_option, one_of, prints, protect_outputs, seed_option, set_option
from blicket.errors import BlicketError
from blicket.files import write
from blicket.present.tables import as_csv
from blicket.results import Result
from blicket.study.notation import words
from blicket.text import number

if TYPE_CHECKING:
    from blicket.responses.table import Responses


def simulates(run: Callable[..., Result]) -> Callable[..., None]:
    """Give a command its models, its seed, and the options of where the work runs."""
    options: list[Any] = [
        click.option("--model", "models", multiple=True, help="A name, or a saved model or fit. Repeatable."),
        group_option,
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
criterion_option = click.option("--criterion", type=one_of("aic", "bic"), default="aic", show_default=True)


@click.command()
@click.argument("study")
@click.option("--model", help="A name, or a saved model or fit.")
@click.option("--participants", "-n", default=24, show_default=True, help="In each condition.")
@click.option("--group", help="Which group of a fit, or what to call the group.")
@set_option
@click.option("--out", metavar="FILE", help="Write a CSV file that `fit` reads.")
@seed_option
@prints
def simulate(out: str | None, values: dict[str, Any], **options: Any) -> Result:
    """Simulate participants from a model."""
    from blicket.planning.nuisances import spread_notes  # here, so that --help does not wait for the models
    from blicket.planning.simulate import load_groups

    protect_outputs(out)
    frame, study = blicket.simulate(**options, **values), blicket.load_study(options["study"])
    records = frame.to_dict("records")
    models = load_groups(options["model"], study, options["group"], values)
    notes = tuple(spread_notes(list(models.values()), study))
    if not out:
        return Result({"responses": records}, notes)
    write(out, as_csv(records))
    people = frame["participant"].nunique()
    return Result({"files": [{"file": out, "simulated_participants": people, "rows": len(frame)}]}, notes)


@click.command()
@click.argument("study")
@click.option("--participants", "-n", default=24, show_default=True, help="In each condition.")
@click.option("--replicates", default=200, show_default=True, help=replicates_help)
@click.option("--estimates", is_flag=True, help="Also give every true and recovered value.")
@criterion_option
@simulates
def recover(models: tuple[str, ...], estimates: bool, values: dict[str, Any], **options: Any) -> Result:
    """Check that parameters, and the true model, can be recovered."""
    result = blicket.recover(models=models or None, **options, **values)
    tables = {name: table for name, table in result.tables.items() if estimates or name != "estimates"}
    return Result(tables, result.notes)


@click.command()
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
@click.option("--contrast", metavar="NAME", help="The power of this contrast of the study instead.")
@click.option(
    "--expect",
    "expected",
    multiple=True,
    metavar="NUMBERS",
    help="The proportion or mean on each side of the contrast, as in 0.7,0.4.",
)
@click.option("--sd", type=float, help="Of one answer, where ratings or counts are expected.")
@click.option("--pilot", metavar="FILE", help="Responses like those that the contrast will be tested on.")
@click.option("--mapping", metavar="FILE", help="A TOML file of the pilot's column names and codes.")
@click.option("--test", help="The power of this test instead: fisher, binomial, mcnemar or t.")
@click.option("--condition", "conditions", multiple=True, help="Keep only these conditions.")
@click.option(
    "--question", "questions", multiple=True, help="What the test is of: D, or test:D with its phase."
)
@click.option("--tail", type=one_of("two-sided", "greater", "less"), default="two-sided")
@click.option("--level", default=0.05, show_default=True, help="The test's significance level.")
@simulates
def power(
    participants: tuple[str, ...],
    expected: tuple[str, ...],
    mapping: str | None,
    values: dict[str, Any],
    **options: Any,
) -> Result:
    """The chance of picking the true model, or of a significant test, by sample size."""
    sizes = words(" ".join(participants))
    if not all(size.isdecimal() for size in sizes):
        raise BlicketError("--participants takes whole numbers, as in 10,20,40.")
    means = [number(word) for word in words(expected)]
    if None in means:
        raise BlicketError("--expect takes numbers with decimal points, as in 0.7,0.4.")
    if mapping is not None:
        if options["pilot"] is None:
            raise BlicketError("a mapping translates a pilot's file. Give --pilot, or leave out --mapping.")
        options["pilot"] = _read_pilot(options["pilot"], options["study"], options["contrast"], mapping)
    options |= {"participants": list(map(int, sizes)), "expected": means or None}
    return blicket.power(**options, **values)


def _read_pilot(path: str, source: str, contrast: str | None, mapping: str) -> Responses:
    from blicket.planning.contrast_power import one_contrast  # here, so that --help does not wait for pandas

    study = blicket.load_study(source)
    slope = one_contrast(study, contrast).slope
    return blicket.read_responses(path, study, mapping=mapping, covariates=[slope] if slope else [])


@click.command()
@click.option("--like", metavar="STUDY", help="Copy the budget of this study's longest condition.")
@click.option("--out", metavar="FILE", help="Write the study file.")
@click.option("--parameter", help="Pin down this parameter of one model.")
@click.option("--conditions", default=1, show_default=True)
@click.option("--objects", type=int, help="In each phase, or in the box.")
@click.option("--events", type=int, help="In each phase, or draws from the box.")
@click.option("--at-once", type=int, help="Objects on the machine together.")
@click.option("--questions", type=int, help="For each participant.")
@click.option("--phases", type=int)
@click.option("--within/--between", default=None, help="Whether each person does every condition.")
@click.option(
    "--deterministic/--no-deterministic",
    default=None,
    help="Whether a real machine must be able to produce the events, as it must by default.",
)
@click.option("--mid-sequence", is_flag=True, help="Questions may come between events.")
@click.option("--tries", default=2400, show_default=True, help="Designs to score.")
@simulates
def design(out: str | None, values: dict[str, Any], **options: Any) -> Result:
    """Search for the study that best separates models, or pins down a parameter."""
    protect_outputs(out)
    found = blicket.design(**options, **values)
    if out:
        blicket.save_study(found.study, out)
    return found
