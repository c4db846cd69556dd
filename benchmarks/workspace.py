"""What the benchmarks of one run share: workloads, their spectra, and databases built from them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from time import perf_counter

import pytest

import mtsindex as mts
from benchmarks import workloads
from benchmarks.answers import K
from benchmarks.peers.spectra import Spectra, decompose
from benchmarks.timing import ROUNDS, Timed, timed_warm


def build(path: Path, items, **options) -> float:
    """Load a new database on all cores and close it. Return the seconds that this took."""
    start = perf_counter()
    with mts.open(path) as db:
        db.add(items, **options)
    return perf_counter() - start


def searching(**options) -> Callable:
    """The work of most rows: `work(db, query)`."""
    return lambda db, query: db.search(query, K, **options)


def searching_many(db, queries) -> list:
    return list(db.search_many(queries, K))


def timed_on(
    path: Path, work: Callable, inputs, *, warm_up=None, threads=1, benchmark=None
) -> Timed:
    """Reopen a database and time `work(db, input)`, warm. `threads=None` is all cores."""
    with mts.open(path, threads=threads) as db:
        return timed_warm(lambda argument: work(db, argument), inputs, benchmark, warm_up=warm_up)


def timed_queries(path: Path, work: Callable, workload: workloads.Workload, **options) -> Timed:
    """Ask each query of a workload once, after a warm-up on its others."""
    return timed_on(path, work, workload.queries, warm_up=workload.warm_up, **options)


class Workspace:
    """Makes each thing on first use. Callers must not change a database that they did not build."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._spectra: dict[str, Spectra] = {}
        self._load_seconds: dict[str, float] = {}

    def workload(self, name: str, size: int | None = None) -> workloads.Workload:
        try:
            return workloads.load(name, size)
        except workloads.MissingDataError as error:
            pytest.skip(str(error))

    def spectra(self, workload: workloads.Workload) -> Spectra:
        key = _key(workload)
        if key not in self._spectra:
            self._spectra[key] = decompose(workload.items)
        return self._spectra[key]

    def database(self, workload: workloads.Workload) -> Path:
        path = self.folder / f"{_key(workload)}.mts"
        if not path.exists():
            with self.scratch() as unfinished:
                build(unfinished, workload.items)
                unfinished.rename(path)
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A free path, deleted on leaving."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder) / "scratch.mts"

    @contextmanager
    def copy(self, workload: workloads.Workload) -> Iterator[Path]:
        """A database that the caller may change."""
        with self.scratch() as path:
            yield shutil.copytree(self.database(workload), path)

    def load_seconds(self, workload: workloads.Workload) -> float:
        """The median time of loading a workload into a new database."""
        key = _key(workload)
        if key not in self._load_seconds:
            self.database(workload)  # compiles the kernels, and reads the items once
            self._load_seconds[key] = median(self._load(workload) for _ in range(ROUNDS))
        return self._load_seconds[key]

    def _load(self, workload: workloads.Workload) -> float:
        with self.scratch() as path:
            return build(path, workload.items)


def _key(workload: workloads.Workload) -> str:
    return f"{workload.name}-{len(workload.items)}"
