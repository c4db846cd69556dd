"""Threads, processes, forks and kills."""

import multiprocessing
import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from mtsstore import Files
from mtsstore.errors import BusyError, InputError
from tests.store import workers
from tests.store.support import (
    add,
    add_numbered,
    batch,
    check_lengths,
    items_of,
    leftovers,
    numbered_ids,
    open_store,
)

KILLS = int(os.environ.get("MTSINDEX_KILLS", "6"))


@contextmanager
def running(function, *arguments):
    command = [sys.executable, "-m", workers.__name__, function.__name__, *map(str, arguments)]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_killed_writer_loses_nothing_that_returned(folder):
    rng, step = random.Random(0), 0
    for _ in range(KILLS):
        with running(workers.write_until_killed, folder, step) as writer:
            started = writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.12))
            assert writer.poll() is None
            writer.kill()
            writer.wait()
            step = int((started + writer.stdout.read()).split()[-1])
        with closing(open_store(folder, readonly=True, timeout=0)) as reader:
            ids = numbered_ids(reader.snapshot())
            assert ids in (workers.ids_after(step), workers.ids_after(step + 1))
            assert reader.verify(check_lengths) == []
    store = open_store(folder, timeout=0)
    store.compact()
    assert leftovers(store) == []


def test_four_writers_and_four_readers_create_and_share_a_folder(folder):
    steps = 80
    with ExitStack() as stack:
        jobs = [(workers.write_blocks, folder, writer, 4, steps) for writer in range(4)]
        jobs += [(workers.read_blocks, folder, 4, steps)] * 4
        processes = [stack.enter_context(running(*job)) for job in jobs]
        assert [process.wait(120) for process in processes] == [0] * 8
    store = open_store(folder)
    assert numbered_ids(store.snapshot()) == [id for s in range(steps) for id in workers.block(s)]
    assert store.verify(check_lengths) == []


def test_many_threads_on_one_handle(store):
    def work(thread):
        kept = {}
        for step in range(15):
            rows = [[thread, step, row] for row in range((1, 2, 6)[step % 3])]
            ids = add(store, rows)
            assert store.delete(ids[0]) == 1
            assert [bool(store.snapshot().locate(id)) for id in ids] == [id != ids[0] for id in ids]
            kept.update(zip(ids[1:], rows[1:], strict=True))
        store.compact()
        return kept

    with ThreadPoolExecutor(4) as pool:
        expected = {id: row for kept in pool.map(work, range(4)) for id, row in kept.items()}
    assert {id: item[0] for id, item in items_of(store.snapshot()).items()} == expected


def test_concurrent_creation(tmp_path):
    for attempt in range(5):
        with ThreadPoolExecutor(4) as pool:
            ids = pool.map(lambda at: add(open_store(at), [[0.0]]), [tmp_path / str(attempt)] * 4)
            assert sorted(ids) == [[0], [1], [2], [3]]


def test_a_stale_handle_sees_and_keeps_the_writes_of_another(folder):
    first, second = open_store(folder), open_store(folder)
    first.snapshot()
    add_numbered(second, [0])
    assert first.snapshot().count == 1
    add_numbered(first, [1])
    assert numbered_ids(second.snapshot()) == numbered_ids(open_store(folder).snapshot()) == [0, 1]


def test_an_id_taken_during_a_load_fails_the_load(store):
    def batches():
        yield batch([[0.0]] * 20, ids=range(20))
        add_numbered(store, [7])

    with pytest.raises(InputError, match="Item 7 has the id 7"):
        store.add(batches(), properties=dict)
    assert numbered_ids(store.snapshot()) == [7]


def test_a_reader_retries_when_a_merge_takes_its_file(folder):
    writer = open_store(folder)
    add_numbered(writer, range(10))

    class Overtaken(Files):
        def map(self, path):
            if path.suffix == ".seg":
                writer.delete(range(5))
            return super().map(path)

    assert numbered_ids(open_store(folder, files=Overtaken()).snapshot()) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("blocker", ["BEGIN IMMEDIATE", "BEGIN"])
def test_a_blocked_writer_gives_up_in_time(folder, blocker):
    store = open_store(folder, timeout=0.1)
    with closing(sqlite3.connect(folder / "catalog.sqlite", isolation_level=None)) as other:
        other.execute(blocker)
        other.execute("SELECT * FROM state").fetchall()
        started = time.monotonic()
        with pytest.raises(BusyError, match=r"0\.1 seconds"):
            add(store, [[0.0]] * 9)
        assert 0.1 <= time.monotonic() - started < 5
        assert store.snapshot().count == 0
    assert leftovers(store) == []
    assert add(store, [[0.0]]) == [0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_amid_writes(store):
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            add_numbered(store, range(5), replace=True)
            store.snapshot()

    def child(id):
        add_numbered(store, [id])
        store.compact()
        assert id in numbered_ids(store.snapshot())
        store.close()

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            for id in range(100, 106):
                process = multiprocessing.get_context("fork").Process(target=child, args=(id,))
                process.start()
                process.join(60)
                process.kill()
                assert process.exitcode == 0
        finally:
            stop.set()
        churning.result()
    from_children = range(100, 106) if store.path else []
    assert numbered_ids(store.snapshot()) == [*range(5), *from_children]
    assert store.verify(check_lengths) == []
