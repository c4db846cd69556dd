"""Reads every byte of a database and lists what is damaged, for `Store.verify`."""

from collections.abc import Callable, Iterable

from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.contents import has_intact_attachment
from mtsstore.catalog.opened import Opener, open_contents
from mtsstore.errors import CorruptionError, NotADatabaseError
from mtsstore.segments.copying import Rewriter, lost_rows, stored_columns
from mtsstore.segments.segment import Part, Segment, damaged_items


def find_problems(
    catalog: Catalog, opener: Opener, rewriter: Rewriter, check: Callable[[Segment], Iterable[str]]
) -> list[CorruptionError]:
    try:
        contents = catalog.verify()
    except (CorruptionError, NotADatabaseError) as error:
        return [CorruptionError(error.message)]
    found, problems = [], []
    if not has_intact_attachment(contents):
        problems.append(f"{catalog.path} is damaged: its attachment fails its checksum.")
    if damaged := contents.damaged_ids():
        found.append(damaged_items(catalog.path, damaged))
    elif unsealed := opener.unsealed(open_contents(contents, {})):
        problems += [f"{catalog.path} (unsealed rows): {x}" for x in check(unsealed.part().segment)]
    for name, info in contents.segments.items():
        try:
            # Mapped afresh: reading an old mapping of a truncated file would kill the process.
            segment = opener.open(name, info)
        except CorruptionError as error:
            if name in catalog.read().segments:  # otherwise a merge has just replaced it
                found.append(error)
            continue
        path, damage = segment.file.path, segment.file.find_damage()
        repair = stored_columns if info.is_tail else rewriter
        if len(lost := lost_rows(Part(segment, info.live()), repair)):
            found.append(segment.damage_to(lost))
        elif damage:
            problems.append(
                f"{path} is damaged: {damage}. No item is lost, and compact repairs it."
            )
        elif not info.is_tail:
            problems += [f"{path}: {problem}" for problem in check(segment)]
    return found + [CorruptionError(problem) for problem in problems]
