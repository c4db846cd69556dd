"""Slow, obvious twins for R-K bands: a mask from the definition, and full matrices of distances."""

import numba
import numpy as np

from tests.support import naive


def allowed(radii):
    i, j = np.indices((len(radii), len(radii)))
    return abs(i - j) <= np.asarray(radii)[np.minimum(i, j)]


@numba.njit
def _totals(costs):
    totals = np.full((costs.shape[0] + 1, costs.shape[1] + 1), np.inf)
    totals[0, 0] = 0
    for i in range(costs.shape[0]):
        for j in range(costs.shape[1]):
            totals[i + 1, j + 1] = costs[i, j] + min(
                totals[i, j], totals[i, j + 1], totals[i + 1, j]
            )
    return totals[1:, 1:]


def usable(radii):
    """The allowed cells that lie on some path from corner to corner."""
    costs = np.where(allowed(radii), 0, np.inf)
    return _totals(costs) + _totals(costs[::-1, ::-1].copy())[::-1, ::-1] == 0


def scan(items, radii, **preparation):
    """A function from a query to its distance from every item, over the masked full matrix."""
    barred = np.where(allowed(radii), 0, np.inf)
    prepared = [naive.prepare(item, length=len(radii), **preparation) for item in items]

    def distances(query):
        query = naive.prepare(query, length=len(radii), **preparation)
        costs = (((query[:, None] - item) ** 2).sum(axis=2) + barred for item in prepared)
        return np.sqrt([_totals(each)[-1, -1] for each in costs])

    return distances


def class_matrix(queries, items, labels, radii_by_label, **preparation):
    matrix = np.empty((len(queries), len(items)))
    for label, radii in radii_by_label.items():
        columns = np.flatnonzero(labels == label)
        distances = scan([items[at] for at in columns], radii, **preparation)
        matrix[:, columns] = [distances(query) for query in queries]
    return matrix


def nearest_by_side(matrix, labels, groups=None):
    """Each item's distance to its own class and to the others, outside its group."""
    groups = np.arange(len(labels)) if groups is None else groups
    apart, same = groups[:, None] != groups, labels[:, None] == labels
    return [np.where(apart & side, matrix, np.inf).min(axis=1) for side in (same, ~same)]


def errors(matrix, labels, groups=None):
    same, other = nearest_by_side(matrix, labels, groups)
    return int((other <= same).sum())


def mean_average_precision(matrix, labels, queries, groups=None):
    groups = np.arange(len(labels)) if groups is None else groups
    averages = []
    for query in queries:
        others = np.flatnonzero(groups != groups[query])
        ranked = sorted((matrix[query, item], labels[item] == labels[query]) for item in others)
        ranks = [rank for rank, (_, relevant) in enumerate(ranked, 1) if relevant]
        averages.append(np.mean([found / rank for found, rank in enumerate(ranks, 1)]))
    return np.mean(averages)
