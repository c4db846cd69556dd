"""Lists the files that a `source` argument stands for, for stream.py."""

import glob
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from mtsindex.errors import InputError, InputTypeError
from mtsindex.io.archives import Archive, Member
from mtsindex.io.records import listing

# Where a folder holds the same data in several formats, the earliest of these is read.
SUFFIXES = (
    *("parquet", "pq", "ts", "npz", "npy", "tsv", "csv", "tsd", "arff", "edf", "bdf", "xlsx"),
    *("xls", "mat", "jsonl", "ndjson", "wav", "json", "zip", "txt", "dat", ""),
)
_ENDINGS = "." + ", .".join(SUFFIXES[:-1])
_GENERIC_SUFFIXES = ("txt", "dat", "")
# These often lie beside the recordings, so they are read only from a folder that has no others.
_LAST_RESORTS = (
    ("zip",),
    ("json",),
    ("xlsx", "xls"),
    ("mat", "wav", "jsonl", "ndjson", "edf", "bdf"),
)
_NOT_RECORDINGS = re.compile(
    r"(read_?me|licen[cs]e|changelog|citation)\b.*|labels|metadata|manifest|annotations", re.I
)
_TOOLS_FILES = (
    "__MACOSX",
    "__pycache__",
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "_temporary",
)
_ABOUT_RECORDINGS = re.compile(r"(^|[/\\])meta(data)?[/\\][^/\\]*$", re.I)
_WILDCARD = re.compile(r"[*?[]")
FIELD = re.compile(r"\{\w+\}")  # in a pattern of paths


class InputFile(NamedTuple):
    """`content` is a path as text, an archive's member, an open file or a frame."""

    content: Any
    name: str  # which goes into ids and metadata
    label: str | None = None  # these four come from path_fields.py
    id: int | str | None = None
    fields: Mapping[str, Any] = {}
    label_doubt: str | None = None  # the error to raise if an item needs `label`

    @property
    def path(self) -> str:
        return self.content.replace(os.sep, "/") if isinstance(self.content, str) else self.name


def split_pattern(source: Any) -> tuple[Any, str | None]:
    """For a path such as data/{label}/*.csv, the glob and the pattern that it stands for."""
    text = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if not isinstance(text, str) or not (field := FIELD.search(text)) or os.path.lexists(text):
        return source, None
    start = max(text.rfind(mark, 0, field.start()) for mark in ("/", os.sep)) + 1
    return re.sub(r"\**(\{\w+\}\**)+", "*", text), text[start:]


def find_files(source: Any, note: Callable[[str], None]) -> list[InputFile]:
    skipped: list[str] = []
    files = [member for file in _listed(source, skipped) for member in _unpacked(file, skipped)]
    if skipped:
        note(f"Skipped: {listing(skipped, 6)}.")
    return files


