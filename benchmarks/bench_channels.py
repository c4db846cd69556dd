"""A repeated search on some channels, against a database that holds only those."""

import pytest

import mtsindex as mts
from benchmarks.answers import IDENTICAL, assert_same_neighbours
from benchmarks.report import times
from benchmarks.workspace import build, searching, timed_on

pytestmark = pytest.mark.costs

CHOSEN = list(range(11, 17))  # where the right hand is, and how it is turned
ITEMS = 50_000


@pytest.mark.parametrize("name", ["Eros", "LogEuclidean", "DTW", "Euclidean"])
def bench_channel_subset(name, workspace, report, benchmark):
    workload, measure = workspace.workload("signs", ITEMS), getattr(mts, name)
    work = searching(measure=measure(channels=CHOSEN))
    subset = timed_on(
        workspace.database(workload), work, list(workload.queries), benchmark=benchmark
    )
    with workspace.scratch() as path:
        build(path, workload.items[:, :, CHOSEN])
        queries = [query[:, CHOSEN].copy() for query in workload.queries]
        alone = timed_on(path, searching(measure=measure()), queries)
    assert_same_neighbours(subset.answers, alone.answers, IDENTICAL)
    report.cost(
        f"{name} search on 6 of 22 channels, over that in a database of the 6 (signs, {ITEMS:,})",
        subset.seconds / alone.seconds,
        times,
        at_most=1.25,
    )
