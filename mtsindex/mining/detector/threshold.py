"""The threshold, from normal data that is held out in time, for detector.py.

The data is cut into `FOLDS` consecutive parts. Each is scored as a new recording would be, by a
detector that was fitted to the others.
"""

import math
from itertools import pairwise

import numpy as np
from scipy import special

from mtsindex.errors import InputError, option
from mtsindex.mining.detector.nearest import Nearest
from mtsindex.mining.detector.scoring import step_scores, window_starts
from mtsindex.runtime.arrays import Array

FOLDS = 5
FEWEST_STEPS = 100  # of normal data, if no length is given
_FEWEST_HELD_OUT = 3  # window lengths
_CONFIDENCE = 0.99
_ENOUGH_ALARMS = 5  # a part is sampled once it is long enough to expect more
_PIECE_LENGTHS = 32  # in each piece of such a sample
_TAIL_LENGTHS = 10  # the tail is fitted to the scores of at least this many window lengths


def too_little(steps: int, needed: int, length: int | None = None) -> InputError:
    if length is None:
        return InputError(
            f"There is too little normal data: {steps:,} steps, and a detector needs {needed:,}. "
            "Add more, or widen the filter or the range of time."
        )
    return InputError(
        f"There is too little normal data for windows of {length:,} steps: {steps:,} steps are in "
        f"unbroken stretches that long, and a threshold needs at least {needed:,}, or more if they "
        "are in many stretches. Add more, or give a smaller " + option("length") + "."
    )


def held_out_scores(values: Array, runs: Array, nearest: Nearest, false_alarm: float) -> Array:
    length, scores = nearest.length, [np.empty(0)]
    for low, high in pairwise(np.arange(FOLDS + 1) * len(values) // FOLDS):
        others = np.vstack(
            [_within(runs, 0, low, length), _within(runs, high, len(values), length)]
        )
        if len(others) and len(held := _within(runs, low, high, length)):
            fitted = nearest.refitted(others)
            for start, stop in _sample(held, length, _ENOUGH_ALARMS / false_alarm * length):
                starts = window_starts(0, stop - start, length, True)
                distances = fitted.distances(values[start:stop], starts)
                scores.append(step_scores(starts, distances, length, np.arange(stop - start)))
    if sum(map(len, scores)) < _FEWEST_HELD_OUT * length:
        raise too_little(len(values), FOLDS * length, length)
    return np.concatenate(scores)


def threshold_of(scores: Array, length: int, false_alarm: float) -> float:
    """An upper confidence limit on the score that a share `false_alarm` of normal steps exceed.

    Steps within a window's length are not independent, so there are often too few to see so rare a
    score. The limit is the larger of the one by rank, and the one from an exponential tail that is
    fitted to the highest scores (peaks over threshold). More data lowers both.
    """
    count = len(scores) / length
    rarer = special.betaincinv(false_alarm * count, (1 - false_alarm) * count + 1, 1 - _CONFIDENCE)
    tail = min(max(_TAIL_LENGTHS / count, 2 * false_alarm), 0.5)
    by_rank, base = np.quantile(scores, [1 - rarer, 1 - tail])
    excess = (scores - base).clip(0).mean() / tail
    excess *= 1 + special.ndtri(_CONFIDENCE) / math.sqrt(tail * count)
    return float(max(by_rank, base + excess * math.log(tail / false_alarm)))


def _within(runs: Array, low: int, high: int, length: int) -> Array:
    """The runs' parts from `low` to `high` that hold a window."""
    cut: Array = runs.clip(low, high)
    return cut[np.flatnonzero(np.diff(cut) >= length)]


def _sample(runs: Array, length: int, steps: float) -> list[tuple[int, int]]:
    """Evenly spread pieces of the runs, with about this many steps or else all of them."""
    pieces: list[tuple[int, int]] = []
    for start, stop in runs.tolist():
        count = max((stop - start) // (_PIECE_LENGTHS * length), 1)
        pieces += pairwise(start + (stop - start) * at // count for at in range(count + 1))
    return pieces[:: max(int(np.diff(runs).sum() / steps), 1)]
