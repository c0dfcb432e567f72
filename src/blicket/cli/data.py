"""The arguments and options of the commands that read responses."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

T = TypeVar("T")


def reads_data(run: Callable[..., T]) -> Callable[..., T]:
    """Give a command STUDY, DATA and the reader's options, and call it with `responses` and `inputs`.

    `inputs` has the paths that were read. The study is `responses.study`.
    """

    @click.argument("study")
    @click.argument("data", required=False)
    @click.option("--mapping", metavar="FILE", help="A TOML file of your own column names and codes.")
    @click.option("--events", metavar="FILE", help="A table of the events that each person saw.")
    @click.option("--covariate", "covariates", multiple=True, metavar="COLUMN", help="A number per person.")
    @click.option("--scale", type=(float, float), metavar="LOW HIGH", help="The ends of the rating scale.")
    @click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook.")
    @click.option("--group", "groups", multiple=True, metavar="NAME", help="Keep only these groups.")
    @functools.wraps(run)
    def reading(study: str, data: str | None, groups: tuple[str, ...], **arguments: Any) -> T:
        from blicket.responses.reading import read_responses  # here, so that --help does not wait for pandas

        options = {
            name: arguments.pop(name) for name in ("mapping", "events", "covariates", "scale", "sheet")
        }
        responses = read_responses(data, study, **options)
        inputs = tuple(path for path in (study, data, options["mapping"], options["events"]) if path)
        return run(responses=responses.only(*groups) if groups else responses, inputs=inputs, **arguments)

    return reading
