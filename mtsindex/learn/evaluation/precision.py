"""`precision_recall`: precision at ten levels of recall (Yang and Shahabi 2004, Algorithm 5)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.learn.evaluation.holdout import Holdout
from mtsindex.learn.evaluation.labelled import LabelledItems, sample_queries
from mtsindex.learn.evaluation.ranks import LEVELS, relevant_ranks
from mtsindex.learn.evaluation.refitting import Refits
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array, frozen


@dataclass(frozen=True, eq=False, repr=False)
class PrecisionRecall:
    """How well a measure finds the items that share a query's label.

    `precision[r - 1]` is r divided by the rank of the r-th such item, averaged over the
    `counts[r - 1]` queries that have r of them to find. It is NaN where no query has.

    >>> mts.precision_recall(db).counts[:3].tolist()
    [40, 40, 40]
    """

    measure: Measure
    precision: Array
    counts: Array
    error: float  # the share of queries whose nearest neighbour has another label
    items: int  # the labelled items that were searched
    unmatched: int  # those that cannot be queries, having no right answer to find
    unlabelled: int  # items left out for having no label
    group: str | None

    @property
    def recall(self) -> Array:
        """r / 10 for the r-th relevant item. It is true recall only where ten are relevant."""
        return np.arange(1, LEVELS + 1) / LEVELS

    @property
    def queries(self) -> int:
        """How many items served as queries."""
        return int(self.counts[0])

    @property
    def mean_precision(self) -> float:
        """Over every query and level, so a level that few queries reach counts for little."""
        return float(np.nansum(self.precision * self.counts) / self.counts.sum())

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for NaN."""
        return {
            "measure": repr(self.measure),
            "precision": [None if math.isnan(each) else each for each in self.precision.tolist()],
            "counts": self.counts.tolist(),
            "mean_precision": self.mean_precision,
            "error": self.error,
            **self.protocol(),
        }

    def protocol(self) -> dict[str, Any]:
        """Which items were queries and answers, as plain values."""
        names = ("queries", "items", "unmatched", "unlabelled", "group")
        return {name: getattr(self, name) for name in names}

    def describe_protocol(self) -> str:
        """`protocol` in words."""
        own = "itself" if self.group is None else f"its {self.group!r}"
        text = f"{self.queries:,} queries among {self.items:,} items, each with {own} left out."
        if self.unmatched:
            text += f"\nNot queries, with no right answer to find: {self.unmatched:,} items."
        if self.unlabelled:
            text += f"\nIgnored for having no label: {self.unlabelled:,} items."
        return text

    def __repr__(self) -> str:
        rows = (("recall", self.recall, ".1f"), ("precision", self.precision, ".3f"))
        lines = [f"{name:<9}" + "".join(f"{v:7{form}}" for v in row) for name, row, form in rows]
        heading = f"{type(self.measure).__name__}: 1-NN error {self.error:.3f}"
        return "\n".join([heading, *lines, self.describe_protocol()])


def precision_recall(
    db: Database,
    measure: Measure | None = None,
    *,
    group: str | None = None,
    where: Where = None,
    queries: int | str = "auto",
    seed: int = 0,
) -> PrecisionRecall:
    """Let each labelled item query the others, and score the answers by their labels.

    A query is left out of the answers and of Eros's weights. With `group`, a metadata field such
    as "subject", so is every item that shares its value. `where` narrows queries and answers.
    `queries` is "all", the size of a sample drawn with `seed`, or "auto": all of up to 3,000
    items, and else 1,000. An `Embedding` is fitted again, without the queries and their groups.
    Memory is linear in the items.

    >>> scores = mts.precision_recall(db, mts.DTW(), queries=10)
    """
    items = LabelledItems(db, group, where)
    positions = sample_queries(np.flatnonzero(items.relevant), queries, seed)
    holdout = Holdout(items, items.measure_or_default(measure))
    return evaluate(holdout, positions)[0]


def evaluate(holdout: Holdout, positions: Array) -> tuple[PrecisionRecall, Array]:
    """The scores, and each query's nearest neighbour."""
    items = holdout.items
    if refits := Refits.of(holdout):
        ranks, nearest = np.empty((len(positions), LEVELS)), np.empty_like(positions)
        for fold, queries, at in refits.folds(positions, items.groups):
            ranks[at], nearest[at] = relevant_ranks(fold, queries)
        nearest = refits.positions[nearest]
    else:
        ranks, nearest = relevant_ranks(holdout, positions)
    counts = np.isfinite(ranks).sum(axis=0)
    sums = (np.arange(1, LEVELS + 1) / ranks).sum(axis=0)
    scores = PrecisionRecall(
        measure=holdout.measure,
        precision=frozen(sums / np.where(counts, counts, np.nan)),
        counts=frozen(counts),
        error=float(np.mean(ranks[:, 0] > 1)),
        items=len(items.eligible),
        unmatched=len(items.eligible) - int(np.count_nonzero(items.relevant)),
        unlabelled=items.unlabelled,
        group=items.group,
    )
    return scores, nearest
