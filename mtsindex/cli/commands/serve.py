"""`mtsindex serve`: the page."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from mtsindex.cli.opening import opened
from mtsindex.cli.options import named_folder


@click.command()
@click.argument("database", metavar="DB", callback=named_folder)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="The port on 127.0.0.1; 0 takes any free one.",
)
@click.option(
    "--max-upload",
    metavar="MB",
    type=click.IntRange(min=1),
    default=32,
    show_default=True,
    help="The largest file to accept as a query, once unpacked.",
)
@click.option("--open", "launch", is_flag=True, help="Open the page in the default browser.")
def serve(database: str, port: int, max_upload: int, launch: bool) -> None:
    """Explore the recordings of DB, or search it and rate the results, in a browser.

    DB is opened read-only.
    """
    from mtsindex.web.server import create_server  # NumPy would slow down --help

    with opened(database) as db:
        server, address = create_server(db, port, max_upload * 1_000_000)
        click.echo(f"Serving {len(db):,} items at {address} (Ctrl+C stops it)")
        if launch:
            _open_in_browser(address)
        server.run()


def _open_in_browser(address: str) -> None:
    """Through a file in a private folder, because every account can read a command's arguments."""
    folder = click.get_current_context().with_resource(TemporaryDirectory(prefix="mtsindex-"))
    page = Path(folder, "open.html")
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
    click.launch(page.as_uri())
