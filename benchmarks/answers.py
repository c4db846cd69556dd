"""Neighbour lists, and the checks that two of them agree."""

from typing import NamedTuple

import numpy as np

K = 10


class Neighbours(NamedTuple):
    """The part of `Hits` that a peer gives too: nearest first."""

    ids: np.ndarray
    distances: np.ndarray


class Tolerance(NamedTuple):
    """Applies to squared distances: that is what peers round, and a root magnifies it near 0."""

    relative: float
    absolute: float

    def of(self, squares):
        return self.absolute + self.relative * squares


IDENTICAL = Tolerance(0, 0)
FLOAT64 = Tolerance(2e-9, 0)
FLOAT32 = Tolerance(2e-5, 5e-6)


def smallest(scores: np.ndarray, k: int = K) -> np.ndarray:
    """Return the positions of the k smallest scores, in rising order."""
    # A cut-off from a sample is several times faster than partitioning everything.
    sample = scores[:: max(1, len(scores) // 4096)]
    last = min(k, len(sample)) - 1
    candidates = np.flatnonzero(scores <= np.partition(sample, last)[last])
    return candidates[np.argsort(scores[candidates], kind="stable")[:k]]


def nearest(distances: np.ndarray, ids: np.ndarray | None = None, k: int = K) -> Neighbours:
    best = smallest(distances, k)
    return Neighbours(best if ids is None else ids[best], distances[best])


def assert_same_neighbours(answers, expected, tolerance: Tolerance) -> None:
    """Check the answers to the same queries. Items may trade places only where they tie."""
    for number, (ours, theirs) in enumerate(zip(answers, expected, strict=True)):
        problem = f"query {number}: {Neighbours(ours.ids, ours.distances)} is not {theirs}"
        assert len(set(ours.ids)) == len(ours.ids) == len(theirs.ids), problem
        our_squares, their_squares = _squares(ours), _squares(theirs)
        by_id = dict(zip(theirs.ids, their_squares, strict=True))
        # An item that they left out must tie with their last.
        same_items = np.array([by_id.get(id_, their_squares[-1]) for id_ in ours.ids])
        for squares in (their_squares, same_items):
            assert np.all(np.abs(our_squares - squares) <= tolerance.of(squares)), problem


def _squares(answer) -> np.ndarray:
    return np.asarray(answer.distances, np.float64) ** 2
