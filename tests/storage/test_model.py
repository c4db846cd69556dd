"""Random writes against a dict and brute force, with sizes so small that any step may merge."""

import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mtsindex as mts
from tests.storage import naive
from tests.storage.public import QUERY, Unsynced, assert_ranks, leftovers, open_db, series_of
from tests.storage.support import ON_WINDOWS, compact_amid_readers
from tests.support.compare import DEFAULT_TWINS, METHODS
from tests.support.naive import eros_weights, spectrum

pytestmark = pytest.mark.filterwarnings("ignore::mtsstore.errors.FilterWarning")


def described(id, values, label, metadata, updated):
    """As text, which tells 1 from 1.0 from True. Updated fields have no set order."""
    fields = sorted(metadata.items()) if id in updated else metadata
    return repr((id, values.tobytes(), values.shape, label, fields))


class Model:
    def __init__(self, path, text_ids, rng):
        self.path, self.text_ids, self.rng = path, text_ids, rng
        self.db = open_db(path, files=Unsynced())
        self.watcher = path and mts.open(path, readonly=True)
        self.items, self.spectra, self.updated, self.next_id = {}, {}, frozenset(), 0

    def some_ids(self, count):
        numbers = self.rng.sample(range(-20, max(self.next_id, 60) + 5), count)
        return [f"{'é' * (n % 4)}{n}" for n in numbers] if self.text_ids else numbers

    def write(self, write, ids, count):
        rng = self.rng
        series = [
            (series_of(rng.randrange(999)) * rng.choice([1, 1, 1e3])).astype(rng.choice("fd"))
            for _ in range(count)
        ]
        labels = rng.choices(naive.LABELS, k=count)
        metadata = [naive.random_metadata(rng) for _ in range(count)]
        given = write(iter(series), ids=ids, labels=labels, metadata=metadata).tolist()
        assert given == (ids or list(range(self.next_id, self.next_id + count)))
        self.items.update(zip(given, zip(series, labels, metadata, strict=True), strict=True))
        self.spectra.update(zip(given, map(spectrum, series), strict=True))
        if not self.text_ids:
            self.next_id = max(self.next_id, max(given) + 1)

    def add(self):
        count = self.rng.choice([1, 1, 1, 2, 3, 4, 5, 15, 16, 17])
        if not self.text_ids and self.rng.random() < 0.6:
            self.write(self.db.add, None, count)
        elif ids := [id for id in self.some_ids(count) if id not in self.items]:
            self.write(self.db.add, ids, len(ids))

    def upsert(self):
        ids = self.some_ids(self.rng.choice([1, 2, 20]))
        self.write(self.db.upsert, ids, len(ids))

    def set_values(self, id, values):
        self.items[id] = values, *self.items.get(id, (None, None, {}))[1:]
        self.spectra[id] = spectrum(values)
        if not self.text_ids:
            self.next_id = max(self.next_id, id + 1)

    def append(self):
        rng = self.rng
        for id in rng.choices([*sorted(self.items)[:4], *self.some_ids(1)], k=rng.choice([1, 7])):
            rows = series_of(rng.randrange(999))[: rng.choice([2, 5])].astype(rng.choice("fffd"))
            self.db.append(id, rows)
            self.set_values(id, np.vstack([self.items[id][0], rows]) if id in self.items else rows)

    def trim(self):
        for id in sorted(self.items)[: self.rng.randrange(6)]:
            values = self.items[id][0]
            until = self.rng.choice([*range(len(values) - 1), 999])
            assert self.db.trim(id, until=until) == min(until, len(values))
            self.set_values(id, values[until:]) if until < 999 else self.items.pop(id)

    def choose(self):
        ids, where = self.some_ids(30), naive.random_filter(self.rng, self.some_ids(30))
        ids, where = self.rng.choice([(ids, None), (None, where), (ids, where)])
        return ids, where, set(naive.matching_ids(where or {}, self.items)) & set(ids or self.items)

    def update(self):
        (ids, where, chosen), changes = self.choose(), naive.random_metadata(self.rng)
        label = self.rng.choice([*naive.LABELS, *[...] * 20 * bool(changes)])
        assert self.db.update(ids, where=where, label=label, metadata=changes) == len(chosen)
        for id in chosen:
            values, old_label, old = self.items[id]
            new = {k: v for k, v in (old | changes).items() if v is not None or k not in changes}
            self.items[id] = values, old_label if label is ... else label, new
        self.updated |= chosen

    def delete(self):
        ids, where, doomed = self.choose()
        assert self.db.delete(ids, where=where) == len(doomed)
        self.items = {id: item for id, item in self.items.items() if id not in doomed}

    def compact(self):
        compact_amid_readers(self.db)
        for segment, live in self.db._store.snapshot().parts:
            assert live is None
            assert not segment.name.startswith("unsealed")

    def reopen(self):
        pickled = pickle.dumps(self.db)
        self.db.close()
        self.db = pickle.loads(pickled)
        self.db.verify()

    def expected(self):
        return [described(id, *self.items[id], self.updated) for id in sorted(self.items)]

    def check_contents(self):
        db = self.db
        assert listed(db.items(), self.updated) == self.expected()
        assert len(db) == len(self.items)
        assert list(db.info().fields) == sorted(
            {k for _, _, fields in self.items.values() for k, v in fields.items() if v is not None}
        )
        for id in self.some_ids(5):
            assert (id in db) == (id in self.items)
        if self.path:
            assert len(self.watcher) == len(self.items)
            assert ON_WINDOWS or leftovers(db) == []  # there, the open iterators keep files

    def check_weights(self):
        spectra, weights = (
            [self.spectra[id] for id in self.items],
            self.rng.choice(["ratio", "raw"]),
        )
        for how in ("mean", "min", "max") if spectra else ():
            found = self.db.search(QUERY, 1, measure=mts.Eros(weights, how)).measure.weights
            assert_allclose(found, eros_weights(spectra, weights, how), rtol=0, atol=1e-9)

    def check_search(self):
        rng, series = self.rng, {id: item[0] for id, item in self.items.items()}
        where = rng.choice([{}, *[naive.random_filter(rng, self.some_ids(30))] * 3])
        among, twins = naive.matching_ids(where, self.items), rng.choice(DEFAULT_TWINS)
        assert [item.id for item in self.db.items(where)] == among, where
        options = {"measure": twins.measure, "where": where, "method": rng.choice(METHODS)}
        assert_ranks(self.db.search(QUERY, 5, **options), series, twins, 5, among)


