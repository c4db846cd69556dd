"""The catalog as an immutable value, and its SQL tables. catalog.py reads and writes it."""

import json
import sqlite3
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mtsstore.catalog.connection import damaged_catalog, replaced_catalog
from mtsstore.catalog.unsealed import UnsealedRow
from mtsstore.segments.segment import SegmentInfo

SCHEMA = (
    "CREATE TABLE state (generation INTEGER NOT NULL, header TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE deletions (segment TEXT PRIMARY KEY, bitmap BLOB NOT NULL)",
    "CREATE TABLE unsealed (serial INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "INSERT INTO state VALUES (0, '', 0)",
)


class Contents(NamedTuple):
    """A write makes a new value; nobody changes the dicts of an old one."""

    identity: str  # random; tells this database from another at the same path
    generation: int  # the number of commits
    next_id: int  # the next automatic id
    next_serial: int
    properties: dict[str, Any]  # the caller's, such as the number of channels
    dtypes: dict[str, str]  # by column
    segments: dict[str, SegmentInfo]
    unsealed: dict[int, UnsealedRow]  # by serial, which is never reused

    @property
    def stamp(self) -> bytes:
        return self.generation.to_bytes(8, "little")


EMPTY = Contents("", 0, 0, 0, {}, {}, {}, {})


def read_contents(sqlite: sqlite3.Connection, path: Path, known: Contents | None) -> Contents:
    """Read only what has changed since `known`."""
    try:
        return _read(sqlite, path, known)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise damaged_catalog(path, error) from error


def _read(sqlite: sqlite3.Connection, path: Path, known: Contents | None) -> Contents:
    generation, header, crc = sqlite.execute("SELECT * FROM state").fetchall()[0]
    if known is not None and known.identity not in header:
        raise replaced_catalog(path)
    if known is not None and known.generation == generation:
        return known
    values = json.loads(header)
    deletions = dict(sqlite.execute("SELECT * FROM deletions").fetchall())
    values["segments"] = {
        name: SegmentInfo(rows, size, first_id, deletions.get(name))
        for name, (rows, size, first_id) in values["segments"].items()
    }
    unpacked = {} if known is None else dict(known.unsealed)
    since = 0 if known is None else known.next_serial
    fresh = sqlite.execute("SELECT * FROM unsealed WHERE serial >= ?", (since,)).fetchall()
    unpacked.update((serial, UnsealedRow.unpack(packed)) for serial, packed in fresh)
    serials = sqlite.execute("SELECT serial FROM unsealed ORDER BY serial").fetchall()
    unsealed = {serial: unpacked[serial] for (serial,) in serials}
    contents = Contents(generation=generation, unsealed=unsealed, **values)
    if _checksum(header, contents) != crc:
        raise ValueError("its tables fail their checksum")
    return contents


def write_contents(sqlite: sqlite3.Connection, old: Contents, new: Contents) -> None:
    """Write the difference between two values."""
    values = new._asdict()
    del values["generation"], values["unsealed"]
    values["segments"] = {name: info[:3] for name, info in new.segments.items()}
    header = json.dumps(values)
    sqlite.execute(
        "UPDATE state SET generation = ?, header = ?, crc = ?",
        (new.generation, header, _checksum(header, new)),
    )
    for name, info in old.segments.items():
        if info.deleted and info != new.segments.get(name):
            sqlite.execute("DELETE FROM deletions WHERE segment = ?", (name,))
    for name, info in new.segments.items():
        if info.deleted and info != old.segments.get(name):
            sqlite.execute("INSERT INTO deletions VALUES (?, ?)", (name, info.deleted))
    for serial in old.unsealed.keys() - new.unsealed.keys():
        sqlite.execute("DELETE FROM unsealed WHERE serial = ?", (serial,))
    for serial in sorted(new.unsealed.keys() - old.unsealed.keys()):
        sqlite.execute("INSERT INTO unsealed VALUES (?, ?)", (serial, new.unsealed[serial].pack()))


def _checksum(header: str, contents: Contents) -> int:
    """It also covers which deletions and unsealed rows there are, so none can vanish unnoticed."""
    crc = zlib.crc32(header.encode())
    for info in contents.segments.values():
        crc = zlib.crc32(info.deleted or b"", crc)
    serials = np.array([contents.generation, *contents.unsealed], "<i8")
    return zlib.crc32(serials.tobytes(), crc)
