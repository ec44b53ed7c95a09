"""A call's arguments as plain fields, one a value, so that nobody writes JSON."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps, loads

Path: TypeAlias = tuple[str | int, ...]
Kind: TypeAlias = Literal["text", "number", "choice", "texts", "numbers", "group", "list", "item"]

MOST_FIELDS, DEEPEST = 150, 6
_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}(,\d{3})+)?(\.\d+)?([eE][-+]?\d{1,3})?", re.ASCII)


@dataclass(frozen=True)
class Field:
    """One row of the form. A `group`, `list` or `item` is a heading above the rows that it holds."""

    path: Path
    kind: Kind
    text: str = ""
    choices: tuple[Json, ...] = ()
    hint: str | None = None

    @property
    def name(self) -> str:
        last = self.path[-1]
        return last if isinstance(last, str) else f"item {last + 1}"

    @property
    def options(self) -> list[str]:
        return [scalar(choice) for choice in self.choices]

    @property
    def is_heading(self) -> bool:
        return self.kind in ("group", "list", "item")


def shape_of(*values: Json) -> dict[str, Json]:
    """A JSON Schema that fits some examples, for a tool that came with none."""
    known = [value for value in values if value is not None]
    if not known:
        return {}
    if mappings := [value for value in known if isinstance(value, dict)]:
        keys = list(dict.fromkeys(key for mapping in mappings for key in mapping))[:MOST_FIELDS]
        return {"type": "object", "properties": {key: shape_of(*(m.get(key) for m in mappings)) for key in keys}}
    if lists := [value for value in known if isinstance(value, list)]:
        return {"type": "array", "items": shape_of(*(item for items in lists for item in items[:20]))}
    return {"type": {bool: "boolean", str: "string"}.get(type(known[0]), "number")}


def _resolved(schema: Json, root: Json) -> dict[str, Json]:
    """A schema without its indirections: a local `$ref`, or a choice between a type and null."""
    for _ in range(DEEPEST):
        if not isinstance(schema, dict):
            break
        options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if isinstance(schema.get("$ref"), str):
            reference, schema = schema["$ref"], root
            for key in reference.split("/")[1:]:
                schema = schema.get(key) if isinstance(schema, dict) else None
        elif isinstance(options, list):
            schema = next((option for option in options if option != {"type": "null"}), None)
        elif isinstance(schema.get("type"), list):
            schema = schema | {"type": next((kind for kind in schema["type"] if kind != "null"), None)}
        else:
            return schema
    return {}


def _fields(value: Json, schema: Json, root: Json, path: Path) -> Iterator[Field]:
    schema = _resolved(schema, root)
    # The schema decides between text and number, so that a value of the wrong type can be typed again.
    seen = shape_of(value).get("type")
    kind = seen if is_nested(value) or "type" not in schema else schema["type"]
    hint = schema["description"] if isinstance(schema.get("description"), str) else None
    if kind in ("object", "array") and len(path) >= DEEPEST:
        return
    if kind == "object":
        yield from _members(value if isinstance(value, dict) else {}, schema, root, path)
    elif kind == "array":
        yield from _items(value if isinstance(value, list) else [], schema.get("items"), root, path, hint)
    else:
        text = "" if value is None else scalar(value)
        choices = [True, False] if kind == "boolean" else schema.get("enum")
        if isinstance(choices, list):
            yield Field(path, "choice", text, (*choices, *([] if value in (None, *choices) else [value])), hint)
        else:
            yield Field(path, "number" if kind in ("number", "integer") else "text", text, hint=hint)


def _members(value: dict[str, Json], schema: dict[str, Json], root: Json, path: Path) -> Iterator[Field]:
    described = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    if path:
        yield Field(path, "item" if isinstance(path[-1], int) else "group")
    for key in {**described, **value}:
        yield from _fields(value.get(key), described.get(key), root, (*path, key))


def _items(items: list[Json], schema: Json, root: Json, path: Path, hint: str | None) -> Iterator[Field]:
    schema = shape_of(*items[:20]) | _resolved(schema, root)
    if schema.get("type") == "object" or any(map(is_nested, items)):
        yield Field(path, "list", hint=hint)
        for index, item in enumerate(items):
            yield from _fields(item, schema, root, (*path, index))
    else:
        numeric = schema.get("type") in ("number", "integer")
        yield Field(path, "numbers" if numeric else "texts", "\n".join(map(scalar, items)), hint=hint)


def fields_of(args: dict[str, Json] | None, schema: Json) -> list[Field]:
    """A field for each value that a call has, and an empty one for each that its schema allows."""
    found = _members(args or {}, _resolved(schema, schema), schema, ())
    return [field for field, _ in zip(found, range(MOST_FIELDS), strict=False)]


def number_in(typed: str, name: str) -> float:
    bare = typed.strip().strip("$€£ ")
    if not (_NUMBER.fullmatch(bare) and re.match(r"[-+]?\.?\d", bare) and math.isfinite(float(bare.replace(",", "")))):
        raise FailmineError(f"{name} takes a number such as 12 or 49.90, and “{typed.strip()[:40]}” is not one.")
    bare = bare.replace(",", "")
    return int(bare) if bare.lstrip("+-").isdecimal() else float(bare)


def value_in(field: Field, typed: str) -> Json:
    """What was typed into a field. None means that any value will do."""
    if not typed.strip():
        return None
    if field.kind == "choice":
        return dict(zip(field.options, field.choices, strict=True)).get(typed, typed)
    if field.kind in ("texts", "numbers"):
        lines = [line.strip() for line in typed.splitlines() if line.strip()]
        return lines if field.kind == "texts" else [number_in(line, field.name) for line in lines]
    return number_in(typed, field.name) if field.kind == "number" else typed.strip()


def with_value(held: Json, path: Path, value: Json) -> Json:
    """A copy with one value set, or taken out if it is None."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        inner = with_value(held[step], rest, value)
        return [*held[:step], *([] if inner is None else [inner]), *held[step + 1 :]]
    mapping = dict(held) if isinstance(held, dict) else {}
    mapping[step] = with_value(mapping.get(step), rest, value)
    if mapping[step] is None or (value is None and mapping[step] in ({}, [])):
        del mapping[step]
    return mapping


