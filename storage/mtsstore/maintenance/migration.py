"""Turns a database of format 1 into format 2, for maintainer.py.

The catalog changes in one commit. Then each segment's file gets a new ending, and a commit records
its new size. Readers use only the bytes that the catalog counts, so every state in between is a
whole database, and no data is copied.
"""

from contextlib import closing, suppress
from functools import partial

from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import Contents
from mtsstore.errors import CorruptionError
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.system import Files, storage_errors
from mtsstore.segments.build import SEGMENTS, segment_path
from mtsstore.segments.segment import is_structure


def migrate(files: Files, catalog: Catalog) -> None:
    """The caller holds the merge lock, so no other process migrates or replaces a segment."""
    catalog.update(lambda contents: (contents, None))
    for name in catalog.read().unmigrated:
        path, added = segment_path(catalog.path.parent / SEGMENTS, name), 0
        if info := catalog.read().segments.get(name):
            # A damaged segment stays in format 1: new checksums would hide the damage.
            with suppress(CorruptionError):
                old = ArrayFile(files, path, info.size)
                with storage_errors("write", path), closing(files.reopen(path)) as file:
                    ending = old.format2_ending(is_structure)
                    file.seek(info.size)
                    files.write(file, ending)
                    files.sync(file)
                added = len(ending)
        catalog.update(partial(_migrated, name, added))


def _migrated(name: str, added: int, contents: Contents) -> tuple[Contents, None]:
    segments = dict(contents.segments)
    if name in segments:
        segments[name] = segments[name]._replace(size=segments[name].size + added)
    unmigrated = [each for each in contents.unmigrated if each != name]
    return contents._replace(segments=segments, unmigrated=unmigrated), None
