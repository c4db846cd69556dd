"""Makes CSV safe to open in a spreadsheet, for cli/output.py and web/formats.py."""

import re
from collections.abc import Iterable, Sequence

# A spreadsheet that splits at semicolons or tabs starts a cell after each, in quotes or not.
_FORMULA = re.compile(r"^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*\"*[-=+@＝＋－＠])")


def safe_cell(value: object) -> object:
    """`value`, with an apostrophe before any text that a spreadsheet could take for a formula.

    Anything but text is returned as it is, so negative numbers stay numbers. Quoting is left to
    `csv.writer`.
    """
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def header_with(names: Sequence[str], fields: Iterable[str]) -> list[str]:
    """`names`, then a column for each metadata field. One whose name is taken gets a prefix."""
    return [*names, *(f"metadata.{field}" if field in names else field for field in fields)]
