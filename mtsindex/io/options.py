"""The checked options of `read` and `load` (reading.py). docs/guide/files.md explains each."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.series.inputs.options import is_whole

NO_COLUMN = "none"
CHOICES: dict[str, tuple[Any, ...]] = {
    "layout": (None, "columns", "rows"),
    "channels_first": (None, True, False),
    "header": (None, True, False),
    "decimal": (None, ".", ","),
    "label_from": (None, "folder", "name", "none"),
    "ids": (None, "names", "numbers"),
}


@dataclass(frozen=True)
class Options:
    """None means "work it out from the file", except for `window`. Columns count from 1."""

    id_column: str | int | Sequence[str | int] | None = None
    time_column: str | int | None = None
    label_column: str | int | None = None
    tag_column: str | int | None = None
    channels: Sequence[str | int] | None = None
    skip_columns: Sequence[str | int] = ()
    layout: str | None = None
    channels_first: bool | None = None
    label_from: str | None = None
    path_pattern: str | None = None
    metadata: Mapping[str, Any] | None = None
    ids: str | None = None
    window: int | None = None
    step: int | None = None
    header: bool | None = None
    skip_lines: int = 0
    delimiter: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    variable: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        if unknown := sorted(given.keys() - set(known)):
            raise InputTypeError(
                f"There is no option {unknown[0]!r}. The options are {', '.join(known)}."
            )
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            self._require(name, getattr(self, name) in choices, f"one of {choices}")
        for name, least in (("window", 1), ("step", 1), ("skip_lines", 0)):
            value = getattr(self, name)
            valid = value is None or (is_whole(value) and value >= least)
            self._require(name, valid, f"a whole number of at least {least}")
        for name in ("id_column", "time_column", "label_column", "tag_column"):
            value = getattr(self, name)
            valid = (
                value is None or _is_column(value) or (name == "id_column" and _are_columns(value))
            )
            self._require(name, valid, "a column's name or number")
        wanted = "a list of distinct column names or numbers"
        self._require("channels", self.channels is None or _are_columns(self.channels), wanted)
        self._require(
            "skip_columns", self.skip_columns in ((), []) or _are_columns(self.skip_columns), wanted
        )
        for name in ("path_pattern", "sheet", "variable"):
            self._require(name, isinstance(getattr(self, name), str | None), "text")
        fields = {} if self.metadata is None else self.metadata
        valid = isinstance(fields, Mapping) and all(isinstance(name, str) for name in fields)
        self._require("metadata", valid, "a dict of the fields that every item gets")
        if (mark := self.delimiter) is not None:
            valid = isinstance(mark, str) and len(mark) == 1 and mark not in '"\r\n'
            self._require("delimiter", valid, 'one character, such as ";" or " "')
        self._require("time_format", isinstance(self.time_format, str | None), "a strptime format")
        if self.step and not self.window:
            problem = option("step") + " is the distance between windows."
            raise InputError(problem + " Pass " + option("window=") + " too.")
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, TypeError):
            self._require("encoding", False, 'the name of an encoding, such as "cp1252"')

    def _require(self, name: str, valid: bool, wanted: str) -> None:
        if not valid:
            raise InputError(option(name) + f" must be {wanted}, not {getattr(self, name)!r}.")


def _is_column(value: object) -> bool:
    return isinstance(value, str) or is_whole(value)


def _are_columns(value: object) -> bool:
    is_list = isinstance(value, list | tuple) and all(map(_is_column, value))
    return is_list and 0 < len(value) == len(set(value))  # type: ignore[arg-type,call-overload]
