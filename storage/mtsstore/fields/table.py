"""A segment's labels and metadata: segments/build.py writes them, and segment.py reads them.

A segment holds each distinct entry once, sorted; an entry's *code* is its place in that order.
Each row lists its codes: the label first, then the metadata as given. A condition on a field is
therefore a few ranges of codes, found by bisection, and only the entries looked at get decoded.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.fields.values import Kind, SortKey, Value, decode, sort_entries, sort_key

LabelAndMetadata = tuple[Value, dict[str, Value]]

_BYTES_TO_SORT_AN_ENTRY = 320  # the Python objects around its text


class CodedFields(NamedTuple):
    """Each row's codes, and their entries. Codes follow the sorted order only in a segment."""

    codes: Ragged
    entry: Callable[[int], str]


def _memory_to_sort(entries: int, text_bytes: int) -> int:
    return entries * _BYTES_TO_SORT_AN_ENTRY + 2 * text_bytes


class FieldTableBuilder:
    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._codes: list[Array] = []
        self._lengths: list[Array] = []
        self._text_bytes = self._code_bytes = 0

    @property
    def nbytes(self) -> int:
        return _memory_to_sort(len(self._known), self._text_bytes) + self._code_bytes

    def append(self, rows: CodedFields) -> None:
        # Only entries in use are kept, so those of deleted rows are dropped.
        used, places = np.unique(rows.codes.data, return_inverse=True)
        known, entries = self._known, list(map(rows.entry, used.tolist()))
        self._text_bytes += len(_utf8("".join(set(entries).difference(known))))
        renumbered = [known.setdefault(entry, len(known)) for entry in entries]
        self._codes.append(np.array(renumbered, np.int32)[places])
        self._lengths.append(np.diff(rows.codes.offsets))
        self._code_bytes += self._codes[-1].nbytes

    def finish(self) -> tuple[Ragged, Ragged]:
        """Each row's codes, and each entry's text."""
        entries = sort_entries(self._known)
        final = np.empty(len(entries), np.int32)
        final[list(map(self._known.__getitem__, entries))] = np.arange(len(entries))
        self._known.clear()
        texts = list(map(_utf8, entries))
        return (
            Ragged(final[np.concatenate(self._codes)], offsets_of(np.concatenate(self._lengths))),
            Ragged(np.frombuffer(b"".join(texts), np.uint8), offsets_of(list(map(len, texts)))),
        )


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


class FieldTable:
    """The labels and metadata of one segment."""

    def __init__(self, codes: Ragged, entries: Ragged, damage: Callable[[str], Exception]) -> None:
        text, bounds, count = entries.data.data, entries.offsets.data, len(entries.offsets) - 1

        def entry(code: int) -> str:
            return str(text[bounds[code] : bounds[code + 1]], "utf-8", "surrogatepass")

        @lru_cache(maxsize=2048)
        def decode_entry(code: int) -> tuple[str, Value]:
            try:
                return decode(entry(code))
            except (ValueError, LookupError):
                raise damage("a label or metadata value cannot be read") from None

        @lru_cache(maxsize=2048)
        def decode_row(row_codes: bytes) -> LabelAndMetadata:
            metadata = dict(map(decode_entry, memoryview(row_codes).cast("i")))
            return metadata.pop("label", None), metadata

        self.coded, self.entries = CodedFields(codes, entry), entries
        self.nbytes = _memory_to_sort(count, len(text)) + codes.data.nbytes
        self._count, self._decode_entry, self._decode_row = count, decode_entry, decode_row
        # Indexing a memoryview gives Python integers, several times faster than NumPy does.
        self._codes, self._offsets = codes.data.data, codes.offsets.data

    @classmethod
    def of(cls, rows: CodedFields, damage: Callable[[str], Exception]) -> "FieldTable":
        """A table in memory, from codes that are not in sorted order."""
        builder = FieldTableBuilder()
        builder.append(rows)
        return cls(*builder.finish(), damage)

    def __len__(self) -> int:
        return self._count

    def labels_at(self, rows: Array) -> list[Value]:
        if not self._count:
            return [None] * len(rows)
        labels: list[Value] = []
        for row in np.asarray(rows).tolist():
            start, stop = self._offsets[row], self._offsets[row + 1]
            field, value = self._decode_entry(self._codes[start]) if start < stop else ("", None)
            labels.append(value if field == "label" else None)
        return labels

    def of_row(self, row: int) -> LabelAndMetadata:
        codes = self._codes[self._offsets[row] : self._offsets[row + 1]]
        label, metadata = self._decode_row(codes.tobytes())
        return label, dict(metadata)

    def entries_of(self, row: int) -> list[str]:
        return list(map(self.coded.entry, self._codes[self._offsets[row] : self._offsets[row + 1]]))

    def uncopied_fields(self, rows: Array) -> list[LabelAndMetadata]:
        """Rows with the same entries may share one dict, so copy it before anyone can change it."""
        codes, offsets, decode_row = self._codes, self._offsets, self._decode_row
        listed = np.asarray(rows).tolist()
        return [decode_row(codes[offsets[row] : offsets[row + 1]].tobytes()) for row in listed]

    def sort_key(self, place: int) -> SortKey:
        return sort_key(*self._decode_entry(place))

    def rows_with(self, chosen: Array) -> Array:
        """Turn a mask over the entries of one field into one over rows."""
        codes, offsets = self.coded.codes
        hits = chosen.take(codes)
        mask = np.zeros(len(offsets) - 1, bool)
        mask[offsets.searchsorted(np.flatnonzero(hits), "right") - 1] = True
        return mask

    def names(self, live: Array | None) -> Iterator[str]:
        """The fields in which some live row has a value."""
        codes, offsets = self.coded.codes
        used = np.zeros(self._count, bool)
        used[codes if live is None else codes[np.repeat(live, np.diff(offsets))]] = True
        places, stop = range(self._count), 0
        while stop < self._count:
            field = self._decode_entry(stop)[0]
            start = bisect_left(places, (field, Kind.MISSING + 1), key=self.sort_key)
            stop = bisect_left(places, (field, len(Kind)), key=self.sort_key)
            if used[start:stop].any():
                yield field
