"""Compiles kernels in other processes, since Numba compiles only one at a time in each.

`multiprocessing` would run the user's script again in every process, so this starts its own.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from mtsindex.errors import Error
from mtsindex.runtime import parallel
from mtsindex.runtime.signatures import from_line

_MOST_PROCESSES = 8  # each takes about 0.5 GB, and more gain little


def compile_lines(
    lines: list[str], level: str, processes: int, keep: Callable[[str, bytes], object]
) -> None:
    """Call `keep` with the file name and the code of each signature, from any thread."""
    waiting = deque(lines)

    def work(number: int) -> None:
        # Neighbours in the list share helpers, which a process compiles once.
        take = waiting.pop if number % 2 else waiting.popleft
        with suppress(IndexError):
            while True:
                keep(*_ask(workers[number], take()))

    with ExitStack() as stack:
        workers = []
        for _ in range(min(processes, len(lines), _MOST_PROCESSES)):
            workers.append(stack.enter_context(_start(level)))
            stack.callback(workers[-1].kill)
        parallel.run(work, range(len(workers)), len(workers))


def _start(level: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, level],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the caller, which then ends the worker
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _ask(worker: "subprocess.Popen[bytes]", line: str) -> tuple[str, bytes]:
    assert worker.stdin
    assert worker.stdout
    try:
        os.write(worker.stdin.fileno(), f"{line}\n".encode())
        answer: tuple[str, bytes] | str = pickle.load(worker.stdout)
    except (OSError, EOFError):
        answer = f"its process ended with the code {worker.wait()}"
    if isinstance(answer, str):
        raise Error(f"Could not compile {line}: {answer}")
    return answer


def _serve(level: str) -> None:
    reply = partial(pickle.dump, file=sys.stdout.buffer)
    for line in sys.stdin:
        try:
            kernel, signature = from_line(line)
            reply((kernel.file_name(signature, level), kernel.machine_code(signature, level)))
        except Exception as error:
            reply(str(error))
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
