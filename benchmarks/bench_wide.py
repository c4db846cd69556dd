"""Shapes and settings away from the main workloads, on generated data of another seed.

Each case changes one thing from 2,000 series of 64 steps and 4 channels, k = 10 and a 10% band.
The peers are scans: aeon and dtaidistance for DTW, NumPy for Eros, and NumPy and FAISS for
Euclidean. The target is the peer's time plus 100 µs.
"""

from typing import NamedTuple

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.answers import (
    FLOAT32,
    FLOAT64,
    IDENTICAL,
    assert_same_neighbours,
    nearest,
)
from benchmarks.peers import dtw_matrices, faiss_flat, numpy_eros, numpy_euclidean, spectra
from benchmarks.report import Target, duration, marked, times
from benchmarks.timing import Peer, timed_fastest
from benchmarks.workspace import build, timed_on

pytestmark = pytest.mark.wide

QUERIES = 15
SLOW_PEER_QUERIES = 3
PROTOTYPES = 20


class Case(NamedTuple):
    items: int = 2_000
    steps: int = 64
    channels: int = 4
    k: int = 10
    band: str | int | None = "10%"
    dtype: type = np.float32
    distinct: int | None = None
    ragged: bool = False


CASES = {
    "the base case": Case(),
    "1 channel": Case(channels=1),
    "2 channels": Case(channels=2),
    "200 channels": Case(items=500, channels=200),
    "8 steps": Case(steps=8),
    "5,000 steps": Case(items=100, steps=5_000, channels=2),
    "100 items": Case(items=100),
    "100 items of 8 steps": Case(items=100, steps=8),
    "a million items of 16 steps": Case(items=1_000_000, steps=16),
    "k = 1": Case(k=1),
    "k = 1,000": Case(k=1_000),
    "band 0": Case(band=0),
    "no band": Case(band=None),
    "float64": Case(dtype=np.float64),
    "20 distinct items": Case(distinct=20),
    "8 to 256 steps": Case(steps=256, band=5, ragged=True),
}


def generate(case: Case):
    """Random walks around a few prototypes: the items, queries, and as many to warm up on."""
    rng, shape = np.random.default_rng(7), (case.steps, case.channels)
    prototypes = rng.standard_normal((PROTOTYPES, *shape), np.float32)

    def draw(count: int):
        steps = rng.standard_normal((count, *shape), np.float32)
        steps += prototypes[rng.integers(PROTOTYPES, size=count)]
        series = steps.cumsum(axis=1, dtype=case.dtype)
        return (
            [each[: rng.integers(8, case.steps + 1)] for each in series] if case.ragged else series
        )

    items = draw(case.distinct or case.items)
    items = items[np.arange(case.items) % case.distinct] if case.distinct else items
    return items, draw(QUERIES), draw(QUERIES)


def dtw_peers(case: Case, items) -> list[Peer]:
    radius = {"10%": dtw_matrices.band_radius(case.steps), None: case.steps - 1}.get(
        case.band, case.band
    )
    stored = (
        [each.astype(np.float64) for each in items] if case.ragged else items.astype(np.float64)
    )
    listed = [dtw_matrices.without_single_channel(each) for each in stored]
    listed = [listed[0], *listed] if case.ragged else np.array([listed[0], *listed])

    def dtaidistance(query):
        listed[0], block = dtw_matrices.without_single_channel(query), ((0, 1), (1, len(listed)))
        return np.asarray(
            dtw_matrices.dtaidistance_matrix(listed, radius, block=block, compact=True)
        )

    def peer(name, distances):
        return Peer(name, lambda query: nearest(distances(query.astype(np.float64)), k=case.k))

    peers = [peer("dtaidistance", dtaidistance)]
    if aeon := dtw_matrices.libraries(items).get("aeon"):
        peers.append(peer("aeon", lambda query: aeon(query[None], stored, radius)[0]))
    return peers


def euclidean_peers(case: Case, items) -> list[Peer]:
    peers = [numpy_euclidean.scan(items, case.k)]
    return peers + ([faiss_flat.euclidean(items, case.k)] if case.dtype == np.float32 else [])


def eros_peers(case: Case, items) -> list[Peer]:
    scan = numpy_eros.ErosScan(spectra.decompose(items))
    return [Peer("NumPy scan", lambda query: scan.search(query, k=case.k))]


@pytest.mark.parametrize("name", CASES)
def bench_wide(workspace, report, name):
    case = CASES[name]
    items, queries, warm_up = generate(case)
    races = [("DTW", mts.DTW(case.band), dtw_peers, FLOAT64, queries[:SLOW_PEER_QUERIES])]
    if case.band == Case().band:
        races.append(("Euclidean", mts.Euclidean(), euclidean_peers, FLOAT32, queries))
    if case.band == Case().band and case.channels > 1:
        races.append(("Eros", mts.Eros(), eros_peers, FLOAT32, queries))
    with workspace.scratch() as path:
        build(path, items)

        def ours(measure, inputs, method="auto"):
            def work(db, query):
                return db.search(query, case.k, measure=measure, method=method)

            return timed_on(path, work, inputs, warm_up=warm_up)

        for title, measure, peers, tolerance, inputs in races:
            one = ours(measure, inputs)
            _, theirs = timed_fastest(peers(case, items), inputs)
            assert_same_neighbours(one.answers, theirs.answers, tolerance)
            cell = f"{duration(one.seconds)} / {duration(theirs.seconds)}"
            met = Target(allowance=100e-6).met(one.seconds, theirs.seconds)
            report.add("shapes", {"Case": name}, {title: marked(cell, met)})
        if title == "Eros":
            others = [ours(measure, queries, method=method) for method in ("tree", "scan")]
            for other in others:
                assert_same_neighbours(other.answers, one.answers, IDENTICAL)
            ratio = one.seconds / min(other.seconds for other in others)
            heading = "Eros `auto` / the faster of `tree` and `scan`"
            report.add("shapes", {"Case": name}, {heading: marked(times(ratio), ratio <= 1.1)})
