"""Random writes against a dict, with sizes so small that every step may seal or merge."""

import pickle
import random

import pytest

from tests.store import naive
from tests.store.support import batch, check_lengths, ids_in, items_of, leftovers, open_store


class Model:
    def __init__(self, path, text_ids, rng):
        self.path, self.text_ids, self.rng = path, text_ids, rng
        self.store, self.watcher = open_store(path), path and open_store(path, readonly=True)
        self.items, self.next_id = {}, 0

    def some_ids(self, count):
        numbers = self.rng.sample(range(-20, max(self.next_id, 80) + 5), count)
        return [f"{'é' * (n % 4)}{n}" for n in numbers] if self.text_ids else numbers

    def write(self, ids, count, replace):
        rng = self.rng
        values = [[rng.random() for _ in range(rng.randrange(4))] for _ in range(count)]
        labels = rng.choices(naive.LABELS, k=count)
        metadata = [naive.random_metadata(rng) for _ in range(count)]
        cut = rng.randint(0, count)
        batches = (
            batch(values[at], ids=ids and ids[at], labels=labels[at], metadata=metadata[at])
            for at in (slice(cut), slice(cut, None))
        )
        given = self.store.add(batches, replace=replace, properties=dict).tolist()
        assert given == (ids or list(range(self.next_id, self.next_id + count)))
        self.items.update(zip(given, zip(values, labels, metadata, strict=True), strict=True))
        if not self.text_ids:
            self.next_id = max(self.next_id, max(given) + 1)

    def add(self):
        count = self.rng.choice([1, 1, 1, 2, 3, 4, 5, 15, 16, 17, 33])
        if not self.text_ids and self.rng.random() < 0.6:
            self.write(None, count, replace=False)
        elif ids := [id for id in self.some_ids(count) if id not in self.items]:
            self.write(ids, len(ids), replace=False)

    def upsert(self):
        ids = self.some_ids(self.rng.choice([1, 2, 20]))
        self.write(ids, len(ids), replace=True)

    def delete(self):
        ids, where = self.some_ids(30), naive.random_filter(self.rng, self.some_ids(30))
        ids, where = self.rng.choice([(ids, None), (None, where), (ids, where)])
        doomed = set(naive.matching_ids(where or {}, self.items)) & set(ids or self.items)
        assert self.store.delete(ids, where) == len(doomed)
        self.items = {id: item for id, item in self.items.items() if id not in doomed}

    def compact(self):
        self.store.compact()
        for segment, live in self.store.snapshot().parts:
            assert live is None
            assert not segment.name.startswith("unsealed")

    def reopen(self):
        pickled = pickle.dumps(self.store)
        self.store.close()
        self.store = pickle.loads(pickled)
        assert self.store.verify(check_lengths) == []

    def check(self):
        snapshot = self.store.snapshot()
        # As text, which tells 1 from 1.0 from True.
        assert repr(sorted(items_of(snapshot).items())) == repr(sorted(self.items.items()))
        sizes = [len(ids_in([part])) for part in snapshot.parts]
        assert sizes == sorted(filter(None, sizes), reverse=True)
        assert snapshot.fields() == sorted(
            {k for _, _, fields in self.items.values() for k, v in fields.items() if v is not None}
        )
        for id in self.some_ids(5):
            place = snapshot.locate(id)
            assert (place and place[0].ids[place[1]]) == (id if id in self.items else None)
        for _ in range(4):
            where = naive.random_filter(self.rng, self.some_ids(30))
            assert ids_in(snapshot.select(where)) == naive.matching_ids(where, self.items), where
        if self.path:
            assert ids_in(self.watcher.snapshot().parts) == sorted(self.items)
            assert leftovers(self.store) == []


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("text_ids", [False, True])
@pytest.mark.parametrize("on_disk", [True, False])
def test_the_store_behaves_like_a_dict(folder, on_disk, text_ids, seed):
    rng = random.Random(f"{on_disk} {text_ids} {seed}")
    model = Model(folder if on_disk else None, text_ids, rng)
    steps = [model.add, model.upsert, model.delete, model.compact, model.reopen]
    past = []
    for number, step in enumerate(rng.choices(steps, [10, 3, 4, 1, 1], k=90)):
        step()
        model.check()
        if number % 10 == 0:
            past.append((model.store.snapshot(), dict(model.items)))
    model.store.close()
    for snapshot, items in past:
        assert items_of(snapshot) == items
