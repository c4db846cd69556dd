"""Finds likely mistakes in a filter that filters.py has parsed, and warns the caller of them."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from mtsstore.errors import FilterWarning, UnknownFieldWarning
from mtsstore.fields.values import Kind, places_of, sort_key
from mtsstore.segments.segment import Part, live_count

KIND_NAMES = {
    Kind.BOOLEAN: "booleans",
    Kind.NUMBER: "numbers",
    Kind.STRING: "text",
    Kind.NAIVE_TIME: "times without a zone",
    Kind.AWARE_TIME: "times with a zone",
}


def warnings_for(
    compared: Mapping[str, Set[Kind]], parts: Sequence[Part]
) -> Iterator[FilterWarning]:
    """`compared` has the kinds of value that the whole filter compares each field with."""
    for field, kinds in compared.items():
        if holds(parts, field, kinds) or not any(map(live_count, parts)):
            continue
        if held := [name for kind, name in KIND_NAMES.items() if holds(parts, field, {kind})]:
            given = " and ".join(KIND_NAMES[kind] for kind in sorted(kinds))
            yield FilterWarning(
                f"The filter compares {field!r} with {given}, but it holds only "
                f"{' and '.join(held)}. Values of different kinds are never equal or in order."
            )
        else:
            names = {name for segment, live in parts for name in segment.field_table.names(live)}
            known = ", ".join(["id", *sorted(names, key=lambda name: (name != "label", name))])
            yield UnknownFieldWarning(f"No item has the field {field!r}. The fields are {known}.")


def holds(parts: Sequence[Part], field: str, kinds: Set[Kind]) -> bool:
    """Whether some live item has a value of one of these kinds in the field."""
    for segment, live in parts:
        table, row = segment.field_table, 0 if live is None else int(live.argmax())
        if live is not None and not live[row]:
            continue
        # One item usually settles it, without a pass over the rows.
        label, metadata = table.of_row(row)
        first = {**metadata, "label": label, "id": segment.id_table.id_at(row)}.get(field)
        if sort_key(field, first)[1] in kinds:
            return True
        for kind in kinds:
            if places := places_of(table, field, kind):
                chosen = np.zeros(len(table), bool)
                chosen[places.start : places.stop] = True
                if live is None or table.rows_with(chosen)[live].any():
                    return True
    return False


def warn_caller(warning: Warning) -> None:
    """Warn at the line that called the library, however deep in it this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("mtsindex", "mtsstore"):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
