"""`find` against the peers, and the monitor's rate."""

import numpy as np
import pytest

import mtsindex as mts
from benchmarks import workloads
from benchmarks.peers import subsequences
from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.report import Target, duration, times
from benchmarks.timing import ROUNDS, timed_fastest, timed_warm
from benchmarks.workspace import build, timed_on

pytestmark = pytest.mark.speed

WALK_STEPS, WALK_PATTERN, WALK_PATTERNS = 2_000_000, 256, 9
WARM_UP = 2  # patterns that are asked first, and not timed
PHONE_PATTERN, HELD_OUT, PEER_RECORDINGS = 128, 6, 3
LONG_WALK_STEPS, LONG_PATTERN = 500_000, 50_000
STREAM_STEPS, PERIODIC_STEPS = 10_000, 500_000
LOG_STEPS, LOG_CHANNELS, APPENDS = 1_200_000, 8, 10_000  # two weeks at 1 Hz
DTW, EUCLIDEAN = mts.DTW(normalize=True), mts.Euclidean(normalize=True)


@pytest.fixture(scope="module")
def walk():
    rng = np.random.default_rng(2012)
    patterns = rng.standard_normal((WALK_PATTERNS, WALK_PATTERN)).cumsum(axis=1)
    recording = rng.standard_normal(WALK_STEPS).cumsum()
    return recording, [*patterns, *rng.standard_normal((WARM_UP, WALK_PATTERN)).cumsum(axis=1)]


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
    """The peer searches the first `share` of the recordings, and its time is scaled to all.

    The last patterns are the warm-up. `other` is a peer with other answers, timed for the note.
    """

    def run(workload, recordings, patterns, measure, peer, target, share=None, other=None):
        patterns, warm_up = patterns[:-WARM_UP], patterns[-WARM_UP:]

        def work(db, pattern, where=None):
            return db.find(pattern, 1, measure=measure, where=where)[0]

        with workspace.scratch() as path:
            build(path, recordings)
            ours = timed_on(path, work, patterns, warm_up=warm_up, benchmark=benchmark)
            all_cores = timed_on(path, work, patterns, warm_up=warm_up, threads=None)
            with mts.open(path) as db:
                checked = [work(db, each, share and {"id": {"$lt": share}}) for each in patterns]
        scale = sum(map(len, recordings)) / sum(map(len, recordings[:share]))
        _, theirs = timed_fastest([peer._replace(scale=scale)], patterns)
        assert ours.answers == all_cores.answers
        for match, place in zip(checked, theirs.answers, strict=True):
            assert (match.id, match.start) == place[:2]
            assert match.distance == pytest.approx(place.distance, rel=1e-5)
        title = f"{type(measure).__name__} `find`, normalised, k = 1"
        seconds = {"ours": ours.seconds, "theirs": theirs.seconds, "all_cores": all_cores.seconds}
        note = ""
        if other:
            ratio = timed_fastest([other], patterns)[1].seconds / ours.seconds
            note = f"{times(ratio)} {other.name}, which averages the channels' distances"
        report.speed(title, peer.name, workload, target, slowest=ours.slowest, note=note, **seconds)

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
    race("a walk of 2M steps", [recording], patterns, EUCLIDEAN, peer, Target(15, 100))


def bench_find_a_long_pattern(race, walk):
    recording = walk[0][:LONG_WALK_STEPS]
    patterns = np.split(walk[0][-5 * LONG_PATTERN :], 5)[::-1]
    peer = subsequences.stumpy_match(recording, LONG_PATTERN)
    workload = f"a pattern of {LONG_PATTERN:,} steps in a walk of {LONG_WALK_STEPS:,}"
    race(workload, [recording], patterns, EUCLIDEAN, peer, Target())


