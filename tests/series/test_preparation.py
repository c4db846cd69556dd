"""`channels`, `scale` and `normalize` in every combination, for every measure and kind of query."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mtsindex as mts
from tests.measures.test_spectral_measures import SpectralTwins, assert_every_query_kind_agrees
from tests.support import naive, naive_windows
from tests.support.compare import Twins, answer, assert_nearest
from tests.support.generators import generate

pytestmark = pytest.mark.exactness

NAMES = ["volts", "amps", "bar", "flow", "rpm"]
SIZES = np.array([20, 3, 0.2, 1, 8])
DIVISORS = np.array([17, 2, 0.3, 1, 11])
SLIDING = ["DTW", "Euclidean", "Eros"]
MEASURES = [*SLIDING, "SPCA", "WSSVD", "LogEuclidean"]
COUNT = 40

each_channels = pytest.mark.parametrize("channels", [None, (3, 0, 2), (4, 2, 0, 1, 3)], ids=str)
each_scale = pytest.mark.parametrize("scaled", [False, True])
each_normalize = pytest.mark.parametrize("normalize", [False, "center", True])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A database written in two parts, its items, and a new query."""
    series = [each for each in generate("ragged", 2 * COUNT) if len(each) > 8][: COUNT + 1]
    query, *items = (each * SIZES + 5 for each in series)
    with mts.open(tmp_path_factory.mktemp("prepared") / "db") as db:
        db.add(items[:-3], channel_names=NAMES)
        db.add(items[-3:])
        yield db, items, query


def spellings(name, channels, scaled, normalize):
    """The naive twin, and each way to write the same measure."""
    chosen = list(channels or range(len(NAMES)))
    twins = (Twins if name in SLIDING else SpectralTwins)(
        name, channels=channels, scale=DIVISORS[chosen] if scaled else None, normalize=normalize
    )
    scales = [None]
    if scaled:
        scales = [
            DIVISORS,
            dict(zip(NAMES, DIVISORS, strict=True)),
            pd.Series(DIVISORS, NAMES)[::-1],
        ]
        scales += [DIVISORS[chosen]] * (len(chosen) < len(NAMES))
    choices = [None]
    if channels:
        choices = [channels, [NAMES[at] for at in chosen], [at - len(NAMES) for at in chosen]]
    make = partial(getattr(mts, name), normalize=normalize)
    return twins, [make(channels=choice, scale=scale) for choice in choices for scale in scales]


def forms(series, channels):
    """Each way to give the same series. Frames have their columns in another order."""
    frame = pd.DataFrame(series, columns=NAMES)
    given = [series, frame.iloc[:, ::-1]]
    if channels and len(channels) < len(NAMES):
        given += [series[:, channels], frame.iloc[:, sorted(channels)]]
    return given


@each_normalize
@each_scale
@each_channels
@pytest.mark.parametrize("name", MEASURES)
def test_whole_items(stored, name, channels, scaled, normalize):
    db, items, query = stored
    twins, measures = spellings(name, channels, scaled, normalize)
    measure, scan = measures[-1], twins.scan(items)
    hits = db.search(query, COUNT, measure=measure)
    assert_nearest(hits, scan(query), COUNT, twins.tolerance)
    for each in measures:
        assert answer(db.search(query, COUNT, measure=each)) == answer(hits)
    for form in forms(query, channels):
        assert_every_query_kind_agrees(db, form, answer(hits), measure=measure)
    row = mts.pairwise([query], items, measure=hits.measure)[0]
    assert row[hits.ids].tolist() == hits.distances.tolist()

    nearest = db.pairs(measure=measure, k=3)
    assert_allclose(nearest.distances[:3], np.sort(scan(items[0]))[1:4], **twins.tolerance)
    limit, matrix = np.median(nearest.distances), mts.pairwise(items, items, measure=hits.measure)
    assert nearest.distances.tolist() == np.sort(matrix)[:, 1:4].ravel().tolist()
    close = sorted([first, second] for first, second, _ in db.pairs(measure=measure, within=limit))
    assert close == np.argwhere(np.triu(matrix <= limit, 1)).tolist()


@each_normalize
@each_scale
@each_channels
@pytest.mark.parametrize("name", SLIDING)
def test_windows(name, channels, scaled, normalize):
    rng, steps = np.random.default_rng(0), 12
    recording, pattern = (rng.normal(size=(n, 5)).cumsum(axis=0) * SIZES for n in (60, steps))
    twins, measures = spellings(name, channels, scaled, normalize)
    windows = [recording[at : at + steps] for at in range(len(recording) - steps + 1)]

    def check(matches, item, streamed=False):
        if name == "Eros":  # the weights come from what is stored
            prepared = naive.prepare(item, channels, twins.options["scale"], None, normalize)
            scan = Twins(name, **twins.options, weights=naive.spectrum(prepared).values).scan
        else:
            scan = twins.scan
        distances = scan(windows)(pattern)
        expected = naive_windows.find({0: distances}, steps)
        if streamed:
            starts = naive_windows.stream_starts(distances, steps, np.inf)
            expected = sorted((distances[start], 0, start) for start, _ in starts)
        found = sorted((match.distance, match.id, match.start) for match in matches)
        assert_allclose(found, expected, **twins.tolerance)

    recordings, patterns = mts.open(None), mts.open(None)
    recordings.add([recording], channel_names=NAMES)
    patterns.add([pattern], channel_names=NAMES)
    for form in forms(pattern, channels):
        check(recordings.find(form, None, measure=measures[-1]), recording)
    for form in forms(recording, channels):
        monitor = patterns.monitor(np.inf, measure=measures[-1])
        check([*monitor.push(form[:25]), *monitor.push(form[25:]), *monitor.flush()], pattern, True)


@each_normalize
@each_channels
@pytest.mark.parametrize("name", MEASURES)
def test_units_do_not_matter_under_the_channel_scales(stored, name, channels, normalize):
    _, items, query = stored

    def answers(units):
        db = mts.open(None)
        db.add([item * units for item in items])
        make = getattr(mts, name)
        measure = make(channels=channels, scale=db.channel_scales(), normalize=normalize)
        hits, pairs = db.search(query * units, measure=measure), db.pairs(measure=measure, k=2)
        found = [(hits.ids, hits.distances), (pairs.second, pairs.distances)]
        if name in SLIDING:
            matches = db.find(query[:9] * units, measure=measure)
            found += [(matches.ids, matches.distances), (matches.starts, matches.distances)]
        return found

    changed = answers(np.array([1e-3, 1, 14.5038, 1, 1]))  # kilovolts, and psi
    for (ids, distances), expected in zip(changed, answers(np.ones(5)), strict=True):
        assert ids.tolist() == expected[0].tolist()
        assert_allclose(distances, expected[1], rtol=1e-6, atol=1e-6)
