"""Whole copies of a database: backups, and pickles of one in memory."""

import re
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.view import View, Viewer
from mtsstore.errors import CorruptionError, InputError
from mtsstore.files.arrayfile import pieces
from mtsstore.files.leases import lease
from mtsstore.files.system import Files, explained
from mtsstore.segments.build import SEGMENTS, segment_path

_UNFINISHED = re.compile(r"([0-9a-f]{16})\.mtsindex\.part")


class Image(NamedTuple):
    contents: Contents
    segments: Mapping[str, Array]  # each file's bytes

    @classmethod
    def of(cls, view: View) -> "Image":
        files = {name: part.segment.file.buffer for name, part in view.parts.items()}
        return cls(view.contents, files)

    @classmethod
    def verified(cls, catalog: Catalog, viewer: Viewer, salvage: bool) -> "Image":
        """The present state, with every byte checked. `salvage` leaves out damaged segments."""
        if not salvage:
            view = viewer.current()
            for part in view.parts.values():
                part.segment.file.verify()
            return cls.of(view)
        contents, sound = catalog.read(), {}
        for name, entry in contents.segments.items():
            with suppress(CorruptionError):
                file = viewer.open(name, entry).file
                file.verify()
                sound[name] = file.buffer
        if contents.segments.keys() - sound.keys() - catalog.read().segments.keys():
            return cls.verified(catalog, viewer, salvage)  # not lost, but merged meanwhile
        kept = {name: contents.segments[name] for name in sound}
        return cls(contents._replace(segments=kept), sound)

    def restore(self, files: Files, catalog: Catalog) -> None:
        """Fill a new, empty database."""
        folder = catalog.path.parent / SEGMENTS
        with explained("write", folder):
            files.make_folder(folder)
            for name, data in self.segments.items():
                with closing(files.create(segment_path(folder, name))) as file:
                    for piece in pieces(data):
                        files.write(file, piece)
                    files.sync(file)
            files.sync_folder(folder)
        catalog.update(lambda empty: self.contents._replace(identity=empty.identity))


def check_vacant(files: Files, target: Path) -> None:
    with explained("write", target):
        if target.exists() and (not target.is_dir() or files.listing(target)):
            raise InputError(f"{target} already exists. Back up to a new or empty folder.")


def back_up(image: Image, files: Files, target: Path) -> None:
    """The copy is made beside the target and then renamed, so it appears whole or not at all."""
    with explained("write", target), lease(files, target.parent) as name:
        _remove_abandoned(files, target.parent)
        unfinished = target.with_name(f"{name}.mtsindex.part")
        try:
            with closing(Catalog(files, unfinished, readonly=False, timeout=0)) as catalog:
                image.restore(files, catalog)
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
            if held := files.try_lock(folder / f"{ours[1]}.lease"):
                shutil.rmtree(folder / ours[0], ignore_errors=True)
                held.release()
