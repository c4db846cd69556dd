"""Copying a whole database for store.py: backups, and pickles of those in memory."""

import re
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import Contents, has_intact_attachment
from mtsstore.catalog.opened import OpenContents, Opener, open_contents
from mtsstore.errors import CorruptionError, InputError
from mtsstore.fields.ids import Id
from mtsstore.files.arrayfile import SALVAGE
from mtsstore.files.arraywriter import byte_chunks
from mtsstore.files.leases import lease, lease_path
from mtsstore.files.permissions import CATALOG
from mtsstore.files.system import Files, storage_errors
from mtsstore.segments.build import SEGMENTS, Builder, no_index, segment_path
from mtsstore.segments.copying import Rewriter, live_rows, lost_rows, stored_columns
from mtsstore.segments.segment import Part, SegmentInfo, damaged_items

_UNFINISHED = re.compile(r"([0-9a-f]{16})\.mtsindex\.part")


class Lost(NamedTuple):
    """What a backup left out because it was damaged."""

    ids: list[Id]
    unreadable: int  # rows in files that could not be opened, so that their ids are unknown
    attachment: bool


class DatabaseCopy(NamedTuple):
    contents: Contents
    segments: Mapping[str, Array]  # each file's bytes

    @classmethod
    def of(cls, opened: OpenContents) -> "DatabaseCopy":
        parts = opened.all_parts.items()
        return cls(opened.contents, {name: part.segment.file.buffer for name, part in parts})

    def restore(self, files: Files, catalog: Catalog) -> None:
        """Fill a new, empty database."""
        database = catalog.path.parent
        with storage_errors("write", database):
            files.make_folder(database / SEGMENTS, database)
            for name, data in self.segments.items():
                with closing(
                    files.create(segment_path(database / SEGMENTS, name), database)
                ) as file:
                    for chunk in byte_chunks(data):
                        files.write(file, chunk)
                    files.sync(file)
            files.sync_folder(database / SEGMENTS)
        contents = self.contents
        if contents.version == 1:
            contents = contents._replace(version=2, unmigrated=list(self.segments))
        catalog.update(lambda empty: (contents._replace(identity=empty.identity), None))


def back_up(
    catalog: Catalog, opener: Opener, builder: Builder, target: Path, salvage: bool
) -> Lost:
    """The copy is made beside the target and then renamed, so it appears whole or not at all."""
    files = builder.files
    with storage_errors("write", target):
        if target.exists() and (not target.is_dir() or files.listing(target)):
            raise InputError(f"{target} already exists. Back up to a new or empty folder.")
    opened, unreadable = _readable(catalog, opener) if salvage else (opener.current(), 0)
    damaged = {name for name, part in opened.all_parts.items() if part.segment.file.find_damage()}
    lost = Lost(
        _lost_ids(opened, builder.rewriter), unreadable, not has_intact_attachment(opened.contents)
    )
    if lost.ids and not salvage:
        raise damaged_items(catalog.path.parent, lost.ids)
    if lost.attachment and not salvage:
        raise CorruptionError(
            "The catalog's attachment is damaged. Leave it out with " + SALVAGE + "."
        )
    opened = _without(opened, lost)
    with storage_errors("write", target):
        files.make_folder(target.parent)
        with lease(files, target.parent) as name:
            _remove_abandoned(files, target.parent)
            unfinished = target.with_name(f"{name}.mtsindex.part")
            try:
                if builder.folder.is_absolute():  # not in memory, so it has permissions to pass on
                    files.make_folder(unfinished, catalog.path.parent)
                    files.create(unfinished / CATALOG, catalog.path.parent).close()
                with closing(Catalog(files, unfinished, readonly=False, timeout=0)) as new_catalog:
                    builder = builder._replace(folder=unfinished / SEGMENTS, lease=name)
                    _with_rewritten(opened, damaged, builder).restore(files, new_catalog)
                with suppress(FileNotFoundError):
                    target.rmdir()  # Windows cannot rename onto a folder, even an empty one
                files.rename(unfinished, target)
                files.sync_folder(target.parent)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    return lost


def _readable(catalog: Catalog, opener: Opener) -> tuple[OpenContents, int]:
    """The database without the segments that cannot be opened, and how many rows that loses.

    Nothing tells which items a lost tail segment held. All later tail rows go with it, so that no
    item gets a hole: each is as it was at some earlier time.
    """
    contents, parts, unreadable, tails_lost = catalog.read(), {}, 0, False
    for name, info in contents.segments.items():
        try:
            if not (info.is_tail and tails_lost):
                parts[name] = Part(opener.open(name, info), info.live())
                continue
        except CorruptionError:
            if name not in catalog.read().segments:  # not lost, but merged meanwhile
                return _readable(catalog, opener)
            tails_lost |= info.is_tail
        unreadable += info.rows if (live := info.live()) is None else int(live.sum())
    unsealed = {at: x for at, x in contents.unsealed.items() if not (x.is_tail and tails_lost)}
    unreadable += len(contents.unsealed) - len(unsealed)
    segments = {name: contents.segments[name] for name in parts}
    kept = contents._replace(segments=segments, unsealed=unsealed)
    return open_contents(kept, parts), unreadable


def _lost_ids(opened: OpenContents, rewriter: Rewriter) -> list[Id]:
    """The items that have a damaged row, or tail rows without a row of their own."""
    contents = opened.contents
    lost = set(contents.damaged_ids())
    extended = {row.id for row in opened.unsealed(tails=True).values()}
    for name, part in opened.all_parts.items():
        rows = lost_rows(part, stored_columns if name in opened.tails else rewriter)
        lost.update(part.segment.ids_at(rows).tolist())
    for part in opened.tails.values():
        extended.update(part.live_ids().tolist())
    if extended:
        ids = np.array(list(extended))
        lost.update(ids[~opened.find(ids)[1]].tolist())
    return sorted(lost)


def _without(opened: OpenContents, lost: Lost) -> OpenContents:
    contents, parts = opened.contents, opened.all_parts
    if lost.ids:
        own, tails = opened.find(np.array(lost.ids))[0], opened.tail_rows(np.array(lost.ids))
        contents = opened.without_rows(own.joined(tails))
    if lost.attachment:
        contents = contents._replace(attachment=b"", attachment_checksum=0)
    kept = {name: Part(parts[name].segment, x.live()) for name, x in contents.segments.items()}
    return open_contents(contents, kept)


def _with_rewritten(opened: OpenContents, damaged: set[str], builder: Builder) -> DatabaseCopy:
    """Write the live rows of the `damaged` segments anew. The others are still to be copied."""
    (contents, copied), segments = DatabaseCopy.of(opened), {}
    builder.files.make_folder(builder.folder, builder.folder.parent)
    for name, info in contents.segments.items():
        if name not in damaged:
            segments[name] = info
            continue
        writer = builder._replace(indexer=no_index) if info.is_tail else builder
        rows = live_rows(opened.all_parts[name], builder.rewriter)
        for built in writer.write(rows, contents.properties):
            segments[built.name] = SegmentInfo(built.rows, built.size, None, info.is_tail)
    intact = {name: data for name, data in copied.items() if name not in damaged}
    return DatabaseCopy(contents._replace(segments=segments), intact)


def _remove_abandoned(files: Files, folder: Path) -> None:
    """A killed backup leaves its unfinished copy, and a lease that nobody holds."""
    for ours in filter(None, map(_UNFINISHED.fullmatch, files.listing(folder))):
        with suppress(PermissionError):  # another user's
            if unlock := files.try_lock(lease_path(folder, ours[1])):
                shutil.rmtree(folder / ours[0], ignore_errors=True)
                unlock()
