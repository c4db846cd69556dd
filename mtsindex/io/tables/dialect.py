"""Detects a table's delimiter, decimal mark, header and first data line, for delimited.py."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mtsindex.errors import option
from mtsindex.io.records import Context
from mtsindex.io.tables.cells import kind_of
from mtsindex.io.tables.roles import has_role

HEAD_LINES = 200  # the data must begin within these
_QUOTED = re.compile(r'"[^"]*"')
_MEASURE = (
    r"([mµμunckMGh]?([smglLVATNWJ]|Pa|Hz|bar|Nm|Wh|Ohm|Ω)|secs?|min|h|rpm|psi|ppm|bpm|dB|lux|K|G"
    r"|(deg|rad|°) ?[CF]?|%|1)(\^?[23²³])?"
)
_UNIT = re.compile(rf"[\[(].*[\])]|-?|{_MEASURE}(/{_MEASURE})*")
_SPACED_DECIMALS = re.compile(r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+ *")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of white space
    decimal: str
    names: list[str] | None
    first: int  # the index of the first line of data
    width: int


def split(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        line = line.strip() if delimiter == " " else line
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(None if delimiter == " " else delimiter)


def find_dialect(lines: list[str], numbers: Sequence[int], context: Context) -> Dialect:
    """`lines` are the first that are not empty, and `numbers` their places in the file."""
    head, options = lines[:HEAD_LINES], context.options
    # Sample the head's last lines, to miss any title. Take several, in case one is a footer.
    sample = head[-3:] if len(head) > 4 else head[-1:]
    delimiter = options.delimiter or _delimiter(sample, options.decimal)
    rows = [split(line, delimiter) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    model = next(row for row in rows if len(row) == width)
    above: list[list[str]] = []
    for line in head:
        cells = split(line, delimiter)
        may_be_data = above or not options.header
        if options.header is False or (may_be_data and _is_data(cells, model, line, above)):
            break
        above.append(cells)
    else:
        fix = "Leave it out, or pass " + option("delimiter=")
        raise context.error("it has no rows of numbers. " + fix + ".")
    first = len(above)
    if options.header is None and first + 1 < len(head):
        below = split(head[first + 1], delimiter)
        has_header = bool(above) and len(above[-1]) == width
        if not has_header and _numbers_the_columns(cells, below, numbers[first], context):
            above, first = [*above, cells], first + 1
    names = _header(above, width, numbers, context)
    if names and len(names) < width:  # rows end in a delimiter, or R left out a name
        ends_empty = not split(head[first], delimiter)[-1].strip()
        names = [*names, ""] if ends_empty else ["", *names]
    if delimiter == "," and width == 2 and names is None:
        _refuse_ambiguous_comma(head[first:], bool(above), numbers[first], context)
    decimal = options.decimal or _decimal(lines[first:], numbers[first:], delimiter, context)
    return Dialect(delimiter, decimal, names, first, width)


def _delimiter(sample: list[str], decimal: str | None) -> str:
    bare = [_QUOTED.sub("q", line) if '"' in line else line for line in sample]
    if all(_SPACED_DECIMALS.fullmatch(line) for line in bare):
        return " "
    for mark in "\t;|,":
        if mark != decimal and 2 * sum(mark in line for line in bare) > len(bare):
            return mark
    if any(len(line.split()) > 1 for line in bare):
        return " "
    return ";" if decimal == "," else ","


def _is_data(cells: list[str], model: list[str], line: str, above: list[list[str]]) -> bool:
    """Whether a line has numbers and times where the model line has."""
    if not re.search(r"\d", line):  # names, a dash for each unit, or a row of gaps
        gaps = all(kind_of(cell) == "gap" for cell in cells)
        return gaps and len(cells) == len(model) and bool(line.strip("-,;|\t "))
    if line.startswith("# "):
        return False
    full = len(cells) == len(model)
    if full and not line.strip("0123456789.,;+-\t "):
        return True
    # Below a header, one bad cell does not make a title: reading the row will name that cell.
    allowed = int(full and len(cells) > 2 and bool(above) and len(above[-1]) == len(cells))
    found, mismatches = 0, 0
    for cell, like in zip(cells, model, strict=False):
        kind = kind_of(cell)
        found += kind in ("number", "time")
        mismatches += kind == "text" and kind_of(like) in ("number", "time")
        if mismatches > allowed:
            return False
    if not full and found < 2:
        return False
    return found > mismatches and not any(map(has_role, set(cells) - set(model)))


def _numbers_the_columns(cells: list[str], below: list[str], line: int, context: Context) -> bool:
    """Whether this is pandas' default header: 0, 1, 2, with an empty cell above any index."""
    counted = cells[1:] if cells[0] == "" else cells
    if counted[:1] != ["0"] or counted != [str(at) for at in range(len(counted))]:
        return False
    if cells[0] == "":
        return True
    if len(cells) == 1 or not all("." in cell or "," in cell for cell in below):
        return False
    if len(cells) == 2:
        fix = option("header", True) + " or " + option("header", False) + "."
        raise context.error("0 and 1 may be column names or values. Pass " + fix, f"line {line}")
    context.remark("A first line of 0, 1, 2, ... above decimals was taken as the header.")
    return True


