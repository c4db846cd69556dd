"""Files into memory."""

from typing import Any

from mtsindex.io.collection import Collection
from mtsindex.io.options import Options
from mtsindex.io.stream import Stream


def read(source: Any, **options: Any) -> Collection:
    """Read a file, folder, glob, list of paths, frame or open file. Gaps come back as NaN.

    The formats are CSV and its kin, Parquet, .ts, UCR text, .arff, .npy and .npz. What a file
    leaves open is an InputError that names the option to pass:

    - Columns, by name or counted from 1: `id_column`, `time_column`, `label_column` (each may be
      "none") and `channels`.
    - Shape: `layout` ("columns" or "rows"), `channels_first`, `window` and `step`.
    - Naming: `label_from` ("folder", "name" or "none") and `ids` ("names" or "numbers").
    - Text: `header`, `skip_lines`, `delimiter`, `decimal`, `time_format` and `encoding`.
    """
    stream = Stream(source, Options.of(options))
    records = list(stream)
    return Collection(
        [record.values for record in records],
        [at if record.key is None else record.key for at, record in enumerate(records)],
        [record.label for record in records],
        [record.metadata for record in records],
        [record.times for record in records],
        stream.names,
        stream.account(),
    )
