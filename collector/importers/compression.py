"""Opens a file as a stream of its uncompressed bytes, whatever it is called.

It uses the standard decompressors directly: xopen's buffers lose the last rows before the damage in a file cut short.
"""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

from collector.common.files import open_input
from collector.common.zstd import zstd
from schemas.errors import FailmineError

Progress: TypeAlias = Callable[[int], object]  # told of each further number of the file's own bytes
Origin: TypeAlias = Literal["file", "stream", "archive"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DAMAGE_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile)
ZIP_MAGIC = b"PK\x03\x04"
WORKBOOK = "is a workbook or another office document: save the sheet as CSV UTF-8"

FREE_UNPACKED_BYTES = 256 * 2**20
MAX_UNPACKED_RATIO = 500
_MAX_LAYERS = 2  # a browser may compress a download again
_HEAD_BYTES = 4096

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    ZSTD_MAGIC: zstd.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": WORKBOOK,
    b"7z\xbc\xaf": "is a 7z archive: unpack it first",
    b"Rar!\x1a": "is a RAR archive: unpack it first",
    b"\x04\x22\x4d\x18": "is compressed with LZ4: unpack it first",
    **dict.fromkeys(_DECOMPRESSORS, f"is compressed more than {_MAX_LAYERS} times over: unpack it first"),
}
_NOT_A_STREAM = {
    ZIP_MAGIC: "is a zip archive or a workbook: unpack it, or save the sheet as CSV UTF-8",
    b"PAR1": "is a Parquet file: convert it to JSON Lines",
}


class Allowance:
    """How much one file may unpack to, with all that is packed in it."""

    def __init__(self, size: int = 0) -> None:
        """`size` is 0 for a stream, whose allowance grows as it is read."""
        self._size, self._read, self._unpacked = size, 0, 0
        self.files = 0
        self.is_spent = False

    def earn(self, count: int) -> None:
        self._read += count

    def spend(self, count: int) -> None:
        self.check(count)
        self._unpacked += count

    def check(self, count: int) -> None:
        if self._unpacked + count > FREE_UNPACKED_BYTES + MAX_UNPACKED_RATIO * max(self._size, self._read):
            self.is_spent = True
            raise FailmineError(
                f"the file unpacks to more than {MAX_UNPACKED_RATIO} times its size: if it is sound, unpack it first"
            )


class _DamageTolerantReader(io.RawIOBase):
    """Reports what is read, and ends at damage, so that all before the damage is kept."""

    def __init__(self, stream: Any, count: Progress) -> None:
        self._stream, self._count, self._least = stream, count, _HEAD_BYTES
        self.damage: str | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        try:
            # The first read is a long one, even from a pipe, since the format is told from it.
            while not self.damage and len(data) < min(self._least, len(buffer)):
                if not (more := self._stream.read1(len(buffer) - len(data))):
                    break
                data += more
        except DAMAGE_ERRORS as error:
            self.damage = f"the file is cut short or damaged ({error}); all before that point was read"
        self._least = 1
        buffer[: len(data)] = data
        self._count(len(data))
        return len(data)


class _SeekableReader(io.RawIOBase):
    """Reports what is read."""

    def __init__(self, file: Any, count: Progress) -> None:
        self._file, self._count = file, count

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        self._count(size := int(self._file.readinto(buffer)))
        return size


class FileContent:
    """A stream of uncompressed bytes. Once it is read, `damage` says whether the file ended early."""

    def __init__(self, source: Any, progress: Progress | None, allowance: Allowance, origin: Origin) -> None:
        self._source, self._progress, self.allowance, self._origin = source, progress, allowance, origin
        self._layers = [_DamageTolerantReader(source, allowance.spend if origin == "archive" else self._note_read)]
        self.stream = io.BufferedReader(self._layers[0], 2**16)
        for _ in range(_MAX_LAYERS):
            if decompress := next((v for magic, v in _DECOMPRESSORS.items() if self.head.startswith(magic)), None):
                self._layers.append(_DamageTolerantReader(decompress(self.stream), allowance.spend))
                self.stream = io.BufferedReader(self._layers[-1], 2**16)

    def _note_read(self, count: int) -> None:
        self.allowance.earn(count)
        if self._progress:
            self._progress(count)

    def refuse_unreadable(self, more: Mapping[bytes, str] | None = None) -> None:
        for magic, advice in {**_UNREADABLE, **(more or {})}.items():
            if self.head.startswith(magic):
                raise FailmineError(f"the file {advice}")

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For a zip, which is read from its end."""
        if self._is_plain_file:
            self._source.seek(0)
            yield io.BufferedReader(_SeekableReader(self._source, self._note_read))
            return
        with self.on_disk() as copy:
            yield copy

    @contextmanager
    def on_disk(self) -> Iterator[IO[bytes]]:
        """A real file, which another process can read. What is not a plain file is copied to a temporary one."""
        if self._is_plain_file:
            yield self._source
            self._note_read(os.fstat(self._source.fileno()).st_size)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    @property
    def _is_plain_file(self) -> bool:
        return self._origin == "file" and len(self._layers) == 1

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
    """A file of text. `-` is standard input."""
    with open_input(path) as source:
        content = FileContent(source, progress, Allowance(), "stream")
        content.refuse_unreadable(_NOT_A_STREAM)
        yield content
