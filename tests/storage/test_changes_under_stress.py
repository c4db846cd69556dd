"""Appends, trims and updates amid merges, readers, failed steps, power cuts and kills."""

import itertools
import os
import random
import shutil
import time
from contextlib import ExitStack

import pytest

import mtsindex as mts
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
from tests.storage.public import PROCESSES, Unsynced, forks, load_kernels, open_db, running
from tests.storage.recordings import Twin, appending, history, random_write, state_of

KILLS = int(os.environ.get("MTSINDEX_KILLS", "6"))


class Interleaving(Unsynced):
    """Calls `amid_merge` when a merge has written its segments, and has yet to commit them."""

    is_merging = False

    def amid_merge(self):
        pass

    def try_lock(self, path):
        unlock = super().try_lock(path)
        if unlock is None or path.name != "merge.lock":
            return unlock
        self.is_merging = True

        def finish():
            self.is_merging = False
            unlock()

        return finish

    def sync_folder(self, folder):
        if self.is_merging:
            self.amid_merge()


@pytest.mark.parametrize("seed", range(2))
def test_writes_and_backups_amid_every_kind_of_merge(folder, seed):
    rng, twin, files, numbers = random.Random(seed), Twin(), Interleaving(), itertools.count()
    db, other = open_db(folder, files=files), open_db(folder, files=Unsynced(), timeout=0)
    expected, found = [], []

    def write_to(handle):
        write = random_write(rng, twin, next(numbers))
        write(twin)
        write(handle)

    def amid_merge():  # it asserts nothing, since a merge's errors are only logged
        for _ in range(rng.randrange(4)):
            try:
                write_to(other)
            except mts.BusyError:  # a compaction must wait
                continue
        source = other
        if len(found) % 10 == 0:
            other.backup(copy := folder.with_name(f"copy{len(found)}"))
            source = mts.open(copy, readonly=True)
        expected.append(dict(twin.items))
        found.append(state_of(source))

    files.amid_merge = amid_merge
    for number in range(120):
        db.compact() if number % 20 == 19 else write_to(db)
        assert state_of(db) == twin.items
    assert len(found) > 40
    assert found == expected
    db.verify()


def test_compaction_erases_a_trim_though_the_item_is_updated_meanwhile(folder):
    files = Interleaving()
    db, other, labels = open_db(folder, files=files), open_db(folder), ["c", "b", "a"]
    db.append(0, [[1.0], [2.0], [3.0]], times=[mark := 0x2D7465726365735F, mark + 1, mark + 2])
    db.trim(0, until=mark + 2)
    files.amid_merge = lambda: labels and other.update(0, label=labels.pop())
    db.compact()
    assert (db.get(0).label, db.get(0).values.tolist()) == ("c", [[3.0]])
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert [(mark + at).to_bytes(8, "little") in stored for at in range(3)] == [False, False, True]


# With these, the next tail row is due to be sealed, and then merged with a tail segment.
PREPARATION = [
    *(appending(id, id, steps=1) for id in range(4)),
    *(appending(number % 2, number) for number in range(4, 11)),
]
WRITES = {
    "append, seal and merge": appending(0, 20),
    "append that widens": appending(0, 20, dtype="d"),
    "trim": lambda db: db.trim(0, until=65.0),
    "trim of every step": lambda db: db.trim(0, until=1e9),
    "update": lambda db: db.update([0, 3], label="new", metadata={"a": 1}),
    "fold": lambda db: db.compact(),
}


def prepared(db):
    for write in PREPARATION:
        write(db)
    return db


def before_and_after(write):
    before = dict((twin := prepared(Twin())).items)
    write(twin)
    return before, twin.items


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("name", WRITES)
def test_a_failed_step_leaves_all_or_nothing(tmp_path, folder, name, kind):
    prepared(open_db(tmp_path / "template", files=FaultyFiles())).close()
    before, after = before_and_after(WRITES[name])
    for fault in fail_each_step(kind):
        shutil.copytree(tmp_path / "template", folder)
        files = FaultyFiles()
        with (
            open_db(folder, files=files, timeout=0) as db,
            open_db(folder, readonly=True) as reader,
        ):
            assert state_of(reader) == before
            returned = succeeds(files, fault, WRITES[name], db)
            state = state_of(db)
            assert_all_or_nothing(fault, returned, state, before, after)
            assert state_of(reader) == sound_state(folder, state_of) == state
        remove_after_fault(folder)


@pytest.mark.parametrize("name", WRITES)
def test_a_power_cut_at_any_step_leaves_all_or_nothing(folder, name):
    files, write = FaultyFiles(), WRITES[name]
    db, (before, after) = prepared(open_db(folder, files=files)), before_and_after(write)
    found = states_after_power_cuts(files, folder, lambda: write(db), state_of)
    commit = found.index(after)
    assert found == [before] * commit + [after] * (len(found) - commit)


def write_until_killed(folder, first, begun):
    db = open_db(folder)
    for step, (_, write) in itertools.islice(enumerate(history(0)), first, None):
        begun.value = step  # so every step before this one has returned
        write(db)


def read_until_told(folder, begun, stop):
    """Each snapshot must be a state of the history, and hold every write that had returned."""
    db, states = mts.open(folder, readonly=True), enumerate(state for state, _ in history(0))
    step, state = next(states)
    while not stop.value:
        returned, found = begun.value, state_of(db)
        while step < returned or found != state:
            step, state = next(states)
            assert step <= begun.value + 1
        time.sleep(0.005)


@forks
def test_a_killed_writer_loses_nothing_that_returned_while_another_process_reads(folder):
    load_kernels()
    open_db(folder).close()
    rng, step, begun, stop = random.Random(0), 0, PROCESSES.RawValue("q"), PROCESSES.RawValue("q")
    with ExitStack() as stack:
        reader = stack.enter_context(running(read_until_told, folder, begun, stop))
        for _ in range(KILLS):
            with running(write_until_killed, folder, step, begun) as writer:
                while begun.value < step + 5 and writer.is_alive():
                    time.sleep(0.001)
                time.sleep(rng.uniform(0, 0.1))
                assert writer.is_alive()
            step = begun.value
            states = [state for state, _ in itertools.islice(history(0), step, step + 2)]
            with mts.open(folder, readonly=True) as db:
                step += states.index(state_of(db))
                db.verify()
        stop.value = 1
        reader.join(60)
        assert reader.exitcode == 0
