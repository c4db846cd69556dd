"""The seeded workloads: items to store, and queries that are not among them.

The walks and the noise are generated. The others are the public data sets in the folder that
MTSINDEX_DATA names, or are made from them. Those made are cached under build/bench/.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.timing import ROUNDS
from reproduce import datasets

BUILD = Path(__file__).resolve().parent.parent / "build" / "bench"
SIZES = {
    "auslan": 2_515,
    "signs": 200_000,
    "phone": 200_000,
    "mocap": 14_000,
    "walks": 100_000,
    "noise": 50_000,
    "eeg": 17_000,
    "wander": 8_000,
    "short_walks": 7_500,
}
QUERIES = 200
UNSEEN = (ROUNDS + 1) * QUERIES  # a batch for each round, and one to warm up on
MOST_HELD_OUT = 50  # of a public data set
AUSLAN_MEAN_LENGTH = 57
BLOCK = 1_000

# Independent random streams, so that the queries do not depend on the number of items.
ITEM_STREAM, QUERY_STREAM = 0, 1

Draw = Callable[[np.random.Generator, int], np.ndarray]


class MissingDataError(LookupError):
    """The workload needs the data folder, and none is given."""


@dataclass(frozen=True)
class Workload:
    """Float32 series, `(time, channel)` each: a 3-D array, or a list where lengths differ."""

    name: str
    items: np.ndarray | list[np.ndarray]
    queries: np.ndarray | list[np.ndarray]
    warm_up: np.ndarray | list[np.ndarray]  # as many other queries, to ask before the timed ones
    spare: np.ndarray | None = None  # yet others, for `in_batches`

    def first(self, count: int) -> "Workload":
        """The same items with fewer queries."""
        return replace(self, queries=self.queries[:count], warm_up=self.warm_up[:count])

    def in_batches(self, size: int = QUERIES) -> "Workload":
        """The same items, where each query is a batch of its own `size` series."""
        batches = [batch[:size] for batch in (self.queries, *np.split(self.spare, ROUNDS - 1))]
        return replace(self, queries=batches, warm_up=[self.warm_up[:size]])


def load(name: str, size: int | None = None, seed: int = 0) -> Workload:
    """Return a workload of SIZES, or a public data set, with `size` items if that is given."""
    if name not in _MAKERS:
        return _as_it_is(name, size, seed)
    size = SIZES[name] if size is None else size
    items, unseen = (BUILD / f"{name}-{size}-{seed}-{part}.npy" for part in ("items", "unseen"))
    if not (items.exists() and unseen.exists()):
        item_blocks, unseen_array = _MAKERS[name](size, seed)
        _save(items, item_blocks, size)
        _save(unseen, [unseen_array], UNSEEN)
    queries, warm_up, spare = np.split(np.load(unseen), [QUERIES, 2 * QUERIES])
    return Workload(name, _mapped(items), queries, warm_up, spare)


def iter_signs(size: int = 1_000_000, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield the items of `load("signs", size, seed)` one by one, holding a few MB at a time."""
    blocks, _ = _signs(size, seed)
    return (item for block in blocks for item in block)


def resample(series: np.ndarray, length: int) -> np.ndarray:
    """Interpolate a series linearly to `length` steps, in float64."""
    values = np.asarray(series, np.float64)
    position = np.linspace(0, len(values) - 1, length)
    before = np.minimum(position.astype(int), len(values) - 2)
    fraction = (position - before)[:, None]
    return values[before] + fraction * (values[before + 1] - values[before])


