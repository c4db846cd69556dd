"""What the other processes of the concurrency tests run."""

import itertools
import sys
import time

from tests.store.support import add_numbered, numbered_ids, open_store

BLOCK = 100


def block(step):
    """The ids that a step adds in one write: some unsealed, some a segment, some two."""
    return range(step * BLOCK, step * BLOCK + (1, 3, 2, 7, 20)[step % 5])


def run_step(store, step):
    if step % 7 == 6:
        store.delete(where={"id": {"$lt": (step - 9) * BLOCK}})
    elif step % 11 == 10:
        store.compact()
    else:
        add_numbered(store, block(step), replace=True)


def ids_after(steps):
    deleted_up_to = max((step - 9 for step in range(steps) if step % 7 == 6), default=0)
    adding = (s for s in range(max(deleted_up_to, 0), steps) if s % 7 != 6 and s % 11 != 10)
    return [id for step in adding for id in block(step)]


def write_until_killed(folder, first):
    store = open_store(folder)
    for step in itertools.count(first):
        print(step, flush=True)  # so every step before this one has returned
        run_step(store, step)


def write_blocks(folder, writer, writers, steps):
    store = open_store(folder)
    for step in range(writer, steps, writers):
        add_numbered(store, block(step))
        assert store.snapshot().locate(block(step)[-1])
        if step % 13 == 0:
            store.compact()


def read_blocks(folder, writers, steps):
    """Each snapshot must hold whole blocks, with no gap in any writer's, and never go back."""
    store, seen = open_store(folder), set()
    while len(seen) < steps:
        ids = numbered_ids(store.snapshot())
        present = {id // BLOCK for id in ids}
        assert ids == [id for step in sorted(present) for id in block(step)]
        assert all(step < writers or step - writers in present for step in present)
        assert present >= seen
        seen = present
        time.sleep(0.002)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:]))
