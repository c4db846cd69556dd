"""Matches column names to options and to channels, for every reader and for queries."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from mtsindex.errors import option
from mtsindex.io.records import Context, composed, listing

_EXACT_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.A)
_DECIMAL = re.compile(r"-?\d+(\.\d+)?", re.A)


@lru_cache(4096)
def folded(name: str) -> str:
    """Column names match whatever their letter case, spacing and form of accents."""
    return "_".join(composed(name).casefold().replace("-", " ").split())


def places(wanted: Sequence[str], found: Sequence[str]) -> dict[int, int]:
    """For the position of each wanted name that was found, its position among those found.

    Letter case and spacing count only where they tell two names apart.
    """
    distinct = all(len(set(map(folded, names))) == len(names) for names in (wanted, found))
    key = folded if distinct else str
    columns = {key(name): at for at, name in enumerate(found)}
    return {at: columns[key(name)] for at, name in enumerate(wanted) if key(name) in columns}


def find_column(
    wanted: str | int, names: Sequence[str] | None, width: int, keyword: str, context: Context
) -> int:
    """The index of the column that the option `keyword` names, or counts from 1."""
    if names and isinstance(wanted, str):
        for key in (str, folded):
            if key(wanted) in (keys := [key(name) for name in names]):
                return keys.index(key(wanted))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    found = listing(names or [f"unnamed, and numbered 1 to {width}"])
    raise context.error(option(keyword) + f" asks for {wanted!r}, but the columns are {found}.")


def given_names(count: int, context: Context) -> tuple[str, ...] | None:
    """Where a file has no names for its `count` channels, `channels` may supply them."""
    names = tuple(map(str, context.options.channels or ()))
    if all(name.isdecimal() for name in names):
        return None
    if len(names) != count:
        problem = f"it has {count} unnamed channels, but " + option("channels=")
        fix = "Give a name for each, or pick channels by number."
        raise context.error(problem + f" has {len(names)} names. {fix}")
    return names


def field_name(column: str) -> str:
    """A column's name as a metadata field. Filters reserve id, label and a leading $."""
    return f"_{column}" if column in ("id", "label") or column.startswith("$") else column


def exact_number(text: str) -> str | int | float:
    """The number that prints as exactly this text, or else the text: 007 stays as it is."""
    if _EXACT_INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return text


def of_one_type(texts: list[str | None], numeric: dict[str, bool], name: str) -> list[Any]:
    """A field's values as numbers if they all are, or else as text. `numeric` keeps the choice."""
    values = [text and exact_number(text) for text in texts]
    if not any(texts) or not numeric.setdefault(name, str not in map(type, values)):
        return list(texts)
    padded = (type(each) is str and each.isdecimal() and len(each) < 19 for each in values)
    return [int(each) if pad else each for each, pad in zip(values, padded, strict=True)]  # type: ignore[arg-type]


def picked(names: Sequence[str] | None, count: int, context: Context) -> list[int]:
    """Which of a file's `count` channels the options `channels` and `skip_columns` keep."""
    wanted, skipped = (
        [
            find_column(each, names, count, keyword, context)
            for each in getattr(context.options, keyword) or ()
        ]
        for keyword in ("channels", "skip_columns")
    )
    if not (kept := [at for at in wanted or range(count) if at not in skipped]):
        raise context.error(option("skip_columns") + " leaves no channel.")
    return kept
