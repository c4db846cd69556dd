"""Reads and writes the .ts of aeon and sktime. An export's notes are comments at the top."""

import json
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import IO, Any

import numpy as np

from mtsindex.errors import InputError
from mtsindex.io.formats.exports import EXPORT_KEY, Group, Staged, names_of, restored, to_json
from mtsindex.io.formats.series_lines import Case, Lines, data_lines, parse, target
from mtsindex.io.records import Context, Record, composed, spool
from mtsindex.io.tables.cells import pa, pc, strings
from mtsindex.io.tables.times import TimeParser
from mtsindex.runtime.arrays import Array

_NOTE = f"#{EXPORT_KEY} "
_UNQUOTABLE = re.compile(r"[\s:,\ud800-\udfff]")
_PAIR = re.compile(r"\(([^(),]*),([^(),]*)\)")
_BETWEEN_CHANNELS = re.compile(r"(?<=\))\s*:")


def read(text: IO[str], context: Context) -> Iterator[Record]:
    with ExitStack() as stack:
        tags: dict[str, list[str]] = {}
        notes = None
        for done, line in enumerate(text, 1):  # noqa: B007 (the data's lines count on from it)
            if line.startswith(_NOTE):
                notes = notes or stack.enter_context(spool())
                notes.write(line.removeprefix(_NOTE).encode())
            elif line.lstrip().startswith("@"):
                tag, *words = line.split()
                if tag.lower() == "@data":
                    break
                tags[tag.lower()] = words
        else:
            raise context.error("it has no @data line. Add one above the first series.")
        reader = _Reader(tags, context)
        chunks = data_lines(text, done)
        yield from reader.exported(chunks, notes) if notes else reader.records(chunks)


class _Reader:
    def __init__(self, tags: dict[str, list[str]], context: Context) -> None:
        on = {tag for tag, words in tags.items() if words and words[0].lower() == "true"}
        self._context, self._timed = context, "@timestamps" in on
        self._has_target, self._has_class = "@targetlabel" in on, "@classlabel" in on
        self._classes = {composed(word).lower() for word in tags.get("@classlabel", [])[1:]}
        self._time_parser = TimeParser(context)
        counts = {
            tag: int(words[0]) for tag, words in tags.items() if words and words[0].isdecimal()
        }
        self._steps = counts.get("@serieslength") if "@equallength" in on else None
        self._channels = 1 if "@univariate" in on else counts.get("@dimensions")

    def records(self, chunks: Iterator[Lines]) -> Iterator[Record]:
        done = 0
        for lines in chunks:
            cases = [self._case(*line) for line in lines]
            times = [*map(self._take_times, cases)] if self._timed else None
            series, zoned = parse(cases, self._context), self._time_parser.zoned
            if not self._all_fit_header(cases, series):
                for case, values in zip(cases, series, strict=True):
                    self._check_against_header(case, values)
            for at, values in enumerate(series):
                clock = times[at][: len(values)] if times else None
                yield Record(values, done + at, False, cases[at].label, {}, clock, None, zoned)
            done += len(series)
        if not done:
            raise self._context.error("it has no series. Leave it out.")

    def exported(self, chunks: Iterator[Lines], notes: IO[bytes]) -> Iterator[Record]:
        notes.seek(0)
        names = names_of(notes.readline(), self._context)
        for lines in chunks:
            series = parse([self._case(*line) for line in lines], self._context, cut_padding=False)
            for (number, line), values in zip(lines, series, strict=True):
                try:
                    note = json.loads(notes.readline())
                    if note["crc"] != zlib.crc32(line.encode()):
                        raise ValueError("the note is another line's")
                    record = restored(note, values, np.array(note["clock"], np.int64), names)
                except (ValueError, LookupError, TypeError, zlib.error) as error:
                    raise self._edited(f"line {number}") from error
                yield record
        if notes.readline():
            raise self._edited("at its end")

    def _all_fit_header(self, cases: list[Case], series: list[Array]) -> bool:
        """A quick test for a whole chunk, whose series have the same number of channels."""
        labels = {str(label).lower() for label in {case.label for case in cases}}
        return (
            self._channels in (None, series[0].shape[1])
            and (self._steps is None or set(map(len, series)) == {self._steps})
            and (not self._classes or labels <= self._classes)
        )

    def _check_against_header(self, case: Case, values: Array) -> None:
        steps, channels = values.shape
        if self._steps not in (None, steps):  # its padding was cut
            steps = case.channels[0].count(",") + 1
        if self._steps not in (None, steps):
            problem = f"this series has {steps} steps, but @seriesLength is {self._steps}"
        elif self._channels not in (None, channels):
            problem = f"this series has {channels} channels, but the header says {self._channels}"
        elif self._classes and type(case.label) is str and case.label.lower() not in self._classes:
            problem = f"the class {case.label!r:.60} is not among those of @classLabel"
        else:
            return
        raise self._context.error(
            problem + ". Correct the line or the header.", f"line {case.line}"
        )

    def _edited(self, place: str) -> InputError:
        return self._context.error(
            f"the data changed after mtsindex wrote it. Export it again, or remove the "
            f"#{EXPORT_KEY} lines to read only the values and labels.",
            place,
        )

    def _case(self, number: int, line: str) -> Case:
        channels = _BETWEEN_CHANNELS.split(line) if self._timed else line.split(":")
        if not (self._has_target or self._has_class):
            return Case(number, channels, None)
        label = composed(channels.pop().strip())
        if self._has_target:
            return Case(number, channels, target(label, number, self._context))
        if not channels or ("," in label and label.lower() not in self._classes):
            problem = "the label is missing. End the line with a colon and its class."
            raise self._context.error(problem, f"line {number}")
        return Case(number, channels, None if label == "?" else label)

    def _take_times(self, case: Case) -> Array:
        """Remove the times from a case's (time,value) pairs, and return them."""

        def refuse(_: int, problem: str) -> InputError:
            return self._context.error(problem + ".", f"line {case.line}")

        clocks = []
        for at, channel in enumerate(case.channels):
            pairs = _PAIR.findall(channel)
            if not pairs or _PAIR.sub("", channel).strip(", \t"):
                raise refuse(0, "with @timeStamps true, write each step as (time,value)")
            clocks.append([time.strip() for time, _ in pairs])
            case.channels[at] = ",".join(value for _, value in pairs)
        if not clocks or any(clock != clocks[0] for clock in clocks):
            raise refuse(0, "its channels have different times. Resample them to the same times")
        return self._time_parser.times(strings(clocks[0]), refuse)


