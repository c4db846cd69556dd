"""Decides for table_reader.py whether a row is a step or, as in the UCR archive, a whole series."""

import re
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.records import Context
from mtsindex.io.sources import stem_and_suffix
from mtsindex.io.tables.cells import kind_of
from mtsindex.io.tables.chunks import Chunk

_WIDE = 16  # with fewer columns, a table without a header is not suspected of being UCR's
_VERY_WIDE = 100
_WRITTEN_AS_FLOAT = re.compile(r"[-+]?\d+[.,]\d*([eE][-+]?\d+)?")
IF_ROWS = option("layout", "rows") + " if each row is a series"
_LAYOUTS = "Pass " + IF_ROWS + ", or " + option("layout", "columns") + " if each row is a step"


def rows_may_be_series(context: Context) -> bool:
    """Whether `layout`, or a file name like the UCR archive's, says that each row is a series."""
    if context.options.layout:
        return context.options.layout == "rows"
    return stem_and_suffix(context.file_name)[0].endswith(("_TRAIN", "_TEST"))


def rows_are_series(chunk: Chunk) -> bool:
    context = chunk.context
    if context.options.layout or chunk.names or not chunk.is_text:
        return context.options.layout == "rows"
    if rows_may_be_series(context) and kind_of(chunk.cell(0, 0)) != "time":
        labels = map(class_label, chunk.distinct(0)[1])
        if not any(re.fullmatch(r"-?\d*[.,]\d.*", label or "") for label in labels):
            return True
    if chunk.rows == 1 and chunk.width > 3 and context.alone:
        hint = '; with "rows", ' + option("label_column", "none") + " keeps the first number."
        raise context.error("it has one row. " + _LAYOUTS + hint)
    if chunk.width >= _WIDE and context.alone and _looks_like_classes(chunk):
        raise context.error("the first column looks like class labels. " + _LAYOUTS + ".")
    return False


def _looks_like_classes(chunk: Chunk) -> bool:
    if chunk.context.options.id_column or any(chunk.kind(at) != "number" for at in (0, 1)):
        return False
    first, second = chunk.floats(0), chunk.floats(1)
    if (first % 1).any() or not 1 < len(np.unique(first)) <= chunk.rows / 2:
        return False
    return chunk.width >= _VERY_WIDE or bool((second % 1 > 0).any())


def class_label(text: Any) -> Any:
    """The archive writes class 2 as 2 or as 2.0000000e+00, by format."""
    if isinstance(text, str) and _WRITTEN_AS_FLOAT.fullmatch(text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text
