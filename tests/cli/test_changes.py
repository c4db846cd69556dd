"""The commands append, trim and update. test_commands.py covers the choice of items, by delete."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.cli import rows
from tests.support.commands import answer, run

VALUES = np.random.default_rng(0).normal(size=(40, 2)).round(3)
TIMES = np.datetime64("2024-03-01T00:00:00") + np.arange(40)
HEADER = "time,y,x\n"  # not in the database's order


def lines(start, stop):
    steps = zip(TIMES[start:stop], VALUES[start:stop], strict=True)
    return "".join(f"{time},{y},{x}\n" for time, (x, y) in steps)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mts.open("log.mts") as db:
        options = {"ids": ["a", "b"], "labels": ["old"] * 2, "metadata": [{"site": "n"}] * 2}
        db.add([VALUES[:10]] * 2, times=[TIMES[:10]] * 2, channel_names=["x", "y"], **options)
        yield db


def assert_holds(item, start, stop):
    assert np.array_equal(item.values, VALUES[start:stop])
    assert np.array_equal(item.times, TIMES[start:stop])


def test_a_file_and_standard_input_continue_an_item(db):
    Path("more.csv").write_text(HEADER + lines(10, 20))
    for _ in range(2):  # the second time stores nothing
        assert answer("append log.mts a more.csv") == {"id": "a", "rows": 10, "steps": 20}
    assert "a now has 40 steps" in run("append log.mts a", stdin=HEADER + lines(20, 40)).stdout
    assert_holds(db.get("a"), 0, 40)
    assert "already reaches" in run("append log.mts a more.csv", 1).stderr
    run("append log.mts 7 more.csv")
    assert_holds(db.get("7"), 10, 20)


def test_a_new_id_is_a_number_among_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mts.open("log.mts")
    np.save("rows.npy", VALUES[None])
    assert "mtsindex load" in run("append log.mts 7 rows.npy", 1).stderr
    run("load log.mts rows.npy")
    assert answer("append log.mts 7 rows.npy")["id"] == 7
    assert "whole numbers" in run("append log.mts pump rows.npy", 2).stderr
    np.save("two.npy", [VALUES] * 2)
    assert "exactly one series" in run("append log.mts 7 two.npy", 1).stderr


def test_a_bad_row_stops_a_stream_but_refuses_a_whole_file(db):
    text = HEADER + lines(10, 30) + "2024-03-01T00:00:29.5,oops,1\n" + lines(30, 40)
    Path("bad.csv").write_text(text)
    assert "line 22" in run("append log.mts a bad.csv", 1).stderr
    assert_holds(db.get("a"), 0, 10)
    assert "after storing 20 rows" in run("append log.mts a", 1, stdin=text).stderr
    assert_holds(db.get("a"), 0, 30)
    assert "line 22" in run("append log.mts b --skip-bad-rows", stdin=text).stderr
    assert_holds(db.get("b"), 0, 40)


def test_times_follow_the_format_and_keep_their_zone(db):
    run("append log.mts c --time-format '%d/%m/%Y %H'", stdin=HEADER + "02/03/2024 05,1,2\n")
    assert db.get("c").times == np.datetime64("2024-03-02T05")
    run("append log.mts zoned", stdin=HEADER + "2024-03-01T00:00:00+02:00,1,2\n")
    assert "time zone" in run("append log.mts zoned", 1, stdin=HEADER + lines(0, 2)).stderr
    Path("naive.csv").write_text(HEADER + lines(0, 2))
    assert "time zone" in run("append log.mts zoned naive.csv", 1).stderr


@pytest.mark.parametrize("source", ["-", "gap.csv"])
def test_gaps_are_filled_only_on_request(db, source):
    text = HEADER + "2024-03-02T00:00:00,,1\n2024-03-02T00:00:01,4,1\n"
    Path("gap.csv").write_text(text)
    run(f"append log.mts a {source}", 1, stdin=text)
    run(f"append log.mts a {source} --missing interpolate", stdin=text)
    assert db.get("a").values[10, 1] == pytest.approx(4, abs=1e-3)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_rows_are_stored_while_the_pipe_stays_open(db):
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        appending = pool.submit(answer, "append log.mts a pipe")
        with Path("pipe").open("w", buffering=1) as pipe:
            pipe.write(HEADER)
            for start, stop in ((10, 22), (22, 23), (23, 24)):
                pipe.write(lines(start, stop))
                deadline = time.monotonic() + 30
                while len(db.get("a").values) < stop and time.monotonic() < deadline:
                    time.sleep(0.005)
                assert_holds(db.get("a"), 0, stop)
        assert appending.result()["steps"] == 24


def test_trim_takes_a_step_a_time_or_a_time_ago(db):
    assert "--yes" in run("trim log.mts a --until 2", 1).stderr
    assert "Would trim 1 of 2 items" in run("trim log.mts a --until 2 --dry-run").stdout
    assert answer("trim log.mts a --until 2 --yes")["dropped"] == 2
    assert answer("trim log.mts --where site=n --until 2024-03-01T00:00:05 --yes")["dropped"] == 8
    assert_holds(db.get("a"), 5, 10)
    assert answer("trim log.mts a --until 7d --yes") == {
        "dropped": 5,
        "ids": ["a"],
        "deleted": ["a"],
    }
    assert [item.id for item in db.items()] == ["b"]


def test_load_and_update_type_a_field_alike(db):
    expected = {"ok": True, "gain": 2.5, "code": "007", "text": "3", "n": 1000.0}
    pairs = ["ok=true", "gain=2.50", "code=007", """'text="3"'""", "n=1e3"]
    Path("one.csv").write_text("x,y\n1,2\n3,5\n2,1\n")
    run("load new.mts one.csv --metadata " + " --metadata ".join(pairs))
    run("update log.mts a --yes --set " + " --set ".join(pairs))
    with mts.open("new.mts") as new:
        for item in (next(new.items()), db.get("a")):
            assert repr({name: item.metadata[name] for name in expected}) == repr(expected)


def test_update_sets_typed_fields_and_keeps_the_rest(db):
    fields = """--set n=3 --set ok=true --set code=007 --set 'text="3"' --set nan=NaN"""
    assert answer(f"update log.mts a --label 1 {fields} --dry-run")["updated"] == 0
    assert db.get("a").label == "old"
    assert answer(f"update log.mts a --label 1 {fields} --yes") == {"updated": 1, "ids": ["a"]}
    expected = {"site": "n", "n": 3, "ok": True, "code": "007", "text": "3", "nan": "NaN"}
    assert (db.get("a").label, db.get("a").metadata) == ("1", expected)
    assert_holds(db.get("a"), 0, 10)
    run("update log.mts --where label=old --unset label --unset site --yes")
    assert (db.get("b").label, db.get("b").metadata) == (None, {})
    assert "Say what" in run("update log.mts a --yes", 2).stderr
    assert "unit=3" in run("update log.mts a --set n", 2).stderr
    assert "both set and unset" in run("update log.mts a --set n=1 --unset n", 2).stderr


@pytest.mark.parametrize(("ending", "code"), [("", 0), ("oops\n", 1)])
def test_rows_that_share_a_time_are_stored_wherever_the_reads_end(db, monkeypatch, ending, code):
    monkeypatch.setattr(rows, "_READ_BYTES", 50)
    text = HEADER + "".join(lines(step, step + 1) * 3 for step in range(20))
    run("append log.mts c", code, stdin=text + ending)
    assert np.array_equal(db.get("c").values, VALUES[:20].repeat(3, axis=0))


def test_a_printed_time_has_its_zone_and_can_be_passed_back(db):
    text = HEADER + "".join(f"2024-03-01T12:00:0{x}+02:00,{x * x},{x % 3}\n" for x in range(9))
    Path("zoned.csv").write_text(text)
    run("append log.mts z zoned.csv")
    finding = "find log.mts zoned.csv --where id=z"
    start = answer(finding)["matches"][0]["start_time"]
    assert start == "2024-03-01T10:00:00+00:00"
    assert start in run(f"{finding} --since {start}").stdout
    assert start in run("watch log.mts zoned.csv --threshold 0 --missing interpolate").stdout
