"""Opens a file as a stream of its uncompressed bytes, whatever it is called.

It uses the standard decompressors directly: xopen's buffers lose the last rows before the damage in a file cut short.
"""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from collector.common.files import open_input
from collector.common.zstd import zstd
from schemas.errors import FailmineError

Progress: TypeAlias = Callable[[int], object]  # told of each further number of the file's own bytes

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DAMAGE_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    ZSTD_MAGIC: zstd.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNSUPPORTED = {
    b"PK\x03\x04": "is a zip archive or a workbook: unpack it, or save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "is a workbook: save the sheet as CSV UTF-8",
    b"PAR1": "is a Parquet file: convert it to JSON Lines",
}


class _DamageTolerantReader(io.RawIOBase):
    """Reports what is read, and ends at damage, so that all before the damage is kept."""

    def __init__(self, stream: Any, progress: Progress | None = None) -> None:
        self._stream, self._progress = stream, progress
        self.damage: str | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.damage else self._stream.read1(len(buffer))
        except DAMAGE_ERRORS as error:
            data, self.damage = b"", f"the file is cut short or damaged ({error}); all before that point was read"
        buffer[: len(data)] = data
        if self._progress:
            self._progress(len(data))
        return len(data)


class FileContent:
    """A stream of uncompressed bytes. Once it is read, `damage` says whether the file ended early."""

    def __init__(self, source: Any, progress: Progress | None) -> None:
        self._layers = [_DamageTolerantReader(source, progress)]
        self.stream = io.BufferedReader(self._layers[0], 2**16)
        if decompress := next((v for magic, v in _DECOMPRESSORS.items() if self.head.startswith(magic)), None):
            self._layers.append(_DamageTolerantReader(decompress(self.stream)))
            self.stream = io.BufferedReader(self._layers[1], 2**16)
        for magic, advice in _UNSUPPORTED.items():
            if self.head.startswith(magic):
                raise FailmineError(f"the file {advice}")

    @property
    def head(self) -> bytes:
        return self.stream.peek(1)

    @property
    def damage(self) -> str | None:
        return next((layer.damage for layer in self._layers if layer.damage), None)

    def text(self, encoding: str = "utf-8-sig") -> io.TextIOWrapper:
        """A byte outside the encoding spoils only its own row: look for NOT_TEXT there."""
        return io.TextIOWrapper(self.stream, encoding, errors="surrogateescape")


@contextmanager
def open_content(path: Path, progress: Progress | None = None) -> Iterator[FileContent]:
    """`-` is standard input."""
    with open_input(path) as source:
        yield FileContent(source, progress)
