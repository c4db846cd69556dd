"""Labels and metadata as arrays.

A segment holds each distinct entry (see `values`) once, in sort order, and for each row the codes
of its entries: the label first, then the metadata as given. A condition on a field is therefore
a few ranges of codes, found by bisection, and only the entries that are looked at get decoded.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mtsstore.arrays import Array, Ragged, offsets_of
from mtsstore.fields.values import Kind, SortKey, Value, decode, in_order, sort_key

Described = tuple[Value, dict[str, Value]]  # a label and metadata

_BYTES_TO_SORT_AN_ENTRY = 320  # the Python objects around its text


class Coded(NamedTuple):
    """Each row's codes, and the entry that a code stands for."""

    codes: Ragged
    entry: Callable[[int], str]

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Coded":
        known: dict[str, int] = {}
        codes = [known.setdefault(entry, len(known)) for row in rows for entry in row]
        offsets = offsets_of([len(row) for row in rows])
        return cls(Ragged(np.array(codes, np.int32), offsets), list(known).__getitem__)


def sorting_bytes(entries: int, text_bytes: int) -> int:
    return entries * _BYTES_TO_SORT_AN_ENTRY + 2 * text_bytes


class FieldsBuilder:
    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._codes: list[Array] = []
        self._lengths: list[Array] = []
        self._text_bytes = self._code_bytes = 0

    @property
    def nbytes(self) -> int:
        return sorting_bytes(len(self._known), self._text_bytes) + self._code_bytes

    def append(self, rows: Coded) -> None:
        # Only entries in use are kept, so those of deleted rows end here.
        used, places = np.unique(rows.codes.data, return_inverse=True)
        known, entries = self._known, list(map(rows.entry, used.tolist()))
        self._text_bytes += len(_bytes("".join(set(entries).difference(known))))
        renumbered = [known.setdefault(entry, len(known)) for entry in entries]
        self._codes.append(np.array(renumbered, np.int32)[places])
        self._lengths.append(np.diff(rows.codes.offsets))
        self._code_bytes += self._codes[-1].nbytes

    def finish(self) -> tuple[Ragged, Ragged]:
        """Each row's codes, and each entry's text."""
        entries = in_order(self._known)
        final = np.empty(len(entries), np.int32)
        final[list(map(self._known.__getitem__, entries))] = np.arange(len(entries))
        self._known.clear()
        texts = list(map(_bytes, entries))
        return (
            Ragged(final[np.concatenate(self._codes)], offsets_of(np.concatenate(self._lengths))),
            Ragged(np.frombuffer(b"".join(texts), np.uint8), offsets_of(list(map(len, texts)))),
        )


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _text(data: bytes | memoryview) -> str:
    return str(data, "utf-8", "surrogatepass")


class Fields:
    """The labels and metadata of one segment."""

    def __init__(self, codes: Ragged, entries: Ragged, damage: Callable[[str], Exception]) -> None:
        text, bounds, count = entries.data.data, entries.offsets.data, len(entries.offsets) - 1

        def entry(code: int) -> str:
            return _text(text[bounds[code] : bounds[code + 1]])

        @lru_cache(maxsize=2048)
        def decoded(code: int) -> tuple[str, Value]:
            try:
                return decode(entry(code))
            except (ValueError, LookupError):
                raise damage("a label or metadata value cannot be read") from None

        @lru_cache(maxsize=2048)
        def described(row_codes: bytes) -> Described:
            metadata = dict(map(decoded, memoryview(row_codes).cast("i")))
            return metadata.pop("label", None), metadata

        self.coded = Coded(codes, entry)
        self.nbytes = sorting_bytes(count, len(text)) + codes.data.nbytes
        self._count, self._decoded, self._described = count, decoded, described
        # Indexing a memoryview gives Python integers, several times faster than NumPy does.
        self._codes, self._offsets = codes.data.data, codes.offsets.data

    def __len__(self) -> int:
        return self._count

    def labels_at(self, rows: Array) -> list[Value]:
        if not self._count:
            return [None] * len(rows)
        labels: list[Value] = []
        for row in np.asarray(rows).tolist():
            start, stop = self._offsets[row], self._offsets[row + 1]
            field, value = self._decoded(self._codes[start]) if start < stop else ("", None)
            labels.append(value if field == "label" else None)
        return labels

    def metadata_at(self, rows: Array) -> list[dict[str, Value]]:
        return [dict(metadata) for _, metadata in self.shared_at(rows)]

    def of_row(self, row: int) -> Described:
        ((label, metadata),) = self._shared([row])
        return label, dict(metadata)

    def shared_at(self, rows: Array) -> list[Described]:
        """Rows with the same entries may share one dict, so copy it before anyone can change it."""
        return self._shared(np.asarray(rows).tolist())

    def _shared(self, rows: list[int]) -> list[Described]:
        codes, offsets, described = self._codes, self._offsets, self._described
        return [described(codes[offsets[row] : offsets[row + 1]].tobytes()) for row in rows]

    def sort_key(self, place: int) -> SortKey:
        return sort_key(*self._decoded(place))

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
            field = self._decoded(stop)[0]
            start = bisect_left(places, (field, Kind.MISSING + 1), key=self.sort_key)
            stop = bisect_left(places, (field, len(Kind)), key=self.sort_key)
            if used[start:stop].any():
                yield field
