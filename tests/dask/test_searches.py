"""Searches on a cluster of two worker processes, against the embedded database."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import get_worker

import mtsindex as mts
from mtsindex.dask import add, search_many, searching
from mtsindex.dask.assignment import Assignment
from mtsindex.dask.jobs import Jobs
from mtsstore import Files, Limits
from tests.dask.support import ITEMS, bag_of, segment_files
from tests.storage.public import Unsynced, open_db
from tests.support import generators
from tests.support.compare import DEFAULT_TWINS, assert_nearest
from tests.support.measures import PeakScaled, one_sided

pytestmark = pytest.mark.xdist_group("dask")

QUERIES = [series + 0.01 for series in ITEMS[:7]]
MEASURES = [
    None,
    mts.Eros("raw", "min", channels=[3, 0, 1]),
    mts.Eros(aggregate="max", normalize=True),
    mts.DTW(),
    mts.DTW(length="mean", channels=[4, 3, 2, 1, 0], scale=[1, 2, 3, 4, 5]),
    mts.Euclidean(),
    mts.LogEuclidean(),
    mts.Eros(scale="auto", channels=[3, 0, 1]),
    mts.SPCA(),
    mts.WSSVD(),
]


@pytest.fixture(scope="module")
def filled(cluster, tmp_path_factory):
    """Segments of unequal size, deletions, and rows that are still in the catalog."""
    cluster.wait_for_workers(2, timeout=60)  # an earlier test may have killed one
    path = tmp_path_factory.mktemp("filled") / "filled.mts"
    with mts.open(path) as db:  # deleting later would merge the segments
        db.add(ITEMS[700:], labels=["first"] * 300)
        db.delete(range(1, 300, 7))
        db.add(ITEMS[900:905], labels=["late"] * 5)
        db.delete([0])
    for start, stop in ((0, 600), (600, 900)):
        series = [each[: len(each) - number % 4] for number, each in enumerate(ITEMS[start:stop])]
        numbers = range(start, stop)
        metadata = [{"n": number} for number in numbers]
        add(cluster, path, bag_of(series, 2), labels=[n % 3 for n in numbers], metadata=metadata)
    with mts.open(path, readonly=True) as db:
        assert db.info().segments == 6
        yield db


def test_the_stored_measure_is_the_default(client, path):
    add(client, path, bag_of(ITEMS[:60], 2))
    with mts.open(path) as db:
        db.set_default_measure(measure := mts.learn_measure(db))
        expected = db.search_many(QUERIES, measure=measure)
    assert [*map(list, search_many(client, path, QUERIES))] == [*map(list, expected)]


@pytest.mark.parametrize("measure", [mts.Eros(), mts.DTW()], ids=repr)
def test_workers_send_only_k_of_many_ties(client, path, monkeypatch, measure):
    series = np.random.default_rng(0).normal(size=(4000, 8, 3))
    series[1::2] = 0
    add(client, path, bag_of(list(series), 2), ids=np.arange(4000)[::-1])
    received, merge = [], searching.hits_of

    def counting(plan, found):
        received.append(len(found.column("row")))
        return merge(plan, found)

    monkeypatch.setattr(searching, "hits_of", counting)
    results = search_many(client, path, np.zeros((300, 8, 3)), 2, measure=measure)
    assert [hits.ids.tolist() for hits in results] == [[0, 2]] * 300
    assert sum(received) <= 300 * 2 * len(segment_files(path))


@pytest.mark.parametrize("measure", MEASURES, ids=repr)
def test_answers_are_those_of_embedded_search(client, filled, measure):
    near = filled.search(QUERIES[0], 4, measure=measure).distances[-1]
    for options in (
        {},
        {"k": 1, "method": "scan"},
        {"k": 5000},
        {"max_distance": near},
        {"where": {"label": 1, "n": {"$gte": 280}}},
        {"where": {"label": "late"}},
        {"where": {"label": "absent"}},
    ):
        queries = QUERIES[:1] if options.get("k") == 5000 else QUERIES
        found = search_many(client, filled.info().path, queries, measure=measure, **options)
        expected = filled.search_many(queries, measure=measure, **options)
        assert found == expected
        assert [hits.stats.items for hits in found] == [hits.stats.items for hits in expected]


def test_a_fitted_measure_gives_the_same_answers(client, filled, monkeypatch):
    monkeypatch.setattr("mtsindex.learn.embedding.drawing.BANKS", 2)
    options = {"measure": mts.learn_measure(filled, channels=[3, 0]), "where": {"label": 1}}
    found = search_many(client, filled.info().path, QUERIES, **options)
    assert found == filled.search_many(QUERIES, **options)


@pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)
def test_answers_are_those_of_brute_force(client, path, twins):
    items = generators.generate("duplicated", 60)
    add(client, path, bag_of(items, 2))
    scan = twins.scan(items)
    found = search_many(client, path, items[:3], 15, measure=twins.measure)
    for query, hits in zip(items[:3], found, strict=True):
        assert_nearest(hits, scan(query), 15, twins.tolerance)


def test_more_queries_than_one_wave_and_none(client, filled):
    path, queries = filled.info().path, ITEMS + QUERIES * 10
    assert search_many(client, path, queries, 2) == filled.search_many(queries, 2)
    assert search_many(client, path, []) == []


def test_a_threshold_from_one_worker_prunes_on_the_other(client, path):
    far = [series + 100 for series in ITEMS[:400]]
    add(client, path, bag_of(ITEMS[:400] + far, 2))
    # The second of these queries starts on the first worker, whose segment is the near one.
    hits = search_many(client, path, QUERIES[:2], measure=mts.DTW())[1]
    alone = search_many(client, path, QUERIES[1:2], measure=mts.DTW())[0]
    assert hits == alone
    assert hits.stats.refined < alone.stats.refined


@pytest.mark.parametrize("sizes", [[5], [9, 1], [3, 3, 3, 3], [1, 100, 7, 20, 20]])
@pytest.mark.parametrize("threads", [[1], [1, 1], [2, 1, 4]])
def test_every_segment_is_searched_once_and_loads_are_even(sizes, threads):
    searched, loads = np.zeros((500, len(sizes)), int), np.zeros(len(threads))
    first, second = Assignment(sizes, threads).rounds(500, range(len(sizes)))
    for worker, segments, queries in first + second:
        searched[np.ix_(queries, segments)] += 1
        loads[worker] += len(queries) * sum(sizes[at] for at in segments)
    assert (searched == 1).all()
    assert sorted(query for share in first for query in share.queries) == list(range(500))
    np.testing.assert_allclose(loads / loads.sum(), np.divide(threads, sum(threads)), atol=0.01)


def test_workers_keep_their_segments_and_never_open_the_catalog(client, path):
    def mapped(folder):
        lines = Path("/proc/self/maps").read_text().splitlines()
        opened = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        return sorted({Path(each).name for each in lines + opened if folder in each})

    if not Path("/proc/self/maps").exists():
        pytest.skip("reads /proc")
    add(client, path, bag_of(ITEMS[:200], 2))
    search_many(client, path, QUERIES[:1])
    homes = client.run(mapped, str(path))
    assert sorted(homes.values()) == [[name] for name in segment_files(path)]
    search_many(client, path, QUERIES[:1], measure=mts.DTW())
    assert client.run(mapped, str(path)) == homes


def test_the_client_decomposes_no_item_for_the_weights(client, path, monkeypatch):
    add(client, path, bag_of(ITEMS[:200], 2))
    measure = mts.Eros(channels=[0, 2])
    with mts.open(path, readonly=True) as db:
        expected = db.search_many(QUERIES, measure=measure)
    monkeypatch.setattr("mtsindex.database.stored._StoredData", None)
    assert search_many(client, path, QUERIES, measure=measure) == expected


def test_searches_see_later_writes_and_a_replaced_folder(client, path):
    mts.open(path).close()
    assert [len(hits) for hits in search_many(client, path, QUERIES[:2])] == [0, 0]
    for items in (ITEMS[:300], ITEMS[300:600]):
        shutil.rmtree(path)
        with mts.open(path) as db:
            db.add(items)
            for _ in range(2):
                found = search_many(client, path, QUERIES)
                assert found == db.search_many(QUERIES)
                db.delete(found[0].ids)
            db.delete(range(300))
            assert search_many(client, path, QUERIES) == db.search_many(QUERIES)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may keep the pages")
def test_a_task_may_read_more_than_its_workers_memory_limit(client, tmp_path):
    def set_limit(limit, dask_worker):
        dask_worker.memory_manager.memory_limit, old = (
            limit,
            dask_worker.memory_manager.memory_limit,
        )
        return old

    def resident():
        return get_worker().monitor.get_process_memory()

    def read():
        mappings, peak = [Files().map(tmp_path / "pages") for _ in range(limit >> 23)], 0
        for mapping in mappings:  # each counts anew, so together they are twice the limit
            assert mapping[::4096].all()
            time.sleep(0.003)
            peak = max(peak, resident())
        return peak

    (tmp_path / "pages").write_bytes(b"x" * (16 << 20))
    limit = 4 * client.submit(resident, pure=False).result()
    usual = max(client.run(set_limit, limit).values())
    try:
        with Jobs(client) as jobs:
            assert jobs.start(read).result() < 0.8 * limit  # where Dask would pause it
    finally:
        client.run(set_limit, usual)


def test_bad_searches_are_refused(client, filled, path):
    with pytest.raises(mts.NotADatabaseError):
        search_many(client, path, QUERIES)
    assert not path.exists()
    for arguments, options in (
        (("tcp://127.0.0.1:1", path, QUERIES), {}),
        ((client, None, QUERIES), {}),
        ((client, filled.info().path, QUERIES, 0), {}),
        ((client, filled.info().path, [np.ones((9, 2))]), {}),
        ((client, filled.info().path, QUERIES), {"measure": mts.Eros(channels=[0])}),
        ((client, filled.info().path, QUERIES), {"where": {"n": {"$near": 1}}}),
    ):
        with pytest.raises(mts.InputError):
            search_many(*arguments, **options)


def test_a_compaction_during_a_search_takes_its_files_only_when_it_ends(client, path):
    add(client, path, bag_of(ITEMS[:200], 2))
    old = set(segment_files(path))
    with mts.open(path) as db:
        expected = db.search_many(QUERIES)

        def queries():  # they are read after the snapshot is taken, and before any worker starts
            db.delete(expected[0].ids)
            db.compact()
            assert old < set(segment_files(path))
            yield from QUERIES

        assert search_many(client, path, queries()) == expected
        assert not old & set(segment_files(path))


def test_a_worker_killed_during_a_search(client, filled, tmp_path):
    def arm():
        from mtsindex.search import driver

        def refined(*arguments, refine=driver._refine):
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return refine(*arguments)
            return os.kill(os.getpid(), signal.SIGKILL)

        driver._refine = refined

    client.run(arm)
    found = search_many(client, filled.info().path, QUERIES, measure=mts.DTW())
    assert (tmp_path / "killed").exists()
    assert found == filled.search_many(QUERIES, measure=mts.DTW())


@pytest.mark.parametrize("measure", [mts.Custom(lambda a, b: one_sided(a, b)), PeakScaled()])
def test_a_measure_from_outside_travels_to_the_workers(client, filled, measure):
    found = search_many(client, filled.path, QUERIES[:3], measure=measure)
    assert found == filled.search_many(QUERIES[:3], measure=measure)


@pytest.mark.parametrize("measure", [mts.Eros(), mts.DTW(length="mean")], ids=repr)
def test_appended_trimmed_and_updated_items_are_searched(client, path, measure):
    with open_db(path, Limits(), files=Unsynced()) as db:
        db.add(ITEMS[:300], labels=["old"] * 300)
        for id in (*range(3, 320), 5):  # several groups of extended items, and a tail segment
            db.append(id, ITEMS[id + 400][:6])
        db.add(ITEMS[900:902])
        db.trim(5, until=4)
        db.update([1, 5, 310, 320], label="new")
        for where in (None, {"label": "new"}, {"id": 319}):
            found = search_many(client, path, QUERIES, 400, measure=measure, where=where)
            expected = db.search_many(QUERIES, 400, measure=measure, where=where)
            assert list(map(list, found)) == list(map(list, expected))


def test_a_stored_item_is_left_out_of_its_own_hits(client, filled):
    item = filled.get(2)
    (hits,) = search_many(client, filled.path, [item], 3)
    assert list(hits) == list(filled.search(item.values, 3, where={"id": {"$ne": 2}}))
