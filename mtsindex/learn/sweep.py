"""Ranks from one pass over all pairs, without holding their distances.

When nearly every item of a small database is a query, one distance serves two of them, and that
beats searches whose candidates must each be prepared and refined.
"""

import threading

import numpy as np

from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array, pack
from mtsindex.learn.holdout import Trial
from mtsindex.measures.matrix import each_tile
from mtsindex.measures.source import Source

_MOST_ITEMS = 3_000
_MOST_VALUES = 2**23  # all series are prepared at once
_MOST_WITHIN_CLASSES = 1 / 8  # the share of all pairs, which are computed beforehand too


def is_quicker(trial: Trial, positions: Array) -> bool:
    items, matcher, count = trial.items, trial.matcher, len(trial.items.judged)
    steps = max(trial.plan.length_range[1], matcher.preparation.length)
    return bool(
        not (trial.has_weights or matcher.scans_exactly)
        and count <= min(_MOST_ITEMS, 1.25 * len(positions))
        and count * steps * items.corpus.layout.channels <= _MOST_VALUES
        and items.relevant.sum() <= _MOST_WITHIN_CLASSES * count**2
    )


def _right_answers(trial: Trial, source: Source, levels: int) -> tuple[Array, Array]:
    """Each judged item's first right answers, as distances and as places among those items."""
    items, matcher, judged = trial.items, trial.matcher, trial.items.judged
    features, places = matcher.describe_stored(source, np.arange(len(judged)))
    distances, answers = np.full((len(judged), levels), np.inf), np.full((len(judged), levels), 0)

    def find(at: int) -> None:
        mates = items.by_label[items.labels[judged[at]]]
        mates = judged.searchsorted(mates[items.groups[mates] != items.groups[judged[at]]])
        found = matcher.distances(
            features, np.full(len(mates), places[at]), features, places[mates]
        )
        first = np.argsort(found, kind="stable")[:levels]
        distances[at, : len(first)], answers[at, : len(first)] = found[first], mates[first]

    workers.run(find, np.flatnonzero(items.relevant[judged]).tolist(), items.threads)
    return distances, answers


def ranks(trial: Trial, positions: Array, levels: int) -> tuple[Array, Array]:
    """The rank of each query's r-th right answer (infinite if none), and its nearest neighbour."""
    items, judged = trial.items, trial.items.judged
    labels, groups = items.labels[judged], items.groups[judged]
    series = [items.series(position).series(0) for position in judged]
    source = Source(pack(series, items.corpus.layout.channels))
    distances, answers = _right_answers(trial, source, levels)
    found = np.where(np.isfinite(distances), np.arange(1, levels + 1), np.inf)
    least, nearest, lock = distances[:, 0].copy(), answers[:, 0].copy(), threading.Lock()

    def count(queries: Array, others: Array, block: Array) -> None:
        """Each wrong answer pushes back the right ones that it precedes, by (distance, id)."""
        i, j = np.nonzero(block <= distances[queries, -1:])
        query, other, distance = queries[i], others[j], block[i, j]
        wrong = (labels[query] != labels[other]) & (groups[query] != groups[other])
        query, other, distance = query[wrong], other[wrong], distance[wrong]
        theirs, ours = distances[query], distance[:, None]
        ahead = (ours < theirs) | ((ours == theirs) & (other[:, None] < answers[query]))
        with lock:
            np.add.at(found, query, ahead.astype(np.float64))
            before = least[query]
            np.minimum.at(least, query, distance)
            nearest[query[least[query] < before]] = len(judged)
            is_least = distance == least[query]
            np.minimum.at(nearest, query[is_least], other[is_least])

    def take(rows: Array, columns: Array, block: Array) -> None:
        count(rows, columns, block)
        once = ~np.isin(rows, columns)
        count(columns, rows[once], block[once].T)

    each_tile(trial.matcher, source, None, items.threads, take)
    asked = judged.searchsorted(positions)
    return found[asked], judged[nearest[asked]]
