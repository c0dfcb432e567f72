"""blicket fit"""

from typing import TYPE_CHECKING, Any

import click

import blicket
from blicket.cli.data import reads_data, reference_option
from blicket.cli.options import prints, seed_option, set_option
from blicket.errors import BlicketError
from blicket.files import protect, write
from blicket.results import Result

if TYPE_CHECKING:
    from blicket.responses.table import Responses


def _trends(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if wrong := next((text for text in texts if "=" not in text), None):
        raise BlicketError(f'--trend "{wrong}" needs a parameter and a covariate, as in bias_mean=age.')
    return {name.strip(): column.strip() for name, _, column in (text.partition("=") for text in texts)}


@click.command("fit")
@click.option("--model", help="A name, or a saved model or fit, to start from.")
@set_option
@click.option("--free", multiple=True, metavar="NAME", help="Fit this parameter too.")
@click.option("--shared", multiple=True, metavar="NAME", help="Fit one value of it for all groups.")
@click.option(
    "--trend", multiple=True, metavar="NAME=COLUMN", callback=_trends, help="Let it follow a covariate."
)
@click.option("--method", type=click.Choice(["penalized", "ml", "least_squares"], False), default="penalized")
@click.option("--resamples", default=200, show_default=True, help="For the intervals; 0 for none.")
@click.option("--out", metavar="FILE", help="Save the fit as JSON.")
@click.option(
    "--posterior", metavar="FILE", help="Also sample the full posterior, into a netCDF file for ArviZ."
)
@reference_option
@seed_option
@prints
@reads_data
def command(
    responses: "Responses",
    inputs: tuple[str, ...],
    values: dict[str, Any],
    method: str,
    resamples: int,
    out: str | None,
    posterior: str | None,
    **shared: Any,
) -> Result:
    """Fit a model to each group's answers, with 95% intervals."""
    protect([out, posterior], (*inputs, shared["model"]))
    fitted = blicket.fit(responses.study, responses, method=method, resamples=resamples, **shared, **values)
    if out:
        fitted.save(out)
    if posterior:
        draws = blicket.posterior(responses.study, responses, **shared, **values)
        write(posterior, bytes(draws.to_netcdf(group="posterior", engine="h5netcdf")))
    return fitted
