"""Loads on a cluster of two worker processes, against the embedded database."""

import os
import signal
import time
from unittest.mock import Mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import mtsindex as mts
from mtsindex.dask import add, load, search_many
from mtsstore import Files
from tests.dask.support import ITEMS, bag_of, segment_files
from tests.support.commands import answer

pytestmark = pytest.mark.xdist_group("dask")

DAY = pd.Timedelta(days=1)


def contents(db):
    return [
        (
            item.id,
            item.values.dtype,
            item.values.tolist(),
            item.label,
            item.metadata,
            str((item.times, item.zoned, item.filled)),
        )
        for item in db.items()
    ], db.info().channel_names


def stored(path):
    with mts.open(path, readonly=True) as db:
        db.verify()
        return contents(db)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("chunks", [(150, -1, -1), (7, 9, 2)])
def test_an_array_is_stored_as_by_add(client, path, db, chunks):
    array = np.array(ITEMS[:60] * 5, np.float32)[: 300 if chunks[0] > 7 else 60]
    options = {
        "ids": [f"item {-number}" for number in range(len(array))],
        "metadata": [{"n": number} for number in range(len(array))],
        "times": [np.arange(array.shape[1]) + number for number in range(len(array))],
        "channel_names": list("abcde"),
    }
    labels, counts = np.arange(len(array)) % 4, []
    source, lazy_labels = da.from_array(array, chunks), da.from_array(labels)
    ids = add(client, path, source, labels=lazy_labels, progress=counts.append, **options)
    assert ids.tolist() == db.add(array, labels=labels, **options).tolist()
    assert stored(path) == contents(db)
    assert counts[-1] == len(array)
    assert len(segment_files(path)) <= 2


def test_series_are_filled_resampled_and_searched_by_time(client, path, db, tmp_path):
    frames = [
        pd.DataFrame({"x": [0, np.nan, at, 5]}, pd.to_datetime([0, 1, 4, 9], unit="s") + at * DAY)
        for at in range(4)
    ]
    options = {"missing": "interpolate", "every": "2s"}
    add(client, path, bag_of(frames[:3], 2), **options)
    db.add(frames[:3], **options)
    frames[3].rename_axis("time").to_csv(file := tmp_path / "late.csv")
    assert load(client, path, file, **options).account == mts.load(db, file, **options).account
    assert stored(path) == contents(db)
    asked = {"since": "1970-01-03", "missing": "interpolate"}
    (hits,) = search_many(client, path, [frames[2]], **asked)
    assert hits == db.search(frames[2], **asked)
    assert (hits.ids.tolist(), hits[0].distance) == ([2, 3], 0)


def test_a_bag_of_frames_is_matched_by_name(client, path, db):
    frames = [pd.DataFrame(series, columns=list("abcde")) for series in ITEMS[:12]]
    frames[6:] = [frame[list("edcba")] for frame in frames[6:]]
    source = bag_of([*frames[:3], None, None, None, *frames[3:]], 5).filter(lambda f: f is not None)
    for _ in range(2):
        assert add(client, path, source).tolist() == db.add(frames).tolist()
    add(client, path, bag_of(ITEMS[:2], 1), ids=[3, 50], replace=True)
    db.upsert(ITEMS[:2], ids=[3, 50])
    assert add(client, path, source.filter(lambda _: False), labels=[]).tolist() == []
    assert stored(path) == contents(db)


@pytest.mark.parametrize("labels", [None, range(12)])
def test_partitions_that_are_generators_lose_no_series(client, path, db, labels):
    source = bag_of(ITEMS[:12], 3).map_partitions(lambda some: (each for each in some))
    ids = add(client, path, source, labels=labels)
    assert ids.tolist() == db.add(ITEMS[:12], labels=labels).tolist()
    assert stored(path) == contents(db)


def test_many_small_loads_are_merged_on_a_worker(client, path, db, monkeypatch):
    for start in range(0, 80, 10):
        db.add(ITEMS[start : start + 10])
    monkeypatch.setattr("mtsstore.maintenance.merging.Merge.rows", None)
    for start in range(0, 80, 10):
        add(client, path, bag_of(ITEMS[start : start + 10], 2))
    assert len(segment_files(path)) <= 8
    assert stored(path) == contents(db)


@pytest.fixture
def recordings(tmp_path):
    for number, series in enumerate(ITEMS[:20]):
        file = tmp_path / "recordings" / ("walk" if number < 10 else "run") / f"{number}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        frame = pd.DataFrame(series, columns=list("abcde"))
        frame[list("abcde" if number < 10 else "badce")].to_csv(file, index=False)
    return tmp_path / "recordings"


@pytest.mark.parametrize(
    "options", [{}, {"ids": "numbers", "label_from": "none"}, {"window": 4, "channels": ["c", "a"]}]
)
def test_files_are_stored_as_by_load(client, path, db, recordings, options):
    ids, account = load(client, path, recordings, **options)
    expected = mts.load(db, recordings, **options)
    assert (ids.tolist(), account) == (expected.ids.tolist(), expected.account)
    assert len(segment_files(path)) == 2
    assert stored(path) == contents(db)


