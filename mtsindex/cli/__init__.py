"""The `mtsindex` command. Each subcommand is one module, and imports NumPy only once it runs."""

from typing import Any

import click

import mtsindex as mts
from mtsindex.cli.demo import demo


class _Commands(click.Group):
    """Shows the library's errors as a message and exit code 1, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except mts.Error as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, commands=[demo])
@click.version_option(package_name="mtsindex")
def main() -> None:
    """Exact similarity search over multivariate time series."""
