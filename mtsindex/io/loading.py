"""Files into a database."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from mtsindex.errors import InputError
from mtsindex.io.collection import Array
from mtsindex.io.options import Options
from mtsindex.io.stream import Stream

if TYPE_CHECKING:
    from mtsindex import Database

_RECENT_ITEMS = 10_000  # more than the database checks at once


class Loaded(NamedTuple):
    """The ids of the new items, and in words what was read and which columns became what."""

    ids: Array
    account: str


def load(
    db: "Database",
    source: Any,
    *,
    missing: str = "error",
    replace: bool = False,
    progress: bool | Callable[[int], object] = False,
    **options: Any,
) -> Loaded:
    """Add all that `read(source, **options)` would give, in one write and in bounded memory.

    Columns are matched to the database's channels by name. An id that is taken is an error,
    unless `replace` is set. `missing` and `progress` are as in `Database.add`.
    """
    stream = Stream(source, Options.of(options), refuse_gaps=missing == "error")
    stream.names, stream.channels = db.channel_names, db.channels
    stream.id_type = next((type(item.id) for item in db.items()), None)
    records = iter(stream)
    first = list(islice(records, 1))
    numbered = not first or first[0].key is None
    if replace and numbered and first:
        raise InputError(
            "replace needs ids, but these series would be numbered. Delete the old ones by their "
            'source, or load them with ids="names" from the start.'
        )
    queues: dict[str, deque[Any]] = {name: deque() for name in ("labels", "metadata", "times")}
    if not numbered:
        queues["ids"] = deque()
    origins: deque[tuple[int, str]] = deque(maxlen=_RECENT_ITEMS)
    reader_failed = False

    def series() -> Iterator[Array]:
        nonlocal reader_failed
        try:
            for number, record in enumerate(chain(first, records)):
                entries = record.label, record.metadata, record.times, record.key
                for queue, entry in zip(queues.values(), entries, strict=False):
                    queue.append(entry)
                origins.append((number, stream.origin))
                yield record.values
        except InputError:
            reader_failed = True
            raise

    store = db.upsert if replace and first else db.add
    companions = {name: _drained(queue) for name, queue in queues.items()}
    try:
        ids = store(
            series(), channel_names=stream.names, missing=missing, progress=progress, **companions
        )
    except InputError as error:
        if reader_failed:
            raise
        raise type(error)(_explained(str(error), dict(origins))) from error
    return Loaded(ids, stream.account())


def _drained(queue: deque[Any]) -> Iterator[Any]:
    """The database asks for an item's companions only after its series, which queues them."""
    while queue:
        yield queue.popleft()


def _explained(message: str, origins: dict[int, str]) -> str:
    """The database counts items, but the user knows files and the options of `load`."""
    if (item := re.search(r"\b[Ii]tems? (\d+)", message)) and int(item[1]) in origins:
        message = f"{origins[int(item[1])]}: {message}"
    if re.search(r"already|both have the id|all integers or all strings", message):
        message += (
            ' When loading, replace=True overwrites items, and ids="names" or ids="numbers" '
            "makes new ids."
        )
    return message
