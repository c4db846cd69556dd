"""The monitor against brute force, however the stream is cut."""

import pickle
import zlib

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from tests.support import naive_windows
from tests.support.recordings import CHAINS, PERIODIC, RECORDINGS, walk

MEASURES = [mts.DTW(normalize=True), mts.Euclidean(channels=[2, 0], scale=[1, 2, 3]), mts.Eros()]


def events(matches):
    return [(match.distance, match.start, match.id, match.stop) for match in matches]


def watch(patterns, stream, threshold, measure):
    profiles, lengths = {}, {key: len(pattern) for key, pattern in patterns.items()}
    for key, steps in lengths.items():
        cut = [stream[at : at + steps] for at in range(len(stream) - steps + 1)]
        profiles[key] = mts.pairwise([patterns[key]], cut, measure=measure, threads=1)[0].tolist()
    return naive_windows.watch(profiles, lengths, threshold)


def follow(monitor, stream, cuts):
    """Each event, with the positions before and after the push that gave it."""
    seen = []
    for chunk in np.split(stream, cuts):
        before = monitor.position
        seen += [(event, before, monitor.position) for event in events(monitor.push(chunk))]
    return seen + [(event, len(stream), np.inf) for event in events(monitor.flush())]


@pytest.mark.exactness
@pytest.mark.parametrize("measure", MEASURES, ids=lambda measure: type(measure).__name__)
@pytest.mark.parametrize("name", ["walk", "ties", "flat_stretches", "jumps", *CHAINS])
def test_events_are_those_of_brute_force_in_any_chunks(name, measure):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    stream = (RECORDINGS | CHAINS)[name](rng, 200, 3)
    patterns = {7: stream[50:71], 3: stream[52:60], 5: stream[50:71], 1: stream[120:134]}
    patterns[9] = walk(rng, 40, 3)
    db = mts.open(None)
    db.add(list(patterns.values()), ids=list(patterns))
    fixed = db.monitor(1, measure=measure).measure
    everything = sorted(watch(patterns, stream, np.inf, fixed))
    threshold = everything[len(everything) * 2 // 3][0]
    expected = watch(patterns, stream, threshold, fixed)
    for compete in (False, True):
        monitor = db.monitor(threshold, measure=measure, compete=compete)
        single = follow(monitor, stream, range(1, len(stream)))
        wanted = naive_windows.winners(expected) if compete else expected
        assert sorted(event for event, _, _ in single) == sorted(wanted)
        assert all(before < event[3] + monitor.delay for event, before, _ in single)
        for cuts in ([], np.sort(rng.integers(len(stream), size=12))):
            chunked = follow(monitor, stream, cuts)
            for (event, _, due), (same, before, after) in zip(single, chunked, strict=True):
                assert event == same
                assert before < due <= after


@pytest.mark.exactness
def test_long_patterns_in_noise_give_the_events_of_brute_force(db):
    rng = np.random.default_rng(6)
    stream, patterns = rng.normal(size=(1200, 3)), dict(enumerate(rng.normal(size=(3, 96, 3))))
    db.add(list(patterns.values()))
    for threshold in (sorted(watch(patterns, stream, np.inf, MEASURES[0]))[2][0], np.inf):
        monitor, wanted = (
            db.monitor(threshold),
            sorted(watch(patterns, stream, threshold, MEASURES[0])),
        )
        for chunk in (1, 70, 1200):
            seen = follow(monitor, stream, range(chunk, len(stream), chunk))
            assert sorted(event for event, _, _ in seen) == wanted


@pytest.mark.exactness
@pytest.mark.parametrize("name", ["walk", "flat_stretches", "magnitudes", "drifting"])
def test_patterns_of_one_length_give_the_events_of_brute_force(name, monkeypatch):
    """They share a filter, beside a pattern that does not."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    monkeypatch.setattr("mtsindex.search.subsequences.matching._WORTH_A_THREAD_SECONDS", 0)
    monkeypatch.setattr("mtsindex.search.subsequences.patterns._SCAN_SECONDS", 1)
    stream = (RECORDINGS | CHAINS)[name](rng, 260, 3)
    patterns = {at: stream[23 * at :][: 24 if at != 2 else 50] for at in range(10)}
    db = mts.open(None, threads=2)
    db.add(list(patterns.values()))
    for measure in (MEASURES[0], mts.DTW(band=2, channels=[2, 0], scale=[1, 2, 3])):
        everything = sorted(watch(patterns, stream, np.inf, measure))
        for threshold in (0, everything[len(everything) // 3][0], everything[-1][0]):
            monitor = db.monitor(threshold, measure=measure)
            wanted = sorted(watch(patterns, stream, threshold, measure))
            for chunk in (7, 260):
                seen = follow(monitor, stream, range(chunk, len(stream), chunk))
                assert sorted(event for event, _, _ in seen) == wanted


@pytest.mark.parametrize("compete", [False, True])
@pytest.mark.parametrize("drift", [0, 1e-5, -1e-5])
def test_every_repetition_of_a_periodic_pattern_is_reported(db, drift, compete):
    db.add([PERIODIC[:24], PERIODIC[4:28]])
    stream = PERIODIC + 0.01 + drift * np.arange(1000)
    monitor = db.monitor(0.1, measure=mts.Euclidean(), compete=compete)
    for cuts in ([], range(1, 1000), range(7, 1000, 7)):
        starts = sorted(event[1] for event, _, _ in follow(monitor, stream, cuts))
        assert len(starts) >= 41
        assert max(np.diff([0, *starts, 976])) <= 24


def test_the_best_window_is_reported_half_a_pattern_after_its_end(db):
    db.add([np.arange(100.0, 121)])
    monitor = db.monitor(np.inf, measure=mts.Euclidean())
    assert ((0, 100, 0, 121), 130, 131) in follow(monitor, np.arange(200.0), range(1, 200))


@pytest.fixture
def watched(db):
    stream = walk(np.random.default_rng(0), 300, 2)
    db.add([stream[100:130], stream[200:220]], labels=["wave", "nod"], channel_names=["x", "y"])
    return db, stream


def test_a_bad_chunk_changes_nothing(watched):
    db, stream = watched
    monitor = db.monitor(0, where={"label": "wave"})
    db.close()
    assert not monitor.push(stream[:110])
    gap, padded = [[1, 1], [np.nan, 1], [1, 1]], [[1, 1], [np.nan, np.nan]]
    for chunk in (gap, padded, [[np.inf, 1]], np.ones((4, 3)), np.ones(5), 1.0, "text", None):
        with pytest.raises(mts.Error, match="the chunk"):
            monitor.push(chunk)
    assert not monitor.push([])
    assert not monitor.push(stream[110])
    (match,) = monitor.push(pd.DataFrame(stream[111:, ::-1], columns=["y", "x"]))
    assert match[:5] == (0, 100, 130, 0, "wave")


def test_memory_does_not_grow(watched):
    db, _ = watched
    monitor, sizes = db.monitor(np.inf, compete=True), []
    for chunk in np.split(walk(np.random.default_rng(1), 40_000, 2), 40):
        assert monitor.push(chunk)
        sizes.append(len(pickle.dumps(monitor)))
    assert max(sizes) < sizes[0] + 1000


def test_a_stream_shorter_than_the_patterns(watched):
    db, stream = watched
    monitor = db.monitor(np.inf)
    assert not monitor.flush()
    assert not monitor.push(stream[:19])
    assert not monitor.flush()


def test_refusals(watched):
    db, _ = watched
    for options, message in [
        ({"threshold": np.nan}, "threshold"),
        ({"compete": "yes"}, "compete"),
        ({"where": {"label": "jump"}}, "No item matches"),
        ({"measure": mts.WSSVD()}, "WSSVD cannot"),
    ]:
        with pytest.raises(mts.Error, match=message):
            db.monitor(**{"threshold": 1, **options})


def test_with_several_channels_a_1d_chunk_is_one_step_whatever_its_length(watched):
    db, stream = watched
    monitor = db.monitor(0, measure=mts.DTW(channels=["y"]))
    for chunk in (stream[0], stream[1, 1:], pd.Series(stream[2], index=["x", "y"])):
        before = monitor.position
        monitor.push(chunk)
        assert monitor.position == before + 1
    with pytest.raises(mts.Error, match="the chunk"):
        monitor.push(stream[3:8, 1])
    assert monitor.position == 3


def test_the_rows_of_a_frame_are_steps(watched):
    db, stream = watched
    monitor, frame = db.monitor(0), pd.DataFrame(stream[95:150, ::-1], columns=["y", "x"])
    (match,) = [match for _, row in frame.iterrows() for match in monitor.push(row)]
    assert match[:5] == (0, 5, 35, 0, "wave")


def test_patterns_that_share_steps_count_each_window_once(db):
    stream, lengths = RECORDINGS["flat_stretches"](np.random.default_rng(2), 400, 2), range(24, 44)
    db.add([stream[steps : 2 * steps] for steps in lengths])
    monitor = db.monitor(np.inf)
    stepwise = [event for event, _, _ in follow(monitor, stream, range(1, 400))]
    assert stepwise == [event for event, _, _ in follow(monitor, stream, [])]
    for step in stream:
        monitor.push(step)
    assert monitor.flush().stats.items == sum(401 - steps for steps in lengths)


def test_empty_answers_share_nothing_that_can_be_changed(watched):
    db, stream = watched
    monitor = db.monitor(0)
    first, second = monitor.push(stream[0]), monitor.push(stream[1])
    first.metadata.append({"seen": True})
    first.stats.bounds.clear()
    for later in (second, monitor.push(stream[2])):
        assert (later.metadata, later.stats.bounds) == ([], {"piecewise": 0, "lb_keogh": 0})
