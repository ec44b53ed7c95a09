"""Marks traces and votes to be worked on again, as when a file that was left out is whole again."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select, update

from collector.store import tombstones
from collector.store.database import chunks
from collector.store.tables.feedback import feedback
from collector.store.tables.store import traces

if TYPE_CHECKING:
    from collector.store import Store


def reinstate(store: Store, name: str, since: datetime) -> None:
    """`since` is when it was first left out."""
    if name.startswith("raw/"):
        _redo_traces(store, name, since)
    with store.catalog.write() as db:
        if name.startswith("trajectories/"):
            match_again(db)
        tombstones.recheck(db)  # an erasure could not reach it meanwhile


def match_again(db: Connection) -> None:
    db.execute(update(feedback).values(stale=feedback.c.stale + 1))


def _redo_traces(store: Store, name: str, since: datetime) -> None:
    """Those that may have been assembled without it, or not at all."""
    with store.files.connect(threads=1) as connection:
        source = store.files.source([name])
        query = f"SELECT trace_id, string_agg(DISTINCT batch::VARCHAR, ' ') FROM {source} GROUP BY trace_id"
        held = dict(connection.execute(query).fetchall())
    now, first_batch = datetime.now(UTC), (since.timestamp() - 1) * 1e9  # a batch's number is its time
    blank = {"raw_bytes": 0, "received_at": now, "attempts": 0, "service": "", "state": "waiting"}
    for chunk in chunks(held):
        with store.catalog.write() as db:
            # An erasure has forgotten its traces, and needs them to find this file.
            forgotten = [{"trace_id": id_, "raw_batches": held[id_], **blank} for id_ in chunk]
            db.execute(store.catalog.insert(traces).on_conflict_do_nothing(), forgotten)
            known = db.execute(select(traces).where(traces.c.trace_id.in_(chunk), traces.c.state != "expired"))
            doubtful = [
                trace.trace_id
                for trace in known
                if not max(map(int, trace.raw_batches.split())) < (trace.batch or 0) < first_batch
            ]
            db.execute(update(traces).where(traces.c.trace_id.in_(doubtful)).values(dirty_at=now))


def mark_dirty(db: Connection, trace_ids: Iterable[str]) -> None:
    for chunk in chunks(trace_ids):
        db.execute(update(traces).where(traces.c.trace_id.in_(chunk)).values(dirty_at=datetime.now(UTC)))
