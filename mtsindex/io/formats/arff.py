"""Reads the UCR and UEA archives' .arff, flat or relational. detection.py calls it."""

import re
from collections.abc import Iterator
from typing import IO

from mtsindex.io.formats.series_lines import Case, data_lines, parse, target
from mtsindex.io.options import NO_COLUMN
from mtsindex.io.records import Context, Record, composed
from mtsindex.io.tables.columns import field_name, find_column

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*([^\s%]+)""", re.I)
_QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_FIELD = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")  # Weka also takes white space between values
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_NUMERIC = ("numeric", "real", "integer")


def read(text: IO[str], context: Context) -> Iterator[Record]:
    names, kinds, done = _header(text, context)
    label = _label_attribute(names, kinds, context)
    relational = "relational" in kinds
    wanted = ("relational",) if relational else _NUMERIC
    steps = [at for at, kind in enumerate(kinds) if kind in wanted and at != label]
    others = sorted(set(range(len(kinds))) - {label, *steps})
    if not steps or (relational and len(steps) > 1):
        raise context.error("it needs numeric attributes, or exactly one relational attribute.")
    context.remark("Each row is a series.")
    count = 0
    for lines in data_lines(text, done):
        cases, metadata = [], []
        for number, line in lines:
            fields = _fields(line, len(kinds))
            if len(fields) != len(kinds) or line[0] == "{":
                raise context.error(
                    f"this row has {len(fields)} values for {len(kinds)} attributes. "
                    "Write every value: sparse and weighted rows are not read.",
                    f"line {number}",
                )
            run = ",".join([fields[at] for at in steps])
            channels = run.strip("'\"").removesuffix("\\n").split("\\n")
            if relational and "," not in run:
                channels = [",".join(each.replace("\\t", " ").split()) for each in channels]
            value: str | float | None = None if label is None else _text(fields[label])
            if label is not None and kinds[label] in _NUMERIC:
                value = target(fields[label].strip(), number, context)
            cases.append(Case(number, channels, value))
            metadata.append({field_name(names[at]): _text(fields[at]) for at in others})
        for case, values, entries in zip(cases, parse(cases, context), metadata, strict=True):
            yield Record(values, count, label=case.label, metadata=entries)
            count += 1
    if not count:
        raise context.error("it has no series. Leave it out.")


def _fields(line: str, count: int) -> list[str]:
    if "%" in line:
        line = line[: _BEFORE_COMMENT.match(line).end()].rstrip()  # type: ignore[union-attr]
    fields = _FIELD.findall(line) if "'" in line or '"' in line else line.split(",")
    return fields if len(fields) == count else _WORD.findall(line)


def _header(text: IO[str], context: Context) -> tuple[list[str], list[str], int]:
    """The outer attributes' names and types, and the number of the @data line."""
    names: list[str] = []
    kinds: list[str] = []
    nested = False
    for number, line in enumerate(map(str.strip, text), 1):
        if line.lower().startswith("@data"):
            return names, kinds, number
        if line.lower().startswith("@end"):
            nested = False
        elif not nested and (attribute := _ATTRIBUTE.match(line)):
            names.append(attribute[1].strip("'\""))
            kinds.append(attribute[2].lower())
            nested = kinds[-1] == "relational"
    raise context.error("it has no @data line. Add one above the first series.")


def _label_attribute(names: list[str], kinds: list[str], context: Context) -> int | None:
    wanted = context.options.label_column
    if wanted == NO_COLUMN:
        return None
    if wanted is not None:
        return find_column(wanted, names, len(names), "label_column", context)
    for at in reversed(range(len(names))):
        if kinds[at].startswith("{") or names[at].lower() in ("target", "class", "label"):
            return at
    last_is_extra = len(kinds) > 1 and "relational" in kinds[:-1]
    return len(kinds) - 1 if last_is_extra or kinds[-1:] == ["string"] else None


def _text(field: str) -> str | None:
    field = composed(field.strip())
    if field[:1] in ("'", '"'):
        return re.sub(r"\\(.)", r"\1", field[1:-1])
    return None if field == "?" else field
