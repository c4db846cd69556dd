"""Writing and reading one item at a time, against an SQLite table that is synced as fully."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.report import Target
from benchmarks.timing import timed, timed_warm

pytestmark = pytest.mark.speed

ITEMS, STEPS, CHANNELS = 100_000, 16, 3
CALLS = 300  # enough for the unsealed rows to fill once


@pytest.mark.parametrize("call", ["add", "get"])
def bench_one_item(report, benchmark, tmp_path, call):
    rng = np.random.default_rng(0)
    series = rng.standard_normal((ITEMS, STEPS, CHANNELS), np.float32)
    ids = rng.choice(ITEMS, CALLS).tolist()
    with (
        mts.open(tmp_path / "items.mts", threads=1) as db,
        closing(sqlite3.connect(tmp_path / "items.sqlite")) as table,
    ):
        db.add(series)
        table.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
            "CREATE TABLE items (id INTEGER PRIMARY KEY, data BLOB)"
        )
        with table:
            table.executemany("INSERT INTO items VALUES (?, ?)", enumerate(map(bytes, series)))

        def insert(id):
            with table:
                return table.execute("INSERT INTO items VALUES (NULL, ?)", [series[id]]).lastrowid

        def select(id):
            (data,) = table.execute("SELECT data FROM items WHERE id = ?", [id]).fetchone()
            return np.frombuffer(data, np.float32).reshape(-1, CHANNELS).copy()

        if call == "add":
            ours = timed(lambda id: db.add([series[id]])[0], ids, benchmark)
            theirs = timed(insert, ids)
        else:
            ours = timed_warm(lambda id: db.get(id).values, ids, benchmark)
            theirs = timed_warm(select, ids)
    np.testing.assert_array_equal(ours.answers, theirs.answers)
    report.speed(
        f"`{call}` of one item",
        "`sqlite3`, a table of blobs",
        f"{ITEMS:,} × {STEPS} × {CHANNELS}",
        Target(),
        ours=ours.seconds,
        theirs=theirs.seconds,
        all_cores=ours.seconds,
    )
