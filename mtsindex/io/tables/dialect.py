"""Detects a table's delimiter, decimal mark, header and first data line, for delimited.py."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from mtsindex.errors import InputError, option
from mtsindex.io.records import Context, listing
from mtsindex.io.tables.cells import kind_of
from mtsindex.io.tables.header import find_header
from mtsindex.io.tables.hints import has_role, hint_of

HEAD_LINES = 200  # the data must begin within these
_TITLE_LINES = 40  # how far below a line with numbers a header is looked for
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_DECIMALS = re.compile(r" *-?\d+(,\d+)?( +-?\d+(,\d+)?)+ *")
_CAPTION = re.compile(r"^# *[^,;\t:=]*[:=]+ +(?=[^\W\d])")  # as in "# Labels: x y"
_TEXT_HINTS = ("id", "label", "time", "maybe label", "subject", "key", "maybe time", "counter")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of white space
    decimal: str
    names: list[str] | None
    first: int  # the index of the first line of data
    width: int
    least_width: int  # a row with fewer cells is refused
    floats: set[int]  # the columns to parse as numbers at once, which is faster than as text


def split(line: str, delimiter: str) -> list[str]:
    if delimiter != ";":  # some loggers end each row with one
        line = line.removesuffix(";")
    if '"' in line:
        line = line.strip() if delimiter == " " else line
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(None if delimiter == " " else delimiter)


def find_dialect(
    lines: list[str], numbers: Sequence[int], context: Context, more: str = ""
) -> Dialect:
    """`lines` are the first that are not empty, and `numbers` their places in the file.

    If they leave the decimal mark open, `more` of the file may settle it.
    """
    try:
        return _dialect(lines[:HEAD_LINES], numbers, context, more)
    except csv.Error as error:
        raise context.error(f"it is not a table: {error}.") from error
    except InputError as error:
        shown = (
            f"\n  {at}: {listing([line.expandtabs(4)])}"
            for at, line in zip(numbers, lines[:5], strict=False)
        )
        raise InputError(error.message + "\n" + "".join(shown)) from None


def _dialect(head: list[str], numbers: Sequence[int], context: Context, more: str) -> Dialect:
    options = context.options
    # Sample the head's last lines, to miss any title. Take several, in case one is a footer.
    sample = head[-3:] if len(head) > 4 else head[-1:]
    delimiter = options.delimiter or _delimiter(sample, options.decimal)
    rows = [split(line, delimiter) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    fitting = [(row, line) for row, line in zip(rows, sample, strict=True) if len(row) == width]
    model = next((row for row, line in fitting if re.search(r"\b\d", line)), fitting[0][0])
    above: list[list[str]] = []
    for at, line in enumerate(head):
        cells = split(line, delimiter)
        may_be_data = bool(above or not options.header)
        is_odd = len(cells) != width or (width > 2 and not "".join(cells[1:]))
        is_odd |= kind_of(cells[0]) == "text" != kind_of(model[0])
        is_data = may_be_data and _is_data(cells, model, line, above)
        if is_data and is_odd:
            # Titles hold numbers too, such as a sample rate. They do so above the header.
            later = (split(each, delimiter) for each in head[at + 1 : at + _TITLE_LINES])
            is_data = not any(_may_be_header(row, width) for row in later)
        if options.header is False or is_data:
            break
        above.append(split(_CAPTION.sub("# ", line), delimiter))
    else:
        fix = "Leave it out, or pass " + option("delimiter=")
        raise context.error("it has no rows of numbers. " + fix + ".")
    first = len(above)
    if options.header is None and first + 1 < len(head):
        below = split(head[first + 1], delimiter)
        has_header = bool(above) and len(above[-1]) == width
        if not has_header and _numbers_the_columns(cells, below, numbers[first], context):
            above, first = [*above, cells], first + 1
    names = find_header(above, width, numbers, context)
    if names and len(names) < width:  # rows end in a delimiter, or R left out a name
        ends_empty = not split(head[first], delimiter)[-1].strip()
        names = [*names, ""] if ends_empty else ["", *names]
    if delimiter == "," and width == 2 and names is None:
        _refuse_ambiguous_comma(head[first:], bool(above), numbers[first], context)
    decimal = options.decimal or _decimal(head[first:], numbers[first:], delimiter, context, more)
    if names is None and options.header is None:
        _refuse_start_time(head[first : first + 4], numbers[first:], delimiter, context)
    row = split(head[first], delimiter)[:width]
    floats = {at for at, cell in enumerate(row) if kind_of(cell or model[at]) == "number"}
    floats -= {at for at, name in enumerate(names or ()) if hint_of(name) in _TEXT_HINTS}
    if names is None and (row[0].strip().isdecimal() or options.layout == "rows"):
        floats.discard(0)
    return Dialect(delimiter, decimal, names, first, len(names or model), width, floats)


def _refuse_start_time(
    lines: list[str], numbers: Sequence[int], delimiter: str, context: Context
) -> None:
    """Some wearables write a Unix time and a sample rate above the values of each column."""
    if len(lines) < 4 or not re.match(r" *1\d{9}\b", lines[0]) or re.match(r" *\d{7}", lines[2]):
        return
    start, rate = ({cell.strip() for cell in split(line, delimiter)} for line in lines[:2])
    if len(start) == 1:
        fix = "Pass " + option("skip_lines", numbers[len(rate) == 1]) + " to begin at the values, "
        fix += "or " + option("header", False) + " if it is one."
        raise context.error("this looks like a start time. " + fix, f"line {numbers[0]}")


def _delimiter(sample: list[str], decimal: str | None) -> str:
    bare = [_QUOTED.sub("q", line) if '"' in line else line for line in sample]
    if all(line.find(";") == len(line) - 1 and line.count(",") > 1 for line in bare):
        return ","
    if all(_SPACED_DECIMALS.fullmatch(line) for line in bare):
        return " "
    for mark in "\t;|,":
        if mark != decimal and 2 * sum(mark in line for line in bare) > len(bare):
            return mark
    if any(len(line.split()) > 1 for line in bare):
        return " "
    return ";" if decimal == "," else ","


def _may_be_header(cells: list[str], width: int) -> bool:
    kinds = list(map(kind_of, cells))
    return len(cells) >= width and kinds.count("text") > 1 and not {"number", "time"} & set(kinds)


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
    is_headed = full and bool(above) and len(above[-1]) == len(cells)
    allowed = int(is_headed and len(cells) > 2)
    for cell, like, name in zip(cells, model, above[-1], strict=True) if is_headed else ():
        if hint_of(name) == "time" and kind_of(cell) == kind_of(like) in ("time", "number"):
            return True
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


def _refuse_ambiguous_comma(lines: list[str], titled: bool, line: int, context: Context) -> None:
    """One column of decimal commas looks like two columns of whole numbers."""
    if context.options.delimiter or context.options.decimal:
        return
    one_number = all(re.fullmatch(r"-?\d+(,\d+)?", each) for each in lines)
    if one_number and (titled or any(re.search(r",0\d|^-0,|^[^,]*$", each) for each in lines)):
        fix = option("decimal", ",") + " or " + option("delimiter", ",") + "."
        raise context.error(f"{lines[0]!r} may be one number or two. Pass " + fix, f"line {line}")


def _decimal(
    lines: list[str], numbers: Sequence[int], delimiter: str, context: Context, more: str
) -> str:
    """The decimal mark, from the first number that is unambiguous, which 1,234 is not."""
    text = more or "".join(lines)
    if delimiter != ";" and ("," not in text or (delimiter == "," and '"' not in text)):
        return "."
    in_cells = "".join(text.split('"')[1::2]) if delimiter == "," else text
    if "." not in text and "," not in in_cells:  # no cell has a mark, so skip the scan
        return "."
    later = enumerate(more.split("\n"), context.options.skip_lines + 1)
    rows = chain(zip(numbers, lines, strict=False), (x for x in later if x[0] > numbers[-1]))
    mark = _decimal_of_rows(rows, delimiter, context)
    if mark:
        context.settled.decimals.setdefault(delimiter, mark)
    return mark or "."


def _decimal_of_rows(
    rows: Iterable[tuple[int, str]], delimiter: str, context: Context
) -> str | None:
    ambiguous, plain_columns = [], set()
    for number, line in rows:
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
            else:
                return marks[-1]
    if earlier := context.settled.decimals.get(delimiter):  # all files get one reading
        return earlier
    marks = list({mark for mark, *_ in ambiguous})
    for mark, column, cell, number in ambiguous:
        # Semicolons are written where the comma is decimal; 987 beside 1.234 suggests thousands.
        usual = delimiter == ";" if mark == "," else column not in plain_columns
        if len(marks) > 1 or not usual:
            problem = f"the mark in {cell} may set off decimals or thousands. Pass "
            fix = option("decimal", ".") + " or " + option("decimal", ",") + "."
            raise context.error(problem + fix, f"line {number}")
    return marks[0] if marks else None
