"""The files that `--save` and `--plot` write."""

from pathlib import Path
from types import ModuleType
from typing import Any

import click

from mtsindex.cli.opening import optional
from mtsindex.cli.options import Decorator
from mtsindex.cli.output import json_text


def _new_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Refuse a file that cannot be written before the work, not after it."""
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
    return path


def _picture(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
            raise click.BadParameter("the name must end in .png, .svg, .pdf or .jpg.")
        optional("matplotlib", "plot").use("agg")
    return _new_file(ctx, param, path)


_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def plot_option(what: str) -> Decorator:
    return click.option("--plot", "picture", type=_FILE, callback=_picture, help=f"Draw {what}.")


def save_option(what: str) -> Decorator:
    return click.option("--save", type=_FILE, callback=_new_file, help=f"Write {what} as JSON.")


def plotting() -> ModuleType:
    from mtsindex import plot

    return plot


def save_picture(ax: Any, path: Path) -> None:
    ax.figure.savefig(path, dpi=120)
    optional("matplotlib.pyplot", "plot").close(ax.figure)


def save_json(value: Any, path: Path | None) -> None:
    if path is not None:
        path.write_text(json_text(value) + "\n", encoding="utf-8")
