"""Lets DuckDB read the parts of a file in S3 that a query needs, with no extension."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import obstore
from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile
from obstore.store import S3Store

if TYPE_CHECKING:
    from obstore import SuffixRange

PROTOCOL = "bucket"  # as `s3`, DuckDB would look for its httpfs extension

_TAIL_BYTES = 64 << 10
_TAILS_KEPT = 1024


class _Tail(NamedTuple):
    """A file's end, which has its footer. The files never change, so it is fetched once."""

    size: int
    content: bytes


class S3FileSystem(AbstractFileSystem):  # type: ignore[misc]
    protocol = PROTOCOL
    cachable = False

    def __init__(self, objects: S3Store) -> None:
        super().__init__()
        self._objects = objects
        self.fault: Exception | None = None  # the latest, which DuckDB passes on only as text
        self._tail = lru_cache(_TAILS_KEPT)(self._fetch_tail)

    def glob(self, path: str, **_: Any) -> list[str]:
        return [path]  # every path is one that the catalog named

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self._tail(self._strip_protocol(path)).size}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        size, content = self._tail(path)
        if start >= (offset := size - len(content)) or start == end:
            return content[start - offset : end - offset]
        return self._get(path, (start, end))[1]

    def _open(self, path: str, mode: str = "rb", **_: Any) -> AbstractBufferedFile:
        return AbstractBufferedFile(self, path, "rb", cache_type="none")

    def _fetch_tail(self, name: str) -> _Tail:
        return _Tail(*self._get(name, {"suffix": _TAIL_BYTES}))

    def _get(self, name: str, part: "tuple[int, int] | SuffixRange") -> tuple[int, bytes]:
        try:
            answer = obstore.get(self._objects, name, options={"range": part})
            return answer.meta["size"], bytes(answer.bytes())
        except Exception as fault:
            self.fault = fault
            raise
