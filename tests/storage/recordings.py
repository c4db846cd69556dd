"""The slow, obvious twin of a database whose items change, and random writes to feed both."""

import itertools
import random

import numpy as np

from tests.storage.public import series_of
from tests.storage.support import compact_amid_readers


class Twin:
    """It has the database's write methods. `items` is {id: (rows, times, label, metadata)}."""

    def __init__(self):
        self.items = {}

    def append(self, id, rows, times):
        old_rows, old_times, *fields = self.items.get(id, ([], [], None, {}))
        self.items[id] = old_rows + rows.tolist(), old_times + times.tolist(), *fields

    def upsert(self, series, ids, times):
        for id, rows, stamps in zip(ids, series, times, strict=True):
            self.items[id] = rows.tolist(), stamps.tolist(), None, {}

    def trim(self, id, until):
        rows, times, *fields = self.items.pop(id)
        if dropped := sum(time < until for time in times):
            rows, times = rows[dropped:], times[dropped:]
        if rows:
            self.items[id] = rows, times, *fields

    def update(self, ids, label, metadata):
        for id in self.items.keys() & ids:
            rows, times, _, old = self.items[id]
            new = {key: value for key, value in (old | metadata).items() if value is not None}
            self.items[id] = rows, times, label, new

    def delete(self, ids):
        self.items = {id: item for id, item in self.items.items() if id not in ids}

    def compact(self):
        pass


def state_of(db):
    """One snapshot, in the form of `Twin.items`."""
    return {x.id: (x.values.tolist(), x.times.tolist(), x.label, x.metadata) for x in db.items()}


def appending(id, number, steps=2, dtype="f"):
    """A write, as a function of a database or a twin. Times rise with `number`."""
    rows, times = series_of(number)[:steps].astype(dtype), 10.0 * number + np.arange(steps)
    return lambda db: db.append(id, rows, times=times)


def random_write(rng, twin, number):
    ids = rng.sample(range(7), rng.choice([1, 1, 2, 5]))
    kinds = ["append", "upsert", "trim", "update", "delete", "compact"]
    (kind,) = rng.choices(kinds, [24, 2, 5 * (ids[0] in twin.items), 6, 1, 1])
    if kind == "append":
        return appending(ids[0], number, rng.randint(1, 5), rng.choice("fffffd"))
    if kind == "upsert":
        series, times = [series_of(number)[:3]] * len(ids), 10.0 * number + np.arange(3)
        return lambda db: db.upsert(series, ids=ids, times=[times] * len(ids))
    if kind == "trim":
        until = rng.choice(twin.items[ids[0]][1]) + 0.5
        return lambda db: db.trim(ids[0], until=until)
    if kind == "update":
        label, metadata = rng.choice([None, number]), {rng.choice("ab"): rng.choice([None, number])}
        return lambda db: db.update(ids, label=label, metadata=metadata)
    return (lambda db: db.delete(ids[:2])) if kind == "delete" else compact_amid_readers


def history(seed):
    """Endless writes, each with the state before it."""
    rng, twin = random.Random(seed), Twin()
    for number in itertools.count():
        write = random_write(rng, twin, number)
        yield dict(twin.items), write
        write(twin)
