"""Builds a query for the rating view from a stored item, an uploaded file or a drawn curve."""

import gzip
import io
import json
import re
import struct
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import Error, InputError
from mtsindex.extras import optional
from mtsindex.io.reading import as_query, read_query
from mtsindex.io.tables.columns import places
from mtsindex.runtime.arrays import Array
from mtsindex.web.guards import over_the_limit

MAX_VALUES = 4_000_000
_MOST_POINTS = 2048
_PACKED = 15  # the type of a compressed variable in a MATLAB file
_SOME_CHANNELS = "Say which they are under “Channels in the file”, as in 0, 2."
_SOME_COLUMNS = "Pick its columns with the reading option channels=[1, 2, ...]."
_OPTION = re.compile(r"""(\w+)\s*=\s*("[^"]*"|'[^']*'|\[[^]]*]|[^\s,]+|,)[\s,]*""")


@dataclass(frozen=True, eq=False)
class Query:
    values: Array  # as wide as the database, with zeros in the channels that it lacks
    channels: list[int]  # those that it has
    title: str
    note: str = ""
    item: int | str | None = None  # left out of the results
    drawn: bool = False


def channel_names(db: mts.Database) -> list[str]:
    return list(db.channel_names or (f"channel {at}" for at in range(db.channels or 0)))


def from_item(db: mts.Database, id: int | str) -> Query:
    item = db.get(id)
    steps, width = item.values.shape
    _check_size(steps, width)
    note = "" if item.label is None else f"Label: {item.label}"
    return Query(item.values, list(range(width)), f"Item {id}", note, item=id)


def from_drawing(db: mts.Database, points: list[Any], channel: int) -> Query:
    names = channel_names(db)
    if not 0 <= channel < len(names):
        raise InputError(f"There is no channel at position {channel}. Pick one from the list.")
    heights = all(type(each) in (int, float) and 0 <= each <= 1 for each in points)
    if not heights or not 2 <= len(points) <= _MOST_POINTS:
        raise InputError(f"A drawing is 2 to {_MOST_POINTS:,} heights between 0 and 1.")
    if min(points) == max(points):
        raise InputError("A flat line has no shape to search for. Draw a curve.")
    values = _widened(np.array(points, float)[:, None], [channel], len(names))
    note = f"Compared with {names[channel]} by shape alone, since a drawing has no units."
    return Query(values, [channel], "Your drawing", note, drawn=True)


def from_file(
    db: mts.Database, read: mts.Collection, name: str, number: int, channels: str
) -> Query:
    """Series `number` of the file, counted from 1. `channels` may list what its columns are."""
    if not 1 <= number <= len(read):
        raise InputError(f"{name} holds {len(read):,} series, so it has no series {number}.")
    values, notes = read.series[number - 1], [read.account]
    if channels.strip():
        columns = _listed_columns(db, channels, values.shape[1], name)
    else:
        columns = _matched_columns(db, read.channel_names, values.shape[1], name)
    values = values[:, list(columns.values())]
    _check_size(len(values), db.channels or 0)
    if np.isnan(values).any():
        notes.append("Gaps were filled by interpolation.")
    values = as_query(db, values, read.timelines[number - 1], name, "interpolate")
    _check_size(len(values), db.channels or 0)
    if len(columns) < (db.channels or 0):
        notes.append(f"It has {len(columns)} of the database's {db.channels} channels.")
    title = name if len(read) == 1 else f"{name}, series {number:,} of {len(read):,}"
    whole = _widened(values, list(columns), db.channels or 0)
    return Query(whole, list(columns), title, "\n".join(notes))


def _listed_columns(db: mts.Database, text: str, width: int, file: str) -> dict[int, int]:
    """As `_matched_columns`, from a channel's name or position for each column, such as "0, 2"."""
    names, listed = channel_names(db), [each.strip() for each in text.split(",")]
    by_position = {str(at): name for at, name in enumerate(names) if str(at) not in names}
    columns = places(names, [by_position.get(each, each) for each in listed])
    if not len(columns) == len(listed) == width:
        raise InputError(
            f"“Channels in the file” needs {width} different channels, one for each column of "
            f"{file}: names, or numbers from 0 to {len(names) - 1}, with commas between them."
        )
    return columns


