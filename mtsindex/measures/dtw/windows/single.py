"""Bounds on the distances of single windows: LB_Keogh, then DTW in float32."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import lb_keogh
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import LANES, Lanes, new_lanes
from mtsindex.measures.dtw.windows.rolling import (
    Target,
    Tile,
    fill_tile_from,
    greatest_distance,
    largest_square,
    least_distance,
    narrow_window,
    new_tile,
)
from mtsindex.measures.overlaps import Candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.prepare import Prepared


class Envelope(NamedTuple):
    """A target's, as flat float32 that is padded with NaN to whole vectors."""

    lower: Array
    upper: Array
    widest: int  # the most cells in a row of the band


@inlined
def _limit(target: Target, ceiling: float) -> Any:
    return np.float32(largest_square(target, ceiling))


@inlined
def _record(candidates: Candidates, at: int, target: Target, square: float, limit: float) -> None:
    """Past `limit`, the square may be that of an abandoned window."""
    if square <= limit:
        candidates.lows[at] = max(candidates.lows[at], least_distance(target, square))
        candidates.highs[at] = greatest_distance(target, square)
    else:
        candidates.lows[at] = np.inf


@helper
def _warp_batch(
    batch: Array,
    lanes: Lanes,
    queue: Array,
    target: Target,
    envelope: Envelope,
    band: BandCells,
    candidates: Candidates,
) -> None:
    (lower, upper, _), ceiling = envelope, 0.0
    for lane in range(len(queue)):
        lanes.starts[lane], lanes.lengths[lane] = lane * len(lower), len(target.query)
        ceiling = max(ceiling, candidates.ceilings[queue[lane]])
    limit = _limit(target, ceiling)
    warp(batch, lanes, len(queue), target.query, band, lower, upper, limit, 0)
    for lane in range(len(queue)):
        _record(candidates, queue[lane], target, lanes.squares[lane], limit)


@helper
def _bound(
    values: Array,
    candidates: Candidates,
    stride: int,
    target: Target,
    envelope: Envelope,
    band: BandCells,
    tile: Tile,
    batch: Array,
    lanes: Lanes,
    queue: Array,
) -> int:
    (lower, upper, widest), starts = envelope, candidates.starts
    size, channels = target.query.size, target.query.shape[1]
    first = tiled = queued = past_keogh = 0
    for at in range(0, len(starts), stride):
        if candidates.highs[at] < np.inf:
            continue
        if at >= tiled:
            first, tiled = starts[at], fill_tile_from(values, starts, at, target, tile)
        slot = batch[queued * len(lower) :]
        if not narrow_window(values, starts[at] * channels, size, tile, starts[at] - first, slot):
            past_keogh += 1
            continue
        limit = _limit(target, candidates.ceilings[at])
        bound = lb_keogh(slot, 0, size, lower, upper, limit)
        past_keogh += bound <= limit
        if bound > limit or widest == 1:  # with no warping, the bound is the distance
            _record(candidates, at, target, bound, limit)
            continue
        queue[queued], lanes.bounds[queued] = at, bound
        queued = (queued + 1) % LANES
        if not queued:
            _warp_batch(batch, lanes, queue, target, envelope, band, candidates)
    if queued:
        _warp_batch(batch, lanes, queue[:queued], target, envelope, band, candidates)
    return past_keogh


@kernel
def bound_windows(
    excerpt: Prepared,
    candidates: Candidates,
    stride: int,
    target: Target,
    envelope: Envelope,
    band: BandCells,
) -> int:
    """Bound every `stride`-th window that has no upper bound. Returns how many passed LB_Keogh."""
    (steps, channels), widest = target.query.shape, envelope.widest
    batch = np.empty(len(envelope.lower) * (LANES if widest > 1 else 1) + WIDTH, np.float32)
    lanes, queue = new_lanes(batch, channels, steps, widest), np.empty(LANES, np.int64)
    tile = new_tile(steps, channels)
    return _bound(
        excerpt.values, candidates, stride, target, envelope, band, tile, batch, lanes, queue
    )
