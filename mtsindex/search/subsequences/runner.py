"""Runs the slow calls of a window search, and refuses a `find` that would take hours.

How much the lower bounds rule out is known only by trying, so the time is projected from the first
seconds of work. A search that is short enough with no pruning at all is never timed.
"""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from mtsindex.errors import InputError, option
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime import parallel

MOST_SECONDS = 2 * 3600
TRIAL_SECONDS = 2.0  # of processor time before a projection is trusted
_MODEL_ERROR = 4  # a call may take this many times as long as `WindowFilter.seconds` says


def may_take_hours(pattern: WindowFilter, windows: int, cores: int) -> bool:
    return _MODEL_ERROR * windows * pattern.seconds / cores > MOST_SECONDS


class PlainRunner:
    def __init__(self, threads: int) -> None:
        self.threads = threads

    def begin(self, windows: int) -> None:
        """Note that the calls to come are for this many more of the search's windows."""

    def run(self, work: Callable[[Any], Any], parts: Sequence[Any], seconds: float) -> list[Any]:
        return parallel.run(work, parts, self.threads)


class TimedRunner(PlainRunner):
    """`threads` share each call, and `cores` the whole search of this many `windows`."""

    def __init__(self, threads: int, cores: int, steps: int, windows: int) -> None:
        super().__init__(threads)
        self._cores, self._steps, self._windows = cores, steps, windows
        self._lock, self._spent, self._begun = threading.Lock(), 0.0, 0

    def begin(self, windows: int) -> None:
        self._begun += windows

    def run(self, work: Callable[[Any], Any], parts: Sequence[Any], seconds: float) -> list[Any]:
        times: list[float] = []

        def timed(part: Any) -> Any:
            began = time.thread_time()
            result = work(part)
            taken = min(time.thread_time() - began, _MODEL_ERROR * seconds)  # more is compilation
            with self._lock:
                times.append(taken)
                self._spent += taken
                self._check(self._spent + min(times[-3:]) * (len(parts) - len(times)))
            return result

        return super().run(timed, parts, seconds)

    def _check(self, so_far: float) -> None:
        """`so_far` is the processor time of the windows begun, up to the end of this stage."""
        projected = so_far * max(self._windows / self._begun, 1) / self._cores
        if self._spent > TRIAL_SECONDS and projected > MOST_SECONDS:
            raise InputError(
                f"Finding a pattern of {self._steps:,} steps among {self._windows:,} windows would "
                f"take about {projected / 3600:,.0f} hours, because too few can be ruled out. "
                "Use a shorter pattern, search fewer items with "
                + option("where")
                + ", give a small "
                + option("max_distance")
                + ", or use Euclidean or a narrow DTW band, at the pattern's own length."
            )
