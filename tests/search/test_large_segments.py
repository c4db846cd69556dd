"""The routes that only a segment of many thousands of items takes, against a scan of all of them.

Trees there cut by sign, far queries share one scan, and DTW takes its least bounds first.
"""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.measures.eros import scanner
from mtsindex.measures.eros.dense import scan_densely
from tests.support.compare import METHODS, answer

pytestmark = pytest.mark.exactness

COUNT, QUERIES, COPIES = 24_000, 12, 9_000


def drifting(rng, count, channels):
    """Windows of a recording whose channels mix in slowly changing ways, with either sign."""
    mixing = rng.normal(size=(count + 12, 3, channels)).cumsum(axis=0)
    sources = rng.normal(size=(count + 12, 3)) * [3, 1.5, 1]
    recording = np.einsum("ts,tsc->tc", sources, np.sin(mixing / 9))
    recording += 0.05 * rng.normal(size=recording.shape)
    return np.lib.stride_tricks.sliding_window_view(recording, 12, axis=0)[:count].swapaxes(1, 2)


@pytest.fixture(scope="module", params=[3, 6, 13])
def stored(request):
    """The last items are all alike, so that their answers outgrow a search's first buffer."""
    rng = np.random.default_rng(request.param)
    series = drifting(rng, COUNT + QUERIES, request.param)[rng.permutation(COUNT + QUERIES)]
    items, queries = series[:COUNT], series[COUNT:]
    items[-COPIES:] = queries[-1]
    with mts.open(None, threads=1) as db:
        db.add(items, labels=np.arange(COUNT) % 7)
        yield db, items, queries


def by_distance(distances, ids):
    order = np.lexsort((ids, distances[ids]))
    return list(zip(ids[order].tolist(), distances[ids[order]].tolist(), strict=True))


def test_the_index_keeps_its_invariants(stored):
    stored[0].verify()


@pytest.mark.parametrize("kind", ["Eros", "late weights", "DTW", "Euclidean"])
def test_every_kind_of_query_equals_the_scan(stored, kind):
    db, items, queries = stored
    rising = np.arange(items.shape[2]) + 1
    measure = mts.Eros(rising) if kind == "late weights" else getattr(mts, kind)()
    measure = db.search(queries[0], measure=measure).measure
    matrix = mts.pairwise(queries, items, measure=measure)
    for where, ids in ((None, np.arange(COUNT)), ({"label": 3}, np.arange(3, COUNT, 7))):
        ranked = [by_distance(distances, ids) for distances in matrix]
        for method in METHODS if isinstance(measure, mts.Eros) else ["auto"]:
            options = {"measure": measure, "where": where, "method": method}
            for k in (1, 10, 40):
                expected = [each[:k] for each in ranked]
                assert [answer(db.search(query, k, **options)) for query in queries] == expected
                assert [answer(hits) for hits in db.search_many(queries, k, **options)] == expected
            radius = ranked[0][50][1]
            found = db.search_many(queries, COUNT, max_distance=radius, **options)
            within = [[pair for pair in each if pair[1] <= radius] for each in ranked]
            assert [answer(hits) for hits in found] == within


def test_a_large_batch_keeps_its_order(stored):
    db, items, _ = stored
    queries = [*items[:40], np.ones(items.shape[1:])]  # the last has no axes to be sorted by
    assert db.search_many(queries, 3) == [db.search(query, 3) for query in queries]


@pytest.mark.parametrize("channels", [9, 22])
def test_a_batch_of_far_queries_shares_one_scan(channels, monkeypatch):
    """White noise, some of it of low rank, in two segments. Two queries are stored, and so near."""
    rng = np.random.default_rng(channels)
    lengths = rng.choice([1, 5, 60], 6_013, p=[0.01, 0.09, 0.9])
    series = [rng.normal(size=(steps, channels)).astype(np.float32) for steps in lengths]
    items, queries = series[13:], [*series[:13], series[20], series[21][:4], np.ones((3, channels))]
    measure, shared = mts.Eros(np.ones(channels)), []
    monkeypatch.setattr(scanner, "scan_densely", lambda *x: shared.extend(x[3]) or scan_densely(*x))
    with mts.open(None, threads=1) as db:
        db.add(items[:5_700])
        db.add(items[5_700:])
        db.delete(list(range(0, 6_000, 5)))
        ids = np.flatnonzero(np.arange(6_000) % 5)
        ranked = [by_distance(row, ids) for row in mts.pairwise(queries, items, measure=measure)]
        for k, limit in [(1, None), (10, None), (6_000, ranked[0][30][1])]:
            shared.clear()
            found = db.search_many(queries, k, measure=measure, max_distance=limit)
            expected = [[x for x in each[:k] if x[1] <= (limit or 2)] for each in ranked]
            assert [answer(hits) for hits in found] == expected
            assert len(shared) >= 8


@pytest.mark.parametrize("channels", [1, 5, 20])
def test_dtw_stops_and_resumes_a_useless_lb_keogh(channels):
    """Among white noise the bound is nearly 0. Every 50th item is far off, where it is not."""
    series = np.random.default_rng(channels).normal(size=(1_503, 40, channels))
    series[::50] += 3
    queries, items, measure = series[:3], series[3:], mts.DTW(band="50%")
    with mts.open(None, threads=1) as db:
        db.add(items)
        for query, distances in zip(
            queries, mts.pairwise(queries, items, measure=measure), strict=True
        ):
            expected = by_distance(distances, np.arange(len(items)))[:10]
            assert answer(db.search(query, measure=measure)) == expected
