"""Refuses a search for motifs or discords that would take hours. joining.py keeps its pace.

How much the bounds rule out is known only by trying, so the time is projected from recent work.
"""

from collections import deque

from mtsindex.errors import InputError, option
from mtsindex.search.subsequences import runner

_RECENT = 4  # rounds of work. The fastest counts, since another may have compiled a kernel.


class Pace:
    """The processor time of one kind of work, which `cores` share."""

    def __init__(self, steps: int, windows: int, cores: int) -> None:
        self._steps, self._windows, self._cores = steps, windows, cores
        self._spent, self._each = 0.0, deque[float](maxlen=_RECENT)

    def record(self, seconds: float, done: float, left: float) -> None:
        """`done` units of work took `seconds`, and about `left` more must follow."""
        self._spent += seconds
        self._each.append(seconds / max(done, 1))
        projected = min(self._each) * left / self._cores
        is_trusted = len(self._each) == _RECENT and self._spent > runner.TRIAL_SECONDS
        if is_trusted and projected > runner.MOST_SECONDS:
            raise too_much(self._steps, self._windows, f"about {projected / 3600:,.0f} hours")


def too_much(steps: int, windows: int, time: str) -> InputError:
    return InputError(
        f"Comparing {windows:,} windows of {steps:,} steps with each other would take {time}. "
        + ("Choose fewer recordings with " + option("where") + ", or a range of time with ")
        + (option("since") + " and " + option("until") + ". ")
        + "Euclidean distance is far faster than DTW."
    )
