"""Attribute values read as the type they ought to have. Any value is accepted, and a wrong one is unknown."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress

from pydantic_core import from_json

from collector.common.decode_cost import check_json
from schemas.errors import TooLargeError
from schemas.jsontext import MAX_NESTING, Json, dumps, limit_depth, loads

MAX_REPR_CHARS = 200_000  # Python's parser takes about a hundred times the text in memory
MAX_COUNT = 10**12

HIDDEN = frozenset({"", "__REDACTED__", "<elided>"})  # what instrumentations send in place of content

_JSON_START = frozenset('{["-0123456789')
_REPR_STARTS = ("{'", "['", "[{'")
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_OBJECT_REPR = re.compile(r"[A-Z]\w*\((\w+=|\))|<[\w.<> ]+ at 0x")


def text(value: Json) -> str | None:
    """The value if it is text, and not a placeholder for hidden content."""
    return value if type(value) is str and (len(value) > 12 or value not in HIDDEN) else None


def identifier(value: Json) -> str | None:
    if type(value) is str:
        return value.strip() or None
    return str(value) if type(value) is int else None


def amount(value: Json) -> float | None:
    """A finite number that is not negative, which may be spelt as text."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number <= MAX_COUNT else None


def count(value: Json) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else None
    return None if value is None or (number := amount(value)) is None else int(number)


def mapping(value: Json) -> dict[str, Json]:
    return value if type(value) is dict else {}


def sequence(value: Json) -> list[Json]:
    return value if type(value) is list else []


def first(source: dict[str, Json], keys: tuple[str, ...]) -> Json:
    """The value of the first of `keys` that has one."""
    for key in keys:
        if key in source and (value := source[key]) is not None:
            return value
    return None


def parse_json_or_keep(value: Json) -> Json:
    """The structure or quoted string that JSON text holds. Anything else is returned as it is."""
    if type(value) is str and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            check_json(value)
            return loads(value)
        except (ValueError, TooLargeError):
            pass
    return value


def parse_partial_json(value: str) -> Json:
    """What can be read of JSON that a length limit cut short, or None."""
    try:
        check_json(value)
        return from_json(value, allow_partial="trailing-strings") if value[:1] in ("{", "[") else None
    except (ValueError, TooLargeError):
        return None


def as_text(value: Json) -> str | None:
    """Text as it is, and any other value as JSON."""
    if type(value) is str:
        return value if not value else text(value)
    return None if value is None else dumps(value)


def is_object_repr(value: str) -> bool:
    return _OBJECT_REPR.match(value) is not None


def parse_literal(value: Json) -> Json:
    """The value that JSON text or a Python repr spells. Other text stays text."""
    if type(value) is not str:
        return limit_depth(value)
    bare = value.strip()
    if bare[:1] not in _JSON_START:
        return _WORDS.get(bare, as_text(value)) if len(bare) <= 12 else value
    found = _literal(bare) if bare.startswith(_REPR_STARTS) else _json(bare)
    if type(found) is str:  # a tool returned text, and its instrumentation quoted it
        return parse_literal(found) if found[:1] in ("{", "[") else found
    if found is None or (type(found) is float and not math.isfinite(found)):
        return value
    return (
        found
        if len(bare) <= 2 * MAX_NESTING or bare.count("{") + bare.count("[") <= MAX_NESTING
        else limit_depth(found)
    )


def python_expression(source: str) -> ast.expr | None:
    """Parsed, never run."""
    if len(source) > MAX_REPR_CHARS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return None


def _json(source: str) -> Json:
    try:
        check_json(source)
        return loads(source)
    except (ValueError, TooLargeError):
        return _literal(source) if source[0] in "{[" else None


def _literal(source: str) -> Json:
    if '"' not in source and "\\" not in source:
        # Most reprs are JSON but for their quotes and three words, and JSON's parser is twenty times as fast.
        pieces = source.split("'")
        between = '"'.join(pieces[::2]).replace("True", "true").replace("False", "false").replace("None", "null")
        pieces[::2] = between.split('"')
        with suppress(ValueError, TooLargeError):
            check_json(rewritten := '"'.join(pieces))
            return from_json(rewritten)
    expression = python_expression(source)
    try:
        return expression and loads(json.dumps(ast.literal_eval(expression)))
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
