"""Finds the column names among the lines above a table's data, for dialect.py."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from mtsindex.errors import option
from mtsindex.io.records import Context, composed
from mtsindex.io.tables.cells import kind_of
from mtsindex.io.tables.hints import has_role

_MEASURE = (
    r"([mµμunckMGh]?([smglLVATNWJ]|Pa|Hz|bar|Nm|Wh|Ohm|Ω)|secs?|min|h|rpm|psi|ppm|bpm|dB|lux|K|G"
    r"|(deg|rad|°) ?[CF]?|%|1)(\^?[23²³])?"
)
_UNIT = re.compile(rf"[\[(].*[\])]|-?|{_MEASURE}(/{_MEASURE})*")
_REMARKS = re.compile(r"(comment|note|remark|annotation|event|marker)s?", re.I)


def find_header(
    above: list[list[str]], width: int, numbers: Sequence[int], context: Context
) -> list[str] | None:
    """The column names among the lines above the data. The other lines are titles or units."""
    candidates: list[tuple[list[str], int]] = []
    mixed = None
    for at, (cells, number) in enumerate(zip(above, numbers, strict=False)):
        names = [composed(cell.strip()) for cell in cells]
        is_named = any(
            has_role(x)
            for row, line in candidates
            if line < numbers[at - 1] and len(row) == width
            for x in row
        )
        if at and not is_named and (both := _joined(above[at - 1], cells)):
            names, candidates = list(map(composed, both)), []
        if names[0] == "#" and len(names) > width:
            del names[0]
        names[0] = names[0].removeprefix("# ")
        filled = [name for name in names if name]
        numeric = sum(kind_of(name) == "number" for name in filled)
        counted = filled == [str(at) for at in range(len(filled))]
        is_header = context.options.header or counted or any(map(has_role, filled))
        # Just below a header, a decimal number shows a row of data whose other cells are bad.
        is_row = candidates and len(candidates[-1][0]) == width and cells is above[-1]
        is_row = is_row and any("." in x and kind_of(x) == "number" for x in filled)
        if (is_row or 2 * numeric >= max(len(filled), width)) and not is_header:
            if kind_of(filled[0]) == "number" or cells is above[-1]:
                mixed = mixed or number
        elif len(filled) >= max(width - 1, min(width, 2)) or (width == len(names) and names[-1]):
            candidates.append((names, number))
            mixed = None  # it was a title, or a row of an earlier table
        elif cells is above[-1] and (len(filled) > 1 or has_role(names[0])):
            if candidates:
                continue
            candidates.append((names, number))
    if mixed:
        fix = "Correct it, or pass " + option("header", True) + " if it names the columns, "
        fix += "or " + option("skip_lines", mixed) + " to leave it out."
        raise context.error("this line mixes text and numbers. " + fix, f"line {mixed}")
    if len(candidates) > 1 and _are_units(candidates[-1][0], candidates[-2][0]):
        candidates.pop()
    with_roles = [each for each in candidates if any(map(has_role, each[0]))]
    if len(above) > bool(candidates):
        context.remark("Lines above the data that are not the header were left out.")
    if not candidates:
        return None
    fitting = [each for each in with_roles if len(each[0]) >= width - 1]
    names, number = (fitting or candidates)[-1]
    while len(names) > width and not names[-1]:
        names.pop()
    has_remarks = len(names) == width + 1 and _REMARKS.fullmatch(names[-1])  # which rows may lack
    if len(names) < width - 1 or (len(names) > width and not has_remarks):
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


def _joined(upper: list[str], lower: list[str]) -> list[str] | None:
    """Names in two rows, such as Hip above X, Y and Z, where the lower row does not suffice."""
    upper, lower = ([cell.strip() for cell in row] for row in (upper, lower))
    pairs, filled = list(zip_longest(upper, lower, fillvalue="")), list(filter(None, lower))
    needs_more = len(set(filled)) < len(filled) or any(has_role(a) and not b for a, b in pairs)
    is_enough = all(a for a, b in pairs if b) and len(set(upper)) == len(upper)
    if is_enough or not needs_more or _are_units(lower, upper) or "number" in map(kind_of, upper):
        return None
    groups = [a for a, _ in pairs]
    for at in range(1, len(groups)):
        groups[at] = groups[at] or groups[at - 1]
    names = [
        f"{group} {b}".strip() if b else a for group, (a, b) in zip(groups, pairs, strict=True)
    ]
    filled = list(filter(None, names))
    return names if len(set(filled)) == len(filled) and any(upper[1:]) else None
