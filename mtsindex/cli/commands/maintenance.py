"""The commands that describe, copy and tidy a database."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

import mtsindex as mts
from mtsindex.cli import output
from mtsindex.cli.opening import opened
from mtsindex.cli.options import command, json_option
from mtsindex.cli.terminal import counted, printable, remark, say, working
from mtsindex.cli.where import filter_of, where_option

_DOMINANT = 0.9  # of the variance, in one channel


def _size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


@command
@click.option("--items", "listing", is_flag=True, help="List the items instead.")
@where_option
@output.form_options
def info(path: str, listing: bool, where: tuple[str, ...], form: str) -> None:
    """Describe a database, or list its items.

    --where and --csv imply --items.
    """
    db = opened(path)
    if listing or where or form == "csv":
        _list_items(db.listing(filter_of(db, where)), form, bool(where))
    elif form == "json":
        output.write_json(vars(db.info()))
    else:
        _describe(db.info())


def _list_items(items: "Iterable[mts.ItemInfo]", form: str, filtered: bool) -> None:
    names, rows = mts.ItemInfo._fields, list(items)
    if form == "json":
        output.write_long_json({}, "items", output.in_chunks(row._asdict() for row in rows))
    elif form == "table" and not rows:
        say("No item matches." if filtered else "There are no items.")
    else:
        metadata = [row.metadata for row in rows]
        output.write_rows(form, names[:3], (row[:3] for row in rows), metadata)


def _describe(facts: "mts.Info") -> None:
    steps = f"{facts.longest or 0:,}"
    if facts.shortest != facts.longest:
        steps = f"{facts.shortest:,} to {steps}, {facts.mean_length:,} on average"
    lines = {
        "Folder": facts.path,
        "Items": f"{facts.items:,}",
        "Steps": facts.items and steps,
        "Channels": facts.channels,
        "Metadata": ", ".join(facts.fields),
        "Measure": facts.default_measure,
        "On disk": f"{_size(facts.disk_bytes)} in {counted(facts.segments, 'segment')}",
        "Caches": facts.cache_bytes and _size(facts.cache_bytes),
    }
    output.write_lines(f"{name:<10}{printable(value)}" for name, value in lines.items() if value)
    names, shares = facts.channel_names, facts.variance_shares
    rows = [
        (at, names and names[at], shares and f"{shares[at]:.1%}")
        for at in range(facts.channels or 0)
    ]
    if names or len(rows) > 1:
        table = output.table_lines(("channel", "name", "variance"), rows, right=["variance"])
        output.write_lines(["", *table])
    if shares and len(shares) > 1 and max(shares) > _DOMINANT and not facts.default_measure:
        say("\nOne channel drowns the others. If their units differ, search with --scale auto.")


@command
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@where_option
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@json_option
def export(path: str, file: Path, where: tuple[str, ...], overwrite: bool, as_json: bool) -> None:
    """Write the items to a .parquet, .ts or .npz file.

    Loading that file gives them back unchanged.
    """
    if os.path.lexists(file.expanduser()) and not overwrite:
        raise mts.InputError(f"{file} exists. Choose another name, or pass --overwrite.")
    db = opened(path)
    with working("Exporting"):
        count = mts.write(db, file, where=filter_of(db, where))
    output.write_outcome(
        as_json, f"Wrote {counted(count, 'item')} to {file}.", items=count, path=file
    )


@command
@json_option
def compact(path: str, as_json: bool) -> None:
    """Erase deleted items from the files, and free their space."""
    db = opened(path, writable=True)
    with working("Compacting"):
        before = db.info().disk_bytes
        db.compact()
        after = db.info().disk_bytes
    text = f"Compacted from {_size(before)} to {_size(after)}."
    output.write_outcome(as_json, text, bytes_before=before, bytes_after=after)


@command
@json_option
def verify(path: str, as_json: bool) -> None:
    """Check every checksum and index.

    Damage is named on standard error, with exit code 1.
    """
    db = opened(path, writable=os.access(path, os.W_OK))  # so that a damaged cache is removed
    with working("Verifying"):
        db.verify()
    output.write_outcome(
        as_json, f"No damage found in {counted(len(db), 'item')}.", ok=True, items=len(db)
    )


@command
@click.argument("folder")
@click.option("--salvage", is_flag=True, help="Leave damaged items out, and list them.")
@json_option
def backup(path: str, folder: str, salvage: bool, as_json: bool) -> None:
    """Copy a database to a new folder, even while it is in use."""
    with working("Copying"):
        lost = opened(path).backup(folder, salvage=salvage)
    count = len(opened(folder))
    text = f"Copied {counted(count, 'item')} to {folder}."
    output.write_outcome(as_json, text, items=count, path=folder, lost=lost._asdict())
    if lost.ids and not as_json:
        say(f"Left out {counted(len(lost.ids), 'damaged item')}:")
        output.write_lines(map(printable, lost.ids))
    if lost.unreadable:
        remark(f"Left out {lost.unreadable:,} more, whose ids are in files that cannot be read.")
    if lost.default_measure:
        remark("Left out the default measure, which was damaged. Run mtsindex tune on the copy.")
