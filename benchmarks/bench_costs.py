"""Costs that can be measured in this process: overhead, threads, disk, changes, filters, growth."""

import os
from functools import partial

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.answers import FLOAT32, IDENTICAL, assert_same_neighbours
from benchmarks.growth import report_growth
from benchmarks.peers.numpy_eros import ErosScan
from benchmarks.peers.spectra import covariances
from benchmarks.report import duration, megabytes, times
from benchmarks.timing import timed, timed_warm
from benchmarks.workspace import build, searching, searching_many, timed_queries

pytestmark = pytest.mark.costs

SINGLE_ADDS = 10_000
IDS_PER_DELETE = 100
DTW_QUERIES = 32


def bench_fixed_cost(workspace, report, benchmark):
    workload = workspace.workload("signs", 64)
    with workspace.copy(workload) as path:
        with mts.open(path) as db:
            db.compact()  # so few items might otherwise stay unsealed, which is another code path
        search = timed_queries(path, searching(), workload, benchmark=benchmark)
    eigh = timed_warm(np.linalg.eigh, covariances(workload.queries))
    name = f"Fixed cost: a `search` of 64 signs, less `eigh` ({duration(eigh.seconds)})"
    report.cost(name, search.seconds - eigh.seconds, duration, at_most=100e-6)


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("name", "call"), [("signs", "search_many"), ("walks", "search_many"), ("walks", "search")]
)
def bench_two_threads(workspace, report, benchmark, name, call):
    workload = workspace.workload(name)
    measure = "DTW" if name == "walks" else "Eros"
    count = DTW_QUERIES if measure == "DTW" else len(workload.queries)
    path, work, asked = workspace.database(workload), searching(), workload.first(count)
    if call == "search_many":
        work, asked = searching_many, workload.in_batches(count)
    one = timed_queries(path, work, asked)
    two = timed_queries(path, work, asked, threads=2, benchmark=benchmark)
    answers = [run.answers if call == "search" else run.answers[-1] for run in (one, two)]
    assert_same_neighbours(*answers, IDENTICAL)
    title = f"Two threads against one: {measure} `{call}` on {name}"
    report.cost(title, one.seconds / two.seconds, times, at_least=1.7)


def bench_disk(workspace, report):
    workload = workspace.workload("signs")
    with workspace.scratch() as path, mts.open(path) as db:
        db.add(workload.items)
        db.compact()
        db.search(workload.queries[0], measure=mts.DTW())
        dtw_cache = db.info().cache_bytes
        db.search(workload.queries[0], measure=mts.Eros())
        info = db.info()
    count, _, channels = workload.items.shape
    payload = workload.items.nbytes + count * channels**2 * np.dtype(np.float32).itemsize
    name = f"Disk on signs ({megabytes(info.disk_bytes)}) against raw values + float32 eigenvectors"
    report.cost(name, info.disk_bytes / payload, times, at_most=1.25)
    report.cost("Caches on signs, after an Eros and a DTW search", info.cache_bytes, megabytes)
    name = "DTW cache on signs, against the raw float32 values"
    report.cost(name, dtw_cache / workload.items.nbytes, times, at_most=0.7)


def bench_search_after_changes(workspace, report, benchmark):
    workload = workspace.workload("signs")
    items, count = workload.items, len(workload.items)
    deleted, kept = np.split(np.random.default_rng(0).permutation(count), [count // 10])
    kept.sort()
    with workspace.scratch() as changed, workspace.scratch() as fresh:
        build(changed, items[:-SINGLE_ADDS])
        with mts.open(changed) as db:
            adds = timed(db.add, items[-SINGLE_ADDS:, None])
            for start in range(0, len(deleted), IDS_PER_DELETE):
                db.delete(deleted[start : start + IDS_PER_DELETE])
        build(fresh, items[kept], ids=kept)
        after = timed_queries(changed, searching(), workload, benchmark=benchmark)
        bulk = timed_queries(fresh, searching(), workload)
    assert_same_neighbours(after.answers, bulk.answers, IDENTICAL)
    name = (
        f"Eros `search` on signs after {SINGLE_ADDS:,} single adds and 10% deletes, against a load"
    )
    report.cost(name, after.seconds / bulk.seconds, times, at_most=2)
    report.cost("One of those adds", adds.seconds, duration)


@pytest.mark.parametrize("measure", [mts.Eros(), mts.DTW()], ids=repr)
def bench_first_search_after_an_add(workspace, report, measure):
    walks = np.random.default_rng(0).standard_normal((2150, 64, 128), np.float32).cumsum(axis=1)
    stored, (added, firsts, laters) = walks[:2000], np.split(walks[2000:], 3)
    ratios = []
    with workspace.scratch() as path:
        build(path, stored)
        with mts.open(path, threads=1) as db:
            search = partial(db.search, measure=measure)
            search(stored[0])
            for item, first, later in zip(added, firsts, laters, strict=True):
                db.add(item[None])
                seconds = timed(search, [first]).seconds
                ratios.append(seconds / timed(search, [later, *stored[:8] + 1]).seconds)
    name = f"First {type(measure).__name__} search after a single add, at 128 channels"
    report.cost(f"{name}, against a later one", float(np.median(ratios)), times, at_most=3)


def bench_filters(workspace, report):
    workload = workspace.workload("signs")
    draws = np.random.default_rng(0).permutation(len(workload.items))
    scan = ErosScan(workspace.spectra(workload))
    with workspace.scratch() as path:
        build(path, workload.items, metadata=[{"draw": draw} for draw in draws.tolist()])
        unfiltered = timed_queries(path, searching(), workload)
        for share in (0.5, 0.01, 0.0001):
            limit = round(share * len(draws))
            filtered = timed_queries(path, searching(where={"draw": {"$lt": limit}}), workload)
            expected = [scan.search(query, draws >= limit) for query in workload.queries[:10]]
            assert_same_neighbours(filtered.answers[: len(expected)], expected, FLOAT32)
            name = f"A repeated filter that passes {share * 100:g}% of signs, against none"
            report.cost(name, filtered.seconds / unfiltered.seconds, times, at_most=1.5)


def bench_ten_times_the_items(workspace, report):
    large = workspace.workload("signs")
    small = workspace.workload("signs", len(large.items) // 10)
    loads = [workspace.load_seconds(workload) for workload in (small, large)]
    paths = [workspace.database(workload) for workload in (small, large)]
    report_growth(
        report, f"{len(small.items):,} to {len(large.items):,} signs", loads, paths, large
    )
