"""The cache behind `Segment.derived`: built once, bounded in total, always safe to lose."""

import hashlib
import secrets
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Protocol

import numpy as np

from mtsstore.arrays import Array, frozen_copy
from mtsstore.files.arrayfile import ArrayFile
from mtsstore.files.arraywriter import ArrayWriter
from mtsstore.files.locks import ThreadLock
from mtsstore.files.memory import MemoryFiles
from mtsstore.files.system import FileInfo, Files, is_truncated
from mtsstore.limits import Limits

Append = Callable[[str, Array], None]
Build = Callable[[Append], None]

CACHE = "cache"  # the folder, within a database's

_RESULTS_PER_SEGMENT = 64  # each mapped one holds a file descriptor
_ABANDONED_AFTER = 3600  # seconds without a write to an unfinished file
_VERSIONS_KEPT = 2  # with one, a value that goes back and forth would rebuild each time


class Holder(Protocol):
    """Keeps cached arrays between uses, and can ask for them again."""

    def release_caches(self) -> None: ...


@dataclass
class _Result:
    arrays: Mapping[str, Array]
    nbytes: int
    path: Path | None  # None: in memory
    used: float  # when it was last read
    mapped: Array | None = None


class SegmentCache:
    """The cached results of one segment. They are freed with it."""

    def __init__(self, cache: "Cache", segment: ArrayFile) -> None:
        self.segment_bytes = len(segment.buffer)
        self._segment = segment
        self.results: dict[str, _Result] = {}
        self._cache = cache
        self._building: weakref.WeakValueDictionary[str, ThreadLock] = weakref.WeakValueDictionary()
        with cache.lock():
            cache.members.add(self)

    def is_truncated(self) -> bool:
        for result in self.results.copy().values():  # each search asks, and a generator is slow
            if result.mapped is not None and is_truncated(result.mapped):
                return True
        return False

    def get(self, key: str, build: Build) -> Mapping[str, Array]:
        """Cached arrays, which `build(append)` makes if need be.

        Chunks appended under one name are joined along axis 0. The key must say all that the
        result depends on besides the segment, since later processes reuse it. Of the keys
        "name@version" that share a name, only the latest few are kept.
        """
        result = self.results.get(key)
        if result is None:
            with self._cache.lock():
                building = self._building.setdefault(key, ThreadLock())
            with building():
                result = self.results.get(key)
                if result is None:
                    result = self.results[key] = self._cache.fetch(self._segment.path, key, build)
                    self._cache.evict(keep=result)
        result.used = time.time()
        return result.arrays


