"""The command as a process of its own on Windows, whose shells expand nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.shell import quoted
from tests.support.commands import PROGRAM

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

LABELS = ["%OS%", "$OS", "*", "~", "波 é\n"]


@pytest.fixture(autouse=True)
def _database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OS", "Windows_NT")
    with mts.open("db") as db:
        db.add(np.random.default_rng(0).normal(size=(5, 9, 2)), ids=LABELS, labels=LABELS)


def output(*words, **options):
    return subprocess.run([*PROGRAM, *words], capture_output=True, check=True, **options).stdout


def test_filters_and_ids_arrive_as_typed():
    Path("label=decoy").touch()
    for label in ("%OS%", "*"):
        listed = json.loads(output("info", "db", "--where", f"label={label}", "--json"))["items"]
        assert [item["id"] for item in listed] == [label]
    deleted = json.loads(output("delete", "db", "$OS", "*", "~", "--yes", "--json"))["ids"]
    assert deleted == ["$OS", "*", "~"]


def test_globs_patterns_and_the_home_folder(tmp_path):
    for name in ("a.csv", "b.csv", "{label}/decoy.txt", "walk/c.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("x,y\n1,2\n3,5\n4,4\n")
    home = os.environ | {"USERPROFILE": str(tmp_path)}
    output("load", r"~\by_glob", "*.csv", env=home)
    output("load", "by_pattern", "{label}/*.txt")
    output("demo", "--items", "8", "--write-csv", "~/sample", env=home)
    with mts.open("by_glob") as by_glob, mts.open("by_pattern") as by_pattern:
        assert [Path(item.id).name for item in by_glob.listing()] == ["a.csv", "b.csv"]
        assert {item.label for item in by_pattern.listing()} == {"walk", "{label}"}
    assert Path("sample/query.csv").exists()


def test_a_pipe_gets_utf8_and_unchanged_line_ends():
    written = output("info", "db", "--items", "--csv")
    assert '"波 é\n"'.encode() in written
    assert b"\r" not in written
    refused = subprocess.run([*PROGRAM, "info", "波"], capture_output=True)
    assert "波".encode() in refused.stderr


def test_standard_input_is_read_as_utf8():
    output("load", "new", "-", input="é,波\r\n1,2\r\n3,5\r\n".encode("utf-8-sig"))
    with mts.open("new") as db:
        assert db.channel_names == ("é", "波")


def test_suggested_commands_survive_cmd():
    words = ["C:\\my data\\", r"C:\db", "pandas>=2.2", '{"a": "b|c\\\\"}', "it's", "x,y", ""]
    code = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = " ".join(map(quoted, [sys.executable, "-c", code, *words]))
    assert json.loads(subprocess.check_output(line, shell=True)) == words
