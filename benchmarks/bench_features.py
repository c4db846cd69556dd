"""Each feature through each interface that has it, on a small and a large generated input.

A job gives a function for each interface. It takes the turn, 0 to warm up and 1 to be timed, and
returns an answer on which all must agree. All work on all cores. Python and the command line open
the database each time; the command runs in this process, so add a process's start to its time.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat, wavfile

import mtsindex as mts
import mtsindex.dask
from benchmarks.answers import K
from benchmarks.interfaces import command, page_of
from benchmarks.report import duration
from benchmarks.timing import LONG_SECONDS, timed, timed_warm
from mtsindex.measures.registry import measure_from_whole_json
from mtsindex.sklearn import EmbeddingTransformer, NearestNeighbors

pytestmark = pytest.mark.wide

SIZES = {"small": (300, 4_000), "large": (30_000, 400_000)}  # items, and steps of the log
INTERFACES = "Python", "Command line", "scikit-learn", "Page", "Dask"
START = np.datetime64("2025-02-01T00:00:00")
CLASSES, WINDOW, BATCH = 6, 48, 100
LOG = {"item": '"log"', "channels": [0, 1, 2], "count": 3}  # as the page names it in a job

Job = dict[str, Callable]


class Inputs:
    """Labelled items with a fitted default measure and a time each, and a log at 1 Hz."""

    def __init__(self, folder: Path, items: int, steps: int, stack: ExitStack) -> None:
        rng, self.folder, self.steps = np.random.default_rng(31), folder, steps
        labels = rng.integers(CLASSES, size=items + 2 * BATCH)
        drift = rng.normal(0, 0.3, (CLASSES, 80, 5))[labels]
        series = rng.normal(drift).cumsum(axis=1).astype(np.float32)
        self.series, self.labels = series[:items], labels[:items]
        self.batches = np.split(series[items:], 2)
        self.query_files = [folder / f"queries-{turn}.npy" for turn in (0, 1)]
        for file, batch in zip(self.query_files, self.batches, strict=True):
            np.save(file, batch)
        self.items, self.log = folder / "items.mts", folder / "log.mts"
        with mts.open(self.items) as db:
            clocks = START + np.arange(items * 80).reshape(items, 80)
            db.add(self.series, labels=self.labels, times=clocks)
        command("learn-measure", self.items, "--set-default")

        cycles = np.sin(np.arange(steps)[:, None] / [9.0, 23.0, 41.0])
        self.values = (cycles + rng.normal(0, 0.2, cycles.shape)).round(4)
        self.values[-100:-70] += 3  # for the detector to flag
        self.frame = pd.DataFrame(self.values, columns=[*"xyz"])
        self.frame.insert(0, "time", START + np.arange(steps))
        self.csv = folder / "log.csv"
        self.frame.to_csv(self.csv, index=False)
        with mts.open(self.log) as db:
            db.add([self.values], ids=["log"], times=[self.frame.time], channel_names=[*"xyz"])
        self.items_page, self.log_page = (
            stack.enter_context(page_of(stack.enter_context(mts.open(path, readonly=True))))
            for path in (self.items, self.log)
        )

    def new_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder)) / "new.mts"

    def copies(self, path: Path) -> list[Path]:
        """One for Python to change, and one for the command line."""
        return [shutil.copytree(path, self.new_path()) for _ in range(2)]


def on(path: Path, work: Callable) -> Callable:
    def call(turn: int):
        with mts.open(path) as db:
            return work(db, turn)

    return call


def ids_of(found: list[mts.Hits]) -> list:
    return [hits.ids.tolist() for hits in found]


def starts_of(rows: list[dict]) -> list[int]:
    return [row["start"] for row in rows]


def learn_measure(x: Inputs, _client) -> Job:
    def by_command(turn):
        command("learn-measure", x.items, "--seed", turn, "--save", file := x.new_path())
        return measure_from_whole_json(json.loads(file.read_text())["measure"]).dimensions

    def by_estimator(turn):
        model = EmbeddingTransformer(random_state=turn, n_jobs=-1)
        return model.fit(x.series, x.labels).measure_.dimensions

    python = on(x.items, lambda db, turn: mts.learn_measure(db, seed=turn).dimensions)
    return {"Python": python, "Command line": by_command, "scikit-learn": by_estimator}


def tune(x: Inputs, _client) -> Job:
    ours, its = x.copies(x.items)
    return {
        "Python": on(ours, lambda db, _: len(mts.tune(db).rows)),
        "Command line": lambda _: len(command("tune", its)[0]["rows"]),
    }


def _searches(x: Inputs, client, **during) -> Job:
    flags = [word for name, time in during.items() for word in (f"--{name}", time)]

    def by_command(turn):
        results = command("search", x.items, x.query_files[turn], *flags)[0]["results"]
        return [[hit["id"] for hit in each["hits"]] for each in results]

    def by_dask(turn):
        return ids_of(mts.dask.search_many(client, x.items, x.batches[turn], **during))

    python = on(x.items, lambda db, turn: ids_of(db.search_many(x.batches[turn], **during)))
    return {"Python": python, "Command line": by_command, "Dask": by_dask}


def embedding_batch(x: Inputs, client) -> Job:
    with mts.open(x.items) as db:
        model = NearestNeighbors(K, measure=db.default_measure, n_jobs=-1).fit(x.series)
    by_estimator = {"scikit-learn": lambda turn: model.kneighbors(x.batches[turn])[1].tolist()}
    return _searches(x, client) | by_estimator


def embedding_search(x: Inputs, _client) -> Job:
    def by_page(turn):
        return [int(hit["key"]) for hit in x.items_page.search({"item": str(turn)}, "own")["hits"]]

    def by_command(turn):
        return [
            hit["id"] for hit in command("search", x.items, "--id", turn)[0]["results"][0]["hits"]
        ]

    python = on(x.items, lambda db, turn: db.search(db.get(turn)).ids.tolist())
    return {"Python": python, "Command line": by_command, "Page": by_page}


def search_since(x: Inputs, client) -> Job:
    return _searches(x, client, since=START + 40 * len(x.series))


def find_since(x: Inputs, client) -> Job:
    since, until = START + x.steps // 2, START + x.steps - 10
    patterns = [x.values[turn * WINDOW :][:WINDOW] for turn in (0, 1)]
    options = {"since": since, "until": until, "k": 3}

    def by_command(turn):
        pattern = "--id", "log", "--steps", f"{turn * WINDOW}:{(turn + 1) * WINDOW}"
        found = command("find", x.log, *pattern, "-k", 3, "--since", since, "--until", until)
        return starts_of(found[0]["matches"])

    def by_page(turn):
        stretch = {"start": turn * WINDOW, "stop": (turn + 1) * WINDOW}
        during = {"since": str(since), "until": str(until)}
        return starts_of(x.log_page.job(kind="find", **LOG, **stretch, **during))

    return {
        "Python": on(x.log, lambda db, turn: db.find(patterns[turn], **options).starts.tolist()),
        "Command line": by_command,
        "Page": by_page,
        "Dask": lambda turn: mts.dask.find(
            client, x.log, patterns[turn], **options
        ).starts.tolist(),
    }


def mining(kind: str, x: Inputs, client) -> Job:
    """In the last tenth of the log. The answer is where the first result starts."""
    since = START + x.steps * 9 // 10

    def first(found):
        return found[0][0] if kind == "motifs" else found[0]

    def by_python(db, turn):
        return first(getattr(mts, kind)(db, WINDOW + turn, since=since)).start

    def by_command(turn):
        return first(command(kind, x.log, WINDOW + turn, "--since", since)[0][kind])["start"]

    def by_page(turn):
        return x.log_page.job(kind=kind, **LOG, length=WINDOW + turn, since=str(since))[0]["start"]

    def by_dask(turn):
        return first(getattr(mts.dask, kind)(client, x.log, WINDOW + turn, since=since)).start

    python = on(x.log, by_python)
    return {"Python": python, "Command line": by_command, "Page": by_page, "Dask": by_dask}


def detector(piped: bool, x: Inputs, _client) -> Job:
    """Learns from the first quarter of the log. The answer is where the worst interval starts."""
    normal, rows = x.steps // 4, x.csv.read_bytes()

    def worst(intervals: list[dict], score: str = "score") -> int:
        return max(intervals, key=lambda each: each[score])["start"]

    def by_python(db, turn):
        found = mts.Detector(db, until=START + normal + turn).score(mts.read(x.csv).series[0])
        return worst([each._asdict() for each in found.intervals])

    def by_command(turn):
        words = "detect", x.log, "--until", START + normal + turn
        if piped:
            return worst(command(*words, stdin=rows))
        return worst(command(*words, x.csv)[0]["recordings"][0]["intervals"])

    def by_page(turn):
        return worst(x.log_page.job(kind="flags", **LOG, start=0, stop=normal + turn), "value")

    job = {"Python": on(x.log, by_python), "Command line": by_command}
    return job if piped else job | {"Page": by_page}


def append(piped: bool, x: Inputs, _client) -> Job:
    (ours, its), rows = x.copies(x.log), x.csv.read_bytes()

    def by_python(db, turn):
        read = mts.read(x.csv)
        db.append(f"new {turn}", read.series[0], times=read.times[0])
        return next(db.listing({"id": f"new {turn}"})).steps

    def by_command(turn):
        return command("append", its, f"new {turn}", "-" if piped else x.csv, stdin=rows)[0][
            "steps"
        ]

    return {"Python": on(ours, by_python), "Command line": by_command}


def trim(x: Inputs, _client) -> Job:
    ours, its = x.copies(x.log)
    cuts = START + x.steps // 4, START + x.steps // 2

    def by_command(turn):
        return command("trim", its, "log", "--until", cuts[turn], "--yes")[0]["dropped"]

    python = on(ours, lambda db, turn: db.trim("log", until=cuts[turn]))
    return {"Python": python, "Command line": by_command}


def update(x: Inputs, _client) -> Job:
    ours, its = x.copies(x.items)

    def by_command(turn):
        words = "update", its, "--where", f"label={turn}", "--set", "seen=true", "--yes"
        return command(*words)[0]["updated"]

    python = on(ours, lambda db, turn: db.update(where={"label": turn}, metadata={"seen": True}))
    return {"Python": python, "Command line": by_command}


WRITERS = {
    "csv": lambda x, file: shutil.copy(x.csv, file),
    "edf": lambda x, file: edfio.Edf(
        [edfio.EdfSignal(x.frame[name].to_numpy(), 100, label=name) for name in "xyz"]
    ).write(file),
    "wav": lambda x, file: wavfile.write(file, 8000, x.values.astype(np.float32)),
    "mat": lambda x, file: savemat(file, {"values": x.values}),
    "jsonl": lambda x, file: x.frame.to_json(file, orient="records", lines=True, date_format="iso"),
    "xlsx": lambda x, file: x.frame[: x.steps // 10].to_excel(file, index=False),
}


def load(form: str, x: Inputs, client) -> Job:
    """The page takes the file as a query, and searches with it too."""
    WRITERS[form](x, file := x.folder / f"recording.{form}")

    def into_a_new_database(loading: Callable, _turn) -> int:
        loading(path := x.new_path())
        with mts.open(path) as db:
            return len(db)

    def by_python(path):
        with mts.open(path) as db:
            mts.load(db, file)

    loaders = {
        "Python": by_python,
        "Command line": lambda path: command("load", path, file),
        "Dask": lambda path: mts.dask.load(client, path, file),
    }
    job = {name: partial(into_a_new_database, each) for name, each in loaders.items()}
    return job | {"Page": lambda _: len(x.log_page.search({}, "Eros", file)["hits"])}


JOBS = {
    "`learn_measure`": learn_measure,
    "`tune`": tune,
    "Embedding `search`": embedding_search,
    f"Embedding search, {BATCH} queries": embedding_batch,
    "The same `since` halfway": search_since,
    "`find`, `since` halfway": find_since,
    "`motifs` in the last tenth": partial(mining, "motifs"),
    "`discords` in the last tenth": partial(mining, "discords"),
    "`Detector`, fit and score": partial(detector, False),
    "The same, piped": partial(detector, True),
    "`append` of the log as CSV": partial(append, False),
    "The same `append`, piped": partial(append, True),
    "`trim`": trim,
    "`update` of one label's items": update,
    **{f"`load` of .{form}": partial(load, form) for form in WRITERS if form != "xlsx"},
    "`load` of .xlsx, a tenth of the log": partial(load, "xlsx"),
}


@pytest.fixture(scope="module")
def inputs(workspace):
    with ExitStack() as stack:
        folders = (stack.enter_context(workspace.scratch()).parent for _ in SIZES)
        yield [Inputs(next(folders), *size, stack) for size in SIZES.values()]


@pytest.mark.parametrize("name", JOBS)
def bench_features(report, client, inputs, name):
    seconds, slow = {interface: [] for interface in INTERFACES}, False
    for each in inputs:
        # A long job has loaded its kernels on the small input, and needs no other warm-up.
        once = timed if slow else partial(timed_warm, warm_up=[0])
        runs = {interface: once(call, [1]) for interface, call in JOBS[name](each, client).items()}
        slow = runs["Python"].seconds > LONG_SECONDS
        for interface, run in runs.items():
            assert run.answers == runs["Python"].answers, interface
            seconds[interface].append(duration(run.seconds))
    cells = {interface: " / ".join(taken) for interface, taken in seconds.items()}
    report.add("features-by-interface", {"Job": name}, cells)
