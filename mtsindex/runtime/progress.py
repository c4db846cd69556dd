"""The `progress` option of loads and learners, and the bar that the command line shows too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from mtsindex.errors import InputTypeError

Progress: TypeAlias = bool | Callable[[int], object]


@contextmanager
def progress_bar(title: str, unit: str, *, transient: bool) -> Iterator[Callable[[int], None]]:
    """A bar on stderr. Gives a function to call with the number of `unit` done so far."""
    from rich import console, progress  # slow to import

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task, prefix = bar.add_task(title, total=None), title and f"{title}: "
        yield lambda count: bar.update(task, description=f"{prefix}{count:,} {unit}")


@contextmanager
def reporting(progress: Progress, unit: str = "items") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each increment of the `unit` that are done.

    `progress` is True for a bar on stderr, or a function that gets the running total.
    """
    if not (callable(progress) or isinstance(progress, bool)):
        raise InputTypeError(f"progress must be True, False or a function, not {progress!r}.")
    if progress is True:
        with progress_bar("", unit, transient=False) as show, reporting(show) as advance:
            yield advance
        return
    done = 0

    def count(more: int) -> None:
        nonlocal done
        done += more
        if progress:
            progress(done)

    yield count