def _header(
    above: list[list[str]], width: int, numbers: Sequence[int], context: Context
) -> list[str] | None:
    """The column names among the lines above the data. The other lines are titles or units."""
    candidates: list[tuple[list[str], int]] = []
    for cells, number in zip(above, numbers, strict=False):
        names = [cell.strip() for cell in cells]
        if names[0] == "#" and len(names) > width:
            del names[0]
        names[0] = names[0].removeprefix("# ")
        filled = [name for name in names if name]
        numeric = sum(kind_of(name) == "number" for name in filled)
        counted = filled == [str(at) for at in range(len(filled))]
        is_header = context.options.header or counted or any(map(has_role, filled))
        if 2 * numeric >= max(len(filled), width) and not is_header:
            if kind_of(filled[0]) == "number" or cells is above[-1]:
                fix = "Correct it, or pass " + option("header", True) + " if it names the columns, "
                fix += "or " + option("skip_lines", number) + " to leave it out."
                raise context.error("this line mixes text and numbers. " + fix, f"line {number}")
        elif len(filled) >= max(width - 1, min(width, 2)) or (width == len(names) and names[-1]):
            candidates.append((names, number))
        elif cells is above[-1] and (len(filled) > 1 or has_role(names[0])):
            if candidates:
                continue
            candidates.append((names, number))
    if len(candidates) > 1 and _are_units(candidates[-1][0], candidates[-2][0]):
        candidates.pop()
    with_roles = [each for each in candidates if any(map(has_role, each[0]))]
    if len(above) > bool(candidates):
        context.remark("Lines above the data that are not the header were left out.")
    if not candidates:
        return None
    names, number = (with_roles or candidates)[-1]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) < width - 1 or len(names) > width:
        problem = f"the header has {len(names)} cells, but the rows have {width}. Pass "
        fix = option("delimiter=") + " or " + option("decimal=") + ", or "
        fix += option("skip_lines", number) + " if this is a title."
        raise context.error(problem + fix, f"line {number}")
    return names


def _are_units(cells: list[str], above: list[str]) -> bool:
    """Whether a line gives units. Below a row of names, most cells suffice: _UNIT is partial."""
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    is_named = len(above) == len(cells) and all(kind_of(cell) == "text" for cell in above)
    mostly = is_named and 3 * units >= 2 * len(cells) and not any(map(has_role, cells))
    return mostly or units == len(cells)


def _refuse_ambiguous_comma(lines: list[str], titled: bool, line: int, context: Context) -> None:
    """One column of decimal commas looks like two columns of whole numbers."""
    if context.options.delimiter or context.options.decimal:
        return
    one_number = all(re.fullmatch(r"-?\d+(,\d+)?", each) for each in lines)
    if one_number and (titled or any(re.search(r",0\d|^-0,|^[^,]*$", each) for each in lines)):
        fix = option("decimal", ",") + " or " + option("delimiter", ",") + "."
        raise context.error(f"{lines[0]!r} may be one number or two. Pass " + fix, f"line {line}")


def _decimal(lines: list[str], numbers: Sequence[int], delimiter: str, context: Context) -> str:
    """The decimal mark, from the first number that is unambiguous, which 1,234 is not."""
    text = "".join(lines)
    if delimiter != ";" and ("," not in text or (delimiter == "," and '"' not in text)):
        return "."
    in_cells = "".join(text.split('"')[1::2]) if delimiter == "," else text
    if "." not in text and "," not in in_cells:  # no cell has a mark, so skip the scan
        return "."
    ambiguous, plain_columns = [], set()
    for line, number in zip(lines, numbers, strict=True):
        for column, cell in enumerate(map(str.strip, split(line, delimiter))):
            if kind_of(cell) != "number":
                continue
            marks = [mark for mark in cell if mark in ".,"]
            if not marks:
                plain_columns.add(column)
            elif _GROUPED.fullmatch(cell):
                ambiguous.append((marks[0], column, cell, number))
            elif marks.count(marks[-1]) > 1:
                return "." if marks[-1] == "," else ","
            elif marks[-1] == "," or "," not in text:
                return marks[-1]
            else:
                return "."
    marks = list({mark for mark, *_ in ambiguous})
    for mark, column, cell, number in ambiguous:
        # Semicolons are written where the comma is decimal; 987 beside 1.234 suggests thousands.
        usual = delimiter == ";" if mark == "," else column not in plain_columns
        if len(marks) > 1 or not usual:
            problem = f"the mark in {cell} may set off decimals or thousands. Pass "
            fix = option("decimal", ".") + " or " + option("decimal", ",") + "."
            raise context.error(problem + fix, f"line {number}")
    return marks[0] if marks else "."
