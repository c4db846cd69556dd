"""The levels of processor that kernels are compiled for.

Code for a level runs on every processor of that level, so one cache serves many models.
"""

import os
import platform
from typing import NamedTuple

from mtsindex.errors import Error

_V2 = ("cx16", "popcnt", "sse3", "sse4.1", "sse4.2", "ssse3")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl")


class Level(NamedTuple):
    cpu: str  # LLVM's name for it
    extensions: tuple[str, ...]


# Lowest first. ARM needs no more, since every 64-bit one has the same vector instructions.
LEVELS = {"generic": Level("generic", ())}
if platform.machine().lower() in ("x86_64", "amd64"):
    LEVELS |= {
        "x86-64-v3": Level("x86-64-v3", _V3),
        "x86-64-v4": Level("x86-64-v4", _V4),
        "x86-64-v4-vnni": Level("x86-64-v4", (*_V4, "avx512vnni")),
    }


def best_level(extensions: set[str]) -> str:
    """The highest level that needs only these extensions, and is not above MTSINDEX_MAX_LEVEL."""
    if highest := os.environ.get("MTSINDEX_MAX_LEVEL"):
        if highest not in LEVELS:
            raise Error(f"MTSINDEX_MAX_LEVEL is {highest!r}, and not one of {', '.join(LEVELS)}.")
        extensions = extensions.intersection(LEVELS[highest].extensions)
    return [name for name, level in LEVELS.items() if extensions.issuperset(level.extensions)][-1]
