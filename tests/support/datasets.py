"""Real data: the sets that aeon ships, and those in the folder that MTSINDEX_DATA names."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from reproduce import datasets

SHIPPED_WITH_AEON = ("BasicMotions", "JapaneseVowels", "GunPoint", "OSULeaf")


def data_folder():
    """None if the variable is not set. A wrong value must fail, or tests would skip unnoticed."""
    setting = os.environ.get("MTSINDEX_DATA")
    if not setting:
        return None
    if not (Path(setting) / "AUSLAN.npz").is_file():
        raise pytest.UsageError(f"MTSINDEX_DATA is {setting!r}, which holds no AUSLAN.npz.")
    return Path(setting)


def load(name):
    """Skips the calling test if the set needs the data folder and none is given."""
    if name in SHIPPED_WITH_AEON:
        return _from_aeon(name)
    folder = data_folder()
    if folder is None:
        pytest.skip(f"{name} needs MTSINDEX_DATA")
    return datasets.load(folder, name)


def _from_aeon(name):
    # Importing aeon takes seconds, and its loaders may download.
    folder = Path(find_spec("aeon").origin).parent / "datasets" / "data" / name
    series, labels, is_test = [], [], []
    for split in ("TRAIN", "TEST"):
        text = (folder / f"{name}_{split}.ts").read_text(encoding="utf-8")
        for line in text.partition("@data")[2].split():
            *channels, label = line.split(":")
            series.append(np.array([channel.split(",") for channel in channels], float).T)
            labels.append(label)
            is_test.append(split == "TEST")
    return datasets.Dataset(series, np.array(labels), np.array(is_test))
