"""The stated limits on one series. Past any of them, it is refused at once."""

from mtsindex.errors import InputError

MAX_CHANNELS = 4096  # an item's covariance grows with the square of this
MAX_VALUES = 2**31 - 1
MAX_MAGNITUDE = 1e100  # sums of squares must stay finite in float64


def check_size(steps: int, channels: int, what: str) -> None:
    """Refuse a series that is empty or too large, by its shape alone."""
    if not steps or not channels:
        raise InputError(
            f"{what} is empty: its shape is ({steps}, {channels}). "
            "A series needs at least one step and one channel."
        )
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{what} has {channels:,} channels, and the limit is {MAX_CHANNELS:,}. "
            "A series is (time, channel): if this one is (channel, time), transpose it."
        )
    if steps * channels > MAX_VALUES:
        raise InputError(
            f"{what} has {steps * channels:,} values, and the limit is {MAX_VALUES:,}. "
            "Split it into shorter series."
        )
