"""Fixtures for the benchmarks, and the tables at the end of a run."""

import os
import sys
import tempfile
from datetime import datetime

import pytest

from benchmarks.report import Report
from benchmarks.threads import ONE_THREAD

# Thread pools read their limits at import, so this file imports NumPy only inside functions.
if "numpy" in sys.modules:
    raise pytest.UsageError("a plugin imported NumPy before its threads could be limited")
os.environ.update(ONE_THREAD)

REPORT = pytest.StashKey[Report]()


def pytest_configure(config):
    config.stash[REPORT] = Report()


@pytest.fixture
def report(pytestconfig):
    return pytestconfig.stash[REPORT]


@pytest.fixture(scope="session")
def workspace():
    from benchmarks.workspace import Workspace

    # Not the system's temporary folder: that may be in memory, where syncing costs nothing.
    with tempfile.TemporaryDirectory(prefix="databases-", dir=_build_folder()) as folder:
        yield Workspace(_build_folder() / folder)


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if tables := config.stash[REPORT].markdown():
        path = _build_folder() / f"results-{datetime.now():%Y%m%d-%H%M%S}.md"
        path.write_text(tables, encoding="utf-8")
        terminalreporter.write(f"\n{tables}\nSaved as {path}\n")


def _build_folder():
    from benchmarks.workloads import BUILD

    BUILD.mkdir(parents=True, exist_ok=True)
    return BUILD
