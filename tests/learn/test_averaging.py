import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.learn.feedback.averaging import MAX_SERIES
from tests.support import naive, naive_feedback


@pytest.mark.parametrize("seed", range(12))
def test_equals_the_naive_average(seed):
    rng = np.random.default_rng(seed)
    count, band = rng.integers(2, 12), ["10%", 3, None][seed % 3]
    series = [rng.normal(size=(rng.integers(1, 16), 1 + seed % 2)) for _ in range(count)]
    weights = rng.uniform(0.5, 3, count)
    ours = mts.average(series, weights, measure=mts.DTW(band))
    assert_allclose(ours, naive_feedback.average(series, weights, band), atol=1e-9)


@pytest.mark.parametrize(("weights", "peak"), [(None, 30), ([3, 1], 25), ([1, 0], 20)])
def test_two_bumps_make_one_between_them(weights, peak):
    early, late, between = (np.exp(-((np.arange(60) - at) ** 2) / 8) for at in (20, 40, peak))
    mean = mts.average([early, late], weights, measure=mts.DTW(None))
    assert_allclose(mean[:, 0], between, atol=1e-9)


def test_copies_average_to_themselves_and_the_result_is_the_callers():
    series = np.random.default_rng(0).normal(size=(20, 2))
    for count in (1, 5):
        mean = mts.average([series] * count, [1e308] * count)
        assert_array_equal(mean, series)
        assert mean.flags.writeable
        assert not np.shares_memory(mean, series)


def test_the_measure_shapes_the_average_but_keeps_channels_and_units():
    series = np.random.default_rng(0).normal(5, 3, size=(4, 20, 3))
    steered = mts.average(series, measure=mts.Euclidean(channels=[1], scale=[10]))
    assert_allclose(steered, series.mean(axis=0))
    shaped = mts.average(series, measure=mts.DTW(0, length=9, normalize=True))
    expected = [naive.prepare(each, length=9, normalize=True) for each in series]
    assert_allclose(shaped, np.mean(expected, axis=0), atol=1e-12)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([], {}, "empty"),
        ([[1, 2], [3, 4]], {"weights": [1]}, "1 weights for 2"),
        ([[1, 2], [3, 4]], {"weights": [1, -1]}, "0 or more"),
        ([[1, 2], [3, 4]], {"weights": [0, 0]}, "not all 0"),
        ([[1, 2], [3, 4]], {"weights": [1, np.nan]}, "finite"),
        ([[1, 2], [3, 4]], {"measure": mts.Eros()}, "mts.DTW"),
        (np.zeros((MAX_SERIES + 1, 2, 1)), {}, "the limit is"),
    ],
)
def test_refusals(series, options, message):
    with pytest.raises(mts.Error, match=message):
        mts.average(series, **options)
