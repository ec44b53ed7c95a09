"""Marks work for the worker: a dirty trace is assembled again, and a stale vote is matched again."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from collector.store import tombstones
from collector.store.database import Database, chunks
from collector.store.tables.feedback import feedback
from collector.store.tables.store import traces

if TYPE_CHECKING:
    from collector.store import Store


def mark_dirty(db: Connection, trace_ids: Iterable[str], *only_if: ColumnElement[bool], afresh: bool = False) -> None:
    """Have traces assembled in the order given. `afresh` forgets the attempts that failed."""
    now, statement = datetime.now(UTC), update(traces).where(traces.c.trace_id == bindparam("key"), *only_if)
    if rows := [{"key": id_, "dirty_at": now + place * timedelta.resolution} for place, id_ in enumerate(trace_ids)]:
        db.execute(statement.values(attempts=0) if afresh else statement, rows)


def add_spans(catalog: Database, db: Connection, rows: Iterable[dict[str, object]]) -> None:
    """Enter the traces of a new raw batch as dirty. One that is known keeps its earlier batches."""
    statement = catalog.insert(traces)
    new = statement.excluded
    grown = {
        "raw_batches": traces.c.raw_batches + " " + new.raw_batches,
        "raw_bytes": traces.c.raw_bytes + new.raw_bytes,
        "received_at": new.received_at,
        "dirty_at": new.dirty_at,
        "attempts": 0,
    }
    waiting = {"dirty_at": datetime.now(UTC), "attempts": 0, "state": "waiting"}
    db.execute(statement.on_conflict_do_update(index_elements=["trace_id"], set_=grown), [r | waiting for r in rows])


def mark_stale(db: Connection, *which: ColumnElement[bool]) -> None:
    """Have these votes matched again, or all of them."""
    db.execute(update(feedback).where(*which).values(stale=feedback.c.stale + 1))


def reinstate(store: Store, name: str, since: datetime) -> None:
    """Redo what was done without a damaged file that is whole again. `since` is when it was first left out."""
    if name.startswith("raw/"):
        _reinstate_traces(store, name, since)
    with store.catalog.write() as db:
        if name.startswith("trajectories/"):
            mark_stale(db)
        tombstones.request_purge(db)  # an erasure could not reach it meanwhile


def _reinstate_traces(store: Store, name: str, since: datetime) -> None:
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
            mark_dirty(db, doubtful)