class Cache:
    """Stores and evicts all segments' derived arrays. Reads `folders`, and writes to `writable`."""

    def __init__(
        self,
        files: Files,
        segments: Path,
        limits: Limits,
        folders: Sequence[Path] = (),
        writable: Path | None = None,
    ) -> None:
        self.lock = ThreadLock()
        self.database_bytes = 0  # for a process that opens only some of the segments
        self._files, self._segments, self._limits = files, segments, limits
        self._folders, self._writable = folders, writable
        self.members: weakref.WeakSet[SegmentCache] = weakref.WeakSet()
        self._holders: weakref.WeakSet[Holder] = weakref.WeakSet()

    def add_holder(self, holder: Holder) -> None:
        """Have `holder` release its arrays at the next eviction, so that they can be freed."""
        with self.lock():
            self._holders.add(holder)

    def limit(self) -> int:
        """The most bytes that large results may total."""
        with self.lock():
            data_bytes = max(self.database_bytes, sum(each.segment_bytes for each in self.members))
        return max(self._limits.large_cache_total, self._limits.large_cache_ratio * data_bytes)

    def fetch(self, segment: Path, key: str, build: Build) -> _Result:
        name = _file_name(segment, key)
        for folder in self._folders:
            with suppress(OSError):  # absent or damaged
                result = _mapped(self._files, folder / name)
                if folder == self._writable:
                    with suppress(OSError):
                        self._files.touch(folder / name)
                return result
        if self._writable is not None:
            with suppress(OSError):  # not writable after all, or full; damage is raised again below
                if self._files.exists(segment):
                    result = self._build(self._files, self._writable / name, build)
                    if result.path is not None:
                        self.sweep([self._writable])  # a compaction may have passed meanwhile
                    return result
        result = self._build(MemoryFiles(), Path(name), build)
        result.path = None
        return result

    def evict(self, keep: _Result) -> None:
        """Drop old versions, and the least recently used results that are past a limit.

        Every holder is released, so those still in use ask again, which marks their results used.
        """
        large_total = self.limit()
        with self.lock():
            holders = list(self._holders)
            self._holders.clear()
            used = self._drop_results(keep, large_total)
        for holder in holders:
            holder.release_caches()
        if keep.path is not None and self._writable is not None:
            found = self._listing(self._writable)
            newest_first = sorted(found, key=lambda path: -used.get(path, found[path].modified))
            versions: Counter[str] = Counter()
            for path in newest_first:
                stem = path.name.partition("@")[0]
                versions[stem] += path.suffix == ".cache"
                is_old = versions[stem] > _VERSIONS_KEPT
                large_total -= 0 if is_old else found[path].size
                if (is_old or large_total < 0) and path != keep.path and path.suffix == ".cache":
                    self._remove(path)

    def _drop_results(self, keep: _Result, large_total: int) -> dict[Path | None, float]:
        """Unmap first, since Windows removes no mapped file. Returns when each file was used."""
        limits, members = self._limits, list(self.members)
        held = [(each, *item) for each in members for item in each.results.copy().items()]
        held.sort(key=lambda item: (item[2] is keep, item[2].used), reverse=True)
        room = {False: limits.small_cache_total, True: large_total}
        slots = dict.fromkeys(members, _RESULTS_PER_SEGMENT)
        versions: Counter[object] = Counter()
        for member, key, result in held:
            name = member, key.partition("@")[0]
            versions[name] += 1
            if versions[name] > _VERSIONS_KEPT:
                del member.results[key]
                continue
            large = result.nbytes > limits.small_cache_bytes
            room[large] -= result.nbytes
            slots[member] -= 1
            if (room[large] < 0 or slots[member] < 0) and result is not keep:
                del member.results[key]
        return {result.path: result.used for _, _, result in held}

    def sweep(self, folders: Sequence[Path] | None = None) -> list[Path]:
        """Remove the files of segments that are gone, and unfinished ones of killed processes.

        Returns those that could not be removed.
        """
        # List first: a segment made in between must not look like one that is gone.
        found = self._listing(*(folders or self._folders))
        current = {Path(name).stem for name in self._files.listing(self._segments)}
        held = []
        for path, info in found.items():
            abandoned = path.suffix == ".part" and info.modified < time.time() - _ABANDONED_AFTER
            if abandoned or path.name.partition(".")[0] not in current:
                self._remove(path)
                held += [path] * self._files.exists(path)
        return held

    def discard_damaged(self) -> list[str]:
        """Remove the files that fail their checksums, and name those that cannot be removed."""
        problems = []
        for path in self._listing(*self._folders):
            try:
                is_damaged = path.suffix == ".cache" and bool(
                    ArrayFile(self._files, path).find_damage()
                )
            except OSError:
                is_damaged = True
            if is_damaged:
                if path.parent == self._writable:
                    self._remove(path)
                if self._files.exists(path):
                    problems.append(f"{path} is damaged. It is only a cache: delete it.")
        return problems

    def nbytes(self) -> int:
        with self.lock():
            held = [result for each in self.members for result in each.results.copy().values()]
        on_disk = sum(info.size for info in self._listing(*self._folders).values())
        return on_disk + sum(result.nbytes for result in held if result.path is None)

    def _listing(self, *folders: Path) -> dict[Path, FileInfo]:
        found: dict[Path, FileInfo] = {}
        for folder in folders:
            with suppress(OSError):
                found |= {folder / name: info for name, info in self._files.listing(folder).items()}
        return {path: info for path, info in found.items() if path.suffix in (".cache", ".part")}

    def _remove(self, path: Path) -> None:
        with suppress(OSError):  # Windows, while it is mapped; a later sweep tries again
            self._files.remove(path)

    def _build(self, files: Files, path: Path, build: Build) -> _Result:
        small_bytes, database = self._limits.small_cache_bytes, self._segments.parent
        with closing(_ResultWriter(files, path, database, small_bytes)) as writer:
            build(writer.append)
            return writer.finish()


class _ResultWriter:
    """Keeps a result in memory while it is small, and streams it to a file from then on."""

    def __init__(self, files: Files, path: Path, database: Path, small_bytes: int) -> None:
        self._database = database
        self._files, self._path, self._small_bytes = files, path, small_bytes
        self._unfinished = path.with_suffix(f".{secrets.token_hex(6)}.part")
        self._waiting: dict[str, list[Array]] = {}
        self._nbytes = 0
        self._writer: ArrayWriter | None = None

    def append(self, name: str, chunk: Array) -> None:
        if self._writer is not None:
            self._writer.append(name, chunk)
            return
        self._nbytes += chunk.nbytes
        small = self._nbytes <= self._small_bytes
        self._waiting.setdefault(name, []).append(chunk.copy() if small else chunk)
        if not small:
            self._files.make_folder(self._path.parent, self._database)
            self._writer = ArrayWriter(self._files, self._unfinished, self._database)
            # The array that crossed the limit is most likely the biggest, so it goes first.
            for early in sorted(self._waiting, key=lambda other: other != name):
                for waiting in self._waiting.pop(early):
                    self._writer.append(early, waiting)

    def finish(self) -> _Result:
        if self._writer is None:
            arrays = {name: _concatenated(chunks) for name, chunks in self._waiting.items()}
            return _Result(MappingProxyType(arrays), self._nbytes, None, time.time())
        self._writer.finish()  # synced, or a power cut could leave a whole-looking file with holes
        self._writer.close()
        with suppress(PermissionError):  # Windows, if another handle built and mapped it first
            self._files.rename(self._unfinished, self._path)
        return _mapped(self._files, self._path)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
            with suppress(OSError):
                self._files.remove(self._unfinished)


def _file_name(segment: Path, key: str) -> str:
    parts = (part.encode(errors="surrogatepass") for part in key.split("@", 1))
    digests = "@".join(hashlib.sha256(part).hexdigest()[:32] for part in parts)
    return f"{segment.stem}.{digests}.cache"


def _concatenated(chunks: list[Array]) -> Array:
    return frozen_copy(chunks[0] if len(chunks) == 1 else np.concatenate(chunks, casting="no"))


def _mapped(files: Files, path: Path) -> _Result:
    file = ArrayFile(files, path)
    arrays = {name: file.checked(name) for name in file.arrays}  # a kernel may read any block
    return _Result(MappingProxyType(arrays), len(file.buffer), path, time.time(), file.buffer)
