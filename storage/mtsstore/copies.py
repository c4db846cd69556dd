"""Whole copies of a database: backups, and pickles of one in memory."""

import secrets
import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from mtsstore.arrayfile import pieces
from mtsstore.arrays import Array
from mtsstore.build import segment_path
from mtsstore.catalog import Catalog
from mtsstore.contents import Contents
from mtsstore.errors import InputError
from mtsstore.files import Files, explained
from mtsstore.view import View

SEGMENTS = "segments"


class Image(NamedTuple):
    contents: Contents
    segments: Mapping[str, Array]  # each file's bytes

    @classmethod
    def of(cls, view: View) -> "Image":
        files = {name: part.segment.file.buffer for name, part in view.parts.items()}
        return cls(view.contents, files)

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


def back_up(view: View, files: Files, target: Path, timeout: float) -> None:
    """The copy is made beside the target and then renamed, so it appears whole or not at all."""
    with explained("write", target):
        if target.exists() and (not target.is_dir() or files.listing(target)):
            raise InputError(f"{target} already exists. Back up to a new or empty folder.")
        for part in view.parts.values():
            part.segment.file.verify()
        unfinished = target.with_name(f"{target.name}.{secrets.token_hex(4)}.part")
        try:
            with closing(Catalog(files, unfinished, readonly=False, timeout=timeout)) as catalog:
                Image.of(view).restore(files, catalog)
            with suppress(FileNotFoundError):
                target.rmdir()  # Windows cannot rename onto a folder, even an empty one
            files.rename(unfinished, target)
            files.sync_folder(target.parent)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
