"""`Detector`: against its naive twin, on streams, on each kind of fault, and on bad input."""

import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.mining.detector import nearest, normal
from reproduce import anomalies
from tests.support import datasets, naive_detector as naive

NAMES = ["volts", "bar", "amps"]


def fitted(items, length=None, *, fields=None, **options):
    with mts.open(None) as db:
        db.add(items, **fields or {})
        return mts.Detector(db, length, **options)


def noise(seed, steps, channels=3):
    return np.random.default_rng(seed).normal(size=(steps, channels))


def frame(values, start="2024-03-01"):
    return pd.DataFrame(values, pd.date_range(start, periods=len(values), freq="s"), NAMES)


def faulty(seed, steps=400):
    values = noise(seed, steps)
    values[:15, 0] += 9
    values[150:200, 1] += 6
    values[-10:, 2] -= 9
    return values


def hostile(rng, steps, channels, kind):
    values = rng.normal(size=(steps, channels))
    if kind == 1:
        values = values.cumsum(axis=0) + 1e9
    if kind == 2:
        values = np.where(rng.random(values.shape) < 0.02, values, 0).round()  # mostly ties
    if kind == 3:
        values = (values * 10.0 ** np.linspace(-20, 20, channels)).astype(np.float32)
    if kind == 4:
        values[:, 0], values[steps // 2, -1] = 7.1, 1e6
    return values


def streamed(detector, values, cuts, times=None):
    found = []
    for rows in np.split(np.arange(len(values)), cuts):
        before = detector.position
        new = detector.push(values[rows], times=None if times is None else times[rows])
        assert all(before < each.stop + detector.delay for each in new)
        found += new
    return found + detector.flush()


@pytest.mark.parametrize("seed", range(15))
def test_scores_and_intervals_are_the_naive_ones(seed):
    rng = np.random.default_rng(seed)
    channels, length = int(rng.integers(1, 5)), int(rng.choice([2, 5, 8, 19, 33]))
    items = [hostile(rng, steps, channels, seed % 5) for steps in (300, 1, 170)]
    recording = hostile(rng, 141, channels, seed % 5).astype(float)
    recording[60:90] += 20 * np.ptp(items[0], axis=0)
    detector = fitted(items, length)
    scaling, windows = detector._scorer.nearest.scaling, naive.windows_of(items, length)
    known = np.array([naive.features(each, scaling) for each in windows.values()])

    def squares(window):
        return ((known - naive.features(window, scaling)) ** 2).sum(axis=1)

    found = detector.score(recording)
    expected = naive.scores(recording, length, lambda x: squares(x).sum(axis=1).min() ** 0.5)
    np.testing.assert_allclose(found.scores, expected, rtol=1e-7, atol=1e-7)
    assert found.intervals
    assert [each[:2] for each in found.intervals] == naive.intervals(found.flags)
    for each in found.intervals:
        parts = squares(recording[each.window :][:length])
        own = parts[list(windows).index(each.nearest[:2])]
        assert own.sum() == pytest.approx(parts.sum(axis=1).min())
        assert each.shares == pytest.approx(dict(enumerate(own / own.sum())), abs=1e-6)
        assert each.score == found.scores[each.start : each.stop].max()


@pytest.mark.parametrize(
    "measure", [mts.Euclidean(scale=[1, 2, 3], channels=[2, 0, 1]), mts.DTW(channels=[2, 1])]
)
def test_a_measure_gives_its_own_distances(measure, tmp_path):
    items, recording = [noise(0, 60), noise(1, 45)], faulty(2, 220)[130:205]
    detector, windows = fitted(items, 12, measure=measure), naive.windows_of(items, 12)

    def distance(window):
        return mts.pairwise([window], list(windows.values()), measure=measure).min()

    found = detector.score(recording)
    np.testing.assert_allclose(found.scores, naive.scores(recording, 12, distance))
    first = found.intervals[0]
    assert first.channels == (1,)
    window = recording[first.window :][:12]
    assert mts.distance(window, windows[first.nearest[:2]], measure) == pytest.approx(
        distance(window)
    )
    detector.save(tmp_path / "saved")
    assert streamed(mts.Detector.load(tmp_path / "saved"), recording, [7, 50]) == found.intervals


@pytest.mark.parametrize("seed", range(8))
def test_a_stream_gives_the_same_intervals_in_any_chunks(seed):
    rng, values = np.random.default_rng(seed), faulty(seed, 403)
    seconds = np.arange(403) + 500 * (np.arange(403) >= 170) * (seed % 2)
    times, missing = seconds.astype("M8[s]"), "interpolate" if seed >= 4 else "error"
    if seed >= 4:
        values[1:-1][rng.random((401, 3)) < 0.05] = np.nan
    fields = {"every": "2s"} if seed == 6 else None
    detector = fitted([frame(noise(9, 900))], [5, 16, 27][seed % 3], fields=fields, missing=missing)
    expected = detector.score(values, times=times).intervals
    assert len(expected) >= 3
    for cuts in ([], range(403), np.sort(rng.integers(403, size=12))):
        assert streamed(detector, values, cuts, times) == expected


def test_a_fault_is_known_before_it_ends_and_a_refused_chunk_changes_nothing():
    detector, values = fitted([noise(0, 600)], 16), faulty(1)
    found = detector.push(values[:190])
    assert (detector.ongoing.channels, detector.position) == ((1,), 190)
    with pytest.raises(mts.InputError, match="NaN"):
        detector.push([0, np.nan, 0])
    with pytest.raises(mts.InputError, match="times have been none"):
        detector.push(frame(values[190:]))
    expected = detector.score(values).intervals
    assert found + detector.push(values[190:]) + detector.flush() == expected
    assert (detector.ongoing, detector.position, detector.flush()) == (None, 0, [])


def test_intervals_have_times_names_and_the_place_of_the_normal_stretch():
    log, new = frame(noise(0, 900)), frame(faulty(1), "2024-04-01")
    detector = fitted([log], fields={"ids": ["march"]}, since="2024-03-01T00:05")
    found = detector.score(new[NAMES[::-1]])
    assert [each.channels for each in found.intervals] == [("volts",), ("bar",), ("amps",)]
    for each in found.intervals:
        assert (each.start_time, each.end_time) == tuple(new.index[[each.start, each.stop - 1]])
        id, start, stop, *times, _ = each.nearest
        assert (id, stop - start, times) == (
            "march",
            detector.length,
            [*log.index[[start, stop - 1]]],
        )
        assert start >= 300
    assert found.to_pandas()["normal_id"].tolist() == ["march"] * 3


def test_units_the_order_of_writes_and_other_items_change_nothing():
    items, new, units = [noise(0, 300), noise(1, 300)], faulty(2), [1e-9, 1, 1e12]
    expected = fitted(items).score(new)
    scaled = fitted([(each + 5) * units for each in items]).score((new + 5) * units)
    np.testing.assert_allclose(scaled.scores, expected.scores)
    assert scaled.threshold == pytest.approx(expected.threshold)
    with mts.open(None) as db:
        for id, item in reversed([*enumerate([*items, new])]):
            db.add([item], ids=[id], labels=[int(id < 2)])
        assert mts.Detector(db, where={"label": 1}).score(new).intervals == expected.intervals


def test_channels_that_are_left_out_may_be_dead_or_absent():
    detector, new = fitted([frame(noise(0, 600))], channels=["amps", "bar"]), frame(faulty(1))
    expected = detector.score(new).intervals
    assert [each.channels for each in expected] == [("bar",), ("amps",)]
    assert detector.score(new.assign(volts=np.nan)).intervals == expected
    assert detector.push(new[["bar", "amps"]]) + detector.flush() == expected


def test_windows_across_holes_and_filled_gaps_are_neither_normal_nor_scored():
    values, times = noise(0, 1200), np.arange(1200) + 1000 * (np.arange(1200) >= 400)
    values[700:900] = np.nan
    fields = {"times": [times], "missing": "interpolate"}
    kept = fitted([values], 20, fields=fields)._scorer.normal
    assert (kept.firsts.tolist(), np.diff(kept.edges).tolist()) == ([0, 400, 900], [400, 300, 300])
    holes = np.arange(200) + 1000 * np.searchsorted([100, 110], np.arange(200), "right")
    for max_gap, unscored in (("auto", range(100, 110)), (None, [])):
        found = fitted([values], 20, fields=fields, max_gap=max_gap).score(
            noise(1, 200), times=holes
        )
        assert np.flatnonzero(np.isnan(found.scores)).tolist() == [*unscored]


@pytest.mark.parametrize("kind", ["all channels", "one channel", "resampled", "resampled hole"])
def test_a_long_gap_in_new_data_is_not_scored(kind, tmp_path):
    log, new = frame(noise(0, 900)), frame(faulty(1, 600))
    new.iloc[300:400, : 1 if kind == "one channel" else 3] = np.nan
    new.iloc[170:173] = new.iloc[-5:] = np.nan  # short gaps, in faults
    new = new.drop(new.index[300:400]) if "hole" in kind else new
    options = {"fields": {"every": "1s"} if "resampled" in kind else {}, "missing": "interpolate"}
    fitted([log], 40, **options).save(tmp_path / "saved")
    detector = mts.Detector.load(tmp_path / "saved")
    found = detector.score(new)
    assert [each.channels for each in found.intervals] == [("volts",), ("bar",), ("amps",)]
    assert np.flatnonzero(np.isnan(found.scores)).tolist() == [*range(305, 395)]
    assert (found.in_gaps, found.intervals[-1].stop) == (90, 600)
    for cuts in (range(len(new)), [303, 350, 398]):
        assert streamed(detector, new.values, cuts, new.index.values) == found.intervals
    assert fitted([log], 40, max_gap=None, **options).score(new).flags[300:400].any()


@pytest.mark.parametrize("dead", [[0], [0, 1]])
def test_a_long_gap_in_the_normal_data_hides_no_fault(dead):
    waves = np.sin(np.arange(2000)[:, None] / 8 + [0, 1]) + 0.1 * noise(0, 2000, 2)
    waves[400:500, dead], waves[1500:1530, 0] = np.nan, 0.5
    detector = fitted([waves[:1000]], fields={"missing": "interpolate"})
    (found,) = detector.score(waves[1000:]).intervals
    assert found.start < 500 < 530 < found.stop
    assert detector.threshold < 2 * fitted([waves[:400], waves[500:1000]]).threshold


@pytest.mark.parametrize("lacking", [np.arange(1300) % 10 > 0, noise(2, 1300, 1)[:, 0] > 0.2])
def test_the_usual_gaps_of_a_channel_are_scored(lacking):
    values = np.concatenate([noise(0, 900), faulty(1)])
    values[lacking, 0] = np.nan
    detector = fitted([values[:900]], 24, fields={"missing": "interpolate"}, missing="interpolate")
    assert detector.score(values[900:]).in_gaps == 0


def test_data_that_cannot_be_scored_is_refused_and_spoils_no_later_stream():
    detector, new = fitted([frame(noise(0, 600))], missing="interpolate"), frame(faulty(1))
    with pytest.raises(mts.InputError, match="too far apart"):
        detector.score(new, times=np.arange(400).astype("M8[h]"))
    detector.push(new.assign(bar=np.nan))
    with pytest.raises(mts.InputError, match="'bar' has only NaN"):
        detector.flush()
    found = [x for time, row in new.iterrows() for x in detector.push(row.values, times=time)]
    assert found + detector.flush() == detector.score(new).intervals


@pytest.mark.parametrize("first", [50, 150])
def test_the_default_length_fits_between_the_holes_of_the_normal_data(first):
    steps = np.arange(2000)
    times = steps + 1000 * ((steps - first) // 50).clip(-1)
    assert repr(fitted([noise(0, 2000)], fields={"times": [times]})).startswith(
        "Detector(2,000 normal steps, length 16,"
    )


@pytest.mark.parametrize("period", [37, 200])
def test_the_length_follows_a_period_and_a_cycle_played_backwards_is_flagged(period):
    cycles = np.arange(30 * period) % period / period
    values = cycles[:, None] + 0.05 * noise(0, len(cycles), 1)
    odd = slice(25 * period, 26 * period)
    values[odd] = values[odd][::-1]
    detector = fitted([values[: 20 * period]])
    assert detector.length % period == 0
    (found,) = detector.score(values[20 * period :]).intervals
    assert 4 * period - detector.length < found.start <= 5 * period < 6 * period <= found.stop


def test_a_broken_relation_is_flagged_and_blamed():
    flagged, _, far, is_blamed = anomalies.broken_relation(0, 0.9)
    assert (flagged, far, is_blamed) == (1, 0, True)


def test_a_channel_that_drifts_or_once_moved_hides_no_fault():
    values = noise(0, 2000, 4)
    values[:, 0] = np.arange(2000) / 100 + 0.01 * values[:, 0]
    values[:, 3] = 0
    values[500:505, 3] = 1
    values[1500:1600, 1] += 5
    (found,) = fitted([values[:1000]]).score(values[1000:]).intervals
    assert found.channels == (1,)
    assert 430 < found.start <= 520 < 580 <= found.stop < 670


def test_after_constant_data_any_change_is_flagged():
    detector, new = fitted([np.full((200, 2), [0, 0.1])]), np.full((200, 2), [0, 0.1])
    assert not detector.score(new).flags.any()
    new[100, 1] = 1e100
    assert [each.channels for each in detector.score(new).intervals] == [(1,)]


def test_a_wave_with_no_noise_raises_no_alarm():
    wave = np.sin(np.arange(9000) / 9.1)
    assert not fitted([wave[:3000]]).score(wave[3000:]).flags.any()


def test_there_may_be_more_channels_than_steps():
    new = noise(1, 200, 150)
    new[-60:, 7] += 20
    (found,) = fitted([noise(0, 120, 150)]).score(new).intervals
    assert (found.start > 110, found.channels) == (True, (7,))


def test_times_may_be_months():
    months, new = np.arange(600).astype("M8[M]"), faulty(1)
    found = fitted([noise(0, 600)], fields={"times": [months]}).score(new, times=months[:400])
    assert found.intervals[1].start_time == months[found.intervals[1].start]


def test_false_alarms_are_within_the_share_asked_for_but_not_absent():
    assert anomalies.false_alarms("White noise", 400, 0.01) <= 0.01
    assert 0.02 < anomalies.false_alarms("White noise, one channel", 2000, 0.2) <= 0.2


def test_the_pump_bench_meets_its_targets():
    datasets.load("SKAB_long")
    _, files, f1, false_alarms, area = list(anomalies.skab_rows(datasets.data_folder()))[2]
    assert (files, f1 >= 0.78, false_alarms <= 0.25, area >= 0.84) == (34, True, True, True)


def test_a_saved_detector_is_the_same_and_damage_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(nearest, "_MOST_FEATURES", 5000)  # so that only some windows are kept
    detector, path = fitted([frame(noise(0, 600))], channels=["bar", "amps"]), tmp_path / "saved"
    detector.save(path)
    new, content = frame(faulty(1)), path.read_bytes()
    expected, found = detector.score(new), mts.Detector.load(path).score(new)
    assert (found.intervals, found.threshold) == (expected.intervals, expected.threshold)
    np.testing.assert_array_equal(found.scores, expected.scores)
    for damaged in (b"", b"text", content[:-99], content[:5000] + b"12345678" + content[5008:]):
        path.write_bytes(damaged)
        with pytest.raises(mts.InputError, match="not a saved detector, or is damaged"):
            mts.Detector.load(path)


@pytest.mark.parametrize(
    ("steps", "options", "words"),
    [
        (99, {}, "too little normal data: 99 steps"),
        (200, {"length": 41}, "windows of 41 steps"),
        (200, {"length": 10**12}, "too little normal data"),
        (200, {"length": 1}, "at least 2"),
        (200, {"where": {"id": 5}}, "too little normal data: 0 steps"),
        (200, {"false_alarm": 5}, "false_alarm must be a share"),
        (200, {"measure": mts.SPCA()}, "cannot search inside recordings"),
        (200, {"missing": "drop"}, "missing must be"),
    ],
)
def test_bad_options_are_refused(steps, options, words):
    with pytest.raises(mts.InputError, match=words):
        fitted([noise(0, steps)], **options)


def test_bad_data_is_refused(monkeypatch):
    with pytest.raises(mts.InputTypeError, match="takes a database"):
        mts.Detector(noise(0, 200))
    with mts.open(None) as db, pytest.raises(mts.InputError, match="too little"):
        mts.Detector(db)
    for recording, words in ((noise(1, 19), "a window has 20"), (noise(1, 50, 2), "shape")):
        with pytest.raises(mts.InputError, match=words):
            fitted([noise(0, 200)], 20).score(recording)
    monkeypatch.setattr(normal, "MOST_VALUES", 599)
    with pytest.raises(mts.InputError, match="holds at most 599"):
        fitted([noise(0, 200)])


def test_the_filled_gap_of_an_item_is_not_scored():
    new, db = frame(faulty(1, 600)), mts.open(None)
    new.iloc[300:400] = np.nan
    db.add([new], missing="interpolate")
    found = fitted([frame(noise(0, 900))], 40).score(db.get(0))
    expected = fitted([frame(noise(0, 900))], 40, missing="interpolate").score(new)
    assert (found.in_gaps, found.intervals) == (90, expected.intervals)
