"""Reads EDF and BDF recordings with edfio, for detection.py."""

import warnings
from collections.abc import Iterator
from datetime import date, datetime
from typing import IO, Any

import numpy as np

from mtsindex.errors import Error
from mtsindex.extras import optional
from mtsindex.io.alignment import aligned
from mtsindex.io.records import Context, Record, listing, sample_times
from mtsindex.io.tables.columns import picked

edfio = optional("edfio", "formats")

_NO_DATE = date(1985, 1, 1)  # what the standard puts in an anonymised file


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    data, context.is_table = file.read(), True
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Incomplete data record|.*header indicates [0-9]")
            reader = edfio.read_bdf if data[0] == 0xFF else edfio.read_edf
            record = _record(reader(data, header_encoding="latin-1"), context)
    except Error:
        raise
    except (ValueError, ArithmeticError, LookupError, Warning) as error:
        raise context.error(f"it cannot be read as EDF or BDF: {error}") from error
    yield record


def _record(recording: Any, context: Context) -> Record:
    labels = recording.labels
    if not labels or not recording.num_data_records:
        raise context.error("it has no signals. Leave it out.")
    if recording.reserved[3:] == "+D" and not recording.is_continuous:
        raise context.error("the recording has pauses (EDF+D). Save each stretch as a file.")
    names = [f"{x} {at + 1}" if labels.count(x) > 1 or not x else x for at, x in enumerate(labels)]
    kept = picked(names, len(names), context)
    if "Status" in names and len(kept) > 1 and not context.options.channels:  # BioSemi's triggers
        kept = [at for at in kept if names[at] != "Status"]
    if others := [name for at, name in enumerate(names) if at not in kept]:
        context.remark(f"Left out: {listing(others)}.", always=True)
    try:
        day = recording.startdate
    except edfio.AnonymizedDateError:
        day = _NO_DATE
    start, signals = np.datetime64(datetime.combine(day, recording.starttime)), {}
    clocks: dict[float, Any] = {}
    for at in kept:
        values, rate = recording.signals[at].data, recording.signals[at].sampling_frequency
        if rate not in clocks:
            clocks[rate] = start + sample_times(len(values), rate)
        signals[names[at]] = clocks[rate], values[:, None]
    record = Record(np.empty(0), zoned=False)
    aligned(record, signals, context)
    return record
