"""The cache of DTW and Euclidean searches: its size, its margins, and the work that it saves."""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.measures.dtw import direct
from mtsindex.measures.dtw.measure import BoundDTW

ITEMS, STEPS, CHANNELS, QUERIES, K = 1500, 32, 6, 6, 5
MEASURES = pytest.mark.parametrize("measure", [mts.DTW(), mts.Euclidean()], ids=repr)

_rng = np.random.default_rng(0)
WALKS = _rng.normal(size=(QUERIES + ITEMS, STEPS, CHANNELS)).cumsum(axis=1)
NUMBER, FIRST_CHANNEL = np.arange(len(WALKS))[:, None, None], np.arange(CHANNELS) == 0
UNEVEN = {
    "a third offset": WALKS + 1e6 * (NUMBER % 3 == 0),
    "a third offset further": WALKS + 1e10 * (NUMBER % 3 == 0),
    "a third amplified": WALKS * np.where(NUMBER % 3 == 0, 1e6, 1),
    "ten levels": WALKS + 1e6 * _rng.normal(size=(10, 1, CHANNELS))[NUMBER.ravel() % 10],
    "levels in one channel": WALKS + 1e6 * (NUMBER % 5) * FIRST_CHANNEL,
    "one huge channel": WALKS * np.where(FIRST_CHANNEL, 1e6, 1),
    "spikes": WALKS + 1e9 * (_rng.random(WALKS.shape) < 1e-3) * (NUMBER >= QUERIES),
}


@pytest.fixture(autouse=True)
def small_segments_use_the_cache(monkeypatch):
    monkeypatch.setattr(direct, "suits", lambda *_: False)


@MEASURES
@pytest.mark.parametrize("name", UNEVEN)
def test_uneven_magnitudes_add_no_work(name, measure, monkeypatch):
    queries, items = np.split(UNEVEN[name], [QUERIES])
    refine, exact = BoundDTW.refine, []

    def counting(self, prepared, data, found):
        exact.append(len(found))
        refine(self, prepared, data, found)

    monkeypatch.setattr(BoundDTW, "refine", counting)
    db = mts.open(None, threads=1)
    db.add(items)
    for query, scan in zip(queries, mts.pairwise(queries, items, measure=measure), strict=True):
        hits = db.search(query, K, measure=measure)
        assert hits.ids.tolist() == np.argsort(scan)[:K].tolist()
        assert hits.stats.refined < ITEMS / 5
        assert K <= exact.pop() <= K + 2


@pytest.mark.exactness
@MEASURES
@pytest.mark.parametrize("height", [1e2, 1e4, 1e6])
def test_differences_that_the_codes_blur_are_kept(measure, height):
    """A shared step takes most of each item's 16 bits, or all of them."""
    series = WALKS[:200] + height * (np.arange(STEPS)[:, None] > 20) * FIRST_CHANNEL
    queries, items = np.split(series, [QUERIES])
    db = mts.open(None)
    db.add(items)
    for query, scan in zip(queries, mts.pairwise(queries, items, measure=measure), strict=True):
        for rank, radius in enumerate(np.sort(scan)[:K], 1):
            assert len(db.search_within(query, radius, measure=measure)) == rank
        assert db.search(query, K, measure=measure).ids.tolist() == np.argsort(scan)[:K].tolist()


@pytest.mark.exactness
@pytest.mark.parametrize("band", [1, "10%", "40%", None, mts.Band.itakura(64)], ids=str)
@pytest.mark.parametrize("channels", [1, 3, 14])
def test_no_piecewise_bound_passes_the_distance(band, channels):
    """Levels that are held for a while make the bounds nearly tight."""
    rng = np.random.default_rng(channels)
    levels = rng.normal(size=(48, 4, channels)) * rng.choice([0.01, 1], (48, 1, 1))
    series = [np.repeat(each, rng.integers(8, 24, 4), axis=0) for each in levels]
    queries, items, measure = series[:8], series[8:], mts.DTW(band)
    db = mts.open(None)
    db.add(items)
    for query, scan in zip(queries, mts.pairwise(queries, items, measure=measure), strict=True):
        for rank, radius in enumerate(np.sort(scan), 1):
            assert len(db.search_within(query, radius, measure=measure)) == rank


@pytest.mark.exactness
@pytest.mark.parametrize("channels", [2, 3, 8])
@pytest.mark.parametrize("steps", [1, 5, 70])
@pytest.mark.parametrize("spread", [1, 0.1, 0.01])
def test_rounding_to_integers_loses_no_answer(channels, steps, spread):
    """On a held level, the errors of all cells add up. Half the items are the others negated."""
    rng = np.random.default_rng([channels, steps])
    levels = rng.normal(size=(2, channels)) + spread * rng.normal(size=(80, 2, channels))
    levels[1::2] *= -1
    series = [np.repeat(each, steps + rng.integers(2, size=2), axis=0) for each in levels]
    queries, items, measure = series[:4], series[4:], mts.DTW()
    db = mts.open(None)
    db.add(items)
    for query, scan in zip(queries, mts.pairwise(queries, items, measure=measure), strict=True):
        for rank, radius in enumerate(np.sort(scan), 1):
            assert len(db.search_within(query, radius, measure=measure)) == rank
            assert db.search(query, rank, measure=measure).distances[-1] == radius


@pytest.mark.parametrize("spike", [20, 25, 30])
def test_crowded_distances_leave_few_items_to_refine(spike, monkeypatch):
    """The shared spike makes the integers' grid coarse, and all distances are within a few %."""
    items = np.random.default_rng(0).standard_normal((2001, 256, 16), np.float32)
    items[:, 128] += spike
    db, measure, refined, refine = mts.open(None, threads=1), mts.DTW(band=2), [], BoundDTW.refine
    db.add(items[1:])

    def counted(self, queries, data, found):
        refined.append(len(found))
        refine(self, queries, data, found)

    monkeypatch.setattr(BoundDTW, "refine", counted)
    scan = mts.pairwise(items[:1], items[1:], measure=measure)[0]
    assert db.search(items[0], 10, measure=measure).distances.tolist() == sorted(scan)[:10]
    assert 10 <= sum(refined) < 200


@pytest.mark.parametrize("shape", [(2000, 256, 1), (1000, 128, 6), (500, 57, 22)], ids=str)
def test_the_cache_is_smaller_than_the_values(tmp_path, shape):
    items = np.random.default_rng(0).standard_normal(shape, np.float32)
    with mts.open(tmp_path / "db") as db:
        db.add(items)
        before = db.info().cache_bytes
        db.search(items[0], measure=mts.DTW())
        assert 0.5 < (db.info().cache_bytes - before) / items.nbytes <= 0.7
