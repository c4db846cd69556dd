"""The command that compiles everything ahead."""

import click

import mtsindex as mts
from mtsindex.cli import output
from mtsindex.cli.opening import settings
from mtsindex.cli.options import Command, json_option
from mtsindex.cli.terminal import working


@click.command(cls=Command)
@click.option(
    "--level",
    "levels",
    multiple=True,
    metavar="LEVEL",
    help="Compile for this level of processor too: x86-64-v3, x86-64-v4, or all. May be repeated.",
)
@json_option
def warm(levels: tuple[str, ...], as_json: bool) -> None:
    """Compile all the code now, so that no later call waits for it."""
    from mtsindex.warming import progress_unit  # it imports Numba, which --help must not

    with working("Compiling", progress_unit(levels)) as show:
        folder = mts.warm(levels=levels, progress=show, **settings())
    if folder is None:
        raise click.ClickException(
            "No folder for the compiled code can be written. Set NUMBA_CACHE_DIR to one that can."
        )
    output.write_outcome(as_json, f"The compiled code is in {folder}.", folder=str(folder))
