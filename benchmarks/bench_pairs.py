"""`pairs`, against `search_many` with the stored items as its queries."""

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.answers import K
from benchmarks.report import Target
from benchmarks.timing import ROUNDS
from benchmarks.workspace import timed_on

pytestmark = [pytest.mark.speed, pytest.mark.table("pairs")]

CASES = [
    ("auslan", None, "Eros"),
    ("auslan", None, "DTW"),
    ("signs", 50_000, "Eros"),
    ("signs", 50_000, "LogEuclidean"),
    ("walks", 5_000, "DTW"),
    ("walks", 5_000, "Euclidean"),
]


@pytest.mark.parametrize("kind", ["k", "within"])
@pytest.mark.parametrize(("name", "size", "measure_name"), CASES)
def bench_pairs(name, size, measure_name, kind, workspace, report, benchmark):
    workload, measure = workspace.workload(name, size), getattr(mts, measure_name)()
    path, items = workspace.database(workload), workload.items
    asked, searched = {"k": K}, {"k": K + 1}  # a stored query finds itself too
    if kind == "within":
        with mts.open(path) as db:
            limit = np.median(db.pairs(measure=measure, k=1).distances)
        asked, searched = {"within": limit}, {"k": len(items), "max_distance": limit}

    def pairs(db, _):
        return db.pairs(measure=measure, **asked)

    def search_many(db, queries):
        return db.search_many(queries, measure=measure, **searched)

    ours = timed_on(path, pairs, [items] * ROUNDS, benchmark=benchmark)
    theirs = timed_on(path, search_many, [items] * ROUNDS)
    expected = []
    for first, hits in enumerate(theirs.answers[0]):
        others = [hit for hit in hits if (hit.id != first if kind == "k" else hit.id > first)]
        expected += [(first, hit.id, hit.distance) for hit in others[: asked.get("k")]]
    assert list(ours.answers[0]) == expected
    report.speed(
        f"{measure_name} `pairs({kind}=)`",
        "our `search_many`",
        f"{name}, {len(items):,} items",
        Target(1.2, 1.8) if (measure_name, kind) == ("DTW", "k") else Target(must=1),
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=timed_on(path, pairs, [items] * ROUNDS, threads=None).seconds,
    )
