"""The public handle with tiny internal sizes, and series that follow from their ids."""

import functools
import multiprocessing
import os
from contextlib import contextmanager

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.database.columns import index_segment
from mtsindex.database.steps import rewrite_item
from mtsstore import Files, Store
from tests.storage import support
from tests.support.compare import DEFAULT_TWINS, assert_nearest

EROS, DTW, EUCLIDEAN = DEFAULT_TWINS
PROCESSES = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Unsynced(Files):
    """Quicker, for tests in which the power stays on."""

    def sync(self, file):
        pass

    def sync_folder(self, folder):
        pass

    def connect(self, path, *, create):
        sqlite = super().connect(path, create=create)
        sqlite.execute("PRAGMA synchronous = OFF")
        sqlite.set_authorizer(lambda action, name, *_: 2 if name == "synchronous" else 0)  # ignore
        return sqlite


def open_db(path, limits=support.TINY, threads=None, **options):
    """`mts.open`, but sealing, merging and caching on disk after a few items."""
    return mts.Database(Store(path, index_segment, rewrite_item, limits=limits, **options), threads)


@functools.cache
def series_of(id):
    return np.random.default_rng(id).normal(size=(5 + id % 3, 3)).cumsum(axis=0)


QUERY = series_of(10**9)


def add_numbered(db, ids, replace=False, **options):
    write = db.upsert if replace else db.add
    return write([series_of(id) for id in ids], ids=list(ids), **options).tolist()


def numbered_ids(db):
    """The ids of a database of numbered series, whose values are checked on the way."""
    items = list(db.items())
    assert all(np.array_equal(item.values, series_of(item.id)) for item in items)
    return [item.id for item in items]


def assert_ranks(hits, series, twins, k, among=None):
    """`hits` are the brute-force answer to QUERY over {id: series}, or over those ids `among`."""
    ids = sorted(series)
    among = ids if among is None else among
    if not among:
        assert len(hits) == 0
        return
    distances = dict(zip(ids, twins.scan([series[id] for id in ids])(QUERY), strict=True))
    by_place = [hit._replace(id=among.index(hit.id)) for hit in hits]
    assert_nearest(by_place, np.array([distances[id] for id in among]), k, twins.tolerance)


def searched_ids(db, twins=EROS):
    """The ids of one snapshot, whose ranking is checked on the way."""
    hits = db.search(QUERY, 10**6, measure=twins.measure)
    ids = sorted(hits.ids.tolist())
    assert_ranks(hits, {id: series_of(id) for id in ids}, twins, 10**6)
    return ids


def leftovers(db):
    return support.leftovers(db._store)


def load_kernels():
    """Forked children then start at once."""
    with open_db(None) as db:
        add_numbered(db, range(5))
        db.delete(0)
        for twins in DEFAULT_TWINS:
            db.warm(twins.measure)


@contextmanager
def running(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def run_in_child(function, *arguments):
    """A crash or a deadlock there fails one test, not the whole run."""
    with running(function, *arguments) as process:
        process.join(120)
        assert process.exitcode == 0
