"""`motifs` and `discords` against brute force, and against stumpy."""

import _thread
import json
import os
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.measures.base import Summary
from mtsindex.measures.dtw.windows import diagonals, warped
from mtsindex.measures.joins import Block, Wanted
from mtsindex.mining.profile import functions, joining
from mtsindex.runtime.arrays import frozen
from mtsindex.search.subsequences import runner
from mtsindex.series.inputs import Layout
from tests.support import naive_profile, naive_windows
from tests.support.recordings import CHAINS, RECORDINGS, walk


def spike_then_quiet(rng, steps, channels):
    values = 1e-6 * walk(rng, steps, channels)
    values[rng.integers(steps, size=2)] = 1e9
    return values


HOSTILE = RECORDINGS | CHAINS | {"spike_then_quiet": spike_then_quiet}
MEASURES = [
    *(mts.Euclidean(normalize=each) for each in (True, False, "center")),
    *(mts.DTW(2, normalize=each) for each in (True, False)),
    mts.Euclidean(7, normalize=True),
]
ALL = 10**6


@pytest.fixture
def db(tmp_path):
    with mts.open(tmp_path / "profile.mts", threads=2) as opened:
        yield opened


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(diagonals, "_COLUMN_RUN", 5)
    monkeypatch.setattr(diagonals, "_ROW_RUN", 30)
    monkeypatch.setattr(warped, "_BLOCK_VALUES", 800)
    monkeypatch.setattr(joining, "_TIGHTER_COST", 8)


def listed(found):
    return [(each.id, each.start, each.distance) for each in found]


def check(db, recordings, steps, measure, keep=lambda id, start: True, **options):
    everything = ((id, at) for id, x in recordings.items() for at in range(len(x) - steps + 1))
    places = sorted(place for place in everything if keep(*place))
    windows = [recordings[id][at : at + steps] for id, at in places]
    distances = mts.pairwise(windows, measure=measure)
    chosen = list(measure.channels or range(db.channels))
    is_flat = np.array([(each == each[0])[:, chosen].all() for each in windows])
    found = mts.discords(db, steps, ALL, measure=measure, **options)
    assert listed(found) == naive_profile.discords(places, distances, steps)
    assert found.stats.items == len(places)
    motifs = mts.motifs(db, steps, ALL, measure=measure, **options)
    assert [*map(listed, motifs)] == naive_profile.motifs(places, distances, steps, is_flat)


@pytest.mark.exactness
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(HOSTILE)))
def test_answers_are_those_of_brute_force(tmp_path, small_blocks, seed, kind):
    rng = np.random.default_rng(seed)
    for at, measure in enumerate(MEASURES):
        steps, channels = int(rng.integers(2, 24)), (1, 3)[(at + seed) % 2]
        lengths = {"c": 70, "a": 50, "d": steps, "b": 30, "e": 1}
        recordings = {id: HOSTILE[kind](rng, n, channels) for id, n in lengths.items()}
        with mts.open(tmp_path / f"{at}.mts", threads=1 + at % 2) as db:
            db.add(list(recordings.values()), ids=list(recordings))
            check(db, recordings, steps, measure)


@pytest.mark.exactness
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(HOSTILE)))
def test_a_join_bounds_each_rows_nearest_column(seed, kind):
    rng = np.random.default_rng(seed)
    for at, measure in enumerate(MEASURES):
        steps, channels = int(rng.integers(2, 40)), (3, 1)[(at + seed) % 2]
        values = frozen(np.ascontiguousarray(HOSTILE[kind](rng, 300, channels), np.float64))
        rows, columns = (np.flatnonzero(rng.random(301 - steps) < x) for x in (0.3, 0.8))
        cut = ([values[start : start + steps] for start in each] for each in (rows, columns))
        distances = mts.pairwise(*cut, measure=measure)
        nearest = np.where(abs(rows[:, None] - columns) < steps, np.inf, distances).min(axis=1)
        for join in measure.bind(Summary(Layout(channels), 1, steps)).window_joins(steps):
            prepared = join.prepare(Block(values, 0, columns))
            wanted = Wanted(np.full(len(rows), np.inf))
            lows, highs = join.bounds(Block(values, 0, rows), prepared, wanted)
            assert (lows <= nearest).all()
            assert (nearest <= highs).all()
            if measure.normalize is True and kind not in ("tiny", "magnitudes"):
                assert (highs - lows).max() < 0.05


