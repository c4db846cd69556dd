import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mtsindex as mts
from mtsindex.mining.segmentation import segment


def changing(rng, channels=3):
    """The mean changes at 403, a correlation at 811, and the spread at 1205."""
    series = rng.normal(size=(1600, channels))
    series[403:, 0] += 3
    series[811:, 1] = 0.95 * series[811:, 2] + 0.3 * series[811:, 1]
    series[1205:] = 4 * (series[1205:] - series[1205:].mean(axis=0)) + series[1205:].mean(axis=0)
    return series


@pytest.mark.parametrize("options", [{}, {"pieces": 4}])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), ([1e6, 1, 1e-3], 1e9)])
def test_changes_are_found(scale, offset, options):
    pieces = segment(changing(np.random.default_rng(0)) * scale + offset, **options)
    np.testing.assert_allclose(pieces.cuts, [403, 811, 1205], atol=6)


def test_one_channel_of_many_changes():
    series = np.random.default_rng(1).normal(size=(1000, 30))
    series[333:, 17] += 5
    np.testing.assert_allclose(segment(series).cuts, [333], atol=2)


def test_steady_series_stay_whole():
    noise = np.random.default_rng(2).normal(size=(5000, 3))
    smooth = lfilter([1], [1, -0.7], noise, axis=0)
    for series in (noise, noise[:, 0], smooth, np.full(500, 0.1), noise[:20], noise[:1]):
        assert len(segment(series)) == 1
    very_smooth = lfilter([1], [1, -0.9], noise, axis=0)  # the default cuts at a few swings
    assert len(segment(very_smooth, penalty=2)) == 1


@pytest.mark.parametrize("options", [{}, {"pieces": 3}])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_sharp_jump_gets_one_cut(noise, options):
    series = np.repeat([0, 1, 0.5], [101, 57, 90]) + noise * np.random.default_rng(5).random(248)
    assert segment(series, **options).cuts.tolist() == [101, 158]


def test_frequent_changes_are_not_taken_for_smoothness():
    series = np.random.default_rng(6).normal(size=2000) + 5 * (np.arange(2000) // 50 % 2)
    np.testing.assert_allclose(segment(series).cuts, range(50, 2000, 50), atol=3)


def test_pieces_are_stored_with_their_place(db):
    series = changing(np.random.default_rng(3))
    clock = pd.date_range("2020-01-01", periods=len(series), freq="s")
    pieces = segment(pd.DataFrame(series, clock, list("xyz")), source="monday")
    db.add(pieces, metadata=pieces.metadata, times=pieces.times, channel_names=pieces.channel_names)
    np.testing.assert_array_equal(np.concatenate(pieces), series)
    for item in db.items({"source": "monday"}):
        place = slice(item.metadata["start"], item.metadata["stop"])
        np.testing.assert_array_equal(item.values, series[place])
        np.testing.assert_array_equal(item.times, clock[place])
    assert len(db) == 4


def test_min_length_holds_and_bad_options_are_refused():
    series = changing(np.random.default_rng(4))
    assert min(map(len, segment(series, penalty=0, min_length=50))) >= 50
    assert [len(piece) for piece in segment(series, pieces=100)] == [16] * 100
    for options in ({"pieces": 101}, {"pieces": 0}, {"penalty": -1}, {"min_length": 1.5}):
        with pytest.raises(mts.Error, match=next(iter(options))):
            segment(series, **options)
