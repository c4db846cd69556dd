"""What each kind of write does to the catalog's contents. Nothing here touches a file.

Choosing the items that a `delete` names.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.unsealed import to_records
from mtsstore.catalog.view import Selection, View, Viewer
from mtsstore.errors import InputError, InputTypeError, option
from mtsstore.fields.ids import ID_RANGE, as_id, mixed_ids, possible_ids
from mtsstore.segments.build import Built, Properties, no_index
from mtsstore.segments.filters import parse
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Entry

UpdateProperties = Callable[[Properties], Properties]
_IDS, _UPSERT = option("ids", text="`ids`"), option("replace", True, text="`upsert`")


def next_properties(contents: Contents, update: UpdateProperties) -> dict[str, object]:
    """The properties after a write, just as a later process will read them."""
    current = json.loads(json.dumps(contents.properties))  # `update` may change its argument
    return dict(json.loads(json.dumps(dict(update(current)))))


def replaced_by(view: View, ids: Array | None, replace: bool, position: int = 0) -> Selection:
    """The items that new ones with these ids replace. Raises if the ids cannot be added."""
    are_text = view.ids_are_text()
    if ids is None:
        if replace:
            raise InputError("Replacing needs " + _IDS + ", to say which items to replace.")
        if are_text:
            raise InputError("This database has string ids. Give the new items " + _IDS + " too.")
        return Selection({}, [])
    if are_text is not None and are_text != (ids.dtype.kind == "U"):
        raise mixed_ids(position, ids[0].item())
    selection, found = view.find(ids)
    if selection.size and not replace:
        item = int(found.argmax())
        raise InputError(
            f"Item {position + item} has the id {ids[item].item()!r}, which is already in the "
            "database. Give it another id, or replace the old item with " + _UPSERT + "."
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


class Deletion:
    """Arguments are checked at once, and items are chosen inside the commit."""

    def __init__(self, ids: object, where: object, viewer: Viewer) -> None:
        if ids is None and where is None:
            raise InputError("Say what to delete: give `ids`, `where` or both.")
        self.count = 0
        self._ids = None if ids is None else _listed(ids)
        self._where, self._viewer = where, viewer
        if where is not None:
            parse(where, ())

    def apply(self, view: View) -> Contents:
        if self._ids is None:
            rows = {name: np.flatnonzero(view.live_mask(name)) for name in view.parts}
            chosen = Selection(rows, list(view.contents.unsealed))
        else:
            chosen, _ = view.find(np.unique(possible_ids(self._ids, bool(view.ids_are_text()))))
        if self._where is not None:
            chosen = self._narrowed(view, chosen)
        self.count = chosen.size
        return view.without(chosen) if self.count else view.contents

    def _narrowed(self, view: View, chosen: Selection) -> Selection:
        parts = list(view.parts.values())
        if view.contents.unsealed:
            parts.append(self._viewer.tail(view.contents, no_index).part())
        matches = parse(self._where, parts)
        rows = {name: at[matches(view.parts[name].segment)[at]] for name, at in chosen.rows.items()}
        serials = chosen.serials
        if serials:
            mask = matches(parts[-1].segment)
            matching = dict(zip(view.contents.unsealed, mask, strict=True))
            serials = [serial for serial in serials if matching[serial]]
        return Selection({name: at for name, at in rows.items() if len(at)}, serials)


def _listed(ids: object) -> list[object]:
    if isinstance(ids, np.ndarray):
        ids = ids.tolist()
    many = isinstance(ids, Iterable) and not isinstance(ids, str | bytes | Mapping)
    listed = list(ids) if many and isinstance(ids, Iterable) else [ids]
    for value in listed:
        if type(value) not in (int, str) and as_id(value) is None:
            raise InputTypeError(
                f"Cannot delete the id {value!r:.60}, of type {type(value).__name__}. "
                "Ids are integers or strings; give a filter as `where`."
            )
    return listed
