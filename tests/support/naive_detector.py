"""The detector, a window and a step at a time."""

from itertools import groupby, pairwise

import numpy as np


def features(window, scaling):
    center, deviation, unexplained, spreads = scaling
    z, pieces = (window - center) / deviation, min(8, len(window))
    cuts = [at * len(z) // pieces for at in range(pieces + 1)]
    shape = [z[a:b].mean(axis=0) - z.mean(axis=0) for a, b in pairwise(cuts)]
    roughness = np.sqrt((np.diff(z, axis=0) ** 2).mean(axis=0))
    rows = [z.mean(axis=0), roughness, (z @ unexplained).std(axis=0), *shape]
    return np.pad(rows, ((0, 8 - pieces), (0, 0))) / spreads


def windows_of(items, length):
    """(id, start) and values of every window."""
    return {
        (id, start): item[start : start + length]
        for id, item in enumerate(items)
        for start in range(len(item) - length + 1)
    }


def scores(recording, length, nearest_distance):
    last = len(recording) - length
    starts = {*range(0, last + 1, max(length // 8, 1)), last}
    found = {start: nearest_distance(recording[start : start + length]) for start in starts}
    steps = range(len(recording))
    return np.array([np.mean([found[s] for s in starts if s <= t < s + length]) for t in steps])


def intervals(flags):
    runs = (list(steps) for flag, steps in groupby(range(len(flags)), flags.__getitem__) if flag)
    return [(steps[0], steps[-1] + 1) for steps in runs]
