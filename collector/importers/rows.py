"""An export as rows, whether it is JSON, a table or Parquet."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, product, zip_longest
from typing import TextIO

from collector.common import parquet_process
from collector.common.json_reader import MAX_ROW_BYTES, TOO_LARGE, WINDOW, BadRow, Document
from collector.importers import delimited
from collector.importers.compression import FileContent
from collector.importers.documents import DocumentReader
from collector.importers.formats import find_format
from schemas.errors import FailmineError
from schemas.jsontext import Json, loads

PARQUET_MAGIC = b"PAR1"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_JSON_START = re.compile(r"[\s\ufeff]*(?:\"?\{|\[\s*(?:[\[\]{]|\"\{|$)|$)")
_JSON_BELOW = re.compile(r'(?:.*\n){1,5}?\s*(?:\[\s*)?\{\s*"[^"]')  # the lines above are reported as bad rows
_TITLE = re.compile(r"[^\W\d][\w .:/()@-]{0,199}")
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.lower)
_LETTER = re.compile(r"[^\W\d]")
_MAX_EMPTY_ROWS = 2**20  # on end: as many as a spreadsheet has
_ADVICE = "save the file as UTF-8"


class UnknownFormatError(FailmineError):
    """The file is nothing that rows can be read from. The message says what it is."""


def text_rows(content: FileContent) -> Iterator[Document | BadRow]:
    head = content.head
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), "utf-8-sig")
    start = head.decode(encoding, "replace")
    if ("\0" in start[:200] and not _JSON_START.match(start)) or "\0" in start[:4]:
        raise UnknownFormatError("it is not UTF-8 text, nor UTF-16 with a byte-order mark")
    try:
        if _JSON_START.match(start) or (_JSON_BELOW.match(start) and not _known_header(start.splitlines(True))):
            yield from DocumentReader(content.text(encoding), _may_cut)
        else:
            yield from _table_rows(content.text(encoding))
    except UnicodeError:
        raise FailmineError(f"the file starts as {encoding.upper()} but does not go on so: {_ADVICE}") from None


def _may_cut(sketch: dict[str, Json], key: str) -> bool:
    kind = find_format(sketch)
    return kind is None or key in kind.parts


def _table_rows(text: TextIO) -> Iterator[Document | BadRow]:
    top, size = list[str](), 0
    while len(top) < delimited.MAX_TITLE_LINES and size < WINDOW and (line := delimited.read_line(text, MAX_ROW_BYTES)):
        top.append(line)
        size += len(line)
    start, separator, respell = _known_header(top) or (*_likely_header(top), str)
    records = delimited.records(delimited.Lines(top[start:], text, start, MAX_ROW_BYTES), separator, _ADVICE)
    if isinstance(header := next(records), BadRow):
        raise FailmineError(f"the header on line {header.line} {header.reason}")
    written = _titles(header[1])
    titles = list(map(respell, written))
    if len(titles) > delimited.MAX_COLUMNS:
        raise FailmineError(f"the table is over the limit of {delimited.MAX_COLUMNS:,} columns")
    latest = header[0]
    for record in records:
        if isinstance(record, BadRow):
            yield record
            continue
        number, cells = record
        # A row that starts with `sum` may be a tool's span, but then it has other words too.
        if not delimited.is_data(cells) and sum(bool(_LETTER.search(cell)) for cell in cells) < 2:
            if number - latest > _MAX_EMPTY_ROWS:
                raise FailmineError(f"gave up at line {number}, after {_MAX_EMPTY_ROWS:,} empty rows")
            continue
        latest = number
        if any(map(str.strip, cells[len(titles) :])):
            yield BadRow(number, f"has more cells than the header: put quotes around text that contains {separator!r}")
        elif _titles(cells) != written:  # joined exports repeat their header
            yield Document(number, _row(titles, cells))


def _titles(cells: list[str]) -> list[str]:
    return [cell[:200].strip('\ufeff" \t\xa0') for cell in cells]


def _row(titles: list[str], cells: list[str]) -> dict[str, Json]:
    """pandas writes its index as a first column, which has no title or that of another column."""
    row: dict[str, Json] = {}
    for at, (title, cell) in enumerate(zip_longest(titles, cells[: len(titles)], fillvalue="")):
        if (key := title or ("" if at else "index")) and row.get(key) is None:
            row[key] = cell if cell.strip() else None
    return row


def _headers(top: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each line and separator that could give the header, with its titles."""
    for (start, line), separator in product(enumerate(top), delimited.SEPARATORS):
        try:
            titles = _titles(next(csv.reader([line[: 2**16]], delimiter=separator, skipinitialspace=True), []))
        except csv.Error:
            continue
        if any(map(_TITLE.fullmatch, titles)) and "{" not in line:
            yield start, separator, titles


def _known_header(top: list[str]) -> tuple[int, str, Callable[[str], str]] | None:
    """The first line and separator with which the next row has a known format, and how to spell its titles for that."""
    for respell, (start, separator, titles) in product(_SPELLINGS, _headers(top)):
        below = (line for line in top[start + 1 :] if line.strip(f'{separator}" \r\n'))
        reader = csv.reader(chain(below, [""]), delimiter=separator, skipinitialspace=True)
        try:
            if find_format(_row(list(map(respell, titles)), delimited.next_cells(reader, MAX_ROW_BYTES))):
                return start, separator, respell
        except csv.Error:
            continue
    return None


def _likely_header(top: list[str]) -> tuple[int, str]:
    """The first with the most titles."""
    widths = {(start, separator): sum(map(bool, map(_TITLE.fullmatch, it))) for start, separator, it in _headers(top)}
    if max(widths.values(), default=0) < 2:
        raise UnknownFormatError("it is neither JSON objects nor a table")
    return max(widths, key=widths.__getitem__)


def parquet_rows(content: FileContent, metadata: dict[str, str]) -> Iterator[Document | BadRow]:
    """Rows are numbered as lines. `metadata` is filled with the file's own before the first."""
    with content.on_disk() as file, closing(parquet_process.read_lines(file, MAX_ROW_BYTES)) as lines:
        file.seek(-len(PARQUET_MAGIC), io.SEEK_END)
        if file.read() != PARQUET_MAGIC:
            raise FailmineError("the Parquet file is cut short, and its rows cannot be found without its end")
        for number, line in enumerate(lines):
            try:
                value = loads(line)
            except ValueError as error:
                yield BadRow(number, str(error))
                continue
            if isinstance(value, str):
                raise FailmineError(f"the Parquet file is cut short or damaged ({value[:200]})")
            content.allowance.spend(value if isinstance(value, int) else len(line))
            if not number:
                metadata |= value
            else:
                yield BadRow(number, TOO_LARGE) if isinstance(value, int) else Document(number, value)
