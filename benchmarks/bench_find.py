"""`find` against the peers, and the monitor's rate."""

import numpy as np
import pytest

import mtsindex as mts
from benchmarks import workloads
from benchmarks.peers import subsequences
from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.report import Target, times
from benchmarks.timing import ROUNDS, timed_fastest, timed_warm
from benchmarks.workspace import build, timed_on

pytestmark = pytest.mark.speed

WALK_STEPS, WALK_PATTERN, WALK_PATTERNS = 2_000_000, 256, 9
PHONE_PATTERN, HELD_OUT, PEER_RECORDINGS = 128, 6, 3
LONG_WALK_STEPS, LONG_PATTERN = 500_000, 50_000
STREAM_STEPS, PERIODIC_STEPS = 10_000, 500_000
LOG_STEPS, LOG_CHANNELS, APPENDS = 1_200_000, 8, 10_000  # two weeks at 1 Hz
DTW, EUCLIDEAN = mts.DTW(normalize=True), mts.Euclidean(normalize=True)


@pytest.fixture(scope="module")
def walk():
    rng = np.random.default_rng(2012)
    patterns = rng.standard_normal((WALK_PATTERNS, WALK_PATTERN)).cumsum(axis=1)
    return rng.standard_normal(WALK_STEPS).cumsum(), list(patterns)


@pytest.fixture(scope="module")
def phone():
    """The recordings to store, and those that patterns come from."""
    try:
        recordings, _ = workloads.public_set("HAPT_long")
    except workloads.MissingDataError as error:
        pytest.skip(str(error))
    return recordings[:-HELD_OUT], recordings[-HELD_OUT:]


