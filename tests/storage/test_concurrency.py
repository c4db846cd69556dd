"""Threads, processes, forks, kills and Ctrl-C."""

import gc
import itertools
import multiprocessing
import os
import random
import signal
import sqlite3
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import mtsindex as mts
from mtsstore import Files
from tests.storage import workers
from tests.storage.public import (
    DTW,
    EROS,
    PROCESSES,
    QUERY,
    add_numbered,
    forks,
    leftovers,
    load_kernels,
    numbered_ids,
    open_db,
    run_in_child,
    running,
    searched_ids,
    series_of,
)
from tests.storage.support import compact_amid_readers
from tests.support.compare import answer

KILLS = int(os.environ.get("MTSINDEX_KILLS", "6"))
pytestmark = forks
posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


@pytest.fixture(autouse=True, scope="module")
def _kernels():
    load_kernels()


def test_a_killed_writer_loses_nothing_that_returned(folder):
    rng, step = random.Random(0), 0
    for _ in range(KILLS):
        begun = PROCESSES.RawValue("q", -1)
        with running(workers.write_until_killed, folder, step, begun) as writer:
            while begun.value < 0 and writer.is_alive():
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.12))
            assert writer.is_alive()
        step = begun.value
        with mts.open(folder, readonly=True, timeout=0) as reader:
            ids = numbered_ids(reader)
            assert ids in (workers.ids_after(step), workers.ids_after(step + 1))
            assert searched_ids(reader) == ids
            reader.verify()
            assert len(leftovers(reader)) < 20
    with mts.open(folder, timeout=0) as db:
        db.compact()
        assert leftovers(db) == []


def test_four_writers_and_four_readers_create_and_share_a_folder(folder):
    steps = 40
    with ExitStack() as stack:
        jobs = [(workers.write_blocks, folder, writer, 4, steps) for writer in range(4)]
        jobs += [(workers.read_blocks, folder, 4, steps)] * 4
        for process in [stack.enter_context(running(*job)) for job in jobs]:
            process.join(120)
            assert process.exitcode == 0
    with mts.open(folder) as db:
        assert numbered_ids(db) == [id for step in range(steps) for id in workers.block(step)]
        db.verify()


def test_many_threads_on_one_handle(tiny_db):
    def work(thread):
        kept = {}
        for step in range(9):
            series = [series_of(1000 * thread + 10 * step + n) for n in range((1, 2, 6)[step % 3])]
            ids = tiny_db.add(series).tolist()
            hits = tiny_db.search(series[0], 1, measure=(EROS, DTW)[step % 2].measure)
            assert answer(hits) == [(ids[0], 0)]
            assert tiny_db.delete(ids[0]) == 1
            assert [id in tiny_db for id in ids] == [id != ids[0] for id in ids]
            kept.update(zip(ids[1:], map(np.ndarray.tolist, series[1:]), strict=True))
        compact_amid_readers(tiny_db)
        return kept

    with ThreadPoolExecutor(4) as pool:
        expected = {id: rows for kept in pool.map(work, range(4)) for id, rows in kept.items()}
    assert {item.id: item.values.tolist() for item in tiny_db.items()} == expected


def test_concurrent_creation(tmp_path):
    for attempt in range(3):
        with ThreadPoolExecutor(4) as pool:
            ids = pool.map(lambda at: mts.open(at).add([QUERY])[0], [tmp_path / str(attempt)] * 4)
            assert sorted(ids) == [0, 1, 2, 3]


def test_an_id_taken_during_a_load_fails_the_load(tiny_db):
    with pytest.raises(mts.InputError, match="Item 7 has the id 7"):
        add_numbered(tiny_db, range(20), progress=lambda done: add_numbered(tiny_db, [7]))
    assert numbered_ids(tiny_db) == [7]


def test_a_long_load_reads_its_input_on_the_calling_thread_and_keeps_its_order(folder):
    series, threads = np.random.default_rng(0).normal(size=(25_000, 4, 2)), set()

    def ids():
        for id in range(len(series)):
            threads.add(threading.get_ident())
            yield -id

    def source():
        for values in series:
            threads.add(threading.get_ident())
            yield values

    with mts.open(folder, threads=2) as db:
        db.add(source(), ids=ids())
        assert threads == {threading.get_ident()}
        for row in range(0, len(series), 2000):
            assert answer(db.search(series[row], 1)) == [(-row, 0)]
            assert np.array_equal(db.get(-row).values, series[row])


