"""Reads MATLAB's .mat files, up to version 7, with SciPy. detection.py calls it."""

import io
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mtsindex.errors import option
from mtsindex.io.formats import npy
from mtsindex.io.records import Context, Record, listing
from mtsindex.io.tables import frames
from mtsindex.io.tables.cells import pa
from mtsindex.runtime.arrays import Array


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    try:
        arrays = dict(_arrays(loadmat(file), ""))
    except (MatReadError, ValueError, TypeError, LookupError) as error:
        raise context.error(f"it cannot be read as a MATLAB file: {error}") from error
    wanted = context.options.variable
    chosen = {
        name: each
        for name, each in arrays.items()
        if wanted in (None, name) or name.startswith(f"{wanted}.")
    }
    if not chosen:
        missing = (
            "it has no array of numbers"
            if wanted is None
            else option("variable", wanted) + " is no array of numbers in it"
        )
        raise context.error(missing + (f". It has {listing(list(arrays))}." if arrays else "."))
    if others := [name for name in arrays if name not in chosen]:
        context.remark(f"Left out: {listing(others)}.", always=True)
    chosen = {name: x.ravel() if x.size == max(x.shape) else x for name, x in chosen.items()}
    first, is_alone = next(iter(chosen.values())), len(chosen) == 1
    are_columns = all(
        x.dtype != object and x.ndim < 3 and len(x) == len(first) for x in chosen.values()
    )
    options = context.options
    is_tall = len(first) > first.size / len(first) and not (
        options.channels_first or options.layout == "rows"
    )
    if are_columns and (is_tall or not is_alone):
        yield from frames.read(_table(chosen), context, named=not is_alone)
    elif not is_alone:
        largest = max(chosen, key=lambda name: chosen[name].size)
        shapes = [f"{name} ({' × '.join(map(str, x.shape))})" for name, x in chosen.items()]
        fix = "Choose one, as in " + option("variable", largest) + "."
        raise context.error(f"it has the arrays {listing(shapes)}. " + fix)
    elif first.dtype == object:  # a cell array, with a series in each cell
        for number, cell in enumerate(first.ravel("F")):
            for record in _records(
                cell.ravel() if cell.size == max(cell.shape) else cell, context, "columns"
            ):
                record.key = number
                yield record
    else:
        yield from _records(first, context, options.layout)


def _arrays(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
    """Those that hold several real numbers. A struct's fields are named as in s.x."""
    for name, value in variables.items():
        if name.startswith("__") or not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            yield from _arrays(
                dict(zip(value.dtype.names, value.item(), strict=True)), f"{prefix}{name}."
            )
        elif _is_numeric(value) or (
            value.dtype == object and value.size and all(map(_is_numeric, value.flat))
        ):
            yield prefix + name, value


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1


def _table(arrays: dict[str, Array]) -> Any:
    """Arrays of one length, side by side. A struct's name is kept only to tell two apart."""
    short = {name: name.rpartition(".")[2] for name in arrays}
    columns: dict[str, Array] = {}
    for name, array in arrays.items():
        title = short[name] if len(set(short.values())) == len(short) else name
        array = array.astype(array.dtype.newbyteorder("="))
        numbered = ((f"{title} {at}", column) for at, column in enumerate(array.T, 1))
        columns |= {title: array} if array.ndim == 1 else dict(numbered)
    return pa.table(columns)


def _records(array: Array, context: Context, layout: str | None) -> Iterator[Record]:
    """By the rules for a .npy file."""
    file = io.BytesIO()
    np.save(file, array)
    file.seek(0)
    return npy.array_records(npy.ArrayFile(file, context), context, layout)
