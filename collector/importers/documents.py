"""Streams JSON Lines, a JSON array or one huge JSON document as small documents, each with its line.

Streaming parsers have no line numbers, cannot go on after an error, and refuse NaN and half an emoji.
So the standard decoder reads each value that fits a window, and only what is larger is walked here.
"""

import pickle
import tempfile
from collections.abc import Iterator
from typing import TextIO

from collector.importers.compression import MAX_ROW_BYTES
from collector.importers.cursor import TOO_LARGE, WINDOW, Cursor, Document, OverWindowError, UnreadableError
from collector.importers.report import BadRow
from schemas.errors import FailmineError
from schemas.jsontext import Json

MAX_BAD_IN_A_ROW = 1000

# The lists that a large document is cut along, each with the siblings of which its items need one.
_CUTS: dict[str, tuple[str, ...]] = {
    "resourceSpans": (),
    "resourceLogs": (),
    "resource_spans": (),
    "resource_logs": (),
    "scopeSpans": ("resource",),
    "scopeLogs": ("resource",),
    "scope_spans": ("resource",),
    "scope_logs": ("resource",),
    "spans": ("scope", "processes"),
    "logRecords": ("scope",),
    "log_records": ("scope",),
}
_NEVER_CUT = ("messages", "tools", "choices")


def documents(text: TextIO) -> Iterator[Document | BadRow]:
    """Each top-level value, or each item of a top-level array. A large object comes as several of its own shape."""
    cursor, open_arrays, bad_in_a_row = Cursor(text), 0, 0
    if not cursor.next_character():
        raise FailmineError("the file is empty")
    if "\0" in cursor.ahead(4):
        raise FailmineError("the file is not UTF-8 text: save it as UTF-8")
    while character := cursor.next_character():
        if character == "]" or (character == "[" and not _opens_a_chat(cursor)):
            open_arrays += 1 if character == "[" else -1
            cursor.advance()
            continue
        line, indent, spread = cursor.line, cursor.indent(), cursor.ahead(200).partition("\n")[0].strip() in ("{", "[")
        try:
            yield from _pieces(cursor, depth=0)
            bad_in_a_row = 0
        except UnreadableError as error:
            yield BadRow(cursor.line, str(error))
            bad_in_a_row += 1
            if bad_in_a_row == MAX_BAD_IN_A_ROW:
                raise FailmineError(f"gave up at line {line}, after {bad_in_a_row:,} lines that are not JSON") from None
            cursor.skip_to(f"\n{indent or ''}(?=[{{[])" if spread else "\n")
            open_arrays = 0
    if open_arrays > 0:
        yield BadRow(cursor.line, "the file ends inside an array: it may be cut short")


def _opens_a_chat(cursor: Cursor) -> bool:
    """A list of messages is one chat, where any other list is a list of rows."""
    first = cursor.first_item()
    return isinstance(first, dict) and "role" in first and "content" in first


def _pieces(cursor: Cursor, depth: int) -> Iterator[Document | BadRow]:
    try:
        source = cursor.source()
    except OverWindowError:
        if cursor.ahead(1) == "{" and depth < 8:
            yield from _cut_object(cursor, depth)
            return
        source = cursor.whole_source()
    yield cursor.take(source)


def _cut_object(cursor: Cursor, depth: int) -> Iterator[Document | BadRow]:
    """Yields the object once for each item of its long list, with the rest of its fields."""
    line, start, was_cut = cursor.line, cursor.passed, False
    fields: dict[str, Json] = {}
    with tempfile.SpooledTemporaryFile(WINDOW) as waiting:  # items whose resource or scope comes after them
        held = 0
        for key in _keys(cursor):
            opens_list = cursor.ahead(1) == "[" and (key in _CUTS or (depth == 0 and key not in _NEVER_CUT))
            if not (opens_list and (key in _CUTS or _is_long(cursor))):
                fields[key] = _value(cursor)
                if cursor.passed - start > MAX_ROW_BYTES:
                    raise UnreadableError(TOO_LARGE)
                continue
            ready, was_cut = not _CUTS.get(key) or any(name in fields for name in _CUTS[key]), True
            for item in _items(cursor, depth + 1):
                if isinstance(item, BadRow):
                    yield item
                elif ready:
                    yield Document(item.line, {**fields, key: [item.value]})
                else:
                    pickle.dump((key, item), waiting)
                    held += 1
            start = cursor.passed
        waiting.seek(0)
        for key, item in (pickle.load(waiting) for _ in range(held)):
            yield Document(item.line, {**fields, key: [item.value]})
    if not was_cut:
        yield Document(line, fields)


def _is_long(cursor: Cursor) -> bool:
    try:
        cursor.source()
    except OverWindowError:
        return True
    return False


def _value(cursor: Cursor) -> Json:
    taken = cursor.take(cursor.whole_source())
    if isinstance(taken, BadRow):
        raise UnreadableError(taken.reason)
    return taken.value


def _keys(cursor: Cursor) -> Iterator[str]:
    """The keys of the object that starts here. At each, the cursor is on its value."""
    cursor.advance()
    while (character := cursor.next_character()) != "}":
        key = _value(cursor) if character == '"' else None
        if key is None or cursor.next_character() != ":":
            raise UnreadableError("not valid JSON: expected a key and a colon; the file may be cut short")
        cursor.advance()
        cursor.next_character()
        yield key
    cursor.advance()


def _items(cursor: Cursor, depth: int) -> Iterator[Document | BadRow]:
    cursor.advance()
    while cursor.next_character() != "]":
        yield from _pieces(cursor, depth)
    cursor.advance()


def wrapped_rows(value: Json) -> list[Json] | None:
    """The rows of an API's answer, such as `{"data": [...], "next_page": null}`."""
    if not isinstance(value, dict):
        return None
    lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(lists) == 1:
        return lists[0]
    return [] if value.get("data") == [] else None
