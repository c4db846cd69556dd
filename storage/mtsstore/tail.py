"""The unsealed rows as a segment in memory. A run of small writes never pays for building it."""

from pathlib import Path

from mtsstore.arrayfile import ArrayFile
from mtsstore.build import Builder, Indexer, segment_path
from mtsstore.cache import Cache
from mtsstore.contents import Contents
from mtsstore.limits import Limits
from mtsstore.locks import ThreadLock
from mtsstore.memory import MemoryFiles
from mtsstore.segment import Part, Segment
from mtsstore.unsealed import to_rows

_ONE_SEGMENT = Limits(segment_rows=2**62, segment_bytes=2**62, segment_field_bytes=2**62)


class Tail:
    """For contents with at least one unsealed row. Safe from many threads."""

    def __init__(self, contents: Contents, indexer: Indexer, cache: Cache) -> None:
        self.rows = {record.id: row for row, record in enumerate(contents.unsealed.values())}
        self._contents, self._indexer, self._cache = contents, indexer, cache
        self._part: Part | None = None
        self._building = ThreadLock()

    def serves(self, contents: Contents) -> bool:
        own = self._contents
        return own.unsealed.keys() == contents.unsealed.keys() and (
            own.properties == contents.properties
        )

    def part(self) -> Part:
        """The rows in order of serial, built by the first call."""
        with self._building():
            if self._part is None:
                self._part = Part(self._build(), None)
            return self._part

    def _build(self) -> Segment:
        contents, files, folder = self._contents, MemoryFiles(), Path("unsealed")
        builder = Builder(files, folder, "unsealed", self._indexer, _ONE_SEGMENT)
        rows = to_rows(list(contents.unsealed.values()), contents.dtypes)
        (built,) = builder.write([rows], contents.properties)
        file = ArrayFile(files, segment_path(folder, built.name))
        return Segment(file, built.rows, None, self._cache)
