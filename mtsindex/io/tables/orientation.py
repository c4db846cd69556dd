"""Whether each row of a table is a step, or a whole series as in the UCR archive."""

import re
from typing import Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.records import Context
from mtsindex.io.sources import stem_and_suffix
from mtsindex.io.tables.blocks import Block

_WIDE = 16  # with fewer columns, a table without a header is not suspected of being UCR's
_VERY_WIDE = 100
IF_ROWS = option("layout", "rows") + " if each row is a series"
_LAYOUTS = "Pass " + IF_ROWS + ", or " + option("layout", "columns") + " if each row is a step"


def may_hold_rows(context: Context) -> bool:
    """By the option, or by the way the UCR archive names its files."""
    if context.options.layout:
        return context.options.layout == "rows"
    return stem_and_suffix(context.where)[0].endswith(("_TRAIN", "_TEST"))


def holds_rows(block: Block) -> bool:
    context = block.context
    if context.options.layout or block.names:
        return context.options.layout == "rows"
    if may_hold_rows(context) and block.kind(0) != "time":
        labels = map(class_label, block.distinct(0)[1])
        if not any(re.fullmatch(r"-?\d*[.,]\d.*", label or "") for label in labels):
            return True
    if block.rows == 1 and block.width > 3 and context.alone:
        hint = '; with "rows", ' + option("label_column", "none") + " keeps the first number."
        raise context.error("it has one row. " + _LAYOUTS + hint)
    if block.width >= _WIDE and context.alone and _looks_like_classes(block):
        raise context.error("the first column looks like class labels. " + _LAYOUTS + ".")
    return False


def _looks_like_classes(block: Block) -> bool:
    if any(block.kind(at) != "number" for at in (0, 1)):
        return False
    first, second = block.numbers([0, 1]).T
    if (first % 1).any() or not 1 < len(np.unique(first)) <= block.rows / 2:
        return False
    return block.width >= _VERY_WIDE or bool((second % 1 > 0).any())


def class_label(text: Any) -> Any:
    """The archive writes class 2 as 2 or as 2.0000000e+00, by format."""
    if isinstance(text, str) and re.fullmatch(r"[-+]?\d+[.,]\d*([eE][-+]?\d+)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text
