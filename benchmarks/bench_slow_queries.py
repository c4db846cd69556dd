"""DTW searches that take far longer than the usual one: hard queries, and awkward values."""

from dataclasses import replace

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import duration, times
from benchmarks.workspace import build, searching, timed_queries

pytestmark = pytest.mark.costs

OFFSET = np.float32(1e6)
DTW = searching(measure=mts.DTW())


def bench_slowest_dtw_query(workspace, report, benchmark):
    workload = workspace.workload("phone").first(100)
    ours = timed_queries(workspace.database(workload), DTW, workload, benchmark=benchmark)
    name = f"Slowest of 100 DTW queries on phone, against their median ({duration(ours.seconds)})"
    report.cost(name, ours.slowest / ours.seconds, times, at_most=5, aim=3)


@pytest.mark.parametrize("name", ["wander", "walks"])
def bench_offset_items(workspace, report, name):
    """Bounds in low precision lose their grip if all items must share one scale."""
    workload = workspace.workload(name).first(15)
    usual = timed_queries(workspace.database(workload), DTW, workload)
    items = workload.items.copy()
    items[::3] += OFFSET
    shifted = replace(
        workload, queries=workload.queries + OFFSET, warm_up=workload.warm_up + OFFSET
    )
    with workspace.scratch() as path:
        build(path, items)
        for kind, asked in (("the others", workload), ("those", shifted)):
            ours = timed_queries(path, DTW, asked)
            assert all(np.all((h.ids % 3 == 0) == (asked is shifted)) for h in ours.answers)
            title = f"DTW `search` on {name} with a third of the items offset by 1e6"
            title += f", for queries near {kind}, against no offset"
            report.cost(title, ours.seconds / usual.seconds, times, at_most=2)
