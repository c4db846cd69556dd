"""Seeded collections, each hard for an index in its own way."""

import zlib

import numpy as np

CHANNELS = 5
STEPS = 24


def walk(rng, steps=STEPS, channels=CHANNELS):
    return rng.normal(size=(steps, channels)).cumsum(axis=0)


def walks(rng, count):
    return [walk(rng) for _ in range(count)]


def ragged(rng, count):
    return [walk(rng, steps) for steps in rng.integers(1, 2 * STEPS, count)]


def clustered(rng, count):
    """Tight groups, on which bounds prune most items: a wrong bound shows here."""
    centres = walks(rng, 8)
    return [rng.normal(centres[group], 0.05) for group in rng.integers(8, size=count)]


def low_rank(rng, count):
    flaws = (
        lambda series: np.where(np.arange(CHANNELS) == rng.integers(CHANNELS), 0.1, series),
        lambda series: series[:, [0, 1, 2, 2, 0]],
        lambda series: series[:, :2] @ rng.normal(size=(2, CHANNELS)),
        lambda series: series[:2],
        lambda series: np.full_like(series, 0.1),
        lambda series: series,
    )
    return [flaws[number % len(flaws)](walk(rng)) for number in range(count)]


def duplicated(rng, count):
    originals = walks(rng, 6)
    return [originals[number].copy() for number in rng.integers(6, size=count)]


def nearly_equal(rng, count):
    """Differences that float32 cannot see."""
    centre = walk(rng)
    return [rng.normal(centre, 1e-8) for _ in range(count)]


def huge(rng, count):
    return [series * 1e30 for series in clustered(rng, count)]


def tiny(rng, count):
    return [series * 1e-30 for series in clustered(rng, count)]


def offset(rng, count):
    return [series + 1e9 for series in clustered(rng, count)]


def outlier(rng, count):
    series = clustered(rng, count)
    series[count // 2] *= 1e30
    return series


def mixed_precision(rng, count):
    return [series.astype(rng.choice(["f4", "f8"])) for series in clustered(rng, count)]


GENERATORS = {
    generator.__name__: generator
    for generator in (
        walks,
        ragged,
        clustered,
        low_rank,
        duplicated,
        nearly_equal,
        huge,
        tiny,
        offset,
        outlier,
        mixed_precision,
    )
}


def generate(name, count):
    return GENERATORS[name](np.random.default_rng(zlib.crc32(name.encode())), count)
