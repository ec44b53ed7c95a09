"""A place in a long JSON text, of which only a window is in memory."""

import json
import re
from typing import NamedTuple, TextIO

from collector.common.decode_cost import check_json
from collector.importers.compression import MAX_ROW_BYTES, NOT_TEXT
from collector.importers.report import BadRow
from schemas.errors import TooLargeError
from schemas.jsontext import MAX_DEPTH, Json, loads

WINDOW = 2**20
TOO_LARGE = f"one record is over the limit of {MAX_ROW_BYTES >> 20} MiB"

_GAP = re.compile(r"[\s,\ufeff]*")  # joined files have a byte-order mark at each seam
_FIRST_OBJECT = re.compile(r"\[\s*(?={)")
_DECODER = json.JSONDecoder()


class Document(NamedTuple):
    line: int
    value: Json


class UnreadableError(Exception):
    """The value here is malformed or past a limit."""


class OverWindowError(Exception):
    """The value here goes on beyond the window."""


class Cursor:
    def __init__(self, text: TextIO) -> None:
        self._text, self._ended = text, False
        self._buffer, self._at = "", 0
        self.line, self.passed = 1, 0

    def _fill(self, size: int) -> None:
        if len(self._buffer) - self._at < size and not self._ended:
            wanted = max(WINDOW, size - len(self._buffer) + self._at)
            more = self._text.read(wanted)
            self._buffer, self._at, self._ended = self._buffer[self._at :] + more, 0, len(more) < wanted

    def advance(self, count: int = 1) -> None:
        self.line += self._buffer.count("\n", self._at, self._at + count)
        self._at += count
        self.passed += count

    def ahead(self, count: int) -> str:
        return self._buffer[self._at : self._at + count]

    def next_character(self) -> str:
        """Skips white space and commas. Empty at the end."""
        while True:
            self._fill(WINDOW)
            gap = _GAP.match(self._buffer, self._at)
            if not gap or gap.end() == self._at:
                return self.ahead(1)
            self.advance(gap.end() - self._at)

    def indent(self) -> str | None:
        """The white space before this place, or None if it is not the first thing on its line."""
        before = self._buffer[max(0, self._at - 64) : self._at].rpartition("\n")[2]
        return None if before.strip() else before

    def skip_to(self, pattern: str) -> None:
        """Moves past the next match, or to the end."""
        while not (found := re.compile(pattern).search(self._buffer, self._at)) and not self._ended:
            self.advance(max(0, len(self._buffer) - self._at - 128))
            self._fill(WINDOW)
        self.advance((found.end() if found else len(self._buffer)) - self._at)

    def _view(self, window: int) -> tuple[str, int]:
        """A text, and this place in it. The decoder builds all that it is shown, so it is not shown much more."""
        is_short = window == WINDOW and len(self._buffer) - self._at <= 2 * WINDOW
        return (self._buffer, self._at) if is_short else (self.ahead(window), 0)

    def source(self, window: int = WINDOW) -> str:
        """The text of the value that starts here. It does not move."""
        self._fill(window)
        text, start = self._view(window)
        ended = self._ended and len(text) - start == len(self._buffer) - self._at
        try:
            if window > WINDOW:
                check_json(text)
            end = _DECODER.raw_decode(text, start)[1]
        except TooLargeError as error:
            raise UnreadableError(str(error)) from None
        except json.JSONDecodeError as error:
            cut_off = error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
            if cut_off and not ended:
                raise OverWindowError from None
            further = text.count("\n", start, error.pos)
            where = f"line {self.line + further}" if further else f"character {error.pos - start + 1}"
            raise UnreadableError(f"not valid JSON: {error.msg.removesuffix(' at')} at {where}") from None
        except RecursionError:
            raise UnreadableError(f"nested deeper than {MAX_DEPTH} levels") from None
        except ValueError:
            raise UnreadableError("not valid JSON: a number has thousands of digits") from None
        return text[start:end]

    def first_item(self) -> Json:
        """Of the list that starts here, if it is an object that can be read. It does not move."""
        text, start = self._view(WINDOW)
        opening = _FIRST_OBJECT.match(text, start)
        try:
            return opening and _DECODER.raw_decode(text, opening.end())[0]
        except (ValueError, RecursionError):
            return None

    def whole_source(self) -> str:
        for window in (min(WINDOW << doublings, MAX_ROW_BYTES) for doublings in range(7)):
            try:
                return self.source(window)
            except OverWindowError:
                continue
        raise UnreadableError(TOO_LARGE)

    def take(self, source: str) -> Document | BadRow:
        line = self.line
        self.advance(len(source))
        if not source.isascii() and NOT_TEXT.search(source):
            return BadRow(line, "has bytes that are not UTF-8: save the file as UTF-8")
        try:
            return Document(line, loads(source))
        except ValueError as error:
            return BadRow(line, f"not valid JSON: {error}")
