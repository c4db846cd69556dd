"""Checksums by block, and the parity block that can repair one. For the array files."""

from collections.abc import Iterator

import numpy as np
from xxhash import xxh3_64

from mtsstore.arrays import Array

BLOCK_BYTES = 1 << 16  # hashed in about 3 µs, so reading one item stays cheap


def bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def blocks_of(array: Array) -> Iterator[Array]:
    data = bytes_of(array)
    return (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))


class BlockHasher:
    """The checksum of each block of an array that arrives in chunks of any size."""

    def __init__(self) -> None:
        self._whole: list[int] = []
        self._last, self._room = xxh3_64(), BLOCK_BYTES

    def update(self, data: memoryview) -> None:
        while len(data) >= self._room:
            self._last.update(data[: self._room])
            self._whole.append(self._last.intdigest())
            self._last.reset()
            data, self._room = data[self._room :], BLOCK_BYTES
        self._last.update(data)
        self._room -= len(data)

    def checksums(self) -> list[int]:
        return self._whole + [self._last.intdigest()] * (self._room < BLOCK_BYTES)


def parity_with(parity: Array, array: Array) -> Array:
    """`parity` XOR each block of `array`. The result is as long as the longest of them."""
    result = np.zeros(max(len(parity), min(array.nbytes, BLOCK_BYTES)), np.uint8)
    result[: len(parity)] = parity
    for block in blocks_of(array):
        result[: len(block)] ^= block
    return result
