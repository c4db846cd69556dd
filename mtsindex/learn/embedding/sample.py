"""Chooses the items that an embedding is fitted to. Only the live items and the seed matter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.database.stored import live_rows_of
from mtsindex.learn.evaluation.labelled import MISSING, ROWS_AT_A_TIME, checked_choice, code_of
from mtsindex.measures.embedding.measure import resampled
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.search.merge import by_id
from mtsindex.series.prepare import Preparation

MOST_ITEMS = 3_000  # their features take 200 MB, and the fit's time grows with the square of this
_LABELLED_SHARE = 0.75  # of a full sample, if unlabelled items can fill the rest
_RUN = 4  # items of a class that are taken together, so that many classes still show their spread


class Sample:
    """At most MOST_ITEMS of the items that pass `where`, in random order.

    `classes` has a code for each one's label, or MISSING. Classes are equally represented as far
    as their sizes allow, and so are the groups within each.
    """

    def __init__(
        self, db: Database, labels: bool, group: str | None, where: Where, rng: np.random.Generator
    ) -> None:
        _, corpus, parts = checked_choice(db, group, where)
        self.layout, self.threads = corpus.layout, corpus.threads
        self._segments, live = [part.segment for part in parts], [*map(live_rows_of, parts)]
        self._data = [each.data for each in live]
        self._owners, self._rows, ids = by_id(self._segments, [each.rows() for each in live])

        classes = groups = np.full(len(ids), MISSING)
        if labels:
            classes = _as_classes(self._codes(lambda segment, rows: segment.labels_at(rows)))
        if group is not None:
            groups = self._codes(lambda part, rows: [x.get(group) for x in part.metadata_at(rows)])
        chosen = _choose(classes, groups, rng)
        self._owners, self._rows = self._owners[chosen], self._rows[chosen]
        self.ids, self.classes = ids[chosen], classes[chosen]

    def _codes(self, read: Callable[[Any, Array], Any]) -> Array:
        """Equal values get equal codes, which rise with the first id that has each."""
        codes, known = np.empty(len(self._rows), np.int64), dict[Any, int]()
        for at, segment in enumerate(self._segments):
            for some in parallel.in_batches(np.flatnonzero(self._owners == at), ROWS_AT_A_TIME):
                codes[some] = [code_of(known, value) for value in read(segment, self._rows[some])]
        _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
        return np.where(codes == MISSING, MISSING, firsts[places])

    def first(self, count: int) -> Array:
        """The ids of a smaller sample, in which classes still come in runs."""
        order = np.lexsort((self.classes, _turns(self.classes) // _RUN))
        return np.asarray(self.ids[order[:count]])

    def lengths(self) -> Array:
        places = zip(self._owners, self._rows, strict=True)
        return np.array([self._data[owner].lengths()[row] for owner, row in places])

    def values(self, places: Array, preparation: Preparation) -> Array:
        """The prepared (item, step, channel) values of some of the sample."""
        channels, owners = len(preparation.channels) or self.layout.channels, self._owners[places]
        values = np.empty((len(places), preparation.length, channels))
        for owner in np.unique(owners):
            rows = self._rows[places[owners == owner]]
            values[owners == owner] = resampled(self._data[owner].series, rows, preparation)
        return frozen(values)


def _as_classes(codes: Array) -> Array:
    """Labels that most items share with no other are names or measurements, and are dropped."""
    sizes = np.bincount(codes[codes != MISSING])
    names_classes = np.count_nonzero(sizes) > 1 and 2 * sizes[sizes > 1].sum() > sizes.sum()
    return codes if names_classes else np.full(len(codes), MISSING)


def _turns(keys: Array) -> Array:
    """For each entry, how many earlier ones have its key."""
    order, turns = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns


def _choose(classes: Array, groups: Array, rng: np.random.Generator) -> Array:
    count = len(classes)
    order = rng.permutation(count)
    order = order[np.argsort(_turns((classes * (count + 1) + groups)[order]), kind="stable")]
    unlabelled, labelled = order[classes[order] == MISSING], order[classes[order] != MISSING]
    class_order = rng.permutation(count)[classes[labelled]]
    labelled = labelled[np.lexsort((class_order, _turns(classes[labelled]) // _RUN))]
    room = max(int(_LABELLED_SHARE * MOST_ITEMS), MOST_ITEMS - len(unlabelled))
    return rng.permutation(np.concatenate([labelled[:room], unlabelled])[:MOST_ITEMS])
