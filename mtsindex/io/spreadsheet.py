"""Keeps users' text from running as a formula when a spreadsheet opens a CSV file."""

_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def safe_cell(value: object) -> object:
    """`value`, behind an apostrophe if it is text that a spreadsheet could take for a formula.

    Anything but text is returned as it is, so negative numbers stay numbers. Quoting is left to
    `csv.writer`.
    """
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(_FORMULA_SIGNS)
    ):
        return "'" + value
    return value
