"""The PostgreSQL session in which one thread holds its locks, and makes its changes.

The server ends a session that falls silent, and its locks with it. As changes go through the same session, a process
that stalled and lost its locks can change nothing when it wakes.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from sqlalchemy import ColumnElement, Connection, Engine, func, select, text
from sqlalchemy.exc import DBAPIError

from collector.store.cluster.postgres import APPLICATION, translate_errors
from schemas.errors import UnavailableError

# The idle timeouts miss a client that stalled in the middle of sending a statement.
_EVICT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = :application AND usename = current_user AND datname = current_database()
        AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => :seconds)
        AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)
""")


def advisory_call(function: str, name: str) -> ColumnElement[Any]:
    """A call of one of PostgreSQL's advisory lock functions. Stores in different schemas share no lock."""
    call: ColumnElement[Any] = getattr(func, function)(
        func.hashtextextended(func.concat(func.current_schema(), name), 0)
    )
    return call


class LockSession:
    def __init__(self, engine: Engine, takeover_seconds: float) -> None:
        with translate_errors():
            self._connection = engine.connect()
        self._takeover_seconds = takeover_seconds
        self._in_use, self._closed = threading.Lock(), threading.Event()
        self._heart: threading.Thread | None = None

    @contextmanager
    def use(self) -> Iterator[Connection]:
        """The transaction stays open after the block, unless that commits it or fails."""
        with self._in_use, translate_errors():
            if self._connection.invalidated:  # SQLAlchemy would connect anew, without the locks
                raise UnavailableError("PostgreSQL has ended this process's session, and its locks with it")
            try:
                yield self._connection
            except BaseException:
                with suppress(DBAPIError):
                    self._connection.rollback()
                raise

    def ask(self, call: ColumnElement[Any]) -> Any:
        """The value of one SQL call. It leaves a transaction open only if one was."""
        with self.use() as db:
            was_open = db.in_transaction()
            answer = db.scalar(select(call))
            if not was_open:
                db.commit()
        return answer

    def wait_for(self, db: Connection, lock: ColumnElement[Any]) -> None:
        """Take a lock, ending the session of any holder that has stalled."""
        while True:
            try:
                db.execute(select(lock))
            except DBAPIError as error:
                if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    raise
                db.rollback()
                db.execute(_EVICT, {"application": APPLICATION, "seconds": self._takeover_seconds})
            else:
                return

    def keep_alive(self) -> None:
        if not self._heart:
            self._heart = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
            self._heart.start()

    def close(self) -> None:
        self._closed.set()
        if self._heart:
            self._heart.join()
        with suppress(DBAPIError):
            self._connection.close()

    def _beat(self) -> None:
        with suppress(UnavailableError):
            while not self._closed.wait(self._takeover_seconds / 4):
                self.ask(func.pg_backend_pid())
