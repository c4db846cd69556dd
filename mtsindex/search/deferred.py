"""Puts off building the cache of a small segment, for plan.py.

Each small write replaces the segment of unsealed rows, so its cache may serve only one query. For
the first few, every item gets its exact distance instead.
"""

from typing import Any

import numpy as np

from mtsindex.measures.base import BoundMeasure, Scanner, SearchState
from mtsindex.measures.segment_data import LiveRows
from mtsindex.measures.topk import CANDIDATE, THRESHOLD
from mtsindex.runtime.arrays import Array

_MOST_ITEMS = 256
_MOST_VALUES = 2**20
_MOST_SECONDS = 0.002  # by `pair_seconds`, for all of one query's distances
_QUERIES_BEFORE_CACHE = 4


def scanner_of(bound_measure: BoundMeasure[Any], live_rows: LiveRows) -> Scanner[Any]:
    """The measure's scanner, or a stand-in that opens it once that is worthwhile."""
    items, steps, _, longest = LiveRows(live_rows.data).lengths()
    length = bound_measure.preparation.length
    small = (
        items <= _MOST_ITEMS
        and max(steps, items * length) * bound_measure.channels <= _MOST_VALUES
        and items * bound_measure.pair_seconds(longest, longest) <= _MOST_SECONDS
    )
    used = live_rows.data.memo.get(_Deferred, 0) > _QUERIES_BEFORE_CACHE
    if used or not small or not bound_measure.stages:  # without lower bounds there is no cache
        return bound_measure.scanner(live_rows)
    return _Deferred(bound_measure, live_rows)


class _Deferred(Scanner[Any]):
    divisible = False

    def __init__(self, bound_measure: BoundMeasure[Any], live_rows: LiveRows) -> None:
        self._bound_measure, self._live_rows = bound_measure, live_rows
        self._opened: Scanner[Any] | None = None

    def seconds(self, longest_query: int) -> float:
        items, steps, _, _ = self._live_rows.lengths()
        return 2e-5 + items * self._bound_measure.pair_seconds(longest_query, steps // items) / 2

    def scan(self, queries: Any, state: SearchState, share: tuple[int, int]) -> Array:
        memo, count = self._live_rows.data.memo, len(state.topk)
        memo[_Deferred] = memo.get(_Deferred, 0) + count
        if memo[_Deferred] > _QUERIES_BEFORE_CACHE:
            self._opened = self._opened or self._bound_measure.scanner(self._live_rows)
            return self._opened.scan(queries, state, share)
        rows = self._live_rows.rows()
        found = np.zeros(count * len(rows), CANDIDATE)  # 0 is a lower bound on any distance
        found["query"], found["row"] = np.arange(count).repeat(len(rows)), np.tile(rows, count)
        state.counts[:] += len(rows)
        if self._bound_measure.scans_exactly:
            self._bound_measure.refine(queries, self._live_rows.data, found)
        kept: Array = found[found["distance"] <= state.topk[found["query"], THRESHOLD]]
        return kept
