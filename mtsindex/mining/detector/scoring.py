"""From windows' distances to steps' scores and intervals, for detector.py and threshold.py.

A window is scored at every `hop_of(length)` steps, and one more ends with the recording. A step's
score is the mean distance of those that hold it. A whole recording is a stream of one chunk.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.mining.detector.gaps import GapLimits, Steps
from mtsindex.mining.detector.nearest import Nearest
from mtsindex.mining.detector.normal import Normal
from mtsindex.mining.detector.results import Interval
from mtsindex.runtime.arrays import Array

_WINDOWS_A_STEP = 8  # at least this many hold each step, if windows are that long
_NO_STARTS, _NO_SCORES = np.empty(0, np.int64), np.empty(0)


def hop_of(length: int) -> int:
    return max(length // _WINDOWS_A_STEP, 1)


def window_starts(before: int, steps: int, length: int, ending: bool) -> Array:
    """The windows to score when a stream grows from `before` steps to `steps`."""
    hop, last = hop_of(length), steps - length
    starts = np.arange(max(before - length + hop, 0) // hop * hop, last + 1, hop)
    return np.append(starts, last) if ending and last > 0 and last % hop else starts


def step_scores(starts: Array, distances: Array, length: int, steps: Array) -> Array:
    """Each sum is taken in the windows' order, so its bits do not depend on the chunks."""
    if not len(starts) or not len(steps):
        return np.full(len(steps), np.nan)
    first, stop = (starts.searchsorted(at, "right") for at in (steps - length, steps))
    sums = np.zeros(len(steps))
    for later in range((stop - first).max()):
        sums += distances.take(first + later, mode="clip") * (first + later < stop)
    sums /= np.where(stop > first, stop - first, np.nan)
    return sums


class StreamState(NamedTuple):
    """Never changed in place, so that a push which fails or is interrupted leaves no trace."""

    latest: Steps
    position: int = 0  # how many steps have come
    seen: int = 0  # and how many had when windows were last scored
    done: int = 0  # and how many have their final score
    starts: Array = _NO_STARTS  # the scored windows that hold a step which is not done
    distances: Array = _NO_SCORES
    ongoing: Interval | None = None  # the interval that reaches the last step that is done
    zoned: bool | None = None  # of its times, as in `Timeline`

    def time_of(self, step: int) -> Any:
        return None if self.latest.times is None else self.latest.times[step - self.position]


class Scorer(NamedTuple):
    normal: Normal
    nearest: Nearest
    threshold: float
    channels: tuple[int | str, ...]
    gap_limits: GapLimits

    def advance(
        self, stream: StreamState, steps: Steps, ending: bool
    ) -> tuple[StreamState, Array, list[Interval]]:
        """The stream after these steps, and the scores and intervals that are now final."""
        length, position = self.nearest.length, stream.position + len(steps.values)
        steps = stream.latest.followed_by(steps)
        stream = StreamState(steps, position, *stream[2:])
        new = window_starts(stream.seen, position, length, ending)
        if not len(new) and not ending:
            return stream, _NO_SCORES, []
        first = position - len(steps.values)
        new = first + self.gap_limits.allow(steps, new - first, length)
        found = self.nearest.distances(steps.values, new - first) if len(new) else _NO_SCORES
        starts, distances = np.append(stream.starts, new), np.append(stream.distances, found)
        done = position if ending else position - length
        scores = step_scores(starts, distances, length, np.arange(stream.done, done))
        intervals = self._intervals(stream._replace(starts=starts, distances=distances), scores)
        is_ongoing = not ending and intervals and intervals[-1].stop == done
        ongoing = intervals.pop() if is_ongoing else None
        kept, needed = steps.last(2 * length), starts > done - length
        windows = starts[needed], distances[needed]
        stream = StreamState(kept, position, position, done, *windows, ongoing, stream.zoned)
        return stream, scores, intervals

    def _intervals(self, stream: StreamState, scores: Array) -> list[Interval]:
        """The ongoing interval and those of `scores`, which are from step `stream.done` on."""
        intervals = [stream.ongoing] if stream.ongoing else []
        flags = scores > self.threshold
        if not flags.any():
            return intervals
        for low, high in np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2):
            start, stop = stream.done + int(low), stream.done + int(high)
            peak, score = start + int(scores[low:high].argmax()), float(scores[low:high].max())
            begun = intervals.pop() if intervals and intervals[-1].stop == start else None
            found = (
                begun if begun and begun.score >= score else self._explained(stream, peak, score)
            )
            start, start_time = (
                (begun.start, begun.start_time) if begun else (start, stream.time_of(start))
            )
            intervals.append(
                Interval(start, stop, start_time, stream.time_of(stop - 1), *found[4:])
            )
        return intervals

    def _explained(self, stream: StreamState, peak: int, score: float) -> Interval:
        """The step `peak` as an interval, described by the oddest window that holds it."""
        length = self.nearest.length
        low, high = stream.starts.searchsorted([peak - length, peak], "right")
        window = int(stream.starts[low + stream.distances[low:high].argmax()])
        values = stream.latest.values[window - stream.position :][:length]
        place, parts = self.nearest.explain(values)
        parts = parts if parts.any() else np.ones(len(parts))
        order = np.argsort(-parts, kind="stable")
        shares = {self.channels[at]: float(parts[at] / parts.sum()) for at in order}
        blamed = tuple(self.channels[at] for at in order if 2 * parts[at] >= parts.max())
        nearest = self.normal.stretch(place, place + length)
        described = score, blamed, shares, window, nearest, bool(stream.zoned)
        return Interval(peak, peak + 1, None, None, *described)
