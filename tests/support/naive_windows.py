"""Slow, obvious twins of `find` and `monitor`, given a function for the distance of a pair."""

import numpy as np


def profile(pattern, series, distance):
    steps = len(pattern)
    return np.array(
        [distance(pattern, series[at : at + steps]) for at in range(len(series) - steps + 1)]
    )


def overlap(one, other, steps):
    return steps - abs(one - other) > steps / 2


def matching_starts(distances, steps):
    taken = []
    for start in sorted(range(len(distances)), key=lambda at: (distances[at], at)):
        if not any(overlap(start, other, steps) for other in taken):
            taken.append(start)
    return sorted(taken)


def stream_starts(distances, steps, threshold):
    """The monitor's matches as (start, whether no window just after it is better)."""

    def better_after(start):
        later = range(start + 1, min(start + steps, len(distances)))
        return [
            at for at in later if overlap(at, start, steps) and distances[at] < distances[start]
        ]

    taken = []
    for start, distance in enumerate(distances):
        free = not any(overlap(start, other, steps) for other, _ in taken)
        if distance <= threshold and free and all(map(better_after, better_after(start))):
            taken.append((start, not better_after(start)))
    return taken


def find(profiles, steps):
    """Every match as (distance, id, start), in order, from each id's profile."""
    return sorted(
        (distances[start], key, start)
        for key, distances in profiles.items()
        for start in matching_starts(distances, steps)
    )


def watch(profiles, lengths, threshold):
    """Every match as (distance, start, id, stop), with whether it is prompt."""
    return {
        (distances[at], at, key, at + lengths[key]): prompt
        for key, distances in profiles.items()
        for at, prompt in stream_starts(distances, lengths[key], threshold)
    }


def winners(events):
    def clash(one, other):
        shared = min(one[3], other[3]) - max(one[1], other[1])
        return shared > min(one[3] - one[1], other[3] - other[1]) / 2

    prompt = [event for event in events if events[event]]
    taken = [one for one in prompt if not any(each < one and clash(each, one) for each in prompt)]
    for event in sorted(events, key=lambda event: (event[3], event[1], event[2])):
        if not any(clash(event, other) for other in taken):
            taken.append(event)
    return taken


def is_in_gap(times, filled, start, steps, max_gap):
    """The rule of `max_gap` for one window. `times` are numbers or None; `filled` has flags."""
    window = range(start, start + steps)
    if max_gap is None:
        return False
    if times is not None:
        intervals = sorted(each for each in np.diff(times) if each > 0) or [0]
        longest = steps * intervals[(len(intervals) - 1) // 2] if max_gap == "auto" else max_gap
        if any(times[at] - times[at - 1] > longest for at in window[1:]):
            return True
    if max_gap == "auto":
        return filled[start : start + steps].mean() > 0.5
    for at, channel in np.argwhere(filled[start : start + steps]):
        before = after = start + at
        while before >= 0 and filled[before, channel]:
            before -= 1
        while after < len(filled) and filled[after, channel]:
            after += 1
        ends = max(before, 0), min(after, len(filled) - 1)
        if (after - before - 1 if times is None else times[ends[1]] - times[ends[0]]) > max_gap:
            return True
    return False
