"""Reading a whole database to find what is damaged."""

from collections.abc import Callable, Iterable

from mtsstore.catalog.catalog import Catalog
from mtsstore.catalog.view import Viewer
from mtsstore.errors import CorruptionError, NotADatabaseError
from mtsstore.segments.build import Indexer
from mtsstore.segments.segment import Segment


def problems(
    catalog: Catalog, viewer: Viewer, indexer: Indexer, check: Callable[[Segment], Iterable[str]]
) -> list[str]:
    try:
        contents = catalog.verify()
    except (CorruptionError, NotADatabaseError) as error:
        return [error.message]
    found: list[str] = []
    if contents.unsealed:
        unsealed = viewer.tail(contents, indexer).part().segment
        found += [f"{catalog.path} (unsealed rows): {problem}" for problem in check(unsealed)]
    for name, entry in contents.segments.items():
        try:
            # Mapped afresh: reading an old mapping of a file cut short would kill the process.
            segment = viewer.open(name, entry)
            segment.file.verify()
        except CorruptionError as error:
            if name in catalog.read().segments:  # otherwise a merge has just replaced it
                found.append(error.message)
        else:
            found += [f"{segment.file.path}: {problem}" for problem in check(segment)]
    return found