def with_new_item(held: Json, path: Path) -> Json:
    """A copy in which a list has one more item. It starts as the last one does, since most items are alike."""
    items = held
    for step in path:
        items = items[step] if isinstance(step, int) else items.get(step) if isinstance(items, dict) else None
    items = items if isinstance(items, list) else []
    return with_value(held, path, [*items, items[-1] if items else {}])


_NAMED_LINE = re.compile(r"([^\W\d][\w.-]*): +(.*)")


def result_text(output: Json) -> str:
    """A tool's result as a person would type it."""
    if isinstance(output, dict) and output and not any(map(is_nested, output.values())):
        return "\n".join(f"{key}: {scalar(value)}" for key, value in output.items())
    return "" if output is None else scalar(output)


def result_in(typed: str) -> Json:
    """Lines of `name: value` are a record, and pasted JSON is what it spells. Anything else is text."""
    text = typed.strip()
    if text.startswith(("{", "[")):
        try:
            return loads(text)
        except ValueError:
            return text
    lines = [_NAMED_LINE.fullmatch(line.strip()) for line in text.splitlines() if line.strip()]
    return {line[1]: _plain(line[2]) for line in lines if line} if all(lines) else text


def _plain(text: str) -> Json:
    if re.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d+)?", text, re.ASCII):  # more digits, or a leading zero, spell an id
        return loads(text)
    return {"yes": True, "true": True, "no": False, "false": False, "none": None}.get(text.lower(), text)


def scalar(value: Json) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else "none" if value in (None, [], {}) else dumps(value)


def is_nested(value: Json) -> bool:
    return isinstance(value, dict | list) and bool(value)
