"""A database in a SQLite file.

Before 3.51.3, SQLite can corrupt a write-ahead log if one connection commits while another makes a checkpoint. With
such a release the log is used only for a database whose writers take turns, by a lock of our own.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError, OperationalError

from collector.store.database import Database
from schemas.errors import FailmineError, UnavailableError

_WAL_IS_SAFE = sqlite3.sqlite_version_info >= (3, 51, 3)
_FLUSH_DRIVE = "PRAGMA fullfsync = ON"  # on macOS, fsync leaves the data in the drive's own cache
_TURN_POLL_SECONDS = 0.002
_DAMAGE = ("SQLITE_NOTADB", "SQLITE_CORRUPT")


class DamagedError(FailmineError):
    """A database file that SQLite cannot read."""


class Sqlite(Database):
    def __init__(self, path: Path, wait_seconds: float, in_turns: bool = False) -> None:
        self.path, self._wait_seconds, self._in_turns = path, wait_seconds, in_turns
        self._journal = "wal" if in_turns or _WAL_IS_SAFE else "truncate"
        self._lock, self._log = _lock_of(path), path.with_name(f"{path.name}-wal")
        _create(path)
        url = URL.create("sqlite", database=str(path))
        arguments = {"timeout": wait_seconds, "isolation_level": None}
        self.engine = create_engine(url, connect_args=arguments, max_overflow=-1, hide_parameters=True)
        event.listen(self.engine, "connect", self._configure)

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn(self._wait_seconds), self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def scrub(self) -> None:
        """Leave no byte of a deleted row in the file or its log."""
        self._outside_a_transaction("VACUUM")
        self.empty_log()

    def log_bytes(self) -> int:
        try:
            return self._log.stat().st_size
        except FileNotFoundError:
            return 0

    def empty_log(self, wait_seconds: float = 60) -> None:
        if self._outside_a_transaction("PRAGMA wal_checkpoint(TRUNCATE)", wait_seconds)[0][0]:
            raise UnavailableError(f"{self.path.name} is held by a reader")

    def _outside_a_transaction(self, statement: str, wait_seconds: float = 60) -> list[Any]:
        try:
            with self._turn(60), closing(sqlite3.connect(self.path, wait_seconds, isolation_level=None)) as connection:
                self._configure(connection, None)
                return connection.execute(statement).fetchall()
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"{self.path.name} could not be rewritten: {error}") from error

    def copy_to(self, target: Path) -> None:
        """Replace the contents of `target` in one transaction, which connections open on it will see."""
        _create(target)
        try:
            with (
                _hold(_lock_of(target), 60) if self._in_turns else nullcontext(),
                closing(sqlite3.connect(self.path, 60)) as source,
                closing(sqlite3.connect(target, 60)) as copy,
            ):
                copy.execute(_FLUSH_DRIVE)
                source.backup(copy)
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"{self.path.name} could not be copied: {error}") from error
        except sqlite3.DatabaseError as error:
            raise DamagedError(f"{self.path} or {target} is damaged ({error})") from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self.engine.begin() as db:
                db.exec_driver_sql(begin)
                yield db
        except OperationalError as error:
            raise UnavailableError(f"{self.path.name} cannot be used now: {error.orig}") from error
        except DatabaseError as error:
            if getattr(error.orig, "sqlite_errorname", None) in _DAMAGE:
                raise DamagedError(f"{self.path} is damaged ({error.orig}). Restore a backup.") from error
            raise

    def _turn(self, wait_seconds: float) -> AbstractContextManager[None]:
        return _hold(self._lock, wait_seconds) if self._in_turns else nullcontext()

    def _configure(self, connection: sqlite3.Connection, _record: object) -> None:
        connection.execute(_FLUSH_DRIVE)
        connection.execute("PRAGMA synchronous = FULL")
        if connection.execute("PRAGMA journal_mode").fetchone()[0] != self._journal:
            # Of two connections that start the log at once, one would fail without waiting.
            with _hold(self._lock, 60) if self._journal == "wal" else nullcontext():
                if not connection.execute("PRAGMA page_count").fetchone()[0]:
                    connection.execute("PRAGMA auto_vacuum = FULL")  # so that an emptied file shrinks
                connection.execute(f"PRAGMA journal_mode = {self._journal}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA cache_size = -16000")


def _lock_of(path: Path) -> BaseFileLock:
    return FileLock(path.parent / "locks" / path.name)


@contextmanager
def _hold(lock: BaseFileLock, wait_seconds: float) -> Iterator[None]:
    try:
        held = lock.acquire(wait_seconds, _TURN_POLL_SECONDS)
    except OSError as error:
        cause = "database is locked" if isinstance(error, Timeout) else error.strerror
        raise UnavailableError(f"{Path(lock.lock_file).name} cannot be used now: {cause}") from error
    with held:
        yield


def _create(path: Path) -> None:
    """Private to its owner, as its journal then is. One that exists is not opened: closing it would drop its locks."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
