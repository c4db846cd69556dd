"""Opens one file for io/stream.py, and picks its reader by the first bytes."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import IO, Any

from mtsindex.errors import Error, option
from mtsindex.io.records import CHUNK_BYTES, Context, Record, spool

_SIGNATURES = {b"PAR1": "formats.parquet", b"\x93NUM": "formats.npy", b"PK\x03\x04": "formats.npz"}


@cache
def format_module(name: str) -> Any:
    """Imported on first use, since most formats need the `io` extra."""
    return import_module(f"mtsindex.io.{name}")


def records_of(content: Any, context: Context) -> Iterator[Record]:
    if hasattr(type(content), "columns"):
        yield from format_module("tables.frames").read(content, context)
        return
    encoding = context.options.encoding
    try:
        with ExitStack() as stack:
            file: Any
            if isinstance(content, str):
                file = stack.enter_context(open(content, "rb"))  # noqa: PTH123 (Path is slower)
            else:
                file = stack.enter_context(spool())
                while piece := content.read(CHUNK_BYTES):
                    if isinstance(piece, str):
                        piece, encoding = piece.encode(), "utf-8-sig"
                    file.write(piece)
                file.seek(0)
            if context.file_name.endswith(".gz"):
                file = stack.enter_context(gzip.open(file))
            elif not file.seekable():  # a named pipe
                yield from records_of(file, context)
                return
            signature = file.read(4)
            file.seek(0)
            if signature in _SIGNATURES:
                yield from format_module(_SIGNATURES[signature]).read(file, context)
            else:
                text = stack.enter_context(io.TextIOWrapper(file, encoding))
                yield from format_module(_text_format(text)).read(text, context)
    except Error:
        raise
    except UnicodeError as error:
        examples = option("encoding", "cp1252") + " or " + option("encoding", "utf-16")
        raise context.error(
            f"this is not {encoding.removesuffix('-sig')} text. If it is text, save it as UTF-8 "
            "or name its encoding, such as " + examples + "."
        ) from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise context.error(f"it cannot be read: {cause}.") from error


def _text_format(text: IO[str]) -> str:
    while (line := text.readline()) and line.lstrip()[:1] in ("", "#", "%"):
        pass
    text.seek(0)
    tag = line.lstrip().lower()
    if tag.startswith(("@relation", "@attribute")):
        return "formats.arff"
    tags = ("@problem", "@timestamps", "@missing", "@univ", "@dim", "@class", "@target", "@data")
    is_ts = tag.startswith((*tags, "@equal", "@series"))
    return "formats.ts" if is_ts else "tables.delimited"
