"""Hill climbing over R-K bands (Ratanamahatana and Keogh, 2005), for both band learners.

Bands are a (class, step) array of radii; one band for all has a single row. Radii are trimmed to
what a path can reach, so equal bands have equal arrays and none is scored twice.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mtsindex.measures.dtw.band import usable_radii
from mtsindex.runtime.arrays import Array

_STEP_Z = 2.0  # standard errors by which each guarded change must raise `Score.per_query`
_TOTAL_Z = 3.0  # and all of them together, since some of many proposals pass by chance
_GUARDED_STRETCHES = 8  # the smallest stretch is the length over this
_PAPER_STRETCHES = 16

Move: TypeAlias = Callable[[Array], Array]


class Score(NamedTuple):
    quality: float  # accuracy, or mean average precision
    margin: float  # the mean of `margins`, which breaks ties
    per_query: Array  # each query's part in a smooth form of `quality`


class Scored(NamedTuple):
    radii: Array
    score: Score

    def beats(self, other: "Scored") -> bool:
        return self.sort_key() > other.sort_key()

    def sort_key(self) -> tuple[float, float, int]:
        """Without the tie-breaks, searches stall on the plateaus of `quality`."""
        return self.score.quality, self.score.margin, -int(self.radii.sum())


class Objective(ABC):
    @abstractmethod
    def score(self, radii: Array) -> Score:
        """The score of these bands, which does not depend on `set_current`."""

    def set_current(self, radii: Array) -> None:
        """A hint that the bands to be scored next differ little from these."""
        return


class Climber:
    """Searches bands of `shape` whose radii are at most `widest`.

    Each new score takes its `cost` from `budget`, and tells `advance` of it.
    """

    def __init__(
        self,
        objective: Objective,
        shape: tuple[int, int],
        widest: int,
        budget: int,
        advance: Callable[[int], None] = lambda cost: None,
        cost: Callable[[Array], int] = lambda radii: 1,
    ) -> None:
        self._objective, self._budget, self._advance = objective, budget, advance
        self._shape, self._widest, self._cost = shape, widest, cost
        self._step = math.ceil(shape[1] / 100)
        self._each_class = [slice(row, row + 1) for row in range(shape[0])]
        self._scores: dict[bytes, Score] = {}

    def scored(self, radii: Array | int) -> Scored | None:
        """None if the budget has run out."""
        return self._scored(usable_radii(np.broadcast_to(radii, self._shape)))

    def _scored(self, radii: Array) -> Scored | None:
        # A digest, since with many classes all the proposed bands would fill the memory.
        narrow = radii.astype(np.min_scalar_type(self._widest))
        key = hashlib.sha256(narrow.tobytes()).digest()
        if key not in self._scores:
            cost = self._cost(radii)
            if cost > self._budget:
                return None
            self._budget -= cost
            self._advance(cost)
            self._scores[key] = self._objective.score(radii)
        return Scored(radii, self._scores[key])

    def best_of(self, candidates: Iterable[Array | int]) -> Scored | None:
        return max(filter(None, map(self.scored, candidates)), key=Scored.sort_key, default=None)

    def paper(self, start: Scored) -> Scored:
        """The best of three climbs: from `start`, widening from 0, and narrowing from `widest`."""
        widen, narrow = (lambda radii: radii + self._step), (lambda radii: radii - self._step)
        searches: list[tuple[Array | int, list[Move]]] = [
            (start.radii, [widen, narrow]),
            (0, [widen]),
            (self._widest, [narrow]),
        ]
        best = start
        for radii, moves in searches:
            if first := self.scored(radii):
                found = self._climb(first, self._each_class, moves, Scored.beats, _PAPER_STRETCHES)
                best = max(best, found, key=Scored.sort_key)
        return best

    def guarded(self, start: Scored) -> Scored:
        """Leave `start` only for a significant gain: first for all classes, then for each.

        A change of one step is too small to show in the data, so the moves here are large.
        """
        moves: list[Move] = [
            lambda radii: radii * 0,
            lambda radii: radii // 2,
            lambda radii: 2 * radii + self._step,
            lambda radii: radii + self._widest // 2,
        ]
        best, before = start, None
        while best is not before:  # a stretch may pay to widen only once another has narrowed
            before = best
            best = self._climb(best, [slice(None)], moves, _is_significant, _GUARDED_STRETCHES)
        best = self._climb(best, self._each_class, moves, _is_significant, _GUARDED_STRETCHES)
        return best if _z_score(best, start) > _TOTAL_Z else start

    def _climb(
        self,
        best: Scored,
        rows: Sequence[slice],
        moves: Sequence[Move],
        improves: Callable[[Scored, Scored], bool],
        stretches: int,
    ) -> Scored:
        """Keep a change to a stretch and queue the stretch again, or else queue its halves."""
        length = self._shape[1]
        queue = deque((row, 0, length) for row in rows)
        self._objective.set_current(best.radii)
        while queue:
            row, start, stop = queue.popleft()
            proposals = []
            for move in moves:
                radii = best.radii.copy()
                radii[row, start:stop] = move(radii[row, start:stop]).clip(0, self._widest)
                radii[row] = usable_radii(radii[row])
                proposals.append(self._scored(radii))
            better = [proposal for proposal in proposals if proposal and improves(proposal, best)]
            best = max(better, key=Scored.sort_key, default=best)
            if None in proposals:
                break
            if better:
                self._objective.set_current(best.radii)
                queue.append((row, start, stop))
            elif stop - start > math.ceil(length / stretches):
                middle = (start + stop) // 2
                queue += [(row, start, middle), (row, middle, stop)]
        return best


def _is_significant(new: Scored, best: Scored) -> bool:
    return new.score.quality >= best.score.quality and _z_score(new, best) > _STEP_Z


def _z_score(new: Scored, best: Scored) -> float:
    """The summed gain, over the spread it would have if each query's gain were as likely a loss."""
    gains = new.score.per_query - best.score.per_query
    return float(gains.sum()) / (math.sqrt(np.square(gains).sum()) or 1)


def margins(same: Array, other: Array) -> Array:
    """From −1 to 1, and positive where the own class is the nearer."""
    return np.asarray((other - same) / np.maximum(other + same, np.finfo(float).tiny))
