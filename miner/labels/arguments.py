"""Arguments as fields of one value each, and results as lines of text, so that nobody has to write JSON."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, TypeAlias

from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps, loads

ArgumentPath: TypeAlias = tuple[str | int, ...]

MOST_FIELDS, DEEPEST = 150, 6  # a schema may refer to itself
_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}(,\d{3})+)?(\.\d+)?([eE][-+]?\d{1,3})?", re.ASCII)
_AMOUNT = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d+)?", re.ASCII)  # more digits, or a leading zero, spell an id
_WORDS = {"yes": True, "true": True, "no": False, "false": False, "none": None, "null": None}
_NAME, _SIGN = r"[^\W\d][\w.-]*", r"(?:: +| *= *(?=[^= ]))"
_PAIR, _BETWEEN_PAIRS = re.compile(f"({_NAME}){_SIGN}(.*)"), re.compile(f"; *(?={_NAME}{_SIGN}|$)")


@dataclass(frozen=True)
class ArgumentField:
    """A value in a call's arguments, with its schema. A `group`, `item` or `list` holds other fields."""

    path: ArgumentPath
    value: Json
    schema: dict[str, Json]  # resolved
    root: Json  # the schema that references point into

    @classmethod
    def of_call(cls, args: dict[str, Json] | None, schema: Json) -> "ArgumentField":
        return cls((), args or {}, _resolve(schema, schema) | {"type": "object"}, schema)

    @property
    def name(self) -> str:
        last = self.path[-1]
        return last if isinstance(last, str) else f"item {last + 1}"

    @cached_property
    def type(self) -> Json:
        """The schema decides between text and number, so that a value of the wrong type can be typed again."""
        stated = None if is_nested(self.value) else self.schema.get("type")
        return stated or infer_schema(self.value).get("type")

    @cached_property
    def kind(self) -> Literal["text", "number", "choice", "lines", "group", "item", "list"]:
        if self.type == "object":
            return "item" if self.path and isinstance(self.path[-1], int) else "group"
        if self.type == "array":
            nested = self._item_schema.get("type") in ("object", "array") or any(map(is_nested, self.items))
            return "list" if nested else "lines"
        return "choice" if self.options else "number" if self.type in ("number", "integer") else "text"

    @property
    def is_heading(self) -> bool:
        return self.kind in ("group", "item", "list")

    @property
    def is_too_deep(self) -> bool:
        return len(self.path) >= DEEPEST and self.type in ("object", "array")

    @property
    def hint(self) -> str | None:
        return self.schema["description"] if isinstance(self.schema.get("description"), str) else None

    @property
    def items(self) -> list[Json]:
        return self.value if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        if self.is_heading or self.value is None:
            return ""
        return "\n".join(map(format_scalar, self.items)) if self.kind == "lines" else format_scalar(self.value)

    @cached_property
    def options(self) -> dict[str, Json]:
        """The values to choose from, by their text. The present value is always among them."""
        choices = [True, False] if self.type == "boolean" else self.schema.get("enum")
        if not isinstance(choices, list):
            return {}
        return {
            format_scalar(one): one for one in (choices if self.value in (None, *choices) else [*choices, self.value])
        }

    @cached_property
    def _item_schema(self) -> dict[str, Json]:
        return infer_schema(*self.items[:20]) | _resolve(self.schema.get("items"), self.root)

    def children(self) -> Iterator["ArgumentField"]:
        """A list's items, or the values that a mapping has or may have."""
        if self.kind == "list":
            yield from map(self.item, range(len(self.items)))
        elif self.is_heading:
            values, stated = _mapping(self.value), _mapping(self.schema.get("properties"))
            for key in {**stated, **values}:
                yield ArgumentField((*self.path, key), values.get(key), _resolve(stated.get(key), self.root), self.root)

    def item(self, index: int) -> "ArgumentField":
        """An item of a list, which is empty past the list's end."""
        value = self.items[index] if index < len(self.items) else None
        return ArgumentField((*self.path, index), value, self._item_schema, self.root)

    def parse(self, typed: str) -> Json:
        """The value that typed text means. None means that any value will do."""
        if not typed.strip():
            return None
        if self.kind != "lines":
            return self._parse_one(typed)
        item = ArgumentField(self.path, None, self._item_schema, self.root)
        return [item._parse_one(line.strip()) for line in typed.splitlines() if line.strip()]

    def _parse_one(self, typed: str) -> Json:
        if typed in self.options:
            return self.options[typed]
        if self.type == "boolean":
            if typed.lower() not in ("true", "yes", "y", "false", "no", "n"):
                raise FailmineError(f"{self.name} takes yes or no.")
            return typed.lower() in ("true", "yes", "y")
        return parse_number(typed, self.name) if self.type in ("number", "integer") else typed.strip()


