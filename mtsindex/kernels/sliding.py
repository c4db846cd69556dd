"""Windows of stored series, addressed where they lie, and the rule that settles their overlaps.

A block is several series end to end. A window is named by its first step in the block.
"""

import numpy as np

from mtsindex.kernels.instructions import read_only
from mtsindex.kernels.jit import helper, kernel
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import Prepared
from mtsindex.kernels.simd import peek

# A window crosses the end of a series, or needs a distance, or equals the window before it.
NO_WINDOW, FRESH, REPEAT = range(3)


@kernel
def _span_offsets(series: Packed, rows: Array, firsts: Array, stops: Array) -> tuple[Array, Array]:
    offsets32, offsets64 = np.zeros(2 * len(rows), np.int64), np.zeros(2 * len(rows), np.int64)
    for at in range(len(rows)):
        row = rows[at]
        if series.offsets32[row + 1] > series.offsets32[row]:
            offsets, origin = offsets32, series.offsets32[row]
        else:
            offsets, origin = offsets64, series.offsets64[row]
        offsets[2 * at] = origin + firsts[at] * series.channels
        offsets[2 * at + 1] = origin + stops[at] * series.channels
    return read_only(offsets32), read_only(offsets64)


def spans(series: Packed, rows: Array, firsts: Array, stops: Array) -> tuple[Packed, Array]:
    """Steps `firsts` to `stops` of `rows` as series of their own, and the rows that hold them.

    Nothing is copied. Spans may overlap, because the rows between them are never read.
    """
    offsets32, offsets64 = _span_offsets(series, rows, firsts, stops)
    spanned = Packed(series.values32, offsets32, series.values64, offsets64, series.channels)
    return spanned, np.arange(0, 2 * len(rows), 2)


@helper
def _mark_repeats(values: Array, channels: int, steps: int, kinds: Array) -> None:
    """A window repeats if it is flat from the step before it on. One change rules out many."""
    start, flat_to = 1, 0  # no step from `start` to `flat_to` differs from the one before it
    while start < len(kinds):
        at, known = (start + steps) * channels - 1, max(start, flat_to) * channels
        while at >= known and peek(values, at) == peek(values, at - channels):
            at -= 1
        flat_to = start + steps
        if at >= known:
            start = at // channels
        elif kinds[start] != NO_WINDOW and kinds[start - 1] != NO_WINDOW:
            kinds[start] = REPEAT
        start += 1


@kernel
def window_kinds(block: Prepared, steps: int) -> tuple[Array, int]:
    """The kind of the window at each step, and how many windows there are."""
    edges, channels, windows = block.offsets, block.channels, 0
    kinds = np.zeros(max(edges[-1] // channels - steps + 1, 0), np.uint8)
    for row in range(len(edges) - 1):
        first, stop = edges[row] // channels, edges[row + 1] // channels - steps + 1
        if stop > first:
            kinds[first:stop] = FRESH
            windows += stop - first
    _mark_repeats(block.values, channels, steps, kinds)
    return kinds, windows


@kernel
def within(starts: Array, distances: Array, kinds: Array, limit: float) -> tuple[Array, Array]:
    """The windows at or under `limit`, each followed by its repeats."""
    all_starts, all_distances, count = np.empty(len(kinds), np.int64), np.empty(len(kinds)), 0
    for at in range(len(starts)):
        start = starts[at]
        while distances[at] <= limit:
            all_starts[count], all_distances[count] = start, distances[at]
            start, count = start + 1, count + 1
            if start == len(kinds) or kinds[start] != REPEAT:
                break
    return all_starts[:count].copy(), all_distances[:count].copy()


@kernel
def mark_beaten(starts: Array, distances: Array, reach: int, beaten: Array) -> None:
    """Flag each window that has a better one, by (distance, start), within `reach` steps.

    Starts rise. The stack holds the windows with nothing better after them, so each window meets
    only its nearest better one on either side, and the work is linear whatever the ties.
    """
    stack, depth = np.empty(len(starts), np.int64), 0
    for at in range(len(starts)):
        while depth and distances[stack[depth - 1]] > distances[at]:
            depth -= 1
            if starts[at] - starts[stack[depth]] <= reach:
                beaten[stack[depth]] = True
        if depth and starts[at] - starts[stack[depth - 1]] <= reach:
            beaten[at] = True
        stack[depth] = at
        depth += 1


@kernel
def outdone(starts: Array, stops: Array, distances: Array) -> Array:
    """Flag each span that shares more than half of the shorter one with a better span.

    Starts never fall, and of two spans at one distance the earlier in the list is better.
    """
    lost = np.zeros(len(starts), np.bool_)
    for one in range(len(starts)):
        for other in range(one + 1, len(starts)):
            if starts[other] >= stops[one]:
                break
            shared = min(stops[one], stops[other]) - starts[other]
            if 2 * shared > min(stops[one] - starts[one], stops[other] - starts[other]):
                lost[one if distances[other] < distances[one] else other] = True
    return lost
