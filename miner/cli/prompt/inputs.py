"""Asks for choices, text and tool arguments, without YAML or JSON."""

import shutil
from collections.abc import Mapping

import click

from collector.common.text import printable
from miner.labels.arguments import ArgumentField, format_scalar, parse_untyped
from miner.labels.masks import hide_credentials
from schemas.errors import FailmineError
from schemas.jsontext import Json

CLEAR = "-"


def text(question: str, default: str = "") -> str:
    """Enter keeps the default, and a dash clears it."""
    shown = f" [{printable(hide_credentials(default, question.partition(' (')[0].strip()))}]" if default else ""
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


def arguments(field: ArgumentField, place: str = "") -> dict[str, Json] | None:
    """Ask for each value that a mapping has, then for those that its schema allows. An empty one is not checked."""
    values = dict(field.value) if isinstance(field.value, dict) else {}
    for child in sorted(field.children(), key=lambda child: [*values, child.name].index(child.name)):
        values[child.name] = _value(child, place + child.name)
    if not values and field.schema.get("properties") is None:
        for name in several(f"    {place}names of the fields", [], ","):
            values[name] = parse_untyped(typed) if (typed := text(f"    {place}{name}")) else None
    return {name: value for name, value in values.items() if value is not None} or None


def _value(field: ArgumentField, name: str) -> Json:
    if field.is_too_deep:
        return field.value
    if field.kind == "list":
        count = click.prompt(f"    how many in {printable(name)}", len(field.items), type=click.IntRange(0, 100))
        items = [_value(field.item(index), f"{name}[{index + 1}]") for index in range(count)]
        return [item for item in items if item is not None] or None
    if field.is_heading:
        return arguments(field, f"{name}.")
    while typed := _typed(field, f"    {name}"):
        try:
            return field.value if typed == field.text else field.parse(typed)
        except FailmineError as error:
            click.echo(f"    {printable(str(error))}")
    return None


def _typed(field: ArgumentField, question: str) -> str:
    if field.kind == "lines":
        return "\n".join(several(question, list(map(format_scalar, field.items))))
    return text(f"{question} ({' | '.join(field.options)})" if field.options else question, field.text)
