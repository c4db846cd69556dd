"""Finds motifs, for functions.py: the closest pair of windows that are left, again and again.

Each window keeps a lower bound on its distance to the later ones. Taking a motif's windows away can
only raise those distances, so the bounds still hold for the next motif, and few need more work.
"""

from collections.abc import Iterator

import numpy as np

from mtsindex.measures.joins import Join, Wanted
from mtsindex.mining.profile.joining import Joiner, clear_overlaps, searches_left
from mtsindex.runtime.arrays import Array

# Bounds stay tight up to this multiple of the closest distance, so that one join often serves the
# next motifs too. Under DTW, on a walk and a real log, it was the fastest of 1, 1.3 and 1.6.
_HEADROOM = 1.3


def each_motif(joiner: Joiner) -> Iterator[tuple[Array, Array]]:
    """The positions of each motif's occurrences, and their distances to the first."""
    windows = joiner.windows
    free = windows.flags()
    varies, lows = _varying(joiner, free), np.zeros(len(free))
    joins = joiner.joins[1:]
    _raise_lows(joiner, joiner.joins[0], np.flatnonzero(varies), varies, lows, np.inf)
    while pair := _closest_pair(joiner, joins, free & varies, lows):
        (distance, first, second), joins = pair, joiner.joins
        for start in (first, second):
            clear_overlaps(free, start, windows.steps)
        others, distances = windows.nearest(first, free, None, 2 * distance)
        for start in others.tolist():
            clear_overlaps(free, start, windows.steps)
        others, distances = np.append(others, second), np.append(distances, distance)
        order = np.lexsort((others, distances))
        yield np.append(first, others[order]), np.append(0.0, distances[order])


def _varying(joiner: Joiner, flags: Array) -> Array:
    """Which of the flagged windows are not constant in every channel."""
    varies, steps = np.zeros_like(flags), joiner.windows.steps
    for starts in joiner.blocks(np.flatnonzero(flags), len(flags)):
        values, _, firsts = joiner.windows.block(starts)
        changes = np.append(0, (values[1:] != values[:-1]).any(axis=1).cumsum())
        varies[starts] = changes[firsts + steps - 1] > changes[firsts]
    return varies


def _closest_pair(
    joiner: Joiner, joins: list[Join], free: Array, lows: Array
) -> tuple[float, int, int] | None:
    """The least (distance, first, second). Each of `joins` runs if exact searches are slow."""
    best, candidates, counts = (np.inf, -1, -1), np.flatnonzero(free), list[int]()
    while len(candidates := candidates[_may_beat(lows[candidates], candidates, *best[:2])]):
        counts.append(len(candidates))
        if joins and joiner.is_worth(joins[0], counts):
            _raise_lows(joiner, joins[0], candidates, free, lows, best[0])
            joins, counts = joins[1:], []
            continue
        at = lows[candidates].argmin()
        first, later = int(candidates[at]), free.copy()
        later[:first] = False
        second, distance = joiner.neighbour(first, later, best[0], searches_left(counts))
        lows[first] = max(lows[first], min(distance, best[0]))
        best, candidates = min(best, (distance, first, second)), np.delete(candidates, at)
    return best if best[1] >= 0 else None


def _may_beat(lows: Array, starts: Array, distance: float, first: int) -> Array:
    beats: Array = (lows < distance) | ((lows == distance) & (starts < first))
    return beats


def _raise_lows(
    joiner: Joiner, join: Join, rows: Array, free: Array, lows: Array, ceiling: float
) -> None:
    """Join `rows` with the free windows after them, up to a ceiling that falls as it goes."""
    blocks, least = joiner.blocks(np.flatnonzero(free), join.columns), np.full(len(lows), np.inf)
    counts = rows.searchsorted([each[-1] - joiner.windows.steps for each in blocks], "right")
    pairs = counts * np.array([len(each) for each in blocks], np.float64)

    def wanted(some: Array) -> Wanted:
        return Wanted(np.full(len(some), _HEADROOM * ceiling), later=True)

    for columns, count, after in zip(blocks, counts, pairs.sum() - pairs.cumsum(), strict=True):
        for some, low, high in joiner.bounds(join, rows[:count], columns, wanted, after):
            least[some], ceiling = np.minimum(least[some], low), min(ceiling, high.min())
    lows[rows] = np.maximum(lows[rows], least[rows])
