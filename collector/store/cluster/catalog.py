"""The catalog in PostgreSQL, ordered by its advisory locks."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from sqlalchemy import Connection, LargeBinary, Text

from collector.store.catalog import Catalog, LockedError
from collector.store.cluster.postgres import Postgres, translate_errors
from collector.store.cluster.session import LockSession, advisory_call
from collector.store.tables import all_tables
from collector.store.tables.base import UserText
from collector.store.tables.store import inbox, links, traces
from schemas.errors import UnavailableError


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
