"""Prints the commands' text and progress bars, with control characters escaped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


def printable(value: object) -> str:
    """One line, with escapes in place of whatever could steer a terminal or reorder its text."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def say(text: str) -> None:
    click.echo(printable_lines(text))


def remark(text: str) -> None:
    """On standard error, so that a pipe gets the results alone."""
    click.echo(printable_lines(text), err=True)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def working(title: str, unit: str = "") -> Iterator[Callable[[int], None]]:
    """A bar that is shown only on a terminal. The block may report a count of `unit`."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from mtsindex.runtime.progress import progress_bar  # it imports NumPy, which --help must not

    with progress_bar(title, unit, transient=True) as show:
        yield show