def test_a_reader_retries_when_a_merge_takes_its_file(folder):
    writer = open_db(folder)
    add_numbered(writer, range(10))

    class Overtaken(Files):
        def map(self, path, size):
            if path.suffix == ".seg":
                writer.delete(range(5))
            return super().map(path, size)

    assert searched_ids(open_db(folder, files=Overtaken())) == [5, 6, 7, 8, 9]


@pytest.mark.parametrize("twins", [EROS, DTW], ids=str)
def test_nearest_keeps_its_snapshot_across_a_compaction(tiny_db, twins):
    add_numbered(tiny_db, range(70))
    expected = answer(tiny_db.search(QUERY, 70, measure=twins.measure))
    hits = tiny_db.nearest(QUERY, measure=twins.measure)
    first = next(hits)
    tiny_db.delete(range(0, 70, 2))
    add_numbered(tiny_db, range(70, 80))
    compact_amid_readers(tiny_db)
    assert answer([first, *hits]) == expected


@pytest.mark.parametrize("blocker", ["BEGIN IMMEDIATE", "BEGIN"])
def test_a_blocked_writer_gives_up_in_time(folder, blocker):
    db = open_db(folder, timeout=0.1)
    with closing(sqlite3.connect(folder / "catalog.sqlite", isolation_level=None)) as other:
        other.execute(blocker)
        other.execute("SELECT * FROM state").fetchall()
        started = time.monotonic()
        with pytest.raises(mts.BusyError, match=r"0\.1 seconds"):
            db.add([QUERY] * 9)
        assert 0.1 <= time.monotonic() - started < 5
        assert len(db) == 0
    assert leftovers(db) == []
    assert db.add([QUERY]).tolist() == [0]


def test_handles_can_be_sent_to_a_new_process(folder):
    on_disk, in_memory = mts.open(folder), mts.open(None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for db in (on_disk, in_memory):
            add_numbered(db, range(5))
            assert answer(pool.submit(db.search, QUERY).result()) == answer(db.search(QUERY))
            assert pool.submit(db.add, [QUERY]).result().tolist() == [5]
    assert (len(on_disk), len(in_memory)) == (6, 5)


@posix
def test_a_fork_amid_writes_and_searches(tiny_db):
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            add_numbered(tiny_db, range(5), replace=True)
            searched_ids(tiny_db, DTW)

    def child(id):
        signal.alarm(20)
        add_numbered(tiny_db, [id])
        tiny_db.compact()
        assert id in searched_ids(tiny_db, DTW)
        tiny_db.close()

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            for id in range(100, 106):
                run_in_child(child, id)
        finally:
            stop.set()
        churning.result()
    from_children = range(100, 106) if tiny_db.info().path else []
    assert numbered_ids(tiny_db) == [*range(5), *from_children]
    tiny_db.verify()


@posix
def test_a_fork_while_another_thread_compiles():
    holding = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            holding.set()
            time.sleep(0.1)

    def child():
        signal.alarm(20)
        global_compiler_lock.acquire()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(compile_slowly)
        holding.wait()
        run_in_child(child)


@posix
@pytest.mark.parametrize("call", ["search_many", "find"])
def test_ctrl_c_is_a_keyboard_interrupt_in_whichever_kernel_it_lands(call):
    def interrupt_often():
        series = np.random.default_rng(0).normal(size=(500, 60, 8))
        db = mts.open(None, threads=1)
        db.add(series)
        work, argument = getattr(db, call), series if call == "search_many" else series[0, :20]
        work(argument)
        # Python drops an exception in a finalizer, and this forked child has other tests' garbage.
        gc.disable()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for delay in np.linspace(1e-3, 3e-3, 40):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012 - the timer may fire at once
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1000):
                    work(argument)

    run_in_child(interrupt_often)


@posix
@pytest.mark.parametrize("call", ["add", "search", "search_many"])
def test_ctrl_c_stops_a_long_call_within_a_second(folder, call):
    noise = np.random.default_rng(0).normal(size=(300, 3000, 1))
    db = mts.open(folder, threads=2)
    db.add(noise)
    all_candidates = mts.DTW(band=None)
    db.warm(all_candidates)
    work = {
        "add": lambda: db.add(itertools.islice(itertools.cycle(noise[:, :50]), 10**8)),
        "search": lambda: [
            db.search(np.tile(noise[0], (2, 1)), 299, measure=all_candidates) for _ in noise
        ],
        "search_many": lambda: db.search_many(noise, 299, measure=all_candidates),
    }[call]
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
        assert time.monotonic() - sent[0] < 1
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert (len(db), leftovers(db)) == (300, [])
    db.verify()
    assert db.add(noise[:1]).tolist() == [300]
