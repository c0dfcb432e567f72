"""The commands that fit models to people's responses."""

from typing import TYPE_CHECKING, Any

import click

import blicket
from blicket.cli.data import reads_data, reference_option
from blicket.cli.options import one_of, prints, protect_outputs, seed_option, set_option
from blicket.errors import BlicketError
from blicket.files import write
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


def _trends(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if wrong := next((text for text in texts if "=" not in text), None):
        raise BlicketError(f'--trend "{wrong}" needs a parameter and a covariate, as in bias_mean=age.')
    return {name.strip(): column.strip() for name, _, column in (text.partition("=") for text in texts)}


@click.command()
@click.option("--model", help="A name, or a saved model or fit, to start from.")
@set_option
@click.option("--free", multiple=True, metavar="NAME", help="Fit this parameter too.")
@click.option("--shared", multiple=True, metavar="NAME", help="Fit one value of it for all groups.")
@click.option("--vary", multiple=True, metavar="NAME", help="Let each person have their own value of it.")
@click.option(
    "--trend", multiple=True, metavar="NAME=COLUMN", callback=_trends, help="Let it follow a covariate."
)
@click.option("--method", type=one_of("penalized", "ml", "least_squares"), default="penalized")
@click.option("--resamples", default=200, show_default=True, help="For the intervals; 0 for none.")
@click.option("--out", metavar="FILE", help="Save the fit as JSON.")
@click.option(
    "--posterior", metavar="FILE", help="Also sample the full posterior, into a netCDF file for ArviZ."
)
@reference_option
@seed_option
@prints
@reads_data
def fit(
    responses: Responses,
    values: dict[str, Any],
    method: Any,
    resamples: int,
    out: str | None,
    posterior: str | None,
    **shared: Any,
) -> Result:
    """Fit a model to each group's answers, with 95% intervals."""
    protect_outputs(out, posterior)
    if posterior:
        from blicket.fitting.posterior import as_netcdf, check_netcdf

        check_netcdf()
    fitted = blicket.fit(responses.study, responses, method=method, resamples=resamples, **shared, **values)
    if out:
        fitted.save(out)
    if posterior:
        write(posterior, as_netcdf(blicket.posterior(responses.study, responses, **shared, **values)))
    return fitted


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    help='A model to compare, or "candidates" for those among which "extended" was chosen. Repeatable.  '
    "[default: the usual rivals]",
)
@set_option
@click.option(
    "--holdout", type=one_of("participant", "condition", "source"), help="What to leave out in turn."
)
@click.option("--folds", type=int, help="For participants.  [default: 10]")
@click.option("--nested", is_flag=True, help="Also score choosing the model within each fold.")
@reference_option
@seed_option
@prints
@reads_data
def compare(responses: Responses, values: dict[str, Any], **options: Any) -> Result:
    """Rank models by how well they predict held-out answers."""
    return blicket.compare(responses.study, responses, **options, **values)


@click.command()
@prints
@reads_data
@click.option("--out", metavar="FILE", help="[default: report.html]")
@click.option("--model", help="The model to fit.  [default: the first of the task's usual rivals]")
@click.option("--assets", metavar="FOLDER", help="Save figures there as PDF and SVG, and tables as CSV.")
@click.option(
    "--word", metavar="FILE", help="Save the tables for a manuscript there, for Word, in APA style."
)
@reference_option
@seed_option
def report(responses: Responses, out: str | None, **options: Any) -> Result:
    """Do the usual analysis, and write it as one HTML file."""
    protect_outputs(out, options["word"])
    return blicket.report(responses.study, responses, out, **options)
