"""Reading files, against pandas and against aeon's reader."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed_warm
from mtsindex.io.reading import load
from tests.support.datasets import load as load_dataset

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
    assert {*ours.answers, *theirs.answers} == {len(signs.series)}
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


@pytest.mark.parametrize("shape", [(30_000, 16, 3), (100, 5000, 8)], ids=str)
@pytest.mark.parametrize("form", ["csv", "parquet"])
def bench_long_table(report, benchmark, tmp_path, form, shape):
    import pandas as pd

    items, steps, channels = shape
    values = np.random.default_rng(0).standard_normal((items * steps, channels)).round(6)
    ids, times = np.divmod(np.arange(len(values)), steps)
    frame, path = pd.DataFrame(values).add_prefix("c"), tmp_path / f"long.{form}"
    getattr(frame.assign(id=ids, time=times), f"to_{form}")(path, index=False)

    def pandas_groups(path):
        table = pd.read_csv(path) if form == "csv" else pd.read_parquet(path, use_threads=False)
        numbers = table[frame.columns].to_numpy()
        return [numbers[rows] for rows in table.groupby("id").indices.values()]

    ours = timed_warm(lambda path: mts.read(path).series, [path] * ROUNDS, benchmark)
    theirs = timed_warm(pandas_groups, [path] * ROUNDS)
    np.testing.assert_allclose(ours.answers[0], theirs.answers[0], rtol=1e-14)
    report.speed(
        f"`read` of a long .{form}",
        f"pandas `read_{form}` and `groupby`",
        f"{items:,} × {steps:,} × {channels}",
        Target(must=1, aim=2),
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=ours.seconds,
    )
