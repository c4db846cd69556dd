"""How much of each workload a search skips, by measure, method, k and bound."""

import pytest

import mtsindex as mts
from benchmarks.answers import IDENTICAL, assert_same_neighbours
from benchmarks.workloads import AUSLAN_MEAN_LENGTH, SIZES

pytestmark = pytest.mark.pruning

QUERIES = 20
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
    for measure in METHODS
    if not (name == "walks" and measure in NEED_CHANNELS)
]
CASES.insert(3, pytest.param("auslan", "DTW", AUSLAN_MEAN_LENGTH, id="auslan_57-DTW"))


@pytest.mark.parametrize(("name", "kind", "length"), CASES)
def bench_pruning(workspace, report, name, kind, length):
    workload = workspace.workload(name)
    measure = getattr(mts, kind)(**({"length": length} if length else {}))
    label = f"{kind}, length {length}" if length else kind
    queries = workload.queries[:QUERIES]
    # One thread, since the counts depend on when threads learn each other's best distances.
    with mts.open(workspace.database(workload), threads=1) as db:
        for k in (1, 10, 100):
            answers = {
                method: [db.search(query, k, measure=measure, method=method) for query in queries]
                for method in METHODS[kind]
            }
            for method, found in answers.items():
                assert_same_neighbours(found, answers["auto"], IDENTICAL)
                report.pruning(name, label, method, k, [hits.stats for hits in found])
