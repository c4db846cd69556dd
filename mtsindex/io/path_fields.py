"""Takes labels and metadata from the paths of files, for stream.py."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from mtsindex.errors import InputError, option
from mtsindex.io.options import Options
from mtsindex.io.records import composed, listing
from mtsindex.io.sources import FIELD, InputFile, stem_and_suffix
from mtsindex.io.tables.columns import of_one_type

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_NUMBERING = re.compile(r"[-_ .]?[\d(][-\d_ .()]*(?<=[\d)])$|^\d+[-_ .]+(?=\D+$)")
_PERSON = re.compile(r"(p|s|u|sub|subj|subject|person|participant|patient|user)[-_ ]?\d+", re.I)
_PARTITION = re.compile(r"(?:^|/)([^/=]+)=([^/]*)(?=/)")  # Hive's folders, such as label=walk
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def with_fields(
    files: list[InputFile], options: Options, note: Callable[[str], None]
) -> list[InputFile]:
    """The files with their labels, ids and metadata. Any that misses the pattern is left out."""
    if options.path_pattern:
        files, found = _matching(files, options.path_pattern, note)
    else:
        found = [_partitions(each.name) for each in files]
    names = list(dict.fromkeys(name for fields in found for name in fields))
    columns = {name: [fields.get(name) for fields in found] for name in names}
    labels, doubt = columns.pop("label", None), None
    if labels is None or options.label_from:
        chosen = options.label_from or ("none" if names else None)
        labels, doubt = _labels(files, chosen)
    typed = {name: of_one_type(texts, {}, name) for name, texts in columns.items()}
    is_unique = len(set(typed.get("id", ())) - {None}) == len(files)
    ids = typed.pop("id") if is_unique else [None] * len(files)
    if typed:
        note(f"Metadata from the paths: {listing(list(typed))}.")
    return [
        each._replace(
            label=labels[at],
            label_doubt=doubt,
            id=ids[at],
            fields={name: column[at] for name, column in typed.items() if column[at] is not None},
        )
        for at, each in enumerate(files)
    ]


def _partitions(name: str) -> dict[str, str | None]:
    found = _PARTITION.findall(name) if "=" in name else ()
    return {
        key: None if text == "__HIVE_DEFAULT_PARTITION__" else composed(unquote(text))
        for key, text in found
    }


def _matching(
    files: list[InputFile], pattern: str, note: Callable[[str], None]
) -> tuple[list[InputFile], list[dict[str, str | None]]]:
    parts = re.split(r"(\{\w+\}|\*\*/|[*?])", composed(pattern).replace("\\", "/"))
    fields = [part[1:-1] for part in parts if FIELD.fullmatch(part)]
    if not fields or len(set(fields)) < len(fields):
        problem = option("path_pattern") + " must name each field once, as in "
        raise InputError(problem + '"{label}/{person}/*.txt".')
    body = ("([^/]+?)" if FIELD.fullmatch(x) else _WILDCARDS.get(x, re.escape(x)) for x in parts)
    rule = re.compile("(?:^|/)" + "".join(body) + "$")
    matches = [(each, rule.search(composed(each.path))) for each in files]
    others = [each.name for each, match in matches if not match]
    if len(others) == len(files):
        asked = option("path_pattern", pattern)
        raise InputError(asked + f" fits the end of no path, such as {listing(others[:1])}.")
    if others:
        note(f"Skipped, since they do not fit the pattern: {listing(others, 6)}.")
    found = [dict(zip(fields, match.groups(), strict=True)) for _, match in matches if match]
    return [each for each, match in matches if match], found


def _labels(files: list[InputFile], label_from: str | None) -> tuple[list[str | None], str | None]:
    """The labels, and an error's message if either of two levels of folders could be them."""
    paths = [["", "", *composed(each.path).split("/")] for each in files]
    folders, parents = [path[-2] for path in paths], [path[-3] for path in paths]
    names, doubt = [_NUMBERING.sub("", stem_and_suffix(path[-1])[0]) for path in paths], None
    if label_from is None:
        depths = [each.name.count("/") for each in files]
        label_from = _likely_labels(set(folders) if max(depths) > 1 else set(), set(names))
        uppers = {parent for parent, depth in zip(parents, depths, strict=True) if depth > 2}
        if len(uppers) > 1 and not _are_sessions(uppers):
            if all(map(_PERSON.fullmatch, folders)):  # activity/person/trial
                label_from, folders = "folder", parents
            elif label_from == "folder":
                doubt = f"The labels may be the folders {listing(sorted(uppers), 3)}, or those in "
                doubt += f"them: {listing(sorted(set(folders)), 3)}. Pass "
                doubt += option("path_pattern", "{label}/{group}/*") + " for the first, or "
                doubt += option("label_from", "folder") + " for the second."
    labels = {"folder": folders, "name": names}.get(label_from, [""] * len(files))
    return [label or None for label in labels], doubt


def _are_sessions(folders: set[str]) -> bool:
    """Whether these are splits, or numbered people, days or the like."""
    kinds = {_NUMBERING.sub("", folder).casefold() for folder in folders}
    numbered = len(kinds) == 1 and all(folder[-1].isdigit() for folder in folders)
    return kinds <= _SPLITS or (numbered and not kinds & {"", "class", "label"})


def _likely_labels(folders: set[str], names: set[str]) -> str:
    """Sub-folders are classes, unless they look like sessions or splits and the names differ."""
    names_differ = len(names) > 1 and not {name.casefold() for name in names} <= _SPLITS
    if names_differ and _are_sessions(folders):
        return "name"
    return "none" if {_NUMBERING.sub("", x).casefold() for x in folders} <= _SPLITS else "folder"
