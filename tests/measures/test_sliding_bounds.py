"""Each bound on sliding windows holds the distance of the window when it is cut out by hand."""

import zlib

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.measures.base import UNPREPARED, Summary
from mtsindex.measures.dtw.windows.blocks import block_size, bound_blocks, spectra_of
from mtsindex.measures.dtw.windows.correlation import bound_correlations, shifted_pieces
from mtsindex.measures.dtw.windows.fft import Correlator
from mtsindex.measures.dtw.windows.groups import bound_groups
from mtsindex.measures.dtw.windows.pattern import pattern_of, shared_band
from mtsindex.measures.dtw.windows.pieces import bound_pieces
from mtsindex.measures.dtw.windows.single import bound_windows
from mtsindex.measures.overlaps import Candidates, prune_candidates
from mtsindex.measures.windows import DISTINCT, all_candidates, candidates_at, window_kinds
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import pack_one
from mtsindex.series.prepare import prepare
from tests.support.recordings import RECORDINGS, walk

pytestmark = pytest.mark.exactness

CASES = [  # channels, pattern steps, measure
    (1, 48, mts.DTW(normalize=True)),
    (1, 40, mts.DTW(band=None)),
    (3, 37, mts.DTW(band=2, normalize="center")),
    (17, 32, mts.DTW(band=mts.Band.itakura(32), normalize=True)),
    (1, 50, mts.DTW(band=0, normalize=True)),
    (3, 96, mts.DTW(band=0, normalize=True)),
    (2, 33, mts.DTW(band=0, normalize="center")),
    (3, 20, mts.DTW(band=0)),
]
ONLY_ROW = np.zeros(1, np.int64)


def bounded_windows(query, item, measure):
    """By name, all the item's windows after that bound alone."""
    bound_measure = measure.bind(Summary(Layout(item.shape[1], None)))
    prepared = bound_measure.features(pack_one(query), ONLY_ROW).values[: query.size]
    pattern = pattern_of(
        prepared.reshape(query.shape), bound_measure.preparation.normalize, bound_measure.band_cells
    )
    excerpt, target = prepare(pack_one(item), ONLY_ROW, UNPREPARED), pattern.target
    kinds, _ = window_kinds(excerpt, len(query), 0)
    after = {
        name: all_candidates(kinds, np.inf) for name in ("pieces", "single", 3, 16, "products")
    }
    after["pieces"].lows[:] = bound_pieces(excerpt, kinds, target, pattern.piece_means, np.inf)[1]
    bound_windows(excerpt, after["single"], 1, target, pattern.envelope)
    for size in (3, 16):
        bound_groups(excerpt, after[size], target, shared_band(pattern, size))
    if measure.band == 0:
        Correlator(pattern.values, target).bound(excerpt, after["products"])
    if measure.band == 0 and measure.normalize is True:
        shifted = shifted_pieces(prepared.reshape(query.shape))
        found = bound_correlations(excerpt.values, kinds, target[:], shifted[:], np.inf)
        assert found[0].tolist() == list(range(len(kinds)))
        after["correlation"] = candidates_at(*found, np.inf)
    return after


@pytest.mark.parametrize("name", RECORDINGS)
def test_bounds_hold_every_distance(name):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for channels, steps, measure in CASES:
        item = RECORDINGS[name](rng, 400, channels)
        windows = [item[at : at + steps] for at in range(len(item) - steps + 1)]
        for query in (windows[100], RECORDINGS[name](rng, steps, channels)):
            distances = mts.pairwise([query], windows, measure=measure, threads=1)[0]
            for bound, candidates in bounded_windows(query, item, measure).items():
                exact = distances[candidates.starts]
                assert (candidates.lows <= exact).all(), (bound, measure)
                assert (exact <= candidates.highs).all(), (bound, measure)


def test_bounds_are_tight_on_noise():
    rng = np.random.default_rng(0)
    query, item = rng.normal(size=(128, 3)), rng.normal(size=(600, 3))
    warped = bounded_windows(query, item, mts.DTW(normalize=True))
    assert (warped["single"].lows > 0.999 * warped["single"].highs).all()
    assert np.median(warped[3].lows / warped["single"].highs) > 0.9
    products = bounded_windows(query, item, mts.DTW(band=0, normalize=True))["products"]
    np.testing.assert_allclose(products.lows, products.highs, rtol=1e-9)


def test_the_bound_on_correlation_is_tight_on_a_smooth_series_at_any_scale():
    rng, measure = np.random.default_rng(0), mts.DTW(band=0, normalize=True)
    query, item = (walk(rng, steps, 2).cumsum(axis=0) for steps in (128, 9000))
    for scale in (1e-30, 1, 1e30):
        after = bounded_windows(query, item * scale, measure)
        shares = after["correlation"].lows / after["single"].highs
        assert np.median(shares) > 0.8
        assert shares.max() <= 1


def by_blocks(query, item, limit=np.inf, closest=False):
    """The candidates, and every window's distance. NaN follows the item, so a stray read shows."""
    measure, steps = mts.Euclidean(normalize=True), len(query)
    bound_measure = measure.bind(Summary(Layout(item.shape[1], None), mean_length=steps))
    prepared = bound_measure.features(pack_one(query), ONLY_ROW).series(0)
    windows = [item[at : at + steps] for at in range(len(item) - steps + 1)]
    values = np.append(item, np.full(64, np.nan, item.dtype))[: item.size]
    kinds, spectra = (
        np.full(len(windows), DISTINCT, np.uint8),
        spectra_of(prepared, block_size(steps)),
    )
    found = bound_blocks(values, kinds, spectra, limit, closest)
    return found, mts.pairwise([query], windows, measure=measure, threads=1)[0]


