"""The worst that merging can make one `add`, and the search after it, wait."""

from time import perf_counter

import pytest

import mtsindex as mts
from benchmarks.report import duration

pytestmark = pytest.mark.costs

# Each load is a little over twice all later ones together, so none merges. Without a bound, the
# single adds would then set off a merge of everything.
LOADS = 100_000, 33_000, 11_000, 3_600, 1_100
SINGLE_ADDS = 8_000


def bench_slowest_single_add(workspace, report):
    workload, dtw = workspace.workload("signs"), mts.DTW()
    items, query, adds, searches = workload.items, workload.queries[0], [], []
    with workspace.scratch() as path, mts.open(path) as db:
        for size in LOADS:
            db.add(items[len(db) : len(db) + size])
        db.add([items[len(db)]])
        db.search(query, measure=dtw)
        for item in items[len(db) : len(db) + SINGLE_ADDS]:
            before, start = set(path.glob("segments/*.seg")), perf_counter()
            db.add([item])
            adds.append(perf_counter() - start)
            if set(path.glob("segments/*.seg")) != before:
                start = perf_counter()
                db.search(query, measure=dtw)
                searches.append(perf_counter() - start)
    name = f"Slowest of {SINGLE_ADDS:,} single adds to {sum(LOADS):,} signs"
    report.cost(name, max(adds), duration, at_most=0.3)
    report.cost("Slowest DTW `search` after one of them", max(searches), duration, at_most=0.3)