def test_filters_ranges_gaps_and_history_are_as_in_find(db):
    rng, steps = np.random.default_rng(0), 10
    recordings = {id: walk(rng, 120, 3) for id in "dbca"}
    times = np.arange(120.0) + 500 * (np.arange(120) >= 60)
    for id, values in recordings.items():
        db.add([values], ids=[id], labels=["other" if id == "c" else "pump"], times=[times])
        if id == "b":
            db.compact()

    def keep(id, start):
        in_gap = naive_windows.is_in_gap(times, np.zeros((120, 3)), start, steps, "auto")
        return id != "c" and 15 <= start <= 100 - steps and not in_gap

    options = {"where": {"label": "pump"}, "since": 15, "until": 600}
    check(db, recordings, steps, mts.Euclidean(channels=[2, 0], scale=[2, 5]), keep, **options)
    check(db, recordings, steps, mts.DTW(mts.Band([0, 0, 4, 4, 1, 0, 0, 3, 0, 0])), max_gap=None)
    found = mts.discords(db, steps, **options)
    assert found.stats.in_gaps == 3 * (steps - 1)
    assert found.start_times.tolist() == times[found.starts].tolist()
    assert found.labels.tolist() == ["pump"] * 3


# Compiling stumpy takes far longer than running it as plain Python, which needs its own process.
STUMP = """
import json, sys, numpy, stumpy
values, steps = json.load(sys.stdin)
stumpy.config.STUMPY_EXCL_ZONE_DENOM = steps / (steps - 1.5)  # neighbours share no step
json.dump(stumpy.stump(numpy.array(values), steps)[:, :2].T.astype(float).tolist(), sys.stdout)
"""


@pytest.mark.skipif(not find_spec("stumpy"), reason="needs stumpy")
def test_one_channel_agrees_with_stumpy(db):
    values, steps = walk(np.random.default_rng(1), 200, 1)[:, 0], 24
    printed = subprocess.check_output(
        [sys.executable, "-c", STUMP],
        input=json.dumps([values.tolist(), steps]).encode(),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    nearest, neighbours = np.array(json.loads(printed))
    db.add([values[:, None]])
    found = mts.discords(db, steps)
    assert found.starts[0] == nearest.argmax()
    assert found.distances == pytest.approx(nearest[found.starts])
    first, second = mts.motifs(db, steps, 1)[0][:2]
    assert {first.start, second.start} == {nearest.argmin(), neighbours[nearest.argmin()]}
    assert second.distance == pytest.approx(nearest.min())


@pytest.mark.parametrize(
    "kind", ["walk", "jumps", "spike_then_quiet", "periodic", "constant", "near_ties"]
)
def test_few_windows_need_an_exact_search(db, kind):
    db.add([HOSTILE[kind](np.random.default_rng(2), 10_000, 1)])
    counts = []
    results = [mts.discords(db, 64, progress=counts.append), *mts.motifs(db, 64)]
    assert max(each.stats.refined for each in results) < 100
    assert counts == sorted(counts)
    assert counts[-1] > 0


def test_too_little_data_gives_no_answer(db):
    for _ in range(2):
        assert (mts.motifs(db, 8), len(mts.discords(db, 8))) == ([], 0)
        db.add([np.arange(15.0)[:, None] ** 2])
    assert (mts.motifs(db, 16), len(mts.discords(db, 16))) == ([], 0)


@pytest.mark.parametrize("search", [mts.motifs, mts.discords])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 1}, "length must be at least 2"),
        ({"length": 10**30}, "length must be at most"),
        ({"length": "1h"}, "length must be a whole number"),
        ({"k": 0}, "k must be at least 1"),
        ({"measure": mts.Eros()}, "Eros cannot find motifs or discords"),
        ({"progress": "yes"}, "progress must be"),
        ({"db": np.zeros(9)}, "db must be a database"),
    ],
)
def test_bad_arguments_are_named(db, search, options, message):
    with pytest.raises(mts.Error, match=message):
        search(**{"db": db, "length": 4} | options)


@pytest.mark.parametrize("search", [mts.motifs, mts.discords])
@pytest.mark.parametrize("measure", [None, mts.DTW(2, normalize=True)])
def test_a_search_of_hours_is_refused(db, monkeypatch, search, measure):
    db.add([np.random.default_rng(3).normal(size=(400_000, 1))])
    monkeypatch.setattr(warped, "_BLOCK_VALUES", 2**14)
    monkeypatch.setattr(runner, "TRIAL_SECONDS", 0.05)
    monkeypatch.setattr(runner, "MOST_SECONDS", 0.05)
    with pytest.raises(mts.InputError, match=r"399,937 windows of 64 steps.* hours"):
        search(db, 64, measure=measure)
    monkeypatch.setattr(functions, "_MOST_STEPS", 1000)
    with pytest.raises(mts.InputError, match="the limit is 1,000 steps"):
        search(db, 64)


def test_ctrl_c_stops_a_search(db, request):
    # A process that a shell started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    db.add([np.random.default_rng(4).normal(size=(400_000, 1))])
    counts, interrupt = [], threading.Timer(0.05, _thread.interrupt_main)

    def progress(count):
        counts.append(count)
        if len(counts) == 1:
            interrupt.start()

    with pytest.raises(KeyboardInterrupt):
        mts.motifs(db, 64, progress=progress)
    assert counts[-1] < 400_000**2 / 20
