"""Run `compare` on every labelled multichannel set, and on the EEG set by subject too."""

from collections.abc import Iterator
from pathlib import Path

import mtsindex as mts
from reproduce import command, datasets

EEG = "EEGAlcoholism100"
SETS = (
    "AUSLAN",
    "ArticularyWordRecognition",
    "BasicMotions",
    "CMUGait",
    "Epilepsy",
    "JapaneseVowels",
    "NATOPS",
    EEG,
)
COLUMNS = ("Eros()", "LogEuclidean()", "DTW()", "Euclidean()", "SPCA()", "WSSVD()")


def comparisons(folder: Path, names: list[str]) -> Iterator[tuple[str, mts.Comparison]]:
    for name in names:
        series, labels, _ = datasets.load(folder, name)
        fields = {"subject": datasets.column(folder, name, "subjects")} if name == EEG else {}
        with command.database(series, labels, **fields) as db:
            yield name, mts.compare(db, queries="all")
            if fields:
                yield f"{name}, by subject", mts.compare(db, group="subject", queries="all")


def tables(folder: Path, names: list[str]) -> Iterator[str]:
    results = {}
    for name, comparison in comparisons(folder, names):
        results[name] = comparison
        yield f"## {name}\n\n```\n{comparison}\n```\n"
    heading = ["Set", *(column.removesuffix("()") for column in COLUMNS), "Winner", "Its figure"]
    for title, score in (("Mean precision", "mean_precision"), ("1-NN error", "error")):
        rows = [
            [
                name,
                *(getattr(comparison[column].scores, score) for column in COLUMNS),
                f"`{comparison[0].name}`",
                getattr(comparison[0].scores, score),
            ]
            for name, comparison in results.items()
        ]
        yield command.table(title, heading, rows)


if __name__ == "__main__":
    folder, out, names = command.arguments(__doc__, SETS)
    command.report(out / "measures.md", tables(folder, names))
