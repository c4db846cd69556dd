"""Costs that need a process of their own: start-up, compiling and private memory."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks import processes
from benchmarks.growth import report_growth
from benchmarks.report import duration, megabytes
from benchmarks.timing import timed_warm

pytestmark = pytest.mark.costs

MILLION = 1_000_000
MEMORY_LIMIT = 500e6
STARTS = 5

FIRST_USE = """
import sys, numpy as np, mtsindex as mts
items = np.random.default_rng(0).normal(size=(2001, 60, 6)).astype(np.float32)
with mts.open(sys.argv[1]) as db:
    db.add(items[1:])
    assert len(db.search(items[0], measure=getattr(mts, sys.argv[2])()).ids) == 10
"""
LOAD = """
import sys, time, pathlib, mtsindex as mts
from benchmarks.workloads import iter_signs
items, start = iter_signs(int(sys.argv[2])), time.perf_counter()
with mts.open(sys.argv[1]) as db:
    db.add(items)
    assert len(db) == int(sys.argv[2])
pathlib.Path(sys.argv[3]).write_text(str(time.perf_counter() - start))
"""
SEARCH = """
import sys, numpy as np, mtsindex as mts
with mts.open(sys.argv[1]) as db:
    for query in np.load(sys.argv[2])[: int(sys.argv[4])]:
        assert len(db.search(query, measure=getattr(mts, sys.argv[3])()).ids) == 10
"""


class Loaded(NamedTuple):
    path: Path
    seconds: float  # of the load alone, without starting the process
    private_bytes: int


def load_signs(path: Path, size: int) -> Loaded:
    clock = path.with_suffix(".seconds")
    finished = processes.python(LOAD, path, size, clock)
    return Loaded(path, float(clock.read_text()), finished.private_bytes)


@pytest.fixture(scope="module")
def queries(workspace) -> Path:
    path = workspace.folder / "queries.npy"
    np.save(path, workspace.workload("signs", 64).queries)
    return path


@pytest.fixture(scope="module")
def million(workspace):
    workspace.database(
        workspace.workload("signs", 20_000)
    )  # so that no kernel is compiled in the load
    with workspace.scratch() as path:
        yield load_signs(path, MILLION)


def bench_help(report, benchmark):
    command = [Path(sys.executable).with_name("mtsindex"), "--help"]
    seconds = timed_warm(processes.run, [command] * STARTS, benchmark).seconds
    report.cost("`mtsindex --help`", seconds, duration, at_most=0.3)


@pytest.mark.parametrize("measure", ["Eros", "DTW"])
def bench_first_use(workspace, report, measure):
    with workspace.scratch() as path, workspace.scratch() as no_kernels:
        no_kernels.mkdir()
        finished = processes.python(FIRST_USE, path, measure, NUMBA_CACHE_DIR=str(no_kernels))
    name = f"First use ever: import, `add`, {measure} `search`, compiling"
    report.cost(name, finished.seconds, duration, at_most=8, aim=4)


@pytest.mark.million
@pytest.mark.table("million")
def bench_new_process(million, queries, report, benchmark):
    def first_answer(measure: str) -> None:
        processes.python(SEARCH, million.path, queries, measure, 1)

    seconds = timed_warm(first_answer, ["Eros"] * STARTS, benchmark).seconds
    name = "New process: import, open a million signs, first Eros answer, exit"
    report.cost(name, seconds, duration, at_most=1.5)


@pytest.mark.million
@pytest.mark.table("million")
@pytest.mark.skipif(sys.platform != "linux", reason="reads RssAnon from /proc")
def bench_private_memory(million, queries, report):
    peaks = {"loading a million signs from an iterator": million.private_bytes}
    for measure, count in (("Eros", 200), ("DTW", 5)):
        finished = processes.python(SEARCH, million.path, queries, measure, count)
        peaks[f"searching them under {measure}"] = finished.private_bytes
    for work, peak in peaks.items():
        report.cost(f"Private memory, {work}", peak, megabytes, at_most=MEMORY_LIMIT)


@pytest.mark.million
@pytest.mark.table("million")
def bench_ten_times_the_items(workspace, million, report):
    with workspace.scratch() as path:
        tenth = load_signs(path, MILLION // 10)
        span = "100,000 to a million signs, generated on the way"
        loads, paths = [tenth.seconds, million.seconds], [tenth.path, million.path]
        report_growth(report, span, loads, paths, workspace.workload("signs", 64))
