"""The normal data's period, and the default window length, for detector.py.

The constants were chosen on the training halves of reproduce/anomalies.py.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from mtsindex.mining.detector.normal import Normal
from mtsindex.mining.detector.threshold import FEWEST_STEPS, FOLDS, too_little
from mtsindex.runtime.arrays import Array

_LONGEST_WITHOUT_PERIOD = 128  # longer windows blur short faults, and report them later
_LONGEST_PERIOD = 2048
_SAMPLE_VALUES = 2**20  # that the autocorrelation is estimated from
_LEAST_RISE = 0.3  # of the autocorrelation, from a trough to the peak that counts as a period
_NEARLY = 0.9  # of the highest rise; multiples of the period rise about as much


def period_of(normal: Normal) -> int:
    """In steps, or 0 if the data has no clear one."""
    return _period(_autocorrelation(normal, min(_usual_run(normal) // 2, _LONGEST_PERIOD)))


def default_length(everything: Normal, read: Callable[[int], Normal]) -> tuple[int, Normal]:
    """The length, and the normal data that `read` gives for windows of that length.

    What counts as a gap depends on the length, so it is shortened until it suits the runs between.
    """
    if len(everything.values) < FEWEST_STEPS:
        raise too_little(len(everything.values), FEWEST_STEPS)
    length = _length_for(everything)
    while not np.array_equal((normal := read(length)).edges, everything.edges):
        shorter = _length_for(normal) if len(normal.values) >= FEWEST_STEPS else length // 2
        if not 2 <= shorter < length:
            break
        length = shorter
    return length, normal


def _length_for(normal: Normal) -> int:
    """Twice the root of the number of steps, cut to whole periods if there is a period."""
    steps = len(normal.values)
    length = min(int(2 * math.sqrt(steps)), _LONGEST_WITHOUT_PERIOD)
    if period := period_of(normal):
        length = max(length // period, 1) * period
    return max(min(length, steps // FOLDS, _usual_run(normal) // 3), 2)


def _usual_run(normal: Normal) -> int:
    """Half of the steps are in runs that are at least this long."""
    sizes = np.sort(np.diff(normal.edges))
    return int(sizes[sizes.cumsum().searchsorted(sizes.sum() / 2)])


def _autocorrelation(normal: Normal, longest: int) -> Array:
    """At lags 0 to `longest`, as the mean over channels and runs."""
    total = np.zeros(longest + 1)
    budget = max(_SAMPLE_VALUES // normal.values.shape[1], 4 * longest)
    for start, stop in normal.runs:
        run = normal.values[start:stop][:budget]
        if len(run) > longest:
            run = run - run[0]  # so that a constant channel becomes exactly 0
            run = (run - run.mean(axis=0)) / np.where((spread := run.std(axis=0)) > 0, spread, 1)
            size = fft.next_fast_len(len(run) + longest, real=True)
            power = np.square(np.abs(fft.rfft(run, size, axis=0))).sum(axis=1)
            total += fft.irfft(power, size)[: longest + 1]
            budget -= len(run)
    return total / (total[0] or 1)


def _period(autocorrelation: Array) -> int:
    """The first lag at which it peaks about as far above its lowest so far as anywhere, or 0."""
    rise = autocorrelation.clip(0) - np.minimum.accumulate(autocorrelation).clip(0)
    is_peak = (rise[1:-1] >= rise[:-2]) & (rise[1:-1] > rise[2:])
    lags = np.flatnonzero(is_peak & (rise[1:-1] >= max(_LEAST_RISE, _NEARLY * rise.max()))) + 1
    return int(lags[0]) if len(lags) else 0
