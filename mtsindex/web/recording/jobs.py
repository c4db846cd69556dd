"""Runs tasks.py in a second process, for routes.py. Ending it cancels any task at once."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from typing import Any

import mtsindex as mts
from mtsindex.errors import Error
from mtsindex.web.messages import in_page_terms
from mtsindex.web.recent import Recent
from mtsindex.web.recording.tasks import run_task

_WAIT_SECONDS = 0.25  # for a result, before answering with the progress


class Jobs:
    """One job runs at a time. A job is known by its key, so a reloaded page finds it again."""

    def __init__(self, db: mts.Database) -> None:
        self._db, self._lock = db, threading.Lock()
        self._outcomes: Recent[dict[str, Any]] = Recent()
        self._worker: _Worker | None = None
        self._running: str | None = None

    def poll(self, key: str, task: Any) -> dict[str, Any]:
        """Start the job if it is new. Gives its "result", "failure" or "progress" (done, total)."""
        with self._lock:
            self._collect(0)
            if outcome := self._outcomes.get(key):
                return outcome
            if key != self._running:
                self._stop("Another search was started.")
            worker = self._worker = self._worker or _Worker(self._db)
            if not self._running:
                worker.start(task)
                self._running = key
            self._collect(_WAIT_SECONDS)
            return self._outcomes.get(key) or {"progress": worker.progress[:]}

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return key == self._running or self._outcomes.get(key) is not None

    def cancel(self, key: str) -> None:
        with self._lock:
            if key == self._running:
                self._stop("Cancelled.")
            elif not self._outcomes.get(key):  # its first poll is still on the way
                self._outcomes.put(key, {"failure": "Cancelled."})

    def _collect(self, seconds: float) -> None:
        """Store the running job's outcome if it comes within `seconds`."""
        try:
            if self._running and self._worker and self._worker.pipe.poll(seconds):
                self._outcomes.put(self._running, self._worker.pipe.recv())
                self._running = None
        except (EOFError, OSError):
            self._stop("The job ended early, perhaps for lack of memory. Try a shorter range.")

    def _stop(self, reason: str) -> None:
        if self._running and self._worker:
            self._worker.process.kill()
            self._worker.process.join()
            self._outcomes.put(self._running, {"failure": reason})
            self._worker = self._running = None


class _Worker:
    """It outlives its job, so that the next one need not load the kernels again."""

    def __init__(self, db: mts.Database) -> None:
        context = multiprocessing.get_context("spawn")  # a fork could copy a lock that is held
        self.progress = context.RawArray("d", 2)  # a total of 0 is unknown
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_work, args=(db, far_end, self.progress), daemon=True)
        self.process.start()
        far_end.close()

    def start(self, task: Any) -> None:
        self.progress[:] = [0, 0]
        with suppress(OSError):  # if the process has died, reading the outcome says so
            self.pipe.send(task)


def _work(db: mts.Database, pipe: Any, progress: Any) -> None:
    def report(done: int, total: int = 0) -> None:
        progress[:] = [done, total]

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            task = pipe.recv()
            try:
                pipe.send({"result": run_task(db, task, report)})
            except Error as error:
                pipe.send({"failure": in_page_terms(error)})


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
