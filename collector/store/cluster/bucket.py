"""The store's files in S3. No copy stays on a machine's disk, so an erasure has only one place to reach."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from collector.store.cluster.s3_filesystem import PROTOCOL, S3FileSystem
from collector.store.files import FileKind, Files, FileStat, Fingerprint, checksum
from schemas.errors import FailmineError, UnavailableError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from obstore import ObjectMeta


class Bucket(Files):
    def __init__(self, url: str, folder: Path) -> None:
        super().__init__(folder)
        self._url = url
        self._filesystem: S3FileSystem | None = None
        self._stamps: dict[str, str] = {}
        try:
            self._objects = S3Store.from_url(
                url,
                client_options={"allow_http": True},  # only where AWS_ENDPOINT_URL asks for it
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=20)},
            )
        except (BaseError, ValueError) as error:
            raise FailmineError(f"storage.files or an AWS_* variable cannot be used: {_cause(error)}") from None

    def location(self, name: str) -> str:
        return f"{PROTOCOL}://{name}"

    @contextmanager
    def connect(self, threads: int | None = None, reuse: bool = True) -> Iterator["DuckDBPyConnection"]:
        filesystem = self._filesystem = self._filesystem or S3FileSystem(self._objects)
        earlier = filesystem.fault
        try:
            with super().connect(threads, reuse) as connection:
                if not connection.filesystem_is_registered(PROTOCOL):
                    connection.register_filesystem(filesystem)
                yield connection
        except Exception as error:
            if filesystem.fault and filesystem.fault is not earlier:
                raise self._unavailable(filesystem.fault) from error
            raise

    @contextmanager
    def local(self, name: str) -> Iterator[Path]:
        with self._draft() as path:
            with self._translate_errors(), path.open("wb") as out:
                out.writelines(obstore.get(self._objects, name).stream())
            yield path

    def listing(self) -> dict[str, float]:
        found = self._list(get_args(FileKind))
        # Anything deeper is not this store's.
        return {n: stat.written_at for n, stat in found.items() if n.count("/") == 1 and n.endswith(".parquet")}

    def stat(self, names: Collection[str], few: bool) -> dict[str, FileStat | None]:
        found = self._head(names) if few else self._list({name.partition("/")[0] for name in names})
        if any(self._stamps.setdefault(name, stat.stamp) != stat.stamp for name, stat in found.items()):
            self._filesystem, self._stamps = None, {}  # it may hold the end of a file as that was before
        return {name: found[name] for name in names if name in found}

    def _list(self, kinds: Collection[str]) -> dict[str, FileStat]:
        with self._translate_errors():
            pages = (page for kind in kinds for page in obstore.list(self._objects, kind, chunk_size=1000))
            return {each["path"]: _stat(each) for page in pages for each in page}

    def _head(self, names: Collection[str]) -> dict[str, FileStat]:
        found = {}
        for name in names:
            with self._translate_errors(), suppress(FileNotFoundError):
                found[name] = _stat(obstore.head(self._objects, name))
        return found

    def delete(self, name: str) -> None:
        with self._translate_errors(), suppress(FileNotFoundError):
            obstore.delete(self._objects, name)

    def _put(self, name: str, writer: Callable[[Path], object]) -> Fingerprint:
        with self._draft() as path:
            writer(path)
            with self._translate_errors():
                # In one request: the parts of an upload that was cut off would be out of an erasure's reach.
                answer = obstore.put(self._objects, name, path, use_multipart=False)
            return Fingerprint(path.stat().st_size, checksum(path), _stamp(answer["e_tag"]))

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="spill-", dir=self.folder) as scratch:
            yield Path(scratch, "file.parquet")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"{self._url} cannot be used now: {_cause(error)}")


def _stat(meta: "ObjectMeta") -> FileStat:
    return FileStat(meta["size"], meta["last_modified"].timestamp(), _stamp(meta["e_tag"]))


def _stamp(tag: str | None) -> str:
    return (tag or "").strip('"')  # some servers quote it in one answer and not in another


def _cause(error: Exception) -> str:
    return " ".join(str(error).partition("\n\nDebug source")[0].split())
