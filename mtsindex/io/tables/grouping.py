"""Gathers each id's rows for table_reader.py, in any order and in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from mtsindex.io.records import CHUNK_BYTES, edges_by_size, run_edges, spool
from mtsindex.runtime.arrays import Array


class Steps(NamedTuple):
    """Rows of a table. `codes` has a column for the id, the label and each other column."""

    values: Array
    times: Array | None
    codes: Array

    def at(self, rows: slice | Array) -> "Steps":
        times = None if self.times is None else self.times[rows]
        return Steps(self.values[rows], times, self.codes[rows])

    def unordered(self, edges: Array) -> Array:
        """For each series between two edges, whether its times ever fall or repeat."""
        if self.times is None:
            return np.zeros(len(edges) - 1, bool)
        return _within(self.times[1:] <= self.times[:-1], edges)

    def changing_codes(self, edges: Array) -> Array:
        """For each series between two edges, which columns have more than one code."""
        return np.column_stack([_within(each[1:] != each[:-1], edges) for each in self.codes.T])

    def is_interleaved(self) -> bool:
        """Whether each early time repeats with the same few values in some other column."""
        if self.times is None or len(self.times) < 2 or self.times[0] != self.times[1]:
            return False
        count = int((self.times != self.times[0]).argmax())
        if not count or len(self.times) < 2 * count:
            return False
        for column in (*self.codes.T, *self.values.T):
            keys = np.sort(column[: count * min(4, len(column) // count)].reshape(-1, count))
            if (np.diff(keys) > 0).all() and (keys == keys[0]).all():
                return True
        return False


def _within(flags: Array, edges: Array) -> Array:
    """For each series, whether any pair of its neighbouring rows is flagged."""
    flags[edges[1:-1] - 1] = False
    return np.diff(np.flatnonzero(flags).searchsorted(edges)) > 0


def joined(parts: list[Steps]) -> Steps:
    if len(parts) == 1:
        return parts[0]
    values, times, codes = zip(*parts, strict=True)
    all_times = None if times[0] is None else np.concatenate(times)
    return Steps(np.concatenate(values), all_times, np.concatenate(codes))


def grouped(chunks: Iterable[Steps], in_memory: bool) -> Iterator[tuple[Steps, Array]]:
    """Buckets of whole series in order of id (the first code), each with its series' edges.

    Each chunk is sorted by id and kept, in memory or in scratch space. A bucket takes one stretch
    from each chunk.
    """
    with spool() as scratch:
        stored: list[_Held | _Stored] = []
        sizes, firsts = np.zeros(0, np.int64), []  # the bytes of each id; each chunk's first id
        for chunk in map(_by_id, chunks):
            stored.append(_Held(chunk) if in_memory else _Stored(chunk, scratch))
            edges = run_edges(chunk.codes[:, 0])
            ids = chunk.codes[edges[:-1], 0]
            if ids[-1] >= len(sizes):
                sizes = np.pad(sizes, (0, int(ids[-1]) + 1))
            sizes[ids] += np.diff(edges) * (chunk.values[0].nbytes + chunk.codes[0].nbytes)
            firsts += [ids[0], ids[0] + 1]
        sizes = np.trim_zeros(sizes, "b")
        # If the rows came in order of id, a bucket that ends with its chunk needs no copy.
        bounds = np.union1d(edges_by_size(sizes, 2 * CHUNK_BYTES), firsts)
        cuts = np.array([each.ids().searchsorted(bounds) for each in stored])
        for starts, stops in pairwise(cuts.T):
            sharing = np.flatnonzero(starts < stops)
            bucket = _by_id(joined([stored[at].read(starts[at], stops[at]) for at in sharing]))
            yield bucket, run_edges(bucket.codes[:, 0])


class _Held(NamedTuple):
    steps: Steps

    def ids(self) -> Array:
        return self.steps.codes[:, 0]

    def read(self, start: int, stop: int) -> Steps:
        return self.steps.at(slice(start, stop))


class _Stored:
    """A chunk in scratch space, where each of its arrays is one stretch."""

    def __init__(self, steps: Steps, scratch: IO[bytes]) -> None:
        self._scratch, self._rows = scratch, len(steps.values)
        self._parts = [self._write(part) for part in (*steps, steps.codes[:, 0])]

    def ids(self) -> Array:
        return self._read(self._parts[3], 0, self._rows)  # type: ignore[no-any-return]

    def read(self, start: int, stop: int) -> Steps:
        return Steps(*(self._read(part, start, stop) for part in self._parts[:3]))

    def _write(self, array: Array | None) -> Any:
        if array is None:
            return None
        place = self._scratch.tell()
        self._scratch.write(array.tobytes())
        return place, np.dtype((array.dtype, array.shape[1:]))

    def _read(self, part: Any, start: int, stop: int) -> Any:
        if part is None:
            return None
        place, row = part
        self._scratch.seek(place + start * row.itemsize)
        return np.frombuffer(self._scratch.read((stop - start) * row.itemsize), row).copy()


def _by_id(steps: Steps) -> Steps:
    ids = steps.codes[:, 0]
    return steps.at(np.argsort(ids, kind="stable")) if (ids[1:] < ids[:-1]).any() else steps
