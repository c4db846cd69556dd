"""`find` against brute force over all windows."""

import pickle
import zlib

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.search.subsequences import find, matching, runner, selection
from tests.support import naive, naive_windows
from tests.support.recordings import CHAINS, PERIODIC, RECORDINGS, walk

CASES = [  # channels, pattern steps, measure
    (1, 24, mts.DTW(normalize=True)),
    (1, 33, mts.DTW(band=None)),
    (1, 1, mts.DTW()),
    (1, 2, mts.Euclidean(normalize=True)),
    (1, 40, mts.Euclidean(normalize="center")),
    (3, 17, mts.DTW(band=3, normalize=True)),
    (3, 20, mts.DTW(band=mts.Band.itakura(20), channels=[2, 0], scale=[3, 1, 0.5])),
    (3, 12, mts.DTW(length=9, normalize=True)),
    (5, 16, mts.Euclidean()),
    (3, 20, mts.Eros()),
    (10, 6, mts.Eros(weights="raw")),
    (4, 25, mts.Eros(normalize=True, channels=[3, 1, 0], scale=[1, 2, 3, 4])),
]


def triples(matches):
    return [(match.distance, match.id, match.start) for match in matches]


def every_window(pattern, item, measure):
    """Each window is cut out and measured on its own."""
    cut = [item[at : at + len(pattern)] for at in range(len(item) - len(pattern) + 1)]
    return mts.pairwise([pattern], cut, measure=measure, threads=1)[0] if cut else []


