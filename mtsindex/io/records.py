"""What all readers share: the `Context` they take, the `Record`s they yield, scratch files."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from mtsindex.errors import InputError
from mtsindex.io.options import Options
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.durations import Duration
from mtsindex.series.inputs.times import Timeline

BEFORE_PREVIEW = "\n\n"  # in a message that ends with a table's first rows
MAX_REMARKS = 12  # in an account
CHUNK_BYTES = 4 << 20  # how much of a file is parsed at once: fewer calls against more memory


@dataclass(slots=True)
class Record:
    """One series, or a piece of a long one."""

    values: Array
    key: int | str | None = None  # which of its file's series it is; None if the file is one
    key_is_id: bool = False
    label: Any = None
    metadata: dict[str, Any] = field(default_factory=dict)
    times: Array | None = None
    names: tuple[str, ...] | None = None
    zoned: bool | None = None  # these two are as in `Timeline`
    filled: Array | None = None
    start: int = 0  # the number of its first step in the whole series
    continues: bool = False  # it is the next piece of the previous record's series
    exported: bool = False  # from `write`, so by default it gains no label or metadata

    @property
    def timeline(self) -> Timeline | None:
        if self.times is None and self.filled is None:
            return None
        return Timeline(self.times, self.zoned, self.filled)

    def keep_channels(self, channels: list[int]) -> None:
        self.values = self.values[:, channels]
        self.filled = None if self.filled is None else self.filled[:, channels]


@dataclass(slots=True)
class Settled:
    """What the earlier files of a load have decided, so that the later ones are read alike."""

    # The text above the data with its `Dialect`, and the next files' rows as parsed with that.
    dialect: tuple[str, Any] = "", None
    parsed: tuple[Any, dict[str, Any]] = None, {}
    decimals: dict[str, str] = field(default_factory=dict)  # the decimal mark, by delimiter
    time_format: str | None = None
    roles: dict[Any, Any] = field(default_factory=dict)  # `Roles`, by a table's columns
    clocks: dict[str, str] = field(default_factory=dict)  # the first file where a column was one
    too_short: bool = False  # no file so far had enough rows to show a clock
    numeric: dict[str, bool] = field(default_factory=dict)  # whether a field holds numbers


@dataclass(slots=True)
class Context:
    """The file being read, the options, and the remarks for the account."""

    file_name: str
    options: Options
    remarks: dict[str, None]
    alone: bool = True  # no other file is read with it
    refuse_gaps: bool = False
    is_table: bool = False  # a table's reader picks the channels itself, from all its columns
    in_memory: bool = False  # the caller keeps all the series, so no scratch space is needed
    every: Duration | None = None  # what the series will be resampled to
    channels: int | None = None  # these two are those of the database, or of the first file
    channel_names: tuple[str, ...] | None = None
    settled: Settled = field(default_factory=Settled)
    following: Sequence[str] = ()  # the paths of some next files, which may be parsed together
    previews: list[str] | None = None  # in a dry run, the first table's

    @property
    def missing(self) -> str:
        """The option for a series that is resampled while it is read."""
        return "error" if self.refuse_gaps else "interpolate"

    def remark(self, text: str, *, always: bool = False) -> None:
        if always or len(self.remarks) < MAX_REMARKS:
            self.remarks[text] = None

    def error(self, problem: str, place: str = "") -> InputError:
        return InputError(f"{self.file_name}{', ' if place else ''}{place}: " + problem)


def unpadded(values: Array) -> Array:
    """A (time, channel) array without its trailing rows of NaN."""
    if not values.size or values[-1, 0] == values[-1, 0]:
        return values
    filled = np.flatnonzero(~np.isnan(values).all(axis=1))
    return values[: filled[-1] + 1] if len(filled) else values


def composed(text: str) -> str:
    """With each accent joined to its letter. macOS and some programs write them apart."""
    return unicodedata.normalize("NFC", text)


def listing(names: Sequence[object], most: int = 24) -> str:
    """Names for a message. Those with control characters are escaped, to protect terminals."""
    texts = [str(name)[:80] for name in names[:most]]
    shown = ", ".join(text if text.isprintable() else repr(text) for text in texts)
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def spool() -> IO[bytes]:
    """Scratch space: in memory while it is small, and then in the system's temporary folder."""
    return SpooledTemporaryFile(4 * CHUNK_BYTES)


def run_edges(rising: Array) -> Array:
    """Where each run of equal numbers starts, and where the last one stops."""
    starts = np.flatnonzero(rising[1:] != rising[:-1]) + 1
    return np.concatenate([[0], starts, [len(rising)]]) if len(rising) else starts


def edges_by_size(sizes: Array, nbytes: int) -> Array:
    """The edges of runs that each hold about `nbytes`, or one entry if that is larger."""
    return run_edges((sizes.cumsum() - sizes) // nbytes)


def sample_times(count: int, rate: float) -> Array:
    """The time of each sample since the first, at `rate` a second."""
    return (np.arange(count) * (1e9 / rate)).round().astype("m8[ns]")
