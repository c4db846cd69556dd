"""Slow, obvious twins of averaging and of the explore rankings."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from tests.support import naive


def path(a, b, band):
    first, last = naive.row_intervals(len(a), len(b), band)
    best = {(-1, -1): (0.0, [])}
    for i in range(len(a)):
        for j in range(first[i], last[i] + 1):
            before = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
            cost, cells = min(best[cell] for cell in before if cell in best)
            best[i, j] = cost + np.square(a[i] - b[j]).sum(), [*cells, (i, j)]
    return best[len(a) - 1, len(b) - 1][1]


def pair_average(x, wx, y, wy, band):
    cells = path(x, y, band)
    times = [(wx * i + wy * j) / (wx + wy) for i, j in cells]
    values = np.array([(wx * x[i] + wy * y[j]) / (wx + wy) for i, j in cells])
    even = np.linspace(0, times[-1], int(times[-1] + 0.5) + 1)
    return np.transpose([np.interp(even, times, channel) for channel in values.T])


def average(series, weights, band):
    members = list(zip(series, weights, strict=True))
    while len(members) > 1:
        pairs = itertools.combinations(range(len(members)), 2)
        i, j = min(pairs, key=lambda ij: naive.dtw(members[ij[0]][0], members[ij[1]][0], band))
        (x, wx), (y, wy) = members[i], members.pop(j)
        members[i] = pair_average(x, wx, y, wy, band), wx + wy
    return members[0][0]


def explore_scores(query, items, ratings, distance):
    """The score of each unrated item, by its position."""
    positives = [query, *(items[at] for at, rating in ratings.items() if rating)]
    negatives = [items[at] for at, rating in ratings.items() if not rating]
    scores = {}
    for at, item in enumerate(items):
        if at not in ratings:
            near = min(distance(item, each) for each in positives)
            far = min((distance(item, each) for each in negatives), default=None)
            scores[at] = near if far is None else near / (near + far)
    return scores


def regression_scores(query, vectors, ratings):
    """The score of each unrated item, by its position. `query` is a vector too."""
    examples = [query, *vectors[list(ratings)]]
    targets = [1, *(rating / 3 for rating in ratings.values())]
    width = np.sqrt(np.mean([each @ each for each in examples]))
    model = KernelRidge(alpha=0.1, kernel="precomputed")
    model.fit((1 + cdist(examples, examples) / width) ** -2, targets)
    scores = 1 - model.predict((1 + cdist(vectors, examples) / width) ** -2)
    return {at: score for at, score in enumerate(scores) if at not in ratings}
