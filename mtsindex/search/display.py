"""How results and items show in a notebook. Every value is escaped, so text stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any

SHOWN = 10  # rows in a repr or a table
_LONGEST = 80  # characters of one value


def brief(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def html_table(title: str, names: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """The first rows, without the columns that are empty in all of those."""
    first = list(islice(rows, SHOWN + 1))
    kept = [at for at in range(len(names)) if any(not _is_empty(row[at]) for row in first)]

    def line(tag: str, row: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_cell(row[at])}</{tag}>" for at in kept) + "</tr>"

    body = [line("td", row) for row in first[:SHOWN]]
    body += [line("td", ["..."] * len(names))] * (len(first) > SHOWN)
    # The classes keep a notebook's MathJax from reading $...$ as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{line('th', names)}</thead><tbody>{''.join(body)}</tbody></table>"
    )


def _cell(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
    return escape(brief(text))


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and not value)
