"""The docs' examples run, a page's in order and in one empty folder.

A `python` block is executed. In a `console` block, each line that starts with `$ mtsindex ` must
succeed, and print the lines under it, if there are any, where `...` stands for any text.
"""

import doctest
import inspect
import re
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client

from docs import generate
from mtsindex.cli import main
from tests.support.datasets import data_folder

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(python|console)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ mtsindex (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
PUBLIC = dict(generate.public_names())


def run_command(line, shown):
    words, piped = shlex.split(line, comments=True), None
    if words[-2:-1] == ["<"]:
        words, piped = words[:-2], Path(words[-1]).read_bytes()
    if words[0] == "serve":  # it would never return, so only its arguments are checked
        given = main.commands["serve"].make_context("serve", words[1:]).params
        assert Path(given["database"]).is_dir()
        return
    result = CliRunner().invoke(main, words, input=piped, catch_exceptions=False)
    assert result.exit_code == 0, f"mtsindex {line}\n{result.output}"
    if shown.strip():
        expected = ".*".join(re.escape(part) for part in " ".join(shown.split()).split("..."))
        printed = " ".join(result.stdout.split())
        assert re.fullmatch(expected, printed), f"mtsindex {line}\nprints:\n{result.stdout}"


def run_page(text, name):
    namespace = {"__name__": "__docs__"}
    for block in BLOCK.finditer(text):
        indent, language, body = block.groups()
        body = re.sub(f"(?m)^{indent}", "", body)
        if language == "python":
            above = "\n" * text.count("\n", 0, block.start(3))  # a traceback names the page's line
            exec(compile(above + body, name, "exec"), namespace)
        else:
            for line, shown in COMMAND.findall(body.replace("\\\n", " ")):
                run_command(line, shown)


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def write_skab_files():
    """The folder `valve1`, laid out as SKAB publishes it."""
    if (folder := data_folder()) is None:
        pytest.skip("SKAB_long needs MTSINDEX_DATA")
    with np.load(folder / "SKAB_long.npz") as skab:
        times = pd.Index(skab["times"], name="datetime")
        rows = pd.DataFrame(skab["values"], times, skab["channels"])
        rows = rows.assign(anomaly=skab["anomaly"] * 1.0, changepoint=0.0)
        Path("valve1").mkdir()
        for name, (start, stop) in zip(skab["names"], pairwise(skab["offsets"]), strict=True):
            if name.startswith("valve1"):
                rows[start:stop].to_csv(f"{name}.csv", sep=";")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    if page.name in ("pump-logs.md", "anomalies.md"):
        write_skab_files()
    run_page(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.parametrize(
    "text",
    [
        "```python\nx = 1\n```\n\n  ```python\n  assert x == 2\n  ```\n",
        "```console\n$ mtsindex info absent.mts\n```\n",
        "```console\n$ mtsindex --version\n$ mtsindex --version\n... edition ...\n```\n",
    ],
)
def test_a_wrong_example_is_noticed(text):
    with pytest.raises(AssertionError):
        run_page(text, "page")


@pytest.mark.parametrize("page", generate.PAGES)
def test_a_generated_page_is_current(page):
    written = (generate.FOLDER / page).read_text(encoding="utf-8")
    assert written == generate.PAGES[page]() + "\n", "Run: python docs/generate.py"


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=1, processes=False, dashboard_address=None) as started:
        yield started


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_examples_that_run(name, request, monkeypatch, tmp_path):
    value, examples = PUBLIC[name], 0
    for at, documented in enumerate([value, *generate.members(value).values()]):
        assert documented.__doc__, f"{documented} has no docstring"
        names = {"client": request.getfixturevalue("client")} if ".dask." in name else {}
        exec(generate.SET_UP, names)
        (tmp_path / str(at)).mkdir()
        monkeypatch.chdir(tmp_path / str(at))
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(documented), names, name, None, 0)
        failed, tried = doctest.DocTestRunner().run(test)
        assert not failed
        examples += tried
    assert examples or issubclass(value, Exception)


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / path if path else page
            assert target.exists(), f"{page} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in anchors, f"{page} links to {path}#{anchor}"


def test_the_architecture_page_names_files_that_exist():
    text = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`([\w/]+(?:/|\.pyi?))`", text))
    assert len(paths) > 30
    bases = (ROOT, ROOT / "mtsindex", ROOT / "storage")
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []
