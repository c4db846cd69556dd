"""`motifs` and `discords` against the peers, which must find every window's neighbour first."""

from functools import cache

import numpy as np
import pytest
import stumpy

import mtsindex as mts
from benchmarks import workloads
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed
from benchmarks.workspace import build, timed_on

pytestmark = [pytest.mark.speed, pytest.mark.table("mining")]

LENGTH, K, LONG, SHORT, CHANNELS = 256, 3, 65_536, 20_000, 6
SAMPLED_WINDOWS = 100
DTW = mts.DTW("5%", normalize=True)


@cache
def recording(name: str) -> np.ndarray:
    noise = np.random.default_rng(2019).standard_normal((LONG, CHANNELS))
    if name == "NAB log":
        try:
            return max(workloads.public_set("NAB_long")[0], key=len).astype(np.float64)
        except workloads.MissingDataError as error:
            pytest.skip(str(error))
    walks = noise.cumsum(axis=0)
    return {"noise": noise[:, :1], "walk": walks[:, :1], "walks": walks[:SHORT]}[name].copy()


@pytest.fixture
def race(workspace, report):
    """Times both searches, and returns the discords."""

    def run(name, values, measure, peer, seconds, target):
        workload = f"{name}, {len(values):,} × {values.shape[1]}, windows of {LENGTH}"
        with workspace.scratch() as path:
            build(path, [values])
            for search in (mts.motifs, mts.discords):

                def work(db, _, search=search):
                    return search(db, LENGTH, K, measure=measure)

                ours, all_cores = (timed_on(path, work, [0] * ROUNDS, threads=n) for n in (1, None))
                times = {"ours": ours.seconds, "theirs": seconds, "all_cores": all_cores.seconds}
                title = f"{'DTW 5%' if measure else 'Euclidean'} `{search.__name__}`, k = {K}"
                report.speed(title, peer, workload, target, **times)
        return ours.answers[0]

    return run


@pytest.mark.parametrize("name", ["walk", "noise", "NAB log"])
def bench_mining_one_channel(race, monkeypatch, name):
    pyscamp = pytest.importorskip("pyscamp", reason="SCAMP is optional: it needs a C++ compiler")
    monkeypatch.setattr(stumpy.config, "STUMPY_EXCL_ZONE_DENOM", LENGTH / (LENGTH - 1.5))
    values = recording(name)
    peers = {
        "SCAMP": lambda x: pyscamp.selfjoin(x, LENGTH, threads=1)[0],
        "stumpy.stump": lambda x: stumpy.stump(x, LENGTH)[:, 0].astype(float),
    }
    for call in peers.values():
        call(values[: 4 * LENGTH, 0])
    results = {peer: timed(call, [values[:, 0]]) for peer, call in peers.items()}
    fastest = min(results, key=lambda peer: results[peer].seconds)
    found = race(name, values, None, fastest, results[fastest].seconds, Target(3, 20))
    (profile,) = results["stumpy.stump"].answers  # with the same rule for overlaps as ours
    assert found.distances[0] == pytest.approx(profile.max())
    assert found.distances == pytest.approx(profile[found.starts])


def bench_mining_channels(race):
    """`mstump` finds a profile for each number of channels, and averages their distances."""
    values = recording("walks")
    stumpy.mstump(values[: 4 * LENGTH].T.copy(), LENGTH)
    theirs = timed(lambda x: stumpy.mstump(x, LENGTH), [values[: SHORT // 2].T.copy()])
    scale = ((SHORT - LENGTH + 1) / (SHORT // 2 - LENGTH + 1)) ** 2  # it compares every pair
    peer = "stumpy.mstump, scaled from half the steps"
    race("walk", values, None, peer, scale * theirs.seconds, Target(30, 100))


@pytest.mark.parametrize("name", ["walk", "NAB log"])
def bench_mining_dtw(race, workspace, name):
    """The peer's time is scaled from evenly spaced windows."""
    values, windows = recording(name)[:SHORT], SHORT - LENGTH + 1

    def neighbours(db, starts):
        stretches = [(0, int(start), int(start) + LENGTH) for start in starts]
        return [db.find(values[x[1] : x[2]], 1, measure=DTW, exclude=x)[0] for x in stretches]

    with workspace.scratch() as path:
        build(path, [values])
        starts = np.linspace(0, windows - 1, SAMPLED_WINDOWS)
        sample = timed_on(path, neighbours, [starts], warm_up=[starts[:10] + LENGTH // 2])
        seconds = sample.seconds * windows / SAMPLED_WINDOWS
        peer = f"our `find`, for each window, scaled from {SAMPLED_WINDOWS}"
        found = race(name, values, DTW, peer, seconds, Target(10, 50))
        with mts.open(path) as db:
            assert found.distances.tolist() == [x.distance for x in neighbours(db, found.starts)]
    assert found.distances[0] >= max(each.distance for each in sample.answers[0])