def cut(recordings, count: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    sources = [recordings[at % len(recordings)] for at in range(count)]
    return [each[rng.integers(len(each) - PHONE_PATTERN) :][:PHONE_PATTERN] for each in sources]


@pytest.fixture
def race(workspace, report, benchmark):
    """The peer searches the first `share` of the recordings, and its time is scaled to all."""

    def run(workload, recordings, patterns, measure, peer, target, share=None):
        def work(db, pattern, where=None):
            return db.find(pattern, 1, measure=measure, where=where)[0]

        with workspace.scratch() as path:
            build(path, recordings)
            ours = timed_on(path, work, patterns, benchmark=benchmark)
            all_cores = timed_on(path, work, patterns, threads=None)
            with mts.open(path) as db:
                checked = [work(db, each, share and {"id": {"$lt": share}}) for each in patterns]
        scale = sum(map(len, recordings)) / sum(map(len, recordings[:share]))
        _, theirs = timed_fastest([peer._replace(scale=scale)], patterns)
        assert ours.answers == all_cores.answers
        for match, place in zip(checked, theirs.answers, strict=True):
            assert (match.id, match.start) == place[:2]
            assert match.distance == pytest.approx(place.distance, rel=1e-5)
        title = f"{type(measure).__name__} `find`, normalised, k = 1"
        times = {"ours": ours.seconds, "theirs": theirs.seconds, "all_cores": all_cores.seconds}
        report.speed(title, peer.name, workload, target, **times)

    return run


def bench_find_dtw_on_a_walk(race, walk, tmp_path):
    if not subsequences.WILDBOAR_PYTHON.exists():
        pytest.skip(subsequences.WILDBOAR_MISSING)
    recording, patterns = walk
    with subsequences.wildboar(recording, tmp_path) as peer:
        race("a walk of 2M steps", [recording], patterns, DTW, peer, Target(10, 30))


def bench_find_euclidean_on_a_walk(race, walk):
    recording, patterns = walk
    peer = subsequences.stumpy_match(recording, WALK_PATTERN)
    race("a walk of 2M steps", [recording], patterns, EUCLIDEAN, peer, Target(2, 5))


def bench_find_a_long_pattern(race, walk):
    recording = walk[0][:LONG_WALK_STEPS]
    patterns = np.split(walk[0][-3 * LONG_PATTERN :], 3)
    peer = subsequences.stumpy_match(recording, LONG_PATTERN)
    workload = f"a pattern of {LONG_PATTERN:,} steps in a walk of {LONG_WALK_STEPS:,}"
    race(workload, [recording], patterns, EUCLIDEAN, peer, Target())


@pytest.mark.parametrize(
    ("measure", "radius"),
    [(DTW, band_radius(PHONE_PATTERN)), (EUCLIDEAN, 0)],
    ids=["dtw", "euclidean"],
)
def bench_find_on_phone_recordings(race, phone, measure, radius):
    stored, held_out = phone
    name = f"a loop over dtaidistance, scaled from {PEER_RECORDINGS} of {len(stored)} recordings"
    peer = subsequences.dtaidistance_loop(stored[:PEER_RECORDINGS], radius, name)
    race("HAPT_long", stored, cut(held_out, 5), measure, peer, Target(), PEER_RECORDINGS)


@pytest.mark.parametrize("measure", [DTW, EUCLIDEAN], ids=["dtw", "euclidean"])
def bench_find_every_repetition(report, benchmark, measure):
    cycles = np.sin(np.arange(PERIODIC_STEPS) / 7.3)
    noisy = cycles + np.random.default_rng(0).normal(0, 0.1, PERIODIC_STEPS)
    with mts.open(None, threads=1) as db:
        db.add([noisy])

        def count(pattern) -> int:
            return len(db.find(pattern, None, measure=measure, max_distance=4))

        seconds, answers, _ = timed_warm(count, [cycles[:WALK_PATTERN]] * ROUNDS, benchmark)
    assert answers[0] >= PERIODIC_STEPS // WALK_PATTERN
    name = f"{type(measure).__name__} `find` of every repetition in a noisy sine"
    report.cost(name, PERIODIC_STEPS / seconds, "{:,.0f} steps/s".format)


@pytest.mark.parametrize("chunk", [1, 1000])
@pytest.mark.parametrize("patterns", [1, 100])
def bench_monitor_rate(phone, report, benchmark, patterns, chunk):
    """The threshold is the median, over the patterns, of the best distance in the stream."""
    stored, held_out = phone
    stream, items = held_out[0][:STREAM_STEPS], cut(stored, patterns)
    with mts.open(None) as recorded, mts.open(None, threads=1) as db:
        recorded.add([stream])
        best = [recorded.find(item, 1)[0] for item in items]
        threshold = float(np.median([match.distance for match in best]))
        db.add(items)
        monitor = db.monitor(threshold)

    def follow(chunks) -> set[int]:
        return {match.id for each in chunks for match in monitor.push(each)} | {
            *monitor.flush().ids
        }

    chunks = np.split(stream, range(chunk, len(stream), chunk))
    seconds, answers, _ = timed_warm(follow, [chunks] * ROUNDS, benchmark)
    assert answers[0] == {at for at, match in enumerate(best) if match.distance <= threshold}
    name = f"Monitor on HAPT_long, {patterns} × {PHONE_PATTERN} steps, chunks of {chunk:,}"
    report.cost(name, len(stream) / seconds, "{:,.0f} steps/s".format)


@pytest.fixture(scope="module")
def log():
    """A recording at 1 Hz, its times, and patterns that are not in it."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((LOG_STEPS, LOG_CHANNELS), np.float32).cumsum(axis=0)
    patterns = rng.standard_normal((WALK_PATTERNS, PHONE_PATTERN, LOG_CHANNELS)).cumsum(axis=1)
    return values, np.datetime64("2024-03-01", "s") + np.arange(LOG_STEPS), list(patterns)


def finding(**during):
    return lambda db, pattern: [match[:4] for match in db.find(pattern, **during)]


def bench_find_after_appends(workspace, report, benchmark, log):
    values, clock, patterns = log
    with workspace.scratch() as whole, workspace.scratch() as grown:
        with mts.open(whole) as db:
            db.add([values], times=[clock])
        with mts.open(grown) as db:
            for rows, when in zip(np.split(values, APPENDS), np.split(clock, APPENDS), strict=True):
                db.append(0, rows, times=when)
        added = timed_on(whole, finding(), patterns)
        appended = timed_on(grown, finding(), patterns, benchmark=benchmark)
    assert appended.answers == added.answers
    name = f"`find` after {APPENDS:,} appends, against the recording added whole"
    report.cost(name, appended.seconds / added.seconds, times, at_most=1.5)


def bench_find_in_the_last_percent(workspace, report, benchmark, log):
    values, clock, patterns = log
    first = LOG_STEPS - LOG_STEPS // 100
    with workspace.scratch() as path:
        with mts.open(path) as db:
            db.add([values], times=[clock])
        everywhere = timed_on(path, finding(), patterns)
        recent = timed_on(path, finding(since=clock[first]), patterns, benchmark=benchmark)
    assert all(start >= first for answer in recent.answers for _, start, _, _ in answer)
    name = "`find` in the last 1% of a recording's time, against all of it"
    report.cost(name, recent.seconds / everywhere.seconds, times, at_most=0.05)
