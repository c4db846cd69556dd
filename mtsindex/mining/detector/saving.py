"""A detector as one .npz file of plain arrays and a JSON header, for detector.py.

The file holds the normal data and all that was fitted. The index is built again on loading.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np

from mtsindex.errors import InputError
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_from_json, measure_to_json
from mtsindex.mining.detector.features import FEATURES, Scaling
from mtsindex.mining.detector.gaps import GapLimits
from mtsindex.mining.detector.nearest import ByFeatures, ByMeasure, Nearest, SearchData
from mtsindex.mining.detector.normal import Normal
from mtsindex.mining.detector.scoring import Scorer
from mtsindex.runtime.files import FilePath, read_bytes, write_bytes

_FORMAT = "mtsindex detector 1"
_ARRAYS = Normal._fields[:4]


def save(path: FilePath, scorer: Scorer, measure: Measure | None, more: dict[str, Any]) -> None:
    """`more` is any JSON, which `load` gives back."""
    normal, nearest = scorer.normal, scorer.nearest
    header = {"format": _FORMAT, "length": nearest.length, "more": more}
    header |= {"measure": measure and measure_to_json(measure)}
    header |= {"normal": normal[len(_ARRAYS) :], "scorer": scorer[2:]}
    arrays: dict[str, Any] = dict(zip(_ARRAYS, normal, strict=False))
    if isinstance(nearest, ByFeatures):
        arrays |= nearest.scaling._asdict() | {"starts": nearest.starts}
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    write_bytes(path, file.getvalue())


def load(path: FilePath, threads: int) -> tuple[Scorer, Measure | None, dict[str, Any]]:
    file = io.BytesIO(read_bytes(path))
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            return _rebuilt(dict(saved), threads)
    except (
        ValueError,
        TypeError,
        LookupError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(
            f"{path} is not a saved detector, or is damaged ({type(error).__name__}: {error}). "
            "Give a file that a detector was saved to."
        ) from error


def _rebuilt(arrays: dict[str, Any], threads: int) -> tuple[Scorer, Measure | None, dict[str, Any]]:
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != _FORMAT:
        raise ValueError(f"its format is {header['format']!r}, and this version reads {_FORMAT!r}")
    normal, length = Normal._make([*map(arrays.get, _ARRAYS), *header["normal"]]), header["length"]
    measure = header["measure"] and measure_from_json(header["measure"])
    data = SearchData(normal.values, length, threads)
    nearest: Nearest
    if measure:
        nearest = ByMeasure(data, normal.runs, measure)
    else:
        scaling, starts = Scaling._make(map(arrays.__getitem__, Scaling._fields)), arrays["starts"]
        steps, channels = normal.values.shape
        shapes = [(channels,), (channels,), (channels, channels), (FEATURES, channels)]
        in_order = np.diff(starts, prepend=0, append=steps - length).min() >= 0
        if [each.shape for each in scaling] != shapes or length < 2 or not in_order:
            raise ValueError("its arrays do not fit together")  # and kernels check no bounds
        kept = scaling.features(normal.values, starts, length)
        nearest = ByFeatures(data, scaling, starts, kept)
    threshold, names, gap_limits = header["scorer"]
    scorer = Scorer(normal, nearest, threshold, tuple(names), GapLimits(*gap_limits))
    return scorer, measure, header["more"]
