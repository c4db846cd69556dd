"""Makes one series of signals that each have their own times, for tables of tags and for EDF."""

from functools import reduce
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.records import Context, Record, listing
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import checked_duration
from mtsindex.series.inputs.series import as_timed_series
from mtsindex.series.inputs.times import Timeline, ticks, usual_interval


def aligned(record: Record, signals: dict[str, tuple[Array, Array]], context: Context) -> None:
    """Give `record` a channel for each signal, which is its times and a column of values.

    Signals whose times differ are resampled, and cut to the time that they all cover.
    """
    record.names, (times, _) = tuple(signals), next(iter(signals.values()))
    others = [name for name, (own, _) in signals.items() if not np.array_equal(own, times)]
    if not others:
        record.times, record.values = times, np.hstack([each for _, each in signals.values()])
        return
    if not context.every:
        intervals = (usual_interval(np.diff(ticks(own))) for own, _ in signals.values())
        least: Any = min(filter(None, intervals), default=1)
        if times.dtype.kind in "Mm":
            least = least * np.array(1, times.dtype.str.replace("M", "m"))[()]
        else:
            least = float(f"{least:.6g}")
        raise context.error(
            f"{listing(others, 6)} and {listing(record.names[:1])} have different times. Pass "
            + option("every", checked_duration("every", least))
            + " or another interval to resample them, or pick some with "
            + option("channels=")
            + "."
        )
    parts = []
    for name, (own, values) in signals.items():
        what = f"{context.file_name}, {listing([name])}"
        values, _, timeline = as_timed_series(
            values, Timeline(own), None, what, context.missing, context.every
        )
        filled = np.zeros(values.shape, bool) if timeline.filled is None else timeline.filled
        parts.append((np.asarray(timeline.times), values, filled))
    record.times = shared = reduce(np.intersect1d, [own for own, _, _ in parts])
    if not len(shared):
        fix = "Pick those that were recorded together with " + option("channels=") + "."
        raise context.error(f"{listing(record.names, 6)} share no time. " + fix)
    if any(len(own) > len(shared) + 1 for own, _, _ in parts):
        context.remark("Only the time that all channels cover was kept.")
    rows = [own.searchsorted(shared) for own, _, _ in parts]
    record.values, filled = (
        np.hstack([part[at][kept] for part, kept in zip(parts, rows, strict=True)]) for at in (1, 2)
    )
    record.filled = filled if filled.any() else None
