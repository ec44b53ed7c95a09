"""Reads files of trials and of results, a record at a time."""

from collections.abc import Iterator
from pathlib import Path

import click

from schemas.errors import FailmineError, TooLargeError
from schemas.jsontext import Json, loads

MAX_LINE_CHARACTERS = 64 * 2**20


def read_records(path: Path) -> Iterator[tuple[str, dict[str, Json]]]:
    """Each object with its place, from JSON Lines, a JSON array or one indented object. `-` is standard input."""
    try:
        for where, value in _values(path):
            for number, record in enumerate(value if isinstance(value, list) else [value], 1):
                place = f"{where}, item {number}" if isinstance(value, list) else where
                if not isinstance(record, dict):
                    raise FailmineError(f"{place}: expected a JSON object")
                yield place, record
    except UnicodeDecodeError:
        raise FailmineError(f"{path} is not UTF-8 text. Save it as UTF-8, uncompressed.") from None


def _values(path: Path) -> Iterator[tuple[str, Json]]:
    with click.open_file(str(path), encoding="utf-8-sig") as file:
        first = True
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if first and line.strip() in ("[", "{", "[{"):
                line += file.read(MAX_LINE_CHARACTERS)
            if len(line) > MAX_LINE_CHARACTERS:
                limit = f"{MAX_LINE_CHARACTERS >> 20} million characters"
                raise TooLargeError(f"{path}:{number}: a record is over the limit of {limit}. Write one a line.")
            if line.strip():
                first = False
                try:
                    value = loads(line)
                except ValueError as error:
                    raise FailmineError(f"{path}:{number}: not JSON ({error}). Write one object a line.") from None
                yield f"{path}:{number}", value
