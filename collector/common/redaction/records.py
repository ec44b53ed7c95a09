"""Walks a value down to its leaves, through the records that text spells too: JSON, reprs, pairs and tables."""

import ast
import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from collector.common.redaction.context import without_escapes
from schemas.jsontext import Json, loads

_DEEPEST_PATH = 8
_LONGEST_REPR = 200_000
_NEIGHBOURS = 4  # how many pairs on each side count as one record
_NAMES_A_VALUE = ("field", "key", "name", "label", "attribute", "type")

_KEY = r"(?P<key>[A-Za-z][\w.-]{0,40}+(?: [A-Za-z][\w-]{0,20}+){0,3}?)"
_PAIR = re.compile(
    rf"""(?<![\w.-]){_KEY}(?:\\{{0,3}}["']|\*\*)?"""
    r"""(?: ?[:=](?:\*\*)? ?\\{0,3}["'](?P<quoted>(?:[^"'\n\\]|'(?=\w)){1,200}+)"""
    r"""|(?::(?:\*\*)?[ \t]{1,8}+|[=>])(?=(?P<bare>[^\s"'{\[<][^\n|;&<"}]{0,120}+)))"""
)
_NEXT_PAIR = re.compile(r",? +[\w-]+[:=]|, +[\w ]{1,30}:| {2}|\)")


class Leaf(NamedTuple):
    path: tuple[str, ...]
    siblings: frozenset[str]  # the keys of its record
    text: str
    guessed: bool = False  # read out of a text, so it may be code, or run on past its end

    @property
    def key(self) -> str:
        return self.path[-1] if self.path else ""


def leaves(value: Json, path: tuple[str, ...] = (), siblings: frozenset[str] = frozenset()) -> Iterator[Leaf]:
    """Every key and scalar in a value, with the keys that lead to it."""
    if isinstance(value, dict):
        keys = frozenset(map(str, value)) if len(value) < 100 else frozenset()
        named = next((value[key] for key in _NAMES_A_VALUE if isinstance(value.get(key), str)), None)
        for key, item in value.items():
            yield Leaf((), frozenset(), str(key))
            inner = named if key == "value" and named else str(key)
            yield from leaves(item, (*path[1 - _DEEPEST_PATH :], inner), keys)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path, siblings)
    elif isinstance(value, str) and (parsed := _parse(value)) is not None:
        yield from leaves(parsed, path, siblings)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield Leaf(path, siblings, str(value))
        if isinstance(value, str):
            yield from _pairs(value)
            yield from _cells(value)


def _parse(text: str) -> Json:
    if not text.lstrip().startswith(("{", "[")):
        return None
    with suppress(ValueError):
        return loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(text.strip()) if len(text) <= _LONGEST_REPR else None
    return None


def _pairs(text: str) -> Iterator[Leaf]:
    """`key: value` as in YAML and forms, `key=value`, `<key>value`, and JSON or a repr that is not whole."""
    found = list(_PAIR.finditer(without_escapes(text)))
    for index, match in enumerate(found):
        near = frozenset(other["key"] for other in found[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1])
        value = match["quoted"] or _NEXT_PAIR.split(match["bare"])[0].rstrip(" ,*")
        yield Leaf((match["key"],), near, value, guessed=True)


def _cells(text: str) -> Iterator[Leaf]:
    """The cells of CSV and Markdown tables, each under its column's name."""
    for delimiter in ",|\t;" if "\n" in text else ():
        header: list[str] = []
        for line in text.splitlines() if delimiter in text else ():
            cells = []
            with suppress(csv.Error):
                cells = [cell.strip(" *") for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if len(cells) != len(header):
                header = cells if len(cells) > 1 and all(re.fullmatch(r"[\w .-]{0,30}", c) for c in cells) else []
                columns = frozenset(header)
            else:
                yield from (Leaf((key,), columns, cell, True) for key, cell in zip(header, cells, strict=True) if cell)
