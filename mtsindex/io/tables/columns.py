"""Matches column names to options and to channels, for every reader and for queries."""

from collections.abc import Sequence

from mtsindex.errors import option
from mtsindex.io.records import Context, listing


def folded(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return "_".join(name.casefold().replace("-", " ").split())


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
