"""A repeated search on some channels, against a database that holds only those."""

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.answers import IDENTICAL, assert_same_neighbours
from benchmarks.report import times
from benchmarks.workloads import Workload
from benchmarks.workspace import searching, timed_queries

pytestmark = pytest.mark.costs

CHOSEN = list(range(11, 17))  # where the right hand is, and how it is turned
ITEMS = 50_000


@pytest.mark.parametrize("name", ["Eros", "LogEuclidean", "DTW", "Euclidean"])
def bench_channel_subset(name, workspace, report, benchmark):
    workload, measure = workspace.workload("signs", ITEMS), getattr(mts, name)
    work = searching(measure=measure(channels=CHOSEN))
    subset = timed_queries(workspace.database(workload), work, workload, benchmark=benchmark)
    parts = workload.items, workload.queries, workload.warm_up
    narrow = Workload("narrow signs", *(np.ascontiguousarray(x[:, :, CHOSEN]) for x in parts))
    alone = timed_queries(workspace.database(narrow), searching(measure=measure()), narrow)
    assert_same_neighbours(subset.answers, alone.answers, IDENTICAL)
    report.cost(
        f"{name} search on 6 of 22 channels, over that in a database of the 6 (signs, {ITEMS:,})",
        subset.seconds / alone.seconds,
        times,
        at_most=1.25,
    )
