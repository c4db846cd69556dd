"""Opening segments in a process that never opens the catalog, such as a Dask worker."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from mtsstore.errors import StorageError
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.locks import ThreadLock
from mtsstore.files.system import Files, storage_errors
from mtsstore.limits import Limits
from mtsstore.segments.cache import CACHE, Cache
from mtsstore.segments.segment import Part, Segment, SegmentInfo

_MOST_SEGMENTS = 128  # each holds a file descriptor, as does each of its mapped caches
_MASKS_PER_SEGMENT = 8  # masks of live rows; a repeated filter reuses its `Part`
_FILES, _LIMITS = Files(), Limits()


class SegmentRef(NamedTuple):
    """A `Part` as a small value that pickles. Rows that are not live are marked as deleted."""

    path: Path
    info: SegmentInfo

    def open(self, files: Files, cache: Cache) -> Segment:
        with storage_errors("read", self.path):
            if not files.exists(self.path):
                raise StorageError(
                    f"A worker cannot see {self.path}. Put the database on a file system that "
                    "every worker has at the same path."
                )
        rows, size, first_id = self.info[:3]
        return Segment(ArrayFile(files, self.path, size), rows, first_id, cache)


def ref_of(part: Part) -> SegmentRef:
    segment, live = part
    info = SegmentInfo(
        segment.rows, len(segment.file.buffer), segment.first_id, updates=segment.updates
    )
    return SegmentRef(segment.file.path, info if live is None else info.with_live(live))


class SegmentPool:
    """Keeps the segments used last open, with their caches. Safe from many threads.

    `memo` is for values that hold segments: it is emptied whenever one is evicted.
    """

    def __init__(self, most_segments: int = _MOST_SEGMENTS) -> None:
        self.memo: dict[Any, Any] = {}
        self._most_segments, self._lock = most_segments, ThreadLock()
        self._open: dict[Path, tuple[Segment, dict[bytes | None, Part]]] = {}  # least recent first
        self._caches: WeakValueDictionary[Path, Cache] = WeakValueDictionary()

    def parts(self, refs: Sequence[SegmentRef], database_bytes: int) -> tuple[Part, ...]:
        """The same refs give the same objects. The limit on caches grows with `database_bytes`."""
        with self._lock():
            parts = tuple(self._part(ref, database_bytes) for ref in refs)
            wanted = {ref.path for ref in refs}
            for path in [path for path in self._open if path not in wanted]:
                # A removed file takes up disk for as long as it is mapped.
                if len(self._open) > self._most_segments or not _FILES.exists(path):
                    self._evict(path)
            return parts

    def _part(self, ref: SegmentRef, database_bytes: int) -> Part:
        path, info = ref
        folder = path.parent.with_name(CACHE)
        cache = self._caches.get(folder) or Cache(_FILES, path.parent, _LIMITS, [folder], folder)
        self._caches[folder], cache.database_bytes = cache, database_bytes
        if path in self._open and not _is_usable(self._open[path][0]):
            self._evict(path)
        cached = self._open.pop(path) if path in self._open else (ref.open(_FILES, cache), {})
        segment, parts = self._open[path] = cached
        mask = info.deleted
        part = parts[mask] = parts.pop(mask) if mask in parts else Part(segment, info.live())
        if len(parts) > _MASKS_PER_SEGMENT:
            del parts[next(iter(parts))]
        return part

    def _evict(self, path: Path) -> None:
        del self._open[path]
        self.memo.clear()


def _is_usable(segment: Segment) -> bool:
    try:
        return not segment.is_truncated()
    except OSError:  # on NFS, after another machine has removed a mapped cache
        return False