def listed(items, updated):
    return [described(x.id, x.values, x.label, x.metadata, updated) for x in items]


@pytest.mark.parametrize("text_ids", [False, True])
@pytest.mark.parametrize("on_disk", [True, False])
def test_a_database_behaves_like_a_dict(folder, on_disk, text_ids):
    rng = random.Random(f"{on_disk} {text_ids}")
    model = Model(folder if on_disk else None, text_ids, rng)
    steps = [model.add, model.upsert, model.delete, model.compact, model.reopen]
    steps += [model.append, model.trim, model.update]
    past = []
    for number, step in enumerate(rng.choices(steps, [8, 3, 5, 1, 1, 6, 2, 4], k=80)):
        step()
        model.check_contents()
        model.check_weights()
        model.check_search()
        if number % 10 == 0:
            past.append((model.db.items(), model.updated, model.expected()))
    model.db.close()
    for items, updated, expected in past:
        assert listed(items, updated) == expected


def test_weights_forget_a_deleted_giant(tiny_db):
    tiny_db.add([series_of(id) for id in range(9)])
    measures = [mts.Eros("raw", how) for how in ("mean", "min", "max")]

    def weights():
        return [
            np.array(tiny_db.search(QUERY, measure=m).measure.weights).tobytes() for m in measures
        ]

    before = weights()
    added = tiny_db.add([QUERY * 1e30] + [QUERY] * 3)  # enough to be sealed
    assert weights() != before
    tiny_db.delete(added)
    assert weights() == before
