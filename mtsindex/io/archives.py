"""Zip archives, whose members sources.py lists and formats/detection.py opens as files."""

from functools import cached_property
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from mtsindex.errors import InputError


class Archive:
    """`source` is a path or an open file. It is opened once, since that reads the whole list."""

    def __init__(self, source: Any, name: str) -> None:
        self.source, self.name = source, name

    def __reduce__(self) -> tuple[Any, ...]:  # a Dask worker opens it for itself
        return Archive, (self.source, self.name)

    @cached_property
    def zipped(self) -> ZipFile:
        try:
            return ZipFile(self.source)
        except (OSError, BadZipFile) as error:
            raise InputError(f"{self.name} cannot be unpacked: {error}.") from error

    def names(self) -> list[str]:
        return [each.filename for each in self.zipped.infolist() if not each.is_dir()]


class Member(NamedTuple):
    archive: Archive
    name: str

    def open(self) -> IO[bytes]:
        try:
            return self.archive.zipped.open(self.name)
        except RuntimeError as error:  # a password, or an unknown way of packing
            raise InputError(f"{self.archive.name}: {error}. Unpack it first.") from error
