"""Ways to damage a file, and a file layer that fails at a chosen step or shows a power cut."""

import errno
import gc
import itertools
import os
import shutil
import sqlite3
from pathlib import Path

from mtsindex import StorageError
from mtsstore import Files
from mtsstore.files.arrayfile import ArrayFile
from tests.storage.public import leftovers, open_db
from tests.storage.support import ON_WINDOWS

STEPS = (
    *("create", "spool", "write", "sync", "sync_folder", "overwrite", "map", "listing"),
    *("make_folder", "rename", "remove", "try_lock", "reopen"),
)
SQLITE_CODES = {errno.EIO: sqlite3.SQLITE_IOERR, errno.ENOSPC: sqlite3.SQLITE_FULL}


def overwrite(path, place, data):
    with path.open("r+b") as file:
        file.seek(place)
        file.write(data)


def flip(path, place, bit=0):
    """Flipping it again undoes the damage."""
    with path.open("rb") as file:
        file.seek(place)
        overwrite(path, place, bytes([file.read(1)[0] ^ 1 << bit]))


def bytes_of(path, name):
    """Where an array's data is in its file."""
    file = ArrayFile(Files(), path)
    start = file.arrays[name].ctypes.data - file.buffer.ctypes.data
    return range(start, start + file.arrays[name].nbytes)


class FaultyFiles(Files):
    """Calls `before_step` ahead of each file call and catalog change, and after each commit.

    It does not really sync, and only records what would have been synced. SQLite's own commit is
    taken to be atomic and durable.
    """

    def __init__(self):
        self.before_step = lambda name: None
        self.synced_sizes = {}  # of the segment files made through this layer
        self.synced_names = set()
        for name in STEPS:
            setattr(self, name, self._stepping(name, getattr(self, name)))

    def _stepping(self, name, call):
        def step(*arguments):
            self.before_step(name)
            return call(*arguments)

        return step

    def create(self, path, database):
        if path.name != "catalog.sqlite":  # which SQLite syncs
            self.synced_sizes[path] = 0
        return super().create(path, database)

    def reopen(self, path):
        if path.suffix == ".seg":
            self.synced_sizes[path] = path.stat().st_size
            self.synced_names |= {path, path.parent}
        return super().reopen(path)

    def sync(self, file):
        self.synced_sizes[Path(file.name)] = os.fstat(file.fileno()).st_size

    def sync_folder(self, folder):
        self.synced_names.update(folder.iterdir())

    def rename(self, source, target):
        super().rename(source, target)

        def moved(path):
            inside = source in path.parents
            return target / path.relative_to(source) if inside else path

        self.synced_sizes = {moved(path): size for path, size in self.synced_sizes.items()}
        self.synced_names = set(map(moved, self.synced_names))

    def connect(self, path, *, create):
        files = self

        class Connection(sqlite3.Connection):
            def execute(self, statement, *parameters):
                if statement.startswith(
                    ("BEGIN I", "INSERT", "UPDATE", "DELETE", "COMMIT", "VAC", "ALTER")
                ):
                    files._sqlite_step(statement)
                cursor = super().execute(statement.replace("= EXTRA", "= OFF"), *parameters)
                if statement == "COMMIT":
                    files._sqlite_step("committed")
                return cursor

        return sqlite3.connect(path, timeout=0, isolation_level=None, factory=Connection)

    def _sqlite_step(self, name):
        try:
            self.before_step(name)
        except OSError as cause:
            error = sqlite3.OperationalError(cause.strerror)
            error.sqlite_errorcode = SQLITE_CODES[cause.errno]
            raise error from None

    def after_power_cut(self, folder, target):
        """Copy `folder` without the bytes and names that were never synced."""
        shutil.copytree(folder, target)
        for path, size in self.synced_sizes.items():
            if path.is_relative_to(folder) and path.exists():
                copy = target / path.relative_to(folder)
                os.truncate(copy, size)
                if not {path, path.parent} <= self.synced_names:
                    copy.unlink()
        if (target / "stamp").exists():
            (target / "stamp").write_bytes(bytes(8))  # it is never synced
        return target


FAULTS = ["I/O error", "full disk", "Ctrl-C"]


class Fault:
    """Fails step number `at`. A disk that has filled up stays full."""

    def __init__(self, kind, at):
        self.kind, self.left, self.step = kind, at, None

    def __call__(self, step):
        self.left -= 1
        if self.left == -1:
            self.step = step
            if self.kind == "Ctrl-C":
                raise KeyboardInterrupt
        if self.left == -1 or (self.left < 0 and self.kind == "full disk" and step == "write"):
            code = errno.ENOSPC if self.kind == "full disk" else errno.EIO
            raise OSError(code, os.strerror(code))


def fail_each_step(kind):
    for at in itertools.count():
        fault = Fault(kind, at)
        yield fault
        if fault.step is None:
            assert at > 5
            return


def succeeds(files, fault, action, *arguments):
    files.before_step = fault
    try:
        action(*arguments)
    except (StorageError, KeyboardInterrupt):
        assert fault.step is not None
        return False
    finally:
        files.before_step = lambda step: None
    return True


def remove_after_fault(folder):
    try:
        shutil.rmtree(folder)
    except PermissionError:  # on Windows: the fault's traceback, now garbage, still maps a file
        gc.collect()
        shutil.rmtree(folder)


def sound_state(folder, read):
    """What a new process finds. Its first write must clear away whatever was left behind."""
    with open_db(folder, files=FaultyFiles()) as db:
        db.verify()
        state = read(db)
        db.delete(-1)
        if not ON_WINDOWS:  # where a file stays while any handle maps it
            assert [name for name in leftovers(db) if name != "merge.lock"] == []
        return state


def assert_all_or_nothing(fault, returned, state, before, after):
    if returned:
        assert state == after
    elif fault.kind == "Ctrl-C" or fault.step == "committed":
        assert state in (before, after)
    else:
        assert state == before, f"the write happened, yet {fault.step} made it raise"


def states_after_power_cuts(files, folder, action, read):
    """What a new process finds if the power is cut at each step of `action`, and after the last."""
    cuts = []

    def cut(step):
        if folder.exists():
            cuts.append(files.after_power_cut(folder, folder.with_name(f"cut{len(cuts)}")))

    files.before_step = cut
    action()
    cut("returned")
    return [sound_state(path, read) for path in cuts]
