"""The catalog: creating and recognising it, and moving it from one `Contents` to the next."""

import secrets
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mtsstore.catalog.connection import Connection, damaged_catalog, replaced_catalog
from mtsstore.catalog.contents import SCHEMA, AnotherDatabaseError, Contents, load, save
from mtsstore.errors import NotADatabaseError, StorageError
from mtsstore.files.system import Files, explained
from mtsstore.segments.build import SEGMENTS
from mtsstore.segments.cache import CACHE

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"MTSI", "big")
_CATALOG, _STAMP = "catalog.sqlite", "stamp"
_IN_AN_EMPTY_FOLDER = {_CATALOG, f"{_CATALOG}-journal", ".DS_Store", "Thumbs.db", "lost+found"}


def stamp_of(contents: Contents) -> bytes:
    return contents.generation.to_bytes(8, "little")


class Catalog:
    """`stamp` maps a file that a writer sets to its generation just before it commits.

    While the stamp equals that of some contents, no later write has committed, and a reader can
    skip SQLite altogether. A stamp left wrong by a crash only costs time.
    """

    def __init__(self, files: Files, folder: Path, *, readonly: bool, timeout: float) -> None:
        self.path = folder / _CATALOG
        self.stamp: bytes | memoryview = b""
        self._files, self._folder = files, folder
        self._known: Contents | None = None
        self._check_folder(readonly)
        self._connection = Connection(files, self.path, readonly, timeout)
        try:
            if self._connection.run("BEGIN", self._is_blank):
                if readonly:
                    raise self._absent()
                self._connection.run("BEGIN IMMEDIATE", self._create)
            contents = self.read()
            self.identity = contents.identity
            if not readonly and self.stamp != stamp_of(contents):
                with suppress(StorageError):  # the folder may be on read-only media
                    self._connection.run("BEGIN IMMEDIATE", self._mend_stamp)
        except BaseException:
            self.close()
            raise

    def read(self, *, trust_stamp: bool = True) -> Contents:
        known = self._known
        if trust_stamp and known is not None and self.stamp == stamp_of(known):
            return known
        return self._connection.run("BEGIN", self._load)

    def update(self, change: Callable[[Contents], Contents]) -> None:
        """Commit `change(contents)` durably, with other writers excluded. Keep it short."""

        def work(sqlite: sqlite3.Connection) -> None:
            old = self._load(sqlite)
            new = change(old)
            if new is not old:
                new = new._replace(generation=old.generation + 1)
                save(sqlite, old, new)
                self._write_stamp(new)
                self._connection.commit(sqlite)
                self._known = new

        self._connection.run("BEGIN IMMEDIATE", work)

    def vacuum(self) -> None:
        """Rewrite the file, so that nothing deleted stays in its free space."""
        self._connection.run(None, lambda sqlite: sqlite.execute("VACUUM"))

    def verify(self) -> Contents:
        """Check the file, and read all of it afresh."""

        def work(sqlite: sqlite3.Connection) -> Contents:
            (verdict,) = sqlite.execute("PRAGMA integrity_check(1)").fetchall()[0]
            if verdict != "ok":
                raise damaged_catalog(self.path, verdict)
            return self._parse(sqlite, None)

        return self._connection.run("BEGIN", work)

    def close(self) -> None:
        self._connection.close()
        self.stamp, self._known = b"", None

    def _load(self, sqlite: sqlite3.Connection) -> Contents:
        self._known = self._parse(sqlite, self._known)
        if not self.stamp:
            self._map_stamp()
        return self._known

    def _parse(self, sqlite: sqlite3.Connection, known: Contents | None) -> Contents:
        try:
            return load(sqlite, known)
        except AnotherDatabaseError:
            raise replaced_catalog(self.path) from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise damaged_catalog(self.path, error) from error

    def _map_stamp(self) -> None:
        with suppress(OSError):
            if len(mapped := self._files.map(self._folder / _STAMP)) >= 8:
                self.stamp = mapped[:8].data

    def _write_stamp(self, contents: Contents) -> None:
        with explained("write", self._folder / _STAMP):
            self._files.overwrite(self._folder / _STAMP, stamp_of(contents))

    def _mend_stamp(self, sqlite: sqlite3.Connection) -> None:
        self._write_stamp(self._load(sqlite))
        self._map_stamp()

    def _check_folder(self, readonly: bool) -> None:
        """Refuse a foreign path before SQLite can create anything there."""
        with explained("read", self._folder):
            try:
                names = set(self._files.listing(self._folder))
            except NotADirectoryError:
                raise NotADatabaseError(
                    f"{self._folder} is a file, and a database is a folder. Check the path."
                ) from None
            if self._files.exists(self.path):
                return
        self._check_unused(names)
        if readonly:
            raise self._absent()
        with explained("create", self._folder):
            self._files.make_folder(self._folder)

    def _check_unused(self, names: set[str]) -> None:
        if _STAMP in names and names <= {_STAMP, SEGMENTS, CACHE, *_IN_AN_EMPTY_FOLDER}:
            raise damaged_catalog(self.path, "it is missing or empty")
        if others := sorted(names - _IN_AN_EMPTY_FOLDER):
            raise NotADatabaseError(
                f"{self._folder} is not a database: it has no catalog, and holds other files, "
                f"such as {others[0]!r}. To create a database, give a new or empty folder."
            )

    def _absent(self) -> NotADatabaseError:
        return NotADatabaseError(
            f"There is no database at {self._folder}. Check the path, "
            "or create one there by loading series or by opening it for writing."
        )

    def _is_blank(self, sqlite: sqlite3.Connection) -> bool:
        """True of a new catalog, and of one whose creation was cut short."""
        ((application, version, tables),) = sqlite.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchall()
        if (application, version, tables) == (0, 0, 0):
            with explained("read", self._folder):
                self._check_unused(set(self._files.listing(self._folder)))
            return True
        if application != _APPLICATION_ID:
            raise NotADatabaseError(f"{self.path} belongs to another program. Check the path.")
        if version != FORMAT_VERSION:
            raise NotADatabaseError(
                f"{self._folder} has format version {version}, and this release reads version "
                f"{FORMAT_VERSION}. Upgrade mtsindex to open it."
            )
        return False

    def _create(self, sqlite: sqlite3.Connection) -> None:
        if not self._is_blank(sqlite):  # another process was first
            return
        sqlite.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        sqlite.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for statement in SCHEMA:
            sqlite.execute(statement)
        empty = Contents.empty(secrets.token_hex(8))
        save(sqlite, empty, empty)
        self._connection.commit(sqlite)