BLOCK_CASES = [
    (1, 2, 128),
    (17, 32, 300),
    (2, 48, 2800),
    (3, 70, 700),
    (6, 128, 900),
    (1, 700, 2100),
]


@pytest.mark.parametrize("name", RECORDINGS)
def test_blocks_bound_every_distance(name):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for channels, steps, length in BLOCK_CASES:
        item = RECORDINGS[name](rng, length, channels)
        for query in (item[100:][:steps], RECORDINGS[name](rng, steps, channels)):
            found, distances = by_blocks(query, item)
            assert found.starts.tolist() == list(range(len(distances)))
            assert (found.lows <= distances).all(), steps
            assert (distances <= found.highs).all(), steps
            limit = np.quantile(distances, 0.1, method="lower")
            within = by_blocks(query, item, limit)[0].starts
            assert set(np.flatnonzero(distances <= limit)) <= set(within), steps
            assert distances.argmin() in by_blocks(query, item, closest=True)[0].starts, steps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [40, 90, 128, 300, 768])
def test_blocks_are_tight_on_noise_beside_a_flat_channel(steps, dtype):
    rng = np.random.default_rng(steps)
    query, item = rng.normal(size=(steps, 3)), (rng.normal(size=(3000, 3)) + 1000).astype(dtype)
    item[:, 1] = 5
    found, distances = by_blocks(query, item)
    assert (found.lows <= distances).all()
    assert (distances <= found.highs).all()
    assert (found.lows > 0.995 * found.highs).all()
    assert len(by_blocks(query, item, closest=True)[0].starts) < 40


@pytest.mark.parametrize("quiet", [1e-2, 1e-4, 1e-6, 1e-8, 1e-19, 1e-22])
def test_blocks_allow_for_the_rounding_of_loud_neighbours(quiet):
    rng = np.random.default_rng(0)
    loudness = np.repeat(rng.choice([quiet, 1], (30, 2)), 100, axis=0)
    for scale in (1, quiet, 1e18):
        item = (rng.normal(size=(3000, 2)) * loudness * scale).astype(np.float32)
        found, distances = by_blocks(rng.normal(size=(64, 2)), item)
        assert (found.lows <= distances).all()
        assert (distances <= found.highs).all()


def kept_by_shared_filter(queries, item, measure, limit):
    bound_measure = measure.bind(Summary(Layout(item.shape[1], None)))
    alike = [bound_measure.window_filter(pack_one(query)) for query in queries]
    kept = np.ones((len(queries), len(item) - len(queries[0]) + 1), bool)
    excerpt = prepare(pack_one(item), ONLY_ROW, UNPREPARED)
    alike[0].shared(alike, limit).rule_out(excerpt, 0, np.arange(len(queries)), kept)
    return kept


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_shared_filter_keeps_every_window_within_the_limit(name, monkeypatch):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    monkeypatch.setattr("mtsindex.measures.dtw.windows.shared._BLOCK_VALUES", 2**14)
    for channels, steps, measure in CASES[:4]:
        item = RECORDINGS[name](rng, 300, channels)
        windows = [item[at : at + steps] for at in range(len(item) - steps + 1)]
        queries = [windows[100], windows[-1], RECORDINGS[name](rng, steps, channels)]
        distances = mts.pairwise(queries, windows, measure=measure, threads=1)
        for limit in np.quantile(distances, [0, 0.02, 0.3, 1], method="lower"):
            kept = kept_by_shared_filter(queries, item, measure, limit)
            assert kept[distances <= limit].all(), (measure, limit)


@pytest.mark.parametrize("measure", [mts.DTW(normalize=True), mts.DTW()])
def test_a_shared_filter_keeps_few_others(measure):
    rng = np.random.default_rng(0)
    queries, item = list(rng.normal(size=(4, 64, 3)) + 50), rng.normal(size=(600, 3)) + 50
    windows = [item[at : at + 64] for at in range(537)]
    distances = mts.pairwise(queries, windows, measure=measure, threads=1)
    limit = np.quantile(distances, 0.05)
    assert distances[kept_by_shared_filter(queries, item, measure, limit)].max() < 1.01 * limit


@pytest.mark.parametrize("steps", [1, 4, 9, 40])
def test_pruning_keeps_the_local_minima_and_every_lower_bound(steps):
    rng, reach = np.random.default_rng(steps), (steps - 1) // 2
    for _ in range(30):
        distances, limit = rng.integers(30, size=200).astype(float), float(rng.integers(30))
        least = [min(limit, *distances[max(at - reach, 0) : at + reach + 1]) for at in range(200)]
        candidates, lows = candidates_at(np.arange(200), np.zeros(200), limit), np.full(200, np.inf)
        for error in (8, 3, 1):
            own = distances[candidates.starts]
            under, over = rng.integers(error, size=(2, len(own)))
            np.maximum(candidates.lows, own - under, out=candidates.lows)
            np.minimum(candidates.highs, own + over, out=candidates.highs)
            kept = prune_candidates(candidates, reach, lows)
            candidates = Candidates._make(column[:kept] for column in candidates)
        assert set(np.flatnonzero(distances <= least)) <= set(candidates.starts)
        assert (lows <= distances).all()
        assert (np.delete(lows - least, candidates.starts) > 0).all()
