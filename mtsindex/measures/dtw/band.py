"""The `band` option of measure.py: the `Band` class, its checks, and conversion to `BandCells`."""

import json
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.dtw.cells import BandCells, count_cells, radius_for
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath, read_bytes, saved_fields, write_text
from mtsindex.series.inputs.options import is_whole, whole_number

MAX_CELLS = 10**9
MAX_STEPS = 2**24  # float32 lanes count steps exactly up to here

_PERCENT = re.compile(r"\s*([0-9]{1,9}\.?[0-9]*|\.[0-9]+)\s*%\s*")
_NO_INTERVALS = np.empty(0, np.int64)


@dataclass(frozen=True, init=False)
class Band:
    """A Ratanamahatana-Keogh band: cell (i, j) is allowed when |i − j| ≤ radii[min(i, j)].

    Series are resampled to the band's length before they are compared under it.

    >>> measure = mts.DTW(band=mts.Band([0, 1, 1, 0]))
    """

    radii: tuple[int, ...]

    def __init__(self, radii: Sequence[int] | Array) -> None:
        try:
            entries = np.array(radii, object)
        except ValueError:  # arrays of several shapes
            entries = np.empty(0)
        if entries.ndim != 1 or not len(entries):
            raise InputTypeError(
                f"A band needs a list with a radius for each step, not {reprlib.repr(radii)}."
            )
        checked = (whole_number(f"radius {i} of the band", r, 0) for i, r in enumerate(entries))
        object.__setattr__(self, "radii", tuple(min(each, len(radii)) for each in checked))

    @classmethod
    def sakoe_chiba(cls, length: int, radius: int) -> Self:
        """The same radius at every step.

        >>> mts.Band.sakoe_chiba(4, radius=1).radii
        (1, 1, 1, 1)
        """
        return cls([radius] * _checked_steps(length))

    @classmethod
    def itakura(cls, length: int, slope: float = 2) -> Self:
        """The parallelogram whose sides have the gradients `slope` and 1 / `slope`.

        >>> mts.Band.itakura(7).radii
        (0, 1, 2, 1, 1, 0, 0)
        """
        if not isinstance(slope, Real) or not 1 <= slope < np.inf:
            raise InputError(option("slope") + f" must be a number of at least 1, not {slope!r}.")
        steps, end = np.arange(_checked_steps(length)), length - 1
        gradient = float(min(slope, 2**53))
        reach = np.minimum(gradient * steps, end - (end - steps) / gradient)
        return cls(np.floor(reach + 1e-9).astype(np.int64) - steps)

    def __len__(self) -> int:
        return len(self.radii)

    def intervals(self) -> tuple[Array, Array]:
        """Each row's first and last column that a warping path can use.

        >>> [side.tolist() for side in mts.Band([1, 1, 1]).intervals()]
        [[0, 0, 1], [1, 2, 2]]
        """
        band_cells = cells_of_radii(np.array(self.radii))
        return band_cells.first, band_cells.last

    def usable(self) -> Self:
        """The same band with each radius cut to what a warping path can reach.

        >>> mts.Band([2, 0, 2]).usable().radii
        (1, 0, 0)
        """
        return type(self)(usable_radii(np.array(self.radii)))

    @property
    def cells(self) -> int:
        """How many cells a path can use, which is what one distance costs."""
        return len(self) + 2 * int(usable_radii(np.array(self.radii)).sum())

    def mask(self) -> Array:
        """A (length, length) array that is True at the cells which a path can use.

        >>> mts.Band([1, 0, 0]).mask().astype(int).tolist()
        [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
        """
        (first, last), steps = self.intervals(), np.arange(len(self))
        return np.asarray((first[:, None] <= steps) & (steps <= last[:, None]))

    def to_json(self) -> str:
        """The band as JSON text.

        >>> mts.Band([1, 0]).to_json()
        '{"radii": [1, 0]}'
        """
        return json.dumps({"radii": self.radii})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`.

        >>> band = mts.Band.from_json('{"radii": [1, 0]}')
        """
        return cls(*saved_fields(text, "band", "radii"))

    def save(self, path: FilePath) -> None:
        """Write the band as JSON.

        >>> mts.Band([1, 0]).save("band.json")
        """
        write_text(path, self.to_json())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that `save` wrote.

        >>> mts.Band([1, 0]).save("band.json")
        >>> band = mts.Band.load("band.json")
        """
        return cls.from_json(read_bytes(path))


def _checked_steps(length: Any) -> int:
    steps = whole_number("length", length, 1)
    if steps > MAX_STEPS:
        raise InputError(f"length is {steps:,}, and DTW takes at most {MAX_STEPS:,} steps.")
    return steps


def usable_radii(radii: Array) -> Array:
    """Cut radii, along the last axis, to the cells from which a path can still reach the end."""
    steps = np.arange(radii.shape[-1])
    reach = np.minimum(steps + radii, steps[-1])
    return np.asarray(np.minimum.accumulate(reach[..., ::-1], axis=-1)[..., ::-1] - steps)


def cells_of_radii(radii: Array) -> BandCells:
    radii, steps = usable_radii(radii), np.arange(len(radii))
    return BandCells(int(radii.max()), 0, 1, np.searchsorted(steps + radii, steps), steps + radii)


BandOption: TypeAlias = str | int | Band | None


def checked_band(band: Any, name: str = "band") -> BandOption:
    if band is None or isinstance(band, Band):
        return band
    if is_whole(band):
        return whole_number(name, band, 0)
    if isinstance(band, float | np.floating) and 0 <= band < np.inf:
        share = option(name, f"{band * 100 if band <= 1 else band:g}%")
        radius = option(name, max(round(band), 1) if band else 0) + " for a radius in samples."
        problem = option(name, band) + " could mean samples or a share of the length. Write "
        raise InputTypeError(problem + share + " for a share, or " + radius)
    if not isinstance(band, str) or not _PERCENT.fullmatch(band):
        kinds = 'a share such as "10%", a radius in samples, a Band or None'
        raise InputError(option(name) + f" must be {kinds}, not {band!r}.")
    return band


def cells_of(band: BandOption) -> BandCells:
    """The kernels' form of a checked band."""
    if isinstance(band, Band):
        return cells_of_radii(np.array(band.radii))
    if isinstance(band, str):
        share = min(Fraction(band.replace("%", "").strip()) / 100, Fraction(1))
        share = share.limit_denominator(2**31)
        return BandCells(0, share.numerator, share.denominator, _NO_INTERVALS, _NO_INTERVALS)
    radius = 2**31 if band is None else min(band, 2**31)
    return BandCells(radius, 0, 1, _NO_INTERVALS, _NO_INTERVALS)


def radius_of(band: str | int | None, length: int) -> int:
    return min(radius_for(cells_of(band), length), length - 1)


def check_cells(band_cells: BandCells, one: int, other: int) -> None:
    cells = count_cells(band_cells, one, other)
    if cells > MAX_CELLS or max(one, other) > MAX_STEPS:
        advice = "Use a narrower band, resample with " + option("length=") + ", or use Eros."
        raise InputError(
            f"DTW between series of {one:,} and {other:,} steps needs up to {cells:,} cells. "
            f"The limits are {MAX_CELLS:,} cells a pair and {MAX_STEPS:,} steps. " + advice
        )
