"""Finds a segment's *copies*: items that a measure cannot tell apart, such as idle windows.

Copies are at one distance from any query, and ties go to the lowest ids. So search/plan.py can
leave out all but k of each group.
"""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from mtsindex.measures.segment_data import Append, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.series.prepare import Preparation, prepare

_VALUES_AT_ONCE = 2**20


def groups_of(data: SegmentData, key: str, contents: Iterable[bytes]) -> Array:
    """For each row, the first row with the same `contents`. Those are read once for each `key`."""

    def build(append: Append) -> None:
        first: dict[bytes, int] = {}
        digests = (hashlib.sha256(each).digest() for each in contents)
        groups = (first.setdefault(digest, row) for row, digest in enumerate(digests))
        append("groups", np.fromiter(groups, np.int32))

    return data.derived(key, build)["groups"]


def prepared_contents(data: SegmentData, preparation: Preparation) -> Iterator[bytes]:
    sizes = np.maximum(data.lengths(), preparation.length) * data.channels
    for rows in parallel.split_by_cost(np.arange(len(sizes)), sizes, _VALUES_AT_ONCE):
        values, offsets, _ = prepare(data.series, rows, preparation)
        yield from runs_of(values, offsets)


def runs_of(values: Array, offsets: Array) -> Iterator[bytes]:
    for start, stop in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
        yield values[start:stop].tobytes()


def first_of_each(groups: Array, rows: Array, count: int) -> Array:
    """A mask of the segment that has only the first `count` of the `rows` in each group."""
    rows = rows[np.argsort(groups[rows], kind="stable")]
    ordered, mask = groups[rows], np.zeros(len(groups), bool)
    mask[rows[np.arange(len(rows)) - ordered.searchsorted(ordered) < count]] = True
    return mask
