"""Slow, obvious twins of `find` and `monitor`, given a function for the distance of a pair."""

import numpy as np


def profile(pattern, series, distance):
    steps = len(pattern)
    return np.array(
        [distance(pattern, series[at : at + steps]) for at in range(len(series) - steps + 1)]
    )


def matching_starts(distances, steps):
    def beats(other, start):
        overlaps = steps - abs(other - start) > steps / 2
        return overlaps and (distances[other], other) < (distances[start], start)

    def near(start):
        return range(max(start - steps, 0), min(start + steps, len(distances)))

    return [at for at in range(len(distances)) if not any(beats(other, at) for other in near(at))]


def find(profiles, steps):
    """Every match as (distance, id, start), in order, from each id's profile."""
    return sorted(
        (distances[start], key, start)
        for key, distances in profiles.items()
        for start in matching_starts(distances, steps)
    )


def watch(patterns, stream, threshold, distance):
    """Every match as (distance, start, id, stop)."""
    events = []
    for key, pattern in patterns.items():
        matches = find({key: profile(pattern, stream, distance)}, len(pattern))
        events += [(d, at, key, at + len(pattern)) for d, _, at in matches if d <= threshold]
    return events


def winners(events):
    def beats(one, other):
        shared = min(one[3], other[3]) - max(one[1], other[1])
        return one < other and shared > min(one[3] - one[1], other[3] - other[1]) / 2

    return [event for event in events if not any(beats(other, event) for other in events)]
