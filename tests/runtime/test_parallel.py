"""Running tasks side by side."""

import weakref
from concurrent.futures import Future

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
