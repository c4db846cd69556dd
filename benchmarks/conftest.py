"""Fixtures for the benchmarks, and the tables at the end of a run."""

import os
import sys
import tempfile
from datetime import datetime

import pytest

from benchmarks import results
from benchmarks.report import Report
from benchmarks.threads import ONE_THREAD

# Thread pools read their limits at import, so this file imports NumPy only inside functions.
if "numpy" in sys.modules:
    raise pytest.UsageError("a plugin imported NumPy before its threads could be limited")
os.environ.update(ONE_THREAD)

RUN = pytest.StashKey[results.Run]()
SAVED = results.RESULTS / f"{datetime.now():%Y%m%d-%H%M%S}.json"


def pytest_configure(config):
    config.stash[RUN] = {"machine": [results.machine()]}


@pytest.fixture
def report(request):
    marker = request.node.get_closest_marker("table")
    return Report(marker and marker.args[0])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Save after each benchmark whose checks pass, so that a run may be stopped at any time."""
    yield
    if (report := item.funcargs.get("report")) and report.rows:
        item.config.stash[RUN][item.nodeid] = report.rows
        results.save(item.config.stash[RUN], SAVED)


@pytest.fixture(scope="session")
def workspace():
    from benchmarks.workspace import Workspace

    # Not the system's temporary folder: that may be in memory, where syncing costs nothing.
    with tempfile.TemporaryDirectory(prefix="databases-", dir=_build_folder()) as folder:
        yield Workspace(_build_folder() / folder)


@pytest.fixture(scope="module")
def client():
    from benchmarks.bench_dask import cluster_of

    with cluster_of(2) as running:
        yield running


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if SAVED.exists():
        for name, table in results.tables(config.stash[RUN]).items():
            terminalreporter.write(f"\n## {name}\n\n{results.markdown(table)}")
        terminalreporter.write(f"\nSaved as {SAVED}\n")


def _build_folder():
    from benchmarks.workloads import BUILD

    BUILD.mkdir(parents=True, exist_ok=True)
    return BUILD
