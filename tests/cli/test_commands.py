"""The command line."""

import csv
import dataclasses
import errno
import io
import os
import re
import stat
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mtsindex as mts
from mtsindex.cli import main
from mtsindex.cli.messages import in_flags
from mtsindex.cli.saving import save_json
from mtsindex.errors import option
from mtsindex.io.options import CHOICES, Options
from tests.support.commands import PROGRAM, answer, csv_text, run

SERIES = np.random.default_rng(0).standard_normal((12, 20, 3)).cumsum(axis=1)
QUERY = SERIES[0] + np.random.default_rng(1).normal(0, 0.1, (20, 3))
LABELS = ["1", "2", "10"] * 4


@pytest.fixture
def db(tmp_path, monkeypatch):
    """The database `db` and the file `q.csv`, in the current folder."""
    monkeypatch.chdir(tmp_path)
    Path("q.csv").write_text(csv_text(QUERY))
    facts = [{"subject": n // 3, "day": date(2024, 1, n + 1), "ok": n < 2} for n in range(12)]
    with mts.open("db") as database:
        database.add(SERIES, labels=LABELS, metadata=facts, channel_names=["x", "y", "z"])
        yield database


def found(line, stdin=None):
    return [(hit["id"], hit["distance"]) for hit in answer(line, stdin)["results"][0]["hits"]]


def expected(hits):
    return [(hit.id, hit.distance) for hit in hits]


def test_the_demo_reports_neighbours_pruning_and_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = CliRunner().invoke(main, ["demo", "--items", "400"], catch_exceptions=False)
    assert result.exit_code == 0
    assert "not recordings" in result.output
    assert "Reopened: 400 items" in result.output
    nearest = re.findall(r"(\w+): the nearest to a new '(\w+)'\n.*\n +\d+ +\2 ", result.output)
    assert [measure for measure, _ in nearest] == ["Eros", "DTW"]
    assert len(re.findall(r"ms each.*% of the items pruned", result.output)) == 2
    assert list(tmp_path.iterdir()) == []


def test_help_imports_neither_numpy_nor_numba():
    code = (
        "import sys; from mtsindex.cli import main\n"
        "for words in [[], *([name] for name in main.commands)]:\n"
        "    main([*words, '--help'], standalone_mode=False)\n"
        "print({'numpy', 'numba', 'rich'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--write-csv" in output
    assert output.endswith("set()\n")


def test_an_error_is_a_message_and_exit_code_1(monkeypatch):
    def full_disk(path):
        raise mts.StorageError("The disk is full.")

    monkeypatch.setattr(mts, "open", full_disk)
    result = CliRunner().invoke(main, ["demo", "--items", "1"], catch_exceptions=False)
    assert result.exit_code == 1
    assert result.output.endswith("Error: The disk is full.\n")


@pytest.mark.parametrize(
    ("flags", "measure"),
    [
        ("", mts.Eros()),
        ("--band 3", mts.DTW(3)),
        ("--channels y", mts.DTW(channels=[1])),
        ("-m DTW --band none --length mean --center", mts.DTW(None, "mean", normalize="center")),
        ("--band 5% --channels z,0 --normalize", mts.DTW("5%", channels=[2, 0], normalize=True)),
        ("-m euclidean --scale y=50", mts.Euclidean(scale=[1, 50, 1])),
        ("-m log-euclidean --scale 1,2,3", mts.LogEuclidean(scale=[1, 2, 3])),
        ("--option weights=1,2,3", mts.Eros([1, 2, 3])),
        ("-m wssvd --option centered=true", mts.WSSVD(centered=True)),
    ],
)
def test_search_is_the_librarys_and_prints_flags_that_repeat_it(db, flags, measure):
    wanted = expected(db.search(QUERY, measure=measure))
    assert found(f"search db q.csv {flags}") == wanted
    printed = run(f"search db q.csv {flags}").stdout.splitlines()[0].partition("under ")[2]
    assert found(f"search db q.csv --measure {printed}") == wanted


def test_a_querys_columns_are_matched_by_name(db):
    wanted = expected(db.search(QUERY))
    shuffled = csv_text(np.c_[QUERY[:, ::-1], QUERY[:, 0] * 2], "Z,y,x,extra")
    assert found("search db -", shuffled) == wanted
    assert found("search db - --columns z,y,x", shuffled) == wanted
    assert found("search db - --columns c,b,a", csv_text(QUERY[:, ::-1], "a,b,c")) == wanted
    part = mts.DTW(channels=["z", "x"], scale="auto")
    assert found(
        "search db - -m dtw --channels z,x --scale auto", csv_text(QUERY[:, ::2], "x,z")
    ) == expected(db.search(QUERY, measure=part))
    assert found(
        "search db - -m dtw --channels z,x --scale auto --columns x,z", csv_text(QUERY)
    ) == expected(db.search(QUERY, measure=part))


def test_an_empty_listing_says_so(db):
    assert run("info db --where label=absent").stdout == "No item matches.\n"


def test_a_stored_query_is_left_out_of_its_results(db):
    wanted = expected(db.search(SERIES[3], 3, where={"label": "1"}))[1:]
    assert found("search db --id 3 -k 2 --where label=1") == wanted


@pytest.mark.parametrize(
    ("conditions", "ids"),
    [
        ("label=1", [0, 3, 6, 9]),
        ("'label > 2'", [2, 5, 8, 11]),
        ("label!=1,2 --where 'subject<=1'", [2, 5]),
        ("subject=0,3", [0, 1, 2, 9, 10, 11]),
        ("""'subject="0"'""", []),
        ("'day>=2024-01-11'", [10, 11]),
        ("ok=true", [0, 1]),
        ("id==4", [4]),
        ("""'{"$or": [{"id": 1}, {"label": 1}]}'""", [1]),
    ],
)
def test_where(db, conditions, ids):
    assert [item["id"] for item in answer(f"info db --where {conditions}")["items"]] == ids


@pytest.mark.parametrize("field", ["id", "label", "take"])
def test_text_is_compared_as_the_number_that_it_spells(tmp_path, monkeypatch, field):
    monkeypatch.chdir(tmp_path)
    large = [" 4", "+5", ".5e1", "٧", *map(str, range(3, 300))]
    texts = [*large, "", "-9", "2", "3a", "a3", "inf", "é"]
    with mts.open("db") as db:
        takes = [{"take": text} for text in texts]
        db.add(np.ones((len(texts), 2, 1)), ids=texts, labels=texts, metadata=takes)
    listed = answer(f"info db --where '{field}>=3'")["items"]
    assert [item["id"] for item in listed] == sorted(large)


def test_listing_and_deleting_read_no_values(db, monkeypatch):
    monkeypatch.setattr("mtsindex.database.items.item_at", None)
    facts = {"subject": 0, "day": "2024-01-03", "ok": False}
    first = answer("info db --where 'label>2'")["items"][0]
    assert first == {"id": 2, "label": "10", "steps": 20, "metadata": facts}
    assert answer("delete db 1 2 --where label=10 --yes") == {"deleted": 1, "ids": [2]}


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("info db --where lable=1", 2, "The fields are id, label, day, ok, subject."),
        ("""info db --where '{"$and": [{"age": 1}]}'""", 2, "No item has the field 'age'"),
        ("""info db --where '{"$and": 3}'""", 1, "needs a list"),
        ("info db --where subject", 2, "Put quotes"),
        ("info db --where label=", 2, "and a value"),
        ("info db --where {label", 2, "not JSON"),
        ("search db", 2, "either a FILE"),
        ("search db --id 99", 1, "No item has the id '99'"),
        ("search db q.csv -m dwt", 2, "dtw, eros"),
        ("search db q.csv -m q.csv", 2, "is not JSON"),
        ("search db q.csv --band 0.1", 1, "Write --band 10% for a share"),
        ("search db q.csv -m eros --channels x", 1, "--measure dtw"),
        ("search db q.csv --channels 7", 1, "no channel 7"),
        ("search db q.csv --scale big", 2, "--scale"),
        ("search db q.csv --columns w", 1, "--columns asks for 'w'"),
        ("search db q.csv --plot a.doc", 2, ".png"),
        ("search db q.csv --plot absent/a.png", 2, "no folder"),
        ("load db q.csv --step 2", 1, "Pass --window too"),
        ("load db q.csv --time-column t", 1, "--time-column asks for 't'"),
        ("find db q.csv --steps 5:90", 2, "steps 0:20"),
        ("watch db", 2, "--threshold"),
        (
            "calibrate db --false-accept 1%",
            1,
            "can is --false-accept 0.5. For yours, give at least 99",
        ),
        ("calibrate db --window 5", 2, "the files of --unknown"),
        ("calibrate db --false-accept 1% --false-reject 1%", 1, "--false-accept or --false-reject"),
        ("compare db -m eros --band 3", 2, "has the option 'band'"),
        ("learn db --kind radius --group age", 2, "day, ok, subject"),
        ("learn db --json -m euclidean", 2, "only dtw has a band"),
        ("search db q.csv --option wieghts=raw", 1, "Eros has no option"),
        ("export db q.csv", 1, "--overwrite"),
        ("delete db", 2, "Say which"),
        ("delete db 1 99 --yes", 1, "No item has the id '99'"),
        ("delete db --where {} --yes", 2, "empty"),
        ("delete db --where label=1", 1, "4 of 12 items. To go ahead, pass --yes"),
        ("demo --write-csv db", 1, "not empty"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(db, line, code, words):
    result = run(line, code, stdin="y\n")
    assert words in result.stderr
    assert (result.stdout, len(db), sorted(map(str, Path().iterdir()))) == ("", 12, ["db", "q.csv"])


def test_only_keywords_become_flags():
    message = "a/window=3/b.csv: 'x step=2 y' is odd. Pass "
    message += option("header", False) + " or " + option("delimiter", ";") + "."
    semicolon = '";"' if sys.platform == "win32" else "';'"
    assert in_flags(message, main.commands["load"]) == (
        f"a/window=3/b.csv: 'x step=2 y' is odd. Pass --no-header or --delimiter {semicolon}."
    )


@pytest.mark.parametrize(
    ("command", "named", "shown"),
    [
        ("load", option("replace", True), "--replace"),
        ("load", option("replace", False), "replace=False"),
        ("load", option("channels_first", False), "--channels-last"),
        ("load", option("skip_lines", 0), "--skip-lines 0"),
        ("search", option("channels="), "--channels"),
        ("search", option("measure", "DTW", text="mts.DTW()"), "--measure dtw"),
        ("compare", option("labels="), "mtsindex load --label-column or --label-from"),
        ("verify", option("salvage", True), "mtsindex backup --salvage"),
        ("backup", option("salvage", True), "--salvage"),
        ("info", option("timeout", 5), "timeout=5"),
    ],
)
def test_an_option_is_spelled_for_the_running_command(command, named, shown):
    assert in_flags(named, main.commands[command]) == shown


def test_a_users_text_that_looks_like_an_option_is_kept(db):
    Path("a step=2 b.csv").write_text("x,y, window=3 z\n1,2,3\n4,5,6\n")
    error = run("load new 'a step=2 b.csv' --columns w", 1).stderr
    assert "a step=2 b.csv: --columns asks for 'w', but the columns are x, y, window=3 z." in error


def test_options_become_flags_in_accounts_and_wrapped_errors(db):
    Path("ramp.csv").write_text(csv_text(np.c_[np.arange(20), QUERY[:, :2]], "k,y,z"))
    assert "If it is a channel, list it in --columns." in run("load new ramp.csv").stdout
    assert "list it in channels=." in mts.read("ramp.csv").account
    rows = "x,y,z\n" + "1,2,3\n" * 20 + "1,oops,3\n"
    assert "with --columns. To go on" in run("watch db --threshold 0", 1, rows).stderr


def test_a_query_without_the_databases_channels_is_explained(db):
    error = run("search db -", 1, csv_text(QUERY, "x,y,w")).stderr
    assert "the database has the channel 'z', but the columns are x, y, w. If they go" in error
    error = run("search db -", 1, csv_text(QUERY[:, :2], "")).stderr
    assert "2 unnamed channels, but the database has 3. If there are too many" in error


def test_every_reading_option_has_a_flag():
    flags = {each.name: each for each in main.commands["load"].params}
    assert {each.name for each in dataclasses.fields(Options)} - flags.keys() == {"channels"}
    for name in ("layout", "decimal", "label_from", "ids"):
        assert {None, *flags[name].type.choices} == set(CHOICES[name])


@pytest.mark.parametrize(
    "line",
    [
        *("info", "pairs", "compare", "calibrate", "compact", "verify", "watch", "learn --json"),
        *("search q.csv", "find q.csv", "export a.npz", "delete 1 --yes", "backup copy"),
        "load absent.csv",
    ],
)
def test_no_database_is_created(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    name, _, rest = line.partition(" ")
    run(f"{name} new/db {rest}", 1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP])
def test_a_load_succeeds_on_a_mount_that_cannot_sync_folders(db, monkeypatch, code):
    def files_only(descriptor, sync=os.fsync):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", files_only)
    assert answer("load deep/new q.csv")["items"] == 1


def test_a_failed_load_leaves_an_empty_folder_empty_and_a_database_as_it_was(db):
    Path("empty").mkdir()
    mts.open("unused").close()
    for folder in ("empty", "unused", "db"):
        assert "line 3" in run(f"load {folder} -", 1, "x,y,z\n1,2,3\n1,oops,3\n4,5,6\n").stderr
    assert list(Path("empty").iterdir()) == []
    assert (answer("info unused")["items"], len(db)) == (0, 12)


def test_export_load_delete_backup_and_verify(db):
    assert answer("export db a.npz --where label=2")["items"] == 4
    assert answer("load deep/new a.npz")["ids"] == [1, 4, 7, 10]
    assert "--replace overwrites" in run("load deep/new a.npz", 1).stderr
    assert answer("load deep/new a.npz --replace")["items"] == 4
    assert answer("delete db 0 1 --where label=2 --dry-run") == {"deleted": 0, "ids": [1]}
    assert answer("delete db 0 1 --where label=2 --yes") == {"deleted": 1, "ids": [1]}
    run("compact db")
    assert answer("backup db copy")["items"] == answer("verify copy")["items"] == 11
    (segment,) = Path("copy/segments").iterdir()
    segment.unlink()
    assert segment.name in run("verify copy", 1).stderr


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("reply", "left"), [(b"\n", 12), (b"y\n", 8)])
def test_delete_asks_on_a_terminal(db, reply, left):
    keyboard, terminal = os.openpty()
    os.write(keyboard, reply)
    words = [*PROGRAM, "delete", "db", "--where", "label=1"]
    done = subprocess.run(words, stdin=terminal, capture_output=True, timeout=60)
    os.close(keyboard), os.close(terminal)
    assert b"Delete 4 of 12 items" in done.stderr
    assert (len(db), done.returncode) == (left, left == 12)


def test_a_save_that_fails_leaves_the_old_file(db, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("t.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(mts.StorageError, match="No space"):
        save_json({"threshold": 1}, Path("t.json"))
    assert Path("t.json").read_text() == "old"


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_filter_of_the_wrong_kind_gets_one_warning(db):
    for condition in ("label>99", "label=1", "subject=1", "subject>1", "ok=true", "day>2024-01-05"):
        assert not run(f"search db q.csv --where '{condition}'").stderr
    told = run("search db q.csv --where subject=one").stderr
    assert told.count("compares 'subject' with text, but it holds only numbers") == 1


def test_saved_measures_and_thresholds_are_used(db):
    others = np.random.default_rng(2).standard_normal((9, 20, 3)).cumsum(axis=1)
    Path("others").mkdir()
    for at, other in enumerate(others):
        Path(f"others/{at}.csv").write_text(csv_text(other))
    wanted = mts.calibrate(db, group="subject", false_accept=0.1, unknown=others)
    run(
        "calibrate db --group subject --false-accept 10% --unknown others "
        "--save t.json --plot c.png"
    )
    hits = db.search(QUERY, measure=wanted.measure, max_distance=wanted.threshold)
    assert 0 < len(hits) < 10
    assert found("search db q.csv -m t.json") == expected(hits)
    assert len(found("search db q.csv -m t.json --max-distance inf")) == 10
    assert len(found("search db q.csv -m t.json --normalize")) == 10

    run("learn db --channels y --normalize --no-guard --budget 20 --save b.json")
    prepared = mts.DTW(channels=[1], normalize=True)
    band = mts.learn_band(SERIES, LABELS, measure=prepared, guard=False, budget=20)
    learned = dataclasses.replace(prepared, band=band)
    assert found("search db q.csv -m b.json") == expected(db.search(QUERY, measure=learned))
    assert found("search db q.csv --band b.json") == expected(
        db.search(QUERY, measure=mts.DTW(band))
    )

    best = mts.compare(db, [mts.Eros(), mts.DTW(2)]).best
    run("compare db -m eros -m dtw --band 2 --save best.json --plot p.svg")
    assert found("search db q.csv -m best.json") == expected(db.search(QUERY, measure=best))
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "-band 2" in Path("p.svg").read_text()


def test_pairs(db):
    assert [tuple(row.values()) for row in answer("pairs db")["pairs"]] == list(db.pairs(k=1))
    lines = run("pairs db --within 0.5 --csv").stdout.splitlines()
    assert lines[1:] == [f"{a},{b},{far}" for a, b, far in db.pairs(within=0.5)] != []


def test_labels_stay_text(db):
    label = "=1+1\x1b[2J\r\x9b\u202e"
    db.upsert([QUERY], ids=[0], labels=[label], metadata=[{"@field": "-x", "rank": -2}])
    table = run("search db q.csv -k 1").stdout
    assert r"=1+1\x1b[2J\r\x9b\u202e" in table
    assert all(map(str.isprintable, table.split("\n")))
    assert answer("search db q.csv")["results"][0]["hits"][0]["label"] == label
    (row,) = csv.DictReader(io.StringIO(run("search db q.csv -k 1 --csv").stdout, newline=""))
    assert (row["label"], row["'@field"], row["metadata.rank"]) == (f"'{label}", "'-x", "-2")


def test_a_closed_pipe_ends_quietly(db):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*PROGRAM, "info", "db", "--items"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_ctrl_c_ends_a_load_quietly_and_leaves_nothing(db, monkeypatch):
    def interrupted(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(mts, "load", interrupted)
    assert run("load new q.csv", 130).output == ""
    assert sorted(map(str, Path().iterdir())) == ["db", "q.csv"]


def test_search_explains_the_distances_that_it_reports(db):
    hits = db.search(QUERY, 2, measure=mts.DTW(scale="auto"))
    why = mts.explain(QUERY, db.get(hits[1].id), hits.measure)
    line = "search db q.csv -k 2 -m dtw --scale auto --explain"
    given = answer(line)["results"][0]["hits"][1]["explanation"]
    assert given["channels"] == pytest.approx(dict(why.ranked()))
    assert given["steps"] == pytest.approx(why.steps)
    name, share = why.ranked()[0]
    for more in (" --plot why.png", " --csv"):
        row = run(line + more).stdout.splitlines()[-1]
        assert f"{name} {share:.0%}" in row
        assert "{}:{}".format(*why.main_steps()) in row
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert "Nothing is near" in run(line + " --max-distance 0").output
