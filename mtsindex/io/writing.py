"""`mts.write`, which exports items to a file that `mts.read` gives back unchanged."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mtsindex.errors import Error, InputError, InputTypeError, StorageError, option
from mtsindex.io.collection import Collection
from mtsindex.io.formats.detection import format_module
from mtsindex.io.formats.exports import Staged
from mtsindex.io.records import spool
from mtsindex.runtime.files import replacing
from mtsindex.series.inputs.times import Timeline

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".ts": "ts", ".npz": "npz"}


def write(
    source: Any, path: str | os.PathLike[str], *, where: Mapping[str, Any] | None = None
) -> int:
    """Write a Collection, or a database's items that match `where`, and return how many.

    The path's ending picks the format: .parquet, .ts or .npz. Each keeps values bit for bit with
    their type, ids, labels, metadata, times and channel names. The file appears whole or not at
    all, and replaces any that was there.

    >>> mts.write(db, "walks.npz", where={"label": "walk"})
    20
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"Call write(source, path). The path is a {type(path).__name__}.")
    target = Path(path).expanduser()
    if target.suffix.lower() not in FORMATS:
        raise InputError(f"{target} has no ending that can be written. Use .parquet, .ts or .npz.")
    module = format_module(f"formats.{FORMATS[target.suffix.lower()]}")
    items, names = _contents(source, where)
    try:
        with replacing(target) as file, spool() as notes, spool() as values, spool() as times:
            staged = Staged(notes, values, times)
            staged.names = None if names is None else tuple(map(str, names))
            staged.add(items)
            module.write(staged, file)
    except Error:
        raise
    except OSError as error:
        raise StorageError(f"{target} cannot be written: {error.strerror or error}.") from error
    return len(staged.ids)


def _contents(source: Any, where: Any) -> tuple[Iterable[Any], Iterable[str] | None]:
    if isinstance(source, Collection):
        if where is not None:
            problem = option("where") + " filters a database."
            raise InputError(problem + " Leave it out for a Collection.")
        for name in ("ids", "labels", "metadata", "times"):
            if (count := len(getattr(source, name))) != len(source):
                raise InputError(
                    f"{name} has {count} entries for {len(source)} series. Give one for each."
                )
        parts = source.ids, source.series, source.labels, source.metadata, source.timelines
        return zip(*parts, strict=True), source.channel_names
    if not hasattr(source, "upsert"):  # not isinstance, which would import the engine
        raise InputTypeError(
            f"A database or a Collection is expected, not a {type(source).__name__}. "
            "For arrays, pass mts.Collection(series)."
        )
    items = source.items(where)
    rows = (
        (x.id, x.values, x.label, x.metadata, Timeline(x.times, x.zoned, x.filled)) for x in items
    )
    return rows, source.channel_names
