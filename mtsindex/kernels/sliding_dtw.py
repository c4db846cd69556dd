"""The windows of a block that may be within a limit of a pattern, under DTW or Euclidean distance.

The bounds on piece means first; then LB_Keogh and DTW in float32, as in dtw_search.py.
"""

from typing import Any

import numpy as np

from mtsindex.kernels.dtw_bounds import lb_keogh
from mtsindex.kernels.instructions import lowest_bit
from mtsindex.kernels.jit import helper, inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.prepare import Prepared
from mtsindex.kernels.recurrence import Lanes, new_lanes
from mtsindex.kernels.simd import (
    WIDTH,
)
from mtsindex.kernels.sliding import FRESH
from mtsindex.kernels.sliding_tile import (
    Target,
    Tile,
    fill_ranges,
    fill_tile,
    narrow_window,
    near_envelope,
    near_means,
    new_tile,
)
from mtsindex.kernels.warp import warp
from mtsindex.kernels.window import Window

_LANES = 2 * WIDTH


@inlined
def _limit(target: Target) -> Any:
    return np.float32(target.limit)


@helper
def _warp_batch(
    batch: Array, lanes: Lanes, queue: Array, target: Target, band: Window, kept: Array
) -> None:
    for lane in range(len(queue)):
        lanes.starts[lane], lanes.lengths[lane] = lane * len(target.lower), len(target.query)
    limit = _limit(target)
    warp(batch, lanes, len(queue), target.query, band, target.lower, target.upper, limit, 0)
    for lane in range(len(queue)):
        kept[queue[lane]] = lanes.squares[lane] <= limit


@helper
def _sift(
    values: Array,
    kinds: Array,
    target: Target,
    band: Window,
    tile: Tile,
    batch: Array,
    lanes: Lanes,
    queue: Array,
    kept: Array,
) -> tuple[int, int]:
    (steps, channels), size, limit = target.query.shape, target.query.size, _limit(target)
    first = queued = past_pieces = past_keogh = 0
    while first < len(kinds):
        if kinds[first] != FRESH:
            first += 1
            continue
        count = min(steps, len(kinds) - first)
        while kinds[first + count - 1] != FRESH:
            count -= 1
        fill_tile(values, first, count, target, tile)
        has_ranges = False
        for group in range(0, count, WIDTH):
            alive = near_envelope(target, tile, group, (1 << min(WIDTH, count - group)) - 1)
            if alive and target.widest > 1:
                if not has_ranges:
                    fill_ranges(values, first, count, target, tile)
                alive, has_ranges = near_means(target, tile, group, alive), True
            while alive:
                window, alive = group + lowest_bit(alive), alive & (alive - 1)
                start, slot = first + window, batch[queued * len(target.lower) :]
                if kinds[start] != FRESH:
                    continue
                past_pieces += 1
                known = narrow_window(values, start * channels, size, tile, window, slot)
                bound = lb_keogh(slot, 0, size, target.lower, target.upper, limit)
                if known and bound > limit:
                    continue
                past_keogh += 1
                if not known or target.widest == 1:  # with no warping, the bound is the distance
                    kept[start] = True
                    continue
                queue[queued], lanes.bounds[queued] = start, bound
                queued = (queued + 1) % _LANES
                if not queued:
                    _warp_batch(batch, lanes, queue, target, band, kept)
        first += count
    if queued:
        _warp_batch(batch, lanes, queue[:queued], target, band, kept)
    return past_pieces, past_keogh


@kernel
def sift_dtw(block: Prepared, kinds: Array, target: Target, band: Window) -> tuple[Array, int, int]:
    """A flag for each FRESH window that may be within the limit, and how many passed each bound."""
    steps, channels = target.query.shape
    batch = np.empty(len(target.lower) * (_LANES if target.widest > 1 else 1) + WIDTH, np.float32)
    lanes = new_lanes(batch, channels, steps, target.widest)
    queue, kept = np.empty(_LANES, np.int64), np.zeros(len(kinds), np.bool_)
    tile = new_tile(steps, channels)
    past_pieces, past_keogh = _sift(
        block.values, kinds, target, band, tile, batch, lanes, queue, kept
    )
    return kept, past_pieces, past_keogh
