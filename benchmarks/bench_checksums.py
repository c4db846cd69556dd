"""What checking each block costs, against the same process with the checks taken out."""

import pytest

import mtsindex as mts
from benchmarks.report import times
from benchmarks.workspace import searching, timed_queries
from mtsstore.files.arrayfile import ArrayFile

pytestmark = pytest.mark.costs

TURNS = 5  # the two take turns, since the difference is smaller than a machine's drift


@pytest.mark.parametrize("measure", [mts.Eros(), mts.DTW()], ids=["Eros", "DTW"])
def bench_warm_search(workspace, report, monkeypatch, measure):
    workload = workspace.workload("phone").first(200 if measure == mts.Eros() else 30)

    def seconds():
        path = workspace.database(workload)
        return timed_queries(path, searching(measure=measure), workload).seconds

    checked, unchecked = [], []
    for _ in range(TURNS):
        checked.append(seconds())
        with monkeypatch.context() as patch:
            patch.setattr(ArrayFile, "damaged_spans", lambda *_: [])
            unchecked.append(seconds())
    name = f"A warm {type(measure).__name__} `search` on phone, with checksums against without"
    report.cost(name, min(checked) / min(unchecked), times, at_most=1.05)
