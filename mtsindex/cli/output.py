"""Writes the commands' results: as a table, JSON or CSV.

There may be millions of rows, so cells are converted a column at a time, and written in chunks.
"""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, islice, repeat
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import click

from mtsindex.cli.options import OWN, bundle, option
from mtsindex.cli.terminal import printable
from mtsindex.io.spreadsheet import header_with, safe_cell

Row: TypeAlias = Sequence[Any]

_CHUNK_ROWS = 4096
_PLAIN_TYPES = frozenset({str, int, float, bool, type(None)})


def _form(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    return "json" if as_json else "csv" if as_csv else "table"


_CSV = option("--csv", "as_csv", is_flag=True, help="Write CSV, for spreadsheets.")
_JSON = option("--json", "as_json", is_flag=True, help="Write JSON, for programs.")
form_options = bundle("form", _form, OWN, _JSON, _CSV)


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


def with_zone(row: dict[str, Any], zoned: bool | None) -> dict[str, Any]:
    """Times in UTC say so: they are not what the user's file shows, and --since needs the zone."""
    names = ("start_time", "end_time") if zoned else ()
    return row | {name: plain(row[name]) + "+00:00" for name in names}


def json_text(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False, default=plain)
    except ValueError:  # an infinity or NaN, for which the encoder has no hook
        return json.dumps(plain(value), allow_nan=False)


def write_json(value: Any) -> None:
    click.echo(json_text(value))


def write_outcome(as_json: bool, text: str, **facts: object) -> None:
    """What a command did: one line of text, or else the facts."""
    if as_json:
        write_json(facts)
    else:
        write_lines([printable(text)])


def write_long_json(head: Mapping[str, Any], name: str, chunks: Iterable[list[Any]]) -> None:
    """`head` with one more key, whose list is never held whole. No chunk may be empty."""
    click.echo(json_text({**head, name: []}).removesuffix("]}"), nl=False)
    for at, chunk in enumerate(chunks):
        click.echo(", " * bool(at) + json_text(chunk)[1:-1], nl=False)
    click.echo("]}")


def in_chunks(rows: Iterable[Any]) -> Iterator[list[Any]]:
    pending = iter(rows)
    while chunk := list(islice(pending, _CHUNK_ROWS)):
        yield chunk


def write_lines(lines: Iterable[str]) -> None:
    for chunk in in_chunks(lines):
        click.echo("\n".join(chunk), color=True)  # or click would cut parts out of labels


def _plain_columns(rows: Iterable[Row]) -> Iterator[Sequence[Any]]:
    for column in zip(*rows, strict=True):
        yield column if _PLAIN_TYPES.issuperset(map(type, column)) else [*map(plain, column)]


def write_csv(rows: Iterable[Row]) -> None:
    is_terminal = sys.stdout.isatty()

    def made_safe(column: Sequence[Any]) -> Sequence[Any]:
        texts = [each for each in set(column) if isinstance(each, str)]
        safe = {text: safe_cell(printable(text) if is_terminal else text) for text in texts}
        return [*map(safe.get, column, column)] if safe else column

    for chunk in in_chunks(rows):
        lines: list[str] = []
        writer = csv.writer(SimpleNamespace(write=lines.append))
        writer.writerows(zip(*map(made_safe, _plain_columns(chunk)), strict=True))
        write_lines([line.removesuffix("\r\n") for line in lines])


def cell_texts(name: str, values: Iterable[Any]) -> list[str]:
    if name in ("distance", "score"):
        return [f"{value:.6g}" for value in values]
    texts = ["" if value is None else str(value) for value in values]
    return texts if "".join(texts).isprintable() else [*map(printable, texts)]


def _padded(cells: list[str], to_right: bool) -> list[str]:
    pad = str.rjust if to_right else str.ljust
    if "".join(cells).isascii():
        return [*map(pad, cells, repeat(max(map(len, cells))))]
    from rich.cells import cell_len

    widths = [*map(cell_len, cells)]
    widest = max(widths)
    return [pad(cell, len(cell) + widest - own) for cell, own in zip(cells, widths, strict=True)]


def table_lines(names: Sequence[str], rows: Iterable[Row], right: Sequence[str] = ()) -> list[str]:
    """Numbers and the columns in `right` are aligned to the right. Empty columns are left out."""
    columns = []
    for name, values in zip(names, _plain_columns(rows), strict=False):  # there may be no rows
        if values.count(None) < len(values):
            has_text = any(issubclass(kind, str) for kind in set(map(type, values)))
            cells = [printable(name), *cell_texts(name, values)]
            columns.append(_padded(cells, name in right or not has_text))
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def write_rows(
    form: str, names: Sequence[str], rows: Iterable[Row], metadata: Sequence[Mapping[str, Any]] = ()
) -> None:
    """A table or CSV. Only CSV shows each row's `metadata`, in further columns."""
    if form == "table":
        write_lines(table_lines(names, rows))
        return
    fields = list(dict.fromkeys(chain.from_iterable(metadata)))
    write_csv([header_with(names, fields)])
    if fields:
        rows = ((*row, *map(own.get, fields)) for row, own in zip(rows, metadata, strict=True))
    write_csv(rows)


class StreamWriter:
    """Writes rows as they come. JSON has an object on each line, with all of a row's keys."""

    def __init__(self, form: str, names: Sequence[str]) -> None:
        self._form, self._names, self.count = form, names, 0
        self._widths: dict[str, int] = {}
        if form == "csv":
            write_csv([names])

    def write(self, rows: list[dict[str, Any]]) -> None:
        if self._form == "json":
            write_lines(map(json_text, rows))
        elif self._form == "csv":
            write_csv(map(itemgetter(*self._names), rows))
        elif rows:
            self._write_aligned(plain(rows))
        self.count += len(rows)

    def _write_aligned(self, rows: list[dict[str, Any]]) -> None:
        """Later rows are not known yet, so the first sets the widths."""
        columns = {name: cell_texts(name, map(itemgetter(name), rows)) for name in self._names}
        if not self._widths:
            shown = [name for name in columns if rows[0][name] is not None or "time" not in name]
            self._widths = {name: max(len(columns[name][0]), len(name), 10) for name in shown}
            columns = {name: [name, *columns[name]] for name in shown}
        padded = ([cell.ljust(own) for cell in columns[name]] for name, own in self._widths.items())
        write_lines("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))


def origin(id: Any, metadata: Mapping[str, Any]) -> tuple[Any, Any]:
    """An item's file, unless its id tells that, and the time or step at which a window was cut."""
    source = metadata.get("source")
    is_told = source is None or (isinstance(id, str) and id.startswith(str(source)))
    return None if is_told else source, metadata.get("start_time", metadata.get("start"))
