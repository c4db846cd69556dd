"""What a round of feedback costs, in plain searches. The ratings are simulated."""

import pytest

import mtsindex as mts
from benchmarks.report import duration, times
from benchmarks.timing import timed
from benchmarks.workspace import searching, timed_queries

pytestmark = pytest.mark.costs

QUERIES, ROUNDS = 10, 5


def _slowest_round(loops: list[mts.Feedback], liked: int) -> float:
    def rate(loop):  # the items have no labels, so a fixed number of each page is liked
        return loop.rate({hit.id: 3 * (at * 7 % 10 < liked) for at, hit in enumerate(loop.hits)})

    return max(timed(rate, loops).seconds for _ in range(ROUNDS))


@pytest.mark.parametrize("liked", [2, 5, 9])
@pytest.mark.parametrize("strategy", ["explore", "paper"])
def bench_feedback_round(workspace, report, strategy, liked):
    workload = workspace.workload("walks")
    path = workspace.database(workload)
    plain = timed_queries(path, searching(), workload).seconds

    with mts.open(path, threads=1) as db:
        loops = [db.feedback(query, strategy=strategy) for query in workload.queries[:QUERIES]]
        seconds = _slowest_round(loops, liked)
    name = (
        f"The slowest of {ROUNDS} `{strategy}` rounds on walks ({duration(seconds)}), "
        f"with {liked} of 10 liked, against a `search`"
    )
    report.cost(name, seconds / plain, times, at_most=30)


def bench_feedback_round_under_an_embedding(workspace, report):
    workload = workspace.workload("walks")
    with mts.open(workspace.database(workload), threads=1) as db:
        measure = mts.learn_measure(db)
        loops = [db.feedback(query, measure=measure) for query in workload.queries[:QUERIES]]
        loops[0].rate({0: 3})  # compiles the kernel
        name = f"The slowest of {ROUNDS} rounds under an embedding, on {len(db):,} walks"
        report.cost(name, _slowest_round(loops, liked=5), duration, at_most=0.1)
