"""blicket explore"""

import click

from blicket.present.page import explore


@click.command("explore")
@click.option("--port", type=int, default=0, help="[default: any free port]")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page in your browser.")
def command(port: int, browser: bool) -> None:
    """Open a live page: try events on a learner, or make a report.

    The page is served to this computer only. Ctrl+C stops it.
    """
    explore(port=port, browser=browser)
