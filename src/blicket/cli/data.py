"""The arguments and options of the commands that read responses."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from blicket.errors import BlicketError
from blicket.study import load_study

_READER_OPTIONS = ("mapping", "events", "scale", "sheet", "same_people", "name_files")

reference_option = click.option(
    "--reference", metavar="GROUP", help="The group that others are compared with, such as the adults."
)


def reads_data[T](run: Callable[..., T]) -> Callable[..., T]:
    """Give a command STUDY, DATA and the reader's options, and call it with the `responses` that they give."""

    @click.argument("study")
    @click.argument("data", nargs=-1)
    @click.option("--mapping", metavar="FILE", help="A TOML file of your own column names and codes.")
    @click.option("--events", metavar="FILE", help="A table of the events that each person saw.")
    @click.option("--covariate", "covariates", multiple=True, metavar="COLUMN", help="A number per person.")
    @click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The ends of the rating scale.")
    @click.option("--sheet", multiple=True, metavar="NAME", help="A sheet of an Excel workbook. Repeatable.")
    @click.option("--name-files", is_flag=True, help="Show a folder's file names, which may identify people.")
    @click.option("--group", "groups", multiple=True, metavar="NAME", help="Keep only these groups.")
    @click.option(
        "--same-people/--different-people",
        default=None,
        help="Whether an ID in several groups is one person.",
    )
    @functools.wraps(run)
    def reading(
        study: str,
        data: tuple[str, ...],
        groups: tuple[str, ...],
        covariates: tuple[str, ...],
        **arguments: Any,
    ) -> T:
        from blicket.responses.reading import read_responses  # here, so that --help does not wait for pandas

        command = click.get_current_context().command.name
        followed = _trend_covariates(arguments, study)
        if command in ("stats", "report"):
            followed += _contrast_covariates(arguments, study)
        unused = set(covariates) - set(followed)
        if unused and command != "summarize":
            raise BlicketError(
                f'nothing here uses the covariate "{min(unused)}". Leave it out, or let a parameter follow it, as '
                f"with fit --trend bias_mean={min(unused)}. That fit then serves as a --model to compare or report."
            )
        options = {name: arguments.pop(name) for name in _READER_OPTIONS}
        responses = read_responses(data or None, study, covariates=[*covariates, *followed], **options)
        click.get_current_context().meta["responses"] = responses  # for `protect_outputs`
        return run(responses=responses.only(*groups) if groups else responses, **arguments)

    return reading


def _trend_covariates(arguments: dict[str, Any], study: str) -> list[str]:
    """The covariates that a command's trends follow, those of saved fits included."""
    from blicket.fitting.sources import model_to_fit

    covariates = list(arguments.get("trend", {}).values())
    for model in (arguments.get("model"), *arguments.get("models", ())):
        if model and os.path.isfile(model):
            covariates += [column for _, column in model_to_fit(model, load_study(study)).trend]
    return covariates


def _contrast_covariates(arguments: dict[str, Any], study: str) -> list[str]:
    """The covariates of the planned contrasts that a command will test."""
    from blicket.analysis.comparisons import Options
    from blicket.analysis.contrasts import named_contrasts

    if Options._make(map(arguments.get, Options._fields)).names_any:
        return []  # comparisons that are asked for by hand take the place of the planned ones
    contrasts = named_contrasts(load_study(study), arguments.get("contrasts", ()))
    return [contrast.slope for contrast in contrasts if contrast.slope]
