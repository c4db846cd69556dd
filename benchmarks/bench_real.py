"""Every public data set as it is, against the fastest peer. No setting was chosen on these rows.

A fifth of a set, or 50 items at most, is held out as queries. Where lengths differ, Euclidean
distance resamples to the mean length, and DTW takes each series at its own.
"""

import numpy as np
import pytest

from benchmarks.race import Race
from benchmarks.report import Target
from benchmarks.workloads import public_names

pytestmark = [pytest.mark.speed, pytest.mark.table("real")]

DTW_QUERIES = 10
LONGEST_FOR_DTW = 5_000  # steps; on whole recordings, a peer takes many seconds a query


@pytest.mark.parametrize("name", public_names())
def bench_real(workspace, report, name):
    workload, race = workspace.workload(name), Race(workspace, report)
    lengths, channels = [len(item) for item in workload.items], workload.items[0].shape[1]
    steps = "–".join(f"{each:,}" for each in sorted({min(lengths), max(lengths)}))
    label = f"{name}, {len(lengths):,} × {steps} × {channels}"
    if max(lengths) <= LONGEST_FOR_DTW:
        race.dtw(workload.first(DTW_QUERIES), Target(), label=label)
    if channels > 1:
        race.eros(workload, Target(), label=label)
    length = round(np.mean(lengths)) if isinstance(workload.items, list) else None
    race.euclidean(workload, Target(), length, label=label)
