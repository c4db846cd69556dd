"""New files and backups are as private, or as shared, as their database."""

import os
import stat
import sys

import pytest

import mtsindex as mts
from mtsstore import Limits
from tests.storage.public import DTW, add_numbered, open_db

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="has access lists instead")
CACHING = Limits(unsealed_rows=4, small_cache_bytes=0)


def modes(paths):
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


@pytest.mark.parametrize(
    ("umask", "folder_mode", "catalog_mode", "expected"),
    [
        (0o022, 0o700, 0o600, (0o700, 0o600)),
        (0o022, 0o700, 0o644, (0o700, 0o600)),
        (0o022, 0o755, 0o600, (0o700, 0o600)),
        (0o077, 0o770, 0o660, (0o770, 0o660)),
        (0o077, 0o755, 0o644, (0o755, 0o644)),
    ],
)
def test_new_files_take_the_databases_permissions(
    folder, umask, folder_mode, catalog_mode, expected
):
    open_db(folder).close()
    folder.chmod(folder_mode)
    (folder / "catalog.sqlite").chmod(catalog_mode)
    before, usual = set(folder.parent.rglob("*")), os.umask(umask)
    outside = folder.with_name("outside")
    try:
        with open_db(folder, CACHING) as db:
            add_numbered(db, range(9))
            db.warm(DTW.measure)
            db.backup(folder.with_name("copy"))
            add_numbered(db, range(10, 14))
        reader = open_db(folder, CACHING, readonly=True, cache_dir=outside)
        reader.warm(mts.DTW(normalize=True))  # a cache that the database's own folder lacks
    finally:
        os.umask(usual)
    new = set(folder.parent.rglob("*")) - before - {outside}
    assert {path.suffix for path in new} == {"", ".seg", ".cache", ".sqlite"}
    assert list(outside.glob("*/*.cache"))
    assert modes(new) == {(True, expected[0]), (False, expected[1])}


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
def test_root_leaves_new_files_to_the_databases_owner(folder):
    db = open_db(folder)
    os.chown(folder / "catalog.sqlite", 1234, 5678)
    add_numbered(db, range(9))
    assert {(x.stat().st_uid, x.stat().st_gid) for x in folder.glob("segments/*")} == {(1234, 5678)}
