"""Opens the database, or a Dask client, for a command. Only `load` may create a database."""

from pathlib import Path
from types import ModuleType
from typing import Any

import click

import mtsindex as mts


def optional(module: str, extra: str) -> ModuleType:
    from mtsindex import extras  # its errors bring NumPy, which would slow down --help

    return extras.optional(module, extra)


def settings() -> dict[str, Any]:
    """The options that were given before the subcommand, for `mts.open`."""
    return click.get_current_context().find_root().params


def opened(path: str, *, writable: bool = False) -> "mts.Database":
    """An existing database, which is closed when the command ends."""
    if not (folder := Path(path).expanduser().absolute()).exists():
        raise mts.NotADatabaseError(
            f"There is no database at {folder}. Check the path, or create one with mtsindex load."
        )
    db = mts.open(path, readonly=True, **settings())
    if writable:
        db.close()
        db = mts.open(path, **settings())
    return click.get_current_context().with_resource(db)


def stored_id(db: "mts.Database", text: str) -> int | str:
    if text in db:
        return text
    if text.removeprefix("-").isdecimal() and len(text) <= 20 and int(text) in db:
        return int(text)
    example = next((f" Ids here look like {item.id!r}." for item in db.listing()), "")
    raise mts.UnknownIdError(f"No item has the id {text!r}.{example}")


def dask_client(address: str) -> Any:
    try:
        client = optional("distributed", "dask").Client(address)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--scheduler") from error
    return click.get_current_context().with_resource(client)
