"""Choosing the items that a `delete` names."""

from collections.abc import Iterable, Mapping

import numpy as np

from mtsstore.build import no_index
from mtsstore.contents import Contents
from mtsstore.errors import InputError, InputTypeError
from mtsstore.filters import parse
from mtsstore.ids import as_id, possible_ids
from mtsstore.view import Selection, View, Viewer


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
