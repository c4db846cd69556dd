"""Reads JSON and JSON Lines as a table, for detection.py."""

import json
from collections.abc import Iterator
from typing import IO, Any

from mtsindex.errors import Error
from mtsindex.extras import optional
from mtsindex.io.records import Context, Record, listing
from mtsindex.io.tables import frames

pandas = optional("pandas", "io")

_NEEDED = "it needs one list of records, or lists of equal length"


def read(text: IO[str], context: Context) -> Iterator[Record]:
    try:
        frame, named = _frame(_parsed(text.read(), context), context)
    except Error:
        raise
    except (RecursionError, TypeError, ValueError) as error:
        raise context.error(f"it is not a table: {error}.") from error
    for name in frame.columns[frame.dtypes.map(str) == "object"]:  # "n/a" among numbers, say
        if pandas.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer"):
            frame[name] = frame[name].map(str, na_action="ignore")
    yield from frames.read(frame, context, named=named)


def _parsed(text: str, context: Context) -> Any:
    """One value, or a list if there is one on each line."""
    values, decoder, end = [], json.JSONDecoder(), 0
    try:
        while (end := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except ValueError as error:
        raise context.error(f"it is not JSON: {error}.") from error
    return values[0] if len(values) == 1 else values


def _frame(value: Any, context: Context) -> tuple[Any, bool]:
    """The table, and whether its columns have names."""
    if isinstance(value, dict):
        return _frame_in_object(value, context)
    if not isinstance(value, list):
        raise context.error(f"{_NEEDED}.")
    if all(isinstance(each, dict) for each in value):  # {"acc": {"x": 1}} has a column acc.x
        nested = dict in {type(cell) for each in value for cell in each.values()}
        return (pandas.json_normalize if nested else pandas.DataFrame)(value), True
    if len({len(each) if isinstance(each, list) else None for each in value}) > 1:
        raise context.error("its rows differ in length. Give each the same columns.")
    return pandas.DataFrame(value), False


def _frame_in_object(value: dict[str, Any], context: Context) -> tuple[Any, bool]:
    lists = {name: x for name, x in value.items() if x and isinstance(x, list)}
    objects = {name: x for name, x in value.items() if x and isinstance(x, dict)}
    if not objects and lists.keys() == {"columns", "index", "data"}:  # pandas' orient="split"
        return pandas.DataFrame(lists["data"], lists["index"], lists["columns"]), True
    if not lists and len(objects) == 1:
        (inner,) = objects.values()
        if any(isinstance(each, list) for each in inner.values()):
            return _frame_in_object(inner, context)
    tables = [name for name, part in lists.items() if isinstance(part[0], list | dict)]
    columns: dict[str, Any] = lists or objects
    if len(tables) == 1:
        frame, named = _frame(lists.pop(tables[0]), context)
        if named or "columns" not in lists or len(lists["columns"]) != frame.shape[1]:
            columns = {name: x for name, x in lists.items() if len(x) == len(frame)}
        else:
            frame, named, columns = frame.set_axis(lists["columns"], axis=1), True, {}
        frame, named = frame.assign(**columns), named or bool(columns)
    elif not tables and len(set(map(len, columns.values()))) == 1:
        frame, named = pandas.DataFrame(columns), True
        # pandas' default is an object for each column, whose keys are row numbers or times.
        key = str(frame.index[0])
        if "time" not in frame and (not key.isdecimal() or len(key) > 9):
            frame = frame.rename_axis("time").reset_index()
    else:
        found = f", but has {listing([*lists, *objects])}" if columns else ""
        raise context.error(f"{_NEEDED}{found}.")
    if others := [name for name in value if name not in {*columns, *tables, "columns"}]:
        context.remark(f"Left out: {listing(others)}.", always=True)
    return frame, named
