"""Mends damaged files from raw spans, and gives up those that cannot be mended when told to or when they expire."""

from typing import NamedTuple

from sqlalchemy import func, select

from collector.maintenance.damaged_files import discard, held_by
from collector.store import Store, integrity
from collector.store.dirty import mark_dirty
from collector.store.integrity import Damage
from collector.store.tables.store import batches, traces
from collector.worker.flush import flush


class Loss(NamedTuple):
    name: str
    damage: Damage
    traces: int | None  # whose trajectories only this file had. A raw file has none


def mend(store: Store) -> list[Loss]:
    """Returns the files that are still damaged. They stay listed, so that they count again if they are put back."""
    damaged = integrity.check(store)
    if names := [name for name in damaged if name.startswith("trajectories/")]:
        with store.catalog.write() as db:
            mark_dirty(db, db.scalars(select(traces.c.trace_id).where(held_by(names))).all(), afresh=True)
        flush(store)
    counts = (
        select(batches.c.file, func.count()).join(traces, traces.c.batch == batches.c.batch).group_by(batches.c.file)
    )
    with store.catalog.lock("upkeep"):
        with store.catalog.read() as db:
            left = dict(db.execute(counts.where(batches.c.file.in_(names))).all())
        discard(store, set(names) - left.keys())
    with store.catalog.read() as db:
        return [Loss(name, damage, left.get(name)) for name, damage in sorted(integrity.recorded(db).items())]
