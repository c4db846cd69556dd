"""Long series that are hard on rolling statistics."""

import numpy as np


def walk(rng, steps, channels):
    return rng.normal(size=(steps, channels)).cumsum(axis=0)


def _stretches(rng, steps, channels, choices):
    """One of `choices` for each step and channel, held for 40 steps."""
    return np.repeat(rng.choice(choices, (steps // 40 + 1, channels)), 40, axis=0)[:steps]


def flat_stretches(rng, steps, channels):
    moving = _stretches(rng, steps, 1, [0, 1]) * _stretches(rng, steps, channels, [0, 1, 1])
    return 0.1 + (rng.normal(size=(steps, channels)) * moving).cumsum(axis=0)


def nearly_flat(rng, steps, channels):
    return 1 + walk(rng, steps, channels) * _stretches(rng, steps, channels, [1e-16, 1e-12, 1])


def jumps(rng, steps, channels):
    return walk(rng, steps, channels) + _stretches(rng, steps, channels, [0, 1e9, -1e13])


def magnitudes(rng, steps, channels):
    sizes = [1e-310, 1e-170, 1e-140, 1e-40, 1, 1e40, 1e97]
    return walk(rng, steps, channels) * _stretches(rng, steps, 1, sizes)


def near_ties(rng, steps, channels):
    """Repeats that float32 cannot tell apart."""
    return np.resize(walk(rng, 17, channels), (steps, channels)) + 1e-10 * walk(
        rng, steps, channels
    )


RECORDINGS = {
    "walk": walk,
    "offset": lambda *shape: walk(*shape) + 1e9,
    "float32": lambda *shape: walk(*shape).astype(np.float32),
    "ties": lambda rng, *shape: rng.integers(2, size=shape).astype(float),
    "constant": lambda rng, *shape: np.full(shape, 0.1),
    "tiny": lambda *shape: walk(*shape) * 1e-165,
    **{each.__name__: each for each in (flat_stretches, nearly_flat, jumps, magnitudes, near_ties)},
}


PERIODIC = np.tile([0, 1, 4, 2, -1, -3, -2, 0.5], 125)


def _periodic(drift):
    def recording(rng, steps, channels):
        cycles = np.resize(rng.normal(size=(7, channels)), (steps, channels))
        return cycles + drift * np.arange(steps)[:, None] ** 2 / steps

    return recording


# Recordings in which each window overlaps a better one, in a chain from end to end.
CHAINS = {
    "periodic": _periodic(0),
    "drifting": _periodic(0.01),
    "ramp": lambda rng, steps, channels: np.outer(
        np.arange(steps) ** 1.5, rng.normal(size=channels)
    ),
    "falling": lambda rng, steps, channels: _periodic(1)(rng, steps, channels)[::-1],
}
