"""Tables for a terminal."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from collector.common.text import printable

NARROWEST = 30


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The last column is wrapped to fit a terminal, and left on one line for a pipe."""
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    if sys.stdout.isatty():
        used = (
            sum(max(len(headers[at]) + 2, *(len(row[at]) for row in cells)) + 2 for at in range(len(headers) - 1))
            if cells
            else 0
        )
        for row in cells:
            row[-1] = textwrap.fill(row[-1], max(NARROWEST, shutil.get_terminal_size().columns - used))
    lines = tabulate(cells, headers, tablefmt="plain", disable_numparse=True).splitlines()
    return "\n".join(line.rstrip() for line in lines)
