"""Running tasks side by side."""

import subprocess
import sys
import weakref
from concurrent.futures import Future

import pytest

from mtsindex.runtime import parallel


class BusyPool:
    """Its threads never get to what is submitted."""

    def __init__(self):
        self.queue = []

    def submit(self, call):
        self.queue.append(call)
        return Future()


def test_a_helper_that_never_starts_keeps_nothing_alive(monkeypatch):
    """Or a database's files would stay mapped after it is closed."""
    pool = BusyPool()
    monkeypatch.setattr(parallel, "_pool", lambda process: pool)

    def double(task):
        return 2 * task

    reference = weakref.ref(double)
    assert parallel.run(double, [1, 2, 3], 2) == [2, 4, 6]
    del double
    assert len(pool.queue) == 1
    assert reference() is None


AFTER_MAIN = """
import atexit, sys, threading

def work():
    import numpy as np
    import mtsindex as mts

    series = np.random.default_rng(0).normal(size=(3000, 1000, 3))  # several chunks
    with mts.open(None, threads=2) as db:
        db.add(series)
        print([hits[0].id for hits in db.search_many(series[:300], 1)] == list(range(300)))

if sys.argv[1] == "used before":
    work()
atexit.register(work)
threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
"""


@pytest.mark.parametrize(("history", "runs"), [("used before", 3), ("first use", 2)])
def test_large_adds_and_batches_work_after_the_main_thread_has_ended(history, runs):
    command = [sys.executable, "-c", AFTER_MAIN, history]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["True"] * runs, "")
