"""Drops data: the oldest raw spans and trajectories, by age or by size, and damaged files that are given up."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, delete, false, select, update

from collector.maintenance.erasure import owners
from collector.maintenance.rewrite import AGE, KINDS, DataKind, LiveFile, forget_batches, list_files, rewrite
from collector.store import Store, duckdb_engine, files, integrity, state
from collector.store.database import chunks
from collector.store.dirty import mark_dirty, mark_stale
from collector.store.tables import store as tables
from collector.store.tables.feedback import feedback
from collector.store.tables.store import batches, links, quarantine, traces


def next_cut(
    live: Sequence[LiveFile], days: float | None, gib: float | None, now: datetime
) -> tuple[LiveFile, datetime] | None:
    """The next file to cut, and the time before which its rows go. `live` has the oldest data first."""
    if not live:
        return None
    first = live[0]
    if days:
        cutoff = now - timedelta(days=days)
        # A file that is only partly old waits a little, or it would be rewritten every minute.
        slack = min(timedelta(days=1), timedelta(days=days / 20))
        for file in live:
            if file.newest < cutoff or file.oldest < cutoff - slack:
                return file, cutoff
    if gib and (excess := sum(file.bytes for file in live) - gib * 2**30) > 0:
        share = min(1, max(0.25, excess / first.bytes))
        return first, first.oldest + (first.newest - first.oldest) * share + timedelta.resolution
    return None


def expire_once(store: Store) -> bool:
    """Cut one file. False if retention asks for nothing more."""
    settings, now = store.settings.retention, datetime.now(UTC)
    limits = {
        "raw": (settings.raw_days, settings.raw_gib),
        "trajectories": (settings.trajectory_days, settings.trajectory_gib),
    }
    for kind in KINDS:
        if not any(limits[kind]):
            continue
        live = list_files(store, kind)
        if kind == "raw":
            needed = _needed_raw(store)
            live = [file for file in live if file.name not in needed]
        if cut := next_cut(live, *limits[kind], now):
            _cut(store, kind, *cut)
            return True
    owners.prune(store, now)
    if settings.trajectory_days:
        _drop_unmatched(store, now - timedelta(days=settings.trajectory_days))
    return False


def _needed_raw(store: Store) -> set[str]:
    """Spans that are not assembled yet are never dropped."""
    with store.catalog.read() as db:
        waiting = db.scalars(select(traces.c.raw_batches).where(traces.c.dirty_at.is_not(None)))
        return set(files.by_batch(db, map(int, " ".join(waiting).split())).values())


def _cut(store: Store, kind: DataKind, file: LiveFile, cutoff: datetime) -> None:
    old = f"{AGE[kind]} < {duckdb_engine.literal(cutoff.isoformat())}::TIMESTAMPTZ"
    columns = "trace_id, batch, NULL" if kind == "raw" else "unnest(trace_ids), batch, id"
    with integrity.detect_damage(store, [file.name]), store.files.connect(threads=1) as connection:
        source = store.files.source([file.name])
        dropped = connection.execute(f"SELECT DISTINCT * FROM (SELECT {columns} FROM {source} WHERE {old})").fetchall()
        staying = set()
        if kind == "trajectories":  # one trace may hold an old run and a newer one
            newer = f"SELECT unnest(trace_ids), batch FROM {source} WHERE NOT {old}"
            staying = set(connection.execute(newer).fetchall())
    if kind == "raw":
        owned = owners.of_spans(store, {trace_id for trace_id, *_ in dropped})
    else:
        owned = owners.of_trajectories(store, file.name, old)

    def forget(db: Connection) -> None:
        owners.save(store.catalog, db, owned)
        if kind == "trajectories":
            _expire(db, dropped, staying)
        forget_empty(db, {trace_id for trace_id, *_ in dropped})

    rewrite(store, kind, [file.name], keep=f"NOT {old}", also=forget)


def _expire(db: Connection, dropped: Sequence[tuple[str, int, str]], staying: Collection[tuple[str, int]]) -> None:
    for chunk in chunks(dropped):
        query = select(traces.c.trace_id, traces.c.batch).where(traces.c.trace_id.in_({row[0] for row in chunk}))
        present = {tuple(row) for row in db.execute(query)}
        current = [row for row in chunk if row[:2] in present]  # the rest had been superseded
        gone = {row[0] for row in current if row[:2] not in staying}
        db.execute(update(traces).where(traces.c.trace_id.in_(gone)).values(batch=None, state="expired"))
        if db.execute(delete(feedback).where(feedback.c.trajectory_id.in_({row[2] for row in current}))).rowcount:
            state.mark_changed(db, "feedback")


def forget_empty(db: Connection, trace_ids: Collection[str]) -> None:
    """Take out of the index the traces that have neither raw spans nor a trajectory left."""
    idle = select(traces.c.trace_id, traces.c.raw_batches).where(traces.c.batch.is_(None), traces.c.dirty_at.is_(None))
    for chunk in chunks(trace_ids):
        latest = {
            row.trace_id: int(row.raw_batches.split()[-1])
            for row in db.execute(idle.where(traces.c.trace_id.in_(chunk)))
        }
        remaining = files.by_batch(db, latest.values())
        empty = [trace_id for trace_id, batch in latest.items() if batch not in remaining]
        db.execute(delete(traces).where(traces.c.trace_id.in_(empty)))
        db.execute(delete(links).where(links.c.trace_id.in_(empty)))


def _drop_unmatched(store: Store, cutoff: datetime) -> None:
    unmatched = (feedback.c.trajectory_id.is_(None), feedback.c.stale == 0, feedback.c.received_at < cutoff)
    with store.catalog.write() as db:
        if db.execute(delete(feedback).where(*unmatched)).rowcount:
            state.mark_changed(db, "feedback")


def discard_damaged(store: Store, names: Collection[str], expired: bool = False) -> None:
    """Retire damaged files, with what only they held. The caller holds the `upkeep` lock."""
    if not names:
        return
    with store.catalog.write() as db:
        gone = sorted(integrity.recorded(db).keys() & names)
        lost = list(db.scalars(select(traces.c.trace_id).where(held_by(gone))))
        db.execute(update(traces).where(held_by(gone)).values(batch=None, state="expired" if expired else "waiting"))
        forget_batches(db, set(db.scalars(select(batches.c.batch).where(batches.c.file.in_(gone)))))
        files.retire(db, gone)
        forget_empty(db, list(db.scalars(select(traces.c.trace_id).where(traces.c.batch.is_(None)))))
        if lost:
            mark_stale(db)
            mark_dirty(db, () if expired else lost)  # what is left of their raw spans is now better than nothing
        state.mark_changed(db, "trajectories")


def expire_damaged(store: Store) -> None:
    """Retention by age, of what cannot be read to be cut. The caller holds the `upkeep` lock."""
    settings, table = store.settings.retention, tables.files
    if not (settings.raw_days or settings.trajectory_days):
        return
    old_raw = (table.c.kind == "raw") & _older(table.c.newest, settings.raw_days)
    old_runs = (table.c.kind == "trajectories") & _older(table.c.newest, settings.trajectory_days)
    is_vote, came = quarantine.c.kind == "feedback", quarantine.c.received_at
    old_held = (is_vote & _older(came, settings.trajectory_days)) | (~is_vote & _older(came, settings.raw_days))
    with store.catalog.read() as db:
        names = integrity.recorded(db).keys() & db.scalars(select(table.c.name).where(old_raw | old_runs))
        any_held = db.scalar(select(quarantine.c.id).where(old_held).limit(1)) is not None
    discard_damaged(store, names, expired=True)
    if any_held:
        with store.catalog.write() as db:
            db.execute(delete(quarantine).where(old_held))


def _older(moment: ColumnElement[datetime], days: float | None) -> ColumnElement[bool]:
    return moment < datetime.now(UTC) - timedelta(days=days) if days else false()


def held_by(names: Collection[str]) -> ColumnElement[bool]:
    """The traces whose trajectories are in these files."""
    return traces.c.batch.in_(select(batches.c.batch).where(batches.c.file.in_(names)))
