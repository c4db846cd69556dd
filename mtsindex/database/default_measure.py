"""The measure that a database remembers for `measure=None`. It is the store's attachment."""

from weakref import WeakKeyDictionary

from mtsindex.database.columns import snapshot_layout
from mtsindex.database.planning import corpus_of
from mtsindex.errors import CorruptionError, InputError, InputTypeError
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import measure_from_bytes, measure_or_default
from mtsstore import Snapshot, Store

# With its checksum. A snapshot's memo lasts only until a write, and an embedding is slow to parse.
_PARSED: WeakKeyDictionary[Store, tuple[int, Measure]] = WeakKeyDictionary()


def given_or_stored(measure: Measure | None, store: Store, snapshot: Snapshot) -> Measure | None:
    """`measure`, or else the remembered one. None if there is neither."""
    if measure is not None or not (checksum := snapshot.attachment_checksum):
        return measure
    parsed = _PARSED.get(store)
    if parsed is None or parsed[0] != checksum:
        parsed = _PARSED[store] = checksum, _parse(snapshot)
    return parsed[1]


def resolved(measure: Measure | None, store: Store, snapshot: Snapshot) -> Measure:
    """`measure`, checked; or else the remembered one; or else the built-in default."""
    layout, measure = snapshot_layout(snapshot), given_or_stored(measure, store, snapshot)
    return measure_or_default(measure, layout.channels if layout else 1)


def _parse(snapshot: Snapshot) -> Measure:
    try:
        return measure_from_bytes(snapshot.attachment())
    except (CorruptionError, InputError, InputTypeError) as error:
        raise CorruptionError(
            f"The database's default measure cannot be read. {error} Run tune again, or reset it "
            "with db.set_default_measure(None) or mtsindex tune --reset."
        ) from error


def remember(measure: Measure | None, store: Store, threads: int) -> None:
    if measure is None:
        store.attach(b"")
        return
    snapshot = store.snapshot()
    saved = resolved(measure, store, snapshot).to_bytes()
    if layout := snapshot_layout(snapshot):
        corpus_of(snapshot, layout, threads).bind(measure)  # refuses one that does not apply
    store.attach(saved)
