"""Reads WAV sound with SciPy, for detection.py."""

import struct
import warnings
from collections.abc import Iterator
from typing import IO

from scipy.io import wavfile

from mtsindex.io.records import Context, Record, sample_times


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about chunks that hold no sound
            warnings.filterwarnings("error", "Reached EOF")
            rate, samples = wavfile.read(file)
    except (ValueError, ArithmeticError, NameError, struct.error, Warning) as error:
        raise context.error(f"it cannot be read as WAV: {error}") from error
    if not len(samples) or not rate:
        raise context.error("it has no sound. Leave it out.")
    values = samples.reshape(len(samples), -1)
    if samples.dtype.kind in "iu":  # from -1 to 1, so that files of any depth can be compared
        half = 2.0 ** (8 * samples.itemsize - 1)
        values = values.astype("f4" if samples.itemsize <= 2 else "f8") / half
        values -= samples.dtype.kind == "u"
    yield Record(values, times=sample_times(len(values), rate))
