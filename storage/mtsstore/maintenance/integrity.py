"""Verifying and copying a whole database for store.py: backups, and pickles from memory."""

import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.opened import OpenContents, Opener
from mtsstore.errors import CorruptionError, InputError, NotADatabaseError
from mtsstore.files.arrayfile import byte_chunks
from mtsstore.files.leases import lease, lease_path
from mtsstore.files.system import Files, storage_errors
from mtsstore.segments.build import SEGMENTS, segment_path
from mtsstore.segments.segment import Segment

_UNFINISHED = re.compile(r"([0-9a-f]{16})\.mtsindex\.part")


def find_problems(
    catalog: Catalog, opener: Opener, check: Callable[[Segment], Iterable[str]]
) -> list[str]:
    try:
        contents = catalog.verify()
    except (CorruptionError, NotADatabaseError) as error:
        return [error.message]
    found: list[str] = []
    if contents.unsealed:
        unsealed = opener.unsealed(contents).part().segment
        found += [f"{catalog.path} (unsealed rows): {problem}" for problem in check(unsealed)]
    for name, info in contents.segments.items():
        try:
            # Mapped afresh: reading an old mapping of a truncated file would kill the process.
            segment = opener.open(name, info)
            segment.file.verify()
        except CorruptionError as error:
            if name in catalog.read().segments:  # otherwise a merge has just replaced it
                found.append(error.message)
        else:
            found += [f"{segment.file.path}: {problem}" for problem in check(segment)]
    return found


class DatabaseCopy(NamedTuple):
    contents: Contents
    segments: Mapping[str, Array]  # each file's bytes

    @classmethod
    def of(cls, opened: OpenContents) -> "DatabaseCopy":
        files = {name: part.segment.file.buffer for name, part in opened.parts.items()}
        return cls(opened.contents, files)

    @classmethod
    def verified(cls, catalog: Catalog, opener: Opener, salvage: bool) -> "DatabaseCopy":
        """The present state, with every byte checked. `salvage` leaves out damaged segments."""
        if not salvage:
            opened = opener.current()
            for part in opened.parts.values():
                part.segment.file.verify()
            return cls.of(opened)
        contents, intact = catalog.read(), {}
        for name, info in contents.segments.items():
            with suppress(CorruptionError):
                file = opener.open(name, info).file
                file.verify()
                intact[name] = file.buffer
        if contents.segments.keys() - intact.keys() - catalog.read().segments.keys():
            return cls.verified(catalog, opener, salvage)  # not lost, but merged meanwhile
        kept = {name: contents.segments[name] for name in intact}
        return cls(contents._replace(segments=kept), intact)

    def restore(self, files: Files, catalog: Catalog) -> None:
        """Fill a new, empty database."""
        folder = catalog.path.parent / SEGMENTS
        with storage_errors("write", folder):
            files.make_folder(folder)
            for name, data in self.segments.items():
                with closing(files.create(segment_path(folder, name))) as file:
                    for chunk in byte_chunks(data):
                        files.write(file, chunk)
                    files.sync(file)
            files.sync_folder(folder)
        catalog.update(lambda empty: (self.contents._replace(identity=empty.identity), None))


def back_up(catalog: Catalog, opener: Opener, files: Files, target: Path, salvage: bool) -> None:
    """The copy is made beside the target and then renamed, so it appears whole or not at all."""
    with storage_errors("write", target):
        if target.exists() and (not target.is_dir() or files.listing(target)):
            raise InputError(f"{target} already exists. Back up to a new or empty folder.")
    copy = DatabaseCopy.verified(catalog, opener, salvage)
    with storage_errors("write", target), lease(files, target.parent) as name:
        _remove_abandoned(files, target.parent)
        unfinished = target.with_name(f"{name}.mtsindex.part")
        try:
            with closing(Catalog(files, unfinished, readonly=False, timeout=0)) as new_catalog:
                copy.restore(files, new_catalog)
            with suppress(FileNotFoundError):
                target.rmdir()  # Windows cannot rename onto a folder, even an empty one
            files.rename(unfinished, target)
            files.sync_folder(target.parent)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


def _remove_abandoned(files: Files, folder: Path) -> None:
    """A killed backup leaves its unfinished copy, and a lease that nobody holds."""
    for ours in filter(None, map(_UNFINISHED.fullmatch, files.listing(folder))):
        with suppress(PermissionError):  # another user's
            if unlock := files.try_lock(lease_path(folder, ours[1])):
                shutil.rmtree(folder / ours[0], ignore_errors=True)
                unlock()
