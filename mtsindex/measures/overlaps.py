"""The rules for overlapping windows (see windows.py), for the filters and the window search.

Starts always rise. Two windows overlap by more than half if their starts are within `reach`.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel


class Candidates(NamedTuple):
    """The windows that a filter is still working on."""

    starts: Array
    lows: Array  # lower and upper bounds on each distance, which the filter tightens in place
    highs: Array
    ceilings: Array  # each window's own threshold: past it, the filter stops working on it


@helper
def _least_nearby(starts: Array, values: Array, reach: int, out: Array) -> None:
    """The least value within `reach` of each start.

    Starts are taken in groups that span at most `reach`, so a window's neighbours are its own
    group, a suffix of the group before and a prefix of the group after. The work is linear.
    """
    before = first = 0
    while first < len(starts):
        stop, least = first, np.inf
        while stop < len(starts) and starts[stop] - starts[first] <= reach:
            stop, least = stop + 1, min(least, values[stop])
        other, suffix = first - 1, least
        for at in range(stop - 1, first - 1, -1):
            while other >= before and starts[at] - starts[other] <= reach:
                other, suffix = other - 1, min(suffix, values[other])
            out[at] = suffix
        other, prefix = stop, least
        for at in range(first, stop):
            while other < len(starts) and starts[other] - starts[at] <= reach:
                other, prefix = other + 1, min(prefix, values[other])
            out[at] = min(out[at], prefix)
        before, first = first, stop


@kernel
def prune_candidates(candidates: Candidates, reach: int, lows_by_start: Array) -> int:
    """Move the windows that may be the best within `reach` to the front, and return how many.

    Their ceilings fall to their neighbours' upper bounds. Every lower bound is also written to
    `lows_by_start`, because a pruned window is still a match if its better neighbours are not.
    """
    starts, lows, highs, ceilings = candidates
    caps, kept = np.empty(len(starts)), 0
    _least_nearby(starts, highs, reach, caps)
    for at in range(len(starts)):
        ceiling, lows_by_start[starts[at]] = min(ceilings[at], caps[at]), lows[at]
        if lows[at] <= ceiling:
            starts[kept], lows[kept], highs[kept] = starts[at], lows[at], highs[at]
            ceilings[kept] = ceiling
            kept += 1
    return kept


@kernel
def _take_in_order(starts: Array, order: Array, reach: int) -> Array:
    free, taken = np.ones(len(starts), np.bool_), np.zeros(len(starts), np.bool_)
    for at in order:
        if free[at]:
            taken[at], other = True, at
            while other > 0 and starts[at] - starts[other - 1] <= reach:
                other -= 1
            while other < len(starts) and starts[other] - starts[at] <= reach:
                free[other], other = False, other + 1
    return taken


def greedy_matches(starts: Array, distances: Array, reach: int) -> Array:
    """Take windows by (distance, start), but none within `reach` of one taken. Returns indices."""
    return np.flatnonzero(_take_in_order(starts, distances.argsort(kind="stable"), reach))


@kernel
def not_overlapped(starts: Array, lows: Array, matches: Array, reach: int) -> Array:
    """Flag each window that is not surely worse than one of `matches` (indices) within `reach`."""
    flags = np.ones(len(starts), np.bool_)
    for match in matches:
        other = match
        while other > 0 and starts[match] - starts[other - 1] <= reach:
            other -= 1
        while other < len(starts) and starts[other] - starts[match] <= reach:
            flags[other] &= lows[other] <= lows[match]
            other += 1
    return flags


@helper
def _best_ahead(starts: Array, distances: Array, first: int, reach: int) -> int:
    """The best of window `first` and those within `reach` after it. The earliest wins a tie."""
    best = other = first
    while other < len(starts) and starts[other] - starts[first] <= reach:
        best, other = other if distances[other] < distances[best] else best, other + 1
    return best


@kernel
def local_minima(starts: Array, lows: Array, exact: Array, reach: int) -> Array:
    """Flag each `exact` window that is surely the best within `reach`, and so is a match."""
    flags, at = np.zeros(len(starts), np.bool_), 0
    while at < len(starts):
        before = after = at
        if exact[at]:
            while after + 1 < len(starts) and starts[after + 1] - starts[at] <= reach:
                if lows[after + 1] < lows[at]:
                    break
                after += 1
            else:
                while before > 0 and lows[before - 1] > lows[at]:
                    if starts[at] - starts[before - 1] > reach:
                        break
                    before -= 1
                flags[at] = before == 0 or starts[at] - starts[before - 1] > reach
        at = after + 1  # those in between are no better than this one
    return flags


@kernel
def last_final(starts: Array, lows: Array, matches: Array, reach: int, stop: int) -> int:
    """The last of `matches` that no window from `stop` on can affect, or -1.

    A match with nothing better within `reach` after it depends only on earlier windows, and it
    separates those from all later ones.
    """
    for match in matches[::-1]:
        if starts[match] + reach < stop and _best_ahead(starts, lows, match, reach) == match:
            return match  # type: ignore[no-any-return]
    return -1


@kernel
def stream_matches(
    starts: Array, distances: Array, reach: int, stop: int
) -> tuple[Array, Array, int]:
    """The monitor's rule, given every window before `stop` that is within the threshold.

    From the first window that no match overlaps, look for the best within `reach`. That is a
    match, unless a still better one follows it within `reach`; then the first window is. So no
    local minimum is lost, and every window is a match or overlaps one.

    Returns the indices of the matches and of the best window that decided each, and the start of
    the best window that cannot be decided yet (or `stop`).
    """
    matches, bests = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    first = count = 0
    while first < len(starts):
        best = _best_ahead(starts, distances, first, reach)
        if starts[best] + reach >= stop:
            return matches[:count], bests[:count], starts[best]
        match = best if _best_ahead(starts, distances, best, reach) == best else first
        matches[count], bests[count], count = match, best, count + 1
        while first < len(starts) and starts[first] - starts[match] <= reach:
            first += 1
    return matches[:count], bests[:count], stop


@inlined
def _share_half(starts: Array, stops: Array, one: int, other: int) -> bool:
    """Whether two spans share more than half of the shorter one."""
    shared = min(stops[one], stops[other]) - max(starts[one], starts[other])
    return bool(2 * shared > min(stops[one] - starts[one], stops[other] - starts[other]))


@kernel
def overlapped_by_better(starts: Array, stops: Array, distances: Array) -> Array:
    """Flag each span that shares more than half of the shorter one with a better span.

    Starts never fall, and of two spans at one distance the earlier in the list is better.
    """
    overlapped = np.zeros(len(starts), np.bool_)
    for one in range(len(starts)):
        for other in range(one + 1, len(starts)):
            if starts[other] >= stops[one]:
                break
            if _share_half(starts, stops, one, other):
                overlapped[one if distances[other] < distances[one] else other] = True
    return overlapped


@kernel
def take_free_spans(starts: Array, stops: Array, order: Array, longest: int, taken: Array) -> None:
    """Flag each span of `order` in turn, unless it shares over half with one that is `taken`."""
    for one in order:
        other, free = one, True
        while other > 0 and starts[one] - starts[other - 1] < longest:
            other -= 1
        while free and other < len(starts) and starts[other] < stops[one]:
            free, other = not (taken[other] and _share_half(starts, stops, one, other)), other + 1
        taken[one] = free
