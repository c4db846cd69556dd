"""`Model`: all that an `Embedding` computes with, read from its saved form and checked.

The saved form is the magic line, a line of JSON (`Header`), the arrays of `_shapes` one after
another in little-endian order, and the XXH3-128 digest of all that. Its version also fixes what
ferns.py and projection.py compute: a change there needs a new version, and must keep the old.
"""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import xxhash

from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import FitOptions
from mtsindex.measures.embedding import ferns
from mtsindex.measures.embedding.ferns import Ferns
from mtsindex.measures.embedding.projection import Projection
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.inputs.layout import MAX_CHANNELS, Layout, named_layout
from mtsindex.series.inputs.options import true_or_false, whole_number

MAGIC = b"mtsindex embedding "
_VERSION = b"1"
MOST_STEPS = 4096
_DIGEST_BYTES = 16
_LARGEST = 1e200  # of any number; learn_measure stays far below, and sums must stay finite


class Header(NamedTuple):
    layout: Layout  # of the database
    options: FitOptions
    steps: int  # that each series is resampled to
    banks: int  # of ferns
    inputs: int  # of a test
    dimensions: int
    class_scores: int


def _shapes(header: Header) -> dict[str, tuple[str, tuple[int, ...]]]:
    """Whole vectors come first, then wide elements, so that every array is aligned."""
    tests, dimensions = header.banks * ferns.TESTS, header.dimensions
    channels = len(header.options.channels or ()) or header.layout.channels
    return {
        "weights": ("i1", (dimensions, header.banks * ferns.FEATURES_A_BANK)),
        "mixes": ("<f4", (tests, header.inputs, WIDTH)),
        "settings": ("<f4", (tests, ferns.SETTINGS, WIDTH)),
        "centers": ("<f8", (channels,)),
        "units": ("<f8", (channels,)),
        "offsets": ("<f8", (dimensions,)),
        "gains": ("<f8", (dimensions,)),
        "inputs": ("<i4", (tests, header.inputs)),
        "dilations": ("<i4", (tests,)),
    }


def saved_form(
    layout: Layout, options: FitOptions, steps: int, tests: Ferns, projection: Projection
) -> bytes:
    count, inputs = tests.inputs.shape
    sizes = count // ferns.TESTS, inputs, len(projection.gains), projection.class_scores
    header, arrays = Header(layout, options, steps, *sizes), tests._asdict() | projection._asdict()
    fields = header._asdict() | {"layout": layout._asdict(), "options": options._asdict()}
    parts = [MAGIC + _VERSION + b"\n", json.dumps(fields).encode() + b"\n"]
    parts += [arrays[name].astype(kind).tobytes() for name, (kind, _) in _shapes(header).items()]
    body = b"".join(parts)
    return body + xxhash.xxh3_128_digest(body)


class Model:
    """Equal if their saved forms are, which the digest tells at no cost."""

    def __init__(self, saved: bytes) -> None:
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise InputTypeError(f"A saved embedding is bytes, not a {type(saved).__name__}.")
        self.saved = saved = bytes(saved)
        body, digest = _checked_body(saved), saved[-_DIGEST_BYTES:]
        try:
            line, _, payload = body.partition(b"\n")
            self.header = _read_header(json.loads(line))
            arrays = _read_arrays(self.header, payload)
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(
                f"This embedding was not written by save(): {str(error).rstrip('.')}. "
                "Fit it again with learn_measure."
            ) from None
        self.digest = digest.hex()
        self.ferns = Ferns(*(arrays[name] for name in Ferns._fields))
        weights, offsets, gains = (arrays[name] for name in Projection._fields[:3])
        self.projection = Projection(weights, offsets, gains, self.header.class_scores)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.saved,)


def _checked_body(saved: bytes) -> bytes:
    """What lies between the magic line and the digest."""
    if not saved.startswith(MAGIC):
        raise InputError("This is not a saved embedding. Pass what save() or to_bytes() wrote.")
    if xxhash.xxh3_128_digest(saved[:-_DIGEST_BYTES]) != saved[-_DIGEST_BYTES:]:
        raise InputError(
            "This saved embedding is damaged or cut short: its checksum does not match. "
            "Restore it from a copy, or fit it again with learn_measure."
        )
    version, _, body = saved[len(MAGIC) : -_DIGEST_BYTES].partition(b"\n")
    if version != _VERSION:
        raise InputError(
            f"This embedding was saved in version {version[:20].decode(errors='replace')} of the "
            f"format, and this release reads version {_VERSION.decode()}. Upgrade mtsindex."
        )
    return body


def _within(name: str, value: Any, least: int, most: int) -> int:
    if whole_number(name, value, least) > most:
        raise ValueError(f"{name} is {value}, and the limit is {most}")
    return int(value)


def _read_header(fields: Any) -> Header:
    header = Header(**fields)
    layout, options = Layout(**fields["layout"]), FitOptions(**fields["options"])
    channels = _within("channels", layout.channels, 1, MAX_CHANNELS)
    layout = named_layout(layout.names, Layout(channels)) or layout
    if options.channels is not None:
        chosen = tuple(_within("a channel", each, 0, channels - 1) for each in options.channels)
        if not 0 < len(chosen) == len(set(chosen)):
            raise ValueError("its channels are not distinct")
        options = options._replace(channels=chosen)
    true_or_false("labels", options.labels)
    whole_number("seed", options.seed, 0)
    _within("steps", header.steps, ferns.TAPS, MOST_STEPS)
    whole_number("banks", header.banks, 1)
    whole_number("inputs", header.inputs, 1)
    _within(
        "class_scores", header.class_scores, 0, whole_number("dimensions", header.dimensions, 1)
    )
    return header._replace(layout=layout, options=options)


def _read_arrays(header: Header, payload: bytes) -> dict[str, Array]:
    """Kernels check no bounds, so every size and index is checked here."""
    shapes = _shapes(header)
    sizes = [np.dtype(kind).itemsize * math.prod(shape) for kind, shape in shapes.values()]
    if sum(sizes) != len(payload):
        raise ValueError(f"its arrays take {len(payload):,} bytes, not {sum(sizes):,}")
    given = np.frombuffer(payload, np.uint8)
    memory = aligned.py_func(len(given), given)  # type: ignore[attr-defined]
    memory[:] = given
    pieces = zip(shapes.items(), np.split(frozen(memory), np.cumsum(sizes[:-1])), strict=True)
    arrays = {name: piece.view(kind).reshape(shape) for (name, (kind, shape)), piece in pieces}
    ranges = dict.fromkeys(arrays, (-_LARGEST, _LARGEST)) | {
        "inputs": (0, len(arrays["units"]) - 1),
        "dilations": (1, ferns.widest_dilation(header.steps)),
        "units": (math.ulp(0), _LARGEST),
        "offsets": (-(2**31), 2**31),
        "gains": (0, 1e100),
    }
    for name, (least, most) in ranges.items():
        if not least <= float(arrays[name].min()) <= float(arrays[name].max()) <= most:
            raise ValueError(f"its {name} are out of range")
    return arrays
