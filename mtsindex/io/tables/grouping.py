"""Gathers each id's rows for table_reader.py, in any order and in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from mtsindex.io.collection import Array
from mtsindex.io.records import CHUNK_BYTES, edges_by_size, run_edges, spool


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
        not_rising = np.append(self.times[1:] <= self.times[:-1], False)
        not_rising[edges[1:] - 1] = False
        return np.logical_or.reduceat(not_rising, edges[:-1])

    def changing_codes(self, edges: Array) -> Array:
        """For each series between two edges, which columns have more than one code."""
        changes = np.zeros(self.codes.shape, bool)
        changes[1:] = self.codes[1:] != self.codes[:-1]
        changes[edges[:-1]] = False
        return np.logical_or.reduceat(changes, edges[:-1])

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


def joined(parts: list[Steps]) -> Steps:
    if len(parts) == 1:
        return parts[0]
    values, times, codes = zip(*parts, strict=True)
    all_times = None if times[0] is None else np.concatenate(times)
    return Steps(np.concatenate(values), all_times, np.concatenate(codes))


def grouped(chunks: Iterable[Steps]) -> Iterator[tuple[Steps, Array]]:
    """Buckets of whole series in order of id (the first code), each with its series' edges.

    Each chunk goes to scratch space sorted by id, so a bucket takes one stretch from each chunk.
    """
    with spool() as scratch:
        stored, sizes = [], np.zeros(0, np.int64)  # the bytes of each id
        for chunk in chunks:
            rows = _as_rows(_by_id(chunk))
            ids = np.ascontiguousarray(rows["codes"][:, 0])
            stored.append(_Stored(scratch.tell(), len(rows), rows.dtype))
            scratch.write(rows.tobytes())
            scratch.write(ids.tobytes())
            if ids[-1] >= len(sizes):
                sizes = np.pad(sizes, (0, int(ids[-1]) + 1))
            sizes[ids[0] : ids[-1] + 1] += np.bincount(ids - ids[0]) * rows.itemsize
        sizes = np.trim_zeros(sizes, "b")
        bounds = edges_by_size(sizes, 2 * CHUNK_BYTES)
        cuts = np.array([each.ids(scratch).searchsorted(bounds) for each in stored])
        for starts, stops in pairwise(cuts.T):
            sharing = np.flatnonzero(starts < stops)
            parts = [stored[at].read(scratch, starts[at], stops[at]) for at in sharing]
            bucket = _by_id(joined(parts))
            yield bucket, run_edges(bucket.codes[:, 0])


class _Stored(NamedTuple):
    """A chunk in scratch space: its rows, then their ids."""

    place: int
    rows: int
    row_type: np.dtype[np.void]

    def ids(self, scratch: IO[bytes]) -> Array:
        scratch.seek(self.place + self.rows * self.row_type.itemsize)
        return np.frombuffer(scratch.read(4 * self.rows), np.int32)

    def read(self, scratch: IO[bytes], start: int, stop: int) -> Steps:
        size = self.row_type.itemsize
        scratch.seek(self.place + start * size)
        rows = np.frombuffer(scratch.read((stop - start) * size), self.row_type)
        times = rows["times"].copy() if "times" in (self.row_type.names or ()) else None
        return Steps(rows["values"].copy(), times, rows["codes"].copy())


def _by_id(steps: Steps) -> Steps:
    ids = steps.codes[:, 0]
    return steps.at(np.argsort(ids, kind="stable")) if (ids[1:] < ids[:-1]).any() else steps


def _as_rows(steps: Steps) -> Array:
    parts = {name: part for name, part in steps._asdict().items() if part is not None}
    row_type = [(name, part.dtype, part.shape[1:]) for name, part in parts.items()]
    rows = np.empty(len(steps.values), row_type)
    for name, part in parts.items():
        rows[name] = part
    return rows
