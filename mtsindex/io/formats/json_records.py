"""Reads JSON and JSON Lines as a table, for detection.py."""

import json
from collections.abc import Iterator
from typing import IO, Any

from mtsindex.extras import optional
from mtsindex.io.records import Context, Record, listing
from mtsindex.io.tables import frames

pandas = optional("pandas", "io")


def read(text: IO[str], context: Context) -> Iterator[Record]:
    try:
        frame, named = _frame(_parsed(text.read(), context), context)
    except (RecursionError, TypeError) as error:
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
    if isinstance(value, list):
        if all(isinstance(each, dict) for each in value):  # {"acc": {"x": 1}} has a column acc.x
            nested = dict in {type(cell) for each in value for cell in each.values()}
            return (pandas.json_normalize if nested else pandas.DataFrame)(value), True
        if len({len(each) if isinstance(each, list) else None for each in value}) > 1:
            raise context.error("its rows differ in length. Give each the same columns.")
        return pandas.DataFrame(value), False
    parts: dict[str, Any] = (
        {k: x for k, x in value.items() if isinstance(x, list | dict)}
        if isinstance(value, dict)
        else {}
    )
    if parts.keys() == {"columns", "index", "data"}:  # pandas' orient="split"
        return pandas.DataFrame(parts["data"], parts["index"], parts["columns"]), True
    lists = {name: part for name, part in parts.items() if isinstance(part, list) and part}
    tables = [name for name, part in lists.items() if isinstance(part[0], list | dict)]
    if (
        not lists
        and len(parts) == 1
        and any(isinstance(x, list) for x in next(iter(parts.values())).values())
    ):
        return _frame(next(iter(parts.values())), context)
    if len(tables) == 1:
        frame, named = _frame(lists.pop(tables[0]), context)
        if named or "columns" not in lists or len(lists["columns"]) != frame.shape[1]:
            columns = {k: x for k, x in lists.items() if len(x) == len(frame)}
        else:
            frame, named, columns = frame.set_axis(lists["columns"], axis=1), True, {}
        frame, named = frame.assign(**columns), named or bool(columns)
    elif not tables and len({len(part) for part in (lists or parts).values()}) == 1:
        columns, named = lists or parts, True
        frame = pandas.DataFrame(columns)
        if not lists:  # pandas' own default has an entry for each row's index
            is_time = not str(frame.index[0]).isdecimal() or len(frame.index[0]) > 9
            frame = (
                frame.rename_axis("time").reset_index()
                if is_time and "time" not in frame
                else frame
            )
    else:
        found = f", but has {listing(list(parts))}" if parts else ""
        raise context.error(f"it needs one list of records, or lists of equal length{found}.")
    if others := [
        name for name in value if name not in columns and name not in tables and name != "columns"
    ]:
        context.remark(f"Left out: {listing(others)}.", always=True)
    return frame, named