def write(staged: Staged, file: IO[bytes]) -> None:
    is_target = bool(staged.labels) and all(type(label) is float for label in staged.labels)
    labelled = any(label is not None for label in staged.labels)
    file.write(f"{_NOTE}{staged.heading()}\n".encode())
    tokens, has_gaps = list(map(_token, staged.labels)), False
    with spool() as data:
        for group in staged.groups():
            has_gaps = has_gaps or bool(np.isnan(group.values).any())
            lines = _lines(group, tokens[group.items] if labelled else None)
            data.write(b"\n".join([*lines, b""]))
            file.writelines(_note_lines(group, lines, staged.timed[group.items]))
        equal = len(set(staged.lengths)) == 1
        tags = {
            "problemName": EXPORT_KEY,
            "timeStamps": False,
            "missing": has_gaps,
            "univariate": staged.channels == 1,
            "dimensions": staged.channels,
            "equalLength": equal,
            **({"seriesLength": staged.lengths[0]} if equal else {}),
        }
        header = [f"@{tag} {str(value).lower()}" for tag, value in tags.items()]
        if is_target:
            header.append("@targetLabel true")
        else:
            classes = " ".join(dict.fromkeys(tokens))
            header.append(f"@classLabel true {classes}" if labelled else "@classLabel false")
        file.write("\n".join([*header, "@data", ""]).encode())
        data.seek(0)
        shutil.copyfileobj(data, file)


def _lines(group: Group, labels: list[str] | None) -> list[bytes]:
    """The data line of each item. One cast turns all their numbers into text."""
    channels = group.values.shape[1]
    runs = [group.values[start:stop].T for start, stop in pairwise(group.edges.tolist())]
    text = pa.array(np.concatenate(runs, axis=None)).cast(pa.large_string())
    comma, colon = strings([",", ":"])
    steps = np.diff(group.edges).repeat(channels)
    for sizes, mark in ((steps, comma), ([channels] * len(runs), colon)):
        lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), text)
        text = pc.binary_join(lists, mark)
    if labels is not None:
        text = pc.binary_join_element_wise(text, strings(labels), colon)
    return list(text.cast(pa.large_binary()).to_pylist())


def _note_lines(group: Group, lines: list[bytes], timed: list[bool]) -> Iterator[bytes]:
    """The notes as comment lines, each with its data line's checksum and its times added."""
    prefix, spans = _NOTE.encode(), pairwise(group.edges.tolist())
    for note, line, has_times, span in zip(group.notes, lines, timed, spans, strict=True):
        clock = to_json(group.times[slice(*span)].tolist()).encode() if has_times else b"[]"
        yield b'%s%s,"crc":%d,"clock":%s}\n' % (prefix, note[:-1], zlib.crc32(line), clock)


def _token(label: Any) -> str:
    """A label as other readers can take it: the format cannot quote spaces, colons or commas."""
    return "?" if label is None else _UNQUOTABLE.sub("_", str(label)) or "_"