def public_set(name: str) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Read a public data set: its series, and their labels if it has any."""
    folder = os.environ.get("MTSINDEX_DATA")
    if not folder:
        raise MissingDataError(f"set MTSINDEX_DATA to a folder that holds {name}.npz")
    series, labels, _ = datasets.load(folder, name)
    return [each.astype(np.float32) for each in series], labels


def public_names() -> list[str]:
    folder = os.environ.get("MTSINDEX_DATA")
    return sorted(path.stem for path in Path(folder).glob("*.npz")) if folder else []


def _as_it_is(name: str, size: int | None, seed: int) -> Workload:
    """A public data set has few items to spare, so stored ones serve to warm up."""
    source = "AUSLAN" if name == "auslan" else name
    series, _ = public_set(source)
    order = np.random.default_rng(seed).permutation(len(series))
    held_out, stored = np.split(order, [min(MOST_HELD_OUT, len(series) // 5)])
    _require(size or 0, len(stored), source)
    collect = np.array if len({len(each) for each in series}) == 1 else list
    parts = np.sort(stored[:size]), held_out, stored[: len(held_out)]
    return Workload(name, *(collect([series[i] for i in part]) for part in parts))


def _signs(size: int, seed: int) -> tuple[Iterator[np.ndarray], np.ndarray]:
    series, labels = public_set("AUSLAN")
    by_sign = np.argsort(labels, kind="stable")
    originals = np.array([resample(series[i], AUSLAN_MEAN_LENGTH) for i in by_sign], np.float32)
    _, starts, counts = np.unique(labels[by_sign], return_index=True, return_counts=True)

    def blend(rng: np.random.Generator, count: int) -> np.ndarray:
        sign = rng.integers(len(starts), size=count)
        first = rng.integers(counts[sign])
        second = (first + rng.integers(1, counts[sign])) % counts[sign]
        share = rng.random((count, 1, 1), np.float32)
        gain = rng.normal(1, 0.1, (count, 1, originals.shape[2])).astype(np.float32)
        a, b = originals[starts[sign] + first], originals[starts[sign] + second]
        return (a + share * (b - a)) * gain

    return _drawn(blend, size, seed)


def _draw_walks(steps: int, channels: int, rng: np.random.Generator, count: int) -> np.ndarray:
    walks = rng.standard_normal((count, steps, channels)).cumsum(axis=1)
    return (walks - walks.mean(axis=1, keepdims=True)) / walks.std(axis=1, keepdims=True)


def _draw_noise(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.standard_normal((count, 60, 22), np.float32)


def _drawn(draw: Draw, size: int, seed: int) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """Draw whole blocks, so that a smaller workload is the start of a larger one."""
    rng = np.random.default_rng([seed, ITEM_STREAM])
    blocks = (draw(rng, BLOCK)[: size - start] for start in range(0, size, BLOCK))
    query_rng = np.random.default_rng([seed, QUERY_STREAM])
    return blocks, np.concatenate([draw(query_rng, QUERIES) for _ in range(UNSEEN // QUERIES)])


def _windows(
    size: int,
    seed: int,
    *,
    source: str,
    length: int,
    stride: int,
    held_out: int,
    full_size: int,
    channel_stride: int = 1,
) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """Cut recordings into windows. Queries come from other recordings, so none overlaps an item."""
    recordings = [
        sliding_window_view(values[:, ::channel_stride], length, axis=0)[::stride].transpose(
            0, 2, 1
        )
        for values in public_set(source)[0]
    ]
    rng = np.random.default_rng([seed, QUERY_STREAM])
    while True:  # holding out only long recordings would leave too few windows
        unseen = rng.choice(len(recordings), held_out, replace=False)
        stored = [w for i, windows in enumerate(recordings) if i not in unseen for w in windows]
        if len(stored) >= full_size:
            break
    _require(size, len(stored), source)
    candidates = [window for i in unseen for window in recordings[i]]
    queries = np.array([candidates[i] for i in rng.permutation(len(candidates))[:UNSEEN]])
    kept = np.sort(np.random.default_rng([seed, ITEM_STREAM]).permutation(len(stored))[:size])
    blocks = (np.array([stored[i] for i in kept[at : at + BLOCK]]) for at in range(0, size, BLOCK))
    return blocks, queries


def _require(size: int, available: int, source: str) -> None:
    if size > available:
        raise ValueError(f"{source} gives at most {available:,} items, not {size:,}")


def _save(path: Path, blocks: Iterable[np.ndarray], size: int) -> None:
    """Write blocks as one array, under another name at first: a stopped run leaves no half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    with unfinished.open("wb") as file:
        for block in blocks:
            if file.tell() == 0:
                header = {"descr": "<f4", "fortran_order": False, "shape": (size, *block.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            np.ascontiguousarray(block, "<f4").tofile(file)
    unfinished.replace(path)


def _mapped(path: Path) -> np.ndarray:
    # A plain view: indexing np.memmap itself costs microseconds, which would be timed.
    return np.asarray(np.load(path, mmap_mode="r"))


_MAKERS = {
    "signs": _signs,
    "phone": partial(
        _windows, source="HAPT_long", length=128, stride=5, held_out=6, full_size=SIZES["phone"]
    ),
    "mocap": partial(
        _windows, source="CMUGait", length=133, stride=1, held_out=12, full_size=SIZES["mocap"]
    ),
    "eeg": partial(
        _windows,
        source="EEGAlcoholism100",
        length=64,
        stride=1,
        held_out=10,
        full_size=SIZES["eeg"],
        channel_stride=4,
    ),
    "walks": partial(_drawn, partial(_draw_walks, 256, 1)),
    "wander": partial(_drawn, partial(_draw_walks, 90, 11)),
    "short_walks": partial(_drawn, partial(_draw_walks, 8, 2)),
    "noise": partial(_drawn, _draw_noise),
}
