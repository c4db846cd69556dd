"""DTW, its bounds, paths and searches are exact under any band."""

from itertools import islice, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tslearn.metrics import itakura_mask

import mtsindex as mts
from tests.support import naive, naive_bands
from tests.support.compare import ON_VALUES, answer, assert_at_most, assert_nearest
from tests.support.generators import GENERATORS, STEPS, generate

pytestmark = pytest.mark.exactness


def uneven_radii(rng, length):
    """Jagged, stepped, spiked and oversized bands."""
    return [
        rng.integers(0, 5, length),
        np.repeat(rng.integers(0, length // 2 + 1, length), length // 4 + 1)[:length],
        rng.integers(0, length + 1, length) * (rng.random(length) < 0.7),
        rng.integers(length // 3, 2 * length, length),
    ]


@pytest.mark.parametrize("length", [1, 2, 3, 7, 16, 17, 40])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_band_equals_a_masked_brute_force(length, channels):
    rng = np.random.default_rng([length, channels])
    for radii in [each for _ in range(5) for each in uneven_radii(rng, length)]:
        a, b = rng.normal(size=(2, length, channels)).cumsum(axis=1)
        band, (expected,) = mts.Band(radii), naive_bands.scan([b], radii)(a)
        measure, usable = mts.DTW(band), naive_bands.usable(radii)
        assert_allclose(mts.distance(a, b, measure), expected, **ON_VALUES)
        assert mts.distance(a, b, measure) == mts.distance(b, a, measure)
        assert_at_most(mts.lb_keogh(a, b, band), expected, ON_VALUES)
        assert_array_equal(band.mask(), usable)
        assert_array_equal(band.usable().mask(), usable)
        assert band.cells == usable.sum()
        reached = [(a[row].min(axis=0), a[row].max(axis=0)) for row in usable]
        assert_array_equal(np.stack(mts.envelope(a, band), axis=1), reached)
        path = mts.warping_path(a, b, measure)
        assert usable[tuple(path.T)].all()
        assert_is_path(path, a, b, expected)


def assert_is_path(path, a, b, distance):
    assert_array_equal(path[[0, -1]], [(0, 0), (len(a) - 1, len(b) - 1)])
    assert {*map(tuple, np.diff(path, axis=0))} <= {(0, 1), (1, 0), (1, 1)}
    assert_allclose(np.linalg.norm(a[path[:, 0]] - b[path[:, 1]]), distance, **ON_VALUES)


@pytest.mark.parametrize("name", GENERATORS)
def test_a_search_under_any_band_equals_a_scan(db, name):
    *items, query = generate(name, 151)
    db.add(items)
    rng = np.random.default_rng(len(name))
    for radii in uneven_radii(rng, STEPS):
        for channels in None, [1]:
            measure = mts.DTW(mts.Band(radii), channels=channels)
            distances = naive_bands.scan(items, radii, channels=channels)(query)
            hits = db.search(query, 5, measure=measure)
            assert_nearest(hits, distances, 5, ON_VALUES)
            assert answer(db.search_many([query], 5, measure=measure)[0]) == answer(hits)
            assert answer(islice(db.nearest(query, measure=measure), 5)) == answer(hits)
            within = db.search_within(query, hits.distances[-1], measure=measure)
            assert answer(within)[:5] == answer(hits)
            matrix = mts.pairwise([query], items, measure=measure)
            assert_allclose(matrix[0], distances, **ON_VALUES)


def test_an_uneven_bands_envelope_loses_no_match(db):
    """The envelope over i ± R[i] would put these at a bound of 1."""
    a, b, band = np.eye(6)[3], np.eye(6)[1], mts.Band([2, 2, 2, 1, 0, 0])
    db.add([a, b, *np.full((100, 6), 0.17)])
    for one, other in (a, b), (b, a):
        assert mts.distance(one, other, mts.DTW(band)) == mts.lb_keogh(one, other, band) == 0
        assert_array_equal(np.clip(one, *mts.envelope(other, band)), one)
        assert answer(db.search(one, 2, measure=mts.DTW(band))) == [(0, 0), (1, 0)]
        assert answer(db.search_within(one, 0, measure=mts.DTW(band))) == [(0, 0), (1, 0)]


def test_the_classic_bands_are_special_cases():
    i, j = np.indices((30, 30))
    assert_array_equal(mts.Band.sakoe_chiba(30, 4).mask(), abs(i - j) <= 4)
    for length in 4, 30, 31:
        theirs = itakura_mask(length, length, max_slope=2.0)
        assert_array_equal(mts.Band.itakura(length).mask(), theirs)


@pytest.mark.parametrize("band", [0, 2, "10%", None])
def test_paths_between_unequal_lengths(band):
    for a, b in pairwise(generate("ragged", 12)):
        path = mts.warping_path(a, b, mts.DTW(band))
        first, last = naive.row_intervals(len(a), len(b), band)
        assert_array_equal(path[:, 1].clip(first[path[:, 0]], last[path[:, 0]]), path[:, 1])
        assert_is_path(path, a, b, naive.dtw(a, b, band))


def test_a_path_is_between_the_prepared_series_and_prefers_the_diagonal():
    a, b = generate("ragged", 2)
    options = {"length": 9, "channels": [2, 0], "normalize": True}
    path = mts.warping_path(a, b, mts.DTW(3, **options))
    a, b = (naive.prepare(each, **options) for each in (a, b))
    assert_is_path(path, a, b, naive.dtw(a, b, 3))
    assert mts.warping_path([1, 1, 1], [1, 1, 1]).tolist() == [[0, 0], [1, 1], [2, 2]]


def test_paths_that_are_refused():
    with pytest.raises(mts.InputTypeError, match="no path"):
        mts.warping_path(*generate("walks", 2), mts.Eros())
    with pytest.raises(mts.InputError, match="cells"):
        mts.warping_path(np.zeros(40_000), np.zeros(40_000), mts.DTW(None))


def test_a_band_survives_json(tmp_path):
    band = mts.Band(np.array([3, 0, 2, 9]))
    band.save(tmp_path / "band.json")
    assert mts.Band.load(tmp_path / "band.json") == band == mts.Band.from_json(band.to_json())
    for text in "", "[1]", "{}", '{"radii": [1.5]}', '{"radii": [-1]}', '{"radii": [[1], 2]}':
        with pytest.raises(mts.Error, match="band"):
            mts.Band.from_json(text)
    for action in band.save, mts.Band.load:
        with pytest.raises(mts.StorageError, match="absent"):
            action(tmp_path / "absent" / "band.json")
    assert [path.name for path in tmp_path.iterdir()] == ["band.json"]
