"""Generates gestures for commands/demo.py: the position and velocity of a point on a curve."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Each figure is a Lissajous curve: for x, y and z, the amplitude and the number of cycles.
_FIGURES = {
    "circle": ((1.0, 0.8, 0.1), (1.0, 1.0, 2.0)),
    "eight": ((1.0, 0.5, 0.2), (1.0, 2.0, 0.5)),
    "knock": ((0.1, 0.3, 1.0), (0.5, 1.0, 3.0)),
    "lift": ((0.2, 1.0, 0.5), (1.0, 0.4, 0.7)),
    "stir": ((0.6, 0.1, 0.9), (2.0, 0.5, 2.0)),
    "swipe": ((1.0, 0.1, 0.3), (0.4, 1.5, 1.0)),
    "wave": ((0.9, 0.3, 0.1), (3.0, 0.5, 1.0)),
    "zigzag": ((0.5, 1.0, 0.2), (4.0, 0.5, 1.5)),
}
_PHASES = np.array([0.0, np.pi / 2, np.pi / 4])
_HEADER = "time,x,y,z,vx,vy,vz"
_RATE = 50  # steps a second
_QUERY, _SESSION = "wave", ["circle", "wave", "knock", "zigzag", "wave", "stir"]


def generate_gestures(count: int, seed: int) -> tuple[list[NDArray[np.float32]], list[str]]:
    """Six-channel series of 56 to 72 steps and their names, varied in pace, size and tilt."""
    rng = np.random.default_rng(seed)
    labels = [str(name) for name in rng.choice(list(_FIGURES), count)]
    return [_perform(label, rng) for label in labels], labels


def _perform(figure: str, rng: np.random.Generator) -> NDArray[np.float32]:
    amplitudes, cycles = np.array(_FIGURES[figure])
    progress = np.linspace(0, 1, rng.integers(56, 73)) ** rng.uniform(0.8, 1.25)
    path = amplitudes * np.sin(2 * np.pi * np.outer(progress, cycles) + _PHASES)
    position = path @ (np.eye(3) + rng.normal(0, 0.12, (3, 3)))
    channels = np.hstack([position, 3 * np.gradient(position, axis=0)])
    return np.asarray(rng.normal(channels, 0.02), np.float32)


def write_samples(folder: Path, count: int) -> tuple[str, list[str]]:
    """Write labelled gestures, a query and a long session. Returns the labels of the last two."""
    for number, (values, label) in enumerate(zip(*generate_gestures(count, seed=0), strict=True)):
        _write(folder / "gestures" / label / f"{number:03}.csv", values)
    rng = np.random.default_rng(1)
    _write(folder / "query.csv", _perform(_QUERY, rng))
    pauses = rng.normal(0, 0.02, (len(_SESSION) + 1, 100, 6)).astype(np.float32)
    parts = [pauses[0]]
    for label, pause in zip(_SESSION, pauses[1:], strict=True):
        parts += [_perform(label, rng), pause]
    _write(folder / "session.csv", np.concatenate(parts))
    return _QUERY, _SESSION


def _write(path: Path, values: NDArray[np.float32]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([np.arange(len(values)) / _RATE, values])
    np.savetxt(path, table, ["%.2f"] + ["%.4f"] * 6, ",", header=_HEADER, comments="")
