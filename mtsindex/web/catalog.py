"""What the picker shows, for app.py: the database, its labels, and pages of its items."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.errors import UnknownIdError
from mtsindex.runtime.arrays import Array
from mtsindex.web.formats import THUMBNAIL_POINTS, named, trace
from mtsindex.web.queries import channel_names

PAGE = 24
MOST_LABELS = 300
_EXCERPT = 500  # steps


def overview(db: mts.Database) -> dict[str, Any]:
    info = db.info()
    folder = bytes(info.path.resolve()) if info.path else b""
    return {
        "name": info.path.name if info.path else "In memory",
        "identity": hashlib.sha256(folder).hexdigest()[:16],  # the browser files searches by it
        "items": info.items,
        "channels": channel_names(db),
        "mostVariedChannel": int(np.argmax(info.variance_shares or [0])),
        "lengths": {"shortest": info.shortest, "longest": info.longest},
    }


def label_counts(db: mts.Database) -> dict[str, Any]:
    """The commonest labels, and how many others there are."""
    counts = Counter(str(item.label) for item in db.listing() if item.label is not None)
    return {"labels": counts.most_common(MOST_LABELS), "others": max(len(counts) - MOST_LABELS, 0)}


def matching(db: mts.Database, text: str, label: str | None) -> Iterator[mts.ItemInfo]:
    """Of the items with `label`: those whose whole id or label is `text`, then ids that hold it."""
    text, in_part = text.strip().casefold(), []
    for item in db.listing():
        id, own = str(item.id).casefold(), None if item.label is None else str(item.label)
        if label not in (None, own):
            continue
        if text in ("", id, own and own.casefold()):
            yield item
        elif text in id:
            in_part.append(item)
    yield from in_part


def items_page(
    db: mts.Database, found: Iterator[mts.ItemInfo], page: int, channel: int
) -> dict[str, Any]:
    first, shown = min(max(page, 0), len(db)) * PAGE, []
    for item in islice(found, first, first + PAGE):
        with suppress(UnknownIdError):  # deleted since it was listed
            values = _sampled(db, item)
            line = trace(values, [channel % values.shape[1]], THUMBNAIL_POINTS)["lines"][0]
            shown.append(named(item.id, item.label) | {"steps": item.steps, "line": line})
    return {"items": shown, "more": next(found, None) is not None}


def _sampled(db: mts.Database, item: mts.ItemInfo) -> Array:
    """Evenly spaced excerpts of a long item, so that a thumbnail's cost has a limit."""
    if item.steps <= _EXCERPT * THUMBNAIL_POINTS:
        return db.get(item.id).values
    starts = np.linspace(0, item.steps - _EXCERPT, THUMBNAIL_POINTS // 2, dtype=int).tolist()
    return np.concatenate([db.get(item.id, start, start + _EXCERPT).values for start in starts])
