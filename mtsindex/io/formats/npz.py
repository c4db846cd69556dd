"""Reads and writes .npz: `values` with `offsets`, `X` with `y`, or an array for each series."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from mtsindex.io.formats.exports import EXPORT_KEY, Staged, names_of, refusing_damage, restored
from mtsindex.io.formats.npy import ArrayFile, array_records, npy_format
from mtsindex.io.records import Context, Record, listing

_SERIES = re.compile(r"(?:x|values|series|data)(_train|_test|_val|_valid)?", re.I)
_CHANNEL_NAMES = ("channel_names", "channels")
_LABELS = ("labels", "label", "y", "targets", "target")


class _Archive:
    def __init__(self, archive: ZipFile, context: Context) -> None:
        self._archive, self._context = archive, context
        self.names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]

    def open(self, name: str) -> ArrayFile:
        return ArrayFile(self._archive.open(f"{name}.npy"), self._context)

    def listed(self, name: str) -> list[Any]:
        array = self.open(name)
        entries = array.take(array.shape[0] if array.shape else 1).ravel()
        if entries.dtype.kind == "S":
            entries = np.char.decode(entries, self._context.options.encoding)
        return list(entries) if entries.dtype.kind == "M" else list(entries.tolist())


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    with ZipFile(file) as zipped:
        archive = _Archive(zipped, context)
        if not archive.names:
            raise context.error(
                "it is a zip archive. One is read only if it is not inside another, and its name "
                "ends in .zip. Rename or unpack it."
            )
        if EXPORT_KEY in archive.names:
            yield from _exported(archive, zipped.open(f"{EXPORT_KEY}.npy"), context)
            return
        shapes = {name: archive.open(name).shape for name in archive.names}
        main = [name for name in shapes if _SERIES.fullmatch(name)]
        if "offsets" not in shapes:
            main = [name for name in main if len(shapes[name]) > 1]
        main = main or [name for name in shapes if len(shapes[name]) == 3 or len(shapes) == 1]
        for name in main:
            yield from _with_side_arrays(archive, name, shapes, len(main) > 1, context)
        if not main:
            yield from _series_per_array(archive, shapes, context)


def _series_per_array(
    archive: _Archive, shapes: dict[str, Any], context: Context
) -> Iterator[Record]:
    if len({len(shape) for shape in shapes.values()}) > 1 or {"x", "y"} <= shapes.keys():
        raise context.error(
            f"it is unclear which of its arrays ({listing(archive.names)}) are series. "
            "Save them as one array X, with their labels as y."
        )
    context.remark("Each array is a series.")
    for name in archive.names:
        for record in array_records(archive.open(name), context, "columns"):
            record.key, record.key_is_id = name, True
            yield record


def _with_side_arrays(
    archive: _Archive, name: str, shapes: dict[str, Any], several: bool, context: Context
) -> Iterator[Record]:
    """Other arrays with an entry for each series are its id, its label or metadata."""
    split = (match[1] or "").lower() if (match := _SERIES.fullmatch(name)) else ""
    count, layout = (shapes[name] or (0,))[0], context.options.layout
    records: Iterable[Record]
    if "offsets" in shapes:
        count = len(offsets := archive.listed("offsets")) - 1
        records = _ragged(archive.open(name), offsets, context)
    fits = {
        other.lower().removesuffix(split): other
        for other, shape in shapes.items()
        if shape in ((count,), (count, 1)) and other != name and other.lower().endswith(split)
    }
    label = next((key for key in _LABELS if key in fits), None)
    if "offsets" not in shapes:
        by_label = "rows" if label and len(shapes[name]) == 2 else None
        records = array_records(archive.open(name), context, layout or by_label)
    columns = {key: archive.listed(other) for key, other in fits.items()}
    naming = next((key for key in _CHANNEL_NAMES if key in shapes), "")
    names = tuple(map(str, archive.listed(naming))) if naming else None
    columns.pop(naming, None)
    used = {"offsets", naming, name, *fits.values()}
    if not several and (unused := [other for other in shapes if other not in used]):
        context.remark(f"Left out: {listing(unused)}.")
    for record in records:
        if names and len(names) == record.values.shape[1]:
            record.names = names
        if isinstance(row := record.key, int):
            entries = {key: column[row] for key, column in columns.items()}
            record.label = entries.pop(label, None) if label else None
            record.key = f"{name}:{row}" if several else row
            if (id := entries.pop("ids", entries.pop("id", None))) is not None:
                record.key, record.key_is_id = id, True
            record.metadata = entries | ({"split": split[1:]} if split else {})
        yield record


def _ragged(values: ArrayFile, offsets: list[Any], context: Context) -> Iterator[Record]:
    lengths = np.diff(offsets)
    if (
        len(values.shape) not in (1, 2)
        or lengths.dtype.kind != "i"
        or offsets[:1] + offsets[-1:] != [0, values.shape[0]]
        or (lengths < 1).any()
    ):
        raise context.error("offsets must rise from 0 to the number of rows in values.")
    for number, length in enumerate(lengths.tolist()):
        yield Record(values.floats(length).reshape(length, -1), number)


def _exported(archive: _Archive, notes: IO[bytes], context: Context) -> Iterator[Record]:
    ArrayFile(notes, context)  # reads past the header, to lines of JSON
    names = names_of(notes.readline(), context)
    with refusing_damage(context):
        values = archive.open("values")
        times = archive.open("times") if "times" in archive.names else None
        for note in map(json.loads, notes):
            steps = note["steps"]
            yield restored(note, values.take(steps), times.take(steps) if times else None, names)


def write(staged: Staged, file: IO[bytes]) -> None:
    rows, heading = sum(staged.lengths), f"{staged.heading()}\n".encode()
    value_type = np.dtype(np.float32 if staged.all_float32 else np.float64)
    plain = {"offsets": np.cumsum([0, *staged.lengths]), "ids": np.array(staged.ids)}
    if any(label is not None for label in staged.labels):
        plain["labels"] = np.array(["" if label is None else label for label in staged.labels])
    if staged.names:
        plain["channel_names"] = np.array(staged.names)
    with ZipFile(file, "w") as archive:

        def member(name: str, dtype: Any, *shape: int) -> IO[bytes]:
            out = archive.open(f"{name}.npy", "w", force_zip64=True)
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
            npy_format.write_array_header_1_0(out, header)
            return out

        with member("values", value_type, rows, staged.channels) as out:
            for group in staged.groups():
                out.write(group.values.astype(value_type).tobytes())
        for name, array in plain.items():
            array = array.astype(str) if array.dtype.hasobject else array
            with member(name, array.dtype, len(array)) as out:
                out.write(array.tobytes())
        if staged.time_types:
            time_type = min(staged.time_types) if len(staged.time_types) == 1 else np.int64
            with member("times", time_type, rows) as out:
                staged.times.seek(0)
                shutil.copyfileobj(staged.times, out)
        with member(EXPORT_KEY, np.uint8, len(heading) + staged.notes.seek(0, 2)) as out:
            out.write(heading)
            staged.notes.seek(0)
            shutil.copyfileobj(staged.notes, out)
