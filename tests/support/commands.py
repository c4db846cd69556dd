"""Running the command line in this process."""

import json
import shlex
import sys

from click.testing import CliRunner

from mtsindex.cli import main

PROGRAM = [sys.executable, "-c", "from mtsindex.cli import main; main()"]


def run(line, code=0, stdin=None):
    result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def answer(line, stdin=None):
    return json.loads(run(f"{line} --json", stdin=stdin).stdout)


def csv_text(values, header="x,y,z", mark=","):
    rows = [mark.join(map(str, row)) for row in values.tolist()]
    return "".join(f"{line}\n" for line in [header, *rows] if line)
