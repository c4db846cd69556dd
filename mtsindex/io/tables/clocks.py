"""Tells by its values whether a column is a clock or a counter, for roles.py.

A clock rises. It may also stand still (it is coarse), jump (rows were dropped) or fall back to
its start (it wraps around). A measurement can rise throughout too, such as the position of a
person who walks, but its slope changes smoothly, whereas a clock's is constant but for jitter.
A heating curve may be as steady as a clock, so roles.py asks for one more sign, such as `counts`.
"""

import numpy as np

from mtsindex.runtime.arrays import Array

LEAST_ROWS = 8  # fewer could rise evenly by chance
_UNIX_TIMES = 1e9, 2.2e9  # 2001 to 2039, in seconds
_LONG = 32  # rows in which no channel of the JapaneseVowels or CMU gait recordings is steady
# The spread of steps allowed for each step seen, and the correlation allowed between neighbours.
# Wider limits take channels of the JapaneseVowels and CMU gait recordings for clocks.
_SPREAD, _JITTER = 0.015, 0.25
_SLIPS = 50  # rises for each row that may arrive out of order


def may_be_clocks(values: Array) -> Array:
    """A quick test of all the columns of a (row, column) array, which no clock fails."""
    rises, falls = (values[1:] > values[:-1]).sum(0), (values[1:] < values[:-1]).sum(0)
    return np.flatnonzero((rises > 2 * falls) | (falls > 2 * rises))  # or rows are newest first


def is_clock(values: Array, hint: str | None = None) -> bool:
    """Less is asked of a column whose name suggests it."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    rising = np.flatnonzero(steps > 0)
    if not len(rising):
        return hint == "counter" and not steps.any()
    rises, low = steps[rising], values.min()
    restarts = (-steps >= _median(rises)) & (values[1:] <= low + np.ptp(values) / 4)
    if hint is None:
        restarts &= -steps >= 3 * _median(rises)
    wraps = int(restarts.sum())
    if np.count_nonzero(steps < 0) - wraps > len(rises) / _SLIPS:
        return False
    if hint == "counter":
        return wraps <= len(rises)
    if hint == "maybe time" or (_is_unix_time(values) and not wraps and len(values) >= LEAST_ROWS):
        return 3 * wraps <= len(rises)
    if hint == "letter":
        return (
            3 * wraps <= len(rises) and 2 * len(rises) > len(steps) and not _is_smooth(rises, 0.55)
        )
    enough = len(rises) >= LEAST_ROWS - 1 and 4 * wraps <= len(rises)
    may_jitter = bool(low >= -_median(rises))  # a host's clock is never negative
    return enough and _is_steady(rises, may_jitter) and _is_steady(np.diff(rising), True)


def counts(values: Array, times: Array | None) -> bool:
    """Whether a steady column counts by one, is a Unix time, or is `times` in another unit."""
    steps = np.abs(np.nan_to_num(np.diff(values)))
    if _is_unix_time(values) or (_median(steps[steps > 0]) == 1 and not (steps % 1).any()):
        return True
    if times is None or not (ticks := np.abs(np.diff(times))).any():
        return False
    moved = (steps > 0) & (ticks > 0)
    ratio = _median(steps[moved] / ticks[moved]) if moved.any() else 0
    return any(abs(ratio / unit - 1) < 0.02 for unit in 1000.0 ** np.arange(-3, 4))


def is_beyond_chance(values: Array) -> bool:
    """Whether a steady column is too long, or its steps too even, to be so by chance."""
    steps = np.diff(values)
    return len(values) >= _LONG or _median(np.abs(steps - _median(steps))) <= _median(steps) / 100


def _is_unix_time(values: Array) -> bool:
    low = np.nanmin(values)
    return any(_UNIX_TIMES[0] < low / unit < _UNIX_TIMES[1] for unit in (1, 1e3, 1e6, 1e9))


def counts_in_any_order(values: Array) -> bool:
    steps = np.diff(np.sort(values))
    return len(values) >= LEAST_ROWS and bool(0 < steps.max() <= 1.1 * steps.min())


def _median(values: Array) -> float:
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


def _is_steady(steps: Array, may_jitter: bool) -> bool:
    """Nearly all steps are whole multiples of the least, or else most are near the usual one."""
    multiples = steps / steps.min()
    if np.mean((np.abs(multiples - multiples.round()) < 0.002) & (multiples < 5.5)) > 0.8:
        return not _is_smooth(steps, 0.55)
    spread = _median(np.abs(steps / _median(steps) - 1))
    return (
        may_jitter and spread <= min(0.5, _SPREAD * len(steps)) and not _is_smooth(steps, _JITTER)
    )


def _is_smooth(steps: Array, most_correlation: float) -> bool:
    """Whether the slope changes gradually: each step is like the last, or their sum drifts."""
    shares = steps / _median(steps)
    shares = shares[shares < 1.5]  # the others span dropped rows
    shares -= shares.mean()
    squares = float(shares @ shares)
    if squares < 1e-6 * len(shares):
        return False
    drift = np.ptp(shares.cumsum())  # jitter alone gives about 1.25 √squares, and rarely 2.2
    return bool(shares[1:] @ shares[:-1] > most_correlation * squares or drift > 2.2 * squares**0.5)
