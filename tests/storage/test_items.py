"""Filters on every kind of query, large items, times and channel names."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from tests.storage.public import DTW, QUERY, add_numbered, assert_ranks, series_of
from tests.support import naive
from tests.support.compare import DEFAULT_TWINS, ON_AXES, ON_VALUES, answer, assert_nearest


@pytest.mark.parametrize("twins", DEFAULT_TWINS, ids=str)
def test_every_kind_of_query_filters_before_it_ranks(tiny_db, twins):
    add_numbered(tiny_db, range(50), labels=[id % 2 for id in range(50)])
    add_numbered(tiny_db, [51], labels=[1])
    tiny_db.delete(1)
    series, among = {id: series_of(id) for id in [0, *range(2, 50), 51]}, list(range(3, 52, 2))
    options = {"measure": twins.measure, "where": {"label": 1}}
    hits = tiny_db.search(QUERY, 20, **options)
    assert_ranks(hits, series, twins, 20, among)
    assert hits.stats.items == len(among)
    assert answer(tiny_db.search_many([QUERY] * 2, 20, **options)[1]) == answer(hits)
    assert answer(tiny_db.search_within(QUERY, hits.distances[-1], **options)) == answer(hits)
    assert_ranks(list(tiny_db.nearest(QUERY, **options)), series, twins, 99, among)


def test_the_limit_applies_after_filters_and_deletions(db):
    db.add([np.array([i, i]) for i in range(100)], metadata=[{"i": i} for i in range(100)])
    assert db.search([0, 0], 3, where={"i": {"$gte": 90}}).ids.tolist() == [90, 91, 92]
    db.delete(range(10))
    assert db.search([0, 0], 3).ids.tolist() == [10, 11, 12]


def test_items_of_696_channels(folder):
    query, *items = np.random.default_rng(0).normal(size=(4, 12, 696)).cumsum(axis=1)
    with mts.open(folder) as db:
        db.add(items)
        db.compact()
    with mts.open(folder) as db:
        db.verify()
        assert_array_equal(db.get(1).values, items[1])
        hits = db.search(query)
        weights = np.array(hits.measure.weights)[:11]  # the rank of 12 centred steps
        mine, *theirs = (
            np.linalg.svd(x - x.mean(0), full_matrices=False)[2][:11] for x in [query, *items]
        )
        expected = np.sqrt([2 - 2 * weights @ abs((mine * axes).sum(1)) for axes in theirs])
        assert_nearest(hits, expected, 3, ON_AXES)
        assert_nearest(db.search(query, measure=DTW.measure), DTW.scan(items)(query), 3, ON_VALUES)


def test_a_recording_of_ten_million_steps(folder):
    recording = np.random.default_rng(0).random((10**7, 2), np.float32)
    recording[:, 1] += 2 * recording[:, 0]
    query = QUERY[:, :2]
    with mts.open(folder) as db:
        db.add([recording, query])
    with mts.open(folder) as db:
        assert np.array_equal(db.get(0).values, recording)
        assert_array_equal(db.get(0, 9_000_000, 9_000_005).values, recording[9_000_000:9_000_005])
        assert_array_equal(db.get(0, -3).values, recording[-3:])
        hits = db.search(recording)
        assert answer(hits)[0] == (0, 0)
        axes = [np.linalg.eigh(np.cov(each.T))[1].T[::-1] for each in (recording, query)]
        expected = naive.d_eros(*axes, np.array(hits.measure.weights))
        assert_allclose(hits.distances[1], expected, **ON_AXES)

        started, cached = time.process_time(), db.info().cache_bytes
        with pytest.raises(mts.InputError, match="cells a pair"):
            db.search(recording[:1000], measure=mts.DTW())
        assert time.process_time() - started < 1
        assert db.info().cache_bytes == cached


def test_times_come_back_with_their_type(tiny_db):
    stamps = pd.date_range("2020-01-01 00:00:00.000000001", periods=len(QUERY), freq="s").to_numpy()
    counts = np.arange(len(QUERY))
    times = [stamps, stamps - stamps[0], counts, counts / 3, None]
    tiny_db.add([QUERY] * 5, times=times)
    tiny_db.add([pd.DataFrame(QUERY, index=stamps, columns=list("xyz"))])
    tiny_db.add([QUERY])
    for _ in ("as written", "merged"):
        for item, expected in zip(tiny_db.items(), [*times, stamps, None], strict=True):
            assert_array_equal(item.values, QUERY)
            assert_array_equal(item.times, expected, strict=True)
        assert_array_equal(tiny_db.get(0, 1, 3).times, stamps[1:3], strict=True)
        tiny_db.compact()


def test_channel_names_name_arrays_once(db):
    db.add([QUERY])
    db.add([series_of(0)], channel_names=["x", "y", "z"])
    assert db.info().channel_names == ("x", "y", "z")
    shuffled = pd.DataFrame(QUERY, columns=list("xyz"))[list("zxy")]
    assert answer(db.search(shuffled, 1, measure=mts.DTW())) == [(0, 0)]
    for names in (list("zyx"), list("xy"), list("xxy"), "xyz", [1, 2, 3]):
        with pytest.raises(mts.InputError, match="channel"):
            db.add([QUERY], channel_names=names)
    assert len(db) == 2
