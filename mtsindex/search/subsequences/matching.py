"""What `find` and `monitor` share: which of a run of windows match.

A run is first settled as if it stood alone. At most one of its winners is within reach of each end,
and the windows beyond that end need only be searched for one that is better.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.base import BoundMeasure
from mtsindex.measures.overlaps import suppress_overlaps
from mtsindex.measures.windows import WindowFilter, spans, window_kinds
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, prepare

EVERYWHERE = 2**62  # a reach for when only the closest windows matter

_WORTH_A_THREAD_SECONDS = 2e-4
_READ_SECONDS = 4e-9  # for one value
_TYPICAL_SHARE = 0.25  # the share of a whole distance that a window costs once past the first bound
_BLOCK_STEPS, _BLOCK_VALUES = 2**16, 2**18
_FEWEST_PATTERNS = 4  # lengths of the pattern in a block, of which the next one reads one again
_REFINED_VALUES = 2**17  # prepared at a time
_BATCH = 16  # windows that cost the float64 kernel no more than one


class Concatenation(NamedTuple):
    """Some series end to end: `rows[i]` has the positions `edges[i]` to `edges[i + 1]`.

    No window crosses an edge, so those of two series are too far apart to overlap.
    """

    series: Packed
    rows: Array
    edges: Array

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each position's row, and its step in that row."""
        at = self.edges.searchsorted(positions, "right") - 1
        return self.rows[at], positions - self.edges[at]

    def cut(self, first: int, stop: int) -> tuple[Packed, Array]:
        low, high = self.edges.searchsorted((first + 1, stop)).tolist()
        begins, ends = self.edges[low - 1 : high], self.edges[low : high + 1]
        firsts, stops = np.maximum(first - begins, 0), np.minimum(ends, stop) - begins
        return spans(self.series, self.rows[low - 1 : high], firsts, stops)


class Excerpt:
    """The steps of a tape from `first` to before `stop`, read once for any number of patterns."""

    def __init__(
        self, bound_measure: BoundMeasure[Any], joined: Concatenation, first: int, stop: int
    ) -> None:
        selection = bound_measure.preparation_for(joined.series)._replace(
            length=0, normalize=AS_GIVEN
        )
        self.joined, self.first = joined, first
        self.prepared = prepare(*joined.cut(first, stop), selection)


class Windows(NamedTuple):
    starts: Array  # rising positions
    distances: Array


NO_WINDOWS = Windows(np.empty(0, np.int64), np.empty(0))


def excerpt_size(window_filter: WindowFilter) -> int:
    """How many windows to take at a time, so that memory is bounded and Ctrl-C lands soon."""
    fitting = min(_BLOCK_STEPS, _BLOCK_VALUES // window_filter.bound_measure.channels)
    return max(
        min(fitting, int(CALL_SECONDS / window_filter.seconds)),
        _FEWEST_PATTERNS * window_filter.steps,
    )


def worth_threads(window_filter: WindowFilter, windows: int, counts: Array) -> bool:
    """Whether this many windows outweigh a hand-over, if they are pruned as in `counts` so far."""
    unpruned = counts[1] / counts[0] if counts[0] else 1
    each = (
        _READ_SECONDS * window_filter.bound_measure.channels
        + unpruned * window_filter.seconds * _TYPICAL_SHARE
    )
    return bool(windows * each > _WORTH_A_THREAD_SECONDS)


def winners(
    window_filter: WindowFilter,
    excerpt: Excerpt,
    first: int,
    limit: float,
    reach: int,
    threads: int,
) -> tuple[Windows, list[int]]:
    """Of the block's windows from `first` on, those within `limit` that none of them beats.

    A `reach` wider than the probe's leaves the winners with none closer in that reach, and perhaps
    some others. Also counts the windows, and those that passed each of the probe's stages.
    """
    kinds, windows = window_kinds(excerpt.prepared, window_filter.steps, first - excerpt.first)
    candidates, passed = window_filter.sift(excerpt.prepared, kinds, limit, reach, threads)
    if not len(candidates.starts):
        return NO_WINDOWS, [windows, *passed]
    starts = excerpt.first + candidates.starts
    distances = _distances(window_filter, excerpt.joined, starts, threads)
    won = candidates.may_match & (distances <= limit)
    suppress_overlaps(starts, distances, window_filter.reach, won)
    return Windows(starts[won], distances[won]), [windows, *passed]


def _distances(
    window_filter: WindowFilter, joined: Concatenation, starts: Array, threads: int
) -> Array:
    bound_measure, steps = window_filter.bound_measure, window_filter.steps
    largest = (
        max(steps, bound_measure.preparation.length, bound_measure.channels)
        * bound_measure.channels
    )
    size = _BATCH * max(_REFINED_VALUES // largest // _BATCH, 1)

    def measured(at: int) -> Array:
        rows, firsts = joined.locate(starts[at : at + size])
        features = bound_measure.features(*spans(joined.series, rows, firsts, firsts + steps))
        left, right = np.zeros(len(rows), np.int64), np.arange(len(rows))
        return bound_measure.distances(window_filter.features, left, features, right)

    return np.concatenate(parallel.run(measured, range(0, len(starts), size), threads))


def confirmed(
    window_filter: WindowFilter,
    joined: Concatenation,
    won: Windows,
    first: int,
    stop: int,
    threads: int,
) -> Windows:
    """Those winners among the windows from `first` to before `stop` that none outside beats."""

    def any_within(limit: float, low: int, high: int) -> bool:
        low, high = (
            max(low, int(joined.edges[0])),
            min(high, int(joined.edges[-1]) - window_filter.steps + 1),
        )
        if low >= high or limit < 0:
            return False
        excerpt = Excerpt(window_filter.bound_measure, joined, low, high + window_filter.steps - 1)
        return len(winners(window_filter, excerpt, low, limit, EVERYWHERE, threads)[0].starts) > 0

    starts, distances = won
    if len(starts) and any_within(float(distances[0]), int(starts[0]) - window_filter.reach, first):
        starts, distances = starts[1:], distances[1:]
    if len(starts):
        closer = math.nextafter(distances[-1], -1)  # a later window loses a tie
        if any_within(closer, stop, int(starts[-1]) + window_filter.reach + 1):
            starts, distances = starts[:-1], distances[:-1]
    return Windows(starts, distances)
