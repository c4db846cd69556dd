"""Opening, read-only use, backups and damaged catalogs."""

import errno
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import mtsindex as mts
from mtsstore import Files, Store
from mtsstore.errors import (
    CorruptionError,
    InputError,
    NotADatabaseError,
    ReadOnlyError,
    StorageError,
)
from mtsstore.files.system import open_sqlite
from tests.storage.support import (
    add,
    add_numbered,
    check_lengths,
    files_in,
    items_of,
    numbered_ids,
    open_store,
    removes_open_files,
)


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / "catalog.sqlite", isolation_level=None)) as sqlite:
        sqlite.execute(statement)


@pytest.fixture
def segment_file(folder):
    with closing(open_store(folder)) as store:
        add_numbered(store, [4, 2, 3, 1, 0], labels=list("abcde"))
        add_numbered(store, [5])
        store.delete([0])
    (path,) = folder.glob("segments/*")
    return path


@pytest.mark.parametrize("readonly", [False, True])
@pytest.mark.parametrize("kind", ["file", "other files", "junk", "other program", "newer"])
def test_a_foreign_path_is_refused_unchanged(folder, kind, readonly):
    if kind == "file":
        folder.write_text("a,b")
    else:
        folder.mkdir()
    if kind in ("other files", "junk"):
        (folder / ("catalog.sqlite" if kind == "junk" else "notes.txt")).write_text("mine" * 99)
    elif kind == "other program":
        run_sql(folder, "CREATE TABLE books (title)")
    elif kind == "newer":
        open_store(folder).close()
        run_sql(folder, "PRAGMA user_version = 3")
    before = files_in(folder.parent), sorted(folder.parent.rglob("*"))
    with pytest.raises(NotADatabaseError, match="version 3" if kind == "newer" else folder.name):
        mts.open(folder, readonly=readonly)
    assert (files_in(folder.parent), sorted(folder.parent.rglob("*"))) == before


def test_reading_creates_nothing(folder):
    with pytest.raises(NotADatabaseError, match="no database at"):
        mts.open(folder, readonly=True)
    assert not folder.exists()


def test_awkward_paths_and_a_change_of_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = open_store("new/é #%20 db")
    monkeypatch.chdir(tmp_path / "new")
    add_numbered(store, range(9))
    assert open_store(tmp_path / "new/é #%20 db").snapshot().count == 9


class ReadOnlyMedia(Files):
    def refuse(self, *arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    create = overwrite = make_folder = rename = remove = touch = try_lock = refuse

    def connect(self, path, *, create):
        return open_sqlite(f"{path.as_uri()}?mode=ro")


@pytest.mark.parametrize(
    "options",
    [{"readonly": True}, {"files": ReadOnlyMedia()}, {"readonly": True, "files": ReadOnlyMedia()}],
)
def test_read_only_use(folder, segment_file, options):
    (folder / "stamp").unlink()
    before = files_in(folder)
    store = open_store(folder, **options)
    assert numbered_ids(store.snapshot()) == [1, 2, 3, 4, 5]
    assert store.snapshot() is store.snapshot()
    assert store.verify(check_lengths) == []
    segment = store.snapshot().parts[0].segment
    assert segment.derived("key", lambda append: append("x", np.ones(99)))["x"].sum() == 99
    writes = [lambda: add(store, [[0.0]]), lambda: add(store, [[0.0]] * 9), lambda: store.delete(1)]
    for write in (*writes, store.compact):
        with pytest.raises(ReadOnlyError):
            write()
    assert files_in(folder) == before


@removes_open_files
def test_an_old_handle_cannot_harm_a_new_database_at_its_path(folder):
    old = open_store(folder)
    add_numbered(old, range(5))
    shutil.rmtree(folder)
    add_numbered(open_store(folder), range(10, 20))
    for write in (old.compact, lambda: add(old, [[0.0]] * 9), lambda: old.delete(1)):
        with pytest.raises(StorageError, match="replaced while open"):
            write()
    assert numbered_ids(open_store(folder).snapshot()) == list(range(10, 20))


def test_a_backup_is_a_whole_and_separate_database(store, tmp_path):
    add_numbered(store, range(20))
    add_numbered(store, [20], labels=["unsealed"])
    store.delete([3])
    expected = items_of(store.snapshot())
    (tmp_path / "copy").mkdir()
    store.backup(tmp_path / "copy")
    store.delete(range(10))
    copy = open_store(tmp_path / "copy")
    assert items_of(copy.snapshot()) == expected
    assert copy.verify(check_lengths) == []
    assert add(copy, [[0.0]]) == [21]
    with pytest.raises(InputError, match="already exists"):
        store.backup(tmp_path / "copy")
    with pytest.raises(InputError, match="within the database"):
        copy.backup(tmp_path / "copy/inner")


def test_a_segment_is_a_run_of_npy_records(folder, segment_file):
    records = []
    with segment_file.open("rb") as file:
        while file.peek(1):
            records.append(np.load(file))
    values = open_store(folder).snapshot().parts[0].segment.column("values")
    assert np.array_equal(records[0], values.data)
    assert b"index/lengths" in records[-2].tobytes()


def test_verify_reports_the_callers_findings_by_file(folder, segment_file):
    found = Store(folder, lambda *_: {}).verify(lambda segment: [f"{segment.rows} rows"])
    assert list(map(str, found)) == [
        f"{folder / 'catalog.sqlite'} (unsealed rows): 1 rows",
        f"{segment_file}: 5 rows",
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE unsealed SET record = substr(record, 2), spare = substr(spare, 2)",
        "DELETE FROM unsealed",
        "DELETE FROM deletions",
        "UPDATE state SET header = replace(header, '\"next_id\": 6', '\"next_id\": 4')",
        "DROP TABLE state",
    ],
)
def test_a_damaged_catalog_is_named(folder, segment_file, statement):
    store = open_store(folder)
    run_sql(folder, statement)
    (problem,) = store.verify(check_lengths)
    assert "catalog.sqlite is damaged" in str(problem)
    with pytest.raises(CorruptionError, match=r"catalog\.sqlite"):
        open_store(folder)


@pytest.mark.parametrize("keep", [None, 0, 5000])
def test_a_lost_catalog_is_not_taken_for_a_new_database(folder, segment_file, keep):
    catalog = folder / "catalog.sqlite"
    catalog.write_bytes(catalog.read_bytes()[:keep])
    if keep is None:
        catalog.unlink()
    before = files_in(folder)
    with pytest.raises(CorruptionError, match=r"catalog\.sqlite"):
        open_store(folder)
    assert files_in(folder) == before
