"""Leave-one-out 1-NN accuracy under one band a class, with distances reused between trials."""

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array
from mtsindex.kernels.rivals import OTHER, SAME, lower_to_nearest
from mtsindex.learn.climbing import Objective, Score, margins
from mtsindex.learn.training import Training
from mtsindex.measures.band import usable_radii, window_of_radii

SOFTNESS = 0.25  # the margin at which a query counts as about three quarters right
_WORTH_A_THREAD = 2**17  # pairs times steps


class Accuracy(Objective):
    """A trial searches only the classes whose bands differ from the held ones.

    It looks no farther than the other classes' nearest items, and skips pairs by their floors:
    those of the held band if the trial's lies inside it, and else those of the widest band.
    """

    def __init__(self, training: Training, queries: Array, widest: int, threads: int) -> None:
        self._training, self._queries, self._threads = training, queries, threads
        self._classes, count = training.data.classes, len(training.labels)
        self._is_own = self._classes[queries, None] == np.arange(count)
        self._held = usable_radii(np.full((count, training.length), widest))
        self._floors = np.zeros((len(queries), training.items))
        self._nearest = np.stack([self._nearest_of(each) for each in range(count)], axis=1)
        self._widest_floors = self._floors.copy()

    def hold(self, radii: Array) -> None:
        for each in np.flatnonzero((radii != self._held).any(axis=1)):
            if (radii[each] > self._held[each]).any():
                members = self._classes == each
                self._floors[:, members] = self._widest_floors[:, members]
            self._held[each] = radii[each]
            self._nearest[:, each] = self._nearest_of(each)

    def score(self, radii: Array) -> Score:
        changed = (radii != self._held).any(axis=1)
        sides = (self._is_own & ~changed, ~self._is_own & ~changed)
        squares = np.stack([self._nearest.min(1, where=side, initial=np.inf) for side in sides], 1)
        while changed.any():
            band = radii[changed.argmax()]
            sharing = changed & (radii == band).all(axis=1)
            floors = self._floors if (band <= self._held[sharing]).all() else self._widest_floors
            self._search(sharing[self._classes], band, floors, squares, keep=False)
            changed &= ~sharing
        each = margins(np.sqrt(squares[:, SAME]), np.sqrt(squares[:, OTHER]))
        right = squares[:, SAME] < squares[:, OTHER]
        return Score(float(right.mean()), float(each.mean()), 1 / (1 + np.exp(-each / SOFTNESS)))

    def _nearest_of(self, each: int) -> Array:
        squares = np.full((len(self._queries), 2), np.inf)
        self._search(self._classes == each, self._held[each], self._floors, squares, keep=True)
        return np.asarray(squares.min(axis=1))

    def _search(
        self, chosen: Array, band: Array, floors: Array, squares: Array, *, keep: bool
    ) -> None:
        members, window, queries = np.flatnonzero(chosen), window_of_radii(band), self._queries
        size = self._training.queries_a_task(len(members), window.radius)
        if len(queries) * len(members) * len(band) > _WORTH_A_THREAD:
            size = min(size, -(-len(queries) // self._threads))

        def some(at: int) -> None:
            part, data = slice(at, at + size), self._training.data
            lower_to_nearest(
                data, queries[part], members, window, floors[part], squares[part], keep
            )

        workers.run(some, range(0, len(queries), size), self._threads)
