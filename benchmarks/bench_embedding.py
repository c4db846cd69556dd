"""Fitting an embedding, embedding items and searching them, against aeon's MiniRocket."""

import faiss
import numpy as np
import pytest
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket

import mtsindex as mts
from benchmarks import workloads
from benchmarks.answers import FLOAT32, K, Neighbours, assert_same_neighbours
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed, timed_warm
from benchmarks.workspace import searching, timed_queries
from reproduce.neighbours import for_aeon

pytestmark = pytest.mark.speed

EMBEDDED_ITEMS = 2_000


@pytest.fixture(scope="module")
def auslan(workspace):
    workspace.workload("auslan")  # skips without the data
    return workloads.public_set("AUSLAN")


def _database(series, labels, threads: int | None) -> mts.Database:
    db = mts.open(None, threads=threads)
    db.add(series, labels=labels)
    return db


@pytest.fixture(scope="module")
def fitted(auslan):
    """Ours and the peer, both fitted to the signs that the workload blends."""
    series, labels = auslan
    with _database(series, labels, None) as db:
        measure = mts.learn_measure(db)
    return measure, MiniRocket(random_state=0).fit(for_aeon(series, workloads.AUSLAN_MEAN_LENGTH))


def _channels_first(items: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(items.transpose(0, 2, 1))


def bench_embedding_search(fitted, workspace, report, benchmark):
    (measure, rocket), signs = fitted, workspace.workload("signs")
    path, work = workspace.database(signs), searching(measure=measure)
    with mts.open(path) as db:
        db.warm(measure)
    index = faiss.IndexFlatL2(measure.dimensions)
    index.add(measure.transform(signs.items))

    def peer(query: tuple[np.ndarray, np.ndarray]) -> Neighbours:
        """It pays for its own features, but searches with our vector so that answers compare."""
        rocket.transform(query[0])
        (squares,), (ids,) = index.search(query[1], K)
        return Neighbours(ids, np.sqrt(squares))

    series, points = _channels_first(signs.queries), measure.transform(signs.queries)
    queries = list(zip(series[:, None], points[:, None], strict=True))
    theirs = timed_warm(peer, queries, warm_up=queries[-1:])
    one = timed_queries(path, work, signs, benchmark=benchmark)
    assert_same_neighbours(one.answers, theirs.answers, FLOAT32)
    report.speed(
        "Embedding `search`, embedding the query included",
        "aeon's MiniRocket, then FAISS IndexFlatL2 on our vectors",
        "signs",
        Target(must=10, aim=30),
        ours=one.seconds,
        slowest=one.slowest,
        theirs=theirs.seconds,
        all_cores=timed_queries(path, work, signs, threads=None).seconds,
    )


def bench_embedding_many_items(fitted, workspace, report, benchmark):
    measure, rocket = fitted
    items = workspace.workload("signs", EMBEDDED_ITEMS).items

    def ours(threads: int | None) -> np.ndarray:
        return measure.transform(items, threads=threads)

    report.speed(
        "`Embedding.transform`",
        "aeon's MiniRocket `transform`",
        f"{EMBEDDED_ITEMS:,} signs",
        Target(must=3, aim=10),
        ours=timed_warm(ours, [1] * ROUNDS, benchmark).seconds,
        theirs=timed_warm(rocket.transform, [_channels_first(items)] * ROUNDS).seconds,
        all_cores=timed_warm(ours, [None] * ROUNDS).seconds,
    )


def bench_learn_measure(auslan, report, benchmark):
    series, labels = auslan
    even = for_aeon(series, workloads.AUSLAN_MEAN_LENGTH)
    MiniRocketClassifier().fit(even[:20], labels[:20])  # compiles its kernels
    theirs = timed(lambda model: model.fit(even, labels), [MiniRocketClassifier(random_state=0)])
    with _database(series, labels, 1) as one, _database(series, labels, None) as every:
        report.speed(
            "`learn_measure`",
            "aeon's MiniRocket with `RidgeClassifierCV`",
            "AUSLAN",
            Target(must=1, aim=3),
            ours=timed_warm(mts.learn_measure, [one] * ROUNDS, benchmark).seconds,
            theirs=theirs.seconds,
            all_cores=timed(mts.learn_measure, [every]).seconds,
        )
