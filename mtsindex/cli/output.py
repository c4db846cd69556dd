"""Results as a table for people, as JSON or CSV for programs, and as pictures."""

import csv
import io
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import click

from mtsindex.cli.opening import optional
from mtsindex.cli.options import OWN, Decorator, bundle, option
from mtsindex.cli.terminal import printable
from mtsindex.io.spreadsheet import safe_cell

Row: TypeAlias = Mapping[str, Any]

_LINES_A_WRITE = 4096


def _form(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    return "json" if as_json else "csv" if as_csv else "table"


form_options = bundle(
    "form",
    _form,
    OWN,
    option("--json", "as_json", is_flag=True, help="Write JSON, for programs."),
    option("--csv", "as_csv", is_flag=True, help="Write CSV, for spreadsheets."),
)


def plain(value: Any) -> Any:
    """A value that JSON can hold. Times are ISO 8601 text, and durations are seconds."""
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "dtype"):
        import numpy as np

        if value.dtype.kind == "M":
            whole = value.astype("datetime64[s]")
            return str(whole) if whole == value else str(value).rstrip("0")
        value = (value / np.timedelta64(1, "s") if value.dtype.kind == "m" else value).item()
    if isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def write_json(value: Any) -> None:
    click.echo(json.dumps(plain(value), allow_nan=False))


def write_lines(lines: Iterable[str]) -> None:
    pending = iter(lines)
    while some := list(islice(pending, _LINES_A_WRITE)):
        click.echo("\n".join(some), color=True)  # or click would cut parts out of labels


def csv_line(cells: Iterable[Any]) -> str:
    values = [plain(cell) for cell in cells]
    if sys.stdout.isatty():
        values = [printable(each) if isinstance(each, str) else each for each in values]
    line = io.StringIO()
    csv.writer(line).writerow(map(safe_cell, values))
    return line.getvalue().removesuffix("\r\n")


def cell_text(name: str, value: Any) -> str:
    return f"{value:.6g}" if name == "distance" else "" if value is None else printable(value)


def table_lines(rows: Sequence[Row], right: Sequence[str] = ()) -> Iterable[str]:
    """Numbers and the columns in `right` are aligned to the right. Empty columns are left out."""
    from rich.cells import cell_len

    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [plain(row.get(name)) for row in rows]
        if all(value is None for value in values):
            continue
        cells = [printable(name), *(cell_text(name, value) for value in values)]
        widths = list(map(cell_len, cells))
        widest = max(widths)
        to_right = name in right or not any(isinstance(value, str) for value in values)
        columns.append(
            [
                " " * (widest - width) + cell if to_right else cell + " " * (widest - width)
                for cell, width in zip(cells, widths, strict=True)
            ]
        )
    return ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def write_rows(form: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """A table or CSV. Only CSV spreads each row's `metadata` over further columns."""
    if form == "table":
        write_lines(table_lines([{name: row[name] for name in columns} for row in rows]))
        return
    fields = list(dict.fromkeys(field for row in rows for field in row.get("metadata", ())))
    extra = [f"metadata.{field}" if field in columns else field for field in fields]
    write_lines([csv_line([*columns, *extra])])
    write_lines(
        csv_line([*(row[name] for name in columns), *(row["metadata"].get(f) for f in fields)])
        for row in rows
    )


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
        path.write_text(json.dumps(plain(value)) + "\n", encoding="utf-8")
