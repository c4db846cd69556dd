"""Opens one file for io/stream.py, and picks its reader by the first bytes."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import IO, Any

from mtsindex.errors import Error, option
from mtsindex.io.archives import Member
from mtsindex.io.records import CHUNK_BYTES, Context, Record, spool
from mtsindex.io.sources import stem_and_suffix

_SIGNATURES = {
    "parquet": rb"PAR1",
    "npy": rb"\x93NUM",
    "npz": rb"PK\x03\x04",
    "edf": rb"(0 {7}|\xffBIOSEMI).{160}\d\d\D\d\d\D..\d\d\D\d\d\D\d\d",
    "wav": rb"(RIFF|RIFX|RF64)....WAVE",
    "matlab": rb"MATLAB 5",
    "excel": rb"\xd0\xcf\x11\xe0",
}
_UNREAD = {
    "MATLAB 7.3 (save it with -v7)": rb"MATLAB 7",
    "HDF5": rb"\x89HDF",
    "NetCDF": rb"CDF[\1\2\5]",
    "PDF": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "compressed sound": rb"fLaC|OggS|ID3[\2\3\4]",
    "SQLite": rb"SQLite format",
    "Feather": rb"ARROW1",
    "TDMS": rb"TDSm",
    "a pickle": rb"\x80[\2-\5]",
    "packed (unpack it first)": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a",
}
_KINDS = [*_SIGNATURES, *_UNREAD]
_SIGNATURE = re.compile(
    b"|".join(
        b"(?P<k%d>%s)" % each for each in enumerate([*_SIGNATURES.values(), *_UNREAD.values()])
    ),
    re.S,
)
_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x19]")
_TS_TAG = re.compile("@(problem|timestamps|missing|univ|dim|class|target|data|equal|series)")
_JSON = re.compile(r'\[\s*([{[]|$)|\{\s*("|$)')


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
                if isinstance(content, Member):  # copied, since readers seek
                    content = stack.enter_context(content.open())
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
            head = file.read(512)
            file.seek(0)
            if name := _binary_format(head, file, encoding, context):
                yield from format_module(f"formats.{name}").read(file, context)
            else:
                text = stack.enter_context(io.TextIOWrapper(file, encoding))
                yield from format_module(_text_format(text, context)).read(text, context)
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


def _binary_format(head: bytes, file: IO[bytes], encoding: str, context: Context) -> str | None:
    """None for text."""
    if found := _SIGNATURE.match(head):
        kind = _KINDS[int(str(found.lastgroup)[1:])]
        if kind == "npz" and "xl/workbook.xml" in zipfile.ZipFile(file).namelist():
            kind = "excel"
        if kind in _SIGNATURES:
            file.seek(0)
            return kind
    elif encoding == "utf-8-sig" and len(_CONTROLS.findall(head)) > len(head) / 50:
        if head.startswith((b"\xff\xfe", b"\xfe\xff")) or not _CONTROLS.search(
            head.replace(b"\0", b"") + b"\0" * (b"\0\0" in head)
        ):
            raise UnicodeError  # it is UTF-16
        suffix = stem_and_suffix(context.file_name)[1]
        kind = f"a binary .{suffix} file" if suffix else "a binary file"
    else:
        return None
    raise context.error(
        f"it is {kind}, a format that mtsindex does not read. Export it as CSV or Parquet."
    )


def _text_format(text: IO[str], context: Context) -> str:
    suffix = stem_and_suffix(context.file_name)[1]
    if suffix in ("json", "jsonl", "ndjson"):
        return "formats.json_records"
    while (line := text.readline()) and line.lstrip()[:1] in ("", "#", "%"):
        pass
    text.seek(0)
    tag = line.lstrip().lower()
    if not suffix and _JSON.match(tag):  # standard input has no name
        return "formats.json_records"
    if tag.startswith(("@relation", "@attribute")):
        return "formats.arff"
    return "formats.ts" if _TS_TAG.match(tag) else "tables.delimited"
