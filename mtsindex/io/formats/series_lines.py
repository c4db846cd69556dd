"""Parses data lines for ts.py and arff.py: a series a line, with commas between the steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

import numpy as np

from mtsindex.errors import InputError
from mtsindex.io.records import Context, unpadded
from mtsindex.io.tables.cells import numbers, pc, strings
from mtsindex.runtime.arrays import Array

Lines = list[tuple[int, str]]  # each with its number

_CHUNK_BYTES = 1 << 18  # stays in the processor's cache; 4 MB took a sixth longer on OSULeaf


@dataclass(slots=True)
class Case:
    line: int
    channels: list[str]
    label: str | float | None


def data_lines(text: IO[str], done: int) -> Iterator[Lines]:
    """Chunks of numbered lines, without comments. `done` lines have been read already."""
    while lines := text.readlines(_CHUNK_BYTES):
        numbered = enumerate(map(str.strip, lines), done + 1)
        if kept := [(at, line) for at, line in numbered if line and line[0] not in "#%\x1a"]:
            yield kept
        done += len(lines)


def parse(cases: list[Case], context: Context, *, cut_padding: bool = True) -> list[Array]:
    """The (time, channel) array of each case. One cast parses the numbers of them all."""
    count = len(cases[0].channels)
    for case in cases:
        if len(case.channels) != count or not count:
            raise context.error(
                f"this series has {len(case.channels)} channels, and the one on line "
                f"{cases[0].line} has {count}. Give each the same channels, then its label if "
                "the header declares one.",
                f"line {case.line}",
            )
    runs = pc.split_pattern(strings([run for case in cases for run in case.channels]), ",")
    offsets = runs.offsets.to_numpy()

    def refuse(at: int, problem: str) -> InputError:
        case = cases[(int(np.searchsorted(offsets, at, "right")) - 1) // count]
        return context.error(problem + ". Correct it, or write ? for a gap.", f"line {case.line}")

    values = numbers(runs.values, ".", refuse)
    lengths = (offsets[1:] - offsets[:-1]).reshape(-1, count)
    if (lengths == lengths[0, 0]).all():
        series = list(values.reshape(len(cases), count, -1).transpose(0, 2, 1).copy())
    elif (uneven := (lengths != lengths[:, :1]).any(axis=1)).any():
        at = int(uneven.argmax())
        raise context.error(
            f"its channels have different lengths ({lengths[at].min()} to {lengths[at].max()}). "
            "Give each a value at every step, with ? for a gap.",
            f"line {cases[at].line}",
        )
    else:
        spans = pairwise(offsets[::count].tolist())
        series = [values[start:stop].reshape(count, -1).T.copy() for start, stop in spans]
    return list(map(unpadded, series)) if cut_padding and np.isnan(values).any() else series


def target(text: str, line: int, context: Context) -> float | None:
    try:
        return None if text == "?" else float(text)
    except ValueError:
        problem = f"the target {text!r:.60} is not a number. Correct it, or declare class labels."
        raise context.error(problem, f"line {line}") from None
