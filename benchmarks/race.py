"""One row of the tables: a search of ours against the fastest peer, on the same queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import mtsindex as mts
from benchmarks.answers import FLOAT32, FLOAT64, assert_same_neighbours
from benchmarks.peers import dtw_search, faiss_flat, numpy_eros, numpy_euclidean
from benchmarks.peers.resampling import at_length
from benchmarks.report import Report, Target, marked, times
from benchmarks.timing import Peer, timed_fastest
from benchmarks.workloads import Workload
from benchmarks.workspace import Workspace, searching, timed_queries

agree_in_float32 = partial(assert_same_neighbours, tolerance=FLOAT32)
agree_in_float64 = partial(assert_same_neighbours, tolerance=FLOAT64)


class Earlier(NamedTuple):
    """A target that was set against other peers than the fastest correct one."""

    must: float
    peers: Sequence[Peer]


@dataclass
class Race:
    workspace: Workspace
    report: Report
    benchmark: object = None  # pytest-benchmark's fixture, which times one race in a test

    def run(
        self,
        title: str,
        workload: Workload,
        target: Target,
        work: Callable,
        peers: Sequence[Peer],
        check: Callable,
        *,
        label: str | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        """Time `work(db, query)` and the peers, `check` the two lists of answers, and report."""
        path = self.workspace.database(workload)
        ours = timed_queries(path, work, workload, benchmark=self.benchmark)
        all_cores = timed_queries(path, work, workload, threads=None)
        peer, theirs = timed_fastest(peers, workload.queries)
        check(ours.answers, theirs.answers)
        check(all_cores.answers, theirs.answers)
        note = ""
        if earlier:
            other, its = timed_fastest(earlier.peers, workload.queries)
            ratio = its.seconds / ours.seconds
            measured = marked(times(ratio), ratio >= earlier.must)
            note = f"{measured} against {other.name}, for which the target is {times(earlier.must)}"
        self.report.speed(
            title,
            peer.name,
            label or workload.name,
            target,
            ours=ours.seconds,
            slowest=ours.slowest,
            theirs=theirs.seconds,
            all_cores=all_cores.seconds,
            note=note,
        )

    def eros(self, workload: Workload, target: Target, **options) -> None:
        peers = numpy_eros.scans(self.workspace.spectra(workload))
        work = searching(measure=mts.Eros())
        self.run("Eros `search`", workload, target, work, peers, agree_in_float32, **options)

    def euclidean(self, workload: Workload, target: Target, length=None, **options) -> None:
        def make_peers(items) -> list[Peer]:
            return [faiss_flat.euclidean(items), numpy_euclidean.scan(items)]

        peers = at_length(make_peers, workload.items, length, "float32")
        work = searching(measure=mts.Euclidean(length=length))
        self.run("Euclidean `search`", workload, target, work, peers, agree_in_float32, **options)

    def dtw(self, workload: Workload, target: Target, length=None, more=(), **options) -> None:
        """`more` are further peers, which may compute in float32."""
        peers = [*at_length(dtw_search.searches, workload.items, length), *more]
        work = searching(measure=mts.DTW(length=length))
        check = agree_in_float32 if more else agree_in_float64
        self.run("DTW `search`", workload, target, work, peers, check, **options)
