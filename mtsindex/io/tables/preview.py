"""Shows a table's first rows under the role of each column, in errors and in a dry run."""

from collections.abc import Sequence
from contextlib import suppress

from mtsindex.errors import InputError
from mtsindex.io.records import listing
from mtsindex.io.tables.chunks import Chunk
from mtsindex.io.tables.roles import Roles

_ROWS, _COLUMNS, _CELL = 3, 12, 24


def preview(chunk: Chunk, roles: Roles) -> str:
    columns: dict[str, Sequence[int | None]] = {
        "left out": roles.counters + roles.empty + roles.left_out,
        "metadata": roles.others,
        "channel" if roles.tag is None else "value": roles.channels,
        "id": roles.ids,
        "time": roles.time,
        "label": [roles.label],
        "tag": [roles.tag],
    }
    titles = {at: title for title, some in columns.items() for at in some}
    shown = []
    for at in range(min(chunk.width, _COLUMNS)):
        cells = [titles.get(at, "?"), chunk.name(at)] + [""] * min(chunk.rows, _ROWS)
        with suppress(InputError):  # it holds lists
            cells[2:] = [chunk.cell(row, at) for row in range(len(cells) - 2)]
            if cells[0] == "metadata" and roles.id is None and len(chunk.distinct(at)[1]) > 1:
                cells[0] = "left out"
        cells = [listing([cell[:_CELL]]) for cell in cells]
        shown.append([cell.ljust(max(map(len, cells))) for cell in cells])
    lines = ["  " + "  ".join(row).rstrip() for row in zip(*shown, strict=True)]
    if chunk.width > _COLUMNS:
        lines[0] += f"  and {chunk.width - _COLUMNS:,} more columns"
    return "\n".join(lines)
