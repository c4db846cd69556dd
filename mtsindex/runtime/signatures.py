"""A kernel's signature as a line of text, and signatures.jsonl, which lists all that are in use.

A line is the kernel's name and then its argument types, in JSON. "float32[2]" is a C-contiguous
array of two dimensions, a list is a tuple, and {"module:Class": [...]} is a named tuple.
A record is written as NumPy prints its dtype.

`make signatures` writes the list from a run of the tests.
"""

import ast
import json
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types

LIST = Path(__file__).with_name("signatures.jsonl")

# A first add and a first DTW search start with these kernels, and then need the others too.
FIRST_USES = {
    "_decompose": ("fill_points", "fill_codes", "fill_boxes", "_build"),
    "search_dtw": ("keep_within_thresholds", "dtw_pairs"),
}


def writable(kind: Any) -> Any:
    """The type with no array read-only, so that one kernel serves mapped arrays and others."""
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types([writable(each) for each in kind], named)
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


def _name(value: Any) -> str:
    return f"{value.__module__}:{value.__qualname__}"


def _written(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        fields = [_written(each) for each in kind]
        named = getattr(kind, "instance_class", None)
        return {_name(named): fields} if named else fields
    if isinstance(kind, types.Array):
        return f"{_written(kind.dtype)}[{kind.ndim}]{kind.layout.strip('C')}"
    return str(kind.dtype if isinstance(kind, types.Record) else kind)


def _parsed(text: Any) -> Any:
    if isinstance(text, dict):
        ((name, fields),) = text.items()
        return types.BaseTuple.from_types(list(map(_parsed, fields)), pkgutil.resolve_name(name))
    if isinstance(text, list):
        return types.BaseTuple.from_types(list(map(_parsed, text)))
    if array := re.fullmatch(r"(.*)\[(\d)\]([AF]?)", text):
        return types.Array(_parsed(array[1]), int(array[2]), array[3] or "C")
    if text == "none":
        return types.none
    return numba.from_dtype(np.dtype(text if text.isidentifier() else ast.literal_eval(text)))


def to_line(function: Callable[..., Any], signature: tuple[Any, ...]) -> str:
    return json.dumps([_name(function), *map(_written, signature)])


def from_line(line: str) -> tuple[Any, tuple[Any, ...]]:
    """The kernel, whose module is imported, and its argument types."""
    name, *arguments = json.loads(line)
    return pkgutil.resolve_name(name), tuple(map(_parsed, arguments))


def listed() -> list[str]:
    return LIST.read_text(encoding="ascii").splitlines()


def needed_next(kernel: str) -> list[str]:
    """The lines of the kernels that FIRST_USES lists for the one of this name."""
    return [line for name in FIRST_USES.get(kernel, ()) for line in listed() if f':{name}"' in line]
