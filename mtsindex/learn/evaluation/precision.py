"""Precision at ten levels of recall: Algorithm 5 of Yang and Shahabi (2004)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.learn.evaluation import sweep
from mtsindex.learn.evaluation.holdout import Queries, Trial
from mtsindex.learn.evaluation.labelled import Labelled, sampled
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.runtime.arrays import Array, frozen

LEVELS = 10

_FIRST_LOOK = 32  # neighbours; for most queries they hold all ten right answers


@dataclass(frozen=True, eq=False, repr=False)
class PrecisionRecall:
    """How well a measure finds the items that share a query's label.

    `precision[r - 1]` is r divided by the rank of the r-th such item, averaged over the
    `counts[r - 1]` queries that have r of them to find. It is NaN where no query has.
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
        return np.arange(1, LEVELS + 1) / LEVELS

    @property
    def queries(self) -> int:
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
        names = ("queries", "items", "unmatched", "unlabelled", "group")
        return {name: getattr(self, name) for name in names}

    def describe_protocol(self) -> str:
        left_out = "itself" if self.group is None else f"its {self.group!r}"
        text = (
            f"{self.queries:,} queries among {self.items:,} items, each with {left_out} left out."
        )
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
    items, and else 1,000. Memory is linear in the items.
    """
    items = Labelled(db, group, where)
    positions = sampled(np.flatnonzero(items.relevant), queries, seed)
    trial = Trial(items, measure_or_default(measure, items.corpus.layout.channels))
    return evaluate(trial, positions)[0]


def _searched_ranks(trial: Trial, positions: Array) -> tuple[Array, Array]:
    labels = trial.items.labels

    def rank(queries: Queries) -> list[tuple[int, Array]]:
        wanted, pools, label = (
            np.minimum(queries.relevant, LEVELS).tolist(),
            queries.pools,
            queries.label,
        )
        found = [each.positions for each in queries.search(pools.everything, _FIRST_LOOK)]
        ranks = [1 + np.flatnonzero(labels[each] == label)[:LEVELS] for each in found]
        if short := [at for at, each in enumerate(ranks) if len(each) < wanted[at]]:
            # Nothing past the last wanted item matters, so the index can prune at its distance.
            for at, right in zip(
                short, queries.search(pools.same_label, LEVELS, short), strict=True
            ):
                (within,) = queries.search(pools.everything, None, [at], float(right.distances[-1]))
                ranks[at] = 1 + np.flatnonzero(labels[within.positions] == label)[:LEVELS]
        return [(each[0], rank) for each, rank in zip(found, ranks, strict=True)]

    answers = trial.run(rank, positions)
    ranks = np.full((len(answers), LEVELS), np.inf)
    for row, (_, found) in zip(ranks, answers, strict=True):
        row[: len(found)] = found
    return ranks, np.array([nearest for nearest, _ in answers])


def evaluate(trial: Trial, positions: Array) -> tuple[PrecisionRecall, Array]:
    """The scores, and each query's nearest neighbour.

    A large class has its right answers among a query's first neighbours, so a search finds their
    ranks. Those of a small class may lie anywhere, and sweep.py counts what comes before them.
    """
    items = trial.items
    if sweep.is_quicker(trial, positions):
        ranks, nearest = sweep.ranks(trial, positions, LEVELS)
    else:
        ranks, nearest = _searched_ranks(trial, positions)
    counts = np.isfinite(ranks).sum(axis=0)
    sums = (np.arange(1, LEVELS + 1) / ranks).sum(axis=0)
    scores = PrecisionRecall(
        measure=trial.measure,
        precision=frozen(sums / np.where(counts, counts, np.nan)),
        counts=frozen(counts),
        error=float(np.mean(ranks[:, 0] > 1)),
        items=len(items.judged),
        unmatched=len(items.judged) - int(np.count_nonzero(items.relevant)),
        unlabelled=items.unlabelled,
        group=items.group,
    )
    return scores, nearest