def list_fields(args: dict[str, Json] | None, schema: Json) -> list[ArgumentField]:
    """A call's fields as the rows of a form: each heading, then what it holds."""
    return list(islice(_descendants(ArgumentField.of_call(args, schema)), MOST_FIELDS))


def _descendants(field: ArgumentField) -> Iterator[ArgumentField]:
    for child in field.children():
        if not child.is_too_deep:
            yield child
            yield from _descendants(child)


def infer_schema(*values: Json) -> dict[str, Json]:
    """A JSON Schema that fits some examples, for a tool that came with none."""
    known = [value for value in values if value is not None]
    if not known:
        return {}
    if mappings := [value for value in known if isinstance(value, dict)]:
        keys = list(dict.fromkeys(key for mapping in mappings for key in mapping))[:MOST_FIELDS]
        properties = {key: infer_schema(*(mapping.get(key) for mapping in mappings)) for key in keys}
        return {"type": "object", "properties": properties or None}
    if lists := [value for value in known if isinstance(value, list)]:
        return {"type": "array", "items": infer_schema(*(item for items in lists for item in items[:20]))}
    return {"type": {bool: "boolean", str: "string"}.get(type(known[0]), "number")}


def _mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _resolve(schema: Json, root: Json) -> dict[str, Json]:
    """A schema without its indirections: a local `$ref`, or a choice between a type and null."""
    found = dict(_mapping(schema))
    for _ in range(DEEPEST):
        if isinstance(reference := found.pop("$ref", None), str):
            target = root
            for key in reference.split("/")[1:]:
                target = _mapping(target).get(key)
        elif choice := next((key for key in ("anyOf", "oneOf", "allOf") if isinstance(found.get(key), list)), None):
            target = next((option for option in found.pop(choice) if _mapping(option).get("type") != "null"), None)
        else:
            break
        found = _mapping(target) | found
    if isinstance(found.get("type"), list):
        found["type"] = next((kind for kind in found["type"] if kind != "null"), None)
    return found


def set_value(held: Json, path: ArgumentPath, value: Json) -> Json:
    """A copy with one value set, or taken out if it is None."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        inner = set_value(held[step], rest, value)
        return [*held[:step], *([] if inner is None else [inner]), *held[step + 1 :]]
    mapping = dict(_mapping(held))
    mapping[step] = set_value(mapping.get(step), rest, value)
    if mapping[step] is None or (value is None and mapping[step] in ({}, [])):
        del mapping[step]
    return mapping


def parse_number(typed: str, name: str) -> float:
    """A number as people type it, such as $1,200.50. `name` is what the error calls it."""
    bare = typed.strip().strip("$€£ ")
    if not (_NUMBER.fullmatch(bare) and re.match(r"[-+]?\.?\d", bare) and math.isfinite(float(bare.replace(",", "")))):
        raise FailmineError(f"{name} takes a number such as 12 or 49.90, and “{typed.strip()[:40]}” is not one.")
    bare = bare.replace(",", "")
    return int(bare) if bare.lstrip("+-").isdecimal() else float(bare)


def parse_untyped(text: str) -> Json:
    """A value whose type nothing states. Quotes keep it as text."""
    if _AMOUNT.fullmatch(text) or text.startswith(('"', "{", "[")):
        with suppress(ValueError):
            return loads(text)
    return _WORDS.get(text.lower(), text)


def parse_output(text: str) -> Json:
    """Pairs of `name: value` or `name=value`, a line or a semicolon apart, are a record. Pasted JSON is parsed."""
    if text.startswith(("{", "[")):
        return parse_untyped(text)
    parts = [part.strip() for line in text.splitlines() for part in _BETWEEN_PAIRS.split(line)]
    pairs = [_PAIR.fullmatch(part) for part in parts if part]
    return {pair[1]: parse_untyped(pair[2]) for pair in pairs if pair} if pairs and all(pairs) else text


def format_output(output: Json) -> str:
    """A tool's output as a person would type it."""
    if isinstance(output, dict) and output and not any(map(is_nested, output.values())):
        return "\n".join(f"{key}: {format_scalar(value)}" for key, value in output.items())
    return "" if output is None else format_scalar(output)


def format_scalar(value: Json) -> str:
    """A value in a person's words, such as yes for true."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else "none" if value in (None, [], {}) else dumps(value)


def is_nested(value: Json) -> bool:
    return isinstance(value, dict | list) and bool(value)
