"""Gives up damaged files, when an operator says so or when they expire."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, false, select, update

from collector.maintenance.retention import forget_empty
from collector.maintenance.rewrite import forget_batches
from collector.store import Store, files, integrity, state
from collector.store.dirty import mark_dirty, mark_stale
from collector.store.tables import store as tables
from collector.store.tables.store import batches, quarantine, traces


def discard(store: Store, names: Collection[str], expired: bool = False) -> None:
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


def expire(store: Store) -> None:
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
    discard(store, names, expired=True)
    if any_held:
        with store.catalog.write() as db:
            db.execute(delete(quarantine).where(old_held))


def _older(moment: ColumnElement[datetime], days: float | None) -> ColumnElement[bool]:
    return moment < datetime.now(UTC) - timedelta(days=days) if days else false()


def held_by(names: Collection[str]) -> ColumnElement[bool]:
    """The traces whose trajectories are in these files."""
    return traces.c.batch.in_(select(batches.c.batch).where(batches.c.file.in_(names)))
