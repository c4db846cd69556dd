"""Classifies text cells, and parses numbers as spreadsheets write them, for all text readers."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from mtsindex.errors import InputError, option
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array

pa = optional("pyarrow", "io")
pc = optional("pyarrow.compute", "io")

Refusal = Callable[[int, str], InputError]  # from a cell's position and what is wrong with it

GAPS = ("", "?", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_SPACES = "'’ \u00a0\u202f"
_NUMBER = re.compile(
    rf"[-+−]?([.,]?\d([\d.,]|[{_SPACES}](?=\d{{3}}))*(e[-+−]?\d+)?|inf|infinity)|true|false", re.I
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}($|[ T,])|\d{4}-\d\d$|(\d+ days? )?\d+:\d\d"
    rf"|([a-z]+,? )?(\d\d?[- ]{_MONTH}[-, ]+\d\d|{_MONTH}\.? \d\d?,? \d\d)",
    re.I,
)
_QUANTITY = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?\d[\d.,]*( ?[%$€£)-]| [^\d\s]{1,5})?|=.*\d.*")


def kind_of(cell: str) -> str:
    """One of "gap", "time", "number" and "text"."""
    if cell.lstrip("-").replace(".", "", 1).isdecimal():
        return "number"
    return _kind_of_rest(cell.strip())


@lru_cache(4096)  # the files of a folder repeat their header
def _kind_of_rest(cell: str) -> str:
    if cell.lower() in GAPS:
        return "gap"
    if _TIME.match(cell):
        return "time"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def column_kind(cells: list[str]) -> str:
    """The kind of most cells. A typo or a unit must not turn a column of numbers into text."""
    kinds = [kind_of(cell) for cell in cells]
    filled = len(kinds) - kinds.count("gap")
    if not filled:
        return "gap"
    if 2 * kinds.count("time") >= filled:
        return "time"
    quantities = sum(
        kind == "number" or (kind == "text" and bool(_QUANTITY.fullmatch(cell.strip())))
        for cell, kind in zip(cells, kinds, strict=True)
    )
    return "number" if 2 * quantities >= filled else "text"


def strings(cells: list[str]) -> Any:
    return pa.array(cells, pa.large_string())


def numbers(cells: Any, decimal: str, refuse: Refusal) -> Array:
    """An Arrow array of text as float64, correctly rounded, with NaN for gaps."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # the usual case, at a tenth of the cost
            return _floats(cells)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    text = pc.if_else(pc.is_in(text, strings(list(GAPS))), None, text)
    groups = _SPACES + ("," if decimal == "." else ".")
    if pc.any(pc.match_substring_regex(text, f"[{groups}−tf]")).as_py():
        for old, new in (("−", "-"), ("true", "1"), ("false", "0")):
            text = pc.replace_substring(text, old, new)
        grouped = rf"^[-+]?[1-9]\d{{0,2}}([{groups}]\d{{3}})+([{decimal}]\d*)?$"
        ungrouped = pc.replace_substring_regex(text, f"[{groups}]", "")
        text = pc.if_else(pc.match_substring_regex(text, grouped), ungrouped, text)
    if decimal == ",":  # a point that is left is no decimal mark, so it must fail
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    try:
        return _floats(text)
    except pa.ArrowInvalid:
        at = pc.index(pc.match_substring_regex(text, _PLAIN), False).as_py()
        cell = cells[at].as_py()
        problem = f"{cell!r:.60} is not a number"
        if kind_of(cell) == "number":
            problem += " with " + option("decimal", decimal, text=f"decimal={decimal!r}")
        raise refuse(at, problem) from None


def _floats(text: Any) -> Array:
    values: Array = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    return values
