"""Reads an uploaded file, within the upload limit even once it is unpacked."""

import gzip
import io
import json
import re
import zipfile
import zlib
from typing import IO, Any

import mtsindex as mts
from mtsindex.errors import Error, InputError
from mtsindex.extras import optional
from mtsindex.web.guards import over_the_limit

_OPTION = re.compile(r"""(\w+)\s*=\s*("[^"]*"|'[^']*'|\[[^]]*]|[^\s,]+|,)[\s,]*""")


class _NamedBytes(io.BytesIO):
    name = ""


def read_upload(file: IO[bytes], name: str, options: str, limit: int) -> mts.Collection:
    """`options` are those of `mts.read` as its messages write them: layout="rows", header=False."""
    chosen = _parsed_options(options)
    try:
        data = file.read(limit + 1)
        while name.endswith(".gz") and len(data) <= limit:
            data, name = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1), name[:-3]
        size = max(len(data), _unpacked_size(data))
    except Error:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked: {error}. Save it again.") from None
    if size > limit:
        raise InputError(over_the_limit(f"Unpacked, {name}", limit))
    content = _NamedBytes(data)
    content.name = name
    return mts.read(content, **chosen)


def _unpacked_size(data: bytes) -> int:
    if data.startswith(b"PK\x03\x04"):
        return sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist())
    if data.startswith(b"PAR1"):
        table = optional("pyarrow.parquet", "io").read_metadata(io.BytesIO(data))
        groups = (table.row_group(at) for at in range(table.num_row_groups))
        stated = sum(group.total_byte_size for group in groups)
        return int(max(stated, 4 * table.num_rows * table.num_columns))  # runs take no room
    return 0


def _parsed_options(text: str) -> dict[str, Any]:
    if rest := _OPTION.sub("", text).strip():
        raise InputError(
            f'{rest!r:.60} is not a reading option. Write them as in layout="rows", header=False.'
        )
    options = {name: _parsed_value(value) for name, value in _OPTION.findall(text)}
    if refused := options.keys() & {"step", "source"}:  # overlapping windows multiply the size
        raise InputError(f"The page does not take the option {min(refused)}. Leave it out.")
    return options


def _parsed_value(text: str) -> Any:
    constants = {"True": True, "False": False, "None": None}
    try:
        return constants[text] if text in constants else json.loads(text.replace("'", '"'))
    except (ValueError, RecursionError):
        return text.strip("\"'")
