"""What `search --explain` adds to the table and to the JSON."""

from typing import Any

import mtsindex as mts

COLUMNS = ("channels", "steps")
_MOST_CHANNELS = 3  # in a row of the table


def cells(why: "mts.Explanation") -> tuple[str | None, str | None]:
    """The channels with the largest shares, and the stretch that holds half of the distance."""
    channels = ", ".join(f"{name} {share:.0%}" for name, share in why.ranked()[:_MOST_CHANNELS])
    stretch = why.main_steps()
    return channels or None, stretch and f"{stretch[0]}:{stretch[1]}"


def as_json(why: "mts.Explanation") -> dict[str, Any]:
    return {
        "exact": why.exact,
        "channels": dict(zip(map(str, why.names), why.channels.tolist(), strict=True)),
        "steps": None if why.steps is None else why.steps.tolist(),
    }