def _unpacked(file: InputFile, skipped: list[str]) -> list[InputFile]:
    """A zip archive is read as a folder."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    content = file.content if isinstance(file.content, str) else io.BytesIO(file.content.read())
    archive = Archive(content, file.path)
    names = [name for name in archive.names() if not any(map(_is_hidden, name.split("/")))]
    names = _data_files(sorted(set(names), key=_natural_key), "", skipped)
    if not names:
        raise InputError(f"{file.path} has no data files. They end in {_ENDINGS}.")
    return [InputFile(Member(archive, name), f"{file.name}/{name}") for name in names]


def _listed(source: Any, skipped: list[str]) -> list[InputFile]:
    if hasattr(type(source), "columns"):
        return [InputFile(source, "frame")]
    if hasattr(source, "read"):
        name = getattr(source, "filename", None) or getattr(source, "name", None)
        return [InputFile(source, Path(name).name if isinstance(name, str) and name else "input")]
    listed = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    paths = list(source) if listed else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) and str(path) for path in paths):
        raise InputTypeError(
            "The source must be a path, a glob, a list of paths, a frame or an open file, "
            f"not this {type(source).__name__}. Arrays go straight into db.add."
        )
    roots, files = zip(*(_expand(Path(path).expanduser(), skipped) for path in paths), strict=True)
    every = list(dict.fromkeys(file for some in files for file in some))
    root = Path(os.path.commonpath(roots))
    # The folder's own name is kept, so that day1/a.csv and day2/a.csv can share a database.
    base = root if every == [str(_absolute(Path(paths[0])))] else root.parent
    cut = len(str(base).rstrip(os.sep)) + 1
    return [InputFile(file, file[cut:].replace(os.sep, "/")) for file in every]


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.expanduser().absolute()))  # links keep their own names


def _expand(path: Path, skipped: list[str]) -> tuple[Path, list[str]]:
    """The folder that names are relative to, and the files."""
    root = _absolute(path)
    if os.path.isdir(root):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        matches = list(_walk(str(root)))
    elif os.path.lexists(root):
        return root.parent, [str(root)]
    elif _WILDCARD.search(str(path)):
        matches = []
        for match in glob.glob(str(path), recursive=True):  # noqa: PTH207 (it may be absolute)
            found = _absolute(Path(match))
            matches += _walk(str(found)) if found.is_dir() else [str(found)]
        root = _absolute(Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts)))
    else:
        raise InputError(f"{path} does not exist. Check the path.")
    files = _data_files(sorted(set(matches), key=_natural_key), path.suffix[1:].lower(), skipped)
    if not files:
        raise InputError(
            f"{path} has no data files. They end in {_ENDINGS}; "
            'for another ending, give a glob such as "folder/*.log".'
        )
    return root, files


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (parent + os.sep + name for name in files if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", *_TOOLS_FILES)) or name.endswith(".mts")


def _natural_key(path: str) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", path))]


def stem_and_suffix(path: str) -> tuple[str, str]:
    name = path.rpartition(os.sep)[2].rpartition("/")[2].removesuffix(".gz")
    stem, dot, suffix = name.rpartition(".")
    return (stem, suffix.lower()) if dot else (name, "")


def _data_files(files: list[str], asked_suffix: str, skipped: list[str]) -> list[str]:
    """Leave out read-mes, notes, pictures, and copies of the same data in another format."""
    ranks = {suffix: rank for rank, suffix in enumerate((*SUFFIXES, asked_suffix))}
    parts = {file: stem_and_suffix(file) for file in files}
    candidates = [
        (file, stem, suffix)
        for file, (stem, suffix) in parts.items()
        if suffix in ranks and not _NOT_RECORDINGS.fullmatch(stem)
    ]
    candidates = [
        each for each in candidates if not _ABOUT_RECORDINGS.search(each[0])
    ] or candidates
    for suffixes in _LAST_RESORTS:
        others = [each for each in candidates if each[2] not in suffixes]
        plain = sum(suffix not in _GENERIC_SUFFIXES for _, _, suffix in others)
        if asked_suffix not in suffixes and (plain or len(others) > len(candidates) / 2):
            candidates = others
    counts = Counter(suffix for _, _, suffix in candidates)
    plain = sum(count for suffix, count in counts.items() if suffix not in _GENERIC_SUFFIXES)
    best: dict[tuple[str, str], str] = {}
    for file, stem, suffix in sorted(candidates, key=lambda each: ranks[each[2]]):
        better_named = plain if suffix else len(candidates) - counts[""]
        if suffix not in _GENERIC_SUFFIXES or counts[suffix] > better_named:
            first = best.setdefault((os.path.dirname(file), stem), file)  # noqa: PTH120
            if first != file and parts[first][1] == suffix:  # a.csv and a.CSV are two files
                best[file, ""] = file
    kept = set(best.values())
    skipped += [Path(file).name for file in files if file not in kept]
    return [file for file in files if file in kept]
