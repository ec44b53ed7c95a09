"""The inbox: a request is acknowledged once it is here."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, LargeBinary, cast, delete, func, insert, inspect, select

from collector.common.zstd import zstd
from collector.store import state
from collector.store.catalog import Catalog
from collector.store.database import Database, chunks
from collector.store.sqlite import Sqlite
from collector.store.tables.store import inbox, inbox_metadata
from schemas.errors import UnavailableError

EntryKind: TypeAlias = Literal["traces", "logs", "feedback"]

WAIT_SECONDS = 3  # an exporter gives up after ten, so a long wait is worse than a refusal that it can retry

_MOST_ENTRIES = 5000
_READER_SECONDS = 0.05
_SEALED = "inbox:sealed"  # the last entry that was, by its id and its time: a new inbox would use the ids again

OLDEST = select(inbox.c.id, inbox.c.size, inbox.c.received_at).order_by(inbox.c.id).limit(_MOST_ENTRIES)


class InboxEntry(NamedTuple):
    id: int
    kind: EntryKind
    received_at: datetime
    compressed: bytes

    @property
    def body(self) -> bytes:
        return zstd.decompress(self.compressed)


class InboxBatch(NamedTuple):
    """The oldest entries that make one batch, and whether more did not fit."""

    ids: list[int]
    since: datetime | None
    full: bool


@dataclass
class _CommitGroup:
    """Requests that share one commit."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    tried: bool = False
    fault: Exception | None = None


def compress(body: bytes) -> bytes:
    return zstd.compress(body, 1)


def take_batch(oldest: Iterable[tuple[int, int, datetime]], most_bytes: int) -> InboxBatch:
    """One batch from the rows of `OLDEST`, which it reads only as far as it needs."""
    ids: list[int] = []
    since, total = None, 0
    for id_, size, received_at in oldest:
        total += size
        if ids and total > most_bytes:
            return InboxBatch(ids, since, full=True)
        ids.append(id_)
        since = since or received_at
    return InboxBatch(ids, since, full=len(ids) == _MOST_ENTRIES)


def remove(db: Connection, ids: Sequence[int]) -> int:
    return sum(db.execute(delete(inbox).where(inbox.c.id.in_(chunk))).rowcount for chunk in chunks(ids))


class Inbox(ABC):
    def __init__(self, database: Database) -> None:
        self.database = database
        self._group = _CommitGroup()
        self._joining, self._committing = threading.Lock(), threading.Lock()

    def append(self, kind: EntryKind, body: bytes, weight: int = 0) -> None:
        """Return once `body` is durable. Threads that arrive during a commit share the next one.

        It takes up its length in a batch, or `weight` if that is more.
        """
        size = max(len(body), weight)
        row = {"kind": kind, "received_at": datetime.now(UTC), "size": size, "body": compress(body)}
        with self._joining:
            group = self._group
            group.rows.append(row)
        with self._committing:
            if not group.tried:
                with self._joining:
                    self._group = _CommitGroup()
                self._commit(group)
        if group.fault:
            raise UnavailableError(str(group.fault)) from group.fault

    def _commit(self, group: _CommitGroup) -> None:
        group.tried = True
        try:
            with self.database.write() as db:
                db.execute(insert(inbox), group.rows)
        except Exception as fault:  # noqa: BLE001 - every thread in the group must hear of it
            group.fault = fault

    def next_batch(self, most_bytes: int) -> InboxBatch:
        """The oldest batch, without claiming it."""
        with self.database.read() as db, db.execute(OLDEST) as rows:
            return take_batch(rows, most_bytes)

    def entries(self, ids: Sequence[int]) -> list[InboxEntry]:
        columns = select(inbox.c.id, inbox.c.kind, inbox.c.received_at, cast(inbox.c.body, LargeBinary))
        with self.database.read() as db:
            return [InboxEntry(*row) for row in db.execute(columns.where(inbox.c.id.in_(ids)).order_by(inbox.c.id))]

    def last_id(self) -> int:
        with self.database.read() as db:
            return db.scalar(select(func.max(inbox.c.id))) or 0

    def oldest(self) -> datetime | None:
        with self.database.read() as db:
            since: datetime | None = db.scalar(select(inbox.c.received_at).order_by(inbox.c.id).limit(1))
        return since

    def close(self) -> None:
        self.database.close()

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def claim(self, most_bytes: int) -> AbstractContextManager[InboxBatch]:
        """The oldest batch that no other worker has. The caller holds the `pipeline` lock."""

    @abstractmethod
    def commit_and_remove(self, ids: Sequence[int]) -> AbstractContextManager[Connection]:
        """A transaction of the catalog. Once it has ended, these entries are gone."""

    @abstractmethod
    def backlog_bytes(self) -> int: ...

    @abstractmethod
    def scrub(self, thoroughly: bool = True) -> None:
        """Leave no byte of a cleared entry: in the log, or `thoroughly`, anywhere that the catalog's scrub misses."""


class FolderInbox(Inbox):
    """In a file of its own, so that a long read of the catalog never delays an acknowledgement."""

    FILE_NAME = "inbox.sqlite"

    database: Sqlite

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        super().__init__(Sqlite(folder / self.FILE_NAME, WAIT_SECONDS, in_turns=True))
        self._catalog = catalog

    def create(self) -> None:
        with self.database.read() as db:
            if inspect(db).has_table(inbox.name):
                return
        with self.database.write() as db:
            inbox_metadata.create_all(db)

    @contextmanager
    def claim(self, most_bytes: int) -> Iterator[InboxBatch]:
        waiting = self.next_batch(most_bytes)
        if waiting.ids and (sealed := self._sealed(waiting.ids[0])):
            for id_ in sealed:  # one at a time, as a full disk may have no room for the journal of them all
                self._remove([id_])
            waiting = self.next_batch(most_bytes)
        if not waiting.ids and self.database.log_bytes():
            self._try_to_empty_log()
        yield waiting

    @contextmanager
    def commit_and_remove(self, ids: Sequence[int]) -> Iterator[Connection]:
        """`ids` are the oldest. If the second transaction fails, the next claim finishes it and seals nothing twice."""
        last = self._mark(ids[-1]) if ids else None
        with self._catalog.write() as db:
            yield db
            if last:
                state.write(db, _SEALED, last)
        if ids:
            self._remove(ids)

    def _sealed(self, oldest: int) -> list[int]:
        with self._catalog.read() as db:
            mark = state.read(db, _SEALED) or "0"
        last = int(mark.split()[0])
        if last < oldest or self._mark(last) != mark:
            return []
        with self.database.read() as db:
            return list(db.scalars(select(inbox.c.id).where(inbox.c.id <= last).order_by(inbox.c.id)))

    def _mark(self, id_: int) -> str:
        with self.database.read() as db:
            return f"{id_} {db.scalar(select(inbox.c.received_at).where(inbox.c.id == id_))}"

    def _remove(self, ids: Sequence[int]) -> None:
        with self.database.write() as db:
            remove(db, ids)
        self._try_to_empty_log()

    def _try_to_empty_log(self) -> None:
        """Until then the file does not shrink, and the log holds what was removed. Senders wait meanwhile."""
        with suppress(UnavailableError):
            self.database.empty_log(_READER_SECONDS)

    def backlog_bytes(self) -> int:
        return self.database.path.stat().st_size + self.database.log_bytes()

    def scrub(self, thoroughly: bool = True) -> None:
        if thoroughly:
            self.database.scrub()
        else:
            self.database.empty_log()
