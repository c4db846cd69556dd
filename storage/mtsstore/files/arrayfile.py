"""Reads segment and cache files. A block is checked once, when something first relies on it."""

import zlib
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from mtsstore.arrays import Array, frozen_copy
from mtsstore.errors import CorruptionError, option
from mtsstore.files.arraywriter import byte_chunks
from mtsstore.files.checksums import BLOCK_BYTES, BlockHasher, bytes_of, parity_with
from mtsstore.files.directory import CHECKSUMS, PARITY, DirectoryBuilder, read_directory
from mtsstore.files.system import Files, is_truncated, storage_errors

SALVAGE = option("salvage", True, text="backup(path, salvage=True)")

_UNCHECKED, _INTACT, _DAMAGED = range(3)


class ArrayFile:
    """A mapped file, or its first `size` bytes. `arrays` are unchecked; `checked` gives one."""

    def __init__(self, files: Files, path: Path, size: int | None = None) -> None:
        self.path = path
        with storage_errors("read", path):
            try:
                self.buffer = files.map(path, size)
            except FileNotFoundError:
                raise self.damage("it is missing") from None
        if size is not None and len(self.buffer) != size:
            raise self.damage(f"it has {len(self.buffer)} bytes and should have {size}")
        if (directory := read_directory(self.buffer)) is None:
            raise self.damage("its directory fails its checksum")
        self._directory = directory
        self.arrays = {name: each.array(self.buffer) for name, each in directory.records.items()}
        self._checksums = self.arrays.pop(CHECKSUMS, None)  # None in format 1
        # Each array's block size, and its blocks' places among the checksums.
        self._blocks: dict[str, tuple[int, range]] = {}
        count = 0
        for name, array in self.arrays.items():
            # In format 1, a whole array is one block.
            size = max(array.nbytes, 1) if self._checksums is None else BLOCK_BYTES
            first, count = count, count + -(-array.nbytes // size)
            self._blocks[name] = size, range(first, count)
        self._parity = self.arrays.pop(PARITY, np.empty(0, np.uint8))
        self._states = bytearray(count)

    def damaged_spans(
        self, name: str, start: int = 0, stop: int | None = None
    ) -> list[tuple[int, int]]:
        """The byte ranges of an array's damaged blocks, among those that hold `start:stop`."""
        (size, blocks), states = self._blocks[name], self._states
        wanted = blocks[start // size : None if stop is None else -(-stop // size)]
        if start == stop or states.count(_INTACT, wanted.start, wanted.stop) == len(wanted):
            return []
        data, spans = bytes_of(self._directory.records[name].array(self.buffer)).data, []
        for block in wanted:
            first = (block - blocks.start) * size
            if states[block] == _UNCHECKED:
                matches = self._matches(name, block, data[first : first + size])
                states[block] = _INTACT if matches else _DAMAGED
            if states[block] == _DAMAGED:
                spans.append((first, min(first + size, len(data))))
        return spans

    def checked(self, name: str) -> Array:
        """An intact array: the mapped one, or a copy that the parity block has repaired."""
        array, spans = self.arrays[name], self.damaged_spans(name)
        if not spans:
            return array
        if name in self._directory.repairable:
            covered = map(self.arrays.__getitem__, self._directory.repairable)
            flipped, (start, stop) = reduce(parity_with, covered, self._parity), spans[0]
            repaired = array.copy()
            block = bytes_of(repaired)[start:stop]
            block ^= flipped[: len(block)]
            place = self._blocks[name][1][start // BLOCK_BYTES]
            # If the parity shows no flipped bit, it is the checksum that was damaged.
            if len(spans) == 1 and (self._matches(name, place, block.data) or not flipped.any()):
                return frozen_copy(repaired)
        raise self.damage(f"array {name!r} fails its checksum")

    def has_shown_damage(self) -> bool:
        return _DAMAGED in self._states

    def forget_checks(self) -> None:
        self._states = bytearray(len(self._states))

    def find_damage(self) -> str | None:
        """Read every byte afresh, and describe the first damage, even if it harms nothing."""
        self.forget_checks()
        for name in self._blocks:
            if self.damaged_spans(name):
                return f"array {name!r} fails its checksum"
        for name, record in self._directory.records.items():
            if not self._holds(record.header(), record.start):
                return f"the header of array {name!r} is altered"
        footer = self._directory.footer()
        return None if self._holds(footer, len(self.buffer) - len(footer)) else "its end is altered"

    def format2_ending(self, is_repairable: Callable[[str, Array], bool]) -> bytes:
        """The bytes that turn a file of format 1 into format 2, when they are added to its end."""
        directory = DirectoryBuilder()
        for name in self.arrays:
            array, hasher = self.checked(name), BlockHasher()
            for chunk in byte_chunks(array):
                hasher.update(chunk)
            directory.add(name, self._directory.records[name], hasher)
            if is_repairable(name, array):
                directory.make_repairable(name, array)
        return directory.ending(len(self.buffer))

    def check_size(self) -> None:
        if is_truncated(self.buffer):
            raise self.damage("it was cut short while open")

    def damage(self, cause: str) -> CorruptionError:
        return CorruptionError(
            f"{self.path} is damaged: {cause}. Restore it from a backup, "
            "or copy out all that is intact with " + SALVAGE + "."
        )

    def _matches(self, name: str, block: int, data: memoryview) -> bool:
        if self._checksums is None:
            return zlib.crc32(data) == self._directory.records[name].crc
        return bool(xxh3_64_intdigest(data) == self._checksums.item(block))

    def _holds(self, expected: bytes, start: int) -> bool:
        return self.buffer[start : start + len(expected)].tobytes() == expected


class MemoryArrays(ArrayFile):
    """Arrays in memory that stand in for a file and its writer, with no checksums to make or check.

    Each is written once.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.buffer, self.arrays = path, np.empty(0, np.uint8), {}

    def put(self, name: str, array: Array, *, repairable: bool = False) -> None:
        self.arrays[name] = frozen_copy(array)

    append = put

    def mapped(self) -> dict[str, Array]:
        return self.arrays

    def finish(self) -> int:
        return 0

    def damaged_spans(
        self, name: str, start: int = 0, stop: int | None = None
    ) -> list[tuple[int, int]]:
        return []
