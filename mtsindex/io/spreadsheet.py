"""Keeps users' text from running as a formula when a spreadsheet opens a CSV file."""

import re

# A spreadsheet that splits at semicolons or tabs starts a cell after each, in quotes or not.
_FORMULA = re.compile(r"^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*\"*[-=+@＝＋－＠])")


def safe_cell(value: object) -> object:
    """`value`, with an apostrophe before any text that a spreadsheet could take for a formula.

    Anything but text is returned as it is, so negative numbers stay numbers. Quoting is left to
    `csv.writer`.
    """
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
