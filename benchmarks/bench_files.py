"""Reading files, against a pandas loop and against aeon's reader."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed_warm
from mtsindex.io.loading import load
from tests.datasets import load as load_dataset

pytestmark = pytest.mark.speed

TS_ROUNDS = 15


@pytest.mark.parametrize("style", ["plain", "timestamps"])
def bench_csv_folder(report, benchmark, tmp_path, style):
    """Ours includes storing and indexing the series. The peer only parses them."""
    import pandas as pd

    signs, folder = load_dataset("AUSLAN"), tmp_path / "signs"
    for number, (series, label) in enumerate(zip(signs.series, signs.labels, strict=True)):
        frame = pd.DataFrame(series).add_prefix("c")
        if style == "timestamps":
            frame.insert(0, "time", pd.date_range("2024-01-01", periods=len(series), freq="10ms"))
        (folder / label).mkdir(parents=True, exist_ok=True)
        frame.to_csv(folder / label / f"{number}.csv", index=False)
    paths = (tmp_path / f"{number}.mts" for number in range(100))

    def into_a_database(threads):
        with mts.open(next(paths), threads=threads) as db:
            return len(load(db, folder).ids)

    def pandas_loop(_):
        return len([pd.read_csv(path) for path in folder.glob("*/*.csv")])

    ours = timed_warm(into_a_database, [1] * ROUNDS, benchmark)
    all_cores = timed_warm(into_a_database, [None] * ROUNDS)
    theirs = timed_warm(pandas_loop, [None] * ROUNDS)
    assert ours.answers == theirs.answers == [len(signs.series)] * ROUNDS
    report.speed(
        "`load` of a folder",
        "pandas `read_csv` loop",
        f"AUSLAN as {len(signs.series):,} CSV files, {style}",
        Target(must=1),
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=all_cores.seconds,
    )


@pytest.mark.parametrize("name", ["BasicMotions", "JapaneseVowels", "GunPoint", "OSULeaf"])
def bench_ts(report, benchmark, name):
    from aeon.datasets import load_from_ts_file

    path = str(Path(find_spec("aeon").origin).parent / f"datasets/data/{name}/{name}_TEST.ts")
    ours = timed_warm(mts.read, [path] * TS_ROUNDS, benchmark)
    theirs = timed_warm(load_from_ts_file, [path] * TS_ROUNDS)
    for mine, other in zip(ours.answers[0].series, theirs.answers[0][0], strict=True):
        np.testing.assert_array_equal(mine, other.T)
    report.speed(
        "`read` of .ts",
        "aeon `load_from_ts_file`",
        f"{name}_TEST",
        Target(must=2),
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=ours.seconds,  # reading uses one thread
    )
