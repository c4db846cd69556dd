"""`mtsindex load`."""

import os
import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import mtsindex as mts
from mtsindex.cli.messages import shell_word
from mtsindex.cli.opening import dask_client, settings
from mtsindex.cli.options import command, every_option, fields_option, json_option, scheduler_option
from mtsindex.cli.output import write_json
from mtsindex.cli.reading import in_reading_flags, reading_errors, reading_options, source_of
from mtsindex.cli.terminal import counted, printable, say, working


@command
@click.argument("files", nargs=-1, required=True, metavar="PATH...")
@click.option("--replace", is_flag=True, help="Overwrite items that have the same ids.")
@fields_option("--metadata", "metadata", "Give every item this field")
@click.option("--dry-run", is_flag=True, help="Show how the files are read, and store nothing.")
@every_option
@scheduler_option
@json_option
@reading_options()
def load(
    path: str,
    files: tuple[str, ...],
    replace: bool,
    metadata: dict[str, Any],
    dry_run: bool,
    every: Any,
    scheduler: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Store files in a database, creating it if needed.

    A PATH is a file, a folder, a glob, or - for standard input. The formats are delimited text,
    Parquet, Excel, JSON, EDF, BDF, WAV, MATLAB, .ts, UCR text, .arff, .npy, .npz and zip archives
    of those. After an error, nothing is stored.
    """
    if scheduler and "-" in files:
        raise click.UsageError("A cluster cannot read standard input. Give files.")
    source = source_of(files)
    given: dict[str, Any] = reading | {"every": every, "metadata": metadata}
    folder = Path(path).expanduser().resolve()
    if dry_run:
        _show_dry_run(folder, source, given, as_json)
        return
    given["replace"] = replace
    client = scheduler and dask_client(scheduler)

    def load_into(folder: Path) -> "mts.Loaded":
        with working("Loading", "items") as report, reading_errors():
            if client:
                dask = import_module("mtsindex.dask")
                return mts.Loaded(*dask.load(client, folder, source, progress=report, **given))
            with mts.open(folder, **settings()) as db:
                return mts.load(db, source, progress=report, **given)

    ids, account = (
        _load_existing(folder, load_into) if folder.exists() else _load_new(folder, load_into)
    )
    with mts.open(folder, readonly=True) as db:
        items = len(db)
    account = in_reading_flags(account)
    if as_json:
        write_json({"stored": len(ids), "items": items, "ids": ids.tolist(), "account": account})
    else:
        say(f"{account}\nStored {counted(len(ids), 'item')}. {printable(path)} now has {items:,}.")
        if items > 1:
            say(f"To choose the measure that suits this data: mtsindex tune {shell_word(path)}")


def _show_dry_run(folder: Path, source: Any, given: dict[str, Any], as_json: bool) -> None:
    from mtsindex.io.reading import dry_run

    exists = folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))
    with mts.open(folder, readonly=True) if exists else mts.open(None) as db, reading_errors():
        count, account = dry_run(db, source, **given)
    account = in_reading_flags(account)
    if as_json:
        write_json({"stored": 0, "read": count, "account": account})
    else:
        say(f"{account}\nNothing was stored. Without --dry-run, {counted(count, 'item')} would be.")


def _load_new(folder: Path, load_into: Callable[[Path], "mts.Loaded"]) -> "mts.Loaded":
    """Build it in a temporary folder and then move it, so a failure leaves no empty database."""
    from mtsindex.runtime.files import sync_folder  # it imports NumPy, which --help must not

    beside = next(parent for parent in folder.parents if parent.exists())
    try:
        scratch = TemporaryDirectory(prefix=".mtsindex-load-", dir=beside)
    except OSError as error:
        raise mts.StorageError(f"{folder} cannot be created: {error.strerror}.") from error
    with scratch:
        temporary = Path(scratch.name, folder.name)
        loaded = load_into(temporary)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.rename(folder)
        except OSError as error:
            if not folder.exists():
                raise
            raise mts.BusyError(
                f"Something else created {folder} meanwhile, so nothing was stored. Load again."
            ) from error
    for parent in folder.parents[: folder.parents.index(beside) + 1]:
        sync_folder(parent)  # the new names must survive a power cut too
    return loaded


def _load_existing(folder: Path, load_into: Callable[[Path], "mts.Loaded"]) -> "mts.Loaded":
    """An empty folder may be a mount point, so it is filled in place, and emptied on failure."""
    was_empty = folder.is_dir() and not any(folder.iterdir())
    try:
        return load_into(folder)
    except BaseException:
        if was_empty and any(folder.iterdir()):
            with mts.open(folder, readonly=True) as db:
                unused = not len(db)
            for entry in list(folder.iterdir()) if unused else ():
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        raise
