"""`warm`, which compiles every kernel before any is needed."""

import logging
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from mtsindex.runtime import kernel_cache, signatures, workers
from mtsindex.runtime.codegen import running_level
from mtsindex.runtime.levels import LEVELS
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs.options import checked_folder, checked_threads, one_of

_log = logging.getLogger("mtsindex")


def warm(
    *,
    levels: str | Iterable[str] = (),
    cache_dir: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Path | None:
    """Compile all of mtsindex's code now, so that no later call waits for the compiler.

    That takes about a minute on two cores, once in each environment. Afterwards it only loads the
    code. `levels` names other levels of processor to compile for as well, such as "x86-64-v3", or
    is "all". `cache_dir` gets a copy, as in `open`. `threads` is the number of processes that
    compile, by default one for each core.

    Returns the folder that has the code, or None if none could be written, in which case only
    this process is warm.

    >>> folder = mts.warm()
    """
    chosen = _chosen(levels)
    processes, lock = checked_threads(threads), threading.Lock()
    if folder := checked_folder("cache_dir", cache_dir):
        kernel_cache.also_cache_in(folder)
    lines = signatures.listed()
    with reporting(progress, progress_unit(chosen)) as advance:

        def done() -> None:
            with lock:
                advance(1)

        for level in chosen:
            if wanted := workers.missing(lines, level):
                _log.info("Compiling %d kernels for the level %s", len(wanted), level)
            advance(len(lines) - len(wanted))
            workers.compile_lines(wanted, level, processes, done)
    for kernel, signature in map(signatures.from_line, lines):
        kernel.compile(signature)
    names = [workers.file_name(line, level) for level in chosen[::-1] for line in lines]
    return kernel_cache.folder_with(names)


def progress_unit(levels: Iterable[str]) -> str:
    """What follows the count in a progress bar."""
    return f"of {len(_chosen(levels)) * len(signatures.listed())} kernels"


def _chosen(levels: str | Iterable[str]) -> list[str]:
    """This process's level, and then the others that are asked for."""
    names = [levels] if isinstance(levels, str) or not isinstance(levels, Iterable) else [*levels]
    names = [one_of("levels", name, [*LEVELS, "all"]) for name in names]
    return [*dict.fromkeys([running_level(), *(LEVELS if "all" in names else names)])]
