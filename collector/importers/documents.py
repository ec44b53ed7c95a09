"""Reads an imported JSON file as small documents, even if it is one huge document."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import TextIO

from collector.common.json_reader import MAX_ROW_BYTES, TOO_LARGE, WINDOW, BadRow, Document, JsonReader, UnreadableError
from schemas.jsontext import Json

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
_MAX_CUT_DEPTH = 8


class DocumentReader(JsonReader):
    """An object larger than the window comes as several of its own shape, one for each item of its long list."""

    def __init__(self, text: TextIO) -> None:
        super().__init__(text, longest_line=WINDOW)

    def _is_one_row(self) -> bool:
        """A list of messages is one chat."""
        first = self._first_item()
        return isinstance(first, dict) and "role" in first and "content" in first

    def _read_value(self, depth: int = 0) -> Iterator[Document | BadRow]:
        source = self._source()
        if source is None and self._ahead(1) == "{" and depth < _MAX_CUT_DEPTH:
            yield from self._cut_object(depth)
        else:
            yield self._take(source or self._whole_source())

    def _cut_object(self, depth: int) -> Iterator[Document | BadRow]:
        line, start, was_cut = self.line, self.offset, False
        fields: dict[str, Json] = {}
        with tempfile.SpooledTemporaryFile(WINDOW) as waiting:  # items whose resource or scope comes after them
            held = 0
            for key in self._keys():
                may_cut = self._ahead(1) == "[" and (key in _CUTS or (depth == 0 and key not in _NEVER_CUT))
                if not (may_cut and (key in _CUTS or self._source() is None)):
                    fields[key] = self._value()
                    if self.offset - start > MAX_ROW_BYTES:
                        raise UnreadableError(TOO_LARGE)
                    continue
                ready, was_cut = not _CUTS.get(key) or any(name in fields for name in _CUTS[key]), True
                for item in self._items(depth + 1):
                    if isinstance(item, BadRow):
                        yield item
                    elif ready:
                        yield Document(item.line, {**fields, key: [item.value]})
                    else:
                        pickle.dump((key, item), waiting)
                        held += 1
                start = self.offset
            waiting.seek(0)
            for key, item in (pickle.load(waiting) for _ in range(held)):
                yield Document(item.line, {**fields, key: [item.value]})
        if not was_cut:
            yield Document(line, fields)

    def _value(self) -> Json:
        taken = self._take(self._whole_source())
        if isinstance(taken, BadRow):
            raise UnreadableError(taken.reason)
        return taken.value

    def _keys(self) -> Iterator[str]:
        """The keys of the object that starts here. At each, the reader is on its value."""
        self._advance()
        while (character := self._next_character()) != "}":
            key = self._value() if character == '"' else None
            if key is None or self._next_character() != ":":
                raise UnreadableError("not valid JSON: expected a key and a colon; the file may be cut short")
            self._advance()
            self._next_character()
            yield key
        self._advance()

    def _items(self, depth: int) -> Iterator[Document | BadRow]:
        self._advance()
        while self._next_character() != "]":
            yield from self._read_value(depth)
        self._advance()


def wrapped_rows(value: Json) -> list[Json] | None:
    """The rows of an API's answer, such as `{"data": [...], "next_page": null}`."""
    if not isinstance(value, dict):
        return None
    lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(lists) == 1:
        return lists[0]
    return [] if value.get("data") == [] else None
