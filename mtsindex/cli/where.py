"""Turns the commands' `--where`, typed as a condition or as JSON, into a filter.

Command-line text has no type, so `label=1` looks for the text "1" and for the number 1.
"""

import json
import math
import operator
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, TypeAlias

import click

import mtsindex as mts
from mtsindex.cli.options import listed
from mtsindex.cli.terminal import printable, remark

Filter: TypeAlias = dict[str, Any]

_FILTERED_PER_READ = 200  # filtering about this many items costs as much as reading one
_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|>=|<=|=|>|<)\s*(.*?)\s*", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*)\1""", re.DOTALL)
_ORDERS = {
    ">": ("$gt", operator.gt),
    ">=": ("$gte", operator.ge),
    "<": ("$lt", operator.lt),
    "<=": ("$lte", operator.le),
}

where_option = click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help='Only items that match, such as label=wave, label=wave,lift, "subject>=3" or a JSON '
    "filter. If repeated, all must hold.",
)


def filter_of(db: "mts.Database", conditions: Sequence[str]) -> Filter | None:
    """A field that no item has is refused here, where the library would only warn."""
    if not conditions:
        return None
    # Imported here, since NumPy would slow down --help.
    from mtsindex.errors import FilterWarning, UnknownFieldWarning

    quiet = warnings.catch_warnings(action="ignore", category=FilterWarning)
    click.get_current_context().with_resource(quiet)  # the rest of the command would repeat them
    filters = [_json(text) if text.lstrip()[:1] == "{" else _typed(db, text) for text in conditions]
    where = filters[0] if len(filters) == 1 else {"$and": filters}
    with warnings.catch_warnings(record=True, action="always", category=FilterWarning) as caught:
        db.listing(where)  # the library also checks its form, and how deep it is
    for warning in caught:
        if warning.category is UnknownFieldWarning:
            raise _refusal(str(warning.message))
        remark(f"Warning: {warning.message}")
    return where


def _refusal(problem: str) -> click.BadParameter:
    return click.BadParameter(printable(problem), param_hint="--where")


def _json(text: str) -> Filter:
    from mtsindex.database.saved_filters import filter_from_json

    try:
        where: Filter = filter_from_json(json.loads(text))
    except mts.InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise _refusal(
            f"""this is not JSON ({error}). Write it like '{{"label": "wave"}}', or label=wave."""
        ) from error
    if not where:
        raise _refusal("the filter is empty. Give a condition, or leave --where out.")
    return where


def _typed(db: "mts.Database", text: str) -> Filter:
    found = _CONDITION.fullmatch(text)
    if not found or not found[3] or found[3][0] in "<>=":
        raise _refusal(
            f"{text!r} is not a field, one of = != < <= > >=, and a value. "
            'Put quotes around a condition with < or >, as in "subject>=3".'
        )
    field, sign, value = found.groups()
    if sign in _ORDERS:
        return _in_order(db, field, sign, value)
    texts = [value] if _QUOTED.fullmatch(value) else [value, *listed(value)]
    values = [typed for each in dict.fromkeys(texts) for typed in _possible_values(each)]
    return {field: {"$nin" if sign == "!=" else "$in": values}}


def _in_order(db: "mts.Database", field: str, sign: str, value: str) -> Filter:
    name, holds = _ORDERS[sign]
    number = _number(value)
    if number is None:
        return {"$or": [{field: {name: typed}} for typed in _possible_values(value)]}
    # Labels from files are text, in whose order "10" would come before "3".
    texts = _possible_numerals(db, field)
    numerals = {text: own for text in texts if (own := _number(text)) is not None}
    if not numerals:
        return {field: {name: number}}
    passing = [text for text, own in numerals.items() if holds(own, number)]
    return {"$or": [{field: {name: number}}, {field: {"$in": passing}}]}


def _possible_numerals(db: "mts.Database", field: str) -> set[str]:
    """The field's distinct texts, without most of those that cannot spell a number."""
    # In ASCII, spaces, signs, the point and the digits all come before the colon.
    possible = {"$or": [{field: {"$gte": "", "$lt": ":"}}, {field: {"$gte": "\x80"}}]}
    if field == "id":
        return {str(item.id) for item in db.listing(possible)}
    texts: set[str] = set()
    while True:  # each round leaves out those seen, so few labels need few items read
        most = max(len(db) // _FILTERED_PER_READ, 4 * len(texts), 100)
        items = islice(db.listing({"$and": [possible, {field: {"$nin": list(texts)}}]}), most)
        values = [item.label if field == "label" else item.metadata[field] for item in items]
        texts.update(values)
        if len(values) < most:
            return texts


def _number(text: str) -> float | None:
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            if "_" not in text and math.isfinite(number := kind(text)):
                return number
    return None


def _possible_values(text: str) -> list[Any]:
    """Every value that the text could stand for. In quotes, it is only text."""
    if quoted := _QUOTED.fullmatch(text):
        return [quoted[2]]
    if (number := _number(text)) is not None:
        return [text, number]
    if text.lower() in ("true", "false"):
        return [text, text.lower() == "true"]
    with suppress(ValueError):
        return [text, datetime.fromisoformat(text)]
    return [text]
