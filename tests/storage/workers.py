"""What the other processes of the concurrency tests run."""

import itertools
import time

from tests.storage.public import add_numbered, open_db, searched_ids
from tests.storage.support import compact_amid_readers

BLOCK = 100


def block(step):
    """The ids that a step adds in one write: some unsealed, some a segment, some two."""
    return range(step * BLOCK, step * BLOCK + (1, 3, 2, 7, 20)[step % 5])


def run_step(db, step):
    if step % 7 == 6:
        db.delete(where={"id": {"$lt": (step - 9) * BLOCK}})
    elif step % 11 == 10:
        compact_amid_readers(db)
    else:
        add_numbered(db, block(step), replace=True)


def ids_after(steps):
    deleted_up_to = max((step - 9 for step in range(steps) if step % 7 == 6), default=0)
    adding = (s for s in range(max(deleted_up_to, 0), steps) if s % 7 != 6 and s % 11 != 10)
    return [id for step in adding for id in block(step)]


def write_until_killed(folder, first, begun):
    db = open_db(folder)
    for step in itertools.count(first):
        begun.value = step  # so every step before this one has returned
        run_step(db, step)


def write_blocks(folder, writer, writers, steps):
    db = open_db(folder)
    for step in range(writer, steps, writers):
        add_numbered(db, block(step))
        assert block(step)[-1] in db
        if step % 13 == 0:
            compact_amid_readers(db)


def read_blocks(folder, writers, steps):
    """Each answer must rank whole blocks, with no gap in any writer's, and never go back."""
    db, seen = open_db(folder), set()
    while len(seen) < steps:
        ids = searched_ids(db)
        present = {id // BLOCK for id in ids}
        assert ids == [id for step in sorted(present) for id in block(step)]
        assert all(step < writers or step - writers in present for step in present)
        assert present >= seen
        seen = present
        time.sleep(0.02)
