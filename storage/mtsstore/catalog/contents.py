"""The catalog as an immutable value, and its SQL tables. catalog.py reads and writes it."""

import json
import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from mtsstore.catalog.connection import damaged_catalog, replaced_catalog
from mtsstore.fields.ids import Id
from mtsstore.segments.segment import SegmentInfo
from mtsstore.segments.unsealed import UnsealedRow

FORMAT_VERSION = 2
FORMAT_1_TABLES = (
    "CREATE TABLE state (generation INTEGER NOT NULL, header TEXT NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE deletions (segment TEXT PRIMARY KEY, bitmap BLOB NOT NULL)",
    "CREATE TABLE unsealed (serial INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "INSERT INTO state VALUES (0, '', 0)",
)
FORMAT_2_CHANGES = (
    "ALTER TABLE unsealed ADD COLUMN spare BLOB",
    "CREATE TABLE updates (segment TEXT PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE attachment (data BLOB NOT NULL)",
    "PRAGMA user_version = 2",
)
_SEGMENT_TABLES = {"deletions": "deleted", "updates": "updates"}  # each holds a `SegmentInfo` field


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
    version: int = 1  # of the format; the header of format 1 has none of the fields from here on
    unmigrated: Sequence[str] = ()  # the segments that still await their format 2 ending
    attachment: bytes = b""  # the caller's, for what is too large for `properties`
    attachment_checksum: int = 0  # checked on use, so damage there spares the items

    @property
    def stamp(self) -> bytes:
        return self.generation.to_bytes(8, "little")

    def damaged_ids(self) -> list[Id]:
        """Of the items that have a damaged unsealed row."""
        return sorted({row.id for row in self.unsealed.values() if row.is_damaged})


EMPTY = Contents("", 0, 0, 0, {}, {}, {}, {}, FORMAT_VERSION)


def has_intact_attachment(contents: Contents) -> bool:
    return contents.attachment_checksum in (0, xxh3_64_intdigest(contents.attachment))


def read_contents(sqlite: sqlite3.Connection, path: Path, known: Contents | None) -> Contents:
    """Read only what has changed since `known`."""
    try:
        return _read(sqlite, path, known)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise damaged_catalog(path, error) from error


def _read(sqlite: sqlite3.Connection, path: Path, known: Contents | None) -> Contents:
    generation, header, crc = sqlite.execute("SELECT * FROM state").fetchall()[0]
    if known is not None and known.generation == generation and known.identity in header:
        return known
    values = json.loads(header)
    if known is not None and known.identity != values["identity"]:
        raise replaced_catalog(path)
    deletions = dict(sqlite.execute("SELECT * FROM deletions").fetchall())
    updates = dict(sqlite.execute("SELECT * FROM updates") if "version" in values else ())
    values["segments"] = {
        name: SegmentInfo(*listed)._replace(deleted=deletions.get(name), updates=updates.get(name))
        for name, listed in values["segments"].items()
    }
    if known is not None and known.attachment_checksum == values.get("attachment_checksum"):
        values["attachment"] = known.attachment
    elif values.get("attachment_checksum"):
        values["attachment"] = b"".join(
            data for (data,) in sqlite.execute("SELECT * FROM attachment")
        )
    unpacked = {} if known is None else dict(known.unsealed)
    since = 0 if known is None else known.next_serial
    fresh = sqlite.execute("SELECT * FROM unsealed WHERE serial >= ?", (since,)).fetchall()
    unpacked.update((serial, UnsealedRow.unpack(*packed)) for serial, *packed in fresh)
    serials = sqlite.execute("SELECT serial FROM unsealed ORDER BY serial").fetchall()
    unsealed = {serial: unpacked[serial] for (serial,) in serials}
    contents = Contents(generation=generation, unsealed=unsealed, **values)
    if _checksum(header, contents) != crc:
        raise ValueError("its tables fail their checksum")
    return contents


def write_contents(sqlite: sqlite3.Connection, old: Contents, new: Contents) -> None:
    """Write the difference between two values."""
    values = new._asdict()
    del values["generation"], values["unsealed"], values["attachment"]
    values["segments"] = {name: info[:4] for name, info in new.segments.items()}
    header = json.dumps(values)
    sqlite.execute(
        "UPDATE state SET generation = ?, header = ?, crc = ?",
        (new.generation, header, _checksum(header, new)),
    )
    for table, field in _SEGMENT_TABLES.items():
        before, after = (
            {(name, blob) for name, info in each.segments.items() if (blob := getattr(info, field))}
            for each in (old, new)
        )
        for name, _ in before - after:
            sqlite.execute(f"DELETE FROM {table} WHERE segment = ?", (name,))
        for row in after - before:
            sqlite.execute(f"INSERT INTO {table} VALUES (?, ?)", row)
    if new.attachment is not old.attachment:
        sqlite.execute("DELETE FROM attachment")
        sqlite.execute("INSERT INTO attachment VALUES (?)", (new.attachment,))
    for serial in old.unsealed.keys() - new.unsealed.keys():
        sqlite.execute("DELETE FROM unsealed WHERE serial = ?", (serial,))
    for serial in sorted(new.unsealed.keys() - old.unsealed.keys()):
        packed = new.unsealed[serial].pack()
        sqlite.execute("INSERT INTO unsealed VALUES (?, ?, ?)", (serial, *packed))


def _checksum(header: str, contents: Contents) -> int:
    """It also covers which deletions and unsealed rows there are, so none can vanish unnoticed."""
    crc = zlib.crc32(header.encode())
    for info in contents.segments.values():
        crc = zlib.crc32(info.updates or b"", zlib.crc32(info.deleted or b"", crc))
    serials = np.array([contents.generation, *contents.unsealed], "<i8")
    return zlib.crc32(serials.tobytes(), crc)