def bench_find_dtw_on_phone_recordings(race, phone):
    (stored, held_out), radius = phone, band_radius(PHONE_PATTERN)
    name = f"a loop over dtaidistance, scaled from {PEER_RECORDINGS} of {len(stored)} recordings"
    peer = subsequences.dtaidistance_loop(stored[:PEER_RECORDINGS], radius, name)
    race("HAPT_long", stored, cut(held_out, 5 + WARM_UP), DTW, peer, Target(), PEER_RECORDINGS)


def bench_find_euclidean_on_phone_recordings(race, phone):
    stored, held_out = phone
    peer = subsequences.stumpy_mass(stored, PHONE_PATTERN)
    other, patterns = (
        subsequences.stumpy_averaged(stored, PHONE_PATTERN),
        cut(held_out, 15 + WARM_UP),
    )
    race("HAPT_long", stored, patterns, EUCLIDEAN, peer, Target(30, 100), other=other)


def bench_find_dtw_with_a_longer_pattern(workspace, report, benchmark):
    rng, seconds = np.random.default_rng(0), []
    with workspace.scratch() as path:
        build(path, [rng.standard_normal((200_000, 3)).cumsum(axis=0)])
        warm_up = [rng.standard_normal((1000, 3)).cumsum(axis=0)]
        for steps, rounds in ((1000, None), (4000, benchmark)):
            patterns = list(rng.standard_normal((5, steps, 3)).cumsum(axis=1))
            found = timed_on(path, finding(), patterns, warm_up=warm_up, benchmark=rounds)
            assert all(len(answer) == 10 for answer in found.answers)
            seconds.append(found.seconds)
    name = f"DTW `find` of 4,000 steps in 200,000 × 3 ({duration(seconds[1])}), against 1,000"
    report.cost(name, seconds[1] / seconds[0], times, at_most=16, aim=6)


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
def bench_monitor_rate(phone, report, benchmark, chunk):
    one, many = monitor_seconds(phone, 1, chunk), monitor_seconds(phone, 100, chunk, benchmark)
    for patterns, seconds in ((1, one), (100, many)):
        name = f"Monitor on HAPT_long, {patterns} × {PHONE_PATTERN} steps, chunks of {chunk:,}"
        report.cost(name, STREAM_STEPS / seconds, "{:,.0f} steps/s".format)
    if chunk > 1:
        name = f"Monitor with 100 patterns, chunks of {chunk:,}, against one"
        report.cost(name, many / one, times, at_most=25, aim=10)


def monitor_seconds(phone, patterns: int, chunk: int, benchmark=None) -> float:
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
    return seconds


@pytest.fixture(scope="module")
def log():
    """A recording at 1 Hz, its times, and patterns that are not in it, as `timed_on` takes them."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((LOG_STEPS, LOG_CHANNELS), np.float32).cumsum(axis=0)
    shape = WALK_PATTERNS + WARM_UP, PHONE_PATTERN, LOG_CHANNELS
    patterns = list(rng.standard_normal(shape).cumsum(axis=1))
    clock = np.datetime64("2024-03-01", "s") + np.arange(LOG_STEPS)
    return values, clock, {"inputs": patterns[:-WARM_UP], "warm_up": patterns[-WARM_UP:]}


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
        added = timed_on(whole, finding(), **patterns)
        appended = timed_on(grown, finding(), **patterns, benchmark=benchmark)
    assert appended.answers == added.answers
    name = f"`find` after {APPENDS:,} appends, against the recording added whole"
    report.cost(name, appended.seconds / added.seconds, times, at_most=1.5)


def bench_find_in_the_last_percent(workspace, report, benchmark, log):
    values, clock, patterns = log
    first = LOG_STEPS - LOG_STEPS // 100
    with workspace.scratch() as path:
        with mts.open(path) as db:
            db.add([values], times=[clock])
        everywhere = timed_on(path, finding(), **patterns)
        recent = timed_on(path, finding(since=clock[first]), **patterns, benchmark=benchmark)
    assert all(start >= first for answer in recent.answers for _, start, _, _ in answer)
    name = "`find` in the last 1% of a recording's time, against all of it"
    report.cost(name, recent.seconds / everywhere.seconds, times, at_most=0.05)
