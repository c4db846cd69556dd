"""Small text tables with known values, for the tests of reading."""

import io

import numpy as np

import mtsindex as mts

AB = np.random.default_rng(0).normal(size=(12, 2)).round(2)


def table(head, row, rows=range(12)):
    """`late` counts the rows too, but with one sample missing."""
    cells = (
        {"n": n, "late": n + (n > 6), "hour": (n + 15) % 24, "a": AB[n, 0], "b": AB[n, 1]}
        for n in rows
    )
    return head + "".join(row.format(**each, flag=int(each["n"] > 8)) + "\n" for each in cells)


def read(text, **options):
    return mts.read(io.StringIO(text), **options)


def folder(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
