"""The options of `mts.read` as flags, and the reading of queries for `search` and `find`."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, TypeAlias

import click

import mtsindex as mts
from mtsindex.cli.messages import in_flags
from mtsindex.cli.options import COUNT, Decorator, bundle, listed, option

Choices: TypeAlias = list[list[str] | None]  # lists of columns to try; None for unnamed channels


def _choice(name: str, choices: str, help: str) -> click.Option:
    return option(name, type=click.Choice(choices.split("|")), help=help)


_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_COLUMN = "by name or counted from 1, or none"
_TEXT = (
    option("--columns", metavar="LIST", help="The columns that are channels: x,y or 2,3."),
    option("--skip-columns", metavar="LIST", help="Columns to leave out, by name or number."),
    option("--time-column", metavar="COLUMN", help=f"The column of times, {_COLUMN}."),
    option("--header/--no-header", default=None, help="Whether a line names the columns."),
    option("--skip-lines", type=click.IntRange(min=0), metavar="N", help="Pass over these first."),
    option("--delimiter", metavar="MARK", help="One character, tab or space."),
    option("--decimal", type=click.Choice([".", ","]), metavar="MARK", help="A point or a comma."),
    option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16; UTF-8 by default."),
)
TIME_FORMAT = option("--time-format", metavar="FORMAT", help="As for strptime, such as %d/%m/%Y.")
MISSING = _choice(
    "--missing", "error|interpolate", "Whether gaps are refused, which is the default, or filled."
)
_FILES = (
    option("--id-column", metavar="COLUMN", help=f"The column of ids, {_COLUMN}; or several: a,b."),
    option("--label-column", metavar="COLUMN", help=f"The column of labels, {_COLUMN}."),
    option("--tag-column", metavar="COLUMN", help=f"The column that names channels, {_COLUMN}."),
    option(
        "--path-pattern",
        metavar="PATTERN",
        help='Label and metadata from paths: "{label}/{person}/*.txt".',
    ),
    option("--sheet", metavar="NAME", help="Which sheet of an Excel workbook."),
    option("--variable", metavar="NAME", help="Which array of a MATLAB file."),
    _choice("--label-from", "folder|name|none", "The part of a path that is a label."),
    _choice("--ids", "names|numbers", "Make ids from the file names, or count them."),
    TIME_FORMAT,
    _choice("--layout", "columns|rows", "Whether a series runs down or across."),
    option(
        "--channels-first/--channels-last",
        default=None,
        help="Whether arrays are (channel, time), as in aeon.",
    ),
    option("--window", type=COUNT, metavar="N", help="Cut each series into windows of N steps."),
    option("--step", type=COUNT, metavar="N", help="Start a window every N steps."),
    MISSING,
)


def _keywords(columns: str | None = None, **given: Any) -> dict[str, Any]:
    if "delimiter" in given:
        given["delimiter"] = _DELIMITERS.get(given["delimiter"], given["delimiter"])
    if "skip_columns" in given:
        given["skip_columns"] = listed(given["skip_columns"])
    return given if columns is None else given | {"channels": listed(columns)}


def reading_options(*more: click.Option, stream: bool = False) -> Decorator:
    """The command gets the keywords of `mts.load` as `reading`."""
    return bundle("reading", _keywords, "Reading", *_TEXT, *(() if stream else _FILES), *more)


def in_reading_flags(message: str) -> str:
    return in_flags(message, click.get_current_context().command, reading=True)


@contextmanager
def reading_errors() -> Iterator[None]:
    try:
        yield
    except mts.InputError as error:
        raise mts.InputError(in_reading_flags(error.message)) from error


def source_of(files: Sequence[str]) -> Any:
    if "-" not in files:
        return files[0] if len(files) == 1 else list(files)
    if len(files) > 1:
        raise click.UsageError("Standard input (-) cannot be read together with files.")
    return sys.stdin.buffer


def column_choices(db: "mts.Database", measure: "mts.Measure") -> Choices:
    """The columns to ask a query for: all of the database's, or else those the measure uses."""
    names = db.channel_names
    if names is None:
        return [None]
    chosen: list[Any] = list(measure.channels or ())
    with suppress(IndexError):  # the search will say what is wrong
        chosen = [names[each] if isinstance(each, int) else each for each in chosen]
    is_part = 0 < len(chosen) < len(names) and set(chosen) <= set(names)
    return [list(names), chosen] if is_part else [list(names)]


def as_missing_channel(error: "mts.InputError") -> "mts.InputError":
    """Reword an error about the option `channels`, when the command and not the user passed it."""
    from mtsindex.errors import Message, Option
    from mtsindex.io.records import BEFORE_PREVIEW

    parts = tuple(takewhile(lambda part: part != BEFORE_PREVIEW, error.message.parts))
    match parts:
        case (*place, Option("channels"), str(rest)) if rest.startswith(" asks for "):
            problem = (
                f"the database has the channel {rest.removeprefix(' asks for ')}"
                " If they go by other names, list them in the database's order with --columns."
                " To compare only some, name those with --channels."
            )
        case (*place, Option("channels"), str(rest)) if rest.startswith(" has "):
            problem = f"the database has {rest.split()[1]}. If there are too many, pick them by "
            problem += "number with --columns."
        case _:
            return error
    return mts.InputError(Message(*place, problem))


def in_stored_order(found: Sequence[str] | None, choices: Choices) -> list[int] | slice:
    """Where the channels of one of `choices` are among those found. Other names go by position."""
    from mtsindex.io.tables.columns import places

    for wanted in choices:
        if found and wanted and len(order := places(wanted, found)) == len(wanted) == len(found):
            return list(order.values())
    return slice(None)


def read_queries(
    db: "mts.Database", measure: "mts.Measure", files: Sequence[str], reading: dict[str, Any]
) -> list[tuple[Any, Any]]:
    """The name and values of each series in `files`, with its channels in the database's order."""
    from mtsindex.io.reading import as_query

    options = dict(reading)
    missing = options.pop("missing", "error")
    return [
        (name, as_query(db, values, timeline, f"The query {name!r}", missing, measure))
        for name, values, timeline in read_series(db, measure, files, options)
    ]


def read_series(
    db: "mts.Database", measure: "mts.Measure", files: Sequence[str], options: dict[str, Any]
) -> list[tuple[Any, Any, Any]]:
    """The same, and the timeline, with nothing filled in or resampled."""
    from mtsindex.io.reading import read_query

    choices = column_choices(db, measure)
    with reading_errors():
        if "channels" in options:
            found = read_query(db, source_of(files), every=db.every, **options)
        else:
            found = _read_matching(db, source_of(files), choices, options | {"every": db.every})
    if not len(found.ids):
        raise mts.InputError("These files hold no series.")
    order = in_stored_order(found.channel_names, choices)
    series = (each[:, order] for each in found.series)
    return list(zip(found.ids, series, found.timelines, strict=True))


def _read_matching(
    db: "mts.Database", source: Any, choices: Choices, options: dict[str, Any]
) -> "mts.Collection":
    from mtsindex.io.reading import read_query

    piped = source.read() if hasattr(source, "read") else None  # it may have to be read twice
    refusals = []
    for channels in choices:
        try:
            given = source if piped is None else io.BytesIO(piped)
            return read_query(db, given, channels=channels, **options)
        except mts.InputError as error:
            refusals.append(error)
    raise as_missing_channel(refusals[0])
