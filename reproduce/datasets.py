"""Read a data set from a folder of .npz files. docs/reference/data.md has their arrays."""

from pathlib import Path
from typing import NamedTuple

import numpy as np


class Dataset(NamedTuple):
    series: list[np.ndarray]
    labels: np.ndarray
    is_test: np.ndarray


def path_of(folder: str | Path, name: str) -> Path:
    return Path(folder) / f"{name}.npz"


def load(folder: str | Path, name: str) -> Dataset:
    with np.load(path_of(folder, name)) as arrays:
        series = np.split(arrays["values"], arrays["offsets"][1:-1])
        return Dataset(series, arrays.get("labels"), arrays.get("is_test"))


def column(folder: str | Path, name: str, key: str) -> np.ndarray:
    """A further array with an entry for each item, such as "subjects" or "names"."""
    with np.load(path_of(folder, name)) as arrays:
        return arrays[key]
