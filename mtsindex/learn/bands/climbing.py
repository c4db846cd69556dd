"""Hill climbing over R-K bands, for any objective (Ratanamahatana and Keogh, 2005).

Bands are a (class, step) array of radii; one band for all has a single row. Radii are kept at the
part that paths can use, so equal bands have equal arrays and none is scored twice.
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

STEP_EVIDENCE = 2.0  # standard errors by which each guarded change must raise the queries' merits
TOTAL_EVIDENCE = 3.0  # and all of them together, since some of many trials pass by chance
GUARDED_STRETCHES = 8  # the smallest stretch is the length over this
PAPER_STRETCHES = 16

Move: TypeAlias = Callable[[Array], Array]


class Score(NamedTuple):
    quality: float  # accuracy, or mean average precision
    margin: float
    merits: Array  # each query's part in a smooth form of `quality`


class Scored(NamedTuple):
    radii: Array
    score: Score

    def rank(self) -> tuple[float, float, int]:
        """Without the tie-breaks, searches stall on the plateaus of `quality`."""
        return self.score.quality, self.score.margin, -int(self.radii.sum())


class Objective(ABC):
    @abstractmethod
    def score(self, radii: Array) -> Score:
        """The same whichever bands are held."""

    def cost(self, radii: Array) -> int:
        """What `score` takes of the budget."""
        return 1

    def hold(self, radii: Array) -> None:
        """A hint that the bands to be scored next differ little from these."""
        return


class Climber:
    """Searches bands of `shape` whose radii are at most `widest`.

    Each new score takes its cost from `budget`, and tells `advance` of it.
    """

    def __init__(
        self,
        objective: Objective,
        shape: tuple[int, int],
        widest: int,
        budget: int,
        advance: Callable[[int], None] = lambda cost: None,
    ) -> None:
        self._objective, self._budget, self._advance = objective, budget, advance
        self._shape, self._widest = shape, widest
        self._step = math.ceil(shape[1] / 100)
        self._scores: dict[bytes, Score] = {}

    def scored(self, radii: Array | int) -> Scored | None:
        """None if the budget has run out."""
        return self._scored(usable_radii(np.broadcast_to(radii, self._shape)))

    def _scored(self, radii: Array) -> Scored | None:
        # A digest, since with many classes the bands of every trial would fill the memory.
        narrow = radii.astype(np.min_scalar_type(self._widest))
        key = hashlib.sha256(narrow.tobytes()).digest()
        if key not in self._scores:
            cost = self._objective.cost(radii)
            if cost > self._budget:
                return None
            self._budget -= cost
            self._advance(cost)
            self._scores[key] = self._objective.score(radii)
        return Scored(radii, self._scores[key])

    def best_of(self, candidates: Iterable[Array | int]) -> Scored | None:
        return max(filter(None, map(self.scored, candidates)), key=Scored.rank, default=None)

    def paper(self, start: Scored) -> Scored:
        """The best of three searches: both ways from `start`, forward from 0, and backward."""
        widen, narrow = (lambda radii: radii + self._step), (lambda radii: radii - self._step)
        searches: list[tuple[Array | int, list[Move]]] = [
            (start.radii, [widen, narrow]),
            (0, [widen]),
            (self._widest, [narrow]),
        ]
        rows = [slice(row, row + 1) for row in range(self._shape[0])]
        best = start
        for radii, moves in searches:
            if first := self.scored(radii):
                found = self._climb(first, rows, moves, _ranks_higher, PAPER_STRETCHES)
                best = max(best, found, key=Scored.rank)
        return best

    def guarded(self, start: Scored) -> Scored:
        """Leave `start` only on evidence: first with all classes together, then with each.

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
            best = self._climb(best, [slice(None)], moves, _is_evident, GUARDED_STRETCHES)
        rows = [slice(row, row + 1) for row in range(self._shape[0])]
        best = self._climb(best, rows, moves, _is_evident, GUARDED_STRETCHES)
        return best if _evidence(best, start) > TOTAL_EVIDENCE else start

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
        self._objective.hold(best.radii)
        while queue:
            row, start, stop = queue.popleft()
            trials = []
            for move in moves:
                radii = best.radii.copy()
                radii[row, start:stop] = move(radii[row, start:stop]).clip(0, self._widest)
                radii[row] = usable_radii(radii[row])
                trials.append(self._scored(radii))
            better = [trial for trial in trials if trial and improves(trial, best)]
            best = max(better, key=Scored.rank, default=best)
            if None in trials:
                break
            if better:
                self._objective.hold(best.radii)
                queue.append((row, start, stop))
            elif stop - start > math.ceil(length / stretches):
                middle = (start + stop) // 2
                queue += [(row, start, middle), (row, middle, stop)]
        return best


def _ranks_higher(trial: Scored, best: Scored) -> bool:
    return trial.rank() > best.rank()


def _is_evident(trial: Scored, best: Scored) -> bool:
    return trial.score.quality >= best.score.quality and _evidence(trial, best) > STEP_EVIDENCE


def _evidence(trial: Scored, best: Scored) -> float:
    """The summed gain, over the spread it would have if each query's gain were as likely a loss."""
    gains = trial.score.merits - best.score.merits
    return float(gains.sum()) / (math.sqrt(np.square(gains).sum()) or 1)


def margins(same: Array, other: Array) -> Array:
    """From −1 to 1, and positive where the own class is the nearer."""
    return np.asarray((other - same) / np.maximum(other + same, np.finfo(float).tiny))
