"""The best window of some recordings, with each window normalised. Answers are `Place`s."""

import json
import math
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import stumpy
from dtaidistance import dtw_ndim
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.processes import PROJECT
from benchmarks.timing import Peer

WILDBOAR_PYTHON = PROJECT / ".venv-wildboar" / "bin" / "python"
WILDBOAR_MISSING = f"install benchmarks/peers/wildboar-requirements.txt for {WILDBOAR_PYTHON}"
BLOCK = 512  # windows that are normalised in one NumPy call


class Place(NamedTuple):
    recording: int
    start: int
    distance: float


@contextmanager
def wildboar(recording: np.ndarray, folder: Path) -> Iterator[Peer]:
    """A port of the UCR Suite, in another process. The pipe adds well under a millisecond."""
    np.save(folder / "recording.npy", recording)
    command = [WILDBOAR_PYTHON, "-m", "benchmarks.peers.wildboar_worker", folder / "recording.npy"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=PROJECT, text=True, **pipes) as worker:

        def best(pattern: np.ndarray) -> Place:
            request = [pattern.tolist(), band_radius(len(pattern))]
            print(json.dumps(request), file=worker.stdin, flush=True)
            return Place(0, *json.loads(worker.stdout.readline()))

        yield Peer("wildboar scaled_dtw", best)


def stumpy_match(recording: np.ndarray, steps: int) -> Peer:
    """With the rolling statistics, which depend only on the pattern's length, made beforehand."""
    known = _rolling_statistics(recording, steps)

    def best(pattern: np.ndarray) -> Place:
        ((distance, start),) = stumpy.match(
            pattern, recording, max_distance=np.inf, max_matches=1, **known
        )
        return Place(0, start, distance)

    return Peer("stumpy.match", best)


def stumpy_mass(recordings: list[np.ndarray], steps: int) -> Peer:
    """What `stumpy.match` calls for each channel. It would average their distances, not squares.

    The recordings are joined, which is twice as quick as a call for each.
    """
    edges = np.cumsum([0, *map(len, recordings)])
    across = (edges[1:-1, None] - np.arange(1, steps)).ravel()
    channels = np.ascontiguousarray(np.concatenate(recordings).T, np.float64)
    known = [_rolling_statistics(channel, steps) for channel in channels]

    def best(pattern: np.ndarray) -> Place:
        parts = zip(np.ascontiguousarray(pattern.T, np.float64), channels, known, strict=True)
        squares = sum(stumpy.mass(query, channel, **given) ** 2 for query, channel, given in parts)
        squares[across] = np.inf
        at = squares.argmin()
        recording = edges.searchsorted(at, "right") - 1
        return Place(recording, at - edges[recording], math.sqrt(squares[at]))

    return Peer("stumpy.mass on each channel", best)


def stumpy_averaged(recordings: list[np.ndarray], steps: int) -> Peer:
    """`stumpy.match` on all the channels. It ranks by the mean of their distances, so its answers
    are another measure's, and only its time is of use.
    """
    channels = np.ascontiguousarray(np.concatenate(recordings).T, np.float64)
    options = {"max_distance": np.inf, "max_matches": 1, **_rolling_statistics(channels, steps)}
    return Peer("stumpy.match", lambda x: stumpy.match(x.T.astype(np.float64), channels, **options))


def _rolling_statistics(channel: np.ndarray, steps: int) -> dict[str, np.ndarray]:
    means, deviations = stumpy.core.compute_mean_std(channel, steps)
    flat = stumpy.core.rolling_isconstant(channel, steps)
    return {"M_T": means, "Σ_T": deviations, "T_subseq_isconstant": flat}


def dtaidistance_loop(recordings: list[np.ndarray], radius: int, name: str) -> Peer:
    """One C call a window, abandoned at the best distance so far."""
    return Peer(name, partial(_loop, [each.astype(np.float64) for each in recordings], radius))


def _normalised(windows: np.ndarray) -> np.ndarray:
    centred = windows - windows.mean(axis=-2, keepdims=True)
    deviations = centred.std(axis=-2, keepdims=True)
    return np.ascontiguousarray(centred / np.where(deviations > 0, deviations, 1))


def _loop(recordings: list[np.ndarray], radius: int, pattern: np.ndarray) -> Place:
    query, best = _normalised(pattern.astype(np.float64)), Place(-1, -1, math.inf)
    for number, recording in enumerate(recordings):
        windows = sliding_window_view(recording, query.shape)[:, 0]
        for first in range(0, len(windows), BLOCK):
            for start, window in enumerate(_normalised(windows[first : first + BLOCK]), first):
                limit = best.distance if best.distance < math.inf else None
                distance = dtw_ndim.distance_fast(query, window, window=radius + 1, max_dist=limit)
                if distance < best.distance:
                    best = Place(number, start, distance)
    return best
