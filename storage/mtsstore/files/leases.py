"""Leases, which keep a sweep from removing the files of a load in progress. For maintenance/.

A *lease* is a lock on `<load>.lease`, held from before a load's first file until after its commit;
the load's segments are named `<load>-<random>.seg`. A reader *pins* a file by locking it directly.
"""

import re
import secrets
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtsstore.files.system import Files, storage_errors

_LOAD_FILE = re.compile(r"([0-9a-f]{16})(\.lease|-[0-9a-f]{12}\.seg)")


def lease_path(folder: Path, load: str) -> Path:
    return folder / f"{load}.lease"


@contextmanager
def lease(files: Files, folder: Path) -> Iterator[str]:
    """The name of a new load, whose files no sweep removes until the block ends."""
    unlock = None
    try:
        with storage_errors("write", folder):
            while unlock is None:  # a sweep may lock a new lease file before we do
                load = secrets.token_hex(8)
                unlock = files.try_lock(lease_path(folder, load))
        yield load
    finally:
        if unlock is not None:
            unlock()


def sweep(
    files: Files, folder: Path, published: Callable[[], Container[str]]
) -> tuple[list[Path], list[Path]]:
    """Remove the segment files that are neither published nor leased.

    Returns those that are pinned, which their last reader removes, and those that the system holds.
    """
    pinned, held = [], []
    with storage_errors("clean", folder):
        matches = map(_LOAD_FILE.fullmatch, files.listing(folder))
        loads = {match[0]: match[1] for match in matches if match}
        keep = published()
        unlisted = [name for name in loads if Path(name).stem not in keep]
        ended = set()
        for load in {loads[name] for name in unlisted}:
            path = lease_path(folder, load)
            if not files.exists(path):
                ended.add(load)
            elif unlock := files.try_lock(path):
                unlock()
                ended.add(load)
        keep = published()  # only now is it certain that the ended loads will publish no more
        for name in unlisted:
            if loads[name] in ended and name.endswith(".seg") and Path(name).stem not in keep:
                try:
                    with suppress(FileNotFoundError), files.pin(folder / name, shared=False):
                        files.remove(folder / name)
                except BlockingIOError:
                    pinned.append(folder / name)
                except PermissionError:  # on Windows, while it is mapped
                    held.append(folder / name)
    return pinned, held
