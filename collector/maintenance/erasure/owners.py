"""Hashes that tie users to traces and conversations, kept so that erasure works after retention has taken the data."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from collector.maintenance.erasure import id_search
from collector.maintenance.erasure.id_search import batch_time
from collector.maintenance.erasure.stored_turns import StoredTurns
from collector.maintenance.rewrite import list_files
from collector.store import Store, tombstones
from collector.store.catalog import Catalog
from collector.store.database import chunks
from collector.store.tables.erasure import owners
from collector.store.tables.store import files
from collector.store.tombstones import digest

_KEPT_FOR = timedelta(days=30)  # at the least, as the conversation may go on


class Ownership(NamedTuple):
    trace_id: str
    owner: str
    conversation: str
    started_at: datetime


def save(catalog: Catalog, db: Connection, rows: Iterable[Ownership]) -> None:
    now = datetime.now(UTC)
    for chunk in chunks(rows):
        dated = [row._asdict() | {"needed_at": now} for row in chunk]
        db.execute(catalog.insert(owners).on_conflict_do_nothing(), dated)


def look_up(catalog: Catalog, column: str, values: Iterable[str]) -> Iterator[Ownership]:
    """The rows that have one of these values in this column."""
    columns = select(*(owners.c[name] for name in Ownership._fields))
    for chunk in chunks(values):
        with catalog.read() as db:
            rows = db.execute(columns.where(owners.c[column].in_(chunk))).all()
        yield from map(Ownership._make, rows)


def of_trajectories(store: Store, name: str, expiring: str) -> list[Ownership]:
    """One row for each user of each conversation, among the file's rows for which the SQL `expiring` holds."""
    query = f"""
        SELECT arg_min(left(id, 32), started_at), user_id, conversation_id, service, min(started_at), min(batch)
        FROM {{}} WHERE {expiring} AND user_id IS NOT NULL AND conversation_id IS NOT NULL GROUP BY ALL"""
    return [
        Ownership(trace_id, digest("user", user), digest("conversation", id_, service), min(at, batch_time(batch)))
        for trace_id, user, id_, service, at, batch in id_search.stream_rows(store, [name], query)
    ]


def of_spans(store: Store, trace_ids: Collection[str]) -> list[Ownership]:
    """Whose these traces are, where their trajectories do not say."""
    names = [file.name for file in list_files(store, "trajectories")]
    query = "SELECT * FROM (SELECT unnest(trace_ids) AS id, user_id FROM {}) WHERE id IN (FROM wanted)"
    stated = {row[0]: row[1] for row in id_search.stream_rows(store, names, query, trace_ids)}
    rows: dict[tuple[str | None, str, str], Ownership] = {}
    for trace, found in id_search.read_mentions(store, id_search.read_index(store, trace_ids), reads_content=False):
        has_run = trace.trace_id in stated
        if found.users - {stated.get(trace.trace_id)}:
            for key in found.conversation_keys(trace.service) or ([""] if has_run or trace.state == "expired" else []):
                for user in tombstones.user_digests(*found.users):
                    row = Ownership(trace.trace_id, user, key, min(found.started_at, trace.arrived_at))
                    # Of a session's many requests, one is enough to tie it to its user.
                    rows.setdefault((trace.trace_id if has_run or not key else None, user, key), row)
    return list(rows.values())


def prune(store: Store, now: datetime) -> None:
    """Drop the rows that are older than all the data, unless a turn or a case that they concern is left."""
    with store.catalog.read() as db:
        live = files.c.retired_at.is_(None), files.c.kind.in_(("raw", "trajectories"))
        old = owners.c.needed_at < min(now - _KEPT_FOR, db.scalar(select(func.min(files.c.oldest)).where(*live)) or now)
        # A day's worth at a time, as every turn must be read.
        overdue = owners.c.needed_at < now - _KEPT_FOR - timedelta(days=1)
        if not db.scalar(select(owners.c.owner).where(old, overdue).limit(1)):
            return
        due = db.execute(select(owners.c.trace_id, owners.c.conversation).where(old)).all()
    asked = {"trace_id": {row.trace_id for row in due}, "conversation": {row.conversation for row in due}}
    needed: dict[str, set[str]] = {column: set() for column in asked}
    for run, _ in StoredTurns(store).identities():
        needed["trace_id"].update(asked["trace_id"].intersection(run.trace_ids))
        keys = tombstones.conversation_keys(run.conversation_id, run.service)
        needed["conversation"].update(asked["conversation"].intersection(keys))
    with store.catalog.write() as db:
        for column, values in needed.items():
            for chunk in chunks(values):
                db.execute(update(owners).where(owners.c[column].in_(chunk)).values(needed_at=now))
        db.execute(delete(owners).where(old))
