"""The inbox as a table beside the catalog, which any number of receivers fill and workers empty."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, func, inspect, select

from collector.store.cluster.catalog import SharedCatalog
from collector.store.cluster.postgres import Postgres
from collector.store.inbox import OLDEST, WAIT_SECONDS, Inbox, InboxBatch, remove, take_batch
from collector.store.tables.store import inbox, inbox_metadata
from schemas.errors import ConflictError, UnavailableError

_BACKLOG_SECONDS = 1.0  # it is asked for at every request


class SharedInbox(Inbox):
    def __init__(self, url: str, catalog: SharedCatalog) -> None:
        timeouts = {"statement_timeout": 2 * WAIT_SECONDS, "idle_in_transaction_session_timeout": 60}
        super().__init__(Postgres(url, timeouts))
        self._catalog = catalog
        self._backlog, self._backlog_until = 0, 0.0

    def create(self) -> None:
        with self._catalog.read() as db:
            if inspect(db).has_table(inbox.name):
                return
        with self._catalog.write() as db:
            inbox_metadata.create_all(db)
            db.exec_driver_sql("ALTER TABLE inbox ALTER body SET STORAGE EXTERNAL")  # it is compressed already
            db.exec_driver_sql("ALTER TABLE inbox ALTER body SET STATISTICS 0")  # they would outlive an erasure

    @contextmanager
    def claim(self, most_bytes: int) -> Iterator[InboxBatch]:
        """The rows stay locked until `commit_and_remove` commits the same transaction."""
        # Through a cursor, so that only the rows that are fetched are locked.
        unclaimed = OLDEST.with_for_update(skip_locked=True).execution_options(stream_results=True, max_row_buffer=64)
        with self._catalog.session() as session:
            with session.use() as db, db.execute(unclaimed) as rows:
                waiting = take_batch(rows, most_bytes)
            try:
                yield waiting
            finally:
                with suppress(UnavailableError), session.use() as db:
                    db.rollback()

    @contextmanager
    def commit_and_remove(self, ids: Sequence[int]) -> Iterator[Connection]:
        with self._catalog.write() as db:
            if remove(db, ids) != len(ids):
                raise ConflictError("another worker has sealed these requests")
            yield db
        self._backlog_until = 0

    def backlog_bytes(self) -> int:
        if time.monotonic() > self._backlog_until:
            with self.database.read() as db:
                self._backlog = db.scalar(select(func.sum(func.octet_length(inbox.c.body)))) or 0
            self._backlog_until = time.monotonic() + _BACKLOG_SECONDS
        return self._backlog

    def scrub(self, thoroughly: bool = True) -> None:
        """The catalog's scrub covers this table, and the log is the server's to recycle."""
