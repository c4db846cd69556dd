"""Generated classes that warp in one stretch only, so that no uniform band suits them."""

import numpy as np


def one_stretch(count: int, seed: int, length: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """Series of three classes, as (item, time, 1), and their labels.

    In the first half the timing of a small pulse tells the class, and warping would hide it. The
    second half holds a large wave whose pace varies at random, and needs warping.
    """
    rng = np.random.default_rng(seed)
    labels, time = np.arange(count) % 3, np.linspace(0, 1, length)
    centres = 0.2 + 0.03 * labels + rng.normal(0, 0.004, count)
    pulses = np.exp(-(((time - centres[:, None]) / 0.025) ** 2))
    phase = np.clip((time - 0.5) / 0.5, 0, 1)
    sways = np.sin(np.pi * np.arange(1, 4)[:, None] * phase)
    paces = rng.uniform(-1, 1, (count, 3)) * (0.16, 0.05, 0.02)
    waves = 3 * np.sin(6 * np.pi * (phase + paces @ sways))
    return (pulses + waves + rng.normal(0, 0.15, (count, length)))[:, :, None], labels
