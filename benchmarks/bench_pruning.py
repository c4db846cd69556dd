"""How much of each workload a search skips, by measure, method, k and bound."""

import pytest

import mtsindex as mts
from benchmarks.answers import IDENTICAL, assert_same_neighbours
from benchmarks.workloads import AUSLAN_MEAN_LENGTH, SIZES

pytestmark = pytest.mark.pruning

QUERIES, KS = 20, (1, 10, 100)
METHODS = {
    "Eros": ("tree", "scan", "auto"),
    "LogEuclidean": ("auto",),
    "DTW": ("auto",),
    "Euclidean": ("auto",),
}
NEED_CHANNELS = ("Eros", "LogEuclidean")
CASES = [
    pytest.param(name, measure, None, id=f"{name}-{measure}")
    for name in SIZES
    if name != "short_walks"
    for measure in METHODS
    if not (name == "walks" and measure in NEED_CHANNELS)
]
CASES.insert(3, pytest.param("auslan", "DTW", AUSLAN_MEAN_LENGTH, id="auslan_57-DTW"))


def share(counts: list, stats: list) -> str:
    return f"{sum(counts) / sum(each.items for each in stats):.2%}"


def by_bound(stats: list) -> str:
    bounds = dict.fromkeys(bound for each in stats for bound in each.bounds)
    shares = {bound: share([s.bounds.get(bound, 0) for s in stats], stats) for bound in bounds}
    return ", ".join(f"{bound} {discarded}" for bound, discarded in shares.items())


@pytest.mark.parametrize(("name", "kind", "length"), CASES)
def bench_pruning(workspace, report, name, kind, length):
    workload = workspace.workload(name)
    measure = getattr(mts, kind)(**({"length": length} if length else {}))
    label = f"{kind}, length {length}" if length else kind
    queries = workload.queries[:QUERIES]
    # One thread, since the counts depend on when threads learn each other's best distances.
    with mts.open(workspace.database(workload), threads=1) as db:
        found = {
            (method, k): [db.search(query, k, measure=measure, method=method) for query in queries]
            for method in METHODS[kind]
            for k in KS
        }
    for method in METHODS[kind]:
        figures = {}
        for k in KS:
            assert_same_neighbours(found[method, k], found["auto", k], IDENTICAL)
            stats = [hits.stats for hits in found[method, k]]
            figures[f"k = {k}"] = share([each.pruned * each.items for each in stats], stats)
        figures["Discarded by each bound, k = 10"] = by_bound([h.stats for h in found[method, 10]])
        report.add("pruning", {"Workload": name, "Measure": label, "Method": method}, figures)
