"""Format 1 becomes format 2, and loses nothing if that fails or is killed at any step."""

import itertools
import os
import shutil
import signal
from contextlib import suppress

import pytest

import mtsindex as mts
from mtsstore import Files, Limits
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.directory import CHECKSUMS, read_directory
from tests.storage import fixture_contents as fixture
from tests.storage.faults import (
    FAULTS,
    FaultyFiles,
    bytes_of,
    fail_each_step,
    flip,
    remove_after_fault,
)
from tests.storage.public import forks, open_db, running
from tests.storage.support import files_in

pytestmark = forks
LIVE = [item for item in fixture.items() if item.id not in fixture.DELETED]


@pytest.fixture
def segment(folder):
    shutil.copytree(fixture.DATABASES[1], folder)
    (path,) = folder.glob("segments/*")
    return path


def has_block_checksums(path):
    return CHECKSUMS in read_directory(ArrayFile(Files(), path).buffer).records


def assert_whole(db):
    db.verify()
    assert [(x.id, x.values.tobytes()) for x in db.items()] == [
        (x.id, x.values.tobytes()) for x in LIVE
    ]


def assert_whole_and_then_migrated(folder):
    for readonly in (True, False):
        with open_db(folder, Limits(), files=FaultyFiles(), readonly=readonly) as db:
            assert_whole(db)
    assert has_block_checksums(*folder.glob("segments/*.seg"))


def test_reading_changes_nothing_and_migrating_only_adds_an_ending(folder, segment):
    before, reader = files_in(folder), mts.open(folder, readonly=True)
    assert_whole(reader)
    assert (reader.info().format_version, files_in(folder)) == (1, before)
    len(reader)
    with mts.open(folder) as db:
        assert segment.read_bytes().startswith(before[segment])
        db.update([LIVE[0].id], label="new")
    assert (reader.info().format_version, reader.get(LIVE[0].id).label) == (2, "new")
    assert_whole_and_then_migrated(folder)


def test_a_backup_of_format_1_is_whole(folder, segment):
    mts.open(folder, readonly=True).backup(folder.with_name("copy"))
    assert_whole_and_then_migrated(folder.with_name("copy"))


@pytest.mark.parametrize("kind", FAULTS)
def test_a_failed_step_loses_nothing(folder, kind):
    for fault in fail_each_step(kind):
        shutil.copytree(fixture.DATABASES[1], folder)
        files = FaultyFiles()
        files.before_step = fault
        with suppress(mts.StorageError, KeyboardInterrupt):
            open_db(folder, Limits(), files=files).close()
        assert_whole_and_then_migrated(folder)
        remove_after_fault(folder)


def test_a_power_cut_at_any_step_loses_nothing(folder, segment):
    files, cuts = FaultyFiles(), []

    def cut(step):
        cuts.append(files.after_power_cut(folder, folder.with_name(f"cut{len(cuts)}")))

    files.before_step = cut
    open_db(folder, Limits(), files=files).close()
    assert len(cuts) > 10
    for path in cuts:
        assert_whole_and_then_migrated(path)


def migrate_until_killed(folder, steps):
    def count(step):
        if next(counter) == steps:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    files, counter = FaultyFiles(), itertools.count()
    files.before_step = count
    open_db(folder, Limits(), files=files)


def test_a_kill_at_any_step_loses_nothing(folder):
    for steps in itertools.count():
        shutil.copytree(fixture.DATABASES[1], folder)
        with running(migrate_until_killed, folder, steps) as process:
            process.join(60)
        assert_whole_and_then_migrated(folder)
        shutil.rmtree(folder)
        if process.exitcode == 0:
            break
    assert steps > 10


def test_half_an_ending_is_written_again(folder, segment):
    with segment.open("ab") as file:
        file.write(b"\x93NUMPY cut short")
    assert_whole_and_then_migrated(folder)


def test_old_damage_does_not_get_new_checksums(folder, segment):
    flip(segment, bytes_of(segment, "data/values32")[0])
    with mts.open(folder) as db:
        with pytest.raises(mts.CorruptionError, match="take-001"):
            db.get("take-001")
        assert db.get("take-000").values.tobytes() == LIVE[0].values.tobytes()
