"""Arguments and results as indented names and values, cut to what a page can show."""

from collections.abc import Iterator
from typing import NamedTuple

from collector.common.text import counted, shorten
from miner.labels.arguments import format_scalar, is_nested
from schemas.jsontext import Json

MOST_ROWS, MOST_CHARACTERS, DEEPEST = 200, 12_000, 6


class OutlineRow(NamedTuple):
    depth: int
    name: str | None
    text: str | None  # None above the rows that it holds


class ValueOutline(NamedTuple):
    rows: list[OutlineRow]
    cut: bool

    @property
    def height(self) -> int:
        """About how many lines it takes."""
        return sum(1 + (row.text or "").count("\n") + len(row.text or "") // 80 for row in self.rows)


def _fits_a_line(value: Json) -> bool:
    return (
        isinstance(value, list)
        and len(value) <= 12
        and all(not is_nested(v) and len(format_scalar(v)) < 40 for v in value)
    )


def _is_small_record(value: Json) -> bool:
    if not isinstance(value, dict) or len(value) > 4 or any(map(is_nested, value.values())):
        return False
    return sum(len(key) + len(format_scalar(item)) for key, item in value.items()) <= 70


def _rows(value: Json, name: str | None, depth: int) -> Iterator[OutlineRow]:
    if not is_nested(value) or depth >= DEEPEST:
        yield OutlineRow(depth, name, format_scalar(value))
    elif _fits_a_line(value):
        yield OutlineRow(depth, name, ", ".join(map(format_scalar, value)))
    elif depth and name and name.isdecimal() and _is_small_record(value):
        yield OutlineRow(depth, name, " · ".join(f"{key}: {format_scalar(item)}" for key, item in value.items()))
    else:
        if name is not None:
            yield OutlineRow(depth, name, None)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _rows(item, shorten(str(key), 80), depth + (name is not None))


def outline(value: Json, most_rows: int = MOST_ROWS, room: int = MOST_CHARACTERS) -> ValueOutline:
    """The first rows of a value, within a number of rows and of characters."""
    rows: list[OutlineRow] = []
    for row in _rows(value, None, 0):
        if len(rows) == most_rows or room < 2:
            return ValueOutline(rows, cut=True)
        if row.text and len(row.text) > room:
            return ValueOutline([*rows, row._replace(text=shorten(row.text, room))], cut=True)
        rows.append(row)
        room -= len(row.text or "")
    return ValueOutline(rows, cut=False)


def gist(value: Json, most: int = 140) -> str:
    """The start of a value, on one line."""
    shown = outline(value, 12, 2 * most)
    line = " · ".join(f"{row.name}: {row.text}" if row.name else row.text for row in shown.rows if row.text)
    if isinstance(value, list) and value and not _fits_a_line(value):
        line = f"{counted(len(value), 'item')} · {line}"
    return shorten(" ".join(line.split()), most) or "empty"
