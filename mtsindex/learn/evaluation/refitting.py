"""Cross-validation, for a measure that was fitted to items and so does too well on those.

The queries are dealt into *folds*. Those of one fold search under the measure fitted again without
them.
"""

import itertools
import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtsindex.database.saved_filters import filter_from_json
from mtsindex.learn.embedding.learner import Learner
from mtsindex.learn.evaluation.holdout import Holdout
from mtsindex.learn.evaluation.labelled import MISSING
from mtsindex.measures.base import FitOptions, Measure
from mtsindex.runtime.arrays import Array

FOLDS = 5  # at most; each embeds the items again
_VECTOR_VALUES = 128  # about what a fold holds for each item


class Fold(NamedTuple):
    holdout: Holdout
    queries: Array  # their positions in the holdout's items, which may be a copy
    at: Array  # where they are among all the queries


class Refits:
    """Fits a measure to these items with its own options, whatever it was fitted to before.

    `positions` has, for each item of a fold's holdout, its position among the items given.
    """

    def __init__(self, holdout: Holdout, options: FitOptions) -> None:
        items = holdout.items
        # Another database may lack the field or the items that the options name.
        if options.group not in items.snapshot.fields():
            options = options._replace(group=None)
        parts = items.snapshot.select(filter_from_json(json.loads(options.where)))
        if not any(part.live is None or part.live.any() for part in parts):
            options = options._replace(where="null")
        self._items, self._learner = items, Learner.like(items.db, options)
        classes = self._learner.sample.classes
        self.classes = len(np.unique(classes[classes != MISSING]))  # that a fit learns from
        sampled = set(self._learner.sample.ids.tolist())
        self._is_sampled = np.array([id in sampled for id in items.ids.tolist()])
        # A fold embeds all that is stored, so a small labelled part is searched in a copy.
        values = len(items.eligible) * holdout.item_values
        is_small = holdout.fits_in_memory or values < len(items.ids) * _VECTOR_VALUES
        if is_small and 2 * len(items.eligible) < len(items.ids):
            self._searched, self.positions = items.eligible_copy(), items.eligible
        else:
            self._searched, self.positions = items, np.arange(len(items.ids))

    @classmethod
    def of(cls, holdout: Holdout) -> "Refits | None":
        """None for a measure that was not fitted."""
        options = holdout.measure.fit_options
        return None if options is None else cls(holdout, options)

    def on_all(self) -> Measure:
        return self._learner.fit()

    def folds(
        self, queries: Array, *left_out: Array, hide: bool = False, labels: bool = True
    ) -> Iterator[Fold]:
        """The folds of `queries`, each under its own fit.

        Each of `left_out` has a code for every item, such as its group. No item that shares such a
        code with a query has a part in that query's fit. Such items are still searched, as they
        are under any other measure, unless `hide`. With `labels=False`, no fit sees a label.
        """
        items, dealt = self._items, np.array([self._deal(queries, each) for each in left_out])
        for fold in itertools.product(*map(np.unique, dealt[:, queries])):
            shares_code = dealt == np.array(fold)[:, None]
            if len(at := np.flatnonzero(shares_code[:, queries].all(axis=0))):
                without = np.flatnonzero(shares_code.any(axis=0) & self._is_sampled)
                measure = self._learner.fit(items.ids[without].tolist(), labels)
                hidden = np.flatnonzero(np.isin(self.positions, without if hide else []))
                holdout = Holdout(self._searched.uncached(hidden), measure)
                yield Fold(holdout, self.positions.searchsorted(queries[at]), at)

    def _deal(self, queries: Array, codes: Array) -> Array:
        """Each item's fold, by its code, or MISSING if no query has that code.

        There are just enough folds for each to take about 1 / FOLDS of the learner's sample, and
        of the items searched.
        """
        wanted, first = np.unique(codes[queries], return_index=True)
        has_wanted = np.isin(codes, wanted)
        shares = (has_wanted[each].mean() for each in (self._is_sampled, self._items.eligible))
        count = math.ceil(FOLDS * max(shares))
        by_label = np.argsort(self._items.labels[queries[first]], kind="stable")
        folds = np.full(len(codes), MISSING)
        folds[has_wanted] = (by_label.argsort() % count)[wanted.searchsorted(codes[has_wanted])]
        return folds
