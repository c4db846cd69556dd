"""Reads a sheet of an Excel workbook with calamine, for detection.py.

A sheet has titles and rows of units just as a text file has, so its cells go on as CSV.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import IO, Any

import numpy as np

from mtsindex.errors import option
from mtsindex.extras import optional
from mtsindex.io.records import Context, Record, listing
from mtsindex.io.tables import delimited

calamine = optional("python_calamine", "formats")

_MOST_CELLS = 50_000_000  # calamine holds 32 bytes for each cell of a sheet's rectangle
_CELL = re.compile(rb""" r=["']([A-Za-z]+)(\d+)""")


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    if zipfile.is_zipfile(file):
        _refuse_vast_sheets(zipfile.ZipFile(file), context)
    file.seek(0)
    try:
        rows = _rows(calamine.CalamineWorkbook.from_filelike(file), context)
    except calamine.CalamineError as error:
        raise context.error(f"it cannot be read as an Excel workbook: {error}") from error
    # A date at midnight comes as a date, but a column needs one format.
    timed = {at for row in rows for at, cell in enumerate(row) if type(cell) is datetime}
    text = io.StringIO()
    lines = ([_text(cell, at in timed) for at, cell in enumerate(row)] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(lines)
    text.seek(0)
    options = context.options
    context.options = replace(options, delimiter=",", decimal=options.decimal or ".")
    yield from delimited.read(text, context)


def _rows(workbook: Any, context: Context) -> list[list[Any]]:
    wanted, names = context.options.sheet, workbook.sheet_names
    if wanted is not None and wanted not in names:
        raise context.error(option("sheet", wanted) + f" is none of its sheets: {listing(names)}.")
    sheets: dict[str, list[list[Any]]] = {}
    for name in names if wanted is None else [wanted]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python()
        if (
            any(type(cell) in (int, float) for row in rows for cell in row)
            or len(names) == 1
            or wanted
        ):
            sheets[name] = [[]] * (sheet.start or (0,))[0] + rows  # so that lines are Excel's rows
    if len(sheets) != 1:
        fix = "Choose one, as in " + option("sheet", next(iter(sheets or names), "Sheet1")) + "."
        raise context.error(f"it has the sheets {listing(list(sheets or names))}. " + fix)
    return next(iter(sheets.values()))


def _text(cell: Any, has_time: bool) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell
    if type(cell) is date and has_time:
        return datetime.combine(cell, time())
    return str(cell).replace(",", "") if type(cell) is timedelta else cell


def _refuse_vast_sheets(workbook: zipfile.ZipFile, context: Context) -> None:
    """One stray cell far from the table would take more memory than a machine has."""
    for name in workbook.namelist():
        if name.startswith("xl/") and name.endswith(".xml"):
            rows, columns = 0, 0
            for cell in _CELL.finditer(workbook.read(name)):
                rows, columns = max(rows, int(cell[2])), max(columns, int(cell[1], 36))
            letters = [int(each, 36) - 9 for each in np.base_repr(columns, 36)]
            if rows * sum(each * 26**at for at, each in enumerate(letters[::-1])) > _MOST_CELLS:
                problem = f"a sheet spans over {_MOST_CELLS:,} cells. "
                raise context.error(problem + "Delete stray cells, or save it as CSV.")
