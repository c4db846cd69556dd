"""Generated hand gestures for the demo: the position and velocity of a point tracing a figure."""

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
