"""Creating, recognising, reading and committing to the catalog. store.py opens it."""

import secrets
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mtsstore.catalog.connection import STAMP, Connection, T, damaged_catalog, foreign_catalog
from mtsstore.catalog.contents import (
    EMPTY,
    FORMAT_1_TABLES,
    FORMAT_2_CHANGES,
    FORMAT_VERSION,
    Contents,
    read_contents,
    write_contents,
)
from mtsstore.errors import NotADatabaseError, StorageError
from mtsstore.files.permissions import CATALOG
from mtsstore.files.system import Files, storage_errors
from mtsstore.segments.build import SEGMENTS
from mtsstore.segments.cache import CACHE

_APPLICATION_ID = int.from_bytes(b"MTSI", "big")
_IN_AN_EMPTY_FOLDER = {CATALOG, f"{CATALOG}-journal", ".DS_Store", "Thumbs.db", "lost+found"}


class Catalog:
    """`stamp()` reads a small file, in which a writer puts its generation just before it commits.

    While it equals the stamp of the contents last read, no later write has committed, so a reader
    can skip SQLite. A stamp left wrong by a crash only costs time.
    """

    def __init__(self, files: Files, folder: Path, *, readonly: bool, timeout: float) -> None:
        self.path = folder / CATALOG
        self.stamp: Callable[[], bytes] = bytes
        self._files, self._folder = files, folder
        self._last_read: Contents | None = None
        self._check_folder(readonly)
        self._connection = Connection(files, self.path, readonly, timeout)
        try:
            if self._connection.run("BEGIN", self._is_blank):
                if readonly:
                    raise self._no_database()
                self._connection.run("BEGIN IMMEDIATE", self._create)
            contents = self.read()
            self.identity = contents.identity
            if not readonly and self.stamp() != contents.stamp:
                with suppress(StorageError):  # the folder may be on read-only media
                    self._connection.run("BEGIN IMMEDIATE", self._repair_stamp)
        except BaseException:
            self.close()
            raise

    def read(self, *, trust_stamp: bool = True) -> Contents:
        last = self._last_read
        if trust_stamp and last is not None and self.stamp() == last.stamp:
            return last
        return self._connection.run("BEGIN", self._read)

    def update(self, change: Callable[[Contents], tuple[Contents, T]]) -> T:
        """`change` returns the contents to commit, and a result. Other writers wait for it.

        The first commit to a catalog of format 1 also turns it into format 2.
        """

        def work(sqlite: sqlite3.Connection) -> T:
            old = self._read(sqlite)
            new, result = change(old)
            if old.version == 1:
                for statement in FORMAT_2_CHANGES:
                    sqlite.execute(statement)
                new = new._replace(version=2, unmigrated=list(old.segments))
            if new is not old:
                new = new._replace(generation=old.generation + 1)
                write_contents(sqlite, old, new)
                self._write_stamp(new)
                self._connection.commit(sqlite)
                self._last_read = new
            return result

        return self._connection.run("BEGIN IMMEDIATE", work)

    def vacuum(self) -> None:
        """Rewrite the file, so that nothing deleted stays in its free space."""
        self._connection.run(None, lambda sqlite: sqlite.execute("VACUUM"))

    def verify(self) -> Contents:
        """Check the file, and read all of it afresh."""

        def work(sqlite: sqlite3.Connection) -> Contents:
            (verdict,) = sqlite.execute("PRAGMA integrity_check(1)").fetchall()[0]
            if verdict != "ok":
                raise damaged_catalog(self.path, verdict)
            return read_contents(sqlite, self.path, None)

        return self._connection.run("BEGIN", work)

    def close(self) -> None:
        self._connection.close()
        self.stamp, self._last_read = bytes, None

    def _read(self, sqlite: sqlite3.Connection) -> Contents:
        self._last_read = read_contents(sqlite, self.path, self._last_read)
        if len(self.stamp()) < len(EMPTY.stamp):
            self._watch_stamp()
        return self._last_read

    def _watch_stamp(self) -> None:
        with suppress(OSError):
            self.stamp = self._files.watch(self._folder / STAMP, len(EMPTY.stamp))

    def _write_stamp(self, contents: Contents) -> None:
        with storage_errors("write", self._folder / STAMP):
            self._files.overwrite(self._folder / STAMP, contents.stamp)

    def _repair_stamp(self, sqlite: sqlite3.Connection) -> None:
        self._write_stamp(self._read(sqlite))
        self._watch_stamp()

    def _check_folder(self, readonly: bool) -> None:
        """Refuse a path that holds something else, before SQLite can create anything there."""
        with storage_errors("read", self._folder):
            try:
                names = set(self._files.listing(self._folder))
            except OSError as error:
                if not (isinstance(error, NotADirectoryError) or self._folder.is_file()):
                    raise
                raise NotADatabaseError(
                    f"{self._folder} is a file, and a database is a folder. Check the path."
                ) from None
            if self._files.exists(self.path):
                return
        self._check_unused(names)
        if readonly:
            raise self._no_database()
        with storage_errors("create", self._folder):
            self._files.make_folder(self._folder)

    def _check_unused(self, names: set[str]) -> None:
        if STAMP in names and names <= {STAMP, SEGMENTS, CACHE, *_IN_AN_EMPTY_FOLDER}:
            raise damaged_catalog(self.path, "it is missing or empty")
        if others := sorted(names - _IN_AN_EMPTY_FOLDER):
            raise NotADatabaseError(
                f"{self._folder} is not a database: it has no catalog, and holds other files, "
                f"such as {others[0]!r}. To create a database, give a new or empty folder."
            )

    def _no_database(self) -> NotADatabaseError:
        return NotADatabaseError(
            f"There is no database at {self._folder}. Check the path, "
            "or create one there by loading series or by opening it for writing."
        )

    def _is_blank(self, sqlite: sqlite3.Connection) -> bool:
        """True of a new catalog, and of one whose creation was interrupted."""
        ((application, version, tables),) = sqlite.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchall()
        if (application, version, tables) == (0, 0, 0):
            with storage_errors("read", self._folder):
                self._check_unused(set(self._files.listing(self._folder)))
            return True
        if application != _APPLICATION_ID or version < 1:
            raise foreign_catalog(self.path, "is marked as another program's")
        if version > FORMAT_VERSION:
            raise NotADatabaseError(
                f"{self._folder} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade mtsindex to open it."
            )
        return False

    def _create(self, sqlite: sqlite3.Connection) -> None:
        if not self._is_blank(sqlite):  # another process was first
            return
        sqlite.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        for statement in (*FORMAT_1_TABLES, *FORMAT_2_CHANGES):
            sqlite.execute(statement)
        empty = EMPTY._replace(identity=secrets.token_hex(8))
        write_contents(sqlite, empty, empty)
        self._connection.commit(sqlite)
