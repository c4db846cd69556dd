"""Caches stay within their limit, and work that cannot fit is refused before it starts."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.search import pairs
from tests.support.capped import in_child, memory_cap, on_linux
from tests.support.compare import answer


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def search_with_many_caches(path):
    series, db = noise(4000, 128, 4), mts.open(path, threads=1)
    db.add(series)
    cache = db._store.snapshot().parts[0].segment.cache
    cache._limits = dataclasses.replace(cache._limits, large_cache_total=0, large_cache_ratio=3)
    measures = [mts.DTW(scale=[1, 1, 1, 2 + at]) for at in range(16)]  # each cache takes 5 MB
    db.search(series[0], measure=measures[0])
    db.info()  # compiles, which takes memory
    with memory_cap(60):
        for measure in measures + measures[:2]:
            assert db.search(series[7], 1, measure=measure)[0][:2] == (7, 0)
            assert db.info().cache_bytes <= cache.limit()
    assert Path("/proc/self/maps").read_text().count(".cache (deleted)") == 0


@on_linux
def test_evicted_caches_are_freed(tmp_path):
    in_child(search_with_many_caches, tmp_path / "db")


@pytest.mark.parametrize("steps", [20, 600])  # in memory, and in files
def test_caches_of_old_mean_lengths_go(tmp_path, steps):
    series, db = noise(1000, steps, 2), mts.open(tmp_path / "db")
    db.add(series)
    sizes = []
    for longer in range(1, 7):
        db.upsert([noise(steps + 1001 * longer, 2)], ids=[1000])
        hits = db.search(series[7], 1, measure=mts.Euclidean())
        assert (hits.measure.length, answer(hits)) == (steps + longer, [(7, 0)])
        sizes.append(db.info().cache_bytes)
    assert sizes[-1] < 1.5 * sizes[1]


def refuse_what_cannot_fit():
    with tempfile.TemporaryDirectory() as folder, mts.open(folder, threads=1) as db:
        series = noise(30_000, 4, 2)
        db.add(series)
        db.pairs(within=0, where={"id": {"$lt": 50}})
        with memory_cap(200):
            for options, size in [
                ({"within": np.inf}, "449,985,000 pairs, which need 28.8 GB"),
                ({"k": 10_000}, "300,000,000 pairs"),
                ({"k": 1000}, "30,000,000 pairs.* not free"),
                ({"within": 10}, "at least about"),
            ]:
                with pytest.raises(mts.InputError, match=size + ".*smaller within"):
                    db.pairs(**options)
            assert len(db.pairs(within=0.0, k=10_000, where={"id": {"$lt": 3000}})) < 3000
            for measure in (mts.Euclidean(length=10**6), mts.DTW(band=1, length=10**6)):
                with pytest.raises(mts.InputError, match=r"120\.0 GB.*length=17895 or less"):
                    db.search(series[0], measure=measure)
        assert db.info().cache_bytes == 0


@on_linux
def test_what_cannot_fit_is_refused_with_its_size():
    in_child(refuse_what_cannot_fit)


def test_pairs_stop_at_the_limit_when_the_estimate_is_too_low(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 10**6)
    monkeypatch.setattr(pairs, "_SAMPLED_ITEMS", 0)
    db = mts.open(None)
    db.add(noise(2000, 4, 2))
    with pytest.raises(mts.InputError, match=r"at least 1,"):
        db.pairs(within=10)


def search_beside_a_very_long_item():
    series, db = noise(20, 600, 2), mts.open(None, threads=1)
    db.add([*series, noise(2_000_000, 2)], ids=[*"abcdefghijklmnopqrst", "log"])
    short, measure = {"id": {"$ne": "log"}}, mts.DTW()
    db.search(series[0], measure=measure, where=short)
    with memory_cap(200):
        assert db.search_many(series[:2], 1, measure=measure, where=short)[1][0][:2] == ("b", 0)
        assert len(db.pairs(k=1, measure=measure, where=short)) == 20
        with pytest.raises(mts.InputError, match=r"Item 'log' has 2,000,000 steps.*where="):
            db.search(series[0], measure=measure)
        with pytest.raises(mts.InputError, match="Item 'log'"):
            db.pairs(k=1, measure=measure)
        with pytest.raises(mts.InputError, match=r"^DTW between series of 2,000,000 and 600"):
            db.search(noise(2_000_000, 2), measure=measure, where=short)


@on_linux
def test_a_very_long_item_fails_only_the_searches_that_include_it():
    in_child(search_beside_a_very_long_item)


@pytest.mark.parametrize("measure", [mts.DTW(), mts.Eros(), mts.LogEuclidean()], ids=repr)
def test_a_search_after_a_small_write_builds_no_cache(measure):
    series, db, whole = noise(310, 12, 3), mts.open(None), mts.open(None)
    whole.add(series)
    db.add(series[:300])
    db.warm(measure)
    before = db.info().cache_bytes
    db.add(series[300:])
    sizes = []
    for query in series[300:]:
        assert db.search(query, measure=measure) == whole.search(query, measure=measure)
        sizes.append(db.info().cache_bytes)
    assert before == sizes[0] < sizes[-1]
