"""Bounds on the distances of single windows for filter.py: LB_Keogh, then DTW in float32."""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import lb_keogh
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.recurrence import LANES, Lanes, new_lanes
from mtsindex.measures.dtw.windows import rolling
from mtsindex.measures.dtw.windows.rolling import Moments, ScaledPattern, write_window
from mtsindex.measures.overlaps import Candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.prepare import Prepared


class Envelope(NamedTuple):
    """A target's envelope, as flat float32 that is padded with NaN to whole vectors."""

    lower: Array
    upper: Array
    widest: int  # the most cells in a row of the band
    band: BandCells


class _Batch(NamedTuple):
    values: Array  # each lane's prepared window
    lanes: Lanes
    queue: Array  # each lane's place among the candidates
    stats: Moments


@inlined
def _limit(target: ScaledPattern, ceiling: float) -> Any:
    return np.float32(rolling.largest_square(target, ceiling))


@inlined
def _record(
    candidates: Candidates, at: int, target: ScaledPattern, square: float, ceiling: float
) -> None:
    """Past `ceiling`, the square may be that of an abandoned window."""
    if square <= _limit(target, ceiling):
        candidates.lows[at] = max(candidates.lows[at], rolling.least_distance(target, square))
        candidates.highs[at] = rolling.greatest_distance(target, square)
    else:
        candidates.lows[at] = max(candidates.lows[at], np.nextafter(ceiling, np.inf))


@helper
def _warp_batch(
    batch: _Batch, count: int, target: ScaledPattern, envelope: Envelope, candidates: Candidates
) -> None:
    values, lanes, queue, _ = batch
    lower, upper, band, ceiling = envelope.lower, envelope.upper, envelope.band, 0.0
    for lane in range(count):
        lanes.starts[lane], lanes.lengths[lane] = lane * len(lower), len(target.query)
        ceiling = max(ceiling, candidates.ceilings[queue[lane]])
    limit = _limit(target, ceiling)
    warp(values, lanes, count, target.query, band, lower, upper, limit, 0)
    for lane in range(count):
        _record(candidates, queue[lane], target, lanes.squares[lane], ceiling)


@helper
def _bound(
    data: Array,
    windows: Candidates,
    every: int,
    target: ScaledPattern,
    envelope: Envelope,
    batch: _Batch,
) -> int:
    (lower, upper, widest, _), starts, stats = envelope, windows.starts, batch.stats
    size, channels = target.query.size, target.query.shape[1]
    first = covered = queued = past_keogh = 0
    for at in range(0, len(starts), every):
        if windows.highs[at] < np.inf:
            continue
        if at >= covered:
            first, covered = starts[at], rolling.fill_from(data, starts, at, target, stats)
        slot = batch.values[queued * len(lower) :]
        if not write_window(data, starts[at] * channels, size, stats, starts[at] - first, slot):
            past_keogh += 1
            continue
        limit = _limit(target, windows.ceilings[at])
        bound = lb_keogh(slot, 0, size, lower, upper, limit)
        past_keogh += bound <= limit
        if bound > limit or widest == 1:  # with no warping, the bound is the distance
            _record(windows, at, target, bound, windows.ceilings[at])
            continue
        batch.queue[queued], batch.lanes.bounds[queued] = at, bound
        queued = (queued + 1) % LANES
        if not queued:
            _warp_batch(batch, LANES, target, envelope, windows)
    if queued:
        _warp_batch(batch, queued, target, envelope, windows)
    return past_keogh


@kernel
def bound_windows(
    excerpt: Prepared,
    candidates: Candidates,
    stride: int,
    target: ScaledPattern,
    envelope: Envelope,
) -> int:
    """Bound every `stride`-th window that has no upper bound. Returns how many passed LB_Keogh."""
    (steps, channels), widest = target.query.shape, envelope.widest
    values = np.empty(len(envelope.lower) * (LANES if widest > 1 else 1) + WIDTH, np.float32)
    lanes, queue = new_lanes(values, channels, steps, widest), np.empty(LANES, np.int64)
    batch = _Batch(values, lanes, queue, rolling.new_stats(steps, channels))
    return _bound(excerpt.values, candidates, stride, target, envelope, batch)
