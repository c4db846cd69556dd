"""Limits on input, and the sizes at which the store seals, merges and caches."""

from dataclasses import dataclass

MAX_ID_LENGTH = 256
MAX_FIELDS = 1024
MAX_FIELD_TEXT = 65_536  # characters in one item's label and metadata, names included
MAX_INTEGER_BITS = 1024
MAX_FILTER_DEPTH = 32

CHUNK_BYTES = 8 << 20  # bulk data moves in chunks this large, to bound memory and Ctrl-C's delay


@dataclass(frozen=True)
class Limits:
    """Internal sizes. They change the cost and never an answer; tests make them tiny."""

    segment_rows: int = 1 << 18
    segment_bytes: int = 4 << 30
    segment_field_bytes: int = 128 << 20  # memory for sorting distinct labels and metadata
    unsealed_rows: int = 256
    unsealed_bytes: int = 4 << 20
    small_merge_rows: int = 1 << 15  # the most that a small write merges: about 0.15 s of work,
    small_merge_bytes: int = 48 << 20  # and as much again for the next search to build its cache
    small_cache_bytes: int = 4 << 20  # a derived result up to this size stays in memory
    small_cache_total: int = 256 << 20
    large_cache_total: int = 2 << 30  # or `large_cache_ratio` times the data, if that is more
    large_cache_ratio: int = 4

    def fullness(self, rows: int, column_bytes: int, field_bytes: int) -> float:
        """How full a segment with these contents is; 1 is full."""
        return max(
            rows / self.segment_rows,
            column_bytes / self.segment_bytes,
            field_bytes / self.segment_field_bytes,
        )

    def fits_unsealed(self, rows: int, nbytes: int) -> bool:
        return rows < self.unsealed_rows and nbytes < self.unsealed_bytes
