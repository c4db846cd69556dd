"""What the catalog says, as an immutable value, and how that maps to its tables."""

import json
import sqlite3
import zlib
from typing import Any, NamedTuple

import numpy as np

from mtsstore.catalog.unsealed import Record
from mtsstore.segments.segment import Entry

SCHEMA = (
    "CREATE TABLE state (generation INTEGER NOT NULL, header TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE deletions (segment TEXT PRIMARY KEY, bitmap BLOB NOT NULL)",
    "CREATE TABLE unsealed (serial INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "INSERT INTO state VALUES (0, '', 0)",
)


class AnotherDatabaseError(Exception):
    """The catalog is not the one that was read before."""


class Contents(NamedTuple):
    """A write makes a new value; nobody changes the dicts of an old one."""

    identity: str
    generation: int
    next_id: int
    next_serial: int
    properties: dict[str, Any]
    dtypes: dict[str, str]
    segments: dict[str, Entry]
    unsealed: dict[int, Record]  # by serial, which is never reused

    @classmethod
    def empty(cls, identity: str) -> "Contents":
        return cls(identity, 0, 0, 0, {}, {}, {}, {})


def _checksum(header: str, contents: Contents) -> int:
    """It also covers which deletions and unsealed rows there are, so none can vanish unnoticed."""
    crc = zlib.crc32(header.encode())
    for entry in contents.segments.values():
        crc = zlib.crc32(entry.deleted or b"", crc)
    serials = np.array([contents.generation, *contents.unsealed], "<i8")
    return zlib.crc32(serials.tobytes(), crc)


def load(connection: sqlite3.Connection, known: Contents | None) -> Contents:
    """Read what has changed since `known`. Damage raises ValueError, TypeError or LookupError."""
    generation, header, crc = connection.execute("SELECT * FROM state").fetchall()[0]
    if known is not None and known.identity not in header:
        raise AnotherDatabaseError
    if known is not None and known.generation == generation:
        return known
    fields = json.loads(header)
    deletions = dict(connection.execute("SELECT * FROM deletions").fetchall())
    fields["segments"] = {
        name: Entry(rows, size, first_id, deletions.get(name))
        for name, (rows, size, first_id) in fields["segments"].items()
    }
    records = {} if known is None else dict(known.unsealed)
    since = 0 if known is None else known.next_serial
    fresh = connection.execute("SELECT * FROM unsealed WHERE serial >= ?", (since,)).fetchall()
    records.update((serial, Record.unpack(packed)) for serial, packed in fresh)
    serials = connection.execute("SELECT serial FROM unsealed ORDER BY serial").fetchall()
    unsealed = {serial: records[serial] for (serial,) in serials}
    contents = Contents(generation=generation, unsealed=unsealed, **fields)
    if _checksum(header, contents) != crc:
        raise ValueError("its tables fail their checksum")
    return contents


def save(connection: sqlite3.Connection, old: Contents, new: Contents) -> None:
    """Write the difference between two values."""
    fields = new._asdict()
    del fields["generation"], fields["unsealed"]
    fields["segments"] = {name: entry[:3] for name, entry in new.segments.items()}
    header = json.dumps(fields)
    connection.execute(
        "UPDATE state SET generation = ?, header = ?, crc = ?",
        (new.generation, header, _checksum(header, new)),
    )
    for name, entry in old.segments.items():
        if entry.deleted and entry != new.segments.get(name):
            connection.execute("DELETE FROM deletions WHERE segment = ?", (name,))
    for name, entry in new.segments.items():
        if entry.deleted and entry != old.segments.get(name):
            connection.execute("INSERT INTO deletions VALUES (?, ?)", (name, entry.deleted))
    for serial in old.unsealed.keys() - new.unsealed.keys():
        connection.execute("DELETE FROM unsealed WHERE serial = ?", (serial,))
    for serial in sorted(new.unsealed.keys() - old.unsealed.keys()):
        packed = new.unsealed[serial].pack()
        connection.execute("INSERT INTO unsealed VALUES (?, ?)", (serial, packed))
