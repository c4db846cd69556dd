"""Slow, obvious twins of `motifs` and `discords`.

`places` are the windows as (id, start), in order, and `distances` is the matrix of all pairs.
"""

import numpy as np


def overlapping(places, steps):
    return np.array([[a == b and abs(i - j) < steps for b, j in places] for a, i in places])


def discords(places, distances, steps):
    """Each as (id, start, distance)."""
    overlaps, taken = overlapping(places, steps), []
    nearest = np.where(overlaps, np.inf, distances).min(axis=1)
    for at in sorted(range(len(places)), key=lambda at: (-nearest[at], at)):
        if nearest[at] < np.inf and not overlaps[at, taken].any():
            taken.append(at)
    return [(*places[at], nearest[at]) for at in taken]


def motifs(places, distances, steps, is_flat):
    """Each as a list of (id, start, distance)."""
    overlaps, taken, found = overlapping(places, steps), [], []
    firsts, seconds = np.nonzero(np.triu(~overlaps & ~is_flat & ~is_flat[:, None]))
    for pair in distances[firsts, seconds].argsort(kind="stable"):
        first, second = firsts[pair], seconds[pair]
        if overlaps[first, taken].any() or overlaps[second, taken].any():
            continue
        to_first, others = distances[first], [second]
        for at in to_first.argsort(kind="stable"):
            is_near = to_first[at] <= 2 * to_first[second]
            if is_near and not overlaps[at, [*taken, first, *others]].any():
                others.append(at)
        members = [first, *sorted(others, key=lambda at: (to_first[at], at))]
        taken += members
        found.append([(*places[at], to_first[at]) for at in members])
    return found
