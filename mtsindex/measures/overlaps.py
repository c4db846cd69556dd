"""Suppression of overlapping windows (see windows.py), for the filters and the window search."""

from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, kernel


class Candidates(NamedTuple):
    """The windows that may match, and those that may suppress a possible match."""

    starts: Array  # rising
    lows: Array  # lower and upper bounds on each distance, which the filter tightens in place
    highs: Array
    ceilings: Array  # each window's own threshold: past it, it neither matches nor matters
    may_match: Array  # False for a window that is kept only because it may suppress another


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
def prune_candidates(candidates: Candidates, reach: int) -> int:
    """Lower the ceilings, move the windows still needed to the front, and return how many.

    A match is no farther than any of its neighbours, so their upper bounds cap its distance. A
    window is needed if it may be under the cap of a possible match: a neighbour, or itself.
    """
    starts, lows, highs, ceilings, may_match = candidates
    caps, widest_caps = np.empty(len(starts)), np.empty(len(starts))
    _least_nearby(starts, highs, reach, caps)
    for at in range(len(starts)):
        cap = min(caps[at], ceilings[at])
        may_match[at] &= lows[at] <= cap
        caps[at] = -cap if may_match[at] else np.inf  # negated, so that the least is the greatest
    _least_nearby(starts, caps, reach, widest_caps)
    kept = 0
    for at in range(len(starts)):
        ceiling = min(ceilings[at], -widest_caps[at])
        if lows[at] <= ceiling:
            starts[kept], lows[kept], highs[kept] = starts[at], lows[at], highs[at]
            ceilings[kept], may_match[kept] = ceiling, may_match[at]
            kept += 1
    return kept


@kernel
def suppress_overlaps(starts: Array, distances: Array, reach: int, may_match: Array) -> None:
    """Clear the flag of each window that has a better one, by (distance, start), within `reach`.

    Starts rise. The stack holds the windows with nothing better after them, so each is compared
    with only its nearest better one on either side, and the work is linear whatever the ties.
    """
    stack, depth = np.empty(len(starts), np.int64), 0
    for at in range(len(starts)):
        while depth and distances[stack[depth - 1]] > distances[at]:
            depth -= 1
            if starts[at] - starts[stack[depth]] <= reach:
                may_match[stack[depth]] = False
        if depth and starts[at] - starts[stack[depth - 1]] <= reach:
            may_match[at] = False
        stack[depth] = at
        depth += 1


@kernel
def overlapped_by_better(starts: Array, stops: Array, distances: Array) -> Array:
    """Flag each span that shares more than half of the shorter one with a better span.

    Starts never fall, and of two spans at one distance the earlier in the list is better.
    """
    suppressed = np.zeros(len(starts), np.bool_)
    for one in range(len(starts)):
        for other in range(one + 1, len(starts)):
            if starts[other] >= stops[one]:
                break
            shared = min(stops[one], stops[other]) - starts[other]
            if 2 * shared > min(stops[one] - starts[one], stops[other] - starts[other]):
                suppressed[one if distances[other] < distances[one] else other] = True
    return suppressed
