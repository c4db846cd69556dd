"""The `progress` option of loads and learners."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from mtsindex.errors import InputTypeError

Progress: TypeAlias = bool | Callable[[int], object]


def _show(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()


@contextmanager
def reporting(progress: Progress, unit: str = "items") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each further number of `unit` that are done.

    `progress` is True for the count on stderr, or a function to take the count.
    """
    if not (callable(progress) or isinstance(progress, bool)):
        raise InputTypeError(f"progress must be True, False or a function, not {progress!r}.")
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if callable(progress):
            progress(done)
        elif progress and done:
            _show(f"\r{done:,} {unit}")

    try:
        yield advance
    finally:
        if progress is True and done:  # so that an error's message starts on a line of its own
            _show("\n")
