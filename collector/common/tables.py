"""Tables for a terminal and for Markdown."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from collector.common.text import one_line

NARROWEST = 30  # characters that a wrapped column keeps, however little room is left

Table = list[list[str]]  # the first row is the header


def plain_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, with no rule under the header."""
    lines = tabulate(rows, headers, tablefmt="plain", disable_numparse=True).splitlines()
    return "\n".join(line.rstrip() for line in lines)


def wrapped_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A plain table whose last column is wrapped to fit a terminal, and left on one line for a pipe."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    if cells and sys.stdout.isatty():
        widths = [max(len(header) + 2, *(len(row[at]) for row in cells)) + 2 for at, header in enumerate(headers[:-1])]
        for row in cells:
            row[-1] = textwrap.fill(row[-1], max(NARROWEST, shutil.get_terminal_size().columns - sum(widths)))
    return plain_table(headers, cells)


def escape_markdown(text: str) -> str:
    """Users' text with no markup, link or mention left in it."""
    return re.sub(r"([\\`*\[\]<>|~&$!#]|\b_|_\b|:(?=//)|(?<=www)\.)", r"\\\1", one_line(text)).replace("@", "@\u200b")


def terminal_table(table: Table) -> str:
    header, *rows = ([one_line(cell) for cell in row] for row in table)
    return tabulate(rows, header, disable_numparse=True)


def markdown_table(table: Sequence[Sequence[str]]) -> str:
    header, *rows = ([escape_markdown(cell) for cell in row] for row in table)
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)
