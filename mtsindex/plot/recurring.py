"""`plot.motifs`: each motif's shape, and where it occurs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex.plot.drawing import expect, in_rows, label_rows, new_axes, normalized, short_text
from mtsindex.plot.results import compared_channels, matches
from mtsindex.series.inputs.options import whole_number

_MOST_SHAPES = 20  # occurrences that are drawn over each other


def motifs(db: mts.Database, found: Sequence[mts.Matches], count: int = 4) -> Any:
    """A row for each of the first `count` results of `mts.motifs`. It returns (row, 2) axes.

    On the left its occurrences lie over each other, normalised as they were compared. On the right
    they are shaded on the recording that has the first.

    >>> axes = plot.motifs(db, mts.motifs(db, 12, k=2))
    """
    if isinstance(found, Sequence) and not found:
        raise mts.InputError("There are no motifs to draw.")
    expect(found if isinstance(found, list | tuple) else [None], mts.Matches, "a list of motifs")
    whole_number("count", count, 1)
    shown = found[:count]
    channels, names = compared_channels(db, shown[0].measure)
    height = len(shown) * (1.7 + 0.3 * len(channels))
    axes = new_axes(12, height, nrows=len(shown), ncols=2, squeeze=False, width_ratios=[1, 3.5])
    for number, ((left, right), motif) in enumerate(zip(axes, shown, strict=True), 1):
        matches(db, motif, 1, axes=[right])
        shapes = normalized(_occurrences(db, motif)[:, :, channels], motif.measure.normalize)
        heights = in_rows(shapes, shapes)
        left.plot(heights[:, 1:].reshape(len(shapes), -1), color="C1", alpha=0.6, linewidth=0.7)
        left.plot(heights[:, 0], color="black", linewidth=0.9)
        left.set_title(f"Motif {number}: {len(motif):,} occurrences", loc="left", pad=14)
        label_rows(left, names)
        left.set(xlabel="Step", xlim=(0, len(shapes) - 1))
    return axes


def _occurrences(db: mts.Database, motif: mts.Matches) -> Any:
    """The values of the nearest ones, as (step, occurrence, channel)."""
    cut = []
    for id, start, stop, *_ in motif[:_MOST_SHAPES]:
        cut.append(db.get(id, start, stop).values)
        if len(cut[-1]) < stop - start:
            changed = f"Item {short_text(id)} has changed since the search. Search again."
            raise mts.InputError(changed)
    return np.stack(cut, axis=1, dtype=np.float64)
