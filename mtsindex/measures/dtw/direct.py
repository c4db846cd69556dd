"""Euclidean search of a small segment on its stored values, for measure.py.

While the values fit in one core's cache, every exact distance takes less time than the bounds do.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.measures.base import Scanner, SearchState
from mtsindex.measures.dtw.distance import squared_gap
from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.topk import (
    CANDIDATE,
    THRESHOLD,
    drop_past_thresholds,
    has_too_many,
    keep_if_within,
    with_room,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, kernel
from mtsindex.runtime.simd import peek
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, Preparation, Prepared

_MOST_BYTES = 2**20
_ITEM_BYTES = 64  # an item's fixed cost, as the bytes that could be read in that time


@helper
def _scan_rows(
    query: Array, at: int, items: Packed, rows: Array, topk: Array, k: int, found: Array, used: int
) -> int:
    for place in range(len(rows)):
        row, threshold = peek(rows, place), topk[np.uint64(at), THRESHOLD]
        if peek(items.offsets32, row + 1) > peek(items.offsets32, row):
            square = squared_gap(query, 0, items.values32, peek(items.offsets32, row), len(query))
        else:
            square = squared_gap(query, 0, items.values64, peek(items.offsets64, row), len(query))
        # Saves most square roots. The slack covers the rounding and underflow of threshold².
        if square <= threshold * threshold * (1 + 1e-12) + 1e-300:
            used = keep_if_within(found, used, topk, k, at, row, np.sqrt(square))
    return used


@kernel
def scan_directly(
    packed: Any, rows: Array, prepared: Any, topk: Array, k: int, counts: Array
) -> Array:
    """CANDIDATE entries with exact distances. The queries and the items are all of one size."""
    (values, offsets, _), found, used = prepared, np.empty(0, CANDIDATE), 0
    for at in range(len(topk)):
        query, first = values[offsets[at] : offsets[at + 1]], used
        found = with_room(found, used, len(rows))
        used = _scan_rows(query, at, Packed(*packed), rows, topk, k, found, used)
        used = drop_past_thresholds(found, first, used, topk)
        for stage in range(counts.shape[1]):
            counts[at, stage] += len(rows)
        if has_too_many(used, topk, k):
            break
    return found[:used]


def suits(live_rows: LiveRows, preparation: Preparation) -> bool:
    """Whether the segment is small, and its items are compared as they are stored."""
    (channels, scale, length, normalize), data = preparation, live_rows.data
    if len(channels) or len(scale) or length or normalize != AS_GIVEN:
        return False
    stored = data.series.values32.nbytes + data.series.values64.nbytes
    return stored + _ITEM_BYTES * data.items <= _MOST_BYTES


@dataclass(frozen=True)
class DirectScanner(Scanner[Prepared]):
    series: Packed
    rows: Array

    divisible, is_exact = False, True

    def seconds(self, longest_query: int) -> float:
        return 2e-5

    def scan(self, queries: Prepared, state: SearchState, share: tuple[int, int]) -> Array:
        return scan_directly(self.series[:], self.rows, queries[:], *state[:3])
