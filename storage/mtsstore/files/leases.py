"""Telling the files of a load in progress from those that a crash or a merge left behind.

A load holds a lock on `<load>.lease` from before its first file until after its commit, and its
segments are named `<load>-<random>.seg`. A search in other processes pins the files that it needs.
"""

import re
import secrets
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mtsstore.files.system import Files, explained

_OURS = re.compile(r"([0-9a-f]{16})(\.lease|-[0-9a-f]{12}\.seg)")


def lease_path(folder: Path, load: str) -> Path:
    return folder / f"{load}.lease"


@contextmanager
def lease(files: Files, folder: Path) -> Iterator[str]:
    """The name of a new load, whose files no sweep takes until the block ends."""
    held = None
    try:
        with explained("write", folder):
            files.make_folder(folder)
            while held is None:  # a sweep can take a lease between its creation and its locking
                load = secrets.token_hex(8)
                held = files.try_lock(lease_path(folder, load))
        yield load
    finally:
        if held is not None:
            held.release()


def sweep(files: Files, folder: Path, published: Callable[[], Container[str]]) -> bool:
    """Remove the segment files that are neither published nor leased. False if one is in use."""
    complete = True
    with explained("clean", folder):
        loads = {name: ours[1] for name in files.listing(folder) if (ours := _OURS.fullmatch(name))}
        keep = published()
        suspects = [name for name in loads if Path(name).stem not in keep]
        ended = set()
        for load in {loads[name] for name in suspects}:
            path = lease_path(folder, load)
            if not files.exists(path):
                ended.add(load)
            elif held := files.try_lock(path):
                held.release()
                ended.add(load)
        keep = published()  # only now is it certain that the ended loads will publish no more
        for name in suspects:
            if loads[name] in ended and name.endswith(".seg") and Path(name).stem not in keep:
                try:
                    with suppress(FileNotFoundError), files.pin(folder / name, shared=False):
                        files.remove(folder / name)
                except (BlockingIOError, PermissionError):  # pinned, or on Windows mapped
                    complete = False
    return complete
