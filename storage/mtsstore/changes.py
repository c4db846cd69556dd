"""What each kind of write does to the catalog's contents. Nothing here touches a file."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from mtsstore.arrays import Array
from mtsstore.build import Built, Properties
from mtsstore.contents import Contents, Entry
from mtsstore.errors import InputError, InputTypeError
from mtsstore.ids import ID_RANGE, mixed_ids
from mtsstore.rows import Rows
from mtsstore.unsealed import to_records
from mtsstore.view import Selection, View

UpdateProperties = Callable[[Properties], Properties]


def next_properties(contents: Contents, update: UpdateProperties) -> dict[str, object]:
    """The properties after a write, just as a later process will read them."""
    current = json.loads(json.dumps(contents.properties))  # `update` may change its argument
    return dict(json.loads(json.dumps(dict(update(current)))))


def replaced_by(view: View, ids: Array | None, replace: bool, position: int = 0) -> Selection:
    """The items that new ones with these ids replace. Raises if the ids cannot be added."""
    are_text = view.ids_are_text()
    if ids is None:
        if replace:
            raise InputError("An upsert needs `ids`, to say which items it replaces.")
        if are_text:
            raise InputError("This database has string ids. Give `ids` for the new items too.")
        return Selection({}, [])
    if are_text is not None and are_text != (ids.dtype.kind == "U"):
        raise mixed_ids(position, ids[0].item())
    selection, found = view.find(ids)
    if selection.size and not replace:
        item = int(found.argmax())
        raise InputError(
            f"Item {position + item} has the id {ids[item].item()!r}, which is already in the "
            "database. Give it another id, or use `upsert` to replace the old item."
        )
    return selection


def admit(
    view: View, ids: Array | None, count: int, replace: bool, update: UpdateProperties
) -> tuple[Contents, Array]:
    """Make room for new items, and settle their ids."""
    contents = view.without(replaced_by(view, ids, replace))
    next_id = contents.next_id
    if ids is None:
        if next_id + count - 1 not in ID_RANGE:
            raise InputError("Automatic ids have reached the 64-bit limit. Give `ids` yourself.")
        ids = np.arange(count, dtype=np.int64) + next_id
    if ids.dtype.kind == "i":
        next_id = max(next_id, int(ids.max()) + 1)
    return contents._replace(next_id=next_id, properties=next_properties(contents, update)), ids


def with_unsealed(batches: Sequence[Rows], contents: Contents, ids: Array) -> Contents:
    unsealed, serial, start = dict(contents.unsealed), contents.next_serial, 0
    for rows in batches:
        unsealed.update(enumerate(to_records(rows, ids[start : start + rows.size]), serial + start))
        start += rows.size
    used = ({name: data.dtype.str for name, (data, _) in rows.columns.items()} for rows in batches)
    return contents._replace(
        unsealed=unsealed, next_serial=serial + start, dtypes=_dtypes(contents, used)
    )


def with_segments(built: Sequence[Built], contents: Contents, ids: Array) -> Contents:
    segments, start = dict(contents.segments), 0
    for segment in built:
        if segment.name in segments:
            raise InputError(f"Segment {segment.name} has been published already.")
        first_id = int(ids[start]) if segment.ids is None else None
        segments[segment.name] = Entry(segment.rows, segment.size, first_id)
        start += segment.rows
    dtypes = _dtypes(contents, (segment.dtypes for segment in built))
    return contents._replace(segments=segments, dtypes=dtypes)


def _dtypes(contents: Contents, used: Iterable[Mapping[str, str]]) -> dict[str, str]:
    dtypes = dict(contents.dtypes)
    for columns in used:
        for name, dtype in columns.items():
            if dtypes.setdefault(name, dtype) != dtype:
                raise InputTypeError(
                    f"Column {name!r} holds {np.dtype(dtypes[name])}, not {np.dtype(dtype)}."
                )
    return dtypes
