"""Small changes that leave JSON, protobuf and text well formed, as a flipped byte rarely does."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from schemas.jsontext import Json

NUMBERS = [0, 1, -1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, 10**30, 10**400, 1e308, -1e308, 1e-320, 0.5]
WORDS = [
    *(
        "",
        " ",
        "\0",
        "\ud83e",
        "\ufeff",
        "é" * 3000,
        "²",
        "٣",
        "İ",
        "'",
        '"',
        "\\",
        "%s",
        "{{x}}",
        "../x",
        "=",
        "1e999",
    ),
    *("NaN", "null", "true", "-0", "9" * 5000, "0x" + "f" * 5000, "(" * 300, "[" * 300, "-" * 3000 + "1", "a(b=1)"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30", "1970-01-01", "24:00", "1/2/3"),
    *("9" * 400, "1e9999999999", "http://[", " " * 5000, "\n" * 3000),
]
MARKS = [
    *"\"'\\,;\t\n\r{}[]():&*!|<>#%-?`./",
    "&a ",
    "*a",
    "<<: ",
    "!!binary ",
    "!!int ",
    "---\n",
    "? ",
    "**",
    "lambda:",
]
DEPTHS = (30, 60, 95, 150, 195, 197, 198, 199)


class Mutator:
    def __init__(self, chance: Random, terms: Sequence[str], flip: Callable[[bytes], bytes], other: bytes) -> None:
        """`terms` are the strings in the parser's source, `flip` is libFuzzer's own change, and `other` is a second
        input to borrow from."""
        self.chance, self.flip, self.other, self._terms = chance, flip, other, terms

    def body(self, body: bytes) -> bytes:
        """Text of any kind, and now and then its bytes."""
        if self.chance.random() < 0.9:
            with suppress(UnicodeError):
                return self.text(body.decode(errors="surrogatepass")).encode(errors="surrogatepass")
        return self.flip(body)

    def text(self, text: str) -> str:
        if text[:1] in ("{", "[") and self.chance.random() < 0.92 and (documents := _documents(text)):
            self._change(documents)
            return "\n".join(map(json.dumps, documents))
        return self.characters(text)

    def table(self, body: bytes) -> bytes:
        """Mostly changes a cell of a CSV file, or adds a column."""
        with suppress(csv.Error, IndexError):
            rows = list(csv.reader(io.StringIO(body.decode(errors="replace"))))
            if (way := self.chance.random()) < 0.6:
                row = self.chance.choice(rows[1:] if way < 0.55 else rows)
                at = self.chance.choice(range(len(row)))
                row[at] = self._string(row[at]) if way > 0.1 else str(self._odd_value())
            elif way < 0.7:
                rows = [[*rows[0], self.chance.choice(self._terms)], *([*row, self._odd_value()] for row in rows[1:])]
            else:
                return self.body(body)
            csv.writer(written := io.StringIO()).writerows(rows)
            return written.getvalue().encode(errors="surrogatepass")
        return self.body(body)

    def overwritten(self, body: bytes) -> bytes:
        """Of the same length, so that the offsets in a binary file stay true."""
        at = self.chance.randint(0, len(body))
        new = self.chance.choice((self.chance.randbytes(1), self.chance.randbytes(2), b"\0", b"\1", b"\xff" * 4, b"9"))
        return (body[:at] + new + body[at + len(new) :])[: len(body)]

    def characters(self, text: str) -> str:
        chance = self.chance
        for _ in range(chance.choice((1, 1, 2, 5))):
            start = chance.randint(0, len(text))
            end = start + chance.choice((0, 0, 1, 5, 30))
            at = chance.randint(0, len(self.other))
            borrowed = self.other[at : at + chance.choice((5, 20, 200))].decode(errors="replace")
            repeated = text[start:end] * chance.choice((2, 50, 2000))
            new = chance.choice(chance.choice((MARKS, WORDS, NUMBERS, self._terms, ["", "", borrowed, repeated])))
            text = f"{text[:start]}{new}{text[end:]}"
        return text

    def message(self, message: Message, other: Message) -> None:
        """Changes a protobuf message in place."""
        chance, found = self.chance, list(_fields(message))
        for holder, field in chance.choices(found, k=chance.choice((1, 1, 3, 10))) if found else ():
            with suppress(ValueError, TypeError, OverflowError, IndexError):
                if field.is_repeated:
                    self._change_list(getattr(holder, field.name), field, chance.choice((message, other)))
                elif holder.DESCRIPTOR.name == "AnyValue" and chance.random() < 0.3:
                    _fill(holder, self._odd_value())
                elif field.type == FieldDescriptor.TYPE_STRING:
                    setattr(holder, field.name, self._string(getattr(holder, field.name)))
                elif field.type == FieldDescriptor.TYPE_BYTES:
                    owner, its = chance.choice([place for place in found if place[1].type == field.type])
                    setattr(holder, field.name, getattr(owner, its.name))
                else:
                    setattr(holder, field.name, chance.choice([*NUMBERS, 2, getattr(holder, field.name) + 10**9]))

    def _change_list(self, items: Any, field: Any, donor: Message) -> None:
        chance, way = self.chance, self.chance.random()
        if way < 0.3:
            del items[chance.randrange(len(items))]
        elif way < 0.7 and field.message_type and field.message_type.name == "KeyValue":
            _fill(items.add(key=chance.choice(self._terms)).value, self._odd_value())
        else:
            lists = [getattr(holder, its.name) for holder, its in _fields(donor) if its is field]
            items.append(chance.choice(chance.choice(lists)))

    def _string(self, old: str) -> str:
        if old[:1] not in ("{", "[") and self.chance.random() < 0.5:
            return self.chance.choice(self.chance.choice((self._terms, self._terms, WORDS)))
        return self.text(old)

    def _change(self, top: list[Json]) -> None:
        """It also changes JSON that is inside a string."""
        chance, found = self.chance, list(_places(top))
        for holder, key in chance.choices(found, k=chance.choice((1, 1, 2, 4))):
            with suppress(LookupError):
                way, old = chance.random(), holder[key]
                if isinstance(old, str) and way < 0.45:
                    holder[key] = self._string(old)
                elif isinstance(old, dict) and way < 0.45:
                    old[chance.choice(self._terms)] = self._odd_value() if way < 0.3 else self._borrowed(found, None)
                elif isinstance(old, list) and way < 0.45:
                    old.insert(chance.randint(0, len(old)), self._borrowed(found, 0))
                elif way < 0.75:
                    holder[key] = self._odd_value()
                elif way < 0.87 or holder is top:
                    holder[key] = self._borrowed(found, key)
                elif way < 0.9 and isinstance(holder, dict):
                    holder[chance.choice(self._terms)] = holder.pop(key)
                else:
                    del holder[key]

    def _borrowed(self, found: list[tuple[Any, Any]], like: str | int | None) -> Json:
        """A copy of a value in this input or the other, from a like place if there is one."""
        if self.chance.random() < 0.5:
            found = list(_places(_documents(self.other.decode(errors="replace")))) or found
        alike = [place for place in found if place[1] == like] if self.chance.random() < 0.7 else []
        holder, key = self.chance.choice(alike or found)
        return json.loads(json.dumps(holder[key]))

    def _odd_value(self) -> Json:
        chance, way = self.chance, self.chance.random()
        if way < 0.04:
            deep, in_lists = 1, chance.random() < 0.5
            for _ in range(chance.choice(DEPTHS)):
                deep = [deep] if in_lists else {"k": deep}
            return deep
        if way < 0.15:
            return chance.choice(({chance.choice(self._terms): self._odd_value()}, [self._odd_value()]))
        shapes = [None, True, False, [], {}, [None], [[]], [{}], {"": None}, float("nan"), float("inf")]
        return chance.choice(chance.choice((NUMBERS, WORDS, self._terms, shapes, shapes)))


def _documents(text: str) -> list[Json]:
    """One document, or one on each line."""
    for pieces in ([text], text.splitlines()):
        with suppress(ValueError, RecursionError):
            return [json.loads(piece) for piece in pieces]
    return []


def _places(holder: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list) and depth < 14:  # or one deep value would draw most changes
            yield from _places(holder[key], depth + 1)


def _fields(message: Any) -> Iterator[tuple[Any, Any]]:
    for field, value in message.ListFields():
        if field.is_repeated or not field.message_type:
            yield from [(message, field)] * (4 if field.name in ("string_value", "attributes") else 1)
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from _fields(child)


def _fill(holder: Any, value: Json, depth: int = 0) -> None:
    """Sets an OTLP AnyValue."""
    if isinstance(value, list) and depth < 3:
        for item in value:
            _fill(holder.array_value.values.add(), item, depth + 1)
    elif isinstance(value, dict) and depth < 3:
        for key, item in value.items():
            _fill(holder.kvlist_value.values.add(key=key).value, item, depth + 1)
    elif isinstance(value, list | dict):
        holder.string_value = json.dumps(value)
    elif value is None:
        holder.Clear()
    else:
        kinds = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}
        setattr(holder, kinds[type(value)], value)
