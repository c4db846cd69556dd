"""Lists the files that a `source` argument stands for, with names and labels, for stream.py."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from mtsindex.errors import InputError, InputTypeError
from mtsindex.io.records import listing

# Where a folder holds the same data in several formats, the earliest of these is read.
SUFFIXES = ("parquet", "pq", "ts", "npz", "npy", "tsv", "csv", "tsd", "arff", "txt", "dat", "")
_GENERIC_SUFFIXES = ("txt", "dat", "")
_NOT_RECORDINGS = re.compile(
    r"(read_?me|licen[cs]e|changelog|citation)\b.*|labels|metadata|manifest|annotations", re.I
)
_WILDCARD = re.compile(r"[*?[]")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_NUMBERING = re.compile(r"[-_ .]?[\d(][-\d_ .()]*(?<=[\d)])$|^\d+[-_ .]+(?=\D+$)")


class InputFile(NamedTuple):
    """`content` is a path as text, an open file or a frame. `name` goes into ids and metadata."""

    content: Any
    name: str
    label: str | None = None


def find_files(source: Any, label_from: str | None, note: Callable[[str], None]) -> list[InputFile]:
    if hasattr(type(source), "columns"):
        return [InputFile(source, "frame")]
    if hasattr(source, "read"):
        name = getattr(source, "filename", None) or getattr(source, "name", None)
        found = [InputFile(source, Path(name).name if isinstance(name, str) and name else "input")]
        return _labelled(found, label_from)
    listed = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    paths = list(source) if listed else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) and str(path) for path in paths):
        raise InputTypeError(
            "The source must be a path, a glob, a list of paths, a frame or an open file, "
            f"not this {type(source).__name__}. Arrays go straight into db.add."
        )
    skipped: list[str] = []
    roots, files = zip(*(_expand(Path(path).expanduser(), skipped) for path in paths), strict=True)
    if skipped:
        note(f"Skipped: {listing(skipped, 6)}.")
    every = list(dict.fromkeys(file for some in files for file in some))
    root = Path(os.path.commonpath(roots))
    # The folder's own name is kept, so that day1/a.csv and day2/a.csv can share a database.
    base = root if every == [str(_absolute(Path(paths[0])))] else root.parent
    cut = len(str(base).rstrip(os.sep)) + 1
    found = [InputFile(file, file[cut:].replace(os.sep, "/")) for file in every]
    return _labelled(found, label_from)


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
            f"{path} has no data files. They end in .{', .'.join(SUFFIXES[:-1])}; "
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
    return name.startswith((".", "~$", "__MACOSX", "__pycache__")) or name.endswith(".mts")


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
    counts = Counter(suffix for _, _, suffix in candidates)
    plain = sum(count for suffix, count in counts.items() if suffix not in _GENERIC_SUFFIXES)
    best: dict[tuple[str, str], str] = {}
    for file, stem, suffix in sorted(candidates, key=lambda each: ranks[each[2]]):
        others = plain if suffix else len(candidates) - counts[""]
        if suffix not in _GENERIC_SUFFIXES or counts[suffix] > others:
            first = best.setdefault((file.rpartition(os.sep)[0], stem), file)
            if first != file and parts[first][1] == suffix:  # a.csv and a.CSV are two files
                best[file, ""] = file
    kept = set(best.values())
    skipped += [Path(file).name for file in files if file not in kept]
    return [file for file in files if file in kept]


def _labelled(files: list[InputFile], label_from: str | None) -> list[InputFile]:
    paths = [each.content if isinstance(each.content, str) else each.name for each in files]
    folders = [path.rpartition(os.sep)[0].rpartition(os.sep)[2] for path in paths]
    names = [_NUMBERING.sub("", stem_and_suffix(path)[0]) for path in paths]
    if label_from is None:
        nested = any(each.name.count("/") > 1 for each in files)
        label_from = _likely_labels(set(folders) if nested else set(), set(names))
    if label_from == "none":
        return files
    labels = folders if label_from == "folder" else names
    return [each._replace(label=label or None) for each, label in zip(files, labels, strict=True)]


def _likely_labels(folders: set[str], names: set[str]) -> str:
    """Sub-folders are classes, unless they look like sessions or splits and the names differ."""
    kinds = {_NUMBERING.sub("", folder).casefold() for folder in folders}
    numbered = len(kinds) == 1 and all(folder[-1].isdigit() for folder in folders)
    sessions = numbered and not kinds & {"", "class", "label"}
    names_differ = len(names) > 1 and not {name.casefold() for name in names} <= _SPLITS
    if names_differ and (sessions or kinds <= _SPLITS):
        return "name"
    return "none" if kinds <= _SPLITS else "folder"
