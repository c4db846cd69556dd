import dataclasses
import errno
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mtsstore import Files
from tests.storage.support import TINY, add_numbered, files_in, open_store


class Recipe:
    """Interleaves two arrays through a reused buffer, and counts its runs."""

    def __init__(self, chunks=50):
        self.chunks, self.runs = chunks, 0

    def __call__(self, append):
        self.runs += 1
        buffer = np.empty((1, 4))
        for number in range(self.chunks):
            buffer[:] = number
            append("flat", np.array([number], np.int16))
            append("wide", buffer)
        time.sleep(0.002)

    def use(self, store, key="key"):
        arrays = store.snapshot().parts[0].segment.derived(key, self)
        assert arrays["flat"].tolist() == list(range(self.chunks))
        assert arrays["wide"].tolist() == [[number] * 4 for number in range(self.chunks)]
        return arrays


@pytest.fixture
def filled(folder):
    add_numbered(open_store(folder), range(10))
    return folder


@pytest.mark.parametrize("chunks", [2, 50])
def test_a_result_is_built_once_across_threads(store, chunks):
    add_numbered(store, range(10))
    recipe = Recipe(chunks)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(recipe.use, [store] * 8))
    assert recipe.runs == 1
    assert all(result is results[0] for result in results)
    assert store.sizes()[1] >= 34 * chunks


@pytest.mark.parametrize("harm", ["none", "truncate", "empty", "remove"])
def test_a_large_result_is_reused_or_rebuilt(filled, harm):
    recipe = Recipe()
    recipe.use(open_store(filled))
    (path,) = filled.glob("cache/*")
    if harm == "remove":
        path.unlink()
        path.parent.rmdir()
    elif harm != "none":
        path.write_bytes(path.read_bytes()[: 900 if harm == "truncate" else 0])
    recipe.use(open_store(filled))
    recipe.use(open_store(filled, readonly=True))
    assert recipe.runs == (1 if harm == "none" else 2)


@pytest.mark.parametrize("cache_dir", [None, "caches"])
def test_a_read_only_store_caches_elsewhere(filled, cache_dir):
    before, recipe = files_in(filled), Recipe()
    for _ in range(2):
        remote = cache_dir and filled.parent / cache_dir
        recipe.use(open_store(filled, readonly=True, cache_dir=remote))
    assert recipe.runs == (1 if cache_dir else 2)
    assert files_in(filled) == before


def test_a_full_disk_sends_the_result_to_memory(filled):
    class Full(Files):
        def sync(self, file):
            raise OSError(errno.ENOSPC, "No space left on device")

    store = open_store(filled, files=Full())
    assert Recipe().use(store) is Recipe().use(store)
    assert list(filled.glob("cache/*")) == []


def test_a_failed_build_leaves_nothing(filled):
    def failing(append):
        append("x", np.ones(999))
        raise KeyboardInterrupt

    store = open_store(filled)
    with pytest.raises(KeyboardInterrupt):
        store.snapshot().parts[0].segment.derived("key", failing)
    assert list(filled.glob("cache/*")) == []
    assert set(Recipe().use(store)) == {"flat", "wide"}


@pytest.mark.parametrize(("chunks", "bound"), [(2, 200), (50, 8000)])
def test_the_least_recently_used_results_go(store, chunks, bound):
    limits = dataclasses.replace(
        TINY, small_cache_total=bound, large_cache_total=bound, large_cache_ratio=0
    )
    store = open_store(store.path, limits)
    add_numbered(store, range(10))
    favourite, passing = Recipe(chunks), Recipe(chunks)
    for key in "abcdefa":
        favourite.use(store, "favourite")
        passing.use(store, key)
        assert store.sizes()[1] <= bound
    assert (favourite.runs, passing.runs) == (1, 7)


def test_results_go_with_their_segment(store):
    add_numbered(store, range(10))
    Recipe().use(store)
    Recipe(2).use(store, "small")
    store.delete(range(5))
    assert store.sizes()[1] == 0


@pytest.mark.parametrize("chunks", [2, 50])
def test_only_the_latest_two_versions_of_a_key_stay(store, chunks):
    add_numbered(store, range(10))
    recipe = Recipe(chunks)
    recipe.use(store, "other")
    one = store.sizes()[1]
    for version in "1232343":
        recipe.use(store, f"key@{version}")
    recipe.use(store, "other")
    assert (recipe.runs, store.sizes()[1]) == (5, 3 * one)
