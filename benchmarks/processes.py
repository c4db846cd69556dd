"""Runs a script in a new process, as a user would, and watches its time and private memory."""

import os
import re
import subprocess
import sys
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

from benchmarks.threads import ONE_THREAD

PROJECT = Path(__file__).resolve().parent.parent
POLL_SECONDS = 0.005


class Finished(NamedTuple):
    seconds: float
    private_bytes: int  # the highest RssAnon seen; 0 where there is no /proc


def run(command: list, **environment: str) -> Finished:
    """Run a command to its end, without the thread limits of this process."""
    inherited = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    start, peak = perf_counter(), 0
    with subprocess.Popen(
        command, cwd=PROJECT, env=inherited | environment, stdout=subprocess.DEVNULL
    ) as process:
        # The kernel keeps a high-water mark only of all resident memory, mapped files included.
        while process.poll() is None:
            peak = max(peak, private_bytes(process.pid))
            sleep(POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Finished(perf_counter() - start, peak)


def python(script: str, *arguments, **environment: str) -> Finished:
    return run([sys.executable, "-c", script, *map(str, arguments)], **environment)


def private_bytes(pid: int) -> int:
    try:
        found = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0
