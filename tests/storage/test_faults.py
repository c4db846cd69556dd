"""Each step of each kind of write fails in turn."""

import shutil

import pytest

from tests.storage.faults import (
    FAULTS,
    FaultyFiles,
    assert_all_or_nothing,
    fail_each_step,
    remove_after_fault,
    sound_state,
    states_after_power_cuts,
    succeeds,
)
from tests.storage.public import add_numbered, numbered_ids, open_db

BEFORE = [*range(1, 9), 20, 21, 22]
WRITES = {
    "add, seal and merge": (lambda db: add_numbered(db, [23]), [*BEFORE, 23]),
    "load": (lambda db: add_numbered(db, range(30, 47)), [*BEFORE, *range(30, 47)]),
    "upsert": (
        lambda db: add_numbered(db, range(7, 12), replace=True),
        [*range(1, 12), 20, 21, 22],
    ),
    "delete and rewrite": (lambda db: db.delete(range(6)), [6, 7, 8, 20, 21, 22]),
    "compact": (lambda db: db.compact(), BEFORE),
}


def prepared(folder, files):
    db = open_db(folder, files=files)
    add_numbered(db, range(9))
    add_numbered(db, [20, 21, 22])
    db.delete(0)
    return db


@pytest.fixture
def template(tmp_path):
    prepared(tmp_path / "template", FaultyFiles()).close()
    return tmp_path / "template"


def sound_ids(folder):
    return sound_state(folder, numbered_ids)


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("name", WRITES)
def test_a_failed_step_leaves_all_or_nothing(template, folder, name, kind):
    write, after = WRITES[name]
    for fault in fail_each_step(kind):
        shutil.copytree(template, folder)
        files = FaultyFiles()
        with open_db(folder, files=files, timeout=0) as db:
            returned = succeeds(files, fault, write, db)
            ids = numbered_ids(db)
            assert_all_or_nothing(fault, returned, ids, BEFORE, after)
            assert sound_ids(folder) == ids
            db.compact()  # no lock was left held
        remove_after_fault(folder)


@pytest.mark.parametrize("name", WRITES)
def test_a_power_cut_at_any_step_leaves_all_or_nothing(folder, name):
    write, after = WRITES[name]
    db = prepared(folder, files := FaultyFiles())
    found = states_after_power_cuts(files, folder, lambda: write(db), numbered_ids)
    commit = found.index(after)
    assert found == [BEFORE] * commit + [after] * (len(found) - commit)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_backup_is_whole_or_absent(template, tmp_path, kind):
    target = tmp_path / "backups" / "copy"
    for fault in fail_each_step(kind):
        files = FaultyFiles()
        with open_db(template, files=files) as db:
            returned = succeeds(files, fault, db.backup, target)
        assert list(target.parent.glob("*.part")) == []
        if returned:
            assert target in files.synced_names
            assert sound_ids(files.after_power_cut(target, target.with_name("cut"))) == BEFORE
        elif target.exists():
            assert sound_ids(target) == BEFORE
        shutil.rmtree(target.parent, ignore_errors=True)
    assert sound_ids(template) == BEFORE


def test_creation_can_be_interrupted_at_any_step(folder):
    files = FaultyFiles()
    found = states_after_power_cuts(
        files, folder, lambda: open_db(folder, files=files).close(), numbered_ids
    )
    assert len(found) > 6
    assert found == [[]] * len(found)
