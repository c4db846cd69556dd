"""The options --save and --plot, and the writing of their files."""

from pathlib import Path
from types import ModuleType
from typing import Any

import click

from mtsindex.cli.opening import optional
from mtsindex.cli.options import Decorator
from mtsindex.cli.output import json_text

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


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


def plot_option(what: str) -> Decorator:
    return click.option("--plot", "picture", type=_FILE, callback=_picture, help=f"Draw {what}.")


def save_option(what: str) -> Decorator:
    return click.option("--save", type=_FILE, callback=_new_file, help=f"Write {what} as JSON.")


def plotting() -> ModuleType:
    return optional("mtsindex.plot", "plot")


def save_picture(ax: Any, path: Path) -> None:
    ax.figure.savefig(path, dpi=120)
    optional("matplotlib.pyplot", "plot").close(ax.figure)


def save_json(value: Any, path: Path | None) -> None:
    from mtsindex.runtime.files import write_text  # NumPy would slow down --help

    if path is None:
        return
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_text(json_text(value) + "\n", encoding="utf-8")
    else:
        write_text(path.resolve(), json_text(value))
