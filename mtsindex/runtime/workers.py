"""Compiles several kernels at once. Numba compiles one at a time, so that takes other processes.

`multiprocessing` would run the user's script again in each process, so this starts its own.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from mtsindex.errors import Error
from mtsindex.runtime import kernel_cache
from mtsindex.runtime.codegen import running_level
from mtsindex.runtime.parallel import Pool
from mtsindex.runtime.signatures import from_line

_MOST_PROCESSES = 8  # each takes a few hundred megabytes, and more gain little
_ANSWER = b"mtsindex answers\n"  # a start-up script or a library may print too


def file_name(line: str, level: str) -> str:
    kernel, signature = from_line(line)
    name: str = kernel.file_name(signature, level)
    return name


def missing(lines: list[str], level: str) -> list[str]:
    return [line for line in lines if kernel_cache.read(file_name(line, level)) is None]


def compile_lines(
    lines: list[str], level: str, processes: int, done: Callable[[], object] = lambda: None
) -> None:
    """Put the code for these signatures in the cache, and call `done` for each, on any thread.

    This process is one of `processes` if the level is its own. It starts with the first line, and
    then also compiles what a worker could not.
    """
    waiting, own_level = deque(lines), level == running_level()

    def work(take: Callable[[], str], build: Callable[[str], tuple[str, bytes]]) -> None:
        while True:
            try:
                line = take()
            except IndexError:
                return
            kernel_cache.save(*build(line))
            done()

    count = min(processes, len(lines), _MOST_PROCESSES) - own_level
    with ExitStack() as stack, closing(Pool(_MOST_PROCESSES, "mtsindex-compile")) as pool:
        jobs = []
        with suppress(OSError):
            for number in range(count if _runs_python() else 0):
                worker = stack.enter_context(_start(level))
                stack.callback(worker.kill)
                # Neighbours in the list share helpers, which a process compiles only once.
                take = waiting.popleft if number % 2 else waiting.pop
                jobs.append(pool.submit(work, take, partial(_ask, worker)))
        if own_level:
            work(waiting.popleft, partial(_build, level))
        failures = [error for job in jobs if (error := job.exception())]
    if left := missing(lines, level):
        if not own_level:
            differs = "finds another version of mtsindex" if jobs else "is not this Python"
            cause = failures[0] if failures else f"{sys.executable} {differs}"
            raise Error(f"Compiling for {level} takes another Python process, but {cause}.")
        waiting = deque(left)
        work(waiting.popleft, partial(_build, level))


def _build(level: str, line: str) -> tuple[str, bytes]:
    kernel, signature = from_line(line)
    return kernel.file_name(signature, level), kernel.machine_code(signature, level)


def _runs_python() -> bool:
    """In a frozen application, or a program that embeds Python, the executable is that program."""
    return not hasattr(sys, "frozen") and Path(sys.executable or "").name.startswith("python")


def _start(level: str) -> "subprocess.Popen[bytes]":
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, level],
        env=os.environ | {"PYTHONPATH": path, "PYTHONOPTIMIZE": str(sys.flags.optimize)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _ask(worker: "subprocess.Popen[bytes]", line: str) -> tuple[str, bytes]:
    assert worker.stdin
    assert worker.stdout
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        os.write(worker.stdin.fileno(), f"{line}\n".encode())
        if any(printed.endswith(_ANSWER) for printed in worker.stdout):
            answer: tuple[str, bytes] = pickle.load(worker.stdout)
            return answer
    raise Error(f"it failed on {line}")


if __name__ == "__main__":
    for request in sys.stdin:
        built = pickle.dumps(_build(sys.argv[1], request))
        sys.stdout.flush()
        sys.stdout.buffer.write(_ANSWER + built)
        sys.stdout.flush()