@pytest.mark.exactness
@pytest.mark.parametrize("name", RECORDINGS | CHAINS)
def test_matches_are_those_of_brute_force(name, monkeypatch):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    monkeypatch.setattr(find, "_FIRST_WINDOWS", 7)
    monkeypatch.setattr(find, "_FIRST_SECONDS", 0)
    monkeypatch.setattr("mtsindex.search.subsequences.matching._WORTH_A_THREAD_SECONDS", 0)
    monkeypatch.setattr(matching, "_EXCERPT_STEPS", 90)
    monkeypatch.setattr(find, "_MOST_WAITING", 20)
    recording = (RECORDINGS | CHAINS)[name]
    for channels, steps, measure in CASES:
        lengths = [300, steps, max(steps - 1, 1), steps + 1, 150]
        items = [recording(rng, length, channels) for length in lengths]
        db = mts.open(None, threads=int(rng.integers(1, 4)))
        db.add(items[2:], ids=[2, 3, 4])
        db.add(items[:2], ids=[0, 1])
        for pattern in (items[0][100:][:steps], recording(rng, steps, channels)):
            everything = db.find(pattern, None, measure=measure)
            profiles = [every_window(pattern, item, everything.measure) for item in items]
            expected = naive_windows.find(dict(enumerate(profiles)), steps)
            assert triples(everything) == expected, measure
            for k in (1, 4):
                assert triples(db.find(pattern, k, measure=measure)) == expected[:k], measure
            for limit, _, _ in (expected[0], expected[len(expected) // 2]):
                found = db.find(pattern, None, measure=measure, max_distance=limit)
                assert triples(found) == [each for each in expected if each[0] <= limit], measure


@pytest.mark.exactness
@pytest.mark.parametrize("name", [*RECORDINGS, *CHAINS, "noise"])
def test_long_runs_of_windows_give_the_matches_of_brute_force(name, monkeypatch):
    """Long enough for groups of windows and for the FFT, in calls short enough to be split."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    recording = (RECORDINGS | CHAINS).get(name, lambda rng, *shape: rng.normal(size=shape))
    monkeypatch.setattr("mtsindex.measures.dtw.windows.filter.CALL_SECONDS", 1e-4)
    monkeypatch.setattr("mtsindex.measures.dtw.windows.filter._FFT_VALUES", 20)
    for channels, steps, measure in [
        (1, 260, mts.DTW(normalize=True)),
        (2, 64, mts.DTW(band=None)),
        (1, 150, mts.Euclidean(normalize=True)),
        (3, 70, mts.Euclidean()),
    ]:
        item, pattern = recording(rng, 1500, channels), recording(rng, steps, channels)
        db = mts.open(None, threads=2)
        db.add([item])
        profile = every_window(pattern, item, db.find(pattern, measure=measure).measure)
        expected = naive_windows.find({0: profile.tolist()}, steps)
        for k in (1, 3, None):
            assert triples(db.find(pattern, k, measure=measure)) == expected[:k], measure


@pytest.mark.exactness
@pytest.mark.parametrize("name", [*RECORDINGS, *CHAINS])
def test_many_recordings_give_the_matches_of_brute_force(name, tmp_path):
    """Long enough for blocks, in excerpts that span recordings of one type or of two."""
    rng, measure = np.random.default_rng(zlib.crc32(name.encode())), mts.Euclidean(normalize=True)
    items = [(RECORDINGS | CHAINS)[name](rng, steps, 2) for steps in rng.integers(900, 2500, 7)]
    items[3:5] = [walk(rng, 3000, 2).astype(np.float32) for _ in range(2)]
    with mts.open(tmp_path / "a.mts", threads=2) as db:
        db.add(items)
        db.compact()
        for pattern in (items[6][-36:], rng.normal(size=(36, 2))):
            profiles = [every_window(pattern, item, measure).tolist() for item in items]
            for ids in (range(7), [0, 2, 3, 4, 6], [3, 4]):
                expected = naive_windows.find({id: profiles[id] for id in ids}, 36)
                for k in (1, 5, None):
                    found = db.find(pattern, k, measure=measure, where={"id": {"$in": [*ids]}})
                    assert triples(found) == expected[:k]


@pytest.mark.exactness
@pytest.mark.parametrize("types", ["fdf", "dfd", "ffd", "dff"])
def test_a_recording_between_two_of_another_type_is_read(db, types):
    """Its neighbours' values are adjacent in their own array."""
    rng, measure = np.random.default_rng(0), mts.Euclidean(normalize=True)
    items = [walk(rng, 2000, 2).astype(each) for each in types]
    db.add(items)
    pattern = items[1][700:736]
    profiles = [every_window(pattern, item, measure).tolist() for item in items]
    expected = naive_windows.find(dict(enumerate(profiles)), 36)
    assert triples(db.find(pattern, None, measure=measure)) == expected


def test_a_pattern_with_no_close_match_needs_few_distances(db):
    rng = np.random.default_rng(0)
    db.add(list(rng.standard_normal((5, 20_000, 4), np.float32)))
    stats = db.find(rng.normal(size=(100, 4)), 1, measure=mts.Euclidean(normalize=True)).stats
    assert stats.bounds["piecewise"] > 0.99 * stats.items
    assert stats.refined < 50


@pytest.mark.exactness
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_close_repeats_are_told_apart_with_few_distances(db, dtype):
    item, measure = np.sin(np.arange(40_000) / 7.3).astype(dtype), mts.Euclidean(normalize=True)
    db.add([item])
    expected = naive_windows.find({0: every_window(item[:256], item, measure).tolist()}, 256)
    found = db.find(item[:256], 10, measure=measure)
    assert triples(found) == expected[:10]
    assert found.stats.refined < 200


def test_a_very_long_pattern_needs_few_distances(db):
    rng = np.random.default_rng(4)
    item, pattern = walk(rng, 200_000, 1), walk(rng, 20_000, 1)
    db.add([item])
    found = db.find(pattern, measure=mts.Euclidean(normalize=True))
    assert 0 < len(found) <= found.stats.refined < 100
    for match in found:
        assert match.distance == mts.distance(
            pattern, item[match.start : match.stop], found.measure
        )
        before = abs(match.start - 1)
        neighbour = mts.distance(pattern, item[before : before + len(pattern)], found.measure)
        better = found.starts[found.distances < match.distance]
        assert match.distance < neighbour or (abs(better - before) < len(pattern) / 2).any()


def test_distances_are_those_of_a_pair(db):
    rng = np.random.default_rng(0)
    item, pattern = walk(rng, 400, 2), walk(rng, 30, 2)
    db.add([item])

    def plain(*pair):
        return naive.dtw(*(naive.prepare(each, normalize=True) for each in pair))

    expected = naive_windows.find({0: naive_windows.profile(pattern, item, plain)}, 30)
    np.testing.assert_allclose(triples(db.find(pattern, 5)), expected[:5], rtol=1e-9)
    for measure in (None, mts.Euclidean(), mts.DTW(length="mean"), mts.Eros()):
        found = db.find(pattern, 3, measure=measure)
        windows = [item[match.start : match.stop] for match in found]
        again = [mts.distance(pattern, window, found.measure) for window in windows]
        assert len(again) == 3
        assert found.distances.tolist() == again


def test_only_a_match_hides_the_windows_that_it_overlaps(db):
    db.add([np.arange(50.0)])
    assert db.find(np.arange(5.0), measure=mts.Euclidean()).starts.tolist() == [*range(0, 30, 3)]


@pytest.mark.parametrize("measure", [mts.Euclidean(), mts.DTW(normalize=True)])
def test_every_repetition_of_a_periodic_pattern_is_found(db, measure):
    db.add([PERIODIC])
    found = db.find(PERIODIC[:24], None, measure=measure, max_distance=0.1)
    assert found.starts.tolist() == [*range(0, 977, 16)]


def test_matches_are_the_same_when_the_rounds_run_out(db, monkeypatch):
    rng = np.random.default_rng(7)
    db.add([walk(rng, 3000, 1)])
    pattern = walk(rng, 30, 1)
    expected = list(db.find(pattern, None))
    monkeypatch.setattr(selection, "_MOST_ROUNDS", 0)
    assert list(db.find(pattern, None)) == expected


@pytest.mark.parametrize("measure", [mts.DTW(length=3000, band=None), mts.DTW(band=None)])
def test_a_search_of_hours_is_refused_unless_pruning_makes_it_short(measure, monkeypatch):
    monkeypatch.setattr(runner, "TRIAL_SECONDS", 0.05)
    monkeypatch.setattr(runner, "MOST_SECONDS", 20)
    item = np.random.default_rng(8).normal(size=1_000_000)
    item[:2000] += 50
    with mts.open(None, threads=1) as db:
        db.add([item])
        with pytest.raises(
            mts.InputError, match=r"2,000 steps among 998,001 windows.*max_distance"
        ):
            db.find(item[-2000:], None, measure=measure)
        assert db.find(item[:2000], 1, measure=mts.DTW(band=None)).starts.tolist() == [0]


def test_overlap_of_exactly_half_is_allowed(db):
    db.add([np.tile([0.0, 1.0], 5)])
    assert db.find([0, 1, 0, 1], None, max_distance=0).starts.tolist() == [0, 2, 4, 6]


def test_ten_million_steps_at_a_large_offset():
    rng = np.random.default_rng(1)
    item, pattern = walk(rng, 10_000_000, 1) + 1e9, walk(rng, 128, 1)
    item[-500:-372] = item[-501] + pattern / 100
    db = mts.open(None)
    db.add([item])
    found = db.find(pattern, 1)
    assert found.starts.tolist() == [len(item) - 500]
    assert found.distances[0] == mts.distance(pattern, item[-500:-372], found.measure) < 1e-3
    lockstep = db.find(pattern, 1, measure=mts.Euclidean(normalize=True))
    assert lockstep.starts.tolist() == [len(item) - 500]
    assert lockstep.stats.pruned > 0.999  # its bound is the distance, if the statistics are right


def test_a_constant_recording_is_little_work(db):
    db.add([np.full(1_000_000, 0.1)])
    found = db.find(np.arange(200.0))
    assert found.starts.tolist() == [*range(0, 1000, 100)]
    assert found.stats.refined < 1000


def test_filters_deletes_labels_and_times(db):
    rng = np.random.default_rng(2)
    item, clock = walk(rng, 100, 2), pd.date_range("2020-01-01", periods=100, freq="s")
    frames = [pd.DataFrame(item, index, ["x", "y"]) for index in (clock, clock, None)]
    db.add(frames, ids=list("abc"), labels=list("ABC"), metadata=[{"start": n} for n in range(3)])
    db.delete(["a"])
    pattern = frames[0].iloc[30:50, ::-1]
    found = pickle.loads(pickle.dumps(db.find(pattern, 2)))
    assert list(found) == [
        ("b", 30, 50, 0, "B", {"start": 1}, clock[30], clock[49]),
        ("c", 30, 50, 0, "C", {"start": 2}, None, None),
    ]
    assert found[1:].ids.tolist() == ["c"]
    frame = db.find(pattern, 1, where={"label": "B"}).to_pandas()
    assert frame.loc[0, ["start", "metadata.start", "end_time"]].tolist() == [30, 1, clock[49]]
    assert db.find(pattern, where={"label": "C"}).start_times is None
    assert db.find(item[30:50, 1], 1, measure=mts.DTW(channels=["y"])).starts.tolist() == [30]


@pytest.mark.parametrize("measure", [None, mts.Euclidean(), mts.Eros()])
def test_nothing_to_find(db, measure):
    pattern = walk(np.random.default_rng(3), 20, 2)
    assert len(db.find(pattern, measure=measure)) == 0
    db.add([pattern[:19]])
    assert db.find(pattern, measure=measure).to_pandas().empty
    assert len(db.find(pattern[:5], measure=measure, where={"label": "none"})) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"max_distance": -1}, "max_distance"),
        ({"measure": "dtw"}, "must be a measure"),
        ({"measure": mts.SPCA()}, "SPCA cannot search inside"),
        ({"pattern": np.ones((5, 3))}, "the pattern has shape"),
        ({"pattern": [[np.nan, 1], [1, 1]]}, "the pattern has NaN"),
    ],
)
def test_refusals(db, options, message):
    db.add([np.ones((9, 2))])
    with pytest.raises(mts.Error, match=message):
        db.find(**{"pattern": np.ones((5, 2)), **options})


def test_excerpts_that_finish_out_of_order_give_the_same_matches(monkeypatch):
    rng = np.random.default_rng(5)
    recordings, pattern = [walk(rng, steps, 2) for steps in (900, 10, 700)], walk(rng, 20, 2)
    with mts.open(None, threads=3) as db:
        db.add(recordings)
        expected = {k: list(db.find(pattern, k)) for k in (1, 12, None)}
        monkeypatch.setattr("mtsindex.search.subsequences.matching._EXCERPT_STEPS", 1)
        monkeypatch.setattr("mtsindex.search.subsequences.matching._WORTH_A_THREAD_SECONDS", 0)
        monkeypatch.setattr(
            "mtsindex.runtime.parallel.run", lambda work, tasks, _: [*map(work, tasks[::-1])][::-1]
        )
        assert {k: list(db.find(pattern, k)) for k in expected} == expected


def test_an_item_can_be_the_pattern():
    db = mts.open(None)
    db.add(np.random.default_rng(0).normal(size=(3, 80, 2)))
    stretch = db.get(1, 10, 30)
    assert list(db.find(stretch)) == list(db.find(stretch.values))
