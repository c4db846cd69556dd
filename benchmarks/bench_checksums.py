"""What checking each block costs, against the same process with the checks taken out."""

import pytest

import mtsindex as mts
from benchmarks.report import times
from benchmarks.timing import timed_warm
from mtsstore.files.arrayfile import ArrayFile

pytestmark = pytest.mark.costs

TURNS = 5  # the two take turns, since the difference is smaller than a machine's drift


@pytest.mark.parametrize("measure", [mts.Eros(), mts.DTW()], ids=["Eros", "DTW"])
def bench_warm_search(workspace, report, monkeypatch, measure):
    workload = workspace.workload("phone")

    def seconds():
        with mts.open(workspace.database(workload), threads=1) as db:
            return timed_warm(lambda x: db.search(x, measure=measure), workload.queries).seconds

    checked, unchecked = [], []
    for _ in range(TURNS):
        checked.append(seconds())
        with monkeypatch.context() as patch:
            patch.setattr(ArrayFile, "damaged_spans", lambda *_: [])
            unchecked.append(seconds())
    name = f"A warm {type(measure).__name__} `search` on phone, with checksums against without"
    report.cost(name, min(checked) / min(unchecked), times, at_most=1.05)