def _matched_columns(
    db: mts.Database, names: tuple[str, ...] | None, width: int, file: str
) -> dict[int, int]:
    """The file's column for each channel of the database that it has."""
    if names and db.channel_names and not width == db.channels == 1:
        if columns := places(db.channel_names, names):
            return columns
        raise InputError(
            f"{file} has the columns {', '.join(names):.200}, but the database's channels are "
            f"{', '.join(db.channel_names):.200}. Rename the columns to match, "
            "or list their channels under “Channels in the file”."
        )
    if width != db.channels:
        raise InputError(
            f"{file} has {width} channels, but the database has {db.channels}. "
            + (_SOME_CHANNELS if width < (db.channels or 0) else _SOME_COLUMNS)
        )
    return {at: at for at in range(width)}


def _widened(values: Array, channels: list[int], width: int) -> Array:
    whole = np.zeros((len(values), width))
    whole[:, channels] = values
    return whole


def _check_size(steps: int, width: int) -> None:
    if steps * width > MAX_VALUES:
        raise InputError(
            f"This query has {steps * width:,} values, and the page's limit is {MAX_VALUES:,}. "
            "Use a shorter series, or open it as a recording and drag over a part."
        )


def read_upload(
    db: mts.Database, file: IO[bytes], name: str, options: str, limit: int
) -> mts.Collection:
    """Read a file of up to `limit` bytes unpacked. `options` is like layout="rows", window=50."""
    chosen = _parsed_options(options)
    try:
        data = file.read(limit + 1)
        while name.endswith(".gz") and len(data) <= limit:
            data, name = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1), name[:-3]
        size = max(len(data), _unpacked_size(data, limit))
    except Error:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked: {error}. Save it again.") from None
    if size > limit:
        raise InputError(over_the_limit(f"Unpacked, {name}", limit))
    content = io.BytesIO(data)
    content.name = name
    return read_query(db, content, resamples=True, **chosen)


def _unpacked_size(data: bytes, limit: int, depth: int = 0) -> int:
    """Counted only until it passes `limit`. An archive may hold packed files, such as workbooks."""
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(each.file_size for each in archive.infolist())
        for each in archive.infolist() if not depth else ():
            if size <= limit:
                member = archive.read(each)
                if each.filename.endswith(".gz"):
                    member = gzip.GzipFile(fileobj=io.BytesIO(member)).read(limit + 1)
                size += max(len(member), _unpacked_size(member, limit, 1)) - each.file_size
        return size
    if data.startswith(b"MATLAB 5"):  # after its header, each variable has a type and a length
        size, at, order = 0, 128, "<" if data[126:128] == b"IM" else ">"
        while at + 8 <= len(data) and size <= limit:
            kind, length = struct.unpack_from(f"{order}II", data, at)
            part, at = data[at + 8 : at + 8 + length], at + 8 + length
            size += len(
                zlib.decompressobj().decompress(part, limit + 1) if kind == _PACKED else part
            )
        return size
    if data.startswith(b"PAR1"):
        table = optional("pyarrow.parquet", "io").read_metadata(io.BytesIO(data))
        groups = (table.row_group(at) for at in range(table.num_row_groups))
        stated = sum(group.total_byte_size for group in groups)
        return int(max(stated, 4 * table.num_rows * table.num_columns))  # for run-length coding
    return 0


def _parsed_options(text: str) -> dict[str, Any]:
    if rest := _OPTION.sub("", text).strip():
        raise InputError(
            f'{rest!r:.60} is not a reading option. Write them as in layout="rows", header=False.'
        )
    options = {name: _parsed_value(value) for name, value in _OPTION.findall(text)}
    if refused := options.keys() & {"step", "source"}:  # overlapping windows multiply the size
        raise InputError(f"The page does not take the option {min(refused)}. Leave it out.")
    return options


def _parsed_value(text: str) -> Any:
    constants = {"True": True, "False": False, "None": None}
    try:
        return constants[text] if text in constants else json.loads(text.replace("'", '"'))
    except (ValueError, RecursionError):
        return text.strip("\"'")
