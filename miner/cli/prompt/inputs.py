"""Asks for choices, text and tool arguments, without YAML or JSON."""

import contextlib
import math
import shutil
from collections.abc import Mapping

import click

from collector.common.text import printable
from miner.cli.prompt.display import value_text
from miner.labels.masks import hidden
from schemas.jsontext import Json, loads

CLEAR = "-"
_DEEPEST = 6  # a schema may refer to itself
_TYPES: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def text(question: str, default: str = "") -> str:
    """Enter keeps the default, and a dash clears it."""
    shown = f" [{printable(hidden(default, question.partition(' (')[0].strip()))}]" if default else ""
    typed: str = click.prompt(f"{printable(question)}{shown}", default="", show_default=False)
    typed = typed.encode(errors="replace").decode().strip()
    return "" if typed == CLEAR else typed or default


def choice(options: Mapping[str, str], default: str | None = None) -> str:
    """One of the keys of `options`, typed as the key or as its words."""
    room = width = min(shutil.get_terminal_size().columns, 120)
    for key, words in options.items():
        needed = len(f"[{key}] {words}  ")
        if needed > room:
            click.echo()
            room = width
        click.echo(f"{click.style(f'[{key}]', bold=True)} {words}  ", nl=False)
        room -= needed
    click.echo()
    while True:
        typed = text("Choice", default or "").lower()
        if found := next((key for key, words in options.items() if typed in (key, words)), None):
            return found
        click.echo(f"Type one of {', '.join(options)}.")


def several(question: str, default: list[str], separator: str = ";") -> list[str]:
    typed = text(f"{question} (separate with {separator})", f"{separator} ".join(default))
    if typed == f"{separator} ".join(default):
        return default
    return [item.strip() for item in typed.split(separator) if item.strip()]


def arguments(schema: Json, current: Json, place: str = "", depth: int = 0) -> dict[str, Json]:
    """Each argument that a call has or its tool's schema names. One that is left empty is not checked."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    described = properties if isinstance(properties, dict) else {}
    values = current if isinstance(current, dict) else {}
    names = list({**values, **described})
    if not names and not isinstance(properties, dict):
        names = several(f"    {place}names of the fields", [], ",")
    asked = {name: _value(f"{place}{name}", described.get(name), values.get(name), depth) for name in names}
    return {name: value for name, value in asked.items() if value is not None}


def _value(name: str, schema: Json, current: Json, depth: int) -> Json:
    schema = _plain_schema(schema)
    kind = schema.get("type") or _TYPES.get(type(current))
    if depth < _DEEPEST and kind == "object":
        return arguments(schema, current, f"{name}.", depth + 1) or None
    if depth < _DEEPEST and kind == "array":
        return _items(name, _plain_schema(schema.get("items")), current if isinstance(current, list) else [], depth)
    options = f" ({' | '.join(map(value_text, schema['enum']))})" if isinstance(schema.get("enum"), list) else ""
    before = "" if current is None else value_text(current)
    while typed := text(f"    {name}{options}", before):
        try:
            return current if typed == before else typed_as(typed, kind)
        except ValueError as error:
            click.echo(f"    {error}")
    return None


def _items(name: str, schema: dict[str, Json], current: list[Json], depth: int) -> list[Json] | None:
    kind = schema.get("type") or (_TYPES.get(type(current[0])) if current else None)
    if kind in ("object", "array"):
        count = click.prompt(f"    how many in {printable(name)}", len(current), type=click.IntRange(0, 100))
        olds = [*current, *[None] * count][:count]
        items = [_value(f"{name}[{n}]", {**schema, "type": kind}, old, depth + 1) for n, old in enumerate(olds, 1)]
        return [item for item in items if item is not None] or None
    before = [value_text(item) for item in current]
    while typed := several(f"    {name}", before):
        try:
            return current if typed == before else [typed_as(item, kind) for item in typed]
        except ValueError as error:
            click.echo(f"    {error}")
    return None


def _plain_schema(schema: Json) -> dict[str, Json]:
    """An optional value's schema, without its null."""
    if not isinstance(schema, dict):
        return {}
    if isinstance(kinds := schema.get("type"), list):
        return {**schema, "type": next((kind for kind in kinds if kind != "null"), None)}
    if not isinstance(options := schema.get("anyOf"), list):
        return schema
    return next((option for option in options if isinstance(option, dict) and option.get("type") != "null"), schema)


def typed_as(typed: str, kind: str | None) -> Json:
    """Typed text as a JSON Schema type. Where nothing says which, quotes keep digits as text."""
    if kind == "string":
        return typed
    if kind == "boolean":
        if typed.lower() not in ("true", "yes", "y", "false", "no", "n"):
            raise ValueError("Type yes or no.")
        return typed.lower() in ("true", "yes", "y")
    value: Json = typed
    with contextlib.suppress(ValueError):
        value = loads(typed)
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    if kind in ("number", "integer") and not is_number:
        raise ValueError("Type a number, such as 1250.5.")
    return typed if isinstance(value, float) and not is_number else value
