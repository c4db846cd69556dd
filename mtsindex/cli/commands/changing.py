"""The commands that change stored items: append, trim, update and delete."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import mtsindex as mts
from mtsindex.cli import output
from mtsindex.cli.opening import opened, stored_id
from mtsindex.cli.options import Function, command, fields_option, json_option, time_value
from mtsindex.cli.reading import (
    MISSING,
    TIME_FORMAT,
    reading_errors,
    reading_options,
)
from mtsindex.cli.terminal import counted, remark
from mtsindex.cli.where import Filter, filter_of, where_option

if TYPE_CHECKING:
    from mtsindex.io.records import Record

_PREVIEW = 5


@command
@click.argument("name", metavar="ID")
@click.argument("file", default="-", metavar="[FILE]")
@click.option("--skip-bad-rows", is_flag=True, help="Warn of a piped row that cannot be read.")
@json_option
@reading_options(TIME_FORMAT, MISSING, stream=True)
def append(
    path: str, name: str, file: str, skip_bad_rows: bool, as_json: bool, reading: dict[str, Any]
) -> None:
    """Add rows to the end of an item, creating it if needed.

    A FILE holds one series, in any format of load, and is stored whole or not at all. CSV rows
    from standard input or a pipe are stored as they arrive.
    """
    db = opened(path, writable=True)
    if db.channels is None:
        raise mts.InputError(f"{path} has no channels yet. Store a first file with mtsindex load.")
    id, rows, missing = _id_to_append_to(db, name), 0, reading.pop("missing", "error")
    if file == "-" or Path(file).is_fifo() or Path(file).is_char_device():
        chunks = _piped_rows(db, file, reading, missing, skip_bad_rows)
    elif skip_bad_rows:
        raise click.UsageError("--skip-bad-rows is for piped rows. Pipe the file in to use it.")
    else:
        chunks = _rows_of_file(db, file, reading, missing)
    try:
        with reading_errors():
            for chunk in chunks:
                db.append(id, chunk.values, times=chunk.timeline, missing=missing)
                rows += len(chunk.values)
    except BaseException:
        if rows:
            remark(f"Stopped after storing {counted(rows, 'row')}.")
        raise
    steps = next((item.steps for item in db.listing({"id": id})), 0)
    text = f"Read {counted(rows, 'row')}. {id} now has {counted(steps, 'step')}."
    output.write_outcome(as_json, text, id=id, rows=rows, steps=steps)


def _id_to_append_to(db: "mts.Database", text: str) -> int | str:
    """A new id has the type of the others."""
    if not any(isinstance(item.id, int) for item in islice(db.listing(), 1)):
        return text
    try:
        return int(text)
    except ValueError:
        problem = f"the ids of this database are whole numbers, unlike {text!r}."
        raise click.BadParameter(problem, param_hint="ID") from None


def _rows_of_file(
    db: "mts.Database", file: str, reading: dict[str, Any], missing: str
) -> "Iterator[Record]":
    from mtsindex.io.reading import stream_into

    records = list(islice(stream_into(db, file, missing, None, reading), 2))
    if len(records) != 1:
        raise mts.InputError(f"{file} must hold exactly one series. To store many, use load.")
    yield records[0]


def _piped_rows(
    db: "mts.Database", file: str, reading: dict[str, Any], missing: str, skip_bad_rows: bool
) -> "Iterator[Record]":
    from mtsindex.cli.rows import RowReader

    with click.open_file(file, "rb") as pipe:
        every_channel = mts.Euclidean()
        reader = RowReader(pipe, db, every_channel, reading, skip_bad_rows, missing)
        yield from reader.records()


class _Choice(NamedTuple):
    """The arguments that say which items to change, and whether to ask first."""

    ids: tuple[str, ...]
    where: tuple[str, ...]
    yes: bool
    dry_run: bool

    def confirmed(self, path: str, verb: str) -> "_Chosen":
        """Open the database, find the items, and show them and ask where that is due."""
        if not self.ids and not self.where:
            raise click.UsageError("Say which items: give ids, or --where.")
        db = opened(path, writable=not self.dry_run)
        condition = filter_of(db, self.where)
        filters = [{"id": {"$in": [stored_id(db, text) for text in self.ids]}}] if self.ids else []
        items = db.listing({"$and": [*filters, condition] if condition else filters})
        targets = [(item.id, item.label) for item in items]
        action = f"{verb} {len(targets):,} of {counted(len(db), 'item')}"
        if targets and (self.dry_run or not self.yes):
            more = [f"and {len(targets) - _PREVIEW:,} more"] * (len(targets) > _PREVIEW)
            remark("\n".join([*output.table_lines(("id", "label"), targets[:_PREVIEW]), *more]))
        if targets and not self.dry_run and not self.yes:
            if not sys.stdin.isatty():
                raise mts.InputError(f"This would {action}. To go ahead, pass --yes.")
            click.confirm(f"{action.capitalize()} for good?", abort=True, err=True)
        return _Chosen(db, [id for id, _ in targets], condition, action)


class _Chosen(NamedTuple):
    db: "mts.Database"
    ids: list[int | str]  # those shown, so that an item which came meanwhile is never changed
    where: Filter | None
    action: str  # such as "delete 3 of 20 items"


def _choosing(function: Function) -> Function:
    """Gives a command the arguments of `_Choice`."""
    for decorate in (
        json_option,
        click.option("--dry-run", is_flag=True, help="Only show the items."),
        click.option("--yes", is_flag=True, help="Do not ask. Needed where there is no terminal."),
        where_option,
        click.argument("ids", nargs=-1, metavar="[ID]..."),
    ):
        function = decorate(function)
    return function


@command
@click.option(
    "--until",
    type=time_value,
    required=True,
    metavar="TIME",
    help="Drop what is before this: 2024-03-01T12:00, 7d (ago), or a number.",
)
@_choosing
def trim(path: str, until: Any, as_json: bool, **choice: Any) -> None:
    """Drop the oldest steps of items, after showing them and asking.

    It takes items as delete does, and trims them one by one. One that is left with no steps is
    deleted. A number is a time where the item's times are numbers, and otherwise a step.
    """
    db, ids, _, action = _Choice(**choice).confirmed(path, "trim")
    if choice["dry_run"]:
        output.write_outcome(as_json, f"Would {action}.", dropped=0, ids=ids, deleted=[])
        return
    dropped = 0
    try:
        for id in ids:
            dropped += db.trim(id, until=until)
    except BaseException:
        if dropped:
            remark(f"Stopped after dropping {counted(dropped, 'step')}.")
        raise
    deleted = [id for id in ids if id not in db]
    text = f"Dropped {counted(dropped, 'step')} from {counted(len(ids), 'item')}."
    text += f" Deleted {len(deleted):,} that had none left." * bool(deleted)
    output.write_outcome(as_json, text, dropped=dropped, ids=ids, deleted=deleted)


@command
@click.option("--label", metavar="TEXT", help="The new label.")
@fields_option("--set", "fields", "Set a metadata field")
@click.option("--unset", multiple=True, metavar="FIELD", help="Remove a field, or the label.")
@_choosing
def update(
    path: str,
    label: str | None,
    fields: dict[str, Any],
    unset: tuple[str, ...],
    as_json: bool,
    **choice: Any,
) -> None:
    """Change labels and metadata, after showing the items and asking.

    It takes items as delete does. Their values, times and other fields stay.
    """
    fields |= {} if label is None else {"label": label}
    if both := fields.keys() & unset:
        raise click.UsageError(f"{min(both)!r} is both set and unset. Choose one.")
    if not (fields := fields | dict.fromkeys(unset)):
        raise click.UsageError("Say what to change: give --label, --set or --unset.")
    db, ids, where, action = _Choice(**choice).confirmed(path, "update")
    count, text = 0, f"Would {action}."
    if not choice["dry_run"]:
        count = db.update(ids, where=where, label=fields.pop("label", ...), metadata=fields)
        text = f"Updated {counted(count, 'item')}."
    output.write_outcome(as_json, text, updated=count, ids=ids)


@command
@_choosing
def delete(path: str, as_json: bool, **choice: Any) -> None:
    """Delete items, after showing them and asking.

    It takes the items that have one of the IDs and match --where. An unknown id or field is an
    error, and nothing is deleted.
    """
    db, ids, where, action = _Choice(**choice).confirmed(path, "delete")
    count, text = 0, f"Would {action}."
    if not choice["dry_run"]:
        count = db.delete(ids, where=where)
        text = f"Deleted {counted(count, 'item')}, leaving {len(db):,}."
        text = text if ids else "No item matches, so none was deleted."
    output.write_outcome(as_json, text, deleted=count, ids=ids)
