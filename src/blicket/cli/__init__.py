"""The command line. Each command is a module here, and a thin call of a public function."""

import os
import sys
from importlib import import_module

import click

from blicket import __version__
from blicket.errors import BlicketError

# Our matrices are small: extra BLAS threads slow the start, and fight with parallel workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_COMMANDS = (
    *("predict", "reproduce", "summarize", "stats", "fit", "compare", "report"),
    *("simulate", "recover", "power", "design", "export", "suggest", "score", "explore"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"blicket.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BlicketError as error:
            click.echo(f"Error: {error}", err=True)
        except BrokenPipeError:
            raise  # click ends quietly on a closed pipe
        except OSError as error:
            click.echo(f"Error: {error.filename or 'the output'}: {error.strerror or error}.", err=True)
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit tries to flush again
        ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="blicket")
def main() -> None:
    """Bayesian models of how people learn causes.

    STUDY is a study file, or a bundled study: lucas2014, lucas2014_interventions, lucas_griffiths2010,
    gweon2010. Try: blicket predict lucas2014 --model children
    """
