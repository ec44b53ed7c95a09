"""Acknowledged entries that could not be sealed. Being in the catalog, they are in every backup and move."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from collector.common.text import counted
from collector.store import Store, tombstones
from collector.store.database import chunks
from collector.store.inbox import InboxEntry
from collector.store.tables.store import quarantine

FIX = "They are kept. `collector rebuild` tries them again, as is worth doing after an upgrade."

log = logging.getLogger(__name__)


class QuarantinedEntry(NamedTuple):
    id: int
    entry: InboxEntry
    reason: str
    fatal: bool  # parsing it may kill the process


class QuarantineSummary(NamedTuple):
    entries: int
    kind: str  # this and the rest are of the latest
    received_at: datetime
    reason: str

    def __str__(self) -> str:
        return (
            f"{counted(self.entries, 'request is', 'requests are')} set aside, whole or in part. "
            f"The latest held {self.kind} and came at {self.received_at:%Y-%m-%d %H:%M} UTC: {self.reason}"
        )


def make_entry(entry: InboxEntry, reason: str, fatal: bool = False) -> QuarantinedEntry:
    """Its id is a hash, so that setting it aside twice keeps it once."""
    digest = hashlib.sha256(entry.received_at.isoformat().encode() + entry.compressed).digest()
    return QuarantinedEntry(int.from_bytes(digest[:7]), entry, reason, fatal)


def add(store: Store, db: Connection, held: Sequence[QuarantinedEntry]) -> None:
    for id_, entry, reason, fatal in held:
        log.error("a request with %s is set aside: %s", entry.kind, reason)
        row = {"id": id_, "kind": entry.kind, "received_at": entry.received_at, "body": entry.compressed}
        db.execute(store.catalog.insert(quarantine).on_conflict_do_nothing(), row | {"reason": reason, "fatal": fatal})
    if held:
        tombstones.request_purge(db)


def entries(store: Store) -> Iterator[QuarantinedEntry]:
    """Oldest first, with one body in memory at a time."""
    with store.catalog.read() as db:
        ids = list(db.scalars(select(quarantine.c.id).order_by(quarantine.c.received_at)))
    return filter(None, (find(store, id_) for id_ in ids))


def find(store: Store, id_: int) -> QuarantinedEntry | None:
    with store.catalog.read() as db:
        row = db.execute(select(quarantine).where(quarantine.c.id == id_)).first()
    return (
        QuarantinedEntry(row.id, InboxEntry(0, row.kind, row.received_at, row.body), row.reason, row.fatal)
        if row
        else None
    )


def remove(db: Connection, ids: Iterable[int]) -> None:
    for chunk in chunks(ids):
        db.execute(delete(quarantine).where(quarantine.c.id.in_(chunk)))


def remove_all(db: Connection) -> None:
    db.execute(delete(quarantine))


def summary(db: Connection) -> QuarantineSummary | None:
    latest = select(func.count().over(), quarantine.c.kind, quarantine.c.received_at, quarantine.c.reason)
    row = db.execute(latest.order_by(quarantine.c.received_at.desc()).limit(1)).first()
    return QuarantineSummary(*row) if row else None
