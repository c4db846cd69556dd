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

_MOST_SECONDS = 2 * 3600
_TRIAL_SECONDS = 3.0  # of processor time before a projection is trusted
_THRESHOLD_GAIN = 10  # how much faster a search is assumed to get once it has a threshold


class PlainRunner:
    def __init__(self, threads: int) -> None:
        self.threads = threads

    def expect(self, windows: int, threshold_to_come: bool) -> None:
        """Note that the calls to come are for this many more of the search's windows."""

    def run(self, work: Callable[[Any], Any], parts: Sequence[Any], seconds: float) -> list[Any]:
        return parallel.run(work, parts, self.threads)


class TimedRunner(PlainRunner):
    def __init__(self, threads: int, cores: int, pattern: WindowFilter, windows: int) -> None:
        super().__init__(threads)
        self._cores, self._steps, self._windows = cores, pattern.steps, windows
        self._lock, self._spent, self._begun, self._gain = threading.Lock(), 0.0, 0, 1

    def expect(self, windows: int, threshold_to_come: bool) -> None:
        self._begun += windows
        self._gain = _THRESHOLD_GAIN if threshold_to_come else 1

    def run(self, work: Callable[[Any], Any], parts: Sequence[Any], seconds: float) -> list[Any]:
        times: list[float] = []

        def timed(part: Any) -> Any:
            began = time.thread_time()
            result = work(part)
            with self._lock:
                times.append(min(time.thread_time() - began, 4 * seconds))  # more is compilation
                self._spent += times[-1]
                self._check(self._spent + min(times[-3:]) * (len(parts) - len(times)))
            return result

        return super().run(timed, parts, seconds)

    def _check(self, so_far: float) -> None:
        """`so_far` is the processor time of the windows begun, up to the end of this stage."""
        projected = so_far * max(self._windows / self._begun / self._gain, 1) / self._cores
        if self._spent > _TRIAL_SECONDS and projected > _MOST_SECONDS:
            raise InputError(
                f"Finding a pattern of {self._steps:,} steps among {self._windows:,} windows would "
                f"take about {projected / 3600:,.0f} hours or more, because too few can be ruled "
                f"out. Use a shorter pattern, fewer items ({option('where')}), a small "
                f"{option('max_distance')}, or a faster measure: Euclidean, or DTW with a narrow "
                "band, at the pattern's own length."
            )


def runner_for(pattern: WindowFilter, windows: int, threads: int, cores: int) -> PlainRunner:
    """`threads` share each call, and `cores` the whole search of this many windows."""
    if windows * pattern.seconds / cores > _MOST_SECONDS:
        return TimedRunner(threads, cores, pattern, windows)
    return PlainRunner(threads)
