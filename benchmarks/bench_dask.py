"""A local Dask cluster: two workers against one, and the costs of a million items."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from statistics import median
from time import perf_counter

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import mtsindex as mts
from benchmarks import processes, workloads
from benchmarks.answers import IDENTICAL, K, assert_same_neighbours
from benchmarks.bench_processes import MEMORY_LIMIT, MILLION, SEARCH, STARTS
from benchmarks.report import duration, megabytes, times
from benchmarks.timing import ROUNDS, timed_warm
from benchmarks.workspace import searching, timed_queries
from mtsindex.dask import add, search_many

pytestmark = pytest.mark.costs

BLOCK_ITEMS = 5_000  # 25 MB of signs
ESTIMATED_ITEMS = (10**8, 10**9)
ESTIMATED_WORKERS = 100
BATCHES = {"Eros": 200, "DTW": 20}

CLIENT = """
import sys, time, pathlib, numpy as np, distributed, mtsindex as mts
from benchmarks.bench_dask import signs
from mtsindex.dask import add, search_many
with distributed.Client(sys.argv[1]) as client:
    source, start = signs(int(sys.argv[3])), time.perf_counter()
    assert len(add(client, sys.argv[2], source)) == len(source)
    pathlib.Path(sys.argv[2] + ".seconds").write_text(str(time.perf_counter() - start))
    for measure in (mts.Eros(), mts.DTW()):
        search_many(client, sys.argv[2], np.load(sys.argv[4])[:4], measure=measure)
"""


@contextmanager
def cluster_of(workers: int) -> Iterator[Client]:
    """Processes of one thread each, with the kernels of a load and a search loaded."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        # Dask leaves this set here too, and it would halve the speed of processes started later.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        client.run(_warm)
        yield client


def _warm() -> None:
    with mts.open(None) as db:
        db.warm(mts.Eros())
        db.warm(mts.DTW())


def signs(size: int) -> da.Array:
    """The workload as an array whose blocks the workers read from its file."""
    items = workloads.load("signs", size).items
    chunks = da.core.normalize_chunks((BLOCK_ITEMS, -1, -1), items.shape)
    return da.map_blocks(_block, size, chunks=chunks, meta=items[:0])


def _block(size: int, block_info: dict) -> np.ndarray:
    return workloads.load("signs", size).items[slice(*block_info[None]["array-location"][0])]


def _timed_batch(client: Client, path, batches: workloads.Workload, measure: mts.Measure):
    def search(batch):
        return search_many(client, path, batch, K, measure=measure)

    return timed_warm(search, batches.queries, warm_up=batches.warm_up)


def bench_two_workers_load(workspace, report):
    source = signs(len(workspace.workload("signs").items))

    def load(client: Client) -> float:
        with workspace.scratch() as path:
            start = perf_counter()
            assert len(add(client, path, source)) == len(source)
            return perf_counter() - start

    seconds = []
    for workers in (1, 2):
        with cluster_of(workers) as client:
            seconds.append(median(load(client) for _ in range(ROUNDS)))
    _report_ratio(report, "`add` of signs", *seconds)


def bench_two_workers_dtw(workspace, report):
    workload = workspace.workload("walks")
    path, seconds = workspace.database(workload), []
    with mts.open(path) as db:
        expected = db.search_many(workload.queries, K)
    for workers in (1, 2):
        with cluster_of(workers) as client:
            timed = _timed_batch(client, path, workload.in_batches(), mts.DTW())
        assert_same_neighbours(timed.answers[0], expected, IDENTICAL)
        seconds.append(timed.seconds)
    _report_ratio(report, "DTW `search_many` on walks", *seconds)


def _report_ratio(report, work: str, one: float, two: float) -> None:
    name = f"Two Dask workers ({duration(two)}) against one ({duration(one)}), {work}"
    report.cost(name, one / two, times, at_least=1.6)


@pytest.mark.million
@pytest.mark.table("dask-million")
@pytest.mark.skipif(sys.platform != "linux", reason="reads RssAnon from /proc")
def bench_a_million_on_two_workers(workspace, report):
    workload, query_file = (
        workspace.workload("signs", MILLION),
        workspace.folder / "dask-queries.npy",
    )
    np.save(query_file, workload.queries)
    with workspace.scratch() as path:
        with cluster_of(2) as client:
            arguments = client.scheduler.address, path, MILLION, query_file
            peaks = _peaks(client, lambda: processes.python(CLIENT, *arguments))
            batches = _batch_seconds(client, path, workload)
            lone = timed_warm(
                lambda q: search_many(client, path, [q], K),
                workload.queries[:20],
                warm_up=workload.warm_up[:20],
            )
        load = float(path.with_name(f"{path.name}.seconds").read_text())
        with mts.open(path) as db:
            info = db.info()
        first = timed_warm(
            lambda _: processes.python(SEARCH, path, query_file, "Eros", 1), [None] * STARTS
        )
        embedded = timed_queries(path, searching(), workload)

    def cost(name: str, *figure, **target) -> None:
        report.cost(f"A million signs on two Dask workers: {name}", *figure, **target)

    payload = workload.items.nbytes + MILLION * info.channels**2 * np.dtype(np.float32).itemsize
    cost(f"load, into {info.segments} segments", load, duration)
    for process, peak in peaks.items():
        cost(f"private memory of {process}", peak, megabytes, at_most=MEMORY_LIMIT)
    cost("disk against raw values + eigenvectors", info.disk_bytes / payload, times, at_most=1.25)
    cost("first embedded answer in a new process", first.seconds, duration, at_most=1.5)
    cost("embedded Eros `search`", embedded.seconds, duration)
    cost("a lone Eros query", lone.seconds, duration)
    for name, seconds in batches.items():
        cost(f"{name} query in a batch of {BATCHES[name]}", seconds, duration)
    _report_estimates(report, info, load, batches)


def _peaks(client: Client, work) -> dict[str, int]:
    """The most private memory of a client process, and of any worker while that runs."""
    pids, peak = [nanny.pid for nanny in client.cluster.workers.values()], 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while wait([running], processes.POLL_SECONDS).not_done:
            peak = max(peak, *map(processes.private_bytes, pids))
    return {"the client": running.result().private_bytes, "a worker": peak}


def _batch_seconds(client: Client, path, workload: workloads.Workload) -> dict[str, float]:
    """A query's time under each measure. The answers must be the embedded ones."""
    seconds = {}
    for name, count in BATCHES.items():
        measure = getattr(mts, name)()
        timed = _timed_batch(client, path, workload.in_batches(count), measure)
        with mts.open(path) as db:
            assert timed.answers[0] == db.search_many(workload.queries[:count], K, measure=measure)
        seconds[name] = timed.seconds / count
    return seconds


def _report_estimates(report, info: mts.Info, load: float, batches: dict[str, float]) -> None:
    """The costs on two workers, scaled in proportion to more items and workers."""
    times_taken = {"Load": load} | {f"{name} query, in a batch": s for name, s in batches.items()}
    sizes = {"Disk": info.disk_bytes, "DTW cache": info.cache_bytes}
    for items in ESTIMATED_ITEMS:
        growth = items / info.items
        costs = {n: duration(2 * s * growth / ESTIMATED_WORKERS) for n, s in times_taken.items()}
        costs |= {name: f"{size * growth / 1e12:.2g} TB" for name, size in sizes.items()}
        for name, cost in costs.items():
            names = {f"Cost on {ESTIMATED_WORKERS} workers": name}
            report.add("dask-estimates", names, {f"Estimate: {items:,} items": cost})
