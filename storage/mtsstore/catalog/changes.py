"""What each write of store.py does to the catalog's contents. Nothing here writes a file."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.opened import OpenContents, Opener, RowSet
from mtsstore.errors import InputError, InputTypeError, option
from mtsstore.fields.ids import ID_RANGE, as_id, mixed_ids, possible_ids
from mtsstore.segments.build import BuiltSegment, Properties
from mtsstore.segments.filters import parse_filter
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import SegmentInfo
from mtsstore.segments.unsealed import UnsealedRow, to_unsealed

UpdateProperties = Callable[[Properties], Properties]
_IDS, _UPSERT = option("ids", text="`ids`"), option("replace", True, text="`upsert`")


def next_properties(contents: Contents, update: UpdateProperties) -> dict[str, object]:
    """The properties after a write, just as a later process will read them."""
    current = json.loads(json.dumps(contents.properties))  # `update` may change its argument
    return dict(json.loads(json.dumps(dict(update(current)))))


def check_ids_to_add(
    opened: OpenContents, ids: Array | None, replace: bool, position: int = 0
) -> RowSet:
    """The items that new ones with these ids replace. Raises if the ids cannot be added."""
    are_text = opened.ids_are_text()
    if ids is None:
        if replace:
            raise InputError("Replacing needs " + _IDS + ", to say which items to replace.")
        if are_text:
            raise InputError("This database has string ids. Give the new items " + _IDS + " too.")
        return RowSet({}, [])
    if are_text is not None and are_text != (ids.dtype.kind == "U"):
        raise mixed_ids(position, ids[0].item())
    replaced, found = opened.find(ids)
    if replaced.size and not replace:
        item = int(found.argmax())
        raise InputError(
            f"Item {position + item} has the id {ids[item].item()!r}, which is already in the "
            "database. Give it another id, or replace the old item with " + _UPSERT + "."
        )
    return replaced


def prepare_add(
    opened: OpenContents, ids: Array | None, count: int, replace: bool, update: UpdateProperties
) -> tuple[Contents, Array]:
    """The contents without the items being replaced, and the new items' ids."""
    contents = opened.without(check_ids_to_add(opened, ids, replace))
    next_id = contents.next_id
    if ids is None:
        if next_id + count - 1 not in ID_RANGE:
            raise InputError("Automatic ids have reached the 64-bit limit. Give `ids` yourself.")
        ids = np.arange(count, dtype=np.int64) + next_id
    if ids.dtype.kind == "i":
        next_id = max(next_id, int(ids.max()) + 1)
    return contents._replace(next_id=next_id, properties=next_properties(contents, update)), ids


def with_unsealed(batches: Sequence[Rows], contents: Contents, ids: Array) -> Contents:
    unsealed: list[UnsealedRow] = []
    for rows in batches:
        unsealed += to_unsealed(rows, ids[len(unsealed) : len(unsealed) + rows.size])
    used = ({name: data.dtype.str for name, (data, _) in rows.columns.items()} for rows in batches)
    return with_rows(contents._replace(dtypes=merged_dtypes(contents, used)), unsealed)


def with_rows(contents: Contents, rows: Sequence[UnsealedRow]) -> Contents:
    unsealed = contents.unsealed | dict(enumerate(rows, contents.next_serial))
    return contents._replace(unsealed=unsealed, next_serial=contents.next_serial + len(rows))


def with_segments(built: Sequence[BuiltSegment], contents: Contents, ids: Array) -> Contents:
    segments, start = dict(contents.segments), 0
    for segment in built:
        if segment.name in segments:
            raise InputError(f"Segment {segment.name} has been published already.")
        first_id = int(ids[start]) if segment.ids is None else None
        segments[segment.name] = SegmentInfo(segment.rows, segment.size, first_id)
        start += segment.rows
    dtypes = merged_dtypes(contents, (segment.dtypes for segment in built))
    return contents._replace(segments=segments, dtypes=dtypes)


def merged_dtypes(contents: Contents, used: Iterable[Mapping[str, str]]) -> dict[str, str]:
    dtypes = dict(contents.dtypes)
    for columns in used:
        for name, dtype in columns.items():
            if dtypes.setdefault(name, dtype) != dtype:
                raise InputTypeError(
                    f"Column {name!r} holds {np.dtype(dtypes[name])}, not {np.dtype(dtype)}."
                )
    return dtypes


def check_choice(action: str, ids: object, where: object) -> list[object] | None:
    """Check the arguments of `choose` before the commit begins, and return `ids` as a list."""
    if ids is None and where is None:
        raise InputError(f"Say what to {action}: give `ids`, `where` or both.")
    given = ids.tolist() if isinstance(ids, np.ndarray) else ids
    listed = None if ids is None else [given]
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        listed = list(given)
    for value in listed or []:
        if type(value) not in (int, str) and as_id(value) is None:
            raise InputTypeError(
                f"Cannot {action} the id {value!r:.60}, of type {type(value).__name__}. "
                "Ids are integers or strings; give a filter as `where`."
            )
    if where is not None:
        parse_filter(where, ())
    return listed


def choose(opener: Opener, ids: list[object] | None, where: object, opened: OpenContents) -> RowSet:
    """The items that have one of `ids` and match `where`."""
    unsealed = list(opened.unsealed(tails=False))
    if ids is None:
        rows = {name: np.flatnonzero(part.live_mask()) for name, part in opened.parts.items()}
        serials = unsealed
    else:
        (rows, serials), _ = opened.find(np.unique(possible_ids(ids, bool(opened.ids_are_text()))))
    if where is not None:
        parts = list(opened.parts.values())
        if segment := opener.unsealed(opened):
            parts.append(segment.part())
        matches = parse_filter(where, parts)
        rows = {name: at[matches(opened.parts[name].segment)[at]] for name, at in rows.items()}
        rows = {name: at for name, at in rows.items() if len(at)}
        if serials:
            matching = dict(zip(unsealed, matches(parts[-1].segment), strict=True))
            serials = [serial for serial in serials if matching[serial]]
    return RowSet(rows, serials)
