"""The catalog in PostgreSQL, ordered by its advisory locks."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from sqlalchemy import ColumnElement, Connection, Engine, LargeBinary, Text, func, select, text
from sqlalchemy.exc import DBAPIError

from collector.store.catalog import Catalog, LockedError
from collector.store.cluster.postgres import APPLICATION, Postgres, translate_errors
from collector.store.tables import all_tables
from collector.store.tables.base import UserText
from collector.store.tables.store import inbox, links, traces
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
    key = func.hashtextextended(func.concat(func.current_schema(), name), 0)
    call: ColumnElement[Any] = getattr(func, function)(key)
    return call


class LockSession:
    """The session in which one thread holds its locks, and makes its changes.

    The server ends a session that falls silent, and its locks with it. As changes go through the same session, a
    process that stalled and lost its locks can change nothing when it wakes.
    """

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


class _Thread(threading.local):
    session: LockSession | None = None


class SharedCatalog(Postgres, Catalog):
    def __init__(self, url: str, takeover_seconds: float) -> None:
        timeouts = ("idle_session_timeout", "idle_in_transaction_session_timeout", "lock_timeout")
        super().__init__(url, dict.fromkeys(timeouts, takeover_seconds))
        self._takeover_seconds = takeover_seconds
        self._thread = _Thread()

    @contextmanager
    def session(self) -> Iterator[LockSession]:
        """This thread's, which lasts as long as the outermost block that asked for it."""
        if self._thread.session:
            yield self._thread.session
            return
        with closing(LockSession(self.engine, self._takeover_seconds)) as self._thread.session:
            try:
                yield self._thread.session
            finally:
                self._thread.session = None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.session() as session, session.use() as db:
            session.wait_for(db, advisory_call("pg_advisory_xact_lock", "write"))
            yield db
            db.commit()

    @contextmanager
    def lock(self, name: str, wait: bool = True, together: bool = False) -> Iterator[None]:
        mode = "_shared" if together else ""
        with self.session() as session:
            session.keep_alive()
            if wait:
                with session.use() as db:
                    session.wait_for(db, advisory_call(f"pg_advisory_lock{mode}", name))
                    db.commit()
            elif not session.ask(advisory_call(f"pg_try_advisory_lock{mode}", name)):
                raise LockedError(f"another process holds the {name} lock")
            try:
                yield
            finally:
                with suppress(UnavailableError):  # it has ended with the session
                    session.ask(advisory_call(f"pg_advisory_unlock{mode}", name))

    def scrub(self) -> None:
        """The two largest tables hold only ids and hashes, and would be locked too long."""
        with translate_errors(), self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            for table in {inbox, *all_tables()} - {traces, links}:
                db.exec_driver_sql(f'VACUUM (FULL, ANALYZE) "{table.name}"')

    def _upgrade(self, db: Connection) -> None:
        """The planner's statistics quote rows, and would outlive an erasure. It needs none of unindexed text."""
        super()._upgrade(db)
        for table in all_tables():
            indexed = {*table.primary_key.columns.keys(), *(c.name for index in table.indexes for c in index.columns)}
            for column in table.columns:
                if isinstance(column.type, Text | UserText | LargeBinary) and column.name not in indexed:
                    db.exec_driver_sql(f'ALTER TABLE "{table.name}" ALTER "{column.name}" SET STATISTICS 0')