def test_add_gives_files_fixed_metadata(client, path, recordings):
    add(client, path, recordings, metadata={"site": "north"})
    with mts.open(path, readonly=True) as db:
        assert {item.metadata["site"] for item in db.items()} == {"north"}


def test_a_lone_file_is_read_by_one_job(client, path, db, tmp_path, monkeypatch):
    np.save(file := tmp_path / "a.npy", np.random.default_rng(0).normal(size=(3, 9, 2)))
    with pytest.raises(mts.InputError, match="would be numbered"):
        load(client, path, file, replace=True)
    with pytest.raises(mts.InputError, match="No series is as long"):
        load(client, path, file, window=10)
    monkeypatch.setattr(client, "submit", submit := Mock(wraps=client.submit))
    assert load(client, path, file).account == mts.load(db, file).account
    assert submit.call_count == 1
    assert stored(path) == contents(db)


def test_a_run_of_one_file_is_not_read_as_a_lone_file(client, path, db, tmp_path):
    files = [tmp_path / f"{name}.npy" for name in "ab"]
    for file in files:  # alone, a 2-D array would need `layout`
        np.save(file, np.random.default_rng(0).normal(size=(20_000, 2)))
    assert add(client, path, files).tolist() == mts.load(db, files).ids.tolist()
    assert len(segment_files(path)) == 2


def test_a_run_of_files_may_give_no_window(client, path, db, tmp_path):
    files = [tmp_path / f"{name}.npy" for name in "ab"]
    for file, steps in zip(files, (20_000, 19_000), strict=True):
        np.save(file, np.random.default_rng(0).normal(size=(steps, 2)))
    assert load(client, path, files, window=19_500)[1] == mts.load(db, files, window=19_500)[1]
    assert stored(path) == contents(db)


def test_a_refused_load_leaves_nothing(client, path, recordings):
    add(client, path, bag_of(ITEMS[:4], 1))
    before = stored(path), segment_files(path)
    flawed = [*ITEMS[:5], np.where(np.arange(5) == 2, np.inf, ITEMS[5])]
    (recordings / "walk" / "9.csv").write_text("x,y\n1,2\n3,4\n")
    good = bag_of(ITEMS[:6], 3)
    for source, options, message in (
        (bag_of(flawed, 3), {}, "within partition 2: item 1"),
        (good, {"labels": [1]}, "too few entries"),
        (good, {"ids": [9, 8, 7, 6, 5, 3]}, "Item 5 has the id 3"),
        (good, {"ids": [9, 8, 7, 6, 5, 9]}, "Items 0 and 5"),
        (good, {"replace": True}, "needs `ids`"),
        (good, {"window": 3}, "no option 'window'"),
        (good, {"missing": "skip"}, "missing"),
        (da.zeros((4, 5)), {}, "not a bag of series or an array"),
        (da.zeros((4, 5, 2)), {}, "transposed"),
        (ITEMS, {}, "straight into db.add"),
        (recordings, {}, "9.csv: its channels"),
        (recordings, {"labels": [1]}, "no option 'labels'"),
        (recordings / "run", {"window": 9999}, "No series is as long"),
    ):
        with pytest.raises(mts.InputError, match=message):
            add(client, path, source, **options)
    with mts.open(path) as db:
        until(lambda: not any(client.processing().values()))
        db.compact()
    assert (stored(path), segment_files(path)) == before


def test_an_interrupted_load_publishes_nothing(client, path):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add(client, path, bag_of(ITEMS, 10), progress=interrupt)
    assert stored(path)[0] == []
    until(lambda: not any(client.processing().values()))
    add(client, path, bag_of(ITEMS[:3], 1))
    assert len(segment_files(path)) == 1


def test_a_compaction_during_a_load_takes_none_of_its_files(client, path):
    with mts.open(path) as db:
        add(client, path, bag_of(ITEMS[:40], 4), progress=lambda _: db.compact())
        assert [item.values.tolist() for item in db.items()] == np.array(ITEMS[:40]).tolist()


def test_the_command_line(client, path, recordings):
    flag, local = f"--scheduler {client.scheduler.address}", path.with_name("local.mts")
    answer(f"load '{path}' '{recordings}' {flag}")
    answer(f"load '{local}' '{recordings}'")
    assert stored(path) == stored(local)
    search = f"search '{path}' '{recordings / 'run' / '12.csv'}'"
    assert answer(f"{search} {flag}") == answer(search)


def test_a_worker_killed_during_a_load(client, path, db, tmp_path):
    def die_once_halfway(writer_of):
        def write(self, file, data):
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return writer_of(self, file, data)
            writer_of(self, file, data[: len(data) // 2])
            return os.kill(os.getpid(), signal.SIGKILL)

        return write

    def arm():
        Files.write = die_once_halfway(Files.write)

    client.run(arm)
    assert add(client, path, bag_of(ITEMS[:100], 5)).tolist() == db.add(ITEMS[:100]).tolist()
    assert (tmp_path / "killed").exists()
    assert stored(path) == contents(db)
    assert len(segment_files(path)) == 1
