"""The docs' examples run, a page's in order and in one empty folder.

A `python` block is executed. In a `console` block, each line that starts with `$ mtsindex ` must
succeed, and print the lines under it, if there are any, where `...` stands for any text.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from mtsindex.cli import main
from mtsindex.cli.reference import reference

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(python|console)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ mtsindex (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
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


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == reference() + "\n", (
        "Regenerate it: python -m mtsindex.cli.reference > docs/commands.md"
    )
