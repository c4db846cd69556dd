"""Picks the matches among windows of which most have only a lower bound. find.py calls it.

Apply the greedy rule to the windows that have exact distances. If each other window is surely worse
than a match that overlaps it, the rule would have skipped it, so these are the true matches.
Otherwise the windows in doubt go through the filter again, and the rule is applied again.
"""

import numpy as np

from mtsindex.measures.overlaps import greedy_matches, not_overlapped
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.search.subsequences.matching import Windows, WindowScan, excerpt_size, join_windows

# A round decides one more match at each end of a run of windows in doubt, as on a drifting signal.
_LONG_RUN = 4  # pattern lengths; a longer run is bounded window by window instead
_MOST_ROUNDS = 24  # after these, every window gets its exact distance
_GAP_VALUES = 2**14  # reading this many between two windows costs about as much as another call


def select(
    scan: WindowScan, windows: Windows, k: int | None, limit: float, threads: int
) -> tuple[Windows, Array]:
    """The windows that may be within `limit` and the best `k` matches, and the matches' indices."""
    reach = scan.pattern.reach
    for done in range(_MOST_ROUNDS + 1):
        if not (within := windows.distances <= limit).all():
            windows = windows.at(within)
        known = np.flatnonzero(windows.exact)
        matches = known[greedy_matches(windows.starts[known], windows.distances[known], reach)]
        open_to_match = not_overlapped(windows.starts, windows.distances, matches, reach)
        doubtful = np.flatnonzero(open_to_match & ~windows.exact)
        if not len(doubtful):
            return windows, matches
        long_runs = _in_long_runs(windows.starts, doubtful, scan) if done < 2 else doubtful[:0]
        if len(long_runs):
            # The lower bounds show where the matches probably are. That gives a threshold in the
            # first round, and with tight bounds it gives the matches in the second.
            if done:
                _bound_again(scan, windows, long_runs, limit, 0, threads)
            if done or k:
                _measure_likely(scan, windows, k)
        else:
            _bound_again(scan, windows, doubtful, limit, reach, threads)
        if k:
            limit = min(limit, threshold_from(windows.at(windows.exact), reach, k))
    windows = windows.at(windows.distances <= limit)
    _measure(scan, windows, np.arange(len(windows.starts)))
    windows = windows.at(windows.distances <= limit)
    return windows, greedy_matches(windows.starts, windows.distances, reach)


def threshold_from(windows: Windows, reach: int, k: int) -> float:
    """A distance that at least `k` matches are within, given some exact windows, or infinity.

    Each window is a match or overlaps a better one, and no match overlaps two that are far apart.
    """
    apart = windows.distances[greedy_matches(windows.starts, windows.distances, 2 * reach)]
    return float(np.sort(apart)[k - 1]) if len(apart) >= k else np.inf


def _in_long_runs(starts: Array, doubtful: Array, scan: WindowScan) -> Array:
    starts = starts[doubtful]
    breaks = np.flatnonzero(np.diff(starts) > scan.pattern.reach) + 1
    firsts, stops = np.append(0, breaks), np.append(breaks, len(starts))
    is_long = starts[stops - 1] - starts[firsts] > _LONG_RUN * scan.pattern.steps
    return np.compress(np.repeat(is_long, stops - firsts), doubtful)


def _bound_again(
    scan: WindowScan, windows: Windows, which: Array, limit: float, reach: int, threads: int
) -> None:
    """Tighten these windows in place. With a `reach` of 0 all stay bounds, but tight ones."""
    starts = windows.starts[which]
    far = np.diff(starts) > scan.pattern.steps + _GAP_VALUES // scan.pattern.bound_measure.channels
    parts = np.split(
        starts, np.flatnonzero(far | (np.diff(starts // excerpt_size(scan.pattern)) > 0)) + 1
    )
    measure = reach == scan.pattern.reach
    found = join_windows(
        parallel.run(lambda p: scan.again(p, limit, reach, measure), parts, threads)
    )
    at = windows.starts.searchsorted(found.starts)
    distances = np.maximum(windows.distances[at], found.distances)
    windows.distances[which] = np.inf  # those that were not found are past the limit
    windows.distances[at], windows.exact[at] = distances, found.exact


def _measure_likely(scan: WindowScan, windows: Windows, k: int | None) -> None:
    """Measure the windows that would be the best matches if the lower bounds were distances."""
    likely = greedy_matches(windows.starts, windows.distances, scan.pattern.reach)
    best = windows.distances[likely].argsort(kind="stable")[: k and 3 * k]  # k may be far apart
    _measure(scan, windows, likely[best])


def _measure(scan: WindowScan, windows: Windows, which: Array) -> None:
    if len(which := which[~windows.exact[which]]):
        windows.distances[which], windows.exact[which] = scan.distances(windows.starts[which]), True
