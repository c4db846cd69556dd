"""Parses times for table_reader.py and ts.py: datetimes (zoned as UTC), durations or numbers."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.extras import optional
from mtsindex.io.records import Context, Settled
from mtsindex.io.tables.cells import Refusal, kind_of, numbers, pa, pc
from mtsindex.runtime.arrays import Array

_DURATION = re.compile(r"(\d+ days? )?\d+:\d\d(:\d\d)?([.,]\d+)?")
_ZONE = re.compile(r"[T ]\d[\d:.,]* ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)\s*$")
_ZONE_NAME = r"(Z|[+-]\d\d:?\d\d) ?\[[^\]]*\]$"
# Sensor loggers write 12:01:02:500 or 12.01.02.500.
_LOGGED = re.compile(r"(^|[ T])(\d\d?)[:.](\d\d)[:.](\d\d)[:.](\d{3})$")
_SPREADSHEET_FORMATS = [  # pandas guesses no two-digit years, and few 12-hour clocks
    f"{day} {time}".strip()
    for day in ("%m/%d/%y", "%d/%m/%y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%d-%b-%y", "%b %d, %Y")
    for time in ("", "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
]
_FIX = "Correct it, or pass " + option("time_format=") + ' (such as "%d/%m/%Y %H:%M") or '
_FIX += option("time_column", "none")


class TimeParser:
    """Reads one column chunk by chunk, and keeps the format found in the first chunk."""

    def __init__(self, context: Context, decimal: str = ".") -> None:
        self._format, self._decimal = context.options.time_format, decimal
        self._is_guessed, self._settled = self._format is None, context.settled
        self.zoned: bool | None = None  # whether the first time had a zone

    def times(self, column: Any, refuse: Refusal) -> Array:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            column = pc.utf8_trim_whitespace(column.fill_null("") if column.null_count else column)
            if self._is_guessed and column[0].as_py().endswith("]"):  # +0200 [Europe/Paris]
                column = pc.replace_substring_regex(column, _ZONE_NAME, r"\1")
            times = self._parsed(column, refuse)
        elif pa.types.is_decimal(column.type):
            times = column.cast(pa.float64() if column.type.scale else pa.int64()).to_numpy(False)
        elif pa.types.is_time(column.type):
            times = column.cast(pa.time64("ns")).view(pa.duration("ns")).to_numpy(False)
        else:
            times = column.to_numpy(zero_copy_only=False)
        if times.dtype.kind not in "Mmiuf":
            raise refuse(0, f"values of type {column.type} are not times. " + _FIX)
        if not (known := np.isfinite(times)).all():
            at = int(known.argmin())
            raise refuse(at, f"{column[at].as_py()!r:.60} is not a time like the others. " + _FIX)
        if self.zoned is None and times.dtype.kind == "M":
            is_text = not pa.types.is_temporal(column.type)
            zone = _ZONE.search(str(column[0])) if is_text else getattr(column.type, "tz", None)
            self.zoned = zone is not None or "%z" in (self._format or "").lower()
        return times

    def _parsed(self, text: Any, refuse: Refusal) -> Array:
        if self._is_guessed and _LOGGED.search(text[0].as_py()):
            text = pc.replace_substring_regex(text, _LOGGED.pattern, r"\1\2:\3:\4.\5")
        first = text[0].as_py()
        if self._format is None:
            if kind_of(first) == "number":
                if first.lstrip("-").isdecimal():
                    with suppress(pa.ArrowInvalid):  # nanosecond counts do not fit a float
                        return np.array(text.cast(pa.int64()))
                return numbers(text, self._decimal, refuse)
            for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
                with suppress(pa.ArrowInvalid):
                    return np.array(text.cast(pa.timestamp(unit, zone)).to_numpy())
        pandas = optional("pandas", "io")
        cells = pc.replace_substring_regex(text, r"(:\d\d),(\d)", r"\1.\2").to_pylist()
        if self._format is None and _DURATION.fullmatch(first):
            if first.count(":") == 1:  # a spreadsheet shows minutes:seconds only with a fraction
                cells = [f"00:{cell}" if "." in cell else f"{cell}:00" for cell in cells]
            return np.asarray(pandas.to_timedelta(cells, errors="coerce"))
        # pandas warns about the order of day and month.
        with warnings.catch_warnings(action="ignore"):
            self._format = self._format or _format_of(cells, refuse, self._settled)
            try:
                return _datetimes(cells, self._format)
            except (ValueError, re.error) as error:
                given = option("time_format", self._format, text=f"time_format={self._format!r}")
                raise refuse(0, given + f" cannot be used: {error}") from None


def _datetimes(cells: list[str], time_format: str) -> Array:
    pandas = optional("pandas", "io")
    parsed = pandas.to_datetime(cells, format=time_format, errors="coerce", utc=True)
    return np.asarray(parsed.tz_localize(None))


def _fits(cell: str, time_format: str) -> bool:
    return not np.isnat(_datetimes([cell], time_format)[0])


def _format_of(cells: list[str], refuse: Refusal, settled: Settled) -> str:
    """The format that fits. Dotted dates are day first, and others as in an earlier file."""
    if re.match(r"\d{4}-\d\d-\d\d", cells[0]) and not cells[0].upper().endswith(("M", "UTC")):
        return "ISO8601"
    guess = optional("pandas.tseries.api", "io").guess_datetime_format
    year_first, dotted = re.match(r"\d{4}", cells[0]), "." in cells[0][:3]
    day_first = (False,) if year_first else (True,) if dotted else (True, False)
    guesses = [guess(cell, order) for order in day_first for cell in (cells[0], cells[-1])]
    formats = [each for each in dict.fromkeys(guesses) if each]
    formats = formats or [each for each in _SPREADSHEET_FORMATS if _fits(cells[0], each)]
    if not formats:
        raise refuse(0, f"{cells[0]!r:.60} is not a time in a known format. " + _FIX)
    readings = {each: _datetimes(cells, each) for each in formats}
    best, *others = sorted(formats, key=lambda each: np.isnat(readings[each]).sum())
    earlier = settled.time_format
    if earlier in readings and not np.isnat(readings[earlier]).any():
        return str(earlier)
    if earlier == best.replace("%d", "\0").replace("%m", "%d").replace("\0", "%m"):
        problem = f"{cells[0]!r} has the day and month in another order than an earlier file. "
        raise refuse(0, problem + "Load the two kinds apart")
    for other in others:
        differs = readings[other] != readings[best]
        if not np.isnat(readings[other]).any() and differs.any():
            at = int(differs.argmax())
            fix = option("time_format", best) + " or " + option("time_format", other)
            raise refuse(at, f"{cells[at]!r} may have the day or the month first. Pass " + fix)
    settled.time_format = earlier or best
    return str(best)
